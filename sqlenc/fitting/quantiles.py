"""Quantiles by code, for rows without weights."""

from collections.abc import Iterable, Sequence

import numpy as np

from sqlenc.backends.dictionaries import Codes
from sqlenc.backends.sorting import sorted_codes
from sqlenc.backends.vectors import Mask
from sqlenc.fitting.exact_sums import Array, Sums
from sqlenc.stats.measures import Measure


class Quantiles:
    """One sort of the targets serves all keys. NaN stands for NULL, in targets and in results."""

    def __init__(self, targets: Array) -> None:
        self._targets, self._order = targets, np.argsort(targets)

    def by_code(
        self,
        codes: Codes,
        levels: int,
        measures: Sequence[Measure],
        seen: Iterable[Mask | None],
    ) -> Sums:
        """For each level, among each set of `seen` rows in turn. None is all rows."""
        order, codes = sorted_codes(codes, self._order)
        targets, found = self._targets.take(order), {own: list[Array]() for own in measures}
        is_known = ~np.isnan(targets)
        for mask in seen:
            rows = np.flatnonzero(is_known if mask is None else is_known & mask.take(order))
            sizes = np.bincount(codes.take(rows), minlength=levels)
            values = np.append(targets.take(rows), np.nan)
            firsts = np.where(sizes, np.cumsum(sizes) - sizes, len(rows))
            for measure, each in found.items():
                each.append(_quantile(measure.argument, values, firsts, np.maximum(sizes - 1, 0)))
        return {measure: np.concatenate(each) for measure, each in found.items()}


def _quantile(q: float, values: Array, firsts: Codes, last: Codes) -> Array:
    """As `Aggregator` has it, to the bit: the mean over a unit that covers one value or two."""
    start = last * float(q)
    rank, end = start.astype(np.intp), start + 1
    low, high = values.take(firsts + rank), values.take(firsts + np.minimum(rank + 1, last))
    cut = np.where(low == high, end, rank + 1)
    before, after = cut - start, end - cut
    return np.asarray((0.0 + low * before + high * after) / (before + after))
