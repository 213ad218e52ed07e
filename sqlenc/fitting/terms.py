"""What each row of a frame adds to each sum, for adding up by code.

The terms are SQL, computed once for all keys. Each is a whole number, so their sums are exact.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.blocks import each_block
from sqlenc.backends.dictionaries import Codes
from sqlenc.backends.inputs import Input
from sqlenc.backends.threads import side_by_side
from sqlenc.columns.local_source import POSITION
from sqlenc.compiler.counting import aggregator, amounts
from sqlenc.state.layout import Layout
from sqlenc.stats.bounds import Bounds
from sqlenc.stats.measures import Measure

Array = NDArray[np.float64]
Term = Array | None
"""None where each row adds 1."""
Piece = tuple[NDArray[Any], float]
"""Whole numbers, and their unit."""
Sums = dict[Measure, Array]
_EXACT_BITS: dict[type, int] = {np.float64: 52, np.int64: 62}
_HALF = 2.0**26


def exact_pieces(term: Array, order: Codes | None = None, kind: type = np.float64) -> list[Piece]:
    """Pieces so small that each adds up exactly as a `kind` of number, with the rows in `order`.

    In decimal, with two digits a piece: 12,345 is 45 ones, 23 hundreds and 1 ten thousand.
    """
    base = 2.0 ** (_EXACT_BITS[kind] - len(term).bit_length())
    largest, units = max(term.max(), -term.min()), [1.0]
    while largest >= units[-1] * base:
        units.append(units[-1] * base)
    if len(units) == 1 and order is None and term.dtype == kind:
        return [(term, 1.0)]
    pieces: list[NDArray[Any]] = [np.empty(len(term), kind) for _ in units]

    def cut(block: slice) -> None:
        rest = term[block] if order is None else term.take(order[block], mode="clip")
        for piece, unit in zip(pieces[:0:-1], units[:0:-1], strict=True):
            piece[block] = digits = np.trunc(rest * (1 / unit))
            rest = rest - digits * unit
        pieces[0][block] = rest

    each_block(len(term), cut)
    first = next((at for at, own in enumerate(pieces) if own[:100].any() or own.any()), 0)
    return list(zip(pieces[first:], units[first:], strict=True))


def added_pieces(pieces: Sequence[Piece]) -> Array:
    each = (own * unit if unit > 1 else own for own, unit in pieces)
    return functools.reduce(np.add, each)


def rounded_once(pieces: Sequence[Piece]) -> Array:
    """The double that is nearest to the exact sum, which is what SQL makes of its wide integer."""
    if len(pieces) < 3:
        return added_pieces(pieces)

    def of_block(block: slice) -> Array:
        return _rounded([(own[block], unit) for own, unit in pieces])

    return np.concatenate(each_block(len(pieces[0][0]), of_block))


def _rounded(pieces: Sequence[Piece]) -> Array:
    (*lower, top), base = (own for own, _ in pieces), pieces[1][1] / pieces[0][1]
    digits, carry = list[Array](), np.zeros(1)
    for own in lower:
        own = own + carry
        digits.append(own - (carry := np.floor(own / base)) * base)
    total, is_exact = top + carry, np.ones(1, bool)
    while digits:
        total, digit = total * base, digits.pop() * is_exact
        is_exact = is_exact & (total + digit - total == digit)
        # At the first digit that does not fit, any that follow decide a tie.
        total = total + (digit + 0.5 * (~is_exact & (digit > 0) & (sum(digits) > 0)))
    return np.asarray(total * pieces[0][1])


def _distinct_amounts(
    layout: Layout, rows: Input, of: str | None
) -> tuple[Callable[[Array], Array], Input]:
    """Without weights, all rows of a class add the same. Also a way to give each row its own."""
    label = layout.label_of(of)
    if rows.is_large and layout.weights is None and label and label.classes and not label.edges:
        codes, distinct = rows.distinct([label.column])
        return lambda column: column.take(codes, mode="clip"), distinct
    # `bincount` would copy an array that is read-only, each time.
    return functools.partial(np.require, requirements="W"), rows


@dataclass(frozen=True)
class Packed:
    """The arrays to add up for some limbs. Two terms whose sums are small share one.

    In decimal, with three digits a half: counts of 1 and targets of 0 or 1 become 1 or 1,001, and a
    sum of 12,040 is 12 hits in 40 rows.
    """

    terms: list[Term]
    pairs: int
    """How many of the first terms stand for two."""
    pieces: Mapping[Measure, Sequence[tuple[int, float]]]
    """Each one's place among the terms, once those are taken apart, and its unit."""

    def sums(
        self, added: Sequence[Array], join: Callable[[Sequence[Piece]], Array] = added_pieces
    ) -> Sums:
        """Of each limb, from those of the terms and a way to `join` pieces."""
        each = [*(*_halves(own) for own in added[: self.pairs]), *added[self.pairs :]]
        return {
            limb: join([(each[at], unit) for at, unit in own]) for limb, own in self.pieces.items()
        }


def _halves(both: Array) -> tuple[Array, Array]:
    high = both * (1 / _HALF)
    low = np.floor(high, out=high) * -_HALF
    return np.add(low, both, out=low), high


def _paired(low: Term, high: Array) -> Array:
    both = high * _HALF
    return np.add(both, 1 if low is None else low, out=both)


class Terms:
    def __init__(
        self,
        layout: Layout,
        rows: Input,
        bounds: Bounds,
        measures: Iterable[Measure],
        of: str | None,
    ) -> None:
        query = rows.query()
        reader = layout.reader(rows.source(query))
        columns = {POSITION: reader.source.position(), **amounts(layout, reader, of)}
        given = sql.select(columns, reader.source.table)
        self.aggregator = aggregator(query, layout, query.add("amounts", given), bounds, of)
        terms = {limb: self.aggregator.whole_term(limb) for limb in self.limbs(measures)}
        known = rows.computed.setdefault(("terms", of), {})
        for limb, term in terms.items():
            if limb.limb is None and not term.find(exp.Column):
                known[term] = None
        if pending := [term for term in dict.fromkeys(terms.values()) if term not in known]:
            spread, distinct = _distinct_amounts(layout, rows, of)
            found = distinct.each_row(query, pending, self.aggregator.rows)
            for term, column in zip(pending, map(np.asarray, found), strict=True):
                known[term] = None if (column == 1).all() else spread(column)
        self.of_limb: dict[Measure, Term] = {limb: known[term] for limb, term in terms.items()}
        self._known, self._count = known, rows.count()
        self._packed: dict[tuple[Measure, ...], Packed] = {}

    def _once[T](self, job: Callable[..., T], *terms: Term) -> T:
        """A fit and the training features of its rows add up the same arrays."""
        if (key := (job.__name__, *map(id, terms))) not in self._known:
            self._known[key] = job(*terms)
        found: T = self._known[key]
        return found

    def _fits_in_half(self, term: Term) -> bool:
        least, total = (1, self._count) if term is None else (term.min(), term.sum())
        return bool(least >= 0 and total < _HALF)

    def _pieces(self, term: Term) -> Sequence[tuple[Term, float]]:
        is_whole = term is None or self._once(self._fits_in_half, term)
        return [(term, 1)] if is_whole else self._once(exact_pieces, term)

    def limbs(self, measures: Iterable[Measure]) -> list[Measure]:
        return self.aggregator.limbs(*dict.fromkeys(measures))

    def packed(self, measures: Iterable[Measure]) -> Packed:
        if (key := tuple(measures)) not in self._packed:
            self._packed[key] = self._pack(self.limbs(key))
        return self._packed[key]

    def _pack(self, limbs: Sequence[Measure]) -> Packed:
        pieces = {limb: self._pieces(self.of_limb[limb]) for limb in limbs}
        terms = {id(term): term for own in pieces.values() for term, _ in own}
        small = [term for term in terms.values() if self._once(self._fits_in_half, term)]
        small.sort(key=lambda term: term is not None)
        pairs = list(zip(small[::2], small[1::2], strict=False))
        paired = [id(term) for term in itertools.chain(*pairs)]
        places = {key: at for at, key in enumerate(dict.fromkeys([*paired, *terms]))}
        return Packed(
            [
                *(self._once(_paired, *pair) for pair in pairs),
                *(term for key, term in terms.items() if key not in paired),
            ],
            len(pairs),
            {limb: [(places[id(t)], unit) for t, unit in own] for limb, own in pieces.items()},
        )


def each_term(add: Callable[[Term], Array], terms: Iterable[Term], *, rows: int) -> list[Array]:
    """Side by side, where one key would otherwise keep its thread busy long after the others."""
    return side_by_side([functools.partial(add, term) for term in terms], rows=rows)


def by_code(codes: NDArray[np.intp], count: int, terms: Iterable[Term]) -> list[Array]:
    def add(term: Term) -> Array:
        return np.bincount(codes, term, count).astype(float, copy=False)

    return each_term(add, terms, rows=count // 10)
