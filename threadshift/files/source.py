"""An input file, what was learnt about it, and the segments that workers read."""

from typing import Literal

from msgspec import Struct, field

from threadshift.files.checksum import Span
from threadshift.files.storage import FileInfo
from threadshift.tables.columns import InputOptions
from threadshift.tables.raw_block import Hints, RawBlock

Backslashes = Literal["auto", "literal", "doubled"]


class InputFile(FileInfo, frozen=True):
    partitions: tuple[tuple[str, str], ...] = ()  # From Hive-style folder names.
    name: str = ""  # Its path below the input that named it.
    chat_id: str = ""  # The thread id that it gives a chat with none: its name without the extension.
    first_path: str = (
        ""  # Where it was first migrated from, if it has moved. Ids and keys are made from this.
    )


class Sizes(Struct, frozen=True):
    """A block fits the CPU's cache. A segment is the unit of output files and of resuming."""

    block_bytes: int = 1 << 20
    segment_bytes: int = 32 << 20


class Layout(Struct, frozen=True, omit_defaults=True):
    form: Literal["lines", "csv", "document", "parquet"]
    keys: tuple[str, ...] = ()
    compression: str | None = None
    encoding: str = "utf-8"
    delimiter: str = ","
    doubled_backslashes: bool = False
    dead_letters: bool = False
    int96_unit: str | None = None
    is_whole: bool = False  # A document whose rows go back into it, so it is read as one block.
    hints: Hints | None = None

    @property
    def is_plain(self) -> bool:
        return self.compression is None and self.encoding == "utf-8"

    @property
    def seekable_lines(self) -> bool:
        return self.form == "lines" and self.is_plain


class Source(Struct, frozen=True):
    """One version of an input file, as one run read it."""

    file: InputFile
    layout: Layout
    input_options: InputOptions = field(name="reading")
    sizes: Sizes
    run: int

    @property
    def key(self) -> tuple[int, str]:
        return self.run, self.file.path


class Segments(Struct):
    """The segments of a source that one worker reads in one pass."""

    source: Source
    first_segment: int = 0
    size: int = 0  # Its part of the file's bytes.
    row_groups: list[int] = field(default_factory=list)
    first_row: int = 0
    rows_per_segment: int = 0
    # A stream cannot be entered midway, so several workers each read it and convert every nth segment.
    reader: int = 0
    readers: int = 1
    done: frozenset[int] = frozenset()
    only: frozenset[int] | None = None
    buckets: int = 1  # How many groups of threads the run has, for rows that need theirs.
    forgotten: frozenset[str] = frozenset()  # The threads to leave out.

    @property
    def key(self) -> tuple[int, str, int, int]:
        return (*self.source.key, self.first_segment, self.reader)

    def wants(self, segment: int) -> bool:
        if self.only is not None:
            return segment in self.only
        return segment % self.readers == self.reader and segment not in self.done


class Task(Struct):
    """Segments that a worker takes together, so that small files share their fixed costs."""

    segments: list[Segments]
    wholes: dict[str, RawBlock] = field(default_factory=dict)  # By path: files that the probe has read.


class BlockPlace(Struct):
    """Where a block lies. Blocks are numbered from zero in each segment."""

    segments: Segments
    segment: int
    position: int
    number: int = 0
    ends_segment: bool = False
    ends_task: bool = False
    span: Span | None = (
        None  # The segment's bytes up to the block's end, if they were hashed as they were read.
    )

    def shares_segment(self, other: BlockPlace) -> bool:
        return (self.segment, self.segments.key) == (other.segment, other.segments.key)
