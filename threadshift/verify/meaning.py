"""Compares the transcript of a stored message with that of its result."""

from collections import Counter
from collections.abc import Container
from functools import cached_property

from msgspec import Raw, Struct

from threadshift.job import Settings
from threadshift.model.rawjson import FALSE, TRUE, encode, fields_of, raw
from threadshift.transcripts.items import (
    ASKED,
    DONE,
    FAILED,
    GRANTED,
    OPEN,
    REFUSED,
    Call,
    Data,
    File,
    Item,
    Link,
    Reasoning,
    Text,
    Transcript,
    Unknown,
    is_blank,
    is_visible,
)
from threadshift.transcripts.values import at
from threadshift.verify import same
from threadshift.verify.value_index import ValueIndex

# What the repairs write. They are spelled here again, since nothing is taken from the converter.
_EMPTY_MESSAGE, _NO_REPLY = Text("(empty message)"), Text("(no reply)")
_UNFINISHED = raw("This tool call did not finish.")
_STALE_CALL = "stale-tool-call"

_RENAMED_TOOL = ("code_interpreter", "code_execution")  # LangChain's name for Anthropic's.
_NAMES = {Text: "text", Reasoning: "reasoning", File: "file", Link: "source", Data: "data", Call: "call"}


class Surroundings(Struct):
    """What `--repair` must know about the rest of a message's thread."""

    is_passed: bool = False  # Whether a user or system message comes after it.
    answered: Container[str | None] = ()  # The ids of calls that have a result.


class Verdict(Struct, frozen=True):
    difference: str | None = None  # In positions and kinds only, since it is printed.
    hidden: int = 0  # Texts, files and calls that are still stored, but no longer shown.
    lost: str | None = None  # A JSON Pointer to a value of the source that the result does not hold.

    @property
    def is_fault(self) -> bool:
        return bool(self.difference or self.lost)


SAME = Verdict()


class Comparison:
    """Walks both transcripts once. `source` and `result` are the messages that they were read from."""

    def __init__(self, source: Raw, result: Raw, settings: Settings, surroundings: Surroundings) -> None:
        self._source, self._result = source, result
        self._settings, self._surroundings = settings, surroundings

    def verdict(self, before: Transcript, after: Transcript) -> Verdict:
        expected, found = self._shown(before), self._shown(after)
        holds_only_results = not any(map(is_visible, expected)) and Unknown() in before.items
        if before.role != after.role and not (holds_only_results and after.role == "assistant"):
            return Verdict("the role")
        found = self._without_stand_ins(before.role, expected, found)
        missing, added, reason = self._align(expected, found)
        may_add_data = Unknown() in before.items or bool(missing)
        for position, item in added:
            if not ((may_add_data and type(item) in (Data, Link)) or self._was_restored(item)):
                return Verdict(reason or f"{_name(item, position)} of the result is not in the source there")
        if not missing:
            return SAME
        shown = ("content", "attachments") if self._settings.to == "aui/v0" else ("parts",)
        aside = [value for key, value in fields_of(self._result).items() if key not in shown]
        kept = ValueIndex(encode(aside + [item.value for _, item in added if type(item) is Data]))
        for position, item in missing:
            if not _is_in(item, kept):
                return Verdict(f"{_name(item, position)} of the source is gone")
        return Verdict(hidden=sum(is_visible(item) for _, item in missing))

    def _shown(self, transcript: Transcript) -> list[Item]:
        items = [item for item in transcript.items if type(item) is not Unknown and not is_blank(item)]
        if self._settings.to == "aui/v0" and transcript.role == "user":  # Its files become attachments.
            items.sort(key=lambda item: type(item) is File)
        return items

    def _without_stand_ins(self, role: str | None, expected: list[Item], found: list[Item]) -> list[Item]:
        settings = self._settings
        if role == "user" and (settings.repair or settings.placeholders) and _EMPTY_MESSAGE not in expected:
            if found[:1] == [_EMPTY_MESSAGE] and not any(type(item) in (Text, File) for item in found[1:]):
                return found[1:]
        elif role == "assistant" and settings.repair and _NO_REPLY not in expected:
            return [item for item in found if item != _NO_REPLY]
        return found

    def _align(
        self, expected: list[Item], found: list[Item]
    ) -> tuple[list[tuple[int, Item]], list[tuple[int, Item]], str | None]:
        """Returns what only the source shows, what only the result shows, and how a call differs."""
        missing, added, reason = list[tuple[int, Item]](), list[tuple[int, Item]](), None
        to_come = Counter((type(item), _label(item)) for item in expected)
        place = used = 0  # `used` is how much of the text at `place` earlier texts account for.
        for position, item in enumerate(expected):
            while place < len(found) and self._is_extra(found[place], to_come, item):
                added.append((place, found[place]))
                place += 1
            to_come[type(item), _label(item)] -= 1
            other = found[place] if place < len(found) else None
            if isinstance(item, Text | Reasoning) and isinstance(other, type(item)):
                if (end := _end_in(other.text, used, item.text)) is not None:
                    place, used = (place, end) if other.text[end:].strip() else (place + 1, 0)
                    continue
            elif other is not None and not used and self._matches(item, other):
                place += 1
                continue
            if type(item) is Call and type(other) is Call and item.id == other.id:
                reason = reason or f"the {self._call_difference(item, other)} of {_name(item, position)}"
            missing.append((position, item))
        return missing, added + list(enumerate(found))[place:], reason

    def _is_extra(
        self, item: Item, to_come: Counter[tuple[type[Item], str | None]], next_expected: Item
    ) -> bool:
        if type(item) is Data and item.name == _STALE_CALL and type(next_expected) is Call:
            return False
        if type(item) in (Data, Link):
            return not to_come[type(item), _label(item)]
        return self._is_restoring and not self._matches(next_expected, item) and self._was_restored(item)

    def _matches(self, item: Item, other: Item) -> bool:
        if item == other:
            return True
        if type(item) is File:
            return self._same_file(item.location, other)
        if type(item) is Data and type(other) is Data:
            return item.name == other.name and same.same_json(item.value, other.value)
        if type(item) is Call and type(other) is Data:
            is_stale = item.state == OPEN and item.id in self._surroundings.answered
            return self._settings.repair and is_stale and other.name == _STALE_CALL
        return type(item) is Call and type(other) is Call and self._call_difference(item, other) is None

    def _same_file(self, location: str, other: Item) -> bool:
        if type(other) is Text:  # An attachment of plain text.
            return other.text in (location, same.text_in(location))
        if type(other) is not File:
            return False
        (header, payload), (new_header, new_payload) = map(same.split_url, (location, other.location))
        if header and header != new_header and b'/urlType"' not in self._aside:
            return False
        return payload == new_payload or location == same.text_in(other.location)

    def _call_difference(self, call: Call, other: Call) -> str | None:
        is_member = same.is_member_of(call.name, call.input, other.input)
        if call.name != other.name and not is_member and (call.name, other.name) != _RENAMED_TOOL:
            return "name"
        if call.id and call.id != other.id and not self._aside_values.holds_text(call.id):
            return None if self._is_restoring and self._source_values.holds_text(other.id or "") else "id"
        if not (is_member or same.same_input(call.input, other.input)):
            return "input"
        if call.approval != other.approval and not self._may_change_approval(call.approval, other.approval):
            return "approval"
        if call.state == OPEN and other.state == FAILED and same.same_error(_UNFINISHED, other.result):
            may_close = self._settings.repair and self._surroundings.is_passed
            return None if may_close or self._settings.close_open_calls else "state"
        if call.state != other.state:
            return "state"
        return None if call.approval == REFUSED and call.state == FAILED else _result_difference(call, other)

    def _may_change_approval(self, before: str | None, after: str | None) -> bool:
        if after is None:
            return b'approval":' in self._aside
        if self._settings.to != "aui/v0":
            return False
        answers = fields_of(at(self._source, "metadata", "__aui_toolApprovalResponses")).values()
        answer = {GRANTED: TRUE, REFUSED: FALSE}.get(after)
        is_answered = before == ASKED and any(at(each, "approved") == answer for each in answers)
        return is_answered or (before is None and self._is_restoring)

    def _was_restored(self, item: Item) -> bool:
        return self._is_restoring and _is_in(item, self._source_values)

    @cached_property
    def _is_restoring(self) -> bool:
        """Going back to `aui/v0` shows again what an earlier conversion from it set aside."""
        return self._settings.to == "aui/v0" and bool(at(self._source, "metadata", "__unmapped", "aui/v0"))

    @cached_property
    def _source_values(self) -> ValueIndex:
        return ValueIndex(at(self._source, "metadata", "__unmapped"))

    @cached_property
    def _aside(self) -> bytes:
        metadata = at(self._result, "metadata")
        return bytes(at(metadata, "__unmapped") or at(metadata, "custom", "__unmapped")) or b"{}"

    @cached_property
    def _aside_values(self) -> ValueIndex:
        return ValueIndex(self._aside)


def _result_difference(call: Call, other: Call) -> str | None:
    if call.state == OPEN or not call.result:
        return None
    is_same = (same.same_output if call.state == DONE else same.same_error)(call.result, other.result)
    return None if is_same or (call.has_blocks and same.holds_blocks(call.result, other.result)) else "result"


def _end_in(whole: str, start: int, piece: str) -> int | None:
    """Where `piece` ends, if it comes next. Texts may be joined, with blank ones between them."""
    if whole.startswith(piece, start):
        return start + len(piece)
    found = whole.find(piece, start, start + len(piece) + 256)
    return found + len(piece) if found >= 0 and whole[start:found].isspace() else None


def _label(item: Item) -> str | None:
    if isinstance(item, Data | Call):
        return item.name
    return item.location if isinstance(item, File | Link) else None


def _is_in(item: Item, values: ValueIndex) -> bool:
    if type(item) is Data:
        return True  # The search for lost values looks for it.
    said = item.text if isinstance(item, Text | Reasoning) else _label(item)
    return not said or values.holds_text(said)


def _name(item: Item, position: int) -> str:
    return f"item {position + 1} ({_NAMES.get(type(item), 'result')})"
