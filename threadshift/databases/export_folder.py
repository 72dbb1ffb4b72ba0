"""`DIR/export/`: the rows as they were, in rounds. It is the job's input and the only backup."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct, field

from threadshift.databases.cells import Row, read_row, read_rows, text_in
from threadshift.databases.table import Table
from threadshift.files.checksum import checksum_of, read_span
from threadshift.model.errors import JobError, UsageError
from threadshift.state.folder import STATE

EXPORT = "export"
_NOTES = f"{STATE}/database"


class ExportFile(Struct, kw_only=True):
    name: str  # Without `.jsonl`.
    rows: int
    checksums: list[str]  # There are two while `forget` rewrites the file.


class Round(Struct, kw_only=True):
    number: int
    table: Table  # Its roles name the columns that the export adds, too.
    server: str | None  # While the database gives the same, the rows' marks tell whether they changed.
    files: list[ExportFile] = field(default_factory=list)
    is_backup: bool = False  # `apply` has begun on it, so it must never be taken afresh.

    def thread_of(self, row: Row) -> str | None:
        return text_in(row, self.table.roles.get("thread_id") or self.table.roles["id"])


class Record(Struct, kw_only=True):
    format_version: int = 1
    kind: str
    rounds: list[Round] = field(default_factory=list)
    forgotten: list[str] = field(default_factory=list)
    applied: bool = False  # Whether the table may hold anything that `apply` wrote.
    targets: list[str] = field(default_factory=list)  # The tables of `--into`.
    is_stale: bool = False  # `undo` has taken back rows that later rounds were exported from.

    def check_overwrite(self, root: str) -> None:
        if self.applied or self.targets:
            advice = "use another folder, or remove this one if you will not need `undo`"
            raise UsageError(f"was applied, and --overwrite would remove the only backup; {advice}", root)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _checksum(path: Path) -> str:
    with open(path, "rb") as file:
        return read_span(file, 0, path.stat().st_size).checksum


class ExportFolder:
    def __init__(self, root: str) -> None:
        self.path = Path(root, EXPORT)
        self.journal = Path(root, _NOTES, "journal.sqlite")
        self._record, self._scratch = Path(root, _NOTES, "export.json"), Path(root, _NOTES, "scratch")

    def load(self) -> Record | None:
        path = self._record
        try:
            record = msgspec.json.decode(path.read_bytes(), type=Record)
        except FileNotFoundError, NotADirectoryError:
            return None
        except msgspec.DecodeError as error:
            raise JobError(f"is damaged, or from a later release ({error})", str(path)) from None
        if record.format_version > 1:
            raise JobError("was written by a later release of threadshift; upgrade to open it", str(path))
        return record

    def save(self, record: Record) -> None:
        self._replace(self._record, msgspec.json.encode(record))

    def _replace(self, path: Path, data: bytes, modified_ns: int | None = None) -> None:
        staged = self._scratch / path.name
        staged.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        staged.write_bytes(data)
        if modified_ns is not None:
            os.utime(staged, ns=(modified_ns, modified_ns))
        sync(staged)
        staged.replace(path)
        sync(path.parent)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """It holds message text, so what a killed command left goes too."""
        path = self._scratch
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir(mode=0o700, parents=True)
        try:
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)

    def path_of(self, name: str) -> Path:
        return self.path / f"{name}.jsonl"

    def read(self, file: ExportFile) -> bytes:
        return self.path_of(file.name).read_bytes()

    def rows(self, file: ExportFile) -> list[Row]:
        return read_rows(self.read(file))

    def check(self, file: ExportFile) -> None:
        """Makes sure that a file is whole and on disk."""
        path = self.path_of(file.name)
        if not path.is_file() or _checksum(path) not in file.checksums:
            raise JobError("is missing or altered, and it is the only backup; restore it", str(path))
        sync(path)

    def remove_unrecorded(self, record: Record) -> None:
        self.path.mkdir(exist_ok=True)
        recorded = {file.name for round in record.rounds for file in round.files}
        for path in self.path.glob("round-[0-9]*.jsonl"):
            if path.stem not in recorded:
                path.unlink()

    def forget(self, record: Record, thread_ids: set[str]) -> None:
        record.forgotten = sorted({*record.forgotten, *thread_ids})
        self.save(record)
        self.remove_unrecorded(record)
        for round in record.rounds:
            for file in round.files:
                data = self.read(file)
                if thread_ids.isdisjoint(map(round.thread_of, read_rows(data))):
                    continue
                # Spaces keep the size and the offsets, by which the job knows the file and its rows.
                blanked = b"\n".join(
                    b" " * len(line)
                    if line.strip() and round.thread_of(read_row(line)) in thread_ids
                    else line
                    for line in data.split(b"\n")
                )
                whole = checksum_of(data) in file.checksums
                file.checksums += [checksum_of(blanked)] if whole else []
                self.save(record)
                path = self.path_of(file.name)
                self._replace(path, blanked, path.stat().st_mtime_ns)
                file.checksums = file.checksums[-1:]
        self.save(record)


def forget_threads(root: str, thread_ids: Iterable[str]) -> None:
    """Takes threads out of a folder's export, if it has one, and out of every later round."""
    folder = ExportFolder(root)
    if record := folder.load():
        with folder.scratch():
            folder.forget(record, set(thread_ids))
