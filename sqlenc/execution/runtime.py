"""Works out what the compiler needs of a fit, and keeps it between calls."""

import functools
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
from sqlglot import exp

from sqlenc.columns.source import Source
from sqlenc.columns.types import Field
from sqlenc.compiler import codes, serving
from sqlenc.compiler.context import Request, StoredStats, Training
from sqlenc.compiler.lookups import Lookup, Lookups
from sqlenc.compiler.select import compile_features
from sqlenc.compiler.shipping import ShippedQuery, is_small, shipped_schema
from sqlenc.errors import PlanError, brief, quantity
from sqlenc.execution.folding import numbers_and_terms, terms_alone
from sqlenc.execution.level_features import level_features
from sqlenc.schemes.base import Scheme
from sqlenc.sql import Expr
from sqlenc.sql.dialects import Dialect
from sqlenc.sql.query import Query
from sqlenc.sql.relations import GivenSource, table_named
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import CodeGroup, FeatureGroup, Grouping, StatisticGroup

Stored = Mapping[Grouping, StoredStats]


@dataclass(frozen=True)
class Statement:
    text: str
    lookups: Sequence[str]
    """The names of the located lookups that it reads."""


def _finished(served: Iterable[StatisticGroup], stored: Collection[Grouping]) -> list[FeatureGroup]:
    """Those whose features are worked out here, one row for each level."""
    return [group for group in served if group.has_one_table and group.groupings[0] not in stored]


class Runtime:
    def __init__(self, fitted: Fitted) -> None:
        self.fitted = fitted
        self.numbers = functools.cache(functools.partial(numbers_and_terms, fitted))
        self._made: dict[FeatureGroup, Lookup] = {}

    def features(self, group: FeatureGroup) -> Lookup:
        return self.each_features([group])[group]

    def _served(
        self, groups: Sequence[FeatureGroup] | None = None, *, training: bool
    ) -> list[StatisticGroup]:
        """The statistics that come from the fitted stats."""
        plan, chosen = self.fitted.plan, self.fitted.layout.groups if groups is None else groups
        statistics = (group for group in chosen if isinstance(group, StatisticGroup))
        return [group for group in statistics if not (training and plan.scheme_for(group.encoder))]

    def each_features(self, groups: Sequence[FeatureGroup]) -> dict[FeatureGroup, Lookup]:
        self._made |= level_features(self.fitted, [g for g in groups if g not in self._made])
        return {group: self._made[group] for group in groups}

    def lookups(self, request: Request) -> Lookups:
        fitted, training = self.fitted, request.training is not None
        served = self._served(request.groups, training=training)
        read = {grouping for group in served for grouping in group.groupings}
        if read & fitted.in_warehouse.keys() - request.stored.keys():
            fitted.require_stats("transform")
        chosen = fitted.layout.groups if request.groups is None else request.groups
        numbers = {group: self.numbers(group) for group in chosen if isinstance(group, CodeGroup)}
        groups, folded = _finished(served, request.stored), dict[FeatureGroup, Lookup]()
        if request.for_reading and not request.long_id:
            small = (g for g, own in numbers.items() if codes.may_name_levels(fitted, g, own))
            terms = {group: terms_alone(numbers[group]) for group in small}
            folded = {group: own for group, own in terms.items() if own is not None}
            groups += [group for group in terms if group not in folded]
        return Lookups(dict(numbers.items()), {**self.each_features(groups), **folded})

    def compile(self, query: Query, request: Request) -> exp.Select:
        return compile_features(query, self.fitted, self.lookups(request), request)

    def tables(
        self, stored: Stored | None = None, *, training: bool = False
    ) -> dict[str, pa.Table]:
        """Each fitted table that a query may read, by name, as another engine must hold it."""
        fitted, held = self.fitted, self.fitted.in_warehouse if stored is None else stored
        served = set(listed := self._served(training=training))
        finished, tables = self.each_features(_finished(listed, held)), {}
        for group in fitted.layout.groups:
            if isinstance(group, CodeGroup):
                tables[self.numbers(group).name] = self.numbers(group).table
            elif group in finished:
                tables[finished[group].name] = serving.marked(finished[group], group).table
            elif isinstance(group, StatisticGroup) and group in served:
                own = (at for at, grouping in enumerate(group.groupings) if grouping not in held)
                tables |= dict(serving.fitted_sums(fitted, group, at) for at in own)
        return {
            name: rows.cast(shipped_schema(fitted.layout, rows.schema))
            for name, rows in tables.items()
        }

    def large_tables(self, dialect: Dialect, *, training: bool) -> dict[str, pa.Table]:
        """Those that are better kept out of the SQL."""
        layout, tables = self.fitted.layout, self.tables(training=training)
        return {name: rows for name, rows in tables.items() if not is_small(dialect, layout, rows)}

    def in_warehouse(self, dialect: Dialect, *, training: bool) -> Stored:
        """The stats that a fit with `stats_in=` left in the engine, if a query reads them."""
        read = {
            grouping for group in self._served(training=training) for grouping in group.groupings
        }
        tables = {
            g: table for g, table in self.fitted.in_warehouse.items() if g in read or not g.parts
        }
        if any(table.dialect != dialect.name for table in tables.values()):
            self.fitted.require_stats(f"SQL for {dialect.name}")
        relations = {grouping: table_named(table.table) for grouping, table in tables.items()}
        return {
            grouping: StoredStats(own, never_empty=own if tables[grouping].levels else None)
            for grouping, own in relations.items()
        }

    def is_training(self, training: object) -> bool:
        """Whether a call asks for training features that differ from the serving ones."""
        differs = bool(self.fitted.schemes)
        if self.fitted.learner is not None:
            if training not in (None, False):
                raise PlanError(
                    "A model with a learner has serving outputs only. Leave out training=, or ask "
                    "model.without_learner() for training features."
                )
            return False
        if training is not False and any(
            encoder.serving_only for encoder in self.fitted.plan.encoders
        ):
            raise PlanError(
                "This model holds another library's serving features, which would leak in "
                "training. Pass training=False (--serving), or fit a plan to get training "
                "features."
            )
        if training is None and differs:
            raise PlanError(
                "Pass training=True for features to train on: no row sees its own target, or the "
                "future.\n"
                "Pass training=False for features of new rows: they use all fitted rows, and "
                "would leak in training."
            )
        if not isinstance(training, bool | None):
            raise PlanError(f"training must be True or False, not {brief(training)}.")
        return differs and bool(training)

    def sql(
        self,
        source: GivenSource,
        dialect: Dialect,
        *,
        training: bool,
        keep: Sequence[str] | None = None,
        history: GivenSource | None = None,
        long: bool = False,
        reads_all_rows: bool = False,
        located: Mapping[str, Expr] | None = None,
        stored: Stored | None = None,
        names: Mapping[str, str] | None = None,
        fields: Mapping[str, Field] | None = None,
        met: Mapping[str, pa.Array] | None = None,
        types: Mapping[str, str] | None = None,
    ) -> Statement:
        """One SELECT for another engine.

        `names` are the source's own spellings of its columns, and `fields` has their types.
        """
        layout, row_id = self.fitted.layout, self.fitted.plan.row_id
        query = ShippedQuery(
            dialect, layout, source.names | (history.names if history else set()), located, met
        )
        known = None if dialect.is_dynamic else fields  # later rows may have other types
        is_query = not source.is_name
        rows = Source(source.add_to(query, "source_rows"), dialect, names, known, is_query=is_query)
        counted = (
            layout.reader(Source(history.add_to(query, "history_rows"), dialect))
            if history
            else None
        )
        request = Request(
            rows,
            Training(self.fitted.row_summary.bounds, counted) if training else None,
            keep=() if long else keep,
            long_id=(row_id, dialect.column_name(str(row_id))) if long else None,
            stored=self.in_warehouse(dialect, training=training) if stored is None else stored,
            reads_all_rows=reads_all_rows or training or long,
            for_reading=True,
            types=types or {},
        )
        text = query.render(self.compile(query, request), header=self._header(dialect, training))
        return Statement(text, list(query.read))

    def _header(self, dialect: Dialect, training: bool) -> str:
        fitted = self.fitted
        purpose = "Features."
        if training:
            schemes = ", ".join(map(_settings, fitted.plan.schemes))
            purpose = "Training features. The source must be the whole training set.\n"
            purpose += f"-- {schemes}, seed {fitted.plan.seed}."
        elif fitted.learner is not None:
            purpose = f"Predictions for new rows, by {fitted.learner.size}."
        elif fitted.plan.schemes:
            purpose = "Serving features, for new rows. On the fitted rows they would leak."
        return (
            f"-- {purpose}\n"
            f"-- Compiled for {dialect.name} by sqlenc, from model {fitted.fingerprint} "
            f"({quantity(fitted.row_summary.bounds.rows, 'row')}, "
            f"{quantity(fitted.features_only.width, 'feature')}).\n"
        )


def _settings(scheme: Scheme) -> str:
    """A column's name keeps only characters that mean nothing to SQL, Jinja or a driver."""
    given = {name: value for name, value in scheme.options().items() if value is not None}
    shown = (
        name + "=" + re.sub(r"[^\w .+-]", "_", str(value), flags=re.ASCII)
        for name, value in given.items()
    )
    return f"{type(scheme).__name__}({', '.join(shown)})"
