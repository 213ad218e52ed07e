"""Arithmetic on tables of stats in memory."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from sqlenc.stats.measures import AGE, FIRST, GREATEST, LEAST, Measure

_MERGES = {measure.name: measure.merge for measure in (FIRST, LEAST, GREATEST, AGE)}


def summed_by(table: pa.Table, keys: Sequence[str]) -> pa.Table:
    """One sorted row for each key. On a single thread the sums are repeatable."""
    merges = [(name, _MERGES.get(name, "sum")) for name in table.column_names if name not in keys]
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
