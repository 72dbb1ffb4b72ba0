"""Counts of rows, taken from the data itself so that retries cannot inflate them."""

from collections.abc import Iterable

from msgspec import Struct, field

OUTCOMES = ("converted", "unchanged", "folded", "dead_letters")
UNKNOWN_FORMAT = "unknown"
MAX_EXAMPLES = 5
MAX_ID_LENGTH = 200  # Of an id that is shown as an example.


def _add(counts: dict[str, int], key: str, count: int) -> None:
    counts[key] = counts.get(key, 0) + count
    if not counts[key]:
        del counts[key]


class Counts(Struct, omit_defaults=True):
    formats: dict[str, dict[str, int]] = field(default_factory=dict)  # By tag, then outcome.
    reasons: dict[str, int] = field(default_factory=dict)
    findings: dict[str, int] = field(default_factory=dict)
    examples: dict[str, list[str]] = field(default_factory=dict)  # Ids, by reason or finding.
    placeholders: int = 0

    def add_rows(self, tag: str, outcome: str, count: int) -> None:
        _add(self.formats.setdefault(tag, {}), outcome, count)
        if not self.formats[tag]:
            del self.formats[tag]

    def add_reason(self, reason: str, ids: Iterable[str | None], count: int = 1) -> None:
        _add(self.reasons, reason, count)
        self._add_examples(reason, ids)

    def add_finding(self, finding: str, ids: Iterable[str | None], count: int = 1) -> None:
        _add(self.findings, finding, count)
        self._add_examples(finding, ids)

    def _add_examples(self, code: str, ids: Iterable[str | None]) -> None:
        if len(known := self.examples.get(code, [])) < MAX_EXAMPLES:
            new = [row_id[:MAX_ID_LENGTH] for row_id in ids if row_id]
            if new:
                self.examples[code] = list(dict.fromkeys(known + new))[:MAX_EXAMPLES]

    def merge(self, other: Counts) -> None:
        for tag, outcomes in other.formats.items():
            for outcome, count in outcomes.items():
                self.add_rows(tag, outcome, count)
        for reason, count in other.reasons.items():
            self.add_reason(reason, other.examples.get(reason, ()), count)
        for finding, count in other.findings.items():
            self.add_finding(finding, other.examples.get(finding, ()), count)
        self.placeholders += other.placeholders

    def by_outcome(self) -> dict[str, int]:
        totals = {name: sum(by_tag.get(name, 0) for by_tag in self.formats.values()) for name in OUTCOMES}
        return {"read": sum(totals.values()), **totals}


def total(parts: Iterable[Counts]) -> Counts:
    result = Counts()
    for counts in parts:
        result.merge(counts)
    return result
