"""The operations that routing needs from a block's rows, whether they are JSON lines or Arrow columns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from typing import Any

import pyarrow as pa
from msgspec import DecodeError, Raw

from threadshift.model.errors import ConversionError, Reason
from threadshift.model.findings import Finding
from threadshift.model.rawjson import NULL, Fields, unwrap
from threadshift.tables.columns import Names

# New values by role, one for each row. UNSET leaves a `role` or `metadata` cell as it is.
Changes = dict[str, list[Any]]
# A row's column names, and values that encode as JSON. An absent one is UNSET or ABSENT.
Cells = tuple[tuple[str, ...], tuple[Any, ...]]


class Rows(ABC):
    names: Names
    errors: dict[int, ConversionError]  # Rows that cannot be read. Their cells read as null.
    mended: dict[int, tuple[Finding, ...]]  # Rows whose JSON had to be mended, and how.
    heads: dict[str, bytes]  # By role: the first byte of each of `documents`, where that is known already.
    rewrapped: set[int]  # Rows whose JSON text was encoded more than once.

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def has(self, role: str) -> bool:
        """Whether any row has a column in this role."""

    @abstractmethod
    def names_of(self, index: int) -> Names: ...

    @abstractmethod
    def values(self, role: str) -> list[Any]:
        """A column of ids, tags, times or heights. An absent cell is None or UNSET."""

    @abstractmethod
    def documents(self, role: str) -> list[Raw]:
        """A column of JSON values, with any that are stored as JSON text opened."""

    @abstractmethod
    def keys(self) -> Iterable[str]:
        """The names of the columns that any row has."""

    @abstractmethod
    def cells(self, name: str) -> list[Raw]:
        """A column by its name, as JSON. Text stays text."""

    @abstractmethod
    def cells_in(self, role: str) -> list[Raw]:
        """Like `cells`, for the column in a role."""

    @abstractmethod
    def fields(self, index: int) -> Fields: ...

    @abstractmethod
    def text_rows(self) -> Iterable[int]:
        """The rows in which `documents` has opened JSON text, which may hold line breaks."""

    @abstractmethod
    def store_as_text(self, role: str, indexes: list[int]) -> None:
        """Have these rows' new values written as JSON text, where the form leaves a choice."""

    @abstractmethod
    def other_cells(self) -> list[Cells]:
        """Each row without the columns that a conversion writes."""

    @abstractmethod
    def original(self, index: int) -> bytes:
        """The row as it was read, as JSON if it was not text."""

    @abstractmethod
    def rewrite(self, kept: Sequence[int] | None, changes: Changes, as_lines: bool) -> bytes | pa.RecordBatch:
        """The kept rows (all, if None) with some columns changed."""

    def is_object(self, index: int) -> bool:
        """Whether the row has columns that can be written."""
        return index not in self.errors or self.errors[index].reason is not Reason.INVALID_ENCODING

    def open(self, index: int, role: str, text: bytes) -> Raw:
        """The value that a cell of JSON text spells."""
        if text in (b"", b'""'):  # How a CSV writer that quotes every cell spells null.
            return NULL
        try:
            value, mended = unwrap(text, role)
        except ConversionError as error:
            self.errors.setdefault(index, error.detached())
            return NULL
        if mended:
            self.mended[index] = mended
        return value


def decode_each[T, U](decode: Callable[[T], U], texts: Iterable[T], recover: Callable[[int], U]) -> list[U]:
    """Decode at C speed, calling `recover` with the index of each text that fails."""
    results: list[U] = []
    remaining = iter(texts)
    while True:
        try:
            results.extend(map(decode, remaining))  # Keeps what it added before an error.
        except DecodeError, RecursionError, UnicodeDecodeError:
            results.append(recover(len(results)))
        else:
            return results


def take[T](values: list[T], indexes: Sequence[int] | None) -> list[T]:
    return values if indexes is None else [values[index] for index in indexes]


def cells_of(keys: tuple[str, ...], columns: list[list[Any]], count: int) -> list[Cells]:
    return list(zip(repeat(keys, count), zip(*columns, strict=True) if columns else repeat(()), strict=False))
