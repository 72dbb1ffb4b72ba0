"""`ai-sdk/v6`: a valid message keeps its content, unknown keys included. Any other is mended."""

from typing import Any, cast, get_args

from msgspec import ValidationError

from threadshift.formats.ai_sdk_parts import read_parts, rule_for
from threadshift.formats.ai_sdk_v4_parts import V4Parts
from threadshift.formats.format import Format
from threadshift.formats.outline import Fit, Outline, has_part
from threadshift.formats.salvage import decoder
from threadshift.formats.tool_calls import rename_repeats
from threadshift.model.conversion import Conversion
from threadshift.model.message import NEWER_SDK_PARTS, STEP_BREAK, Message, Role, with_steps
from threadshift.model.rawjson import ABSENT, NULL, decode_fields, decode_items, is_list, is_object, text_of

ROLES = get_args(Role)

_decode = decoder(Message)
_PARTS = {
    "text": ("text",),
    "reasoning": ("text", "reasoning", "details"),
    "file": ("url", "data"),
    "source": ("source",),
    **dict.fromkeys(
        ("step-start", "source-url", "source-document", "dynamic-tool", "tool", *NEWER_SDK_PARTS), ()
    ),
}
_NAMED = frozenset({"toolCallId", "toolInvocation", "data"})  # One of these is on each tool or data part.


def read(conversion: Conversion) -> Message:
    try:
        message: Message = _decode(conversion.source)
    except ValidationError:
        message = _read_loosely(conversion)
    else:
        for index, part in enumerate(message.parts):
            if part.type != "step-start" and not rule_for(part.type)(part, index, conversion):
                message = _read_loosely(conversion)
                break
    if message.id:
        conversion.keep_own_id(message.id)
        message.id = ABSENT
    return message


def _read_loosely(conversion: Conversion) -> Message:
    fields = dict(conversion.members("")) if is_object(conversion.source) else {}
    role, stored_parts = text_of(fields.pop("role", ABSENT)), fields.pop("parts", ABSENT)
    if role not in ROLES or not is_list(stored_parts):
        raise conversion.not_a_message("parts", ROLES)
    message = Message(cast(Role, role), [], id=fields.pop("id", ABSENT))
    if is_object(fields.get("metadata", ABSENT)):
        message.metadata = decode_fields(fields.pop("metadata"))
    elif fields.get("metadata") == NULL:
        conversion.keep_field("/metadata", fields.pop("metadata"))
    conversion.extra, conversion.is_irregular = fields, True
    v4 = V4Parts(conversion)
    parts = read_parts(decode_items(stored_parts), conversion, v4)
    rename_repeats(v4.calls, conversion)
    stepped = v4.calls and role == "assistant"
    message.parts = with_steps(parts) if stepped else [part for part in parts if part is not STEP_BREAK]
    return message


def write(message: Message, conversion: Conversion) -> Any:
    if not conversion.changed:
        return conversion.source
    return message if conversion.extra is None else conversion.stored_form(message)


def detect(outline: Outline) -> Fit:
    if outline.role not in ROLES or outline.parts is None:
        return Fit.NONE
    is_named = any(
        (part.type or "").startswith(("tool-", "data-")) and part.keys & _NAMED for part in outline.parts
    )
    return Fit.PLAIN if is_named or not outline.parts or has_part(outline.parts, _PARTS) else Fit.NONE


FORMAT = Format("ai-sdk/v6", read, detect, write)
