"""A list of content blocks to parts and tool results."""

from collections.abc import Callable, Sequence
from typing import Any, get_args

from msgspec import Raw

from threadshift.formats.blanks import is_filled, keep_filled
from threadshift.formats.blocks import calls, files, schema, server_tools, text
from threadshift.formats.salvage import salvage
from threadshift.formats.step import Step, add_metadata
from threadshift.formats.tool_output import content_output, failure, text_output
from threadshift.model.conversion import Conversion, ToolResult, child
from threadshift.model.findings import Finding
from threadshift.model.message import Part, SideText
from threadshift.model.rawjson import EMPTY_TEXT, is_list, is_set, is_text, raw

_TYPES = schema.types_of(schema.Block)
_Contents = list[schema.Content | None]


def read_content(content: Raw, pointer: str, step: Step) -> None:
    """Text, or a list of blocks."""
    if is_text(content):
        if content != EMPTY_TEXT:
            step.parts.append(Part("text", content))
    elif is_list(content):
        read_blocks(salvage(schema.Blocks, content, pointer, step.conversion), pointer, step)
    elif is_set(content):
        step.conversion.unreadable_part(pointer)


def read_blocks(blocks: Sequence[Any], pointer: str, step: Step) -> None:
    for index, block in enumerate(blocks):
        if type(block) is str:
            text.bare_text(block, step)
        else:
            _read_block(block, f"{pointer}/{index}", step)


def _read_block(block: Any, pointer: str, step: Step) -> None:
    made = None if block is None else _RULES[type(block)](block, pointer, step)
    if not made:
        step.parts += step.conversion.foreign_part(pointer, _TYPES)
        return
    if block.cache_control and is_filled(block.cache_control):
        # On a call, the provider's package would put the mark on the result too.
        if isinstance(made, Part) and made.type in ("text", "file"):
            add_metadata(made, "anthropic", "cacheControl", block.cache_control)
        else:
            step.conversion.keep(f"{pointer}/cache_control", block.cache_control)
    if block.extras:
        for key, value in block.extras.items():
            keep_filled(step.conversion, child(f"{pointer}/extras", key), value)


def result_of(
    call_id: str | None, content: Raw, is_error: bool, pointer: str, inner: str, conversion: Conversion
) -> ToolResult:
    """The result at `pointer` of one of the app's tools. Its content is at `inner`."""
    if is_text(content):
        output = text_output(content)
    elif is_list(content):
        output = _list_output(content, inner, conversion)
    else:
        output = content if is_set(content) else EMPTY_TEXT
    return failure(call_id, pointer, output, content) if is_error else ToolResult(call_id, pointer, output)


def _list_output(content: Raw, pointer: str, conversion: Conversion) -> Raw:
    """A list is content if each item is a block that can be read. Any other is the tool's own."""
    step = Step(trial := Conversion(conversion.tag, content))
    blocks = salvage(_Contents, content, "", trial)
    if not blocks or None in blocks:
        return content
    read_blocks(blocks, "", step)
    if Finding.UNREADABLE_PART in trial.findings:
        return content
    if len(step.parts) == 1 and step.parts[0].text and step.parts[0].provider_metadata:
        for key, value in trial.members("/0").items():  # The output will be the text alone.
            if key not in ("type", "text"):
                keep_filled(trial, child("/0", key), value)
    for inner, value in (trial.unmapped or {}).items():
        conversion.keep(pointer + inner, value)
    return content_output(step.parts, conversion)


def _result(block: schema.Result, pointer: str, step: Step) -> bool:
    is_error, inner = bool(block.is_error) or block.status == "failed", f"{pointer}/content"
    step.add_client_result(
        result_of(block.tool_use_id, block.content, is_error, pointer, inner, step.conversion)
    )
    if block.status == "running":
        step.conversion.keep(f"{pointer}/status")
    return True


def _side_texts(content: Raw, pointer: str, step: Step) -> None:
    inner = Step(step.conversion)
    read_content(content, pointer, inner)
    step.parts += [
        SideText("text", part.text, provider_metadata=part.provider_metadata) if part.text else part
        for part in inner.parts
    ]


def _file(block: schema.File, pointer: str, step: Step) -> Part | bool | None:
    if not (block.source and block.source.content):
        return files.file(block, pointer, step)
    # A document made of blocks, which no file part can hold.
    title, source_id = block.title or "Document", f"source-{len(step.parts)}"
    step.parts.append(Part("source-document", source_id=source_id, media_type=files.PLAIN_TEXT, title=title))
    _side_texts(block.source.content, f"{pointer}/source/content", step)
    keep_filled(step.conversion, f"{pointer}/context", block.context)
    keep_filled(step.conversion, f"{pointer}/citations", block.citations)
    return True


def _search_result(block: schema.SearchResult, pointer: str, step: Step) -> bool:
    source_id = f"source-{len(step.parts)}"
    step.parts.append(Part("source-url", source_id=source_id, url=raw(block.source), title=block.title))
    _side_texts(block.content, f"{pointer}/content", step)
    return True


def _tool_reference(block: schema.ToolReference, pointer: str, step: Step) -> bool:
    """Only a result holds one, so the part is never stored."""
    options = {"anthropic": {"type": raw("tool-reference"), "toolName": raw(block.tool_name)}}
    step.parts.append(Part("custom", provider_metadata=options))
    return True


def _non_standard(block: schema.NonStandard, pointer: str, step: Step) -> bool:
    inner = f"{pointer}/value"
    _read_block(salvage(schema.Block, block.value, inner, step.conversion), inner, step)
    return True


# Each adds to the step. It returns the part that it made or True, or None if the block is unusable.
_RULES: dict[type, Callable[[Any, str, Step], Part | bool | None]] = {
    schema.Text: text.text,
    schema.Refusal: text.refusal,
    schema.Compaction: text.compaction,
    schema.Thinking: text.thinking,
    schema.RedactedThinking: text.redacted_thinking,
    schema.Reasoning: text.reasoning,
    schema.BedrockReasoning: text.bedrock_reasoning,
    schema.ImageUrl: files.image_url,
    schema.InputAudio: files.input_audio,
    **dict.fromkeys(get_args(schema.FileBlock), _file),
    schema.SearchResult: _search_result,
    schema.ToolReference: _tool_reference,
    schema.ToolUse: calls.tool_use,
    schema.StandardCall: calls.standard_call,
    schema.InvalidCall: calls.invalid_call,
    schema.FunctionCall: calls.function_call,
    schema.Result: _result,
    schema.ServerToolUse: server_tools.server_tool_use,
    schema.McpToolUse: server_tools.server_tool_use,
    schema.StandardServerCall: server_tools.standard_server_call,
    schema.WebSearchCall: server_tools.web_search_call,
    **dict.fromkeys(get_args(schema.ServerResultBlock), server_tools.server_result),
    schema.StandardServerResult: server_tools.standard_server_result,
    schema.JsServerResult: server_tools.standard_server_result,
    schema.NonStandard: _non_standard,
}
