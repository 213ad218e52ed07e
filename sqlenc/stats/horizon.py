"""Which part of the past a feature counts, and the instant that a model describes.

Times and lengths are in their column's unit: microseconds, unless the column holds numbers.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.reader import Reader
from sqlenc.columns.types import ColumnType
from sqlenc.sql import Expr

MOMENT, KNOWN = "moment", "known"
"""The columns for a row's time, and for the time at which its target became known."""
NEVER = 2**62
_RESOLUTION = 2.0**-50


def tick(time: float, kind: ColumnType) -> float:
    """The step from a time to just after it."""
    return max(abs(time), 1) * _RESOLUTION if kind is ColumnType.NUMBER else 1


def time_since(now: Expr, minus_time: Expr, kind: ColumnType) -> Expr:
    """The time since a row, in seconds unless the column holds numbers."""
    length = sql.double(now) + minus_time
    return sql.divide(length, 1e6) if kind is ColumnType.TIMESTAMP else length


def _just_before(time: float, kind: ColumnType) -> float:
    return time - tick(time, kind) if kind is ColumnType.NUMBER else math.ceil(time) - 1


def _as_ratio(step: float) -> tuple[float, float]:
    """In doubles, 3 * 0.1 is later than a row at 0.3, and 3 * 1 / 10 is not."""
    over, under = Fraction(repr(float(step))).as_integer_ratio()
    return (float(over), float(under)) if max(over, under) < 2**53 else (float(step), 1.0)


def _round_down(time: float, step: float) -> float:
    """4.3 / 0.1 is a hair under 43. Allowing for that must not let a row count itself."""
    if isinstance(time, int) and isinstance(step, int):
        return time // step * step
    over, under = _as_ratio(step)
    return min(math.floor((time + abs(time) * _RESOLUTION) / step) * over / under, time)


def _round_down_sql(time: Expr, step: float, kind: ColumnType) -> Expr:
    if kind is ColumnType.NUMBER or not isinstance(step, int):
        time, (over, under) = sql.double(time), _as_ratio(step)
        steps = sql.divide(time + exp.Abs(this=time) * sql.literal(_RESOLUTION), step)
        length = sql.double(exp.Floor(this=steps)) * sql.literal(over)
        return sql.least(length if under == 1 else sql.divide(length, under), time)
    return time - (time % step + step) % step  # SQL's remainder is negative before 1970


@dataclass(frozen=True)
class Clock:
    """Where a model stands on one time column."""

    as_of: float
    """The instant that serving describes."""
    latest: float
    """The latest time among the rows, which may be after `as_of`."""
    settled: float | None
    """Rows up to this time have been added together, and can no longer be taken back."""
    longest_gap: float = 0
    """Between one time and the next, against which a stray time stands out."""

    @property
    def has_recent_rows(self) -> bool:
        return self.settled is None or self.settled < self.latest


@dataclass(frozen=True)
class Horizon:
    """The rows that a feature counts at some instant, for training and serving alike.

    With `now` as that instant rounded down to a multiple of `refresh`, a row counts if
    `now - delay - window <= time < now - delay`, and its target does if also `known_at < now`.
    """

    column: str
    delay: float = 0
    window: float | None = None
    half_life: float | None = None
    refresh: float | None = None
    known_at: str | None = None

    @property
    def ages(self) -> bool:
        """Whether what a row adds can change after it has begun to count."""
        return bool(self.window or self.half_life or self.known_at)

    @property
    def memory(self) -> float:
        """How long it takes until next to nothing is left of a row."""
        return min(self.window or math.inf, 10 * (self.half_life or math.inf))

    @property
    def dates(self) -> list[str]:
        return [MOMENT, KNOWN] if self.known_at else [MOMENT]

    def known(self, reader: Reader) -> Expr:
        """When a row's target became known. NULL means not yet."""
        kind = reader.types.times[self.column]
        never = float(NEVER) if kind is ColumnType.NUMBER else NEVER
        return sql.coalesce(reader.source.read(str(self.known_at), kind), never)

    def now(self, time: float) -> float:
        return _round_down(time, self.refresh) if self.refresh else time

    def now_sql(self, time: Expr, kind: ColumnType) -> Expr:
        return _round_down_sql(time, self.refresh, kind) if self.refresh else time

    def counts(self, moment: Expr, now: Expr) -> Expr:
        """Lengths are added to the row's time as training adds them, so both round alike."""
        begun = (moment + sql.literal(self.delay) if self.delay else moment) < now
        if not self.window:
            return begun
        return sql.all_of([begun, moment + sql.literal(self.delay + self.window) >= now])

    def settled(self, as_of: float, kind: ColumnType) -> float | None:
        """The time up to which rows need not be kept apart, or None if a target may still come.

        That is what has left the window. Without a window it is twice the delay, so that a
        period can still be counted again for a while after its targets have matured.
        """
        if self.known_at and not self.window:
            return None
        return _just_before(self.now(as_of) - self.delay - (self.window or self.delay), kind)


def _refresh(horizons: Sequence[Horizon]) -> float | None:
    return min((horizon.refresh for horizon in horizons if horizon.refresh), default=None)


def just_after(latest: float, horizons: Sequence[Horizon], kind: ColumnType) -> float:
    """The default `as_of`: the next refresh if there is one, or else the next instant."""
    step = _refresh(horizons)
    return _round_down(latest, step) + step if step else latest + tick(latest, kind)


def just_after_sql(latest: Expr, horizons: Sequence[Horizon], kind: ColumnType) -> Expr:
    """The same, where only the warehouse knows the latest time."""
    if step := _refresh(horizons):
        return _round_down_sql(latest, step, kind) + sql.literal(step)
    if kind is ColumnType.NUMBER:
        return latest + sql.greatest(exp.Abs(this=latest), 1) * sql.literal(_RESOLUTION)
    return latest + 1
