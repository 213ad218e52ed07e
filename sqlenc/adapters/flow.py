"""The columns that flow through a fitted pipeline, each as a function of one input column."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from sqlenc.encoders import Encoder
from sqlenc.encoders.fixed import Fixed, Row
from sqlenc.encoders.numeric import Numeric
from sqlenc.errors import UnsupportedError, brief
from sqlenc.learners.base import Array


def refusal(estimator: Any, reason: str) -> UnsupportedError:
    return UnsupportedError(f"{type(estimator).__name__} cannot be matched: {reason}")


@dataclass(frozen=True, eq=False)
class Block:
    """An encoder for some of the columns."""

    encoder: Encoder
    width: int
    inputs: Mapping[str, tuple[str | None, Any]]
    """For each column that it reads, the type if it holds levels, and one value."""

    @property
    def columns(self) -> list[Flow]:
        return [Coded(self, at) for at in range(self.width)]

    def rows(self) -> tuple[list[tuple[Any, Row]], Row]:
        """Each level's features, and those of any other, with indicators written out."""
        table = self.encoder
        if not isinstance(table, Fixed):
            raise UnsupportedError(
                f"No step can follow {table!r} or take it apart. Leave that out."
            )

        def whole(row: Row) -> Row:
            if row is None or not table.indicators:
                return row
            return tuple(int(at == row[0]) for at in range(self.width))

        return [(level, whole(row)) for level, row in table.table], whole(table.default)


@dataclass(frozen=True, kw_only=True)
class Flow:
    """A value with `fill` in place of NULL, less the `center`, over the `spread`."""

    fill: Any = None
    center: float = 0
    spread: float = 1
    is_number: bool = False
    """Whether some step has done arithmetic on it."""
    steps: tuple[Callable[[Array], Array], ...] = field(default=(), compare=False)
    """That arithmetic as the original does it, which may differ in the last digit."""

    @property
    def is_scaled(self) -> bool:
        return (self.center, self.spread) != (0, 1)

    def scaled(
        self, center: float, spread: float, step: Callable[[Array], Array] | None = None
    ) -> Self:
        moved, steps = (
            self.center + float(center) * self.spread,
            (*self.steps, step or (lambda x: (x - center) / spread)),
        )
        return replace(
            self, center=moved, spread=self.spread * float(spread), is_number=True, steps=steps
        )

    def filled(self, fill: Any) -> Self:
        if self.fill is not None:
            return self
        if isinstance(fill, str):
            return replace(self, fill=fill)
        own = self.center + fill * self.spread if self.is_scaled else fill
        steps = (*self.steps, lambda x: np.where(np.isnan(x), fill, x))
        return replace(self, fill=own, is_number=True, steps=steps)

    def exactly(self, numbers: Array) -> Array:
        return functools.reduce(lambda values, step: step(values), self.steps, numbers)

    def of(self, value: Any) -> Any:
        if not self.is_scaled or (value is None and self.fill is None):
            return self.fill if value is None else value
        return float(self.exactly(np.array(value, float)))


@dataclass(frozen=True)
class Raw(Flow):
    """An input column."""

    column: str
    common: Sequence[Any] | None = None
    rare: Any = None
    """What becomes of a level that is not among the `common` ones."""

    def of(self, value: Any) -> Any:
        value = super().of(value)
        is_rare = self.common is not None and value is not None and value not in self.common
        return self.rare if is_rare else value


@dataclass(frozen=True)
class Coded(Flow):
    """One of a block's columns."""

    block: Block
    at: int


Step = Callable[[Any, Sequence[Flow]], list[Flow]]
"""Gives what a fitted transformer makes of its columns."""


def _number(own: Raw) -> Iterator[Block]:
    """One that no step has touched is no feature, but a column to keep."""
    if isinstance(own.fill, str) or own.common is not None:
        raise UnsupportedError(f"{brief(own.column)} comes out as text. Add an encoder for it.")
    if own.is_number:
        scale = (own.center, own.spread) if own.is_scaled else None
        yield Block(Numeric(own.column, impute=own.fill, scale=scale), 1, {own.column: (None, 0.0)})


def _table(block: Block, run: Sequence[Coded]) -> Block:
    if list(run) == block.columns:
        return block

    def changed(row: Row) -> Any:
        values = [own.of(row and row[own.at]) for own in run]
        return None if None in values else values

    (table, default), names = block.rows(), block.encoder.options()["names"]
    encoder = block.encoder.replace(
        table=[(level, changed(row)) for level, row in table],
        default=changed(default),
        names=[names[own.at] for own in run],
        indicators=False,
    )
    return Block(encoder, len(run), block.inputs)


def blocks(columns: Sequence[Flow]) -> Iterator[Block]:
    """Those whose features are the columns, in their order."""
    for block, run in itertools.groupby(columns, lambda own: getattr(own, "block", None)):
        if block is None:
            yield from (*_number(own) for own in run if isinstance(own, Raw))
        else:
            yield _table(block, [own for own in run if isinstance(own, Coded)])
