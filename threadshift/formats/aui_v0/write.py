"""`ai-sdk/v6` to `aui/v0`: what assistant-ui would store, plus what it would drop."""

from typing import Any

from msgspec.structs import replace

from threadshift.formats import ai_sdk_v6
from threadshift.formats.aui_v0.read import finish_reason
from threadshift.formats.aui_v0.restore import Origin, Tree
from threadshift.formats.aui_v0.schema import TAG, THREAD_METADATA
from threadshift.formats.aui_v0.write_parts import PartWriter, is_settled
from threadshift.model.conversion import UNMAPPED, Conversion, child, with_unmapped
from threadshift.model.message import Message, part_fields, with_steps
from threadshift.model.rawjson import (
    ABSENT,
    EMPTY_LIST,
    NULL,
    Fields,
    decode_fields,
    decode_text,
    fields_of,
    is_object,
    raw,
    text_of,
)

_ASSISTANT_DEFAULTS = {
    "unstable_state": NULL,
    "unstable_annotations": EMPTY_LIST,
    "unstable_data": EMPTY_LIST,
    "steps": EMPTY_LIST,
}


def write(message: Message, conversion: Conversion) -> Any:
    metadata = dict(message.metadata or {})
    origin = _take_origin(metadata)
    if origin:
        message = replace(message, parts=origin.without_mends(message.parts))
    kept = {child("", key): value for key, value in (conversion.extra or {}).items()}
    writer = PartWriter(message, metadata, kept)
    _keep_unusual_steps(message, kept)
    content = [tree for index, part in enumerate(message.parts) if (tree := writer.write(part, index))]

    stored: Tree = {"role": message.role, "content": content}
    if message.role == "user":
        _move_attachments(stored, origin)
    elif message.role == "system":
        stored["content"] = _one_text(content, message, kept)
    else:
        stored["status"] = _status(content, origin)
    if origin:
        _drop_added_finish_reason(origin.values, metadata)
    stored["metadata"] = _metadata(message, writer.remaining_metadata())
    custom = stored["metadata"]["custom"]
    if origin and (homeless := origin.restore(stored)):
        custom.update(with_unmapped(custom, TAG, homeless))
    if kept:
        custom.update(with_unmapped(custom, ai_sdk_v6.FORMAT.tag, kept))
    return stored


def _take_origin(metadata: Fields) -> Origin | None:
    """Take the values that an earlier conversion from `aui/v0` set aside."""
    if UNMAPPED not in metadata:
        return None
    by_tag = fields_of(metadata[UNMAPPED])
    if not is_object(by_tag.get(TAG, ABSENT)):
        return None
    origin = Origin(decode_fields(by_tag.pop(TAG)))
    del metadata[UNMAPPED]
    if by_tag:
        metadata[UNMAPPED] = raw(by_tag)
    return origin


def _keep_unusual_steps(message: Message, kept: Fields) -> None:
    """Step boundaries are kept only if reading the result would not put them back."""
    content = [part for part in message.parts if part.type != "step-start"]
    implied = with_steps(content) if message.role == "assistant" else content
    if implied != message.parts:
        for index, part in enumerate(message.parts):
            if part.type == "step-start":
                kept[f"/parts/{index}"] = raw(part_fields(part))


def _move_attachments(stored: Tree, origin: Origin | None) -> None:
    content: list[Tree] = stored["content"]
    groups = origin.take_attachment_parts(content) if origin else []
    # Restored values point at positions in `content`, so then its files stay where they are.
    if not (origin and origin.points_into_content):
        stored["content"] = [part for part in content if part["type"] != "file"]
        files = [[part] for part in content if part["type"] == "file"]
        if origin:
            origin.attachments_before = len(files)
        groups = files + groups
    if groups:
        stored["attachments"] = [_attachment(index, parts) for index, parts in enumerate(groups)]


def _attachment(index: int, parts: list[Tree]) -> Tree:
    file = next((part for part in parts if part["type"] == "file"), None)
    attachment: Tree = {"id": str(index), "type": "document", "name": "file", "status": {"type": "complete"}}
    if file:
        kind = "image" if file["mimeType"].startswith("image/") else "file"
        attachment |= {"type": kind, "name": file.get("filename", "file"), "contentType": file["mimeType"]}
    return attachment | {"content": [_as_image(part, attachment.get("contentType", "")) for part in parts]}


def _as_image(part: Tree, content_type: str) -> Tree:
    if part["type"] != "file" or part["mimeType"] != content_type or not content_type.startswith("image/"):
        return part
    rest = {key: value for key, value in part.items() if key not in ("type", "data", "mimeType")}
    return {"type": "image", "image": part["data"], **rest}


def _one_text(content: list[Tree], message: Message, kept: Fields) -> list[Tree]:
    """assistant-ui reads a system message only if it is exactly one text part."""
    if len(content) == 1:
        return content
    for index, part in enumerate(message.parts):
        if part.type == "text":
            kept[f"/parts/{index}"] = raw(part_fields(part))
    joined: Tree = {"type": "text", "text": "".join(decode_text(part["text"]) for part in content)}
    provided = {key: value for part in content for key, value in part.get("providerMetadata", {}).items()}
    return [joined | {"providerMetadata": provided} if provided else joined]


def _status(content: list[Tree], origin: Origin | None) -> Tree:
    calls = [part for part in content if part["type"] == "tool-call"]
    # An origin holds its status unless that was `complete`. An approval in it must not come alive again.
    if origin is None or "/status" in origin.values:
        if any("approval" in call and not is_settled(call["approval"]) for call in calls):
            return {"type": "requires-action", "reason": "interrupt"}
        if any("result" not in call for call in calls):
            return {"type": "requires-action", "reason": "tool-calls"}
    return {"type": "complete", "reason": "unknown"}


def _drop_added_finish_reason(restored: Fields, metadata: Fields) -> None:
    status = fields_of(restored.get("/status", ABSENT))
    added = finish_reason(text_of(status.get("type", ABSENT)), status.get("reason", ABSENT))
    if added and metadata.get("finishReason") == added:
        del metadata["finishReason"]


def _metadata(message: Message, metadata: Fields) -> Tree:
    """assistant-ui's own keys stay on top, and the app's go under `custom`."""
    own: Tree = dict(_ASSISTANT_DEFAULTS) if message.role == "assistant" else {}
    nested = fields_of(metadata.pop("custom")) if is_object(metadata.get("custom", ABSENT)) else {}
    for key, value in metadata.items():
        # A key that `custom` has too stays on top, where reading it again finds it.
        on_top = (key in THREAD_METADATA and key != "custom") or key in nested
        (own if on_top else nested)[key] = value
    return own | {"custom": nested}
