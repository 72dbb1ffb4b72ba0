"""What TanStack's provider adapters store on a tool call, which the next request needs."""

from threadshift.formats.blocks.server_tools import anthropic_result
from threadshift.model.conversion import Conversion, child
from threadshift.model.message import Part
from threadshift.model.rawjson import (
    ABSENT,
    EMPTY_LIST,
    TRUE,
    Fields,
    fields_of,
    is_list,
    is_text,
    raw,
    text_of,
)


def apply_call_metadata(part: Part, metadata: Fields, pointer: str, conversion: Conversion) -> None:
    if is_text(signature := metadata.get("thoughtSignature", ABSENT)):
        part.call_provider_metadata = {"google": {"thoughtSignature": signature}}
    if metadata.get("providerExecuted") == TRUE:
        _add_result(part, metadata, pointer)
        conversion.keep(pointer, raw(metadata))
        return
    for key, value in metadata.items():
        if key != "thoughtSignature" or not is_text(value):
            conversion.keep_field(child(pointer, key), value)


def _add_result(part: Part, metadata: Fields, pointer: str) -> None:
    """No tool message answers a call that the provider ran. Only Anthropic's adapter stores the result."""
    part.provider_executed, stored = True, fields_of(metadata.get("anthropic", ABSENT))
    if kind := text_of(stored.get("resultBlockType", ABSENT)):
        result = anthropic_result(kind, part.tool_call_id or "", stored.get("result", ABSENT), False, pointer)
        result.apply(part)
    else:
        sources = metadata.get("sources", ABSENT)
        part.state = "output-available"
        part.output = raw({"sources": sources if is_list(sources) else EMPTY_LIST})
