"""From treelite's trees to ours.

A library rounds an input before it compares it, and a pipeline may scale it first. Neither changes
the order of values, so each test is the same as `x <= t` for some double t, found by bisection.
XGBoost's `float32(x) < 1`, for one, becomes `x <= 0.9999999701976775`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sqlenc.learners.base import Array, Link
from sqlenc.learners.estimators import Estimator, Step, refusal
from sqlenc.learners.trees import LEAF, MOST_SPLITS, NODES

_LINKS: dict[str, Link] = {
    "identity": "identity",
    "identity_multiclass": "identity",
    "exponential": "log",
    "sigmoid": "logistic",
    "multiclass_ova": "logistic",
    "softmax": "softmax",
}
_NUMERICAL, _CATEGORICAL = 1, 2  # treelite's numbers for the types of node
_LESS = 2  # and for a comparison
_FIELDS = ("node_type", "split_index", "threshold", "cmp", "default_left", "cleft", "cright")
_TINY = np.finfo(float).tiny
_INFINITY = int(np.array(np.inf).view(np.int64))


def _last_at_most(step: Step, limits: Array) -> Array:
    """For each limit, the largest double that a rising function keeps within it."""

    def doubles(places: NDArray[np.int64]) -> Array:
        """The bits of doubles, read as integers, are in the same order."""
        return np.asarray(np.copysign(np.abs(places).view(np.float64), places))

    low, high = np.full(len(limits), -_INFINITY), np.full(len(limits), _INFINITY + 1)
    with np.errstate(all="ignore"):
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            passes = step(doubles(middle)) <= limits
            low, high = np.where(passes, middle, low), np.where(passes, high, middle)
    found = doubles(low)  # not every engine reads a subnormal number
    return np.where(np.abs(found) < _TINY, np.where(found < 0, -_TINY, 0), found)


class Ensemble:
    """An estimator's trees, for inputs that reach it through `steps`."""

    def __init__(self, estimator: Estimator, steps: Sequence[Step]) -> None:
        self._estimator, self._steps = estimator, steps
        self._header = estimator.trees.get_header_accessor().get_field
        self._trees = [
            estimator.trees.get_tree_accessor(at).get_field
            for at in range(estimator.trees.num_tree)
        ]
        each = {name: [tree(name) for tree in self._trees] for name in _FIELDS}
        self._fields = {name: np.concatenate(own) for name, own in each.items()}
        self._sizes = list(map(len, each["node_type"]))
        self._starts = np.cumsum([0, *self._sizes[:-1]])
        self.classes = int(self._header("num_class")[0])
        if (link := _LINKS.get(self._header("postprocessor"))) is None:
            raise refusal(
                estimator.name, f"the objective {estimator.objective!r} is not supported."
            )
        self.link: Link = link
        self.is_classifier = self.classes > 1 or link == "logistic"
        self._scale = float(self._header("sigmoid_alpha")[0])
        self._has_vectors = self._header("class_id")[0] == -1
        # A forest's two probabilities add up to 1.
        self._kept = [1] if self._has_vectors and self.classes == 2 else list(range(self.classes))
        self._check_size()

    def _field(self, name: str) -> NDArray[Any]:
        return np.concatenate([tree(name) for tree in self._trees])

    def _check_size(self) -> None:
        name, copies = self._estimator.name, len(self._kept) if self._has_vectors else 1
        if self._header("num_target")[0] > 1:
            raise refusal(name, "it predicts several targets. Fit one learner for each.")
        if (splits := copies * np.count_nonzero(self._fields["node_type"])) > MOST_SPLITS:
            raise refusal(
                name,
                f"it has {splits:,} splits, and the limit is {MOST_SPLITS:,}. Fit fewer trees, or "
                "limit their depth or their leaves.",
            )

    @property
    def intercepts(self) -> Array:
        return np.asarray(self._header("base_scores")[self._kept] * self._scale)

    def _seen(self, step: Step) -> Step:
        return lambda values: self._estimator.rounded(step(values))

    def _comparisons(self) -> dict[Step, NDArray[np.intp]]:
        """The splits by size whose inputs pass through each step."""
        numbers = {step: at for at, step in enumerate(dict.fromkeys(self._steps))}
        of_node = np.array([numbers[step] for step in self._steps])[self._fields["split_index"]]
        by_size = self._fields["node_type"] == _NUMERICAL
        return {step: np.flatnonzero(by_size & (of_node == at)) for step, at in numbers.items()}

    def _thresholds(self) -> Array:
        given = self._fields["threshold"].astype(float)
        given = np.where(self._fields["cmp"] == _LESS, np.nextafter(given, -np.inf), given)
        found = np.full(len(given), -np.inf)
        for step, places in self._comparisons().items():
            limits, back = np.unique(given[places], return_inverse=True)
            found[places] = _last_at_most(self._seen(step), limits)[back]
        return found

    def _categories(self) -> dict[int, list[float]]:
        """For each categorical split, the values of our input that it lists."""
        estimator, found = self._estimator, {}
        for node in np.flatnonzero(self._fields["node_type"] == _CATEGORICAL).tolist():
            number = self._starts.searchsorted(node, "right") - 1
            tree, at = self._trees[number], node - self._starts[number]
            span = slice(tree("category_list_begin")[at], tree("category_list_end")[at])
            listed = tree("category_list")[span].tolist()
            known = estimator.categories.get(self._fields["split_index"][node])
            if known is not None and estimator.numbers_categories:
                listed = [known[code] for code in listed]
            found[node] = listed
        return found

    def _splits(self) -> dict[str, Any]:
        fields, estimator = self._fields, self._estimator
        inputs = np.where(fields["node_type"] == 0, LEAF, fields["split_index"])
        offsets = np.repeat(self._starts, self._sizes)
        left, right = (
            np.where(inputs == LEAF, 0, fields[n] + offsets) for n in ("cleft", "cright")
        )
        null_goes_left, thresholds = fields["default_left"].astype(bool), self._thresholds()
        lists = self._categories()
        lists_right = self._field("category_list_right_child") if lists else ()
        categories: list[Any] = [None] * len(inputs)
        for at, listed in lists.items():
            known, is_swapped = estimator.categories.get(inputs[at]), bool(lists_right[at])
            if known is not None and null_goes_left[at] != is_swapped:
                # A value that it does not know is missing, so the others are what must be listed.
                listed, is_swapped = list({*known} - {*listed}), not is_swapped
            if is_swapped:
                left[at], right[at], null_goes_left[at] = right[at], left[at], ~null_goes_left[at]
            categories[at] = sorted(map(float, listed))
        columns = inputs, thresholds, categories, null_goes_left, left, right
        return dict(zip(NODES.names, columns, strict=True))

    def _leaves(self, margin: int) -> Array:
        if not self._has_vectors:
            return self._field("leaf_value").astype(float)
        each = (
            tree("leaf_vector").take(tree("leaf_vector_begin").astype(int) + margin, mode="clip")
            for tree in self._trees
        )
        return np.concatenate(list(each)).astype(float)

    def nodes_and_roots(self) -> tuple[pa.Table, tuple[tuple[int, ...], ...]]:
        """A tree whose leaves have a value for each class becomes a tree for each."""
        splits, tables, roots = self._splits(), list[pa.Table](), []
        for margin in self._kept:
            own = self._starts[np.isin(self._header("class_id"), (margin, -1))]
            if self._has_vectors or not tables:
                first = len(tables) * sum(self._sizes)
                scale = self._scale / (len(own) if self._header("average_tree_output")[0] else 1)
                is_leaf = splits["input"] == LEAF
                values = np.where(is_leaf, self._leaves(margin) * scale, splits["value"])
                moved = {name: splits[name] + first * ~is_leaf for name in ("left", "right")}
                tables.append(pa.table(splits | moved | {"value": values}, NODES))
            roots.append(tuple((own + first).tolist()))
        return pa.concat_tables(tables).combine_chunks(), tuple(roots)

    def floored(self) -> tuple[int, ...]:
        is_categorical = self._fields["node_type"] == _CATEGORICAL
        inputs = np.unique(self._fields["split_index"][is_categorical]).tolist()
        return tuple(at for at in inputs if at not in self._estimator.categories)

    def fills(self) -> dict[int, float]:
        """For each input that is imputed, a value that ends up where NULL does."""
        found = {}
        for at, step in enumerate(self._steps):
            if not np.isnan(fill := step(np.array([np.nan]))).any():
                found[at] = float(_last_at_most(step, fill)[0])
        return found

    def as_null(self) -> dict[int, tuple[float, ...]]:
        """The range of each input that reaches the estimator as its missing value."""
        if (missing := self._estimator.missing) is None:
            return {}
        limits, ranges = np.array([np.nextafter(missing, -np.inf), missing]), {}
        for step in dict.fromkeys(self._steps):
            seen = step if self._estimator.is_sparse else self._seen(step)
            ranges[step] = tuple(_last_at_most(seen, limits).tolist())
        return {at: ranges[step] for at, step in enumerate(self._steps)}
