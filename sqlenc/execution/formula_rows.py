"""Applies formulas to sums that are in memory, row by row."""

from collections.abc import Mapping

import pyarrow as pa

from sqlenc import sql
from sqlenc.backends.inputs import in_position, positioned
from sqlenc.backends.local import evaluate
from sqlenc.columns.local_source import POSITION
from sqlenc.compiler.formulas import Formulas
from sqlenc.encoders.statistic import Features
from sqlenc.sql import Expr
from sqlenc.sql.dialects import DUCKDB
from sqlenc.sql.query import Query

SUMS = "sums"


def evaluated(
    formulas: Formulas, items: Features, inputs: Mapping[str, Expr], sums: pa.Table
) -> pa.Table:
    """The `items` for each row, given `inputs` that read the table as SUMS."""
    query, named = Query(DUCKDB), dict(zip(sums.column_names, sums.columns, strict=True))
    table = query.add_table(SUMS, positioned(named))
    carried = sql.columns([POSITION], table)
    select = formulas.select(query, "own", items, inputs, carried, table, [])
    return in_position(evaluate(query, select))
