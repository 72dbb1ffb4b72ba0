"""`--repair`: decides from a whole thread, branch by branch, which repairs its messages need."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import UNSET

from threadshift.conversion import repairs
from threadshift.conversion.mends import MENDED_AFTER_REPAIR, mend, with_missing_steps
from threadshift.conversion.next_turn.branches import Key, Thread
from threadshift.conversion.next_turn.letters import CALL, ITEM_ID, OPEN_CALL
from threadshift.conversion.next_turn.parts import NOT_IN_A_NAME, is_portable_id, is_sent_call
from threadshift.conversion.next_turn.trace import trace_of
from threadshift.formats.tool_calls import CallIds
from threadshift.model.conversion import Conversion
from threadshift.model.message import STEP_START, Message, Part, is_tool, tool_name
from threadshift.model.rawjson import NULL, compact

_STEM_LENGTH = 56  # Leaves room for a suffix within the 64 characters that providers take.

_Place = tuple[int, int]  # A message's position in the thread, and a part's in the message.


def repair(thread: list[Conversion], *, close_all: bool) -> None:
    """Takes one thread in order, mended and traced. A dead letter counts as its stand-in."""
    _Repair(thread).run(close_all)


def _parents(thread: list[Conversion], rows: list[Conversion]) -> list[int]:
    """A thread that names no parents is one branch."""
    if not any(conversion.parent_id for conversion in thread):
        return list(range(-1, len(rows) - 1))
    positions: dict[object, int] = {
        each.row_id: at for at, each in enumerate(rows) if each.row_id is not None
    }
    wanted = (each.adopter_id if each.is_adopted else each.parent_id for each in rows)
    return [positions.get(parent_id, -1) for parent_id in wanted]


def _identity(call: Part, with_input: bool) -> tuple[object, ...]:
    return call.tool_call_id, tool_name(call), with_input and compact(call.input or NULL)


def _pin_steps(message: Message, conversion: Conversion) -> None:
    """The repairs were chosen for the steps as they are. With one boundary, no later mend adds others."""
    if message.role == "assistant" and with_missing_steps(message.parts):
        message.parts, conversion.changed = [STEP_START, *message.parts], True


class _Repair:
    def __init__(self, thread: list[Conversion]) -> None:
        self._rows = [conversion for conversion in thread if not conversion.folded_into]
        self._parents = _parents(thread, self._rows)
        self._messages = [each.message or repairs.placeholder(each.source, "") for each in self._rows]
        self._traces = [
            each.trace or trace_of(message) for each, message in zip(self._rows, self._messages, strict=True)
        ]
        self._thread = Thread(self._traces, self._parents)

    def run(self, close_all: bool) -> None:
        if any(repairs.is_open_call(part) for _, part in self._calls()):
            self._retire_stale_calls()
            self._close_calls(close_all)
        elif not self._thread.blockers():
            return
        for message, conversion in zip(self._messages, self._rows, strict=True):
            if message.role == "assistant":
                repairs.wrap_inputs(message, conversion)
            else:
                repairs.fill_empty_message(message, conversion)
        self._trace_again()
        self._rename_calls()
        self._remove_item_ids()
        self._trace_again()
        for row, steps in self._thread.unanswered_steps().items():
            repairs.fill_empty_steps(self._messages[row], steps, self._rows[row])
        for message, conversion in zip(self._messages, self._rows, strict=True):
            _pin_steps(message, conversion)
            conversion.trace = trace_of(message)

    def _trace_again(self) -> None:
        traces = [trace_of(message) for message in self._messages]
        if traces != self._traces:
            self._traces, self._thread = traces, Thread(traces, self._parents)

    def _calls(self) -> Iterator[tuple[_Place, Part]]:
        for row, message in enumerate(self._messages):
            if message.role == "assistant":
                for index, part in enumerate(message.parts):
                    if part.tool_call_id is not UNSET and is_tool(part):
                        yield (row, index), part

    def _places(self, keys: list[Key]) -> set[_Place]:
        indexes: defaultdict[int, list[int]] = defaultdict(list)
        for (row, index), part in self._calls():
            if is_sent_call(part):
                indexes[row].append(index)
        return {(key.row, indexes[key.row][key.call]) for key in keys}

    def _retire_stale_calls(self) -> None:
        """Some models number their calls anew in each reply, so across replies the id is not enough."""
        thread, stale = self._thread, self._places(list(self._thread.stale))
        answered: defaultdict[object, list[int]] = defaultdict(list)
        for (row, _), part in self._calls():
            if not repairs.is_open_call(part):
                for with_input in (True, False):
                    answered[_identity(part, with_input)].append(row)
        for (row, index), part in self._calls():
            if repairs.is_open_call(part) and thread.is_passed(row):
                twins = answered[_identity(part, with_input=part.state != "input-streaming")]
                if any(thread.is_above(at, row) or thread.is_above(row, at) for at in twins):
                    stale.add((row, index))
        for row, index in stale:
            repairs.retire_call(self._messages[row], index, self._rows[row])

    def _close_calls(self, close_all: bool) -> None:
        places = {
            place: part
            for place, part in self._calls()
            if repairs.is_open_call(part) and (close_all or self._thread.is_passed(place[0]))
        }
        # The SDK leaves out a call that was still streaming. Closed, it is sent, and may be refused.
        sent = {place: part for place, part in places.items() if part.state != "input-streaming"}
        if not close_all and len(sent) < len(places) and self._left_with(places) & ~self._left_with(sent):
            places = sent
        for row, index in places:
            repairs.close_call(self._messages[row], index, self._rows[row])
        for row in {row for row, _ in places}:
            self._mend_again(row)

    def _mend_again(self, row: int) -> None:
        """A repair can leave something to mend, such as blank text that no signature holds any more."""
        _pin_steps(self._messages[row], self._rows[row])
        mend(self._messages[row], self._rows[row], MENDED_AFTER_REPAIR)

    def _left_with(self, closing: dict[_Place, Part]) -> int:
        """The blockers that would remain if these calls were closed."""
        traces = []
        for row, message in enumerate(self._messages):
            parts = [repairs.closed(p) if (row, at) in closing else p for at, p in enumerate(message.parts)]
            traces.append(trace_of(Message(message.role, parts)))
        return Thread(traces, self._parents).blockers_after_repair()

    def _rename_calls(self) -> None:
        repeats = self._places([key for key, _ in self._thread.repeats if key.letter in (CALL, OPEN_CALL)])
        ids = CallIds({part.tool_call_id or "" for _, part in self._calls()})
        for (row, index), part in self._calls():
            call_id = part.tool_call_id or ""
            # A call that still waits is known to the app by its id.
            is_settled = is_sent_call(part) and not repairs.is_open_call(part)
            if is_settled and ((row, index) in repeats or not is_portable_id(call_id)):
                stem = NOT_IN_A_NAME.sub("_", call_id)[:_STEM_LENGTH] or "call"
                repairs.rename_call(self._messages[row], index, ids.unused(stem), self._rows[row])

    def _remove_item_ids(self) -> None:
        steps: defaultdict[int, set[int]] = defaultdict(set)
        for key, _ in self._thread.repeats:
            if key.letter == ITEM_ID:
                steps[key.row].add(key.step)
        for row, numbers in steps.items():
            repairs.remove_item_ids(self._messages[row], numbers, self._rows[row])
            self._mend_again(row)
