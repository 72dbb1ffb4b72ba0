"""Answers whether a converted message holds a value, in time that is linear in the two."""

import base64
from collections import defaultdict
from contextlib import suppress
from functools import cached_property

from msgspec import Raw, ValidationError

from threadshift.model.rawjson import (
    ABSENT,
    BRACE,
    BRACKET,
    QUOTE,
    Json,
    decode_exact,
    decode_fields,
    decode_items,
    decode_text,
    embedded,
    head,
    raw,
    text_of,
)
from threadshift.verify.same import split_url, text_in

NAME_PREFIXES = ("tool-", "data-")
_OPENERS = (QUOTE, BRACE, BRACKET)
_MAX_PASSES = 64  # Once searches have crossed a message this often, its hashes cost less.


class ValueIndex:
    def __init__(self, result: Json) -> None:
        self._result = bytes(result)
        self._passes_left = _MAX_PASSES

    def find(self, needle: Json) -> bool:
        """A quick search for these very bytes. False proves nothing."""
        self._passes_left -= 1
        return self._passes_left >= 0 and needle in self._result

    def has_bytes(self, value: Raw) -> bool:
        """A text, list or object ends in a delimiter, so finding its bytes is enough."""
        return head(value)[0] in _OPENERS and self.find(value)

    def holds(self, value: Raw) -> bool:
        return self._hashes.holds(value)

    def holds_text(self, text: str) -> bool:
        """As it is, as the JSON that it spells, or as the payload of a data URL or the text in one."""
        spelled = embedded(text)
        if spelled and (self.has_bytes(spelled) or self.has_bytes(_unescaped(spelled))):
            return True
        hashes = self._hashes
        if hashes.has_text(text):
            return True
        header, payload = split_url(text)
        if header:
            return hashes.has_text(payload) or hashes.has_text(text_in(text))
        return bool(spelled) and hashes.holds(spelled)

    def holds_encoded(self, text: str) -> bool:
        return self._hashes.has_text(base64.b64encode(text.encode()).decode())

    def holds_in_pieces(self, text: str) -> bool:
        return self._hashes.holds_in_pieces(text)

    @cached_property
    def _hashes(self) -> _Hashes:
        return _Hashes(Raw(self._result))


class _Hashes:
    """Every value in a message, however it is spaced and escaped, and those that its strings spell."""

    def __init__(self, message: Raw) -> None:
        self._hashes: set[int] = set()
        self._pieces: defaultdict[str | None, list[str]] = defaultdict(list)  # By the type of their part.
        self._starts: defaultdict[str | None, int] = defaultdict(int)
        self._hash(message, True)
        self._joined = {kind: _without_spaces("".join(pieces)) for kind, pieces in self._pieces.items()}

    def _hash(self, value: Raw, add: bool) -> int:
        (first,) = head(value)
        if first == BRACE:
            members = decode_fields(value)
            if add and (text := text_of(members.get("text", ABSENT))):
                self._pieces[text_of(members.get("type", ABSENT))].append(text)
            found = hash((*((key, self._hash(inner, add)) for key, inner in members.items()), "{"))
        elif first == BRACKET:
            found = hash((*(self._hash(item, add) for item in decode_items(value)), "["))
        elif first == QUOTE:
            found = hash((text := decode_text(value), '"'))
            if add:
                self._add_spellings(text)
        else:
            found = hash(bytes(value))
        if add:
            self._hashes.add(found)
        return found

    def _add_spellings(self, text: str) -> None:
        header, payload = split_url(text)
        if text.startswith(NAME_PREFIXES):
            self._hashes.add(hash((text.partition("-")[2], '"')))
        elif header:
            self._hashes.add(hash((payload, '"')))
        elif spelled := embedded(text):
            self._hash(spelled, True)

    def holds(self, value: Raw) -> bool:
        return self._hash(value, False) in self._hashes

    def has_text(self, text: str | None) -> bool:
        return hash((text, '"')) in self._hashes

    def holds_in_pieces(self, text: str) -> bool:
        """As consecutive parts, less any blank ones. Most follow on from the last that was found."""
        text = _without_spaces(text)
        for kind, joined in self._joined.items():
            if joined.startswith(text, self._starts[kind]):
                self._starts[kind] += len(text)
                return True
        for kind, joined in self._joined.items():
            if (found := joined.find(text)) >= 0:
                self._starts[kind] = found + len(text)
                return True
        return False


def _unescaped(value: Raw) -> Raw:
    """Python escapes in JSON text what the same value beside it spells out."""
    with suppress(ValidationError):
        return raw(decode_exact(value))
    return value


def _without_spaces(text: str) -> str:
    return "".join(text.split())
