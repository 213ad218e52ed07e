"""Joins fine ranges into the few that tell most about a target, by dynamic programming.

The best partition that ends with some range is that range, after the best partition that ends
where it starts. Under a trend, only those count whose last range has a lower mean, or a higher.
"""

import numpy as np

from sqlenc.encoders.statistic import Array

_SIGNS: dict[str | None, list[float]] = {"up": [1], "down": [-1], "auto": [1, -1], None: [np.nan]}


def _information(n: Array, s: Array, all_n: float, all_s: float) -> Array:
    """A class that a range lacks counts as half a row, or its value would be infinite."""
    yes, no = (np.where(own > 1e-9, own, 0.5) for own in (s, n - s))
    yes, no = yes / all_s, no / (all_n - all_s)
    return np.asarray((yes - no) * np.log(yes / no))


def _search(gains: Array, means: Array, most: int) -> tuple[float, list[int]]:
    """The best total gain, and its cuts. Entry (i, j) is of the range from cut i to cut j.

    Each range must have a greater mean than the one before, unless the means are NaN.
    """
    size = len(gains)
    order = np.argsort(means, axis=0, kind="stable")
    # How many of the ranges that end at a cut may come before each that starts there.
    lower = np.array([np.searchsorted(means[order[:, at], at], means[at]) for at in range(size)])
    lower[np.isnan(means)] = size
    layers = [np.where(np.arange(size)[:, None] == 0, gains, -np.inf)]
    for _ in range(most - 1):
        so_far = np.maximum.accumulate(np.take_along_axis(layers[-1], order, 0))
        so_far = np.vstack([np.full(size, -np.inf), so_far])
        layers.append(gains + so_far[lower, np.arange(size)[:, None]])
    totals = np.array([layer[:, -1].max() for layer in layers])
    # Of those that only rounding tells apart, the one with the fewest ranges.
    count = int(np.argmax(totals >= totals.max() - 1e-12 * abs(totals.max())))
    cuts, start, end = list[int](), int(layers[count][:, -1].argmax()), size - 1
    for layer in reversed(layers[:count]):
        cuts.insert(0, start)
        allowed = order[: lower[start, end], start]
        start, end = int(allowed[layer[allowed, start].argmax()]), start
    return float(totals[count]), cuts


def best_partition(
    sums: Array, most: int, least_rows: float, trend: str | None, *, is_binary: bool
) -> list[int]:
    """The fine ranges at which new ones start. `sums` has each one's rows, then its target sums.

    The gain is the information value for a binary target, and else the fall in squared error.
    """
    reach = np.vstack([np.zeros(sums.shape[1]), np.cumsum(sums, axis=0)])
    n, *each = np.moveaxis(reach[None] - reach[:, None], 2, 0)
    all_n, *totals = reach[-1]
    if not all_n or (is_binary and not 1e-9 < totals[0] < all_n - 1e-9):
        return []
    is_allowed = n >= max(least_rows * (1 - 1e-9), 1e-9)
    n = np.where(is_allowed, n, 1)
    if is_binary:
        gains = _information(n, np.where(is_allowed, each[0], 0), all_n, totals[0])
    else:
        gains = np.sum(
            [(s - n * total / all_n) ** 2 / n for s, total in zip(each, totals, strict=True)],
            axis=0,
        )
    if not is_allowed[0, -1]:
        return []
    gains, means = np.where(is_allowed, gains, -np.inf), each[0] / n
    signs = _SIGNS[trend]
    return max((_search(gains, means * sign, most) for sign in signs), key=lambda own: own[0])[1]
