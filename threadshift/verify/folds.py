"""Checks rows that were converted with their threads, whose other rows may lie in any file."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any, NamedTuple

from msgspec import Raw

from threadshift.job import Settings
from threadshift.model.rawjson import ABSENT
from threadshift.verify.evidence import Evidence, Fault
from threadshift.verify.meaning import SAME, Verdict
from threadshift.verify.turns import Turn, check_thread, most_lenient


class ThreadRow(NamedTuple):
    """A row on its way to its thread. The first two fields put a thread in order."""

    thread_id: str
    order: tuple[Any, ...]
    version: tuple[Any, ...]  # Of several rows with one id, the greatest counts.
    run: int
    id: str | None
    tag: str | None
    source: bytes
    result: bytes  # Empty if it was folded.
    where: str
    folded_into: str | None
    parent_id: str | None
    new_parent_id: str | None

    def turn(self) -> Turn:
        result = Raw(self.result) if self.result else ABSENT
        return Turn(self.id, self.tag, Raw(self.source), result, self.where, self.folded_into, self.parent_id)


def check_threads(rows: Iterable[tuple[Any, ...]], settings: Settings) -> Evidence:
    evidence = Evidence()
    ordered = sorted(map(ThreadRow._make, rows), key=lambda row: row[:2])
    for _, group in groupby(ordered, lambda row: row.thread_id):
        thread = list(group)
        for row, verdict in zip(thread, _verdicts(thread, settings), strict=True):
            if verdict.is_fault or verdict.hidden:
                row.turn().report(verdict, evidence)
        if any(row.parent_id != row.new_parent_id for row in thread):
            _check_parents(thread, evidence)
    return evidence


def _verdicts(thread: list[ThreadRow], settings: Settings) -> list[Verdict]:
    """Each run converts its own rows together. It may have kept an earlier run's file that it made alike."""
    by_run = defaultdict(list)
    for position, row in enumerate(thread):
        by_run[row.run].append(position)
    if len(by_run) == 1:
        return _check_versions(thread, settings)
    found: dict[int, Verdict] = {}
    for positions in by_run.values():
        found |= zip(positions, _check_versions([thread[each] for each in positions], settings), strict=True)
    verdicts = [found[position] for position in range(len(thread))]
    return (
        most_lenient(verdicts, _check_versions(thread, settings))
        if any(v.is_fault for v in verdicts)
        else verdicts
    )


def _by_version(thread: list[ThreadRow]) -> list[ThreadRow]:
    return sorted(thread, key=lambda row: row.version)


def _check_versions(thread: list[ThreadRow], settings: Settings) -> list[Verdict]:
    """A thread is made of its latest versions. An earlier one is checked with the rows folded into it."""
    if len({row.id for row in thread}) == len(thread):
        return check_thread([row.turn() for row in thread], settings)
    latest = {row.id: row for row in _by_version(thread)}
    current = [row for row in thread if latest[row.id] is row]
    found = check_thread([row.turn() for row in current], settings)
    by_id = {row.id: verdict for row, verdict in zip(current, found, strict=True)}
    absorbed = defaultdict[str | None, list[Turn]](list)
    for row in current:
        if row.folded_into is not None:
            absorbed[row.folded_into].append(row.turn())

    def verdict(row: ThreadRow) -> Verdict:
        newest = latest[row.id]
        if not row.result and row.folded_into is None:
            return SAME
        if row.result == newest.result and (row.source == newest.source or not row.result):
            return by_id[row.id]
        return check_thread([row.turn(), *absorbed[row.id]], settings)[0]

    return list(map(verdict, thread))


def _check_parents(thread: list[ThreadRow], evidence: Evidence) -> None:
    """Only the child of a folded row may get another parent: the row that absorbed it, or one above."""
    folded = {row.id: row for row in _by_version(thread) if row.folded_into is not None}
    written = {row.id: row.new_parent_id for row in thread if row.result}
    stand_ins: dict[str | None, tuple[set[str | None], str | None]] = {}
    for row in thread:
        if row.parent_id != row.new_parent_id:
            if row.parent_id not in stand_ins:
                stand_ins[row.parent_id] = _stand_ins(row.parent_id, folded)
            allowed, above = stand_ins[row.parent_id]
            would_be_own_parent = row.id in allowed and (above == row.id or above not in written)
            if not (row.new_parent_id in allowed or (row.new_parent_id is None and would_be_own_parent)):
                evidence.add(Fault.CHANGED_COLUMN, row.where, row.id, "its parent")
    made = _on_cycle(written)
    if made and not _on_cycle({row.id: row.parent_id for row in thread}):
        evidence.add(Fault.NEW_CYCLE, thread[0].thread_id, made, "it is its own ancestor, and was not before")


def _stand_ins(
    parent_id: str | None, folded: Mapping[str | None, ThreadRow]
) -> tuple[set[str | None], str | None]:
    """The ids that may take a folded parent's place, and the nearest id above it that is not folded."""
    path: dict[str | None, str | None] = {}
    while parent_id in folded and parent_id not in path:
        path[parent_id] = folded[parent_id].folded_into
        parent_id = folded[parent_id].parent_id
    if not path:
        return set(), parent_id
    ids = {*path.values(), parent_id}
    return ids | {None} if parent_id in path else ids, parent_id


def _on_cycle(parents: Mapping[str | None, str | None]) -> str | None:
    """The id of a row that is its own ancestor, if there is one."""
    walks: dict[str, int] = {}
    for walk, row_id in enumerate(parents):
        while row_id and row_id not in walks:
            walks[row_id], row_id = walk, parents.get(row_id)
        if row_id and walks[row_id] == walk:
            return row_id
    return None
