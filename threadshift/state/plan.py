"""Works out what is left to do in a folder, and begins the run."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct, field
from msgspec.structs import replace

from threadshift.files.listing import Listing, list_inputs
from threadshift.files.probe import probe
from threadshift.files.source import InputFile
from threadshift.files.storage import FileInfo, is_remote
from threadshift.job import Job
from threadshift.model.errors import JobError
from threadshift.model.own_json import dumps
from threadshift.state import documents
from threadshift.state.failures import load_failures
from threadshift.state.folder import FAILURES, MANIFEST, PLAN, RECEIPTS, REPORT, SCRATCH, Folder
from threadshift.state.identity import is_untouched, stamp
from threadshift.state.ledger import LEDGER, Entry, Ledger, Receipt, load_ledger, load_owners, load_pending
from threadshift.state.lock import Lease, this_boot
from threadshift.state.matching import Matcher, Todo, without_links
from threadshift.state.message_keys import KeyReader, linked
from threadshift.state.refusals import check_settings, check_unclaimed
from threadshift.state.vouched import VOUCHED


class Plan(Struct, kw_only=True):
    ledger: Ledger  # With the moves and copies that were found.
    ledger_file: FileInfo | None  # As it was when the plan was made.
    todo: list[Todo]
    finished: list[Entry] = field(default_factory=list)  # What earlier runs have done of `todo`.
    groups: list[list[str]] = field(default_factory=list)  # Ids of entries whose rows fold into each other.
    lost: list[str] = field(default_factory=list)  # Ids of entries whose output is damaged.
    has_known_inputs: bool = False  # Whether any listed file is migrated already.
    changes_ledger: bool = False
    owes_verdict: bool = False  # Whether the last run stopped between its ledger and its manifest.

    @property
    def files(self) -> list[InputFile]:
        return [item.file for item in self.todo]

    def changing_ids(self) -> set[str]:
        """The ids of the entries that `todo` may replace."""
        return {entry_id for item in self.todo for entry_id in (*item.continues, *item.follows)}


class _Begun(Struct):
    owner: str
    boot: str


class _SavedPlan(_Begun):
    plan: Plan


def stored_ledger(job: Job) -> tuple[Ledger | None, FileInfo | None]:
    """The ledger that a job builds on, and its file."""
    folder = Folder(job.output)
    file = folder.stat(LEDGER)
    return (load_ledger(folder) if file and not job.overwrite else None), file


def list_ready(job: Job, ledger: Ledger | None) -> Listing:
    """The inputs, without those that are not complete, such as dead letters of an interrupted run."""
    listing, folder = list_inputs(job.inputs, job.output, job.only is not None), Folder(job.output)
    recorded = {folder.path(file.path) for file in ledger.files()} if ledger else set()
    files = [
        file
        for file in listing.files
        if (job.only is None or (file.path, file.version) in job.only)
        and (file.path in recorded or not folder.wrote(file.path))
    ]
    return replace(listing, files=without_links(files))


def check_folder(job: Job, stored: tuple[Ledger | None, FileInfo | None]) -> None:
    ledger, ledger_file = stored
    if ledger_file is None:
        check_unclaimed(job, Folder(job.output))
    elif ledger and ledger.entries:
        check_settings(job, ledger.settings)


def make_plan(
    job: Job,
    stored: tuple[Ledger | None, FileInfo | None],
    listing: Listing,
    keep_alive: Callable[[], None] = lambda: None,
) -> Plan:
    """Compares the listed inputs with the ledger and the output. Changes nothing in the folder."""
    folder, (ledger, ledger_file) = Folder(job.output), stored
    check_folder(job, stored)
    begun = _last_begun(folder)
    # After a power cut, a receipt may have reached the disk without the files that it vouches for.
    pending = load_pending(folder) if ledger and begun and begun.boot == _boot(job) else []
    if ledger and pending:
        check_settings(job, ledger.settings)
    if not (ledger and (ledger.entries or pending)):
        ledger = Ledger(job.settings, forgotten=_forgotten(folder), owners=load_owners(folder))
    ledger.settings = replace(ledger.settings, usage=job.settings.usage)  # It is summed from the stats.
    ledger.skipped = listing.skipped
    present = documents.sizes_once_moved(folder) if ledger.entries or pending else {}

    matcher = Matcher(ledger.entries, keep_alive)
    plan = Plan(
        ledger=ledger, ledger_file=ledger_file, todo=matcher.match([f for f in listing.files if f.size])
    )
    plan.has_known_inputs, plan.changes_ledger = bool(matcher.found), matcher.changed_ledger
    plan.owes_verdict = begun is not None and begun.owner in ledger.owners
    _add_redone(job, plan, matcher.found, present)
    _add_partners(plan, KeyReader(folder, keep_alive))
    plan.todo.sort(key=lambda item: item.file.path)
    plan.finished = _carried_over(job, plan) + _resumed(job, plan, pending, present)
    return plan


def _last_begun(folder: Folder) -> _Begun | None:
    with suppress(JobError):  # It is not synced, so a power cut may have damaged it.
        return folder.load(PLAN, _Begun)
    return None


def _boot(job: Job) -> str:
    return "" if is_remote(job.output) else this_boot()


def _forgotten(folder: Folder) -> frozenset[str]:
    """The ids of forgotten threads. They outlast --overwrite, or it would bring their text back."""
    with suppress(JobError):
        if ledger := load_ledger(folder):
            return ledger.forgotten
    return frozenset()


def _was_read_as_asked(entry: Entry, job: Job) -> bool:
    """--backslashes corrects a wrong guess about a file, so it must have that file read again."""
    layout = entry.source.layout
    if job.backslashes == "auto" or layout.form not in ("lines", "document") or layout.dead_letters:
        return True
    return layout.doubled_backslashes == (job.backslashes == "doubled")


def damaged_file(receipts: list[Receipt], present: dict[str, int]) -> str | None:
    for receipt in receipts:
        for file in receipt.files.values():
            if not file.is_intact(present.get(file.path)):
                return file.path
        if receipt.stats not in present:
            return receipt.stats
    return None


def _add_redone(job: Job, plan: Plan, found: dict[str, InputFile], present: dict[str, int]) -> None:
    """An input whose output was removed or altered is converted again, if it is still there."""
    continued = {entry_id for item in plan.todo for entry_id in item.continues}
    for entry in plan.ledger.entries:
        if damaged := damaged_file(entry.receipts, present):
            plan.lost.append(entry.id)
            if entry.id not in found and entry.id not in continued:
                advice = (
                    "its input is not part of this run; restore the file, or start again with --overwrite"
                )
                raise JobError(f"is missing or altered, and {advice}", f"{job.output}/{damaged}")
        if (
            entry.id in found
            and entry.id not in continued
            and (damaged or not _was_read_as_asked(entry, job))
        ):
            plan.todo.append(Todo(entry.source.file, continues=[entry.id]))


def _add_partners(plan: Plan, keys: KeyReader) -> None:
    """Files whose rows fold into each other are converted together, named in the command or not."""
    changing = plan.changing_ids()
    paths = {item.file.path for item in plan.todo}
    by_run = defaultdict(list)
    for entry in plan.ledger.entries:
        by_run[entry.source.run].append(entry)
    for entries in by_run.values():
        if not any(entry.id in changing and entry.is_grouped for entry in entries):
            continue
        # Without its stats, nothing tells which threads an entry shares.
        is_lost = not set(plan.lost).isdisjoint(entry.id for entry in entries)
        groups = [[entry for entry in entries if entry.is_grouped]] if is_lost else linked(entries, keys)
        for group in groups:
            partners = [entry for entry in group if entry.id not in changing]
            if len(partners) < len(group):
                plan.groups.append([entry.id for entry in group])
                if all(is_untouched(e.source.file) and e.source.file.path not in paths for e in partners):
                    plan.todo += [Todo(entry.source.file, continues=[entry.id]) for entry in partners]


def _carried_over(job: Job, plan: Plan) -> list[Entry]:
    """A file that has grown keeps the output of all its earlier segments but the last."""
    entries, carried = {entry.id: entry for entry in plan.ledger.entries}, []
    for item in plan.todo:
        old = entries[item.continues[0]] if item.continues else None
        if old is None or old.id in plan.lost or old.is_grouped or old.is_replay:
            continue
        whole = [receipt for receipt in old.receipts if receipt.segment < old.receipts[-1].segment]
        if whole and len(old.spans) > 1 and item.file.size > old.source.file.size:
            with suppress(JobError):  # The run reports it.
                probed = probe(
                    item.file, job.settings.input_options, job.backslashes, job.sizes, plan.ledger.run + 1
                )
                new = probed and probed.source
                if new and replace(new, file=old.source.file, run=old.source.run) == old.source:
                    carried.append(Entry(new, whole))
    return carried


def _resumed(job: Job, plan: Plan, pending: list[Entry], present: dict[str, int]) -> list[Entry]:
    failed = {failure.path for failure in load_failures(Folder(job.output))} if pending else set()
    wanted = {stamp(file) for file in plan.files if file.path not in failed}
    return [
        entry
        for entry in pending
        if (entry.source.run, entry.source.sizes) == (plan.ledger.run + 1, job.sizes)
        and stamp(entry.source.file) in wanted
        and _was_read_as_asked(entry, job)
        and not damaged_file(entry.receipts, present)
    ]


def begin(job: Job, plan: Plan | None = None) -> Plan:
    """Takes the folder and saves the run's plan. A repeat changes nothing, and returns the same plan."""
    folder, lease = Folder(job.output), Lease(job)
    begun = _last_begun(folder)
    if begun and begun.owner == job.owner and (saved := folder.load(PLAN, _SavedPlan)):
        lease.renew()
        return saved.plan
    if job.owner in load_owners(folder):
        raise JobError("this run has already ended", job.output)
    lease.acquire()
    if plan is None or plan.ledger_file != folder.stat(LEDGER):
        stored = stored_ledger(job)
        plan = make_plan(job, stored, list_ready(job, stored[0]), lease.keep_alive)

    # Both describe the folder as it was. A report in a folder that has no ledger is not ours.
    folder.delete_all((MANIFEST, REPORT) if plan.ledger_file else (MANIFEST,))
    folder.delete_all(folder.our_state(SCRATCH))  # It may be what filled the disk.
    documents.finish_moves(folder, lease.keep_alive)
    if not (begun and begun.boot == _boot(job)):
        folder.delete_all((*folder.our_state(RECEIPTS), *folder.our_state(FAILURES)))
    if not (plan.ledger.entries or plan.finished):
        _empty(folder, plan.ledger)
    folder.write(PLAN, dumps(_SavedPlan(job.owner, _boot(job), plan)))
    return plan


def _empty(folder: Folder, ledger: Ledger) -> None:
    # Receipts go first, or a crash would leave them to be resumed under the new settings.
    folder.delete_all(folder.our_state(RECEIPTS))
    with suppress(JobError):  # Only the old ledger tells which documents are ours.
        old = load_ledger(folder)
        folder.delete_all(r.files["messages"].path for r in (old.receipts() if old else ()) if r.document)
    ledger.save(folder)
    folder.delete_all((*folder.our_state(), *dict(folder.our_files()), *folder.letters_set_aside(), VOUCHED))
