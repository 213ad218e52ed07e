"""Derives each encoder's scalars from the stats."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.local import evaluate
from sqlenc.compiler.serving import SEEN, level_formula
from sqlenc.encoders.levels import level_values
from sqlenc.encoders.statistic import Array, Constants, FittedSums, Statistic
from sqlenc.sql.dialects import DUCKDB
from sqlenc.sql.query import Query
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import FeatureGroup
from sqlenc.stats.measures import Measure, Sums


def _outcomes(fitted: Fitted, encoder: Statistic) -> range:
    label = fitted.layout.label
    return label.outcomes if label and encoder.uses_target else range(1)


def _sample(fitted: Fitted, group: FeatureGroup, outcome: int) -> FittedSums:
    label = fitted.layout.label
    tables = [fitted.stats[grouping] for grouping in group.groupings]

    def arrays(table: pa.Table) -> Callable[[Measure], Array]:
        return lambda measure: table[measure.for_outcome(label, outcome).name].to_numpy()

    def parents(depth: int) -> NDArray[np.intp]:
        width = len(
            group.groupings[depth + 1].parts
        )  # a parent's parts are the first of its child's
        rows = {level: at for at, level in enumerate(level_values(tables[depth + 1], width))}
        return np.array([rows[level] for level in level_values(tables[depth], width)], np.intp)

    overall = arrays(fitted.stats[group.groupings[0].overall])
    return FittedSums(
        [Sums(arrays(table)) for table in tables],
        Sums(lambda measure: float(overall(measure)[0])),
        label.task if label else None,
        parents,
        fitted.layout.has_row_weights(group.groupings[0]),
    )


def derive(fitted: Fitted, group: FeatureGroup, encoder: Statistic) -> list[Constants]:
    return [
        encoder.constants(_sample(fitted, group, outcome)) for outcome in _outcomes(fitted, encoder)
    ]


def refine(fitted: Fitted, group: FeatureGroup, encoder: Statistic) -> Sequence[Constants]:
    """Add the constants that follow from the formula's own values."""
    if not encoder.reads_own_values:
        return fitted.constants[group]
    return [
        {
            **constants,
            **encoder.refine(
                _sample(fitted, group, outcome), _values(fitted, group, encoder, outcome)
            ),
        }
        for outcome, constants in enumerate(fitted.constants[group])
    ]


def _values(
    fitted: Fitted, group: FeatureGroup, encoder: Statistic, outcome: int
) -> dict[str, Array]:
    query = Query(DUCKDB)
    formula = level_formula(query, fitted, group, encoder)
    values = formula.values(outcome)
    select = formula.select(query, sql.aliased(values))
    keys = sql.columns(fitted.layout.aliases(group.groupings[0].parts)).values()
    select.set("where", exp.Where(this=sql.equal(sql.column(SEEN), 1)))
    select.set("order", sql.ordered(keys))
    found = evaluate(query, select)
    return {name: found[name].to_numpy() for name in values}
