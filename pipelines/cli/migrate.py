"""`threadshift migrate`: checks what it can before any work, runs the job, and sums it up."""

import argparse
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from pipelines.cli import database, display, summary
from pipelines.cli.watch import watch
from pipelines.runners.flags import Runner, choose_runner
from pipelines.runners.start_up import import_beam
from pipelines.runners.step_errors import UnknownOutcomeError
from threadshift.files.source import InputFile, Sizes, Source
from threadshift.files.storage import normalise
from threadshift.job import Job, Settings
from threadshift.model.errors import JobError, UsageError
from threadshift.state.failures import FailedInputsError, Failure, failure_of
from threadshift.state.folder import DATA_FOLDERS, MANIFEST, SUPERSEDED, Folder
from threadshift.state.ledger import LEDGER, Ledger, load_owners, row_count
from threadshift.state.lock import Lease, local_lock, this_process
from threadshift.state.manifest import Manifest, find_manifest, load_manifest
from threadshift.state.plan import Plan, begin, check_folder, list_ready, make_plan, stored_ledger
from threadshift.state.records import FORMAT_VERSION
from threadshift.state.work import probe_for
from threadshift.tables.columns import InputOptions, input_options_of
from threadshift.telemetry.prices import read_prices

# What a migrated row and an input file cost a run, in bytes of input.
_STATS_BYTES = 100
_FILE_BYTES = 10_000


def run(options: argparse.Namespace) -> None:
    runner = choose_runner(options.beam_flags, options.workers)
    if database.is_named(options):
        database.export(options)
    elif options.overwrite:
        database.check_overwrite(options.output)
    job = _job(options, runner)
    if options.watch is None:
        _migrate(job, runner, options)
    elif runner.name:
        raise UsageError("--watch runs locally; on Dataflow, schedule the job instead")
    else:
        watch(job, options.watch, lambda ready: _migrate(ready, runner, options))


def _job(options: argparse.Namespace, runner: Runner) -> Job:
    if not all((*options.inputs, options.output)):
        raise UsageError("an input or --output is an empty string")
    input_options = input_options_of(options.source_format, dict(options.column))
    sizes = Sizes(options.block_bytes or Sizes().block_bytes, options.segment_bytes or Sizes().segment_bytes)
    job = Job(
        tuple(map(normalise, options.inputs)),
        normalise(options.output),
        Settings(
            to=options.to,
            titles=options.titles,
            runs=options.runs,
            close_open_calls=options.close_open_calls,
            placeholders=options.placeholders,
            input_options=input_options,
            shape=options.shape or "same",
            repair=options.repair,
            usage=options.usage,
            group_by=tuple(options.group_by),
        ),
        read_prices(options.prices) if options.prices else {},
        options.max_dead_letter_rate,
        options.overwrite,
        options.backslashes,
        sizes,
        readers=min(4, runner.local_workers(sizes.segment_bytes)) if runner.name is None else 4,
        process=this_process() if runner.name is None else None,
    )
    runner.check_reach(*job.inputs, job.output)
    if any(name.startswith(f"{job.output}/dead_letters") for name in job.inputs):
        if job.overwrite:
            raise UsageError("--overwrite would remove the dead letters that are to be replayed")
        if options.watch:
            raise UsageError("--watch would retry the folder's own dead letters without end")
    return job


def _migrate(job: Job, runner: Runner, options: argparse.Namespace) -> None:
    folder, stored = Folder(job.output), stored_ledger(job)
    listing = list_ready(job, stored[0])
    job = _with_defaults(job, options, stored[0], listing.files)
    with local_lock(job.output):
        if stored[1] != folder.stat(LEDGER):  # Another run has ended meanwhile.
            stored = stored_ledger(job)
        if runner.only_builds:  # The job makes its own plan, so no input is compared here.
            check_folder(job, stored)
            done = _submit(job, runner) or ""
            return display.as_json({"exit_status": 0, "message": done}) if options.json else display.say(done)
        plan = make_plan(job, stored, listing)
        first, failures = _first_usable(job, plan.files, plan.ledger.settings.input_options)
        if failures and not (first or plan.has_known_inputs):
            raise FailedInputsError(failures)
        manifest = None if first else _current_manifest(job, plan, failures)
        if manifest is None:
            _run(job, plan, runner)
            manifest = load_manifest(folder)
    last_run = max((source["run"] for source in manifest.inputs), default=0)
    summary.show(manifest, job, is_new=last_run > plan.ledger.run, as_json=options.json)
    return manifest.check_dead_letter_rate(job.max_dead_letter_rate)


def _with_defaults(
    job: Job, options: argparse.Namespace, ledger: Ledger | None, files: list[InputFile]
) -> Job:
    """The format and the shape are the folder's. A new folder takes the format of its first usable input."""
    if ledger and ledger.entries:
        usual = ledger.settings
    else:
        first, failures = _first_usable(job, files, job.settings.input_options)
        if failures and not first:
            raise FailedInputsError(failures)
        if first is None:
            raise UsageError("has no rows", files[0].path if files else ", ".join(job.inputs))
        usual = Settings(output_format="parquet" if first.layout.form == "parquet" else "jsonl")
    settings = replace(
        job.settings,
        output_format=options.output_format or usual.output_format,
        shape=options.shape or usual.shape,
        usage=options.usage or usual.usage,
    )
    return replace(job, settings=settings)


def _first_usable(
    job: Job, files: list[InputFile], stored: InputOptions
) -> tuple[Source | None, list[Failure]]:
    """Returns the first file that has rows, and the failures of those before it."""
    failures: list[Failure] = []
    for file in files:
        try:
            if probed := probe_for(job, file, stored, 0):
                return probed.source, failures
        except JobError as error:
            failures.append(failure_of(job, file.path, error))
    return None, failures


def _current_manifest(job: Job, plan: Plan, failures: list[Failure]) -> Manifest | None:
    """The manifest, if a run that converts nothing would leave the folder as it is."""
    folder = Folder(job.output)
    manifest = None if job.overwrite or plan.changes_ledger or plan.owes_verdict else find_manifest(folder)
    if manifest is None or manifest.format_version < FORMAT_VERSION:
        return None
    if (manifest.prices, manifest.settings) != (job.prices, plan.ledger.settings):
        return None
    if [replace(failure, exit_status=1) for failure in failures] != manifest.failed_inputs:
        return None
    present = folder.sizes(*DATA_FOLDERS, SUPERSEDED)
    if not all(file.is_intact(present.get(file.path)) for file in manifest.files):
        return None
    has_losses = manifest.counts["dead_letters"] or manifest.counts["hidden_parts"]
    if has_losses and manifest.max_dead_letter_rate != job.max_dead_letter_rate:  # `verify` goes by it.
        return None
    return manifest


def _submit(job: Job, runner: Runner) -> str | None:
    from pipelines import migrate
    from pipelines.runners import remote

    return remote.submit(partial(migrate.build, job=job), runner.name or "", runner.flags)


def _run_locally(job: Job, plan: Plan, runner: Runner) -> None:
    import_beam()
    from pipelines import migrate
    from pipelines.runners import local

    plan = begin(job, plan)  # The job's first step then finds it saved, and lists nothing again.
    size = sum(file.size for file in plan.files)
    work = size + _STATS_BYTES * row_count(plan.ledger.receipts()) + _FILE_BYTES * len(plan.todo)
    bar = partial(display.progress_bar, size)
    local.run_locally(partial(migrate.build, job=job), runner.local_workers(work), runner.flags, bar)


def _run(job: Job, plan: Plan, runner: Runner) -> None:
    try:
        if runner.name:
            _submit(job, runner)
        else:
            _run_locally(job, plan, runner)
    except OSError as error:
        if error.strerror and not error.filename:  # A failed write does not say where.
            error.filename = job.output
        raise
    except UnknownOutcomeError:  # The job may still be running, and needs its lease.
        raise
    except JobError:
        if not _has_committed(job):  # Otherwise it is the verdict, which is raised again after the summary.
            _release(job)
            raise
    except KeyboardInterrupt:
        if not runner.name:  # A remote job outlives an interrupted command.
            _release(job)
        raise


def _has_committed(job: Job) -> bool:
    folder = Folder(job.output)
    with suppress(OSError):
        return load_owners(folder)[-1:] == [job.owner] and folder.stat(MANIFEST) is not None
    return False


def _release(job: Job) -> None:
    with suppress(JobError, OSError):
        Lease(job).release()
