"""Postgres's text-mode COPY doubles every backslash. Many such rows still parse, with the wrong text."""

import codecs
import io
import re
from collections.abc import Iterable
from enum import Enum, auto
from itertools import chain

import msgspec

from threadshift.model.errors import UsageError
from threadshift.model.rawjson import mend_surrogates

_ESCAPE = re.compile(rb"\\([\\nrt])")
_UNESCAPED = {b"\\": b"\\", b"n": b"\n", b"r": b"\r", b"t": b"\t"}
_AS_SPACES = bytes.maketrans(b"\n\r\t", b"   ")
_DOUBLED_QUOTE = re.compile(rb'\\\\"(?<!\\\\\\")')
_SEARCHED_BYTES = 1 << 20  # For doubled rows, in a file that begins with right ones.
_check_values = msgspec.json.Decoder(msgspec.Raw).decode_lines


class _Kind(Enum):
    LITERAL = auto()
    DOUBLED = auto()
    EITHER = auto()


def _parses(data: bytes) -> bool:
    for mend in (bytes, mend_surrogates):
        try:
            _check_values(mend(data.removeprefix(codecs.BOM_UTF8)))
        except msgspec.DecodeError, RecursionError:
            continue
        return True
    return False


def _all_paired(data: bytes) -> bool:
    return data.count(b"\\") == 2 * data.count(b"\\\\")


def _before_copy(line: bytes) -> bytes | None:
    """The JSON that COPY would have written as this line, if there is any."""
    if _all_paired(line):
        return original if _parses(original := line.replace(b"\\\\", b"\\")) else None
    # COPY writes a single backslash only for white space, which JSON allows outside strings alone.
    if b"\\" in _ESCAPE.sub(b"", line):
        return None
    body = line.rstrip(b"\r\n")
    original = _ESCAPE.sub(lambda match: _UNESCAPED[match[1]], body)
    return original.translate(_AS_SPACES) + line[len(body) :] if _parses(original) else None


def _undouble_line(line: bytes) -> bytes:
    if b"\\" not in line:
        return line
    if (original := _before_copy(line)) is not None:
        return original
    # A row that is damaged either way is undone like the rest, so that its dead letter can be mended.
    return line.replace(b"\\\\", b"\\") if _all_paired(line) and not _parses(line) else line


def undouble(data: bytes) -> bytes:
    """Undoes COPY's escapes in each line that COPY could have written."""
    return b"".join(map(_undouble_line, io.BytesIO(data))) if b"\\" in data else data


def _kind(line: bytes) -> _Kind | None:
    if b"\\" not in line:
        return None
    if _before_copy(line) is None:
        return _Kind.LITERAL if _parses(line) else None
    return _Kind.EITHER if _parses(line) else _Kind.DOUBLED


def _kinds(blocks: Iterable[bytes]) -> set[_Kind]:
    """A file with a doubled row is read to its end, since one right row would put others in doubt."""
    blocks, head = iter(blocks), list[bytes]()
    while sum(map(len, head)) < _SEARCHED_BYTES and (block := next(blocks, None)) is not None:
        head.append(block)
    suspect = any(_DOUBLED_QUOTE.search(block, 0, _SEARCHED_BYTES) for block in head)
    seen: set[_Kind] = set()
    for number, block in enumerate(chain(head, blocks), 1):
        if number > len(head) and _is_right(seen):
            break
        if b"\\" not in block or (seen == {_Kind.DOUBLED, _Kind.EITHER} and _is_all_doubled(block)):
            continue
        for kind in filter(None, map(_kind, io.BytesIO(block))):
            seen.add(kind)
            if len(seen) == len(_Kind) or (_is_right(seen) and not suspect):
                return seen
    return seen


def _is_right(seen: set[_Kind]) -> bool:
    return _Kind.LITERAL in seen and _Kind.DOUBLED not in seen


def _is_all_doubled(block: bytes) -> bool:
    return _all_paired(block) and _parses(block.replace(b"\\\\", b"\\"))


def has_doubled_backslashes(blocks: Iterable[bytes], path: str) -> bool:
    """Raises UsageError rather than guess about rows that parse both ways."""
    seen = _kinds(blocks)
    if len(seen) == len(_Kind):
        raise UsageError(
            "mixes rows from Postgres's text-mode COPY, whose backslashes are doubled, with right ones, and "
            "some rows could be either; split the file, or say what those are with --backslashes=doubled "
            "or --backslashes=literal",
            path,
        )
    if seen == {_Kind.EITHER}:
        raise UsageError(
            "every backslash is doubled, as Postgres's text-mode COPY writes them, but the text could be "
            "right as it is; pass --backslashes=doubled or --backslashes=literal, or export with `psql -At`",
            path,
        )
    return _Kind.DOUBLED in seen
