"""Answers a plain query over tables in memory with NumPy and Arrow, which have nothing to plan.

A plain query is a chain of SELECTs without joins, groups or windows. Its columns are computed only
when they are asked for, and so only for the rows that remain.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sqlglot import exp

from sqlenc import sql
from sqlenc.backends import blocks, texts, vectors
from sqlenc.backends.chunks import taken, whole
from sqlenc.backends.expressions import Values
from sqlenc.backends.texts import Texts
from sqlenc.backends.threads import MANY_ROWS
from sqlenc.backends.vectors import Vector, require
from sqlenc.sql import Expr
from sqlenc.sql.query import Query

_CLAUSES = {"expressions", "from_", "with_", "where", "order", "limit", "distinct"}
_TOTALS: dict[type, np.ufunc] = {exp.Count: np.add, exp.Min: np.minimum, exp.Max: np.maximum}
"""How the figures of blocks give that of all rows."""
_MOST_BRANCHES = 24
"""For many rows. Each is computed for all of them, which DuckDB does not do."""
_BLOCKS_FOR_A_TRIAL = 10
"""From here on a pass over the rows takes much longer than a run without any."""


@dataclass(frozen=True)
class _Rows:
    """Some rows of a table, seen through the items of each SELECT so far."""

    table: pa.Table
    places: NDArray[np.intp] | range
    steps: tuple[Mapping[str, Expr], ...] = ()

    @property
    def names(self) -> list[str]:
        return list(self.steps[-1] if self.steps else self.table.column_names)

    def take(self, places: NDArray[np.intp]) -> _Rows:
        own = self.places
        return replace(self, places=places + own.start if isinstance(own, range) else own[places])

    def part(self, block: slice) -> _Rows:
        return replace(self, places=self.places[block])

    def through(self, items: Mapping[str, Expr]) -> _Rows:
        return replace(self, steps=(*self.steps, items))

    def _stored(self, name: str) -> pa.Array:
        require((at := self.table.schema.get_field_index(name)) >= 0)
        column, places = self.table.column(at), self.places
        if isinstance(places, range):
            return whole(column.slice(places.start, len(places)))
        return taken(column, places)

    def values(self) -> Values:
        def item(items: Mapping[str, Expr], earlier: Values, name: str) -> Vector:
            require(name in items)
            return earlier.of(items[name])

        values = Values(lambda name: texts.from_arrow(self._stored(name)))
        for items in self.steps:
            values = Values(functools.partial(item, items, values))
        return values

    def on_block[T](self, job: Callable[[slice, Values], T], block: slice) -> T:
        with np.errstate(all="ignore"):
            return job(block, self.part(block).values())

    def each_block[T](self, job: Callable[[slice, Values], T]) -> list[T]:
        return blocks.each_block(len(self.places), functools.partial(self.on_block, job))

    def arrays(self, names: Sequence[str]) -> list[pa.Array]:
        chunks: dict[int, dict[int, pa.Array]] = {}

        def numbers(block: slice, values: Values) -> list[Vector]:
            found = list[Vector]()
            for at, own in enumerate(map(values.column, names)):
                if isinstance(own, Texts):
                    chunks.setdefault(at, {})[block.start] = own.to_arrow(block.stop - block.start)
                else:
                    require(own is not vectors.NULL and own.data.dtype != vectors.TIME)
                    found.append(own)
            return found

        columns = blocks.filled(len(self.places), functools.partial(self.on_block, numbers))
        for at, own in sorted(chunks.items()):
            columns.insert(at, pa.chunked_array([own[start] for start in sorted(own)]))
        return columns


def answer(
    query: Query, select: Expr, tables: Mapping[str, pa.Table], without: str = ""
) -> pa.Table | None:
    """What DuckDB would give, `without` a column, or else None. Rows keep their order."""
    try:
        is_long = (
            max(map(len, tables.values()), default=0) > _BLOCKS_FOR_A_TRIAL * blocks.BLOCK_ROWS
        )
        if is_long and any(own.args.get("where") for own in (select, *query.steps.values())):
            # Before a pass over all rows, it should be clear that later steps can be taken too.
            _result(query, select, {name: own.slice(0, 0) for name, own in tables.items()}, without)
        return _result(query, select, tables, without)
    except vectors.DeclinedError:
        return None


def _result(query: Query, select: Expr, tables: Mapping[str, pa.Table], without: str) -> pa.Table:
    rows = _selected(select, query.steps, tables, is_last=True)
    names = [name for name in rows.names if name != without]
    return pa.table(rows.arrays(names), names)


def _all_of(table: pa.Table) -> _Rows:
    return _Rows(table, range(len(table)))


def _changes_rows(node: Expr) -> bool:
    if isinstance(node, exp.Column | exp.Literal):
        return False
    is_over_rows = isinstance(node, exp.AggFunc | exp.Window | exp.Explode)
    return is_over_rows or any(map(_changes_rows, node.iter_expressions()))


def _selected(
    select: Expr,
    steps: Mapping[str, Expr],
    tables: Mapping[str, pa.Table],
    *,
    is_last: bool = False,
) -> _Rows:
    given = select.args.copy()  # since another thread may be rendering it
    clauses = {name: clause for name, clause in given.items() if clause}
    require(isinstance(select, exp.Select) and "from_" in clauses and _CLAUSES.issuperset(clauses))
    source = clauses["from_"].this
    require(isinstance(source.this, exp.Identifier) and source.name in (*steps, *tables))
    name = source.name
    rows = _selected(steps[name], steps, tables) if name in steps else _all_of(tables[name])
    items = _items(select, rows)
    if "where" in clauses:
        rows = _passing(rows, clauses["where"].this)
    if all(isinstance(item, exp.AggFunc) for item in items.values()):
        require(clauses.keys().isdisjoint(["order", "limit"]))
        return _aggregated(rows, items)
    if not is_last:  # an item that is never computed, and so never declined, may change the rows
        require(not any(map(_changes_rows, items.values())))
    if "order" in clauses:
        require("distinct" not in clauses)
        rows = _sorted(rows, clauses["order"].expressions, items) if len(rows.places) else rows
    rows = _distinct(rows, items) if "distinct" in clauses else rows.through(items)
    return rows.part(slice(clauses["limit"].expression.to_py())) if "limit" in clauses else rows


def _items(select: Expr, rows: _Rows) -> dict[str, Expr]:
    items: list[tuple[str, Expr]] = []
    for item in select.expressions:
        if item.is_star:
            require(not any((item if isinstance(item, exp.Star) else item.this).args.values()))
            items += sql.columns(rows.names).items()
        else:
            require(isinstance(item, exp.Alias | exp.Column))
            items.append((item.alias_or_name, item.unalias()))
    require(len(dict(items)) == len(items))
    for _, item in items if len(rows.places) >= MANY_ROWS else ():
        tests = (len(own.expressions) or 1 for own in item.find_all(exp.If, exp.In))
        require(sum(tests) <= _MOST_BRANCHES)
    return dict(items)


def _passing(rows: _Rows, test: Expr) -> _Rows:
    def passes(block: slice, values: Values) -> vectors.Mask:
        return np.broadcast_to(values.of(test).true, block.stop - block.start)

    mask = np.concatenate(rows.each_block(passes))
    first = int(mask.argmax()) if len(mask) else 0
    return rows.part(slice(first, None)) if mask[first:].all() else rows.take(np.flatnonzero(mask))


def _aggregated(rows: _Rows, items: Mapping[str, Expr]) -> _Rows:
    require(all(type(node) in _TOTALS and not node.expressions for node in items.values()))

    def total(node: Expr, numbers: NDArray[Any]) -> NDArray[Any]:
        return _TOTALS[type(node)].reduce(numbers, keepdims=True) if len(numbers) else numbers

    def of_block(block: slice, values: Values) -> list[NDArray[Any]]:
        count = block.stop - block.start

        @functools.cache
        def known(node: Expr) -> NDArray[Any]:
            value = values.of(node)
            if isinstance(value, Texts):
                return value.ends(count)
            return vectors.not_null(value, count)

        def counted(node: Expr) -> NDArray[Any]:
            null = None if isinstance(node, exp.Star) else values.of(node).null
            missing = 0 if null is None else np.count_nonzero(np.broadcast_to(null, count))
            return np.array([count - missing])

        return [
            counted(own.this) if type(own) is exp.Count else total(own, known(own.this))
            for own in items.values()
        ]

    parts, figures = zip(*rows.each_block(of_block), strict=True), {}
    for (name, node), own in zip(items.items(), parts, strict=True):
        figure = total(node, np.concatenate(own))
        found = pa.array(figure, pa.string() if figure.dtype == object else None)
        figures[name] = found if len(found) else pa.nulls(1, found.type)
    return _all_of(pa.table(figures))


def _has_nan(values: pa.Array) -> bool:
    return pa.types.is_floating(values.type) and vectors.from_arrow(values).has_nan


def _distinct(rows: _Rows, items: Mapping[str, Expr]) -> _Rows:
    require(len(items) == 1 and len(rows.places) < MANY_ROWS)
    (name,) = items
    (values,) = rows.through(items).arrays([name])
    if pa.types.is_floating(values.type):
        require(not _has_nan(values))
        values = pc.add(values, pa.scalar(0, values.type))  # so that -0.0 is 0.0
    return _all_of(pa.table({name: values.unique()}))


def _sorted(rows: _Rows, order: Sequence[Expr], items: Mapping[str, Expr]) -> _Rows:
    """A bare name means a selected column, if there is one. Where NULL goes is up to a dialect."""

    def key(own: Expr) -> Expr:
        require(not isinstance(own, exp.Literal))  # which would be a column's number
        is_name = isinstance(own, exp.Column) and not own.table
        require(is_name or all(column.table for column in own.find_all(exp.Column)))
        return items.get(own.name, own) if is_name else own

    require(len(rows.places) < MANY_ROWS)
    names = list(map(str, range(len(order))))
    named = {name: key(own.this) for name, own in zip(names, order, strict=True)}
    keys = rows.through(named).arrays(names)
    require(not any(own.null_count or _has_nan(own) for own in keys))
    ways = ("descending" if own.args.get("desc") else "ascending" for own in order)
    places = pc.sort_indices(pa.table(keys, names), list(zip(names, ways, strict=True)))
    return rows.take(np.asarray(places, np.intp))
