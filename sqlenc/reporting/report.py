"""One HTML page about a model, with no script and nothing to fetch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sqlenc import templating
from sqlenc.backends.inputs import open_input
from sqlenc.columns.keys import Key, Words
from sqlenc.encoders.counts import Count
from sqlenc.encoders.levels import level_values
from sqlenc.encoders.statistic import Array
from sqlenc.errors import brief
from sqlenc.execution.runtime import Runtime
from sqlenc.fitting.fit import fit
from sqlenc.reporting.levels import LevelTable, level_table, stored_keys
from sqlenc.reporting.summary import summarise
from sqlenc.state.spec import Spec
from sqlenc.stats.measures import WEIGHT

BARS = 12
POINTS = 600
STABILITY_BINS = 20
_FAINTEST_SHARE = 1e-4


@dataclass(frozen=True)
class Drift:
    unseen_share: float
    new_levels: list[tuple[Any, float]]
    """With their rows, commonest first."""
    stability: float
    """The population stability index, over the commonest levels, the rest, and the unseen."""
    shares: Array
    """Of the new rows, for each fitted level."""


def _counts(keys: pa.Table, weights: pa.ChunkedArray) -> dict[Any, float]:
    counts: dict[Any, float] = {}
    for level, rows in zip(level_values(keys, keys.num_columns), weights.to_pylist(), strict=True):
        counts[level] = counts.get(level, 0) + rows
    return counts


def drift(fitted: dict[Any, float], given: dict[Any, float]) -> Drift:
    before = np.array(list(fitted.values())) / (sum(fitted.values()) or 1)
    shares = np.array([given.get(level, 0) for level in fitted]) / sum(given.values())
    new = sorted(
        ((level, rows) for level, rows in given.items() if level not in fitted),
        key=lambda pair: -pair[1],
    )
    unseen = sum(rows for _, rows in new) / sum(given.values())
    order = np.argsort(-before, kind="stable")
    old_bins, new_bins = (
        np.maximum(
            [*values[order[:STABILITY_BINS]], values[order[STABILITY_BINS:]].sum(), rest],
            _FAINTEST_SHARE,
        )
        for values, rest in ((before, 0), (shares, unseen))
    )
    return Drift(
        unseen, new, float(np.sum((new_bins - old_bins) * np.log(new_bins / old_bins))), shares
    )


def _new_counts(
    runtime: Runtime, keys: list[Key], data: Any, con: Any
) -> dict[Key, dict[Any, float]]:
    plan = Spec([Count(keys)])
    with open_input(data, plan.training_columns, con).parsed_once() as rows:
        counted = fit(plan, rows, runtime.fitted)
    tables = {group.key: counted.stats[group.groupings[0]] for group in counted.layout.groups}
    return {
        key: _counts(table.select(range(len(key.parts))), table[WEIGHT.name])
        for key, table in tables.items()
    }


def _bars(counts: dict[Any, float], moved: Drift | None) -> list[dict[str, Any]]:
    levels, rows = list(counts), np.array(list(counts.values()))
    shares = rows / (rows.sum() or 1)
    top = np.argsort(-rows, kind="stable")[:BARS]
    widest = max([*shares[top], *(moved.shares[top] if moved else ()), 1e-9])
    return [
        {
            "label": "NULL" if levels[at] is None else brief(levels[at]),
            "rows": rows[at],
            "width": shares[at] / widest,
            "new_width": None if moved is None else moved.shares[at] / widest,
        }
        for at in top
    ]


def _shrinkage(runtime: Runtime, key: Key, table: LevelTable) -> dict[str, Any] | None:
    """Each level's plain mean target against its first supervised feature."""
    fitted, label = runtime.fitted, runtime.fitted.layout.label
    groups = [
        b
        for b in fitted.layout.groups
        if b.key == key and b.encoder.uses_target and b.stores_levels
    ]
    names = [name for group in groups for name in fitted.names[group] if name in table.unseen]
    if label is None or not names or "n" not in table.sums.column_names:
        return None
    name = next((name for name in names if name.endswith("_rate")), names[0])
    columns = table.sums["n"], table.sums[2], table.features[name]
    n, s, value = (np.asarray(column.cast(pa.float64())) for column in columns)
    usable = np.flatnonzero((n > 0) & np.isfinite(value))
    if not len(usable):
        return None
    shown = usable[
        np.argsort(n[usable])[np.unique(np.linspace(0, len(usable) - 1, POINTS).astype(int))]
    ]
    raw, value = s[shown] / n[shown], value[shown]
    is_mean = raw.min() <= value.min() and value.max() <= raw.max()
    axes = [
        (raw.min(), raw.max()),
        (raw.min(), raw.max()) if is_mean else (value.min(), value.max()),
    ]
    x, y = (
        (values - low) / ((high - low) or 1)
        for values, (low, high) in zip((raw, value), axes, strict=True)
    )
    radii = 1.5 + 6 * np.sqrt(n[shown] / n.max())
    return {
        "feature": name,
        "axes": axes,
        "has_diagonal": is_mean,
        "points": list(zip(x, y, radii, strict=True)),
        "levels": len(usable),
    }


def _section(runtime: Runtime, key: Key, given: dict[Any, float] | None) -> dict[str, Any]:
    table = level_table(runtime, key)
    own = table.keys.select(range(table.keys.num_columns)[-len(key.parts) :])
    counts = _counts(own, table.sums["rows"])
    moved = None if given is None else drift(counts, given)
    return {
        "name": key.name,
        "levels": len(counts),
        "bars": _bars(counts, moved),
        "drift": moved,
        "shrinkage": _shrinkage(runtime, key, table),
    }


def page(runtime: Runtime, data: Any, con: Any) -> str:
    keys = stored_keys(runtime.fitted)
    counted = [key for key in keys if not isinstance(key, Words)]
    given = _new_counts(runtime, counted, data, con) if data is not None and counted else {}
    sections = [_section(runtime, key, given.get(key)) for key in keys]
    return templating.render(
        "report.html", summary=summarise(runtime.fitted), sections=sections, brief=brief
    )
