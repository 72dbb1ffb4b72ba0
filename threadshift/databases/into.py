"""Inserts results into another table, in that table's shape, and takes them out again."""

import hashlib
from collections import defaultdict

from msgspec import Raw
from sqlalchemy import Connection

from threadshift.databases.cells import Row, fingerprint, holds, identity, stored, stored_values, value_of
from threadshift.databases.changes import Changes
from threadshift.databases.database import Database, Lock, Refusal, Values
from threadshift.databases.export_folder import Round
from threadshift.databases.in_place import Current, Source
from threadshift.databases.journal import Journal
from threadshift.databases.references import References
from threadshift.databases.results import Result
from threadshift.databases.table import Column, Table
from threadshift.databases.writer import Outcome, Unit
from threadshift.model.errors import UsageError
from threadshift.model.rawjson import EMPTY_LIST, NULL, fields_of, is_list, raw, unwrap
from threadshift.tables.columns import Names, plain_name, resolve

_SPREAD = ("role", "parts", "metadata")


class _Mapping:
    """From the columns of a result's row to those of the target: by role, and then by name."""

    def __init__(self, names: tuple[str, ...], exported: Table, target: Table, tag: str) -> None:
        self._exported, self._target, self._tag = exported, target, raw(tag)
        self._roles: Names = resolve(names, tuple(r for r in exported.roles.items() if r[1] in names))
        self.copied = {
            name: self._roles[role]
            for role, name in target.roles.items()
            if role in self._roles and name not in target.message_columns
        }
        if "messages" in self._roles:  # A thread's id goes by either name.
            for role, other in (("id", "thread_id"), ("thread_id", "id")):
                if role in target.roles and role not in self._roles and other in self._roles:
                    self.copied[target.roles[role]] = self._roles[other]
        held = {self._roles.get(role) for role in (*_SPREAD, "content", "messages", "format")}
        free = {plain_name(name): name for name in names if name not in held}
        for name in target.columns.keys() - target.message_columns - self.copied.keys():
            if plain_name(name) in free:
                self.copied[name] = free[plain_name(name)]
        self.copied = {name: old for name, old in self.copied.items() if not target.columns[name].generated}
        self.left_out = [
            n for n in exported.columns if n in names and n not in {*held, *self.copied.values()}
        ]
        for name, column in target.columns.items():
            if not (column.nullable or column.has_default or name in (*self.copied, *target.message_columns)):
                advice = "give it a default, or the name of a column of the source"
                raise UsageError(f"needs a value for {name}, and the rows have none; {advice}", target.label)

    def _opened(self, row: Row, role: str) -> Raw:
        cell = row.get(self._roles.get(role, role), NULL)
        return cell if cell == raw("") else unwrap(bytes(cell), role)[0]

    def _message(self, row: Row) -> Raw:
        if "parts" not in self._roles:
            return self._opened(row, "messages" if "messages" in self._roles else "content")
        fields = {"role": row[self._roles["role"]], "parts": self._opened(row, "parts")}
        metadata = self._opened(row, "metadata")
        return raw(fields | ({"metadata": metadata} if metadata != NULL else {}))

    def values(self, row: Row) -> tuple[Changes, list[str]]:
        target, message = self._target, self._message(row)
        if (
            is_list(message)
            and "messages" not in target.roles
            and target.roles.keys() & {"role", "thread_id"}
        ):
            raise UsageError(
                "has a row for each message; migrate to a new folder with --shape rows", target.label
            )
        if "messages" in target.roles and not is_list(message):
            raise UsageError(
                "has a row for each thread, and the source has one for each message", target.label
            )
        fields = fields_of(message)
        cells = {"content": message, "messages": message, "format": self._tag, "attachments": EMPTY_LIST}
        cells |= {role: fields.get(role, NULL) for role in _SPREAD}
        if "attachments" in self._roles and (attachments := self._opened(row, "attachments")) != NULL:
            cells["attachments"] = attachments
        if "parts" in target.roles and "parts" not in fields:
            raise UsageError(
                "has role and parts columns, which cannot hold this folder's format", target.label
            )
        values = {
            name: value_of(cells[role], target.columns[name])
            for role, name in target.roles.items()
            if role in cells and (cells[role] != NULL or target.columns[name].nullable)
        }
        for name, old in self.copied.items():
            values[name] = stored(row, self._exported.columns.get(old) or Column(name=old, type=""))
        needs = "parts" in target.roles and "metadata" not in target.roles
        return values, ["metadata"] if needs and fields_of(cells["metadata"]) else []


def _journal_name(text: bytes) -> bytes:
    return hashlib.blake2b(text, digest_size=16).digest()


class Into:
    def __init__(
        self, database: Database, round: Round, journal: Journal, writes: bool, target: Table, tag: str
    ) -> None:
        self._database, self._journal, self._writes, self._tag = database, journal, writes, tag
        self._round, self.table = round, target
        self.triggers, self.touched = database.triggers(target), set[str]()
        self._references = References(database, target)
        self._mappings: dict[tuple[str, ...], _Mapping] = {}
        self._found_by: tuple[str, ...] = ()
        self.source: Source | None = None  # `undo` does without it, since it may have been dropped.

    @property
    def left_out(self) -> list[str]:
        return list(dict.fromkeys(name for mapping in self._mappings.values() for name in mapping.left_out))

    def _mapping(self, row: Row) -> _Mapping:
        if (names := tuple(row)) not in self._mappings:
            mapping = self._mappings[names] = _Mapping(names, self._round.table, self.table, self._tag)
            by_role = tuple(
                self.table.roles[role] for role in ("thread_id", "id") if role in self.table.roles
            )
            has_key = self.table.key and mapping.copied.keys() >= set(self.table.key)
            if not has_key and self.table.roles.get("id") not in mapping.copied:
                raise UsageError(
                    "has no column for a row's id, so a row could be inserted twice", self.table.label
                )
            self._found_by = self.table.key if has_key else tuple(n for n in by_role if n in mapping.copied)
        return self._mappings[names]

    def plan(self, result: Result) -> tuple[list[Changes], list[str]]:
        planned = [self._mapping(row).values(row) for row in result.new]
        return [values for values, _ in planned], [name for _, lacking in planned for name in lacking]

    def _key(self, values: Changes) -> Values:
        return tuple(values[name] for name in self._found_by)

    def _read(self, connection: Connection, rows: list[Changes], lock: Lock) -> Current:
        keys, lock = list(map(self._key, rows)), lock if self._writes else "none"
        found = self._database.read(connection, self.table, self._found_by, keys, lock)
        return {identity(stored_values(row, self.table, self._found_by)): row for row in found}

    def _note(self, row: Row) -> bytes:
        """Names a row as it is now. The journal has it if we left it so."""
        return _journal_name(self.table.label.encode() + fingerprint(row, self.table))

    def _arrival(self, values: Changes) -> bytes:
        """Names a row by its key. The journal has it once the row has been in the table."""
        return _journal_name(repr((self.table.label, identity(self._key(values)))).encode())

    def settle(self, units: list[Unit], outcomes: list[Outcome]) -> None:
        """After the commit, since a row that never arrived must not look like one that the app deleted."""
        pairs = zip(units, outcomes, strict=True)
        there = [unit for unit, outcome in pairs if outcome in (Outcome.APPLIED, Outcome.ALREADY_APPLIED)]
        if self._writes and there:
            self._journal.write((self._arrival(values), b"") for unit in there for values in unit.values)

    def _is_ours(self, row: Row) -> bool:
        return self._journal.read(self._note(row)) is not None

    def _is_there(self, row: Row | None, values: Changes) -> bool:
        message = {name: values[name] for name in self.table.message_columns if name in values}
        return row is not None and holds(row, message, self.table)

    def apply(self, connection: Connection, units: list[Unit]) -> list[Outcome]:
        assert self.source is not None
        present = self._read(connection, [values for unit in units for values in unit.values], "update")
        olds = [row for unit in units for row in (unit.result.old, *unit.result.folded)]
        current = self.source.read(connection, olds, "none")
        outcomes, writes = [], []
        for unit in units:
            pairs = [(present.get(identity(self._key(values))), values) for values in unit.values]
            kept = [(row, v) for row, v in pairs if row or self._journal.read(self._arrival(v)) is None]
            due = [(row, values) for row, values in kept if not self._is_there(row, values)]
            if not due:
                outcomes.append(Outcome.ALREADY_APPLIED if kept else Outcome.DELETED)
            elif objection := self.source.objection(current, unit.result):
                outcomes.append(objection)
            elif any(row is not None and not self._is_ours(row) for row, _ in due):
                outcomes.append(Outcome.CHANGED)
            else:
                outcomes.append(Outcome.APPLIED)
                writes += due
        if self._writes and writes:
            self._write(connection, writes)
        return outcomes

    def _write(self, connection: Connection, writes: list[tuple[Row | None, Changes]]) -> None:
        """A row that is there already is one that an earlier round inserted."""
        statements: defaultdict[tuple[bool, tuple[str, ...]], list[Changes]] = defaultdict(list)
        for row, values in writes:
            statements[row is None, tuple(values)].append(values)
        for (is_new, names), rows in statements.items():
            if is_new:
                self._database.insert(connection, self.table, names, [tuple(r.values()) for r in rows])
            else:
                others = [name for name in names if name not in self._found_by]
                keyed = [(*(values[name] for name in others), *self._key(values)) for values in rows]
                self._database.update(connection, self.table, others, self._found_by, keyed)
        written = self._read(connection, [values for _, values in writes], "none")
        if not all(self._is_there(written.get(identity(self._key(values))), values) for _, values in writes):
            raise Refusal("the table changed what was written")
        self._journal.write((self._note(row), b"") for row in written.values())

    def undo(self, connection: Connection, units: list[Unit]) -> list[Outcome]:
        present = self._read(connection, [values for unit in units for values in unit.values], "delete")
        outcomes, going = [], []
        for index, unit in enumerate(units):
            rows = [row for values in unit.values if (row := present.get(identity(self._key(values))))]
            if rows and all(map(self._is_ours, rows)):
                going += [(index, row) for row in rows]
                outcomes.append(Outcome.RESTORED)
            else:
                outcomes.append(Outcome.CHANGED if rows else Outcome.NOT_APPLIED)
        for index in self._referenced(connection, going):
            outcomes[index] = Outcome.REFERENCED
        if self._writes:
            rows = [row for index, row in reversed(going) if outcomes[index] is Outcome.RESTORED]
            keys = [stored_values(row, self.table, self._found_by) for row in rows]
            self._database.delete(connection, self.table, self._found_by, keys)
            self._journal.remove(self._arrival(values) for unit in units for values in unit.values)
        return outcomes

    def _referenced(self, connection: Connection, going: list[tuple[int, Row]]) -> set[int]:
        """The units to which a row refers that stays. Deleting them could take that row along."""
        table = self.table
        owners = {identity(stored_values(row, table, table.key)): index for index, row in going if table.key}
        needs: defaultdict[int | None, set[int]] = defaultdict(set)
        for index, reference, row in self._references.referring(connection, [r for _, r in going], "none"):
            is_own = reference.table.columns == table.columns and reference.table.name == table.name
            owner = owners.get(identity(stored_values(row, table, table.key))) if is_own else None
            needs[owner].add(going[index][0])
        staying, waiting = set(), list(needs.pop(None, ()))
        while waiting:
            staying.add(unit := waiting.pop())
            waiting += needs.pop(unit, ())
        return staying
