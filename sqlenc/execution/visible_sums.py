"""The sums that each training row may see, added up over codes in memory.

Every term is a whole number, so the sums are exact, in any order and after any subtraction.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy import pandas as pd

from sqlenc.backends.dictionaries import Codes, places_in
from sqlenc.fitting.terms import Array, Term, by_code


@dataclass(frozen=True)
class ByPosition:
    """For a few positions, such as folds. A cell is one level at one position."""

    positions: Codes
    sees: Array
    """1 where the position of the column counts that of the row."""

    def cells(self, codes: Codes) -> Codes:
        cells = codes * len(self.sees)
        cells += self.positions
        return cells

    def of_cells(self, cells: Codes, levels: int, terms: Sequence[Term]) -> list[Array]:
        each = by_code(cells, levels * len(self.sees), terms)
        return [(own.reshape(levels, -1) @ self.sees).ravel() for own in each]

    def of_rows(self, codes: Codes, levels: int, terms: Sequence[Term]) -> list[Array]:
        cells = self.cells(codes)
        return [sums.take(cells) for sums in self.of_cells(cells, levels, terms)]


class InOrder:
    """Each row counts those of its level that come before it in `order`."""

    def __init__(self, order: Codes) -> None:
        self.order, self.places = order, places_in(order)
        self._turned: dict[int, Array] = {}

    def _turn(self, term: Term) -> Array:
        """All keys add up the same terms."""
        if id(term) not in self._turned:
            self._turned[id(term)] = np.ones(len(self.order)) if term is None else term[self.order]
        return self._turned[id(term)]

    def in_turn(self, codes: Codes, levels: int, terms: Sequence[Term]) -> list[Array]:
        """For the rows as they come in `order`."""
        narrow = codes.astype(np.min_scalar_type(-levels - 1))  # which stays in the cache
        groups = pd.Categorical.from_codes(  # NumPy has no running sum by group
            narrow[self.order], pd.RangeIndex(levels), validate=False
        )
        turned = [self._turn(term) for term in terms]
        running = (
            pd.DataFrame(dict(enumerate(turned)), copy=False)
            .groupby(pd.Series(groups), observed=False)
            .cumsum()
        )
        return [running[at].to_numpy() - own for at, own in enumerate(turned)]

    def of_rows(self, codes: Codes, levels: int, terms: Sequence[Term]) -> list[Array]:
        return [sums.take(self.places) for sums in self.in_turn(codes, levels, terms)]
