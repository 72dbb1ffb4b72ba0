"""Ids, times and heights, from the many ways that exports spell them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from types import NoneType
from typing import Any

import pyarrow as pa
from msgspec import UNSET, Raw

from threadshift.model.rawjson import encode

TIMESTAMP = pa.timestamp("us", "UTC")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_LAST = (datetime.max.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND
_FIRST = (datetime.min.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND
_NUMBER = re.compile(r"-?[0-9.]+(?:[eE][-+]?[0-9]+)?")
_UNITS = ((1e11, 1e6), (1e14, 1e3), (1e17, 1), (1e20, 1e-3))


def _scalar(value: Any) -> Any:
    """Opens MongoDB's wrappers, such as `{"$oid": …}`."""
    while isinstance(value, dict) and len(value) == 1 and next(iter(value)).startswith("$"):
        (value,) = value.values()
    return bytes(value).decode() if isinstance(value, Raw) else None if value is UNSET else value


def as_text(value: Any) -> str | None:
    if isinstance(value, float | Raw):  # pandas turns a column of integers and nulls into floats.
        return encode(value).decode().removesuffix(".0")
    value = _scalar(value)
    if isinstance(value, bytes):  # A binary id.
        return value.hex()
    return value if value is None or isinstance(value, str) else encode(value).decode()


def as_texts(values: list[Any]) -> list[str | None]:
    return values if set(map(type, values)) <= {str, NoneType} else list(map(as_text, values))


def as_number(value: Any) -> float | None:
    try:
        return float(_scalar(value))
    except TypeError, ValueError, OverflowError:
        return None


def as_microseconds(value: Any) -> int | None:
    """A time without a zone is UTC. A number is seconds, or the finer unit that makes it a plausible date."""
    value = _scalar(value)
    if isinstance(value, str) and not _NUMBER.fullmatch(value):
        try:
            moment = datetime.fromisoformat(
                value.strip().removesuffix(" UTC").replace(" -", "-").replace(" +", "+")
            )
        except ValueError:
            return None
        count = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MICROSECOND
    else:
        number = as_number(value)
        if number is None or not abs(number) < 1e20:
            return None
        count = round(number * next(scale for limit, scale in _UNITS if abs(number) < limit))
    return count if _FIRST <= count <= _LAST else None


def time_column(values: list[Any]) -> pa.Array:
    with suppress(pa.ArrowException):
        texts = pa.array(values, pa.string())
        # A failed cast is slow, so one value says which of the two to try: with a zone, or without.
        for kind in (TIMESTAMP, pa.timestamp("us")):
            with suppress(pa.ArrowInvalid):
                (texts.drop_null() if texts.null_count else texts)[:1].cast(kind)
                times = texts.cast(kind).cast(TIMESTAMP)
                counts = times.view(pa.int64()).fill_null(0).to_numpy()
                if counts.min(initial=0) >= _FIRST and counts.max(initial=0) <= _LAST:
                    return times
    return pa.array(list(map(as_microseconds, values)), TIMESTAMP)


def text_column(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values, pa.string())
    except pa.ArrowException:
        return pa.array(as_texts(values), pa.string())


def number_column(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values, pa.float64())
    except pa.ArrowException, OverflowError:
        return pa.array(list(map(as_number, values)), pa.float64())
