"""What a model holds, for people to read."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc

from sqlenc.columns.keys import Bins
from sqlenc.columns.target import TargetColumn
from sqlenc.columns.times import time_of
from sqlenc.encoders.levels import INDEX, level_values
from sqlenc.errors import brief, quantity
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import FeatureGroup
from sqlenc.stats.measures import WEIGHT, N, S


@dataclass(frozen=True)
class KeySummary:
    """What one encoder learned of one key.

    >>> model.summary().keys[0].levels
    2
    """

    encoder: str
    key: str
    features: int
    levels: int | None
    """None where no level is stored."""
    null_rows: float | None
    pooled_levels: int
    new_levels: Sequence[Any]
    """Counted since the code was fixed, and so encoded as unseen."""
    constants: Mapping[str, Any]
    past: Mapping[str, Any]
    """Under PointInTime, the options that say which rows count, such as the window."""
    is_empty: bool
    """Whether serving counts no row at all."""

    def notes(self) -> str:
        notes = [f"{name}={value}" for name, value in self.past.items()]
        notes += [f"{name}={_short(value)}" for name, value in self.constants.items()]
        notes += ["counts no rows at as_of"] if self.is_empty else []
        notes += [f"{self.pooled_levels:,} pooled"] if self.pooled_levels else []
        if self.new_levels:
            notes.append(
                f"{len(self.new_levels):,} new and still unseen, such as "
                f"{brief(self.new_levels[0])}"
            )
        return ", ".join(notes)

    def cells(self) -> list[str]:
        figures = (
            "-" if n is None else f"{n:,.0f}" for n in (self.levels, self.null_rows, self.features)
        )
        return [self.encoder, self.key, *figures, self.notes()]


@dataclass(frozen=True)
class Summary:
    """Rows, levels, NULLs and chosen constants. Print it, or read its fields.

    >>> model.summary().rows
    3
    """

    fingerprint: str
    rows: int
    features: int
    unlabelled_rows: int
    target: str | None
    """The target's name, task and mean, as a sentence."""
    schemes: Sequence[str]
    keys: Sequence[KeySummary]
    as_of: Mapping[str, Any]
    """For each time column of PointInTime, the instant that serving describes."""
    empty_rows: int
    """Rows of a CSV that had nothing but separators, and were skipped."""
    learner: str | None = None
    """What it is, and what it gives in place of the features."""

    HEADINGS = ("encoder", "key", "levels", "NULL rows", "features", "notes")

    def headlines(self) -> list[str]:
        size = f"{quantity(self.rows, 'row')}, {quantity(self.features, 'feature')}"
        lines = [f"Model {self.fingerprint}: {size}"]
        if self.empty_rows:
            lines.append(f"Skipped {quantity(self.empty_rows, 'row')} with no value at all")
        if self.target:
            lines.append(f"Target {self.target}; {self.unlabelled_rows:,} rows have none")
        if self.learner:
            lines.append(f"Learner: {self.learner}")
        if self.schemes:
            lines.append(f"Training scheme: {', '.join(self.schemes)}")
        return lines + [
            f"Serves as_of {time} in {brief(name)}" for name, time in self.as_of.items()
        ]

    def __str__(self) -> str:
        return "\n".join(
            [
                *self.headlines(),
                "",
                text_table(self.HEADINGS, [key.cells() for key in self.keys], "<<>>><"),
            ]
        )

    __repr__ = __str__


def text_table(headings: Sequence[str], rows: Sequence[Sequence[str]], aligns: str) -> str:
    # A level may hold control characters, which a terminal would obey.
    lines = [
        [cell if cell.isprintable() else repr(cell) for cell in row] for row in (headings, *rows)
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(
            f"{cell:{align}{width}}"
            for cell, align, width in zip(line, aligns, widths, strict=True)
        ).rstrip()
        for line in lines
    )


def _short(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_short, value[:4]))}{', ...' * (len(value) > 4)}]"
    return f"{value:.5g}"


def prior(fitted: Fitted, outcome: int = 0) -> float | None:
    """The mean target over the rows that serving counts."""
    label = fitted.layout.label
    grouping = next(
        (b.groupings[0] for b in fitted.layout.groups if b.encoder.uses_target and not b.of), None
    )
    if label is None or grouping is None or not (n := fitted.total(grouping, N)):
        return None
    return (fitted.total(grouping, S.for_outcome(label, outcome)) or 0) / n + label.shift


def _target(fitted: Fitted, label: TargetColumn) -> str:
    mean = "" if (value := prior(fitted)) is None else f", mean {value:.5g}"
    task = {
        "binary": f"binary with positive {brief(label.classes[-1:] and label.classes[-1])}{mean}",
        "multiclass": f"{len(label.classes)} classes",
        "regression": f"regression{mean}",
    }[label.task]
    cut = f", cut at {_short(list(label.edges))}" if label.edges else ""
    return f"{brief(label.column)}: {task}{cut}"


def _key_summary(fitted: Fitted, group: FeatureGroup) -> KeySummary:
    levels = nulls = None
    pooled, new = 0, []
    if group.stores_levels:
        table, keys = fitted.stats[group.groupings[0]], fitted.layout.aliases(group.key.parts)
        is_null = table[keys[0]].is_null()
        for key in keys[1:]:
            is_null = pc.or_(is_null, table[key].is_null())
        levels, nulls = table.num_rows, pc.sum(table[WEIGHT.name].filter(is_null)).as_py() or 0
        if group.groupings[0] in fitted.in_warehouse:
            levels, nulls = fitted.in_warehouse[group.groupings[0]].levels, None
        if code := fitted.levels.get(group):
            pooled = (
                0 if code.pool is None else int((code.table[INDEX].to_numpy() == code.pool).sum())
            )
            new = [level for level in level_values(table, len(keys)) if level not in code.indexes]
    each = fitted.constants.get(group, [{}])
    constants = {
        name: each[0][name] if len(each) == 1 else [own[name] for own in each] for name in each[0]
    }
    if isinstance(group.key, Bins):
        constants = {"edges": group.key.cuts(fitted.layout.types), **constants}
    past, is_empty = {}, False
    if (scheme := fitted.plan.scheme_for(group.encoder)) and scheme.horizon:
        options = scheme.options(defaults=False)
        past = {name: value for name, value in options.items() if name not in ("column", "noise")}
        past |= {} if group.window is None else {"window": past["window"][group.window]}
        is_empty = not fitted.total(group.groupings[0], N if group.encoder.uses_target else WEIGHT)
    name, width = type(group.encoder).__name__, len(fitted.names[group])
    return KeySummary(
        name,
        " of ".join(filter(None, [group.name, group.of])),
        width,
        levels,
        nulls,
        pooled,
        new,
        constants,
        past,
        is_empty,
    )


def served_instants(fitted: Fitted) -> dict[str, dt.datetime | float]:
    types = fitted.layout.types.times
    return {name: time_of(clock.as_of, types[name]) for name, clock in fitted.clocks.items()}


def summarise(fitted: Fitted) -> Summary:
    label, row_summary = fitted.layout.label, fitted.row_summary
    return Summary(
        fitted.fingerprint,
        row_summary.bounds.rows,
        fitted.features_only.width,
        row_summary.unlabelled,
        _target(fitted, label) if label else None,
        [repr(scheme) for scheme in fitted.schemes],
        [_key_summary(fitted, group) for group in fitted.layout.groups],
        served_instants(fitted),
        row_summary.empty_rows,
        None if fitted.learner is None else str(fitted.learner),
    )


def first_instant(fitted: Fitted) -> dt.datetime | float | None:
    return next(iter(served_instants(fitted).values()), None)
