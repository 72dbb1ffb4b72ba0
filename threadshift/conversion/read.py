"""Reads each message of a thread in the format that it is really in."""

from collections.abc import Iterator
from functools import cache

from threadshift.conversion.detect import Candidates, candidates_of, fits_no_format, likeliest, what_was_found
from threadshift.formats import FORMATS
from threadshift.model.conversion import Conversion
from threadshift.model.errors import ConversionError
from threadshift.model.findings import Finding
from threadshift.model.rawjson import too_deep_error

_READERS = {tag: known.read for tag, known in FORMATS.items()}
_HIDING = frozenset({Finding.UNREADABLE_PART, Finding.UNKNOWN_PART})


def read_thread(thread: list[Conversion]) -> None:
    """A message that its tag's schema takes whole is in that format. Only the others are detected."""
    doubtful = []
    for conversion in thread:
        try:
            conversion.message = _READERS[conversion.tag](conversion)
        except ConversionError as error:
            conversion.error = error.detached()
        except RecursionError:
            conversion.error = too_deep_error()
            continue
        else:
            if not conversion.is_irregular:
                continue
        doubtful.append(conversion)
    if doubtful:
        usual = cache(lambda: likeliest(candidates_of(conversion.source) for conversion in thread))
        for conversion in doubtful:
            found = candidates_of(conversion.source)
            if _is_misread(conversion, found):
                _read_again(conversion, found, usual() if len(found.tags) > 1 else None)
            if _hides_parts(conversion):
                _read_whole(conversion, found)


def _is_misread(conversion: Conversion, found: Candidates) -> bool:
    if conversion.is_tagged:
        if (error := conversion.error) and not found.tags and found.outline.keys:
            conversion.error = ConversionError(
                error.reason, f"{error.detail} ({what_was_found(found.outline)})"
            )
        return bool(found.tags) if error else found.overrule(conversion.tag)
    if found.tags:
        return conversion.error is not None or not found.include(conversion.tag)
    if conversion.error or found.is_foreign:
        conversion.message, conversion.error = None, fits_no_format(found.outline)
    return False


def _read_again(conversion: Conversion, found: Candidates, usual: str | None) -> None:
    """One dead letter hides a whole branch, so a message under the wrong tag still converts."""
    attempt = next(_attempts(conversion, sorted(found.tags, key=lambda tag: tag != usual)), None)
    if attempt and (conversion.error or _hides_parts(conversion) or not _hides_parts(attempt)):
        conversion.become(attempt)


def _hides_parts(conversion: Conversion) -> bool:
    return not _HIDING.isdisjoint(conversion.findings)


def _read_whole(conversion: Conversion, found: Candidates) -> None:
    """Formats that share an outline may differ deeper down. One whose schema takes every part is right."""
    others = [tag for tag in found.tags if tag != conversion.tag]
    for attempt in _attempts(conversion, others):
        if not attempt.is_irregular:
            conversion.become(attempt)
            return


def _attempts(conversion: Conversion, tags: list[str]) -> Iterator[Conversion]:
    """The message as each of these formats reads it, if it does."""
    for tag in tags:
        attempt = conversion.afresh(tag)
        try:
            attempt.message = _READERS[tag](attempt)
        except ConversionError, RecursionError:
            continue
        if conversion.is_tagged:
            attempt.note(Finding.WRONG_TAG)
        yield attempt
