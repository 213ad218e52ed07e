"""Applies encoders' formulas to stats, wherever those come from.

A formula is first written over named inputs. Only then are its inputs looked for, so a query
never computes a sum that no formula reads.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from sqlglot import exp

from sqlenc import sql
from sqlenc.compiler.pooling import POOLED
from sqlenc.encoders.statistic import Features, FormulaInputs
from sqlenc.schemes.base import Scheme
from sqlenc.sql import Expr
from sqlenc.sql.query import Query
from sqlenc.sql.steps import Steps
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import FeatureGroup, StatisticGroup
from sqlenc.stats.measures import Measure, Sums

Scope = int | Literal["all", "fitted"]
"""The rows of a sum: a level's under the grouping of that number, all that count, or all fitted."""


@dataclass(frozen=True)
class Stat:
    """One input of a formula."""

    scope: Scope
    measure: Measure
    view: int


@dataclass(frozen=True)
class Totals:
    read: Callable[[Measure], Expr]
    joins: Sequence[exp.Join] = ()


def fitted_totals(fitted: Fitted, group: FeatureGroup) -> Totals:
    return Totals(lambda measure: sql.double(fitted.total(group.groupings[0], measure)))


class Formulas:
    """The formulas of some groups that read the same stats; in training, under one scheme."""

    def __init__(
        self,
        fitted: Fitted,
        scheme: Scheme | None = None,
        steps: Steps | None = None,
        stem: str = "",
    ) -> None:
        """Several can share their `steps`, if each has a `stem` for the names of its inputs."""
        self._stem, self.pooled = stem, stem + POOLED
        self._fitted, self._scheme = fitted, scheme
        self._views = scheme.views if scheme else 1
        self._stats: dict[str, Stat] = {}
        self.steps = steps or Steps()

    def _sums(self, group: StatisticGroup, scope: Scope, outcome: int, view: int) -> Sums[Expr]:
        prefix = f"{scope}_" if isinstance(scope, str) else f"g{scope}_" if scope else ""
        ending = f"_v{view}" if self._views > 1 and scope != "fitted" else ""

        def get(measure: Measure) -> Expr:
            stored = measure.for_outcome(self._fitted.layout.label_of(group.of), outcome)
            name = self._stem + prefix + stored.name + ending
            self._stats[name] = Stat(scope, stored, view)
            return sql.column(name)

        return Sums(get)

    def _inputs(self, group: StatisticGroup, outcome: int, view: int) -> FormulaInputs:
        layout, scheme, horizon = self._fitted.layout, self._scheme, group.groupings[0].horizon
        fitted, counted = (self._sums(group, scope, outcome, view) for scope in ("fitted", "all"))
        rescales = scheme is not None and scheme.rescales_counts and group.encoder.counts_rows
        overall = fitted if scheme is None or scheme.prior_from_fit else counted
        return FormulaInputs(
            levels=[self._sums(group, at, outcome, view) for at in range(len(group.groupings))],
            overall=overall,
            counted=counted if rescales else overall,
            full=fitted if rescales else None,
            constants=self._fitted.constants[group][outcome],
            shift=label.shift if (label := layout.label_of(group.of)) else 0,
            pooled=sql.column(self.pooled),
            whole=layout.counts_whole_rows(self._fitted.row_summary.bounds)
            and not (horizon and horizon.half_life),
            let=self.steps.let,
        )

    def _view(self, group: StatisticGroup, outcome: int, view: int) -> Features:
        x, encoder = self._inputs(group, outcome, view), group.encoder
        values = encoder.formula(x)
        if encoder.unseen in ("value", "error"):
            return values
        has_rows = x.level.get(encoder.measures[0]) > 0
        otherwise = None if isinstance(encoder.unseen, str) else sql.constant(encoder.unseen)
        return {
            name: sql.case((has_rows, value), otherwise=otherwise) for name, value in values.items()
        }

    def values(self, group: StatisticGroup, outcome: int) -> Features:
        """The formula's values, averaged over the views that have one."""
        chosen = range(self._views) if group.window is None else [group.window]
        views = [self._view(group, outcome, view) for view in chosen]
        if len(views) == 1:
            return views[0]
        means = {}
        for name in views[0]:
            each = [self.steps.let(f"{name}_estimate", view[name]) for view in views]
            given = sql.added(sql.indicator(sql.not_null(value)) for value in each)
            means[name] = sql.ratio(
                sql.double(sql.added(sql.coalesce(value, 0) for value in each)), given
            )
        return means

    def features(self, group: StatisticGroup) -> Features:
        outputs, finished = group.outputs(self._fitted.layout), {}
        for outcome in dict.fromkeys(output.outcome for output in outputs):
            constants = self._fitted.constants[group][outcome]
            finished[outcome] = group.encoder.finish(
                self.values(group, outcome), constants, self.steps.let
            )
        values = (finished[output.outcome][output.name] for output in outputs)
        return dict(zip(self._fitted.names[group], values, strict=True))

    def stats_read(self, items: Iterable[Expr]) -> dict[str, Stat]:
        used = self.steps.columns_read(items)
        return {name: stat for name, stat in self._stats.items() if name in used}

    def select(
        self,
        query: Query,
        stem: str,
        items: Features,
        inputs: Mapping[str, Expr],
        carried: Mapping[str, Expr],
        table: str | Expr,
        joins: Sequence[exp.Join],
    ) -> exp.Select:
        """The `carried` columns and `items`, given the `inputs` over a table and its joins."""
        used = self.steps.columns_read(items.values())
        is_plain = all(
            isinstance(value, exp.Column) or not value.find(exp.Column) for value in inputs.values()
        )
        if is_plain and not self.steps.stages(used):
            written = {name: self.steps.inlined(item, inputs) for name, item in items.items()}
            return sql.select({**carried, **written}, table, joins)
        named = query.add(
            f"{stem}_inputs",
            sql.select({**carried, **inputs}, table, joins),
            "The sums that the formulas read",
        )
        return sql.select(
            {**sql.columns(carried), **items}, self.steps.write(query, stem, named, used)
        )
