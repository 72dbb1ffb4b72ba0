"""Cuts a scan of the whole table down to the rows that are new or changed."""

from collections.abc import Callable, Iterator
from itertools import compress
from operator import not_
from pathlib import Path

from threadshift.databases.cells import (
    Row,
    comparable,
    fingerprint,
    key_of,
    keys_of,
    read_rows,
    stored,
    text_in,
)
from threadshift.databases.changes import Changes, Differ
from threadshift.databases.export_folder import ExportFile, Record, Round, sync
from threadshift.databases.hashes import Hashes
from threadshift.databases.results import Results
from threadshift.files.checksum import checksum_of
from threadshift.formats import FORMATS

IsOurs = Callable[[list[Row]], list[bool]]


class Increment:
    """`is_ours` tells from rows' marks alone which of them `apply` was the last to write."""

    def __init__(self, round: Round, scratch: Path, results: Results | None, is_ours: IsOurs) -> None:
        self._round, self._scratch, self._table = round, scratch, round.table
        self._columns = [round.table.columns[name] for name in round.table.message_columns]
        self._is_ours = is_ours
        self._known = Hashes(self._known_states(results) if results else ())

    def _path(self, file: ExportFile) -> Path:
        return self._scratch / f"{file.name}.jsonl"

    def _rows(self, file: ExportFile) -> list[Row]:
        return read_rows(self._path(file).read_bytes())

    def _message(self, row: Row, changes: Changes) -> tuple[object, ...]:
        """Other columns are left out, since a trigger may have changed them when we wrote."""
        values = (changes[c.name] if c.name in changes else stored(row, c) for c in self._columns)
        return key_of(row, self._table), *map(comparable, values, self._columns, strict=True)

    def _known_states(self, results: Results) -> Iterator[object]:
        """Each row in doubt as it was last exported, and as `apply` would leave it."""
        present, in_doubt = Hashes(), Hashes(self._keys_in_doubt())
        for round in results.rounds:
            differ = Differ(round.table, self._table)
            for some in results.of(round):
                wanted = in_doubt.holds(keys_of([result.old for result in some], round.table))
                for result, is_wanted in zip(some, wanted, strict=True):
                    if result.superseded or not (is_wanted or result.folded):
                        continue
                    if result.folded:
                        present = present or Hashes(self._keys())
                    # A row must be converted again if one that folded into it has since been deleted.
                    if not result.folded or all(present.holds(key_of(r, round.table) for r in result.folded)):
                        yield from (fingerprint(row, round.table) for row in (result.old, *result.folded))
                    if len(result.new) == 1 and self._table.holder in result.new[0]:
                        yield self._message(result.old, differ.changes(result)[0])

    def _keys(self) -> Iterator[object]:
        for rows in map(self._rows, self._round.files):
            yield from keys_of(rows, self._table)

    def _keys_in_doubt(self) -> Iterator[object]:
        for rows in map(self._rows, self._round.files):
            yield from keys_of(list(compress(rows, map(not_, self._is_ours(rows)))), self._table)

    def _are_new(self, rows: list[Row]) -> list[bool]:
        new = [not is_ours for is_ours in self._is_ours(rows)]
        for state_of in (lambda row: fingerprint(row, self._table), lambda row: self._message(row, {})):
            doubtful = list(compress(range(len(rows)), new))
            for index in compress(doubtful, self._known.holds(state_of(rows[index]) for index in doubtful)):
                new[index] = False
        return new

    def _needs_thread(self, row: Row) -> bool:
        known = FORMATS.get(text_in(row, self._table.roles.get("format")) or "")
        return known is None or known.folds

    def keep(self, record: Record, repairs: bool) -> None:
        """Folds and repairs work within one run, so where they matter a changed thread is taken whole."""
        round, forgotten = self._round, set(record.forgotten)
        changed, new = set[str | None](), {}
        for file in round.files:
            rows = self._rows(file)
            new[file.name] = bytes(self._are_new(rows))
            changed.update(map(round.thread_of, compress(rows, new[file.name])))
        changed -= forgotten
        round.files = round.files if changed else []
        whole = {
            thread
            for file in round.files
            for row in self._rows(file)
            if (thread := round.thread_of(row)) in changed and (repairs or self._needs_thread(row))
        }
        for file in round.files:
            path = self._path(file)
            lines, threads = path.read_bytes().split(b"\n")[:-1], map(round.thread_of, self._rows(file))
            kept = [
                line
                for line, thread, is_new in zip(lines, threads, new[file.name], strict=True)
                if thread in (changed if is_new else whole)
            ]
            path.write_bytes(data := b"\n".join([*kept, b""]))
            file.rows, file.checksums = len(kept), [checksum_of(data)]
            if kept:
                sync(path)
        round.files = [file for file in round.files if file.rows]
