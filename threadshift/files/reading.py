"""Cuts a source into segments, and reads them as blocks."""

import io
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import BinaryIO, cast

from msgspec.structs import replace

from threadshift.files import parquet_form
from threadshift.files.checksum import HashingReader, Span
from threadshift.files.copy_text import undouble
from threadshift.files.csv_form import read_csv
from threadshift.files.document_form import cut_document, in_blocks, read_whole
from threadshift.files.forgotten import without_threads
from threadshift.files.replay import open_letters
from threadshift.files.source import BlockPlace, Segments, Source, Task
from threadshift.files.storage import store_for
from threadshift.files.text import named_errors, open_text, read_lines, skip_line
from threadshift.model.errors import JobError
from threadshift.model.rawjson import encode, too_large_error
from threadshift.tables.raw_block import RawBlock
from threadshift.tables.shapes.document import Document, thread_ids_of

OnError = Callable[[Segments, JobError], None]

_LEAST_COMPRESSION = 8  # A smaller share of a segment than this probably inflates to just one.


def segments_of(source: Source, readers: int = 1) -> list[Segments]:
    size, step, layout = source.file.size, source.sizes.segment_bytes, source.layout
    if layout.form == "parquet":
        with named_errors(source.file.path):
            return list(parquet_form.parquet_segments(source, readers))
    if layout.seekable_lines:
        return [Segments(source, start // step, min(step, size - start)) for start in range(0, size, step)]
    if layout.form == "document" or size < step // _LEAST_COMPRESSION:
        readers = 1
    return [Segments(source, 0, size // readers, reader=reader, readers=readers) for reader in range(readers)]


def _until_error(
    blocks: Iterator[RawBlock], segments: Segments, on_error: OnError | None
) -> Iterator[RawBlock]:
    try:
        yield from blocks
    except JobError as error:
        if on_error is None:
            raise
        on_error(segments, error)


def read_task(task: Task, on_error: OnError | None = None) -> Iterator[RawBlock]:
    """Blocks are held back by one, so that each knows whether it ends its segment and its task."""
    previous = None
    for segments in task.segments:
        blocks = read_segments(segments, task.wholes.get(segments.source.file.path))
        for raw_block in _until_error(blocks, segments, on_error):
            if previous is not None:
                before, place = previous.place, raw_block.place
                if before.segments is segments and before.segment == place.segment:
                    place.number = before.number + 1
                else:
                    before.ends_segment = True
                yield previous
            previous = raw_block
    if previous is not None:
        previous.place.ends_segment = previous.place.ends_task = True
        yield previous


def read_segments(segments: Segments, whole: RawBlock | None = None) -> Iterator[RawBlock]:
    """`whole` is the file's one block, if it has been read. One with only forgotten threads comes empty."""
    file = segments.source.file
    with named_errors(file.path):
        for raw_block in _placed(whole, segments) if whole else _stored_blocks(segments):
            yield without_threads(raw_block, segments.forgotten) if segments.forgotten else raw_block
        now = store_for(file.path).stat(file.path)
    if now is None or (now.size, now.version) != (file.size, file.version):
        raise JobError(
            "changed while it was being read; run the command again once it is complete", file.path
        )


def _placed(whole: RawBlock, segments: Segments) -> Iterator[RawBlock]:
    if segments.wants(0):
        yield replace(whole, place=replace(whole.place, segments=segments))


def _stored_blocks(segments: Segments) -> Iterator[RawBlock]:
    source, layout = segments.source, segments.source.layout
    if layout.form == "parquet":
        yield from _parquet_blocks(segments)
        return
    with open_text(source.file.path, layout.compression, layout.encoding) as file:
        read = _line_blocks if layout.form == "lines" else _record_blocks
        yield from (_prepared(raw_block, source) for raw_block in read(file, segments) if raw_block.lines)


def _raw_block(segments: Segments, segment: int, position: int) -> RawBlock:
    source, place = segments.source, BlockPlace(segments, segment, position)
    return RawBlock(
        source.file.first_path or source.file.path,
        source.input_options,
        source.layout.keys,
        start=position,
        hints=source.layout.hints,
        place=place,
    )


def _parquet_blocks(segments: Segments) -> Iterator[RawBlock]:
    for segment, row, batch in parquet_form.read_batches(segments):
        if segments.wants(segment):
            yield replace(
                _raw_block(segments, segment, row), batch=batch, positions=range(row, row + len(batch))
            )


def _line_blocks(file: BinaryIO, segments: Segments) -> Iterator[RawBlock]:
    """A line belongs to the segment that it starts in."""
    sizes, path, seekable = (
        segments.source.sizes,
        segments.source.file.path,
        segments.source.layout.seekable_lines,
    )
    position = segments.first_segment * sizes.segment_bytes
    if position:
        file.seek(position - 1)
        position += skip_line(file, sizes.segment_bytes + 1) - 1
    hashed = HashingReader(file, position) if seekable else None
    while True:
        segment, within = divmod(position, sizes.segment_bytes)
        if seekable and segment > segments.first_segment:
            return
        data, oversized = read_lines(
            cast(BinaryIO, hashed or file), min(sizes.block_bytes, sizes.segment_bytes - within), path
        )
        if not data and not oversized:
            return
        if segments.wants(segment):
            raw_block = replace(
                _raw_block(segments, segment, position), lines=io.BytesIO(data).readlines(), joined=data
            )
            raw_block.place.span = hashed and hashed.span()
            if oversized:
                raw_block.errors[len(raw_block.lines)] = too_large_error()
                raw_block.lines.append(b"")
            yield _without_blank_lines(raw_block)
        position += len(data) + oversized


def _without_blank_lines(raw_block: RawBlock) -> RawBlock:
    if any(map(bytes.isspace, raw_block.lines)):
        offsets = list(accumulate(map(len, raw_block.lines), initial=raw_block.start))
        kept = [index for index, line in enumerate(raw_block.lines) if not line.isspace()]
        raw_block.errors = {
            new: raw_block.errors[old] for new, old in enumerate(kept) if old in raw_block.errors
        }
        raw_block.lines, raw_block.positions = [raw_block.lines[i] for i in kept], [offsets[i] for i in kept]
    return raw_block


def _record_blocks(file: BinaryIO, segments: Segments) -> Iterator[RawBlock]:
    source, row, size = segments.source, 0, 0
    layout, block_bytes, path = source.layout, source.sizes.block_bytes, source.file.path
    if layout.form == "csv":
        blocks = read_csv(file, layout, block_bytes, path)
    else:
        # The checksum is of the stored bytes, so only a plain file's can be taken as it is read.
        hashed = HashingReader(file, 0) if layout.is_plain else None
        data = read_whole(cast(BinaryIO, hashed or file), path)
        data = undouble(data) if layout.doubled_backslashes else data
        document = cut_document(data, source.input_options.columns, path, layout.is_whole)
        if document.tree is not None:
            yield from _placed(whole_block(document, segments, hashed.span() if hashed else None), segments)
            return
        blocks = in_blocks(document.lines, block_bytes)
    for lines, errors in blocks:
        if segments.wants(segment := size // source.sizes.segment_bytes):
            positions = range(row, row + len(lines))
            yield replace(_raw_block(segments, segment, row), lines=lines, errors=errors, positions=positions)
        row, size = row + len(lines), size + sum(map(len, lines))


def whole_block(document: Document, segments: Segments, span: Span | None) -> RawBlock:
    whole = _raw_block(segments, 0, 0)
    whole.lines, whole.positions, whole.document = document.lines, range(len(document.lines)), document
    whole.thread_names, whole.place.span = thread_ids_of(document, segments.source.file.chat_id), span
    return whole


def _prepared(raw_block: RawBlock, source: Source) -> RawBlock:
    """Undo what the export did to its lines."""
    if source.layout.dead_letters:
        open_letters(raw_block)
    elif raw_block.document:
        pass  # It goes back to its path, whose folders say what they said before.
    elif source.layout.doubled_backslashes or source.file.partitions:
        raw_block.positions, raw_block.joined = raw_block.origins().positions, None
        if source.layout.doubled_backslashes and source.layout.form == "lines":
            raw_block.lines = list(map(undouble, raw_block.lines))
        if partitions := {
            key: value for key, value in source.file.partitions if key not in source.layout.keys
        }:
            opening = encode(partitions)[:-1] + b","
            raw_block.lines = [line.replace(b"{", opening, 1) for line in raw_block.lines]
            raw_block.keys = (*partitions, *raw_block.keys)
    return raw_block
