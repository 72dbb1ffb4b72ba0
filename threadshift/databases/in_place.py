"""Writes results over the rows that they came from, and puts the old rows back."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from sqlalchemy import Connection

from threadshift.databases.cells import (
    EXACT,
    MARK,
    Row,
    Value,
    holds,
    key_of,
    stored,
    stored_column,
    stored_values,
    text_in,
)
from threadshift.databases.changes import Changes, Differ
from threadshift.databases.database import Database, Lock, Refusal, Values
from threadshift.databases.export_folder import Round
from threadshift.databases.journal import Journal
from threadshift.databases.references import References, decode_moves, encode_moves
from threadshift.databases.results import Result
from threadshift.databases.transactions import OwnTransactions
from threadshift.databases.writer import Outcome, Unit, Write
from threadshift.model.errors import UsageError
from threadshift.model.rawjson import NULL
from threadshift.tables.rows import take

Current = dict[tuple[str, ...], Row]
# Writes these columns of some rows without reading them, and returns the indexes of those that it left.
_Unread = Callable[[tuple[str, ...], list[Unit]], Sequence[int]]


class Source:
    """The table that a round was exported from, as it is now."""

    def __init__(self, database: Database, round: Round) -> None:
        exported = round.table
        self._database, self.exported = database, exported
        name = exported.label if exported.schema else exported.name
        self.table = database.find(name, tuple(exported.roles.items()))
        if lost := [n for n in (*exported.key, *exported.message_columns) if n not in self.table.columns]:
            raise UsageError(f"no longer has the column {lost[0]}", exported.label)
        if self.table.key != exported.key:
            raise UsageError("has another primary key than when it was exported", exported.label)
        # A parent id is changed by the fold that calls for it, so it tells nothing about the row.
        parent = exported.roles.get("parent_id")
        self._compared = [name for name in exported.columns if name in self.table.columns and name != parent]

    def key_values(self, row: Row) -> Values:
        return stored_values(row, self.table, self.table.key)

    def read(self, connection: Connection, rows: list[Row], lock: Lock) -> Current:
        keys = list(map(self.key_values, rows))
        found = self._database.read(connection, self.table, self.table.key, keys, lock)
        return {key_of(row, self.table): row for row in found}

    def now(self, current: Current, row: Row) -> Row | None:
        return current.get(key_of(row, self.table))

    def differing(self, row: Row, other: Row) -> list[str]:
        if EXACT in row or EXACT in other:
            columns = (self.table.columns[name] for name in self._compared)
            return [column.name for column in columns if stored(row, column) != stored(other, column)]
        return [name for name in self._compared if row.get(name) != other.get(name)]

    def objection(self, current: Current, result: Result) -> Outcome | None:
        """Why the result no longer stands for its rows."""
        for old in (result.old, *result.folded):
            if (row := self.now(current, old)) is None:
                return Outcome.DELETED if old is result.old else Outcome.CHANGED
            if self.differing(row, old):
                return Outcome.CHANGED
        return None


class InPlace:
    def __init__(
        self,
        database: Database,
        round: Round,
        journal: Journal,
        writes: bool,
        announce: Callable[[str], None],
    ) -> None:
        self._announce = announce
        self._database, self._journal, self._writes = database, journal, writes
        self._source = source = Source(database, round)
        self.table, self._differ = source.table, Differ(source.exported, source.table)
        self._holder = round.table.holder
        self.triggers = database.triggers(self.table)
        self.touched: set[str] = set()  # Columns that a trigger changed.
        self.transactions = OwnTransactions(database, self.table, journal)
        self._trusts_marks = (
            writes
            and not self.triggers
            and round.server is not None
            and round.server == database.server(self.table)
            and round.table.columns == self.table.columns
        )

    @cached_property
    def _references(self) -> References:
        references = References(self._database, self.table)
        for statement in references.missing_indexes():
            self._announce(f"Deleting folded rows is slow in a large table without: {statement}")
        return references

    def plan(self, result: Result) -> tuple[list[Changes], list[str]]:
        """Returns what to write, and the columns that the table lacks for it."""
        if len(result.new) > 1 or self._holder not in result.new[0]:
            raise UsageError("this folder has a row for each message, and the table has threads; pass --into")
        changes, lacking = self._differ.changes(result)
        if result.folded:
            _ = self._references  # Read now, before any row is locked.
        return [changes] if changes or result.folded else [], lacking

    def _read(self, connection: Connection, units: list[Unit]) -> Current:
        staying, going = [u.result.old for u in units], [row for u in units for row in u.result.folded]
        current = self._source.read(connection, staying, "update" if self._writes else "none")
        return current | self._source.read(connection, going, "delete" if self._writes else "none")

    def _is_written(self, current: Current, unit: Unit) -> bool:
        old, now = unit.result.old, self._source.now
        kept = {name: stored(old, self.table.columns[name]) for name in self._source.exported.message_columns}
        return (
            (row := now(current, old)) is not None
            and holds(row, kept | unit.values[0], self.table)
            and not any(now(current, folded) for folded in unit.result.folded)
        )

    def apply(self, connection: Connection, units: list[Unit]) -> list[Outcome]:
        def by_marks(names: tuple[str, ...], some: list[Unit]) -> list[int]:
            olds = [unit.result.old for unit in some]
            values: list[Sequence[Value]] = [[unit.values[0][name] for unit in some] for name in names]
            columns, marks = values + self._stored(olds, self.table.key), [old[MARK] for old in olds]
            return self._database.update_marked(connection, self.table, names, columns, marks)

        outcomes = self._write(connection, units, Outcome.APPLIED, by_marks, self._apply_by_comparing)
        # A fold also writes the rows that referred to it, which may not hold their results.
        if self._trusts_marks and not any(unit.result.folded for unit in units):
            self.transactions.add(connection, (unit.result.old for unit in units))
        return outcomes

    def _stored(self, rows: list[Row], names: Sequence[str]) -> list[Sequence[Value]]:
        return [stored_column(rows, self.table.columns[name]) for name in names]

    def _write(
        self, connection: Connection, units: list[Unit], done: Outcome, unread: _Unread, by_comparing: Write
    ) -> list[Outcome]:
        """Only the rows that `unread` cannot vouch for are read and compared."""
        by_columns: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
        for index, unit in enumerate(units):
            may_go_unread = self._trusts_marks and not unit.result.folded
            by_columns[tuple(unit.values[0]) if may_go_unread else ()].append(index)
        doubtful, outcomes = by_columns.pop((), []), [done] * len(units)
        for names, indexes in by_columns.items():
            doubtful += take(indexes, unread(names, take(units, indexes)))
        if doubtful:
            for index, outcome in zip(doubtful, by_comparing(connection, take(units, doubtful)), strict=True):
                outcomes[index] = outcome
        return outcomes

    def _judge(self, current: Current, unit: Unit) -> Outcome:
        objection, old = self._source.objection(current, unit.result), unit.result.old
        if objection is None:
            row = self._source.now(current, old) or {}
            # A column that was added since the export may have been filled since.
            if all(name in old or self._is_blank(row, name) for name in unit.values[0]):
                return Outcome.APPLIED
        return Outcome.ALREADY_APPLIED if self._is_written(current, unit) else objection or Outcome.CHANGED

    @staticmethod
    def _is_blank(row: Row, name: str) -> bool:
        return row.get(name, NULL) == NULL

    def _apply_by_comparing(self, connection: Connection, units: list[Unit]) -> list[Outcome]:
        current = self._read(connection, units)
        outcomes = [self._judge(current, unit) for unit in units]
        folding = [i for i, unit in enumerate(units) if unit.result.folded and outcomes[i] is Outcome.APPLIED]
        notes, moves = [], []
        if folding:
            results = [units[index].result for index in folding]
            found = self._references.moves(connection, results, "update" if self._writes else "none")
            for index, planned in zip(folding, found, strict=True):
                if planned is None:
                    outcomes[index] = Outcome.REFERENCED
                else:
                    notes.append((bytes(units[index].result.old[MARK]), encode_moves(planned)))
                    moves += planned
        due = [unit for unit, outcome in zip(units, outcomes, strict=True) if outcome is Outcome.APPLIED]
        if self._writes:
            self._update(connection, [(unit.result.old, unit.values[0]) for unit in due], current)
            if notes:
                self._references.make(connection, moves)
                going = [self._source.key_values(row) for unit in due for row in unit.result.folded]
                self._database.delete(connection, self.table, self.table.key, going)
                self._journal.write(notes)
        return outcomes

    def _update(self, connection: Connection, writes: list[tuple[Row, Changes]], current: Current) -> None:
        statements: defaultdict[tuple[str, ...], list[Values]] = defaultdict(list)
        for old, values in writes:
            if values:
                statements[tuple(values)].append((*values.values(), *self._source.key_values(old)))
        for names, rows in statements.items():
            self._database.update(connection, self.table, names, self.table.key, rows)
        if self.triggers:
            after = self._source.read(connection, [old for old, _ in writes], "none")
            for old, values in writes:
                before, row = self._source.now(current, old) or {}, self._source.now(after, old)
                if row is None or not holds(row, values, self.table):
                    raise Refusal("a trigger changed what was written")
                others = (name for name in self._source.differing(before, row) if name not in values)
                self.touched.update(name for name in others if not self.table.columns[name].generated)

    def undo(self, connection: Connection, units: list[Unit]) -> list[Outcome]:
        def by_writer(names: tuple[str, ...], some: list[Unit]) -> Sequence[int]:
            olds = [unit.result.old for unit in some]
            if not (ours := self.transactions.of(olds)):
                return range(len(some))
            columns = self._stored(olds, (*names, *self.table.key))
            return self._database.update_written(connection, self.table, names, columns, ours)

        return self._write(connection, units, Outcome.RESTORED, by_writer, self._undo_by_comparing)

    def _undo_by_comparing(self, connection: Connection, units: list[Unit]) -> list[Outcome]:
        current = self._read(connection, units)
        outcomes = [self._judge_undo(current, unit) for unit in units]
        due = [unit for unit, outcome in zip(units, outcomes, strict=True) if outcome is Outcome.RESTORED]
        if self._writes:
            self._update(connection, [(unit.result.old, self._old_values(unit)) for unit in due], current)
            if folded := [unit for unit in due if unit.result.folded]:
                self._insert(connection, [row for unit in folded for row in unit.result.folded])
                notes = (self._journal.read(bytes(unit.result.old[MARK])) for unit in folded)
                moves = [move for note in notes for move in decode_moves(note or b"")]
                self._references.make(connection, moves, back=True)
        return outcomes

    def _old_values(self, unit: Unit) -> Changes:
        return {name: stored(unit.result.old, self.table.columns[name]) for name in unit.values[0]}

    def _judge_undo(self, current: Current, unit: Unit) -> Outcome:
        result = unit.result
        if (row := self._source.now(current, result.old)) is None:
            return Outcome.DELETED
        if self._is_written(current, unit) and (
            not result.folded or self._journal.read(bytes(result.old[MARK])) is not None
        ):
            return Outcome.RESTORED
        return Outcome.NOT_APPLIED if holds(row, self._old_values(unit), self.table) else Outcome.CHANGED

    def _insert(self, connection: Connection, rows: list[Row]) -> None:
        """Parents go first, for a foreign key's sake."""
        columns, roles = self.table.columns, self._source.exported.roles
        names = [n for n in self._source.exported.columns if n in columns and not columns[n].generated]
        indexes = {text_in(row, roles["id"]): index for index, row in enumerate(rows)}
        parents = {
            index: [indexes[parent]] if (parent := text_in(row, roles.get("parent_id"))) in indexes else []
            for index, row in enumerate(rows)
        }
        try:
            order = list(TopologicalSorter(parents).static_order())
        except CycleError:
            order = list(parents)
        values = [stored_values(rows[index], self.table, names) for index in order]
        self._database.insert(connection, self.table, names, values)
