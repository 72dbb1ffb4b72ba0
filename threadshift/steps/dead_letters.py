"""The record of a row that is not in `messages/`: a dead letter, or a row that was folded into another."""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from msgspec import UNSET, Raw, Struct, UnsetType, json

from threadshift.files.checksum import checksum_of
from threadshift.model.errors import ConversionError, Reason
from threadshift.model.rawjson import encode
from threadshift.steps.block import Block
from threadshift.tables.raw_block import Origin, Origins
from threadshift.tables.shapes.shape import Shape
from threadshift.tables.unpack import thread_name
from threadshift.tables.values import as_text


class DeadLetter(Struct, kw_only=True, gc=False):
    reason: str | UnsetType = UNSET
    detail: str | UnsetType = UNSET
    folded_into: Any = UNSET
    source: str | None = None
    position: int | None = None
    id: str | None = None
    thread_id: str | None = None
    format: str | None = None
    raw: Any = UNSET  # Text. Someone who fixes a row may also leave it here as an object.
    raw_base64: str | UnsetType = UNSET
    key: str | UnsetType = UNSET  # Format version 1 had none.

    @property
    def origin(self) -> Origin:
        return Origin(self.source, self.position, self.id, self.key or None)


# Fractions stay raw, since an id is known by its spelling.
letter_decoder = json.Decoder(DeadLetter, float_hook=Raw)


def _row_checksum(row: bytes) -> str:
    return checksum_of(row)[:16]


@lru_cache(maxsize=16)
def _source_checksum(source: str | None) -> str:
    return checksum_of((source or "").encode())[:8]


def _key(block: Block, index: int, origins: Origins, row: bytes) -> str:
    """The position, the place among the messages of its row, and checksums of the source and the text."""
    source, position = block.origin(index, origins)
    ordinal = block.shape.place_in_row(index)
    if (replayed := block.raw_block.replayed) and not ordinal:  # A row that fails again is the same letter.
        return replayed[block.shape.row_of(index)].letter or ""
    return f"{position}-{ordinal}-{_source_checksum(source)}-{_row_checksum(row)}"


def keys_of(block: Block, index: int, origins: Origins) -> tuple[str, str]:
    """The key that a row's letter has, and the one that it had in format version 1."""
    old_key = Origin(*block.origin(index, origins), block.shape.ids[index]).key
    return _key(block, index, origins, block.shape.original(index)) or old_key, old_key


def position_of(key: str) -> str:
    return key.partition(" ")[0].partition("-")[0]


def came_from(key: str, source: str) -> bool:
    return key.endswith(f" {source}") or f"-{_source_checksum(source)}-" in key


def row_checksum_in(key: str) -> str:
    """Equal for two letters of the same text, wherever it lay. A key of format version 1 has none."""
    return key if " " in key else key.rpartition("-")[2]


def row_of(letter: DeadLetter) -> bytes:
    if isinstance(letter.raw, str):
        return letter.raw.encode()
    if letter.raw:
        return encode(letter.raw)
    with suppress(ValueError):
        return b64decode(letter.raw_base64 or "")
    return b""


def is_edited(letter: DeadLetter) -> bool:
    """Whether the row differs from the one that the letter was first written for."""
    return bool(
        letter.key and letter.raw is not None and _row_checksum(row_of(letter)) != row_checksum_in(letter.key)
    )


def letters(block: Block, shape: Shape, outcomes: Mapping[int, Any]) -> dict[int, DeadLetter]:
    """The records of some messages, in their order. Each has its error, or the id that it was folded into."""
    if not outcomes:
        return {}
    origins = block.raw_block.origins()
    return {index: _letter(block, shape, index, origins, outcomes[index]) for index in sorted(outcomes)}


def _letter(block: Block, shape: Shape, index: int, origins: Origins, outcome: Any) -> DeadLetter:
    source, position = block.origin(index, origins)
    record = DeadLetter(
        source=source,
        position=position,
        id=shape.ids[index],
        thread_id=shape.thread_ids[index] or thread_name(block.raw_block, shape, index),
        format=shape.tags[index],
    )
    if isinstance(outcome, ConversionError):
        record.reason, record.detail = outcome.reason, outcome.detail
    else:
        record.folded_into = as_text(outcome) if isinstance(outcome, bytes) else outcome
        record.format = block.tags[index]
    original = shape.original(index)
    record.key = _key(block, index, origins, original) or UNSET
    if record.reason is Reason.TOO_LARGE:
        original = b""
    try:
        record.raw = original.decode() or None
    except UnicodeDecodeError:
        record.raw_base64 = b64encode(original).decode()
    return record
