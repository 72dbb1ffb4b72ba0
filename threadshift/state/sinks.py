"""Writes rows to one file, as JSONL or Parquet. A file appears only when it is whole."""

from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from threadshift.files.parquet_form import open_parquet
from threadshift.files.source import Source
from threadshift.job import OutputFormat
from threadshift.state.folder import Folder, OutputFile
from threadshift.tables import arrow_json
from threadshift.tables.columns import NO_COLUMN, resolve
from threadshift.tables.json_arrow import from_lines
from threadshift.tables.shapes.expansion import column_types
from threadshift.telemetry.json_lines import json_lines

_ROWS_PER_BATCH = 4096
_WRITE_OUT_BYTES = 4 << 20  # Pages that are used again cost far less than fresh ones.


class LinesSink:
    def __init__(self, folder: Folder) -> None:
        self._folder, self._rows, self._held = folder, 0, 0
        self._staged: IO[bytes] | None = None

    def add(self, data: bytes, rows: int) -> None:
        if rows:
            self._staged = self._staged or self._folder.stage()
            self._rows, self._held = self._rows + rows, self._held + self._staged.write(data)
            if self._held >= _WRITE_OUT_BYTES:
                self._folder.store.write_out(self._staged)
                self._held = 0

    def publish(self, stem: str) -> OutputFile | None:
        return self._folder.publish(self._staged, f"{stem}.jsonl", self._rows) if self._staged else None


class ParquetSink:
    """Holds a segment until it ends, since JSON rows may bring a new column at any point."""

    def __init__(self, folder: Folder, source: Source) -> None:
        self._folder, self._source = folder, source
        self._parts: list[bytes | pa.RecordBatch] = []

    def add(self, data: bytes | pa.RecordBatch, rows: int) -> None:
        if rows:
            self._parts.append(data)

    def publish(self, stem: str) -> OutputFile | None:
        if not self._parts:
            return None
        layout = self._source.layout
        if any(isinstance(part, bytes) for part in self._parts):
            table = self._from_lines()
        else:
            tables = [pa.Table.from_batches([part]) for part in self._parts]
            table = pa.concat_tables(tables, promote_options="default")
        times = [field.type for field in table.schema if pa.types.is_timestamp(field.type)]
        as_int96 = layout.int96_unit is not None and set(times) == {pa.timestamp(layout.int96_unit)}
        names = resolve(tuple(table.column_names), self._source.input_options.columns)
        return _write_parquet(
            self._folder, stem, table, set(map(names.get, ("content", "parts", "messages"))), as_int96
        )

    def _from_lines(self) -> pa.Table:
        source, types = self._source, {}
        names = resolve(source.layout.keys, source.input_options.columns)
        if source.layout.form == "parquet":
            with open_parquet(source.file.path, source.layout.int96_unit) as file:
                types = column_types(file.schema_arrow, names)
        lines = (
            part if isinstance(part, bytes) else b"".join(arrow_json.to_lines(part)) for part in self._parts
        )
        # Beside `parts`, `content` is one of the user's other columns.
        text_column = NO_COLUMN if "parts" in names else names.get("content", "content")
        return from_lines(b"".join(lines), types, text_column, source.input_options.columns)


def _write_parquet(
    folder: Folder, stem: str, table: pa.Table, bodies: set[str | None], int96: bool = False
) -> OutputFile:
    # Statistics and dictionaries of message bodies cost time and help no query.
    others = [name for name in table.column_names if name not in bodies]
    with folder.stage() as staged:
        pq.write_table(
            table,
            _LeftOpen(staged),
            use_dictionary=others,
            write_statistics=others,
            use_deprecated_int96_timestamps=int96,
        )
        return folder.publish(staged, f"{stem}.parquet", len(table))


class _LeftOpen:
    closed = False

    def __init__(self, file: IO[bytes]) -> None:
        self.write = file.write


def _counts_tokens(field: pa.Field) -> bool:
    """A --group-by column is text, whatever its name."""
    return bool(field.name.endswith("_tokens") and pa.types.is_floating(field.type))


def _whole_numbers(kind: pa.DataType) -> pa.DataType:
    """Token counts are integers in Parquet, so that every file has one schema."""
    if pa.types.is_list(kind):
        return pa.list_(_whole_numbers(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct(
            [(f.name, pa.int64() if _counts_tokens(f) else _whole_numbers(f.type)) for f in kind]
        )
    return kind


def as_stored(table: pa.Table, output_format: OutputFormat) -> pa.Table:
    if output_format != "parquet":
        return table
    return table.cast(pa.schema(_whole_numbers(pa.struct(table.schema))), safe=False)


def write_table(folder: Folder, stem: str, table: pa.Table, output_format: OutputFormat) -> OutputFile | None:
    """Writes a table of telemetry: threads, titles or usage."""
    if output_format == "parquet":
        return _write_parquet(folder, stem, as_stored(table, output_format), {"user_text", "assistant_text"})
    sink = LinesSink(folder)
    for batch in table.to_batches(_ROWS_PER_BATCH):
        sink.add(json_lines(batch), len(batch))
    return sink.publish(stem)
