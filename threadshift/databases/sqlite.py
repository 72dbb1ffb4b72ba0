"""SQLite, where one writer holds up all others, and a long reader may too."""

import os
import sqlite3
import time
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from threadshift.databases.database import Database, Pages, Sink, Trouble, kind_of_type, next_page_rows
from threadshift.databases.table import Column, Table
from threadshift.model.errors import UsageError

_WAIT_SECONDS = 30
_TURN_SECONDS = 0.3
_PAUSE_SECONDS = 0.12  # A waiting writer tries again at least every 0.1 s.

_COLUMNS = 'SELECT name, type, "notnull", dflt_value, pk, hidden FROM pragma_table_xinfo(?)'
_FOREIGN_KEYS = """
SELECT m.name, k.id, k."from", k."to" FROM sqlite_master AS m, pragma_foreign_key_list(m.name) AS k
WHERE m.type = 'table' AND k."table" = ? COLLATE NOCASE ORDER BY m.name, k.id, k.seq"""
_TRIGGERS = "SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE"


def _text_or_bytes(data: bytes) -> str | bytes:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


class Sqlite(Database):
    kind = "sqlite"
    writers = 1

    def __init__(self, path: str, writes: bool) -> None:
        if not os.path.isfile(path):
            raise UsageError("no such file", path)
        address = f"{Path(path).absolute().as_uri()}?mode={'rw' if writes else 'ro'}"

        def connect() -> sqlite3.Connection:
            connection = sqlite3.connect(
                address, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
            )
            connection.text_factory = _text_or_bytes
            connection.execute("PRAGMA foreign_keys = ON")
            return connection

        super().__init__(sa.create_engine("sqlite://", creator=connect, poolclass=sa.QueuePool))
        self._turn_began = time.monotonic()

    def _begin(self, connection: Connection, writes: bool) -> None:
        if writes and time.monotonic() - self._turn_began > _TURN_SECONDS:
            time.sleep(_PAUSE_SECONDS)
            self._turn_began = time.monotonic()
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    def _columns(self, table: Table) -> list[Column]:
        return [
            Column(
                name=name,
                type=type_name,
                kind=kind_of_type(type_name, "json"),
                nullable=not not_null,
                has_default=default is not None or bool(in_key and type_name.lower() == "integer"),
                generated=bool(hidden),
            )
            for name, type_name, not_null, default, in_key, hidden in self.query(_COLUMNS, table.name)
        ]

    def _foreign_keys(self, table: Table) -> list[tuple[str | None, str, Sequence[str], Sequence[str]]]:
        spelled = {name.lower(): name for name in table.columns}
        keys: list[tuple[str | None, str, Sequence[str], Sequence[str]]] = []
        for (name, _), found in groupby(self.query(_FOREIGN_KEYS, table.name), itemgetter(0, 1)):
            _, _, columns, referred = zip(*found, strict=True)
            keys.append((None, name, columns, [spelled[r.lower()] for r in referred if r] or table.key))
        return keys

    def triggers(self, table: Table) -> list[str]:
        return [name for (name,) in self.query(_TRIGGERS, table.name)]

    def trouble(self, error: Any) -> Trouble | None:
        if not isinstance(error, sqlite3.IntegrityError | sqlite3.DataError):
            return None
        name = error.sqlite_errorname
        return Trouble("refused", name, name == "SQLITE_CONSTRAINT_FOREIGNKEY")

    def scan(self, table: Table, sink: Sink) -> None:
        sink(0, self._pages(table))

    def _pages(self, table: Table) -> Pages:
        """Each page is a query of its own, so that writers get in between."""
        order = ["_rowid_"] if self._has_rowid(table) else list(map(self.quote, table.key))
        listed = ", ".join(order)
        select = f"SELECT {listed}, {self._selected(table)} FROM {self.name_of(table)}"
        where, last, rows, count = "", (), 32, 0
        while found := self.query(f"{select} {where} ORDER BY {listed} LIMIT {rows}", *last):
            yield (page := self._lines([values[len(order) :] for values in found], table, count))
            where, last = f"WHERE ({listed}) > ({', '.join('?' * len(order))})", found[-1][: len(order)]
            rows, count = next_page_rows(page), count + len(page)

    def _has_rowid(self, table: Table) -> bool:
        return not self.query("SELECT 1 FROM pragma_index_info(?)", table.name)
