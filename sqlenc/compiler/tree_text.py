"""Trees as CASE expressions.

They are written as text, which is a hundred times as quick as a node for each part. A CASE goes on
down the deeper side of each split and nests only for the other, so 63 leaves nest 5 deep at most.
No test meets NULL: it reads an input in which NULL is lower than any threshold, or else higher.
"""

import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from sqlglot import exp

from sqlenc import sql
from sqlenc.compiler.tree_inputs import NULL_AS, TreeInputs
from sqlenc.errors import UnsupportedError
from sqlenc.learners.trees import LEAF, Trees
from sqlenc.sql import Expr
from sqlenc.sql.dialects import Dialect

_REMEDY = "Fit fewer trees, or trees with fewer leaves."
_MOST_SHARED = 200
_MOST_SUMS = 50
"""Engines plan many small expressions sooner than one large."""


def _writer(dialect: Dialect, build: Callable[[float], Expr]) -> Callable[[float], str]:
    """Writes any double as the dialect writes a sample of it."""
    before, after = re.split(r"0\.5(?:e0)?", dialect.one_line(build(0.5)))
    if before.endswith("'"):
        return lambda value: f"{before}{value!r}{after}"
    return lambda value: f"{before}{sql.number_text(value)}{after}"


def _from_leaves(trees: Trees, of_split: Callable[[Any, Any], Any]) -> Any:
    """A number for each node: 0 for a leaf, and else some function of its children's."""
    inputs, left, right = (trees.columns[name] for name in ("input", "left", "right"))
    found = np.zeros(len(inputs), int)
    while True:
        new = np.where(inputs == LEAF, 0, of_split(found[left], found[right]))
        if np.array_equal(new, found):
            return found
        found = new


class TreeText:
    def __init__(
        self, dialect: Dialect, trees: Trees, inputs: TreeInputs, columns: Mapping[str, Expr]
    ) -> None:
        """`columns` say how to read each of the inputs' values."""
        self._dialect, self._trees, self._indicators = dialect, trees, inputs.indicators
        self._are_named = all(
            isinstance(own, exp.Column) and not own.table for own in columns.values()
        )
        texts = {
            name: own.name if self._are_named else dialect.one_line(sql.grouped(own))
            for name, own in columns.items()
        }
        self._names = {key: texts[name] for key, name in inputs.names.items()}
        self._shared: dict[str, str] = {}
        self._plain = _writer(dialect, sql.literal)
        self._typed = _writer(dialect, sql.double) if dialect.casts_doubles else self._plain
        self._nodes = {name: trees.nodes[name].to_pylist() for name in trees.nodes.column_names}
        self._depths = _from_leaves(trees, lambda a, b: np.maximum(a, b) + (a == b)).tolist()
        """How deep each node's CASE expressions nest: its Strahler number."""

    def _test(self, node: int, *, is_left: bool) -> str:
        """Whether a row takes that side."""
        nodes, null_goes_left = self._nodes, self._nodes["null_goes_left"][node]
        x, null = self._names[nodes["input"][node], null_goes_left], NULL_AS[null_goes_left]
        limit, listed = nodes["value"][node], nodes["categories"][node]
        if tests := self._indicators.get(nodes["input"][node]):
            off, on = ((v <= limit if listed is None else v in listed) == is_left for v in (0, 1))
            return f"1 = {on:d}" if on == off else tests[on].format(x)
        if listed is not None:
            values = ", ".join(map(self._plain, [*listed, *[null] * null_goes_left] or [-null]))
            return f"{x} {'IN' if is_left else 'NOT IN'} ({values})"
        if limit >= abs(null):  # every value goes left
            return f"{x} {'<>' if is_left else '='} {self._plain(abs(null))}"
        return f"{x} {'<=' if is_left else '>'} {self._plain(max(limit, -abs(null)))}"

    def _split(self, node: int) -> tuple[str, int, int]:
        """A test, the child for rows that pass it, which nests less deep, and the other."""
        left, right = self._nodes["left"][node], self._nodes["right"][node]
        is_left = self._depths[left] <= self._depths[right]
        return self._test(node, is_left=is_left), *((left, right) if is_left else (right, left))

    def share_tests(self) -> dict[str, str]:
        """Names the tests that a row is likely to meet several times, for the caller to compute.

        Half of a split's rows are taken to go each way.
        """
        meetings = Counter[str]()
        reached = [(root, 16) for own in self._trees.roots for root in own]
        for node, sixteenths in reached:
            if self._nodes["input"][node] != LEAF and sixteenths:
                test, *children = self._split(node)
                meetings[test] += sixteenths
                reached += [(child, sixteenths // 2) for child in children]
        common = (test for test, times in meetings.most_common(_MOST_SHARED) if times > 16)
        self._shared = {test: f"test__{at}" for at, test in enumerate(common)}
        return {name: test for test, name in self._shared.items()}

    def _tree(self, node: int) -> str:
        nodes, branches = self._nodes, []
        while nodes["input"][node] != LEAF:
            test, nested, node = self._split(node)
            is_leaf = nodes["input"][nested] == LEAF
            result = self._plain(nodes["value"][nested]) if is_leaf else self._tree(nested)
            branches.append(f"WHEN {self._shared.get(test, test)} THEN {result}")
        # One double makes all of a CASE's results doubles, where literals would be decimals.
        last = self._typed(nodes["value"][node])
        return f"CASE {' '.join(branches)} ELSE {last} END" if branches else last

    def _check(self, largest: int) -> None:
        trees, name, limits = self._trees, self._dialect.name, self._dialect.limits
        if limits.splits and trees.splits > limits.splits:
            raise UnsupportedError(
                f"{trees.name} has {trees.size}, and {name} takes {limits.splits:,} splits in a "
                f"query. {_REMEDY}"
            )
        if limits.splits_in_a_sum and largest > limits.splits_in_a_sum:
            raise UnsupportedError(
                f"A tree of {trees.name} has {largest + 1:,} leaves, and {name} takes "
                f"{limits.splits_in_a_sum + 1}. Fit trees with fewer leaves."
            )
        if limits.nested_cases and max(self._depths) >= limits.nested_cases:
            raise UnsupportedError(
                f"A tree of {trees.name} nests deeper than the {limits.nested_cases} CASE "
                f"expressions that {name} takes. Fit trees of under 512 leaves."
            )

    def _terms(self, roots: Sequence[int], count: int) -> list[str]:
        """Sums of `count` trees each. Their brackets keep the whole from being one deep chain."""
        dialect, added = self._dialect, "\n    + ".join
        batches = itertools.batched(map(self._tree, roots), count, strict=False)
        sums = [f"({added(some)})" if count > 1 else some[0] for some in batches]
        if not dialect.uncompiled or self._trees.splits <= dialect.limits.compiled_splits:
            return sums
        parts = sums if dialect.limits.splits_in_a_sum else [added(sums)]
        return [dialect.uncompiled.format(x=part) for part in parts]

    def of_margins(self) -> list[list[str]]:
        """The terms of each margin, which are sums of a few trees."""
        trees, dialect, limits = self._trees, self._dialect, self._dialect.limits
        roots = np.concatenate(trees.roots)
        largest = int(_from_leaves(trees, lambda left, right: left + right + 1)[roots].max())
        self._check(largest)
        count = math.ceil(len(roots) / _MOST_SUMS)
        if limits.splits_in_a_sum:
            count = min(count, limits.splits_in_a_sum // max(largest, 1))
        texts = [self._terms(own, count) for own in trees.roots]
        if (size := sum(len(text) for own in texts for text in own)) > limits.sql_bytes:
            hint = " Naming the columns with keep= also shortens it." * (not self._are_named)
            raise UnsupportedError(
                f"{trees.name} has {trees.size}, which make {size:,} bytes of SQL, and "
                f"{dialect.name} takes {limits.sql_bytes:,}. {_REMEDY}{hint}"
            )
        return texts
