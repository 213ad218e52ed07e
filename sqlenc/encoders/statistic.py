"""The base of encoders whose features are a formula over a level's stats."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.keys import Key
from sqlenc.columns.names import Suffix
from sqlenc.columns.target import TargetColumn, Task
from sqlenc.encoders.base import LevelEncoder
from sqlenc.options import COLUMN, FLAG, LEVEL, Configured, number, one_of, option, rule
from sqlenc.sql import Expr
from sqlenc.stats.measures import SQUARES, WEIGHT, Measure, N, S, Sums

Array = NDArray[np.float64]
Constants = Mapping[str, Any]
Features = dict[str, Expr]
Let = Callable[[str, Expr], Expr]

TASK = one_of("binary", "multiclass", "regression")
# The plan turns this into a Scheme, so that encoders need not know about schemes.
_ANY_SCHEME = rule("a scheme", lambda value: isinstance(value, Configured | Mapping | str))


@dataclass(frozen=True)
class FormulaInputs:
    """All that a formula may use. It knows no table, fold or dialect."""

    levels: Sequence[Sums[Expr]]
    """The level's stats, under each of the encoder's groupings."""
    overall: Sums[Expr]
    """The stats that the prior comes from."""
    counted: Sums[Expr]
    """All the rows that the level's stats were drawn from."""
    full: Sums[Expr] | None
    """All fitted rows, where counts must be scaled up to them."""
    constants: Constants
    shift: float
    pooled: Expr
    """1 for a level in the pooled long tail."""
    whole: bool
    """Whether counts of rows are whole numbers."""
    let: Let
    """Names a value that is used several times."""

    @property
    def level(self) -> Sums[Expr]:
        return self.levels[0]

    @property
    def prior(self) -> Expr:
        """The mean target, less the shift; NULL where no rows were counted."""
        return sql.ratio(self.overall.s, self.overall.n)

    def unshifted(self, value: Expr) -> Expr:
        return value + sql.literal(self.shift) if self.shift else value

    def rest(self, count: Expr, part: Expr) -> Expr:
        """`count - part`. With fractional weights, what rounding leaves of nothing reads as 0."""
        rest = count - part
        if self.whole:
            return sql.greatest(rest, 0)
        return sql.case((rest > count * sql.literal(1e-12), rest), otherwise=0)

    def squared_deviations(self, sums: Sums[Expr], mean: Expr) -> Expr:
        """Their sum. What is left of equal values is rounding, and reads as 0."""
        squares = sums.power(2)
        spread = squares - mean * sums.s
        return sql.case((spread > exp.Abs(this=squares) * sql.literal(1e-13), spread), otherwise=0)

    def reaches(self, count: Expr, least: float) -> Expr:
        """`count >= least`, allowing for the rounding in rescaled weights."""
        return count >= sql.literal(least if self.whole else least * (1 - 1e-9))


@dataclass(frozen=True)
class FittedSums:
    """The fitted stats as arrays, from which an encoder derives its constants."""

    levels: Sequence[Sums[Array]]
    overall: Sums[float]
    task: Task | None
    parents: Callable[[int], NDArray[np.intp]]
    """For each level of a grouping, its row in the next coarser grouping."""
    has_row_weights: bool
    """Whether the levels have the measures ROW_WEIGHTS. If not, each row weighs 1."""

    @property
    def prior(self) -> float:
        return self.overall.s / self.overall.n if self.overall.n else 0.0


@dataclass(frozen=True)
class Output:
    """One feature: what the formula calls it, and for which class."""

    name: str
    outcome: int
    suffix: Suffix


class Statistic(LevelEncoder):
    """A formula from stats to features, which works under every scheme."""

    scheme: Any = option(None, _ANY_SCHEME)

    family = "statistic"
    counts_rows: ClassVar[bool] = False
    reads_own_values: ClassVar[bool] = False
    """Whether `refine` needs the formula's values for the fitted levels."""
    classless: ClassVar[tuple[str, ...]] = ()
    """Features that are the same for every class."""
    clamps_noise: ClassVar[bool] = True
    """Whether the formula needs a noisy count of one class to stay between 0 and `n`."""

    @property
    def measures(self) -> tuple[Measure, ...]:
        """The stats that the formula reads; the first says whether a level has rows."""
        raise NotImplementedError

    @property
    def kept_measures(self) -> tuple[Measure, ...]:
        return (WEIGHT, *self.measures)

    @property
    def feature_names(self) -> Sequence[str]:
        raise NotImplementedError

    def deciding_key(self, key: Key) -> Key:
        """The key whose level settles a row's features."""
        return self.groupings(key)[0]

    def outputs(self, label: TargetColumn | None, drop_class: bool) -> list[Output]:
        return [Output(name, 0, Suffix(name)) for name in self.feature_names]

    def constants(self, sample: FittedSums) -> Constants:
        return {}

    def refine(self, sample: FittedSums, values: Mapping[str, Array]) -> Constants:
        return {}

    def formula(self, x: FormulaInputs) -> Features:
        raise NotImplementedError

    def finish(self, values: Features, constants: Constants, let: Let) -> Features:
        """Features from the formula's values, once those are averaged over a scheme's views."""
        return values


class Supervised(Statistic):
    """A statistic of the target. With several classes, each is set against the rest.

    `noise` adds seeded Laplace noise of that scale to the level's target sum, in training only.
    `drop_class` leaves out the first class.
    """

    uses_target = True

    noise: float | None = option(None, number(0))
    drop_class: bool = option(False, FLAG)
    target: str | None = option(None, COLUMN)
    task: Task | None = option(None, TASK)
    positive: Any = option(None, LEVEL)

    def faults(self) -> Iterator[str]:
        yield from super().faults()
        if self.target is None and (self.task or self.positive is not None):
            yield "task= and positive= describe a target= of its own. Give them to the Plan."
        if not self.adds_up:
            yield from self._pooling_faults("medians, modes or quantiles")

    @property
    def measures(self) -> tuple[Measure, ...]:
        return (N, S)

    @property
    def kept_measures(self) -> tuple[Measure, ...]:
        return (*super().kept_measures, S, SQUARES)

    def outputs(self, label: TargetColumn | None, drop_class: bool) -> list[Output]:
        plain = super().outputs(label, drop_class)
        if label is None or label.task != "multiclass":
            return plain
        return [
            Output(output.name, outcome, Suffix.of_level(label.classes[outcome], f"{output.name}_"))
            for outcome in label.outcomes[int(drop_class or self.drop_class) :]
            for output in plain
            if output.name not in self.classless
        ] + [output for output in plain if output.name in self.classless]


def smoothed(total: Expr, n: Expr, prior: Expr, m: Expr | float) -> Expr:
    """The mean of `n` rows together with `m` imaginary ones at the prior."""
    if not isinstance(m, Expr) and m == 0:
        return sql.ratio(total, n)
    return sql.ratio(total + prior * sql.literal(m), n + sql.literal(m))


def or_prior(level: Sums[Expr], value: Expr, prior: Expr | float) -> Expr:
    return sql.case((level.n > 0, value), otherwise=prior)
