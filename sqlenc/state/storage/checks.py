"""Checksums catch accidents. These catch a model that someone has put together wrongly."""

from typing import Any

import numpy as np

from sqlenc import sql
from sqlenc.columns.names import MAX_BYTES, Numbered
from sqlenc.columns.target import TargetColumn
from sqlenc.columns.types import ColumnType
from sqlenc.encoders.levels import INDEX, Levels
from sqlenc.encoders.statistic import FormulaInputs
from sqlenc.errors import brief
from sqlenc.options import is_number
from sqlenc.sql import Expr
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import StatisticGroup
from sqlenc.stats.measures import Sums


def check_numbers(*values: Any) -> None:
    for value in values:
        if isinstance(value, list | tuple):
            check_numbers(*value)
        elif not is_number(value):
            raise ValueError(f"{brief(value)} is not a number")


def _require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"its {what} do not fit together")


def _check_label(label: TargetColumn) -> None:
    counts = {"regression": range(1), "binary": range(2, 3), "multiclass": range(2, 1000)}
    texts = [isinstance(value, str) for value in label.classes]
    _require(len(label.classes) in counts[label.task], "task and classes")
    _require(
        label.kind in (ColumnType.NUMBER, ColumnType.TEXT, ColumnType.BOOLEAN), "target and type"
    )
    _require(set(texts) <= {label.kind.is_text} and is_number(label.shift), "classes and type")


def _check_levels(levels: Levels) -> None:
    used = np.unique(levels.table[INDEX].to_numpy())
    _require(
        levels.count == len(used) and np.array_equal(used, np.arange(len(used))),
        "levels and indexes",
    )
    _require(type(levels.count) is int, "levels and indexes")
    for index, place in ((levels.null, levels.count - 1), (levels.pool, levels.ranks - 1)):
        _require(index is None or (type(index) is int and index == place), "levels and indexes")


def _unnamed(name: str, value: Expr) -> Expr:
    return sql.column(name)


def _check_constants(fitted: Fitted, group: StatisticGroup) -> None:
    """Building the formula reads each constant that it needs."""
    anything, encoder = sql.column("anything"), group.encoder
    sums = Sums(lambda measure: anything)
    for output in {output.outcome: output for output in group.outputs(fitted.layout)}.values():
        constants = fitted.constants[group][output.outcome]
        levels = [sums] * len(group.groupings)
        inputs = FormulaInputs(levels, sums, sums, None, constants, 0, anything, True, _unnamed)
        encoder.finish(encoder.formula(inputs), constants, _unnamed)


def check_consistent(fitted: Fitted) -> None:
    layout, bounds = fitted.layout, fitted.row_summary.bounds
    _require(type(bounds.rows) is int and bounds.rows > 0, "row counts")
    _require(type(fitted.row_summary.unlabelled) is int, "row counts")
    for sizes in (bounds.target, bounds.weight, *bounds.others.values()):
        _require(0 < sizes.smallest <= sizes.largest < 1e40, "bounds")
    _require(layout.weights is None or 0 < layout.weights.unit < 1e40, "weights")
    _require(all(len(table) == 1 for g, table in fitted.stats.items() if not g.parts), "totals")
    for grouping in fitted.stats.keys() - fitted.in_warehouse.keys():
        has_ledger = layout.has_ledger(grouping, fitted.clocks)
        _require(has_ledger == (grouping in fitted.ledgers), "clocks and ledgers")
    targets = [layout.label_of(g.of) for g in layout.statistics if g.encoder.uses_target]
    for label in filter(None, dict.fromkeys([layout.label, *targets])):
        _check_label(label)
    for numeric in layout.numerics:
        (constants,) = fitted.constants[numeric]
        _require(constants.keys() == numeric.encoder.constant_names, "steps and constants")
        _require(constants.get("spread") != 0, "steps and constants")
    for levels in fitted.levels.values():
        _check_levels(levels)
    listed: list[str] = []
    for group, names in fitted.names.items():
        _require(len(names) == len(group.suffixes(layout, fitted.levels)), "features and names")
        listed += [names.stem] if isinstance(names, Numbered) else names
    for group in layout.statistics:
        _check_constants(fitted, group)
    if learner := fitted.learner:
        _require({*learner.inputs} <= {*fitted.features_only.feature_names}, "learner and features")
        _require(learner.name.isidentifier(), "learner and its name")
        listed += learner.outputs
    legal = all(0 < len(name.encode()) <= MAX_BYTES and name.isprintable() for name in listed)
    _require(legal, "feature names")
