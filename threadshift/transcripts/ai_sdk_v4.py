"""Messages of AI SDK 4, and Mastra's."""

from threadshift.model.rawjson import NULL, raw, text_of
from threadshift.transcripts.ai_sdk import PartReader
from threadshift.transcripts.items import (
    DONE,
    FAILED,
    Call,
    File,
    Item,
    Link,
    Unknown,
    reasoning,
    text,
    verdict,
)
from threadshift.transcripts.stored import Message, Part
from threadshift.transcripts.values import first_text

_WAITING = ("call", "partial-call", "approval-requested", "approval-responded")


def _invocation(stored: Part) -> list[Item]:
    if stored.tool_name is None:
        return []
    call = Call(stored.tool_call_id, stored.tool_name, stored.args)
    if stored.approval:
        call.approval = verdict(None if stored.state == "approval-requested" else stored.approval.approved)
    if stored.state in ("output-error", "output-denied") or stored.is_error:
        call.state = FAILED
        call.result = stored.result if stored.error_text is None else raw(stored.error_text)
    elif stored.state == "result" or (stored.result and stored.state not in _WAITING):
        call.state, call.result = DONE, stored.result or NULL
    return [call]


def _reasoning(part: Part) -> list[Item] | None:
    if part.text is not None or (part.reasoning is None and part.details is None):
        return None
    details = [
        detail.text for detail in part.details or () if detail.type == "text" and detail.text is not None
    ]
    return [item for said in details or [part.reasoning or ""] for item in reasoning(said)]


def _source(part: Part) -> list[Item] | None:
    url = first_text(part.source, "url")
    return None if url is None or part.url is not None else [Link(url)]


def _file(part: Part) -> list[Item] | None:
    data = text_of(part.data)
    return None if data is None or part.url is not None else [File(data)]


PARTS: dict[str, PartReader] = {
    "tool-invocation": lambda part: _invocation(part.invocation) if part.invocation else None,
    "reasoning": _reasoning,
    "source": _source,
    "file": _file,
}


def without_parts(message: Message) -> list[Item]:
    """What the fields say that `parts` later replaced."""
    calls = [item for stored in message.invocations or () for item in _invocation(stored)]
    is_data = message.role == "data"
    said = [] if is_data and not message.data else text(message.content)
    return [*reasoning(message.reasoning), *calls, *said]


def after_parts(message: Message, items: list[Item]) -> list[Item]:
    shown = {item.location for item in items if type(item) is File}
    urls = (attachment.url for attachment in message.v4_attachments or ())
    files: list[Item] = [File(url) for url in urls if url is not None and url not in shown]
    return [Unknown(), *files] if message.role == "data" else files
