"""Finds the dead letters and the records of folding that stand for input messages."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Raw

from threadshift.model.errors import ConversionError, Reason
from threadshift.model.rawjson import fields_of, is_text, parse, unwrap
from threadshift.state.folder import Folder
from threadshift.state.ledger import Receipt
from threadshift.steps.block import Block
from threadshift.steps.dead_letters import (
    DeadLetter,
    is_edited,
    keys_of,
    letter_decoder,
    position_of,
    row_checksum_in,
    row_of,
)
from threadshift.tables.raw_block import Origins
from threadshift.tables.shapes.thread_rows import ThreadRows
from threadshift.verify.evidence import Evidence, Fault, Remark
from threadshift.verify.same import same_json

REPLAYED = "replayed"  # The reason of a stand-in for a letter that was replayed, and so is gone.


def read_letters(folder: Folder, name: str, evidence: Evidence) -> Iterator[DeadLetter]:
    for line in folder.read(name).split(b"\n") if folder.stat(name) else ():
        try:
            if line.strip():
                yield letter_decoder.decode(line)
        except ValueError, RecursionError:
            evidence.add(Fault.CHANGED_FILE, name, None, "holds a line that is not a letter")


class Letters:
    """The dead letters and records of folding of one segment."""

    def __init__(self, folder: Folder, receipts: list[Receipt], evidence: Evidence) -> None:
        self._evidence = evidence
        self._by_key: defaultdict[str, list[tuple[str, DeadLetter]]] = defaultdict(list)
        files = (receipt.files.get(kind) for receipt in receipts for kind in ("dead_letters", "folded"))
        for file in filter(None, files):
            for letter in read_letters(folder, file.path, evidence):
                self._by_key[_place(letter.origin.key)].append((file.path, letter))
        self._retried: defaultdict[str, list[str]] = defaultdict(list)
        for key in (key for receipt in receipts for key in receipt.retried):
            self._retried[_place(key)].append(key)
        self._positions = set(map(position_of, (*self._by_key, *self._retried)))
        self._ids = {letter.id for pairs in self._by_key.values() for _, letter in pairs}

    def take(self, block: Block) -> dict[int, tuple[str, DeadLetter]]:
        """The messages that are not meant to be in `messages/`, each with its record and that one's file."""
        if not self._positions:
            return {}
        origins, shape = block.raw_block.origins(), block.shape
        rows = {row for row, position in enumerate(origins.positions) if str(position) in self._positions}
        indexes = [index for index in range(len(shape.ids)) if shape.row_of(index) in rows] if rows else []
        if isinstance(shape, ThreadRows) and not self._retried:  # Most of a thread's messages have no record.
            indexes = [index for index in indexes if shape.ids[index] in self._ids or index in block.errors]
        return {index: found for index in indexes if (found := self._take(block, index, origins))}

    def _take(self, block: Block, index: int, origins: Origins) -> tuple[str, DeadLetter] | None:
        key, old_key = map(_place, keys_of(block, index, origins))
        # In format version 1 the messages of a thread row share a key, if they share an id.
        is_shared = isinstance(block.shape, ThreadRows) and key not in self._by_key
        candidates = self._by_key.get(key) or self._by_key.get(old_key, [])
        for place, (name, letter) in enumerate(candidates):
            is_intact = letter.reason == Reason.TOO_LARGE or _holds_message(letter, block, index)
            if is_intact or not is_shared:
                if not is_intact and letter.reason and is_edited(letter):
                    self._evidence.add(Remark.EDITED_LETTER, name, letter.id, "it waits to be replayed")
                elif not is_intact:
                    self._evidence.add(Fault.CHANGED_LETTER, name, letter.id, "`raw` is not the input row")
                self._evidence.count("dead_letters" if letter.reason else "folded", 1)
                return candidates.pop(place)
        if retried := self._retried.get(key) or self._retried.get(old_key):
            self._evidence.count(REPLAYED, 1)
            source, position = block.origin(index, origins)
            return "", DeadLetter(reason=REPLAYED, source=source, position=position, key=retried.pop(0))
        return None

    def finish(self) -> None:
        for name, letter in (pair for pairs in self._by_key.values() for pair in pairs):
            self._evidence.add(Fault.EXTRA_ROW, name, letter.id, "repeated, or not in the input")


def _place(key: str) -> str:
    """A key without the checksum of its row, which for a message out of an array depends on the others."""
    return key.removesuffix(f"-{row_checksum_in(key)}")


def _holds_message(letter: DeadLetter, block: Block, index: int) -> bool:
    text = row_of(letter)
    is_in_array = isinstance(block.shape, ThreadRows) and index not in block.errors
    if (is_in_array and bytes(block.shape.contents[index]) in text) or text == block.shape.original(index):
        return True
    # A message out of an array was given a row, whose other cells depend on its neighbours.
    with suppress(ConversionError):
        cells = fields_of(parse(text, "raw")[0]).values() if isinstance(block.shape, ThreadRows) else ()
        return any(_spells(cell, block.shape.contents[index]) for cell in cells)
    return False


def _spells(cell: Raw, content: Raw) -> bool:
    with suppress(ConversionError):
        return same_json(cell, content) or (
            is_text(cell) and same_json(unwrap(bytes(cell), "raw")[0], content)
        )
    return False
