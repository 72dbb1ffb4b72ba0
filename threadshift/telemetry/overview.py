"""Usage over all threads, small enough for the manifest: by day, model, tool and group, and the heaviest."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct, field

from threadshift.model.counts import MAX_EXAMPLES, Counts
from threadshift.model.findings import Finding
from threadshift.tables.arrow_json import json_values
from threadshift.telemetry.blockers import Blocked, total_blocked
from threadshift.telemetry.groups import Floats, encode_sorted, floats, optional, sums
from threadshift.telemetry.spending import TOKEN_COLUMNS
from threadshift.telemetry.threads import Threads, amount_column

Record = dict[str, Any]

OTHER, OTHER_UNPRICED = "(other)", "(other, no price)"
_MAX_NAMES = 200
_MAX_NAME_LENGTH = 200
_HEAVIEST = 20
_HEAVY_COLUMNS = [
    "thread_id", "messages", "tool_calls", "input_tokens", "output_tokens", "total_tokens", "cost_usd",
    "unpriced_tokens", "models",
]  # fmt: skip


class Overview(Struct):
    """The manifest's `usage`. A field that format version 1 lacks has a default."""

    threads: int = 0
    tokens: Record = field(default_factory=dict)
    by_day: list[Record] = field(default_factory=list)
    by_model: list[Record] = field(default_factory=list)
    by_tool: list[Record] = field(default_factory=list)
    heaviest_threads: list[Record] = field(default_factory=list)
    by_group: dict[str, list[Record]] = field(default_factory=dict)
    cost_usd: float | None = None
    unpriced_tokens: float = 0
    assistant_messages: int = 0
    messages_with_usage: int = 0
    messages_with_price: int = 0
    blocked: Blocked | None = None


class BucketSums(Struct):
    """One bucket's part of the overview. Its tables are whole, since only `combine` knows the largest."""

    threads: int
    by_day: pa.Table
    by_model: pa.Table
    by_tool: pa.Table
    by_group: dict[str, pa.Table]
    heaviest_threads: list[Record]
    assistant_messages: int
    messages_with_usage: int
    messages_with_price: int
    blocked: Blocked


def token_weight(record: Record) -> float:
    total = record.get("total_tokens")
    return float((record["input_tokens"] or 0) + (record["output_tokens"] or 0) if total is None else total)


def _sum_by(key: str, names: pa.Array | pa.ChunkedArray, columns: dict[str, Floats]) -> pa.Table:
    """A row for each name, in their order."""
    groups, distinct = encode_sorted(names)
    totals = {name: optional(sums(groups, values, len(distinct))) for name, values in columns.items()}
    return pa.table({key: distinct, **totals}).filter(np.bincount(groups, minlength=len(distinct)) > 0)


def overview(threads: Threads, table: pa.Table) -> BucketSums:
    """One bucket's sums. `table` is `threads.table()`."""
    models, tools = (table[name].combine_chunks().flatten() for name in ("models", "tools"))
    times = threads.stats["created_at"].take(threads.answers).combine_chunks().view(pa.timestamp("us"))
    amounts = threads.amounts | {"assistant_messages": np.ones(len(threads.answers))}
    weight = np.nan_to_num(floats(table["total_tokens"]))
    heaviest = table.select(_HEAVY_COLUMNS).take(np.argsort(-weight, kind="stable")[:_HEAVIEST])
    has_usage = ~np.isnan(list(threads.tokens.values())).all(axis=0)
    has_price = has_usage & ~np.isnan(amounts["cost_usd"]) & (amounts["unpriced_tokens"] == 0)
    by_model = {name: floats(models.field(name)) for name in (*TOKEN_COLUMNS, "cost_usd")}
    by_tool = {name: floats(tools.field(name)) for name in ("calls", "failures")}
    return BucketSums(
        threads=len(table),
        by_day=_sum_by("day", times.cast(pa.date32()), amounts),
        by_model=_sum_by("model_id", models.field("model_id"), by_model),
        by_tool=_sum_by("name", tools.field("name"), by_tool),
        by_group={name: _sum_by("value", threads.answer_groups(name), amounts) for name in threads.group_by},
        heaviest_threads=_records(heaviest),
        assistant_messages=len(threads.answers),
        messages_with_usage=int(has_usage.sum()),
        messages_with_price=int(has_price.sum()),
        blocked=threads.blockers.summary(threads.names),
    )


def thread_findings(threads: Threads) -> Counts:
    counts, versions = Counts(), threads.versions
    invalid = threads.stats["invalid_count"].fill_null(False).to_numpy()
    for finding, rows in (
        (Finding.DUPLICATE_ID, versions.repeats),
        (Finding.MISSING_PARENT, versions.orphans),
        (Finding.INVALID_TOKEN_COUNT, versions.messages & invalid),
    ):
        ids = threads.stats["id"].filter(rows)
        examples = ids.take(pc.bottom_k_unstable(ids, MAX_EXAMPLES)).to_pylist() if len(ids) else []
        counts.add_finding(finding, examples, int(rows.sum()))
    return counts


def _records(table: pa.Table) -> list[Record]:
    return json_values(table.to_struct_array().combine_chunks()) if len(table) else []


def _merged(table: pa.Table, names: Any = None) -> pa.Table:
    """Sums the rows that have the same first column, or the same one of `names`."""
    key, *amounts = table.column_names
    return _sum_by(key, table[key] if names is None else names, {n: floats(table[n]) for n in amounts})


def _amount_records(table: pa.Table) -> list[Record]:
    key, *amounts = table.column_names
    return _records(pa.table({key: table[key]} | {n: amount_column(n, floats(table[n])) for n in amounts}))


def _largest(tables: list[pa.Table], *weights: str) -> list[Record]:
    """The largest by `weights`, and then the sum of the rest."""
    table = pa.concat_tables(tables)
    table = _merged(table, pc.utf8_slice_codeunits(table.column(0), 0, _MAX_NAME_LENGTH))
    ranked = table.sort_by([(name, "descending") for name in weights])
    rest = ranked[_MAX_NAMES:]
    unpriced = rest["cost_usd"].is_null() if "cost_usd" in rest.column_names else [False] * len(rest)
    others = _merged(rest, pa.array([OTHER, OTHER_UNPRICED]).take(np.array(unpriced, np.int64)))
    return _amount_records(ranked[:_MAX_NAMES]) + _amount_records(others)


def combine(parts: list[BucketSums]) -> Overview:
    """`parts` holds every bucket's sums. Even a job with no rows has one bucket."""
    by_day = _merged(pa.concat_tables(part.by_day for part in parts))
    overall = next(iter(_amount_records(_merged(by_day, pa.nulls(len(by_day), "date32")))), {})
    heaviest = [row for part in parts for row in part.heaviest_threads]
    return Overview(
        threads=sum(part.threads for part in parts),
        tokens={name: overall.get(name) for name in TOKEN_COLUMNS},
        by_day=sorted(_amount_records(by_day), key=lambda record: record["day"] or ""),
        by_model=_largest([part.by_model for part in parts], "total_tokens"),
        by_tool=_largest([part.by_tool for part in parts], "calls"),
        heaviest_threads=sorted(heaviest, key=lambda row: (-token_weight(row), row["thread_id"]))[:_HEAVIEST],
        by_group={
            name: _largest([part.by_group[name] for part in parts], "cost_usd", "total_tokens")
            for name in parts[0].by_group
        },
        cost_usd=overall.get("cost_usd"),
        unpriced_tokens=overall.get("unpriced_tokens", 0),
        assistant_messages=sum(part.assistant_messages for part in parts),
        messages_with_usage=sum(part.messages_with_usage for part in parts),
        messages_with_price=sum(part.messages_with_price for part in parts),
        blocked=total_blocked(part.blocked for part in parts),
    )
