"""Tells whether a file holds what a ledger entry was made from."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, zip_longest

import pyarrow as pa
from msgspec.structs import replace

from threadshift.files.checksum import Span, read_head, read_span, read_spans
from threadshift.files.source import InputFile, Source
from threadshift.files.storage import FileInfo, store_for
from threadshift.files.text import open_text
from threadshift.state.folder import REPLAYED, Folder
from threadshift.state.ledger import Entry

_ROTATED = {"gz": "gzip", "zst": "zstd"}
# A file that cannot be read matches nothing. The run then reports it by name.
UNREADABLE = (OSError, pa.ArrowException)


def stamp(file: FileInfo) -> tuple[str, int, str]:
    """Equal for two listings of a file that has not been touched in between."""
    return file.path, file.size, file.version


def is_untouched(file: FileInfo) -> bool:
    found = store_for(file.path).stat(file.path)
    return found is not None and stamp(found) == stamp(file)


def whole_span(file: FileInfo) -> Span | None:
    """The checksum of a whole file, or None if it is no longer as it was listed."""
    with suppress(*UNREADABLE), store_for(file.path).open(file.path) as stored:
        span = read_span(stored, 0, file.size)
        return span if is_untouched(file) else None
    return None


def compression_by_name(file: FileInfo) -> str | None:
    return _ROTATED.get(file.path.rpartition(".")[2])


def head_of(file: FileInfo) -> str:
    with suppress(*UNREADABLE), open_text(file.path, compression_by_name(file)) as text:
        return read_head(text)
    return ""


def starts_with(file: FileInfo, entry: Entry) -> bool:
    """Whether the file begins with every byte of the entry's input. Rotation may have compressed it."""
    spans, size = entry.spans, entry.source.file.size
    compression = None if entry.source.layout.compression else compression_by_name(file)
    if not spans or (file.size < size and not compression):
        return False
    with suppress(*UNREADABLE), open_text(file.path, compression) as text:
        found = read_spans(text, [(span.start, span.end) for span in spans], size)
        return all(span == wanted for span, wanted in zip_longest(found, spans, fillvalue=False))
    return False


def holds(file: FileInfo, entry: Entry) -> bool:
    """Whether the file is the entry's input. Format version 1 has no checksums, so there size has to do."""
    return file.size == entry.source.file.size and (not entry.spans or starts_with(file, entry))


def kept_copy(entry: Entry) -> str:
    """Where replayed dead letters are kept, since their file is soon removed or used again."""
    return f"{REPLAYED}/{entry.id}.jsonl"


def kept_copies(entry: Entry) -> tuple[str, str]:
    """The name of a replay's kept copy, and the name that format version 1 gave it."""
    return kept_copy(entry), f"{REPLAYED}/{entry.source.file.path.rpartition('/')[2]}"


def moved(file: InputFile, found: FileInfo) -> InputFile:
    first_path = file.first_path or file.path
    return replace(
        file,
        path=found.path,
        version=found.version,
        first_path="" if first_path == found.path else first_path,
    )


def locate(entry: Entry, folder: Folder, candidates: Iterable[FileInfo] = ()) -> Source | None:
    """The entry's input wherever it now lies, or None if it is gone or has changed."""
    file = entry.source.file
    paths = [file.path, *(copy.path for copy in entry.copies)]
    if entry.is_replay:
        paths = [*map(folder.path, kept_copies(entry)), *paths]
    known = filter(None, (store_for(path).stat(path) for path in paths))
    found = next((found for found in chain(known, candidates) if holds(found, entry)), None)
    return replace(entry.source, file=moved(file, found)) if found else None
