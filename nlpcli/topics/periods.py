"""Reads the times of records, and bins them into periods."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime
from itertools import count, pairwise
from typing import Any

import numpy as np

from nlpcli.errors import DataError, truncate_text
from nlpcli.numeric.types import Float64Array
from nlpcli.records.batch import Batch, encode_json
from nlpcli.topics.settings import MAX_TIME, MIN_PERIOD, Period, Settings

type Time = float | date

_MAX_DEFAULT_PERIODS = 20
_YEARS = {"year": 1, "decade": 10}
_MONTHS = {"month": 1, "quarter": 3}
_DAYS = {"day": 1, "week": 7}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_DATE = re.compile(r"(\d{4})[-/](\d\d?)(?:[-/](\d\d?)(?:[T ](.+))?)?")


def read_times(batch: Batch, field: str, hint: str = "") -> list[Time]:
    """Return the number or the date in `field` of each record of `batch`. `hint` is for a missing field."""
    return [_parse_time(value, field) for value in batch.get_column(field, Any, hint or None)]


def read_training_times(batch: Batch, settings: Settings) -> list[Time]:
    """Return the time of each record of `batch`, checked against the period in `settings`."""
    times = read_times(batch, settings.time_field, "name it with `time_field`")
    if settings.period:
        compute_period_ids(times, settings.period)
    return times


def _parse_time(value: Any, field: str) -> Time:
    text = value.strip() if isinstance(value, str) else repr(value)
    if _NUMBER.fullmatch(text) and abs(float(text)) <= MAX_TIME:
        return float(text)
    if match := _DATE.fullmatch(text):
        with suppress(ValueError):
            day = date(int(match[1]), int(match[2]), int(match[3] or 1))
            return datetime.fromisoformat(f"{day}T{match[4]}").date() if match[4] else day
    raise DataError(
        f'"{field}" is not a time: {truncate_text(encode_json(value).decode())}; '
        "write a year, a number or a date such as 2024-03-31, or pass `skip_bad`"
    )


def compute_period_ids(times: Sequence[Time], period: Period) -> Float64Array:
    """Return the id of the period of each of `times`. Adjacent periods of length `period` differ by 1."""
    ids = {time: _compute_period_id(time, period) for time in dict.fromkeys(times)}
    numbers = [time for time in ids if not isinstance(time, date)]
    if len(numbers) < len(ids) and (
        outliers := [number for number in numbers if not 1 <= number <= date.max.year]
    ):
        raise DataError(
            f"the time {outliers[0]:.15g} is not a year, but others are dates; write it as a date"
        )
    return np.array([ids[time] for time in times], np.float64)


def _compute_period_id(time: Time, period: Period) -> int:
    if isinstance(period, str) and period not in _YEARS:
        if not isinstance(time, date):
            raise DataError(
                f"the time {time:.15g} is not a date, which periods of a {period} need; "
                "write a date, or train with a number as `period`"
            )
        if period in _DAYS:
            return (time.toordinal() - 1) // _DAYS[period]
        return (12 * time.year + time.month - 1) // _MONTHS[period]
    if isinstance(time, date):
        time = time.year + (time.month - 1 + (time.day - 1) / 31) / 12
    # The offset puts 0.3 in the period that starts at 3 * 0.1.
    return math.floor(time / _get_length(period) + 1e-9)


def _get_length(period: Period) -> float:
    return _YEARS[period] if isinstance(period, str) else period


def format_period(period_id: float, period: Period) -> str | float:
    """Return the start of the period `period_id` of length `period`: a number, or text such as 2024-Q1."""
    if isinstance(period, str) and period in _DAYS:
        return date.fromordinal(int(period_id) * _DAYS[period] + 1).isoformat()
    if isinstance(period, str) and period in _MONTHS:
        year, index = divmod(int(period_id), 12 // _MONTHS[period])
        return f"{year:04}-{index + 1:02}" if period == "month" else f"{year:04}-Q{index + 1}"
    start = float(f"{period_id * _get_length(period):.15g}")
    return int(start) if start.is_integer() else start


def select_period(times: Sequence[Time]) -> Period:
    """Return the shortest round period that bins `times` into at most 20 non-empty periods."""
    distinct = list(set(times))
    return next(
        period
        for period in _iterate_round_periods(distinct)
        if len(set(compute_period_ids(distinct, period).tolist())) <= _MAX_DEFAULT_PERIODS
    )


def _iterate_round_periods(times: list[Time]) -> Iterator[Period]:
    numbers = sorted(time for time in times if not isinstance(time, date))
    if not numbers:
        yield from ("day", "week", "month", "quarter")
    min_gap = min((later - earlier for earlier, later in pairwise(numbers)), default=1)
    for exponent in count(math.floor(math.log10(min(max(min_gap, MIN_PERIOD), 1)) + 1e-9)):
        yield from (float(f"{digit}e{exponent}") for digit in (1, 2, 5))
