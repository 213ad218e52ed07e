"""Counts a frame's stats by code, where that is sure to give the very bits that SQL would."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa

from sqlenc.backends.dictionaries import crossed
from sqlenc.backends.inputs import Input
from sqlenc.columns.keys import Words
from sqlenc.compiler.counting import aggregator
from sqlenc.fitting.level_codes import part_codes
from sqlenc.fitting.terms import Terms, by_code
from sqlenc.state.layout import Grouping, Layout
from sqlenc.stats.bounds import Bounds


def jobs(
    layout: Layout, rows: Input, bounds: Bounds, groupings: Iterable[Grouping]
) -> dict[Grouping, Callable[[], pa.Table]]:
    """For those of the groupings whose stats are all sums of whole numbers."""
    adder = aggregator(rows.query(), layout, "", bounds)
    chosen = [
        grouping
        for grouping in groupings
        if adder.unit == 1
        and all(m.is_sum and adder.is_whole(m) for m in layout.measures[grouping])
        and not any(isinstance(part, Words) for part in grouping.parts)
    ]
    if not chosen:
        return {}
    terms = Terms(layout, rows, bounds, (m for own in chosen for m in layout.measures[own]))
    return {own: functools.partial(_count, layout, rows, terms, own) for own in chosen}


def _count(layout: Layout, rows: Input, terms: Terms, grouping: Grouping) -> pa.Table:
    parts = [part_codes(layout, rows, part) for part in grouping.parts]
    codes, levels = crossed(parts) if parts else (np.zeros(len(rows.frame or ()), np.intp), [])
    add = functools.partial(by_code, codes, len(levels[0]) if parts else 1)
    sums, keys = terms.added(layout.measures[grouping], add), layout.aliases(grouping.parts)
    table = pa.table([*levels, *sums.values()], names=layout.schema(grouping).names)
    return table.sort_by([(key, "ascending") for key in keys]) if keys else table
