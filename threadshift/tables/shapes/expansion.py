"""Gives each message of a thread's row a row of its own."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from threadshift.model.rawjson import ABSENT, Fields, encode, is_set, is_text, raw
from threadshift.tables.arrow_json import is_bytes_type
from threadshift.tables.columns import NO_COLUMN, Names

_CHAINED = ("id", "parent_id", "height", "created_at")
_PER_MESSAGE = (*_CHAINED, "format", "content", "external_id", "parent_external_id")
_MAX_SHARED_BYTES = 1024  # A larger cell on every row would make the output grow with the square of a thread.


@dataclass
class Expansion:
    columns: Names  # The name of each role in the new rows.
    shared: dict[str, Any]  # The thread's own cells, which go on every row.
    large: Fields  # Those that go on its first row only.
    as_text: bool
    chained: Sequence[Sequence[Any]] = ()  # A column for each of `_CHAINED`, if the messages are bare.

    @classmethod
    def of_bare(
        cls, cells: Fields, names: Names, thread_id: str | None, chained: Sequence[Sequence[Any]]
    ) -> Expansion:
        expansion = cls.of_stored(cells, names, ())
        thread_column = names.get("thread_id", "thread_id")
        stored_id = expansion.shared.pop(thread_column, ABSENT)
        head = {expansion.columns["id"]: None, thread_column: stored_id or raw(thread_id)}
        expansion.shared, expansion.chained = head | expansion.shared, chained
        return expansion

    @classmethod
    def of_stored(cls, cells: Fields, names: Names, message_keys: Iterable[Iterable[str]]) -> Expansion:
        """A column of the thread's that its messages have too is renamed."""
        as_text = is_text(cells.pop(names.get("messages") or names["content"]))
        thread_id = cells.pop(names.get("thread_id") or names.get("id", NO_COLUMN), ABSENT)
        cells.pop(names.get("format", NO_COLUMN), None)
        columns = {role: role for role in _PER_MESSAGE} | names
        taken = {columns[role] for role in _PER_MESSAGE}.union(*message_keys)
        own = {
            _renamed(name, cells, taken) if name in taken else name: value for name, value in cells.items()
        }
        large = {name: value for name, value in own.items() if len(value) > _MAX_SHARED_BYTES}
        has_id = is_set(thread_id) and len(thread_id) > 2 * is_text(thread_id)
        shared = ({names.get("thread_id", "thread_id"): thread_id} if has_id else {}) | own
        return cls(
            columns, {name: cell for name, cell in shared.items() if name not in large}, large, as_text
        )

    def _thread_cells(self, is_output: bool) -> dict[str, Any]:
        if not (is_output and self.large):
            return self.shared
        large, self.large = self.large, {}
        return self.shared | large

    def bare_row(self, place: int, content: Any, tag: str | None, is_output: bool = False) -> dict[str, Any]:
        cells, columns = self._thread_cells(is_output).copy(), self.columns
        for role, values in zip(_CHAINED, self.chained, strict=True):
            cells[columns[role]] = values[place]
        cells[columns["format"]] = tag
        cells[columns["content"]] = encode(content).decode(errors="replace") if self.as_text else content
        return cells

    def stored_row(self, message: Fields, tag: str | None, is_output: bool = False) -> dict[str, Any]:
        """For an element that is a stored row already, as in an Assistant Cloud export."""
        cells: dict[str, Any] = dict(message)
        for name, value in self._thread_cells(is_output).items():
            clash = name in message and message[name] != value
            cells[_renamed(name, cells) if clash else name] = value
        if tag and not is_set(message.get(self.columns["format"], ABSENT)):
            cells[self.columns["format"]] = tag
        return cells


def column_types(schema: pa.Schema, names: Names) -> dict[str, pa.DataType]:
    """The types that a table of threads gives to the columns of its message rows."""
    # Binary ids have become text by now.
    types = {f.name: f.type for f in schema if not (f.name in names.values() and is_bytes_type(f.type))}
    types = {_renamed(name): kind for name, kind in types.items()} | types
    if "thread_id" not in names and names.get("id") in types:
        types["thread_id"] = types.pop(names["id"])
    return types


def _renamed(name: str, *taken: Container[str]) -> str:
    name = "thread_row_id" if name == "id" else f"thread_{name}"
    return _renamed(name, *taken) if any(name in names for names in taken) else name
