"""Estimates of the scalars that formulas use, from the stats alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sqlenc.encoders.statistic import Array
from sqlenc.stats.measures import Sums

SMOOTHINGS = np.round(2.0 ** (np.arange(-2, 29) / 2), 2)
LEAST_SHRINKAGE, MOST_SHRINKAGE = 1e-6, 1e9


@dataclass(frozen=True)
class BySize:
    """Levels of equal size, added together: the estimates here need no more than this."""

    n: Array
    levels: Array
    sums: Array
    """Of each level's target sum, with targets centred."""
    squared_sums: Array
    squares: Array

    @classmethod
    def of(cls, level: Sums[Array], centre: Array | float) -> BySize:
        n, sums = level.n, level.s - level.n * centre
        squares = level.power(2) - centre * (level.s + sums)
        if np.array_equal(n, whole := n.astype(np.intp)) and whole.max(initial=0) < 2**22:
            sizes, size = np.arange(whole.max(initial=0) + 1.0), whole
        else:
            sizes, size = np.unique(n, return_inverse=True)
        levels = np.bincount(size, minlength=len(sizes))
        used = (levels > 0) & (sizes > 0)
        added = (
            np.bincount(size, term, len(sizes))[used].astype(float)
            for term in (sums, sums**2, squares)
        )
        return cls(sizes[used], levels[used].astype(float), *added)

    @property
    def rows(self) -> float:
        return float(np.sum(self.n * self.levels))

    @property
    def within(self) -> float:
        """The sum of squares around each level's own mean."""
        return max(float(np.sum(self.squares - self.squared_sums / self.n)), 0.0)


@dataclass(frozen=True)
class LeftOut:
    """Sets of rows that have the same weight `w` and are in levels of the same size `n`.

    Take a row with the centred target y, in a level whose targets add up to S. Without that row,
    smoothing m predicts (S - w*y) / (n - w + m), which misses y by ((n + m)*y - S) / (n - w + m).
    The weighted squares of these misses add up from the three sums below.
    """

    n: Array
    w: Array
    yy: Array
    """The sum of w*y*y."""
    ys: Array
    """The sum of w*y*S."""
    ss: Array
    """The sum of w*S*S."""

    @classmethod
    def by_size(cls, level: Sums[Array], centre: Array | float) -> LeftOut:
        """For rows that all weigh 1. A level that is lighter than that is left out whole."""
        by = BySize.of(level, centre)
        return cls(by.n, np.minimum(by.n, 1), by.squares, by.squared_sums, by.n * by.squared_sums)

    @classmethod
    def by_weight(cls, level: Sums[Array], centre: Array | float) -> LeftOut:
        """For uneven rows, of which only sums are stored.

        Two-point Gauss quadrature: the first four moments of a level's weights give a light and a
        heavy weight, and the rows are split between them. That is exact for a level with up to
        two different weights, such as one for each class, and close for the others.
        """
        used = level.n > 1e-30
        shift = np.broadcast_to(centre, used.shape)[used]

        def centred(weight_power: int) -> Array:
            n, s, squares = (level.power(power, weight_power)[used] for power in range(3))
            return np.array([n, s - n * shift, squares - shift * (2 * s - n * shift)])

        whole, reweighted = centred(1), centred(2)
        n, total = whole[0], whole[1]
        mean, second, third = (level.power(0, power)[used] / n for power in (2, 3, 4))
        is_uneven = second - mean**2 > 1e-7 * mean**2
        variance = np.where(is_uneven, second - mean**2, 1)
        lean = (third - 3 * mean * second + 2 * mean**3) / (2 * variance)
        reach = np.sqrt(lean**2 + variance)
        light_w, heavy_w = mean + is_uneven * (lean - reach), mean + is_uneven * (lean + reach)
        heavy = is_uneven * (reweighted - light_w * whole) / (2 * reach)
        weight, sums, squares = np.hstack([whole - heavy, heavy[:, is_uneven]])
        n, total = np.append(n, n[is_uneven]), np.append(total, total[is_uneven])
        w = np.clip(np.append(light_w, heavy_w[is_uneven]), 0, n)
        return cls(n, w, squares, sums * total, weight * total**2)

    def _error(self, m: float) -> float:
        size = self.n + m
        misses = size * (size * self.yy - 2 * self.ys) + self.ss
        return float(np.sum(misses / (size - self.w) ** 2))

    def best_smoothing(self) -> float:
        """The smoothing with the least leave-one-out squared error; on a tie, the largest."""
        errors = np.array([self._error(m) for m in SMOOTHINGS])
        return float(SMOOTHINGS[errors <= errors.min() + abs(errors.min()) * 1e-11][-1])


def variance_components(by: BySize) -> tuple[float, float]:
    """The variances within and between levels, by the one-way analysis of variance."""
    rows, levels = by.rows, float(by.levels.sum())
    if levels < 2 or rows <= levels:
        return float(by.squares.sum()) / max(rows, 1), 0.0
    within = by.within / (rows - levels)
    between = float(np.sum(by.squared_sums / by.n)) / (levels - 1)
    typical_size = (rows - float(np.sum(by.levels * by.n**2)) / rows) / (levels - 1)
    return within, max((between - within) / typical_size, 0.0)


def _root(function: Callable[[float], float], low: float, high: float) -> float:
    """Where a function that starts negative reaches zero, bisecting on a log scale."""
    for _ in range(50):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if function(middle) < 0 else (low, middle)
    return high


def gaussian_intercepts(by: BySize) -> tuple[float, float]:
    """By REML: the fixed intercept less the mean, and the ratio of the two variances."""
    rows = by.rows
    if by.levels.sum() < 2 or rows <= by.levels.sum():
        return 0.0, MOST_SHRINKAGE

    def intercept(m: float) -> float:
        return float(np.sum(by.sums / (by.n + m)) / np.sum(by.levels * by.n / (by.n + m)))

    def slope(m: float) -> float:
        """Of the restricted log likelihood in the variance between levels, up to a factor."""
        mu, kept = intercept(m), m / (by.n + m)
        deviations = by.squared_sums - 2 * mu * by.n * by.sums + by.levels * (mu * by.n) ** 2
        residual = by.within + np.sum(kept * deviations / by.n)
        precision = by.n * kept
        total = np.sum(by.levels * precision)
        explained = (rows - 1) * np.sum(kept**2 * deviations)
        return float(explained - residual * (total - np.sum(by.levels * precision**2) / total))

    m = _root(slope, LEAST_SHRINKAGE, MOST_SHRINKAGE)
    return intercept(m), m


def logistic_intercepts(level: Sums[Array], prior: float) -> tuple[float, float]:
    """By penalized quasi-likelihood: the fixed intercept less the prior's logit, and the variance.

    The Laplace likelihood can run off to a huge variance when most levels have one row;
    this errs towards shrinking instead.
    """
    pairs, levels = np.unique((level.n + 1j * level.s)[level.n > 0], return_counts=True)
    n, s = pairs.real, pairs.imag
    if levels.sum() < 2 or not 0 < prior < 1:
        return 0.0, 1 / MOST_SHRINKAGE
    start = math.log(prior / (1 - prior))
    mu, effects = start, np.zeros(len(n))

    def slope(precision: float) -> float:
        nonlocal mu, effects
        for _ in range(100):  # Newton's method on the intercept and the effects together
            p = 1 / (1 + np.exp(-(mu + effects)))
            weight, residual = n * p * (1 - p), s - n * p
            score, curvature = residual - precision * effects, weight + precision
            kept = levels * weight / curvature
            move = (np.sum(levels * residual) - np.sum(kept * score)) / (precision * np.sum(kept))
            moves = (score - weight * move) / curvature
            mu, effects = mu + np.clip(move, -1, 1), effects + np.clip(moves, -1, 1)
            if max(abs(move), np.abs(moves).max()) < 1e-11:
                break
        return float(precision * np.sum(levels * effects**2) - np.sum(kept))

    precision = _root(slope, 0.1, MOST_SHRINKAGE)
    return float(mu - start), 1 / precision
