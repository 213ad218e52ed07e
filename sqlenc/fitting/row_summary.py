"""One scan that checks the target, weights, ids and times, and takes their bounds."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.rows import Rows
from sqlenc.columns.reader import Reader
from sqlenc.compiler.counting import amounts
from sqlenc.errors import DataError, brief
from sqlenc.fitting.level_codes import can_be_coded
from sqlenc.schemes.folds import MAX_FOLDS
from sqlenc.sql import Expr
from sqlenc.state.fitted import RowSummary, Span
from sqlenc.state.layout import Layout
from sqlenc.stats.aggregator import Aggregator
from sqlenc.stats.bounds import Bounds, Sizes
from sqlenc.stats.horizon import KNOWN, NEVER
from sqlenc.stats.measures import WEIGHT


def _columns(layout: Layout, reader: Reader, names: Collection[str]) -> dict[str, Expr]:
    plan = layout.plan
    columns = amounts(layout, reader)
    columns |= {f"y{at}": own.value(reader.source) for at, own in enumerate(layout.others.values())}
    columns |= {f"time_{at}": reader.moment(name) for at, name in enumerate(plan.time_columns)}
    if plan.row_id in names:
        columns["row_key"] = reader.identity()
    return columns | {
        f"fold_{at}": reader.identity(name) for at, name in enumerate(plan.fold_columns)
    }


def summarise_rows(layout: Layout, data: Rows) -> RowSummary:
    query = data.query()
    reader = layout.reader(data.source(query))
    columns = _columns(layout, reader, data.fields)
    rows = query.add("checked", sql.select({"one": 1, **columns}, reader.source.table))
    items = {"row_count": sql.count()}
    classes = len(layout.label.classes) if layout.label else 0  # which bound `y` without a look
    for name, column in sql.columns((n for n in columns if n != "y" or not classes), rows).items():
        size = sql.case((column.neq(0), exp.Abs(this=column))) if name[0] in "yw" else column
        items |= {f"{name}_low": exp.Min(this=size), f"{name}_high": exp.Max(this=size)}
    folds = [name for name in columns if name.startswith("fold_")]
    items |= {name: sql.count(exp.Distinct(expressions=[sql.column(name, rows)])) for name in folds}
    if "y" in columns:
        items["labelled"] = sql.count(sql.column("y", rows))
    if "w" in columns:
        w = sql.column("w", rows)
        items["fraction"] = exp.Max(this=w - exp.Floor(this=w))
    found = data.fetch(query, sql.select(items, rows)).to_pylist()[0] if columns else {}
    count = found["row_count"] if columns else data.count()
    for name, key in zip(layout.plan.fold_columns, folds, strict=True):
        if found[key] > MAX_FOLDS:
            raise DataError(
                f"Column {brief(name)} names {found[key]:,} folds, and the limit is "
                f"{MAX_FOLDS:,}. To keep each of its values in one fold, use KFold(by={name!r})."
            )
    if layout.plan.row_id in data.fields and any(
        scheme.needs_unique_ids for scheme in layout.plan.schemes
    ):
        _check_unique(layout, data)
    target, weight, *others = (
        Sizes(float(found.get(f"{name}_low") or 1), float(found.get(f"{name}_high") or 1))
        for name in ("y", "w", *(f"y{at}" for at in range(len(layout.others))))
    )
    target = Sizes(1.0, classes - 1.0) if classes else target
    sizes = frozendict(zip(layout.others, others, strict=True))
    bounds = Bounds(count, target, weight, not found.get("fraction"), sizes)
    times = enumerate(layout.plan.time_columns if count else ())
    spans = {name: Span(found[f"time_{at}_low"], found[f"time_{at}_high"]) for at, name in times}
    ids = tuple(str(found[name]) for name in ("row_key_low", "row_key_high") if name in found)
    return RowSummary(bounds, count - found.get("labelled", count), spans, ids, data.empty_rows)


def _are_distinct_integers(data: Rows, name: str) -> bool:
    if not (can_be_coded(data) and data.fields[name].family == "integer"):
        return False
    numbers = data.column(name).to_numpy()
    return bool((numbers[1:] > numbers[:-1]).all() or np.diff(np.sort(numbers)).all())


def _check_unique(layout: Layout, data: Rows) -> None:
    if _are_distinct_integers(data, str(layout.plan.row_id)):
        return
    query = data.query()
    reader = layout.reader(data.source(query))
    rows = query.add("row_ids", sql.select({"row_key": reader.identity()}, reader.source.table))
    key = sql.column("row_key", rows)
    select = sql.select({"row_key": key}, rows, group=[key], order=[key], limit=1)
    select.set("having", exp.Having(this=sql.count() > 1))
    for repeated in data.fetch(query, select).column(0).to_pylist():
        repeated = repeated.decode() if isinstance(repeated, bytes) else repeated
        raise DataError(
            f"Column {brief(layout.plan.row_id)} holds {brief(repeated)} more than once, but the "
            "scheme orders rows by it. Give each row an id of its own."
        )


def total_weight(layout: Layout, data: Rows, bounds: Bounds) -> float:
    """In the weights' own unit."""
    if layout.weights is None:
        return bounds.rows
    query = data.query()
    source = layout.reader(data.source(query)).source
    rows = query.add("weights", sql.select({"w": layout.weights.value(source)}, source.table))
    select = Aggregator(query, rows, bounds, weight="w").summarise("all", [], [WEIGHT])
    return float(data.fetch(query, select)[0][0].as_py())


def with_unit(layout: Layout, total: float, rows: int) -> Layout:
    """The layout for rows of some total weight: sampling weights get a mean of 1."""
    if layout.weights is None or layout.weights.are_frequencies or total <= 0:
        return layout
    return replace(layout, weights=replace(layout.weights, unit=total / rows))


def check_known_times(layout: Layout, data: Rows) -> None:
    """NULL means that a target is not known yet, which must not hold for one outcome alone."""
    for horizon in (h for own in layout.plan.horizons.values() for h in own):
        if horizon.known_at is None or layout.label is None:
            continue
        query = data.query()
        reader = layout.reader(data.source(query))
        columns = {"y": layout.label.value(reader.source), KNOWN: horizon.known(reader)}
        rows = query.add("outcomes", sql.select(columns, reader.source.table))
        y, known = sql.columns(columns, rows).values()
        dated, undated = sql.case((known < NEVER, y)), sql.case((known >= NEVER, y))
        figures = {
            f"{name}_{end}": aggregate(this=value)
            for name, value in (("dated", dated), ("undated", undated))
            for end, aggregate in (("low", exp.Min), ("high", exp.Max), ("rows", exp.Count))
        }
        found = data.fetch(query, sql.select(figures, rows)).to_pylist()[0]
        low, high = found["dated_low"], found["dated_high"]
        is_apart = low is None or not low <= (found["undated_low"] or 0) <= high
        if (
            found["undated_rows"] >= 20
            and found["undated_low"] == found["undated_high"]
            and is_apart
        ):
            raise DataError(
                f"Column {brief(horizon.known_at)} is NULL in {found['undated_rows']:,} rows that "
                "all have the same target, so that outcome would never be counted. Give them the "
                "time at which waiting for another outcome ended, or set their target to NULL."
            )
