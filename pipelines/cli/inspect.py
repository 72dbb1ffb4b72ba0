"""`threadshift inspect`: what a migration would do."""

import argparse
import gc
import shlex
from collections import Counter
from contextlib import nullcontext
from typing import Any

from msgspec.structs import replace

from pipelines.cli import database, display
from pipelines.cli.arguments import DEAD_LETTER_RATE
from pipelines.runners.flags import Runner
from pipelines.runners.worker_pool import ThisProcess, worker_pool
from threadshift.conversion.thread import ConvertOptions
from threadshift.files.listing import list_inputs
from threadshift.files.source import Source
from threadshift.files.storage import normalise
from threadshift.formats import HUB
from threadshift.inspect.lookup import before_and_after
from threadshift.inspect.sample import Sample, choose
from threadshift.inspect.trial import Outcome, try_sample
from threadshift.model.errors import UsageError
from threadshift.model.findings import Finding
from threadshift.steps.options import OutputOptions
from threadshift.tables.columns import input_options_of, resolve
from threadshift.telemetry.blockers import describe_blocked


def run(options: argparse.Namespace) -> None:
    with database.as_files(options) as table:
        _inspect(options, table)


def _inspect(options: argparse.Namespace, table: database.Inspected | None) -> None:
    if not all(options.inputs):
        raise UsageError("an input is an empty string")
    input_options = input_options_of(options.source_format, dict(options.column))
    conversion = ConvertOptions(
        to=options.to,
        repair=options.repair,
        close_open_calls=options.close_open_calls,
        placeholders=options.placeholders,
    )
    output = OutputOptions(conversion=conversion, shape=options.shape or "same")
    listing = list_inputs([normalise(name) for name in options.inputs])
    sample = choose(
        listing.files, input_options, options.backslashes, options.all or options.show is not None
    )
    if not sample.sources:
        raise UsageError("has no rows", ", ".join(options.inputs))
    if options.show is not None:
        return _show(sample, output, options)
    trial = _try(sample, output)
    result = {
        "files": len(listing.files),
        "bytes": sum(file.size for file in listing.files),
        "sampled": not sample.is_whole or bool(table and table.is_sample),
        "table": table and table.name,
        "skipped_inputs": listing.skipped,
        "tables": _tables(sample.sources, table.added_columns if table else set()),
        "counts": trial.counts.by_outcome(),
        "formats": trial.counts.formats,
        "reasons": trial.counts.reasons,
        "findings": trial.counts.findings,
        "examples": trial.counts.examples,
        "dead_letters": trial.letters,
        "threads": trial.threads,
        "blocked": trial.blocked,
        "command": _command(options, sample.sources[0], table),
    }
    return display.as_json(result) if options.json else _summarise(result)


def _try(sample: Sample, output: OutputOptions) -> Outcome:
    size = sum(source.file.size for source in sample.sources) if sample.is_whole else 0
    workers = min(len(sample.parts), Runner([]).local_workers(size))
    with worker_pool(workers, gc.disable) if workers > 1 else nullcontext(ThisProcess()) as pool:
        return try_sample(sample, output, pool.map)


def _tables(sources: list[Source], added: set[str]) -> list[dict[str, Any]]:
    """Files with the same form and columns are one table."""
    shapes = Counter((replace(source.layout, hints=None), source.input_options) for source in sources)
    tables = []
    for (layout, input_options), files in shapes.items():
        roles = resolve(layout.keys, input_options.columns)
        form = {"lines": "JSONL", "csv": "CSV", "document": "JSON", "parquet": "Parquet"}[layout.form]
        notes = (
            layout.compression,
            layout.doubled_backslashes and "text-mode COPY",
            layout.dead_letters and "dead letters",
        )
        others = [key for key in layout.keys if key not in roles.values() and key not in added]
        described = ", ".join([form, *(note for note in notes if isinstance(note, str))])
        tables.append({"form": described, "files": files, "columns": roles, "other_columns": others})
    return tables


def _command(options: argparse.Namespace, first: Source, table: database.Inspected | None) -> str:
    # Dead letters are replayed into the folder that they lie in.
    folder, is_letters, _ = first.file.path.rpartition("/dead_letters/")
    output = folder if is_letters and first.layout.dead_letters else "migrated"
    words = ["threadshift", "migrate", *(table.words if table else options.inputs), "--output", output]
    for flag, value, default in (
        ("--to", options.to, HUB),
        ("--shape", options.shape, None),
        ("--from", options.source_format, None),
        ("--backslashes", "auto" if table else options.backslashes, "auto"),
        *(("--column", f"{role}={name}", None) for role, name in options.column),
    ):
        words += [flag, value] if value != default else []
    words += ["--close-open-calls"] * options.close_open_calls + ["--placeholders"] * options.placeholders
    return shlex.join(words + ["--repair"] * options.repair)


def _summarise(result: dict[str, Any]) -> None:
    counts = result["counts"]
    rows = display.counted(counts["read"], "row")
    files = result["table"] or display.counted(result["files"], "file")
    display.say(
        f"A sample of {rows} from {files}. --all reads every row."
        if result["sampled"]
        else f"{rows} in {files}.",
        "",
    )
    for table in result["tables"][:5]:
        columns = [[name, role] for role, name in table["columns"].items()]
        heading = f"Column ({table['form']}; {display.counted(table['files'], 'file')})"
        display.table(
            [heading, "Read as"], columns + [[name, "kept as it is"] for name in table["other_columns"]]
        )
    if len(result["tables"]) > 5:
        display.say("Other files have other columns. --json lists them.", "")
    display.outcomes(result["formats"], result["reasons"], result["findings"])
    letters = [
        [letter.id or f"(at {letter.position})", letter.reason, letter.detail]
        for letter in result["dead_letters"]
    ]
    display.table(["Example", "Reason", "Detail"], letters)
    hidden = result["findings"].get(Finding.HIDDEN_PART, 0)
    display.say(f"Texts, files and calls no longer visible: {hidden:,}.")
    display.say(*describe_blocked(result["blocked"], result["threads"]))
    display.skipped(result["skipped_inputs"])
    if counts["dead_letters"] + hidden > DEAD_LETTER_RATE * counts["read"]:
        display.say(
            f"More than {DEAD_LETTER_RATE:.0%} are dead letters or hidden: migrate will finish, and exit 3."
        )
    display.say("To migrate:", f"  {result['command']}")


def _show(sample: Sample, output: OutputOptions, options: argparse.Namespace) -> None:
    found = before_and_after(sample.parts, options.show, output)
    if found is None:
        raise UsageError(f"no row has the id {options.show}")
    if options.json:
        return display.as_json(found)
    display.say(
        f"{found['id']} in {found['source']} at {found['position']}",
        "",
        f"Before ({found['format'] or 'no tag'}):",
    )
    display.as_json(found["before"])
    if "after" in found:
        display.say("", f"After ({output.conversion.to}):")
        display.as_json(found["after"])
        return display.say("", f"Findings: {', '.join(found['findings']) or 'none'}")
    if "reason" in found:
        return display.say("", f"Dead letter: {found['reason']}: {found['detail']}")
    return display.say("", f"Folded into {found['folded_into']}")
