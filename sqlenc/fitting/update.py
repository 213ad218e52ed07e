"""Counting more rows into a model, or adding two models together."""

from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sqlenc.backends.remote import RemoteRows
from sqlenc.backends.rows import Rows, run_all
from sqlenc.columns.times import time_of
from sqlenc.deferred import Deferred
from sqlenc.errors import DataError, PlanError, UnsupportedError, brief, quantity
from sqlenc.fitting import folds, id_sample, tables, warehouse_tables
from sqlenc.fitting.clocks import set_clocks
from sqlenc.fitting.fit import conclude
from sqlenc.fitting.row_summary import summarise_rows, total_weight, with_unit
from sqlenc.fitting.row_values import with_values_read
from sqlenc.fitting.scalars import kept_steps
from sqlenc.fitting.source_checks import check_values
from sqlenc.state.fitted import Counts, Fitted, RowSummary, Span
from sqlenc.state.layout import ALL_ROWS, Layout
from sqlenc.stats.arithmetic import renumbered, rescaled, reshifted
from sqlenc.stats.bounds import Bounds, Sizes
from sqlenc.stats.horizon import MOMENT
from sqlenc.stats.measures import LABELLED_ROWS, ROWS, WEIGHT


@dataclass(frozen=True)
class _Part:
    """Rows that go into a combined model, with their sums by time where they have one."""

    layout: Layout
    row_summary: RowSummary
    sums: tables.Tables
    id_sample: pa.Table | None
    batches: tuple[str, ...]
    has_whole_sample: bool = True

    @classmethod
    def of(cls, counts: Counts) -> _Part:
        sums = {grouping: tables.ledger_of(counts, grouping) for grouping in counts.stats}
        return cls(
            counts.layout,
            counts.row_summary,
            sums,
            counts.id_sample(),
            counts.batches,
            counts.has_whole_sample,
        )

    @property
    def total_weight(self) -> float:
        unit = self.layout.weights.unit if self.layout.weights else 1
        return float(self.sums[ALL_ROWS][WEIGHT.name].to_numpy().sum() * unit)


def check_adds_up(fitted: Fitted) -> None:
    for group in fitted.layout.groups:
        if not group.encoder.adds_up:
            kept = (
                "medians, modes or quantiles"
                if group.encoder.has_order_statistics
                else "'distinct' counts"
            )
            raise UnsupportedError(
                f"{group} keeps {kept}, which do not add up. "
                "Fit again on all the rows, with base= to keep the columns as they are."
            )


def update(fitted: Fitted, data: Rows, *, as_of: Any, replaces: bool, allow_repeat: bool) -> Fitted:
    check_values(fitted, data)
    if replaces and fitted.layout.period_column is None:
        raise PlanError(
            "replace=True counts a period again, so it needs a plan under PointInTime with one "
            "time column. Fit again on all the rows, with base= to keep the columns as they are."
        )
    data = with_values_read(fitted.layout, data)
    row_summary = summarise_rows(fitted.layout, data)
    clocks = set_clocks(fitted.layout, as_of, [fitted], (data, row_summary))
    if not row_summary.bounds.rows and clocks == fitted.clocks:
        return fitted
    old = _Part.of(fitted)
    period = row_summary.spans.get(str(fitted.layout.period_column)) if replaces else None
    if period:
        old = _without_period(fitted, old, period, row_summary.bounds.rows)
    new = _count(fitted, data, row_summary, clocks)
    if not allow_repeat:
        sample = old.id_sample
        found = None if sample is None else id_sample.found_in(sample, fitted.layout, data)
        _check_is_new(replace(old, batches=()) if replaces else old, new, found)
    counts = _combined(old, new, clocks, fitted)
    if isinstance(data, RemoteRows) and fitted.in_warehouse:
        places = {
            g: warehouse_tables.Builder(counts, data, g, place.schema, fitted, period).build()
            for g, place in fitted.in_warehouse.items()
        }
        counts = warehouse_tables.with_samples(counts, data, places)
    return _concluded(counts, fitted)


def _count(fitted: Fitted, data: Rows, row_summary: RowSummary, clocks: tables.Clocks) -> _Part:
    rows = row_summary.bounds.rows
    layout = with_unit(fitted.layout, total_weight(fitted.layout, data, row_summary.bounds), rows)
    layout = replace(
        layout, dealt_groups=folds.few_groups(layout, data) if layout.dealt_groups else {}
    )
    sums, sample = run_all(
        data,
        [
            lambda: tables.count_all(layout, data, row_summary.bounds, clocks, fitted.in_warehouse),
            lambda: id_sample.take(layout, data, row_summary),
        ],
    )
    batches = (tables.digest(layout, row_summary, sums),) if rows else ()
    return _Part(layout, row_summary, sums, sample, batches)


def _check_is_new(old: _Part, new: _Part, found: pa.Table | None) -> None:
    """`found` is a sample of the new ids."""
    remedy = "Leave out the rows that are counted"
    if old.layout.period_column:
        remedy += ", or count their period again with replace=True (--replace)"
    remedy += ". If they really are new rows, pass allow_repeat=True (--allow-repeat)."
    has_levels = any(grouping.parts for grouping in old.sums)  # or any batch of one size is alike
    if has_levels and set(old.batches) & set(new.batches):
        raise DataError(
            "The model has counted these rows already: a batch with the same ids, times and "
            f"stats. {remedy}"
        )
    if old.id_sample is None or found is None:
        return
    if id_sample.repeats(old.id_sample, found, new.row_summary.bounds.rows):
        raise DataError(
            "The model has counted some of these rows already, going by their ids in "
            f"{brief(old.layout.plan.row_id)}. {remedy}"
        )


def _check_can_take_back(fitted: Fitted, column: str, period: Span) -> None:
    settled, first = fitted.clocks[column].settled, fitted.row_summary.spans[column].first
    if settled is None or settled < max(first, period.first):
        return
    if period.first <= first and period.last >= settled:
        return
    start, end = (time_of(t, fitted.layout.types.times[column]) for t in (period.first, settled))
    raise DataError(
        f"Column {brief(column)} holds {start}, but the model can no longer take back the rows up "
        f"to {end}. It keeps rows apart only for its window, or else for twice its delay. Pass "
        "only later rows, or fit again with base= to keep the columns as they are."
    )


def _without_period(fitted: Fitted, old: _Part, period: Span, new_rows: int) -> _Part:
    _check_can_take_back(fitted, str(fitted.layout.period_column), period)
    outside = (pc.field(MOMENT) < period.first) | (pc.field(MOMENT) > period.last)
    sums = {grouping: table.filter(outside) for grouping, table in old.sums.items()}
    counted = LABELLED_ROWS if old.layout.label else ROWS
    rows, labelled = (round(sums[ALL_ROWS][m.name].to_numpy().sum()) for m in (ROWS, counted))
    if (removed := old.row_summary.bounds.rows - rows) > max(4 * new_rows, 100):
        raise DataError(
            f"replace=True would put {quantity(new_rows, 'row')} in the place of the {removed:,} "
            "from their first time to their last. Pass all the rows of that period."
        )
    bounds = replace(old.row_summary.bounds, rows=rows)
    sample = old.id_sample
    return replace(
        old,
        row_summary=replace(old.row_summary, bounds=bounds, unlabelled=rows - labelled),
        sums=sums,
        id_sample=None if sample is None else id_sample.without(sample, period.first, period.last),
    )


def merge(fitted: Fitted, other: Fitted, *, as_of: Any, allow_repeat: bool) -> Fitted:
    for model in (fitted, other):
        model.require_stats("merge")
    _check_alike(fitted, other)
    clocks = set_clocks(fitted.layout, as_of, [fitted, other])
    first, second = _Part.of(fitted), _Part.of(other)
    if not allow_repeat:
        larger, smaller = sorted((first, second), key=lambda part: -part.row_summary.bounds.rows)
        _check_is_new(larger, smaller, smaller.id_sample)
    return _concluded(_combined(first, second, clocks, fitted), fitted)


def _concluded(counts: Counts, earlier: Fitted) -> Fitted:
    return conclude(counts, earlier.columns, earlier, {}, kept_steps(counts.layout, earlier))


def _check_alike(fitted: Fitted, other: Fitted) -> None:
    ours, theirs = fitted.layout, other.layout
    remedy = "Fit each partition with the same plan and base=, a model of all levels."
    for name, value in ours.plan.options().items():
        if value != getattr(theirs.plan, name):
            raise PlanError(f"The models' plans differ in {name}=. {remedy}")
    for role in ("keys", "identities", "times"):
        for name, kind in getattr(ours.types, role).items():
            if kind != (their := getattr(theirs.types, role)[name]):
                raise DataError(
                    f"Column {brief(name)} is {kind} in one model and {their} in the other. "
                    f"{remedy}"
                )
    for label, their_label in (
        (ours.label_of(of), theirs.label_of(of)) for of in (None, *ours.others)
    ):
        if label and their_label and replace(their_label, shift=label.shift) != label:
            raise DataError(
                f"The models read the target {brief(label.column)} as different classes. {remedy}"
            )
    for key in (key for key in ours.plan.bins if ours.types.edges[key] != theirs.types.edges[key]):
        raise DataError(f"{key!r} has different edges in the two models. {remedy}")
    for numeric, steps in kept_steps(ours, other).items():
        if steps != fitted.constants[numeric]:
            raise DataError(f"{numeric} has different constants in the two models. {remedy}")
    for (group, levels), their_levels in zip(
        fitted.levels.items(), other.levels.values(), strict=True
    ):
        if levels.indexes != their_levels.indexes:
            odd = min(
                levels.indexes.items() ^ their_levels.indexes.items(), key=lambda item: item[1]
            )[0]
            raise DataError(
                f"{group} has different codes in the two models, as for the level {brief(odd)}. "
                f"{remedy}"
            )


def _combined(old: _Part, new: _Part, clocks: tables.Clocks, fitted: Fitted) -> Counts:
    rows = old.row_summary.bounds.rows + new.row_summary.bounds.rows
    layout = replace(
        with_unit(old.layout, old.total_weight + new.total_weight, rows),
        dealt_groups=folds.joined_groups(old.layout.dealt_groups, new.layout.dealt_groups),
        stores_row_weights=old.layout.stores_row_weights and new.layout.stores_row_weights,
    )
    spans = {
        name: span | new.row_summary.spans.get(name, span)
        for name, span in old.row_summary.spans.items()
    }
    unlabelled = old.row_summary.unlabelled + new.row_summary.unlabelled
    first, second = _aligned(layout, old, 0), _aligned(layout, new, old.row_summary.bounds.rows)
    sums = {
        g: layout.schema(g).empty_table()
        if g in fitted.in_warehouse
        else tables.added(layout, g, clocks, [first[g], second[g]])
        for g in layout.measures
    }
    stats, ledgers = tables.stats_and_ledgers(layout, clocks, sums)
    return Counts(
        layout=layout,
        row_summary=RowSummary(
            old.row_summary.bounds | _bounds(layout, new),
            unlabelled,
            spans,
            empty_rows=old.row_summary.empty_rows + new.row_summary.empty_rows,
        ),
        clocks=clocks,
        stats=stats,
        ledgers=ledgers,
        id_sample=Deferred.ready(id_sample.combined(old.id_sample, new.id_sample)),
        has_whole_sample=old.has_whole_sample and new.has_whole_sample,
        digests=old.batches + new.batches,
    )


def _gap(layout: Layout, part: _Part, of: str | None) -> float:
    own, label = part.layout.label_of(of), layout.label_of(of)
    return own.shift - label.shift if own and label else 0


def _bounds(layout: Layout, part: _Part) -> Bounds:
    bounds = part.row_summary.bounds

    def moved(of: str | None) -> Sizes:
        sizes = bounds.of(of).target
        return replace(sizes, largest=sizes.largest + abs(_gap(layout, part, of)))

    return replace(
        bounds, target=moved(None), others=frozendict({n: moved(n) for n in bounds.others})
    )


def _aligned(layout: Layout, part: _Part, rows_before: int) -> tables.Tables:
    """Sums in the combined model's weight unit, shift and row numbers."""
    own = part.layout.weights
    factor = own.unit / layout.weights.unit if layout.weights and own else 1.0
    aligned = {}
    for grouping, table in part.sums.items():
        measures, gap = layout.measures[grouping], _gap(layout, part, grouping.of)
        table = renumbered(rescaled(table, measures, factor), rows_before)
        aligned[grouping] = reshifted(table, measures, gap) if gap else table
    return aligned
