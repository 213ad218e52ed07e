"""The sums of the past that each training row may see: a stretch of its level's rows, and so the
difference of two running sums. Every term is a whole number, so that is exact."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sqlenc.backends.blocks import each_block
from sqlenc.backends.dictionaries import Codes, places_in
from sqlenc.backends.sorting import count_below, rising_order, sorted_codes
from sqlenc.fitting.exact_sums import Array, Piece, Term, added_pieces, exact_pieces
from sqlenc.stats.horizon import Horizon


class InTime:
    """The rows' times, and how long a row waits to be counted and then to leave each window."""

    def __init__(
        self, horizons: Sequence[Horizon], times: NDArray[Any], now: NDArray[Any] | None = None
    ) -> None:
        """`now` is each row's time as the horizons round it, if they do."""
        self.times, self.now, self.order = times, times if now is None else now, rising_order(times)
        windows = [own.delay + own.window for own in horizons if own.window]
        self.waits = [horizons[0].delay, *windows]
        self.first, self.last = times.min().item(), times.max().item()

    def fits_beside(self, levels: int) -> bool:
        """Whether one integer can hold a level and a time."""
        numbers = (self.first, self.last, self.now[0].item(), *self.waits)
        are_small = all(isinstance(own, int) and abs(own) < 2**61 for own in numbers)
        return are_small and (self.last - self.first + 1) * levels < 2**62

    @functools.cached_property
    def ranked(self) -> tuple[Codes, list[Codes]]:
        """Each row's rank in time, and for each wait, how many rows it sees that have waited so."""
        order = np.arange(len(self.times)) if self.order is None else self.order
        times, now, ranks = self.times.take(order), self.now.take(order), places_in(order)
        return ranks, [count_below(times + wait, now).take(ranks) for wait in self.waits]


class PastOfKey:
    """The rows by level, and within that by time. Its sums come in that `order`.

    Each row has a stamp that rises in that order: its level, and then its time or else its rank.
    """

    def __init__(self, time: InTime, codes: Codes, levels: int) -> None:
        self.order, self._starts = sorted_codes(codes, time.order)
        self._time, self._is_ranked = time, not time.fits_beside(levels)
        times, first = (time.ranked[0], 0) if self._is_ranked else (time.times, time.first)
        span = len(codes) if self._is_ranked else time.last - first + 1
        self._stamps = np.empty(len(codes), np.int64)

        def stamp(rows: slice) -> None:
            self._starts[rows] *= span
            own = times.take(self.order[rows], mode="clip") - first
            np.add(own, self._starts[rows], out=self._stamps[rows])

        each_block(len(codes), stamp)
        self._running: dict[int, list[Piece]] = {}
        self._extremes: dict[tuple[int, str], Array] = {}

    @functools.cached_property
    def places(self) -> Codes:
        return places_in(self.order)

    def reached(self, rows: slice, wait: int | None) -> Codes:
        """For each of some rows, the first of its level that has not had that wait, or any."""
        time, order, starts = self._time, self.order[rows], self._starts[rows]
        if wait is None:
            limits = starts
        elif self._is_ranked:
            limits = starts + time.ranked[1][wait].take(order)
        else:
            is_rounded = time.now is not time.times
            now = starts + (time.now.take(order) - time.first) if is_rounded else self._stamps[rows]
            if not (is_rounded or time.waits[wait] or (now[1:] == now[:-1]).any()):
                return self._own_places(rows)
            limits = np.maximum(now - time.waits[wait], starts)
        return count_below(self._stamps, limits)

    def _own_places(self, rows: slice) -> Codes:
        """Where no two have the same time. The first may share it with the rows before."""
        places = np.arange(rows.start, rows.stop)
        places[0] = self._stamps.searchsorted(self._stamps[rows.start])
        return places

    def running(self, term: Array) -> list[Piece]:
        """The sum from each row to the last."""
        if id(term) not in self._running:
            pieces = exact_pieces(term, self.order, np.int64)
            for piece, _ in pieces:
                np.cumsum(piece[::-1], out=piece[::-1])
            self._running[id(term)] = pieces
        return self._running[id(term)]

    def extremes(self, values: Array, merge: str) -> Array:
        """The "min" or "max" in each row's level up to that row, passing over NaN."""
        if (key := (id(values), merge)) not in self._extremes:
            # NumPy compares the real parts first, so each level starts anew.
            pairs, sign = self._starts.astype(complex), 1 if merge == "max" else -1
            pairs.imag = np.fmax(values.take(self.order) * sign, -np.inf)
            found = np.maximum.accumulate(pairs).imag
            self._extremes[key] = np.where(found == -np.inf, np.nan, found * sign)
        return self._extremes[key]

    def stretches(self, rows: slice) -> Stretches:
        windows = range(1, len(self._time.waits)) or [None]
        return Stretches(self, self.reached(rows, 0), [self.reached(rows, at) for at in windows])


class Stretches:
    """For each of some rows, where those that it counts end, and start in each window.

    No row counts itself, so each of those places is a row's.
    """

    def __init__(self, key: PastOfKey, end: Codes, firsts: Sequence[Codes]) -> None:
        self._key, self._end, self._firsts = key, end, firsts
        self._at_end: dict[int, NDArray[np.int64]] = {}

    def sum(self, window: int, term: Term) -> Array:
        first = self._firsts[window]
        if term is None:
            return np.subtract(self._end, first, out=np.empty(len(first)))
        pieces = []
        for running, unit in self._key.running(term):
            if id(running) not in self._at_end:
                self._at_end[id(running)] = running.take(self._end, mode="clip")
            own = running.take(first, mode="clip")
            own -= self._at_end[id(running)]
            pieces.append((np.multiply(own, unit, dtype=float), 1.0))
        return added_pieces(pieces)

    def extreme(self, window: int, values: Array, merge: str) -> Array:
        """Of the whole past, or NaN if the window is empty. No extreme can forget a row."""
        found = self._key.extremes(values, merge).take(self._end - 1)
        return np.where(self._end > self._firsts[window], found, np.nan)
