"""The parts of one stored TanStack message, in the order that they were produced."""

from msgspec import UNSET, Raw

from threadshift.formats import media
from threadshift.formats.ai_sdk_v4_parts import signed_reasoning
from threadshift.formats.blocks.schema import types_of
from threadshift.formats.salvage import salvage
from threadshift.formats.tanstack_v1.call_metadata import apply_call_metadata
from threadshift.formats.tanstack_v1.schema import (
    Block,
    ContentPart,
    Image,
    Stored,
    Text,
    TextBlock,
    Thinking,
    ThinkingBlock,
    ToolCall,
)
from threadshift.formats.tool_calls import input_of
from threadshift.model.conversion import Conversion
from threadshift.model.message import Part
from threadshift.model.rawjson import (
    ABSENT,
    EMPTY_LIST,
    EMPTY_TEXT,
    Fields,
    decode_text,
    fields_of,
    is_list,
    is_set,
    is_text,
    raw,
    text_of,
)

_PART_TYPES = types_of(ContentPart)


def settings_of(stored: Stored) -> Fields:
    """TanStack's own metadata."""
    return fields_of(stored.metadata.get("tanstack", ABSENT)) if stored.metadata else {}


def blocks(
    stored: Stored, settings: Fields, conversion: Conversion
) -> tuple[list[Part], list[tuple[Part, str]]]:
    """The message's parts, and its tool calls with the pointers to their ids."""
    thinking, calls, tools = [], [], []
    thoughts = [Thinking(stored.thinking)] if isinstance(stored.thinking, str) else stored.thinking
    for index, block in enumerate(thoughts or ()):
        thinking.append(_thinking(block, index, settings, conversion))
    for index, call in enumerate(stored.tool_calls or ()):
        if part := _call(call, pointer := f"/toolCalls/{index}", conversion):
            calls.append((part, f"{pointer}/id"))
            tools.append(part)
    if "structuredOutput" in settings and not is_set(stored.structured_output):
        stored.structured_output = _snapshot_output(settings["structuredOutput"])
    if is_set(stored.block_order) and stored.block_order != EMPTY_LIST:
        ordered = (
            None if is_set(stored.structured_output) else _in_block_order(stored, thinking, tools, conversion)
        )
        if ordered is not None:
            return ordered, calls
        conversion.keep("/blockOrder", stored.block_order)
    return [*filter(None, thinking), *_content(stored, conversion), *tools], calls


def _snapshot_output(snapshot: Raw) -> Raw:
    """A structured output that was saved in the metadata, if TanStack would show it."""
    fields = fields_of(snapshot)
    status = text_of(fields.get("status", ABSENT))
    usable = status in ("streaming", "error") or (status == "complete" and "data" in fields)
    return snapshot if usable and is_text(fields.get("raw", ABSENT)) else ABSENT


def _thinking(block: Thinking | None, index: int, settings: Fields, conversion: Conversion) -> Part | None:
    if block is None:
        conversion.unreadable_part(f"/thinking/{index}")
        return None
    if not (block.content or block.signature):
        return None
    if block.redacted and block.signature:
        return signed_reasoning(raw(block.content), "anthropic", "redactedData", block.signature)
    is_claude = block.signature and "claude" in (text_of(settings.get("model", ABSENT)) or "").lower()
    provider = "anthropic" if is_claude else "tanstack"
    return signed_reasoning(raw(block.content), provider, "signature", block.signature or UNSET)


def _call(call: ToolCall | None, pointer: str, conversion: Conversion) -> Part | None:
    if call is None:
        conversion.unreadable_part(pointer)
        return None
    arguments = call.function.arguments
    if not is_set(arguments) or is_text(arguments):
        arguments = input_of(arguments, f"{pointer}/function/arguments", conversion)
    part = Part(f"tool-{call.function.name}", ABSENT, call.id, "input-available", arguments)
    if call.metadata:
        apply_call_metadata(part, call.metadata, f"{pointer}/metadata", conversion)
    return part


def _content(stored: Stored, conversion: Conversion) -> list[Part]:
    content = stored.content
    parts: list[Part] = []
    is_structured = is_set(stored.structured_output)
    if is_text(content):
        text = _without_structured_output(stored, conversion) if is_structured else content
        parts = [] if text == EMPTY_TEXT else [Part("text", text)]
    elif is_list(content):
        for index, part in enumerate(salvage(list[ContentPart | None], content, "/content", conversion)):
            parts += _content_part(part, f"/content/{index}", conversion)
    elif is_set(content):
        conversion.unreadable_part("/content")
    if is_structured:
        parts.append(Part("data-structured-output", data=stored.structured_output))
    return parts


def _without_structured_output(stored: Stored, conversion: Conversion) -> Raw:
    """The text ends with the output's JSON, which the structured part shows instead."""
    spelled = text_of(fields_of(stored.structured_output).get("raw", ABSENT)) or ""
    whole = decode_text(stored.content)
    text = whole.removesuffix(spelled)
    if text not in ("", whole):
        conversion.keep("/content")
    return raw(text)


def _content_part(part: ContentPart | None, pointer: str, conversion: Conversion) -> list[Part]:
    if isinstance(part, Text):
        return [Part("text", raw(part.content))]
    if part is None or not is_text(part.source.value):
        return conversion.foreign_part(pointer, _PART_TYPES)
    source, declared = part.source, part.source.mime_type or None
    guess = media.image_type if type(part) is Image and not declared else media.file_type
    media_type = guess(source.value, declared)
    if media_type == media.BINARY:  # Then nothing else says whether it is a sound, a video or a document.
        conversion.keep(f"{pointer}/type")
    url = media.as_url(source.value, media_type) if source.type == "data" else source.value
    return [Part("file", media_type=media_type, url=url)]


def _in_block_order(
    stored: Stored, thinking: list[Part | None], tools: list[Part], conversion: Conversion
) -> list[Part] | None:
    """None unless `blockOrder` uses every block and all the text exactly once."""
    if is_set(stored.content) and not is_text(stored.content):
        return None
    text = (text_of(stored.content) or "").encode("utf-16-le")  # Lengths are JavaScript's.
    unused: dict[int | str, Part | None] = dict(enumerate(thinking))
    unused |= {part.tool_call_id or "": part for part in tools}
    order = salvage(list[Block | None], stored.block_order, "/blockOrder", conversion)
    if not order or None in order or len(unused) < len(thinking) + len(tools):
        return None
    parts, start = [], 0
    try:
        for block in order:
            if isinstance(block, TextBlock):
                parts.append(Part("text", raw(text[start : start + 2 * block.length].decode("utf-16-le"))))
                start += 2 * block.length
            elif part := unused.pop(block.index if isinstance(block, ThinkingBlock) else block.id):
                parts.append(part)
    except KeyError, UnicodeDecodeError:
        return None
    return parts if start == len(text) and not unused else None
