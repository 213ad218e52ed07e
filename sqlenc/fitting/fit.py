"""Fitting a plan, and concluding a model from its stats."""

import functools
from dataclasses import fields, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sqlenc.backends.inputs import open_input
from sqlenc.backends.remote import RemoteRows
from sqlenc.backends.rows import Rows, run_all
from sqlenc.columns.target import TargetColumn, Weights
from sqlenc.columns.types import ColumnType
from sqlenc.deferred import Deferred
from sqlenc.encoders.levels import INDEX, Levels
from sqlenc.errors import DataError, Faults, PlanError, brief, refuse
from sqlenc.fitting import (
    constants,
    folds,
    id_sample,
    plan_checks,
    scalars,
    spellings,
    tables,
    warehouse_tables,
)
from sqlenc.fitting.clocks import set_clocks
from sqlenc.fitting.column_types import Profile, infer_types
from sqlenc.fitting.deferral import rows_to_hold, when_needed
from sqlenc.fitting.level_codes import encoding_meanwhile
from sqlenc.fitting.naming import name_features
from sqlenc.fitting.numbering import Categories, number_levels, with_declared
from sqlenc.fitting.row_summary import check_known_times, summarise_rows, total_weight, with_unit
from sqlenc.fitting.row_values import with_values_read
from sqlenc.fitting.targets import infer_others, infer_target
from sqlenc.state.fitted import Counts, Fitted
from sqlenc.state.layout import ALL_ROWS, CodeGroup, FeatureGroup, Grouping, Layout
from sqlenc.state.packed_stats import PackedStats
from sqlenc.state.spec import Spec
from sqlenc.stats.horizon import MOMENT
from sqlenc.stats.measures import WEIGHT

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
    with encoding_meanwhile(data, plan):
        layout = _layout(plan, data, base)
        elsewhere = warehouse_tables.groupings(layout) if stats_in is not None else []
        inherited = set(layout.types.spellings)
        layout = spellings.from_types(layout, data)
        rows = _with_checked_target(layout, with_values_read(layout, data), base)
        (counts, untrainable), spelled = run_all(
            data,
            [
                lambda: _count(layout, rows, as_of, elsewhere, base),
                lambda: spellings.from_rows(layout, data, elsewhere, inherited),
            ],
        )
    counts = replace(counts, layout=counts.layout.with_spellings(spelled))
    steps = scalars.fit_steps(counts.layout, rows, counts.row_summary.bounds, base)
    if isinstance(data, RemoteRows) and stats_in is not None:
        builders = (warehouse_tables.Builder(counts, data, g, stats_in) for g in elsewhere)
        counts = warehouse_tables.with_samples(
            counts, data, {b.grouping: b.build() for b in builders}
        )
    fitted = conclude(counts, tuple(data.columns), base, _categories(layout, data), steps)
    return replace(fitted, untrainable=untrainable)


def _with_checked_target(layout: Layout, data: Rows, base: Fitted | None) -> Rows:
    """Classes that were found in these very rows need not be looked for in them again."""
    plan, label = layout.plan, layout.label
    if label is None or label.edges or not label.classes or base is not None:
        return data
    has_one_role = plan.summarised_columns.count(label.column) == 1
    return replace(data, checked=[label.column]) if has_one_role else data


def _layout(plan: Spec, data: Rows, base: Fitted | None) -> Layout:
    refuse(plan_checks.idle_options(plan, data.columns))
    profile = Profile(data, dict(plan.types or ()))
    types = infer_types(plan, profile, base.layout.types if base else None)
    label = infer_target(plan, data, _inherited_label(plan, base))
    weights = None if plan.weight is None else Weights(plan.weight, plan.weight_kind == "frequency")
    layout = Layout(plan, types, label, weights, others=infer_others(plan, profile, base))
    refuse(plan_checks.idle_for_types(layout))
    return layout


def _count(
    layout: Layout, data: Rows, as_of: Any, elsewhere: list[Grouping], base: Fitted | None
) -> tuple[Counts, Deferred[str | None]]:
    """The counts, and why these rows can have no training features, if that is so."""
    row_summary = summarise_rows(layout, data)
    if not (total := total_weight(layout, data, row_summary.bounds)):
        raise DataError(
            f"The weight {brief(layout.plan.weight)} is zero in every row. Give some rows a weight."
        )
    check_known_times(layout, data)
    clocks = set_clocks(layout, as_of, batch=(data, row_summary))
    layout = with_unit(layout, total, row_summary.bounds.rows)
    layout = replace(layout, dealt_groups=folds.few_groups(layout, data))
    layout = scalars.with_edges(layout, data, row_summary, total, base)
    bounds = row_summary.bounds
    schemes = layout.plan.schemes if layout.plan.trains_in_sql else []
    later = functools.partial(when_needed, data=data, held=rows_to_hold(layout, data))
    sums, sample, untrainable = run_all(
        data,
        [
            lambda: tables.count_all(layout, data, bounds, clocks, elsewhere),
            lambda: later(lambda rows: id_sample.take(layout, rows, row_summary)),
            lambda: later(lambda rows: folds.why_untrainable(layout, rows, row_summary, schemes)),
        ],
    )
    is_dated = any(MOMENT in table.column_names for table in sums.packed.values())
    (stats, ledgers), digests = run_all(
        data,
        [
            lambda: tables.stats_and_ledgers(
                layout, clocks, tables.settled(layout, clocks, sums.packed)
            ),
            lambda: (tables.digest(layout, row_summary, sums),) if is_dated else (),
        ],
    )
    return Counts(
        layout=layout,
        row_summary=row_summary,
        clocks=clocks,
        stats=PackedStats(stats),
        ledgers=ledgers,
        id_sample=sample,
        digests=digests,
    ), untrainable


def _inherited_label(plan: Spec, base: Fitted | None) -> TargetColumn | None:
    """Classes are levels too, so a base model's carry over, as does its shift."""
    if base is None or any(
        getattr(plan, name) != getattr(base.plan, name) for name in _TASK_OPTIONS
    ):
        return None
    return base.layout.label


def _categories(layout: Layout, data: Rows) -> Categories:
    def as_levels(name: str, categories: Any) -> list[Any]:
        rows = open_input(categories, [name])
        source = layout.reader(rows.source(rows.query())).source
        return list(rows.read([source.read(name, layout.types.keys[name])])[0].to_pylist())

    found = {name: data.categories(name) for name in layout.types.keys}
    return {name: as_levels(name, table) for name, table in found.items() if table is not None}


def conclude(
    counts: Counts,
    columns: tuple[str, ...],
    base: Fitted | None,
    categories: Categories,
    steps: scalars.Steps,
) -> Fitted:
    """Levels, names and constants. Feature groups that `base` has too keep its levels and names."""
    if missing := list(plan_checks.missing_values(counts)):
        raise DataError("\n".join(missing))
    counts = spellings.from_levels(counts, base)
    layout = counts.layout
    faults, levels = Faults(), dict[FeatureGroup, Levels]()
    for code in layout.codes:
        with faults.gather(f"{code}: "):
            kept = base and _inherited_levels(layout, code, base)
            levels[code] = kept or _new_levels(counts, code, categories)
            code.suffixes(layout, levels)  # its options may not suit these levels
    faults.check()
    suffixes = {group: group.suffixes(layout, levels) for group in layout.groups}
    fitted = Fitted(
        **{field.name: getattr(counts, field.name) for field in fields(Counts)},
        columns=columns,
        levels=levels,
        constants={},
        names=name_features(layout.plan, columns, suffixes, base),
    )
    for step in (constants.derive, constants.refine):
        derived: scalars.Steps = {group: step(fitted, group) for group in layout.statistics}
        fitted = replace(fitted, constants={**derived, **{g: steps[g] for g in layout.numerics}})
    return warehouse_tables.without_samples(fitted)


def _new_levels(counts: Counts, group: CodeGroup, categories: Categories) -> Levels:
    if fault := plan_checks.future_in_code(counts.layout, group):
        raise PlanError(fault)
    all_rows = counts.stats[ALL_ROWS][WEIGHT.name][0].as_py()
    stats = with_declared(
        counts.layout, group, _before_as_of(counts, group.groupings[0]), categories
    )
    return number_levels(counts.layout, group, stats, all_rows, categories)


def _before_as_of(counts: Counts, grouping: Grouping) -> pa.Table:
    """A level that first occurs after `as_of` gets no code."""
    clock = counts.clocks.get(counts.layout.period_column or "")
    if clock is None or clock.latest < clock.as_of:
        return counts.stats[grouping]
    earlier = counts.ledgers[grouping].filter(pc.field(MOMENT) < clock.as_of)
    return tables.undated(counts.layout, grouping, earlier)


def _numbering(group: FeatureGroup) -> tuple[Any, ...]:
    """What must be the same for a code to number its levels in the same way."""
    options = group.encoder.options()
    return group.encoder.tag, group.keys, options | dict.fromkeys(("columns", "name", "unseen"))


def _inherited_levels(layout: Layout, group: FeatureGroup, base: Fitted) -> Levels | None:
    twins = (old for old in base.levels if old.keys == group.keys)
    twin = next((old for old in twins if _numbering(old) == _numbering(group)), None)
    edges = (layout.types.edges, base.layout.types.edges)
    if twin is None or any(edges[0].get(key) != edges[1].get(key) for key in group.key.walk()):
        return None
    levels, schema = base.levels[twin], layout.schema(group.groupings[0])
    schema = pa.schema([*list(schema)[: len(group.key.parts)], (INDEX, pa.int64())])
    changes = {
        (p.column_type(base.layout.types), p.column_type(layout.types)) for p in group.key.parts
    }
    if any(
        old != new and (old.is_text or new.is_text or old is ColumnType.NUMBER)
        for old, new in changes
    ):
        raise PlanError(
            "types= gives the key another type than it has in the base model, so the levels "
            "cannot be kept. Leave out one of types= and base=."
        )
    table = levels.table.rename_columns(schema.names).cast(schema)
    return replace(levels, types=layout.types, table=table)
