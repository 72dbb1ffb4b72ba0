"""`openai/chat`: a message of OpenAI's Chat Completions API, or a whole completion. The tag is ours."""

from typing import Literal, get_args

from msgspec import Raw, ValidationError

from threadshift.formats.blanks import SnakeSchema, keep_filled
from threadshift.formats.blocks.read import read_content, result_of
from threadshift.formats.format import Format
from threadshift.formats.openai_fields import OpenAIFields, read_after_content, read_reasoning
from threadshift.formats.outline import Fit, Outline, has_part
from threadshift.formats.responses import OpenAIUsage, add_finish_reason
from threadshift.formats.salvage import decoder, salvage_struct
from threadshift.formats.step import Step
from threadshift.model.conversion import Conversion
from threadshift.model.message import Message
from threadshift.model.rawjson import ABSENT, Fields, raw

_Role = Literal["system", "developer", "user", "assistant", "tool", "function"]
_ROLES = get_args(_Role)
_OWN_KEYS = (
    "tool_calls",
    "tool_call_id",
    "function_call",
    "refusal",
    "audio",
    "reasoning_content",
    "reasoning_details",
    "thinking_blocks",
)
_LIKELY_KEYS = ("annotations", "reasoning", "finish_reason")
_OWN_PARTS = {"file": ("file",), **{kind: (kind,) for kind in ("image_url", "input_audio", "refusal")}}


class _Message(OpenAIFields):
    role: _Role | None = None
    content: Raw = ABSENT
    name: str | None = None
    tool_call_id: str | None = None


class _Choice(SnakeSchema):
    message: _Message
    finish_reason: str | None = None
    index: int | None = None
    logprobs: None = None


class _Stored(_Message):
    """A message, to which the app may have added some fields of its completion, or the completion itself."""

    id: Raw = ABSENT
    model: str | None = None
    usage: OpenAIUsage | None = None
    finish_reason: str | None = None
    choices: list[_Choice | None] | None = None
    object: Literal["chat.completion"] | None = None
    created: Raw = ABSENT
    service_tier: Raw = ABSENT
    system_fingerprint: Raw = ABSENT
    metadata: None = None
    moderation: None = None


_decode = decoder(_Stored)


def read(conversion: Conversion) -> Message:
    try:
        stored: _Stored = _decode(conversion.source)
    except ValidationError:
        stored = salvage_struct(_Stored, conversion.source, "", conversion) or _Stored()
    if stored.id:
        conversion.keep_own_id(stored.id)
    metadata: Fields = {}
    is_marked = stored.created or stored.service_tier or stored.system_fingerprint
    if stored.model or stored.usage or stored.finish_reason or is_marked:
        _read_completion(stored, metadata, conversion)
    if not (stored.choices and (choice := stored.choices[0]) and stored.role is None):
        if stored.choices:
            conversion.keep("/choices")
        return _read_message(stored, "", metadata, conversion)
    for index in range(1, len(stored.choices)):
        conversion.keep(f"/choices/{index}")
    if choice.finish_reason and not add_finish_reason(choice.finish_reason, metadata):
        conversion.keep("/choices/0/finish_reason")
    return _read_message(choice.message, "/choices/0/message", metadata, conversion)


def _read_completion(stored: _Stored, metadata: Fields, conversion: Conversion) -> None:
    if stored.model:
        metadata["modelId"] = raw(stored.model)
    if stored.usage:
        metadata["usage"] = stored.usage.converted()
    if stored.finish_reason and not add_finish_reason(stored.finish_reason, metadata):
        conversion.keep("/finish_reason")
    keep_filled(conversion, "/created", stored.created)
    keep_filled(conversion, "/service_tier", stored.service_tier)
    keep_filled(conversion, "/system_fingerprint", stored.system_fingerprint)


def _read_message(stored: _Message, pointer: str, metadata: Fields, conversion: Conversion) -> Message:
    role, step = stored.role, Step(conversion)
    if role is None:
        raise conversion.not_a_message("content", _ROLES)
    if role == "tool" or role == "function":
        result = result_of(stored.tool_call_id, stored.content, False, "", f"{pointer}/content", conversion)
        result.tool_name = stored.name
        conversion.is_irregular |= not (stored.tool_call_id or stored.name)
        step.results.append(result)
        return step.message("assistant", metadata)
    has_text = stored.reasoning_content or stored.reasoning or stored.thinking
    if has_text or stored.reasoning_details or stored.thinking_blocks:
        read_reasoning(stored, pointer, step)
    read_content(stored.content, f"{pointer}/content", step)
    read_after_content(stored, pointer, step)
    if not (stored.content or step.parts):
        raise conversion.not_a_message("content", _ROLES)
    if stored.name:
        conversion.keep(f"{pointer}/name", raw(stored.name))
    if stored.tool_call_id:
        conversion.keep(f"{pointer}/tool_call_id")
    if role == "developer":  # The AI SDK sends a system message in this role to the models that want it.
        conversion.keep(f"{pointer}/role", raw(role))
        role = "system"
    return step.message(role, metadata)


def detect(outline: Outline) -> Fit:
    if outline.role is None:
        return Fit.OWN if {"choices", "model"} <= outline.keys else Fit.NONE
    if outline.role not in _ROLES or outline.parts is not None:
        return Fit.NONE
    if not outline.keys.isdisjoint(_OWN_KEYS) or has_part(outline.content, _OWN_PARTS):
        return Fit.OWN
    if has_part(outline.annotations, {"url_citation": ("url_citation",)}):  # Version 4's are the app's own.
        return Fit.OWN
    if outline.role == "assistant" and outline.keys == {"role"} and outline.content is None:
        return Fit.PLAIN  # An empty reply, whose content is null.
    if not (outline.has_text or has_part(outline.content, {"text": ("text",)})):
        return Fit.NONE
    if outline.role in ("developer", "function", "tool") or not outline.keys.isdisjoint(_LIKELY_KEYS):
        return Fit.LIKELY
    return Fit.LIKELY if outline.has_text and outline.keys & {"usage", "model"} else Fit.PLAIN


FORMAT = Format("openai/chat", read, detect, folds=True, columns=_OWN_KEYS)
