"""Times and lengths of time as they are written in a plan."""

import datetime as dt
import re
from typing import Any

import numpy as np

from sqlenc.columns.types import ColumnType
from sqlenc.errors import PlanError, brief
from sqlenc.options import Rule, number
from sqlenc.sql.dialects.base import DAY, DAYS_TO_1970

Duration = dt.timedelta | str | float
"""A length of time such as "30d", or a number for a column of numbers."""
Time = dt.date | np.datetime64 | str | float
"""A time, or a number for a column of numbers."""

HOUR = DAY // 24
YEAR_ONE = -DAYS_TO_1970 * DAY
_MICROSECOND = dt.timedelta(microseconds=1)
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_LONGEST = 2**60
_UNITS = {
    spelling: dt.timedelta(**{unit + "s": 1}) // _MICROSECOND
    for unit, short in {
        "week": "w",
        "day": "d",
        "hour": "h",
        "minute": "min",
        "second": "s",
        "millisecond": "ms",
        "microsecond": "us",
    }.items()
    for spelling in (short, unit, unit + "s")
}


def span(duration: str | float | None) -> float:
    """A length of time in its column's unit: microseconds, unless the column holds numbers."""
    if not isinstance(duration, str):
        return duration or 0
    match = re.fullmatch(r"(\d{1,19}(?:\.\d+)?) *([a-z]+)", duration.strip().lower())
    if not match or match[2] not in _UNITS:
        raise ValueError(duration)
    amount = float(match[1]) if "." in match[1] else int(match[1])
    return round(amount * _UNITS[match[2]])


def instant(time: str | float) -> float:
    """A time in its column's unit. One without a zone counts as UTC."""
    if not isinstance(time, str):
        return time
    parsed = dt.datetime.fromisoformat(time)
    return (parsed.replace(tzinfo=parsed.tzinfo or dt.UTC) - _EPOCH) // _MICROSECOND


def time_of(instant: float, kind: ColumnType) -> dt.datetime | float:
    """An instant as users write it. A time comes in UTC, without a zone."""
    if kind is not ColumnType.TIMESTAMP:
        return instant
    epoch = _EPOCH.replace(tzinfo=None)
    earliest, latest = ((end - epoch) // _MICROSECOND for end in (dt.datetime.min, dt.datetime.max))
    return epoch + min(max(instant, earliest), latest) * _MICROSECOND


def _written(length: float) -> str:
    unit = next(unit for unit in ("d", "h", "min", "s", "us") if length % _UNITS[unit] == 0)
    return f"{length // _UNITS[unit]}{unit}"


def shortest(duration: str | float) -> str:
    """One spelling for each length: both '1w' and '168 hours' are 7d."""
    return _written(span(duration)) if isinstance(duration, str) else str(duration)


def _duration(value: Any) -> str:
    if isinstance(value, dt.timedelta):
        value = _written(value // _MICROSECOND)
    if not isinstance(value, str) or span(value) > _LONGEST:
        raise ValueError(value)
    return value


def _time(value: Any) -> str:
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    text = value.isoformat() if isinstance(value, dt.date) else value
    if not isinstance(text, str):
        raise ValueError(value)
    instant(text)
    return text


DURATION = Rule("a length of time such as '30d', '12h' or '15min'", _duration) | number(0, _LONGEST)
TIME = Rule("a time such as '2024-01-31' or '2024-01-31 08:00'", _time) | number(-(2**62), 2**62)


def check_unit(name: str, value: str | float | None, column: str, kind: ColumnType) -> None:
    """Times go with times, and numbers with numbers."""
    if (
        value is None
        or (value == 0 and name == "delay")
        or isinstance(value, str) == (kind is ColumnType.TIMESTAMP)
    ):
        return
    held, remedy = (
        ("times", "text, such as '30d' for a length or '2024-01-31' for a time")
        if kind is ColumnType.TIMESTAMP
        else ("numbers", "a number in the same unit")
    )
    raise PlanError(
        f"Column {brief(column)} holds {held}, but {name}={value!r}. Write it as {remedy}."
    )
