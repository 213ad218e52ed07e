"""Bounds on the numbers in some rows."""

from dataclasses import dataclass, replace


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
    others: frozendict[str, Sizes] = frozendict()
    """Of the other columns that are added up as the target is."""

    def of(self, column: str | None) -> Bounds:
        """With one of the `others` in the target's place."""
        return self if column is None else replace(self, target=self.others[column])

    def __or__(self, other: Bounds) -> Bounds:
        whole = self.whole_weights and other.whole_weights
        others = frozendict({name: own | other.others[name] for name, own in self.others.items()})
        return Bounds(
            self.rows + other.rows,
            self.target | other.target,
            self.weight | other.weight,
            whole,
            others,
        )
