"""Joins tool results to their calls, and the pieces of one message to each other."""

from bisect import bisect
from collections import defaultdict

from msgspec import UNSET, Raw, Struct

from threadshift.formats import FORMATS
from threadshift.model.conversion import Conversion, ToolResult, child
from threadshift.model.findings import Finding
from threadshift.model.message import OPEN_STATES, STEP_BREAK, Message, Part, tool_name, with_steps
from threadshift.model.rawjson import ABSENT, raw, same_value, text_of

# A result is rarely more than a few rows below its call. The bound also ends a cycle of parents.
_MAX_ANCESTORS = 256

_CONTINUING = frozenset(tag for tag, known in FORMATS.items() if known.continues)

_Key = str | tuple[str, str | None] | None


class _Call(Struct, gc=False):
    position: int
    part: Part


def fold(thread: list[Conversion]) -> None:
    """Takes the readable messages of one thread, in order. One with nothing left is `folded_into` another."""
    results = [(at, result) for at, each in enumerate(thread) for result in each.results]
    may_continue = not _CONTINUING.isdisjoint([each.tag for each in thread])
    if results or may_continue:
        _Fold(thread).run(results, may_continue)


def _key(result: ToolResult) -> _Key:
    if result.call_id is not None:
        return result.call_id
    return ("name", result.tool_name) if result.approval_id is None else ("approval", result.approval_id)


def _message(conversion: Conversion) -> Message:
    message: Message = conversion.message  # type: ignore[assignment]  # Unreadable ones are not passed.
    return message


def _outcome(answered: Part | ToolResult) -> Raw:
    return answered.output or answered.result or (raw(answered.error_text) if answered.error_text else ABSENT)


class _Fold:
    def __init__(self, thread: list[Conversion]) -> None:
        self._thread = thread
        self._calls: defaultdict[_Key, list[_Call]] = defaultdict(list)
        self._positions = {each.row_id: position for position, each in enumerate(thread)}
        self._answers: dict[int, tuple[Conversion, ToolResult]] = {}  # By the identity of the call's part.
        self._targets: dict[int, Conversion] = {}  # By the identity of the result.
        self._pointers: dict[int, str] = {}  # Where each folded message's values go, by its identity.
        self._absorbed: defaultdict[int, int] = defaultdict(int)  # By the identity of the absorbing message.
        self._continued: dict[int, list[tuple[Part, str]]] = {}  # The calls of each message that grew.
        self._overruled: list[tuple[Conversion, ToolResult]] = []

    def run(self, results: list[tuple[int, ToolResult]], may_continue: bool) -> None:
        self._find_calls(None in [result.call_id for _, result in results])
        if may_continue:
            self._find_continuations()
        for position, result in [pair for pair in results if not self._answer_earlier_call(*pair)]:
            self._answer_any_call(position, result)
        for conversion in self._thread:
            if conversion.results:
                self._place_results(conversion)
            if conversion.folded_into:
                self._absorb(conversion, conversion.folded_into)
        for conversion in self._thread if self._continued else ():
            if id(conversion) in self._continued:
                _message(conversion).parts = with_steps(_message(conversion).parts)
        for carrier, result in self._overruled:
            self._keep_overruled(carrier, result)
        if self._pointers:
            self._adopt_children()

    def _find_calls(self, by_other_keys: bool) -> None:
        for position, conversion in enumerate(self._thread):
            for part in conversion.message.parts if conversion.message else ():
                if part.tool_call_id is not UNSET:
                    self._calls[part.tool_call_id].append(call := _Call(position, part))
                    if by_other_keys:
                        self._calls["name", tool_name(part)].append(call)
                        if part.approval:
                            self._calls["approval", text_of(part.approval.get("id", ABSENT))].append(call)

    def _find_continuations(self) -> None:
        current = None
        for conversion in self._thread:
            message = _message(conversion)
            if conversion.results and not message.parts:
                continue
            continues = FORMATS[conversion.tag].continues
            if message.role != "assistant":
                current = None
            elif current and continues and continues(current, conversion):
                conversion.folded_into = current
            else:
                current = conversion

    def _nearest(self, position: int, calls: list[_Call]) -> _Call | None:
        """Of the nearest message above this one that has such a call, its first that is still open."""
        end = self._end_of_ancestor(position, calls) if len(calls) > 1 else None
        end = end or bisect(calls, position, key=_position)
        if not end:
            return None
        start = bisect(calls, calls[end - 1].position - 1, key=_position)
        # Calls of one message are answered in order, so the open ones come last.
        first_open = bisect(calls, False, start, end, key=lambda call: id(call.part) not in self._answers)
        return calls[min(first_open, end - 1)]

    def _end_of_ancestor(self, position: int, calls: list[_Call]) -> int | None:
        for _ in range(_MAX_ANCESTORS):
            parent_id = self._thread[position].parent_id
            if parent_id is None or parent_id not in self._positions:
                break
            position = self._positions[parent_id]
            if (end := bisect(calls, position, key=_position)) and calls[end - 1].position == position:
                return end
        return None

    def _answer_earlier_call(self, position: int, result: ToolResult) -> bool:
        calls = self._calls.get(_key(result), [])
        is_next = len(calls) == 1 and calls[0].position <= position
        call = calls[0] if is_next else self._nearest(position, calls)
        if call is None or id(call.part) in self._answers:
            return False
        self._answer(call, position, result)
        return True

    def _answer_any_call(self, position: int, result: ToolResult) -> None:
        """Rows with equal times can list a result before its call. Failing that, the last answer counts."""
        calls = self._calls.get(_key(result), [])
        start = bisect(calls, position, key=_position)
        later = calls[start : start + _MAX_ANCESTORS]
        call = next((call for call in later if id(call.part) not in self._answers), None)
        if call := call or self._nearest(position, calls) or next(iter(later), None):
            self._answer(call, position, result)

    def _answer(self, call: _Call, position: int, result: ToolResult) -> None:
        part, holder = call.part, self._thread[call.position]
        target = self._targets[id(result)] = holder.folded_into or holder
        target.changed = True
        if result.state is None or result.state in OPEN_STATES:
            if result.state and part.state in OPEN_STATES:
                part.state, part.approval = result.state, (part.approval or {}) | (result.approval or {})
            return
        if earlier := self._answers.get(id(part)):
            self._overruled.append(earlier)
        elif (own := _outcome(part)) and not same_value(own, _outcome(result)):
            target.keep(child("/replaced", part.tool_call_id or ""), own)
        self._answers[id(part)] = self._thread[position], result
        result.apply(part)

    def _place_results(self, conversion: Conversion) -> None:
        """A result that answers no call stays in sight, as a data part."""
        message, targets = _message(conversion), self._targets
        orphans = [result for result in conversion.results if id(result) not in targets]
        if not (orphans or message.parts):
            conversion.folded_into = targets[id(conversion.results[0])]
        elif orphans:
            conversion.note(Finding.ORPHAN_TOOL_RESULT)
            parts = [Part("data-tool-result", data=conversion.at(result.pointer)) for result in orphans]
            if not orphans[0].pointer:  # The part holds the whole message.
                conversion.unmapped, message.metadata = None, UNSET
            if not message.parts:
                message.role, message.parts = "assistant", with_steps(parts)
            else:
                message.parts = (
                    message.parts + parts if message.role == "assistant" else parts + message.parts
                )

    def _absorb(self, folded: Conversion, target: Conversion) -> None:
        pointer = self._pointers[id(folded)] = f"/folded/{self._absorbed[id(target)]}"
        self._absorbed[id(target)] += 1
        target.changed, message, whole = True, _message(folded), _message(target)
        if message.parts:
            more = message.parts[message.parts[0].type == "step-start" :]
            whole.parts += STEP_BREAK, *more
            calls = self._continued[id(target)] = self._continued.get(id(target)) or list(target.calls)
            calls += ((part, pointer + inner) for part, inner in folded.calls)
            target.calls = calls
        for key, value in (message.metadata or {}).items():
            whole.metadata = whole.metadata or {}
            if whole.metadata.setdefault(key, value) != value:
                folded.keep(child("/metadata", key), value)
        if folded.own_id and folded.own_id not in (folded.unmapped or {}).values():
            folded.keep_field("/id", folded.own_id)
        for inner, value in (folded.unmapped or {}).items():
            target.keep(pointer + inner, value)
        for finding in folded.findings:
            target.note(finding)

    def _keep_overruled(self, carrier: Conversion, result: ToolResult) -> None:
        value = carrier.at(result.pointer) or raw(result.output)
        if carrier.folded_into:
            carrier.folded_into.keep(self._pointers[id(carrier)] + result.pointer, value)
        else:
            carrier.keep(result.pointer, value)

    def _adopt_children(self) -> None:
        """The child of a folded message takes the nearest ancestor that is still a message."""
        adopters: dict[object, object] = {}  # From a folded message's id to its children's new parent id.
        kept = {each.row_id for each in self._thread if not each.folded_into}
        for conversion in self._thread:
            if (
                conversion.parent_id is not None
                and conversion.parent_id not in kept
                and not conversion.folded_into
            ):
                self._adopt(conversion, kept, adopters)

    def _adopt(self, orphan: Conversion, kept: set[object], adopters: dict[object, object]) -> None:
        path: list[Conversion] = []
        parent_id: object = orphan.parent_id
        while parent_id in self._positions and parent_id not in kept and parent_id not in adopters:
            adopters[parent_id] = None  # Ends a cycle.
            path.append(self._thread[self._positions[parent_id]])
            parent_id = path[-1].parent_id
        if parent_id in adopters:
            parent_id = adopters[parent_id]
        elif not path:
            return
        elif parent_id is None or parent_id not in kept:
            # The chain ends here, so the absorbing message stands in, unless it lies below.
            target = path[-1].folded_into
            if target and self._positions[target.row_id] < self._positions[path[-1].row_id]:
                parent_id = target.row_id
        adopters.update((folded.row_id, parent_id) for folded in path)
        orphan.is_adopted, orphan.adopter_id = True, None if parent_id == orphan.row_id else parent_id


def _position(call: _Call) -> int:
    return call.position
