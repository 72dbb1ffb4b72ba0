"""Rules for tool calls that several formats share."""

import hashlib
import re
from collections.abc import Sequence

from msgspec import Raw, ValidationError

from threadshift.formats.blanks import is_filled
from threadshift.model.conversion import Conversion
from threadshift.model.findings import Finding
from threadshift.model.message import Part
from threadshift.model.rawjson import (
    ABSENT,
    EMPTY_OBJECT,
    compact,
    decode_exact,
    decode_text,
    embedded,
    encode,
    fields_of,
    is_object,
    is_text,
    raw,
    text_of,
)

FAILED = "Tool call failed"
DENIED = "Tool approval denied"
UNANSWERED = "This tool call did not finish."

# A hex digest can look like this. As a number it would read as infinity or zero.
_HUGE_EXPONENT = re.compile(r"-?[0-9.]++[eE][-+]?[0-9]{3,}")


def parsed_input(text: str, pointer: str, conversion: Conversion) -> Raw:
    """The input that arguments stored as text stand for."""
    parsed = embedded(text)
    if is_object(parsed):
        return parsed
    if text:
        conversion.keep(pointer)
        conversion.note(Finding.UNPARSED_TOOL_ARGS)
    return EMPTY_OBJECT


def input_of(stored: Raw, pointer: str, conversion: Conversion) -> Raw:
    """Arguments that are stored as an object, or as the text of one."""
    if is_text(stored):
        return parsed_input(decode_text(stored), pointer, conversion)
    return stored if is_filled(stored) else EMPTY_OBJECT


def json_or_text(text: str) -> Raw:
    return raw(text) if _HUGE_EXPONENT.fullmatch(text) else embedded(text) or raw(text)


def error_text(result: Raw) -> str:
    """How a failed call's result reads as text."""
    if not result:
        return FAILED
    if is_text(result):
        return decode_text(result)
    fields = fields_of(result)
    lone_message = text_of(fields.get("error", ABSENT)) if len(fields) == 1 else None
    return _plainly_spelled(result).decode() if lone_message is None else lone_message


def _plainly_spelled(value: Raw) -> bytes:
    """Without the white space and the escapes that an exporter added."""
    try:
        return encode(decode_exact(value))
    except ValidationError:  # An integer longer than Python will parse.
        return compact(value)


def new_call_id(conversion: Conversion, pointer: str) -> str:
    """For a call that was saved without an id. Providers want it distinct within the thread."""
    digest = hashlib.blake2b(f"{conversion.row_id} {pointer}".encode(), digest_size=10)
    digest.update(b"" if conversion.row_id else _plainly_spelled(conversion.source))
    return f"call_{digest.hexdigest()}"


class CallIds:
    """Hands out distinct call ids within one message, since assistant-ui hides a repeated one."""

    def __init__(self, stored: set[str]) -> None:
        self._taken = stored
        self._uses: dict[str, int] = {}

    def distinct(self, call_id: str) -> str:
        use = self._uses[call_id] = self._uses.get(call_id, 0) + 1
        if use == 1:
            return call_id
        while f"{call_id}-{use}" in self._taken:
            use = self._uses[call_id] = use + 1
        self._taken.add(f"{call_id}-{use}")
        return f"{call_id}-{use}"

    def unused(self, stem: str) -> str:
        """An id that no call has, not even the first."""
        call_id = self.distinct(stem)
        if call_id == stem and stem in self._taken:
            call_id = self.distinct(stem)
        self._taken.add(call_id)
        return call_id


def rename_repeats(calls: Sequence[tuple[Part, str]], conversion: Conversion) -> None:
    """Give each call a distinct id. Each comes with the pointer to its id in the source."""
    stored = {part.tool_call_id or "" for part, _ in calls}
    if len(stored) == len(calls):
        return
    ids = CallIds(stored)
    for part, pointer in calls:
        call_id = ids.distinct(part.tool_call_id or "")
        if call_id != part.tool_call_id:
            conversion.keep(pointer, raw(part.tool_call_id))
            conversion.note(Finding.REPEATED_TOOL_CALL_ID)
            part.tool_call_id = call_id
