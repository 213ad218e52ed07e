"""Adds up doubles that are whole numbers, without rounding."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sqlenc.backends.blocks import each_block
from sqlenc.backends.dictionaries import Codes
from sqlenc.backends.threads import side_by_side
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


@dataclass(frozen=True)
class Addends:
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


def paired(low: Term, high: Array) -> Array:
    both = high * _HALF
    return np.add(both, 1 if low is None else low, out=both)


def fits_in_half(term: Term, rows: int) -> bool:
    least, total = (1, rows) if term is None else (term.min(), term.sum())
    return bool(least >= 0 and total < _HALF)


def each_term(add: Callable[[Term], Array], terms: Iterable[Term], *, rows: int) -> list[Array]:
    """Side by side, where one key would otherwise keep its thread busy long after the others."""
    return side_by_side([functools.partial(add, term) for term in terms], rows=rows)


def by_code(codes: NDArray[np.intp], count: int, terms: Iterable[Term]) -> list[Array]:
    def add(term: Term) -> Array:
        return np.bincount(codes, term, count).astype(float, copy=False)

    return each_term(add, terms, rows=count // 10)
