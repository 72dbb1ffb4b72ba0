"""Tools that the provider ran, in the shapes from which `@ai-sdk/anthropic` builds their blocks again."""

from msgspec import Raw

from threadshift.formats.blanks import is_filled
from threadshift.formats.blocks.calls import add_caller, streamed_input
from threadshift.formats.blocks.schema import (
    ServerResult,
    ServerToolUse,
    StandardServerCall,
    StandardServerResult,
    WebSearchCall,
)
from threadshift.formats.step import Step, add_metadata
from threadshift.formats.tool_calls import input_of
from threadshift.formats.tool_output import failure
from threadshift.model.conversion import ToolResult
from threadshift.model.message import Part
from threadshift.model.rawjson import (
    ABSENT,
    EMPTY_LIST,
    EMPTY_OBJECT,
    NULL,
    decode_text,
    fields_of,
    is_list,
    is_object,
    is_text,
    items_of,
    raw,
    text_of,
)

_CODE_TOOLS = ("bash_code_execution", "text_editor_code_execution")
_FOUND_TOOLS = raw("tool_search_tool_search_result")
_RENAMED = {
    "page_age": "pageAge",
    "encrypted_content": "encryptedContent",
    "retrieved_at": "retrievedAt",
    "media_type": "mediaType",
    "tool_name": "toolName",
    "error_code": "errorCode",
}
# The package's schemas want these keys even when they are null, and refuse a null in any other.
_NULLABLE = {
    "web_search_result": {"title": NULL, "pageAge": NULL},
    "web_fetch_result": {"retrievedAt": NULL},
    "document": {"title": NULL},
}
# It sends these results back as they are, errors included.
_VERBATIM = frozenset(f"{name}_tool_result" for name in _CODE_TOOLS)


def add_server_call(call_id: str | None, name: str, arguments: Raw, pointer: str, step: Step) -> Part:
    if name in _CODE_TOOLS and is_object(arguments):
        name, arguments = "code_execution", raw({"type": name} | fields_of(arguments))
    part = step.add_call(call_id, name, arguments, f"{pointer}/id")
    part.provider_executed = True
    return part


def _make_mcp(part: Part, name: str, server: Raw) -> None:
    part.type, part.tool_name = "dynamic-tool", name
    add_metadata(part, "anthropic", "type", raw("mcp-tool-use"))
    add_metadata(part, "anthropic", "serverName", server)


def server_tool_use(block: ServerToolUse, pointer: str, step: Step) -> Part:
    part = add_server_call(block.id, block.name, streamed_input(block, pointer, step), pointer, step)
    add_caller(part, block.caller)
    if is_filled(block.server_name):
        _make_mcp(part, block.name, block.server_name)
    if block.toolset_name:
        step.conversion.keep(f"{pointer}/toolset_name")
    return part


def standard_server_call(block: StandardServerCall, pointer: str, step: Step) -> Part:
    is_renamed = block.name == "code_interpreter" and step.provider == "anthropic"
    arguments, extras = input_of(block.args, f"{pointer}/args", step.conversion), block.extras or {}
    part = add_server_call(block.id, "code_execution" if is_renamed else block.name, arguments, pointer, step)
    add_caller(part, extras.pop("caller", ABSENT))
    if "server_name" in extras and is_text(extras.get("tool_name", ABSENT)):
        _make_mcp(part, decode_text(extras.pop("tool_name")), extras.pop("server_name"))
    return part


def web_search_call(block: WebSearchCall, pointer: str, step: Step) -> Part:
    part = add_server_call(block.id, "web_search", EMPTY_OBJECT, pointer, step)
    part.state, part.output = "output-available", raw({"action": block.action} if block.action else {})
    return part


def _respelled(value: Raw) -> Raw:
    if is_list(value):
        return raw(list(map(_respelled, items_of(value))))
    if not is_object(value):
        return value
    fields = {
        _RENAMED.get(key, key): _respelled(each) for key, each in fields_of(value).items() if each != NULL
    }
    return raw(_NULLABLE.get(text_of(fields.get("type", ABSENT)) or "", {}) | fields)


def anthropic_result(kind: str, call_id: str, content: Raw, is_error: bool, pointer: str) -> ToolResult:
    """`kind` is the type of the result's block."""
    content, fields = content or EMPTY_LIST, fields_of(content)
    if kind == "mcp_tool_result":
        blocks = raw([{"type": "text", "text": content}]) if is_text(content) else content
        return _mcp_failure(call_id, pointer, content) if is_error else ToolResult(call_id, pointer, blocks)
    if "error_code" in fields and kind not in (*_VERBATIM, "advisor_tool_result"):
        return failure(call_id, pointer, _respelled(content))
    if kind in _VERBATIM or kind == "code_execution_tool_result":
        return ToolResult(call_id, pointer, content)
    is_found_tools = fields.keys() == {"type", "tool_references"} and fields["type"] == _FOUND_TOOLS
    return ToolResult(call_id, pointer, _respelled(fields["tool_references"] if is_found_tools else content))


def _mcp_failure(call_id: str, pointer: str, content: Raw) -> ToolResult:
    texts = [fields_of(block).get("text", ABSENT) for block in items_of(content)]
    return failure(call_id, pointer, content, texts[0] if len(texts) == 1 else ABSENT)


def server_result(block: ServerResult, pointer: str, step: Step) -> bool:
    kind = str(block.__struct_config__.tag)
    step.results.append(
        anthropic_result(kind, block.tool_use_id, block.content, bool(block.is_error), pointer)
    )
    return True


def standard_server_result(block: StandardServerResult, pointer: str, step: Step) -> bool:
    is_error, extras = block.status == "error", block.extras or {}
    if kind := text_of(extras.get("block_type", ABSENT)):
        del extras["block_type"]
        step.results.append(anthropic_result(kind, block.call_id, block.output, is_error, pointer))
    elif is_error:
        step.results.append(failure(block.call_id, pointer, block.output))
    else:
        step.results.append(ToolResult(block.call_id, pointer, block.output or EMPTY_OBJECT))
    return True
