"""Encoded elements on their way between stages. All but small runs of them wait in a private folder."""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

_PREFIX = "threadshift-shuffle-"
_IN_MEMORY_BYTES = 256 << 10


class Spilled(NamedTuple):
    path: str
    start: int
    size: int


Chunk = bytes | Spilled  # Whole elements, one after another.


def size_of(chunks: Iterable[Chunk]) -> int:
    return sum(len(chunk) if isinstance(chunk, bytes) else chunk.size for chunk in chunks)


def read(chunk: Chunk) -> bytes:
    if isinstance(chunk, bytes):
        return chunk
    with open(chunk.path, "rb") as file:
        file.seek(chunk.start)
        return file.read(chunk.size)


def remove(chunks: Iterable[Chunk]) -> None:
    for path in {chunk.path for chunk in chunks if isinstance(chunk, Spilled)}:
        os.remove(path)


class SpillFile:
    def __init__(self, folder: str) -> None:
        self._path, self._size = os.path.join(folder, os.urandom(8).hex()), 0

    def keep(self, data: bytes) -> Chunk:
        """Returns `data` as a chunk, which stays in memory only if it is small and nothing was spilled."""
        return data if len(data) <= _IN_MEMORY_BYTES and not self._size else self.write([data])[0]

    def write(self, chunks: Iterable[bytes | bytearray]) -> list[Spilled]:
        written = []
        try:
            with open(self._path, "ab") as file:
                for data in chunks:
                    written.append(Spilled(self._path, self._size, file.write(data)))
                    self._size += len(data)
        except OSError as error:
            advice = f"{error.strerror}; set TMPDIR to a folder with room for the job's shuffles"
            raise OSError(error.errno, advice, os.path.dirname(self._path)) from None
        return written


@contextmanager
def _locked(folder: str | Path, wait: bool) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


@contextmanager
def spill_folder() -> Iterator[str]:
    """A private folder for one run. Those of killed runs are removed too, as they may hold message text."""
    for old in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError), _locked(old, wait=False):
            found = old.stat()
            # A new, empty folder may belong to a run that has yet to lock it.
            is_new = time.time() - found.st_mtime < 60 and not any(old.iterdir())
            if found.st_uid == os.getuid() and not is_new:
                shutil.rmtree(old)
    folder = tempfile.TemporaryDirectory(prefix=_PREFIX)
    with _locked(folder.name, wait=True), folder:
        yield folder.name
