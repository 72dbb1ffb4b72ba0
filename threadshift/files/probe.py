"""Recognises a file's form and columns from its content, before any work is done on it."""

import codecs
import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import BinaryIO, NamedTuple

from msgspec.structs import replace

from threadshift.files import csv_form
from threadshift.files.checksum import Span, checksum_of
from threadshift.files.copy_text import has_doubled_backslashes, undouble
from threadshift.files.document_form import cut_document, read_whole
from threadshift.files.first_rows import check_columns, with_hints
from threadshift.files.parquet_form import parquet_layout
from threadshift.files.reading import read_segments, segments_of, whole_block
from threadshift.files.replay import LETTER_KEYS, open_letters
from threadshift.files.source import Backslashes, InputFile, Layout, Segments, Sizes, Source
from threadshift.files.storage import store_for
from threadshift.files.text import named_errors, open_text, read_lines
from threadshift.model import rawjson
from threadshift.model.errors import JobError, UsageError
from threadshift.model.rawjson import fields_of
from threadshift.tables.columns import HOLDERS, InputOptions, resolve
from threadshift.tables.raw_block import RawBlock
from threadshift.tables.shapes.document import Document

_HEAD_BYTES = 512
_SAMPLE_BYTES = 32 << 10
_SAMPLE_ROWS = 16
_DOCUMENT_START = re.compile(rb'\[(?:.*,)?|\{(?:\s*"\w+":\s*\[)?')
_JSON_NAME = re.compile(r"\.json(?:\.\w+)?$", re.IGNORECASE)
_OPEN_LINE = re.compile(rb"[\[{,][ \r]*\n")
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\x50\x2a\x4d\x18": "zstd"}
_OTHER_FORMS = {
    b"PK\x03\x04": "a zip archive",
    b"BZh": "bzip2",
    b"\xfd7zXZ": "xz",
    b"PGDMP": "a pg_dump archive",
    b"SQLite format": "a SQLite database",
}


class Probed(NamedTuple):
    source: Source
    whole: RawBlock | None = None  # A small document's only block, so that it need not be read again.


def probe(
    file: InputFile, input_options: InputOptions, backslashes: Backslashes, sizes: Sizes, run: int
) -> Probed | None:
    """None if the file has no rows. Raises UsageError if it cannot be migrated as asked."""
    with named_errors(file.path):
        small = _small_document(file, input_options, backslashes)
        layout = small.layout if small else _layout(file.path, input_options, backslashes)
    if layout is None:
        return None
    source = Source(file, layout, input_options, sizes, run)
    if layout.dead_letters or not layout.keys:  # Each row answers for itself.
        return Probed(source)
    check_columns(source)
    first = whole_block(small.document, Segments(source), small.span) if small else _first_block(source)
    if first is None:
        return None
    source, first = with_hints(source, first)
    return Probed(source, first if small else None)


def _first_block(source: Source) -> RawBlock | None:
    sampled = replace(source, sizes=replace(source.sizes, block_bytes=_SAMPLE_BYTES))
    return next((block for segments in segments_of(sampled) for block in read_segments(segments)), None)


class _SmallDocument(NamedTuple):
    layout: Layout
    document: Document
    span: Span


def _small_document(
    file: InputFile, input_options: InputOptions, backslashes: Backslashes
) -> _SmallDocument | None:
    """Chat files come by the thousand, so one that is plainly a document is read only once."""
    if file.size > Sizes().block_bytes or not file.path.endswith(".json") or backslashes == "doubled":
        return None
    data = store_for(file.path).read(file.path)
    try:
        document = cut_document(data, input_options.columns, file.path)
    except JobError:
        return None
    # COPY writes tables, so the backslashes of a file that is one chat are not in doubt.
    if document.tree is None or not (document.thread_names or document.indent):
        return None
    layout = Layout("document", _keys_in(document.lines), is_whole=True)
    return _SmallDocument(layout, document, Span(0, len(data), checksum_of(data)))


def _layout(path: str, input_options: InputOptions, backslashes: Backslashes) -> Layout | None:
    with store_for(path).open(path) as stored:
        head = stored.read(_HEAD_BYTES)
    if head.startswith(b"PAR1"):
        return parquet_layout(path)
    if other := next((name for magic, name in _OTHER_FORMS.items() if head.startswith(magic)), None):
        raise UsageError(f"is {other}; give JSONL, JSON, CSV or Parquet, plain or as gzip or zstd", path)
    if compression := next((name for magic, name in _COMPRESSIONS.items() if head.startswith(magic)), None):
        with open_text(path, compression) as file:
            head = file.read(_HEAD_BYTES)
    if head[257:262] == b"ustar" and head[99] == 0:
        raise UsageError("is a tar archive; unpack it and give the folder", path)
    layout = Layout(
        "lines", compression=compression, encoding=json.detect_encoding(head).removesuffix("-sig")
    )
    with open_text(path, layout.compression, layout.encoding) as file:
        return _text_layout(file, layout, path, input_options, backslashes)


def _blocks(file: BinaryIO, path: str) -> Iterator[bytes]:
    """Blocks of lines. An oversized line shows as an empty block."""
    size = _SAMPLE_BYTES
    while (read := read_lines(file, size, path)) != (b"", 0):
        yield read[0].removeprefix(codecs.BOM_UTF8)
        size = Sizes().block_bytes


def _text_layout(
    file: BinaryIO, layout: Layout, path: str, input_options: InputOptions, backslashes: Backslashes
) -> Layout | None:
    blocks = _blocks(file, path)
    seen = [next(blocks, None) or b""]
    if not seen[0] and (following := next(blocks, None)) is None:
        # Empty, or one line too long to be a row.
        return _document_layout(layout, path, input_options, backslashes)
    if not seen[0]:
        seen.append(following or b"")
    elif len(_first_lines(seen)) < 2:
        seen += islice(blocks, 1)
    lines = _first_lines(seen)
    first = lines[0].strip() if lines else b"["
    if _opens_document(first, lines[1:2]):
        return _document_layout(layout, path, input_options, backslashes)
    if not first.startswith(b"{") and (as_csv := _csv_layout(lines, layout, path, input_options)):
        return as_csv
    if len(lines) == 1 and first.startswith(b"{") and _is_one_document(path, _keys_in(lines)):
        with suppress(JobError):  # Unless it is one damaged row.
            return _document_layout(layout, path, input_options, backslashes)
    doubled = _is_doubled(chain(seen, blocks), backslashes, path)
    keys = _keys_in(map(undouble, lines) if doubled else lines)
    if not keys and not any(line.lstrip().startswith(b"{") for line in lines):
        raise UsageError(
            "is not JSONL, JSON, Parquet, or CSV with a header on its first line; "
            "docs/inputs.md has export commands",
            path,
        )
    if LETTER_KEYS.issubset(keys):
        open_letters(letters := RawBlock(path, input_options, lines=lines))
        return replace(layout, keys=_keys_in(letters.lines), dead_letters=True)
    return replace(layout, keys=keys, doubled_backslashes=doubled)


def _is_one_document(path: str, keys: tuple[str, ...]) -> bool:
    """Of a file with one line: whether its name says so, or it may be rows with no line feed between them."""
    return not keys or (_JSON_NAME.search(path) is not None and not LETTER_KEYS.issubset(keys))


def _first_lines(blocks: list[bytes]) -> list[bytes]:
    lines = (line for block in blocks for line in io.BytesIO(block) if not line.isspace())
    return list(islice(lines, 8 * _SAMPLE_ROWS))


def _is_doubled(blocks: Iterable[bytes], backslashes: Backslashes, path: str) -> bool:
    return has_doubled_backslashes(blocks, path) if backslashes == "auto" else backslashes == "doubled"


def _opens_document(first: bytes, second: list[bytes]) -> bool:
    """A row on the second line means that the first is only a damaged row."""
    if _DOCUMENT_START.fullmatch(first):
        return True
    unfinished = first.startswith(b"{") and first.endswith((b"[", b","))
    return (first.startswith(b"[") or (unfinished and bool(second))) and not _keys_in(second)


def _document_layout(
    layout: Layout, path: str, input_options: InputOptions, backslashes: Backslashes
) -> Layout | None:
    with open_text(path, layout.compression, layout.encoding) as file:
        data = read_whole(file, path)
    # COPY never breaks a value over lines.
    whole_lines = _OPEN_LINE.search(data, 0, _SAMPLE_BYTES) is None
    doubled = _is_doubled([data] if whole_lines else [], backslashes, path)
    document = cut_document(undouble(data) if doubled else data, input_options.columns, path)
    layout = replace(layout, form="document", doubled_backslashes=doubled, is_whole=document.tree is not None)
    return replace(layout, keys=_keys_in(document.lines)) if document.lines else None


def _csv_layout(lines: list[bytes], layout: Layout, path: str, input_options: InputOptions) -> Layout | None:
    line = csv_form.header_line(lines)
    keys, delimiter = max(
        ((csv_form.header(line, d), d) for d in csv_form.DELIMITERS), key=lambda pair: len(pair[0])
    )
    if len(keys) < 2 or not resolve(keys, input_options.columns) or csv_form.has_bare_json(line):
        return None
    if len(set(keys)) < len(keys):
        raise UsageError("has two columns with the same name", path)
    if sum(map(csv_form.has_bare_json, lines)) > len(lines) // 4:
        raise UsageError(
            "has JSON cells without CSV quotes, as text-mode COPY writes them, so its backslashes cannot be "
            "trusted; export it with `\\copy … csv header`",
            path,
        )
    return replace(layout, form="csv", keys=keys, delimiter=delimiter)


def _keys_in(lines: Iterable[bytes]) -> tuple[str, ...]:
    """The keys of the first rows. One that some rows leave out keeps its place among the others."""
    keys: list[str] = []
    for row in islice(filter(None, map(_keys_of, lines)), _SAMPLE_ROWS):
        if not set(row).issubset(keys) and _has_same_shape(row, keys):
            place = 0
            for key in row[:1000]:
                if key not in keys:
                    keys.insert(place, key)
                place = keys.index(key) + 1
    return tuple(keys)


def _has_same_shape(row: list[str], keys: list[str]) -> bool:
    """A thread's row among messages' rows must not make `messages` look like one of their columns."""
    holders = [resolve(tuple(names), ()).keys() & HOLDERS for names in (row, keys)]
    return not all(holders) or holders[0] == holders[1] or "messages" not in holders[0] | holders[1]


def _keys_of(line: bytes) -> list[str]:
    with suppress(ValueError, RecursionError):
        return list(rawjson.decode_fields(line))
    with suppress(ValueError, RecursionError):
        return list(fields_of(rawjson.parse(line, "")[0]))
    return []
