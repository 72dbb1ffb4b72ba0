"""What the pipeline needs from a file system. Paths are never treated as globs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import IO, BinaryIO

from msgspec import Struct


class FileInfo(Struct, frozen=True):
    path: str
    size: int
    version: str  # Differs when the file has been written again.


class Store(ABC):
    @abstractmethod
    def normalise(self, path: str) -> str: ...

    @abstractmethod
    def stat(self, path: str) -> FileInfo | None:
        """None unless `path` is a file."""

    @abstractmethod
    def walk(
        self, folder: str, enter: Callable[[str], bool] | None = None, prefix: str = ""
    ) -> Iterator[FileInfo]:
        """Every file below a folder, which need not exist.

        Subfolders that `enter` refuses may be skipped, as may entries of `folder` whose names do not start
        with `prefix`.
        """

    @abstractmethod
    def open(self, path: str) -> BinaryIO: ...

    @abstractmethod
    def stage(self, scratch: str) -> IO[bytes]:
        """A file to write, which nobody sees until it is published."""

    @abstractmethod
    def publish(self, staged: IO[bytes], path: str) -> int:
        """Close a staged file and make it appear whole at `path`. Returns its size."""

    @abstractmethod
    def delete(self, path: str) -> None:
        """Remove a file if it is there."""

    def delete_all(self, paths: list[str]) -> None:
        for path in paths:
            self.delete(path)

    def move(self, source: str, path: str) -> None:
        """Give a file another name, in place of any file that has it."""
        with self.stage(path.rpartition("/")[0]) as staged:
            staged.write(self.read(source))
            self.publish(staged, path)
        self.delete(source)

    def write_out(self, staged: IO[bytes]) -> None:  # noqa: B027
        """Start putting a staged file's bytes on disk, and free the memory of those that are there."""

    def flush(self, staged: IO[bytes]) -> None:  # noqa: B027
        """Put a staged file's bytes on disk, so that a power cut cannot publish less than all of them."""

    def sync(self, paths: list[str]) -> None:  # noqa: B027
        """Make these files and their names survive a power cut. An upload already does."""

    def read(self, path: str) -> bytes:
        with self.open(path) as file:
            return file.read()
