"""The sums that each training row may see, added up over codes in memory.

Every term is a whole number, so the sums are exact, in any order and after any subtraction.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from sqlenc.backends.dictionaries import Codes, places_in
from sqlenc.fitting.terms import Array, Term, by_code
from sqlenc.stats.horizon import Horizon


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


class _Timeline:
    """The rows in the order of their times, and for one key at a time, by level within that."""

    def __init__(self, times: NDArray[Any]) -> None:
        is_sorted = bool((times[1:] >= times[:-1]).all())
        self.order = slice(None) if is_sorted else np.argsort(times)
        self._latest = threading.local()

    def by_level(self, codes: Codes) -> _ByLevel:
        """All windows ask for the same key in turn."""
        known = getattr(self._latest, "key", None)
        if known is None or known.codes is not codes:
            known = self._latest.key = _ByLevel(codes, self.order)
        return known


class _ByLevel:
    def __init__(self, codes: Codes, order: Codes | slice) -> None:
        self.codes, self._bits = codes, len(codes).bit_length()
        self._packed = codes[order] << self._bits | np.arange(
            len(codes)
        )  # level, then place in time
        self._packed.sort()
        self._ranks = self._packed & (2**self._bits - 1)
        self._rows = self._ranks if isinstance(order, slice) else order.take(self._ranks)
        self._places = places_in(self._rows)
        self._found: dict[int, Any] = {}

    def ends(self, counts: Codes | None) -> Codes:
        """Where each row's level has got to, once that many of all rows have gone by."""
        if id(counts) not in self._found:
            wanted = self._packed - self._ranks
            wanted += 0 if counts is None else counts.take(self._ranks)
            self._found[id(counts)] = np.searchsorted(self._packed, wanted).take(self._places)
        return np.asarray(self._found[id(counts)])

    def running(self, term: Array) -> Array:
        if id(term) not in self._found:
            self._found[id(term)] = sums = np.zeros(len(term) + 1)
            np.cumsum(term.take(self._rows), out=sums[1:])
        return np.asarray(self._found[id(term)])


@dataclass(frozen=True)
class InTime:
    """Each row counts a stretch of its level's rows: the difference of two running sums."""

    timeline: _Timeline
    begun: Codes
    """For each row in the order of time, how many of all rows have begun to count."""
    expired: Codes | None
    """Likewise, how many have left the window."""

    @classmethod
    def of(
        cls, horizons: Sequence[Horizon], times: NDArray[Any], now: NDArray[Any] | None = None
    ) -> list[InTime]:
        """One for each window. `now` is each row's time as the horizons round it, if they do."""
        timeline = _Timeline(times)
        times, now = times[timeline.order], (times if now is None else now)[timeline.order]
        begun = np.searchsorted(times + horizons[0].delay, now)
        return [
            cls(
                timeline,
                begun,
                np.searchsorted(times + (own.delay + own.window), now) if own.window else None,
            )
            for own in horizons
        ]

    def of_rows(self, codes: Codes, levels: int, terms: Sequence[Term]) -> list[Array]:
        key = self.timeline.by_level(codes)
        first, end = key.ends(self.expired), key.ends(self.begun)
        return [
            np.subtract(end, first, dtype=float)
            if term is None
            else key.running(term).take(end) - key.running(term).take(first)
            for term in terms
        ]
