"""Decides what a run of `migrate` exports into a folder, and exports it."""

from contextlib import closing

from threadshift.databases.cells import MARK
from threadshift.databases.database import Database
from threadshift.databases.export import Progress, scan
from threadshift.databases.export_folder import ExportFolder, Record, sync
from threadshift.databases.increment import Increment, IsOurs
from threadshift.databases.journal import Journal
from threadshift.databases.results import Results
from threadshift.databases.table import Table
from threadshift.databases.transactions import OwnTransactions
from threadshift.model.errors import UsageError
from threadshift.state.folder import MANIFEST, Folder
from threadshift.state.manifest import Manifest


class Rounds:
    def __init__(
        self, root: str, record: Record | None, database: Database, table: Table, overwrite: bool
    ) -> None:
        self._root, self._database, self._table = root, database, table
        self._export, folder = ExportFolder(root), Folder(root)
        outputs = [name for name, _ in folder.our_files()]
        if record is None:
            if (outputs and not overwrite) or any(self._export.path.glob("*")):
                raise UsageError("holds files that did not come from a database; use another folder", root)
        elif overwrite:
            record.check_overwrite(root)
            record = Record(kind=database.kind, forgotten=record.forgotten)
        self._record = record or Record(kind=database.kind)
        rounds = self._record.rounds
        self._manifest = folder.load(MANIFEST, Manifest) if rounds else None
        last = rounds[-1].files[0].name.rsplit("-", 2)[0] if rounds else ""
        if rounds and not any(last in name for name in outputs) and not self._was_converted():
            rounds.pop()  # Its job was refused, or stopped at once, so it can be taken afresh.
        if rounds and (self._record.kind, rounds[0].table.label) != (database.kind, table.label):
            source = f"{rounds[0].table.label} in {self._record.kind}"
            raise UsageError(f"was exported from {source}; use another folder", root)
        self._record.kind = database.kind
        self.is_later = bool(rounds)
        self.is_unfinished = self.is_later and not self._is_finished(outputs)

    def _was_converted(self) -> bool:
        """Whether the last round had output once, which was since forgotten or lost."""
        name = self._record.rounds[-1].files[0].name
        return self._record.rounds[-1].is_backup or bool(
            self._manifest and any(name in str(source) for source in self._manifest.inputs)
        )

    def _is_finished(self, outputs: list[str]) -> bool:
        if self._manifest is None:
            return False
        present = dict(Folder(self._root).our_files())
        listed = {file.path for file in self._manifest.files}
        return listed >= set(outputs) and all(f.is_intact(present.get(f.path)) for f in self._manifest.files)

    def _is_ours(self) -> IsOurs:
        transactions = []
        if self._record.applied:
            with closing(Journal(self._export.journal)) as journal:
                transactions = OwnTransactions(self._database, self._table, journal).all()
        return lambda rows: self._database.written_in([row[MARK] for row in rows], transactions)

    def take_next(self, progress: Progress) -> int:
        """Returns how many rows it added."""
        record, export = self._record, self._export
        export.save(record)
        export.remove_unrecorded(record)
        number = record.rounds[-1].number + 1 if record.rounds else 1
        with export.scratch() as scratch:
            manifest = self._manifest if self.is_later else None
            is_whole = not (manifest or record.forgotten)
            round = scan(self._database, self._table, number, scratch, progress, is_kept=is_whole)
            if not is_whole:
                results = Results(self._root, record, manifest, scratch) if manifest else None
                increment = Increment(round, scratch, results, self._is_ours())
                increment.keep(record, bool(manifest and manifest.settings.repair))
            if not (round.files or record.rounds):
                raise UsageError("has no rows", self._table.label)
            for file in round.files:
                (scratch / f"{file.name}.jsonl").rename(export.path_of(file.name))
            sync(export.path)
            record.rounds += [round] if round.files else []
            record.is_stale = False
            export.save(record)
        return sum(file.rows for file in round.files)
