"""How a stored value is spelled in an exported row, and read back from it exactly."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec
from msgspec import Raw

from threadshift.databases.table import Column, Table
from threadshift.model import rawjson
from threadshift.model.rawjson import NULL, decode, decode_fields, encode, head
from threadshift.tables.values import as_text

Row = dict[str, Raw]
# What a driver gives and takes, or JSON that `as_plain` has yet to make text.
Value = str | int | float | bytes | Raw | None

# Names one version of one row: the database's note of it, a space, and its file in the export.
MARK = "_export"
# The stored values of cells that a line of JSON cannot show as they are, such as indented JSON.
EXACT = "_exact"

_HEX = "$hex"
_JSON_KINDS = ("json", "jsonb", "jsonb[]")
_UNREADABLE = (msgspec.DecodeError, RecursionError, UnicodeDecodeError)
_MOST_DIGITS = 4000
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^"\[\]{}]+')
_decode_scalars = msgspec.json.Decoder(list[str | int]).decode
_decode_rows = msgspec.json.Decoder(Row).decode_lines


def _plain(value: Value) -> Any:
    if isinstance(value, float) and abs(value) == float("inf"):
        return Raw(b"9e999" if value > 0 else b"-9e999")
    return {_HEX: value.hex()} if isinstance(value, bytes) else value


def spell(values: Sequence[Value], table: Table) -> dict[str, Any]:
    """The cells of a row that a driver gave."""
    cells: dict[str, Any] = dict(zip(table.columns, values, strict=True))
    exact = {}
    for (name, column), value in zip(table.columns.items(), values, strict=True):
        if value is None or (column.kind not in _JSON_KINDS and isinstance(value, str | int)):
            continue
        cells[name] = _plain(value)
        data = value.encode() if isinstance(value, str) else value
        if not isinstance(data, bytes):
            continue
        if column.kind in _JSON_KINDS:
            with suppress(*_UNREADABLE):
                data.decode()
                cells[name] = rawjson.decode_raw(data)
                if b"\n" in data:
                    cells[name] = Raw(rawjson.compact(data))
            if isinstance(value, bytes) or cells[name] != Raw(data) or data == b"null":
                exact[name] = _plain(value)
        elif name in table.message_columns:
            with suppress(UnicodeDecodeError):
                cells[name], exact[name] = data.decode(), cells[name]
    return cells | {EXACT: exact} if exact else cells


def read_row(line: bytes) -> Row:
    with suppress(*_UNREADABLE):
        return decode_fields(line)
    with suppress(*_UNREADABLE):
        return decode_fields(rawjson.mend_surrogates(line))
    return decode_fields(rawjson.mend_surrogates(_without_nested(line)))


def _without_nested(line: bytes) -> bytes:
    """A row that nests too deep to parse is a dead letter, whose plain cells are still needed."""
    kept, depth = [], 0
    for token in _TOKEN.finditer(line):
        depth -= token[0] in (b"]", b"}")
        if depth <= 1:
            kept.append(token[0])
        depth += token[0] in (b"[", b"{")
    return b"".join(kept)


def read_rows(data: bytes) -> list[Row]:
    try:
        return _decode_rows(data)
    except _UNREADABLE:
        return [read_row(line) for line in data.split(b"\n") if line.strip()]


def value_of(cell: Raw, column: Column) -> Value:
    if cell == NULL:
        return None if column.nullable or column.kind not in _JSON_KINDS else "null"
    if column.kind == "jsonb[]":
        items = (str(item, "utf-8") for item in rawjson.items_of(cell))
        return "{" + ",".join('"' + i.replace("\\", "\\\\").replace('"', '\\"') + '"' for i in items) + "}"
    return str(cell, "utf-8") if column.kind in _JSON_KINDS else _plain_value(cell)


_decode_plain = msgspec.json.Decoder(float_hook=float).decode


def as_plain(value: Value) -> Value:
    return str(value, "utf-8") if isinstance(value, Raw) else value


def _plain_value(cell: Raw) -> Value:
    if head(cell)[0] not in b"{[":
        value: Value = _decode_plain(cell)
        return value
    fields = rawjson.fields_of(cell)
    return bytes.fromhex(decode(fields[_HEX])) if fields.keys() == {_HEX} else str(cell, "utf-8")


def stored(row: Row, column: Column) -> Value:
    """What the database held when the row was read."""
    if EXACT in row and column.name in (exact := decode_fields(row[EXACT])):
        return _plain_value(exact[column.name])
    return value_of(row.get(column.name, NULL), column)


def stored_column(rows: list[Row], column: Column) -> list[Value]:
    """As `stored` for each row. JSON stays raw, and texts and whole numbers take one call."""
    if not any(EXACT in row for row in rows):
        cells = [row.get(column.name, NULL) for row in rows]
        if column.kind in ("json", "jsonb") and NULL not in cells:
            return list(cells)
        if column.kind not in _JSON_KINDS:
            with suppress(msgspec.ValidationError):
                return list(_decode_scalars(encode(cells)))
    return [stored(row, column) for row in rows]


def stored_values(row: Row, table: Table, names: Iterable[str]) -> tuple[Value, ...]:
    return tuple([stored(row, table.columns[name]) for name in names])


def identity(values: Iterable[Value]) -> tuple[str, ...]:
    """Equal for equal keys, though one column is text and the other a number."""
    return tuple([value.hex() if isinstance(value, bytes) else str(value) for value in values])


def key_of(row: Row, table: Table) -> tuple[str, ...]:
    return identity(stored_values(row, table, table.key))


def keys_of(rows: list[Row], table: Table) -> list[tuple[str, ...]]:
    columns = (map(as_plain, stored_column(rows, table.columns[name])) for name in table.key)
    return list(map(identity, zip(*columns, strict=True)))


def text_in(row: Row, name: str | None) -> str | None:
    """An id or a tag, as the job reads it."""
    return as_text(rawjson.decode_exact(row[name])) if name in row else None


def _number(text: str) -> int | float:
    number = Decimal(text)
    return int(number) if number.adjusted() < _MOST_DIGITS and number == int(number) else float(number)


_decode_meaning = msgspec.json.Decoder(float_hook=_number).decode
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


def comparable(value: Value, column: Column) -> Value:
    """The same for what is written to a column and what is then read from it."""
    value = as_plain(value)
    if column.kind in ("jsonb", "jsonb[]") and isinstance(value, str):
        with suppress(*_UNREADABLE):
            if column.kind == "jsonb":
                return _encode_sorted(_decode_meaning(value))
            return _encode_sorted(list(map(_decode_meaning, decode(f"[{value[1:-1]}]".encode()))))
    return value


def holds(row: Row, values: dict[str, Value], table: Table) -> bool:
    for name, value in values.items():
        column = table.columns[name]
        found = stored(row, column)
        if found != as_plain(value) and comparable(found, column) != comparable(value, column):
            return False
    return True


def fingerprint(row: Row, table: Table) -> bytes:
    """Of every cell. A null is left out, so that a new, empty column changes nothing."""
    return encode({name: row[name] for name in (*table.columns, EXACT) if row.get(name, NULL) != NULL})
