"""Fitting a plan, and concluding a model from its stats."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sqlenc.encoders.codes import Code
from sqlenc.encoders.statistic import Statistic
from sqlenc.engines.inputs import open_input
from sqlenc.engines.remote import RemoteRows
from sqlenc.engines.rows import Rows
from sqlenc.errors import DataError, Faults, PlanError, brief, refuse
from sqlenc.fitted import ALL_ROWS, Block, Counts, Fitted, Grouping, Layout
from sqlenc.fitting import constants, folds, id_sample, plan_checks, resident, tables
from sqlenc.fitting.census import check_known_times, take_census, total_weight, with_unit
from sqlenc.fitting.clocks import set_clocks
from sqlenc.fitting.kinds import Profile, settle_kinds
from sqlenc.fitting.naming import name_features
from sqlenc.fitting.numbering import Categories, number_levels
from sqlenc.fitting.targets import settle_label
from sqlenc.horizon import MOMENT
from sqlenc.kinds import Kind
from sqlenc.label import Label, Weights
from sqlenc.levels import INDEX, Levels
from sqlenc.spec import Spec
from sqlenc.stats import WEIGHT

_TASK_OPTIONS = ("target", "task", "positive", "target_bins")


def fit(
    plan: Spec,
    data: Rows,
    base: Fitted | None = None,
    stats_in: str | None = None,
    as_of: Any = None,
) -> Fitted:
    if data.is_empty:
        raise DataError("The data has no rows to fit on.")
    layout = _layout(plan, data, base)
    counts = _count(layout, data, as_of, resident.groupings(layout) if stats_in is not None else [])
    if isinstance(data, RemoteRows) and stats_in is not None:
        builders = (resident.Builder(counts, data, g, stats_in) for g in resident.groupings(layout))
        counts = resident.with_samples(counts, data, {b.grouping: b.build() for b in builders})
    fitted = conclude(counts, tuple(data.columns), base, _categories(layout, data))
    if plan.row_id is None and fitted.needs_row_identity:  # only SQL relies on this finding
        return fitted
    why = folds.why_untrainable(counts.layout, data, counts.census, plan.schemes)
    return replace(fitted, untrainable=why)


def _layout(plan: Spec, data: Rows, base: Fitted | None) -> Layout:
    refuse(plan_checks.idle_options(plan, data.columns))
    profile = Profile(data, dict(plan.types or ()))
    kinds = settle_kinds(plan, profile, base.layout.kinds if base else None)
    label = settle_label(plan, data, _inherited_label(plan, base))
    weights = None if plan.weight is None else Weights(plan.weight, plan.weight_kind == "frequency")
    layout = Layout(plan, kinds, label, weights)
    refuse(plan_checks.idle_for_types(layout))
    return layout


def _count(layout: Layout, data: Rows, as_of: Any, elsewhere: list[Grouping]) -> Counts:
    census = take_census(layout, data)
    if not (total := total_weight(layout, data, census.extent)):
        raise DataError(
            f"The weight {brief(layout.plan.weight)} is zero in every row. Give some rows a weight."
        )
    check_known_times(layout, data)
    clocks = set_clocks(layout, as_of, batch=(data, census))
    layout = with_unit(layout, total, census.extent.rows)
    layout = replace(layout, groups=folds.few_groups(layout, data))
    sums = tables.count(layout, data, census.extent, clocks, elsewhere)
    dated = {g: table for g, table in sums.items() if MOMENT in table.column_names}
    settled = {g: tables.added(layout, g, clocks, [table]) for g, table in dated.items()}
    stats, ledgers = tables.stats_and_ledgers(layout, clocks, {**sums, **settled})
    return Counts(
        layout=layout,
        census=census,
        clocks=clocks,
        stats=stats,
        ledgers=ledgers,
        id_sample=id_sample.take(layout, data, census.extent.rows),
        digests=(tables.digest(layout, census, sums),) if dated else (),
    )


def _inherited_label(plan: Spec, base: Fitted | None) -> Label | None:
    """Classes are levels too, so a base model's carry over, as does its shift."""
    if base is None or any(
        getattr(plan, name) != getattr(base.plan, name) for name in _TASK_OPTIONS
    ):
        return None
    return base.layout.label


def _categories(layout: Layout, data: Rows) -> Categories:
    def as_levels(name: str, categories: Any) -> list[Any]:
        read = open_input(categories, [name]).ask(
            lambda s: {"v": s.read(name, layout.kinds.keys[name])}
        )
        return list(read["v"].to_pylist())

    found = {name: data.ordered_categories(name) for name in layout.kinds.keys}
    return {name: as_levels(name, table) for name, table in found.items() if table is not None}


def conclude(
    counts: Counts, columns: tuple[str, ...], base: Fitted | None, categories: Categories
) -> Fitted:
    """Levels, names and constants. Blocks that `base` has too keep its levels and names."""
    layout = counts.layout
    faults, levels, suffixes = Faults(), {}, {}
    for block in layout.blocks:
        with faults.gather(f"{block}: "):
            if isinstance(block.encoder, Code):
                kept = base and _inherited_levels(layout, block, base)
                levels[block] = kept or _new_levels(counts, block, block.encoder, categories)
            suffixes[block] = layout.suffixes(block, levels)
    faults.check()
    fitted = Fitted(
        **{field.name: getattr(counts, field.name) for field in fields(Counts)},
        columns=columns,
        levels=levels,
        constants={},
        names=name_features(columns, suffixes, base),
    )
    statistics = [(b, b.encoder) for b in layout.blocks if isinstance(b.encoder, Statistic)]
    for step in (constants.derive, constants.refine):
        fitted = replace(
            fitted, constants={b: step(fitted, b, encoder) for b, encoder in statistics}
        )
    return resident.without_samples(fitted)


def _new_levels(counts: Counts, block: Block, code: Code, categories: Categories) -> Levels:
    if fault := plan_checks.future_in_code(counts.layout, block, code):
        raise PlanError(fault)
    all_rows = counts.stats[ALL_ROWS][WEIGHT.name][0].as_py()
    stats = _before_as_of(counts, block.groupings[0])
    return number_levels(counts.layout, block, code, stats, all_rows, categories)


def _before_as_of(counts: Counts, grouping: Grouping) -> pa.Table:
    """A level that first occurs after `as_of` gets no code."""
    clock = counts.clocks.get(counts.layout.period_column or "")
    if clock is None or clock.latest < clock.as_of:
        return counts.stats[grouping]
    earlier = counts.ledgers[grouping].filter(pc.field(MOMENT) < clock.as_of)
    return tables.undated(counts.layout, grouping, earlier)


def _numbering(block: Block) -> tuple[Any, ...]:
    """What must be the same for a code to number its levels in the same way."""
    options = block.encoder.options()
    return block.encoder.tag, block.keys, options | dict.fromkeys(("columns", "name", "unseen"))


def _inherited_levels(layout: Layout, block: Block, base: Fitted) -> Levels | None:
    twins = (old for old in base.levels if old.keys == block.keys)
    twin = next((old for old in twins if _numbering(old) == _numbering(block)), None)
    if twin is None:
        return None
    levels, schema = base.levels[twin], layout.schema(block.groupings[0])
    schema = pa.schema([*list(schema)[: len(block.key.parts)], (INDEX, pa.int64())])
    changes = {(base.layout.kinds.keys[n], layout.kinds.keys[n]) for n in block.key.columns}
    if any(
        old != new and (old.is_text or new.is_text or old is Kind.NUMBER) for old, new in changes
    ):
        raise PlanError(
            "types= gives the key another type than it has in the base model, so the levels "
            "cannot be kept. Leave out one of types= and base=."
        )
    table = levels.table.rename_columns(schema.names).cast(schema)
    return replace(levels, kinds=layout.kinds, table=table)
