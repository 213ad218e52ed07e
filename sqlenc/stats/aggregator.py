"""The SQL that adds rows up into stats."""

import functools
import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.types import LARGEST_EXACT_DOUBLE
from sqlenc.sql import Expr
from sqlenc.sql.dialects import Dialect
from sqlenc.sql.query import Query, extended
from sqlenc.stats.bounds import Bounds, Sizes
from sqlenc.stats.measures import AGE, DISTINCT, FIRST, MODE, Measure, N

_LIMB_BITS = 88  # of 127; the rest is room for half a trillion rows
_FRACTION_BITS = 64  # in limb 0, which is all that everyday numbers need
_LOWEST_LIMB = -4
Y_LEVEL = "y_level"
"""The column that has `y` in the form in which its values are told apart."""
EXTREMES = {"min": exp.Min, "max": exp.Max}


@dataclass(frozen=True)
class Aggregator:
    """Adds up a table of rows that has the target in `y`.

    Fixed-point sums. Adding doubles rounds, so a sum would depend on the order of the rows and on
    the threads, and a total less one fold would keep a trace of that fold's targets. Where the
    dialect has wide integers, each value is instead scaled to a whole number and added exactly.
    One that is too large or too small for one integer is cut into pieces, called limbs, at bit
    positions that do not depend on the data, and each limb is added by itself.

    In decimal, with limbs of two digits: 12.34 + 0.56 is (12 + 0) + (34 + 56) / 100 = 12.9.
    """

    query: Query
    rows: str
    bounds: Bounds
    weight: str | None = None
    """The column of weights, if there is one."""
    regression: bool = False
    unit: float = 1.0
    """The weight that counts as one row."""
    repeats_rows: bool = False
    """Whether a weight stands for that many rows of weight 1, all of whose powers are 1."""
    is_one_by_one: bool = False
    """Whether each group is known to be a single row, which then needs no GROUP BY."""
    time: str | None = None
    """The column of each row's own time, where the rows are added up by time."""

    @property
    def weighted(self) -> bool:
        return self.weight is not None

    def _weight_power(self, measure: Measure) -> int:
        highest = 0 if not self.weighted else 1 if self.repeats_rows else measure.weight_power
        return min(measure.weight_power, highest)

    def is_whole(self, measure: Measure) -> bool:
        if (self.regression and measure.sums_target) or self._weight_power(measure) > 1:
            return False
        fits = self.bounds.weight.largest * self.bounds.rows < LARGEST_EXACT_DOUBLE
        return self.bounds.whole_weights and fits

    def is_exact(self, measure: Measure) -> bool:
        return self.is_whole(measure) or self.query.dialect.wide_integer is not None

    def _limb_range(self, measure: Measure) -> range:
        def limb(weight: float, target: float, below: int) -> int:
            bit = math.frexp(weight)[1] + measure.exponent * math.frexp(target)[1] - below
            return max((bit + _FRACTION_BITS) // _LIMB_BITS, _LOWEST_LIMB)

        weight, target = self.bounds.weight, self.bounds.target
        if (power := self._weight_power(measure)) != 1:
            # Light rows hardly show in these sums, so their last bits need no limb.
            weight = Sizes(1, max(weight.largest / self.unit, 1) ** power)
        lowest = limb(weight.smallest, target.smallest, below=53 + measure.exponent)
        return range(lowest, limb(weight.largest, target.largest, below=0) + 1)

    def limbs(self, *measures: Measure) -> list[Measure]:
        """The columns that carry these measures while they are being added up."""
        in_limbs = self.query.dialect.wide_integer is not None
        return [
            replace(measure, limb=limb)
            for measure in measures
            for limb in (
                self._limb_range(measure)
                if in_limbs and measure.is_sum and not self.is_whole(measure)
                else [None]
            )
        ]

    def _column(self, name: str) -> Expr:
        return sql.column(name, self.rows)

    def _weight_factors(self, power: int) -> list[Expr]:
        weight = self._column(str(self.weight))
        if power < 2:
            return [weight] * power
        # In units of a row, and not too small, since engines raise errors on underflow.
        relative = sql.divide(weight, self.unit)
        return [relative, *[sql.greatest(relative, 1e-20)] * (power - 1)]

    def _term(self, measure: Measure) -> Expr:
        """What one row adds."""
        y = self._column("y")
        factors = [*self._weight_factors(self._weight_power(measure)), *[y] * measure.exponent]
        term = functools.reduce(operator.mul, factors) if factors else sql.literal(1)
        if measure.exponent or measure.kind == "weight":
            return term
        return sql.case(
            (sql.equal(y, measure.argument) if measure.sums_target else sql.not_null(y), term)
        )

    def _cut(self, term: Expr, measure: Measure, limb: int) -> Expr:
        def from_limb(number: int) -> Expr:
            return sql.call("TRUNC", term * sql.literal(_unit(number)))

        bits = from_limb(limb)
        if limb < self._limb_range(measure)[-1]:
            bits = bits - from_limb(limb + 1) * sql.literal(2.0**_LIMB_BITS)
        return bits

    def whole_term(self, limb: Measure) -> Expr:
        """What one row adds to one of `limbs`: a whole number, as a double."""
        term = self._term(limb)
        return sql.double(
            sql.coalesce(term if limb.limb is None else self._cut(term, limb, limb.limb), 0)
        )

    def compared(self, measure: Measure) -> Expr:
        """What one row has for a measure that is no sum; NULL if it does not count."""
        value = -sql.double(self._column(str(self.time))) if measure == AGE else self._column("y")
        return self._if_counted(value)

    def partial(self, limb: Measure, only: Expr | None = None) -> Expr:
        """The aggregate of one of `limbs`, in a form that can be added further."""
        if limb == FIRST:
            return exp.Min(this=self._column("row_position"))
        if limb == DISTINCT:
            return self._distinct()
        if not limb.is_sum:
            return sql.double(EXTREMES[limb.merge](this=self.compared(limb)))
        add = (lambda term: term) if self.is_one_by_one else sql.total
        is_count = not (self._weight_power(limb) or limb.sums_target or self.is_one_by_one)
        if is_count and only is None and limb.limb is None:
            return sql.double(sql.count(self._column("y") if limb.kind == "power" else None))
        term = self._term(limb) if only is None else sql.case((only, self._term(limb)))
        if limb.limb is None:
            return sql.double(sql.coalesce(add(term), 0))
        bits = sql.cast(self._cut(term, limb, limb.limb), str(self.query.dialect.wide_integer))
        return sql.coalesce(add(bits), 0)

    def _if_counted(self, value: Expr) -> Expr:
        return sql.case((self._column(self.weight) > 0, value)) if self.weight else value

    def _distinct(self) -> Expr:
        value = self._if_counted(self._column(Y_LEVEL))
        if self.time is None:
            return sql.double(sql.count(exp.Distinct(expressions=[value])))
        return sql.double(sql.count(sql.case((sql.equal(self._column("repeat_rank"), 1), value))))

    def ready_for(self, stem: str, keys: Sequence[str], measures: Sequence[Measure]) -> Aggregator:
        """Over rows that know which of them is their level's first with its value, if need be."""
        if DISTINCT not in measures or self.time is None:
            return self
        alike = [*map(self._column, keys), self._if_counted(self._column(Y_LEVEL))]
        rank = sql.over(exp.RowNumber(), alike, [self._column(self.time)])
        select = extended(self.rows, {"repeat_rank": rank})
        comment = "Which row is the first of its level with its value"
        return replace(self, rows=self.query.add(f"{stem}_repeats", select, comment))

    def finish(self, limb: Measure, partial: Expr) -> Expr:
        """A partial sum as a double."""
        if limb.limb is not None:
            partial = sql.divide(sql.double(partial), _unit(limb.limb))
        is_rescaled = self.unit != 1 and limb.is_sum and limb.weight_power == 1
        return sql.divide(partial, self.unit) if is_rescaled else partial

    def joined(self, measure: Measure, finished: Callable[[Measure], Expr]) -> Expr:
        """A measure from its finished limbs."""
        limbs = [finished(limb) for limb in self.limbs(measure)]
        return sql.added(limbs) if len(limbs) > 1 else limbs[0]

    def _whole(self, measure: Measure, partial: Callable[[Measure], Expr]) -> Expr:
        return self.joined(measure, lambda limb: self.finish(limb, partial(limb)))

    def grouped(self, by: Iterable[str], items: Mapping[str, Expr]) -> exp.Select:
        """One row for each value of `by`."""
        keys = sql.columns(by, self.rows)
        return sql.select(
            {**keys, **items}, self.rows, group=() if self.is_one_by_one else keys.values()
        )

    def summarise(self, stem: str, by: Sequence[str], measures: Sequence[Measure]) -> exp.Select:
        """Finished stats for each value of `by`."""
        if any(measure.is_order_statistic for measure in measures):
            return self._summarise_distribution(stem, by, measures)
        return self.grouped(by, {m.name: self._whole(m, self.partial) for m in measures})

    def _summarise_distribution(
        self, stem: str, by: Sequence[str], measures: Sequence[Measure]
    ) -> exp.Select:
        """Histogram quantiles: MEDIAN takes no weights, and engines interpolate it differently.

        The values are laid end to end, each as long as its weight. A quantile q is their mean over
        one unit of length, starting at q * (whole - 1). With 10 of weight 2 and 20 of weight 2,
        the median covers 1.5 to 2.5, half of each value, and is 15.
        """
        limbs = self.limbs(*(m for m in (N, *measures) if not m.is_order_statistic))
        values = self.query.add(
            f"{stem}_values",
            self.grouped([*by, "y"], {m.name: self.partial(m) for m in limbs}),
            "A histogram of each level's targets",
        )
        level, y = sql.columns(by, values).values(), sql.column("y", values)

        def own(limb: Measure) -> Expr:
            return sql.column(limb.name, values)

        ranks = {
            "height": self._whole(N, own),
            "reach": self._whole(
                N, lambda limb: sql.over(sql.total(own(limb)), level, [y], sql.UP_TO)
            ),
            "whole": self._whole(N, lambda limb: sql.over(sql.total(own(limb)), level)),
            "tallest": sql.over(exp.Max(this=self._whole(N, own)), level),
        }
        ranked = replace(
            self,
            rows=self.query.add(
                f"{stem}_ranked",
                extended(values, ranks),
                "How far each value reaches in order of size",
            ),
        )
        return ranked.grouped(by, {m.name: ranked._from_histogram(m) for m in measures})

    def _from_histogram(self, measure: Measure) -> Expr:
        y, height, reach = map(self._column, ("y", "height", "reach"))
        if measure == MODE:
            # Fractional weights that should tie can differ by rounding.
            least = self._column("tallest") * sql.literal(
                1 if self.bounds.whole_weights else 1 - 1e-12
            )
            tallest = sql.all_of([height >= least, height > 0])
            return sql.double(exp.Min(this=sql.case((tallest, y))))
        if measure.kind != "quantile":
            merge = EXTREMES.get(measure.merge, exp.Sum)
            return self._whole(measure, lambda limb: merge(this=self._column(limb.name)))
        # Linear interpolation is the mean of the sorted values over one unit of weight.
        start = sql.greatest(self._column("whole") - 1, 0) * sql.literal(measure.argument)
        share = sql.greatest(sql.least(reach, start + 1) - sql.greatest(reach - height, start), 0)
        return sql.ratio(self._add(y * share), self._add(share))

    def _add(self, term: Expr) -> Expr:
        """With whole weights at most two terms are not 0, so their order cannot matter."""
        dialect = self.query.dialect
        return (
            sql.total(term)
            if self.bounds.whole_weights and self.unit == 1
            else dialect.apply(dialect.repeatable_sum, term)
        )


def merged(dialect: Dialect, measure: Measure, column: Expr) -> Expr:
    """The aggregate of a measure over rows of finished stats."""
    if measure.merge != "sum":
        return EXTREMES[measure.merge](this=column)
    return sql.coalesce(dialect.apply(dialect.repeatable_sum, column), 0)


def _unit(limb: int) -> float:
    return float(2.0 ** (_FRACTION_BITS - limb * _LIMB_BITS))
