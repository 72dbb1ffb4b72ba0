"""Brings the ledger and the manifest of an earlier format version up to date, as they are read."""

from typing import Any

from threadshift.state.folder import entry_id

Json = dict[str, Any]

_RECEIPT_KEYS = {"tally": "counts", "facts": "stats", "facts_part": "stats_part"}


def upgrade_ledger(ledger: Json) -> Json:
    """Upgrades a ledger of version 1, which had no checksums, no keys for dead letters, and one shape."""
    entries = [_entry(entry) for entry in ledger["entries"]]
    exports = [entry for entry in entries if not entry["source"]["layout"].get("dead_letters")]
    last_run = [entry for entry in exports if entry["source"]["run"] == exports[-1]["source"]["run"]]
    return ledger | {
        "format_version": 2,
        "settings": _with_input_options(ledger["settings"]) | {"shape": "rows"},
        "entries": entries,
        "last_version_1_run": ledger["run"],
        "judged": _judged(last_run),
    }


def upgrade_manifest(manifest: Json) -> Json:
    return manifest | {"settings": manifest["settings"] | {"shape": "rows"}, "judged": manifest["last_run"]}


def _with_input_options(record: Json) -> Json:
    return record | {"input_options": record["reading"]}


def _entry(entry: Json) -> Json:
    source = _with_input_options(entry["source"])
    receipts = [
        {_RECEIPT_KEYS.get(key, key): value for key, value in receipt.items()} | {"run": source["run"]}
        for receipt in entry["receipts"]
    ]
    return {"id": entry_id(source["run"], source["file"]["path"]), "source": source, "receipts": receipts}


def _judged(entries: list[Json]) -> dict[str, int]:
    outcomes = [
        by_outcome
        for entry in entries
        for receipt in entry["receipts"]
        for by_outcome in receipt["counts"].get("formats", {}).values()
    ]
    return {
        "read": sum(sum(by_outcome.values()) for by_outcome in outcomes),
        "dead_letters": sum(by_outcome.get("dead_letters", 0) for by_outcome in outcomes),
    }
