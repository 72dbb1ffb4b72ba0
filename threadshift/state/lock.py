"""Keeps two runs out of one folder, without letting a dead run keep the next one out."""

import fcntl
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec import Struct

from threadshift.files.storage import is_remote
from threadshift.job import Job
from threadshift.model.errors import JobError
from threadshift.model.own_json import dumps
from threadshift.state.folder import STATE, Folder

LEASE = f"{STATE}/lease.json"
LEASE_SECONDS = 15 * 60
_RENEWAL_SECONDS = 3 * 60  # An object takes only about one write a second.
_RELEASED = 0.0


def _busy(root: str, advice: str = "") -> JobError:
    return JobError(f"another run is using this folder{advice}", root)


@contextmanager
def local_lock(root: str) -> Iterator[None]:
    """The kernel drops this lock when the last process that holds it ends, however it ends."""
    if is_remote(root):
        yield
        return
    os.makedirs(os.path.dirname(root), exist_ok=True)
    os.makedirs(root, mode=0o700, exist_ok=True)
    descriptor = os.open(root, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise _busy(root) from None
        yield
    finally:
        os.close(descriptor)


class _Lease(Struct):
    owner: str
    expires: float
    process: tuple[str, int] | None


def this_process() -> tuple[str, int]:
    # Containers can share a host name while they number their processes apart.
    namespace = os.readlink("/proc/self/ns/pid") if os.path.islink("/proc/self/ns/pid") else ""
    return f"{socket.gethostname()} {namespace}", os.getpid()


def this_boot() -> str:
    """An id that differs after a restart. It is empty on other systems than Linux."""
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as file:
        return file.read().strip()
    return ""


def _has_ended(lease: _Lease) -> bool:
    if lease.expires < time.time():
        return True
    if lease.process is None or lease.process[0] != this_process()[0]:
        return False
    try:
        os.kill(lease.process[1], 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


class Lease:
    """A bucket has no locks, so a run holds a lease and renews it before each step that writes."""

    def __init__(self, job: Job) -> None:
        self._job, self._folder = job, Folder(job.output)
        self._looked_at = time.monotonic()

    def acquire(self) -> None:
        self._update(may_take_over=True, may_reopen=True)

    def renew(self, may_reopen: bool = False) -> None:
        """Fails once the run has ended, so that a worker that was given up on cannot spoil its result."""
        self._update(may_reopen=may_reopen)

    def keep_alive(self) -> None:
        """Renews the lease now and then. Cheap enough to call for each item of a long step."""
        if time.monotonic() > self._looked_at + _RENEWAL_SECONDS:
            self._looked_at = time.monotonic()
            self.renew()

    def release(self) -> None:
        # The owner's name stays, so that a run that was taken over can still tell.
        self._update(may_reopen=True, release=True)

    def _update(self, may_take_over: bool = False, may_reopen: bool = False, release: bool = False) -> None:
        if not is_remote(self._job.output):
            return
        from threadshift.files.storage.gcs import GcsStore

        while True:  # A write is refused if someone else, such as another worker of this run, came first.
            stored = self._folder.stat(LEASE)
            lease = self._folder.load(LEASE, _Lease) if stored else None
            expires = _RELEASED if release else time.time() + LEASE_SECONDS
            if lease is None:
                if release:
                    return
            elif lease.owner != self._job.owner:
                if not (may_take_over and _has_ended(lease)):
                    advice = f"; if it died, its lease ends within {LEASE_SECONDS // 60} minutes"
                    raise _busy(self._job.output, advice)
            elif lease.expires == _RELEASED and not may_reopen:
                raise JobError("this run has already ended", self._job.output)
            elif abs(expires - lease.expires) < _RENEWAL_SECONDS:
                return
            new = dumps(_Lease(self._job.owner, expires, self._job.process))
            if GcsStore().replace(self._folder.path(LEASE), new, stored.version if stored else None):
                return
