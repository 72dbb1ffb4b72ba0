"""A block of messages on its way through the job."""

from msgspec import Struct, field

from threadshift.model.errors import ConversionError
from threadshift.steps.results import Results
from threadshift.tables.raw_block import Hints, Origins, RawBlock
from threadshift.tables.shapes.shape import OutputShape, Shape
from threadshift.tables.unpack import survey, unpack


class Block(Struct):
    raw_block: RawBlock
    hints: Hints
    shape: Shape
    # Set by `route`. Messages are named by their indexes, so their order is kept.
    tags: list[str | None] = field(default_factory=list)  # In our spelling, or guessed if the row has none.
    errors: dict[int, ConversionError] = field(default_factory=dict)
    alone: dict[str, list[int]] = field(default_factory=dict)  # By format: those that convert alone.
    arrays: dict[str, list[range]] = field(default_factory=dict)  # By format: threads that are here whole.
    waiting: list[int] = field(default_factory=list)  # Those that need the rest of their thread.
    results: Results | None = None

    def copy_of_results(self) -> Results:
        """A Beam step may not change its input."""
        return self.results.copy() if self.results else Results.blank(len(self.shape.ids))

    def origin(self, index: int, origins: Origins) -> tuple[str | None, int | None]:
        """A message's source and position. Those of a thread row share theirs."""
        row = self.shape.row_of(index)
        return origins.sources[row], origins.positions[row]


def unpack_block(raw_block: RawBlock, shape: OutputShape = "same") -> Block:
    hints = raw_block.hints or survey(raw_block)[0]
    if raw_block.unpacked and shape == "same":
        return Block(raw_block, hints, raw_block.unpacked)
    return Block(raw_block, hints, unpack(raw_block, hints, shape))
