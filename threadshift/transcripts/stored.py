"""The keys that the readers look at. One shape serves every format, so a wrong tag cannot blind them."""

from functools import cache
from typing import Any, get_args, get_origin

import msgspec
from msgspec import Raw, Struct, ValidationError, field

from threadshift.model.rawjson import ABSENT, fields_of, is_list, is_object, items_of


class Approval(Struct, gc=False):
    id: str | None = None
    approved: bool | None = None


class Part(Struct, gc=False):
    """A part, an attachment, a tool call, or an object inside one."""

    type: str = ""
    text: str | None = None
    tool_call_id: str | None = field(default=None, name="toolCallId")
    tool_name: str | None = field(default=None, name="toolName")
    state: str | None = None
    args: Raw = ABSENT
    result: Raw = ABSENT
    input: Raw = ABSENT
    output: Raw = ABSENT
    id: str | None = None
    name: str | None = None
    url: str | None = None
    data: Raw = ABSENT
    content: Raw = ABSENT
    source: Raw = ABSENT
    approval: Approval | None = None
    # AI SDK
    error_text: str | None = field(default=None, name="errorText")
    raw_input: Raw = field(default=ABSENT, name="rawInput")
    source_id: str | None = field(default=None, name="sourceId")
    invocation: Part | None = field(default=None, name="toolInvocation")
    reasoning: str | None = None
    details: list[Part] | None = None
    approval_id: str | None = field(default=None, name="approvalId")
    approved: bool | None = None
    v4_content: Raw = field(default=ABSENT, name="experimental_content")
    # assistant-ui
    is_error: bool | None = field(default=None, name="isError")
    args_text: str | None = field(default=None, name="argsText")
    aui_summary: str | None = field(default=None, name="unstable_summary")
    provider_metadata: Raw = field(default=ABSENT, name="providerMetadata")
    source_type: str | None = field(default=None, name="sourceType")
    image: Raw = ABSENT
    audio: Part | None = None
    spec: Raw = ABSENT
    # TanStack
    function: Part | None = None
    arguments: Raw = ABSENT
    error: str | None = None
    metadata: Raw = ABSENT
    outcome: str | None = None
    length: int | None = None
    index: int | None = None
    # OpenAI
    image_url: Part | str | None = None
    input_audio: Part | None = None
    file: Part | None = None
    file_data: str | None = None
    file_id: str | None = None
    refusal: str | None = None
    custom: Part | None = None
    annotations: Raw = ABSENT
    call_id: str | None = None
    summary: list[Part] | str | None = None
    # Anthropic
    thinking: str | list[Part] | None = None
    partial_json: str | None = None
    tool_use_id: str | None = None
    has_failed: bool | None = field(default=None, name="is_error")
    citations: Raw = ABSENT
    # LangChain
    base64: str | None = None
    answers: str | None = field(default=None, name="tool_call_id")
    status: Raw = ABSENT
    source_kind: str | None = field(default=None, name="source_type")
    js_file_id: str | None = field(default=None, name="fileId")
    extras: Raw = ABSENT
    value: Raw = ABSENT
    reasoning_content: Part | None = None


class Message(Struct, gc=False):
    role: str | None = None
    content: list[Part | str] | str | None = None
    parts: list[Part] | None = None
    metadata: Raw = ABSENT
    status: Raw = ABSENT
    attachments: list[Part] | None = None
    # AI SDK 4
    reasoning: str | None = None
    invocations: list[Part] | None = field(default=None, name="toolInvocations")
    v4_attachments: list[Part] | None = field(default=None, name="experimental_attachments")
    data: Raw = ABSENT
    # TanStack
    calls: list[Part] | None = field(default=None, name="toolCalls")
    call_id: str | None = field(default=None, name="toolCallId")
    thinking: str | list[Part] | None = None
    block_order: Raw = field(default=ABSENT, name="blockOrder")
    structured_output: Raw = field(default=ABSENT, name="structuredOutput")
    error: str | None = None
    # OpenAI and LangChain
    tool_calls: list[Part] | None = None
    tool_call_id: str | None = None
    function_call: Part | None = None
    name: str | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[Part] | None = None
    thinking_blocks: Raw = ABSENT
    choices: Raw = ABSENT
    annotations: Raw = ABSENT
    audio: Raw = ABSENT
    type: str | None = None
    id: Raw = ABSENT
    kwargs: Raw = ABSENT
    invalid_tool_calls: list[Part] | None = None
    additional_kwargs: Raw = ABSENT


_decode_message = msgspec.json.Decoder(Message).decode


def message_of(value: Raw) -> Message:
    try:
        return _decode_message(value)
    except ValidationError:
        return _what_fits(Message, value) or Message()


def part_of(value: Raw) -> Part:
    return (value and _what_fits(Part, value)) or Part()


def parts_of(value: Raw) -> list[Part]:
    return (value and _what_fits(list[Part], value)) or []


def content_of(value: Raw) -> list[Part | str]:
    return (value and _what_fits(list[Part | str], value)) or []


@cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind)


@cache
def _fields(shape: type[Struct]) -> dict[str, msgspec.structs.FieldInfo]:
    return {info.encode_name: info for info in msgspec.structs.fields(shape)}


def _what_fits(kind: Any, value: Raw) -> Any:
    """`value` as `kind`, less the members that have another type. None if it has another itself."""
    try:
        return _decoder(kind).decode(value)
    except ValidationError:
        options = (kind,) if get_origin(kind) in (None, list) else get_args(kind)
    for option in options:
        if get_origin(option) is list:
            if is_list(value):
                return [_what_fits(get_args(option)[0], item) or Part() for item in items_of(value)]
        elif issubclass(option, Struct) and is_object(value):
            known = _fields(option)
            members = ((known[key], member) for key, member in fields_of(value).items() if key in known)
            read = ((info.name, _what_fits(info.type, member)) for info, member in members)
            return option(**{name: member for name, member in read if member is not None})
    return None
