"""Derives each encoder's scalars from the stats."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sqlenc import sql
from sqlenc.backends.memory import evaluate
from sqlenc.compiler.formulas import Formulas
from sqlenc.compiler.lookups import SEEN
from sqlenc.compiler.serving import level_select
from sqlenc.encoders.levels import level_values
from sqlenc.encoders.statistic import Array, Constants, FittedSums
from sqlenc.fitting.formula_rows import needs_own_sums_only, on_own_sums
from sqlenc.sql.dialects import DUCKDB
from sqlenc.sql.query import Query
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import FeatureGroup, StatisticGroup
from sqlenc.stats.measures import Measure, Sums


def _outcomes(fitted: Fitted, group: StatisticGroup) -> range:
    label = fitted.layout.label_of(group.of)
    return label.outcomes if label and group.encoder.uses_target else range(1)


def _sample(fitted: Fitted, group: FeatureGroup, outcome: int) -> FittedSums:
    label = fitted.layout.label_of(group.of)
    tables = [fitted.sums[grouping] for grouping in group.groupings]

    def arrays(table: pa.Table) -> Callable[[Measure], Array]:
        return lambda measure: table[measure.for_outcome(label, outcome).name].to_numpy()

    def parents(depth: int) -> NDArray[np.intp]:
        child, parent = (fitted.stats[own] for own in group.groupings[depth : depth + 2])
        width = len(group.groupings[depth + 1].parts)  # its parts are the first of its child's
        rows = {level: at for at, level in enumerate(level_values(parent, width))}
        return np.array([rows[level] for level in level_values(child, width)], np.intp)

    overall = arrays(fitted.stats[group.groupings[0].overall])
    return FittedSums(
        [Sums(arrays(table)) for table in tables],
        Sums(lambda measure: float(overall(measure)[0])),
        label.task if label else None,
        parents,
        fitted.layout.has_row_weights(group.groupings[0]),
    )


def derive(fitted: Fitted, group: StatisticGroup) -> Sequence[Constants]:
    outcomes = _outcomes(fitted, group)
    return [group.encoder.constants(_sample(fitted, group, outcome)) for outcome in outcomes]


def refine(fitted: Fitted, group: StatisticGroup) -> Sequence[Constants]:
    """Add the constants that follow from the formula's own values."""
    if not group.encoder.reads_own_values:
        return fitted.constants[group]
    return [
        {**known, **group.encoder.refine(_sample(fitted, group, at), _values(fitted, group, at))}
        for at, known in enumerate(fitted.constants[group])
    ]


def _values(fitted: Fitted, group: StatisticGroup, outcome: int) -> dict[str, Array]:
    query, formulas = Query(DUCKDB), Formulas(fitted)
    values = formulas.values(group, outcome)
    if needs_own_sums_only(group):
        found = on_own_sums(fitted, group, formulas, values)(fitted.sums[group.groupings[0]])
        return {name: found[name].to_numpy() for name in values}
    table = query.add("level_values", level_select(query, fitted, group, formulas, values))
    keys = list(sql.columns(fitted.layout.aliases(group.groupings[0].parts)).values())
    is_fitted = sql.equal(sql.column(SEEN), 1)
    found = evaluate(query, sql.select(sql.columns(values), table, where=is_fitted, order=keys))
    return {name: found[name].to_numpy() for name in values}
