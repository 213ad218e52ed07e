"""The sums that each training row may see, added up over codes in memory.

Every term is a whole number, so the sums are exact, in any order and after any subtraction.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from sqlenc.backends.dictionaries import Codes, places_in
from sqlenc.fitting.exact_sums import Array, Term, by_code

type OfBlock = Callable[[slice], list[Array]]
"""Gives the sums of each term for some rows."""


@dataclass(frozen=True)
class ByPosition:
    """For a few positions, such as folds. A cell is one level at one position."""

    positions: Codes
    count: int
    hidden: Sequence[tuple[int, int]]
    """Each position, with one that it does not count."""
    omitted: NDArray[np.bool_] | None = None
    """The rows that no position counts."""

    def cells(self, codes: Codes, levels: int) -> Codes:
        cells = self.positions * levels
        cells += codes
        return cells

    def counted_rows(self) -> Iterator[NDArray[np.bool_]]:
        """Those of each position in turn."""
        sees = np.ones((self.count, self.count), bool)
        for own, other in self.hidden:
            sees[own, other] = False
        yield from (own.take(self.positions, mode="clip") for own in sees)

    def _seen(self, sums: Array) -> Array:
        """A product of matrices would leave the threads of BLAS spinning, in the way of ours."""
        sums = sums.reshape(self.count, -1)
        seen = np.empty_like(sums)
        seen[:] = sums.sum(0)
        for own, other in self.hidden:
            seen[own] -= sums[other]
        return seen.ravel()

    def of_cells(self, cells: Codes, levels: int, terms: Sequence[Term]) -> list[Array]:
        size = levels * self.count
        cells = cells if self.omitted is None else np.where(self.omitted, size, cells)
        return [self._seen(sums[:size]) for sums in by_code(cells, size + 1, terms)]

    def of_rows(self, codes: Codes, levels: int, terms: Sequence[Term]) -> OfBlock:
        each = self.of_cells(cells := self.cells(codes, levels), levels, terms)
        if levels * self.count <= 2 * len(cells):
            return lambda block: [sums.take(cells[block], mode="clip") for sums in each]
        found = [sums.take(cells, mode="clip") for sums in each]  # which take less room
        return lambda block: [sums[block] for sums in found]


class AllOthers:
    """Each row counts the rest of its level."""

    def of_rows(self, codes: Codes, levels: int, terms: Sequence[Term]) -> OfBlock:
        pairs = list(zip(by_code(codes, levels, terms), terms, strict=True))
        return lambda block: [
            sums.take(codes[block], mode="clip") - (1 if own is None else own[block])
            for sums, own in pairs
        ]


class InOrder:
    """Each row counts those of its level that come before it in `order`."""

    def __init__(self, order: Codes) -> None:
        self.order = order
        self._turned: dict[int, Array] = {}

    @cached_property
    def _places(self) -> Codes:
        return places_in(self.order)

    def _turn(self, term: Term) -> Array:
        """All keys add up the same terms."""
        if id(term) not in self._turned:
            own = np.ones(len(self.order)) if term is None else term.take(self.order, mode="clip")
            self._turned[id(term)] = own
        return self._turned[id(term)]

    def _running(self, codes: Codes, levels: int, turned: Sequence[Array]) -> list[Array]:
        if levels == 1:
            return [*map(np.cumsum, turned)]
        narrow = codes.astype(np.min_scalar_type(-levels - 1))  # which stays in the cache
        groups = pd.Categorical.from_codes(  # NumPy has no running sum by group
            narrow.take(self.order, mode="clip"), pd.RangeIndex(levels), validate=False
        )
        frame = pd.DataFrame(dict(enumerate(turned)), copy=False)
        running = frame.groupby(pd.Series(groups), observed=False).cumsum()
        return [running[at].to_numpy() for at in range(len(turned))]

    def in_turn(self, codes: Codes, levels: int, terms: Sequence[Term]) -> OfBlock:
        """For the rows as they come in `order`."""
        turned = [*map(self._turn, terms)]
        pairs = list(zip(self._running(codes, levels, turned), turned, strict=True))
        return lambda block: [running[block] - own[block] for running, own in pairs]

    def of_rows(self, codes: Codes, levels: int, terms: Sequence[Term]) -> OfBlock:
        each, places = self.in_turn(codes, levels, terms)(slice(None)), self._places
        return lambda block: [sums.take(places[block], mode="clip") for sums in each]


type View = ByPosition | AllOthers | InOrder
