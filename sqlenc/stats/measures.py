"""Stats: the sums that describe a level."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal

from sqlenc.columns.target import TargetColumn


@dataclass(frozen=True, order=True)
class Measure:
    """One column of stats."""

    kind: Literal[
        "weight", "power", "class", "first", "quantile", "mode", "min", "max", "distinct", "age"
    ]
    argument: float = 0
    limb: int | None = None
    """Which stretch of a sum's bits this is, while the sum is in fixed point."""
    weight_power: int = 1
    """The power of its weight that each row adds. At 0 the measure counts rows, unweighted."""

    @property
    def name(self) -> str:
        """Of the column in saved models and in databases, so it must never change."""
        if self.limb:
            side = "high" if self.limb > 0 else "low"
            return f"{replace(self, limb=None).name}_{side}{abs(self.limb)}"
        if self.weight_power != 1:
            return f"{replace(self, weight_power=1).name}_w{self.weight_power}"
        match self.kind:
            case "power":
                return {0: "n", 1: "s"}.get(int(self.argument), f"s{self.argument}")
            case "class":
                return f"s_class{self.argument}"
            case "quantile":
                return "q" + f"{self.argument:.10f}".rstrip("0").rstrip(".").replace(".", "_")
        return {"weight": "weight", "first": "first_row", "age": "last_age"}.get(
            self.kind, f"y_{self.kind}"
        )

    @property
    def exponent(self) -> int:
        """The power of the target that each row adds."""
        return int(self.argument) if self.kind == "power" else 0

    @property
    def is_sum(self) -> bool:
        return self.kind in ("weight", "power", "class")

    @property
    def merge(self) -> Literal["sum", "min", "max"]:
        """What gives its value for two sets of rows together, unless it is an order statistic."""
        return (
            "max"
            if self.kind == "max"
            else "min"
            if self.kind in ("min", "first", "age")
            else "sum"
        )

    @property
    def is_order_statistic(self) -> bool:
        return self.kind in ("quantile", "mode")

    @property
    def sums_target(self) -> bool:
        return self.kind == "class" or (self.kind == "power" and self.argument > 0)

    def for_outcome(self, label: TargetColumn | None, outcome: int) -> Measure:
        """What is stored for this measure: every power of a 0/1 target is the same sum."""
        if label is None or label.task == "regression" or not self.sums_target:
            return self
        stored = S if label.task == "binary" else Measure("class", outcome)
        return replace(stored, weight_power=self.weight_power)


WEIGHT = Measure("weight")
"""All of a level's rows, weighted."""
N = Measure("power", 0)
"""Its rows that have a target, weighted."""
S = Measure("power", 1)
SQUARES = Measure("power", 2)
FIRST = Measure("first")
MODE = Measure("mode")
LEAST, GREATEST = Measure("min"), Measure("max")
DISTINCT = Measure("distinct")
"""By time, it counts each value where that first occurs in the level."""
AGE = Measure("age")
"""The time since the level's latest row. Until an instant is chosen, minus that row's time."""
ROWS = replace(WEIGHT, weight_power=0)
LABELLED_ROWS = replace(N, weight_power=0)
ROW_WEIGHTS = (
    *(replace(N, weight_power=power) for power in (2, 3, 4)),
    *(replace(measure, weight_power=2) for measure in (S, SQUARES)),
)
"""What it takes to tell a level's heavy rows from its light ones."""


def stored_measures(measures: Iterable[Measure], label: TargetColumn | None) -> tuple[Measure, ...]:
    outcomes = label.outcomes if label else range(1)
    stored = {measure.for_outcome(label, outcome) for measure in measures for outcome in outcomes}
    return tuple(sorted(stored, key=lambda m: (m != WEIGHT, m != N, not m.is_sum, m)))


@dataclass(frozen=True)
class Sums[T]:
    """The stats of a level, or of all rows, as SQL expressions or as arrays."""

    get: Callable[[Measure], T]

    @property
    def weight(self) -> T:
        return self.get(WEIGHT)

    @property
    def n(self) -> T:
        return self.get(N)

    @property
    def s(self) -> T:
        return self.get(S)

    def power(self, exponent: int, weight_power: int = 1) -> T:
        return self.get(Measure("power", exponent, weight_power=weight_power))

    def quantile(self, q: float) -> T:
        return self.get(Measure("quantile", q))
