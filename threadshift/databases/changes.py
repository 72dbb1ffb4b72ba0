"""What must be written to a row so that it holds its result."""

from contextlib import suppress

import msgspec
from msgspec import Raw

from threadshift.databases.cells import EXACT, Row, Value, stored, value_of
from threadshift.databases.results import Result
from threadshift.databases.table import Column, Table
from threadshift.model.rawjson import NULL, compact, is_text, unwrap
from threadshift.tables.shapes.role_column import STORED_AS_TEXT

Changes = dict[str, Value]


def _compact(text: str | bytes | Raw) -> bytes:
    return compact(text.encode() if isinstance(text, str) else text)


def _spaced_alike(before: Value, after: Value) -> bool:
    """Whether two values differ at most in the spaces of their JSON."""
    if before == after:
        return True
    if isinstance(before, str | bytes) and isinstance(after, str | bytes | Raw):
        with suppress(msgspec.DecodeError, RecursionError):
            return _compact(before) == _compact(after)
    return False


class Differ:
    """`exported` is the table as a round read it, and `table` as it is now."""

    def __init__(self, exported: Table, table: Table) -> None:
        self._table, self._tag = table, exported.roles.get("format")
        self._columns = [table.columns[name] for name in exported.message_columns]
        content = exported.roles.get("content") if "role" in exported.roles else None
        self._beside_role = content if content and table.columns[content].kind != "other" else None

    def _value(self, old: Row, cell: Raw, column: Column) -> Value:
        if column.name == self._beside_role and is_text(cell) and not STORED_AS_TEXT.match(old[column.name]):
            # In a file of plain texts the job cannot tell that the column is for JSON, and gives JSON text.
            cell = unwrap(bytes(cell), column.name)[0]
        if EXACT in old and isinstance(stored(old, column), bytes):
            return str(value_of(cell, column)).encode()
        return cell if column.kind in ("json", "jsonb") and cell != NULL else value_of(cell, column)

    def changes(self, result: Result) -> tuple[Changes, list[str]]:
        """Returns the new values, and the columns that the table would need for the rest."""
        old, new = result.old, result.new[0]
        changes = {
            column.name: self._value(old, cell, column)
            for column in self._columns
            if (cell := new.get(column.name, NULL)) != old[column.name]
        }
        if changes and self._tag not in changes:
            changes = {
                name: value
                for name, value in changes.items()
                if not _spaced_alike(stored(old, self._table.columns[name]), value)
            }
        lacking = []
        if len(new) > len(old):
            for name in (name for name in new if name not in old and new[name] != NULL):
                if found := self._table.column_like(name):
                    changes[found] = value_of(new[name], self._table.columns[found])
                else:
                    lacking.append(name)
        return changes, lacking
