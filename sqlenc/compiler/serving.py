"""Statistics in serving: joined tables that cover all fitted rows."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlenc import sql
from sqlenc.compiler.context import Context, Encoded, Lookup
from sqlenc.compiler.formulas import (
    Cases,
    Formula,
    columns_of,
    columns_or_zero,
    fitted_totals,
)
from sqlenc.compiler.pooling import POOLED, add_pooled_flag
from sqlenc.encoders.statistic import Statistic
from sqlenc.sql import Expr
from sqlenc.sql.query import Query, extended
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import FeatureGroup
from sqlenc.stats.measures import WEIGHT, Measure, stored_measures

SEEN = "seen"


def _needed(fitted: Fitted, encoder: Statistic) -> tuple[Measure, ...]:
    return stored_measures(
        (*encoder.measures, *([WEIGHT] if encoder.pools else [])), fitted.layout.label
    )


def level_formula(query: Query, fitted: Fitted, group: FeatureGroup, encoder: Statistic) -> Formula:
    """The formula over each fitted level, and over an unseen one, which has `seen` 0.

    Each coarser grouping must be made of parts of the first, as a parent is.
    """
    layout, (finest, *coarser) = fitted.layout, group.groupings
    keys, measures = layout.aliases(finest.parts), _needed(fitted, encoder)
    table = query.add_table("known", fitted.stats[finest])
    sums = sql.columns([measure.name for measure in measures], table)
    unseen: dict[str, sql.Operand] = {**dict.fromkeys(keys), SEEN: 0, **dict.fromkeys(sums, 0)}
    joins = []
    if encoder.pools:
        table = add_pooled_flag(query, "known", encoder, table, keys)
        pool, sums = _pool(query, table, list(sums), sql.column(POOLED, table))
        joins.append(sql.cross_join(pool))
        unseen |= sql.columns(sums, pool) if encoder.unseen == "value" else {}
        sums[POOLED], unseen[POOLED] = sql.column(POOLED, table), 1
    known = sql.select({**sql.columns(keys, table), SEEN: 1, **sums}, table, joins)
    cases = query.add(
        "cases", sql.union_all([known, sql.select(unseen, joins[0].this if joins else None)])
    )
    levels, joins = [columns_of(cases)], []
    for grouping in coarser:
        parent = query.add_table("parents", fitted.stats[grouping])
        names = layout.aliases(grouping.parts)
        same = [
            exp.NullSafeEQ(this=sql.column(n, cases), expression=sql.column(n, parent))
            for n in names
        ]
        joins.append(sql.left_join(parent, same))
        levels.append(columns_or_zero(parent))
    return Formula(
        fitted,
        group,
        encoder,
        Cases(cases, [*keys, SEEN], levels, fitted_totals(fitted, group), joins),
    )


def _pool(
    query: Query, flagged: str, names: Sequence[str], flag: Expr
) -> tuple[str, dict[str, Expr]]:
    """A CTE of the pool's sums, and each level's sums once the pool stands in for its members."""
    dialect, own = query.dialect, sql.columns(names, flagged)
    pooled = sql.equal(sql.column(POOLED, flagged), 1)
    totals = {
        name: sql.coalesce(dialect.apply(dialect.repeatable_sum, own[name]), 0) for name in names
    }
    pool = query.add("pool", sql.select(totals, flagged, where=pooled))
    return pool, {
        name: sql.case((sql.equal(flag, 1), sql.column(name, pool)), otherwise=own[name])
        for name in names
    }


def is_precomputed(group: FeatureGroup, encoder: Statistic) -> bool:
    return (
        len(group.groupings) == 1 and encoder.case_key(group.key).parts == group.groupings[0].parts
    )


def _has_lookup(c: Context, group: FeatureGroup, encoder: Statistic) -> bool:
    return is_precomputed(group, encoder) and group.groupings[0] not in c.stored


def wide(c: Context, group: FeatureGroup, encoder: Statistic) -> Encoded:
    return (_from_lookup if _has_lookup(c, group, encoder) else _from_sums)(c, group, encoder)


def _lookup_rows(lookup: Lookup, encoder: Statistic) -> pa.Table:
    """With a mark where COALESCE could not tell a missing level from a feature that is NULL."""
    rows = lookup.table
    if encoder.unseen == "error" or any(rows[name].null_count for name in lookup.unseen):
        return rows.append_column(SEEN, pa.array(np.ones(rows.num_rows, np.int32)))
    return rows


def _sums_table(
    c: Context, group: FeatureGroup, encoder: Statistic, at: int
) -> tuple[str, pa.Table | None]:
    """A CTE of one grouping's stats, and their rows if we have them."""
    grouping = group.groupings[at]
    if grouping in c.stored:
        return c.query.once(grouping, c.stored[grouping]), None
    names = [*c.aliases(grouping.parts), *(m.name for m in _needed(c.fitted, encoder))]
    rows = c.fitted.stats[grouping].select(names)
    return c.query.add_table(f"{c.label(group)}_sums_{at}", rows), rows


def known_levels(c: Context, group: FeatureGroup, encoder: Statistic) -> str:
    """A CTE with a row for each fitted level: the one that serving reads."""
    if _has_lookup(c, group, encoder):
        return c.query.add_table(
            f"{c.label(group)}_lookup", _lookup_rows(c.features(group), encoder)
        )
    return _sums_table(c, group, encoder, 0)[0]


def _from_lookup(c: Context, group: FeatureGroup, encoder: Statistic) -> Encoded:
    """Finished doubles, so that every engine gives the same bits."""
    lookup = c.features(group)
    rows = _lookup_rows(lookup, encoder)
    marks = SEEN in rows.column_names
    join, read = c.join_table(f"{c.label(group)}_lookup", group.key.parts, rows)
    features = []
    for name, unseen in lookup.unseen.items():
        default = c.refuse_unseen(group.key) if encoder.unseen == "error" else sql.constant(unseen)
        if marks:
            features.append(sql.case((sql.equal(read(SEEN), 1), read(name)), otherwise=default))
        else:
            features.append(read(name) if unseen is None else sql.coalesce(read(name), default))
    return Encoded([join], features)


def _source_cases(c: Context, group: FeatureGroup, encoder: Statistic) -> Cases:
    """The source's distinct levels, joined to their stats."""
    stem = c.label(group)
    cases = c.query.add(
        f"{stem}_levels", sql.select(c.values(group.parts), c.reader.source.table, distinct=True)
    )
    overall, joins = c.totals(group)
    levels, pooled = [], None
    for at, grouping in enumerate(group.groupings):
        table, rows = _sums_table(c, group, encoder, at)
        stat = columns_or_zero(table)
        if encoder.pools:
            table = add_pooled_flag(c.query, stem, encoder, table, c.aliases(grouping.parts))
            pooled = sql.coalesce(sql.column(POOLED, table), int(encoder.unseen == "value"))
            pool, sums = _pool(c.query, table, [m.name for m in _needed(c.fitted, encoder)], pooled)
            joins.append(sql.cross_join(pool))
            stat = functools.partial(
                lambda sums, measure, view: sql.coalesce(sums[measure.name], 0), sums
            )
        joins.append(sql.left_join(table, c.matches(grouping.parts, table, cases, rows=rows)))
        levels.append(stat)
    return Cases(
        cases, c.aliases(encoder.case_key(group.key).parts), levels, overall, joins, pooled=pooled
    )


def _from_sums(c: Context, group: FeatureGroup, encoder: Statistic) -> Encoded:
    """The engine applies the formula: it holds the stats, or a level draws on several tables."""
    cases = _source_cases(c, group, encoder)
    encoded = join_features(
        c, group, Formula(c.fitted, group, encoder, cases).feature_select(c.query), []
    )
    if encoder.unseen != "error":
        return encoded
    key, table = encoder.case_key(group.key), known_levels(c, group, encoder)
    marked = c.query.add(f"{c.label(group)}_known", extended(table, {SEEN: sql.cast(1, "INT")}))
    seen, join = (
        sql.equal(sql.column(SEEN, marked), 1),
        sql.left_join(marked, c.matches(key.parts, marked)),
    )
    return Encoded(
        [*encoded.joins, join],
        [sql.case((seen, f), otherwise=c.refuse_unseen(key)) for f in encoded.features],
    )


def join_features(
    c: Context,
    group: FeatureGroup,
    select: exp.Select,
    position: Sequence[tuple[str, Expr]],
    *,
    by_level: bool = True,
) -> Encoded:
    """Join features that the query computes to the source, by level and position."""
    assert isinstance(group.encoder, Statistic)
    fence = c.query.dialect.indexes_materialized or None
    table = c.query.add(f"{c.label(group)}_features", select, materialized=fence)
    c.query.heavy.append(table)
    conditions = c.matches(group.encoder.case_key(group.key).parts, table) if by_level else []
    conditions += [sql.equal(value, sql.column(name, table)) for name, value in position]
    features = [sql.column(name, table) for name in c.fitted.names[group]]
    return Encoded([sql.left_join(table, conditions)], features)
