"""Brings rows to their threads and back: set a block aside, convert by bucket, and read the block again.

Only the rows that need their thread travel. Their neighbours are converted once, on the second reading.
"""

import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from threadshift.files.reading import OnError, read_task
from threadshift.files.source import BlockPlace, Segments, Task
from threadshift.files.storage import store_for
from threadshift.steps.block import Block
from threadshift.steps.options import OutputOptions
from threadshift.steps.results import Results
from threadshift.steps.threads import SLOT, THREAD, Row, convert_rows, origin_of, waiting_rows
from threadshift.tables.raw_block import RawBlock
from threadshift.telemetry.stats import shard_of

Data = bytes | tuple[str, int]  # A pickle, or its file and offset.
_BUCKET_BYTES = 16 << 20
_MAX_BUCKETS = 1 << 14


def bucket_count(input_bytes: int) -> int:
    return min(_MAX_BUCKETS, 1 + input_bytes // _BUCKET_BYTES)


class Deferred(Struct):
    """Blocks that one worker set aside together. Their messages are numbered by slot."""

    key: str = ""  # Those with one key are read again by one worker, so that a stream is read once more.
    origin: tuple[str, int] = ("", 0)
    blocks: list[tuple[BlockPlace, range]] = field(default_factory=list)


class Parcel(Struct):
    """The rows of one `Deferred` that belong to one bucket of threads, or their results."""

    key: str
    origin: tuple[str, int]
    deferred: Deferred | None  # Only the first of its parcels carries it.
    data: Data


def _packed(values: Iterable[object], scratch: str | None) -> list[Data]:
    """Workers that share a disk pass only places in a file, since a shuffle would copy the rows often."""
    if scratch is None:
        return [pickle.dumps(value, pickle.HIGHEST_PROTOCOL) for value in values]
    places: list[Data] = []
    with store_for(scratch).stage(scratch) as file:
        for value in values:
            places.append((file.name, file.tell()))
            pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
    return places


def _opened(data: Data) -> Any:
    if isinstance(data, bytes):
        return pickle.loads(data)
    with open(data[0], "rb") as file:
        file.seek(data[1])
        return pickle.load(file)


class SetAside:
    """Takes blocks in the order that they were read, and keeps those that must wait."""

    def __init__(self) -> None:
        self._deferred, self._rows, self._bytes = Deferred(), list[Row](), 0

    def takes(self, block: Block) -> bool:
        """The rest of a segment follows its first such block, so that it gives two files at most."""
        place, blocks = block.raw_block.place, self._deferred.blocks
        if not (block.waiting or (blocks and blocks[-1][0].shares_segment(place))):
            return False
        if not blocks:
            self._deferred.key = repr(place.segments.key)
            self._deferred.origin = origin_of(block)
        first = blocks[-1][1].stop if blocks else 0
        blocks.append((place, range(first, first + len(block.shape.ids))))
        self._rows += waiting_rows(block, self._deferred.origin, first)
        self._bytes += sum(map(len, block.shape.contents))
        return True

    def is_full(self, place: BlockPlace) -> bool:
        return place.ends_task or (place.ends_segment and self._bytes >= _BUCKET_BYTES // 2)

    def parcels(self, scratch: str | None = None) -> list[tuple[int, Parcel]]:
        """The rows kept so far, by the bucket of their thread."""
        deferred, rows = self._deferred, self._rows
        self._deferred, self._rows, self._bytes = Deferred(), [], 0
        if not deferred.blocks:
            return []
        count = deferred.blocks[0][0].segments.buckets
        buckets = {thread: shard_of(thread) % count for thread in {row[THREAD] for row in rows}}
        by_bucket = defaultdict(list)
        for row in rows:
            by_bucket[buckets[row[THREAD]]].append(row)
        shares = zip(by_bucket, _packed(by_bucket.values(), scratch), strict=True)
        return [
            (bucket, Parcel(deferred.key, deferred.origin, None if number else deferred, data))
            for number, (bucket, data) in enumerate(shares)
        ]


def convert_bucket(
    arrived: Iterable[Parcel], options: OutputOptions, scratch: str | None = None
) -> list[tuple[str, Parcel]]:
    """Parcels of rows to parcels of their results, each with the key of the worker that needs it."""
    parcels = list(arrived)
    opened = [_opened(parcel.data) for parcel in parcels]
    results, start, shares = convert_rows([row for rows in opened for row in rows], options), 0, []
    for rows in opened:
        shares.append(([row[SLOT] for row in rows], results.cut(start, start := start + len(rows))))
    wrapped = zip(parcels, _packed(shares, scratch), strict=True)
    return [(parcel.key, replace(parcel, data=data)) for parcel, data in wrapped]


def read_again(arrived: Iterable[Parcel], on_error: OnError | None = None) -> Iterator[RawBlock]:
    """The blocks that were set aside, each with the results of its rows that travelled."""
    by_origin: defaultdict[tuple[str, int], list[Parcel]] = defaultdict(list)
    for parcel in arrived:
        by_origin[parcel.origin].append(parcel)
    deferred = [
        parcel.deferred for origin in sorted(by_origin) for parcel in by_origin[origin] if parcel.deferred
    ]

    @lru_cache(maxsize=1)
    def results_of(number: int) -> Results:
        results = Results.blank(deferred[number].blocks[-1][1].stop)
        for parcel in by_origin[deferred[number].origin]:
            results.put(*_opened(parcel.data))
        return results

    task: dict[Any, Segments] = {}
    slots = {}
    for number, each in enumerate(deferred):
        for place, numbers in each.blocks:
            known = task.get(key := place.segments.key, replace(place.segments, only=frozenset()))
            task[key] = replace(known, only=(known.only or frozenset()) | {place.segment})
            slots[key, place.position] = number, numbers
    for raw_block in read_task(Task(list(task.values())), on_error):
        if found := slots.pop((raw_block.place.segments.key, raw_block.place.position), None):
            number, numbers = found
            yield replace(raw_block, grouped=results_of(number).cut(numbers.start, numbers.stop))
            if not slots:
                return
