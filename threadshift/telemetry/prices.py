"""The rates that apply to each request, from the user's file or the bundled price list."""

from datetime import UTC, datetime, time, timedelta
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from threadshift.files.storage import store_for
from threadshift.model.errors import UsageError
from threadshift.telemetry.groups import Floats, Ints
from threadshift.telemetry.price_list import find_model

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

Rate = Annotated[float, Meta(ge=0)]
# What is charged for. Each has a rate for a million, and no token is in two of them.
UNITS = ("fresh_input", "cache_read", "cache_write", "text_output", "reasoning", "requests")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY = 86_400
_FIRST_SECOND, _LAST_SECOND = 0, 2**37  # Any time between them is a valid `datetime`.


class Price(Struct, frozen=True, forbid_unknown_fields=True):
    """US dollars for a million tokens."""

    input: Rate
    output: Rate
    cached_input: Rate | None = None
    cache_write: Rate | None = None


Prices = dict[str, Price]


def read_prices(path: str) -> Prices:
    try:
        return msgspec.json.decode(store_for(path).read(path).decode("utf-8-sig"), type=Prices)
    except (msgspec.DecodeError, UnicodeDecodeError, OSError) as error:
        expected = '{"model": {"input": 1.25, "output": 10, "cached_input": 0.125}}'
        raise UsageError(f"{error}; a prices file looks like {expected}", path) from None


def rates(model: str, provider: str | None, own: Prices, seconds: Floats, inputs: Floats) -> Floats:
    """A row of rates by `UNITS` for each request to a model, or one row for all. NaN means no price.

    `seconds` is when each was made, or NaN, and `inputs` is the size of its prompt.
    """
    if price := own.get(model):
        return _row(price.input, price.cached_input, price.cache_write, price.output, None, 0)
    if (listed := find_model(model, provider)) is None:
        return np.full(len(UNITS), np.nan)
    noon = datetime.now(UTC).replace(hour=12, minute=0)  # Some providers charge less at night.
    whole = np.nan_to_num(seconds, nan=noon.timestamp()).clip(_FIRST_SECOND, _LAST_SECOND).astype(np.int64)
    periods, found = _periods(listed, whole), np.empty((len(whole), len(UNITS)))
    for period in np.flatnonzero(np.bincount(periods)):
        rows = np.flatnonzero(periods == period)
        prices = listed.get_prices(_EPOCH + timedelta(seconds=int(whole[rows[0]])))
        starts = _tier_starts(prices)
        tiers = np.array([_listed_row(prices, size) for size in (0, *(start + 1 for start in starts))])
        found[rows] = tiers[np.searchsorted(starts, inputs[rows])]
    return found


def _periods(model: ModelInfo, seconds: Ints) -> Ints:
    """Numbers the times, so that those with one number have one price."""
    constraints: list[Any] = [p.constraint for p in model.prices] if isinstance(model.prices, list) else []
    days = [(c.start_date - _EPOCH.date()).days for c in constraints if hasattr(c, "start_date")]
    hours = [_of_day(t) for c in constraints if hasattr(c, "start_time") for t in (c.start_time, c.end_time)]
    periods = np.searchsorted(np.array(sorted(days), np.int64) * _DAY, seconds, "right")
    if hours:
        periods = periods * (len(hours) + 1) + np.searchsorted(sorted(hours), seconds % _DAY, "right")
    return periods


def _of_day(moment: time) -> float:
    return datetime.combine(_EPOCH, moment, moment.tzinfo or UTC).timestamp() % _DAY


def _tier_starts(prices: ModelPrice) -> list[int]:
    return sorted({tier.start for price in vars(prices).values() for tier in getattr(price, "tiers", ())})


def _listed_row(prices: ModelPrice, prompt_size: int) -> Floats:
    from genai_prices.types import calc_unit_price

    keys = ("input", "cache_read", "cache_write", "output", "output_reasoning")
    listed = [*(getattr(prices, f"{key}_mtok") for key in keys), prices.requests_kcount]
    # A model that is sold by the hour or page has prices, but none of these.
    if any(vars(prices).values()) and all(price is None for price in listed):
        return np.full(len(UNITS), np.nan)
    inputs, read, write, outputs, reasoning, fee = (
        None if price is None else float(calc_unit_price(price, 1, prompt_size, 1)) for price in listed
    )
    return _row(inputs or 0, read, write, outputs or 0, reasoning, (fee or 0) * 1000)


def _row(
    inputs: float,
    read: float | None,
    write: float | None,
    outputs: float,
    reasoning: float | None,
    fee: float,
) -> Floats:
    """A kind of token that has no rate of its own costs the same as other input or output."""
    read, write = (inputs if rate is None else rate for rate in (read, write))
    return np.array([inputs, read, write, outputs, outputs if reasoning is None else reasoning, fee], float)
