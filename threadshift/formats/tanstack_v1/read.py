"""A stored TanStack message to `ai-sdk/v6`."""

from msgspec import UNSET, Raw

from threadshift.formats.outline import Fit, Outline, has_part, without_text
from threadshift.formats.salvage import reader
from threadshift.formats.tanstack_v1.blocks import blocks, settings_of
from threadshift.formats.tanstack_v1.schema import Stored
from threadshift.formats.tool_calls import json_or_text
from threadshift.model.conversion import Conversion, ToolResult
from threadshift.model.message import Message, with_steps
from threadshift.model.rawjson import (
    ABSENT,
    EMPTY_TEXT,
    TRUE,
    Fields,
    decode_text,
    fields_of,
    is_set,
    is_text,
    raw,
    text_of,
)

_read_stored = reader(Stored, "content")
_ROLES = ("user", "assistant", "system", "tool")
_OWN_KEYS = frozenset({"toolCalls", "toolCallId", "thinking", "blockOrder", "structuredOutput"})
_OWN_PARTS = {"text": ("content",), **dict.fromkeys(("audio", "video"), ("source",))}
_MEDIA_PARTS = dict.fromkeys(("image", "document"), ("source",))
_NO_PLACE_ON_A_RESULT = {
    "metadata": "/metadata",
    "created_at": "/createdAt",
    "tool_calls": "/toolCalls",
    "thinking": "/thinking",
    "block_order": "/blockOrder",
    "structured_output": "/structuredOutput",
}


def read(conversion: Conversion) -> Message:
    stored = _read_stored(conversion)
    conversion.changed = True
    if stored.id:
        conversion.keep_own_id(stored.id)
    if stored.role == "tool":
        # Without a call id it may be the AI SDK's tool message, which has an id on each part.
        conversion.is_irregular |= not stored.tool_call_id
        conversion.results = [_result(stored, conversion)]
        return Message("assistant", [])
    if not (stored.content or stored.tool_calls or stored.thinking or stored.structured_output):
        raise conversion.not_a_message("content", (stored.role,))
    if stored.created_at:
        conversion.keep_field("/createdAt", stored.created_at)
    if stored.error is not UNSET:
        conversion.keep("/error")
    if stored.tool_call_id is not UNSET:
        conversion.keep("/toolCallId")
    settings, metadata = settings_of(stored), stored.metadata or {}
    parts, conversion.calls = blocks(stored, settings, conversion)
    if settings and is_text(model := settings.get("model", ABSENT)):
        metadata.setdefault("modelId", model)
    return Message(stored.role, with_steps(parts) if stored.role == "assistant" else parts, metadata or UNSET)


def continues(first: Conversion, second: Conversion) -> bool:
    """A segment has the id of the message that it continues, or `<id>-segment-…`."""
    whole, piece = text_of(first.own_id) or first.row_id, text_of(second.own_id) or second.row_id
    return whole is not None and (piece == whole or str(piece).startswith(f"{whole}-segment-"))


def _result(stored: Stored, conversion: Conversion) -> ToolResult:
    for name, pointer in _NO_PLACE_ON_A_RESULT.items():
        if getattr(stored, name):
            conversion.keep_field(pointer)
    settings, call_id = settings_of(stored), stored.tool_call_id or None
    output, outcome = _output(stored, settings), text_of(settings.get("toolResultOutcome", ABSENT))
    if stored.error is not UNSET or outcome in ("cancelled", "denied"):
        said = stored.error or text_of(stored.content) or f"Tool call {outcome or 'failed'}"
        original = ABSENT if output == EMPTY_TEXT else output
        return ToolResult(call_id, "", state="output-error", error_text=said, result=original)
    if b'"pendingExecution"' in bytes(output) and fields_of(output).get("pendingExecution") == TRUE:
        conversion.keep("/content")  # It records the user's reply to an approval, and is no result.
        if fields_of(output).get("approved") != TRUE:
            return ToolResult(call_id, "", state=None)
        approval = {"id": raw(f"approval_{call_id}"), "approved": TRUE}
        return ToolResult(call_id, "", state="approval-responded", approval=approval)
    return ToolResult(call_id, "", output)


def _output(result: Stored, settings: Fields) -> Raw:
    if not is_set(result.content):
        return EMPTY_TEXT
    if not is_text(result.content) or text_of(settings.get("toolResultKind", ABSENT)) == "text":
        return result.content
    return json_or_text(decode_text(result.content))


def detect(outline: Outline) -> Fit:
    if outline.role not in _ROLES or outline.parts is not None or "tool_calls" in outline.keys:
        return Fit.NONE
    keys = outline.keys if outline.role == "tool" else outline.keys - {"toolCallId"}
    if not _OWN_KEYS.isdisjoint(keys) or has_part(without_text(outline.content), _OWN_PARTS):
        return Fit.OWN
    if has_part(outline.content, _MEDIA_PARTS):
        return Fit.LIKELY
    return Fit.PLAIN if outline.has_text and outline.role != "tool" else Fit.NONE
