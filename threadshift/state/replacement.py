"""Decides which earlier entries a run's entries replace, and which of their rows are new."""

from collections import Counter

from msgspec import Struct, field

from threadshift.files.storage import FileInfo
from threadshift.model.counts import total
from threadshift.state.folder import Folder
from threadshift.state.identity import stamp
from threadshift.state.ledger import Entry, Receipt
from threadshift.state.manifest import judged_counts
from threadshift.state.message_keys import KeyReader
from threadshift.state.plan import Plan


class Replacement(Struct):
    by: dict[str, str] = field(default_factory=dict)  # From an earlier entry's id to a new one's.
    earlier: dict[str, list[Entry]] = field(default_factory=dict)  # By a new entry's id, replaced or not.
    unmatched: set[str] = field(default_factory=set)  # Replaced entries with letters that nothing stands for.
    judged: Counter[str] = field(default_factory=Counter)


def compare(plan: Plan, old: list[Entry], new: list[Entry], folder: Folder, keys: KeyReader) -> Replacement:
    result, by_id = Replacement(), {entry.id: entry for entry in old}
    todo = {item.file.path: item for item in plan.todo}
    for entry in new:
        item = todo[entry.source.file.path]
        earlier = result.earlier[entry.id] = [by_id[old_id] for old_id in (*item.continues, *item.follows)]
        written = [receipt for receipt in entry.receipts if receipt.run == entry.source.run]
        counts = judged_counts(total(receipt.counts for receipt in written))
        if earlier:
            after = keys.of(entry.receipts if item.follows else written)
            result.by |= dict.fromkeys(item.continues, entry.id)
            for before in map(by_id.__getitem__, item.follows):
                if not _holds_the_only_letters(before) and after.holds_all(known := keys.of(before.receipts)):
                    result.by[before.id] = entry.id
                    if after.lacks_letters(known):
                        result.unmatched.add(before.id)
            if not entry.is_replay:
                counts = _new_rows(entry, written, earlier, counts["hidden_parts"], keys)
        result.judged.update(counts)
    _keep_groups_whole(plan, by_id, {entry.id: entry for entry in new}, result, folder)
    return result


def _holds_the_only_letters(entry: Entry) -> bool:
    """A replay's letters are the only record of rows that failed again."""
    return entry.is_replay and any("dead_letters" in receipt.files for receipt in entry.receipts)


def _new_rows(
    entry: Entry, written: list[Receipt], earlier: list[Entry], hidden_parts: int, keys: KeyReader
) -> dict[str, int]:
    carried = {(receipt.stats, receipt.stats_part) for receipt in entry.receipts}
    before = [r for old in earlier for r in old.receipts if (r.stats, r.stats_part) not in carried]
    live, dead = keys.of(written).count_new(keys.of(before))
    hidden_before = judged_counts(total(receipt.counts for receipt in before))["hidden_parts"]
    return {"read": live + dead, "dead_letters": dead, "hidden_parts": max(0, hidden_parts - hidden_before)}


def _keep_groups_whole(
    plan: Plan, old: dict[str, Entry], new: dict[str, Entry], result: Replacement, folder: Folder
) -> None:
    """An entry may hold rows that were folded in from one that stays. Then it stays too."""
    for group in plan.groups:
        if not result.by.keys() >= set(group):
            for old_id in result.by.keys() & set(group) - set(plan.lost):
                if not _extends_output(new[result.by[old_id]], old[old_id], folder):
                    del result.by[old_id]
                    result.unmatched.discard(old_id)


def _extends_output(new: Entry, old: Entry, folder: Folder) -> bool:
    """Whether each of the old files of messages and folded rows is the start of a new one."""
    by_position = {receipt.position: receipt for receipt in new.receipts}
    for receipt in old.receipts:
        for kind in receipt.files.keys() & {"messages", "folded"}:
            later = by_position.get(receipt.position)
            if not (later and kind in later.files):
                return False
            if not folder.read(later.files[kind].path).startswith(folder.read(receipt.files[kind].path)):
                return False
    return True


def without_copies(plan: Plan, old: list[Entry], new: list[Entry], keys: KeyReader) -> list[Entry]:
    """Drops an entry whose file equals another's and gave the same messages, and notes it as a copy."""

    def content(entry: Entry) -> object:
        return entry.spans, entry.source.layout, entry.source.file.partitions, entry.document

    changing = plan.changing_ids()
    with_earlier = {item.file.path for item in plan.todo if item.continues}
    sizes = {entry.source.file.size for entry in new}
    first = {content(e): e for e in old if e.source.file.size in sizes and e.id not in changing}
    distinct = []
    for entry in new:
        original = first.setdefault(content(entry), entry) if entry.spans and not entry.is_replay else entry
        if (
            original is not entry
            and entry.source.file.path not in with_earlier
            and keys.of(original.receipts).holds_all(keys.of(entry.receipts))
        ):
            original.copies = [*original.copies, FileInfo(*stamp(entry.source.file))]
        else:
            distinct.append(entry)
    return distinct
