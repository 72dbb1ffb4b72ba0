"""Each thread's blockers, from its messages' traces. Array operations clear all but the unusual threads."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct, field

from threadshift.conversion.next_turn.branches import START, Thread, is_harmless
from threadshift.conversion.next_turn.turns import NEXT_TURN, follow
from threadshift.model.blockers import (
    PROVIDERS,
    Blocker,
    Blockers,
    blocked_providers,
    blocks,
    providers_by_code,
)
from threadshift.model.counts import MAX_EXAMPLES, MAX_ID_LENGTH
from threadshift.telemetry.groups import Ints, Mask, encode_column, message_order
from threadshift.telemetry.versions import Versions

_MISSING_PARENT = blocks(Blocker.MISSING_PARENT)
_LINKS = (("id", "parent_id"), ("external_id", "parent_external_id"))

_is_harmless = lru_cache(maxsize=1 << 14)(is_harmless)


class Blocked(Struct):
    """Counts of threads."""

    threads: int = 0
    repairable: int = 0  # Those of them that `--repair` would free.
    unchecked: int = 0  # Threads with messages that an earlier release converted.
    by_provider: dict[str, int] = field(default_factory=dict)
    by_code: dict[str, int] = field(default_factory=dict)
    examples: dict[str, list[str]] = field(default_factory=dict)  # Thread ids, by code.


@cache
def _codes(found: Blockers) -> list[str]:
    return sorted(code.value for code in providers_by_code(found))


class ThreadBlockers(Struct):
    found: dict[int, Blockers]  # By the code of each blocked thread.
    repairable: int
    unchecked: Mask

    def codes(self) -> pa.Array:
        return self._column(_codes)

    def providers(self) -> pa.Array:
        return self._column(blocked_providers)

    def _column(self, names_of: Callable[[Blockers], list[str]]) -> pa.Array:
        distinct = {
            found: index for index, found in enumerate({0: None} | dict.fromkeys(self.found.values()))
        }
        indexes = np.zeros(len(self.unchecked), np.int32)
        indexes[list(self.found)] = [distinct[found] for found in self.found.values()]
        lists = pa.array(list(map(names_of, distinct)), pa.list_(pa.string()))
        return lists.take(pa.array(indexes, mask=self.unchecked))

    def summary(self, thread_ids: pa.Array) -> Blocked:
        by_provider: Counter[str] = Counter()
        for found, count in Counter(self.found.values()).items():
            by_provider.update(dict.fromkeys(blocked_providers(found), count))
        by_code: dict[str, list[int]] = {}
        for thread, found in sorted(self.found.items()):
            for code in _codes(found):
                by_code.setdefault(code, []).append(thread)
        return Blocked(
            threads=len(self.found),
            repairable=self.repairable,
            unchecked=int(self.unchecked.sum()),
            by_provider=dict(by_provider),
            by_code={code: len(threads) for code, threads in by_code.items()},
            examples={
                code: [name[:MAX_ID_LENGTH] for name in thread_ids.take(threads[:MAX_EXAMPLES]).to_pylist()]
                for code, threads in by_code.items()
            },
        )


def total_blocked(parts: Iterable[Blocked]) -> Blocked:
    total = Blocked()
    for part in parts:
        total.threads += part.threads
        total.repairable += part.repairable
        total.unchecked += part.unchecked
        total.by_provider = dict(Counter(total.by_provider) + Counter(part.by_provider))
        total.by_code = dict(Counter(total.by_code) + Counter(part.by_code))
        for code, names in part.examples.items():
            total.examples[code] = sorted(total.examples.get(code, []) + names)[:MAX_EXAMPLES]
    return total


def describe_blocked(blocked: Blocked, threads: int) -> list[str]:
    lines, checked = [], threads - blocked.unchecked
    if blocked.threads:
        counts = [
            f"{name} {blocked.by_provider[name]:,}" for name in PROVIDERS if name in blocked.by_provider
        ]
        lines.append(
            f"Blocked from a next turn: {blocked.threads:,} of {checked:,} threads ({', '.join(counts)})."
        )
        lines.append(
            f"--repair would free {f'{blocked.repairable:,}' if blocked.repairable else 'none'} of them."
        )
    elif checked:
        lines.append(f"Blocked from a next turn: none of {checked:,} threads.")
    if blocked.unchecked:
        lines.append(
            f"Not checked, because an earlier release converted them: {blocked.unchecked:,} threads."
        )
    return lines


def find_blockers(
    stats: pa.Table,
    threads: Ints,
    count: int,
    versions: Versions,
    *,
    placeholders: bool = False,
    is_sample: bool = False,
) -> ThreadBlockers:
    """The blockers of each thread in `stats`. In a sample, a thread's missing start is no blocker."""
    traces = stats["trace"].combine_chunks()
    has_trace = traces.is_valid().to_numpy(zero_copy_only=False)
    unchecked = _any_in_thread(versions.messages & ~has_trace, threads, count)
    messages, dead = (rows & has_trace & ~unchecked[threads] for rows in (versions.messages, versions.dead))
    named = _with_dead_parents(stats, threads, versions, dead)
    is_linked = _any_in_thread((named >= 0) | versions.orphans, threads, count)[threads]
    # A dead letter that is a parent counts as its stand-in, so that the rest of its branch is checked.
    shown = messages | (dead if placeholders else dead & _mask(named[named >= 0], len(named)))
    parents = _parents(stats, threads, named, shown, is_linked)
    is_lost = shown & (parents < 0) & (versions.orphans | (named >= 0)) & (not is_sample)
    lacks_parent = _any_in_thread(is_lost | (messages & versions.orphans & (not is_sample)), threads, count)
    is_beyond_repair = _any_in_thread(is_lost, threads, count)

    is_unusual = _in_a_cycle(parents) | _has_unusual_trace(traces, threads, np.flatnonzero(shown), parents)
    walked = _any_in_thread(is_unusual | (dead & ~shown & lacks_parent[threads]), threads, count)
    result = ThreadBlockers(
        found=dict.fromkeys(np.flatnonzero(lacks_parent).tolist(), _MISSING_PARENT),
        repairable=int((lacks_parent & ~walked & ~is_beyond_repair).sum()),
        unchecked=unchecked,
    )

    after_repair = (messages | dead) & walked[threads]  # `--repair` shows every dead letter.
    rows = np.flatnonzero(after_repair)
    rows = rows[np.argsort(threads[rows], kind="stable")]
    repaired_parents = _parents(stats, threads, named, after_repair, is_linked)
    start = follow(START, NEXT_TURN)[0] if is_sample else START
    texts = dict(zip(rows.tolist(), traces.take(rows).to_pylist(), strict=True))

    def thread_of(own: Ints, links: Ints) -> Thread:
        positions = {row: position for position, row in enumerate(own.tolist())}
        above = [positions.get(parent, -1) for parent in links[own].tolist()]
        return Thread([texts[row] for row in positions], above, start)

    for own in np.split(rows, np.flatnonzero(np.diff(threads[rows])) + 1) if len(rows) else ():
        code, visible = int(threads[own[0]]), own[shown[own]]
        thread = thread_of(visible, parents)
        if found := thread.blockers() | result.found.get(code, 0):
            result.found[code] = found
            if not is_beyond_repair[code]:
                whole = thread if len(visible) == len(own) else thread_of(own, repaired_parents)
                result.repairable += not whole.blockers_after_repair()
    return result


def _any_in_thread(selected: Mask, threads: Ints, count: int) -> Mask:
    return _mask(threads[selected], count)


def _mask(indexes: Ints, count: int) -> Mask:
    mask = np.zeros(count, bool)
    mask[indexes] = True
    return mask


def _parents(stats: pa.Table, threads: Ints, named: Ints, shown: Mask, is_linked: Mask) -> Ints:
    """Each shown row's parent, or -1. In a thread that names none, it is the message before."""
    parents = np.where(shown & (named >= 0) & shown[named], named, -1)
    if len(rows := np.flatnonzero(shown & ~is_linked)):
        keys = [key[rows] for key in reversed(message_order(stats, threads))]
        # The first key is the position, which the sort keeps anyway.
        rows = rows[np.lexsort([*(key for key in keys[1:] if key.min() < key.max()), threads[rows]])]
        parents[rows[1:]] = np.where(threads[rows[1:]] == threads[rows[:-1]], rows[:-1], -1)
    return parents


def _with_dead_parents(stats: pa.Table, threads: Ints, versions: Versions, dead: Mask) -> Ints:
    """The row of each row's parent, even if that is a dead letter, or -1."""
    parents, rows = versions.parents.copy(), np.flatnonzero(dead)
    loose = np.flatnonzero(versions.orphans | (dead & (parents < 0)))
    for own, wanted in _LINKS:
        if len(rows) and wanted in stats.column_names and stats[wanted].null_count < len(stats):
            row_of = dict(zip(_pairs(stats[own], threads, rows), rows.tolist(), strict=True))
            for row, pair in zip(loose.tolist(), _pairs(stats[wanted], threads, loose), strict=True):
                if pair[1] is not None and parents[row] < 0:
                    parents[row] = row_of.get(pair, -1)
    return parents


def _pairs(column: pa.ChunkedArray, threads: Ints, rows: Ints) -> Iterable[tuple[int, Any]]:
    return zip(threads[rows].tolist(), column.take(rows).to_pylist(), strict=True)


def _in_a_cycle(parents: Ints) -> Mask:
    """Marks at least one row of each cycle, which must have a parent that is not stored before its child."""
    if (parents < np.arange(len(parents))).all():
        return np.zeros(len(parents), bool)
    ancestors = np.append(parents, -1)
    rows = np.flatnonzero(ancestors >= 0)
    for _ in range(len(parents).bit_length()):
        ancestors[rows] = ancestors[ancestors[rows]]
        rows = rows[ancestors[rows] >= 0]
    return _mask(rows, len(parents))


def _has_unusual_trace(traces: pa.Array, threads: Ints, rows: Ints, parents: Ints) -> Mask:
    """Marks the rows that are not harmless after their parent, or that repeat a key of their thread."""
    lines = pc.split_pattern(traces.fill_null(""), "\n")
    starts, lines = lines.offsets.to_numpy(), lines.values
    codes, values = encode_column(lines)
    letters = np.append(codes[starts[:-1]], -1)
    pairs, distinct = encode_column(pa.array((letters[parents[rows]] + 1) * len(values) + letters[rows]))
    above, own = np.divmod(distinct.to_numpy(), max(len(values), 1))
    spelled = values.take(pa.array(above - 1, mask=above == 0)).to_pylist(), values.take(own).to_pylist()
    unusual = _mask(
        rows[~np.fromiter(map(_is_harmless, *spelled, strict=True), bool, len(own))[pairs]], len(traces)
    )

    # Only a key that occurs twice in the bucket can occur twice in a thread.
    is_key = ~_mask(starts[:-1], len(codes))
    if len(common := np.flatnonzero(is_key & (np.bincount(codes[is_key], minlength=len(values))[codes] > 1))):
        owners = np.searchsorted(starts, common, "right") - 1
        uses = threads[owners] * len(values) + codes[common]
        order = np.argsort(uses)
        unusual[owners[order[1:][np.diff(uses[order]) == 0]]] = True
    return unusual
