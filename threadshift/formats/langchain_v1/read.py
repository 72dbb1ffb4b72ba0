"""A stored LangChain message to `ai-sdk/v6`."""

from functools import lru_cache

from msgspec import Raw, Struct, ValidationError

from threadshift.formats.blanks import is_filled, keep_filled
from threadshift.formats.blocks.read import result_of
from threadshift.formats.langchain_v1.parts import NO_ADDITIONS, read_parts
from threadshift.formats.langchain_v1.schema import Body, Response, Stored
from threadshift.formats.outline import Fit, Outline
from threadshift.formats.responses import AnthropicUsage, OpenAIUsage, add_finish_reason
from threadshift.formats.salvage import decoder, salvage_struct
from threadshift.formats.step import Step
from threadshift.model.conversion import Conversion, child
from threadshift.model.errors import ConversionError, Reason
from threadshift.model.message import Message, Role
from threadshift.model.rawjson import ABSENT, NULL, Fields, is_list, raw

_KINDS = {
    "human": "Human",
    "ai": "AI",
    "system": "System",
    "tool": "Tool",
    "function": "Function",
    "chat": "Chat",
}
# A message's kind, by its `type` or the name of its class.
_SPELLINGS = {
    spelling: kind
    for kind, name in _KINDS.items()
    for spelling in (kind, f"{name}Message", f"{name}MessageChunk")
} | {"generic": "chat", "developer": "system"}
_ROLES: dict[str | None, Role] = {
    "human": "user",
    "user": "user",
    "ai": "assistant",
    "assistant": "assistant",
    "system": "system",
    "developer": "system",
}
# Whose package reads a signature, by LangChain's name for the provider. Anthropic's, unless it is here.
_PROVIDERS: dict[str | None, str] = {
    "google_genai": "google",
    "google_vertexai": "google",
    "bedrock_converse": "bedrock",
    "bedrock": "bedrock",
    "openai": "openai",
}
_BARE_ENVELOPE = Stored()
_decode, _decode_response = decoder(Stored), decoder(Response)


def read(conversion: Conversion) -> Message:
    try:
        stored: Stored = _decode(conversion.source)
    except ValidationError:
        stored = salvage_struct(Stored, conversion.source, "", conversion) or Stored()
    kind, body, pointer = _open(stored, conversion)
    if body.id and body.id != NULL:
        conversion.keep_own_id(body.id, f"{pointer}/id")
    if body.artifact and is_filled(body.artifact):
        conversion.keep(f"{pointer}/artifact", body.artifact)
    if body.example:
        conversion.keep(f"{pointer}/example")
    step, metadata = Step(conversion), {}
    if body.usage_metadata:
        metadata["usage"] = body.usage_metadata.converted()
    if len(body.response_metadata) > len(NULL):
        _read_response(body.response_metadata, f"{pointer}/response_metadata", metadata, step)
    if kind == "tool" or kind == "function":
        is_error = body.status == "error"
        result = result_of(body.tool_call_id, body.content, is_error, "", f"{pointer}/content", conversion)
        if not body.tool_call_id:
            result.tool_name = body.name
        if body.additional_kwargs not in (None, NO_ADDITIONS):
            conversion.keep(f"{pointer}/additional_kwargs")
        step.results.append(result)
        return step.message("assistant", metadata)
    if body.name:
        conversion.keep(f"{pointer}/name", raw(body.name))
    if body.tool_call_id:
        conversion.keep(f"{pointer}/tool_call_id")
    read_parts(body, pointer, step)
    role = _ROLES.get(body.role if kind == "chat" else kind)
    if body.role and body.role != role:
        conversion.keep(f"{pointer}/role")
    return step.message(role or "assistant", metadata)


def _open(stored: Stored, conversion: Conversion) -> tuple[str, Body, str]:
    """The message's kind, its body, and the pointer to that."""
    name, body, pointer = stored.type, stored.kwargs or stored.data or stored, ""
    if body is not stored:
        pointer = "/kwargs" if stored.kwargs else "/data"
        name = _read_envelope(stored, body, pointer, conversion)
    if name not in _SPELLINGS:
        raise ConversionError(Reason.INVALID_MESSAGE, f"content.type is not one of {', '.join(_KINDS)}")
    if not (body.content or body.tool_calls):
        raise ConversionError(Reason.INVALID_MESSAGE, "the message has no content")
    return _SPELLINGS[name], body, pointer


def _read_envelope(envelope: Stored, body: Body, pointer: str, conversion: Conversion) -> str | None:
    """Returns the type or class that it names, and keeps whatever else it holds."""
    name = envelope.type
    if envelope.id and (class_name := _class_name(bytes(envelope.id))):
        envelope.id, name = ABSENT, class_name if name == "constructor" else name
    if body.type and body.type != name:
        if envelope.lc and name not in _SPELLINGS:  # The app's own subclass.
            name = body.type
        elif _SPELLINGS.get(body.type) != _SPELLINGS.get(name or ""):
            conversion.keep(f"{pointer}/type")
    envelope.type = envelope.lc = None
    setattr(envelope, key := pointer[1:], None)
    if envelope != _BARE_ENVELOPE:
        for other, value in conversion.members("").items():
            if other not in ("type", "lc", key):
                keep_filled(conversion, child("", other), value)
    return name


@lru_cache(maxsize=64)
def _class_name(path: bytes) -> str | None:
    try:
        names: list[str] = decoder(list[str])(Raw(path))
    except ValidationError:
        return None
    return names[-1] if names else None


def _read_response(stored: Raw, pointer: str, metadata: Fields, step: Step) -> None:
    step.conversion.keep(pointer, stored)
    try:
        response: Response = _decode_response(stored)
    except ValidationError:
        response = _leniently(Response, stored) or Response()
    step.provider = _PROVIDERS.get(response.model_provider, step.provider)
    if model := response.model_name or response.model or response.model_id:
        metadata["modelId"] = raw(model)
    add_finish_reason(response.finish_reason or response.stop_reason, metadata)
    # Before `usage_metadata`, a message had only its provider's counts.
    if "usage" not in metadata:
        counts = response.token_usage or response.usage
        if (
            usage := _leniently(OpenAIUsage, counts)
            or _leniently(AnthropicUsage, counts)
            or response.js_usage
        ):
            metadata["usage"] = usage.converted()


def _leniently[S: Struct](shape: type[S], value: Raw) -> S | None:
    """What fits of a value that is kept whole anyway."""
    return salvage_struct(shape, value, "", Conversion("", value))


class _Ids(Struct, gc=False):
    id: Raw = ABSENT
    data: _Ids | None = None
    kwargs: _Ids | None = None


def own_id(message: Raw) -> Raw:
    try:
        ids: _Ids = decoder(_Ids)(message)
    except ValidationError:
        return ABSENT
    found = (ids.kwargs or ids.data or ids).id
    return ABSENT if is_list(found) else found


def detect(outline: Outline) -> Fit:
    if outline.type == "constructor":
        return Fit.OWN if {"lc", "kwargs"} <= outline.keys else Fit.NONE
    has_body = outline.content is not None or not outline.keys.isdisjoint(("data", "content", "tool_calls"))
    if outline.type not in _SPELLINGS or not has_body:
        return Fit.NONE
    return Fit.OWN if outline.role is None or _SPELLINGS[outline.type] == "chat" else Fit.NONE
