"""Linear models, and scorecards, which are logistic ones on another scale."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sqlenc.errors import quantity
from sqlenc.learners.base import Array, Learner

MOST_REASONS = 3
REASON_STEP = 1e-6
"""Lost points are compared in such steps, so that rounding decides no reason."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Linear(Learner):
    kind = "linear"

    weights: Array
    """A row for each input, and a column for each margin."""

    @cached_property
    def used(self) -> list[int]:
        return [int(at) for at in np.flatnonzero(self.weights.any(axis=1))]

    @property
    def size(self) -> str:
        return quantity(int(np.count_nonzero(self.weights)), "weight")

    def weights_of(self, features: Iterable[str]) -> Array:
        """A row for each, which is 0 for one that it does not read."""
        rows = (self._by_input.get(name, np.zeros(len(self.intercepts))) for name in features)
        return np.reshape(list(rows), (-1, len(self.intercepts)))

    @cached_property
    def _by_input(self) -> dict[str, Array]:
        added: dict[str, Array] = {}
        for name, row in zip(self.inputs, self.weights, strict=True):
            added[name] = added.get(name, 0) + row
        return added

    def margins(self, rows: Array) -> Array:
        return np.asarray(rows[:, self.used] @ self.weights[self.used] + self.intercepts)


@dataclass(frozen=True, eq=False, kw_only=True)
class Card(Linear):
    """Its outputs are the score, the probability, each key's points, and the reasons."""

    kind = "scorecard"

    pdo: float
    base: float
    odds: float
    keys: tuple[str, ...]
    owners: tuple[int, ...]
    """For each input, the place of its key."""
    best: tuple[float, ...]
    """The most points that each key can give."""

    @property
    def factor(self) -> float:
        """The points for one unit of the margin."""
        return -self.pdo / math.log(2)

    @property
    def share(self) -> float:
        """The points of a key that adds nothing to the margin."""
        neutral = self.base + self.factor * (math.log(self.odds) + self.intercepts[0])
        return neutral / len(self.keys)

    @property
    def reasons(self) -> int:
        return min(MOST_REASONS, len(self.keys))

    def points(self, rows: Array) -> Array:
        terms = np.where(self.weights.T != 0, rows * self.weights.T, 0)
        each = (terms[:, np.equal(self.owners, at)].sum(axis=1) for at in range(len(self.keys)))
        return np.asarray(self.share + self.factor * np.column_stack(list(each)))

    def predict(self, rows: Array) -> Array:
        points = self.points(rows)
        lost = np.floor((self.best - points) / REASON_STEP + 0.5)
        worst = np.argsort(-lost, axis=1, kind="stable")[:, : self.reasons]
        score = points.sum(axis=1, keepdims=True)
        is_reason = (np.take_along_axis(lost, worst, axis=1) > 0) & ~np.isnan(score)
        reasons = np.where(is_reason, worst + 1, np.nan)
        return np.hstack([score, super().predict(rows), points, reasons])

    def predict_row(self, features: Mapping[str, float | None]) -> dict[str, Any]:
        found = super().predict_row(features)
        return found | {n: found[n] and int(found[n]) for n in self.outputs[-self.reasons :]}
