"""JSON values as Arrow columns."""

import base64
import uuid
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from itertools import accumulate
from types import NoneType
from typing import Any

import msgspec
import pyarrow as pa
from msgspec import Raw

from threadshift.model import rawjson
from threadshift.model.rawjson import NULL
from threadshift.tables.arrow_json import is_bytes_type, json_texts
from threadshift.tables.columns import Overrides, resolve
from threadshift.tables.values import TIMESTAMP, as_texts, time_column

_decode_rows = msgspec.json.Decoder(rawjson.Fields).decode_lines
_decode_decimals = msgspec.json.Decoder(float_hook=Decimal).decode
DOES_NOT_FIT = (pa.ArrowException, ValueError, TypeError, AttributeError, ArithmeticError)
_ID_ROLES = ("id", "thread_id", "parent_id", "external_id", "parent_external_id")
_SCALAR_TYPES = {
    frozenset(): pa.string(),
    frozenset({str}): pa.string(),
    frozenset({bool}): pa.bool_(),
    frozenset({int}): pa.int64(),
}


def column_like(values: list[Any], kind: pa.DataType) -> pa.Array:
    """The inverse of `json_values`."""
    if pa.types.is_null(kind):
        return pa.array(values, kind)
    if pa.types.is_dictionary(kind):
        return column_like(values, kind.value_type).dictionary_encode().cast(kind)
    if isinstance(kind, pa.UuidType):
        return pa.array([value and uuid.UUID(value).bytes for value in values], pa.binary(16)).cast(kind)
    if isinstance(kind, pa.JsonType):
        return _json_column(list(map(rawjson.raw, values)))
    if is_bytes_type(kind):
        return pa.array([value and base64.b64decode(value) for value in values], kind)
    if pa.types.is_nested(kind):
        return _nested_like(values, kind)
    if pa.types.is_timestamp(kind):
        return _times_like(values, kind)
    texts = pa.array(as_texts(values), pa.string())
    return (texts.cast(pa.int64()) if pa.types.is_duration(kind) else texts).cast(kind)


def _times_like(values: list[Any], kind: pa.DataType) -> pa.Array:
    with suppress(pa.ArrowException):  # This way keeps nanoseconds.
        return pa.array(values, pa.string()).cast(kind)
    times = time_column(values)
    if times.null_count != values.count(None):
        raise ValueError("not every value is a time")
    return times.cast(kind if kind.tz else TIMESTAMP).cast(kind)


def _nested_like(values: list[Any], kind: pa.DataType) -> pa.Array:
    nulls = pa.array([value is None for value in values], pa.bool_())
    if pa.types.is_struct(kind):
        fields = [column_like([(value or {}).get(f.name) for value in values], f.type) for f in kind]
        return pa.StructArray.from_arrays(fields, fields=list(kind), mask=nulls)
    offsets = pa.array(accumulate((len(value or ()) for value in values), initial=0), pa.int32())
    items = [item for value in values for item in value or ()]
    if pa.types.is_map(kind):
        mapped = column_like([item for value in values for item in (value or {}).values()], kind.item_type)
        return pa.MapArray.from_arrays(offsets, column_like(items, kind.key_type), mapped, kind, mask=nulls)
    return pa.ListArray.from_arrays(offsets, column_like(items, kind.value_type), mask=nulls).cast(kind)


def from_lines(
    data: bytes, types: Mapping[str, pa.DataType], text_column: str, overrides: Overrides = ()
) -> pa.Table:
    """A table with every key of every line. A column takes its entry in `types` if its values fit."""
    rows = _decode_rows(data)
    names = dict.fromkeys(key for keys in dict.fromkeys(map(tuple, rows)) for key in keys)
    ids = set(map(resolve(tuple(names), overrides).get, _ID_ROLES))
    columns = {}
    for name in names:
        cells = [row.get(name, NULL) for row in rows]
        columns[name] = (
            _text_column(cells) if name == text_column else _typed(cells, types.get(name), name in ids)
        )
    return pa.table(columns)


def _typed(cells: list[Raw], wanted: pa.DataType | None, is_id: bool) -> pa.Array:
    """Scalars of one kind keep it. Anything else is stored as JSON, which loses nothing."""
    with suppress(*DOES_NOT_FIT):
        values = rawjson.decode_exact(text := rawjson.encode(cells))
        kinds = frozenset(map(type, values)) - {NoneType}
        fractions = pa.float64() if Raw in kinds and kinds <= {int, Raw} else None
        for kind in (kind for kind in (wanted, fractions) if kind is not None):
            with suppress(*DOES_NOT_FIT):
                column = column_like(values, kind)
                if pa.types.is_timestamp(kind) or _holds_exactly(column, text, is_id):
                    return column
        if kinds in _SCALAR_TYPES:
            return pa.array(values, _SCALAR_TYPES[kinds])
        if is_id and kinds == {str, int}:  # As JSON, a text id would gain quotes and match nothing.
            return _text_column(cells)
    return _json_column(cells)


def _holds_exactly(column: pa.Array, text: bytes, is_id: bool) -> bool:
    """An id is known by its spelling, and any other number by its value."""
    held = b"[%b]" % b",".join(json_texts(column))
    if is_id and pa.types.is_floating(column.type):
        return as_texts(rawjson.decode_exact(held)) == as_texts(rawjson.decode_exact(text))
    return bool(_decode_decimals(held) == _decode_decimals(text))


def _json_column(cells: list[Raw]) -> pa.Array:
    return pa.array([None if cell == NULL else bytes(cell) for cell in cells], pa.string()).cast(pa.json_())


def _text_column(cells: list[Raw]) -> pa.Array:
    return pa.array(
        [None if cell == NULL else rawjson.text_of(cell) or bytes(cell) for cell in cells], pa.string()
    )
