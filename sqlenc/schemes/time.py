"""Schemes in which a row is encoded from the past."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp

from sqlenc import sql
from sqlenc.options import COLUMN, REQUIRED, option
from sqlenc.query import extended
from sqlenc.schemes.base import Cells, Scheme
from sqlenc.schemes.durations import DURATION, TIME, check_unit, instant, span
from sqlenc.source import Kinds, Reader
from sqlenc.sql import Expr
from sqlenc.stats import Horizon, Measure

_ERA = 100
"""Half-lives after which a running sum starts again, before its weights can overflow."""


class _Timed(Scheme):
    column: str = option(REQUIRED, COLUMN)

    @property
    def times(self) -> tuple[str, ...]:
        return (self.column,)


class Holdout(_Timed):
    """Counts the rows before `cutoff`. Those rows themselves get NULL features."""

    tag = "holdout"
    positional = ("column", "cutoff")
    serves_order_statistics = True

    cutoff: str | float = option(REQUIRED, TIME)

    def check(self, kinds: Kinds) -> None:
        check_unit("cutoff", self.cutoff, self.column, kinds.times[self.column])

    def position(self, reader: Reader) -> dict[str, Expr]:
        moment, cutoff = reader.moment(self.column), sql.literal(instant(self.cutoff))
        return {"is_after": sql.case((moment < cutoff, 0), (moment >= cutoff, 1))}

    def sums(self, cells: Cells) -> str:
        return cells.all_earlier("by_period")

    def sees(self, own: Expr, counted: Expr) -> Expr:
        return counted < own


class PointInTime(_Timed):
    """Counts the rows strictly before `time - delay`, for the prior and for `Count` too.

    `window` keeps only that much of the past, up to `time - delay`, and `half_life` halves a
    row's weight each time that it passes. Serving applies both as of the latest time fitted.
    """

    tag = "point_in_time"
    positional = ("column",)
    rescales_counts = False
    hides_future = True

    delay: str | float | None = option(None, DURATION)
    window: str | float | None = option(None, DURATION)
    half_life: str | float | None = option(None, DURATION)

    def faults(self) -> Iterator[str]:
        for name in ("window", "half_life"):
            if getattr(self, name) is not None and not span(getattr(self, name)):
                yield f"{name} must be longer than 0; leave it out to keep all of the past."

    def check(self, kinds: Kinds) -> None:
        for name in ("delay", "window", "half_life"):
            check_unit(name, getattr(self, name), self.column, kinds.times[self.column])

    @property
    def horizon(self) -> Horizon | None:
        if self.window is None and self.half_life is None:
            return None
        return Horizon(self.column, span(self.window) or None, span(self.half_life) or None)

    def position(self, reader: Reader) -> dict[str, Expr]:
        return {"moment": reader.moment(self.column)}

    def sums(self, cells: Cells) -> str:
        """One running sum over events: a cell asks, later enters the past, and later expires.

        That costs a sort. A RANGE frame is missing from some engines, and on PostgreSQL it
        adds up the whole frame again for each row.
        """
        if not span(self.delay) and self.horizon is None:
            return cells.all_earlier("by_moment")
        events = self._events(cells, cells.add("by_moment"))
        sums = cells.each(lambda measure: self._running(cells, events, measure))
        running = cells.derive("running", events, {**sql.columns(["turn"], events), **sums})
        asks = sql.equal(sql.column("turn", running), 0)
        return cells.derive("past", running, sql.columns(sums, running), where=asks)

    def _turns(self) -> Expr:
        """At the same instant a cell asks before others enter or expire."""
        delay, eras = span(self.delay), range(2 if self.half_life else 1)
        turns = [(0, 0, 0, 0), *((1, delay, 1, era) for era in eras)]
        if self.window:
            turns += [(2, delay + span(self.window), -1, era) for era in eras]
        names = ("turn", "wait", "effect", "next_era")[: 4 if self.half_life else 3]
        return sql.union_all([sql.select(dict(zip(names, turn, strict=False))) for turn in turns])

    def _events(self, cells: Cells, table: str) -> str:
        query = cells.tally.query
        turns = query.once((self, "turns"), lambda: query.add("turns", self._turns()))
        moment, turn = sql.column("moment", table), sql.column("turn", turns)
        items = {
            "due": moment + sql.column("wait", turns),
            **sql.columns(["turn", "effect"], turns),
        }
        if self.half_life:
            asked = sql.case((sql.equal(turn, 0), span(self.delay)), otherwise=0)
            half_life = span(self.half_life)
            since = moment - asked
            era = exp.Floor(this=sql.divide(sql.double(since), half_life * _ERA))
            items["era"] = sql.cast(era, "BIGINT") + sql.column("next_era", turns)
            start = items["era"] * sql.literal(half_life * _ERA)
            growth = sql.divide(sql.double(since - start), half_life)
            items["growth"] = exp.Pow(this=sql.double(2), expression=growth)
        select = extended(table, items)
        select.set("joins", [sql.cross_join(turns)])
        return query.add(f"{cells.stem}_events", select)

    def _running(self, cells: Cells, events: str, measure: Measure) -> Expr:
        partition = sql.columns([*cells.keys, "era"] if self.half_life else cells.keys, events)
        order = list(sql.columns(["due", "turn"], events).values())
        amount, effect = sql.column(measure.name, events), sql.column("effect", events)

        def so_far(value: Expr) -> Expr:
            return sql.over(sql.total(value * effect), partition.values(), order, sql.UP_TO)

        if self.half_life:
            growth = sql.column("growth", events)
            result = sql.divide(so_far(cells.tally.finish(measure, amount) * growth), growth)
        else:
            result = cells.tally.finish(measure, so_far(amount))
        if self.window and (self.half_life or not cells.tally.is_exact(measure)):
            # Once every cell has expired, what is left is rounding and must read as 0.
            return sql.case((so_far(sql.indicator(amount.neq(0))) > 0, result), otherwise=0)
        return result
