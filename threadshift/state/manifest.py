"""`manifest.json`, which is there only while it describes the folder exactly."""

from typing import Any

import msgspec
from msgspec import Struct, field

from threadshift.job import Settings
from threadshift.model.counts import Counts
from threadshift.model.errors import CheckError, UsageError
from threadshift.model.findings import Finding
from threadshift.model.own_json import dumps
from threadshift.state.failures import FailedInputsError, Failure
from threadshift.state.folder import MANIFEST, Folder, OutputFile
from threadshift.state.ledger import Header
from threadshift.state.upgrade import upgrade_manifest
from threadshift.telemetry.overview import Overview
from threadshift.telemetry.prices import Prices


class Manifest(Struct, kw_only=True):
    format_version: int
    settings: Settings
    prices: Prices
    max_dead_letter_rate: float = 0.01
    counts: dict[str, int]
    last_run: dict[str, int]  # The counts of the last run that read an export.
    judged: dict[str, int]  # The last rows that were new to the folder, which the exit status is about.
    formats: dict[str, dict[str, int]]
    reasons: dict[str, int]
    findings: dict[str, int]
    examples: dict[str, list[str]]
    usage: Overview
    inputs: list[dict[str, Any]]
    skipped_inputs: list[str]
    failed_inputs: list[Failure] = field(default_factory=list)
    superseded: list[str] = field(default_factory=list)
    files: list[OutputFile]

    def save(self, folder: Folder) -> None:
        folder.write_durably(MANIFEST, dumps(self, indent=True))

    def check_dead_letter_rate(self, limit: float) -> None:
        """The run's verdict. An input that it could not use comes before too many dead letters."""
        if self.failed_inputs:
            raise FailedInputsError(self.failed_inputs)
        is_all = self.judged.get("read") == self.counts["read"]
        check_dead_letter_rate(self.judged, limit, "" if is_all else " in the last run")


def judged_counts(counts: Counts) -> dict[str, int]:
    outcomes = counts.by_outcome()
    hidden = counts.findings.get(Finding.HIDDEN_PART, 0)
    return {"read": outcomes["read"], "dead_letters": outcomes["dead_letters"], "hidden_parts": hidden}


def check_dead_letter_rate(counts: dict[str, int], limit: float, scope: str = "") -> None:
    read, dead, hidden = (counts.get(name, 0) for name in ("read", "dead_letters", "hidden_parts"))
    if min(dead + hidden, read) > limit * read:
        found = (
            f"{dead:,} dead letters and {hidden:,} hidden parts in {read:,} rows{scope}"
            if hidden
            else f"{dead:,} of {read:,} rows{scope} are dead letters"
        )
        raise CheckError(f"{found}, more than --max-dead-letter-rate {limit:g} allows")


def find_manifest(folder: Folder) -> Manifest | None:
    if (data := folder.read_if_present(MANIFEST)) is None:
        return None
    with folder.decoding(MANIFEST):
        if msgspec.json.decode(data, type=Header).format_version == 1:
            return msgspec.convert(upgrade_manifest(msgspec.json.decode(data)), Manifest)
        return msgspec.json.decode(data, type=Manifest)


def load_manifest(folder: Folder) -> Manifest:
    manifest = find_manifest(folder)
    if manifest is None:
        raise UsageError(
            f"has no {MANIFEST}: it is not an output folder, or its last run did not finish", folder.root
        )
    return manifest
