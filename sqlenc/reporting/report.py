"""One HTML page about a model, with no script and nothing to fetch."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from sqlenc import templating
from sqlenc.backends.rows import Rows
from sqlenc.columns.keys import Bins, Key, Words
from sqlenc.errors import brief
from sqlenc.execution.runtime import Runtime
from sqlenc.reporting.drift import Drift, by_level, compare, new_counts
from sqlenc.reporting.evidence import ranking
from sqlenc.reporting.levels import LevelTable, level_table, stored_keys
from sqlenc.reporting.summary import summarise

BARS = 12
POINTS = 600


def _bars(
    counts: dict[Any, float], moved: Drift | None, label: Callable[[Any], str]
) -> list[dict[str, Any]]:
    levels, rows = list(counts), np.array(list(counts.values()))
    shares = rows / (rows.sum() or 1)
    top = np.argsort(-rows, kind="stable")[:BARS]
    widest = max([*shares[top], *(moved.shares[top] if moved else ()), 1e-9])
    return [
        {
            "label": label(levels[at]),
            "rows": rows[at],
            "width": shares[at] / widest,
            "new_width": None if moved is None else moved.shares[at] / widest,
        }
        for at in top
    ]


def _shrinkage(runtime: Runtime, key: Key, table: LevelTable) -> dict[str, Any] | None:
    """Each level's plain mean target against its first supervised feature."""
    fitted = runtime.fitted
    groups = [
        b
        for b in fitted.layout.groups
        if b.key == key and b.encoder.uses_target and b.stores_levels
    ]
    groups = [group for group in groups if not group.of] or groups[:1]
    names = [name for group in groups for name in fitted.names[group] if name in table.unseen]
    if not names or "n" not in table.sums.column_names:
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


def _ranges(table: LevelTable) -> dict[str, Any]:
    """Each range's figures, and its place on a chart of the WOE, or else of the mean target."""
    rows = table.review.append_column("rows", table.sums["rows"]).to_pylist()
    line = next((name for name in ("woe", "mean") if name in table.review.column_names), None)
    values = np.array([row[line] for row in rows]) if line else np.full(len(rows), np.nan)
    known = values[np.isfinite(values)]
    low, high = (known.min(), known.max()) if len(known) else (0, 0)
    for row, label, value in zip(rows, table.levels, values, strict=True):
        row["label"] = "NULL" if label is None else label
        row["bar"] = row["share"] / (max(own["share"] for own in rows) or 1)
        row["dot"] = (value - low) / ((high - low) or 1) if np.isfinite(value) else None
    return {"rows": rows, "line": line, "axis": (low, high), "columns": table.review.column_names}


def _section(runtime: Runtime, key: Key, given: dict[Any, float] | None) -> dict[str, Any]:
    table = level_table(runtime, key)
    own = table.keys.select(range(table.keys.num_columns)[-len(key.parts) :])
    counts = by_level(own, table.sums["rows"])
    moved = None if given is None else compare(counts, given)

    def label(level: Any) -> str:
        return "NULL" if level is None else brief(key.shown(level, runtime.fitted.layout.types))

    has_ranges = isinstance(key, Bins) and table.keys.num_columns == 1
    return {
        "name": key.name,
        "label": label,
        "ranges": _ranges(table) if has_ranges else None,
        "levels": len(counts),
        "bars": _bars(counts, moved, label),
        "drift": moved,
        "shrinkage": None if has_ranges else _shrinkage(runtime, key, table),
    }


def page(runtime: Runtime, rows: Rows | None) -> str:
    keys = stored_keys(runtime.fitted)
    counted = [key for key in keys if not isinstance(key, Words)]
    given = {} if rows is None else new_counts(runtime.fitted, counted, rows)
    sections = [_section(runtime, key, given.get(key)) for key in keys]
    return templating.render(
        "report.html",
        summary=summarise(runtime.fitted),
        sections=sections,
        ranking=ranking(runtime.fitted).to_pylist(),
    )
