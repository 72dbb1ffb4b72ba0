"""Pairs each input message with the one that was written for it, whatever the shape of their rows."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

from msgspec import Raw

from threadshift.job import Settings
from threadshift.model.rawjson import NULL, compact, decode_exact, is_list, items_of, text_of
from threadshift.steps.block import Block
from threadshift.steps.dead_letters import DeadLetter
from threadshift.tables.columns import resolve
from threadshift.tables.rows import Cells
from threadshift.tables.shapes.message_rows import MessageRows
from threadshift.tables.shapes.shape import Shape
from threadshift.tables.shapes.thread_rows import ThreadRows
from threadshift.transcripts.values import at
from threadshift.verify.columns import as_fields, changed_columns, column_types, same_cell
from threadshift.verify.evidence import Evidence, Fault
from threadshift.verify.written import (
    RowFinder,
    WrittenFile,
    WrittenRow,
    json_rows,
    stored_contents,
    written_rows,
)

_NO_CELLS: Cells = ((), ())
_SMALL_CELL_BYTES = 1024


class Pairing:
    """Takes the written rows of one block, and compares the cells that a migration must leave alone."""

    def __init__(
        self, block: Block, letters: Mapping[int, DeadLetter], settings: Settings, evidence: Evidence
    ) -> None:
        self._block, self._letters, self._settings, self._evidence = block, letters, settings, evidence
        self._source = block.raw_block.source or ""
        self._overrides = block.raw_block.input_options.columns
        self._keeps_unreadable_rows = writes_document(block, settings)
        self._has_placeholders = settings.has_placeholders
        self._ignored_role = ""
        self.written: dict[int, WrittenRow] = {}
        self.parents: dict[int, Any] = {}  # Those that differ from the input's.

    def pair(self, finder: RowFinder, folded: Container[int], is_version_1: bool) -> None:
        shape, indexes = self._block.shape, range(len(self._block.shape.ids))
        if not isinstance(shape, ThreadRows):
            self._pair_messages(finder, indexes, shape.rows.other_cells())
            self._compare_types(self.written.values())
        elif self._settings.shape == "same":
            self._pair_threads(finder, shape)
        else:
            # Format version 1 took the time of a message's new row from fewer places.
            self._ignored_role = "created_at" if is_version_1 and shape.arrays else ""
            self._pair_expanded(finder, shape.after_folding(folded, {}))

    def _pair_messages(
        self, finder: RowFinder, indexes: Sequence[int], cells: Iterable[Cells], in_array: bool = False
    ) -> None:
        ids, letters, written, source = self._block.shape.ids, self._letters, self.written, self._source
        for index, before in zip(indexes, cells, strict=True):
            if index in letters:
                self._take_stand_in(finder, index, self._keeps_unreadable_rows and not in_array)
            elif row := finder.take(ids[index], source):
                written[index] = row
                if before != row.cells:
                    self._compare_cells(before, row, index)

    def _take_stand_in(self, finder: RowFinder, index: int, may_stay: bool) -> WrittenRow | None:
        """A dead letter may have a placeholder. In a document, its row otherwise stays as it was."""
        shape = self._block.shape
        may_have_placeholder = self._has_placeholders and shape.ids[index] and shape.can_hold(index)
        if not (self._letters[index].reason and (may_have_placeholder or may_stay)):
            return None
        row = finder.find(shape.ids[index])
        if row and may_have_placeholder and _is_placeholder(row.content):
            self._evidence.count("placeholders", 1)
        elif row and not (may_stay and row.content == self._stored[shape.row_of(index)]):
            finder.put_back(row)
            return None
        return row

    @cached_property
    def _stored(self) -> list[Raw]:
        """The contents of an input document's rows, read as written rows are."""
        return stored_contents(json_rows(self._block.raw_block.lines, self._overrides))

    def _compare_cells(self, before: Cells, row: WrittenRow, index: int | None) -> None:
        names, after = resolve(before[0], self._overrides), as_fields(row.cells)
        for name in changed_columns(as_fields(before), after, names, bool(row.file.types)):
            if index is not None and name == names.get("parent_id"):
                self.parents[index] = decode_exact(after.get(name, NULL))
            elif name != names.get(self._ignored_role):
                self._evidence.add(Fault.CHANGED_COLUMN, row.file.name, row.id, name)

    def _compare_types(self, rows: Iterable[WrittenRow]) -> None:
        if types := column_types(self._block.raw_block, self._block.shape.rows):
            for row in {row.file.name: row for row in rows}.values():
                for name in (name for name, kind in types.items() if row.file.types.get(name, kind) != kind):
                    self._evidence.add(Fault.CHANGED_COLUMN, row.file.name, row.id, f"the type of {name}")

    def _pair_threads(self, finder: RowFinder, shape: ThreadRows) -> None:
        """A row for each thread, whose array holds bare messages or stored rows."""
        outer, found = MessageRows(shape.rows, self._block.hints), []
        bare = {shape.row_of(array.start) for array in shape.arrays}
        held = {row: list(indexes) for row, indexes in groupby(range(len(shape.ids)), shape.row_of)}
        for row, before in enumerate(shape.rows.other_cells()):
            indexes = held.get(row, [])
            if shape.is_single(row):
                self._pair_messages(finder, indexes, [before])
            elif written := self._take_thread(finder, outer.ids[row], row, indexes):
                found.append(written)
                if before != written.cells:
                    self._compare_cells(before, written, None)
                if not is_list(written.content):
                    self._evidence.add(
                        Fault.INVALID_MESSAGE, written.file.name, written.id, "it holds no list"
                    )
                elif row not in bare and indexes:
                    self._pair_stored_rows(written, indexes, outer.contents[row])
                else:
                    self._pair_bare(written, indexes, written.tag if outer.tags[row] else self._settings.to)
        self._compare_types(found)

    def _take_thread(
        self, finder: RowFinder, row_id: str | None, row: int, indexes: list[int]
    ) -> WrittenRow | None:
        dead = [index for index in indexes if index in self._letters and self._letters[index].reason]
        if not dead or any(index not in self._letters for index in indexes):
            return finder.take(row_id, self._source)
        # No message of it was converted, so it is there only with placeholders, or as it was.
        shape = self._block.shape
        if self._has_placeholders and any(shape.ids[index] and shape.can_hold(index) for index in dead):
            return finder.take(row_id, self._source)
        written = finder.find(row_id) if self._keeps_unreadable_rows else None
        if written and written.content != self._stored[row]:
            finder.put_back(written)
        return None

    def _pair_bare(self, thread: WrittenRow, indexes: list[int], tag: str | None) -> None:
        messages = (
            WrittenRow(serial, text_of(at(item, "id")), tag, item, _NO_CELLS, thread.file)
            for serial, item in enumerate(items_of(thread.content))
        )
        self._pair_array(messages, indexes, [_NO_CELLS] * len(indexes))

    def _pair_stored_rows(self, thread: WrittenRow, indexes: list[int], original: Raw) -> None:
        before, after = (
            json_rows(list(map(compact, items_of(array))), self._overrides)
            for array in (original, thread.content)
        )
        rows = list(written_rows(after, WrittenFile(thread.file.name)))
        for row in rows:
            row.tag = row.tag or thread.tag
        self._pair_array(iter(rows), indexes, before.other_cells())

    def _pair_array(self, written: Iterator[WrittenRow], indexes: list[int], cells: list[Cells]) -> None:
        finder = RowFinder(written, self._evidence)
        self._pair_messages(finder, indexes, cells, in_array=True)
        finder.finish()

    def _pair_expanded(self, finder: RowFinder, shape: Shape) -> None:
        """Each message has its own row, with its thread's cells. A large one is on the first row only."""
        overrides = tuple((role, name) for role, name in self._overrides if role != "messages")
        alone = json_rows([shape.original(index) for index in range(len(shape.ids))], overrides).other_cells()
        of_threads = shape.rows.other_cells()
        for row, indexes in groupby(range(len(shape.ids)), shape.row_of):
            large = [cell for cell in as_fields(of_threads[row]).values() if len(cell) > _SMALL_CELL_BYTES]
            rows = [self._pair_new_row(finder, index, alone[index], large) for index in indexes]
            first = next(filter(None, rows), None)
            if first and not all(_has_cell(first, cell) for cell in large):
                self._evidence.add(Fault.CHANGED_COLUMN, first.file.name, first.id, "a column of its thread")

    def _pair_new_row(
        self, finder: RowFinder, index: int, cells: Cells, large: list[Raw]
    ) -> WrittenRow | None:
        if index in self._letters:
            return self._take_stand_in(finder, index, may_stay=False)
        if row := finder.take(self._block.shape.ids[index], self._source):
            self.written[index] = row
            if cells != row.cells:
                self._compare_cells(_with_large_cells(cells, row, large), row, index)
        return row


def _has_cell(row: WrittenRow, cell: Raw) -> bool:
    return any(same_cell(cell, own, bool(row.file.types)) for own in as_fields(row.cells).values())


def _with_large_cells(cells: Cells, written: WrittenRow, large: list[Raw]) -> Cells:
    before, after = as_fields(cells), as_fields(written.cells)
    for name, value in after.items():
        if before.get(name, NULL) == NULL and any(
            same_cell(cell, value, bool(written.file.types)) for cell in large
        ):
            before[name] = value
    return tuple(before), tuple(before.values())


def _is_placeholder(content: Raw) -> bool:
    return b"__placeholder" in bytes(content)


def writes_document(block: Block, settings: Settings) -> bool:
    return bool(block.raw_block.document) and settings.shape == "same" and settings.output_format == "jsonl"
