"""Counts a frame's stats by code, where that is sure to give the very bits that SQL would."""

import functools
from collections.abc import Iterable, Sequence

import pyarrow as pa

from sqlenc.backends.dictionaries import crossed
from sqlenc.backends.inputs import Input
from sqlenc.backends.sorting import level_order
from sqlenc.backends.threads import side_by_side
from sqlenc.columns.keys import Words
from sqlenc.compiler.counting import aggregator
from sqlenc.fitting.level_codes import part_codes
from sqlenc.fitting.terms import Sums, Terms, by_code
from sqlenc.state.layout import Grouping, Layout
from sqlenc.stats.bounds import Bounds


def count(
    layout: Layout, rows: Input, bounds: Bounds, groupings: Iterable[Grouping]
) -> dict[Grouping, pa.Table]:
    """Those of the groupings whose stats are all sums of whole numbers."""
    adders = {of: aggregator(rows.query(), layout, "", bounds, of) for of in (None, *layout.others)}
    chosen = [
        grouping
        for grouping in groupings
        if (adder := adders[grouping.of]).unit == 1
        and all(m.is_sum and adder.is_whole(m) for m in layout.measures[grouping])
        and not any(isinstance(part, Words) for part in grouping.parts)
    ]
    terms = {
        of: Terms(layout, rows, bounds, (*layout.measures[g] for g in chosen if g.of == of), of)
        for of in {grouping.of for grouping in chosen}
    }
    if rows.is_large:  # the slowest first, so that the threads end together
        chosen.sort(key=lambda own: -sum(rows.variety(n) for p in own.parts for n in p.columns))
    jobs = [functools.partial(_count, layout, rows, terms[own.of], own) for own in chosen]
    return dict(zip(chosen, side_by_side(jobs, rows=bounds.rows), strict=True))


def _count(layout: Layout, rows: Input, terms: Terms, grouping: Grouping) -> pa.Table:
    parts = [part_codes(layout, rows, part) for part in grouping.parts]
    measures = layout.measures[grouping]
    if len(parts) == 1:  # sorting the levels once they are counted saves a pass over the rows
        (codes, levels), order = crossed(parts), level_order(parts[0].values)
    elif parts:
        (codes, levels), order = crossed([part.ranked for part in parts]), None
    else:
        return _table(layout, grouping, [], terms.added(measures, terms.totals))
    sums = terms.added(measures, functools.partial(by_code, codes, len(levels[0])))
    table = _table(layout, grouping, levels, sums)
    return table if order is None else table.take(order)


def _table(layout: Layout, grouping: Grouping, levels: Sequence[pa.Array], sums: Sums) -> pa.Table:
    return pa.table([*levels, *sums.values()], names=layout.schema(grouping).names)
