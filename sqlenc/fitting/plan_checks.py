"""Refuses options that would do nothing, and codes that would learn from the future.

A fit makes these checks, and a plan does not, so that every saved model opens.
"""

from collections.abc import Collection, Iterator

from sqlenc.backends.rows import folded
from sqlenc.columns.keys import Column
from sqlenc.columns.types import ColumnType
from sqlenc.errors import brief, nearest
from sqlenc.state.fitted import Counts
from sqlenc.state.layout import CodeGroup, Layout
from sqlenc.state.spec import Spec


def idle_options(plan: Spec, columns: Collection[str]) -> Iterator[str]:
    changed = plan.options(defaults=False)
    for name in ("task", "positive", "target_bins", "drop_class"):
        if name in changed and plan.target is None:
            yield f"{name}= describes a target, and the plan has none. Name one with target=."
    if "weight_kind" in changed and plan.weight is None:
        yield "weight_kind= describes weights, and the plan has none. Name them with weight=."
    present = set(map(folded, columns))
    for option, names in (("drop", plan.drop), ("types", dict(plan.types or ()))):
        for name in (name for name in names if folded(name) not in present):
            yield f"{option}= names {brief(name)}, which is not a column. {nearest(name, columns)}"
    for name, _ in plan.types or ():
        has_levels = plan.inputs.get(name, True) is None or name in (
            *plan.identity_columns,
            *plan.others,
        )
        if folded(name) in present and not has_levels:
            yield f"types= is for keys and ids, and {brief(name)} is neither. Leave it out."
    for part in (*plan.encoders, *plan.schemes):
        yield from (f"{type(part).__name__}: {fault}" for fault in part.idle_options())
    for scheme in plan.schemes:
        if not any(e.uses_target and plan.scheme_for(e) == scheme for e in plan.encoders):
            for name in sorted(scheme.options(defaults=False).keys() & {"noise", "known_at"}):
                yield f"{name}= is about targets, and no encoder under {scheme!r} uses one."


def idle_for_types(layout: Layout) -> Iterator[str]:
    """Those that only the columns' types show to be idle."""
    plan = layout.plan
    dropping = {plan.other_column(e) for e in plan.encoders if e.drop_class}
    for label in map(layout.label_of, dropping | ({None} if plan.drop_class else set())):
        if label and label.task == "regression":
            yield f"drop_class= needs classes, and {brief(label.column)} is a number. Leave it out."
    for encoder in plan.encoders:
        are_lists = [
            isinstance(key, Column) and key.column_type(layout.types) is ColumnType.LIST
            for key in encoder.keys
        ]
        if encoder.trim and not encoder.separator and not any(are_lists):
            yield f"{encoder!r}: trim= is for words, so it needs separator= or a list."
        if encoder.separator and all(are_lists):
            yield f"{encoder!r}: a list has its items apart already. Leave out separator=."


def missing_values(counts: Counts) -> Iterator[str]:
    for group in counts.layout.groups:
        if group.encoder.missing == "error" and group.stores_levels:
            grouping = group.groupings[0]
            table = counts.ledgers.get(grouping, counts.stats[grouping])
            for part in group.key.parts:
                if table[counts.layout.aliases([part])[0]].null_count:
                    yield (
                        f"Column {brief(part.columns[0])} holds NULL, which {group} refuses. Fill "
                        "it in, or leave out missing='error'."
                    )


def future_in_code(layout: Layout, group: CodeGroup) -> str | None:
    """Under PointInTime, how often a level occurs in later rows must not shape its code."""
    horizon, code = layout.plan.scheme.horizon, group.encoder
    if horizon is None:
        return None
    by_place = code.order == "first_seen" and horizon.column not in layout.types.times
    changed = code.options(defaults=False)
    options = [name for name in ("min_count", "max_levels") if changed.get(name)]
    options += ["order"] if code.order == "frequency" or by_place else []
    if not options:
        return None
    return (
        f"{options[0]}={changed[options[0]]!r} would choose the code from later rows, which "
        "PointInTime forbids. Leave it out, or take the code from a model of earlier rows with "
        "base=."
    )
