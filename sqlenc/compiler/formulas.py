"""Applies an encoder's formula to stats, wherever those come from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from sqlenc import sql
from sqlenc.compiler.pooling import POOLED
from sqlenc.encoders.statistic import Features, FormulaInputs, Statistic
from sqlenc.sql import Expr
from sqlenc.sql.query import Query, Steps
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import FeatureGroup
from sqlenc.stats.measures import Measure, Sums

Stat = Callable[[Measure, int], Expr]
"""Gives a stored measure in one of a scheme's views."""


@dataclass(frozen=True)
class Cases:
    """A table with a row for each case to encode, and the way to each row's stats."""

    table: str
    carried: Sequence[str]
    levels: Sequence[Stat]
    overall: Stat
    joins: Sequence[exp.Join] = ()
    counted: Stat | None = None
    """The rows that the stats were drawn from, where the prior is not."""
    full: Stat | None = None
    views: int = 1
    pooled: Expr | None = None
    """The flag for the long tail, if it is not a column of the table."""


def fitted_totals(fitted: Fitted, group: FeatureGroup) -> Stat:
    return lambda measure, view: sql.double(fitted.total(group.groupings[0], measure))


@dataclass
class Formula:
    """One CTE names the stats that the formula reads; the next ones compute with the names."""

    fitted: Fitted
    group: FeatureGroup
    encoder: Statistic
    cases: Cases
    _named: dict[str, Expr] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._steps = Steps(self.cases.carried)

    def _sums(self, prefix: str, stat: Stat, outcome: int, view: int) -> Sums[Expr]:
        def get(measure: Measure) -> Expr:
            stored = measure.for_outcome(self.fitted.layout.label, outcome)
            name = prefix + stored.name + (f"_v{view}" if self.cases.views > 1 else "")
            if name not in self._named:
                self._named[name] = stat(stored, view)
            return sql.column(name)

        return Sums(get)

    def _inputs(self, outcome: int, view: int) -> FormulaInputs:
        cases, layout = self.cases, self.fitted.layout
        horizon = self.group.groupings[0].horizon
        overall = self._sums("all_", cases.overall, outcome, view)
        return FormulaInputs(
            levels=[
                self._sums(f"g{at}_" if at else "", stat, outcome, view)
                for at, stat in enumerate(cases.levels)
            ],
            overall=overall,
            counted=self._sums("counted_", cases.counted, outcome, view)
            if cases.counted
            else overall,
            full=self._sums("fitted_", cases.full, outcome, view) if cases.full else None,
            constants=self.fitted.constants[self.group][outcome],
            shift=layout.label.shift if layout.label else 0,
            pooled=sql.column(POOLED),
            whole=layout.counts_whole_rows(self.fitted.row_summary.bounds)
            and not (horizon and horizon.half_life),
            let=self._steps.let,
        )

    def _view(self, outcome: int, view: int) -> Features:
        x = self._inputs(outcome, view)
        values = self.encoder.formula(x)
        unseen = self.encoder.unseen
        if unseen in ("value", "error"):
            return values
        has_rows = x.level.get(self.encoder.measures[0]) > 0
        otherwise = None if isinstance(unseen, str) else sql.constant(unseen)
        return {
            name: sql.case((has_rows, value), otherwise=otherwise) for name, value in values.items()
        }

    def values(self, outcome: int) -> Features:
        """The formula's values, averaged over the views that have one."""
        views = [self._view(outcome, view) for view in range(self.cases.views)]
        if len(views) == 1:
            return views[0]
        means = {}
        for name in views[0]:
            each = [self._steps.let(f"{name}_estimate", view[name]) for view in views]
            given = sql.added(sql.indicator(sql.not_null(value)) for value in each)
            means[name] = sql.ratio(
                sql.double(sql.added(sql.coalesce(value, 0) for value in each)), given
            )
        return means

    def features(self) -> list[Expr]:
        outputs = self.fitted.layout.outputs(self.encoder)
        finished = {}
        for outcome in dict.fromkeys(output.outcome for output in outputs):
            constants = self.fitted.constants[self.group][outcome]
            finished[outcome] = self.encoder.finish(
                self.values(outcome), constants, self._steps.let
            )
        return [finished[output.outcome][output.name] for output in outputs]

    def select(self, query: Query, items: Sequence[Expr]) -> exp.Select:
        """The carried columns and `items`, which must come from `values` or `features`."""
        cases, stem = self.cases, self.fitted.layout.labels[self.group]
        flag = (
            {POOLED: cases.pooled or sql.column(POOLED, cases.table)} if self.encoder.pools else {}
        )
        inputs = sql.select(
            {**sql.columns(cases.carried, cases.table), **flag, **self._named},
            cases.table,
            cases.joins,
        )
        table = self._steps.write(query, stem, query.add(f"{stem}_inputs", inputs))
        return sql.select([*sql.columns(cases.carried).values(), *items], table)

    def feature_select(self, query: Query) -> exp.Select:
        named = zip(self.features(), self.fitted.names[self.group], strict=True)
        return self.select(query, [sql.alias(value, name) for value, name in named])


def columns_of(table: str) -> Stat:
    return lambda measure, view: sql.column(measure.name, table)


def columns_or_zero(table: str) -> Stat:
    """For a joined table, in which a level may have no row."""
    return lambda measure, view: sql.coalesce(sql.column(measure.name, table), 0)
