"""The parts of a LangChain message, which may repeat one another across its fields."""

from msgspec import Raw

from threadshift.formats.blanks import keep_filled
from threadshift.formats.blocks.read import read_content
from threadshift.formats.langchain_v1.schema import Additional, Body, ToolCall
from threadshift.formats.openai_fields import read_after_content, read_reasoning
from threadshift.formats.step import Step, add_metadata
from threadshift.formats.tool_calls import FAILED, input_of
from threadshift.model.message import Part, tool_name
from threadshift.model.rawjson import raw, same_value, text_of

NO_ADDITIONS = Additional()


def read_parts(body: Body, pointer: str, step: Step) -> None:
    additional = body.additional_kwargs
    if additional == NO_ADDITIONS:
        additional = None
    read_content(body.content, f"{pointer}/content", step)
    if additional:
        _add_reasoning_first(additional, f"{pointer}/additional_kwargs", step)
    if body.tool_calls or body.invalid_tool_calls:
        _read_calls(body, pointer, step)
    elif body.tool_call_chunks:
        keep_filled(step.conversion, f"{pointer}/tool_call_chunks", body.tool_call_chunks)
    if additional:
        _read_additional(additional, f"{pointer}/additional_kwargs", step)


def _add_reasoning_first(additional: Additional, pointer: str, step: Step) -> None:
    """Standard blocks repeat the reasoning that `additional_kwargs` holds."""
    first = Step(step.conversion, step.provider)
    read_reasoning(additional, pointer, first)
    shown = {text_of(part.text) for part in step.parts if part.type == "reasoning"}
    step.parts[:0] = [
        part for part in first.parts if part.provider_metadata or text_of(part.text) not in shown
    ]


def _read_calls(body: Body, pointer: str, step: Step) -> None:
    """A call may also be a block, which gives its place. LangChain sends the arguments in `tool_calls`."""
    blocks = {part.tool_call_id: (part, at) for part, at in step.calls}
    for key, calls in (("tool_calls", body.tool_calls), ("invalid_tool_calls", body.invalid_tool_calls)):
        for index, call in enumerate(calls or ()):
            at = f"{pointer}/{key}/{index}"
            if call is None or not call.name:
                step.conversion.unreadable_part(at)
                continue
            arguments = input_of(call.args, f"{at}/args", step.conversion)
            if call.id and call.id in blocks:
                part = _revise(*blocks.pop(call.id), call, arguments, step)
            else:
                part = step.add_call(call.id, call.name, arguments, f"{at}/id")
            if calls is body.invalid_tool_calls:
                part.state, part.error_text = "output-error", call.error or FAILED


def _revise(part: Part, id_pointer: str, call: ToolCall, arguments: Raw, step: Step) -> Part:
    is_in_toolset = "toolsetName" in (part.call_provider_metadata or {}).get("anthropic", ())
    if not is_in_toolset and not (tool_name(part) == call.name and same_value(part.input, arguments)):
        step.conversion.keep(id_pointer.rpartition("/")[0])
        part.type, part.input = f"tool-{call.name}", arguments
    return part


def _read_additional(additional: Additional, pointer: str, step: Step) -> None:
    if step.calls:  # LangChain parsed them into `tool_calls`.
        for key in ("tool_calls", "function_call"):
            if getattr(additional, key):
                step.conversion.keep(f"{pointer}/{key}")
        additional.tool_calls = additional.function_call = None
    if additional.refusal and any(text_of(part.text) == additional.refusal for part in step.parts):
        additional.refusal = None
    read_after_content(additional, pointer, step)
    signatures = additional.gemini_signatures or {}
    for part, _ in step.calls:
        if signature := signatures.pop(part.tool_call_id or "", None):
            add_metadata(part, "google", "thoughtSignature", raw(signature))
    if signatures:
        step.conversion.keep(f"{pointer}/__gemini_function_call_thought_signatures__")
