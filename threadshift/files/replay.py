"""Takes the rows back out of dead letters."""

import base64

import msgspec
from msgspec import Raw, Struct

from threadshift.model import rawjson
from threadshift.model.errors import ConversionError, JobError, Reason
from threadshift.model.rawjson import ABSENT
from threadshift.tables.raw_block import Origin, RawBlock

LETTER_KEYS = frozenset({"reason", "detail", "source", "position"})


class _Letter(Struct):
    source: str | None
    position: int | None
    id: str | None = None
    key: str | None = None
    raw: Raw = ABSENT
    raw_base64: str | None = None


def _row(letter: _Letter) -> bytes:
    if rawjson.is_text(letter.raw):
        return rawjson.decode_text(letter.raw).encode()
    return bytes(letter.raw) if rawjson.is_set(letter.raw) else base64.b64decode(letter.raw_base64 or "")


def open_letters(raw_block: RawBlock) -> None:
    """Replace a block's dead letters with the rows in them."""
    try:
        letters = [msgspec.json.decode(line, type=_Letter) for line in raw_block.lines]
        raw_block.lines = [_row(letter).replace(b"\r", b" ").replace(b"\n", b" ") for letter in letters]
    except ValueError, RecursionError:
        raise JobError(
            "holds a line that is not a dead letter; was it damaged by an edit?", raw_block.source
        ) from None
    raw_block.joined, raw_block.replayed = (
        None,
        [Origin(letter.source, letter.position, letter.id, letter.key) for letter in letters],
    )
    for index, line in enumerate(raw_block.lines):
        if not line:
            raw_block.errors[index] = ConversionError(
                Reason.TOO_LARGE, "the row was too large to keep; see its source"
            )
