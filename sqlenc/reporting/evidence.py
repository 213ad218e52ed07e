"""What levels tell about a binary target: weights of evidence, and information values."""

import numpy as np
import pyarrow as pa

from sqlenc.columns.keys import Key
from sqlenc.encoders.statistic import Array
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import Grouping
from sqlenc.stats.measures import N, S


def review(sums: pa.Table, *, is_binary: bool) -> dict[str, Array]:
    """Each level's share of the rows, and as far as the sums allow its rate, WOE and IV.

    They are not smoothed, so a level of one class has neither WOE nor IV.
    """
    rows = sums["rows"].to_numpy()
    found = {"share": rows / (rows.sum() or 1)}
    if "s" not in sums.column_names:
        return found
    n, s = sums["n"].to_numpy(), sums["s"].to_numpy()
    with np.errstate(divide="ignore", invalid="ignore"):
        found["rate" if is_binary else "mean"] = s / n
        if is_binary:
            yes, no = s / s.sum(), (n - s) / (n - s).sum()
            found["woe"] = np.where((yes > 0) & (no > 0), np.log(yes / no), np.nan)
            found["iv"] = (yes - no) * found["woe"]
    return found


def information_values(n: Array, s: Array) -> tuple[float, float]:
    """As fitted, and with each row left out of its own level. Levels are smoothed as WOE's are.

    The information value is the mean WOE of the positive rows less that of the negative ones. With
    its own row in it, a level's WOE leans towards that row's class, so many small levels of pure
    noise get a high value. Without the row, noise gets about 0.
    """
    if not 0 < s.sum() < n.sum():
        return 0.0, 0.0
    prior, negatives = s.sum() / n.sum(), n - s

    def woe(yes: Array, no: Array) -> Array:
        return np.log((np.maximum(yes, 0) / prior + 2) / (np.maximum(no, 0) / (1 - prior) + 2))

    def value(own: int) -> float:
        of_positives = s @ woe(s - own, negatives) / s.sum()
        return float(of_positives - negatives @ woe(s, negatives - own) / negatives.sum())

    return value(0), value(1)


def ranking(fitted: Fitted) -> pa.Table:
    """The keys that have sums of the plan's binary target, the most telling first."""
    label, chosen = fitted.layout.label, dict[Key, Grouping]()
    for group in fitted.layout.statistics if label and label.task == "binary" else ():
        if group.encoder.uses_target and group.of is None and group.stores_levels:
            chosen.setdefault(group.key, group.groupings[0])
    rows = []
    for key, grouping in chosen.items():
        stats = fitted.stats[grouping]
        values = information_values(stats[N.name].to_numpy(), stats[S.name].to_numpy())
        rows.append(dict(zip(_RANKING.names, (key.name, len(stats), *values), strict=True)))
    return pa.Table.from_pylist(rows, _RANKING).sort_by([("cross_validated", "descending")])


_RANKING = pa.schema(
    {"key": pa.string(), "levels": pa.int64(), "iv": pa.float64(), "cross_validated": pa.float64()}
)
