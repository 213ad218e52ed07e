"""Connects fitted state to the compiler, and keeps what is worth keeping between calls."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from sqlenc import sql
from sqlenc.backends.local import evaluate, side_by_side
from sqlenc.columns.source import Source
from sqlenc.compiler import codes, serving
from sqlenc.compiler.context import Context, Lookup, Training
from sqlenc.compiler.select import long_select, wide_select
from sqlenc.compiler.shipping import Locate, ShippedQuery
from sqlenc.encoders.codes import Code
from sqlenc.encoders.statistic import Statistic
from sqlenc.errors import PlanError, brief, quantity
from sqlenc.sql import Expr
from sqlenc.sql.dialects import DUCKDB, Dialect
from sqlenc.sql.identifiers import ascii_slug
from sqlenc.sql.query import Query
from sqlenc.sql.relations import GivenSource, table_named
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import FeatureGroup, Grouping

Stored = Callable[[Query], Mapping[Grouping, Callable[[], Expr]]]
"""Says where an engine holds stats itself."""


class Runtime:
    def __init__(self, fitted: Fitted) -> None:
        self.fitted = fitted
        self.numbers = functools.cache(self._numbers)
        self.features = functools.cache(self._features)

    def _numbers(self, group: FeatureGroup) -> Lookup:
        assert isinstance(group.encoder, Code)
        return codes.code_numbers(self.fitted, group, group.encoder)

    def _features(self, group: FeatureGroup) -> Lookup:
        """Fitted arithmetic happens once, here, and other engines receive its results."""
        query, encoder = Query(DUCKDB), group.encoder
        if isinstance(encoder, Code):
            select = codes.level_features(query, self.fitted, group, encoder, self.numbers(group))
        else:
            assert isinstance(encoder, Statistic)
            select = serving.level_formula(query, self.fitted, group, encoder).feature_select(query)
        return _split(evaluate(query, select), len(group.groupings[0].parts))

    def prepare(self, *, training: bool) -> None:
        """Work out the lookups that a query is about to ask for."""
        plan = self.fitted.plan
        groups = [
            group
            for group in self.fitted.layout.groups
            if isinstance(group.encoder, Statistic)
            and serving.is_precomputed(group, group.encoder)
            and not (training and plan.scheme_for(group.encoder))
        ]
        side_by_side([functools.partial(self.features, group) for group in groups])

    def is_training(self, training: object) -> bool:
        """Whether a call asks for training features that differ from the serving ones."""
        differs = bool(self.fitted.plan.schemes)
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

    def context(
        self,
        query: Query,
        source: Source,
        training: Training | None,
        *,
        for_reading: bool = False,
        stored: Stored | None = None,
    ) -> Context:
        adders = {}
        if isinstance(query, ShippedQuery):
            held = (
                {g: self._warehouse_table(query, g) for g in self.fitted.in_warehouse}
                if stored is None
                else stored(query)
            )
            adders = {
                g: functools.partial(self._add_stats, query, g, relation)
                for g, relation in held.items()
            }
        reader = self.fitted.layout.reader(source)
        return Context(
            query,
            self.fitted,
            reader,
            training,
            self.numbers,
            self.features,
            for_reading,
            stored=adders,
        )

    def _warehouse_table(self, query: Query, grouping: Grouping) -> Callable[[], Expr]:
        in_warehouse = self.fitted.in_warehouse[grouping]

        def relation() -> Expr:
            if in_warehouse.dialect != query.dialect.name:
                self.fitted.require_stats(f"SQL for {query.dialect.name}")
            return table_named(in_warehouse.table)

        return relation

    def _add_stats(
        self, query: ShippedQuery, grouping: Grouping, relation: Callable[[], Expr]
    ) -> str:
        name = ascii_slug("_".join(part.name for part in grouping.parts) or "fitted")
        layout = self.fitted.layout
        measures = (measure.name for measure in layout.served_measures(grouping))
        columns = self.fitted.stats[grouping].select([*layout.aliases(grouping.parts), *measures])
        return query.add_stored(f"{name}_stats", relation(), columns.slice(0, 0))

    def sql(
        self,
        source: GivenSource,
        dialect: Dialect,
        *,
        training: bool,
        keep: Sequence[str] | None = None,
        history: GivenSource | None = None,
        long: bool = False,
        locate: Locate | None = None,
        stored: Stored | None = None,
        names: Mapping[str, str] | None = None,
        met: Mapping[str, pa.Array] | None = None,
    ) -> str:
        """One SELECT for another engine. `names` are the source's own spellings of its columns."""
        layout = self.fitted.layout
        query = ShippedQuery(
            dialect, layout, source.names | (history.names if history else set()), locate, met
        )
        rows = Source(source.add_to(query, "source_rows"), dialect, names)
        counted = (
            layout.reader(Source(history.add_to(query, "history_rows"), dialect))
            if history
            else None
        )
        mode = Training(self.fitted.row_summary.bounds, counted) if training else None
        c = self.context(query, rows, mode, for_reading=True, stored=stored)
        if long:
            select = long_select(
                c, c.reader.identity(), dialect.column_name(str(layout.plan.row_id))
            )
        else:
            select = wide_select(c, keep)
        return query.render(select, header=self._header(dialect, training))

    def visit_lookups(self, dialect: Dialect, locate: Locate) -> None:
        """Offer `locate` every lookup. The long form joins them all, and is never too wide."""
        query = ShippedQuery(dialect, self.fitted.layout, locate=locate)
        long_select(
            self.context(query, Source(sql.table("any_rows"), dialect), None),
            sql.literal(0),
            sql.identifier("any_row"),
        )

    def _header(self, dialect: Dialect, training: bool) -> str:
        fitted = self.fitted
        purpose = "Features."
        if training:
            schemes = ", ".join(
                dict.fromkeys(type(scheme).__name__ for scheme in fitted.plan.schemes)
            )
            purpose = f"Training features ({schemes}). The source must be the whole training set."
        elif fitted.plan.schemes:
            purpose = "Serving features, for new rows. On the fitted rows they would leak."
        return (
            f"-- {purpose}\n"
            f"-- Compiled for {dialect.name} by sqlenc, from model {fitted.fingerprint} "
            f"({quantity(fitted.row_summary.bounds.rows, 'row')}, "
            f"{quantity(fitted.width, 'feature')}).\n"
        )


def _split(found: pa.Table, keys: int) -> Lookup:
    seen = pc.equal(found[serving.SEEN], pa.scalar(1))
    table = found.drop_columns([serving.SEEN])
    unseen = table.filter(pc.invert(seen)).select(range(keys, table.num_columns))
    return Lookup(
        table.filter(seen), {name: unseen[name][0].as_py() for name in unseen.column_names}
    )
