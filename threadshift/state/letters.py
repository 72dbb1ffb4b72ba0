"""Keeps `dead_letters/` right as letters are replayed and their sources are read again."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from threadshift.files.checksum import checksum_of
from threadshift.model.counts import Counts, total
from threadshift.model.rawjson import encode
from threadshift.state.folder import SUPERSEDED, Folder
from threadshift.state.ledger import Entry, Receipt
from threadshift.steps.dead_letters import DeadLetter, is_edited, letter_decoder, row_checksum_in
from threadshift.steps.pack import known_format

Line = tuple[bytes, DeadLetter | None]


def parse_letters(data: bytes) -> list[Line]:
    """A line that an edit has damaged has no letter."""
    return [(line + b"\n", _parse(line)) for line in data.split(b"\n") if line.strip()]


def _parse(line: bytes) -> DeadLetter | None:
    try:
        return letter_decoder.decode(line)
    except ValueError, RecursionError:
        return None


def uncount(counts: Counts, letter: DeadLetter) -> None:
    counts.add_rows(known_format(letter.format), "dead_letters" if letter.reason else "folded", -1)
    if letter.reason:
        counts.add_reason(letter.reason, [], -1)
        examples = counts.examples.get(letter.reason, [])
        examples[:] = [example for example in examples if example != letter.id]


def _with_letters(entries: Iterable[Entry]) -> list[Receipt]:
    return [receipt for entry in entries for receipt in entry.receipts if "dead_letters" in receipt.files]


class Letters:
    """Changes are written under new names, so the old files hold until the ledger has been saved."""

    def __init__(self, folder: Folder, run: int, new: list[Entry]) -> None:
        self._folder, self._run, self._new = folder, run, new
        self._replayed_files = {entry.source.file.path for entry in new if entry.is_replay}

    def without_replayed(self, entries: list[Entry]) -> list[Entry]:
        """A retried letter leaves the counts. If it failed again, the retry has written a new one."""
        retried = Counter(key for entry in self._new for receipt in entry.receipts for key in receipt.replays)
        if not retried:
            return entries
        # Letters of format version 1 have no key, and several may share a source, position and id.
        unkeyed = Counter(letter.origin.key for letter in self._all(entries) if not letter.key)
        failed_again = {
            (letter.origin.key, encode(letter.raw)) for letter in self._all(self._new) if not letter.key
        }

        def is_retried(letter: DeadLetter, name: str) -> bool:
            key = letter.origin.key
            return key in retried and (
                unkeyed[key] <= retried[key]
                or self._folder.path(name) in self._replayed_files
                or (key, encode(letter.raw)) in failed_again
            )

        return [self._retire(entry, is_retried) for entry in entries]

    def as_left(self, entry: Entry, earlier: list[Entry]) -> Entry:
        """A source that was read again gives its letters again. They are replayed or edited as before."""
        if entry.is_replay or not earlier:
            return entry
        if retried := {key for old in earlier for receipt in old.receipts for key in receipt.retried}:
            # A row may have moved. Each retried letter that is not in its place answers for one of its text.
            in_place = {letter.key for letter in self._all([entry])}
            in_place.update(key for receipt in entry.receipts for key in receipt.retried)
            moved = Counter(row_checksum_in(key) for key in retried if key not in in_place)

            def was_retried(letter: DeadLetter, _: str) -> bool:
                if letter.key in retried:
                    return True
                moved[text := row_checksum_in(letter.origin.key)] -= 1
                return moved[text] >= 0

            entry = self._retire(entry, was_retried)
        edits = {
            letter.key: letter
            for receipt in _with_letters(earlier)
            if self._may_be_edited(receipt)
            for _, letter in self._lines(receipt)
            if letter and letter.key and is_edited(letter)
        }
        if not edits:
            return entry
        # A row may have moved, so its edit is also found by the checksum of its text.
        edits = {row_checksum_in(key): letter for key, letter in edits.items()} | edits
        return replace(entry, receipts=[self._with_edits(receipt, edits) for receipt in entry.receipts])

    def set_aside(self, before: list[Entry], after: list[Entry], unmatched: set[str]) -> list[str]:
        """Copies each file that is about to go, if it may hold the only copy of some text."""
        staying = {receipt.files["dead_letters"].path for receipt in _with_letters(after)}
        copies = []
        for entry in before:
            for receipt in _with_letters([entry]):
                name = receipt.files["dead_letters"].path
                if name in staying or self._folder.path(name) in self._replayed_files:
                    continue
                if (entry.id in unmatched or self._may_be_edited(receipt)) and (data := self._read(receipt)):
                    copies.append(self._folder.write(f"{SUPERSEDED}/{name.rpartition('/')[2]}", data).path)
        return copies

    def _read(self, receipt: Receipt) -> bytes:
        file = receipt.files.get("dead_letters")
        return (file and self._folder.read_if_present(file.path)) or b""

    def _lines(self, receipt: Receipt) -> list[Line]:
        return parse_letters(self._read(receipt))

    def _all(self, entries: list[Entry]) -> Iterable[DeadLetter]:
        return (letter for receipt in _with_letters(entries) for _, letter in self._lines(receipt) if letter)

    def _may_be_edited(self, receipt: Receipt) -> bool:
        return checksum_of(self._read(receipt)) != receipt.letters_checksum

    def _retire(self, entry: Entry, is_retried: Callable[[DeadLetter, str], bool]) -> Entry:
        receipts = []
        for receipt in entry.receipts:
            remaining, retired = [], []
            for line, letter in self._lines(receipt):
                if letter and is_retried(letter, receipt.files["dead_letters"].path):
                    retired.append(letter)
                else:
                    remaining.append(line)
            if retired:
                receipt = self._rewritten(receipt, remaining, self._may_be_edited(receipt))
                receipt.retried = [*receipt.retried, *(letter.origin.key for letter in retired)]
                receipt.counts = total([receipt.counts])
                for letter in retired:
                    uncount(receipt.counts, letter)
            receipts.append(receipt)
        return replace(entry, receipts=receipts)

    def _with_edits(self, receipt: Receipt, edits: dict[str, DeadLetter]) -> Receipt:
        if receipt.run < self._run:  # It was carried over with its file.
            return receipt
        lines, edited = self._lines(receipt), []
        for line, letter in lines:
            if (
                letter
                and letter.key
                and (edit := edits.get(letter.key) or edits.get(row_checksum_in(letter.key)))
            ):
                line = encode(replace(letter, raw=edit.raw, raw_base64=edit.raw_base64)) + b"\n"
            edited.append(line)
        return receipt if edited == [line for line, _ in lines] else self._rewritten(receipt, edited, True)

    def _rewritten(self, receipt: Receipt, lines: list[bytes], has_edits: bool) -> Receipt:
        files, data = dict(receipt.files), b"".join(lines)
        name = re.sub(r"(-s[0-9]+)?\.jsonl$", f"-s{self._run}.jsonl", files.pop("dead_letters").path)
        if lines:
            files["dead_letters"] = self._folder.write(name, data, len(lines))
        return replace(receipt, files=files, letters_checksum="" if has_edits else checksum_of(data))
