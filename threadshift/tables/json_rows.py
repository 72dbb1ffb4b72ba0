"""Rows that are JSON objects, one a line."""

import codecs
import re
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, repeat
from typing import Any

import msgspec
from msgspec import UNSET, Raw
from msgspec.structs import astuple

from threadshift.model import rawjson
from threadshift.model.errors import ConversionError, Reason
from threadshift.model.rawjson import ABSENT, NULL, QUOTE, Fields, head
from threadshift.tables.columns import (
    HOLDERS,
    SPREAD_ROLES,
    Names,
    Overrides,
    other_columns,
    plain_name,
    resolve,
)
from threadshift.tables.limits import may_break_limits
from threadshift.tables.rows import Cells, Changes, Rows, cells_of, decode_each, take

_DOCUMENT_ROLES = frozenset({"content", "messages", *SPREAD_ROLES})
_PLAIN_KEY = re.compile(r'[^"\\\x00-\x1f]*')


@lru_cache(maxsize=64)
def _row_type(keys: tuple[str, ...], overrides: Overrides) -> tuple[Any, Any, Names]:
    """A struct for a file's usual row, its decoder, and the roles that it has."""
    keys = tuple(filter(_PLAIN_KEY.fullmatch, keys))  # msgspec cannot name a field anything else.
    names = resolve(keys, overrides)
    roles = {name: role for role, name in names.items()}
    attributes = {roles.get(key, f"other_{index}"): key for index, key in enumerate(keys)}
    fields: list[Any] = [
        (name, Any, UNSET) if name in names and name not in _DOCUMENT_ROLES else (name, Raw, ABSENT)
        for name in attributes
    ]
    shape = msgspec.defstruct(
        "Row", fields, rename=attributes, omit_defaults=True, forbid_unknown_fields=True, gc=False
    )
    return shape, msgspec.json.Decoder(shape, float_hook=Raw).decode, names


def first_bytes(values: list[Raw]) -> bytes:
    return bytes([head(value)[0] for value in values])


class JsonRows(Rows):
    def __init__(
        self,
        lines: list[bytes],
        keys: tuple[str, ...],
        overrides: Overrides,
        errors: dict[int, ConversionError] | None = None,
        joined: bytes | None = None,
    ) -> None:
        self._lines, self._keys, self._overrides = lines, keys, overrides
        self._shape, decode, self.names = _row_type(keys, overrides)
        self.errors, self.mended, self.rewrapped = dict(errors or {}), {}, set()
        self._strays: dict[int, tuple[Fields, Names]] = {}  # Rows with other keys than the usual ones.
        self.heads = {}
        self._text_cells: dict[str, list[int]] = {}
        if may_break_limits(b"".join(lines) if joined is None else joined):
            for index, line in enumerate(lines):
                if error := rawjson.limit_error(line):
                    self.errors.setdefault(index, error)
        readable = list(lines) if self.errors else lines
        for index in self.errors:
            readable[index] = b""
        self._rows = decode_each(decode, readable, self._read_stray)
        self._columns = self._transposed()
        if hidden := self._held_elsewhere():
            for index in hidden:
                self._rows[index] = self._read_stray(index)
            self._columns = self._transposed()
        self._roles = set(self.names).union(*(names for _, names in self._strays.values()))

    def _transposed(self) -> dict[str, tuple[Any, ...]]:
        columns = zip(*map(astuple, self._rows), strict=True)
        return dict(zip(self._shape.__struct_fields__, columns, strict=False))

    def _held_elsewhere(self) -> list[int]:
        """Rows whose message is under a key that one of the other rows' keys outranks."""
        holder = next(iter(HOLDERS & self._columns.keys()), None)
        if holder is None or all(self._columns[holder]):
            return []

        def has_own_holder(index: int) -> bool:
            names = resolve(tuple(self.fields(index)), self._overrides)
            if holder == "parts" and plain_name(names.get("content", "")) == "content":
                return False  # A row from before its table had `parts`.
            return not HOLDERS.isdisjoint(names)

        unread = self.errors.keys() | self._strays.keys()
        lacking = (index for index, cell in enumerate(self._columns[holder]) if not cell)
        return [index for index in lacking if index not in unread and has_own_holder(index)]

    def __getstate__(self) -> dict[str, Any]:
        # The row struct is made at run time, so a runner that ships a block ships its lines.
        return {key: value for key, value in vars(self).items() if key not in ("_shape", "_rows", "_columns")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(JsonRows(state["_lines"], state["_keys"], state["_overrides"])), **state)

    def _read_stray(self, index: int) -> Any:
        line = self._lines[index].removeprefix(codecs.BOM_UTF8)
        if index in self.errors:  # Its id is still worth having.
            line = line.decode(errors="replace").encode() if len(line) <= rawjson.MAX_ROW_BYTES else b""
        try:
            value, mended = rawjson.parse(line, "the row")
            if not rawjson.is_object(value):
                raise ConversionError(Reason.INVALID_JSON, "the row is not a JSON object")
            fields = rawjson.decode_fields(value)
        except ConversionError as error:
            self.errors.setdefault(index, error.detached())
        except RecursionError:
            self.errors.setdefault(index, rawjson.too_deep_error())
        else:
            self._strays[index] = fields, resolve(tuple(fields), self._overrides)
            if mended:
                self.mended[index] = mended
        return self._shape()

    def __len__(self) -> int:
        return len(self._lines)

    def has(self, role: str) -> bool:
        return role in self._roles

    def names_of(self, index: int) -> Names:
        return self._strays[index][1] if index in self._strays else self.names

    def is_object(self, index: int) -> bool:
        return index in self._strays or self._rows[index] != self._shape()

    def _column(self, role: str, absent: Any) -> list[Any]:
        return list(self._columns[role]) if role in self._columns else [absent] * len(self)

    def values(self, role: str) -> list[Any]:
        values = self._column(role, None)
        for index, (fields, names) in self._strays.items():
            if role in names:
                with suppress(msgspec.ValidationError, RecursionError):
                    values[index] = rawjson.decode_exact(fields[names[role]])
        return values

    def keys(self) -> Iterable[str]:
        return dict.fromkeys(
            chain(self._shape.__struct_encode_fields__, *(row for row, _ in self._strays.values()))
        )

    def cells(self, name: str) -> list[Raw]:
        attributes = zip(self._shape.__struct_encode_fields__, self._shape.__struct_fields__, strict=True)
        stored = self._column(dict(attributes).get(name, ""), NULL)
        cells = [
            cell if type(cell) is Raw else NULL if cell is UNSET else rawjson.raw(cell) for cell in stored
        ]
        for index, (fields, _) in self._strays.items():
            cells[index] = NULL if index in self.errors else fields.get(name, NULL)
        return [cell or NULL for cell in cells]

    def cells_in(self, role: str) -> list[Raw]:
        values = self._column(role, NULL)
        for index, (fields, names) in self._strays.items():
            if role in names and index not in self.errors:
                values[index] = fields[names[role]]
        return values if all(values) else [value or NULL for value in values]

    def text_rows(self) -> Iterable[int]:
        return chain.from_iterable(self._text_cells.values())

    def store_as_text(self, role: str, indexes: list[int]) -> None:
        self._text_cells[role] = indexes

    def documents(self, role: str) -> list[Raw]:
        values = self.cells_in(role)
        heads = self.heads[role] = first_bytes(values)
        if role != "role" and QUOTE in heads:
            del self.heads[role]
            self._text_cells[role] = [index for index, first in enumerate(heads) if first == QUOTE]
            for index in self._text_cells[role]:
                cell = bytes(values[index])
                values[index] = self.open(index, role, cell)
                if cell.startswith(b'"\\"'):
                    self.rewrapped.add(index)
        return values

    def fields(self, index: int) -> Fields:
        if index in self._strays:
            return dict(self._strays[index][0])
        return rawjson.decode_fields(self._lines[index])

    def other_cells(self) -> list[Cells]:
        attributes = dict(
            zip(self._shape.__struct_encode_fields__, self._shape.__struct_fields__, strict=True)
        )
        keys = other_columns(attributes, self.names)
        cells = cells_of(keys, [self._column(attributes[key], None) for key in keys], len(self))
        for index, (fields, names) in self._strays.items():
            keys = other_columns(fields, names)
            cells[index] = keys, tuple(fields[key] for key in keys)
        return cells

    def original(self, index: int) -> bytes:
        return self._lines[index].removesuffix(b"\n").removesuffix(b"\r")

    def rewrite(self, kept: Sequence[int] | None, changes: Changes, as_lines: bool = True) -> bytes:
        changes = {role: self._as_stored(role, values) for role, values in changes.items()}
        rows = list(self._rows)
        for role, values in changes.items():
            if role in self.names and (role != "role" or "parts" in self.names):
                deque(map(setattr, rows, repeat(role), values), maxlen=0)
        unusual = set(self._strays)
        if "metadata" in changes and "metadata" not in self.names:
            unusual.update(index for index, value in enumerate(changes["metadata"]) if value is not UNSET)
        for index in unusual:
            names = {"metadata": "metadata"} | self.names_of(index)
            changed = {names[role]: values[index] for role, values in changes.items() if role in names}
            rows[index] = self.fields(index) | {key: new for key, new in changed.items() if new is not UNSET}
        return rawjson.encode_lines(take(rows, kept))

    def _as_stored(self, role: str, values: list[Any]) -> list[Any]:
        """What came as JSON text goes out as JSON text."""
        as_text = self._text_cells.get(role, [])
        if role == "metadata" and "parts" in self._text_cells:  # A new cell is stored as the parts are.
            stored = self.documents(role)
            as_text = list({*as_text, *(i for i in self._text_cells["parts"] if stored[i] == NULL)})
        if as_text:
            values = list(values)
            for index in as_text:
                if values[index] not in (UNSET, None):
                    values[index] = rawjson.encode(values[index]).decode()
        return values
