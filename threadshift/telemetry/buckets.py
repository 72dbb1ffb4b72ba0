"""Saved stats, and how they are sorted into buckets of threads.

Files and buckets both grow with the rows, so a slice of every file for every bucket would grow with their
square. A file is instead cut at most 128 ways. For more buckets, its slices are merged and cut again.
"""

import math
import os
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from msgspec import Struct
from msgspec.structs import replace

from threadshift.files.storage import is_remote, store_for
from threadshift.telemetry.groups import Ints
from threadshift.telemetry.stats import SHARDS, StatsBuilder, concatenate

_ROWS_PER_BUCKET = 125_000
_SLICES_PER_CUT = 128  # About where a file's slices cost as much as merging its rows once more.
_RANK = "rank"  # A column of merged stats, whose rows come from several files.


def _bucket_of(shards: Any, count: int) -> Any:
    return ((shards + 1) * count - 1) // SHARDS


class Bucket(Struct, frozen=True):
    index: int
    count: int

    @property
    def shards(self) -> range:
        return range(self.index * SHARDS // self.count, (self.index + 1) * SHARDS // self.count)

    def of(self, stats: pa.Table) -> pa.Table:
        shards, bounds = stats["shard"].to_numpy(), np.array([self.shards[0], self.shards[-1]], np.uint16)
        start, end = shards.searchsorted(bounds[0]), shards.searchsorted(bounds[1], "right")
        return stats.slice(start, end - start)

    def overlapping(self, count: int) -> list[Bucket]:
        """Those of `count` buckets that have a shard of this one."""
        first, last = _bucket_of(self.shards[0], count), _bucket_of(self.shards[-1], count)
        return [Bucket(index, count) for index in range(first, last + 1)]


def buckets_for(rows: int) -> list[Bucket]:
    """Enough buckets to bound memory. Their number depends on the data alone."""
    size = _ROWS_PER_BUCKET * (2 if rows > 4_000_000 else 1)  # One cut then serves 32,000,000 rows.
    count = 1 if rows < 20_000 else min(_SLICES_PER_CUT**2, 2 * math.ceil(rows / size / 2))
    return [Bucket(index, count) for index in range(count)]


def serialise(stats: pa.Table) -> pa.Buffer:
    measured = pa.MockOutputStream()  # A buffer that grows would be copied many times.
    _write(stats, measured)
    buffer = pa.allocate_buffer(measured.size())
    _write(stats, pa.FixedSizeBufferWriter(buffer))
    return buffer


def _write(stats: pa.Table, stream: pa.NativeFile) -> None:
    with pa.ipc.new_stream(stream, stats.schema) as writer:
        writer.write_table(stats)


class SavedStats(Struct):
    """Stats in a file, or in `data`. They are sorted by shard, unless they were merged for one bucket."""

    path: str
    # The place in the whole input of each part that still counts. Later places win ties.
    # Empty once files have been merged: each row then has its own.
    ranks: dict[int, int]
    data: bytes | None = None

    @property
    def is_mapped(self) -> bool:
        """Whether a slice can be read without the rest."""
        return self.data is None and not is_remote(self.path)

    def read(self) -> pa.Table:
        data = (
            pa.memory_map(self.path) if self.is_mapped else self.data or store_for(self.path).read(self.path)
        )
        return pa.ipc.open_stream(data).read_all()

    def split(self, buckets: list[Bucket]) -> Iterator[tuple[Bucket, SavedStats]]:
        stats = self.read()
        for bucket in buckets:
            if len(rows := bucket.of(stats)):
                yield bucket, replace(self, data=serialise(rows).to_pybytes())


def _merge(saved: Iterable[SavedStats], bucket: Bucket) -> tuple[pa.Table, Ints]:
    """A bucket's stats, and the rank of each row. It is -1 if the row no longer counts."""
    tables, ranks = [], []
    for file in sorted(saved, key=lambda file: min(file.ranks.values(), default=0)):
        stats = bucket.of(file.read()) if file.ranks else file.read()
        if file.data is None:  # A copy lets go of the rest of the file.
            stats = pa.ipc.open_stream(serialise(stats)).read_all()
        if file.ranks:
            parts = stats["part"].to_numpy()
            by_part = np.full(max(parts.max(initial=0), *file.ranks) + 1, -1)
            by_part[list(file.ranks)] = list(file.ranks.values())
            ranks.append(by_part[parts])
        else:
            ranks.append(stats[_RANK].to_numpy())
            stats = stats.drop_columns(_RANK)
        tables.append(stats)
    if not tables:
        return StatsBuilder().table(), np.zeros(0, np.int64)
    return concatenate(tables), np.concatenate(ranks)


def load(saved: Iterable[SavedStats], bucket: Bucket) -> pa.Table:
    """A bucket's stats in input order."""
    stats, ranks = _merge(saved, bucket)
    order = ranks * SHARDS + stats["shard"].to_numpy()
    if order.min(initial=0) >= 0 and (order[1:] >= order[:-1]).all():
        return stats
    return stats.take(np.argsort(order, kind="stable")[np.count_nonzero(ranks < 0) :])


class Group(NamedTuple):
    """Names slices that are merged together: about one final bucket's worth of a wider bucket's rows."""

    bucket_index: int
    bucket_count: int
    number: int
    final_count: int

    @property
    def bucket(self) -> Bucket:
        return Bucket(self.bucket_index, self.bucket_count)

    @property
    def is_final(self) -> bool:
        return self.bucket_count == self.final_count


def _final(bucket: Bucket) -> Group:
    return Group(bucket_index=bucket.index, bucket_count=bucket.count, number=0, final_count=bucket.count)


def first_cut(saved: Iterable[SavedStats], count: int) -> Iterator[tuple[Group, list[SavedStats]]]:
    """Starts files on their way to `count` buckets. A file on this machine is only referred to."""
    buckets, mapped = Bucket(0, 1).overlapping(min(count, _SLICES_PER_CUT)), defaultdict(list)

    def group(bucket: Bucket, number: int) -> Group:
        return Group(bucket_index=bucket.index, bucket_count=bucket.count, number=number, final_count=count)

    for file in saved:
        number = zlib.crc32(b"%d" % min(file.ranks.values())) % math.ceil(count / len(buckets))
        if file.is_mapped:
            mapped[number].append(file)
        else:
            yield from ((group(bucket, number), [rows]) for bucket, rows in file.split(buckets))
    for number, files in mapped.items():
        yield from ((group(bucket, number), files) for bucket in buckets)


def second_cut(group: Group, saved: Iterable[SavedStats]) -> Iterator[tuple[Group, list[SavedStats]]]:
    stats, ranks = _merge(saved, group.bucket)
    stats = stats.append_column(_RANK, pa.array(ranks))
    count = group.final_count
    indexes = np.where(ranks < 0, -1, _bucket_of(stats["shard"].to_numpy().astype(np.int64), count))
    for bucket in group.bucket.overlapping(count):
        if len(rows := np.flatnonzero(indexes == bucket.index)):
            merged = SavedStats("", {}, serialise(stats.take(rows)).to_pybytes())
            yield _final(bucket), [merged]


def load_each(saved: Iterable[SavedStats], count: int) -> Iterator[pa.Table]:
    """The stats of each of `count` buckets in turn. A file is downloaded once, and slices wait on disk."""
    groups: defaultdict[Group, list[tuple[SavedStats, int, int]]] = defaultdict(list)
    with tempfile.TemporaryFile() as scratch:

        def put(slices: Iterable[tuple[Group, list[SavedStats]]]) -> None:
            for group, files in slices:
                for file in files:
                    start = scratch.seek(0, os.SEEK_END)
                    groups[group].append((replace(file, data=None), start, scratch.write(file.data or b"")))
            scratch.flush()

        def take(group: Group) -> list[SavedStats]:
            return [
                replace(file, data=os.pread(scratch.fileno(), size, start) or None)
                for file, start, size in groups.pop(group, ())
            ]

        put(first_cut(saved, count))
        for group in [group for group in groups if not group.is_final]:
            put(second_cut(group, take(group)))
        for bucket in Bucket(0, 1).overlapping(count):
            yield load(take(_final(bucket)), bucket)


def announce(count: int) -> Iterator[tuple[Group, list[SavedStats]]]:
    """No stats for each bucket, so that one without rows still appears."""
    return ((_final(bucket), []) for bucket in Bucket(0, 1).overlapping(count))
