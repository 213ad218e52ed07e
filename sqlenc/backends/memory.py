"""Runs queries that read only tables in memory: plain ones in NumPy, and the rest in DuckDB."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from sqlenc.backends import plain_queries
from sqlenc.backends.dictionaries import places_in
from sqlenc.backends.local import Local
from sqlenc.backends.threads import MANY_ROWS
from sqlenc.columns.local_source import POSITION
from sqlenc.sql import Expr
from sqlenc.sql.query import Query

type Tables = Mapping[str, pa.Table]


def positioned(arrays: Mapping[str, Any], count: int | None = None) -> pa.Table:
    """A table for DuckDB, with each row's position."""
    count = len(next(iter(arrays.values()))) if count is None else count
    return pa.table({**arrays, POSITION: np.arange(count)})


def in_position(found: pa.Table) -> pa.Table:
    """Joins reorder rows, and scattering them back costs far less than ORDER BY."""
    positions, table = found[POSITION].to_numpy(), found.drop_columns([POSITION])
    return table if (positions[1:] > positions[:-1]).all() else table.take(places_in(positions))


def _in_duckdb(query: Query, select: Expr, tables: Tables) -> pa.Table:
    is_brief = all(len(table) < MANY_ROWS for table in tables.values())
    return Local(is_brief=is_brief).fetch(query.render(select), tables)


def evaluate(query: Query, select: Expr, given: Tables = frozendict()) -> pa.Table:
    """The query may read `given` tables besides its own."""
    found = plain_queries.answer(query, select, tables := {**given, **query.tables})
    return _in_duckdb(query, select, tables) if found is None else found


def evaluate_rows(query: Query, select: Expr, given: Tables) -> pa.Table:
    """In the order of the `given` rows, whose POSITION the query passes on.

    Even a plain SELECT may reorder rows in DuckDB, which makes a join of a long IN list.
    """
    found = plain_queries.answer(query, select, {**given, **query.tables}, without=POSITION)
    if found is not None:
        return found
    numbered = {
        name: own if POSITION in own.column_names else positioned(named_columns(own))
        for name, own in given.items()
    }
    return in_position(_in_duckdb(query, select, numbered | query.tables))


def named_columns(table: pa.Table) -> dict[str, Any]:
    return dict(zip(table.column_names, table.columns, strict=True))
