"""Sorts the statistics of a training query by the sums that they read."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from sqlenc.columns.keys import Part
from sqlenc.compiler.context import Context
from sqlenc.compiler.formulas import Formulas, Scope, Stat, fitted_totals
from sqlenc.compiler.noise import noisy
from sqlenc.schemes.base import Scheme
from sqlenc.sql import Expr
from sqlenc.sql.identifiers import ascii_slug
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import StatisticGroup
from sqlenc.stats.measures import Measure, N

Members = Sequence[StatisticGroup]
Counting = tuple[Scheme, str | None]
"""A scheme, and the column that is added up under it, as in Grouping."""


@dataclass(frozen=True)
class SumsTable:
    """Names a table of sums, which all who need it share."""

    counting: Counting
    kind: Hashable
    parts: tuple[Part, ...]
    pooled_for: StatisticGroup | None = None
    """The group whose rare levels count as one in it."""


def _kind(group: StatisticGroup, scheme: Scheme) -> Hashable:
    """Sums of different kinds cannot share a table. A count does not wait for the target."""
    awaits_target = (
        group.encoder.uses_target and scheme.horizon is not None and bool(scheme.horizon.known_at)
    )
    return group.encoder.has_order_statistics, awaits_target


def by_scheme(fitted: Fitted) -> dict[Counting, list[Members]]:
    """The groups of each bundle."""
    alike: dict[Counting, dict[Hashable, list[StatisticGroup]]] = {}
    for group in (group for group in fitted.names if isinstance(group, StatisticGroup)):
        encoder = group.encoder
        if scheme := fitted.plan.scheme_for(encoder):
            stands_alone = encoder.pools or fitted.plan.noise_for(encoder) != 0
            parts = tuple(
                grouping.parts for grouping in group.groupings
            )  # windows share their sums
            key = (parts, encoder.deciding_key(group.key).parts, _kind(group, scheme))
            bundles = alike.setdefault((scheme, group.of), {})
            bundles.setdefault(group if stands_alone else key, []).append(group)
    return {counting: list(each.values()) for counting, each in alike.items()}


class Bundle:
    """Groups whose features come from the same sums."""

    def __init__(self, c: Context, scheme: Scheme, groups: Members, formulas: Formulas) -> None:
        self._c, self.groups, self.formulas, first = c, groups, formulas, groups[0]
        self.stem = ascii_slug(first.name)[:30]
        self.parts = first.encoder.deciding_key(first.key).parts
        self.is_noisy = c.fitted.plan.noise_for(first.encoder) != 0
        self.features = {
            name: value for group in groups for name, value in formulas.features(group).items()
        }
        self.stats = formulas.stats_read(self.features.values())
        kind, pooled_for = _kind(first, scheme), first if first.encoder.pools else None
        self.tables: dict[Scope, SumsTable] = {
            at: SumsTable((scheme, first.of), kind, grouping.parts, pooled_for)
            for at, grouping in enumerate(first.groupings)
        }
        if any(stat.scope == "all" for stat in self.stats.values()):
            self.tables["all"] = SumsTable((scheme, first.of), kind, ())
        reads_totals = any(stat.scope == "fitted" for stat in self.stats.values())
        self.totals = c.totals(first) if reads_totals else fitted_totals(c.fitted, first)

    def measures(self, scope: Scope) -> list[Measure]:
        read = [stat.measure for stat in self.stats.values() if stat.scope == scope]
        read += [N] if self.is_noisy and scope != "all" else []
        return read or [self.groups[0].encoder.measures[0]]

    def inputs(
        self, read: Callable[[Scope, Measure, int], Expr], serial: Expr, pooled: Expr
    ) -> dict[str, Expr]:
        """Those of its formulas, given a way to `read` a sum in one of the scheme's views."""

        def value(stat: Stat) -> Expr:
            if stat.scope == "fitted":
                return self.totals.read(stat.measure)
            exact = read(stat.scope, stat.measure, stat.view)
            if not (self.is_noisy and stat.scope != "all" and stat.measure.sums_target):
                return exact
            n = read(stat.scope, N, stat.view)
            return noisy(self._c, self.groups[0], stat.measure, exact, n, serial)

        inputs = {name: value(stat) for name, stat in self.stats.items()}
        return inputs | ({self.formulas.pooled: pooled} if self.tables[0].pooled_for else {})


def wanted_measures(bundles: Sequence[Bundle]) -> dict[SumsTable, list[Measure]]:
    wanted: dict[SumsTable, dict[Measure, None]] = {}
    for bundle in bundles:
        for scope, table in bundle.tables.items():
            wanted.setdefault(table, {}).update(dict.fromkeys(bundle.measures(scope)))
    return {table: list(measures) for table, measures in wanted.items()}
