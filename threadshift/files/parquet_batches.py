"""Reads Parquet in batches of bounded size. The footer's sizes count a repeated value once."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_MAX_ROWS = 2048
_MAX_BYTES = 16 << 20  # For a batch in which every value is its column's longest.
_UNKNOWN_BYTES = 1 << 20


def batches(
    file: Any, dictionaries: Any, row_groups: list[int], block_bytes: int
) -> Iterator[pa.RecordBatch]:
    """`dictionaries` is the same file, opened so that it leaves text as dictionary indices."""
    groups = [file.metadata.row_group(index) for index in row_groups]
    row_bytes = sum(group.total_byte_size for group in groups) / (
        sum(group.num_rows for group in groups) or 1
    )
    rows = max(1, min(_MAX_ROWS, int(block_bytes / (row_bytes + 1))))
    widest = max(_widest_row(dictionaries, index, rows) for index in row_groups)
    safe_rows = max(1, min(rows, _MAX_BYTES // (widest + 1)))
    read: Iterator[pa.RecordBatch] = file.iter_batches(safe_rows, row_groups, use_threads=False)
    # The size of a batch with a dictionary does not show how large it is once decoded.
    can_join = safe_rows < rows and not any(_has_dictionary(field.type) for field in file.schema_arrow)
    return _joined(read, rows, block_bytes) if can_join else read


def _widest_row(dictionaries: Any, row_group: int, batch_rows: int) -> int:
    """About the most bytes that repeated values can give one row."""
    group = dictionaries.metadata.row_group(row_group)
    if group.num_rows <= 0 or group.total_byte_size * batch_rows <= _MAX_BYTES // 2:
        return max(0, int(group.total_byte_size))
    widths = [
        _widest_cell(dictionaries, row_group, index, batch_rows)
        if column.physical_type == "BYTE_ARRAY"
        else max(0, column.length or 0)
        for index, column in enumerate(dictionaries.schema)
    ]
    return sum(filter(None, widths)) + (_UNKNOWN_BYTES if None in widths else 0)


def _widest_cell(dictionaries: Any, row_group: int, column: int, batch_rows: int) -> int | None:
    """None for delta encoding, where any value may repeat the one before it."""
    try:
        longest = _longest_entry(dictionaries, row_group, column, batch_rows)
    except OSError, pa.ArrowException:  # Or for damage, which the real reading will report.
        return None
    # Only after a read: pyarrow aborts the process if this is the first to meet damaged metadata.
    group = dictionaries.metadata.row_group(row_group)
    chunk = group.column(column)
    values_per_row: int = max(1, math.ceil(chunk.num_values / group.num_rows))
    return None if "DELTA_BYTE_ARRAY" in chunk.encodings else longest * values_per_row


def _longest_entry(dictionaries: Any, row_group: int, column: int, batch_rows: int) -> int:
    """The first value that is read brings the whole dictionary with it."""
    for batch in dictionaries.reader.iter_batches(min(batch_rows, 64), [row_group], [column], False):
        values = batch.column(0)
        while not pa.types.is_dictionary(values.type) and values.type.num_fields:
            values = values.field(0) if pa.types.is_struct(values.type) else values.values
        if not pa.types.is_dictionary(values.type):  # A decimal, which is short.
            break
        if len(values.dictionary):
            return int(pc.max(pc.binary_length(values.dictionary)).as_py())
    return 0


def _has_dictionary(kind: pa.DataType) -> bool:
    fields = (kind.field(index) for index in range(kind.num_fields))
    return pa.types.is_dictionary(kind) or any(_has_dictionary(field.type) for field in fields)


def _joined(read: Iterable[pa.RecordBatch], most_rows: int, most_bytes: int) -> Iterator[pa.RecordBatch]:
    """One long value must not make every block small."""
    waiting, rows, size = [], 0, 0
    for batch in read:
        waiting.append(batch)
        rows, size = rows + len(batch), size + batch.get_total_buffer_size()
        if rows >= most_rows or size >= most_bytes:
            yield pa.concat_batches(waiting) if len(waiting) > 1 else batch
            waiting, rows, size = [], 0, 0
    if waiting:
        yield pa.concat_batches(waiting)
