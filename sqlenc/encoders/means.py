"""Mean targets, shrunk towards the prior."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, Unpack

import numpy as np

from sqlenc import sql
from sqlenc.columns.keys import KEY, Cross, Key, KeyLike
from sqlenc.encoders.estimation import BySize, LeftOut, variance_components
from sqlenc.encoders.shared_options import SupervisedOptions
from sqlenc.encoders.statistic import (
    Array,
    Constants,
    Features,
    FittedSums,
    FormulaInputs,
    Let,
    Supervised,
    or_prior,
    smoothed,
)
from sqlenc.options import FLAG, POSITIVE, integer, number, one_of, one_or_more, option
from sqlenc.sql import Expr


class _Mean(Supervised):
    """`center=True` takes the overall mean off."""

    stem = "target"
    clamps_noise = False

    center: bool = option(False, FLAG)

    @property
    def feature_names(self) -> Sequence[str]:
        return [self.stem]

    def estimate(self, x: FormulaInputs) -> Expr:
        raise NotImplementedError

    def formula(self, x: FormulaInputs) -> Features:
        value = self.estimate(x)
        return {self.stem: value - x.prior if self.center else x.unshifted(value)}


class Target(_Mean):
    """`(s + m*p) / (n + m)`: the level's mean target, with `m` imaginary rows at the prior `p`.

    `smoothing` is `m`; "auto" picks the one with the least leave-one-out squared error.
    `parent` takes `p` from a coarser key's own estimate; a list climbs from nearest to coarsest.
    Levels with fewer than `min_samples` rows get the prior, as unseen levels do.

    `center` takes the prior off, so that an unseen level is 0. `columns` are the keys, and
    `options` those of SupervisedOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "a", "a", "b"], "sold": [1, 1, 0, 0]})
    >>> model = se.Plan([se.Target("shop", smoothing=2)], target="sold").fit(rows)
    >>> model.transform(rows[2:], training=False, keep=[]).round(3).values.tolist()
    [[0.6], [0.333]]
    """

    tag = "target"

    smoothing: str | float = option("auto", number(0) | one_of("auto"))
    parent: tuple[Key, ...] | None = option(None, one_or_more(KEY))
    min_samples: float = option(0, number(0))

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            center: bool = False,
            smoothing: float | Literal["auto"] = "auto",
            parent: KeyLike | Sequence[KeyLike] | None = None,
            min_samples: float = 0,
            **options: Unpack[SupervisedOptions],
        ) -> None: ...

    def faults(self) -> Iterator[str]:
        yield from super().faults()
        if self.parent:
            yield from self._pooling_faults("parent=")
        for key in self.columns if self.parent else ():
            parts = [part for each in (key, *(self.parent or ())) for part in each.parts]
            if len(set(parts)) < len(parts):
                yield f"parent= repeats a column of {key!r}; name only the coarser columns."

    @property
    def keys(self) -> tuple[Key, ...]:
        return (*self.columns, *(self.parent or ()))

    def groupings(self, key: Key) -> tuple[Key, ...]:
        """Each level is taken within its parents, so two towns of one name stay apart."""
        path = [*reversed(self.parent or ()), key]
        return (*(Cross(path[:length]) for length in range(len(path), 1, -1)), path[0])

    @property
    def leaves_rows_out(self) -> bool:
        return self.smoothing == "auto"

    def constants(self, sample: FittedSums) -> Constants:
        given = self.smoothing
        if not isinstance(given, str):
            return {self._smoothing_name(depth): given for depth in range(len(sample.levels))}
        chosen = {}
        prior: Array | float = sample.prior
        for depth, level in reversed(list(enumerate(sample.levels))):
            rows = (LeftOut.by_weight if sample.has_row_weights else LeftOut.by_size)(level, prior)
            m = chosen[self._smoothing_name(depth)] = rows.best_smoothing()
            if depth:
                prior = ((level.s + m * prior) / (level.n + m))[sample.parents(depth - 1)]
        return dict(reversed(chosen.items()))

    @staticmethod
    def _smoothing_name(depth: int) -> str:
        return f"parent_{depth}_smoothing" if depth else "smoothing"

    def estimate(self, x: FormulaInputs) -> Expr:
        value = x.prior
        for depth, level in reversed(list(enumerate(x.levels))):
            m = x.constants[self._smoothing_name(depth)]
            enough = x.reaches(level.n, self.min_samples) if self.min_samples else level.n > 0
            if self.parent and m:
                # The same value, with the parent's named once. Serving SQL writes that out, and
                # would otherwise double with each parent.
                s, m, n = (
                    sql.case((enough, own), otherwise=other)
                    for own, other in (
                        (level.s, 0),
                        (sql.double(m), 1),
                        (level.n + sql.literal(m), 1),
                    )
                )
                value = sql.divide(s + value * m, n)
            else:
                value = sql.case((enough, smoothed(level.s, level.n, value, m)), otherwise=value)
            if depth:
                value = x.let("parent_mean", value)
        return value


class MEstimate(Target):
    """Target with a fixed smoothing `m`.

    `center`, `parent` and `min_samples` are as in Target. `columns` are the keys, and `options`
    those of SupervisedOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "a", "a", "b"], "sold": [1, 1, 0, 0]})
    >>> model = se.Plan([se.MEstimate("shop", m=1)], target="sold").fit(rows)
    >>> model.transform(rows[2:], training=False, keep=[]).round(3).values.tolist()
    [[0.625], [0.25]]
    """

    tag = "m_estimate"
    stem = "m_estimate"

    m: float = option(1, number(0))

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            center: bool = False,
            parent: KeyLike | Sequence[KeyLike] | None = None,
            min_samples: float = 0,
            m: float = 1,
            **options: Unpack[SupervisedOptions],
        ) -> None: ...

    @property
    def smoothing(self) -> float:  # type: ignore[override]
        return self.m


class LeaveOneOut(Target):
    """The level's plain mean, trained under OtherRows, which adds noise unless `noise=0`.

    `center`, `parent` and `min_samples` are as in Target. `columns` are the keys, and `options`
    those of SupervisedOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "a", "a", "b"], "sold": [1, 1, 0, 0]})
    >>> model = se.Plan([se.LeaveOneOut("shop")], target="sold").fit(rows)
    >>> model.transform(rows[2:], training=False, keep=[]).round(3).values.tolist()
    [[0.667], [0.0]]
    """

    tag = "leave_one_out"
    stem = "loo"
    preset_scheme = "other_rows"
    smoothing = 0

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            center: bool = False,
            parent: KeyLike | Sequence[KeyLike] | None = None,
            min_samples: float = 0,
            **options: Unpack[SupervisedOptions],
        ) -> None: ...


class CatBoost(Target):
    """Target with a fixed smoothing `a`, trained under Ordered.

    `center`, `parent` and `min_samples` are as in Target. `columns` are the keys, and `options`
    those of SupervisedOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "a", "a", "b"], "sold": [1, 1, 0, 0]})
    >>> model = se.Plan([se.CatBoost("shop", a=1)], target="sold").fit(rows)
    >>> model.transform(rows[2:], training=False, keep=[]).round(3).values.tolist()
    [[0.625], [0.25]]
    """

    tag = "cat_boost"
    stem = "catboost"
    preset_scheme = "ordered"

    a: float = option(1, number(0))

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            center: bool = False,
            parent: KeyLike | Sequence[KeyLike] | None = None,
            min_samples: float = 0,
            a: float = 1,
            **options: Unpack[SupervisedOptions],
        ) -> None: ...

    @property
    def smoothing(self) -> float:  # type: ignore[override]
        return self.a


class TargetGroups(Target):
    """The Target value, cut into `groups` of about equal rows, as one indicator for each.

    Levels with the same value stay together, so the last groups may be empty.

    `smoothing`, `parent` and `min_samples` are as in Target. `columns` are the keys, and `options`
    those of SupervisedOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "a", "a", "b"], "sold": [1, 1, 0, 0]})
    >>> model = se.Plan([se.TargetGroups("shop", groups=2)], target="sold").fit(rows)
    >>> model.feature_names
    ['shop_group_0', 'shop_group_1']
    """

    tag = "target_groups"
    reads_own_values = True
    center = False

    groups: int = option(8, integer(2, 256))

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            smoothing: float | Literal["auto"] = "auto",
            parent: KeyLike | Sequence[KeyLike] | None = None,
            min_samples: float = 0,
            groups: int = 8,
            **options: Unpack[SupervisedOptions],
        ) -> None: ...

    @property
    def feature_names(self) -> Sequence[str]:
        return [f"group_{at}" for at in range(self.groups)]

    def refine(self, sample: FittedSums, values: Mapping[str, Array]) -> Constants:
        used = sample.levels[0].n > 0
        order = np.argsort(values[self.stem][used], kind="stable")
        value, reach = values[self.stem][used][order], np.cumsum(sample.levels[0].n[used][order])
        gaps = np.flatnonzero(np.diff(value) > 1e-9 * np.ptp(value)) if len(value) else order
        if not len(gaps):
            return {"thresholds": []}
        wanted = reach[-1] * (np.arange(1, self.groups) / self.groups - 1e-9)
        cuts = gaps[np.unique(np.searchsorted((reach[gaps][:-1] + reach[gaps][1:]) / 2, wanted))]
        # Not halfway: a mean of a few rows can land exactly there, and round either way.
        return {"thresholds": (value[cuts] + (value[cuts + 1] - value[cuts]) * 0.5**1.01).tolist()}

    def finish(self, values: Features, constants: Constants, let: Let) -> Features:
        value = let("mean_y", values[self.stem])
        edges = [sql.literal(edge) for edge in constants["thresholds"]]
        features = {}
        for at, name in enumerate(self.feature_names):
            bounds: list[Expr] = [value >= edge for edge in edges[max(at - 1, 0) : at]]
            bounds += [value < edge for edge in edges[at : at + 1]]
            inside = [(sql.all_of(bounds or [sql.not_null(value)]), 1)] if at <= len(edges) else []
            features[name] = sql.case(*inside, (sql.not_null(value), 0))
        return features


class SigmoidTarget(_Mean):
    """`w*s/n + (1-w)*p` with `w = 1/(1 + exp(-(n - midpoint)/width))`, after Micci-Barreca.

    `midpoint` is the size at which a level weighs half, and `width` how slowly that changes.
    `center` takes the prior off, so that an unseen level is 0. `columns` are the keys, and
    `options` those of SupervisedOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "a", "a", "b"], "sold": [1, 1, 0, 0]})
    >>> model = se.Plan([se.SigmoidTarget("shop", midpoint=1, width=1)], target="sold").fit(rows)
    >>> model.transform(rows[2:], training=False, keep=[]).round(3).values.tolist()
    [[0.647], [0.25]]
    """

    tag = "sigmoid_target"
    stem = "sigmoid"

    midpoint: float = option(20, number())
    width: float = option(10, POSITIVE)

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            center: bool = False,
            midpoint: float = 20,
            width: float = 10,
            **options: Unpack[SupervisedOptions],
        ) -> None: ...

    def estimate(self, x: FormulaInputs) -> Expr:
        level = x.level
        trust = x.let(
            "trust", sql.logistic(sql.divide(level.n - sql.literal(self.midpoint), self.width))
        )
        return or_prior(level, trust * sql.ratio(level.s, level.n) + (1 - trust) * x.prior, x.prior)


class BetaTarget(_Mean):
    """The mean, with small levels filled up to `min_samples` rows at the prior.

    `center` takes the prior off, so that an unseen level is 0. `columns` are the keys, and
    `options` those of SupervisedOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "a", "a", "b"], "sold": [1, 1, 0, 0]})
    >>> model = se.Plan([se.BetaTarget("shop", min_samples=4)], target="sold").fit(rows)
    >>> model.transform(rows[2:], training=False, keep=[]).round(3).values.tolist()
    [[0.625], [0.375]]
    """

    tag = "beta_target"
    stem = "beta"

    min_samples: float = option(10, number(0))

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            center: bool = False,
            min_samples: float = 10,
            **options: Unpack[SupervisedOptions],
        ) -> None: ...

    def estimate(self, x: FormulaInputs) -> Expr:
        level = x.level
        missing = sql.greatest(sql.literal(self.min_samples) - level.n, 0)
        return or_prior(level, smoothed(level.s, level.n, x.prior, missing), x.prior)


class JamesStein(_Mean):
    """`(1-B)*s/n + B*p` with `B = (within/n) / (within/n + between)`, from the two variances.

    `shrinkage` fixes `B` instead.

    `center` takes the prior off, so that an unseen level is 0. `columns` are the keys, and
    `options` those of SupervisedOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "a", "a", "b"], "sold": [1, 1, 0, 0]})
    >>> model = se.Plan([se.JamesStein("shop", shrinkage=0.5)], target="sold").fit(rows)
    >>> model.transform(rows[2:], training=False, keep=[]).round(3).values.tolist()
    [[0.583], [0.25]]
    """

    tag = "james_stein"
    stem = "james_stein"

    shrinkage: float | None = option(None, number(0, 1))

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            center: bool = False,
            shrinkage: float | None = None,
            **options: Unpack[SupervisedOptions],
        ) -> None: ...

    def constants(self, sample: FittedSums) -> Constants:
        if self.shrinkage is not None:
            return {"shrinkage": self.shrinkage}
        within, between = variance_components(BySize.of(sample.levels[0], sample.prior))
        return {"within": within, "between": between}

    def estimate(self, x: FormulaInputs) -> Expr:
        level = x.level
        if self.shrinkage is not None:
            kept, shrunk = sql.literal(1 - self.shrinkage), sql.literal(self.shrinkage)
            value: Expr = sql.ratio(level.s, level.n) * kept + x.prior * shrunk
        elif x.constants["between"] > 0:
            value = smoothed(
                level.s, level.n, x.prior, x.constants["within"] / x.constants["between"]
            )
        else:
            return x.prior
        return or_prior(level, value, x.prior)
