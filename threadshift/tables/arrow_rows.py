"""Rows that are Arrow columns. Columns that do not change are never converted."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import UNSET, Raw

from threadshift.model import rawjson
from threadshift.model.errors import Reason
from threadshift.model.rawjson import NULL, QUOTE, Fields
from threadshift.tables import arrow_json
from threadshift.tables.columns import HOLDERS, SPREAD_ROLES, Names, Overrides, other_columns, resolve
from threadshift.tables.json_arrow import DOES_NOT_FIT, column_like
from threadshift.tables.json_rows import first_bytes
from threadshift.tables.limits import may_break_limits
from threadshift.tables.rows import Cells, Changes, Rows, cells_of, decode_each, take
from threadshift.tables.values import as_texts

_DOCUMENT_ROLES = ("content", "messages", *SPREAD_ROLES[1:])


def _plain(column: pa.Array) -> pa.Array:
    if isinstance(column.type, pa.JsonType):
        return column.storage
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _holds_bytes(kind: pa.DataType) -> bool:
    return arrow_json.is_bytes_type(kind.value_type if pa.types.is_dictionary(kind) else kind)


def _text_or_bytes(value: bytes | None) -> str | bytes | None:
    try:
        return None if value is None else value.decode()
    except UnicodeDecodeError:
        return value


def _as_text(column: pa.Array) -> pa.Array:
    """Bytes that stand for text, such as an id or a message, read as text."""
    if _holds_bytes(column.type):
        return _plain(column).cast(pa.large_binary()).view(pa.large_string())
    return column


class ArrowRows(Rows):
    def __init__(self, batch: pa.RecordBatch, overrides: Overrides) -> None:
        self.names = resolve(tuple(batch.schema.names), overrides)
        self.errors, self.mended, self.rewrapped = {}, {}, set()
        self.heads = {}
        self._stored, self._batch, self.had_structs = batch, batch, False
        for role in _DOCUMENT_ROLES:
            if role in self.names and pa.types.is_nested((column := batch[self.names[role]]).type):
                # A struct has every key of every row, so its nulls are taken to mean absent.
                texts = [None if text == b"null" else text for text in arrow_json.json_texts(column, True)]
                stored = pa.array(texts, pa.binary()).view(pa.string())
                self._batch = _with_column(self._batch, self.names[role], pa.json_().wrap_array(stored))
                self.had_structs |= role != "attachments"
        try:
            self._batch.validate(full=True)
        except pa.ArrowInvalid:
            self._find_invalid_text()

    def _find_invalid_text(self) -> None:
        for index, line in enumerate(self._lines):
            if (error := rawjson.limit_error(line)) and error.reason is Reason.INVALID_ENCODING:
                self.errors[index] = error

    def __len__(self) -> int:
        return int(self._batch.num_rows)

    def has(self, role: str) -> bool:
        return role in self.names

    def names_of(self, index: int) -> Names:
        return self.names

    def values(self, role: str) -> list[Any]:
        if role not in self.names:
            return [None] * len(self)
        if isinstance((stored := self._batch[self.names[role]]).type, pa.JsonType):
            texts = arrow_json.json_texts(stored)
            return decode_each(rawjson.decode_exact, texts, lambda index: None)
        column = _plain(stored)
        if pa.types.is_timestamp(column.type):
            column = column.view(pa.timestamp(column.type.unit, "UTC"))
        if arrow_json.is_text_type((text := _as_text(column)).type):
            with suppress(UnicodeDecodeError):
                return list(text.to_pylist())
            return list(map(_text_or_bytes, column.cast(pa.large_binary()).to_pylist()))
        values = arrow_json.json_values(column)
        for index in self.errors:
            values[index] = None
        return values

    def keys(self) -> Iterable[str]:
        return list(self._batch.schema.names)

    def cells(self, name: str) -> list[Raw]:
        if name not in self._batch.schema.names:
            return [NULL] * len(self)
        column = self._readable(self._batch.select([name]))[name]
        cells = list(map(Raw, arrow_json.json_texts(column, drop_nulls=True)))
        for index, cell in enumerate(cells):
            if error := self.errors.get(index) or rawjson.limit_error(bytes(cell)):
                cells[index], self.errors[index] = NULL, error
        return cells

    def cells_in(self, role: str) -> list[Raw]:
        return self.cells(self.names[role]) if role in self.names else [NULL] * len(self)

    def fields(self, index: int) -> Fields:
        return rawjson.decode_fields(self._lines[index])

    def text_rows(self) -> Iterable[int]:
        return range(len(self))

    def store_as_text(self, role: str, indexes: list[int]) -> None:
        """A column's type decides."""

    def documents(self, role: str) -> list[Raw]:
        if role not in self.names:
            return [NULL] * len(self)
        column = _plain(self._batch[self.names[role]])
        if role == "role" or not arrow_json.is_text_type(_as_text(column).type):
            return [rawjson.raw(value) for value in self.values(role)]
        column = column.cast(pa.large_binary())
        texts: list[bytes] = (column.fill_null(b"null") if column.null_count else column).to_pylist()
        if may_break_limits(b"".join(texts)):
            for index, text in enumerate(texts):
                if error := rawjson.limit_error(text):
                    self.errors.setdefault(index, error)
        for index in self.errors:
            texts[index] = b"null"
        values = decode_each(rawjson.decode_raw, texts, lambda index: self.open(index, role, texts[index]))
        heads = self.heads[role] = first_bytes(values)
        if QUOTE in heads:
            del self.heads[role]
            for index in (index for index, head in enumerate(heads) if head == QUOTE):
                values[index] = self.open(index, role, texts[index])
                self.rewrapped.add(index)
        return values

    def _readable(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Bytes in JSON are base64, except in the columns that we know to be text or ids."""
        for role, name in self.names.items():
            if name in batch.schema.names and _holds_bytes((column := batch[name]).type):
                if role not in _DOCUMENT_ROLES:
                    column = pa.array(as_texts(list(map(_text_or_bytes, column.to_pylist()))), pa.string())
                batch = _with_column(batch, name, _as_text(column))
        return batch

    def other_cells(self) -> list[Cells]:
        keys = other_columns(self._batch.schema.names, self.names)
        columns = self._readable(self._stored.select(keys)).columns
        return cells_of(keys, list(map(arrow_json.json_values, columns)), len(self))

    def original(self, index: int) -> bytes:
        return arrow_json.to_lines(self._readable(self._batch.slice(index, 1)))[0][:-1]

    @cached_property
    def _lines(self) -> list[bytes]:
        return arrow_json.to_lines(self._readable(self._batch))

    def rewrite(self, kept: Sequence[int] | None, changes: Changes, as_lines: bool) -> bytes | pa.RecordBatch:
        # The column of messages is by far the largest, so it is not copied only to be replaced.
        holders = [self.names[role] for role in changes.keys() & self.names.keys() & HOLDERS]
        batch = self._stored
        for holder in holders:
            batch = _with_column(batch, holder, pa.nulls(len(batch)))
        batch = _take(batch, kept)
        for role, values in changes.items():
            name, values = self.names.get(role), take(values, kept)
            if name is None and role == "metadata" and values.count(UNSET) < len(values):
                batch = _with_column(batch, role, _documents_like(values, self._type(self.names["parts"])))
            elif role == "parent_id" and name:
                batch = _with_column(batch, name, _ids_like(values, self._batch[name].type))
            elif name:
                like = _documents_like if role in _DOCUMENT_ROLES else _texts_like
                batch = _with_column(batch, name, like(values, self._type(name)))
        return b"".join(arrow_json.to_lines(self._readable(batch))) if as_lines else batch

    def _type(self, name: str) -> pa.DataType:
        """A column of nothing but nulls may have any type, such as a float."""
        column = self._batch[name]
        return column.type if arrow_json.is_text_type(_as_text(_plain(column)).type) else pa.string()


def _take(batch: pa.RecordBatch, kept: Sequence[int] | None) -> pa.RecordBatch:
    """By slices, since Arrow cannot take rows from columns of every type."""
    if kept is None:
        return batch
    runs = np.split(kept, np.flatnonzero(np.diff(kept) != 1) + 1) if kept else ()
    return pa.concat_batches([batch.slice(run[0], len(run)) for run in runs] or [batch[:0]])


def _ids_like(values: list[Any], kind: pa.DataType) -> pa.Array:
    try:
        return _texts_like(values, kind) if _holds_bytes(kind) else column_like(values, kind)
    except DOES_NOT_FIT:  # An id from a file with another schema.
        return _texts_like(as_texts(values), pa.string())


def _texts_like(values: list[Any], kind: pa.DataType) -> pa.Array:
    column = pa.array(values, pa.binary()).view(pa.string())
    if pa.types.is_dictionary(kind):
        column = column.cast(kind.value_type).dictionary_encode()
    return column.cast(kind)


def _documents_like(values: list[Any], kind: pa.DataType) -> pa.Array:
    texts = [None if value is UNSET or value is None else rawjson.encode(value) for value in values]
    return _texts_like(texts, kind)


def _with_column(batch: pa.RecordBatch, name: str, column: pa.Array) -> pa.RecordBatch:
    index = batch.schema.get_field_index(name)
    if index < 0:
        return batch.append_column(name, column)
    return batch.set_column(index, batch.schema.field(index).with_type(column.type), column)
