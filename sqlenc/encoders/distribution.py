"""Statistics of the target beyond its mean."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, Unpack, get_args

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.keys import KeyLike
from sqlenc.encoders.shared_options import SupervisedOptions
from sqlenc.encoders.statistic import Features, FormulaInputs, Supervised, or_prior, smoothed
from sqlenc.options import number, one_of, one_or_more, option
from sqlenc.sql import Expr
from sqlenc.stats.measures import MODE, Measure, N, Sums

TargetStat = Literal["median", "mode", "variance", "skewness", "kurtosis"]
_MOMENTS = {"variance": 2, "skewness": 3, "kurtosis": 4}
_ORDER_STATISTICS = {"median": Measure("quantile", 0.5), "mode": MODE}


class Quantile(Supervised):
    """`(n*Q + m*Q_all) / (n + m)`, for the target's quantile `q` or each of a list of them.

    Quantiles interpolate linearly, as NumPy's do. Unseen: the quantile of all rows.

    `m` is the number of imaginary rows at the quantile of all rows. `columns` are the keys, and
    `options` those of SupervisedOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "a", "a", "b"], "sold": [9.5, 20, 60, 30]})
    >>> model = se.Plan([se.Quantile("shop", q=0.5, m=0)], target="sold").fit(rows)
    >>> model.transform(rows[2:], training=False, keep=[]).round(3).values.tolist()
    [[20.0], [30.0]]
    """

    tag = "quantile"
    tasks = ("binary", "regression")

    q: tuple[float, ...] = option((0.5,), one_or_more(number(0, 1)))
    m: float = option(1, number(0))

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            q: float | Sequence[float] = (0.5,),
            m: float = 1,
            **options: Unpack[SupervisedOptions],
        ) -> None: ...

    @property
    def _by_name(self) -> dict[str, float]:
        return {
            f"q{q * 100:.6f}".rstrip("0").rstrip(".").replace(".", "_"): round(q, 8) for q in self.q
        }

    @property
    def measures(self) -> tuple[Measure, ...]:
        return (N, *(Measure("quantile", q) for q in self._by_name.values()))

    @property
    def feature_names(self) -> Sequence[str]:
        return list(self._by_name)

    def formula(self, x: FormulaInputs) -> Features:
        level, features = x.level, {}
        for name, q in self._by_name.items():
            prior = x.overall.quantile(q)
            value = smoothed(level.n * level.quantile(q), level.n, prior, self.m)
            features[name] = x.unshifted(or_prior(level, value, prior))
        return features


class TargetStats(Supervised):
    """The target's median, mode, variance, skewness or kurtosis, as pandas computes them.

    Of several modes the smallest counts. A level too small for a statistic, like an unseen
    one, gets the figure of all rows.

    `stats` chooses among them. `columns` are the keys, and `options` those of SupervisedOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "a", "a", "b"], "sold": [9.5, 20, 60, 30]})
    >>> model = se.Plan([se.TargetStats("shop", stats="median")], target="sold").fit(rows)
    >>> model.transform(rows[2:], training=False, keep=[]).round(3).values.tolist()
    [[20.0], [30.0]]
    """

    tag = "target_stats"
    tasks = ("binary", "regression")

    stats: tuple[str, ...] = option(
        ("median", "variance"), one_or_more(one_of(*get_args(TargetStat)))
    )

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            stats: TargetStat | Sequence[TargetStat] = ("median", "variance"),
            **options: Unpack[SupervisedOptions],
        ) -> None: ...

    @property
    def _highest_power(self) -> int:
        return max(_MOMENTS.get(name, 0) for name in self.stats)

    @property
    def measures(self) -> tuple[Measure, ...]:
        powers = (Measure("power", power) for power in range(self._highest_power + 1))
        return (*powers, *(_ORDER_STATISTICS[name] for name in self.stats if name not in _MOMENTS))

    @property
    def feature_names(self) -> Sequence[str]:
        return list(dict.fromkeys(self.stats))

    def formula(self, x: FormulaInputs) -> Features:
        own, overall = self._moments(x, x.level), self._moments(x, x.overall)
        features = {}
        for name in self.feature_names:
            if name in _MOMENTS:
                features[name] = sql.case(
                    (x.reaches(x.level.n, _MOMENTS[name]), own[name]),
                    (x.reaches(x.overall.n, _MOMENTS[name]), overall[name]),
                )
            else:
                measure = _ORDER_STATISTICS[name]
                features[name] = x.unshifted(
                    or_prior(x.level, x.level.get(measure), x.overall.get(measure))
                )
        return features

    def _moments(self, x: FormulaInputs, sums: Sums[Expr]) -> Features:
        if not self._highest_power:
            return {}
        n, s, s2 = sums.n, sums.s, sums.power(2)
        mean = x.let("mean_y", sql.ratio(s, n))
        m2 = x.let("m2", x.squared_deviations(sums, mean))
        moments = {"variance": sql.ratio(m2, n - 1)}
        if self._highest_power >= 3:
            m3 = sums.power(3) - mean * (s2 * 3 - mean * s * 2)
            root = exp.Sqrt(this=sql.ratio(sql.greatest(n - 1, 0), m2))
            moments["skewness"] = sql.coalesce(sql.ratio(n * root * m3, (n - 2) * m2), 0)
        if self._highest_power >= 4:
            m4 = sums.power(4) - mean * (sums.power(3) * 4 - mean * (s2 * 6 - mean * s * 3))
            excess = sql.ratio(n * (n + 1) * m4, m2 * m2) - (n - 1) * 3
            moments["kurtosis"] = sql.coalesce(sql.ratio((n - 1) * excess, (n - 2) * (n - 3)), 0)
        return moments
