"""Converts rows that need their thread, once its rows are together."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, repeat
from operator import itemgetter
from typing import Any

from msgspec import Raw
from msgspec.structs import replace

from threadshift.conversion.repairs import outline_of_dead
from threadshift.conversion.thread import convert_thread
from threadshift.formats import HUB
from threadshift.model.conversion import Conversion, Home
from threadshift.model.rawjson import encode
from threadshift.steps.block import Block
from threadshift.steps.options import OutputOptions
from threadshift.steps.results import Results
from threadshift.tables.rows import take
from threadshift.tables.values import as_texts, number_column, time_column
from threadshift.telemetry.groups import sort_key

# A row on its way to its thread. It is a plain tuple, since millions are pickled and sorted. The fields up to
# SLOT put a thread in order: by time, height, an id that is a serial number, and the place in the input.
Row = tuple[Any, ...]
THREAD, CREATED, HEIGHT, SERIAL, ORIGIN, SLOT, UPDATED, ID, STORED_ID, PARENT, TAG, IS_TAGGED, CONTENT = (
    range(13)
)
UNCHANGED = b""  # In place of a content that is its source.
_VERSION = itemgetter(UPDATED, ORIGIN, SLOT)


def origin_of(block: Block) -> tuple[str, int]:
    return block.raw_block.source or "", block.raw_block.start


def waiting_rows(block: Block, origin: tuple[str, int], first_slot: int = 0) -> list[Row]:
    """A row's slot is its index in the block, after `first_slot`. `origin` orders the blocks."""
    shape, waiting = block.shape, block.waiting

    def column(role: str) -> list[Any]:
        return take(shape.values(role), waiting)

    def keys(role: str) -> Any:
        as_column = number_column if role == "height" else time_column
        return sort_key(as_column(column(role))).tolist() if shape.has(role) else repeat(0.0)

    stored_ids, tags, contents = column("id"), block.tags, shape.contents
    if block.errors:
        tags, contents = list(tags), list(contents)
        for index in block.errors:
            tags[index], contents[index] = HUB, Raw(outline_of_dead(contents[index]))
    rows = zip(
        take(shape.thread_ids, waiting),
        keys("created_at"),
        keys("height"),
        [stored if type(stored) is int else 0 for stored in stored_ids],
        repeat(origin),
        [first_slot + index for index in waiting],
        keys("updated_at"),
        take(shape.ids, waiting),
        stored_ids,
        as_texts(column("parent_id")),
        take(tags, waiting),
        map(bool, take(shape.tags, waiting)),
        map(bytes, take(contents, waiting)),
        strict=False,
    )
    return list(rows)


def convert_rows(rows: list[Row], options: OutputOptions) -> Results:
    """The results of rows of any threads, in the order given. Contents are JSON, or UNCHANGED."""
    results = Results.blank(len(rows))
    contents = results.contents
    order = sorted(range(len(rows)), key=rows.__getitem__)
    for _, group in groupby(order, lambda index: rows[index][THREAD]):
        for indexes, conversions in _convert_versions(rows, list(group), options):
            results.record(indexes, conversions, options)
            for index, conversion in zip(indexes, conversions, strict=True):
                if (content := contents[index]) is not None:
                    contents[index] = UNCHANGED if content is conversion.source else encode(content)
    if results.folded:
        _store_ids(rows, results)
    return results


def _convert(rows: list[Row], options: OutputOptions) -> list[Conversion]:
    thread = [
        Conversion(row[TAG], Raw(row[CONTENT]), row[ID], row[IS_TAGGED], Home.ROW, row[PARENT] or None)
        for row in rows
    ]
    convert_thread(thread, options.conversion)
    return thread


def _convert_versions(
    rows: list[Row], thread: list[int], options: OutputOptions
) -> Iterator[tuple[list[int], list[Conversion]]]:
    """A thread is made of its latest versions. An earlier one converts with the rows that bear on it."""
    latest = {rows[index][ID]: index for index in thread}
    if len(latest) == len(thread):
        yield thread, _convert(take(rows, thread), options)
        return
    latest = {rows[index][ID]: index for index in sorted(thread, key=lambda index: _VERSION(rows[index]))}
    current = [index for index in thread if latest[rows[index][ID]] == index]
    converted = dict(zip(current, _convert(take(rows, current), options), strict=True))
    absorbed = defaultdict(list)
    for index, conversion in converted.items():
        absorbed[conversion.folded_into and conversion.folded_into.row_id].append(index)
    for index in thread:
        row, newest = rows[index], latest[rows[index][ID]]
        conversion = converted[newest]
        if not conversion.folded_into and row[PARENT:] != rows[newest][PARENT:]:
            earlier = _convert([row, *take(rows, absorbed[row[ID]])], options)[0]
            if row[PARENT] == rows[newest][PARENT]:
                earlier.is_adopted, earlier.adopter_id = conversion.is_adopted, conversion.adopter_id
            conversion = earlier
        yield [index], [conversion]


def _store_ids(rows: list[Row], results: Results) -> None:
    """An id that names another row must have the type that its column holds."""
    stored = {(row[THREAD], row[ID]): row[STORED_ID] for row in rows if row[STORED_ID] != row[ID]}
    for ids in (results.folded, results.parents) if stored else ():
        for index, row_id in ids.items():
            ids[index] = stored.get((rows[index][THREAD], row_id), row_id)


def as_results_of(block_contents: list[Raw], results: Results) -> Results:
    """Turns the contents that `convert_rows` gave back into a block's."""
    results.contents = [
        content and Raw(content) if content != UNCHANGED else source
        for content, source in zip(results.contents, block_contents, strict=True)
    ]
    return results


def with_threads(block: Block, others: list[Row], options: OutputOptions) -> Block:
    """Converts a block's waiting rows, as if they and `others` were all that their threads hold."""
    rows = waiting_rows(block, origin_of(block))
    results = block.copy_of_results()
    results.put(block.waiting, convert_rows(rows + others, options).cut(0, len(rows)))
    return replace(block, results=as_results_of(block.shape.contents, results), waiting=[])
