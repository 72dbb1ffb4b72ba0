"""PostgreSQL. Nothing here outlives a transaction, so a pooler may stand in between."""

import os
import re
import struct
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, ClassVar

import psycopg
import sqlalchemy as sa
from msgspec import Raw
from psycopg import pq, sql
from psycopg.adapt import Dumper
from sqlalchemy import Connection

from threadshift.databases.cells import EXACT, MARK, Value, as_plain
from threadshift.databases.database import Database, Lock, Pages, Sink, Trouble, Values, next_page_rows
from threadshift.databases.table import Column, Kind, Table
from threadshift.model.rawjson import encode

_STRETCH_BYTES = 6 << 20
_TID_RANGE_VERSION = (14,)
_TEXT, _TEXT_ARRAY = 25, 1009
_KINDS: dict[str, Kind] = {"json": "json", "jsonb": "jsonb", "jsonb[]": "jsonb[]"}
_KINDS |= {"smallint": "integer", "integer": "integer", "bigint": "integer"}
# Other types are exported as their text, which is what they can be read back from.
_SPELLED_AS_JSON = {"text", "character varying", "boolean", "date", "jsonb[]"}
_SPELLED_AS_JSON |= {"timestamp with time zone", "timestamp without time zone"}
# With row_security off, a policy that would hide rows is an error.
_READ = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
_READ_SETTINGS = "SET LOCAL row_security = off; SET LOCAL synchronize_seqscans = off"
# A transaction that waits for one row holds up writers of the others, so it gives up early.
_WRITE = """SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL row_security = off;
SET LOCAL lock_timeout = '50ms'; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off"""
_BUSY = ("55P03", "40P01", "40001", "57014")
_REFUSED_CLASSES = ("22", "23", "27", "54", "P0")
_FOREIGN_KEY_VIOLATION = "23503"

# A type without its length, since a cast to varchar(n) would cut a value short where assignment refuses it.
_COLUMNS = """
SELECT attname, format_type(CASE typtype WHEN 'd' THEN typbasetype ELSE atttypid END, -1),
    NOT attnotnull, atthasdef OR attidentity <> '', attgenerated <> ''
FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
_PARTS = """
WITH RECURSIVE parts (oid) AS (
    SELECT %s::regclass::oid UNION SELECT inhrelid FROM pg_inherits JOIN parts ON inhparent = parts.oid)"""
_SIZE = f"""{_PARTS}
SELECT max(pg_relation_size(oid)) / current_setting('block_size')::int, sum(pg_table_size(oid))::bigint
FROM parts"""
_TRIGGERS = f"""{_PARTS}
SELECT DISTINCT tgname FROM pg_trigger JOIN parts ON tgrelid = parts.oid
WHERE NOT tgisinternal AND tgenabled IN ('O', 'A') ORDER BY 1"""
_NAMES_OF = """ARRAY(SELECT attname::text FROM unnest({0}key) WITH ORDINALITY AS k (number, place)
    JOIN pg_attribute ON (attrelid, attnum) = ({0}relid, number) ORDER BY place)"""
_FOREIGN_KEYS = f"""{_PARTS}
SELECT nspname, relname, {_NAMES_OF.format("con")}, {_NAMES_OF.format("conf")}
FROM pg_constraint JOIN parts ON confrelid = parts.oid JOIN pg_class ON pg_class.oid = conrelid
JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE contype = 'f' AND conparentid = 0 ORDER BY conname"""
# Renaming a column changes what a row holds under that name, and leaves its mark as it was.
_SERVER = """SELECT concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), current_database(),
    min(attrelid), string_agg(attnum || ' ' || attname, ' ' ORDER BY attnum))
FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0"""

_length = struct.Struct("!i").pack
_NULL = _length(-1)
_VERSION = re.compile(rb'"([0-9]+) (\S+) ')
_XIDS = 1 << 32  # `xmin` holds only the low half of a transaction's id.
_AS_IS = (Raw, bytes)


class _Texts:
    """A text[] parameter. The driver's own arrays cost more for each row than the server's update."""

    def __init__(self, values: Sequence[Value]) -> None:
        self.parts: list[Any] = [struct.pack("!iiiii", 1, None in values, _TEXT, len(values), 1)]
        for value in values:
            if value is None:
                self.parts.append(_NULL)
            else:
                item = value if isinstance(value, _AS_IS) else str(value).encode()
                self.parts += _length(len(item)), item


class _TextsDumper(Dumper):
    format, oid = pq.Format.BINARY, _TEXT_ARRAY

    def dump(self, obj: _Texts) -> bytes:
        return b"".join(obj.parts)


psycopg.adapters.register_dumper(_Texts, _TextsDumper)


def _literal(text: str) -> str:
    return sql.quote(text).replace("%", "%%")


def _concat(parts: list[str]) -> str:
    """A function takes at most 100 arguments."""
    rest = [_concat(parts[99:])] if parts[99:] else []
    return f"concat({', '.join(parts[:99] + rest)})"


class Postgres(Database):
    kind = "postgresql"
    writers = 3
    insert_clause = "OVERRIDING SYSTEM VALUE"
    index_clause = "CONCURRENTLY "
    # FOR UPDATE would hold up inserts into tables that refer to this one.
    lock_clauses: ClassVar[dict[Lock, str]] = {"update": "FOR NO KEY UPDATE", "delete": "FOR UPDATE"}

    def __init__(self, url: sa.URL) -> None:
        options = {"prepare_threshold": None, "client_encoding": "utf8"}
        engine = sa.create_engine(
            url.set(drivername="postgresql+psycopg"), connect_args=options, use_native_hstore=False
        )
        super().__init__(engine)

    def _regclass(self, table: Table) -> str:
        return self.name_of(table) % ()

    def _begin(self, connection: Connection, writes: bool) -> None:
        connection.exec_driver_sql(_WRITE if writes else f"{_READ}; {_READ_SETTINGS}")

    def _columns(self, table: Table) -> list[Column]:
        return [
            Column(
                name=name,
                type=type_name,
                kind=_KINDS.get(type_name, "other"),
                nullable=nullable,
                has_default=has_default,
                generated=generated,
            )
            for name, type_name, nullable, has_default, generated in self.query(
                _COLUMNS, self._regclass(table)
            )
        ]

    def _foreign_keys(self, table: Table) -> list[tuple[str | None, str, Sequence[str], Sequence[str]]]:
        return list(self.query(_FOREIGN_KEYS, self._regclass(table)))

    def triggers(self, table: Table) -> list[str]:
        return [name for (name,) in self.query(_TRIGGERS, self._regclass(table))]

    def server(self, table: Table) -> str:
        return str(self.query(_SERVER, self._regclass(table))[0][0])

    def transaction_id(self, connection: Connection) -> int | None:
        return connection.exec_driver_sql("SELECT txid_current_if_assigned()").scalar()

    def oldest_distinct_transaction(self) -> int:
        return int(self.query("SELECT txid_snapshot_xmax(txid_current_snapshot())")[0][0]) - _XIDS // 2

    def written_in(self, marks: list[Raw], transactions: Sequence[int]) -> list[bool]:
        xids = {b"%d" % (each % _XIDS) for each in transactions}
        return [xmin in xids for xmin, _ in _VERSION.findall(b"".join(marks))]

    def trouble(self, error: Any) -> Trouble | None:
        state = error.sqlstate or ("22021" if isinstance(error, psycopg.DataError) else "")
        if state in _BUSY:
            return Trouble("busy", "", may_pass=True)
        if not state.startswith(_REFUSED_CLASSES):
            return None
        names = (type(error).__name__, error.diag.constraint_name, error.diag.column_name)
        return Trouble("refused", " ".join(filter(None, names)), state == _FOREIGN_KEY_VIOLATION)

    def _cell(self, column: Column) -> tuple[str, str | None]:
        """A column as JSON text, and the condition under which that is not exactly what it holds."""
        name = self.quote(column.name)
        text = f"{name}::text"
        if column.kind == "jsonb":
            return text, f"pg_column_size({name}) < 32 AND {text} = 'null'" if column.nullable else None
        if column.kind == "json":  # It may hold half a surrogate pair, which is mended as it is read.
            marks = (f"strpos({text}, {mark}) > 0" for mark in (r"E'\n'", r"E'\\ud'", r"E'\\uD'"))
            inexact = rf"{' OR '.join(marks)} OR {text} = 'null' OR {text} <> btrim({text}, E' \t\r')"
            return rf"replace({text}, E'\n', ' ')", inexact
        if column.kind == "integer":
            return text, None
        is_plain = column.type in _SPELLED_AS_JSON
        return f"to_json({name if is_plain else text})::text", None

    def _selected(self, table: Table) -> str:
        """The server spells the whole line. This is a fifth quicker than row_to_json."""
        parts, conditions, exact = [], [], []
        for index, column in enumerate(table.columns.values()):
            cell, inexact = self._cell(column)
            key = encode(column.name).decode()
            parts += [_literal(f"{',' if index else '{'}{key}:"), f"coalesce({cell}, 'null')"]
            if inexact:
                conditions.append(f"({inexact})")
                value = f"to_json({self.quote(column.name)}::text)"
                exact.append(f"CASE WHEN {inexact} THEN concat({_literal(key + ':')}, {value}) END")
        if exact:
            cells = f"""concat(',"{EXACT}":{{', concat_ws(',', {", ".join(exact)}), '}}')"""
            parts.append(f"CASE WHEN {' OR '.join(conditions)} THEN {cells} END")
        return _concat([*parts, f"""',"{MARK}":"'""", "xmin", "' '", "ctid", "' '", "tableoid", "' '"])

    def _lines(self, rows: Sequence[Any], table: Table, first: int = 0) -> list[bytes]:
        return [line.encode() for (line,) in rows]

    def _parameters(self, values: Sequence[Value]) -> Values:
        """Text is sent without a type, and the server reads it as the column's."""
        return tuple([None if value is None else str(as_plain(value)) for value in values])

    def scan(self, table: Table, sink: Sink) -> None:
        """Two connections share one snapshot, and take stretches of pages in turn."""
        with ThreadPoolExecutor(1) as helper, self.transaction() as connection:
            stretches = self._stretches(connection, table)
            waiting = iter(list(enumerate(stretches)))

            def work(connection: Connection) -> None:
                try:
                    for number, where in waiting:
                        sink(number, self._pages(connection, table, where))
                finally:
                    list(waiting)  # A failure stops the other connection too.

            def assist(snapshot: str) -> None:
                # The first connection does it all if the server, or a pooler, has no room for another.
                with suppress(_NoRoom), self._joined(snapshot) as second:
                    work(second)

            assisting = None
            if stretches[1:] and (os.process_cpu_count() or 1) > 1:
                snapshot = connection.exec_driver_sql("SELECT pg_export_snapshot()").scalar_one()
                assisting = helper.submit(assist, snapshot)
            work(connection)
        if assisting:
            assisting.result()

    def _joined(self, snapshot: str) -> Connection:
        connection = None
        try:
            connection = self.engine.connect()
            connection.exec_driver_sql(
                f"{_READ}; SET TRANSACTION SNAPSHOT {_literal(snapshot)}; {_READ_SETTINGS}"
            )
        except sa.exc.DBAPIError:
            if connection:
                connection.close()
            raise _NoRoom from None
        return connection

    def _stretches(self, connection: Connection, table: Table) -> list[str]:
        pages, size = connection.exec_driver_sql(_SIZE, (self._regclass(table),)).one()
        if not pages or (self.engine.dialect.server_version_info or ()) < _TID_RANGE_VERSION:
            return ["true"]
        step = max(1, pages * _STRETCH_BYTES // size)
        starts = range(0, pages, step)
        ends = [f" AND ctid < '({page},0)'" for page in starts[1:]]
        return [f"ctid >= '({page},0)'{end}" for page, end in zip(starts, [*ends, ""], strict=True)]

    def _pages(self, connection: Connection, table: Table, where: str) -> Pages:
        select = f"SELECT {self._selected(table)} FROM {self.name_of(table)} WHERE {where}"
        connection.exec_driver_sql(f"DECLARE threadshift_export NO SCROLL CURSOR FOR {select}")
        driver: Any = connection.connection.driver_connection
        rows = 32
        while (result := driver.execute(f"FETCH {rows} FROM threadshift_export").pgresult).ntuples:
            yield (page := [result.get_value(index, 0) for index in range(result.ntuples)])
            rows = next_page_rows(page)
        connection.exec_driver_sql("CLOSE threadshift_export")

    def _update_from_arrays(self, table: Table, names: Sequence[str], by: Sequence[str], extra: int) -> str:
        def pairs(columns: Sequence[str], first: int, prefix: str) -> Iterator[str]:
            for index, name in enumerate(columns, first):
                type_name = table.columns[name].type.replace("%", "%%")
                yield f"{prefix}{self.quote(name)} = new.c{index}::{type_name}"

        count = len(names) + len(by) + extra
        arrays, aliases = ", ".join(["%b"] * count), ", ".join(f"c{index}" for index in range(count))
        return (
            f"UPDATE {self.name_of(table)} AS old SET {', '.join(pairs(names, 0, ''))} "
            f"FROM unnest({arrays}) WITH ORDINALITY AS new ({aliases}, place) "
            f"WHERE {' AND '.join(pairs(by, len(names), 'old.'))}"
        )

    def update(
        self,
        connection: Connection,
        table: Table,
        names: Sequence[str],
        by: Sequence[str],
        rows: list[Values],
    ) -> None:
        if rows:
            arrays = tuple(map(_Texts, zip(*rows, strict=True)))
            connection.exec_driver_sql(self._update_from_arrays(table, names, by, 0), arrays)

    def update_marked(
        self,
        connection: Connection,
        table: Table,
        names: Sequence[str],
        columns: list[Sequence[Value]],
        marks: list[Raw],
    ) -> list[int]:
        """Any write to a row gives it a new `xmin` and `ctid`, so the old content need not be read."""
        first = len(names) + len(table.key)
        update = self._update_from_arrays(table, names, table.key, 2)
        guard = f"old.xmin = new.c{first}::xid AND old.ctid = new.c{first + 1}::tid"
        versions = zip(*_VERSION.findall(b"".join(marks)), strict=True)
        return self._missed(connection, f"{update} AND {guard}", [*columns, *versions])

    def update_written(
        self,
        connection: Connection,
        table: Table,
        names: Sequence[str],
        columns: list[Sequence[Value]],
        transactions: Sequence[int],
    ) -> list[int]:
        update = self._update_from_arrays(table, names, table.key, 0)
        xids = ",".join(str(each % _XIDS) for each in transactions)
        return self._missed(connection, f"{update} AND old.xmin = ANY('{{{xids}}}'::xid[])", columns)

    def _missed(self, connection: Connection, update: str, columns: list[Sequence[Value]]) -> list[int]:
        """Runs an update from arrays, and returns the indexes of the rows that it did not write."""
        count = len(columns[0])
        statement = (
            f"WITH done AS ({update} RETURNING new.place) "
            f"SELECT CASE WHEN count(*) < {count} THEN coalesce(array_agg(place), '{{}}') END FROM done"
        )
        done = connection.exec_driver_sql(statement, tuple(map(_Texts, columns))).scalar_one()
        return [] if done is None else sorted(set(range(count)) - {place - 1 for place in done})


class _NoRoom(Exception):
    pass
