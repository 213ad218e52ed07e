"""Codes: CASE expressions over the key, or over a joined index once there are many levels."""

from collections import defaultdict
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.keys import Column
from sqlenc.columns.types import ColumnType
from sqlenc.compiler.context import Context, Encoded, Entries
from sqlenc.compiler.lookups import SEEN, Lookup
from sqlenc.encoders.codes import Numbers
from sqlenc.encoders.levels import INDEX
from sqlenc.sql import Expr
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import CodeGroup, FeatureGroup

TERM = "term_"
"""Starts the name of a number that is a level's weighted sum."""
MOST_LEVELS_IN_CASE = 100
MOST_COMPARISONS = 120
"""For each row, over all of a code's columns; past this a join is quicker."""
_PLAIN_TYPES = (ColumnType.TEXT, ColumnType.INTEGER, ColumnType.BIGINT)
LevelsByValue = dict[str, dict[Any, list[Any]]]
"""For each feature, the levels that give each value other than an unseen level's."""


def code_numbers(fitted: Fitted, group: CodeGroup) -> Lookup:
    levels, code = fitted.levels[group], group.encoder
    numbers = code.numbers(levels)
    indexes = levels.table[INDEX].to_numpy()
    table = levels.table.drop_columns([INDEX])
    for name, values in numbers.items():
        table = table.append_column(name, pa.array(values[indexes]))
    joins_pool = levels.pool is not None and code.unseen == "value"
    if joins_pool:  # a level that is not found gets the pool's numbers anyway
        table = table.filter(pc.not_equal(levels.table[INDEX], pa.scalar(levels.pool)))
    unseen = levels.pool if joins_pool and levels.pool is not None else -1
    others = {name: values[unseen].item() for name, values in numbers.items()}
    return Lookup(f"{fitted.layout.labels[group]}_codes", group.key.parts, table, others)


def code_features(fitted: Fitted, group: CodeGroup, numbers: Lookup) -> list[Expr]:
    """Over the columns of `numbers`, and SEEN, which is 0 for an unseen level."""
    return _features(fitted, group, sql.columns(numbers.unseen), sql.equal(sql.column(SEEN), 1))


def _features(fitted: Fitted, group: CodeGroup, numbers: Numbers, found: Expr) -> list[Expr]:
    code, levels = group.encoder, fitted.levels[group]
    features = code.features(numbers, levels)
    return [sql.case((found, f)) for f in features] if code.unseen_is_null(levels) else features


def _joined(c: Context, group: CodeGroup) -> tuple[exp.Join, Numbers, Expr]:
    """The join to a code's numbers, those numbers, and whether the level was found."""
    lookup = c.lookups.numbers[group]
    join, read = c.join_lookup(lookup)
    found = sql.not_null(read(next(iter(lookup.unseen))))
    numbers = {
        name: sql.case((found, read(name)), otherwise=c.refuse_unseen(group.key))
        if group.encoder.unseen == "error"
        else sql.coalesce(read(name), sql.constant(unseen))
        for name, unseen in lookup.unseen.items()
    }
    return join, numbers, found


def wide(c: Context, group: CodeGroup) -> Encoded:
    if (by_value := levels_by_value(c, group)) is not None:
        (key,), unseen = c.values(group.key.parts).values(), c.lookups.features[group].unseen
        return Encoded([], [_case(c, key, by_value[name], unseen[name]) for name in unseen])
    join, numbers, found = _joined(c, group)
    return Encoded([join], _features(c.fitted, group, numbers, found))


def weighed(c: Context, group: FeatureGroup) -> Encoded | None:
    """What a code adds to each margin of a linear learner, if that is folded into its lookup."""
    lookup = c.lookups.numbers.get(group)
    names = [name for name in (lookup.unseen if lookup else ()) if name.startswith(TERM)]
    if not (lookup and names and isinstance(group, CodeGroup)):
        return None
    if levels_by_value(c, group) is not None:
        return wide(c, group)
    join, numbers, _ = _joined(c, group)
    return Encoded([join], [numbers[name] for name in names])


def long(c: Context, group: CodeGroup) -> list[Entries] | None:
    code = group.encoder
    if code.unseen_is_null(c.fitted.levels[group]) or not code.entry(
        sql.columns(c.lookups.numbers[group].unseen)
    ):
        return None
    join, numbers, _ = _joined(c, group)
    entry = code.entry(numbers)
    return [Entries([join], *entry)] if entry else None


def may_name_levels(fitted: Fitted, group: CodeGroup, numbers: Lookup) -> bool:
    """Whether a code is small and plain enough for CASE expressions in place of a join."""
    key = group.key
    is_plain = isinstance(key, Column) and key.column_type(fitted.layout.types) in _PLAIN_TYPES
    return (
        is_plain and len(numbers.table) <= MOST_LEVELS_IN_CASE and group.encoder.unseen != "error"
    )


def levels_by_value(c: Context, group: CodeGroup) -> LevelsByValue | None:
    """None if the code is to be joined."""
    if group not in c.lookups.features:
        return None
    return c.query.once((group, "by value"), lambda: _by_value(c.lookups.features[group]))


def _by_value(lookup: Lookup) -> LevelsByValue | None:
    levels = lookup.table.column(0).to_pylist()
    by_value: LevelsByValue = {name: defaultdict(list) for name in lookup.unseen}
    for name, unseen in lookup.unseen.items():
        for level, value in zip(levels, lookup.table[name].to_pylist(), strict=True):
            if value != unseen:
                by_value[name][value].append(level)
    comparisons = sum(len(same) for values in by_value.values() for same in values.values())
    return by_value if comparisons <= MOST_COMPARISONS else None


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
