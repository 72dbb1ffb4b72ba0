"""The transactions in which `apply` wrote. A row that one of them wrote last holds its result.

They only spare `undo` and the next export from comparing content, so nothing depends on their being saved.
"""

from collections import defaultdict
from collections.abc import Iterable

import msgspec
from sqlalchemy import Connection

from threadshift.databases.cells import MARK, Row
from threadshift.databases.database import Database
from threadshift.databases.journal import Journal
from threadshift.databases.table import Table
from threadshift.model.rawjson import encode


def _files_of(rows: Iterable[Row]) -> set[str]:
    return {name[:-1].decode() for name in {bytes(row[MARK]).rpartition(b" ")[2] for row in rows}}


class OwnTransactions:
    def __init__(self, database: Database, table: Table, journal: Journal) -> None:
        self._database, self._journal = database, journal
        self._name = f"transactions {database.server(table)}".encode()
        self._by_file = defaultdict[str, list[int]](list)  # By the export file of the rows that they wrote.
        if saved := journal.read(self._name):
            oldest = database.oldest_distinct_transaction()
            for file, ids in msgspec.json.decode(saved, type=dict[str, list[int]]).items():
                self._by_file[file] = [each for each in ids if each >= oldest]

    def add(self, connection: Connection, exported: Iterable[Row]) -> None:
        if (current := self._database.transaction_id(connection)) is not None:
            for file in _files_of(exported):
                self._by_file[file].append(current)

    def save(self) -> None:
        if self._by_file:
            self._journal.write([(self._name, encode(self._by_file))])

    def of(self, exported: Iterable[Row]) -> list[int]:
        """Those that may have written these rows."""
        return [each for file in _files_of(exported) for each in self._by_file.get(file, ())]

    def all(self) -> list[int]:
        return [each for ids in self._by_file.values() for each in ids]
