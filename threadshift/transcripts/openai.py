"""Messages of OpenAI's Chat Completions."""

from msgspec import Raw

from threadshift.model.rawjson import ABSENT, EMPTY_TEXT, is_set, items_of, raw, text_of
from threadshift.transcripts.ai_sdk import PartReader
from threadshift.transcripts.items import DONE, Call, File, Item, Result, Unknown, reasoning, text
from threadshift.transcripts.stored import Message, Part, parts_of
from threadshift.transcripts.values import first_text, spelled


def _file(location: str | None) -> list[Item] | None:
    return None if location is None else [File(location)]


def _image(part: Part) -> list[Item] | None:
    return _file(part.image_url.url if isinstance(part.image_url, Part) else part.image_url)


def _summary(part: Part) -> list[Item]:
    summary = part.summary if isinstance(part.summary, list) else []
    return [
        item for said in (part.reasoning, *(each.text for each in summary)) for item in reasoning(said)
    ] or [Unknown()]


PARTS: dict[str, PartReader] = {
    "image_url": _image,
    "input_audio": lambda part: _file(text_of(part.input_audio.data) if part.input_audio else None),
    "file": lambda part: _file((part.file.file_data or part.file.file_id) if part.file else None),
    "refusal": lambda part: None if part.refusal is None else text(part.refusal),
    # LangChain stores these items of the Responses API as blocks.
    "reasoning": _summary,
    "function_call": lambda part: (
        [Call(part.call_id, part.name, spelled(part.arguments))] if part.name else None
    ),
    "web_search_call": lambda part: [Call(part.id, "web_search", ABSENT, DONE)],
}


def calls(listed: list[Part] | None, function: Part | None = None) -> list[Call]:
    """OpenAI's tool calls, and LangChain's, which have their name and arguments on the call itself."""
    found = []
    for call in listed or ():
        if call.custom and call.custom.name and not call.function:
            found.append(Call(call.id, call.custom.name, raw({"input": call.custom.input or None})))
        elif (tool := call.function or call).name is not None:
            found.append(Call(call.id, tool.name, spelled(tool.arguments or tool.args)))
    if function and function.name is not None:
        found.append(Call(None, function.name, spelled(function.arguments)))
    return found


def thinking(message: Message) -> list[Item]:
    """Vendors repeat one reasoning in several fields."""
    blocks = [
        block.thinking for block in parts_of(message.thinking_blocks) if isinstance(block.thinking, str)
    ]
    plain = message.thinking if isinstance(message.thinking, str) else None
    fields = dict.fromkeys((message.reasoning_content, message.reasoning, plain))
    said = [*blocks, *(each for each in fields if each and each != "".join(blocks))]
    details = (detail.text or detail.summary for detail in message.reasoning_details or ())
    said = said or ["".join(each for each in details if isinstance(each, str))]
    return [item for each in said for item in reasoning(each)]


def after_content(message: Message) -> list[Item]:
    items = text(message.refusal)
    if is_set(message.audio):
        items += text(first_text(message.audio, "transcript")) + (
            _file(first_text(message.audio, "data")) or []
        )
    return [*items, Unknown()] if items_of(message.annotations) else items


def read(message: Message, content: list[Item]) -> list[Item]:
    return [
        *thinking(message),
        *content,
        *after_content(message),
        *calls(message.tool_calls, message.function_call),
    ]


def result(message: Message, content: Raw) -> Result:
    return Result(message.tool_call_id, DONE, content if is_set(content) else EMPTY_TEXT, name=message.name)
