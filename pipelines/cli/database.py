"""A database as the input of `migrate` and `inspect`. SQLAlchemy is imported only if there is one."""

import argparse
import gc
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from threadshift.databases.address import kind_of, without_password
from threadshift.files.storage import is_remote, normalise
from threadshift.model.errors import UsageError
from threadshift.model.printable import printable
from threadshift.tables.columns import Overrides, input_options_of

if TYPE_CHECKING:
    from threadshift.databases.export_folder import Record

_SAMPLE_ROWS = 5000


class Inspected(NamedTuple):
    name: str
    words: list[str]  # The arguments that name the table in a command.
    is_sample: bool
    added_columns: set[str]


def is_named(options: argparse.Namespace) -> bool:
    named = any(map(kind_of, options.inputs))
    if options.table is not None and not named:
        raise UsageError("--table needs a postgresql:// or mysql:// URL, or the path of a SQLite file")
    if named and options.inputs[1:]:
        raise UsageError("a database must be the only input")
    return named


def note(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


@contextmanager
def row_progress(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    if not sys.stderr.isatty():
        yield lambda rows: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), "{task.completed:,} rows", TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(label, total=total)
        yield lambda rows: bar.advance(task, rows)


@contextmanager
def tuned_for_rows() -> Iterator[None]:
    thresholds, interval = gc.get_threshold(), sys.getswitchinterval()
    gc.set_threshold(200_000)  # Rows hold no cycles, and each collection would walk a whole file's.
    sys.setswitchinterval(0.001)  # A connection's thread leaves the server idle while it waits for its turn.
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        sys.setswitchinterval(interval)


def _overrides(options: argparse.Namespace) -> Overrides:
    return input_options_of(options.source_format, dict(options.column)).columns


@contextmanager
def as_files(options: argparse.Namespace) -> Iterator[Inspected | None]:
    """For a database, points `options` at a temporary export."""
    if not is_named(options):
        yield None
        return
    from threadshift.databases.cells import EXACT, MARK
    from threadshift.databases.connect import connect
    from threadshift.databases.export import find_table, sample

    (name,) = options.inputs
    with tempfile.TemporaryDirectory(prefix="threadshift-") as folder:
        with connect(name) as database:
            table = find_table(database, options.table, _overrides(options))
            rows = None if options.all or options.show is not None else _SAMPLE_ROWS
            exported, is_sample = sample(database, table, Path(folder), rows)
        if not any(file.stat().st_size for file in Path(folder).iterdir()):
            raise UsageError("has no rows", table.label)
        options.inputs, options.backslashes = [folder], "literal"
        added = {MARK, EXACT, *exported.roles.values()} - table.columns.keys()
        yield Inspected(table.label, [without_password(name), "--table", table.label], is_sample, added)


def _check(options: argparse.Namespace) -> None:
    if not options.output or is_remote(options.output):
        raise UsageError("a database is migrated through a local folder; name one with --output")
    if options.watch is not None:
        raise UsageError("--watch is for files; for a database, schedule the command")
    if options.output_format == "parquet":
        raise UsageError("`apply` reads JSONL, so a database takes no --output-format parquet")


def check_overwrite(output: str) -> None:
    """Guards a database's folder from --overwrite: `undo` needs its results to tell what `apply` wrote."""
    from threadshift.databases.export_folder import ExportFolder

    if output and not is_remote(output) and (record := ExportFolder(normalise(output)).load()):
        record.check_overwrite(output)


def export(options: argparse.Namespace) -> None:
    """Adds what is new in the table to DIR/export, and makes that folder the input."""
    from threadshift.databases.export_folder import ExportFolder
    from threadshift.state.lock import local_lock

    _check(options)
    root = normalise(options.output)
    folder = ExportFolder(root)
    with local_lock(root), tuned_for_rows():
        _export(options, root, folder.load())
    options.inputs, options.backslashes = [str(folder.path)], "literal"


def _export(options: argparse.Namespace, root: str, record: Record | None) -> None:
    from threadshift.databases.connect import connect
    from threadshift.databases.export import find_table
    from threadshift.databases.rounds import Rounds

    with connect(options.inputs[0]) as database:
        known = record.rounds[0].table.label if record and record.rounds and not options.overwrite else None
        table = find_table(database, options.table or known, _overrides(options))
        rounds = Rounds(root, record, database, table, options.overwrite)
        if rounds.is_unfinished:
            return note("Finishing the last run. Run the command again for rows that changed since.")
        with row_progress("Exporting", None) as progress:
            rows = rounds.take_next(progress)
    return note(f"Exported {rows:,} {'new or changed ' if rounds.is_later else ''}rows of {table.label}.")
