"""Applies formulas to sums that are in memory, row by row."""

from collections.abc import Mapping

import pyarrow as pa

from sqlenc import sql
from sqlenc.backends.memory import evaluate_rows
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
    query, carried = Query(DUCKDB, [SUMS]), sql.columns([POSITION], SUMS)
    select = formulas.select(query, "own", items, inputs, carried, SUMS, [])
    return evaluate_rows(query, select, {SUMS: sums})
