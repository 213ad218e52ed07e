"""Counts a frame's sums by code, to the very bits that SQL would give."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sqlenc import sql
from sqlenc.backends.dictionaries import Codes, combinations, crossed, places_in
from sqlenc.backends.inputs import Input
from sqlenc.backends.memory import evaluate_rows
from sqlenc.backends.sorting import level_order, rising_order, sorted_codes
from sqlenc.backends.text_words import TEXT_TYPES
from sqlenc.backends.threads import side_by_side
from sqlenc.columns.keys import Words
from sqlenc.columns.local_source import POSITION
from sqlenc.compiler.ageing import merge_time_in_count
from sqlenc.compiler.counting import merged_moment
from sqlenc.fitting.level_codes import part_codes
from sqlenc.fitting.terms import Array, Sums, Term, Terms, by_code, rounded_once
from sqlenc.sql import Expr
from sqlenc.sql.dialects import DUCKDB
from sqlenc.sql.query import Query
from sqlenc.state.layout import Grouping, Layout
from sqlenc.stats.aggregator import Aggregator
from sqlenc.stats.bounds import Bounds
from sqlenc.stats.horizon import Clock
from sqlenc.stats.measures import Measure


def count(
    layout: Layout,
    rows: Input,
    bounds: Bounds,
    clocks: Mapping[str, Clock],
    groupings: Iterable[Grouping],
) -> dict[Grouping, pa.Table]:
    """Those of the groupings whose stats are all sums."""
    chosen = [
        grouping
        for grouping in groupings
        if all(measure.is_sum for measure in layout.measures[grouping])
        and not any(isinstance(part, Words) for part in grouping.parts)
        and not (grouping.horizon and grouping.horizon.known_at)
    ]
    terms = {
        of: Terms(layout, rows, bounds, (*layout.measures[g] for g in chosen if g.of == of), of)
        for of in {grouping.of for grouping in chosen}
    }

    @functools.cache
    def moments(column: str, until: float | None) -> NDArray[Any]:
        moment = layout.reader(rows.source(rows.query())).moment(column)
        return np.asarray(rows.read([merged_moment(moment, until)])[0])

    def job(own: Grouping) -> functools.partial[pa.Table]:
        times = None
        if layout.has_ledger(own, clocks):
            times = moments(layout.time_column(own), merge_time_in_count(layout, own, clocks))
        return functools.partial(_count, layout, rows, terms[own.of], own, times)

    if rows.is_large:  # the slowest first, so that the threads end together
        chosen.sort(key=lambda own: -sum(rows.variety(n) for p in own.parts for n in p.columns))
    return dict(zip(chosen, side_by_side([*map(job, chosen)], rows=bounds.rows), strict=True))


def _count(
    layout: Layout, rows: Input, terms: Terms, grouping: Grouping, times: NDArray[Any] | None
) -> pa.Table:
    parts = [part_codes(layout, rows, part) for part in grouping.parts]
    measures, names = (
        layout.measures[grouping],
        layout.schema(grouping, dated=times is not None).names,
    )
    if not parts and times is None:
        sums = terms.added(measures, terms.totals, rounded_once)
        return pa.table(_finished(terms.aggregator, measures, sums), names=names)
    order: Codes | None = None
    if len(parts) == 1:  # sorting the levels once they are counted saves a pass over the rows
        codes, order = parts[0].codes, level_order(parts[0].values)
        keys = [parts[0].values.take(order)]
    elif parts and times is None:
        codes, places = combinations(ranked := [part.ranked for part in parts])
        keys = [_packed(own.values, at) for own, at in zip(ranked, places, strict=True)]
    elif parts:
        codes, keys = crossed([part.ranked for part in parts])
    else:
        codes, keys = np.zeros(rows.count(), np.intp), []
    size = len(keys[0]) if keys else 1
    if times is not None:
        ranks = np.arange(size) if order is None else places_in(order)
        codes, levels, times = _by_time(codes, ranks, times)
        size, occurs = len(levels), np.zeros(len(levels), bool)
        occurs[codes] = True
        order = np.flatnonzero(occurs)
        keys = [*(key.take(levels.take(order)) for key in keys), pa.array(times.take(order))]

    def add(each: Sequence[Term]) -> list[Array]:
        return [own if order is None else own.take(order) for own in by_code(codes, size, each)]

    sums = terms.added(measures, add, rounded_once)
    return pa.table([*keys, *_finished(terms.aggregator, measures, sums)], names=names)


def _packed(values: pa.Array, places: Codes) -> pa.Array:
    """As PackedStats keeps them."""
    if values.type not in TEXT_TYPES:
        return values.take(places)
    narrow = places.astype(np.min_scalar_type(-len(values)))
    return pa.DictionaryArray.from_arrays(narrow, values.cast(pa.string()), safe=False)


def _by_time(codes: Codes, ranks: Codes, times: NDArray[Any]) -> tuple[Codes, Codes, NDArray[Any]]:
    """Each row's cell, and each cell's level and time. They are in the order of those.

    Most rows have been merged into the earliest time. Each level gets a cell there, with or without
    rows, so that only the later rows have to be sorted.
    """
    later, count = np.flatnonzero(times > (earliest := times.min())), len(ranks)
    times = np.append(np.full(count, earliest), times.take(later))
    order, levels = sorted_codes(
        np.append(ranks, ranks.take(codes.take(later))), rising_order(times)
    )
    times, cells = times.take(order), np.empty(len(order), np.intp)
    is_new = np.append(True, (levels[1:] != levels[:-1]) | (times[1:] != times[:-1]))
    cells[order] = np.cumsum(is_new) - 1
    codes = cells.take(codes)
    codes[later] = cells[count:]
    return codes, levels[is_new], times[is_new]


def _finished(adder: Aggregator, measures: Sequence[Measure], sums: Sums) -> list[Any]:
    def finished(limb: Measure) -> Expr:
        return adder.finish(limb, sql.column(limb.name))

    if adder.unit == 1 and all(limb.limb is None for limb in sums):
        return list(sums.values())
    items = {measure.name: adder.joined(measure, finished) for measure in measures}
    select = sql.select(items | sql.columns([POSITION]), "sums")
    table = pa.table({limb.name: own for limb, own in sums.items()})
    return list(evaluate_rows(Query(DUCKDB), select, {"sums": table}).columns)
