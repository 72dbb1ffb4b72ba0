"""A `tool-call` part, and the `tool-result` part that answers it."""

from msgspec import Raw, ValidationError

from threadshift.formats.blanks import keep_filled
from threadshift.formats.salvage import decoder
from threadshift.formats.step import Step
from threadshift.formats.tanstack_ui.content import content_part
from threadshift.formats.tanstack_ui.schema import Call, Content, Result
from threadshift.formats.tanstack_v1.call_metadata import apply_call_metadata
from threadshift.formats.tool_calls import FAILED, error_text, parsed_input
from threadshift.formats.tool_output import content_output, text_output
from threadshift.model.conversion import Conversion, ToolResult
from threadshift.model.message import STEP_BREAK
from threadshift.model.rawjson import (
    ABSENT,
    EMPTY_TEXT,
    decode_text,
    embedded,
    is_list,
    is_object,
    is_set,
    is_text,
    raw,
    same_value,
    text_of,
)

_STREAMING = ("awaiting-input", "input-streaming")
_TEXT_KIND = b'"toolResultKind"'


def read_call(call: Call, pointer: str, step: Step) -> None:
    conversion = step.conversion
    is_value = is_set(call.arguments) and not is_text(call.arguments)
    spelled = bytes(call.arguments).decode() if is_value else text_of(call.arguments) or ""
    if is_object(call.input) and spelled.encode() in (b"", bytes(call.input)):
        arguments = call.input
    else:  # The model is sent the text, and the tool's schema may have changed `input`.
        arguments = parsed_input(spelled, f"{pointer}/arguments", conversion)
        if not same_value(arguments, call.input):
            keep_filled(conversion, f"{pointer}/input", call.input)
    part = step.add_call(call.id, call.name, arguments, f"{pointer}/id")
    if approval := call.approval:
        part.approval, part.state = {"id": raw(approval.id)}, "approval-requested"
        if approval.approved is not None:
            part.approval["approved"], part.state = raw(approval.approved), "approval-responded"
    if approval and approval.approved is False:
        part.state = "output-denied"
        keep_filled(conversion, f"{pointer}/output", call.output)
    elif call.state == "error":
        said = error_text(call.output) if call.output else FAILED
        ToolResult(call.id, pointer, state="output-error", error_text=said, result=call.output).apply(part)
    elif call.output:
        ToolResult(call.id, pointer, call.output).apply(part)
    elif call.state in _STREAMING and not approval:
        part.state = "input-streaming"
    if call.metadata:
        apply_call_metadata(part, call.metadata, f"{pointer}/metadata", conversion)
    if call.result_metadata:
        keep_filled(conversion, f"{pointer}/resultMetadata", call.result_metadata)


def read_result(stored: Result, pointer: str, step: Step) -> None:
    conversion, found = step.conversion, step.call_with(stored.tool_call_id)
    if stored.state == "streaming":
        conversion.keep(pointer)
        return
    if stored.metadata or stored.id or stored.created_at:
        for key, value in (
            ("metadata", stored.metadata),
            ("id", stored.id),
            ("createdAt", stored.created_at),
        ):
            keep_filled(conversion, f"{pointer}/{key}", value)
    if found is None:
        step.results.append(_tool_result(stored, pointer, conversion))
        return
    call, id_pointer = found
    step.parts.append(STEP_BREAK)
    if call.state == "output-denied":  # The result only records the user's refusal.
        conversion.keep(pointer)
        return
    shown = call.output or call.result
    is_repeat = _spells(stored.content, shown)
    if call.output and not _has_failed(stored) and not is_list(stored.content):
        if not is_repeat:  # The client showed the call's own output.
            keep_filled(conversion, f"{pointer}/content", stored.content)
        return
    if shown and not is_repeat:
        conversion.keep(f"{id_pointer.removesuffix('/id')}/output", shown)
    _tool_result(stored, pointer, conversion).apply(call)


def _spells(content: Raw, output: Raw) -> bool:
    """Whether a result's content is only its call's output again, as it is or as JSON text."""
    if not (is_text(content) and output) or is_text(output):
        return same_value(content, output)
    text = decode_text(content)
    return text.encode() == bytes(output) or same_value(embedded(text), output)


def _has_failed(stored: Result) -> bool:
    return bool(stored.state == "error" or stored.outcome or stored.error)


def _tool_result(stored: Result, pointer: str, conversion: Conversion) -> ToolResult:
    output = _output(stored, pointer, conversion)
    if not _has_failed(stored):
        return ToolResult(stored.tool_call_id, pointer, output)
    unsaid = output == EMPTY_TEXT
    said = stored.error or (f"Tool call {stored.outcome or 'failed'}" if unsaid else error_text(output))
    original = ABSENT if unsaid else output
    return ToolResult(stored.tool_call_id, pointer, state="output-error", error_text=said, result=original)


def _output(stored: Result, pointer: str, conversion: Conversion) -> Raw:
    content = stored.content or EMPTY_TEXT
    if is_text(content):
        return content if _TEXT_KIND in bytes(stored.metadata) else text_output(content)
    try:
        items = decoder(list[Content])(content)
    except ValidationError:
        return content
    parts = [content_part(item, f"{pointer}/content/{index}", conversion) for index, item in enumerate(items)]
    return content if None in parts else content_output(list(filter(None, parts)), conversion)
