"""Chooses what to read: everything, or blocks spread over the files and through each file."""

from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from threadshift.files.probe import probe
from threadshift.files.reading import read_segments, segments_of
from threadshift.files.source import Backslashes, InputFile, Segments, Sizes, Source
from threadshift.steps.group import bucket_count
from threadshift.tables.columns import InputOptions
from threadshift.tables.raw_block import RawBlock

_BLOCKS = 16
_SMALL_BYTES = 8 << 20
_MAX_FILES = 32


class SamplePart(Struct):
    segments: Segments
    blocks: int | None = None  # How many of its first blocks to read, if not all.

    def raw_blocks(self) -> Iterator[RawBlock]:
        return islice(read_segments(self.segments), self.blocks)


class Sample(Struct):
    sources: list[Source]
    parts: list[SamplePart]
    is_whole: bool


def choose(
    files: list[InputFile], input_options: InputOptions, backslashes: Backslashes, everything: bool
) -> Sample:
    files = [file for file in files if file.size]
    is_whole = everything or (len(files) <= _MAX_FILES and sum(file.size for file in files) <= _SMALL_BYTES)
    probed = (
        probe(file, input_options, backslashes, Sizes(), 0)
        for file in (files if is_whole else _spread(files, _MAX_FILES))
    )
    sources = [each.source for each in probed if each]
    if is_whole:
        buckets = bucket_count(sum(file.size for file in files))
        return Sample(
            sources,
            [
                SamplePart(replace(each, buckets=buckets))
                for source in sources
                for each in segments_of(source)
            ],
            True,
        )
    blocks = max(1, _BLOCKS // max(1, len(sources)))
    return Sample(sources, [part for source in sources for part in _parts(source, blocks)], False)


def _parts(source: Source, blocks: int) -> list[SamplePart]:
    if source.layout.seekable_lines:
        step = max(source.sizes.block_bytes, source.file.size // blocks + 1)
        source = replace(source, sizes=replace(source.sizes, segment_bytes=step))
    chosen = _spread(segments_of(source), blocks)
    return [SamplePart(segments, blocks // len(chosen)) for segments in chosen]


def _spread[T](items: Sequence[T], most: int) -> list[T]:
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]
