"""Looks for each text and number of a message in a provider's format, whose objects are taken apart."""

from collections.abc import Iterable, Mapping
from itertools import takewhile

from msgspec import Raw

from threadshift.model.rawjson import (
    BRACE,
    BRACKET,
    EMPTY_LIST,
    EMPTY_OBJECT,
    EMPTY_TEXT,
    FALSE,
    NULL,
    QUOTE,
    TRUE,
    decode_fields,
    decode_text,
    embedded,
    encode,
    head,
    is_list,
    is_object,
    items_of,
)
from threadshift.transcripts.values import base64_of
from threadshift.verify.payloads import POINTER_DEPTH, SHAPE_KEYS
from threadshift.verify.value_index import ValueIndex

# Keys whose values the AI SDK has its own words or sums for, or that repeat another.
_RESPELLED_KEYS = SHAPE_KEYS | {
    "type", "status", "index", "lc", "object", "source_type", "stop_reason", "finish_reason", "outcome",
    "block_type", "resultBlockType", "serverToolType", "chunk_position", "tool_call_chunks",
    "parsed_arguments", "input_tokens", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens",
}  # fmt: skip
_WHOLE_KEYS = frozenset({"args", "input", "result", "output", "value", "response_metadata"})
_NAMED_KEYS = frozenset({"content", "parts", "data", "kwargs", "usage", "metadata", "tool_calls"})
_CALL_IDS = frozenset({"tool_call_id", "toolCallId"})
_UNSAID = (NULL, TRUE, FALSE, Raw(b"0"), EMPTY_TEXT, EMPTY_LIST, EMPTY_OBJECT)
_STAND_IN_NAMES = ("code_interpreter", "remote_mcp")  # LangChain's, for tools that have their own.


def first_lost_leaf(source: Raw, row_id: str | None, result: ValueIndex) -> str | None:
    """A JSON Pointer to the first value that `result` lacks, as far as its keys are the format's own."""
    keys = _lost(source, row_id, result)
    if keys is None:
        return None
    named = takewhile(lambda key: key in _NAMED_KEYS or key.isdigit(), keys[:POINTER_DEPTH])
    return "/" + "/".join(named)


def _lost(value: Raw, row_id: str | None, result: ValueIndex) -> list[str] | None:
    """The keys that lead to the first lost value in an object or a list, or None."""
    members: Mapping[str, Raw] | Mapping[int, Raw]
    members = decode_fields(value) if is_object(value) else dict(enumerate(items_of(value)))
    for key, member in members.items():
        if key in _RESPELLED_KEYS or member in _UNSAID:
            continue
        (first,) = head(member)
        keys: list[str] | None = []
        if first == QUOTE:
            is_held = result.find(member) or _holds_text(decode_text(member), row_id, result)
        elif first not in (BRACE, BRACKET):
            is_held = result.find(member) or result.holds(member)
        elif not (is_held := key in _WHOLE_KEYS and result.find(member)):
            is_held = (keys := _lost(member, row_id, result)) is None or _holds_bytes(member, result)
        if not (is_held or _is_repeat(key, member, members, row_id)):
            return [str(key), *(keys or ())]
    return None


def _is_repeat(key: str | int, value: Raw, siblings: Iterable[str | int], row_id: str | None) -> bool:
    """A result names its call's tool, and an `id` may be the row's own or a list that names a class."""
    if key == "id":
        return is_list(value) or bytes(value).decode() == row_id
    return key in ("name", "toolName") and not _CALL_IDS.isdisjoint(siblings)


def _holds_text(text: str, row_id: str | None, result: ValueIndex) -> bool:
    if text == row_id or text in _STAND_IN_NAMES:
        return True
    if text[0] not in "{[" and result.find(encode(text)[1:]):  # As the end of a tool's type or of a data URL.
        return True
    if result.holds_text(text) or result.holds_in_pieces(text) or result.holds_encoded(text):
        return True
    spelled = embedded(text)
    return (is_object(spelled) or is_list(spelled)) and _lost(spelled, row_id, result) is None


def _holds_bytes(value: Raw, result: ValueIndex) -> bool:
    return (encoded := base64_of(value)) is not None and result.holds_text(encoded)
