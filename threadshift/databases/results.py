"""Pairs each exported row with what the job made of it."""

import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import msgspec
from msgspec import Struct, field

from threadshift.databases.cells import MARK, Row, keys_of, read_row, read_rows, text_in
from threadshift.databases.export_folder import ExportFile, ExportFolder, Record, Round
from threadshift.databases.hashes import Hashes
from threadshift.model.errors import JobError
from threadshift.model.rawjson import BRACE, NULL, decode_raw, encode, is_list, is_object, items_of, text_of
from threadshift.state.folder import Folder
from threadshift.state.manifest import Manifest
from threadshift.steps.dead_letters import DeadLetter, letter_decoder
from threadshift.tables.json_rows import first_bytes
from threadshift.tables.values import as_text

_EXPORT_NAME = re.compile(r"round-[0-9]+-[0-9a-f]{8}-[0-9]+-[0-9]+")
_PLACEHOLDER = b"__placeholder"
_JOINED_AT_ONCE = 2000


class Result(Struct, gc=False):
    old: Row
    new: list[Row]  # One row, or under `--shape rows` those of a thread. Empty if it cannot be used.
    folded: tuple[Row, ...] = ()  # Exported rows that became part of this one.
    superseded: bool = False  # A later round holds the row too.


class _Outputs(Struct):
    messages: list[str] = field(default_factory=list)
    replays: set[str] = field(default_factory=set)
    dead_letters: set[str] = field(default_factory=set)
    folded: set[str] = field(default_factory=set)


def _export_name(text: str | None) -> str:
    return found[-1] if (found := _EXPORT_NAME.findall(text or "")) else ""


def _array_length(row: Row, holder: str) -> int | None:
    """None unless the cell is an array, or the JSON text of one."""
    cell = row.get(holder, NULL)
    if is_object(cell) or bytes(memoryview(cell)[:2]) == b'"{':
        return None
    while (text := text_of(cell)) is not None:
        if not text.lstrip().startswith(("[", '"')):
            return None
        try:
            cell = decode_raw(text)
        except msgspec.DecodeError, RecursionError:
            return None
    return len(items_of(cell)) if is_list(cell) else None


class Results:
    def __init__(self, root: str, record: Record, manifest: Manifest, scratch: Path) -> None:
        self._folder, self._export, self._scratch = Folder(root), ExportFolder(root), scratch
        self._manifest, self._forgotten = manifest, set(record.forgotten)
        self._outputs: defaultdict[str, _Outputs] = defaultdict(_Outputs)
        self._sort_outputs()
        # A round whose job was refused has no output.
        self.rounds = [r for r in record.rounds if any(file.name in self._outputs for file in r.files)]

    def _sort_outputs(self) -> None:
        present = dict(self._folder.our_files())
        for file in self._manifest.files:
            kind = file.path.partition("/")[0]
            if kind not in ("messages", "dead_letters", "folded"):
                continue
            if not file.is_intact(present.get(file.path)):
                raise JobError("is missing or altered; run `migrate` again", self._folder.path(file.path))
            if kind != "messages":
                named = _export_name(file.path)
                for name in (
                    {named} if named else {_export_name(x.source) for x in self._letters([file.path])}
                ):
                    getattr(self._outputs[name], kind).add(file.path)
            elif name := _export_name(file.path):
                self._outputs[name].messages.append(file.path)
            else:  # Dead letters that were replayed.
                for name in {_export_name(text_in(row, MARK)) for row in self._rows([file.path])}:
                    self._outputs[name].replays.add(file.path)

    def _rows(self, paths: Iterable[str]) -> Iterator[Row]:
        for path in sorted(paths):
            yield from read_rows(self._folder.read(path))

    def _letters(self, paths: Iterable[str]) -> Iterator[DeadLetter]:
        for path in sorted(paths):
            try:
                yield from letter_decoder.decode_lines(self._folder.read(path))
            except ValueError, RecursionError:
                raise JobError("holds a line that is not a dead letter", self._folder.path(path)) from None

    def _marked_letters(
        self, paths: set[str], file: ExportFile, data: bytes
    ) -> list[tuple[bytes, DeadLetter]]:
        """Each letter, after the mark of the exported row that it came from."""
        return [
            (bytes(read_row(line)[MARK]), letter)
            for letter in self._letters(paths)
            if _export_name(letter.source) == file.name and letter.position is not None
            if (line := data[letter.position : data.index(b"\n", letter.position)]).strip()
        ]

    def of(self, round: Round) -> Iterator[list[Result]]:
        """Every row of a round once: as a result, or as folded into one."""
        later = Hashes(
            key
            for other in self.rounds
            if other.number > round.number
            for file in other.files
            for key in keys_of(self._export.rows(file), other.table)
        )
        for results in self._with_folded_rows(round):
            if later:
                keys = keys_of([result.old for result in results], round.table)
                for result, superseded in zip(results, later.holds(keys), strict=True):
                    result.superseded = superseded
            yield results

    def _with_folded_rows(self, round: Round) -> Iterator[list[Result]]:
        """A row may fold into one in any other file, so the two meet on disk."""
        paths = {path for file in round.files for path in self._outputs[file.name].folded}
        absorbing = Hashes((x.thread_id, as_text(x.folded_into)) for x in self._letters(paths))
        with closing(_Meeting(self._scratch / f"folds-{round.number}")) as meeting:
            for file in round.files:
                results, folded = self._of_file(round, file)
                if absorbing:
                    names = [
                        (round.thread_of(r.old), text_in(r.old, round.table.roles["id"])) for r in results
                    ]
                    waits = absorbing.holds(names)
                    meeting.add(
                        [(n, r) for n, r, wait in zip(names, results, waits, strict=True) if wait], True
                    )
                    meeting.add(folded, False)
                    results = [result for result, wait in zip(results, waits, strict=True) if not wait]
                yield results
            yield from meeting.joined()

    def _of_file(self, round: Round, file: ExportFile) -> tuple[list[Result], list[tuple[object, Result]]]:
        """Returns the rows that stay, and the folded ones after the thread and id of their absorbing row."""
        outputs, data, table = self._outputs[file.name], self._export.read(file), round.table
        results = {bytes(row[MARK]): Result(row, []) for row in read_rows(data)}
        settings = self._manifest.settings
        dead = {mark for mark, _ in self._marked_letters(outputs.dead_letters, file, data)}
        for row in self._rows(outputs.messages):
            if result := results.get(bytes(row[MARK])):
                result.new.append(row)
                if settings.shape == "same":  # The job may keep an earlier run's output of the file too.
                    del result.new[:-1]
        if settings.has_placeholders:  # Its letter may have been edited away.
            for result in results.values():
                if _placeholders(result.new) > _placeholders([result.old]):
                    result.new = []
        for row in self._rows(outputs.replays):
            result = results.get(bytes(row.get(MARK, NULL)))
            if result and not _placeholders([row]) and not self._is_thread(round, result.old):
                result.new = [row]
        letters = self._marked_letters(outputs.folded, file, data)
        if "role" not in table.roles:
            self._drop_short_threads(round, results, Counter(mark for mark, _ in letters))
        for mark in dead:
            results[mark].new = []
        folded = [
            ((letter.thread_id, as_text(letter.folded_into)), results.pop(mark))
            for mark, letter in letters
            if mark in results and not results[mark].new and not self._is_thread(round, results[mark].old)
        ]
        if self._forgotten:  # `forget` may have been stopped before it took them out.
            kept = [r for r in results.values() if round.thread_of(r.old) not in self._forgotten]
            return kept, [(name, result) for name, result in folded if name[0] not in self._forgotten]
        return list(results.values()), list(folded)

    @staticmethod
    def _is_thread(round: Round, row: Row) -> bool:
        roles = round.table.roles
        return "role" not in roles and _array_length(row, round.table.holder or "") is not None

    def _drop_short_threads(self, round: Round, results: dict[bytes, Result], folded: Counter[bytes]) -> None:
        """An array that lost a message must not replace the stored one, whatever became of its letter."""
        holder = round.table.holder or ""
        if set(first_bytes([result.old.get(holder, NULL) for result in results.values()])) == {BRACE}:
            return
        for mark, result in results.items():
            if result.new and (before := _array_length(result.old, holder)):
                after = _array_length(result.new[0], holder)
                if (len(result.new) if after is None else after) + folded[mark] < before:
                    result.new = []


def _placeholders(rows: list[Row]) -> int:
    return sum(encode(row).count(_PLACEHOLDER) for row in rows)


class _Meeting:
    def __init__(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        self._store = sqlite3.connect(path)
        self._store.executescript(
            """PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
            CREATE TABLE waiting (name, absorbs, result); CREATE INDEX by_name ON waiting (name)"""
        )

    def add(self, named: Iterable[tuple[object, Result]], absorbs: bool) -> None:
        rows = ((encode(name), absorbs, encode(result)) for name, result in named)
        self._store.executemany("INSERT INTO waiting VALUES (?, ?, ?)", rows)

    def joined(self) -> Iterator[list[Result]]:
        decode, results = msgspec.json.Decoder(Result).decode, []
        for _, found in groupby(self._store.execute("SELECT * FROM waiting ORDER BY name"), itemgetter(0)):
            members = [(absorbs, decode(data)) for _, absorbs, data in found]
            absorbing = [result for absorbs, result in members if absorbs]
            folded = [result for absorbs, result in members if not absorbs]
            if len(absorbing) == 1:
                absorbing[0].folded = tuple(result.old for result in folded)
                results += absorbing
            else:  # Two rows share an id, so neither is known to hold the folded ones.
                results += [Result(result.old, []) for result in absorbing + folded]
            if len(results) >= _JOINED_AT_ONCE:
                yield results
                results = []
        yield results

    def close(self) -> None:
        self._store.close()
