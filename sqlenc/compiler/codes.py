"""Codes: CASE expressions over the key, or over a joined index once there are many levels."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.keys import Column
from sqlenc.columns.types import ColumnType
from sqlenc.compiler.context import Context, Encoded, Entries, Lookup
from sqlenc.encoders.codes import Code, Numbers
from sqlenc.encoders.levels import INDEX, Levels
from sqlenc.sql import Expr
from sqlenc.sql.query import Query
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import FeatureGroup

MOST_LEVELS_IN_CASE = 100
MOST_COMPARISONS = 120
"""For each row, over all of a code's columns; past this a join is quicker."""
_PLAIN_KINDS = (ColumnType.TEXT, ColumnType.INTEGER, ColumnType.BIGINT)


def code_numbers(fitted: Fitted, group: FeatureGroup, code: Code) -> Lookup:
    levels = fitted.levels[group]
    numbers = code.numbers(levels)
    indexes = levels.table[INDEX].to_numpy()
    table = levels.table.drop_columns([INDEX])
    for name, values in numbers.items():
        table = table.append_column(name, pa.array(values[indexes]))
    joins_pool = levels.pool is not None and code.unseen == "value"
    if joins_pool:  # a level that is not found gets the pool's numbers anyway
        table = table.filter(pc.not_equal(levels.table[INDEX], pa.scalar(levels.pool)))
    unseen = levels.pool if joins_pool and levels.pool is not None else -1
    return Lookup(table, {name: values[unseen].item() for name, values in numbers.items()})


def level_features(
    query: Query, fitted: Fitted, group: FeatureGroup, code: Code, numbers: Lookup
) -> exp.Select:
    """The features of each level in `numbers`, and of an unseen one, which has `seen` 0."""
    keys = fitted.layout.aliases(group.key.parts)
    known = query.add_table("known", numbers.table)
    unseen = {
        **dict.fromkeys(keys),
        **{n: sql.constant(v) for n, v in numbers.unseen.items()},
        "seen": 0,
    }
    rows = sql.select({**sql.columns([*keys, *numbers.unseen], known), "seen": 1}, known)
    cases = query.add("cases", sql.union_all([rows, sql.select(unseen)]))
    found = sql.equal(sql.column("seen"), 1)
    features = _features(code, fitted.levels[group], sql.columns(numbers.unseen), found)
    numbered = {f"f{at}": feature for at, feature in enumerate(features)}
    return sql.select({**sql.columns([*keys, "seen"]), **numbered}, cases)


def _features(code: Code, levels: Levels, numbers: Numbers, found: Expr) -> list[Expr]:
    features = code.features(numbers, levels)
    return [sql.case((found, f)) for f in features] if code.unseen_is_null(levels) else features


def _joined(c: Context, group: FeatureGroup, code: Code) -> tuple[exp.Join, Numbers, Expr]:
    """The join to a code's numbers, those numbers, and whether the level was found."""
    lookup = c.numbers(group)
    join, read = c.join_table(f"{c.label(group)}_codes", group.key.parts, lookup.table)
    found = sql.not_null(read(next(iter(lookup.unseen))))
    numbers = {
        name: sql.case((found, read(name)), otherwise=c.refuse_unseen(group.key))
        if code.unseen == "error"
        else sql.coalesce(read(name), sql.constant(unseen))
        for name, unseen in lookup.unseen.items()
    }
    return join, numbers, found


def wide(c: Context, group: FeatureGroup, code: Code) -> Encoded:
    if spelled := _spelled_out(c, group, code):
        return spelled
    join, numbers, found = _joined(c, group, code)
    return Encoded([join], _features(code, c.fitted.levels[group], numbers, found))


def long(c: Context, group: FeatureGroup, code: Code) -> list[Entries] | None:
    levels = c.fitted.levels[group]
    if code.unseen_is_null(levels) or not code.entry(sql.columns(c.numbers(group).unseen)):
        return None
    join, numbers, _ = _joined(c, group, code)
    entry = code.entry(numbers)
    return [Entries([join], *entry)] if entry else None


def _spelled_out(c: Context, group: FeatureGroup, code: Code) -> Encoded | None:
    """CASE expressions that name the levels, where there are few of them."""
    key = group.key
    plain = isinstance(key, Column) and key.kind(c.reader.types) in _PLAIN_KINDS
    few = c.numbers(group).table.num_rows <= MOST_LEVELS_IN_CASE
    if not (c.for_reading and plain and few) or code.unseen == "error":
        return None
    lookup = c.features(group)
    levels = lookup.table.column(0).to_pylist()
    by_value: dict[str, dict[Any, list[Any]]] = {name: defaultdict(list) for name in lookup.unseen}
    for name, unseen in lookup.unseen.items():
        for level, value in zip(levels, lookup.table[name].to_pylist(), strict=True):
            if value != unseen:
                by_value[name][value].append(level)
    comparisons = sum(len(group) for groups in by_value.values() for group in groups.values())
    if comparisons > MOST_COMPARISONS:
        return None
    value = key.parts[0].value(c.reader)
    return Encoded(
        [], [_case(c, value, by_value[name], unseen) for name, unseen in lookup.unseen.items()]
    )


def _case(c: Context, key: Expr, by_value: dict[Any, list[Any]], unseen: float | None) -> Expr:
    branches = []
    for value, levels in sorted(by_value.items(), key=lambda item: item[0] or 0):
        named = [c.query.dialect.key_literal(level) for level in levels if level is not None]
        tests = [sql.among(key, named)] if named else []
        tests += [sql.is_null(key)] if None in levels else []
        branches.append((sql.any_of(tests), sql.constant(value)))
    return sql.case(
        *branches, otherwise=None if unseen is None and branches else sql.constant(unseen)
    )
