"""What each row of a frame adds to each sum, for adding up by code.

DuckDB computes the terms, once for all keys. Each is a whole number, so their sums are exact.
"""

import functools
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.dictionaries import Codes
from sqlenc.backends.inputs import Input
from sqlenc.columns.local_source import POSITION
from sqlenc.compiler.counting import aggregator, amounts
from sqlenc.state.layout import Layout
from sqlenc.stats.bounds import Bounds
from sqlenc.stats.measures import Measure

Array = NDArray[np.float64]
Term = Array | None
"""None where each row adds 1."""
Sums = dict[Measure, Array]
_ONES: Sequence[tuple[Term, float]] = [(None, 1)]


def exact_pieces(term: Array) -> list[tuple[Array, float]]:
    """Pieces small enough that doubles add them up exactly, each with its unit.

    In decimal, with two digits a piece: 12,345 is 45 ones, 23 hundreds and 1 ten thousand.
    """
    base, unit, pieces = 2.0 ** (52 - len(term).bit_length()), 1.0, []
    while max(term.max(), -term.min()) >= base:
        rest = np.trunc(term / base)
        if (piece := term - rest * base).any():
            pieces.append((piece, unit))
        term, unit = rest, unit * base
    return [*pieces, (term, unit)]


def _distinct_amounts(layout: Layout, rows: Input, of: str | None) -> tuple[Codes | slice, Input]:
    """Without weights, all rows of a class add the same."""
    label = layout.label_of(of)
    if rows.is_large and layout.weights is None and label and label.classes and not label.edges:
        return rows.distinct([label.column])
    return slice(None), rows


class Terms:
    def __init__(
        self,
        layout: Layout,
        rows: Input,
        bounds: Bounds,
        measures: Iterable[Measure],
        of: str | None,
    ) -> None:
        query, self._count = rows.query(), rows.count()
        reader = layout.reader(rows.source(query))
        columns = {POSITION: reader.source.position(), **amounts(layout, reader, of)}
        given = sql.select(columns, reader.source.table)
        self.aggregator = aggregator(query, layout, query.add("amounts", given), bounds, of)
        limbs = self.aggregator.limbs(*dict.fromkeys(measures))
        terms = {limb: self.aggregator.whole_term(limb) for limb in limbs}
        known = rows.computed.setdefault(("terms", of), {})
        for limb, term in terms.items():
            if limb.limb is None and not term.find(exp.Column):
                known[term] = _ONES
        if pending := [term for term in dict.fromkeys(terms.values()) if term not in known]:
            codes, distinct = _distinct_amounts(layout, rows, of)
            found = distinct.each_row(query, pending, self.aggregator.rows)
            for term, column in zip(pending, map(np.asarray, found), strict=True):
                known[term] = _ONES if (column == 1).all() else exact_pieces(column[codes])
        self._pieces = {limb: known[term] for limb, term in terms.items()}

    def totals(self, terms: Iterable[Term]) -> list[Array]:
        return [np.array([self._count if own is None else own.sum()], float) for own in terms]

    def added(
        self, measures: Iterable[Measure], add: Callable[[list[Term]], Iterable[Array]]
    ) -> Sums:
        """The sums of each limb, given a way to `add` up some terms."""
        limbs = self.aggregator.limbs(*dict.fromkeys(measures))
        terms = {id(term): term for limb in limbs for term, _ in self._pieces[limb]}
        sums = dict(zip(terms, add(list(terms.values())), strict=True))

        def whole(limb: Measure) -> Array:
            each = (
                sums[id(term)] * unit if unit > 1 else sums[id(term)]
                for term, unit in self._pieces[limb]
            )
            return functools.reduce(np.add, each)

        return {limb: whole(limb) for limb in limbs}


def by_code(codes: NDArray[np.intp], count: int, terms: Iterable[Term]) -> list[Array]:
    return [np.bincount(codes, term, count).astype(float, copy=False) for term in terms]
