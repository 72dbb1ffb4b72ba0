"""A caller's Python values, to and from JSON."""

import json
from collections.abc import Collection
from decimal import Decimal
from functools import partial
from typing import Any

import msgspec
from msgspec import Raw

from threadshift.model.errors import ConversionError, Reason
from threadshift.model.rawjson import Json, decode, too_deep_error


def _encoder(decimals: set[str] | None) -> msgspec.json.Encoder:
    def number(decimal: Decimal) -> Raw | None:
        if decimals is not None:
            decimals.add(str(decimal))
        return Raw(str(decimal)) if decimal.is_finite() else None

    return msgspec.json.Encoder(decimal_format=number)


_SHARED_ENCODER = _encoder(None)


def to_json(value: Any, decimals: set[str] | None = None) -> bytes:
    """A `Decimal`, as database drivers give, is a number. Its digits are added to `decimals`."""
    try:
        try:
            return (_SHARED_ENCODER if decimals is None else _encoder(decimals)).encode(value)
        except UnicodeEncodeError:  # Half a surrogate pair. Escaped, it is mended like one in a file.
            return to_json(_escaped(value), decimals)
    except RecursionError:
        raise too_deep_error() from None
    except TypeError as error:
        raise ConversionError(Reason.INVALID_JSON, f"content is not JSON ({error})") from None


def _escaped(value: Any) -> Any:
    if isinstance(value, dict):
        keys = (
            key.encode("utf-16", "surrogatepass").decode("utf-16", "replace") if isinstance(key, str) else key
            for key in value
        )
        return dict(zip(keys, map(_escaped, value.values()), strict=True))
    if isinstance(value, list | tuple):
        return list(map(_escaped, value))
    if isinstance(value, str):
        return Raw(json.dumps(value))
    plain = msgspec.to_builtins(value, builtin_types=(Decimal, bytes))
    return _escaped(plain) if isinstance(plain, dict | list | str) else plain


def _fraction(decimals: Collection[str], digits: str) -> Decimal | float:
    return Decimal(digits) if digits in decimals else float(digits)


def from_json(text: Json, decimals: Collection[str] = ()) -> Any:
    """A fraction that came as a `Decimal` goes back as one."""
    try:
        if not decimals:
            return decode(text)
        return msgspec.json.Decoder(float_hook=partial(_fraction, decimals)).decode(text)
    except msgspec.ValidationError:
        raise ConversionError(Reason.TOO_LARGE, "content holds a number too large for Python") from None
