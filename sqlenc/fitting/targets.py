"""Settles the task from the target's values."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.rows import Rows
from sqlenc.columns.target import TargetColumn, Task, shift_for
from sqlenc.columns.types import (
    FALSE_TEXTS,
    MARKERS,
    MISSING_TEXTS,
    NUMBER_PATTERN,
    TRUE_TEXTS,
    ColumnType,
)
from sqlenc.encoders import Encoder
from sqlenc.errors import AmbiguousTargetError, DataError, PlanError, brief, listing
from sqlenc.fitting.column_types import Profile
from sqlenc.state.fitted import Fitted
from sqlenc.state.spec import MAX_CLASSES, Spec
from sqlenc.stats.aggregator import Aggregator
from sqlenc.stats.bounds import Bounds, Sizes
from sqlenc.stats.measures import Measure

_MOST_RATINGS = 10
_AMOUNT = r"[-+$€£]?\s?[\d.,'\u2019\s]*\d\s?[%€$£]?"


def _distinct(data: Rows, name: str, kind: ColumnType) -> list[Any]:
    """The target's values in order, or more than MAX_CLASSES of them."""
    data = data.values_of(name)
    query = data.query()
    source = data.source(query)
    value = source.read(name, kind)
    value = source.key(value) if kind.is_text else value
    found = query.add(
        "found", sql.select({"v": value}, source.table, distinct=True, limit=MAX_CLASSES + 2)
    )
    value = sql.column("v", found)
    select = sql.select(
        {"v": query.dialect.apply(query.dialect.key_text, value) if kind.is_text else value}, found
    )
    values = data.fetch(query, select)["v"].drop_null().to_pylist()
    return sorted(int(v) if isinstance(v, float) and v.is_integer() else v for v in values)


def _kind(plan: Spec, data: Rows, name: str) -> ColumnType:
    field = data.fields[name]
    if (
        field.family in ("integer", "float", "null")
        or plan.task == "regression"
        or plan.target_bins
    ):
        return ColumnType.NUMBER
    if field.family == "boolean":
        return ColumnType.BOOLEAN
    if field.family != "text":
        raise DataError(
            f"The target {brief(name)} has the type {field.type}. Use numbers, booleans or text."
        )
    return _text_kind(plan, data, name)


def _reading(text: str, decimal: str | None) -> float | str | None:
    """The number or the truth that a class spells."""
    text = text.strip().lower().replace(decimal or ".", ".")
    if re.fullmatch(NUMBER_PATTERN, text):
        return float(text)
    return "true" if text in TRUE_TEXTS else "false" if text in FALSE_TEXTS else None


def _text_kind(plan: Spec, data: Rows, name: str) -> ColumnType:
    """Text is read as numbers or booleans only if that merges and drops no class."""
    values = _distinct(data, name, ColumnType.TEXT)
    missing = [value for value in values if value.strip().lower() in MISSING_TEXTS]
    readings = {v: _reading(v, data.notation.decimal) for v in values if v not in missing}
    nones = [value for value in missing if value.strip().lower() == "none"]
    is_told = plan.task == "multiclass" or (plan.positive is not None and len(values) == 2)
    kind = None
    if all(isinstance(reading, float) for reading in readings.values()):
        merges = plan.task == "multiclass" and len(set(readings.values())) < len(readings)
        kind = None if merges else ColumnType.NUMBER
    elif (words := {value.strip().lower() for value in readings}) <= {*TRUE_TEXTS, *FALSE_TEXTS}:
        spelled = len(readings if plan.task == "multiclass" else words)
        kind = ColumnType.BOOLEAN if spelled == len({w in TRUE_TEXTS for w in words}) else None
    if kind and not (nones and len(readings) <= _MOST_RATINGS):
        return kind
    # Mostly numbers: reading them as such names the odd one, where classes would hide it.
    amounts = sum(bool(re.fullmatch(_AMOUNT, value.strip())) for value in readings)
    if kind is None and 2 * amounts > len(readings) and not (is_told or plan.positive is not None):
        return ColumnType.NUMBER
    in_file = [v for v in missing if v in MARKERS and v not in nones and data.notation.is_csv]
    if (doubtful := nones if kind else in_file) and not is_told:
        raise DataError(
            f"The target {brief(name)} holds {brief(doubtful[0])}, which may be a class or a "
            f"missing value. For a class give task='multiclass' or positive=. Otherwise make it "
            f"NULL, as with File(path, null={doubtful[0]!r}) or --null."
        )
    return ColumnType.TEXT


def _is_binary(plan: Spec, kind: ColumnType, values: Sequence[Any]) -> bool:
    if plan.task or plan.positive is not None:
        return plan.task in (None, "binary")
    return len(values) == 2 or kind is ColumnType.BOOLEAN or values in ([0], [1])


def _binary(plan: Spec, name: str, kind: ColumnType, values: list[Any]) -> TargetColumn:
    if len(values) == 1:
        values = {
            ColumnType.BOOLEAN: ["false", "true"],
            ColumnType.NUMBER: sorted({*values, 0, 1}),
        }.get(kind, values)
    if len(values) != 2:
        raise DataError(
            f"A binary target has two values, but {brief(name)} has {listing(values)}. "
            "Correct them, or leave out task= and positive=."
        )
    if plan.positive is not None:
        positives = [value for value in values if value == kind.level(plan.positive)]
    elif kind is ColumnType.NUMBER:
        positives = [1] if values in ([0, 1], [-1, 1]) else []
    else:
        positives = [value for value in values if value.lower() in ("1", "true", "yes")]
    if len(positives) != 1:
        raise AmbiguousTargetError(
            f"The target {brief(name)} has the two values {listing(values)}. Say which of them is "
            f"the positive one, as in positive={values[1]!r}, or give task='regression'.",
            *({"positive": value} for value in values if plan.positive is None),
        )
    return TargetColumn(
        name, "binary", kind, tuple(sorted(values, key=lambda value: value == positives[0]))
    )


def _multiclass(plan: Spec, name: str, kind: ColumnType, values: list[Any]) -> TargetColumn:
    if not 2 <= len(values) <= MAX_CLASSES:
        raise DataError(
            f"The target {brief(name)} must have 2 to {MAX_CLASSES} classes, but has "
            f"{listing(values, 5)}. Group its values, or choose another target."
        )
    if (
        kind is ColumnType.TEXT
        and plan.task is None
        and len({v.strip().lower() for v in values}) < len(values)
    ):
        raise DataError(
            f"The target {brief(name)} has classes that differ only in case or spaces: "
            f"{listing(values)}. Spell each one way, or give task='multiclass' to keep them apart."
        )
    return TargetColumn(name, "multiclass", kind, tuple(values))


def _quantiles(data: Rows, label: TargetColumn, bins: int) -> list[float]:
    query = data.query()
    source = data.source(query)
    rows = query.add("targets", sql.select({"y": label.value(source)}, source.table))
    measures = [Measure("quantile", at / bins) for at in range(1, bins)]
    select = Aggregator(query, rows, Bounds(0, Sizes(), Sizes(), whole_weights=True)).summarise(
        "target", [], measures
    )
    return list(data.fetch(query, select).to_pylist()[0].values())


def _regression(data: Rows, name: str) -> tuple[TargetColumn, float]:
    """With its least value."""
    plain = TargetColumn(name, "regression", ColumnType.NUMBER)
    extremes = data.ask(
        lambda s: {"low": exp.Min(this=plain.value(s)), "high": exp.Max(this=plain.value(s))}
    )
    low, high = (end or 0.0 for end in extremes.to_pylist()[0].values())
    return replace(plain, shift=shift_for(low, high)), low


def _numeric(plan: Spec, data: Rows, name: str) -> TargetColumn:
    label, low = _regression(data, name)
    if plan.target_bins is None:
        return label
    plain = replace(label, shift=0)
    edges = plan.target_bins
    if isinstance(edges, int):
        edges = tuple(sorted({edge for edge in _quantiles(data, plain, edges) if edge > low}))
    if not edges:
        raise DataError(
            f"Most of the target {brief(name)} is {low}, so it has no quantiles to cut at. "
            "Give target_bins= a list of edges."
        )
    task: Task = "binary" if len(edges) == 1 else "multiclass"
    return TargetColumn(name, task, ColumnType.NUMBER, tuple(range(len(edges) + 1)), edges)


def _label(plan: Spec, data: Rows, name: str) -> tuple[TargetColumn, list[Any]]:
    kind = _kind(plan, data, name)
    values = _distinct(data, name, kind)
    if not values:
        raise DataError(
            f"The target {brief(name)} is NULL in every row. Fit on rows that have a target."
        )
    if kind is ColumnType.NUMBER and (plan.target_bins or float("inf") in map(abs, values)):
        return _numeric(plan, data, name), values
    if _is_binary(plan, kind, values):
        return _binary(plan, name, kind, values), values
    is_declared = plan.task is None and data.is_categorical(name)
    if kind is not ColumnType.NUMBER or plan.task == "multiclass" or is_declared:
        return _multiclass(plan, name, kind, values), values
    if (
        plan.task is None
        and 3 <= len(values) <= _MOST_RATINGS
        and all(type(v) is int for v in values)
    ):
        raise AmbiguousTargetError(
            f"The target {brief(name)} has the values {listing(values)}, which may be classes or "
            "ratings. Say which: task='multiclass' or task='regression'.",
            {"task": "multiclass"},
        )
    return _numeric(plan, data, name), values


def infer_target(plan: Spec, data: Rows, base: TargetColumn | None) -> TargetColumn | None:
    if plan.target is None or not plan.uses_target:
        return None
    label, values = (base, None) if base else _label(plan, data, plan.target)
    for encoder in plan.encoders:
        if not encoder.uses_target or plan.other_column(encoder):
            continue
        name, target = type(encoder).__name__, brief(label.column)
        if values and len(values) == 1 and "regression" not in encoder.tasks:
            raise DataError(
                f"{name} compares classes, but the target {target} is {brief(values[0])} in every "
                "row. Fit on rows of both classes."
            )
        if label.task not in encoder.tasks:
            remedy = (
                "Cut it into classes with target_bins="
                if label.task == "regression"
                else "Give task='regression'"
            )
            raise PlanError(
                f"{name} does not take the {label.task} target {target}. {remedy}, or use Target."
            )
    return label


def _other(profile: Profile, name: str, encoders: Sequence[Encoder]) -> TargetColumn | None:
    data = profile.data
    if encoders[0].uses_target:
        told = next((e for e in encoders if e.task or e.positive is not None), encoders[0])
        plain = [e.replace(target=None, task=None, positive=None) for e in encoders]
        return infer_target(
            Spec(plain, target=name, task=told.task, positive=told.positive), data, None
        )
    if not any(encoder.needs_numbers for encoder in encoders):
        kind = profile.key_type(name, is_hashed=False)
        if kind is not ColumnType.NUMBER:
            return TargetColumn(name, "regression", kind)
    profile.checked(name, ColumnType.QUANTITY)
    return _regression(data, name)[0]


def infer_others(plan: Spec, profile: Profile, base: Fitted | None) -> dict[str, TargetColumn]:
    """The encoders' own targets, and the columns to aggregate. They carry over from `base`."""

    def reading(encoders: Sequence[Encoder]) -> set[object]:
        return {(e.uses_target, e.needs_numbers, e.task, e.positive) for e in encoders}

    found = {}
    for name, encoders in plan.others.items():
        is_known = base and reading(base.plan.others.get(name, ())) == reading(encoders)
        label = base.layout.others[name] if base and is_known else _other(profile, name, encoders)
        assert label is not None
        found[name] = label
    return found
