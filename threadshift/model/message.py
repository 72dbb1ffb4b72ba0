"""The `ai-sdk/v6` message, which every conversion passes through. Follows ai@6.0.357."""

from typing import Any, Literal

import msgspec
from msgspec import UNSET, Raw, Struct, UnsetType

from threadshift.model.rawjson import ABSENT, Fields

Role = Literal["user", "assistant", "system"]
ProviderMetadata = dict[str, Fields]

OPEN_STATES = frozenset({"input-streaming", "input-available", "approval-requested", "approval-responded"})
FAILED_STATES = frozenset({"output-error", "output-denied"})
NEWER_SDK_PARTS = frozenset({"custom", "reasoning-file", "steering-message"})


class Schema(Struct, omit_defaults=True, forbid_unknown_fields=True, rename="camel", gc=False):
    """A stored shape. It declares only the fields that have a place; `salvage` keeps the others."""


class Part(Schema):
    """Any part. One shape serves all, because `tool-<name>` rules out a tagged union."""

    type: str
    text: Raw = ABSENT
    tool_call_id: str | UnsetType = UNSET
    state: str | UnsetType = UNSET
    input: Raw = ABSENT
    output: Raw = ABSENT
    error_text: str | UnsetType = UNSET
    result: Raw = ABSENT
    tool_name: str | UnsetType = UNSET
    id: str | UnsetType = UNSET
    source_id: str | UnsetType = UNSET
    media_type: str | UnsetType = UNSET
    filename: str | UnsetType = UNSET
    url: Raw = ABSENT
    title: str | UnsetType = UNSET
    data: Raw = ABSENT
    preliminary: bool | UnsetType = UNSET
    approval: Fields | UnsetType = UNSET
    provider_executed: bool | UnsetType = UNSET
    provider_metadata: ProviderMetadata | UnsetType = UNSET
    call_provider_metadata: ProviderMetadata | UnsetType = UNSET
    result_provider_metadata: ProviderMetadata | UnsetType = UNSET


class OpenPart(Part):
    """A stored part with further keys, which it keeps."""

    extra: Fields = msgspec.field(default_factory=dict)


class SideText(Part):
    """Text that the author did not write in the message, such as an attachment's. It makes no title."""


class Message(Schema):
    role: Role
    parts: list[Part]
    metadata: Fields | UnsetType = UNSET
    id: Raw = ABSENT


STEP_START = Part("step-start")
# Starts a step only where the current one holds a tool call. `with_steps` resolves it.
STEP_BREAK = Part("step-start")

_PART_KEYS = [(field.name, field.encode_name, field.default) for field in msgspec.structs.fields(Part)]


def is_tool(part: Part) -> bool:
    return part.type.startswith("tool-") or part.type == "dynamic-tool"


def tool_name(part: Part) -> str:
    return (part.tool_name or "") if part.type == "dynamic-tool" else part.type[5:]


def extra_of(part: Part) -> Fields:
    return part.extra if isinstance(part, OpenPart) else {}


def part_fields(part: Part) -> dict[str, Any]:
    """A part's keys and values as they are stored."""
    known = {key: value for name, key, unset in _PART_KEYS if (value := getattr(part, name)) is not unset}
    return known | extra_of(part)


def with_steps(parts: list[Part]) -> list[Part]:
    """An assistant's parts with step boundaries, so that no text replays before an earlier tool's result."""
    if not parts:
        return parts
    stepped = [] if parts[0].type == "step-start" and parts[0] is not STEP_BREAK else [STEP_START]
    holds_call = False
    for part in parts:
        kind = part.type
        if kind == "step-start" and part is not STEP_BREAK:
            holds_call = False
        elif part.tool_call_id is not UNSET:
            holds_call = holds_call or part.provider_executed is not True  # Its result is in its own step.
        elif holds_call and kind in ("text", "reasoning", "step-start"):
            stepped.append(STEP_START)
            holds_call = False
        if part is not STEP_BREAK:
            stepped.append(part)
    return stepped
