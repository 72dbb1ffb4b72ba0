"""Walks one segment of an input beside what was written for it."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from msgspec import Raw
from msgspec.structs import replace

from threadshift.job import Settings
from threadshift.model.conversion import Home
from threadshift.model.rawjson import ABSENT, fields_of, raw
from threadshift.state.folder import Folder
from threadshift.state.ledger import Receipt
from threadshift.steps import threads
from threadshift.steps.block import Block, unpack_block
from threadshift.steps.dead_letters import DeadLetter
from threadshift.steps.pack import block_stats
from threadshift.steps.route import route
from threadshift.tables.columns import InputOptions
from threadshift.tables.raw_block import RawBlock
from threadshift.tables.shapes.shape import Shape
from threadshift.tables.values import as_text
from threadshift.telemetry.stats import FOLDED, MessageStats
from threadshift.verify.documents import read_document
from threadshift.verify.evidence import Evidence, Fault
from threadshift.verify.letters import Letters
from threadshift.verify.meaning import SAME
from threadshift.verify.messages import check_unchanged, read_back
from threadshift.verify.rows import Pairing, writes_document
from threadshift.verify.same import same_json
from threadshift.verify.turns import Turn, check_alone, check_thread
from threadshift.verify.version_1 import unpack_as_version_1
from threadshift.verify.written import RowFinder, WrittenRow, read_rows


class SegmentCheck:
    def __init__(
        self,
        folder: Folder,
        settings: Settings,
        receipts: list[Receipt],
        is_version_1: bool,
        evidence: Evidence,
    ) -> None:
        self._folder, self._settings, self._evidence = folder, settings, evidence
        self._options, self._is_version_1 = settings.output_options, is_version_1
        self._names = [receipt.files["messages"].path for receipt in receipts if "messages" in receipt.files]
        self._run = receipts[0].run if receipts else 0
        self._letters = Letters(folder, receipts, evidence)
        self._rows: RowFinder | None = None
        self.thread_rows: list[tuple[Any, ...]] = []  # Each is a `ThreadRow`, for the check of its thread.

    def add(self, raw_block: RawBlock) -> MessageStats:
        """Checks a block of input rows, and returns the stats of what was written for them."""
        settings, evidence = self._settings, self._evidence
        block = (
            unpack_as_version_1(raw_block) if self._is_version_1 else unpack_block(raw_block, settings.shape)
        )
        block = route(block, self._options.conversion)
        self._rows = self._rows or RowFinder(self._written_rows(block), evidence)
        records = self._letters.take(block)
        letters = {index: letter for index, (_, letter) in records.items()}
        folded = {index: letter.folded_into for index, letter in letters.items() if not letter.reason}
        pairing = Pairing(block, letters, settings, evidence)
        pairing.pair(self._rows, folded, self._is_version_1)
        evidence.count("messages", len(pairing.written))
        self._compare(block, pairing, records)

        in_arrays = set(chain(*block.shape.arrays)) if settings.shape == "same" else ()
        results = read_back(block, pairing.written, in_arrays, settings, evidence)
        # A row that was not written counts for nothing, like a folded one.
        results.roles = [role or FOLDED for role in results.roles]
        results.folded, results.parents = folded, pairing.parents
        dead = {index: letter for index, letter in letters.items() if letter.reason}
        return block_stats(
            block, block.shape.after_folding(folded, pairing.parents), results, dead, self._options
        )

    def finish(self) -> None:
        self._letters.finish()
        if self._rows:
            self._rows.finish()

    def _written_rows(self, block: Block) -> Iterator[WrittenRow]:
        raw_block, folder, evidence = block.raw_block, self._folder, self._evidence
        columns = raw_block.input_options.columns
        if self._names and writes_document(block, self._settings):
            return read_document(folder, self._names[0], raw_block.document, columns, evidence)
        if self._settings.shape == "rows":  # A column that held whole threads is not in the output.
            columns = tuple((role, name) for role, name in columns if role != "messages")
        input_options = InputOptions(self._settings.to, columns)
        return read_rows(folder, self._names, input_options, raw_block.batch is None, evidence)

    def _compare(self, block: Block, pairing: Pairing, records: Mapping[int, tuple[str, DeadLetter]]) -> None:
        """Compares what each message says: alone, with its array, or later with the rest of its thread."""
        settings, evidence, written = self._settings, self._evidence, pairing.written
        ids, tags, contents = block.shape.ids, block.tags, block.shape.contents

        if settings.shape == "rows" and block.shape.arrays:
            contents = _without_times(block.shape)

        def turn(index: int) -> Turn:
            if row := written.get(index):
                return Turn(ids[index], tags[index], contents[index], row.content, row.file.name)
            name, record = records[index]
            into = None if record.reason else as_text(record.folded_into) or ""
            return Turn(ids[index], tags[index], contents[index], ABSENT, name, into)

        evidence.unchanged += sum(
            contents[index] == row.content
            or (tags[index] == settings.to and same_json(contents[index], row.content))
            for index, row in written.items()
        )
        left = written.keys() | records.keys()
        folded = [index for index, (_, record) in records.items() if not record.reason]
        for array in block.shape.arrays:
            self._compare_array([turn(index) for index in array if index in left])
            left.difference_update(array)
            for index in filter(pairing.parents.__contains__, array):
                evidence.add(Fault.CHANGED_COLUMN, written[index].file.name, ids[index], "its parent")
        waiting = sorted(left.intersection(chain(block.waiting, folded, pairing.parents)))
        for index in left.intersection(written).difference(waiting):
            if contents[index] != written[index].content:
                own = turn(index)
                if (verdict := check_alone(own, settings)) is not SAME:
                    own.report(verdict, evidence)
                if own.tag == settings.to and not verdict.is_fault:
                    check_unchanged(own, Home.ROW, settings, evidence)
        if waiting:
            self._send(replace(block, waiting=waiting), map(turn, waiting), pairing.parents)

    def _compare_array(self, thread: list[Turn]) -> None:
        settings = self._settings
        if all(turn.source == turn.result for turn in thread):
            return
        home = Home.ARRAY if settings.shape == "same" else Home.NEW_ROW
        stand_alone = not settings.repair and all(turn.result for turn in thread)
        for turn, verdict in zip(thread, check_thread(thread, settings), strict=True):
            turn.report(verdict, self._evidence)
            if (
                stand_alone
                and turn.tag == settings.to
                and turn.source != turn.result
                and not verdict.is_fault
            ):
                check_unchanged(turn, home, settings, self._evidence)

    def _send(self, block: Block, turns: Iterable[Turn], parents: Mapping[int, Any]) -> None:
        origin = block.raw_block.place.segments.source.file.path, block.raw_block.start
        for index, row, turn in zip(block.waiting, threads.waiting_rows(block, origin), turns, strict=True):
            parent_id = row[threads.PARENT] or None
            self.thread_rows.append(
                (
                    row[threads.THREAD] or "",
                    row[threads.CREATED : threads.UPDATED],
                    (row[threads.UPDATED], self._run, origin, index),
                    self._run,
                    turn.id,
                    turn.tag,
                    row[threads.CONTENT],
                    bytes(turn.result),
                    turn.where,
                    turn.folded_into,
                    parent_id,
                    (as_text(parents[index]) or None) if index in parents else parent_id,
                )
            )


def _without_times(shape: Shape) -> list[Raw]:
    """A message out of an array gives its time to its new row, whose cells have been compared."""
    contents, times = list(shape.contents), shape.values("created_at")
    for index in chain(*shape.arrays):
        if b'"createdAt"' in bytes(contents[index]):
            members = fields_of(contents[index])
            if same_json(members.pop("createdAt", ABSENT), raw(times[index])):
                contents[index] = raw(members)
    return contents
