"""Removes threads from an output folder.

Each changed file is written under another name first. They are all moved into place once the ledger that
describes them has been saved, so a crash leaves the threads either whole or on their way out.
"""

import io
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from threadshift.files.checksum import checksum_of, read_head, read_span
from threadshift.files.forgotten import thread_of_damaged
from threadshift.files.storage import store_for
from threadshift.job import Job
from threadshift.model.errors import JobError
from threadshift.state import documents
from threadshift.state.commit import commit, write_threads
from threadshift.state.erasure import Eraser, Targets
from threadshift.state.folder import DOCUMENTS, MANIFEST, REPORT, Folder, OutputFile, entry_id
from threadshift.state.identity import is_untouched, kept_copies
from threadshift.state.ledger import Entry, Ledger, Receipt, row_count, saved_stats
from threadshift.state.letters import parse_letters, uncount
from threadshift.state.lock import Lease
from threadshift.state.plan import damaged_file
from threadshift.state.vouched import rewriting
from threadshift.steps.dead_letters import DeadLetter, row_of
from threadshift.tables.columns import resolve
from threadshift.telemetry.buckets import SavedStats, buckets_for, load_each, serialise
from threadshift.telemetry.stats import DEAD, FOLDED, ROLE_CODES


class _Run(msgspec.Struct):
    thread_id: str | None


_decode_run = msgspec.json.Decoder(_Run).decode


def check_intact(folder: Folder, ledger: Ledger) -> None:
    if damaged := damaged_file(ledger.receipts(), documents.sizes_once_moved(folder)):
        raise JobError("is missing or altered; restore it, or run migrate again first", folder.path(damaged))


def forget(job: Job, ledger: Ledger, threads: frozenset[str]) -> Counter[str]:
    """Returns how many messages, folded rows and dead letters went. The caller holds the folder."""
    folder, lease = Folder(job.output), Lease(job)
    documents.finish_moves(folder, lease.keep_alive)
    changes = _Changes(folder, job.owner, ledger, threads)
    by_stats = defaultdict(list)
    for entry in ledger.entries:
        for receipt in entry.receipts:
            by_stats[receipt.stats].append((entry, receipt))
    for name, receipts in by_stats.items():
        lease.keep_alive()
        changes.erase(name, receipts)
    changes.erase_copies()

    ledger.forgotten |= threads
    ledger.add_owner(job.owner)
    folder.sync(changes.moves.placed)
    changes.moves.save(folder)
    folder.delete_all((MANIFEST, REPORT))
    ledger.save(folder)
    with rewriting(folder, [*changes.moves.placed.values(), *changes.moves.removed]):
        documents.finish_moves(folder, lease.keep_alive)
    buckets = buckets_for(row_count(ledger.receipts()))
    tables = load_each(saved_stats(ledger.receipts(), folder), len(buckets))
    commit(job, [write_threads(job, bucket, stats) for bucket, stats in zip(buckets, tables, strict=True)])
    return changes.removed


class _Changes:
    """Stages the files that change, and brings the ledger's receipts in line with them."""

    def __init__(self, folder: Folder, owner: str, ledger: Ledger, threads: frozenset[str]) -> None:
        self._folder, self._ledger, self._threads = folder, ledger, threads
        self._letter_keys: set[str] = set()
        self.moves, self.removed = documents.Moves(owner), Counter[str]()

    def erase(self, name: str, receipts: list[tuple[Entry, Receipt]]) -> None:
        """Removes the threads from one file of stats, and from the output of the receipts that share it."""
        for _, receipt in receipts:
            for kind in receipt.files.keys() & {"dead_letters", "folded"}:
                self._erase_letters(receipt, kind)
        stats = SavedStats(self._folder.path(name), {}).read()
        gone = pc.is_in(stats["thread_id"], pa.array(self._threads, pa.string()))
        if "letter" in stats.column_names:  # A damaged row has no thread id here.
            nameless = pc.and_(
                stats["thread_id"].is_null(),
                pc.is_in(stats["letter"], pa.array(self._letter_keys, pa.string())),
            )
            gone = pc.or_(gone, nameless)
        by_part = defaultdict(list)
        for row in stats.select(["part", "id", "role"]).filter(gone).to_pylist():
            by_part[row["part"]].append(row)
        for entry, receipt in receipts:
            self._erase_messages(entry, receipt, by_part.get(receipt.stats_part, []), stats)
        if by_part:
            self._stage(name, serialise(stats.filter(pc.invert(gone))))

    def erase_copies(self) -> None:
        """Removes the threads from the dead letters and inputs that the folder keeps besides its output."""
        for name in self._folder.letters_set_aside():
            lines = parse_letters(self._folder.read(name))
            if len(kept := [line for line, letter in lines if not self._is_gone(line, letter)]) < len(lines):
                self._stage(name, b"".join(kept))
        for entry in self._ledger.entries:
            file = entry.source.file
            if entry.is_replay:
                for name in kept_copies(entry):
                    if (data := self._folder.read_if_present(name)) is not None:
                        self._erase_replayed(entry, name, data)
            elif file.path.startswith(f"{self._folder.root}/") and is_untouched(file):
                # An export of a database, in which the threads' lines have just been blanked.
                with store_for(file.path).open(file.path) as stored:
                    _renew_checksums(entry, stored)

    def _erase_replayed(self, entry: Entry, name: str, data: bytes) -> None:
        if not entry.source.layout.seekable_lines:
            return self.moves.removed.append(name)
        # Spaces keep every other line where its receipt expects it.
        lines = [
            b" " * len(line) if any(self._is_gone(*parsed) for parsed in parse_letters(line)) else line
            for line in data.split(b"\n")
        ]
        if (left := b"\n".join(lines)) != data:
            self._stage(name, left)
            _renew_checksums(entry, io.BytesIO(left))
        return None

    def _is_gone(self, line: bytes, letter: DeadLetter | None) -> bool:
        overrides = self._ledger.settings.input_options.columns
        if letter is None:
            return thread_of_damaged(line, overrides, None) in self._threads
        thread_id = letter.thread_id or thread_of_damaged(row_of(letter), overrides, letter.source)
        return thread_id in self._threads

    def _erase_letters(self, receipt: Receipt, kind: str) -> None:
        data = self._folder.read(receipt.files[kind].path)
        lines, kept = parse_letters(data), []
        for line, letter in lines:
            if not self._is_gone(line, letter):
                kept.append(line)
            elif letter:
                uncount(receipt.counts, letter)
                self._letter_keys.add(letter.origin.key)
                self.removed[kind] += 1
        if len(kept) < len(lines):
            if kind == "dead_letters" and checksum_of(data) == receipt.letters_checksum:
                receipt.letters_checksum = checksum_of(b"".join(kept))
            self._rewrite(receipt, kind, kept)

    def _erase_messages(
        self, entry: Entry, receipt: Receipt, rows: list[dict[str, Any]], stats: pa.Table
    ) -> None:
        ids = {row["id"] for row in rows}
        messages = sum(row["role"] not in (ROLE_CODES[DEAD], ROLE_CODES[FOLDED]) for row in rows)
        receipt.forgotten += messages
        self.removed["messages"] += messages
        for examples in receipt.counts.examples.values():
            examples[:] = [example for example in examples if example not in ids]
        if rows and "runs" in receipt.files:
            lines = io.BytesIO(self._folder.read(receipt.files["runs"].path))
            self._rewrite(
                receipt, "runs", [line for line in lines if _decode_run(line).thread_id not in self._threads]
            )
        # A thread with no messages is not in the stats, but its row may have a title.
        names = resolve(entry.source.layout.keys, entry.source.input_options.columns)
        has_only_messages = (
            "messages" not in names and {"id", "thread_id"} <= names.keys() and not receipt.document
        )
        if "messages" in receipt.files and (rows or not has_only_messages):
            unnamed = self._unnamed_rows(entry, receipt, stats)
            targets = Targets(threads=self._threads, message_ids=ids, unnamed_rows=unnamed)
            eraser = Eraser(self._folder, entry.source, receipt.files["messages"], targets)
            staged = eraser.write(self._staged_stem(receipt.files["messages"].path), bool(receipt.document))
            if eraser.is_changed:
                receipt.counts.placeholders -= min(eraser.placeholders, receipt.counts.placeholders)
                self._replace(receipt, "messages", staged)
                receipt.document = receipt.document if staged else ""

    def _unnamed_rows(self, entry: Entry, receipt: Receipt, stats: pa.Table) -> Iterator[str]:
        file = entry.source.file
        prefix, rows = f"{file.first_path or file.path}@", pc.equal(stats["part"], receipt.stats_part)
        if not (receipt.document or receipt.counts.placeholders):  # A row with nothing readable is left out.
            rows = pc.and_(rows, pc.not_equal(stats["role"], ROLE_CODES[DEAD]))
        threads = stats["thread_id"].filter(rows).unique().drop_null().to_pylist()
        positions = [thread.removeprefix(prefix) for thread in threads if thread.startswith(prefix)]
        yield from (f"{prefix}{position}" for position in sorted(filter(str.isdecimal, positions), key=int))

    def _staged_stem(self, name: str) -> str:
        return f"{DOCUMENTS}/{entry_id(self._ledger.run, name)}"

    def _stage(self, name: str, data: bytes) -> None:
        if len(data):
            self.moves.placed[self._folder.write(f"{self._staged_stem(name)}.json", data).path] = name
        else:
            self.moves.removed.append(name)

    def _rewrite(self, receipt: Receipt, kind: str, lines: list[bytes]) -> None:
        name = f"{self._staged_stem(receipt.files[kind].path)}.jsonl"
        self._replace(receipt, kind, self._folder.write(name, b"".join(lines), len(lines)) if lines else None)

    def _replace(self, receipt: Receipt, kind: str, staged: OutputFile | None) -> None:
        name = receipt.files.pop(kind).path
        if staged:
            receipt.files[kind], self.moves.placed[staged.path] = replace(staged, path=name), name
        else:
            self.moves.removed.append(name)


def _renew_checksums(entry: Entry, file: BinaryIO) -> None:
    entry.receipts[0].head = read_head(file)
    for receipt in entry.receipts:
        if span := receipt.span:
            file.seek(span.start)
            receipt.span = read_span(file, span.start, span.end)
