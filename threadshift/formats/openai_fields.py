"""What an OpenAI chat message holds beside its content. LangChain stores the same in `additional_kwargs`."""

import base64
import re
from typing import Literal

from msgspec import Raw

from threadshift.formats.blanks import SnakeSchema, is_filled, keep_filled
from threadshift.formats.blocks.files import file_part
from threadshift.formats.blocks.read import read_content
from threadshift.formats.blocks.text import add_reasoning, add_refusal, add_sources
from threadshift.formats.step import Step, add_metadata
from threadshift.formats.tool_calls import input_of
from threadshift.model.message import Part
from threadshift.model.rawjson import ABSENT, EMPTY_TEXT, fields_of, is_list, is_text, items_of, raw, text_of

_SOUNDS = {b"RIFF": "audio/wav", b"fLaC": "audio/flac", b"OggS": "audio/ogg", b"ID3": "audio/mpeg"}
_BASE64_START = re.compile(r"[A-Za-z0-9+/]{8}")


class Function(SnakeSchema):
    name: str
    arguments: Raw = ABSENT  # Text, but an object from Ollama.
    parsed_arguments: Raw = ABSENT  # The SDK's `parse` repeats them here.


class Custom(SnakeSchema):
    name: str
    input: Raw


class GoogleContent(SnakeSchema):
    thought_signature: str


class ExtraContent(SnakeSchema):
    google: GoogleContent


class ToolCall(SnakeSchema):
    id: str | None = None
    type: Literal["function", "custom"] | None = None
    function: Function | None = None
    custom: Custom | None = None
    extra_content: ExtraContent | None = None
    index: int | None = None  # Its place in a stream, which its place in the list repeats.


class Speech(SnakeSchema):
    id: Raw = ABSENT
    data: str | None = None
    transcript: str | None = None
    expires_at: Raw = ABSENT


class OpenAIFields(SnakeSchema, kw_only=True):
    tool_calls: list[ToolCall | None] | None = None
    function_call: Function | None = None
    refusal: str | None = None
    annotations: Raw = ABSENT
    audio: Speech | None = None
    parsed: None = None
    provider_specific_fields: None = None  # LiteLLM saves it.
    # Other vendors' reasoning: DeepSeek and vLLM, Groq and Ollama, OpenRouter, and LiteLLM for Claude.
    reasoning_content: str | None = None
    reasoning: Raw = ABSENT
    reasoning_details: Raw = ABSENT
    thinking_blocks: Raw = ABSENT
    thinking: str | None = None  # Ollama's own API.


def read_reasoning(fields: OpenAIFields, pointer: str, step: Step) -> None:
    """Vendors repeat the same reasoning in several fields. Each different text is shown once."""
    if is_filled(fields.thinking_blocks):
        read_content(fields.thinking_blocks, f"{pointer}/thinking_blocks", step)
    shown = {"", "".join(text_of(part.text) or "" for part in step.parts)} if step.parts else {""}
    if not is_text(fields.reasoning):
        keep_filled(step.conversion, f"{pointer}/reasoning", fields.reasoning)
    for words in (fields.reasoning_content, text_of(fields.reasoning), fields.thinking):
        if words and words not in shown:
            shown.add(words)
            add_reasoning(raw(words), step)
    details = fields.reasoning_details
    if not is_list(details):
        keep_filled(step.conversion, f"{pointer}/reasoning_details", details)
    elif is_filled(details):
        part = step.parts[0] if step.parts else add_reasoning(_spelled(details), step)
        add_metadata(part, "openrouter", "reasoning_details", details)


def _spelled(details: Raw) -> Raw:
    texts = [
        each.get("text") or each.get("summary", EMPTY_TEXT) for each in map(fields_of, items_of(details))
    ]
    return raw("".join(text_of(text) or "" for text in texts))


def read_after_content(fields: OpenAIFields, pointer: str, step: Step) -> None:
    if fields.refusal:
        add_refusal(raw(fields.refusal), step)
    if fields.audio:
        _speech(fields.audio, f"{pointer}/audio", step)
    if fields.annotations and is_filled(fields.annotations):
        add_sources(fields.annotations, step)
        step.conversion.keep(f"{pointer}/annotations", fields.annotations)
    if fields.tool_calls:
        for index, call in enumerate(fields.tool_calls):
            _call(call, f"{pointer}/tool_calls/{index}", step)
    if function := fields.function_call:
        arguments = input_of(function.arguments, f"{pointer}/function_call/arguments", step.conversion)
        step.add_call(None, function.name, arguments, f"{pointer}/function_call/id")


def _speech(speech: Speech, pointer: str, step: Step) -> None:
    if speech.transcript:
        step.parts.append(Part("text", raw(speech.transcript)))
    if speech.data:
        start = _BASE64_START.match(speech.data)
        leading = base64.b64decode(start[0]) if start else b""
        media_type = next((name for mark, name in _SOUNDS.items() if leading.startswith(mark)), "audio/mpeg")
        step.parts.append(file_part(raw(speech.data), media_type, is_image=False))
    keep_filled(step.conversion, f"{pointer}/id", speech.id)
    keep_filled(step.conversion, f"{pointer}/expires_at", speech.expires_at)


def _call(call: ToolCall | None, pointer: str, step: Step) -> None:
    if call and call.function:
        name = call.function.name
        arguments = input_of(call.function.arguments, f"{pointer}/function/arguments", step.conversion)
    elif call and call.custom:  # Its input is free text, which providers take only inside an object.
        name, arguments = call.custom.name, raw({"input": call.custom.input})
        step.conversion.keep(f"{pointer}/type")
    else:
        step.conversion.unreadable_part(pointer)
        return
    part = step.add_call(call.id, name, arguments, f"{pointer}/id")
    if call.extra_content:
        add_metadata(part, "google", "thoughtSignature", raw(call.extra_content.google.thought_signature))
