"""How well keys predict the target, out of fold, on a sample of the rows."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sqlenc import sql
from sqlenc.backends.dictionaries import Coded, crossed
from sqlenc.backends.inputs import Input
from sqlenc.columns.reader import ColumnTypes, Reader
from sqlenc.columns.target import TargetColumn, Task
from sqlenc.columns.types import MISSING_TEXTS
from sqlenc.encoders.means import Target
from sqlenc.encoders.statistic import Array
from sqlenc.plan import Plan
from sqlenc.suggestion.columns import Facts

SAMPLE_ROWS = 100_000
_MOST_CROSSED_COLUMNS = 8
_KEYS_IN_A_FIT = 50
_LEAST_GAIN = 0.002


def _marks(state: NDArray[np.bool_], outcome: NDArray[np.bool_]) -> bool:
    """Whether a state is common in an outcome's rows, and all but absent from the others."""
    share = state[outcome].mean() if outcome.any() else 0
    by_chance = share * (~outcome).sum()
    is_telling = share >= 0.1 and min(by_chance, state[outcome].sum()) >= 20
    return bool(is_telling and state[~outcome].sum() <= by_chance / 100)


class Scorer:
    def __init__(self, data: Input, label: TargetColumn, columns: Sequence[Facts]) -> None:
        query = data.query()
        source = data.source(query, positions=True)
        rows = columns[0].rows if data.frame is None else len(data.frame)
        y, every = label.value(source), math.ceil(rows / SAMPLE_ROWS)
        drawn = (
            Reader(source, ColumnTypes({}, {}, {}), None, 0).shuffled(source.position(), "sample")
            % every
        )
        self._aliases = {column.name: f"c{at}" for at, column in enumerate(columns)}
        items = {"y": sql.double(y)} | {
            self._aliases[column.name]: sql.double(column.value(source))
            if column.shape == "whole"
            else column.value(source)
            for column in columns
        }
        chosen = sql.all_of([sql.not_null(y), sql.equal(drawn, 0)])
        self._rows = data.fetch(
            query, sql.select(items, source.table, where=chosen, order=[source.position()])
        )
        y_values = self._rows["y"].to_numpy()
        self._task: Task = (
            "multiclass" if label.task == "multiclass" and len(set(y_values)) > 1 else "regression"
        )
        self._y = (
            np.equal.outer(y_values, np.unique(y_values)) * 1.0
            if self._task == "multiclass"
            else y_values[:, None]
        )
        self._scores: dict[tuple[str, int | None], float] = {}

    def _encoded(self, keys: Sequence[Sequence[Any]]) -> Iterator[Array]:
        """The out-of-fold means of each key, which is some columns. One fit serves them all."""
        for start in range(0, len(keys), _KEYS_IN_A_FIT):
            some = keys[start : start + _KEYS_IN_A_FIT]
            codes = (crossed([Coded.of(column) for column in key])[0] for key in some)
            columns = {f"k{at}": own for at, own in enumerate(codes)}
            plan = Plan([Target(list(columns))], target="y", task=self._task)
            table = pa.table({**columns, "y": self._rows["y"]})
            with plan._fit_here(table, (), None, None, None) as (model, data, rows):
                features = model._own_features(data, rows, [], checks_folds=False)
            matrix = np.column_stack([own.fill_null(0).to_numpy() for own in features.columns])
            yield from np.hsplit(matrix, len(some))

    def _error(self, predicted: Array) -> float:
        return float(np.sum((self._y - predicted) ** 2))

    def prepare(self, wanted: Iterable[tuple[str, int | None]]) -> None:
        """Score some columns together: as levels, or cut into a number of ranges."""
        pending = [own for own in dict.fromkeys(wanted) if own not in self._scores]
        keys, spread = [[self._levels(*own)] for own in pending], self._error(self._y.mean(axis=0))
        for own, means in zip(pending, self._encoded(keys), strict=True):
            self._scores[own] = 1 - self._error(means) / spread if spread else 0.0

    def _levels(self, name: str, bins: int | None) -> pa.Array | pa.ChunkedArray:
        column = self._rows[self._aliases[name]]
        if bins is None or not (known := np.isfinite(values := column.to_numpy())).any():
            return column
        shares = np.linspace(0, 1, min(bins, len(values) // 10 + 2) + 1)[1:-1]
        edges = np.quantile(values[known], shares)
        return pa.array(np.where(known, np.searchsorted(edges, values), -1))

    def as_levels(self, name: str) -> float:
        """The share of the target's variance that a column's levels explain."""
        self.prepare([(name, None)])
        return self._scores[name, None]

    def as_line(self, name: str, *, log: bool = False) -> float:
        """The same for a straight line through a number, or through its logarithm."""
        values = self._rows[self._aliases[name]].to_numpy()
        values = np.sign(values) * np.log1p(np.abs(values)) if log else values
        known = np.abs(values) < 1e100
        if not (known.any() and self._y.std()):
            return 0.0
        filled = np.where(known, values, values[known].mean())
        return 1 - self._fit_error([filled[:, None]]) / (self._fit_error([]) or math.inf)

    def as_quantity(self, name: str, bins: int) -> float:
        """The same for a number cut into ranges, or a straight line if that does better."""
        self.prepare([(name, bins)])
        return max(self._scores[name, bins], self.as_line(name))

    def state_of_one_outcome(self, column: Facts) -> str | None:
        """Whether a column is filled in, or is empty, for just one outcome, as a refund date is.

        For a numeric target the two outcomes are its commonest value, and any other.
        """
        values, y = self._rows[self._aliases[column.name]], self._rows["y"].to_numpy()
        is_empty = values.is_null().to_numpy()
        if pa.types.is_string(values.type):
            text = pc.utf8_lower(pc.utf8_trim_whitespace(values))
            is_empty |= pc.is_in(text, pa.array([*MISSING_TEXTS, "[]"])).to_numpy()
        states = {"filled in": ~is_empty, "empty": is_empty}
        if pa.types.is_floating(values.type) and column.levels > 3:
            states["other than 0"] = np.nan_to_num(values.to_numpy()) != 0
        outcomes, rows = np.unique(y, return_counts=True)
        chosen = outcomes if self._task == "multiclass" else outcomes[np.argsort(-rows)[:1]]
        sides = [side for outcome in chosen for side in (y == outcome, y != outcome)]
        if self._task == "multiclass":
            sides = sides[::2]
        return next(
            (name for name, state in states.items() for side in sides if _marks(state, side)), None
        )

    def _fit_error(self, features: Sequence[Array]) -> float:
        x = np.column_stack([np.ones(len(self._y)), *features])
        return self._error(x @ np.linalg.lstsq(x, self._y, rcond=None)[0])

    def crosses(self, names: Sequence[str], most: int) -> Iterator[tuple[tuple[str, str], float]]:
        """Greedily, the pairs that lower a linear model's error, and by what share."""
        columns = {name: self._rows[self._aliases[name]] for name in names}
        features = list(self._encoded([[column] for column in columns.values()]))
        best = sorted(names, key=self.as_levels, reverse=True)[:_MOST_CROSSED_COLUMNS]
        pairs = list(itertools.combinations([name for name in names if name in best], 2))
        means = self._encoded([[columns[name] for name in pair] for pair in pairs])
        candidates = dict(zip(pairs, means, strict=True))
        for _ in range(min(most, len(candidates))):
            error = self._fit_error(features) or math.inf
            gains = {
                pair: 1 - self._fit_error([*features, own]) / error
                for pair, own in candidates.items()
            }
            pair = max(gains, key=gains.__getitem__)
            if error == math.inf or gains[pair] < _LEAST_GAIN + 10 / len(
                self._y
            ):  # chance alone gains a little
                return
            features.append(candidates.pop(pair))
            yield pair, gains[pair]
