"""GroupByKey in bounded memory: pairs are scattered by a hash of their key, and each partition is grouped."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from apache_beam.coders.coder_impl import create_InputStream
from apache_beam.portability.api import beam_fn_api_pb2
from apache_beam.runners.pipeline_context import PipelineContext
from apache_beam.runners.portability.fn_api_runner.execution import GroupingBuffer

from pipelines.runners import spill
from pipelines.runners.spill import Chunk
from pipelines.runners.stages import Grouping
from pipelines.runners.worker_pool import Pool

PARTITION_BYTES = 8 << 20  # More only if one key has more.


class Partition(NamedTuple):
    chunks: list[Chunk]
    hashes: set[int]  # A few of its keys' hashes: enough to tell whether it has more than one.


@lru_cache(maxsize=1)
def _context(description: bytes) -> Any:
    return PipelineContext(beam_fn_api_pb2.ProcessBundleDescriptor.FromString(description))


def group(description: bytes, grouping: Grouping, chunks: Iterable[Chunk], count: int) -> list[bytes]:
    """The groups, dealt out in turn to at most `count` chunks."""
    context = _context(description)
    buffer = GroupingBuffer(
        context.coders[grouping.pair_coder],
        context.coders[grouping.group_coder],
        context.windowing_strategies[grouping.windowing],
    )
    for chunk in chunks:
        buffer.append(spill.read(chunk))
    return [data for (data,) in buffer.partition(count) if data]


def partitions(
    description: bytes, grouping: Grouping, chunks: list[Chunk], pool: Pool, folder: str, byte: int = 0
) -> Iterator[list[Chunk]]:
    """All the pairs of a key are in one partition. One that is too large is scattered by the next byte."""
    merged: defaultdict[int, Partition] = defaultdict(lambda: Partition([], set()))
    calls = [(description, grouping, run, folder, byte) for run in _runs(chunks)]
    for scattered in pool.map(_scatter, calls):
        for index, partition in scattered.items():
            merged[index].chunks.extend(partition.chunks)
            merged[index].hashes.update(partition.hashes)
    for partition in merged.values():
        if len(partition.hashes) > 1 and spill.size_of(partition.chunks) > PARTITION_BYTES:
            yield from partitions(description, grouping, partition.chunks, pool, folder, byte + 1)
        else:
            yield partition.chunks


def _runs(chunks: list[Chunk]) -> Iterator[list[Chunk]]:
    start, size = 0, 0
    for end, chunk in enumerate(chunks, 1):
        size += spill.size_of([chunk])
        if size >= 2 * PARTITION_BYTES or end == len(chunks):
            yield chunks[start:end]
            start, size = end, 0


def _scatter(
    description: bytes, grouping: Grouping, chunks: list[Chunk], folder: str, byte: int
) -> dict[int, Partition]:
    coder = _context(description).coders[grouping.pair_coder]
    decode, encode_key = coder.get_impl().decode_from_stream, coder.key_coder().get_impl().encode
    pairs: defaultdict[int, bytearray] = defaultdict(bytearray)
    hashes: defaultdict[int, set[int]] = defaultdict(set)
    for data in map(spill.read, chunks):
        stream, view, start = create_InputStream(data), memoryview(data), 0
        while start < len(data):
            key_hash = zlib.crc32(encode_key(decode(stream, True).value[0]))
            index, end = key_hash >> 8 * byte & 0xFF, len(data) - stream.size()
            pairs[index] += view[start:end]
            hashes[index].add(key_hash)
            start = end
    written = zip(pairs, spill.SpillFile(folder).write(pairs.values()), strict=True)
    return {index: Partition([chunk], {min(hashes[index]), max(hashes[index])}) for index, chunk in written}
