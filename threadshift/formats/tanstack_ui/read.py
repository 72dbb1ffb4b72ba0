"""A stored TanStack UIMessage to `ai-sdk/v6`."""

from msgspec import UNSET

from threadshift.formats.ai_sdk_v4_parts import signed_reasoning
from threadshift.formats.blanks import keep_filled
from threadshift.formats.blocks.schema import types_of
from threadshift.formats.outline import Fit, Outline, has_part, without_text
from threadshift.formats.salvage import reader
from threadshift.formats.step import Step
from threadshift.formats.tanstack_ui.calls import read_call, read_result
from threadshift.formats.tanstack_ui.content import content_part
from threadshift.formats.tanstack_ui.schema import Call, Content, Result, Stored, StoredPart, Thinking
from threadshift.model.conversion import Conversion
from threadshift.model.message import STEP_BREAK, Message, Part, with_steps
from threadshift.model.rawjson import ABSENT, EMPTY_TEXT, fields_of, is_text, text_of

_ROLES = ("system", "user", "assistant", "activity")
_TYPES = types_of(StoredPart)
# The AI SDK has no part for these, so each is data under its own name.
_SHOWN_AS_DATA = ("structured-output", "ui-resource", "activity", "subagent")
_OWN_PARTS = {
    **dict.fromkeys(("text", "thinking", "tool-result"), ("content",)),
    **dict.fromkeys(("image", "audio", "video", "document"), ("source",)),
    "tool-call": ("arguments",),
    **dict.fromkeys(_SHOWN_AS_DATA, ()),
}
_read_stored = reader(Stored, "parts")


def read(conversion: Conversion) -> Message:
    stored = _read_stored(conversion)
    metadata, step = stored.metadata or {}, Step(conversion, "tanstack")
    if "tanstack" in metadata and is_text(model := fields_of(metadata["tanstack"]).get("model", ABSENT)):
        metadata.setdefault("modelId", model)
        if b"claude" in bytes(model).lower():
            step.provider = "anthropic"
    for index, part in enumerate(stored.parts):
        _read_part(part, f"/parts/{index}", step)
    if stored.id:
        conversion.keep_own_id(stored.id)
    if stored.created_at:
        conversion.keep_field("/createdAt", stored.created_at)
    conversion.changed, conversion.calls, conversion.results = True, step.calls, step.results
    if stored.role == "user" or stored.role == "system":
        return Message(
            stored.role, [part for part in step.parts if part is not STEP_BREAK], metadata or UNSET
        )
    if stored.role == "activity":
        conversion.keep("/role")
    while step.parts and step.parts[-1] is STEP_BREAK:
        step.parts.pop()
    return Message("assistant", with_steps(step.parts), metadata or UNSET)


def _read_part(part: StoredPart | None, pointer: str, step: Step) -> None:
    if isinstance(part, Content) and (made := content_part(part, pointer, step.conversion)):
        step.parts.append(made)
    elif isinstance(part, Call):
        read_call(part, pointer, step)
    elif isinstance(part, Result):
        read_result(part, pointer, step)
    elif isinstance(part, Thinking) and is_text(part.content):
        _thinking(part, pointer, step)
    else:
        _other(pointer, step)


def _other(pointer: str, step: Step) -> None:
    conversion = step.conversion
    kind = text_of(conversion.at(f"{pointer}/type"))
    if kind in _SHOWN_AS_DATA:
        step.parts.append(Part(f"data-{kind}", data=conversion.at(pointer)))
    else:
        step.parts += conversion.foreign_part(pointer, _TYPES)


def _thinking(part: Thinking, pointer: str, step: Step) -> None:
    if part.redacted and part.signature:
        step.parts.append(signed_reasoning(part.content, "anthropic", "redactedData", part.signature))
    elif part.signature or part.content != EMPTY_TEXT:
        step.parts.append(signed_reasoning(part.content, step.provider, "signature", part.signature or UNSET))
    if part.step_id:
        keep_filled(step.conversion, f"{pointer}/stepId", part.step_id)


def detect(outline: Outline) -> Fit:
    if outline.role not in _ROLES or outline.parts is None:
        return Fit.NONE
    if has_part(without_text(outline.parts), _OWN_PARTS):
        return Fit.OWN
    return Fit.NONE if outline.parts else Fit.PLAIN
