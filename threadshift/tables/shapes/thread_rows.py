"""A row for each thread, whose array holds bare messages or the rows of a table of messages."""

from collections.abc import Callable, Iterator
from itertools import repeat
from typing import Any, NamedTuple

from msgspec import Raw, ValidationError

from threadshift.conversion.detect import known_tag, unknown_tag
from threadshift.model.errors import ConversionError, Reason
from threadshift.model.findings import Finding
from threadshift.model.rawjson import NULL, compact, decode_items, encode, encode_lines, fields_of, is_list
from threadshift.tables.columns import NO_COLUMN
from threadshift.tables.json_rows import JsonRows
from threadshift.tables.raw_block import Hints, RawBlock
from threadshift.tables.shapes.arrays import Array
from threadshift.tables.shapes.elements import Element, elements_of
from threadshift.tables.shapes.expansion import Expansion
from threadshift.tables.shapes.message_rows import MessageRows
from threadshift.tables.shapes.shape import OutputShape, PackedRows, Shape

# What mending leaves in a message, to tell which of a row's messages it touched.
_TRACES = {
    Finding.LONE_SURROGATE: (b"\\ufffd", "\ufffd".encode()),
    Finding.NON_FINITE_NUMBER: (b"null",),
}
_OF_THE_ARRAY = ("parent_id", "height", "created_at")


class _Held(NamedTuple):
    """The messages of one row."""

    indexes: range
    array: Array | None = None  # Set if they are bare.
    stored: slice | None = None  # Set if they are stored rows: their place among all such in the block.


class ThreadRows(Shape):
    """Rows that are not in `threads` hold one message each, as they do in `outer`."""

    def __init__(
        self, outer: MessageRows, threads: set[int], raw_block: RawBlock, hints: Hints, shape: OutputShape
    ) -> None:
        self.rows, self._outer, self._raw_block, self._shape = outer.rows, outer, raw_block, shape
        self.ids, self.thread_ids, self.tags, self.contents = [], [], [], []
        self.errors, self.mended, self.rewrapped, self.findings = {}, {}, set(), []
        self._rows: list[int] = []
        self._held: list[_Held] = []
        self._fingerprints: list[int | None] = []
        self._expansions: dict[int, Expansion] = {}
        self._positions = raw_block.origins()
        overrides = raw_block.input_options.columns
        arrays = {row: outer.contents[row] for row in threads}
        arrays |= {row: Raw(compact(arrays[row])) for row in threads.intersection(outer.rows.text_rows())}
        items = {row: decode_items(array) for row, array in arrays.items()}
        has_id = {row: bool(outer.ids[row] or outer.thread_ids[row]) for row in sorted(threads)}
        tables = [row for row in has_id if elements_of(items[row], overrides, has_id[row]) is Element.ROW]
        lines = [bytes(item) for row in tables for item in items[row]]
        self._inner = MessageRows(JsonRows(lines, _keys(lines), overrides), hints) if lines else outer
        starts, count = {}, 0
        for row in tables:
            starts[row], count = count, count + len(items[row])
        for row in range(len(outer.ids)):
            try:
                if row not in threads:
                    self._add_single(row)
                elif row in starts:
                    self._add_stored(row, slice(starts[row], starts[row] + len(items[row])))
                else:
                    self._add_bare(row, arrays[row], items[row])
            except ConversionError as error:
                self._add_single(row, error.detached())
        self.arrays = [held.indexes for held in self._held if held.array and held.indexes]
        self.fingerprints = self._fingerprints if any(self._fingerprints) else None

    def _add(self, row: int, ids: list[Any], threads: Any, tags: Any, contents: list[Raw]) -> range:
        indexes = range(len(self.ids), len(self.ids) + len(ids))
        self.ids += ids
        self.thread_ids += threads
        self.tags += tags
        self.contents += contents
        self._rows += repeat(row, len(ids))
        for finding in self._outer.mended.get(row, ()):
            for index in indexes:
                if len(ids) == 1 or any(trace in bytes(self.contents[index]) for trace in _TRACES[finding]):
                    self.mended[index] = (*self.mended.get(index, ()), finding)
        if row in self._outer.rewrapped:
            self.rewrapped.update(indexes)
        return indexes

    def _add_single(self, row: int, error: ConversionError | None = None) -> None:
        outer, at = self._outer, slice(row, row + 1)
        threads = [outer.thread_ids[row] or outer.ids[row]] if error else outer.thread_ids[at]
        indexes = self._add(row, outer.ids[at], threads, outer.tags[at], outer.contents[at])
        if error := error or outer.errors.get(row):
            self.errors[indexes[0]] = error
        self._fingerprints.append(None)
        self._held.append(_Held(indexes))

    def _thread_id(self, row: int) -> str | None:
        """None if the row has no column for it. Raises if the row's thread or tag is unusable."""
        outer, names = self._outer, self.rows.names_of(row)
        if outer.tags[row] and not known_tag(outer.tags[row]):
            raise unknown_tag()
        own = outer.thread_ids[row] if "thread_id" in names else outer.ids[row]
        thread_id = own or self._raw_block.thread_names.get(row)
        if not thread_id and ("thread_id" in names or "id" in names):
            raise ConversionError(Reason.MISSING_FIELD, "the thread row has no id")
        return thread_id

    def _add_bare(self, row: int, stored: Raw, messages: list[Raw]) -> None:
        origins, count = self._positions, len(messages)
        thread_id = owner = self._thread_id(row) or ""
        if not thread_id:  # Message ids end up in the app, which need not learn the folder's path.
            thread_id = f"{origins.sources[row]}@{origins.positions[row]}"
            owner = thread_id.rpartition("/")[2] if self._shape == "same" else thread_id
        try:
            array = Array(stored, messages, self._outer.ids[row] or owner)
        except ValidationError:
            raise ConversionError(Reason.INVALID_MESSAGE, "an id is too long a number") from None
        indexes = self._add(row, array.ids, [thread_id] * count, [self._outer.tags[row]] * count, messages)
        self._fingerprints += array.fingerprints
        self._held.append(_Held(indexes, array))
        if self._shape == "rows":
            self.rewrapped.update(indexes)
            if not messages:
                self.findings.append((Finding.EMPTY_THREAD, thread_id))

    def _add_stored(self, row: int, stored: slice) -> None:
        inner, thread_id, tag = self._inner, self._thread_id(row), self._outer.tags[row]
        threads = [own or thread_id for own in inner.thread_ids[stored]]
        tags = [own or tag for own in inner.tags[stored]]
        indexes = self._add(row, inner.ids[stored], threads, tags, inner.contents[stored])
        for own, index in enumerate(indexes, stored.start):
            if own in inner.errors:
                self.errors[index] = inner.errors[own]
            if own in inner.mended:
                self.mended[index] = inner.mended[own]
            if own in inner.rewrapped or self._shape == "rows":
                self.rewrapped.add(index)
        self._fingerprints += repeat(None, len(indexes))
        self._held.append(_Held(indexes, stored=stored))

    def row_of(self, index: int) -> int:
        return self._rows[index]

    def place_in_row(self, index: int) -> int:
        return index - self._held[self._rows[index]].indexes.start

    def is_single(self, row: int) -> bool:
        return not (self._held[row].array or self._held[row].stored)

    def has_thread_column(self, index: int) -> bool:
        row = self._rows[index]
        if stored := self._held[row].stored:
            return "thread_id" in self._inner.rows.names_of(stored.start + self.place_in_row(index))
        return super().has_thread_column(index)

    def has(self, role: str) -> bool:
        is_made = role in _OF_THE_ARRAY and (role != "parent_id" or self._shape == "rows")
        return (is_made and bool(self.arrays)) or self._outer.has(role) or self._inner.has(role)

    def _gather(self, outer: list[Any], inner: list[Any], bare: Callable[[_Held, Any], Any]) -> list[Any]:
        values: list[Any] = []
        for held, own in zip(self._held, outer, strict=True):
            values += inner[held.stored] if held.stored else bare(held, own) if held.array else [own]
        return values

    def values(self, role: str) -> list[Any]:
        def bare(held: _Held, of_thread: Any) -> Any:
            if role == "created_at" and held.array:
                return held.array.times(of_thread)
            if role == "height" or (role == "parent_id" and self._shape == "rows"):
                return self._chain(held)[role == "height"]
            if role == "id":
                return self.ids[held.indexes.start : held.indexes.stop]
            return repeat(of_thread if role == "updated_at" else None, len(held.indexes))

        values = self._gather(self._outer.values(role), self._inner.values(role), bare)
        if role == "parent_id":
            for index, parent in self.parents.items():
                values[index] = parent
        return values

    def _chain(self, held: _Held) -> tuple[list[str | None], list[int]]:
        """The parent and the height of each message of an array."""
        parents: list[str | None] = []
        heights, parent, height = [], None, 0
        for index in held.indexes:
            parents.append(parent)
            heights.append(height)
            if index not in self.folded:
                parent, height = self.ids[index], height + 1
        return parents, heights

    def column(self, name: str) -> list[Raw]:
        outer = self._outer.column(name)
        cells = self._gather(
            outer, self._inner.column(name), lambda held, own: repeat(own, len(held.indexes))
        )
        return [outer[row] if cell == NULL else cell for cell, row in zip(cells, self._rows, strict=True)]

    def can_hold(self, index: int) -> bool:
        held = self._held[row := self._rows[index]]
        if held.stored:
            return self._inner.can_hold(held.stored.start + self.place_in_row(index))
        return bool(held.array) or (self._outer.can_hold(row) and not is_list(self._outer.contents[row]))

    def _expansion(self, row: int) -> Expansion:
        if row not in self._expansions:
            held, names, cells = self._held[row], self.rows.names_of(row), self.rows.fields(row)
            if held.array:
                times = held.array.times(cells.get(names.get("created_at", NO_COLUMN), NULL))
                columns = self.ids[held.indexes.start : held.indexes.stop], *self._chain(held), times
                expansion = Expansion.of_bare(cells, names, self.thread_ids[held.indexes.start], columns)
            else:
                expansion = Expansion.of_stored(cells, names, [self._inner.rows.keys()])
            self._expansions = {row: expansion}
        return self._expansions[row]

    def after_folding(self, *folds: Any) -> ThreadRows:
        shape = super().after_folding(*folds)
        shape._expansions = {}
        return shape

    def original(self, index: int) -> bytes:
        held = self._held[row := self._rows[index]]
        place = self.place_in_row(index)
        if held.array:
            return encode(self._expansion(row).bare_row(place, self.contents[index], self.tags[index]))
        if held.stored:
            line = self._inner.original(held.stored.start + place)
            cells = fields_of(Raw(line))
            return encode(self._expansion(row).stored_row(cells, self.tags[index])) if cells else line
        return self._outer.original(row)

    def pack(self, contents: list[Any], tag: str, as_lines: bool) -> PackedRows:
        stored = self._packed_stored(contents, tag)
        packed: list[Any] = []
        for held in self._held:
            own = stored[held.stored] if held.stored else contents[held.indexes.start : held.indexes.stop]
            if not (held.array or held.stored):
                packed += own
            elif self._shape == "rows":
                packed.append(None)
            else:  # An empty array must not take the place of one that could not be read.
                kept = [content for content in own if content is not None]
                packed.append(kept if kept or all(index in self.folded for index in held.indexes) else None)
        parents = {
            self._rows[i]: parent for i, parent in self.parents.items() if self.is_single(self._rows[i])
        }
        rows = self._outer.after_folding((), parents).pack(packed, tag, as_lines or self._shape == "rows")
        if self._shape == "same":
            return rows
        expanded = list(self._expanded(contents, stored, _by_row(rows), tag))
        return PackedRows(encode_lines([cells for _, cells in expanded]), [row for row, _ in expanded])

    def _packed_stored(self, contents: list[Any], tag: str) -> list[Raw | None]:
        if self._inner is self._outer:
            return []
        # The stored rows of a thread row that is a dead letter are in `_inner` too, but have no message.
        stored = [(held.stored.start, held.indexes) for held in self._held if held.stored]
        indexes = {own: index for start, held in stored for own, index in enumerate(held, start)}
        places = range(len(self._inner.ids))
        own_contents = [contents[indexes[own]] if own in indexes else None for own in places]
        parents = {own: self.parents[index] for own, index in indexes.items() if index in self.parents}
        lines = _by_row(self._inner.after_folding((), parents).pack(own_contents, tag, True))
        return list(map(lines.get, places))

    def _expanded(
        self, contents: list[Any], stored: list[Raw | None], singles: dict[int, Raw], tag: str
    ) -> Iterator[tuple[int, Any]]:
        for row, held in enumerate(self._held):
            if row in singles:
                yield row, singles[row]
            elif held.stored:
                for line in filter(None, stored[held.stored]):
                    has_tag = self._outer.tags[row] or self._raw_block.input_options.source_format
                    yield (
                        row,
                        self._expansion(row).stored_row(fields_of(line), has_tag and tag, is_output=True),
                    )
            elif held.array:
                for place, index in enumerate(held.indexes):
                    if contents[index] is not None:
                        yield row, self._expansion(row).bare_row(place, contents[index], tag, is_output=True)


def _keys(lines: list[bytes]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(key for line in lines[:8] for key in fields_of(Raw(line))))


def _by_row(packed: PackedRows) -> dict[int, Raw]:
    return dict(zip(packed.origins, map(Raw, packed.data.split(b"\n")), strict=False))
