"""JSON that is not one row a line: a chat, an array, an API page, or indented objects. It is read whole."""

import codecs
import io
from collections.abc import Callable, Iterator
from typing import BinaryIO

import msgspec
import pyarrow as pa
from msgspec import Raw

from threadshift.files.csv_form import Records
from threadshift.files.text import MAX_DOCUMENT_BYTES, too_long
from threadshift.model import rawjson
from threadshift.model.errors import JobError
from threadshift.tables.columns import Overrides
from threadshift.tables.shapes.document import Document, as_thread_row, cut
from threadshift.tables.shapes.elements import Element, elements_of

_decode_values = msgspec.json.Decoder(Raw).decode_lines  # Any whitespace separates values.


def read_whole(file: BinaryIO, path: str) -> bytes:
    data = io.BytesIO()
    while block := file.read(1 << (24 if data.tell() else 16)):
        data.write(block if data.tell() else block.removeprefix(codecs.BOM_UTF8))
        if data.tell() > MAX_DOCUMENT_BYTES:
            raise too_long(path)
    return data.getvalue()


def cut_document(data: bytes, overrides: Overrides, path: str, may_be_whole: bool = True) -> Document:
    """A document's rows. Its `tree` is None if it is only a table, so that nothing lies around them."""
    try:
        values, stored = _values(data)
        document = cut(values[0], data, overrides, stored) if may_be_whole and len(values) == 1 else None
        if document:
            return document
        return Document(lines=[line for value in values for line in _rows_in(value, overrides, stored)])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise JobError(f"is not whole JSON ({error})", path) from None
    except RecursionError:
        raise JobError("nests too deeply to be cut into rows; export one row a line", path) from None


def _values(data: bytes) -> tuple[list[Raw], Callable[[Raw], bytes]]:
    """The values, and a function that gives each part of them on one line."""
    try:
        return _decode_values(data), rawjson.compact
    except msgspec.DecodeError:
        mended = rawjson.without_non_finite(rawjson.mend_surrogates(data), keep_length=True)

    def stored(value: Raw) -> bytes:
        """Mending moved no byte. Each row gets its faults back, to be mended and counted by itself."""
        start = pa.py_buffer(value).address - pa.py_buffer(mended).address  # A Raw is a view.
        original = data[start : start + len(value)]
        return rawjson.compact(value) if original == bytes(value) else original.translate(None, b"\r\n")

    return _decode_values(mended), stored


def _rows_in(value: Raw, overrides: Overrides, stored: Callable[[Raw], bytes]) -> list[bytes]:
    if not rawjson.is_list(value):
        return [stored(value)]
    items = rawjson.decode_items(value)
    if elements_of(items, overrides) is Element.MESSAGE:
        return [as_thread_row(stored(value), overrides)]
    return list(map(stored, items))


def in_blocks(lines: list[bytes], block_bytes: int) -> Iterator[Records]:
    block, size = [], 0
    for line in lines:
        block.append(line + b"\n")
        if (size := size + len(line)) >= block_bytes:
            yield block, {}
            block, size = [], 0
    if block:
        yield block, {}
