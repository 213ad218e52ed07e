"""Counts a frame's sums by code, to the very bits that SQL would give."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sqlenc.backends.dictionaries import Coded, Codes, combinations, places_in
from sqlenc.backends.inputs import Input
from sqlenc.backends.sorting import rising_order, sorted_codes
from sqlenc.backends.threads import side_by_side
from sqlenc.columns.keys import Part, Words
from sqlenc.compiler.ageing import merge_time_in_count
from sqlenc.compiler.counting import merged_moment
from sqlenc.fitting.exact_sums import Addends, Array, Term, each_term, rounded_once
from sqlenc.fitting.level_codes import are_levels, encode_columns, encode_parts, part_codes
from sqlenc.fitting.terms import Terms, can_count
from sqlenc.state.layout import Grouping, Layout
from sqlenc.state.packed_stats import packed_keys, packed_sums
from sqlenc.stats.bounds import Bounds
from sqlenc.stats.horizon import Clock
from sqlenc.stats.measures import Measure

type Add = Callable[[Term], Array]
type _Dating = tuple[str, float | None]
"""A ledger's column of times, and the time up to which its rows are merged."""


def count(
    layout: Layout,
    rows: Input,
    bounds: Bounds,
    clocks: Mapping[str, Clock],
    groupings: Collection[Grouping],
) -> dict[Grouping, pa.Table]:
    """Those of the groupings whose stats allow it."""
    chosen = [
        grouping
        for grouping in groupings
        if can_count(layout, layout.measures[grouping])
        and not any(isinstance(part, Words) for part in grouping.parts)
        and not (grouping.horizon and grouping.horizon.known_at)
    ]
    terms = {
        of: Terms(layout, rows, bounds, [*layout.measures[g] for g in chosen if g.of == of], of)
        for of in {grouping.of for grouping in chosen}
    }

    # Tables of one key that are dated alike have the same rows, which are worked out once.
    alike: dict[tuple[tuple[Part, ...], _Dating | None], list[Grouping]] = {}
    for own in chosen:
        alike.setdefault((own.parts, _dating(layout, own, clocks)), []).append(own)
    times = {when: _moments(layout, rows, *when) for when in {when for _, when in alike} if when}
    addends = {own: terms[own.of].addends(layout.measures[own]) for own in chosen}
    _encode(layout, rows, [*own.parts for own in groupings])  # last, since it may have to wait

    def levels(parts: Sequence[Part]) -> int:
        return sum(rows.variety(name) for part in parts for name in part.columns)

    # The slowest first, so that the threads end together.
    keys = sorted(alike, key=lambda key: -levels(key[0])) if rows.is_large else alike
    jobs = [
        functools.partial(
            _count,
            layout,
            rows,
            terms,
            {own: addends[own] for own in alike[parts, when]},
            times[when] if when else None,
        )
        for parts, when in keys
    ]
    return {**found for found in side_by_side(jobs, rows=bounds.rows)}


def _dating(layout: Layout, grouping: Grouping, clocks: Mapping[str, Clock]) -> _Dating | None:
    if not layout.has_ledger(grouping, clocks):
        return None
    return str(layout.time_column(grouping)), merge_time_in_count(layout, grouping, clocks)


def _moments(layout: Layout, rows: Input, column: str, until: float | None) -> NDArray[Any]:
    moment = layout.reader(rows.source(rows.query())).moment(column)
    return np.asarray(rows.read([merged_moment(moment, until)])[0])


def _encode(layout: Layout, rows: Input, parts: Sequence[Part]) -> None:
    names = {*part.columns for part in parts}
    encode_columns(rows, [name for name in names if are_levels(layout, rows, [name])])
    encode_parts(layout, rows, parts)


@dataclass(frozen=True)
class _Levels:
    """Sorting the levels once they are counted saves a pass over the rows."""

    codes: Codes | None
    """None if all rows are one level."""
    keys: list[pa.Array]
    """In order."""
    order: Codes | None
    """Their codes, unless those are in order too."""

    @classmethod
    def of(cls, parts: Sequence[Coded], *, is_packed: bool) -> _Levels:
        if not parts:
            return cls(None, [], None)
        if len(parts) == 1:
            order, values = parts[0].in_order
            return cls(parts[0].codes, [values], order)
        codes, places = combinations(ranked := [part.ranked for part in parts])
        take = packed_keys if is_packed else pa.Array.take
        return cls(codes, [*map(take, (own.values for own in ranked), places, strict=True)], None)

    @property
    def count(self) -> int:
        return len(self.keys[0]) if self.keys else 1

    def in_order(self, by_code: Array) -> Array:
        return by_code if self.order is None else by_code.take(self.order)


def _count(
    layout: Layout,
    rows: Input,
    terms: Mapping[str | None, Terms],
    groupings: Mapping[Grouping, Addends],
    times: NDArray[Any] | None,
) -> dict[Grouping, pa.Table]:
    parts = [part_codes(layout, rows, part) for part in next(iter(groupings)).parts]
    are_sums = all(measure.is_sum for own in groupings for measure in layout.measures[own])
    is_packed = times is None and len(parts) > 1 and are_sums
    levels = _Levels.of(parts, is_packed=is_packed)

    def total(term: Term) -> Array:
        if levels.codes is None:
            return np.array([rows.count() if term is None else term.sum()], float)
        own: Any = parts[0].counts if term is None and len(parts) == 1 else None
        own = np.bincount(levels.codes, term, levels.count) if own is None else own
        return np.asarray(levels.in_order(own), float)

    keys, add = (levels.keys, total) if times is None else _by_time(levels, total, times)

    def table(grouping: Grouping, addends: Addends) -> pa.Table:
        added = each_term(add, addends.terms, rows=0 if times is None else len(times))
        sums: dict[Measure, Any] = addends.sums(added, rounded_once)
        measures, own_terms = layout.measures[grouping], terms[grouping.of]
        codes = np.zeros(rows.count(), np.intp) if levels.codes is None else levels.codes
        for measure, own in own_terms.quantiles(measures, codes, levels.count).items():
            sums[measure] = pa.array(levels.in_order(own), from_pandas=True)
        columns = own_terms.finished(measures, sums)
        if is_packed:  # all rows and those with a target tend to be one array
            each = {id(own): own for own in columns}
            each = {key: packed_sums(np.asarray(own)) for key, own in each.items()}
            columns = [each[id(own)] for own in columns]
        return pa.table([*keys, *columns], layout.schema(grouping, dated=times is not None).names)

    return {grouping: table(grouping, addends) for grouping, addends in groupings.items()}


def _by_time(levels: _Levels, total: Add, times: NDArray[Any]) -> tuple[list[pa.Array], Add]:
    """Each level and time that occurs, in order, and a way to add a term up for those.

    Most rows have been merged into the earliest time, and only the later ones are sorted. A level's
    `total` less those is what it has at the earliest.
    """
    later, count = np.flatnonzero(times > (earliest := times.min())), levels.count
    own = np.zeros(len(later), np.intp) if levels.codes is None else levels.codes.take(later)
    own = own if levels.order is None else places_in(levels.order).take(own)
    times = np.append(np.full(count, earliest), times.take(later))
    order, ranks = sorted_codes(np.append(np.arange(count), own), rising_order(times))
    times = times.take(order)
    is_new = np.append(True, (ranks[1:] != ranks[:-1]) | (times[1:] != times[:-1]))
    cells, size = np.empty(len(order), np.intp), int(np.count_nonzero(is_new))
    cells[order] = np.cumsum(is_new) - 1

    def in_cells(term: Term) -> Array:
        each = None if term is None else term.take(later)
        sums = np.bincount(cells[count:], each, size).astype(float, copy=False)
        sums[cells[:count]] = total(term) - np.bincount(own, each, count)
        return sums

    occurring = np.flatnonzero(rows := in_cells(None))
    firsts = np.flatnonzero(is_new).take(occurring)
    keys = [*(key.take(ranks.take(firsts)) for key in levels.keys), pa.array(times.take(firsts))]
    return keys, lambda term: (rows if term is None else in_cells(term)).take(occurring)
