"""Calls of the app's own tools."""

from msgspec import Raw

from threadshift.formats.blanks import is_filled
from threadshift.formats.blocks.schema import FunctionCall, InvalidCall, StandardCall, ToolUse
from threadshift.formats.blocks.text import add_item_id, sign
from threadshift.formats.step import Step, add_metadata
from threadshift.formats.tool_calls import FAILED, input_of, parsed_input
from threadshift.model.message import Part
from threadshift.model.rawjson import ABSENT, decode_text, fields_of, is_object, is_text, raw, text_of


def streamed_input(block: ToolUse, pointer: str, step: Step) -> Raw:
    if block.partial_json:
        if not is_filled(block.input):
            return parsed_input(block.partial_json, f"{pointer}/partial_json", step.conversion)
        step.conversion.keep(f"{pointer}/partial_json")
    return input_of(block.input, f"{pointer}/input", step.conversion)


def add_caller(part: Part, caller: Raw) -> None:
    if not is_filled(caller):
        return
    if b'"tool_id"' in bytes(caller) and is_object(caller):
        caller = raw(
            {"toolId" if key == "tool_id" else key: value for key, value in fields_of(caller).items()}
        )
    add_metadata(part, "anthropic", "caller", caller)


def _join_toolset(part: Part, toolset: str, pointer: str, step: Step) -> None:
    """To the AI SDK a toolset is one tool, whose `action` names the member."""
    arguments = fields_of(part.input)
    if "action" in arguments or not is_object(part.input):
        step.conversion.keep(pointer, raw(toolset))
        return
    part.type, part.input = f"tool-{toolset}", raw({"action": part.type.removeprefix("tool-")} | arguments)
    add_metadata(part, "anthropic", "toolsetName", raw(toolset))


def tool_use(block: ToolUse, pointer: str, step: Step) -> Part:
    part = step.add_call(block.id, block.name, streamed_input(block, pointer, step), f"{pointer}/id")
    if block.caller:
        add_caller(part, block.caller)
    if block.toolset_name:
        _join_toolset(part, block.toolset_name, f"{pointer}/toolset_name", step)
    return part


def standard_call(block: StandardCall, pointer: str, step: Step) -> Part:
    part = step.add_call(
        block.id, block.name, input_of(block.args, f"{pointer}/args", step.conversion), f"{pointer}/id"
    )
    if extras := block.extras:
        add_caller(part, extras.pop("caller", ABSENT))
        if toolset := text_of(extras.get("toolset_name", ABSENT)):
            _join_toolset(part, toolset, f"{pointer}/extras/toolset_name", step)
            del extras["toolset_name"]
        if is_text(extras.get("item_id", ABSENT)):
            add_item_id(decode_text(extras.pop("item_id")), "fc_", part, f"{pointer}/extras/item_id", step)
        if is_text(extras.get("signature", ABSENT)):
            sign(part, extras.pop("signature"), step)
    return part


def invalid_call(block: InvalidCall, pointer: str, step: Step) -> Part:
    part = standard_call(block, pointer, step)
    part.state, part.error_text = "output-error", block.error or FAILED
    return part


def function_call(block: FunctionCall, pointer: str, step: Step) -> Part:
    arguments = parsed_input(block.arguments, f"{pointer}/arguments", step.conversion)
    part = step.add_call(block.call_id, block.name, arguments, f"{pointer}/call_id")
    if block.id:
        add_item_id(block.id, "fc_", part, f"{pointer}/id", step)
    return part
