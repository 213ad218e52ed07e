"""Stats that stay in the database as tables, for more levels than a client can hold."""

import math
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.remote import RemoteRows
from sqlenc.columns.reader import PRIME
from sqlenc.compiler.ageing import Ledger, merge_time
from sqlenc.compiler.counting import regrouped
from sqlenc.fitting.id_sample import coarse_hash
from sqlenc.fitting.tables import count_select, fetch_stats
from sqlenc.sql import Expr
from sqlenc.sql.dialects import Dialect
from sqlenc.sql.query import Query
from sqlenc.sql.relations import qualified, table_named
from sqlenc.sql.statements import analyze_statements
from sqlenc.state.fitted import Counts, Fitted, Span, WarehouseTable, digest_of
from sqlenc.state.layout import Grouping, Layout
from sqlenc.stats.horizon import MOMENT

SAMPLED_LEVELS = 200_000
"""Constants such as the smoothing are estimated from about this many levels."""


def groupings(layout: Layout) -> list[Grouping]:
    """Codes number their levels here, and so need them here."""
    coded = {group.groupings[0] for group in layout.codes}
    return [grouping for grouping in layout.measures if grouping.parts and grouping not in coded]


def _stored(name: str) -> Expr:
    return sql.named(table_named(name), "v")


def row_hash(dialect: Dialect, values: Iterable[tuple[Expr, pa.DataType]]) -> Expr:
    row = sql.cast(0, "BIGINT")
    for at, (value, kind) in enumerate(values):
        if pa.types.is_string(kind):
            value = dialect.apply(dialect.hash, dialect.apply(dialect.text, value))
        elif pa.types.is_floating(kind):
            value = coarse_hash(sql.double(value), digits=9)
        else:
            value = sql.cast(value, "BIGINT")
        row = row + sql.coalesce(value, -1) % PRIME * (at + 1)
    return row % PRIME


def hash_total(row: Expr) -> Expr:
    """Squared, so that the sum depends on which values share a row."""
    return sql.coalesce(sql.total(row * row % PRIME), 0)


@dataclass(frozen=True)
class Builder:
    """Makes the tables of one grouping from new rows, and from an earlier model's tables.

    `counts` is the new model, as far as it is held here. The earlier tables stay as they are.
    """

    counts: Counts
    data: RemoteRows
    grouping: Grouping
    schema: str
    earlier: Counts | None = None
    replaced: Span | None = None

    def build(self) -> WarehouseTable:
        layout, grouping, clocks = self.counts.layout, self.grouping, self.counts.clocks
        query, dated = self.data.query(), layout.has_ledger(grouping, clocks)
        select = count_select(
            query, layout, self.data, self.counts.row_summary.bounds, clocks, grouping
        )
        if self.earlier or dated:
            batches = [*self._earlier_sums(dated=dated), select]
            sums = query.add("batches", sql.union_all(batches))
            if dated:
                settled = self._ledger(query, sums).settled(merge_time(layout, grouping, clocks))
                sums = query.add("settled", settled)
            dates = grouping.dates if dated else []
            select = regrouped(query, layout, grouping, sums, layout.measures[grouping], dates)
        name, levels = self._create(query, select, dated=dated)
        dialect = self.data.database.dialect.name
        if not dated:
            return WarehouseTable(dialect, self.schema, name, levels)
        query = self.data.query()
        return WarehouseTable(
            dialect, self.schema, *self._create(query, self._served(query, name)), name
        )

    def _ledger(self, query: Query, table: str) -> Ledger:
        layout = self.counts.layout
        return Ledger(query, layout, self.grouping, table, layout.measures[self.grouping])

    def _served(self, query: Query, ledger: str) -> exp.Select:
        layout, grouping = self.counts.layout, self.grouping
        as_of = self.counts.clocks[str(layout.time_column(grouping))].as_of
        now = sql.literal(grouping.horizon.now(as_of) if grouping.horizon else as_of)
        rows = query.add("ledger", sql.select([exp.Star()], _stored(ledger)))
        served = query.add("served", self._ledger(query, rows).served(now))
        return regrouped(query, layout, grouping, served, layout.measures[grouping])

    def _earlier_sums(self, *, dated: bool) -> list[exp.Select]:
        """In the new unit of weight, and without a period that is being replaced."""
        if self.earlier is None:
            return []
        layout, grouping, before = self.counts.layout, self.grouping, self.earlier.layout
        place = self.earlier.in_warehouse[grouping]
        factor = (
            before.weights.unit / layout.weights.unit if before.weights and layout.weights else 1
        )
        items = sql.columns(layout.schema(grouping, dated=dated).names, "v")
        for measure in (measure for measure in layout.measures[grouping] if measure.is_sum):
            items[measure.name] = items[measure.name] * sql.literal(factor**measure.weight_power)
        moment, kept = sql.column(MOMENT, "v"), None
        if place.ledger is None and layout.time_column(grouping):
            moment = sql.literal(merge_time(before, grouping, self.earlier.clocks))
        if dated:
            items[MOMENT] = moment
        if self.replaced:
            first, last = map(sql.literal, (self.replaced.first, self.replaced.last))
            kept = sql.any_of([moment < first, moment > last])
        return [sql.select(items, _stored(place.ledger or place.table), where=kept)]

    def _create(self, query: Query, select: Expr, *, dated: bool = False) -> tuple[str, int]:
        """A table named after its content, so that a fit's SQL is repeatable, and its rows."""
        database, loading = self.data.database, self.data.database.dialect.loading
        draft = qualified(self.schema, f"sqlenc_new_{uuid.uuid4().hex[:12]}", database.dialect)
        lacks = "cannot make a table of a query, as stats_in= needs. Fit without it."
        create = database.dialect.require(loading.create_as, lacks)
        self.data.run_checks()
        with database.transaction():
            database.execute(create.format(table=draft, select=query.render(select)))
        rows, checksum = self._checksum(draft, dated=dated)
        figures = [self.counts.layout.definition(self.grouping), dated, rows, checksum]
        totals = self.counts.stats[self.grouping.overall]
        own = f"sqlenc_stats_{digest_of(figures, [totals], np.float32)[:12]}"
        name = qualified(self.schema, own, database.dialect)
        exists = database.probe(f"SELECT * FROM {name} WHERE 1 = 0") is not None
        with database.transaction():
            if exists:
                database.execute(f"DROP TABLE {draft}")
            else:
                database.execute(loading.rename.format(table=draft, name=own, qualified=name))
                database.execute(*analyze_statements(database.dialect, name))
        return name, rows

    def _checksum(self, table: str, *, dated: bool) -> tuple[int, int]:
        """The rows of a table, and the sum of a hash of each."""
        layout, query = self.counts.layout, self.data.query()
        schema = layout.schema(self.grouping, dated=dated)
        row = row_hash(query.dialect, [(sql.column(f.name, "v"), f.type) for f in schema])
        hashes = query.add("row_hashes", sql.select({"h": row}, _stored(table)))
        items = {"row_count": sql.count(), "total": hash_total(sql.column("h", hashes))}
        rows, checksum = self.data.fetch(query, sql.select(items, hashes)).to_pylist()[0].values()
        return int(rows), int(checksum)


def _sample(
    layout: Layout, data: RemoteRows, grouping: Grouping, in_warehouse: WarehouseTable
) -> pa.Table:
    """Levels chosen by their hash. A parent comes whole, since its children need it."""
    query, dialect = data.query(), data.database.dialect
    is_parent = any(
        grouping in group.groupings[1:] and group.groupings[0].parts[0] == grouping.parts[0]
        for group in layout.groups
    )
    every = 1 if is_parent else math.ceil(in_warehouse.levels / SAMPLED_LEVELS)
    text = dialect.apply(dialect.text, sql.column(layout.aliases(grouping.parts)[-1], "v"))
    chosen = (
        sql.equal(exp.Paren(this=dialect.apply(dialect.hash, text)) % every, 0)
        if every > 1
        else None
    )
    columns = sql.columns(layout.schema(grouping).names, "v")
    select = sql.select(columns, _stored(in_warehouse.table), where=chosen)
    return fetch_stats(layout, grouping, data, query, select)


def with_samples(
    counts: Counts, data: RemoteRows, places: Mapping[Grouping, WarehouseTable]
) -> Counts:
    """With some levels of each table that stays in the database, to choose constants from."""
    samples = {g: _sample(counts.layout, data, g, place) for g, place in places.items()}
    return replace(counts, stats={**counts.stats, **samples}, in_warehouse=places)


def without_samples(fitted: Fitted) -> Fitted:
    empty = {
        grouping: fitted.stats[grouping].schema.empty_table() for grouping in fitted.in_warehouse
    }
    return replace(fitted, stats={**fitted.stats, **empty}) if empty else fitted
