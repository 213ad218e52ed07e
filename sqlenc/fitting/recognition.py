"""Checks that the rows to train on are the fitted rows.

Training features are counted from the rows passed, so a validation set passed by mistake would be
encoded from its own targets.
"""

import numpy as np
import pyarrow as pa

from sqlenc.backends.rows import Rows
from sqlenc.columns.keys import Words
from sqlenc.columns.types import MARKERS
from sqlenc.errors import DataError, brief
from sqlenc.fitting import id_sample, tables
from sqlenc.state.fitted import Fitted, RowSummary
from sqlenc.state.layout import ALL_ROWS, Grouping
from sqlenc.stats.measures import WEIGHT, N

_TELLING_LEVELS = 20


def _telling_table(fitted: Fitted) -> Grouping:
    """A table that other rows would hardly match, and that is quick to count."""
    held = [g for g in fitted.stats if g not in fitted.in_warehouse]
    held = [g for g in held if not any(isinstance(part, Words) for part in g.parts)]
    held = [g for g in held if N in fitted.layout.measures[g]] or held or [ALL_ROWS]
    held.sort(key=lambda grouping: len(fitted.sums[grouping]))
    return next((g for g in held if len(fitted.sums[g]) >= _TELLING_LEVELS), held[-1])


def _has_same_sums(fitted: Fitted, data: Rows, row_summary: RowSummary) -> bool:
    layout, clocks, grouping = fitted.layout, fitted.clocks, _telling_table(fitted)
    recounted = tables.count_one(layout, data, row_summary.bounds, clocks, grouping)
    old, new = (
        _without_faded(tables.served(layout, grouping, clocks, table))
        for table in (fitted.ledgers.get(grouping, fitted.stats[grouping]), recounted)
    )
    keys = layout.aliases(grouping.parts)
    if len(old) != len(new) or not old.select(keys).equals(new.select(keys)):
        return False
    names = [m.name for m in layout.served_measures(grouping) if m.is_sum]
    pairs = ((old[name].to_numpy(), new[name].to_numpy()) for name in names)
    return all(np.allclose(a, b, 1e-7, 1e-9 * np.abs(a).max(initial=0)) for a, b in pairs)


def _without_faded(stats: pa.Table) -> pa.Table:
    return stats.filter(pa.array(stats[WEIGHT.name].to_numpy() > 1e-20))


def _difference(fitted: Fitted, data: Rows, row_summary: RowSummary) -> str | None:
    given, expected = row_summary.bounds.rows, fitted.row_summary.bounds.rows
    if given != expected:
        return f"there are {given:,} and the model was fitted on {expected:,}"
    label = fitted.layout.label
    lost = [name for name in label.classes if name in MARKERS] if label else []
    if lost and row_summary.unlabelled > fitted.row_summary.unlabelled:
        return f"the class {brief(lost[0])} seems to have been read as a missing target"
    sample = fitted.id_sample()
    if sample is not None and fitted.has_whole_sample and id_sample.is_telling(sample):
        return id_sample.difference(sample, id_sample.lowest(fitted.layout, data, given))
    if row_summary.spans != fitted.row_summary.spans or not _has_same_sums(
        fitted, data, row_summary
    ):
        return "their keys, targets or times are not those of the fitted rows"
    return None


def check_are_fitted_rows(fitted: Fitted, data: Rows, row_summary: RowSummary, remedy: str) -> None:
    if difference := _difference(fitted, data, row_summary):
        raise DataError(
            f"Training features are counted from the rows passed, but {difference}. {remedy}"
        )
