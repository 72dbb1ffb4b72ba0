"""A block of rows as it was read, and what is known of the file that it came from."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, Literal

import pyarrow as pa
from msgspec import Struct, field

from threadshift.model.errors import ConversionError
from threadshift.tables.columns import InputOptions

CellKind = Literal["text", "json", "json_text"]


class Hints(Struct, frozen=True, omit_defaults=True):
    """What a file's first rows say about the rest, where one row alone is ambiguous."""

    format: str | None = None  # The format that they give the most evidence for.
    content_cells: CellKind = "text"  # What a `content` column holds beside a `role` column.


class Origin(Struct, frozen=True):
    """Where a dead letter's row first came from."""

    source: str | None
    position: int | None
    id: str | None = None
    letter: str | None = None  # The letter's own key. Format version 1 had none.

    @property
    def key(self) -> str:
        return self.letter or f"{self.position} {self.id} {self.source}"


class Origins(Struct):
    """Where each row of a block first came from."""

    sources: Sequence[str | None]
    positions: Sequence[int | None]


class RawBlock(Struct):
    """Rows as they were read: JSON lines or an Arrow batch."""

    source: str | None
    input_options: InputOptions
    keys: tuple[str, ...] = ()  # The usual columns of the lines.
    lines: list[bytes] = field(default_factory=list)
    joined: bytes | None = None
    batch: pa.RecordBatch | None = None
    errors: dict[int, ConversionError] = field(default_factory=dict)
    start: int = 0
    positions: Sequence[int | None] | None = None  # If None, they are byte offsets from `start`.
    replayed: list[Origin] | None = None  # Set if the rows came out of dead letters.
    hints: Hints | None = None  # If None, the block's own first rows give them.
    thread_names: dict[int, str] = field(default_factory=dict)  # For rows that are chats and have no id.
    document: Any = None  # The `Document` that the rows were cut out of, if they go back into it.
    unpacked: Any = None  # Its `Shape` under `--shape same`, if the survey has covered every row.
    grouped: Any = None  # The `Results` of rows that were converted with their threads.
    place: Any = None  # The `BlockPlace`: where the block lies in its file.

    def origins(self) -> Origins:
        if self.replayed:
            return Origins(
                [origin.source for origin in self.replayed], [origin.position for origin in self.replayed]
            )
        positions = self.positions or list(accumulate(map(len, self.lines[:-1]), initial=self.start))
        return Origins([self.source] * len(positions), positions)
