"""Compares the rows of two versions of an input, by their saved stats."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from threadshift.state.folder import Folder
from threadshift.state.ledger import Entry, Receipt
from threadshift.steps.dead_letters import row_checksum_in
from threadshift.telemetry.buckets import SavedStats
from threadshift.telemetry.stats import DEAD, FOLDED, ROLE_CODES

# 64-bit hashes stand for the keys, so that a hundred million rows fit one worker.
Hashes = NDArray[np.uint64]
_NO_ID = 0
_ROW = np.dtype([*((name, np.uint64) for name in ("message", "id", "thread", "letter")), ("role", np.uint8)])
_CACHED_FILES = 16


class Keys(Struct):
    """For each row, hashes of its identity, its id, its thread and, if it is dead, its text.

    The first two differ where the id was generated, until the app stores the result and so the id.
    """

    rows: NDArray[np.void]

    @property
    def dead(self) -> NDArray[np.void]:
        return self.rows.compress(self.rows["role"] == ROLE_CODES[DEAD])

    @property
    def live(self) -> NDArray[np.void]:
        return self.rows.compress(self.rows["role"] != ROLE_CODES[DEAD])

    def holds_all(self, earlier: Keys) -> bool:
        """A dead letter does not stand in for a message that had been converted."""
        old, dead, live = earlier.live, earlier.dead["message"], self.live["message"]
        is_held = _is_in(old["message"], live) | _is_in(old["id"], live) | (old["message"] == _NO_ID)
        return bool(is_held.all() and _is_in(dead[dead != _NO_ID], self.rows["message"]).all())

    def lacks_letters(self, earlier: Keys) -> bool:
        """Whether a dead letter without an id is missing, so that nothing tells if it was mended."""
        nameless = earlier.dead[earlier.dead["message"] == _NO_ID]
        return not _is_in(nameless["letter"], self.dead["letter"]).all()

    def count_new(self, earlier: Keys) -> tuple[int, int]:
        """Returns how many rows `earlier` lacks: live ones, and dead ones."""
        dead, known = self.dead, earlier.dead
        same_id = _is_in(dead["message"], known["message"]) & (dead["message"] != _NO_ID)
        new_dead = ~(same_id | _is_in(dead["letter"], known["letter"]))
        live, old = self.live["message"], earlier.live
        return int((~(_is_in(live, old["message"]) | _is_in(live, old["id"]))).sum()), int(new_dead.sum())


def _is_in(values: Hashes, others: Hashes) -> NDArray[np.bool_]:
    """Unlike `np.isin`, this costs little for a chat of a few messages."""
    if not len(others):
        return np.zeros(len(values), bool)
    others = np.sort(others)
    return np.asarray(others.take(others.searchsorted(values), mode="clip") == values)


def _hashes(texts: Iterable[str | None]) -> Hashes:
    return np.fromiter((xxh3_64_intdigest(text.encode()) if text else _NO_ID for text in texts), np.uint64)


def _rows_of(stats: pa.Table) -> NDArray[np.void]:
    ids, threads = stats["id"], stats["thread_id"].fill_null("")
    rows = np.zeros(len(stats), _ROW)
    rows["message"] = rows["id"] = _hashes(pc.binary_join_element_wise(threads, ids, "\0").to_pylist())
    distinct = threads.combine_chunks().dictionary_encode()
    rows["thread"] = _hashes(distinct.dictionary.to_pylist())[distinct.indices.to_numpy()]
    rows["role"] = stats["role"].to_numpy()
    if "fingerprint" in stats.column_names:  # A generated id tells only a message's place in its array.
        is_printed = stats["fingerprint"].is_valid().to_numpy(zero_copy_only=False)
        prints = pc.binary_join_element_wise(threads, "", stats["fingerprint"].cast(pa.string()), "\0")
        rows["message"][is_printed] = _hashes(prints.drop_null().to_pylist())
        # Mending a dead message changes its fingerprint.
        rows["message"][is_printed & (rows["role"] == ROLE_CODES[DEAD])] = _NO_ID
    if "letter" in stats.column_names:
        rows["letter"] = _hashes(key and row_checksum_in(key) for key in stats["letter"].to_pylist())
    return rows


class KeyReader:
    """Reads a stats file once for all its receipts, provided that they are asked for in about their order."""

    def __init__(self, folder: Folder, keep_alive: Callable[[], None]) -> None:
        self._folder, self._keep_alive = folder, keep_alive
        self._parts = lru_cache(_CACHED_FILES)(self._read)

    def of(self, receipts: Iterable[Receipt]) -> Keys:
        parts = [self._parts(receipt.stats).get(receipt.stats_part) for receipt in receipts]
        found = [part for part in parts if part is not None] or [np.zeros(0, _ROW)]
        return Keys(found[0] if len(found) == 1 else np.concatenate(found))

    def _read(self, name: str) -> dict[int, NDArray[np.void]]:
        self._keep_alive()
        try:
            stats = SavedStats(self._folder.path(name), {}).read()
        except FileNotFoundError:  # Its inputs are being converted again for that very reason.
            return {}
        if not len(stats):
            return {}
        parts = stats["part"].to_numpy()
        order = np.argsort(parts, kind="stable")
        numbers, starts = np.unique(parts[order], return_index=True)
        return dict(zip(numbers.tolist(), np.split(_rows_of(stats)[order], starts[1:]), strict=True))


def linked(entries: list[Entry], keys: KeyReader) -> list[list[Entry]]:
    """The sets of entries that share a thread in which a row was folded, and so depend on each other."""
    entries = [entry for entry in entries if entry.is_grouped]
    if len(entries) < 2:
        return []
    threads, folding = [], []
    for entry in entries:
        rows = keys.of(receipt for receipt in entry.receipts if receipt.grouped).rows
        threads.append(np.unique(rows["thread"]))
        folding.append(np.unique(rows["thread"][rows["role"] == ROLE_CODES[FOLDED]]))
    owners, everything = np.repeat(np.arange(len(entries)), list(map(len, threads))), np.concatenate(threads)
    order = np.flatnonzero(_is_in(everything, np.concatenate(folding)))
    order = order[np.argsort(everything[order], kind="stable")]
    shared = np.flatnonzero(everything[order[1:]] == everything[order[:-1]])
    leaders = list(range(len(entries)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    for one, other in set(
        zip(owners[order[shared]].tolist(), owners[order[shared + 1]].tolist(), strict=True)
    ):
        leaders[leader(one)] = leader(other)
    groups = defaultdict(list)
    for index, entry in enumerate(entries):
        groups[leader(index)].append(entry)
    return [group for group in groups.values() if len(group) > 1]
