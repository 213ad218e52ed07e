"""Tables of stats: counting them, adding them together, and ageing them."""

import functools
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.dictionaries import Coded
from sqlenc.backends.memory import evaluate
from sqlenc.backends.rows import Rows, run_all
from sqlenc.backends.threads import side_by_side
from sqlenc.columns.keys import Words
from sqlenc.compiler.ageing import Ledger, merge_time, merge_time_in_count
from sqlenc.compiler.counting import stats_select
from sqlenc.errors import DataError, brief
from sqlenc.fitting import coded_counts
from sqlenc.fitting.level_codes import (
    can_be_coded,
    with_ranks,
)
from sqlenc.sql import Expr
from sqlenc.sql.dialects import DUCKDB
from sqlenc.sql.query import Query
from sqlenc.state.fitted import Counts, RowSummary, batch_digest
from sqlenc.state.layout import Grouping, Layout
from sqlenc.state.packed_stats import PackedStats
from sqlenc.stats.arithmetic import summed_by
from sqlenc.stats.bounds import Bounds
from sqlenc.stats.horizon import MOMENT, Clock
from sqlenc.stats.measures import FIRST

Tables = Mapping[Grouping, pa.Table]
Clocks = Mapping[str, Clock]


def count_all(
    layout: Layout, data: Rows, bounds: Bounds, clocks: Clocks, elsewhere: Collection[Grouping]
) -> PackedStats:
    """Each table's sums, by time if it has a ledger. One kept `elsewhere` stays empty."""
    data = replace(data, checked=layout.plan.summarised_columns)
    longer = _longest_windows(layout, [g for g in layout.measures if g not in elsewhere])
    jobs: dict[Grouping, Callable[[], pa.Table]] = {
        g: layout.schema(g).empty_table
        if g in elsewhere
        else functools.partial(count_one, layout, data, bounds, clocks, g)
        for g in layout.measures
        if longer.get(g, g) == g
    }
    found = {}
    if can_be_coded(data):
        found = {
            g: _typed(layout, g, table, dated=layout.has_ledger(g, clocks))
            for g, table in coded_counts.count(layout, data, bounds, clocks, jobs).items()
        }
    queries = {g: job for g, job in jobs.items() if g not in found}
    found |= zip(queries, run_all(data, list(queries.values())), strict=True)
    return PackedStats({g: found[longer.get(g, g)] for g in layout.measures})


def _longest_windows(layout: Layout, groupings: Sequence[Grouping]) -> Mapping[Grouping, Grouping]:
    """Of tables that differ in their window alone, one is counted. The others drop its old rows."""
    alike: dict[Hashable, list[tuple[float, Grouping]]] = {}
    for g in groupings:
        if g.horizon and g.horizon.window and not layout.refuses_unseen(g):
            rest = replace(g, horizon=replace(g.horizon, window=None)), *layout.measures[g]
            alike.setdefault(rest, []).append((g.horizon.window, g))
    return {g: max(own, key=lambda pair: pair[0])[1] for own in alike.values() for _, g in own}


def count_select(
    query: Query, layout: Layout, data: Rows, bounds: Bounds, clocks: Clocks, grouping: Grouping
) -> exp.Select:
    reader = layout.reader(data.source(query, positions=FIRST in layout.measures[grouping]))
    dated = layout.has_ledger(grouping, clocks)
    until = merge_time_in_count(layout, grouping, clocks) if dated else None
    return stats_select(query, layout, reader, bounds, grouping, dated=dated, merge_until=until)


def count_one(
    layout: Layout, data: Rows, bounds: Bounds, clocks: Clocks, grouping: Grouping
) -> pa.Table:
    query, dated, coded = data.query(), layout.has_ledger(grouping, clocks), None
    if can_be_coded(data) and not any(isinstance(part, Words) for part in grouping.parts):
        data, coded = with_ranks(layout, data, grouping.parts)
    select = count_select(query, layout, data, bounds, clocks, grouping)
    return fetch_stats(layout, grouping, data, query, select, dated=dated, coded=coded or ())


def fetch_stats(
    layout: Layout,
    grouping: Grouping,
    data: Rows,
    query: Query,
    select: Expr,
    *,
    dated: bool = False,
    coded: Sequence[Coded] = (),
) -> pa.Table:
    """`coded` has the levels, if the query gives their codes."""
    found = data.fetch_sorted(query, select, _group_columns(layout, grouping, dated=dated))
    for at, own in enumerate(coded):
        found = found.set_column(at, found.column_names[at], own.values.take(found[at]))
    return _typed(layout, grouping, found, dated=dated)


def _typed(layout: Layout, grouping: Grouping, found: pa.Table, *, dated: bool = False) -> pa.Table:
    schema = layout.schema(grouping, dated=dated)
    for part, column, field in zip(grouping.parts, found.columns, schema, strict=False):
        if pa.types.is_floating(column.type) and pa.types.is_integer(field.type):
            _check_whole(part.name, column)
    columns = [
        own if own.type == to or pa.types.is_dictionary(own.type) else own.cast(to)
        for own, to in zip(found.columns, schema.types, strict=True)
    ]
    return pa.table(columns, schema.names)


def _group_columns(layout: Layout, grouping: Grouping, *, dated: bool) -> list[str]:
    return [*layout.aliases(grouping.parts), *(grouping.dates if dated else ())]


def _check_whole(name: str, column: pa.ChunkedArray) -> None:
    values = column.drop_null().to_numpy()
    for odd in values[(values != np.floor(values)) | (np.abs(values) >= 2**53)][:1]:
        raise DataError(
            f"Column {brief(name)} holds {odd}, but it was fitted as whole numbers. "
            f"Fit again with types={{{name!r}: 'number'}}."
        )


def ledger_of(counts: Counts, grouping: Grouping) -> pa.Table:
    """A table's sums by time, if it has a time. Without a ledger, all its rows have settled."""
    layout, stats = counts.layout, counts.stats[grouping]
    if grouping in counts.ledgers or layout.time_column(grouping) is None:
        return counts.ledgers.get(grouping, stats)
    moment = layout.schema(grouping, dated=True).field(MOMENT)
    settled = pa.scalar(merge_time(layout, grouping, counts.clocks), moment.type)
    return stats.add_column(len(grouping.parts), moment, pa.repeat(settled, len(stats)))


def undated(layout: Layout, grouping: Grouping, table: pa.Table) -> pa.Table:
    """One row for each level, with all of its rows in full."""
    if MOMENT not in table.column_names:
        return table
    return summed_by(table.drop_columns(grouping.dates), layout.aliases(grouping.parts))


def digest(layout: Layout, row_summary: RowSummary, sums: Tables) -> str:
    """Of a batch. Its times are left out, since they are merged as the model's clock says."""
    longer = _longest_windows(layout, list(sums))
    counted = {g: undated(layout, g, table) for g, table in sums.items() if longer.get(g, g) == g}
    return batch_digest(layout, row_summary, {g: counted[longer.get(g, g)] for g in sums})


def added(layout: Layout, grouping: Grouping, clocks: Clocks, sums: Sequence[pa.Table]) -> pa.Table:
    """Sums from several sources as one table: a ledger if the clocks call for one."""
    dated = layout.has_ledger(grouping, clocks)
    names = layout.schema(grouping, dated=dated).names
    table = pa.concat_tables([own.select(names) for own in sums])
    if dated:
        until = merge_time(layout, grouping, clocks)
        table = _aged(layout, grouping, table, lambda ledger: ledger.settled(until), dated=True)
    return summed_by(table, _group_columns(layout, grouping, dated=dated))


def settled(layout: Layout, clocks: Clocks, sums: Tables) -> Tables:
    """Tables that have just been counted, without the rows that have expired or faded."""

    def one(grouping: Grouping) -> pa.Table:
        until = merge_time(layout, grouping, clocks)
        if until != merge_time_in_count(layout, grouping, clocks):
            return added(layout, grouping, clocks, [sums[grouping]])
        # The count has merged the rows already, so they are still distinct and in order.
        return _aged(layout, grouping, sums[grouping], lambda own: own.settled(until), dated=True)

    return {**sums, **_for_ledgers(sums, one)}


def _for_ledgers(sums: Tables, job: Callable[[Grouping], pa.Table]) -> Tables:
    def size(own: Grouping) -> tuple[int, float]:
        return sums[own].nbytes, (own.horizon and own.horizon.window) or 0

    dated = [grouping for grouping, table in sums.items() if MOMENT in table.column_names]
    slowest_first = sorted(dated, key=size, reverse=True)
    jobs = [functools.partial(job, grouping) for grouping in slowest_first]
    found = side_by_side(jobs, rows=sum(len(sums[grouping]) for grouping in dated))
    return {grouping: found[slowest_first.index(grouping)] for grouping in dated}


def served(layout: Layout, grouping: Grouping, clocks: Clocks, table: pa.Table) -> pa.Table:
    """The stats at `as_of`, from a ledger or from a table that needs none."""
    horizon = grouping.horizon
    if horizon is None or MOMENT not in table.column_names:
        return undated(layout, grouping, table)
    now = sql.literal(horizon.now(clocks[horizon.column].as_of))
    rows = _aged(layout, grouping, table, lambda ledger: ledger.served(now), dated=False)
    return summed_by(rows, layout.aliases(grouping.parts))


def _aged(
    layout: Layout,
    grouping: Grouping,
    table: pa.Table,
    step: Callable[[Ledger], exp.Select],
    *,
    dated: bool,
) -> pa.Table:
    query = Query(DUCKDB)
    name = query.add_table("ledger", table)
    rows = evaluate(query, step(Ledger(query, layout, grouping, name, layout.measures[grouping])))
    return rows.cast(layout.schema(grouping, dated=dated))


def stats_and_ledgers(layout: Layout, clocks: Clocks, sums: Tables) -> tuple[Tables, Tables]:
    stats = _for_ledgers(sums, lambda grouping: served(layout, grouping, clocks, sums[grouping]))
    return {**sums, **stats}, {grouping: sums[grouping] for grouping in stats}
