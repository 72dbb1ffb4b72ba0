"""What export, apply and undo need from a database, in the SQL that all three kinds share."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import batched, chain
from typing import Any, ClassVar, Literal

import sqlalchemy as sa
from msgspec import Raw, Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from threadshift.databases.cells import MARK, Row, Value, as_plain, read_row, spell
from threadshift.databases.table import Column, Kind, Reference, Table, roles_of
from threadshift.model.errors import UsageError
from threadshift.model.rawjson import encode
from threadshift.tables.columns import Overrides

Values = tuple[Value, ...]
Lock = Literal["none", "update", "delete"]
# Lines that stop inside the text of their mark, so that the export can add the file's name.
Pages = Iterator[list[bytes]]
# Takes one numbered stretch of the table. It may be called from several threads.
Sink = Callable[[int, Pages], None]

_KEYS_PER_QUERY = 250
_PAGE_BYTES = 2 << 20
_MOST_PAGE_ROWS = 2000


class Trouble(Struct, frozen=True):
    """An error that is the fault of some rows. It names no value."""

    outcome: Literal["busy", "refused", "referenced"]
    reason: str
    may_pass: bool = False  # A later try may succeed.


class Refusal(Exception):
    def __init__(self, reason: str) -> None:
        self.trouble = Trouble("refused", reason)


def next_page_rows(page: list[bytes]) -> int:
    return max(1, min(_MOST_PAGE_ROWS, 4 * len(page), _PAGE_BYTES * len(page) // sum(map(len, page))))


class Database(ABC):
    kind: ClassVar[str]
    writers: ClassVar[int] = 2
    insert_clause: ClassVar[str] = ""
    index_clause: ClassVar[str] = ""
    lock_clauses: ClassVar[dict[Lock, str]] = {}

    def __init__(self, engine: sa.Engine) -> None:
        self.engine = engine
        self._parameter = "?" if engine.dialect.paramstyle == "qmark" else "%s"

    @abstractmethod
    def scan(self, table: Table, sink: Sink) -> None:
        """Reads every row, without holding up a writer."""

    @abstractmethod
    def trouble(self, error: Any) -> Trouble | None:
        """Judges a driver's error. None means that the command cannot go on."""

    @abstractmethod
    def triggers(self, table: Table) -> list[str]: ...

    @abstractmethod
    def _foreign_keys(self, table: Table) -> list[tuple[str | None, str, Sequence[str], Sequence[str]]]:
        """The schema, table, columns and referred columns of each key that points at `table`."""

    @abstractmethod
    def _begin(self, connection: Connection, writes: bool) -> None: ...

    def server(self, table: Table) -> str | None:
        """Names the server and table within which marks can stand in for comparing rows."""
        return None

    def transaction_id(self, connection: Connection) -> int | None:
        """None unless the transaction has written, and marks name a row's last writer."""
        return None

    def oldest_distinct_transaction(self) -> int:
        """In a mark, an older one could be taken for a later one."""
        return 0

    def written_in(self, marks: list[Raw], transactions: Sequence[int]) -> list[bool]:
        """Whether one of the transactions was the last to write each of these rows."""
        return [False] * len(marks)

    def check_writable(self, table: Table) -> None:
        return None

    @contextmanager
    def transaction(self, writes: bool = False) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            self._begin(connection, writes)
            yield connection

    def query(self, sql: str, *parameters: object) -> Sequence[Any]:
        with self.engine.connect() as connection:
            return connection.exec_driver_sql(sql, parameters).all()

    def quote(self, name: str) -> str:
        """Doubles `%` too, for drivers that read it as a parameter."""
        return self.engine.dialect.identifier_preparer.quote_identifier(name)

    def name_of(self, table: Table) -> str:
        return ".".join(self.quote(part) for part in (table.schema, table.name) if part)

    def add_column(self, table: Table, name: str) -> str:
        """The statement that adds a column for JSON, of the type that holds the messages."""
        holder = table.columns[table.holder or ""]
        sql = f"ALTER TABLE {self.name_of(table)} ADD COLUMN {self.quote(name)} "
        return f"{self._printed(sql)}{holder.type};"

    def find(self, name: str | None, overrides: Overrides) -> Table:
        """Without a name, the only table that holds messages."""
        inspector = sa.inspect(self.engine)
        names, schema = inspector.get_table_names(), None
        if name is None:
            return self._only_table(names, overrides)
        if name not in names and "." in name and name.partition(".")[0] in inspector.get_schema_names():
            schema, _, name = name.partition(".")
            names = inspector.get_table_names(schema)
        alike = [name] if name in names else [other for other in names if other.lower() == name.lower()]
        if len(alike) != 1:
            raise UsageError(f"there is no table {name}; the tables are {', '.join(names[:40]) or 'none'}")
        return self.describe(schema, alike[0], overrides)

    def _only_table(self, names: list[str], overrides: Overrides) -> Table:
        found = [table for name in names if (table := self.describe(None, name, overrides)).holder]
        if len(found) != 1:
            listed = ", ".join([table.name for table in found] or names[:40]) or "none"
            raise UsageError(f"name the table of messages with --table; it could be one of: {listed}")
        return found[0]

    def describe(self, schema: str | None, name: str, overrides: Overrides = ()) -> Table:
        inspector = sa.inspect(self.engine)
        # SQLAlchemy warns of types that it does not know.
        with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):
            table = Table(schema=schema, name=name, columns={}, key=())
            columns = {column.name: column for column in self._columns(table)}
            key = inspector.get_pk_constraint(name, schema)["constrained_columns"]
            if not key:
                unique = (found["column_names"] for found in inspector.get_unique_constraints(name, schema))
                key = next((names for names in unique if not any(columns[n].nullable for n in names)), [])
        return replace(table, columns=columns, key=tuple(key), roles=roles_of(columns, overrides))

    @abstractmethod
    def _columns(self, table: Table) -> list[Column]: ...

    def references(self, table: Table) -> list[Reference]:
        return [
            Reference(table=self.describe(schema, name), columns=tuple(columns), referred=tuple(referred))
            for schema, name, columns, referred in self._foreign_keys(table)
        ]

    def missing_index(self, reference: Reference) -> str | None:
        """The statement that adds an index for a foreign key, if none starts with one of its columns."""
        table, inspector = reference.table, sa.inspect(self.engine)
        with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):
            found: list[Any] = [*inspector.get_indexes(table.name, table.schema)]
            found += inspector.get_unique_constraints(table.name, table.schema)
        indexes = [index["column_names"] for index in found]
        if any(names and names[0] in reference.columns for names in (table.key, *indexes)):
            return None
        name = self.quote("_".join((table.name, *reference.columns)))
        columns = ", ".join(map(self.quote, reference.columns))
        return self._printed(f"CREATE INDEX {self.index_clause}{name} ON {self.name_of(table)} ({columns});")

    def _printed(self, sql: str) -> str:
        return sql if self._parameter == "?" else sql % ()

    def _selected(self, table: Table) -> str:
        return ", ".join(map(self.quote, table.columns))

    def _lines(self, rows: Sequence[Any], table: Table, first: int = 0) -> list[bytes]:
        return [
            encode(spell(values, table) | {MARK: f"{number} "})[:-2]
            for number, values in enumerate(rows, first)
        ]

    def first_lines(self, table: Table, count: int) -> list[bytes]:
        with self.transaction() as connection:
            sql = f"SELECT {self._selected(table)} FROM {self.name_of(table)} LIMIT {count}"
            return self._lines(connection.exec_driver_sql(sql).all(), table)

    def _parameters(self, values: Sequence[Value]) -> Values:
        return tuple(map(as_plain, values))

    def _equal(self, names: Sequence[str], joint: str = " AND ") -> str:
        return joint.join(f"{self.quote(name)} = {self._parameter}" for name in names)

    def read(
        self, connection: Connection, table: Table, names: Sequence[str], wanted: list[Values], lock: Lock
    ) -> list[Row]:
        """The rows in which these columns hold any of the wanted values, spelled as the export does."""
        rows: list[Row] = []
        for some in batched(wanted, _KEYS_PER_QUERY, strict=False):
            if len(names) == 1:
                where = f"{self.quote(names[0])} IN ({', '.join([self._parameter] * len(some))})"
            else:
                where = " OR ".join([f"({self._equal(names)})"] * len(some))
            sql = f"SELECT {self._selected(table)} FROM {self.name_of(table)} WHERE {where}"
            found = connection.exec_driver_sql(
                f"{sql} {self.lock_clauses.get(lock, '')}", self._parameters(list(chain(*some)))
            )
            rows += [read_row(line + b'"}') for line in self._lines(found.all(), table)]
        return rows

    def _each(self, connection: Connection, sql: str, rows: list[Values]) -> None:
        if rows:
            connection.exec_driver_sql(sql, list(map(self._parameters, rows)))

    def update(
        self,
        connection: Connection,
        table: Table,
        names: Sequence[str],
        by: Sequence[str],
        rows: list[Values],
    ) -> None:
        """Each row has the new values of `names`, and then the values of `by` that find it."""
        stamped = (name for name, column in table.columns.items() if column.stamped and name not in names)
        kept = "".join(f", {name} = {name}" for name in map(self.quote, stamped))
        sql = f"UPDATE {self.name_of(table)} SET {self._equal(names, ', ')}{kept} WHERE {self._equal(by)}"
        self._each(connection, sql, rows)

    def update_marked(
        self,
        connection: Connection,
        table: Table,
        names: Sequence[str],
        columns: list[Sequence[Value]],
        marks: list[Raw],
    ) -> list[int]:
        """Updates the rows that are still at their marks, and returns the indexes of the others.

        `columns` holds the values of `names`, and then those of the key.
        """
        return list(range(len(marks)))

    def update_written(
        self,
        connection: Connection,
        table: Table,
        names: Sequence[str],
        columns: list[Sequence[Value]],
        transactions: Sequence[int],
    ) -> list[int]:
        """Like `update_marked`, for the rows that one of the transactions was the last to write."""
        return list(range(len(columns[0])))

    def insert(self, connection: Connection, table: Table, names: Sequence[str], rows: list[Values]) -> None:
        listed, values = ", ".join(map(self.quote, names)), ", ".join([self._parameter] * len(names))
        sql = f"INSERT INTO {self.name_of(table)} ({listed}) {self.insert_clause} VALUES ({values})"
        self._each(connection, sql, rows)

    def delete(self, connection: Connection, table: Table, by: Sequence[str], rows: list[Values]) -> None:
        self._each(connection, f"DELETE FROM {self.name_of(table)} WHERE {self._equal(by)}", rows)


def kind_of_type(name: str, json: Kind) -> Kind:
    name = name.lower()
    return json if name in ("json", "jsonb") else "integer" if name.endswith(("int", "integer")) else "other"
