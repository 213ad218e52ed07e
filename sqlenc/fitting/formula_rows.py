"""Applies formulas to sums that are in memory, row by row."""

from collections.abc import Callable, Mapping

import pyarrow as pa

from sqlenc import sql
from sqlenc.backends.memory import evaluate_rows
from sqlenc.columns.local_source import POSITION
from sqlenc.compiler.formulas import Formulas, fitted_totals
from sqlenc.compiler.serving import formula_inputs
from sqlenc.encoders.statistic import Features
from sqlenc.sql import Expr
from sqlenc.sql.dialects import DUCKDB
from sqlenc.sql.query import Query
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import StatisticGroup

SUMS = "sums"


def on_sums(
    formulas: Formulas, items: Features, inputs: Mapping[str, Expr]
) -> Callable[[pa.Table], pa.Table]:
    """Gives the `items` for each row of a table, which the `inputs` read as SUMS."""
    query, carried = Query(DUCKDB, [SUMS]), sql.columns([POSITION], SUMS)
    select = formulas.select(query, "own", items, inputs, carried, SUMS, [])
    return lambda sums: evaluate_rows(query, select, {SUMS: sums})


def needs_own_sums_only(group: StatisticGroup) -> bool:
    return group.has_one_table and not group.encoder.pools


def on_own_sums(
    fitted: Fitted, group: StatisticGroup, formulas: Formulas, items: Features
) -> Callable[[pa.Table], pa.Table]:
    """The same, for the fitted stats of levels that need no others."""
    totals = fitted_totals(fitted, group)
    inputs = formula_inputs(formulas, items, [SUMS], totals, first_is_joined=False)
    return on_sums(formulas, items, inputs)
