"""Puts values that came from `aui/v0` back where they were."""

import re
from collections import Counter
from typing import Any

from msgspec import Raw, ValidationError
from msgspec.structs import replace

from threadshift.formats import media
from threadshift.formats.salvage import decoder
from threadshift.formats.tool_calls import FAILED, UNANSWERED
from threadshift.model.conversion import keys_of
from threadshift.model.message import Part
from threadshift.model.rawjson import ABSENT, EMPTY_OBJECT, Fields, fields_of, is_object, is_text, text_of

Tree = dict[str, Any]

_INDEX = re.compile(r"[0-9]{1,9}")
_MENDED = re.compile(r"/mended/([0-9]{1,9})(?:/(errorText|mediaType|urlType))?")
_ATTACHMENT = re.compile(r"/attachments/([0-9]{1,9})(/content(?:/([0-9]{1,9}))?)?(/.+)?", re.DOTALL)
# Keys that a conversion fills with a stand-in. Any other key that has a value keeps it.
_RESTATED = frozenset({"status", "toolCallId", "result", "filename", "mcp"})
_RESTATED_ON_ATTACHMENT = frozenset({"status", "id", "type", "name", "contentType"})


class Origin:
    """The unmapped values of a message that began as `aui/v0`, by their pointers."""

    def __init__(self, values: Fields) -> None:
        self.values = values
        self.points_into_content = any(pointer.startswith("/content/") for pointer in values)
        self.attachments_before = 0  # How many new attachments precede the original ones.

    def without_mends(self, parts: list[Part]) -> list[Part]:
        """The parts with their mends undone. Removed text goes back first, since other pointers count it."""
        parts, mends = list(parts), filter(None, map(_MENDED.fullmatch, self.values))
        for match in sorted(mends, key=lambda match: (bool(match[2]), int(match[1]))):
            index, key, value = int(match[1]), match[2], self.values[match[0]]
            if key is None and (removed := _blank_part(value)):
                parts.insert(index, removed)
            elif key and index < len(parts) and (original := _unmended(parts[index], key, text_of(value))):
                parts[index] = original
            else:
                continue
            del self.values[match[0]]
        return parts

    def take_attachment_parts(self, content: list[Tree]) -> list[list[Tree]]:
        """Cut each original attachment's parts off the end of `content`."""
        stored: dict[int, int] = {}
        unreadable: Counter[int] = Counter()
        for match in filter(None, map(_ATTACHMENT.fullmatch, self.values)):
            index, in_content, part, rest = int(match[1]), match[2], match[3], match[4]
            if in_content or rest:
                stored[index] = max(stored.get(index, 1), int(part or 0) + 1)
            if in_content and not rest:
                unreadable[index] += 1
        sizes = [max(0, stored[index] - unreadable[index]) for index in sorted(stored)]
        start = len(content) - sum(sizes)
        if start < 0:
            return []
        moved = iter(content[start:])
        del content[start:]
        return [[next(moved) for _ in range(size)] for size in sizes]

    def restore(self, stored: Tree) -> Fields:
        """Puts the values back into `stored`, and returns those whose place is gone."""
        in_order = sorted(self.values.items(), key=lambda item: _position(item[0]))
        return {
            pointer: value for pointer, value in in_order if not self._put(stored, keys_of(pointer), value)
        }

    def _put(self, stored: Tree, keys: list[str], value: Raw) -> bool:
        if len(keys) > 1 and keys[0] == "attachments" and _INDEX.fullmatch(keys[1]):
            keys[1] = str(int(keys[1]) + self.attachments_before)
            stored.setdefault("attachments", [])
        if not keys or (keys == ["status"] and _was_overtaken(value, stored)):
            return False
        if len(keys) == 5 and keys[::2] == ["attachments", "content", "type"]:
            return is_text(value)  # It only marks where an attachment ends.
        parent: Any = stored
        for key in keys[:-1]:
            parent = _step(parent, key)
        if isinstance(parent, list) and _INDEX.fullmatch(keys[-1]) and int(keys[-1]) <= len(parent):
            parent.insert(int(keys[-1]), value)
            return True
        is_attachment = len(keys) == 3 and keys[0] == "attachments"
        restated = _RESTATED_ON_ATTACHMENT if is_attachment else _RESTATED
        return isinstance(parent, dict) and _set(parent, keys[-1], value, restated)


def _blank_part(value: Raw) -> Part | None:
    try:
        part: Part = decoder(Part)(value)
    except ValidationError:
        return None
    return part if part.type in ("text", "reasoning") and is_text(part.text) else None


def _unmended(part: Part, key: str, original: str | None) -> Part | None:
    if original is None:
        return None
    if key == "errorText":
        return replace(part, error_text=original) if part.error_text == FAILED else None
    if part.type != "file" or media.named_type(part.url) is None:
        return None
    if key == "mediaType":
        return replace(part, media_type=original)
    return replace(part, url=media.with_named_type(part.url, original))


def _position(pointer: str) -> list[tuple[int, str]]:
    return [(int(key), "") if _INDEX.fullmatch(key) else (-1, key) for key in keys_of(pointer)]


def _step(parent: Any, key: str) -> Any:
    if isinstance(parent, list):
        return parent[int(key)] if _INDEX.fullmatch(key) and int(key) < len(parent) else None
    if not isinstance(parent, dict) or key not in parent:
        return None
    value = parent[key]
    if isinstance(value, Raw) and is_object(value):
        parent[key] = fields_of(value)
    elif isinstance(value, dict) and key != "custom":
        parent[key] = dict(value)  # It may still belong to the `ai-sdk/v6` message.
    return parent[key]


def _set(parent: Tree, key: str, value: Raw, restated: frozenset[str]) -> bool:
    if key in parent and key not in restated and parent[key] != []:
        return False
    if key in ("approval", "interrupt") and _was_closed(parent):
        return False
    if key == "argsText" and parent.get("args") == EMPTY_OBJECT and is_text(value):
        del parent["args"]
    parent[key] = value
    return True


def _was_closed(part: Tree) -> bool:
    """Whether a repair ended this call, so that it must not ask for an answer again."""
    return part.get("result") == {"error": UNANSWERED}


def _was_overtaken(status: Raw, stored: Tree) -> bool:
    is_waiting = text_of(fields_of(status).get("type", ABSENT)) == "requires-action"
    return is_waiting and any(isinstance(part, dict) and _was_closed(part) for part in stored["content"])
