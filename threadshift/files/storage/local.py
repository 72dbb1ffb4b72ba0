"""The local file system."""

import ctypes
import errno
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, BinaryIO

from threadshift.files.storage.store import FileInfo, Store

_EARLY_WRITEBACK_BYTES = 1 << 20
_MOST_FILES_SYNCED_SINGLY = 500


class LocalStore(Store):
    def normalise(self, path: str) -> str:
        folder, name = os.path.split(os.path.abspath(path))
        # A link to a file keeps its own name. Folders are resolved, so that two routes to one compare equal.
        return os.path.realpath(path) if os.path.isdir(path) else os.path.join(os.path.realpath(folder), name)

    def stat(self, path: str) -> FileInfo | None:
        try:
            found = os.stat(path)
        except FileNotFoundError, NotADirectoryError:
            return None
        return FileInfo(path, found.st_size, str(found.st_mtime_ns)) if stat.S_ISREG(found.st_mode) else None

    def walk(
        self, folder: str, enter: Callable[[str], bool] | None = None, prefix: str = ""
    ) -> Iterator[FileInfo]:
        seen = set()
        for parent, children, names in os.walk(folder, onerror=_raise_unless_absent, followlinks=True):
            if (real := os.path.realpath(parent)) in seen:
                children.clear()
                continue
            seen.add(real)
            children[:] = sorted(c for c in children if enter is None or enter(os.path.join(parent, c)))
            yield from filter(None, (self.stat(os.path.join(parent, name)) for name in names))

    def open(self, path: str) -> BinaryIO:
        return open(path, "rb")

    def stage(self, scratch: str) -> IO[bytes]:
        path = f"{scratch}/{os.urandom(8).hex()}.tmp"
        try:
            return open(path, "xb")
        except FileNotFoundError:
            os.makedirs(scratch, exist_ok=True)
            return open(path, "xb")

    def publish(self, staged: IO[bytes], path: str) -> int:
        size = staged.tell()
        if size >= _EARLY_WRITEBACK_BYTES:  # So that `sync` finds little left to do.
            self.write_out(staged)
        staged.close()
        _rename(staged.name, path)
        return size

    def move(self, source: str, path: str) -> None:
        _rename(source, path)

    def write_out(self, staged: IO[bytes]) -> None:
        if sys.platform == "linux":
            staged.flush()
            os.posix_fadvise(staged.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def flush(self, staged: IO[bytes]) -> None:
        staged.flush()
        os.fsync(staged.fileno())

    def sync(self, paths: list[str]) -> None:
        if len(paths) > _MOST_FILES_SYNCED_SINGLY and sys.platform == "linux":
            _sync(paths[0], whole_file_system=True)
            return
        folders = {os.path.dirname(path) for path in paths}
        for path in {*paths, *folders, *map(os.path.dirname, folders)}:
            # A folder that would be empty is not made, and the one above ours need not be readable.
            with suppress(FileNotFoundError, PermissionError):
                _sync(path)

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            os.remove(path)


def _rename(source: str, path: str) -> None:
    try:
        os.replace(source, path)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.replace(source, path)


def _sync(path: str, whole_file_system: bool = False) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        if not whole_file_system:
            os.fsync(descriptor)
        elif ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), path)
    except OSError as error:
        if error.errno != errno.EINVAL:  # Some file systems have no way to sync a folder.
            raise
    finally:
        os.close(descriptor)


def _raise_unless_absent(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error
