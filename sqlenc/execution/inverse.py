"""From a code's features back to its levels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.frames import read_stream
from sqlenc.backends.inputs import Input, open_input
from sqlenc.backends.memory import evaluate, in_position
from sqlenc.columns.keys import Bucket, Words
from sqlenc.columns.local_source import LocalSource
from sqlenc.columns.types import LIST_SEPARATOR, ColumnType
from sqlenc.compiler.lookups import Lookup
from sqlenc.encoders.levels import INDEX, with_labels
from sqlenc.errors import UnsupportedError, listing
from sqlenc.execution.level_rows import code_table
from sqlenc.sql import Expr
from sqlenc.sql.dialects import DUCKDB
from sqlenc.sql.query import Query
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import CodeGroup, FeatureGroup

_TYPES = {ColumnType.BOOLEAN: "BOOLEAN", ColumnType.DATE: "DATE"}


def _invertible(fitted: Fitted) -> Iterator[CodeGroup]:
    for group in fitted.layout.codes:
        levels, code = fitted.levels[group], group.encoder
        numbers = np.column_stack(list(code.numbers(levels).values()))[: levels.count]
        hashed = any(isinstance(key, Bucket) for key in group.key.walk())
        if fitted.names[group] and not hashed and len(np.unique(numbers, axis=0)) == levels.count:
            yield group


def inverse(fitted: Fitted, features: Any, con: Any) -> Any:
    groups = list(_invertible(fitted))
    if not groups:
        raise UnsupportedError(
            "No encoder of this model can be inverted: hashes, statistics and mappings that repeat "
            "a number give several levels the same features. Add an Ordinal for the column."
        )
    features = read_stream(features)
    given = set(open_input(features, [], con).columns)
    groups = [group for group in groups if not given.isdisjoint(fitted.names[group])] or groups[:1]
    if max(len(fitted.names[group]) for group in groups) > DUCKDB.limits.columns:
        raise UnsupportedError(
            f"inverse_transform reads at most {DUCKDB.limits.columns:,} columns of a code."
        )
    rows = open_input(features, [name for group in groups for name in fitted.names[group]], con)
    query = rows.query()
    source, joins, levels = rows.source(query, positions=True), [], dict[str, Expr]()
    for group in groups:
        if isinstance(group.key, Words):
            levels.setdefault(group.key.name, _words(fitted, group, group.key, source))
        elif not levels.keys() >= {part.name for part in group.key.parts}:
            join, found = _decoded(query, fitted, group, source)
            joins.append(join)
            levels |= {name: value for name, value in found.items() if name not in levels}
    return _result(rows, query, source, joins, levels)


def _result(
    rows: Input, query: Query, source: LocalSource, joins: list[exp.Join], levels: dict[str, Expr]
) -> Any:
    items = [sql.alias(value, sql.quoted(name)) for name, value in levels.items()]
    if rows.frame is None:
        select = sql.select(items, source.table, joins, order=[source.position()])
        return rows.engine.relation(query.render(select), rows.tables | query.tables)
    found = in_position(
        rows.fetch(query, sql.select([source.position(), *items], source.table, joins))
    )
    return rows.frame.joined([], dict(zip(levels, found.columns, strict=True)))


def _code_book(fitted: Fitted, group: CodeGroup) -> pa.Table:
    """Each possible row of features and its level, which for the pool and the unseen is NULL."""
    levels = fitted.levels[group]
    table = levels.table.filter(
        pc.not_equal(levels.table[INDEX], pa.scalar(-1 if levels.pool is None else levels.pool))
    )
    if levels.pool is not None:
        table = pa.concat_tables(
            [table, pa.Table.from_pylist([{INDEX: levels.pool}], table.schema)]
        )
    numbers, indexes = group.encoder.numbers(levels), table[INDEX].to_numpy()
    table = table.drop_columns([INDEX])
    for name, values in numbers.items():
        table = table.append_column(name, pa.array(values[indexes]))
    query = Query(DUCKDB)
    lookup = Lookup(
        "numbers",
        group.key.parts,
        table,
        {name: values[-1].item() for name, values in numbers.items()},
    )
    book = query.add_table("book", code_table(fitted, group, lookup))
    features = sql.columns(f"f{at}" for at in range(len(fitted.names[group]))).values()
    # Where a level has the features of an unseen one, as Dummy's reference does, the level wins.
    select = sql.select([exp.Star()], book, order=[exp.Ordered(this=sql.column("seen"), desc=True)])
    select.set("distinct", exp.Distinct(on=exp.Tuple(expressions=list(features))))
    return with_labels(evaluate(query, select), group.key.parts, fitted.layout.types)


def _decoded(
    query: Query, fitted: Fitted, group: CodeGroup, source: LocalSource
) -> tuple[exp.Join, dict[str, Expr]]:
    book, names = (
        query.add_table("code_book", _code_book(fitted, group)),
        list(fitted.names[group]),
    )
    # Single precision, since features often pass through it on their way to a learner.
    width = "FLOAT" if any(source.fields[name].is_single for name in names) else "DOUBLE"
    same: list[Expr] = [
        exp.NullSafeEQ(
            this=sql.cast(source.number(name), width),
            expression=sql.cast(sql.column(f"f{at}", book), width),
        )
        for at, name in enumerate(names)
    ]
    found = sql.not_null(sql.column("seen", book))
    if group.encoder.missing == "null":
        found = sql.any_of([found, sql.is_null(source.number(names[0]))])
    problem = (
        f"but with {listing(names, 4)} that is no level's code under {group}. Pass the features "
        "unchanged."
    )
    levels = {}
    for part, alias in zip(group.key.parts, fitted.layout.aliases(group.key.parts), strict=True):
        value, kind = sql.column(alias, book), part.column_type(fitted.layout.types)
        value = sql.cast(value, _TYPES[kind]) if kind in _TYPES else value
        levels[part.name] = source.require(value, found, names[0], problem)
    return sql.left_join(book, same), levels


def _words(fitted: Fitted, group: FeatureGroup, key: Words, source: LocalSource) -> Expr:
    levels, names = fitted.levels[group], list(fitted.names[group])
    present: list[Expr] = [
        sql.case((source.number(names[index]).neq(0), word))
        for word, index in sorted(levels.indexes.items(), key=lambda item: item[1])
        if index != levels.pool
    ]
    words = DUCKDB.apply("LIST_FILTER(x, LAMBDA w: w IS NOT NULL)", exp.Array(expressions=present))
    return (
        words
        if key.separator == LIST_SEPARATOR
        else sql.coalesce(sql.call("ARRAY_TO_STRING", words, key.separator), "")
    )
