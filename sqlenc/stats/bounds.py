"""Bounds on the numbers in some rows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sizes:
    """The least and greatest absolute value of a column, apart from 0."""

    smallest: float = 1.0
    largest: float = 1.0

    def __or__(self, other: Sizes) -> Sizes:
        return Sizes(min(self.smallest, other.smallest), max(self.largest, other.largest))


@dataclass(frozen=True)
class Bounds:
    """Bounds on some rows, which say how to add them up without rounding."""

    rows: int
    target: Sizes
    weight: Sizes
    whole_weights: bool

    def __or__(self, other: Bounds) -> Bounds:
        whole = self.whole_weights and other.whole_weights
        return Bounds(
            self.rows + other.rows, self.target | other.target, self.weight | other.weight, whole
        )
