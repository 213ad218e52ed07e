"""The SQL that moves a ledger on in time, and reads the serving stats from it.

A ledger has a row of sums for each level and time. The same SQL runs in DuckDB on a model's own
ledgers, and in a warehouse on those of `stats_in=` and dbt. Each query gives a row for each row
of the ledger, and leaves the adding up to its caller.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqlenc import sql
from sqlenc.compiler.counting import merged_known, merged_moment
from sqlenc.sql import Expr
from sqlenc.sql.query import Query, extended
from sqlenc.state.layout import Grouping, Layout
from sqlenc.stats.horizon import KNOWN, MOMENT, Clock, Horizon, time_since
from sqlenc.stats.measures import AGE, WEIGHT, Measure

_FADED = 200
"""Half-lives after which a row counts for nothing; engines raise errors on underflow."""


def merge_time(layout: Layout, grouping: Grouping, clocks: Mapping[str, Clock]) -> float | None:
    """The time up to which a ledger's rows are merged into one for each level."""
    column, horizon = str(layout.time_column(grouping)), grouping.horizon
    if horizon and horizon.window:
        return horizon.settled(clocks[column].as_of, layout.types.times[column])
    return clocks[column].settled


def merge_time_in_count(
    layout: Layout, grouping: Grouping, clocks: Mapping[str, Clock]
) -> float | None:
    """The same while rows are counted, when those that fade must still keep their own time."""
    horizon = grouping.horizon
    fades = horizon is not None and horizon.half_life and not horizon.window
    return None if fades else merge_time(layout, grouping, clocks)


@dataclass(frozen=True)
class Ledger:
    """A CTE that holds a ledger."""

    query: Query
    layout: Layout
    grouping: Grouping
    table: str
    measures: Sequence[Measure]

    def settled(self, until: float | None) -> exp.Select:
        """The rows up to a time, moved to that time: they fade on the way, or they expire."""
        moment, horizon = sql.column(MOMENT, self.table), self.grouping.horizon or Horizon("")
        dates = {MOMENT: merged_moment(moment, until)}
        if horizon.known_at:
            dates[KNOWN] = merged_known(sql.column(KNOWN, self.table), moment, until)
        stays = moment > sql.literal(until) if horizon.window else None
        return self._weighed(
            dates, stays, age=dates[MOMENT] - moment if until is not None else None
        )

    def served(self, now: Expr, joins: Iterable[exp.Join] = ()) -> exp.Select:
        """What each row adds to the stats that a new row at `now` would count."""
        moment, horizon = sql.column(MOMENT, self.table), self.grouping.horizon
        if horizon is None:
            return self._weighed({}, None, None)
        is_known = sql.column(KNOWN, self.table) < now if horizon.known_at else None
        age = now - sql.literal(horizon.delay) - moment
        dates = {"now": now} if AGE in self.measures else {}
        return self._weighed(dates, horizon.counts(moment, now), age, is_known, joins)

    def _weighed(
        self,
        dates: Mapping[str, Expr],
        counts: Expr | None,
        age: Expr | None,
        is_known: Expr | None = None,
        joins: Iterable[exp.Join] = (),
    ) -> exp.Select:
        """The keys, `dates`, and each sum times the share of it that counts.

        A date called `now` is instead the instant at which ages are taken.
        """
        keeps_levels = self.layout.refuses_unseen(self.grouping)
        shares: dict[str, Expr] = {}
        if keeps_levels or is_known or self._fades(age):
            shares["share"] = share = self._share(counts, age)
            shares |= {"target_share": sql.case((is_known, share), otherwise=0)} if is_known else {}
        select = extended(
            self.table, {f"new_{name}": value for name, value in dates.items()} | shares
        )
        select.set("joins", list(joins))
        if counts and not shares:  # a row counts in full or not at all
            select.set("where", exp.Where(this=counts))
        table = self.query.add(f"{self.table}_shares", select, "How much of each sum still counts")
        items = sql.columns(self.layout.aliases(self.grouping.parts), table)
        items |= {name: sql.column(f"new_{name}", table) for name in dates}
        now = items.pop("now", None)
        for measure in self.measures:
            value = sql.column(measure.name, table)
            own = "target_share" if is_known and measure.kind != "weight" else "share"
            for _ in range(measure.weight_power if shares and measure.is_sum else 0):
                value = value * sql.column(own, table)
            if measure == AGE and now is not None:
                kind = self.layout.types.times[str(self.layout.time_column(self.grouping))]
                value = time_since(now, value, kind)
            if keeps_levels and not measure.is_sum:
                value = sql.case((sql.column("share", table) > 0, value))
            items[measure.name] = value
        where = sql.column("share", table) > 0 if shares and not keeps_levels else None
        return sql.select(items, table, where=where)

    def _fades(self, age: Expr | None) -> bool:
        return bool(age and self.grouping.horizon and self.grouping.horizon.half_life)

    def _share(self, counts: Expr | None, age: Expr | None) -> Expr:
        half_life = self.grouping.horizon and self.grouping.horizon.half_life
        conditions, share = [] if counts is None else [counts], sql.double(1)
        if half_life and age is not None:
            halvings = sql.clamp(sql.divide(sql.double(age), half_life), 0, _FADED)
            share = exp.Pow(this=sql.double(0.5), expression=halvings)
            # Each update fades a merged row a little more, so its weight is what tells its age.
            weight = sql.column(WEIGHT.name, self.table)
            conditions += [halvings < _FADED, weight * share > sql.literal(0.5**_FADED)]
        return sql.case((sql.all_of(conditions), share), otherwise=0) if conditions else share
