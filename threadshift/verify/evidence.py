"""What `verify` found: faults, which fail it, and remarks, which do not."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct, field

from threadshift.model.counts import MAX_ID_LENGTH

MAX_LISTED = 1000


class Fault(StrEnum):
    MISSING_FILE = "missing_file"
    CHANGED_FILE = "changed_file"
    UNLISTED_FILE = "unlisted_file"
    UNCHECKED_INPUT = "unchecked_input"
    MISSING_ROW = "missing_row"
    EXTRA_ROW = "extra_row"
    OUT_OF_ORDER = "out_of_order"
    CHANGED_COLUMN = "changed_column"
    INVALID_MESSAGE = "invalid_message"
    CHANGED_MEANING = "changed_meaning"
    CHANGED_ROW = "changed_row"
    NEW_CYCLE = "new_cycle"
    LOST_VALUE = "lost_value"
    CHANGED_LETTER = "changed_letter"
    WRONG_TOTAL = "wrong_total"
    WRONG_COUNT = "wrong_count"


class Remark(StrEnum):
    REPEATED_ID = "repeated_id"
    HIDDEN_MESSAGE = "hidden_message"
    HIDDEN_PART = "hidden_part"
    PARENT_CYCLE = "parent_cycle"
    EDITED_LETTER = "edited_letter"
    ACCEPTED_INPUT = "accepted_input"


class Case(Struct, frozen=True, order=True):
    where: str  # A file or a thread.
    id: str
    detail: str


class Cases(Struct):
    count: int = 0
    listed: list[Case] = field(default_factory=list)


class Evidence(Struct):
    rows: dict[str, int] = field(default_factory=dict)  # As counted again, by where they ended up.
    usage: dict[str, float] = field(default_factory=dict)  # Threads and tokens, as summed again.
    faults: dict[str, Cases] = field(default_factory=dict)
    remarks: dict[str, Cases] = field(default_factory=dict)
    unchanged: int = 0  # Messages that were in the target format, and are the same afterwards.
    unchecked: set[str] = field(default_factory=set)  # Inputs that could not be found.
    # By output file.
    checksums: dict[str, str] = field(default_factory=dict)
    hidden: dict[str, int] = field(default_factory=dict)
    unread: set[str] = field(default_factory=set)  # Files that were only held to their checksums.

    def cases(self, kind: Fault | Remark) -> Cases:
        return (self.faults if isinstance(kind, Fault) else self.remarks).setdefault(kind.value, Cases())

    def add(
        self, kind: Fault | Remark, where: str | None, row_id: str | None = None, detail: str = ""
    ) -> None:
        cases = self.cases(kind)
        cases.count += 1
        if len(cases.listed) < MAX_LISTED:
            cases.listed.append(Case(where or "", (row_id or "")[:MAX_ID_LENGTH], detail))

    def add_hidden(self, parts: int, where: str, row_id: str | None) -> None:
        if parts:
            self.add(Remark.HIDDEN_PART, where, row_id, f"{parts:,} no longer visible")
            self.cases(Remark.HIDDEN_PART).count += parts - 1
            self.hidden[where] = self.hidden.get(where, 0) + parts

    def count(self, outcome: str, rows: int) -> None:
        self.rows[outcome] = self.rows.get(outcome, 0) + rows


def merge(parts: Iterable[Evidence]) -> Evidence:
    merged, rows, hidden = Evidence(), Counter[str](), Counter[str]()
    for part in parts:
        rows.update(part.rows)
        hidden.update(part.hidden)
        merged.unchanged += part.unchanged
        merged.unchecked |= part.unchecked
        merged.checksums |= part.checksums
        merged.unread |= part.unread
        for name, count in part.usage.items():
            merged.usage[name] = merged.usage.get(name, 0) + count
        for own, others in ((merged.faults, part.faults), (merged.remarks, part.remarks)):
            for kind, cases in others.items():
                known = own.get(kind, Cases())
                own[kind] = Cases(known.count + cases.count, sorted(known.listed + cases.listed)[:MAX_LISTED])
    merged.rows, merged.hidden = dict(sorted(rows.items())), dict(hidden)
    return merged
