"""Sums a bucket of threads again from the written messages, to compare with `threads/` and `usage/`."""

import io
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from threadshift.files.parquet_form import open_parquet
from threadshift.files.text import named_errors
from threadshift.formats import HUB
from threadshift.model.errors import JobError
from threadshift.model.rawjson import decode
from threadshift.state.folder import Folder
from threadshift.state.manifest import Manifest
from threadshift.state.sinks import as_stored
from threadshift.telemetry.buckets import Bucket, SavedStats, load
from threadshift.telemetry.groups import Ints, Mask, sum_over_ancestors
from threadshift.telemetry.json_lines import json_lines
from threadshift.telemetry.threads import Threads
from threadshift.verify.evidence import MAX_LISTED, Evidence, Fault, Remark

Record = dict[str, Any]

_THREADS_FILE = re.compile(r"threads/part-[0-9]+-of-([0-9]+)\.")
_PRICED = ("cost_usd", "unpriced_tokens")  # List prices change from one day to the next.
# Telemetry describes the `ai-sdk/v6` form. The other targets do not store all that these are read from.
_HUB_ONLY = (
    "steps", "status", "frontend_tool_calls", "mcp_tool_calls", "failed_tool_calls", "sampling_calls",
    "models", "tools", "blockers", "blocked_providers",
)  # fmt: skip


def bucket_count(manifest: Manifest) -> int:
    return max(
        (int(match[1]) for file in manifest.files if (match := _THREADS_FILE.match(file.path))), default=1
    )


def check_bucket(folder: Folder, manifest: Manifest, bucket: Bucket, saved: Iterable[SavedStats]) -> Evidence:
    evidence, settings = Evidence(), manifest.settings
    threads = Threads(load(saved, bucket), manifest.prices, settings.has_placeholders, settings.group_by)
    versions = threads.versions
    hidden = versions.messages & (sum_over_ancestors(versions.parents, versions.orphans.astype(float)) > 0)
    _list_rows(threads.stats, versions.repeats, Remark.REPEATED_ID, evidence)
    _list_rows(threads.stats, hidden, Remark.HIDDEN_MESSAGE, evidence)
    _list_rows(threads.stats, versions.messages & _on_cycles(versions.parents), Remark.PARENT_CYCLE, evidence)

    tables = {"threads": threads.table()} | ({"usage": threads.usage()} if settings.usage else {})
    evidence.usage = {column: float(np.nansum(counts)) for column, counts in threads.tokens.items()}
    evidence.usage["threads"] = len(tables["threads"])
    evidence.usage["assistant_messages"] = len(threads.answers)
    evidence.usage["blocked_threads"] = threads.blockers.summary(threads.names).threads
    listed = {file.path for file in manifest.files}
    for kind, table in tables.items():
        name = f"{kind}/part-{bucket.index:05}-of-{bucket.count:05}.{settings.output_format}"
        if name not in listed or folder.stat(name):  # The check of the folder's files reports a missing one.
            _check_table(folder, name if name in listed else None, kind, table, manifest, evidence)
    return evidence


def _on_cycles(parents: Ints) -> Mask:
    """Far enough above any row there is either nothing, or a row that is its own ancestor."""
    above = np.append(parents, -1)
    for _ in range(len(parents).bit_length()):
        if (above := above[above]).max() < 0:
            break
    return np.bincount(above[above >= 0], minlength=len(parents)) > 0


def _list_rows(stats: pa.Table, selected: Mask, remark: Remark, evidence: Evidence) -> None:
    rows = np.flatnonzero(selected)
    for row in stats.select(["thread_id", "id"]).take(rows[:MAX_LISTED]).to_pylist():
        evidence.add(remark, row["thread_id"], row["id"])
    if len(rows):
        evidence.cases(remark).count = len(rows)


def _check_table(
    folder: Folder, name: str | None, kind: str, table: pa.Table, manifest: Manifest, evidence: Evidence
) -> None:
    expected = _lines(as_stored(table, manifest.settings.output_format).to_batches())
    try:
        stored = _stored_lines(folder, name) if name else b""
        if stored != expected:
            _compare(Counter(io.BytesIO(expected)), Counter(io.BytesIO(stored)), kind, manifest, evidence)
    except JobError, ValueError, TypeError, KeyError:
        evidence.add(Fault.CHANGED_FILE, name, None, f"it does not hold the rows of {kind}/")


def _lines(batches: Iterable[pa.RecordBatch]) -> bytes:
    return b"".join(map(json_lines, batches))


def _stored_lines(folder: Folder, name: str) -> bytes:
    if not name.endswith(".parquet"):
        return folder.read(name)
    with named_errors(name), open_parquet(folder.path(name)) as file:
        return _lines(file.iter_batches())


def _compare(
    expected: Counter[bytes], stored: Counter[bytes], kind: str, manifest: Manifest, evidence: Evidence
) -> None:
    def key(row: Record) -> tuple[str, str | None]:
        return row["thread_id"], row["id"] if kind == "usage" else None

    ignored = _PRICED if manifest.settings.to == HUB else _PRICED + _HUB_ONLY
    wanted = {key(row): row for row in map(decode, expected - stored)}
    for row in map(decode, (stored - expected).elements()):
        if (right := wanted.pop(key(row), None)) is None:
            evidence.add(Fault.WRONG_TOTAL, *key(row), f"{kind}/ has a row too many for it")
        elif wrong := _differences(row, right, ignored, manifest.format_version == 1):
            evidence.add(Fault.WRONG_TOTAL, *key(row), ", ".join(wrong) + " in usage/" * (kind == "usage"))
    for missing in wanted:
        evidence.add(Fault.WRONG_TOTAL, *missing, f"it has no row in {kind}/")


def _differences(row: Record, right: Record, ignored: tuple[str, ...], is_old: bool) -> list[str]:
    """The names of the columns that differ. A row of format version 1 has fewer."""

    def differs(name: str) -> bool:
        own, other = row.get(name), right.get(name)
        if name == "models" and own and other and len(own) == len(other):
            return any(_differences(*pair, ignored, is_old) for pair in zip(own, other, strict=True))
        return own != other

    return [name for name in (row if is_old else row | right) if name not in ignored and differs(name)]
