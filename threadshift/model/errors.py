"""The errors that threadshift raises. None of them quotes message text."""

from enum import StrEnum


class Reason(StrEnum):
    """Why a row became a dead letter. The codes are stable."""

    INVALID_JSON = "invalid_json"
    INVALID_ENCODING = "invalid_encoding"
    MISSING_FIELD = "missing_field"
    UNKNOWN_FORMAT = "unknown_format"
    INVALID_MESSAGE = "invalid_message"
    TOO_LARGE = "too_large"
    TOO_DEEP = "too_deep"


class ConversionError(ValueError):
    """One row or message cannot be converted."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"

    def detached(self) -> ConversionError:
        """A copy to store. The traceback would keep a whole block in memory until the next collection."""
        return ConversionError(self.reason, self.detail)


class JobError(Exception):
    """A job cannot finish."""

    exit_status = 1

    def __init__(self, message: str, source: str | None = None) -> None:
        super().__init__(message)
        # Beam appends the failing step to `args`, so the plain message is kept apart.
        self.message = message if source is None else f"{source}: {message}"
        self.source = source

    def __str__(self) -> str:
        return self.message


class UsageError(JobError):
    """The command, or the input that it names, cannot be used as given."""

    exit_status = 2


class CheckError(JobError):
    """The job finished, and its result is not acceptable."""

    exit_status = 3
