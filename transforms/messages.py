"""Converts ordinary rows, for use in other pipelines."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, get_args

import apache_beam as beam
import msgspec
from apache_beam.pvalue import TaggedOutput

from threadshift.conversion.thread import ConvertOptions
from threadshift.formats import HUB
from threadshift.model.errors import ConversionError, UsageError
from threadshift.model.python_values import from_json
from threadshift.steps.block import Block
from threadshift.steps.dead_letters import letters
from threadshift.steps.options import OutputOptions
from threadshift.steps.pack import pack
from threadshift.tables.columns import REWRITTEN_ROLES, InputOptions, input_options_of
from threadshift.tables.shapes.shape import OutputShape
from threadshift.tables.shapes.thread_rows import ThreadRows
from transforms import progress
from transforms.batches import BINARY, InBatches, Row, convert_ready, convert_whole, message_column, plain

_ADOPTING_ROLES = (*REWRITTEN_ROLES, "parent_id")


class Converted(NamedTuple):
    converted: beam.PCollection
    dead_letters: beam.PCollection
    folded: beam.PCollection


def _outputs(block: Block, rows: list[Row], options: OutputOptions) -> Iterator[tuple[int, Any]]:
    packed, shape = pack(block, options), block.shape
    progress.add_rows(packed.counts)
    for origin, line in zip(packed.origins, packed.messages.split(b"\n"), strict=False):
        try:
            yield origin, _converted_row(block, origin, rows[origin], from_json(line), options)
        except ConversionError as error:
            index = next(index for index in range(len(shape.ids)) if shape.row_of(index) == origin)
            (letter,) = letters(block, shape, {index: error}).values()
            letter.raw = None
            packed.dead_letters[index] = letter
    for tag, records in (("dead_letters", packed.dead_letters), ("folded", packed.folded)):
        for index, record in records.items():
            origin = shape.row_of(index)
            if record.raw is None:  # The command leaves a huge row in its file, but here there is none.
                record.raw = block.raw_block.lines[origin].decode(errors="replace")
            yield origin, TaggedOutput(tag, msgspec.to_builtins(record))


def _converted_row(block: Block, origin: int, row: Row, written: Row, options: OutputOptions) -> Row:
    """Columns that the conversion did not write keep their Python values, such as datetimes."""
    if options.shape == "rows" and isinstance(block.shape, ThreadRows) and not block.shape.is_single(origin):
        shared = {name for name in written.keys() & row.keys() if written[name] == plain(row[name])}
        result = written | {name: row[name] for name in shared}
    else:
        names, result = block.shape.rows.names_of(origin), row.copy()
        for role in _ADOPTING_ROLES if block.results and block.results.parents else REWRITTEN_ROLES:
            if role in names and (column := names[role]) in written:
                result[column] = written[column]
        if "parts" in names and "metadata" not in names and "metadata" in written:
            result["metadata"] = written["metadata"]
    name = message_column(row, block.raw_block.input_options)
    if name in result and isinstance(row[name], BINARY) and isinstance(result[name], str):
        result[name] = type(row[name])(result[name].encode())
    return result


class _Convert(InBatches):
    def __init__(self, options: OutputOptions, input_options: InputOptions, can_group: bool) -> None:
        self._options, self._input_options, self._can_group = options, input_options, can_group

    def process_rows(self, rows: list[Row]) -> Iterator[tuple[int, Any]]:
        block, ready, waiting = convert_ready(rows, self._input_options, self._options)
        for index, thread_id in waiting.items():
            if self._can_group:
                yield index, TaggedOutput("ungrouped", (thread_id, rows[index]))
            else:
                alone = _convert_thread((thread_id, [rows[index]]), self._options, self._input_options)
                yield from ((index, output) for output in alone)
        if block:
            for index, output in _outputs(block, [rows[index] for index in ready], self._options):
                yield ready[index], output


def _convert_thread(
    thread: tuple[Any, Iterable[Any]], options: OutputOptions, input_options: InputOptions
) -> Iterator[Any]:
    rows = list(thread[1])
    for _, output in _outputs(convert_whole(rows, input_options, options), rows, options):
        yield output


def can_group(rows: beam.PCollection) -> bool:
    """An endless collection in the global window never has a whole thread."""
    return bool(rows.is_bounded or not rows.windowing.is_default())


class ConvertMessages(beam.PTransform):
    """Rows (dicts) to `Converted(converted, dead_letters, folded)`, each a collection of dicts.

    The arguments are those of `threadshift migrate`. `columns` maps a role to the name of its column.
    """

    def __init__(
        self,
        to: str = HUB,
        *,
        source_format: str | None = None,
        columns: Mapping[str, str] | None = None,
        shape: OutputShape = "same",
        repair: bool = False,
        close_open_calls: bool = False,
        placeholders: bool = False,
    ) -> None:
        super().__init__()
        if shape not in get_args(OutputShape):
            raise UsageError("shape must be same or rows")
        conversion = ConvertOptions(
            to=to, repair=repair, close_open_calls=close_open_calls, placeholders=placeholders
        )
        self._options = OutputOptions(conversion=conversion, shape=shape)
        self._input_options = input_options_of(source_format, columns or {})

    def expand(self, rows: beam.PCollection) -> Any:  # Beam logs a warning if this says `Converted`.
        convert = _Convert(self._options, self._input_options, can_group(rows))
        first = rows | "Convert" >> beam.ParDo(convert).with_outputs(
            "dead_letters", "folded", "ungrouped", main="converted"
        )
        if not can_group(rows):
            return Converted(*(first[name] for name in Converted._fields))
        second = (
            first["ungrouped"]
            | "GroupByThread" >> beam.GroupByKey()
            | "ConvertThreads"
            >> beam.FlatMap(_convert_thread, self._options, self._input_options).with_outputs(
                "dead_letters", "folded", main="converted"
            )
        )
        return Converted(
            *((first[name], second[name]) | name >> beam.Flatten() for name in Converted._fields)
        )
