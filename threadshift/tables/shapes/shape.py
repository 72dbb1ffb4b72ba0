"""What the job needs from a block of rows, whatever their shape."""

from abc import ABC, abstractmethod
from collections.abc import Container, Mapping, Sequence
from copy import copy
from typing import Any, Literal, NamedTuple, Self

import pyarrow as pa
from msgspec import Raw

from threadshift.model.errors import ConversionError
from threadshift.model.findings import Finding
from threadshift.tables.rows import Rows

OutputShape = Literal["same", "rows"]


class PackedRows(NamedTuple):
    data: bytes | pa.RecordBatch
    origins: Sequence[int]  # For each packed row, the index of the row that it came from.


class Shape(ABC):
    """The messages of a block of rows, as columns. An index counts messages, unless it is called a row."""

    rows: Rows
    ids: list[str | None]
    thread_ids: list[str | None]
    tags: list[str | None]
    contents: list[Raw]
    errors: dict[int, ConversionError]
    mended: dict[int, tuple[Finding, ...]]  # Messages whose JSON had to be mended, and how.
    rewrapped: set[int]  # Messages that are stored differently afterwards, even if their content stays.
    findings: list[tuple[Finding, str | None]]  # Remarks on the table, each with an id.
    arrays: Sequence[range] = ()  # Whole threads, each of which was an array of bare messages.
    fingerprints: list[int | None] | None = None  # Tell messages apart where their ids cannot.

    folded: Container[int] = ()
    parents: Mapping[int, Any] = {}  # New parent ids, as their column holds them.

    def after_folding(self, folded: Container[int], parents: Mapping[int, Any]) -> Self:
        if not (folded or parents):
            return self
        shape = copy(self)
        shape.folded, shape.parents = folded, parents
        return shape

    def row_of(self, index: int) -> int:
        return index

    def place_in_row(self, index: int) -> int:
        return 0

    def has_thread_column(self, index: int) -> bool:
        return "thread_id" in self.rows.names_of(self.row_of(index))

    @abstractmethod
    def has(self, role: str) -> bool:
        """Whether any message has a value in this role."""

    @abstractmethod
    def values(self, role: str) -> list[Any]:
        """Each message's id, parent, time or height, as stored."""

    @abstractmethod
    def column(self, name: str) -> list[Raw]:
        """Each message's cell in a column of its row, or else of its thread's."""

    @abstractmethod
    def original(self, index: int) -> bytes:
        """A row that holds this message alone, as it was read."""

    @abstractmethod
    def can_hold(self, index: int) -> bool:
        """Whether a placeholder can be written in this message's place."""

    @abstractmethod
    def pack(self, contents: list[Any], tag: str, as_lines: bool) -> PackedRows:
        """The rows with these contents, in the format `tag`. A message whose content is None is left out."""
