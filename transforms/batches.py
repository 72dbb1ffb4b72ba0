"""Ordinary rows, a block at a time, without losing their windows or timestamps."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Any

import apache_beam as beam
import msgspec
from apache_beam.pvalue import TaggedOutput
from apache_beam.utils.timestamp import Timestamp
from apache_beam.utils.windowed_value import WindowedValue

from threadshift.model.errors import ConversionError
from threadshift.model.python_values import to_json
from threadshift.steps.block import Block, unpack_block
from threadshift.steps.convert import convert_block
from threadshift.steps.options import OutputOptions
from threadshift.steps.route import route
from threadshift.steps.threads import with_threads
from threadshift.tables.columns import InputOptions, Overrides, resolve
from threadshift.tables.raw_block import RawBlock

Row = dict[str, Any]
BINARY = (bytes, bytearray, memoryview)


def message_column(row: Row, input_options: InputOptions) -> str | None:
    return _message_column(tuple(row), input_options.columns)


@lru_cache(maxsize=256)
def _message_column(keys: tuple[Any, ...], overrides: Overrides) -> str | None:
    names = resolve(tuple(key for key in keys if isinstance(key, str)), overrides)
    return names.get("content") or names.get("parts") or names.get("messages")


def raw_block_of(rows: list[Row], input_options: InputOptions) -> RawBlock:
    lines, errors = [], {}
    for index, row in enumerate(rows):
        try:
            lines.append(_line(row, input_options))
        except ConversionError as error:
            lines.append(_approximate_line(row))
            errors[index] = error.detached()
    keys = tuple(key for key in rows[0] if isinstance(key, str)) if isinstance(rows[0], dict) else ()
    return RawBlock(None, input_options, keys, lines, errors=errors, positions=[None] * len(rows))


def _line(row: Row, input_options: InputOptions) -> bytes:
    """The message must be JSON. Other columns may hold anything, since they are handed on as they came."""
    if not isinstance(row, dict):
        return to_json(row)
    name = message_column(row, input_options)
    if name and isinstance(row[name], BINARY):  # A binary column holds JSON text.
        row = row | {name: bytes(row[name]).decode(errors="surrogateescape")}
    try:
        return to_json(row)
    except ConversionError:
        return to_json({key: value if key == name else plain(value) for key, value in row.items()})


def plain(value: Any) -> Any:
    """Any value, as JSON's types."""

    def spell(unknown: Any) -> str:
        if isinstance(unknown, Timestamp):
            return str(unknown.to_rfc3339())
        return str(unknown.isoformat() if hasattr(unknown, "isoformat") else unknown)

    with suppress(TypeError, ValueError, RecursionError):
        return msgspec.to_builtins(value, enc_hook=spell)
    return None


def _approximate_line(row: Row) -> bytes:
    """So that a dead letter still shows which row it was."""
    with suppress(ConversionError):
        return to_json({str(k): plain(v) for k, v in row.items()} if isinstance(row, dict) else plain(row))
    return b""


def routed(rows: list[Row], input_options: InputOptions, options: OutputOptions) -> Block:
    return route(unpack_block(raw_block_of(rows, input_options), options.shape), options.conversion)


def convert_ready(
    rows: list[Row], input_options: InputOptions, options: OutputOptions
) -> tuple[Block | None, list[int], dict[int, str]]:
    """The converted block of rows that need no other, their indexes, and the thread of each row that does."""
    block = routed(rows, input_options, options)
    waiting = {block.shape.row_of(index): block.shape.thread_ids[index] or "" for index in block.waiting}
    ready = [index for index in range(len(rows)) if index not in waiting]
    if waiting:
        return (
            convert_whole([rows[index] for index in ready], input_options, options) if ready else None,
            ready,
            waiting,
        )
    return convert_block(block, options), ready, waiting


def convert_whole(rows: list[Row], input_options: InputOptions, options: OutputOptions) -> Block:
    """Converts rows as if they held whole threads."""
    block = routed(rows, input_options, options)
    return convert_block(with_threads(block, [], options) if block.waiting else block, options)


class InBatches(beam.DoFn):
    """Calls `process_rows` with rows of the same windows. It yields (index of a row, output for that row)."""

    batch_rows = 500

    def process_rows(self, rows: list[Any]) -> Iterator[tuple[int, Any]]:
        raise NotImplementedError

    def start_bundle(self) -> None:
        self._waiting: list[WindowedValue] = []

    def process(self, row: Any, windowed: Any = beam.DoFn.WindowedValueParam) -> Iterable[Any]:
        self._waiting.append(windowed)
        return self.finish_bundle() if len(self._waiting) >= self.batch_rows else ()

    def finish_bundle(self) -> Iterator[Any]:
        waiting, self._waiting = self._waiting, []
        by_windows = defaultdict[Any, list[WindowedValue]](list)
        for windows, run in groupby(waiting, attrgetter("windows")):  # They are slow to hash.
            by_windows[tuple(windows)] += run
        for batch in by_windows.values():
            rows = [each.value if type(each.value) is dict else _as_dict(each.value) for each in batch]
            for index, output in self.process_rows(rows):
                if type(output) is TaggedOutput:
                    yield TaggedOutput(output.tag, batch[index].with_value(output.value))
                else:
                    yield batch[index].with_value(output)


def _as_dict(row: Any) -> Any:
    """Beam's schema-aware sources give named tuples or `beam.Row`s."""
    return dict(row) if isinstance(row, Mapping) else row._asdict() if hasattr(row, "_asdict") else row
