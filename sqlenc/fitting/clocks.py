"""Sets the instant that a model describes, and refuses a time that would move it by mistake."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.rows import Rows
from sqlenc.backends.sorting import rising_order
from sqlenc.columns.times import TIME, check_unit, instant, span, time_of
from sqlenc.columns.types import ColumnType
from sqlenc.errors import DataError, PlanError, brief, quantity
from sqlenc.fitting.level_codes import can_be_coded
from sqlenc.state.fitted import Counts, RowSummary
from sqlenc.state.layout import Layout
from sqlenc.stats.horizon import Clock, Horizon, just_after

_BINS = 1000
_YEAR = span("360d")


@dataclass(frozen=True, order=True)
class _Stretch:
    """Rows that lie close together in time."""

    first: float
    last: float
    rows: int
    longest_gap: float


def _histogram(layout: Layout, data: Rows, row_summary: RowSummary, column: str) -> list[_Stretch]:
    """The bins that have rows. Any gap that matters is wider than a bin, so no sort is needed."""
    if column not in row_summary.spans:
        return []
    first, last = row_summary.spans[column].first, row_summary.spans[column].last
    query = data.query()
    reader = layout.reader(data.source(query))
    moment = reader.moment(column)
    place = sql.divide(sql.double(moment) - sql.literal(float(first)), (last - first) / _BINS or 1)
    place = exp.Floor(this=place)
    if can_be_coded(data):
        found = _bins(*map(np.asarray, data.read([moment, sql.cast(place, "SMALLINT")])))
    else:
        items = {"moment": moment, "place": sql.cast(place, "BIGINT")}
        rows = query.add("times", sql.select(items, reader.source.table))
        moment, place = sql.columns(items, rows).values()
        bins = {"low": exp.Min(this=moment), "high": exp.Max(this=moment), "row_count": sql.count()}
        found = data.fetch(query, sql.select(bins, rows, group=[place])).columns
    each = zip(*(own.tolist() for own in map(np.asarray, found)), strict=True)
    return [_Stretch(low, high, count, high - low) for low, high, count in each]


def _bins(times: NDArray[Any], places: NDArray[Any]) -> list[NDArray[Any]]:
    """The least and greatest time and the rows of each place that occurs."""
    if (order := rising_order(places)) is not None:
        times, places = times.take(order), places.take(order)
    starts = np.flatnonzero(np.append(True, places[1:] != places[:-1]))
    ends = (end.reduceat(times, starts) for end in (np.minimum, np.maximum))
    return [*ends, np.diff(starts, append=len(places))]


def _as_stretch(counts: Counts, column: str) -> _Stretch:
    clock, first = counts.clocks[column], counts.row_summary.spans[column].first
    return _Stretch(
        min(first, clock.as_of), clock.as_of, counts.row_summary.bounds.rows, clock.longest_gap
    )


def _joined(before: _Stretch, after: _Stretch, all_rows: int) -> _Stretch:
    # A few placeholders such as 1970 say nothing about the usual gaps.
    gap = after.first - before.last if before.rows > all_rows / 100 else 0
    longest = max(before.longest_gap, after.longest_gap, gap)
    return _Stretch(before.first, max(before.last, after.last), before.rows + after.rows, longest)


@dataclass(frozen=True)
class _Column:
    """One time column, and the horizons on it."""

    name: str
    kind: ColumnType
    horizons: Sequence[Horizon]

    def _is_stray(self, before: _Stretch, gap: float, strays: int, given: int) -> bool:
        """Whether the `strays` rows after a gap, out of the `given` ones, look like a mistake."""
        length, is_time = before.last - before.first, self.kind is ColumnType.TIMESTAMP
        if not length:
            return is_time and gap > 10 * _YEAR and strays <= before.rows
        if gap <= 10 * before.longest_gap:
            return False
        memory = min(horizon.memory for horizon in self.horizons)
        are_few = strays <= max(3, given / 100) and before.rows >= 20
        is_huge = gap > max(length, _YEAR) if is_time else gap > 100 * length
        return (are_few and gap > min(length, memory)) or (is_huge and strays <= before.rows)

    def longest_gap(self, stretches: Sequence[_Stretch], given: int, *, check: bool) -> float:
        before, *others = sorted(stretches)
        all_rows = sum(stretch.rows for stretch in stretches)
        for after in others:
            strays = all_rows - before.rows
            if check and self._is_stray(before, after.first - before.last, strays, given):
                raise DataError(
                    f"Column {brief(self.name)} holds {time_of(after.first, self.kind)}, far "
                    f"beyond the other times, which end at {time_of(before.last, self.kind)}. The "
                    f"model would move on to that time for good. Correct the "
                    f"{quantity(strays, 'row')} from there on or, if the time is meant, name the "
                    "instant to serve with as_of= (--as-of)."
                )
            before = _joined(before, after, all_rows)
        return before.longest_gap

    def check_reaches(self, as_of: float, clock: Clock) -> None:
        """A model can go back only as far as it has dropped and merged no row."""
        for horizon in self.horizons:
            now, settled = horizon.now(as_of), clock.settled
            has_merged = settled is not None and settled + horizon.delay >= now
            if now < horizon.now(clock.as_of) and (horizon.window or has_merged):
                raise DataError(
                    f"as_of={time_of(as_of, self.kind)} is before the model's own, "
                    f"{time_of(clock.as_of, self.kind)}, and it cannot go back that far. Fit "
                    "again with that as_of=, and with base= to keep the columns."
                )

    def clock(self, as_of: float, latest: float, gap: float, earlier: Sequence[Clock]) -> Clock:
        each = [horizon.settled(as_of, self.kind) for horizon in self.horizons]
        known = [time for time in each if time is not None]
        settled = [min(latest, *known)] if len(known) == len(each) else []
        settled += [clock.settled for clock in earlier if clock.settled is not None]
        return Clock(as_of, latest, max(settled, default=None), gap)


def _given_instant(as_of: Any, layout: Layout) -> float | None:
    if as_of is None:
        return None
    if not layout.plan.horizons:
        raise PlanError(
            "as_of= is the instant that PointInTime features describe, and the plan has none. "
            "Leave it out, or give scheme=PointInTime(...)."
        )
    time = TIME.apply("as_of", as_of)
    for column in layout.plan.horizons:
        check_unit("as_of", time, column, layout.types.times[column])
    return instant(time)


def set_clocks(
    layout: Layout,
    as_of: Any,
    earlier: Sequence[Counts] = (),
    batch: tuple[Rows, RowSummary] | None = None,
) -> Mapping[str, Clock]:
    """The clocks of a model that holds the rows of some `earlier` models, and a new batch."""
    given, clocks = _given_instant(as_of, layout), {}
    for name, horizons in layout.plan.horizons.items():
        column = _Column(name, layout.types.times[name], horizons)
        new = _histogram(layout, *batch, name) if batch else []
        old = [counts.clocks[name] for counts in earlier]
        stretches = [*(_as_stretch(counts, name) for counts in earlier), *new]
        gap = column.longest_gap(stretches, sum(s.rows for s in new), check=given is None)
        ends = [stretch.last for stretch in new]
        defaults = [clock.as_of for clock in old]
        defaults += [just_after(max(ends), horizons, column.kind)] if ends else []
        now = max(defaults) if given is None else given
        for clock in old:
            column.check_reaches(now, clock)
        clocks[name] = column.clock(now, max([*ends, *(c.latest for c in old)]), gap, old)
    return clocks
