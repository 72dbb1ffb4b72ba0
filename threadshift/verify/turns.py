"""Checks that converted messages say what their sources said: one alone, or a thread's together."""

from functools import cache

from msgspec import Raw, Struct

from threadshift.conversion.detect import candidates_of
from threadshift.formats import HUB
from threadshift.job import Settings
from threadshift.model.rawjson import ABSENT, text_of
from threadshift.transcripts.items import OPEN, Call, Result, Transcript, Unknown
from threadshift.transcripts.join import join
from threadshift.transcripts.read import read_result, read_source
from threadshift.transcripts.values import at
from threadshift.verify.evidence import Evidence, Fault
from threadshift.verify.leaves import first_lost_leaf
from threadshift.verify.meaning import SAME, Comparison, Surroundings, Verdict
from threadshift.verify.payloads import WholeValues, only_shows
from threadshift.verify.value_index import ValueIndex

# Formats whose objects reach the result in one piece.
_KEPT_WHOLE = frozenset({"aui/v0", "ai-sdk/v4", "ai-sdk/v5", "ai-sdk/v6", "tanstack-ai/v1"})


class Turn(Struct, gc=False):
    """A stored message, and what was written for it."""

    id: str | None
    tag: str | None
    source: Raw
    result: Raw = ABSENT  # ABSENT if it was folded into another, or is a dead letter.
    where: str = ""  # The output file that holds it, or the record of its folding.
    folded_into: str | None = None
    parent_id: str | None = None

    @property
    def is_dead(self) -> bool:
        """A dead letter may be a message's latest version, and its placeholder may pass an open call."""
        return not self.result and self.folded_into is None

    def report(self, verdict: Verdict, evidence: Evidence) -> None:
        evidence.add_hidden(verdict.hidden, self.where, self.id)
        if verdict.difference:
            evidence.add(Fault.CHANGED_MEANING, self.where, self.id, verdict.difference)
        if verdict.lost:
            evidence.add(Fault.LOST_VALUE, self.where, self.id, verdict.lost)


def check_alone(turn: Turn, settings: Settings) -> Verdict:
    if read_source(turn.source) != read_result(turn.result, settings.to):
        return check_thread([turn], settings)[0]
    lost = _first_lost(turn, ValueIndex(turn.result), shows_the_same=True)
    return Verdict(lost=lost) if lost else SAME


def _first_lost(turn: Turn, values: ValueIndex, shows_the_same: bool) -> str | None:
    if shows_the_same and only_shows(turn.source, values):
        return None
    if turn.tag in _KEPT_WHOLE:  # The tag may be wrong, or only a guess.
        lost = WholeValues(values).first_lost(turn.source, turn.id)
        if not lost or _KEPT_WHOLE.issuperset(candidates_of(turn.source).tags):
            return lost
    return first_lost_leaf(turn.source, turn.id, values)


def check_thread(thread: list[Turn], settings: Settings) -> list[Verdict]:
    """Takes a thread's messages in order, and gives a verdict on each."""
    verdicts = _ThreadCheck(thread, settings, [None] * len(thread)).verdicts()
    if any(verdict.is_fault for verdict in verdicts):
        # A damaged message may have keys of another format, which its converter rightly passed over.
        return most_lenient(
            verdicts, _ThreadCheck(thread, settings, [turn.tag for turn in thread]).verdicts()
        )
    return verdicts


def most_lenient(first: list[Verdict], second: list[Verdict]) -> list[Verdict]:
    """The first verdict on each message, unless it is a fault and the second is not."""
    return [
        other if own.is_fault and not other.is_fault else own
        for own, other in zip(first, second, strict=True)
    ]


class _ThreadCheck:
    def __init__(self, thread: list[Turn], settings: Settings, tags: list[str | None]) -> None:
        self._thread, self._settings = thread, settings
        self._before = [self._read(turn, tag) for turn, tag in zip(thread, tags, strict=True)]
        positions = {turn.id: position for position, turn in enumerate(thread)}
        self._parents = [positions.get(turn.parent_id) if turn.parent_id else None for turn in thread]
        has_results = any(type(item) is Result for each in self._before for item in each.items)
        self._answered = join(self._before, self._parents) if has_results else [[]] * len(thread)
        self._fold_targets = self._fold()
        self._values_in = cache(self._index)

    def _read(self, turn: Turn, tag: str | None) -> Transcript:
        if turn.is_dead:
            return Transcript("user" if text_of(at(turn.source, "role")) == "user" else None, [])
        return (
            read_result(turn.source, tag)
            if tag == self._settings.to != HUB
            else read_source(turn.source, tag)
        )

    def _fold(self) -> dict[int, int]:
        """Adds each continuation to the message that it continues. Returns each folded message's place."""
        targets, current = dict[int, int](), None
        for position, (turn, transcript) in enumerate(zip(self._thread, self._before, strict=True)):
            if turn.result:
                current = current if transcript.role == "tool" else position
                if any(holder != position for holder in self._answered[position]):
                    transcript.items.append(Unknown())  # If its call was set aside, a result stays as data.
            elif self._answered[position] and all(type(item) is Unknown for item in transcript.items):
                targets[position] = self._answered[position][0]
            elif current is not None and self._continues(current, position):
                self._before[current].items += transcript.items
                targets[position] = current
        return {position: targets.get(target, target) for position, target in targets.items()}

    def _continues(self, first: int, second: int) -> bool:
        whole, piece = (
            text_of(at(turn.source, "id")) or turn.id or ""
            for turn in (self._thread[first], self._thread[second])
        )
        are_replies = self._before[first].role == self._before[second].role == "assistant"
        return are_replies and (piece == whole or piece.startswith(f"{whole}-segment-"))

    def verdicts(self) -> list[Verdict]:
        passed, answered = (self._passed(), self._calls_with_results()) if self._settings.repair else ((), ())
        return [
            self._verdict(position, Surroundings(position in passed, answered))
            for position in range(len(self._thread))
        ]

    def _verdict(self, position: int, surroundings: Surroundings) -> Verdict:
        turn, verdict, is_equal = self._thread[position], SAME, False
        if turn.result:
            before, after = self._before[position], read_result(turn.result, self._settings.to)
            if not (is_equal := before == after):
                verdict = Comparison(turn.source, turn.result, self._settings, surroundings).verdict(
                    before, after
                )
        elif turn.is_dead:
            return SAME
        elif position not in self._fold_targets:
            return Verdict("it was folded, but it answers no call and continues no message")
        elif turn.folded_into != self._thread[self._fold_targets[position]].id:
            return Verdict("it was folded into the wrong message")
        if verdict.difference or turn.source == turn.result:
            return verdict
        if position in self._fold_targets or self._answered[position]:
            holders = {self._fold_targets.get(each, each) for each in (position, *self._answered[position])}
            values = self._values_in(*sorted(holders))
        else:
            values = ValueIndex(turn.result)
        lost = _first_lost(turn, values, shows_the_same=is_equal)
        return Verdict(hidden=verdict.hidden, lost=lost) if lost else verdict

    def _index(self, *positions: int) -> ValueIndex:
        return ValueIndex(b"[%b]" % b",".join(self._thread[each].result or b"null" for each in positions))

    def _calls_with_results(self) -> set[str | None]:
        items = (item for transcript in self._before for item in transcript.items)
        return {item.id for item in items if type(item) is Call and item.state != OPEN}

    def _passed(self) -> set[int]:
        """The messages that a user or system message comes after, along parents where there are any."""
        passed = set[int]()
        for position, transcript in enumerate(self._before):
            above = position if transcript.role in ("user", "system") else -1
            while above >= 0:
                above = above - 1 if (parent := self._parents[above]) is None else parent
                if above in passed:
                    break
                passed.add(above)
        return passed
