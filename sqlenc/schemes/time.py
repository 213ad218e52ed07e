"""Schemes in which a row is encoded from the past."""

import functools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.reader import ColumnTypes, Reader
from sqlenc.columns.times import DURATION, TIME, Duration, Time, check_unit, instant, shortest, span
from sqlenc.columns.types import ColumnType
from sqlenc.errors import brief
from sqlenc.options import COLUMN, REQUIRED, list_of, option
from sqlenc.schemes.base import Cells, Scheme
from sqlenc.sql import Expr
from sqlenc.sql.dialects.base import DAY
from sqlenc.sql.query import extended
from sqlenc.stats.aggregator import EXTREMES
from sqlenc.stats.horizon import KNOWN, MOMENT, Horizon, time_since
from sqlenc.stats.measures import AGE, Measure

MAX_WINDOWS = 16
_ERA = 100
"""Half-lives after which a running sum starts again, before its weights can overflow."""


def _length(length: float, kind: ColumnType) -> Expr:
    """Whole days are written as such, for the SQL's readers."""
    is_days = kind is ColumnType.TIMESTAMP and length and length % DAY == 0
    return sql.literal(int(length // DAY)) * DAY if is_days else sql.literal(length)


class _Timed(Scheme):
    column: str = option(REQUIRED, COLUMN)

    @property
    def times(self) -> tuple[str, ...]:
        return (self.column,)


class Holdout(_Timed):
    """Counts the rows before `cutoff`. Those rows themselves get NULL features.

    `column` holds each row's time. `noise` is the scale of seeded Laplace noise on each level's
    target sum.

    >>> rows = pd.DataFrame({"shop": "a", "day": [1, 2, 3, 4], "sold": [1, 0, 0, 1]})
    >>> scheme = se.Holdout("day", cutoff=4)
    >>> model = se.Plan([se.MEstimate("shop", m=0)], target="sold", scheme=scheme).fit(rows)
    >>> model.transform(rows, training=True).iloc[:, -1].round(3).tolist()
    [nan, nan, nan, 0.333]
    """

    tag = "holdout"
    positional = ("column", "cutoff")
    serves_order_statistics = True

    cutoff: str | float = option(REQUIRED, TIME)

    if TYPE_CHECKING:

        def __init__(self, column: str, cutoff: Time, *, noise: float | None = None) -> None: ...

    @property
    def position_count(self) -> int:
        return 2

    def check(self, types: ColumnTypes) -> None:
        check_unit("cutoff", self.cutoff, self.column, types.times[self.column])

    def position(self, reader: Reader) -> dict[str, Expr]:
        moment, cutoff = reader.moment(self.column), sql.literal(instant(self.cutoff))
        return {"is_after": sql.case((moment < cutoff, 0), (moment >= cutoff, 1))}

    def why_nothing_counts(self, first: Any, last: Any, latest: float) -> str | None:
        if first == 0 and latest >= instant(self.cutoff):
            return None
        lacking = "row is at or after" if first == 0 else "row that can be counted is before"
        return f"no {lacking} the cutoff. Choose one within the values of {brief(self.column)}."

    def sums(self, cells: Cells) -> str:
        return cells.all_earlier("by_period")

    def sees(self, own: Expr, counted: Expr) -> Expr:
        return counted < own


class PointInTime(_Timed):
    """Counts the rows strictly before `time - delay`, for the prior and for `Count` too.

    `window` keeps only that much of the past, up to `time - delay`, and `half_life` halves a
    row's weight each time that it passes. `known_at` names a column that says when each target
    became known. `refresh` is how often the served model is updated: a row's time is rounded down
    to a multiple of it, so that training sees a past as stale as serving will.

    A list of windows gives a set of features for each, named as in `user_count_7d`.

    Serving gives what training would give a new row at the model's `as_of`.

    `column` holds each row's time, and `delay` is how long a target takes to become known. `noise`
    is the scale of seeded Laplace noise on each level's target sum.

    >>> rows = pd.DataFrame({"shop": "a", "day": [1, 2, 3, 4], "sold": [1, 0, 0, 1]})
    >>> scheme = se.PointInTime("day", window=2)
    >>> model = se.Plan([se.MEstimate("shop", m=0)], target="sold", scheme=scheme).fit(rows)
    >>> model.transform(rows, training=True).iloc[:, -1].round(3).tolist()
    [nan, 1.0, 0.5, 0.0]
    """

    tag = "point_in_time"
    positional = ("column",)
    rescales_counts = False
    hides_future = True

    delay: str | float | None = option(None, DURATION)
    window: str | float | tuple[str | float, ...] | None = option(
        None, DURATION | list_of(DURATION)
    )
    half_life: str | float | None = option(None, DURATION)
    known_at: str | None = option(None, COLUMN)
    refresh: str | float | None = option(None, DURATION)

    if TYPE_CHECKING:

        def __init__(
            self,
            column: str,
            *,
            delay: Duration | None = None,
            window: Duration | Sequence[Duration] | None = None,
            half_life: Duration | None = None,
            known_at: str | None = None,
            refresh: Duration | None = None,
            noise: float | None = None,
        ) -> None: ...

    @property
    def _windows(self) -> Sequence[str | float | None]:
        return self.window if isinstance(self.window, tuple) else [self.window]

    @property
    def lengths(self) -> list[tuple[str, str | float]]:
        given = [(name, getattr(self, name)) for name in ("delay", "half_life", "refresh")]
        given += [("window", window) for window in self._windows]
        return [(name, length) for name, length in given if length is not None]

    def faults(self) -> Iterator[str]:
        for name, length in self.lengths:
            if name != "delay" and not span(length):
                yield f"{name} must be longer than 0, or be left out."
        if not len(set(map(span, self._windows))) == self.views <= MAX_WINDOWS:
            yield f"window takes up to {MAX_WINDOWS} different lengths, not {brief(self.window)}."

    def check(self, types: ColumnTypes) -> None:
        for name, length in self.lengths:
            check_unit(name, length, self.column, types.times[self.column])

    @property
    def views(self) -> int:
        return len(self._windows)

    @property
    def has_windows(self) -> bool:
        return isinstance(self.window, tuple)

    @functools.cached_property
    def horizons(self) -> list[Horizon]:
        return [
            Horizon(
                self.column,
                delay=span(self.delay),
                window=span(window) or None,
                half_life=span(self.half_life) or None,
                refresh=span(self.refresh) or None,
                known_at=self.known_at,
            )
            for window in self._windows
        ]

    def name_ending(self, view: int) -> str:
        lengths = {"": self._windows[view], "hl": self.half_life}
        return "_".join(mark + shortest(length) for mark, length in lengths.items() if length)

    def position(self, reader: Reader) -> dict[str, Expr]:
        return {MOMENT: reader.moment(self.column)}

    def target_details(self, reader: Reader) -> dict[str, Expr]:
        return {KNOWN: self.horizons[0].known(reader)} if self.known_at else {}

    def why_nothing_counts(self, first: Any, last: Any, latest: float) -> str | None:
        if first is not None and first + span(self.delay) < self.horizons[0].now(latest):
            return None
        return (
            f"no row that can be counted is old enough for any other, going by "
            f"{brief(self.column)}. Fit on a longer period, or shorten delay= or refresh=."
        )

    def sums(self, cells: Cells) -> str:
        """Sweep line. Each cell emits up to three events: it reads the past at its time, is added
        to the past after the delay, and is subtracted once the window has gone by as well. A
        running sum in the order of the events gives each read the cells that it may count.

        With a delay of 1 and a window of 3, a cell of day 10 reads on day 10, is added on day 11
        and leaves on day 14. Reads come first within a day, so those of days 12 to 14 count it.

        That costs one sort, however many windows there are. A RANGE frame is missing from some
        engines, and on PostgreSQL it adds up the whole frame again for each row.
        """
        are_sums = all(measure.merge == "sum" for measure in cells.measures)
        if are_sums and self.horizon == Horizon(self.column):
            return cells.all_earlier("by_moment")
        awaits_targets = self.known_at and any(m.kind != "weight" for m in cells.measures)
        known = [KNOWN] if awaits_targets else []
        events = self._events(cells, cells.add("by_moment", split_by=known), known)
        # Ties are broken wherever they can occur, so that rounding is the same in every run.
        order = ["due", "turn", *([MOMENT, *known] if known or self.refresh else [])]
        sums = {
            self.view_column(measure, view): self._running(cells, events, order, measure, view)
            for view in range(self.views)
            for measure in cells.measures
        }
        running = cells.derive(
            "running",
            "A running sum over the events",
            events,
            {**sql.columns(["turn"], events), **sums},
        )
        # Given an equality, PostgreSQL would expect next to no rows, and join them in a loop.
        reads, results = sql.column("turn", running) < 1, sql.columns(sums, running)
        past = "For each moment, the sums of the past that it may count"
        if not known:
            return cells.derive("past", past, running, results, where=reads)
        # A cell was split by when its targets became known, and each piece read the same past.
        cell = sql.columns([*cells.keys, MOMENT], running)
        items = cell | {name: exp.Max(this=value) for name, value in results.items()}
        select = sql.select(items, running, where=reads, group=cell.values())
        return cells.aggregator.query.add(f"{cells.stem}_past", select, past)

    def _turns(self, kind: ColumnType) -> Expr:
        """At the same instant a cell reads before others are added, and those before any leave."""
        delay, eras = span(self.delay), range(2 if self.half_life else 1)

        def turn(number: int, after: float, effects: Sequence[int], era: int) -> exp.Select:
            items: dict[str, sql.Operand] = {"turn": number, "due_after": _length(after, kind)}
            items |= {self._effect(view): effect for view, effect in enumerate(effects)}
            return sql.select(items | ({"next_era": era} if self.half_life else {}))

        turns = [turn(0, 0, [0] * self.views, 0)]
        turns += [turn(1, delay, [1] * self.views, era) for era in eras]
        for view, window in enumerate(self._windows if self.window else ()):
            effects = [-(other == view) for other in range(self.views)]
            turns += [turn(2, delay + span(window), effects, era) for era in eras]
        return sql.union_all(turns)

    def _effect(self, view: int) -> str:
        return "effect" if self.views == 1 else f"effect_v{view}"

    def _events(self, cells: Cells, table: str, known: Sequence[str]) -> str:
        query = cells.aggregator.query
        kind = cells.reader.types.times[self.column]
        comment = "A moment reads the past (0), joins it (1) and leaves it (2)"
        comment += f"; a day is {DAY} microseconds" if kind is ColumnType.TIMESTAMP else ""
        turns = query.once((self, "turns"), lambda: query.add("turns", self._turns(kind), comment))
        moment, is_read = sql.column(MOMENT, table), sql.equal(sql.column("turn", turns), 0)
        now = self.horizons[0].now_sql(moment, kind)
        due: Expr = moment + sql.column("due_after", turns)
        if known:
            due = sql.greatest(due, sql.column(KNOWN, table))
        if known or self.refresh:
            due = sql.case((is_read, now), otherwise=due)
        items = {"due": due, **sql.columns(["turn", *map(self._effect, range(self.views))], turns)}
        if self.half_life:
            half_life = span(self.half_life)
            since = sql.case((is_read, now - sql.literal(span(self.delay))), otherwise=moment)
            era = exp.Floor(this=sql.divide(sql.double(since), half_life * _ERA))
            items["era"] = sql.cast(era, "BIGINT") + sql.column("next_era", turns)
            start = items["era"] * sql.literal(half_life * _ERA)
            growth = sql.divide(sql.double(since - start), half_life)
            items["growth"] = exp.Pow(this=sql.double(2), expression=growth)
        select = extended(table, items)
        select.set("joins", [sql.cross_join(turns)])
        return query.add(f"{cells.stem}_events", select, "Those events, and when each is due")

    def _running(
        self, cells: Cells, events: str, by: Sequence[str], measure: Measure, view: int
    ) -> Expr:
        partition = sql.columns([*cells.keys, "era"] if self.half_life else cells.keys, events)
        order = list(sql.columns(by, events).values())
        amount, effect = sql.column(measure.name, events), sql.column(self._effect(view), events)
        if measure.merge != "sum":
            extreme = EXTREMES[measure.merge](this=sql.case((effect > 0, amount)))
            found = sql.over(extreme, partition.values(), order, sql.UP_TO)
            kind = cells.reader.types.times[self.column]
            return time_since(sql.column("due", events), found, kind) if measure == AGE else found

        def so_far(value: Expr) -> Expr:
            return sql.over(sql.total(value * effect), partition.values(), order, sql.UP_TO)

        if self.half_life:
            growth = sql.column("growth", events)
            result = sql.divide(so_far(cells.aggregator.finish(measure, amount) * growth), growth)
        else:
            result = cells.aggregator.finish(measure, so_far(amount))
        if self.window and (self.half_life or not cells.aggregator.is_exact(measure)):
            # Once every cell has expired, what is left is rounding and must read as 0.
            return sql.case((so_far(sql.indicator(amount.neq(0))) > 0, result), otherwise=0)
        return result
