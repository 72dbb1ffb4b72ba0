"""Names and whole-file operations in an output folder."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO

import msgspec
from msgspec import Struct

from threadshift.files.source import Source
from threadshift.files.storage import FileInfo, store_for
from threadshift.model.errors import JobError

MANIFEST = "manifest.json"
REPORT = "report.html"
STATE = "_state"
SCRATCH = f"{STATE}/tmp"
PLAN = f"{STATE}/plan.json"
MOVES = f"{STATE}/moves.json"
RECEIPTS = f"{STATE}/receipts"
FAILURES = f"{STATE}/failures"
DOCUMENTS = f"{STATE}/documents"
STATS = f"{STATE}/facts"
REPLAYED = f"{STATE}/replayed"
SUPERSEDED = "superseded"
DATA_FOLDERS = ("messages", "dead_letters", "folded", "runs", "threads", "titles", "usage")

# Only files with these names, and documents that the ledger lists, are ever removed.
_SEGMENT_NAME = r"r[0-9]{6}-[\w.-]*-[0-9a-f]{12}-[0-9]{15}(?:-[a-z][0-9]+)*\.(?:jsonl|parquet)"
_SET_ASIDE = re.compile(f"{SUPERSEDED}/{_SEGMENT_NAME}", re.ASCII)
_OUR_DATA = re.compile(
    rf"(?:messages|dead_letters|folded|runs)/{_SEGMENT_NAME}"
    r"|(?:threads|titles|usage)/part-[0-9]{5}-of-[0-9]{5}\.(?:jsonl|parquet)",
    re.ASCII,
)
_OUR_STATE = re.compile(
    rf"{STATE}/(?:(?:facts|receipts|replayed|documents)/[0-9]{{6}}-[0-9a-f]{{12}}\.(?:arrow|jsonl?|parquet)"
    r"|failures/[0-9a-f]{12}\.json"
    rf"|replayed/{_SEGMENT_NAME}|tmp/[0-9a-f]{{16}}\.tmp)",
    re.ASCII,
)


class OutputFile(Struct, frozen=True):
    path: str  # Within the folder.
    rows: int
    bytes: int

    def is_intact(self, size: int | None) -> bool:
        # People fix dead letters where they lie, so their size may change.
        return size == self.bytes or (size is not None and self.path.startswith("dead_letters/"))


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogateescape"), digest_size=6).hexdigest()


def entry_id(run: int, path: str) -> str:
    return f"{run:06}-{digest(path)}"


def file_stem(source: Source, position: int) -> str:
    """Names sort by run, then by input file, then by position. A retry gets the same name."""
    name = source.file.path.rpartition("/")[2].partition(".")[0]
    label = "replay" if source.layout.dead_letters else re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:60]
    return f"r{source.run:06}-{label}-{digest(source.file.path)}-{position:015}"


class Folder:
    def __init__(self, root: str) -> None:
        self.root, self.store = root, store_for(root)

    def path(self, name: str) -> str:
        return f"{self.root}/{name}"

    def stat(self, name: str) -> FileInfo | None:
        return self.store.stat(self.path(name))

    def read(self, name: str) -> bytes:
        return self.store.read(self.path(name))

    def read_if_present(self, name: str) -> bytes | None:
        try:
            return self.read(name)
        except FileNotFoundError, NotADirectoryError:
            return None

    def load[T](self, name: str, shape: type[T]) -> T | None:
        data = self.read_if_present(name)
        with self.decoding(name):
            return None if data is None else msgspec.json.decode(data, type=shape)

    @contextmanager
    def decoding(self, name: str) -> Iterator[None]:
        try:
            yield
        except (msgspec.DecodeError, KeyError) as error:
            raise JobError(f"is damaged, or from a later release ({error})", self.path(name)) from None

    def stage(self) -> IO[bytes]:
        return self.store.stage(self.path(SCRATCH))

    def publish(self, staged: IO[bytes], name: str, rows: int = 0) -> OutputFile:
        return OutputFile(name, rows, self.store.publish(staged, self.path(name)))

    def write(self, name: str, data: bytes, rows: int = 0) -> OutputFile:
        with self.stage() as staged:
            staged.write(data)
            return self.publish(staged, name, rows)

    def write_durably(self, name: str, data: bytes, rows: int = 0) -> OutputFile:
        """A power cut leaves the old file or the new one, and only the new one once this has returned."""
        with self.stage() as staged:
            staged.write(data)
            self.store.flush(staged)
            file = self.publish(staged, name, rows)
        self.sync([name])
        return file

    def sync(self, names: Iterable[str]) -> None:
        self.store.sync(list(map(self.path, names)))

    def move(self, name: str, new_name: str) -> None:
        self.store.move(self.path(name), self.path(new_name))

    def delete(self, name: str) -> None:
        self.store.delete(self.path(name))

    def sizes(self, *subfolders: str) -> dict[str, int]:
        files = (file for subfolder in subfolders for file in self.store.walk(self.path(subfolder)))
        return {file.path[len(self.root) + 1 :]: file.size for file in files}

    def our_files(self) -> Iterator[tuple[str, int]]:
        """The name and size of each data file of ours, except documents, whose names do not tell."""
        return (file for file in self.sizes(*DATA_FOLDERS).items() if _OUR_DATA.fullmatch(file[0]))

    def our_state(self, subfolder: str = STATE) -> set[str]:
        """The names of our state files, except the ledger, the lease and others with a fixed name."""
        return set(filter(_OUR_STATE.fullmatch, self.sizes(subfolder)))

    def letters_set_aside(self) -> list[str]:
        return sorted(filter(_SET_ASIDE.fullmatch, self.sizes(SUPERSEDED)))

    def wrote(self, path: str) -> bool:
        return path.startswith(f"{self.root}/") and bool(_OUR_DATA.fullmatch(path[len(self.root) + 1 :]))

    def delete_all(self, names: Iterable[str]) -> None:
        self.store.delete_all([self.path(name) for name in names])
