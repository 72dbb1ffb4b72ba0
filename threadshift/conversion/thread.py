"""Converts a thread: read each message, fold, mend, repair, and write each in the target format."""

from dataclasses import dataclass
from typing import Any

from msgspec import Raw

from threadshift.conversion import repairs
from threadshift.conversion.fold import fold
from threadshift.conversion.hidden import note_hidden_parts
from threadshift.conversion.mends import MENDED_AFTER_REPAIR, mend
from threadshift.conversion.next_turn.trace import add_traces, trace_of
from threadshift.conversion.read import read_thread
from threadshift.conversion.thread_repair import repair
from threadshift.formats import FORMATS, HUB, TARGETS
from threadshift.formats.tool_calls import rename_repeats
from threadshift.model.conversion import Conversion, Home
from threadshift.model.errors import UsageError
from threadshift.model.findings import Finding
from threadshift.model.message import Message, Part
from threadshift.model.rawjson import EMPTY_TEXT, decode_fields, raw, too_deep_error

_WRITERS = {tag: known.write for tag, known in FORMATS.items() if known.write}
_FOLDING = frozenset(tag for tag, known in FORMATS.items() if known.folds)
# A row that is already in a target other than `ai-sdk/v6` stays as stored, unless it has one of these.
_REWRITES = frozenset({Finding.WRONG_TAG, *repairs.FINDINGS})


@dataclass(frozen=True, kw_only=True)
class ConvertOptions:
    to: str = HUB
    repair: bool = False
    close_open_calls: bool = False
    placeholders: bool = False
    mend: bool = True

    def __post_init__(self) -> None:
        if self.to not in TARGETS:
            raise UsageError(f"the target must be one of {', '.join(TARGETS)}")

    @property
    def has_placeholders(self) -> bool:
        return self.placeholders or self.repair

    def needs_thread(self, tag: str | None) -> bool:
        """Whether a message in this format converts differently alone."""
        return self.repair or tag in _FOLDING


def convert_thread(thread: list[Conversion], options: ConvertOptions, *, is_whole: bool = True) -> None:
    """Gives each conversion its `content`, its `error`, or the message that it is `folded_into`.

    Unless `is_whole`, the messages are unrelated, and each converts as a thread of one would.
    """
    read_thread(thread)
    messages = [conversion for conversion in thread if conversion.message]
    if is_whole and not _FOLDING.isdisjoint([conversion.tag for conversion in messages]):
        fold(messages)
        messages = [conversion for conversion in messages if not conversion.folded_into]
    for conversion in [conversion for conversion in messages if conversion.calls or conversion.results]:
        if conversion.results and not is_whole:
            fold([conversion])
        if len(conversion.calls) > 1:
            rename_repeats(conversion.calls, conversion)
    unusual = add_traces(messages)
    if options.mend:
        _mend(unusual)
    if options.repair:
        for related in [thread] if is_whole else ([conversion] for conversion in messages):
            repair(related, close_all=options.close_open_calls)
    elif options.close_open_calls or options.placeholders:
        _repair_each(messages, options)
    _write_thread(messages, options.to)


def _mend(unusual: list[Conversion]) -> None:
    for conversion in unusual:
        message: Message = conversion.message  # type: ignore[assignment]  # Each has been read.
        if message.role == "system":
            conversion.note(Finding.SYSTEM_MESSAGE)
        elif any(part.preliminary and part.state == "output-available" for part in message.parts):
            conversion.note(Finding.PRELIMINARY_RESULT)
        findings = conversion.findings
        mend(message, conversion)
        if conversion.findings is not findings:
            conversion.trace = trace_of(message)


def _repair_each(thread: list[Conversion], options: ConvertOptions) -> None:
    """The repairs that need no thread."""
    for conversion in thread:
        message: Message = conversion.message  # type: ignore[assignment]  # Each has been read.
        findings = conversion.findings
        if options.close_open_calls:
            repairs.close_open_calls(message, conversion)
        if options.placeholders:
            repairs.fill_empty_message(message, conversion)
        if conversion.findings is not findings:
            mend(message, conversion, MENDED_AFTER_REPAIR)  # A call that was still streaming is sent now.
            conversion.trace = trace_of(message)


def _write_thread(thread: list[Conversion], to: str) -> None:
    write, is_other = _WRITERS[to], to != HUB
    for conversion in thread:
        message: Message = conversion.message  # type: ignore[assignment]  # Each has been read.
        try:
            if not message.parts and message.role != "assistant":
                message.parts, conversion.changed = [Part("text", EMPTY_TEXT)], True
                conversion.note(Finding.EMPTY_MESSAGE)
            if (home := conversion.home) and (conversion.unmapped or conversion.extra):
                _place_time(message, conversion)
            if set_aside := conversion.unmapped:
                conversion.store_unmapped(message)
            if is_other and conversion.tag == to and _REWRITES.isdisjoint(conversion.findings):
                content = conversion.source
            else:
                content = write(message, conversion)
            if home and home is Home.ARRAY:
                content = with_id(content, conversion)
            conversion.content = content
            if conversion.findings or is_other or (set_aside and not conversion.is_tagged):
                note_hidden_parts(conversion, set_aside, to)
        except RecursionError:
            conversion.message, conversion.error = None, too_deep_error()


def _place_time(message: Message, conversion: Conversion) -> None:
    """A message out of an array has no row that holds its time, unless it is given one."""
    unmapped, metadata = conversion.unmapped or {}, message.metadata or {}
    if conversion.home is Home.NEW_ROW:
        unmapped.pop("/createdAt", None)
        if conversion.extra and conversion.extra.pop("createdAt", None):
            conversion.changed = True
    elif (
        "/createdAt" in unmapped
        and "createdAt" not in metadata
        and "metadata" not in (conversion.extra or ())
    ):
        message.metadata = metadata | {"createdAt": unmapped.pop("/createdAt")}


def with_id(content: Any, conversion: Conversion) -> Any:
    """A message in an array carries its own id."""
    if type(content) is Raw and conversion.has_row_id:
        return content
    message_id = raw(conversion.row_id)
    if type(content) is Message:
        content.id = message_id
        return content
    fields = decode_fields(content) if type(content) is Raw else content
    return {"id": message_id} | fields | {"id": message_id}


def placeholder(content: Raw, reason: str, options: ConvertOptions) -> Any:
    return _WRITERS[options.to](repairs.placeholder(content, reason), Conversion(HUB, content, changed=True))
