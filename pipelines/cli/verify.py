"""`threadshift verify`: runs the check, and prints its evidence."""

import argparse
import tempfile
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pipelines.cli import display
from pipelines.runners.flags import Runner, choose_runner
from pipelines.runners.start_up import import_beam
from threadshift.files.listing import list_inputs
from threadshift.files.storage import normalise
from threadshift.job import new_owner
from threadshift.model.errors import CheckError, JobError, UsageError
from threadshift.state.folder import Folder
from threadshift.state.ledger import LEDGER
from threadshift.state.manifest import Manifest, check_dead_letter_rate, load_manifest
from threadshift.verify.evidence import Cases, Fault, Remark
from threadshift.verify.outcome import Outcome

if TYPE_CHECKING:
    from transforms.verify import Check

_SHOWN = 10


def run(options: argparse.Namespace) -> None:
    runner, folder = choose_runner(options.beam_flags, options.workers), Folder(normalise(options.folder))
    manifest = load_manifest(folder)
    if not folder.stat(LEDGER):
        raise UsageError(
            f"has no {LEDGER}, which says where each input went; copy the whole folder", folder.root
        )
    places = list(map(normalise, options.inputs))
    candidates = tuple(list_inputs(places, folder.root).files) if places else ()
    if not runner.name:
        import_beam()
    from transforms.verify import Check

    check = Check(
        folder=folder.root,
        result_folder=folder.root,
        owner=new_owner(),
        readers=4,
        candidates=candidates,
        accept_unchecked=options.accept_unchecked,
        again=options.all,
    )
    start = partial(_submit, runner) if runner.name else partial(_run_locally, runner, manifest)
    outcome = start(check)
    if (
        outcome
        and outcome.rows.get("vouched")
        and outcome.faults.keys() - {Fault.UNCHECKED_INPUT}
        and not options.all
    ):
        # The inputs name the rows that changed, and may hold the rest of a new row's thread.
        outcome = start(replace(check, again=True, owner=new_owner()))
    if outcome is None:
        return
    failure = _failure(outcome, options.max_dead_letter_rate, manifest, folder)
    if options.json:
        shown = ("rows", "hidden_parts", "faults", "remarks")
        display.as_json({"ok": failure is None} | {name: getattr(outcome, name) for name in shown})
    else:
        _summarise(outcome, has_passed=failure is None)
    if failure:
        raise failure


def _failure(outcome: Outcome, limit: float | None, manifest: Manifest, folder: Folder) -> CheckError | None:
    if outcome.faults:
        counts = ", ".join(f"{cases.count:,} {kind}" for kind, cases in outcome.faults.items())
        return CheckError(f"failed the check: {counts}", folder.root)
    # The migration has judged its dead letters, so alone they fail only a limit that is given here.
    if limit is not None or outcome.judged.get("hidden_parts"):
        try:
            check_dead_letter_rate(outcome.judged, manifest.max_dead_letter_rate if limit is None else limit)
        except CheckError as error:
            return error
    return None


def _run_locally(runner: Runner, manifest: Manifest, check: Check) -> Outcome | None:
    from pipelines import verify
    from pipelines.runners import local
    from transforms.verify import RESULT

    size = sum(source["bytes"] for source in manifest.inputs)
    workers = runner.local_workers(size)
    with tempfile.TemporaryDirectory(prefix="threadshift-") as scratch:
        check = replace(check, result_folder=scratch, readers=min(check.readers, workers))
        build = partial(verify.build, check=check)
        local.run_locally(build, workers, runner.flags, partial(display.progress_bar, size))
        return _result(Folder(scratch), RESULT)


def _submit(runner: Runner, check: Check) -> Outcome | None:
    from pipelines import verify
    from pipelines.runners import remote
    from transforms.verify import RESULT

    runner.check_reach(check.folder)
    folder = Folder(check.folder)
    folder.delete(RESULT)
    if note := remote.submit(partial(verify.build, check=check), runner.name or "", runner.flags):
        display.say(note)
        return None
    return _result(folder, RESULT)


def _result(folder: Folder, name: str) -> Outcome:
    if (outcome := folder.load(name, Outcome)) is None:
        raise JobError("the check ended without a result")
    return outcome


def _summarise(outcome: Outcome, has_passed: bool) -> None:
    for kind, cases in (outcome.remarks | outcome.faults).items():
        _list(kind, cases, "failed" if kind in outcome.faults else "note")
    rows = dict(outcome.rows)
    earlier = rows.pop("vouched", 0)
    found = ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in rows.items() if count)
    unchanged = f" An earlier check vouched for {earlier:,} of them." if earlier else ""
    display.say(f"Rows: {found or 'none'}.{unchanged}")
    display.say(f"Texts, files and calls no longer visible: {outcome.hidden_parts:,}.")
    if outcome.unrecorded:
        display.say(
            f"This check could not be recorded ({outcome.unrecorded}), so the next needs the inputs too."
        )
    if has_passed:
        but = " but for the accepted inputs" if Remark.ACCEPTED_INPUT in outcome.remarks else ""
        display.say(
            f"Verified{but}: each input message is there once and says the same, and the totals match."
        )


def _list(kind: str, cases: Cases, label: str) -> None:
    more = f" (the first {_SHOWN}; --json lists more)" if len(cases.listed) > _SHOWN else ""
    display.say(f"{label}: {cases.count:,} {kind}{more}")
    for case in cases.listed[:_SHOWN]:
        subject = f"{case.id} in {case.where}" if case.id else case.where
        display.say(f"  {subject}: {case.detail}" if case.detail else f"  {subject}")
    display.say("")
