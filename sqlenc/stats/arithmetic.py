"""Arithmetic on tables of stats in memory."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sqlenc.stats.measures import AGE, FIRST, GREATEST, LEAST, Measure

_MERGES = {measure.name: measure.merge for measure in (FIRST, LEAST, GREATEST, AGE)}


def _runs(key: pa.ChunkedArray) -> NDArray[np.intp] | None:
    """Where each level starts, if they are in order as a ledger's are. That saves hashing them."""
    named = key[: len(key) - key.null_count]
    if len(named) < 2 or named.null_count:
        return None
    starts = np.append(0, np.flatnonzero(pc.not_equal(named[:-1], named[1:])) + 1)
    levels = named.take(starts)
    if not pc.all(pc.less(levels[:-1], levels[1:])).as_py():
        return None
    return np.append(starts, len(named)) if key.null_count else starts


def summed_by(table: pa.Table, keys: Sequence[str]) -> pa.Table:
    """One sorted row for each key. On a single thread the sums are repeatable."""
    merges = [(name, _MERGES.get(name, "sum")) for name in table.column_names if name not in keys]
    is_sum = all(how == "sum" and not table[name].null_count for name, how in merges)
    if is_sum and len(keys) == 1 and (starts := _runs(table[keys[0]])) is not None:
        runs = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(table)))
        sums = {name: np.bincount(runs, table[name]) for name, _ in merges}
        return _with(table, {keys[0]: table[keys[0]].take(starts), **sums})
    zero_if_empty = pc.ScalarAggregateOptions(min_count=0)
    merged = table.group_by(keys, use_threads=False).aggregate(
        [(name, how, zero_if_empty) for name, how in merges]
    )
    merged = merged.rename_columns({f"{name}_{how}": name for name, how in merges})
    return (merged.sort_by([(key, "ascending") for key in keys]) if keys else merged).select(
        table.column_names
    )


def _with(table: pa.Table, changes: Mapping[str, object]) -> pa.Table:
    return pa.table({name: changes.get(name, table[name]) for name in table.column_names})


def rescaled(table: pa.Table, measures: Sequence[Measure], factor: float) -> pa.Table:
    """The sums that the rows would give with each weight times `factor`."""
    sums = (measure for measure in measures if measure.is_sum)
    return _with(table, {m.name: table[m.name].to_numpy() * factor**m.weight_power for m in sums})


def reshifted(table: pa.Table, measures: Sequence[Measure], gap: float) -> pa.Table:
    """The sums of powers of `y + gap`, from those of `y`, by the binomial theorem."""
    moved = {
        measure.name: sum(
            math.comb(measure.exponent, lower)
            * gap ** (measure.exponent - lower)
            * table[replace(measure, argument=lower).name].to_numpy()
            for lower in range(measure.exponent + 1)
        )
        for measure in measures
        if measure.exponent
    }
    ends = {m.name: pc.add(table[m.name], float(gap)) for m in measures if m in (LEAST, GREATEST)}
    return _with(table, moved | ends)


def renumbered(table: pa.Table, rows_before: int) -> pa.Table:
    if FIRST.name not in table.column_names:
        return table
    return _with(table, {FIRST.name: table[FIRST.name].to_numpy() + rows_before})
