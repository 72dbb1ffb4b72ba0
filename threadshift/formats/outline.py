"""What detection sees of a message: its role, its keys, and the types and keys of its parts."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from msgspec import Raw

from threadshift.model.rawjson import (
    ABSENT,
    EMPTY_LIST,
    NULL,
    Fields,
    fields_of,
    is_list,
    is_text,
    items_of,
    text_of,
)


class Fit(IntEnum):
    """How well a message fits a format. The formats with the best fit are its candidates."""

    NONE = 0
    PLAIN = 1  # Nothing in it is particular to the format, so every format that it fits shows it alike.
    LIKELY = 2  # It is spelled in the format's way, though another could read it without hiding anything.
    OWN = 3  # It holds something that any other format would hide. This overrules even a stored tag.


class PartOutline(NamedTuple):
    type: str | None
    keys: frozenset[str]


Parts = frozenset[PartOutline]


class Outline(NamedTuple):
    """A message without the user's values. Most messages of an export share one, so its fits are cached."""

    role: str | None
    type: str | None
    keys: frozenset[str]  # Those that hold something: not null, and not an empty list.
    has_text: bool  # Whether `content` is a string.
    content: Parts | None  # None unless it is a list.
    parts: Parts | None
    annotations: Parts | None

    @property
    def all_parts(self) -> Parts:
        return (self.content or frozenset()) | (self.parts or frozenset())


def outline_of(message: Raw) -> Outline:
    fields = fields_of(message)
    content = fields.get("content", ABSENT)
    return Outline(
        text_of(fields.get("role", ABSENT)),
        _type(fields),
        frozenset([key for key, value in fields.items() if value != NULL and value != EMPTY_LIST]),
        is_text(content),
        _parts(content),
        _parts(fields.get("parts", ABSENT)),
        _parts(fields.get("annotations", ABSENT)),
    )


def _type(fields: Fields) -> str | None:
    return text_of(fields["type"]) if "type" in fields else None


def _parts(value: Raw) -> Parts | None:
    if not is_list(value):
        return None
    return frozenset([PartOutline(_type(part), frozenset(part)) for part in map(fields_of, items_of(value))])


def has_part(parts: Parts | None, needs: Mapping[str, tuple[str, ...]]) -> bool:
    """Whether some part has a type in `needs`, and one of the keys given for that type, if any are."""
    return any(
        not needs[kind] or not keys.isdisjoint(needs[kind])
        for kind, keys in parts or ()
        if kind and kind in needs
    )


def without_text(parts: Parts | None) -> Parts:
    """Apps add `content` to a part that has `text`, which does not make it TanStack's."""
    return frozenset(part for part in parts or () if "text" not in part.keys)
