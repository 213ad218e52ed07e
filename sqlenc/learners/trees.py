"""Tree ensembles, in a form that has none of their libraries' conventions left."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sqlenc.errors import quantity
from sqlenc.learners.base import Array, Learner

MOST_SPLITS = 200_000
LEAF = -1
NODES = pa.schema(
    [
        ("input", pa.int32()),  # or LEAF
        ("value", pa.float64()),  # a leaf's, or the largest input that goes left
        ("categories", pa.list_(pa.float64())),  # if not NULL, just these inputs go left
        ("null_goes_left", pa.bool_()),
        ("left", pa.int32()),
        ("right", pa.int32()),
    ]
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Trees(Learner):
    """Each margin is its intercept plus a leaf from each of its trees."""

    kind = "trees"

    nodes: pa.Table
    roots: tuple[tuple[int, ...], ...]
    """For each margin."""
    required: tuple[int, ...] = ()
    """The inputs in which NULL makes the outputs NULL, since the library takes none."""
    floored: tuple[int, ...] = ()
    """The inputs that are rounded down to name a category."""
    fills: Mapping[int, float] = frozendict()
    """For some inputs, what takes the place of NULL."""
    as_null: Mapping[int, tuple[float, ...]] = frozendict()
    """For some, two ends: what is then above the first, and not the second, counts as NULL."""

    @cached_property
    def columns(self) -> dict[str, NDArray[Any]]:
        return {name: self.nodes[name].to_numpy() for name in NODES.names if name != "categories"}

    @cached_property
    def used(self) -> list[int]:
        return [int(at) for at in np.unique(self.columns["input"]) if at != LEAF]

    @cached_property
    def splits(self) -> int:
        return int(np.count_nonzero(self.columns["input"] != LEAF))

    @property
    def size(self) -> str:
        trees = quantity(sum(map(len, self.roots)), "tree")
        return f"{trees} with {quantity(self.splits, 'split')}"

    @cached_property
    def _pairs(self) -> tuple[NDArray[np.bool_], NDArray[np.complex128]]:
        """Which nodes have categories, and each of those with its node as one sortable number."""
        lists = self.nodes["categories"].combine_chunks()
        pairs = pc.list_parent_indices(lists).to_numpy() + 1j * lists.flatten().to_numpy()
        return np.asarray(lists.is_valid()), np.sort(np.append(pairs, np.inf))

    def _leaves(self, rows: Array, roots: tuple[int, ...]) -> Array:
        inputs, values, null_goes_left, left, right = self.columns.values()
        has_categories, pairs = self._pairs
        nodes = np.tile(np.array(roots, np.intp), len(rows))
        moving = np.flatnonzero(inputs[nodes] != LEAF)
        while len(moving):
            at = nodes[moving]
            x = rows[moving // len(roots), inputs[at]]
            goes_left = x <= values[at]
            if (listed := has_categories[at] & np.isfinite(x)).any():
                sought = at[listed] + 1j * x[listed]
                goes_left[listed] = pairs[pairs.searchsorted(sought)] == sought
            goes_left = np.where(np.isnan(x), null_goes_left[at], goes_left)
            nodes[moving] = at = np.where(goes_left, left[at], right[at])
            moving = moving[inputs[at] != LEAF]
        return np.asarray(values[nodes].reshape(len(rows), len(roots)), float)

    def margins(self, rows: Array) -> Array:
        has_null = np.isnan(rows[:, self.required]).any(axis=1, keepdims=True)
        rows = rows.copy()
        for at, fill in self.fills.items():
            rows[np.isnan(rows[:, at]), at] = fill
        for at, (low, high) in self.as_null.items():
            rows[(low < rows[:, at]) & (rows[:, at] <= high), at] = np.nan
        rows[:, self.floored] = np.floor(rows[:, self.floored])
        sums = np.column_stack([self._leaves(rows, roots).sum(axis=1) for roots in self.roots])
        return np.where(has_null, np.nan, sums + self.intercepts)
