"""The record of finished work. Receipts stand alone while a run lasts, and then move into the ledger."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Struct, field

from threadshift.files.checksum import Span
from threadshift.files.source import Source
from threadshift.files.storage import FileInfo
from threadshift.job import Settings
from threadshift.model.counts import Counts
from threadshift.model.errors import JobError, UsageError
from threadshift.model.own_json import dumps
from threadshift.state.failures import Failure
from threadshift.state.folder import RECEIPTS, STATE, Folder, OutputFile
from threadshift.state.records import FORMAT_VERSION, EntryRecord, LedgerRecord
from threadshift.state.upgrade import upgrade_ledger
from threadshift.telemetry.buckets import SavedStats
from threadshift.telemetry.prices import Prices

LEDGER = f"{STATE}/ledger.json"
_OWNERS_KEPT = 100


class Receipt(Struct, kw_only=True):
    """What was written for a segment, or for part of one if the runner cut it up."""

    run: int
    segment: int
    position: int
    files: dict[str, OutputFile]  # By data folder.
    counts: Counts
    stats: str = ""
    stats_part: int = 0
    grouped: bool = False
    span: Span | None = None  # The input's bytes: this segment's if it can be read alone, or else all.
    head: str = ""  # In a file's first receipt, the checksum of its first line.
    document: str = ""  # The name of its output below `messages/`, if that is a document.
    letters_checksum: str = ""  # Of its dead letters as we wrote them. Empty if they may hold an edit.
    replays: list[str] = field(default_factory=list)  # Keys of the dead letters that it retried.
    retried: list[str] = field(default_factory=list)  # Keys of its own dead letters that were retried.
    forgotten: int = 0  # Messages that `forget` has since removed.


class Entry(Struct):
    """One version of an input, and what was written for it."""

    source: Source
    receipts: list[Receipt]
    id: str = ""
    copies: list[FileInfo] = field(default_factory=list)  # Other files whose rows these receipts cover.

    @property
    def is_grouped(self) -> bool:
        return any(receipt.grouped for receipt in self.receipts)

    @property
    def is_replay(self) -> bool:
        return self.source.layout.dead_letters

    @property
    def document(self) -> str:
        return self.receipts[0].document

    @property
    def spans(self) -> tuple[Span, ...]:
        return tuple(receipt.span for receipt in self.receipts if receipt.span)

    def files(self) -> list[OutputFile]:
        return [file for receipt in self.receipts for file in receipt.files.values()]


class Ledger(Struct):
    settings: Settings
    format_version: int = FORMAT_VERSION
    run: int = 0  # The last run that added rows.
    entries: list[Entry] = field(default_factory=list)  # In input order.
    skipped: list[str] = field(default_factory=list)
    failed: list[Failure] = field(default_factory=list)  # Inputs that the last run could not use.
    judged: dict[str, int] = field(default_factory=dict)  # Counts of the last new rows, for the verdict.
    forgotten: frozenset[str] = frozenset()  # Thread ids.
    owners: list[str] = field(default_factory=list)  # The latest runs that changed the ledger, in order.
    # The last run's prices and rate, for `forget` to go on with.
    prices: Prices = field(default_factory=dict)
    max_dead_letter_rate: float = 0.01
    last_version_1_run: int = 0  # The stats of runs up to this one have no blockers or fingerprints.

    def add_owner(self, owner: str) -> None:
        self.owners = [*self.owners[-_OWNERS_KEPT:], owner]

    def receipts(self) -> list[Receipt]:
        """All receipts in the order of their files' names, in which later versions of a message win."""
        return sorted(
            (receipt for entry in self.entries for receipt in entry.receipts), key=attrgetter("run")
        )

    def ranked(self) -> list[tuple[Entry, list[tuple[int, Receipt]]]]:
        """Each entry with its receipts, and the place of each in `receipts()`."""
        ranks = dict(zip(map(id, self.receipts()), count()))
        return [(entry, [(ranks[id(r)], r) for r in entry.receipts]) for entry in self.entries]

    def files(self) -> list[OutputFile]:
        return [file for entry in self.entries for file in entry.files()]

    def save(self, folder: Folder) -> None:
        record = msgspec.convert(self, LedgerRecord, from_attributes=True)
        record.forgotten.sort()
        folder.write_durably(LEDGER, dumps(record))


class Header(Struct):
    """The part of a ledger that is quick to read."""

    format_version: int
    owners: list[str] = field(default_factory=list)


def load_ledger(folder: Folder) -> Ledger | None:
    if (data := folder.read_if_present(LEDGER)) is None:
        return None
    with folder.decoding(LEDGER):
        version = msgspec.json.decode(data, type=Header).format_version
        if version > FORMAT_VERSION:
            raise UsageError("was written by a later release of threadshift; upgrade to open it", folder.root)
        if version < FORMAT_VERSION:
            record = msgspec.convert(
                upgrade_ledger(msgspec.json.decode(data, type=dict[str, Any])), LedgerRecord
            )
        else:
            record = msgspec.json.decode(data, type=LedgerRecord)
        return msgspec.convert(record, Ledger, from_attributes=True)


def load_owners(folder: Folder) -> list[str]:
    with suppress(JobError):  # --overwrite replaces a damaged ledger.
        if header := folder.load(LEDGER, Header):
            return header.owners
    return []


def encode_entries(entries: list[Entry]) -> bytes:
    return dumps(msgspec.convert(entries, list[EntryRecord], from_attributes=True))


def load_pending(folder: Folder) -> list[Entry]:
    """Receipts that an interrupted run left."""
    names = sorted(folder.our_state(RECEIPTS))
    records = [record for name in names for record in folder.load(name, list[EntryRecord]) or ()]
    return msgspec.convert(records, list[Entry], from_attributes=True)


def saved_stats(receipts: Iterable[Receipt], folder: Folder) -> list[SavedStats]:
    ranks: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for rank, receipt in enumerate(receipts):
        ranks[receipt.stats][receipt.stats_part] = rank
    return [SavedStats(folder.path(name), parts) for name, parts in ranks.items()]


def row_count(receipts: Iterable[Receipt]) -> int:
    return sum(sum(counts.values()) for receipt in receipts for counts in receipt.counts.formats.values())
