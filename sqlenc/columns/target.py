"""The target and the row weights, as the numbers that get added up."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.source import Source
from sqlenc.columns.types import ColumnType
from sqlenc.errors import listing
from sqlenc.sql import Expr

Task = Literal["binary", "multiclass", "regression"]
LARGEST_VALUE = 1e30
"""A weight times the fourth power of a target must stay well inside a double."""


@dataclass(frozen=True)
class TargetColumn:
    """How a target becomes `y`: 0 or 1, a class number, or a shifted value.

    A column to aggregate is read as a numeric target is. If it holds no numbers, `y` is 1.
    """

    column: str
    task: Task
    kind: ColumnType
    classes: tuple[Any, ...] = ()
    """The target's values in the order of `y`; for two classes, the positive one is last."""
    edges: tuple[float, ...] = ()
    """Where `target_bins` cuts a number into classes."""
    shift: float = 0
    """Taken off a regression target, so that its powers do not cancel."""

    @property
    def outcomes(self) -> range:
        """One for each set of features: each class of a multiclass target, or else just one."""
        return range(len(self.classes) if self.task == "multiclass" else 1)

    def value(self, source: Source) -> Expr:
        if self.task == "regression" and self.kind is not ColumnType.NUMBER:
            return sql.case((sql.not_null(source.read(self.column, self.kind)), sql.double(1)))
        if self.task == "regression":
            number = self._number(source)
            return number - sql.literal(self.shift) if self.shift else number
        if self.edges:
            number = self._number(source)
            bins = [(number < sql.literal(edge), at) for at, edge in enumerate(self.edges)]
            return sql.case(*bins, (sql.not_null(number), len(self.edges)))
        field = source.fields.get(self.column)
        if field and field.family == "boolean" and set(self.classes) == {"true", "false"}:
            return source.by_truth(self.column, *map(self.classes.index, ("true", "false")))
        is_flag = set(self.classes) == {0, 1}
        level = source.flag(self.column) if is_flag else source.read(self.column, self.kind)
        if self.classes == (0, 1) and source.is_checked(self.column):
            return level
        level = source.key(level) if self.kind.is_text else level
        classes = [source.dialect.key_literal(name) for name in self.classes]
        known = sql.any_of([sql.is_null(level), sql.among(level, classes)])
        problem = f"but the target's classes are {listing(self.classes)}. Correct it, or fit again."
        number = sql.switch(level, ((name, at) for at, name in enumerate(classes)))
        return source.require(number, known, self.column, problem)

    def level(self, source: Source) -> Expr:
        """The column's own value, ready to be told from others."""
        value = source.read(self.column, self.kind)
        if self.kind is ColumnType.NUMBER:
            return source.dialect.apply(source.dialect.number_key, value)
        return source.key(value) if self.kind.is_text else sql.cast(value, "BIGINT")

    def _number(self, source: Source) -> Expr:
        number = source.number(self.column)
        finite = sql.coalesce(exp.Abs(this=number), 0) <= sql.literal(LARGEST_VALUE)
        problem = f"but a value must lie within ±{LARGEST_VALUE:g}. Cap it, or set it to NULL."
        return source.require(number, finite, self.column, problem)


@dataclass(frozen=True)
class Weights:
    """The column of weights, and the weight that counts as one row."""

    column: str
    are_frequencies: bool
    """Whether a row stands for as many rows as it weighs, and not for a share of them."""
    unit: float = 1.0
    """1 for frequencies, and otherwise the mean weight."""

    def value(self, source: Source) -> Expr:
        number = source.number(self.column)
        valid = sql.between(number, 0, LARGEST_VALUE)
        problem = f"but a weight must be a number from 0 to {LARGEST_VALUE:g}. Correct it."
        return source.require(number, valid, self.column, problem)


def shift_for(low: float, high: float) -> float:
    """A round number near values that lie far from zero, and otherwise 0."""
    width = high - low
    if max(abs(low), abs(high)) <= 16 * width:
        return 0
    step = 2.0 ** math.floor(math.log2(width)) if width else 1.0
    return round((low + high) / 2 / step) * step
