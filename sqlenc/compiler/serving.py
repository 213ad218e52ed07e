"""Statistics in serving: joined tables that cover all fitted rows."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlenc import sql
from sqlenc.compiler.context import Context, Encoded
from sqlenc.compiler.formulas import Formulas, Totals, fitted_totals
from sqlenc.compiler.lookups import SEEN, Lookup
from sqlenc.compiler.pooling import POOLED, add_pooled_flag
from sqlenc.encoders.statistic import Features
from sqlenc.sql import Expr
from sqlenc.sql.query import Query
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import FeatureGroup, StatisticGroup
from sqlenc.stats.measures import WEIGHT, stored_measures


def sum_names(fitted: Fitted, group: StatisticGroup) -> list[str]:
    measures = (*group.encoder.measures, *([WEIGHT] if group.encoder.pools else []))
    return [measure.name for measure in stored_measures(measures, fitted.layout.label_of(group.of))]


def fitted_sums(fitted: Fitted, group: StatisticGroup, at: int) -> tuple[str, pa.Table]:
    """The name and rows of one of the tables of stats that a group reads."""
    layout, grouping = fitted.layout, group.groupings[at]
    names = [*layout.aliases(grouping.parts), *sum_names(fitted, group)]
    return f"{layout.labels[group]}_sums_{at}", fitted.stats[grouping].select(names)


def level_select(
    query: Query,
    fitted: Fitted,
    group: StatisticGroup,
    formulas: Formulas,
    items: Features,
    stored: tuple[str, Totals] | None = None,
) -> exp.Select:
    """The keys, SEEN and `items` of each fitted level, and of an unseen one, which has SEEN 0.

    `stored` has a CTE of the levels' stats, if the engine holds those. Each coarser grouping
    must be made of parts of the first, as a parent is.
    """
    layout, (finest, *coarser), stem = fitted.layout, group.groupings, fitted.layout.labels[group]
    table, totals = stored or (
        query.add_table("known", fitted.stats[finest]),
        fitted_totals(fitted, group),
    )
    keys = layout.aliases(finest.parts)
    levels = _with_unseen_level(query, stem, group, table, keys, sum_names(fitted, group))
    tables, joins = [levels], []
    for grouping in coarser:
        tables.append(parent := query.add_table("parents", fitted.stats[grouping]))
        same = [
            exp.NullSafeEQ(this=sql.column(name, levels), expression=sql.column(name, parent))
            for name in layout.aliases(grouping.parts)
        ]
        joins.append(sql.left_join(parent, same))
    inputs = formula_inputs(formulas, items, tables, totals, first_is_joined=False)
    inputs |= sql.columns([POOLED], levels) if group.encoder.pools else {}
    carried = sql.columns([*keys, SEEN], levels)
    return formulas.select(query, stem, items, inputs, carried, levels, [*joins, *totals.joins])


def formula_inputs(
    formulas: Formulas,
    items: Features,
    tables: Sequence[str],
    totals: Totals,
    *,
    first_is_joined: bool,
) -> dict[str, Expr]:
    """A level that is missing from a joined table has sums of 0."""
    inputs = {}
    for name, stat in formulas.stats_read(items.values()).items():
        if isinstance(stat.scope, str):
            inputs[name] = totals.read(stat.measure)
        else:
            value = sql.column(stat.measure.name, tables[stat.scope])
            inputs[name] = sql.coalesce(value, 0) if stat.scope or first_is_joined else value
    return inputs


def _with_unseen_level(
    query: Query,
    stem: str,
    group: StatisticGroup,
    table: str,
    keys: Sequence[str],
    names: Sequence[str],
) -> str:
    """A CTE of each level's sums, in which the pool stands in for its members."""
    dialect, sums, pool = query.dialect, sql.columns(names, table), None
    unseen: dict[str, sql.Operand] = {**dict.fromkeys(keys), SEEN: 0, **dict.fromkeys(names, 0)}
    if group.encoder.pools:
        table = add_pooled_flag(query, stem, group.encoder, table, keys)
        own, is_pooled = sql.columns(names, table), sql.equal(sql.column(POOLED, table), 1)
        totals = {
            name: sql.coalesce(dialect.apply(dialect.repeatable_sum, own[name]), 0)
            for name in names
        }
        pool = query.add(
            f"{stem}_pool",
            sql.select(totals, table, where=is_pooled),
            "The sums of the rare levels together",
        )
        sums = {
            name: sql.case((is_pooled, sql.column(name, pool)), otherwise=own[name])
            for name in names
        }
        unseen |= sql.columns(names, pool) if group.encoder.unseen == "value" else {}
        sums[POOLED], unseen[POOLED] = sql.column(POOLED, table), 1
    known = sql.select(
        {**sql.columns(keys, table), SEEN: 1, **sums}, table, [sql.cross_join(pool)] if pool else []
    )
    both = sql.union_all([known, sql.select(unseen, pool)])
    return query.add(f"{stem}_levels", both, "Each fitted level, and a row for any other")


def marked(lookup: Lookup, group: FeatureGroup) -> Lookup:
    """With SEEN where COALESCE could not tell a missing level from a feature that is NULL."""
    rows = lookup.table
    if group.encoder.unseen == "error" or any(rows[name].null_count for name in lookup.unseen):
        return replace(
            lookup, table=rows.append_column(SEEN, pa.array(np.ones(len(rows), np.int32)))
        )
    return lookup


def wide(c: Context, group: StatisticGroup) -> Encoded:
    if group in c.lookups.features:
        return _from_lookup(c, group)
    return (_from_stored_stats if group.has_one_table else _from_several_tables)(c, group)


def _from_lookup(c: Context, group: StatisticGroup) -> Encoded:
    lookup = marked(c.lookups.features[group], group)
    join, read = c.join_lookup(lookup)
    features = []
    for name, unseen in lookup.unseen.items():
        default = (
            c.refuse_unseen(group.key) if group.encoder.unseen == "error" else sql.constant(unseen)
        )
        if SEEN in lookup.table.column_names:
            features.append(sql.case((sql.equal(read(SEEN), 1), read(name)), otherwise=default))
        else:
            features.append(read(name) if unseen is None else sql.coalesce(read(name), default))
    return Encoded([join], features)


def _from_stored_stats(c: Context, group: StatisticGroup) -> Encoded:
    """The engine makes the lookup itself, from the stats that it holds."""
    query, stem, formulas = c.query, c.layout.labels[group], Formulas(c.fitted)
    items, grouping = formulas.features(group), group.groupings[0]
    select = level_select(
        query, c.fitted, group, formulas, items, (c.stored_stats(grouping), c.totals(group))
    )
    levels = query.add(
        f"{stem}_features",
        select,
        "The features of each level",
        materialized=query.dialect.indexes_materialized or None,
    )

    def having(seen: int, name: str, comment: str) -> str:
        # On ClickHouse the cast makes the column nullable, or a missing level would read as 0.
        rows = {
            **sql.columns([*(c.layout.aliases(grouping.parts) if seen else ()), *items], levels),
            "is_seen": sql.cast(seen, "INT"),
        }
        select = sql.select(rows, levels, where=sql.equal(sql.column(SEEN, levels), seen))
        return query.add(
            f"{stem}_{name}",
            select,
            comment,
            materialized=query.dialect.indexes_materialized or None,
        )

    known = having(1, "known", "Those of the fitted levels")
    joins = [sql.left_join(known, c.same_level(grouping.parts, known))]
    if group.encoder.unseen == "error":
        defaults = dict.fromkeys(items, c.refuse_unseen(group.key))
    else:
        joins.append(sql.cross_join(unseen := having(0, "unseen", "Those of any other level")))
        defaults = sql.columns(items, unseen)
    is_seen = sql.equal(sql.column("is_seen", known), 1)
    return Encoded(
        joins,
        [sql.case((is_seen, sql.column(name, known)), otherwise=defaults[name]) for name in items],
    )


def sums_table(c: Context, group: StatisticGroup, at: int) -> tuple[str, pa.Table | None]:
    """A CTE of one grouping's stats, and their rows if we have them."""
    if group.groupings[at] in c.request.stored:
        return c.stored_stats(group.groupings[at]), None
    name, rows = fitted_sums(c.fitted, group, at)
    return c.query.add_table(name, rows, "The fitted sums of each level"), rows


def _from_several_tables(c: Context, group: StatisticGroup) -> Encoded:
    """With parents or a sketch, each row finds its sums and applies the formula itself."""
    formulas, totals = Formulas(c.fitted), c.totals(group)
    items, tables, joins = formulas.features(group), [], []
    for at, grouping in enumerate(group.groupings):
        table, rows = sums_table(c, group, at)
        join = functools.partial(
            sql.left_join, table, c.same_level(grouping.parts, table, rows=rows)
        )
        joins.append(c.query.once((table, "join"), join))  # others may read the same stored stats
        tables.append(table)
    inputs = formula_inputs(formulas, items, tables, totals, first_is_joined=True)
    features = [formulas.steps.inlined(item, inputs) for item in items.values()]
    if group.encoder.unseen == "error":
        is_seen = sql.not_null(sql.column(sum_names(c.fitted, group)[0], tables[0]))
        refusal = c.refuse_unseen(group.encoder.deciding_key(group.key))
        features = [sql.case((is_seen, feature), otherwise=refusal) for feature in features]
    return Encoded([*joins, *totals.joins], features)
