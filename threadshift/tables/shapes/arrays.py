"""The ids and times of the bare messages in a thread's array."""

from typing import Any

import msgspec
from msgspec import Raw, Struct, ValidationError, field
from xxhash import xxh3_64_intdigest

from threadshift.formats import FORMATS
from threadshift.model.rawjson import ABSENT, decode_exact, fields_of, is_list, is_set, text_of
from threadshift.tables.values import as_text

_ID_FINDERS = [known.own_id for known in FORMATS.values() if known.own_id]


class _Times(Struct, gc=False):
    time: Any = field(default=None, name="createdAt")
    other_time: Any = field(default=None, name="created_at")


class _Head(_Times):
    """The few keys that are read before a message's format is known."""

    id: str | None = None
    role: Raw = ABSENT
    metadata: _Times | None = None


_decode_heads = msgspec.json.Decoder(list[_Head], float_hook=Raw).decode


def _head(message: Raw) -> _Head:
    fields = fields_of(message)

    def value(holder: dict[str, Raw], key: str) -> Any:
        return decode_exact(holder[key]) if is_set(holder.get(key, ABSENT)) else None

    inner = fields_of(fields.get("metadata", ABSENT))
    own_id = None if is_list(fields.get("id", ABSENT)) else as_text(value(fields, "id"))
    metadata = _Times(value(inner, "createdAt"), value(inner, "created_at"))
    return _Head(
        value(fields, "createdAt"), value(fields, "created_at"), own_id, fields.get("role", ABSENT), metadata
    )


class Array:
    """`owner` is the id of the row that holds the array. Missing and repeated ids are made from it."""

    def __init__(self, array: Raw, messages: list[Raw], owner: str) -> None:
        try:
            self._heads: list[_Head] = _decode_heads(array)
        except ValidationError:
            self._heads = list(map(_head, messages))
        self.ids: list[Any] = [head.id for head in self._heads]
        self.fingerprints: list[int | None] = [None] * len(messages)
        if not all(self.ids) or len(set(self.ids)) < len(messages):
            self._identify(messages, owner)

    def _identify(self, messages: list[Raw], owner: str) -> None:
        """An id that we make says only where a message stood, so what it holds must tell it from others."""
        seed, ids, prints, taken = xxh3_64_intdigest(owner.encode()), self.ids, self.fingerprints, set[str]()
        seen: dict[int, int] = {}
        unnamed = []
        for index, message in enumerate(messages):
            own_id = ids[index] or (None if self._heads[index].role else _nested_id(message))
            if own_id and own_id not in taken:
                ids[index] = own_id
                taken.add(own_id)
            else:
                digest = xxh3_64_intdigest(message, seed)
                uses = seen[digest] = seen.get(digest, 0) + 1
                prints[index] = (digest >> 2) + uses
                unnamed.append(index)
        for index in unnamed:
            made = f"{owner}-{index}"
            while made in taken:  # An earlier migration made it, and the history has been trimmed since.
                made += "-2"
            ids[index] = made

    def times(self, thread_time: Any) -> list[Any]:
        """A message with no time of its own takes the one before it, and the first takes the thread's."""
        times, time = [], thread_time
        for head in self._heads:
            inner = head.metadata
            time = head.time or head.other_time or (inner and (inner.time or inner.other_time)) or time
            times.append(time)
        return times


def _nested_id(message: Raw) -> str | None:
    return next(filter(None, (text_of(find(message)) for find in _ID_FINDERS)), None)
