"""A stored ModelMessage or CoreMessage to `ai-sdk/v6`."""

from collections.abc import Callable
from typing import Any

from msgspec import UNSET, Raw, ValidationError

from threadshift.formats.ai_sdk_model import schema
from threadshift.formats.ai_sdk_model.files import file
from threadshift.formats.blocks.schema import types_of
from threadshift.formats.outline import Fit, Outline, has_part
from threadshift.formats.salvage import decoder, reader
from threadshift.formats.step import Step, add_metadata
from threadshift.formats.tool_calls import input_of
from threadshift.formats.tool_output import content_output, failure
from threadshift.model.conversion import Conversion, ToolResult, child
from threadshift.model.findings import Finding
from threadshift.model.message import Message, Part
from threadshift.model.rawjson import (
    ABSENT,
    EMPTY_TEXT,
    FALSE,
    NULL,
    TRUE,
    is_object,
    is_text,
    raw,
    same_value,
)

_ROLES = ("system", "user", "assistant", "tool")
_TYPES = types_of(schema.ContentPart)
_OPTIONS = ("providerOptions", "experimental_providerMetadata")
_OWN_PARTS = {
    "tool-call": ("input", *_OPTIONS),
    "tool-result": ("result", "output"),
    "reasoning": ("signature", "reasoning", *_OPTIONS),
    "file": ("mediaType",),
    **dict.fromkeys(("redacted-reasoning", "tool-approval-request", "tool-approval-response"), ()),
}
# assistant-ui spells these the same way.
_LIKELY_PARTS = {"tool-call": ("args",), "text": _OPTIONS, "image": ("mediaType", "mimeType", *_OPTIONS)}
_PLAIN_PARTS = {"text": ("text",), "reasoning": ("text",), "image": ("image",), "file": ("data",)}

_read_stored = reader(schema.Stored, "content")


def read(conversion: Conversion) -> Message:
    stored, step = _read_stored(conversion), Step(conversion)
    if not isinstance(stored.content, str):
        for index, part in enumerate(stored.content):
            pointer = f"/content/{index}"
            if part is None or not _RULES[type(part)](part, pointer, step):
                step.parts += conversion.foreign_part(pointer, _TYPES)
    elif stored.role == "tool":
        raise conversion.not_a_message("content", _ROLES)
    elif stored.content:
        step.parts.append(Part("text", raw(stored.content)))
    if stored.id:
        conversion.keep_own_id(stored.id)
    if stored.created_at:
        conversion.keep_field("/createdAt", stored.created_at)
    if stored.provider_options or stored.older_options:
        _place_options(stored, step)
    return step.message("assistant" if stored.role == "tool" else stored.role)


def _place_options(stored: schema.Stored, step: Step) -> None:
    """A UIMessage has options only on its parts. Providers apply a message's own to its last part."""
    last = step.parts[-1] if step.parts else None
    if last and last.type in ("text", "file") and not last.provider_metadata:
        last.provider_metadata = stored.options
    else:
        for key in _OPTIONS:
            step.conversion.keep(f"/{key}")


def _text(stored: schema.Text, pointer: str, step: Step) -> bool:
    if is_readable := is_text(stored.text):
        step.parts.append(Part("text", stored.text, provider_metadata=stored.options))
    return is_readable


def _reasoning(stored: schema.Reasoning, pointer: str, step: Step) -> bool:
    if not is_text(words := stored.text or stored.reasoning):
        return False
    step.parts.append(part := Part("reasoning", words, provider_metadata=stored.options))
    if stored.text and stored.reasoning:
        step.conversion.keep_field(f"{pointer}/reasoning", stored.reasoning)
    if stored.signature:
        add_metadata(part, "anthropic", "signature", raw(stored.signature))
    return True


def _redacted(stored: schema.RedactedReasoning, pointer: str, step: Step) -> bool:
    step.parts.append(part := Part("reasoning", EMPTY_TEXT, provider_metadata=stored.options))
    add_metadata(part, "anthropic", "redactedData", raw(stored.data))
    return True


def _file(stored: schema.File, pointer: str, step: Step) -> bool:
    if part := file(stored, pointer, step.conversion):
        step.parts.append(part)
    return part is not None


def _call(stored: schema.ToolCall, pointer: str, step: Step) -> bool:
    arguments = stored.input or stored.args
    if not is_object(arguments):
        arguments = input_of(arguments, f"{pointer}/{'input' if stored.input else 'args'}", step.conversion)
    if stored.input and stored.args:
        step.conversion.keep_field(f"{pointer}/args", stored.args)
    part = step.add_call(stored.tool_call_id, stored.tool_name, arguments, f"{pointer}/toolCallId")
    part.provider_executed, part.call_provider_metadata = stored.provider_executed, stored.options
    return True


def _result(stored: schema.Result, pointer: str, step: Step) -> bool:
    call_id, conversion = stored.tool_call_id, step.conversion
    if stored.output is not UNSET and (stored.output.value or stored.output.type == "execution-denied"):
        result = _typed_result(call_id, stored.output, pointer, conversion)
        if stored.result:
            conversion.keep_field(f"{pointer}/result", stored.result)
    else:
        output = _untyped_output(stored, pointer, conversion)
        result = (
            failure(call_id, pointer, output) if stored.is_error else ToolResult(call_id, pointer, output)
        )
    result.provider_metadata = stored.options
    if step.calls and step.calls[-1][0].provider_executed:
        step.results.append(result)
    else:
        step.add_client_result(result)
    return True


def _untyped_output(stored: schema.Result, pointer: str, conversion: Conversion) -> Raw:
    """Version 4's result, or an `output` that the app saved without its wrapper."""
    if not stored.content:
        return stored.result or _unwrapped(f"{pointer}/output", conversion)
    if stored.result and not same_value(stored.result, stored.content):
        conversion.keep(f"{pointer}/result", stored.result)
    return _content(stored.content, f"{pointer}/experimental_content", conversion)


def _unwrapped(pointer: str, conversion: Conversion) -> Raw:
    """An output that has a place after all, though `salvage` set it aside."""
    for kept in (pointer, *(child(pointer, key) for key in conversion.members(pointer))):
        (conversion.unmapped or {}).pop(kept, None)
    return conversion.at(pointer) or NULL


def _typed_result(call_id: str, output: schema.Output, pointer: str, conversion: Conversion) -> ToolResult:
    if output.provider_options:
        conversion.keep(f"{pointer}/output/providerOptions")
    if output.type == "execution-denied":
        reason = {"reason": raw(output.reason)} if output.reason else {}
        return ToolResult(call_id, pointer, state="output-denied", approval=reason)
    value = output.value
    if output.type == "content":
        return ToolResult(call_id, pointer, _content(value, f"{pointer}/output/value", conversion))
    if output.type in ("error-text", "error-json"):
        return failure(call_id, pointer, value)
    return ToolResult(call_id, pointer, value)


def _content(items: Raw, pointer: str, conversion: Conversion) -> Raw:
    """Content in version 6's spelling, which the other versions' is converted to."""
    try:
        stored = decoder(list[schema.ResultPart])(items)
    except ValidationError:
        stored = None
    step = Step(conversion)
    if stored is None or any(each.options for each in stored) or not _read_all(stored, pointer, step):
        conversion.note(Finding.MODEL_CONTENT)
        return raw({"type": "content", "value": items})
    return content_output(step.parts, conversion)


def _read_all(stored: list[Any], pointer: str, step: Step) -> bool:
    is_read = all(_RULES[type(each)](each, f"{pointer}/{index}", step) for index, each in enumerate(stored))
    return is_read and all(part.type in ("text", "file") for part in step.parts)


def _approval_request(stored: schema.ApprovalRequest, pointer: str, step: Step) -> bool:
    approval = {"id": raw(stored.approval_id)}
    if stored.signature:
        approval["signature"] = raw(stored.signature)
    if stored.input_schema_input:
        approval["inputSchemaInput"] = stored.input_schema_input
    # The response finds its call by this id, so the call must have it before any result is joined.
    if found := step.call_with(stored.tool_call_id):
        found[0].state, found[0].approval = "approval-requested", approval
    else:
        step.results.append(
            ToolResult(stored.tool_call_id, pointer, ABSENT, "approval-requested", approval=approval)
        )
    return True


def _approval_response(stored: schema.ApprovalResponse, pointer: str, step: Step) -> bool:
    approval = {"approved": TRUE if stored.approved else FALSE}
    if stored.reason:
        approval["reason"] = raw(stored.reason)
    step.results.append(
        ToolResult(
            None, pointer, state="approval-responded", approval=approval, approval_id=stored.approval_id
        )
    )
    return True


# Each adds to the step, and returns whether the part was usable.
_RULES: dict[type, Callable[[Any, str, Step], bool]] = {
    schema.Text: _text,
    schema.Reasoning: _reasoning,
    schema.RedactedReasoning: _redacted,
    schema.File: _file,
    schema.Image: _file,
    schema.Media: _file,
    schema.ToolCall: _call,
    schema.Result: _result,
    schema.ApprovalRequest: _approval_request,
    schema.ApprovalResponse: _approval_response,
}


def detect(outline: Outline) -> Fit:
    if outline.role not in _ROLES or outline.parts is not None:
        return Fit.NONE
    if has_part(outline.content, _OWN_PARTS):
        return Fit.OWN
    is_plain = outline.has_text or outline.content == frozenset() or has_part(outline.content, _PLAIN_PARTS)
    if outline.role == "tool":
        return Fit.NONE
    if has_part(outline.content, _LIKELY_PARTS) or (is_plain and not outline.keys.isdisjoint(_OPTIONS)):
        return Fit.LIKELY
    return Fit.PLAIN if is_plain else Fit.NONE
