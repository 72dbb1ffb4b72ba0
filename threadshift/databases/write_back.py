"""`apply` and `undo`: every round of a folder, with a count for each outcome."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache

from msgspec import Struct, field

from threadshift.databases.cells import key_of, text_in
from threadshift.databases.database import Database
from threadshift.databases.export import Progress
from threadshift.databases.export_folder import ExportFolder, Record, Round
from threadshift.databases.in_place import InPlace, Source
from threadshift.databases.into import Into
from threadshift.databases.journal import Journal
from threadshift.databases.results import Result, Results
from threadshift.databases.writer import Outcome, Unit, Write, Writer
from threadshift.model.errors import UsageError
from threadshift.state.folder import Folder
from threadshift.state.manifest import load_manifest

_EXAMPLES = 5
_RANKS = {outcome: rank for rank, outcome in enumerate(Outcome)}
_FINE = (Outcome.APPLIED, Outcome.RESTORED, Outcome.ALREADY_APPLIED, Outcome.NOT_APPLIED, Outcome.UNCHANGED)


class Summary(Struct, kw_only=True):
    counts: Counter[str] = field(default_factory=Counter)  # Rows of the source, by outcome.
    examples: dict[str, list[str]] = field(default_factory=dict)
    refusals: Counter[str] = field(default_factory=Counter)
    statements: list[str] = field(default_factory=list)  # That add the columns which some rows need.
    changed_by_triggers: list[str] = field(default_factory=list)
    not_copied: list[str] = field(default_factory=list)


class WriteBack:
    """One command. Its folder must be locked."""

    def __init__(self, root: str, database: Database, dry_run: bool, announce: Callable[[str], None]) -> None:
        self._root, self._database, self._writes = root, database, not dry_run
        self._announce = cache(announce)  # Each line once, however many rounds there are.
        self._export = ExportFolder(root)
        self._manifest = load_manifest(Folder(root))
        self._record = _record_of(self._export, database)
        self._summary, self._lock = Summary(), threading.Lock()
        self._earlier: dict[int, tuple[Outcome, int]] = {}  # How `undo` counted rows that it may meet again.

    def rows(self, undoing: bool) -> int:
        rows = sum(file.rows for round in self._record.rounds for file in round.files)
        return rows * max(1, self._record.applied + len(self._record.targets)) if undoing else rows

    @contextmanager
    def _opened(self) -> Iterator[tuple[Results, Journal]]:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(self._export.check, [f for round in self._record.rounds for f in round.files]))
        with self._export.scratch() as scratch, closing(Journal(self._export.journal)) as journal:
            yield Results(self._root, self._record, self._manifest, scratch), journal

    def _into(self, name: str, round: Round, journal: Journal) -> Into:
        target = self._database.find(name, self._manifest.settings.input_options.columns)
        if (target.name, target.columns) == (round.table.name, round.table.columns) and (
            target.schema == round.table.schema
        ):
            raise UsageError("is the table that was exported; leave out --into", target.label)
        if target.holder is None:
            raise UsageError("has no content, parts or messages column", target.label)
        return Into(self._database, round, journal, self._writes, target, self._manifest.settings.to)

    def apply(self, into: str | None, progress: Progress) -> Summary:
        if self._record.is_stale:
            raise UsageError("was undone over several rounds; run `migrate` on it again first", self._root)
        with self._opened() as (results, journal):
            for round in results.rounds:
                way: InPlace | Into
                if into:
                    way = self._into(into, round, journal)
                    way.source = Source(self._database, round)
                else:
                    way = InPlace(self._database, round, journal, self._writes, self._announce)
                self._run(way, way.apply, round, results, progress, undoing=False)
                if isinstance(way, Into):
                    self._summary.not_copied = way.left_out
                elif self._writes:
                    way.transactions.save()
        return self._summary

    def _note_use(self, round: Round, way: InPlace | Into) -> None:
        """Before the first write, so that `undo` knows where to look."""
        record, is_target = self._record, isinstance(way, Into)
        if not (round.is_backup and (way.table.label in record.targets if is_target else record.applied)):
            round.is_backup = True
            record.applied |= not is_target
            record.targets = sorted({*record.targets, *[way.table.label] * is_target})
            self._export.save(record)

    def undo(self, progress: Progress) -> Summary:
        """The latest round goes first, and leaves each row as the one before it wrote it."""
        record = self._record
        with self._opened() as (results, journal):
            if self._writes and record.applied and record.rounds[1:]:
                record.is_stale = True
                self._export.save(record)
            for into in [*record.targets, *([None] if record.applied else [])]:
                self._earlier = {}
                for round in reversed(results.rounds):
                    way = (
                        self._into(into, round, journal)
                        if into
                        else InPlace(self._database, round, journal, self._writes, self._announce)
                    )
                    self._run(way, way.undo, round, results, progress, undoing=True)
        self._summary.counts = +self._summary.counts
        self._summary.examples = {
            o: ids for o, ids in self._summary.examples.items() if o in self._summary.counts
        }
        return self._summary

    def _run(
        self,
        way: InPlace | Into,
        write: Write,
        round: Round,
        results: Results,
        progress: Progress,
        undoing: bool,
    ) -> None:
        summary, lacking = self._summary, set[str]()
        if self._writes:
            self._database.check_writable(way.table)
        for name in way.triggers:
            self._announce(f"The trigger {name} on {way.table.label} may run for each row that is written.")

        def count(some: list[Result], outcomes: list[Outcome]) -> None:
            with self._lock:
                self._count(round, some, outcomes, undoing and len(results.rounds) > 1)
                progress(len(some) + sum(len(result.folded) for result in some))

        def units(some: list[Result]) -> list[Unit]:
            due, left, outcomes = [], [], []
            for result in some:
                if result.superseded and not undoing:
                    progress(1)
                    continue
                values, needed = way.plan(result) if result.new else ([], [])
                if values and not needed:
                    due.append(Unit(result, values))
                    continue
                left.append(result)
                lacking.update(needed)
                if undoing or (result.new and not needed):
                    outcomes.append(Outcome.UNCHANGED)
                else:
                    outcomes.append(Outcome.NEEDS_COLUMN if needed else Outcome.DEAD_LETTER)
            count(left, outcomes)
            if due and self._writes and not undoing:
                self._note_use(round, way)
            return due

        def report(done: list[Unit], outcomes: list[Outcome]) -> None:
            if isinstance(way, Into) and not undoing:
                way.settle(done, outcomes)
            count([unit.result for unit in done], outcomes)

        writer = Writer(self._database, write, report, self._writes)
        writer.run(map(units, results.of(round)))
        summary.refusals += writer.reasons
        summary.changed_by_triggers = sorted({*summary.changed_by_triggers, *way.touched})
        if not undoing:
            statements = (self._database.add_column(way.table, name) for name in lacking)
            summary.statements = sorted({*summary.statements, *statements})

    def _count(self, round: Round, results: list[Result], outcomes: list[Outcome], once: bool) -> None:
        counts, examples = self._summary.counts, self._summary.examples
        for result, outcome in zip(results, outcomes, strict=True):
            rows = 1 + len(result.folded)
            if once and (result.superseded or round.number > 1):
                key = hash(key_of(result.old, round.table))
                before, counted = self._earlier.get(key, (outcome, 0))
                counts[before] -= counted
                if counted and _RANKS[before] <= _RANKS[outcome]:
                    outcome, rows = before, counted
                self._earlier[key] = outcome, rows
            counts[outcome] += rows
            if outcome not in _FINE and len(ids := examples.setdefault(outcome, [])) < _EXAMPLES:
                ids.append(
                    text_in(result.old, round.table.roles.get("id")) or round.thread_of(result.old) or ""
                )


def _record_of(export: ExportFolder, database: Database) -> Record:
    record = export.load()
    if record is None:
        raise UsageError(
            "was not migrated from a database; see `migrate DATABASE --table`", str(export.path.parent)
        )
    if record.kind != database.kind:
        raise UsageError(f"was exported from {record.kind}, not {database.kind}", str(export.path.parent))
    return record
