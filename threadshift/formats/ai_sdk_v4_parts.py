"""AI SDK 4 parts. Tables mix them with later ones, so they convert under any AI SDK tag."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Raw, UnsetType

from threadshift.formats import media
from threadshift.formats.ai_sdk_tools import NEEDS_APPROVAL, mend_approval
from threadshift.formats.salvage import salvage
from threadshift.formats.tool_calls import error_text, new_call_id
from threadshift.model.conversion import Conversion
from threadshift.model.message import STEP_BREAK, Part, ProviderMetadata, Schema
from threadshift.model.rawjson import (
    ABSENT,
    EMPTY_OBJECT,
    EMPTY_TEXT,
    NULL,
    Fields,
    decode_fields,
    is_set,
    is_text,
    raw,
)

_STATES = {"partial-call": "input-streaming", "call": "input-available", "result": "output-available"}


# Mastra adds the states that version 6 has, with their fields.
_LaterState = Literal["output-error", "output-denied", "approval-requested", "approval-responded"]


class _Approval(Schema):
    id: str
    approved: bool | UnsetType = UNSET
    reason: str | UnsetType = UNSET


class Invocation(Schema):
    tool_name: str
    tool_call_id: str | None = None
    state: Literal["partial-call", "call", "result", _LaterState] | UnsetType = UNSET
    args: Raw = ABSENT
    result: Raw = ABSENT
    step: Annotated[int, Meta(ge=0)] | UnsetType = UNSET
    is_error: bool = False
    error_text: str | UnsetType = UNSET
    approval: _Approval | UnsetType = UNSET


class Attachment(Schema):
    url: Raw
    name: str | UnsetType = UNSET
    content_type: str | UnsetType = UNSET


class _InvocationPart(Schema, tag="tool-invocation"):
    tool_invocation: Invocation
    provider_executed: bool | UnsetType = UNSET
    provider_metadata: ProviderMetadata | UnsetType = UNSET


class _SignedText(Schema, tag="text"):
    text: str
    signature: str | UnsetType = UNSET


class _Redacted(Schema, tag="redacted"):
    data: str


class _Reasoning(Schema, tag="reasoning"):
    reasoning: str = ""
    details: list[_SignedText | _Redacted | None] | UnsetType = UNSET


class _Link(Schema):
    id: str
    url: Raw
    source_type: Literal["url"] = "url"
    title: str | UnsetType = UNSET
    provider_metadata: ProviderMetadata | UnsetType = UNSET


class _Source(Schema, tag="source"):
    source: _Link


class _File(Schema, tag="file"):
    data: Raw
    mime_type: str | UnsetType = UNSET


_V4Part = _InvocationPart | _Reasoning | _Source | _File


def is_v4_part(kind: str, fields: Fields) -> bool:
    if kind == "reasoning":
        return not is_set(fields.get("text", ABSENT)) and ("reasoning" in fields or "details" in fields)
    if kind == "file":
        return not is_set(fields.get("url", ABSENT)) and "data" in fields
    return (kind, True) in (("tool-invocation", "toolInvocation" in fields), ("source", "source" in fields))


class V4Parts:
    """Converts the version 4 parts of one message."""

    def __init__(self, conversion: Conversion) -> None:
        self._conversion = conversion
        self._step = 0
        self.calls: list[tuple[Part, str]] = []

    def convert(self, stored: Raw, pointer: str) -> list[Part]:
        self._conversion.changed = True
        part = salvage(_V4Part, stored, pointer, self._conversion)
        if isinstance(part, _InvocationPart):
            *_, call = parts = self.invocation(part.tool_invocation, f"{pointer}/toolInvocation")
            call.provider_executed = part.provider_executed
            call.call_provider_metadata = part.provider_metadata
            return parts
        if isinstance(part, _Reasoning):
            return self._reasoning(part, pointer)
        if isinstance(part, _Source) and is_text(part.source.url):
            return [_source(part.source)]
        if isinstance(part, _File) and is_text(part.data):
            return [_file(part.data, part.mime_type, UNSET)]
        return self._conversion.unreadable_part(pointer)

    def invocation(self, call: Invocation, pointer: str) -> list[Part]:
        stored_state = call.state or ("result" if call.result else "call")
        state = "output-error" if call.is_error else _STATES.get(stored_state, stored_state)
        call_id = call.tool_call_id or new_call_id(self._conversion, pointer)
        part = Part(f"tool-{call.tool_name}", ABSENT, call_id, state, call.args or EMPTY_OBJECT)
        if state == "output-available":
            part.output = call.result or NULL
        elif state == "output-error":
            part.error_text, part.result = call.error_text or error_text(call.result), call.result
        elif call.result:
            self._conversion.keep_field(f"{pointer}/result", call.result)
        if call.error_text is not UNSET and state != "output-error":
            self._conversion.keep(f"{pointer}/errorText")
        if call.approval or state in NEEDS_APPROVAL:
            part.approval = decode_fields(raw(call.approval)) if call.approval else UNSET
            mend_approval(part, pointer, self._conversion)
        self.calls.append((part, f"{pointer}/toolCallId"))
        if call.step is UNSET or call.step <= self._step:
            return [part]
        self._step = call.step
        return [STEP_BREAK, part]

    def _reasoning(self, part: _Reasoning, pointer: str) -> list[Part]:
        parts, spelled = [], []
        for index, detail in enumerate(part.details or ()):
            if detail is None:
                self._conversion.unreadable_part(f"{pointer}/details/{index}")
            elif isinstance(detail, _Redacted):
                parts.append(_claude_reasoning(EMPTY_TEXT, "redactedData", detail.data))
            else:
                spelled.append(detail.text)
                parts.append(_claude_reasoning(raw(detail.text), "signature", detail.signature))
        if not parts or (part.reasoning and not spelled):
            return [Part("reasoning", raw(part.reasoning)), *parts]
        if part.reasoning not in ("", "".join(spelled)):
            self._conversion.keep(f"{pointer}/reasoning")
        return parts


def signed_reasoning(text: Raw, provider: str, key: str, signature: str | UnsetType) -> Part:
    metadata = UNSET if signature is UNSET else {provider: {key: raw(signature)}}
    return Part("reasoning", text, provider_metadata=metadata)


def _claude_reasoning(text: Raw, key: str, signature: str | UnsetType) -> Part:
    """Version 4 did not store which of the two providers that sign did so, and sent it to either."""
    part = signed_reasoning(text, "anthropic", key, signature)
    if part.provider_metadata:
        part.provider_metadata["bedrock"] = dict(part.provider_metadata["anthropic"])
    return part


def _source(link: _Link) -> Part:
    return Part(
        "source-url",
        source_id=link.id,
        url=link.url,
        title=link.title,
        provider_metadata=link.provider_metadata,
    )


def _file(payload: Raw, declared: str | UnsetType, name: str | UnsetType) -> Part:
    media_type = media.file_type(payload, declared or None)
    return Part("file", media_type=media_type, filename=name, url=media.as_url(payload, media_type))


def attachment_part(attachment: Attachment | None) -> Part | None:
    if attachment is None or not is_text(attachment.url):
        return None
    return _file(attachment.url, attachment.content_type, attachment.name)
