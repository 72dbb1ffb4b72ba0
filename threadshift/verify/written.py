"""Reads back what a migration wrote."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import count, repeat

import pyarrow as pa
from msgspec import Raw, Struct
from msgspec.structs import astuple

from threadshift.files.probe import probe
from threadshift.files.reading import read_segments, segments_of
from threadshift.files.source import InputFile, Sizes
from threadshift.model.errors import JobError
from threadshift.model.rawjson import NULL, encode, fields_of, raw
from threadshift.state.folder import Folder
from threadshift.tables.arrow_json import to_lines
from threadshift.tables.columns import InputOptions, Overrides, other_columns, resolve
from threadshift.tables.json_rows import JsonRows
from threadshift.tables.rows import Cells, Rows
from threadshift.tables.unpack import rows_of
from threadshift.tables.values import as_texts
from threadshift.verify.columns import column_types
from threadshift.verify.evidence import Evidence, Fault


class WrittenFile(Struct):
    name: str
    types: dict[str, str] = {}  # Of its columns, if it is Parquet.


class WrittenRow(Struct, gc=False):
    serial: int
    id: str | None
    tag: str | None
    content: Raw
    cells: Cells
    file: WrittenFile


def read_rows(
    folder: Folder, names: Iterable[str], input_options: InputOptions, from_json: bool, evidence: Evidence
) -> Iterator[WrittenRow]:
    """The rows of these output files. A missing one has none, and `check_files` reports it."""
    serial = 0
    for name in names:
        try:
            found = folder.stat(name)
            probed = found and probe(InputFile(*astuple(found)), input_options, "literal", Sizes(), 0)
            for segments in segments_of(probed.source) if probed else ():
                for raw_block in read_segments(segments):
                    rows = rows_of(raw_block)
                    file = WrittenFile(name, column_types(raw_block, rows))
                    if from_json and raw_block.batch is not None:
                        rows = _as_they_came(raw_block.batch, rows, input_options.columns)
                    yield from written_rows(rows, file, serial)
                    serial += len(rows)
        except JobError as error:
            evidence.add(Fault.CHANGED_FILE, name, None, error.message.removeprefix(f"{error.source}: "))


def _as_they_came(batch: pa.RecordBatch, rows: Rows, overrides: Overrides) -> Rows:
    """JSON rows may keep their messages under different keys, and Parquet gives every row all of those."""
    others = resolve(other_columns(batch.schema.names, rows.names), overrides)
    if others.keys().isdisjoint(("content", "messages")):
        return rows
    cells = (fields_of(Raw(line)).items() for line in to_lines(batch))
    return json_rows([encode({key: cell for key, cell in row if cell != NULL}) for row in cells], overrides)


def json_rows(lines: list[bytes], overrides: Overrides) -> Rows:
    """Takes the elements of a list as a table."""
    try:
        keys = tuple(fields_of(Raw(lines[0]))) if lines and lines[0] else ()
    except ValueError, RecursionError:
        keys = ()
    return JsonRows(lines, keys, overrides)


def written_rows(rows: Rows, file: WrittenFile, first_serial: int = 0) -> Iterator[WrittenRow]:
    ids, tags = as_texts(rows.values("id")), as_texts(rows.values("format"))
    return map(
        WrittenRow, count(first_serial), ids, tags, stored_contents(rows), rows.other_cells(), repeat(file)
    )


def stored_contents(rows: Rows) -> list[Raw]:
    """Each row's message or array as it is stored. The input's readers would fill in what is missing."""
    contents = rows.documents("content")
    if rows.has("messages"):
        arrays = rows.documents("messages")
        contents = [own if own != NULL else array for own, array in zip(contents, arrays, strict=True)]
    if rows.has("parts"):
        spread = zip(*map(rows.documents, ("role", "parts", "metadata")), strict=True)
        for index, (role, parts, metadata) in enumerate(spread):
            if parts != NULL:
                rest = {} if metadata == NULL else {"metadata": metadata}
                contents[index] = raw({"role": role, "parts": parts} | rest)
    return contents


class RowFinder:
    """Hands out written rows by id. While they come in the order asked for, it holds none back."""

    def __init__(self, rows: Iterator[WrittenRow], evidence: Evidence) -> None:
        self._rows, self._evidence = rows, evidence
        self._passed: defaultdict[str | None, deque[WrittenRow]] = defaultdict(deque)
        self._last_serial = -1

    def take(self, row_id: str | None, source: str) -> WrittenRow | None:
        """Like `find`, for a row that must be there and in order. Anything else is a fault."""
        row = self.find(row_id)
        if row is None:
            self._evidence.add(Fault.MISSING_ROW, source, row_id, "it is in no output")
        else:
            if row.serial < self._last_serial:
                self._evidence.add(Fault.OUT_OF_ORDER, row.file.name, row_id)
            self._last_serial = row.serial
        return row

    def find(self, row_id: str | None) -> WrittenRow | None:
        if self._passed and (waiting := self._passed.get(row_id)):
            return waiting.popleft()
        for row in self._rows:
            if row.id == row_id:
                return row
            self._passed[row.id].append(row)
        return None

    def put_back(self, row: WrittenRow) -> None:
        self._passed[row.id].appendleft(row)

    def finish(self) -> None:
        for rows in (*self._passed.values(), self._rows):
            for row in rows:
                self._evidence.add(Fault.EXTRA_ROW, row.file.name, row.id, "repeated, or not in the input")
