"""Makes a query fail if a table that it joins is not whole. A join alone would serve the prior.

A table's name says which model it is of, and its rows are loaded in one transaction, or else in
the order of their keys. So if the last row is there once, with the right value, the load ran to its
end, ran once, and is visible to this transaction. With an index, that costs one more probe.
"""

import math
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlenc import sql
from sqlenc.errors import MESSAGE_MARK
from sqlenc.sql import Expr
from sqlenc.sql.dialects import Dialect
from sqlenc.sql.statements import key_columns

_LONGEST_LEVEL = 100


def last_row(table: pa.Table) -> dict[str, Any] | None:
    """In key order, among those whose levels are short enough to write into the query."""
    keys = key_columns(table)
    for key in keys:
        if pa.types.is_string(table[key].type):
            is_long = pc.greater(pc.binary_length(table[key]), _LONGEST_LEVEL).fill_null(False)
            table = table.filter(pc.invert(is_long)) if pc.any(is_long).as_py() else table
    for key in keys:
        last = table[key].is_null() if table[key].null_count else None
        table = table.filter(pc.equal(table[key], pc.max(table[key])) if last is None else last)
    return table.to_pylist()[-1] if len(table) else None


def is_about(column: Expr, value: float) -> Expr:
    """A loader that rounds the last digit must not stop every query."""
    if isinstance(value, int):
        return sql.equal(column, value)
    margin = abs(value) * 1e-9 + 1e-100
    return sql.between(column, value - margin, value + margin)


def first_number(row: dict[str, Any], keys: list[str]) -> dict[str, float]:
    values = ((name, value) for name, value in row.items() if name not in keys)
    return next(({n: v} for n, v in values if v is not None and math.isfinite(v)), {})


def one_row_or_fail(dialect: Dialect, rows: Expr, name: str, where: Expr | None) -> exp.Select:
    """A single 1. The message holds the count, so that no planner works it out in advance."""
    is_whole = sql.equal(sql.count(), 1)
    message = sql.concat(
        f"{MESSAGE_MARK}{name} is empty, stale or newer than this transaction (",
        dialect.apply(dialect.text, sql.count()),
        " check rows). Start a new transaction, or load it again.",
    )
    if dialect.is_eager:  # where `fail` is a cast, which takes a number
        value = dialect.apply(dialect.fail, sql.case((is_whole, "1"), otherwise=message))
    else:
        value = sql.case((is_whole, 1), otherwise=dialect.apply(dialect.fail, message))
    return sql.select([value], rows, where=where)
