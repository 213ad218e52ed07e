"""How far a level stands from all rows, where no difference is 0 or a factor of 1."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, Unpack

import numpy as np

from sqlenc import sql
from sqlenc.columns.keys import KeyLike
from sqlenc.encoders.estimation import BySize, gaussian_intercepts, logistic_intercepts
from sqlenc.encoders.shared_options import SupervisedOptions
from sqlenc.encoders.statistic import (
    Array,
    Constants,
    Features,
    FittedSums,
    FormulaInputs,
    Supervised,
    smoothed,
)
from sqlenc.options import number, one_of, option
from sqlenc.sql import Expr

_NEWTON_STEPS = 7


def _or_neutral(x: FormulaInputs, value: Expr, neutral: int, *conditions: Expr) -> Expr:
    """`neutral` for a level without rows, and NULL where there are no rows at all."""
    return sql.case((sql.all_of([x.level.n > 0, *conditions]), value), (x.overall.n > 0, neutral))


class ProbabilityRatio(Supervised):
    """The level's odds over the odds of all rows. Unseen: 1.

    `regularization=r` adds `2r` imaginary rows at the prior to each level. `prior="uniform"`
    adds `r` of each class instead, which favours small levels when a class is rare.

    `columns` are the keys, and `options` those of SupervisedOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "a", "a", "b"], "sold": [1, 1, 0, 0]})
    >>> model = se.Plan([se.ProbabilityRatio("shop", regularization=1)], target="sold").fit(rows)
    >>> model.transform(rows[2:], training=False, keep=[]).round(3).values.tolist()
    [[1.5], [0.5]]
    """

    tag = "probability_ratio"
    tasks = ("binary", "multiclass")

    regularization: float = option(1, number(0))
    prior: str = option("empirical", one_of("empirical", "uniform"))

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            regularization: float = 1,
            prior: Literal["empirical", "uniform"] = "empirical",
            **options: Unpack[SupervisedOptions],
        ) -> None: ...

    @property
    def feature_names(self) -> Sequence[str]:
        return ["probability_ratio"]

    def _ratio(self, x: FormulaInputs) -> Expr:
        level, overall = x.level, x.overall
        negatives, all_negatives = x.rest(level.n, level.s), x.rest(overall.n, overall.s)
        r, twice = sql.literal(self.regularization), sql.literal(2 * self.regularization)
        if self.prior == "uniform":
            return sql.ratio(
                (level.s + r) * (all_negatives + twice), (negatives + r) * (overall.s + twice)
            )
        # Dividing by the prior first keeps a value where the rows counted are all of one class.
        yes = sql.coalesce(sql.ratio(level.s * overall.n, overall.s), 0)
        no = sql.coalesce(sql.ratio(negatives * overall.n, all_negatives), 0)
        return sql.ratio(yes + twice, no + twice)

    def formula(self, x: FormulaInputs) -> Features:
        return {"probability_ratio": _or_neutral(x, self._ratio(x), 1)}


class WOE(ProbabilityRatio):
    """The weight of evidence: the logarithm of ProbabilityRatio. Unseen: 0.

    The fit summary gives the key's information value.

    `regularization` and `prior` are as in ProbabilityRatio. `columns` are the keys, and `options`
    those of SupervisedOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "a", "a", "b"], "sold": [1, 1, 0, 0]})
    >>> model = se.Plan([se.WOE("shop", regularization=1)], target="sold").fit(rows)
    >>> model.transform(rows[2:], training=False, keep=[]).round(3).values.tolist()
    [[0.405], [-0.693]]
    """

    tag = "woe"
    reads_own_values = True

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            regularization: float = 1,
            prior: Literal["empirical", "uniform"] = "empirical",
            **options: Unpack[SupervisedOptions],
        ) -> None: ...

    @property
    def feature_names(self) -> Sequence[str]:
        return ["woe"]

    def refine(self, sample: FittedSums, values: Mapping[str, Array]) -> Constants:
        level, overall = sample.levels[0], sample.overall
        if not 0 < overall.s < overall.n:
            return {"information_value": 0.0}
        gap = level.s / overall.s - (level.n - level.s) / (overall.n - overall.s)
        covered = level.n.sum() / overall.n  # less than 1 where the levels are a sample
        return {"information_value": float(np.nansum(gap * values["woe"]) / (covered or 1))}

    def formula(self, x: FormulaInputs) -> Features:
        return {"woe": _or_neutral(x, sql.ln(self._ratio(x)), 0)}


class GLMM(Supervised):
    """The level's random intercept in a mixed model. Unseen: 0.

    The model is Gaussian for a numeric target, and logistic for classes.

    `columns` are the keys, and `options` those of SupervisedOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "a", "a", "b"], "sold": [1, 1, 0, 0]})
    >>> model = se.Plan([se.GLMM("shop")], target="sold").fit(rows)
    >>> model.transform(pd.DataFrame({"shop": ["new"]}), training=False).shop_glmm.tolist()
    [0.0]
    """

    tag = "glmm"

    if TYPE_CHECKING:

        def __init__(
            self, *columns: KeyLike | Sequence[KeyLike], **options: Unpack[SupervisedOptions]
        ) -> None: ...

    @property
    def feature_names(self) -> Sequence[str]:
        return ["glmm"]

    def constants(self, sample: FittedSums) -> Constants:
        level = sample.levels[0]
        if sample.task == "regression":
            offset, ratio = gaussian_intercepts(BySize.of(level, sample.prior))
            return {"offset": offset, "variance_ratio": ratio}
        offset, variance = logistic_intercepts(level, sample.prior)
        return {"offset": offset, "variance": variance}

    def formula(self, x: FormulaInputs) -> Features:
        # The fixed intercept is an offset from the prior, so it follows the scheme as that does.
        level, offset = x.level, sql.literal(x.constants["offset"])
        if "variance" in x.constants:
            prior = x.let("prior_mean", x.prior)
            return {
                "glmm": _or_neutral(
                    x,
                    self._mode(x, prior, offset),
                    0,
                    prior > 0,
                    x.rest(x.overall.n, x.overall.s) > 0,
                )
            }
        deviation = level.s - level.n * (x.prior + offset)
        value = sql.ratio(deviation, level.n + sql.literal(x.constants["variance_ratio"]))
        return {"glmm": _or_neutral(x, value, 0)}

    def _mode(self, x: FormulaInputs, prior: Expr, offset: Expr) -> Expr:
        """The posterior mode, by Newton's method from the beta-binomial approximation."""
        level, precision = x.level, sql.literal(1 / x.constants["variance"])
        # The clamp only keeps the steps defined; a prior of 0 or 1 never uses their result.
        safe = sql.clamp(sql.coalesce(prior, 0), 1e-12, 1 - 1e-12)
        intercept = x.let("intercept", _logit(safe) + offset)
        typical = x.let("typical", sql.logistic(intercept))
        rows = sql.ratio(precision, typical * (1 - typical))
        effect = x.let("effect", _logit(smoothed(level.s, level.n, typical, rows)) - intercept)
        for _ in range(_NEWTON_STEPS):  # one CTE each; Spark resolves only so long a chain
            p = sql.logistic(intercept + sql.coalesce(effect, 0))
            score = level.s - level.n * p - effect * precision
            effect = x.let("effect", effect + sql.ratio(score, level.n * p * (1 - p) + precision))
        return effect


def _logit(p: Expr) -> Expr:
    return sql.ln(sql.ratio(p, sql.greatest(1 - p, 0)))
