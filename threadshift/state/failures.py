"""Inputs that a run could not use. A worker notes each in the folder, and goes on with the others."""

from msgspec import Struct

from threadshift.files.source import Segments
from threadshift.job import Job
from threadshift.model.errors import JobError
from threadshift.model.own_json import dumps
from threadshift.state.folder import FAILURES, Folder, digest


class Failure(Struct, frozen=True):
    path: str
    message: str
    exit_status: int  # The run's, if it has no usable input at all.

    def as_error(self) -> JobError:
        return JobError(self.message, self.path)


class FailedInputsError(JobError):
    def __init__(self, failures: list[Failure]) -> None:
        first, others = failures[0], len(failures) - 1
        super().__init__(
            first.message + (f" ({others:,} more could not be used)" if others else ""), first.path
        )
        self.failures, self.exit_status = failures, first.exit_status

    def __reduce__(self) -> tuple[type, tuple[list[Failure]]]:
        return type(self), (self.failures,)


class _Note(Struct):
    owner: str
    failure: Failure


def failure_of(job: Job, path: str, error: JobError) -> Failure:
    """Raises the error again if it is about the output folder, and so about the whole run."""
    if error.source == job.output:
        raise error
    message = error.message.removeprefix(f"{error.source}: ")
    return Failure(path=path, message=message, exit_status=error.exit_status)


def note(job: Job, failure: Failure) -> None:
    Folder(job.output).write(f"{FAILURES}/{digest(failure.path)}.json", dumps(_Note(job.owner, failure)))


def record(job: Job, segments: Segments, error: JobError) -> None:
    note(job, failure_of(job, segments.source.file.path, error))


def load_failures(folder: Folder, owner: str | None = None) -> list[Failure]:
    """The failures of one run, or of every run since the last commit."""
    notes = filter(None, (folder.load(name, _Note) for name in sorted(folder.our_state(FAILURES))))
    return [note.failure for note in notes if owner in (None, note.owner)]
