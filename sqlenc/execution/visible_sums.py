"""The sums that each training row may see, added up over codes in memory.

Every term is a whole number, so the sums are exact, in any order and after any subtraction.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from sqlenc.backends.dictionaries import Codes, places_in
from sqlenc.backends.sorting import count_below
from sqlenc.backends.threads import side_by_side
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


class InTime:
    """Each row counts a stretch of its level's rows: the difference of two running sums."""

    def __init__(
        self, horizons: Sequence[Horizon], times: NDArray[Any], now: NDArray[Any] | None = None
    ) -> None:
        """`now` is each row's time as the horizons round it, if they do."""
        self.order = None if (times[1:] >= times[:-1]).all() else np.argsort(times)
        times, now = (
            own if self.order is None else own.take(self.order)
            for own in (times, times if now is None else now)
        )
        waits = [horizons[0].delay, *(own.delay + own.window for own in horizons if own.window)]
        jobs = [functools.partial(count_below, times + wait, now) for wait in waits]
        self.passed: list[Codes] = side_by_side(jobs, rows=len(times))
        """For each row in the order of time, how many of all rows have begun to count, and how
        many have left each window."""


class PastOfKey:
    """The rows by level, and within that by time. Its sums come in that `order`."""

    def __init__(self, time: InTime, codes: Codes) -> None:
        bits = len(codes).bit_length()
        packed = (codes if time.order is None else codes.take(time.order)) << bits
        packed |= np.arange(len(codes))
        packed.sort()
        ranks = packed & (2**bits - 1)
        self.order = ranks if time.order is None else time.order.take(ranks)
        starts = packed - ranks

        def reached(passed: Codes | None) -> Codes:
            sought: Codes = starts if passed is None else starts + passed.take(ranks)
            return count_below(packed, sought)

        each = time.passed if len(time.passed) > 1 else [*time.passed, None]
        jobs = [functools.partial(reached, own) for own in each]
        self._end, *self._firsts = side_by_side(jobs, rows=len(codes))
        self._running: dict[int, tuple[Array, Array]] = {}

    @functools.cached_property
    def places(self) -> Codes:
        return places_in(self.order)

    def _sum(self, first: Codes, term: Term) -> Array:
        if term is None:
            return np.subtract(self._end, first, dtype=float)
        if id(term) not in self._running:
            running = np.zeros(len(term) + 1)
            np.cumsum(term.take(self.order), out=running[1:])
            self._running[id(term)] = running, running.take(self._end)
        running, at_end = self._running[id(term)]
        return at_end - running.take(first)

    def sums(self, window: int, terms: Sequence[Term]) -> list[Array]:
        jobs = [functools.partial(self._sum, self._firsts[window], term) for term in terms]
        return side_by_side(jobs, rows=len(self.order))
