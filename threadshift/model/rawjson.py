"""JSON values kept as the bytes they were stored as, so that no digit, key order or escape changes."""

import re
import struct
from collections.abc import Callable
from contextlib import suppress
from itertools import accumulate
from typing import Any

import msgspec
from msgspec import Raw

from threadshift.model.errors import ConversionError, Reason
from threadshift.model.findings import Finding

MAX_ROW_BYTES = 64 << 20
MAX_DEPTH = 200

Fields = dict[str, Raw]
Json = bytes | Raw

ABSENT = Raw()  # The default of an optional raw field. It is the only falsy Raw.
NULL = Raw(b"null")
TRUE = Raw(b"true")
FALSE = Raw(b"false")
EMPTY_TEXT = Raw(b'""')
EMPTY_LIST = Raw(b"[]")
EMPTY_OBJECT = Raw(b"{}")
QUOTE, BRACE, BRACKET = b'"{['
head = struct.Struct("B").unpack_from  # A value's first byte, in a tuple. Quicker than a memoryview.

encode = msgspec.json.Encoder().encode
encode_lines = msgspec.json.Encoder().encode_lines
decode: Callable[[Json], Any] = msgspec.json.Decoder().decode
decode_raw = msgspec.json.Decoder(Raw).decode
decode_text = msgspec.json.Decoder(str).decode
decode_fields = msgspec.json.Decoder(Fields).decode
decode_items = msgspec.json.Decoder(list[Raw]).decode
# Fractions stay raw, so that encoding the result again keeps their digits.
decode_exact: Callable[[Json], Any] = msgspec.json.Decoder(float_hook=Raw).decode

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_STRING_OR_NON_FINITE = re.compile(_STRING.pattern + rb"|(NaN|-?Infinity)", re.DOTALL)
_CUT_END = re.compile(rb"(?:\.\.\.|\xe2\x80\xa6|[\w:{\[])$")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_NUL_ESCAPE = re.compile(rb"(?<!\\)(?:\\\\)*\\u0000")
_SURROGATE = re.compile(
    rb"\\(?:\\|u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|(u[dD][89a-fA-F][0-9a-fA-F]{2}))"
)


def raw(value: object) -> Raw:
    return Raw(encode(value))


def is_text(value: Raw) -> bool:
    return value is not ABSENT and head(value)[0] == QUOTE


def is_object(value: Raw) -> bool:
    return value is not ABSENT and head(value)[0] == BRACE


def is_list(value: Raw) -> bool:
    return value is not ABSENT and head(value)[0] == BRACKET


def is_set(value: Raw) -> bool:
    """Whether an optional field has a value: null means absent."""
    return value is not ABSENT and value != NULL


def fields_of(value: Raw) -> Fields:
    return decode_fields(value) if is_object(value) else {}


def items_of(value: Raw) -> list[Raw]:
    return decode_items(value) if is_list(value) else []


def text_of(value: Raw) -> str | None:
    return decode_text(value) if is_text(value) else None


def compact(value: Json) -> bytes:
    return msgspec.json.format(value, indent=-1)


def same_value(left: Raw, right: Raw) -> bool:
    if left == right or not (left and right):
        return left == right
    try:
        return bool(decode_exact(left) == decode_exact(right))
    except msgspec.ValidationError:  # An integer longer than Python will parse.
        return False


def too_deep(text: bytes) -> bool:
    if len(text) <= MAX_DEPTH or text.count(b"{") + text.count(b"[") <= MAX_DEPTH:
        return False
    brackets = _STRING.sub(b"", text).translate(None, _NOT_BRACKETS)
    return any(depth > MAX_DEPTH for depth in accumulate(1 if b in b"[{" else -1 for b in brackets))


def mend_surrogates(text: bytes) -> bytes:
    """Replace each escaped half of a surrogate pair with U+FFFD."""
    return _SURROGATE.sub(lambda match: rb"\ufffd" if match[1] else match[0], text)


def embedded(text: str) -> Raw:
    """The JSON value that `text` spells, or ABSENT if it must stay text."""
    data = text.encode()
    if too_deep(data) or (b"\\u0000" in data and _NUL_ESCAPE.search(data)):  # Postgres refuses NUL.
        return ABSENT
    try:
        return Raw(compact(data))
    except msgspec.DecodeError:
        return ABSENT


def too_large_error() -> ConversionError:
    return ConversionError(Reason.TOO_LARGE, f"the row is larger than {MAX_ROW_BYTES >> 20} MiB")


def too_deep_error() -> ConversionError:
    return ConversionError(Reason.TOO_DEEP, f"the row nests deeper than {MAX_DEPTH} levels")


def limit_error(text: bytes) -> ConversionError | None:
    """What the parser does not check: size, encoding and depth."""
    if len(text) > MAX_ROW_BYTES:
        return too_large_error()
    try:
        text.decode()
    except UnicodeDecodeError as error:
        return ConversionError(Reason.INVALID_ENCODING, f"byte {error.start} is not valid UTF-8")
    return too_deep_error() if too_deep(text) else None


def without_non_finite(text: bytes, keep_length: bool = False) -> bytes:
    """Python writes NaN and Infinity bare, where JavaScript writes null."""
    if b"NaN" not in text and b"Infinity" not in text:
        return text

    def spell(match: re.Match[bytes]) -> bytes:
        return match[0] if not match[1] else b"0e".ljust(len(match[1]), b"0") if keep_length else b"null"

    return _STRING_OR_NON_FINITE.sub(spell, text)


def parse(text: bytes, what: str) -> tuple[Raw, tuple[Finding, ...]]:
    """Check JSON text. Returns its value, and the findings for what had to be mended."""
    try:
        return decode_raw(text), ()
    except msgspec.DecodeError:
        pass
    except RecursionError:
        raise too_deep_error() from None
    paired = mend_surrogates(text)
    finite = without_non_finite(paired)
    findings = (Finding.LONE_SURROGATE,) * (paired != text) + (Finding.NON_FINITE_NUMBER,) * (
        finite != paired
    )
    try:
        return decode_raw(finite), findings
    except msgspec.DecodeError as error:
        raise ConversionError(Reason.INVALID_JSON, f"{what} {_why_invalid(text, error)}") from None
    except RecursionError:
        raise too_deep_error() from None


def _why_invalid(text: bytes, error: msgspec.DecodeError) -> str:
    text = text.strip()
    if text.startswith(b"[object Object]"):
        return "is `[object Object]`: it was saved without JSON.stringify"
    if b'\\\\"' in text:
        with suppress(msgspec.DecodeError, RecursionError):
            decode_raw(text.replace(b"\\\\", b"\\"))
            return "has doubled backslashes, as text-mode COPY writes them; see --backslashes"
    opened = text.startswith((b"{", b"[", b'"'))
    if opened and ("truncated" in str(error) or _CUT_END.search(text[-8:])):
        return "is JSON that was cut short; export it again, without a limit on cell size"
    return f"is not JSON ({error})"


def unwrap(text: bytes, what: str) -> tuple[Raw, tuple[Finding, ...]]:
    """Like `parse`, for a cell of JSON text that an ORM may have encoded more than once."""
    value, mended = parse(text, what)
    while is_text(value):
        text = decode_text(value).encode()
        if too_deep(text):
            raise too_deep_error()
        value, mended_now = parse(text, what)
        mended = tuple(dict.fromkeys(mended + mended_now))
    return value, mended
