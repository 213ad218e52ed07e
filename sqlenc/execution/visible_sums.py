"""The sums that each training row may see, added up over codes in memory.

Every term is a whole number, so the sums are exact, in any order and after any subtraction.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sqlenc.backends.dictionaries import Codes, places_in
from sqlenc.fitting.terms import Array, Term, by_code


@dataclass(frozen=True)
class ByPosition:
    """For a few positions, such as folds. A cell is one level at one position."""

    positions: Codes
    sees: Array
    """1 where the position of the column counts that of the row."""

    def cells(self, codes: Codes) -> Codes:
        return codes * len(self.sees) + self.positions

    def of_cells(self, cells: Codes, levels: int, terms: Sequence[Term]) -> list[Array]:
        each = by_code(cells, levels * len(self.sees), terms)
        return [(own.reshape(levels, -1) @ self.sees).ravel() for own in each]

    def of_rows(self, codes: Codes, levels: int, terms: Sequence[Term]) -> list[Array]:
        cells = self.cells(codes)
        return [sums.take(cells) for sums in self.of_cells(cells, levels, terms)]


@dataclass(frozen=True)
class InOrder:
    """Each row counts those of its level that come before it in `order`."""

    order: Codes
    places: Codes
    """Of each row in that order."""

    @classmethod
    def of(cls, order: Codes) -> InOrder:
        return cls(order, places_in(order))

    def of_rows(self, codes: Codes, levels: int, terms: Sequence[Term]) -> list[Array]:
        import pandas as pd  # NumPy has no running sum by group

        groups = pd.Categorical.from_codes(
            codes.take(self.order), pd.RangeIndex(levels), validate=False
        )
        turned = [np.ones(len(codes)) if own is None else own.take(self.order) for own in terms]
        running = (
            pd.DataFrame(dict(enumerate(turned)), copy=False)
            .groupby(pd.Series(groups), observed=False)
            .cumsum()
        )
        return [(running[at].to_numpy() - own).take(self.places) for at, own in enumerate(turned)]
