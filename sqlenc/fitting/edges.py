"""Chooses where Bins cut their numbers."""

import math
from decimal import ROUND_FLOOR, Decimal

import numpy as np
from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.rows import Rows
from sqlenc.columns.keys import Bins
from sqlenc.columns.reader import Reader
from sqlenc.encoders.statistic import Array
from sqlenc.errors import PlanError, brief
from sqlenc.fitting.distribution import LARGEST, Distribution
from sqlenc.fitting.level_codes import can_be_coded
from sqlenc.fitting.partition import best_partition
from sqlenc.sql import Expr
from sqlenc.state.layout import Layout
from sqlenc.stats.bounds import Bounds
from sqlenc.stats.measures import N, S

FINE_RANGES = 100
"""At least this many are joined into those that tell most about a target."""
_SLACK = 0.02
"""The share of a range's rows that may change sides, for the sake of a rounder edge."""


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low`, and not above `high`."""
    if low < 0 <= high:
        return 0.0
    middle = (Decimal(low) + Decimal(high)) / 2
    for place in range(middle.adjusted() + 1, middle.adjusted() - 18, -1):
        step = Decimal(1).scaleb(place)
        if low < (edge := float((middle + step / 2).quantize(step, ROUND_FLOOR))) <= high:
            return edge
    return high


def equal_rows(values: Distribution, count: int) -> list[float]:
    """Equal values stay together, so a cut that falls among them goes to their nearer end."""
    rows = values.rows
    if not rows:
        return []
    wanted = np.floor(np.arange(1, count) * rows / count + 0.5)
    slack = math.floor(rows / count * _SLACK)
    found, cells = values.around(np.append(wanted - 1 - slack, wanted + slack))
    last, edges = len(found.low) - 1, dict[int, float]()
    for cut, below, above in zip(wanted, *cells.reshape(2, -1).tolist(), strict=True):
        if below == above and last:
            start, end = found.reach[below - 1] if below else 0, found.reach[below]
            goes_before = below == last or (below > 0 and round(cut - start - (end - cut), 6) <= 0)
            below, above = (below - 1, below) if goes_before else (below, below + 1)
        if below != above:
            low, high = float(found.high[below]), float(found.low[above])
            edges[below] = roundest(low, high)
    return sorted(set(edges.values()))


def equal_widths(values: Distribution, count: int) -> list[float]:
    low, high = values.ends()
    if not low < high:
        return []
    # Twelve digits of the width, so that 0.3 is the edge and not 0.30000000000000004.
    digits = 12 - math.ceil(math.log10(high - low))
    return sorted(
        {round(edge, digits) + 0 for edge in np.linspace(low, high, count + 1)[1:-1].tolist()}
    )


def _telling(layout: Layout, values: Distribution, key: Bins, rows: float) -> list[float]:
    label = layout.label
    if label is None:
        raise PlanError(f"{key!r} needs the plan's target. Name its column with target=.")
    if label.task == "multiclass" and key.monotonic in ("up", "down"):
        raise PlanError(
            f"{key!r}: the classes of {brief(label.column)} have no order. Leave out monotonic=."
        )
    fine = equal_rows(values, max(FINE_RANGES, 4 * key.count))
    measures = [N, *(S.for_outcome(label, outcome) for outcome in label.outcomes)]
    sums: Array = values.targets(fine, measures)
    trend = None if label.task == "multiclass" else key.monotonic
    cuts = best_partition(
        sums, key.count, key.min_share * rows, trend, is_binary=label.task == "binary"
    )
    return [fine[at - 1] for at in cuts]


def fit_edges(
    layout: Layout, data: Rows, bounds: Bounds, key: Bins, labelled: float
) -> tuple[float, ...]:
    """Special values and infinities have no say. `labelled` is the weight of rows with a target."""

    def ordinary(reader: Reader) -> Expr:
        x = reader.named(key.column, "number", reader.source.number(key.column))
        tests = [
            exp.Abs(this=x) <= sql.literal(LARGEST),
            *(x.neq(sql.literal(v)) for v in key.apart),
        ]
        return sql.case((sql.all_of(tests), x))

    values = Distribution(layout, data, bounds, lambda reader: reader.source.number(key.column))
    if key.special or not can_be_coded(data) or max(map(abs, values.ends())) > LARGEST:
        values = Distribution(layout, data, bounds, ordinary)
    if key.uses_target:
        return tuple(_telling(layout, values, key, labelled))
    return tuple((equal_rows if key.strategy == "quantile" else equal_widths)(values, key.count))
