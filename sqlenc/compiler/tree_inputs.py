"""The values of a row that trees test, each of which is computed once."""

from collections.abc import Mapping

import numpy as np
from sqlglot import exp

from sqlenc import sql
from sqlenc.learners.trees import Trees
from sqlenc.sql import Expr
from sqlenc.sql.dialects import Dialect
from sqlenc.sql.dialects.tidy import is_indicator, is_never_null

NULL_AS = {True: -1.7e308, False: 1.7e308}
"""By whether it is to go left."""


def _is_double(node: Expr) -> bool:
    """Whether it is plain to see. PostgreSQL would compare an integer as a slow decimal."""
    match node:
        case exp.Coalesce():
            return _is_double(node.expressions[-1])
        case exp.Case():
            return _is_double(node.args["ifs"][0].args["true"])
    return isinstance(node, exp.Cast) and node.is_type("double")


def _prepared(trees: Trees, at: int, feature: Expr) -> Expr:
    value = feature if _is_double(feature) else sql.double(feature)
    if at in trees.fills:
        value = sql.coalesce(value, sql.double(trees.fills[at]))
    if at in trees.as_null:
        low, high = map(sql.literal, trees.as_null[at])
        value = sql.case((sql.any_of([value <= low, value > high]), value))
    return exp.Floor(this=value) if at in trees.floored else value


class TreeInputs:
    def __init__(self, dialect: Dialect, trees: Trees, features: Mapping[str, Expr]) -> None:
        self.values: dict[str, Expr] = {}
        self.names: dict[tuple[int, bool], str] = {}
        """By an input's place, and by whether NULL goes left."""
        self.indicators: dict[int, tuple[str, str]] = {}
        """For an input of 0 or 1, the tests for each, with `{}` for its name."""
        self.required: list[str] = []
        """The values that may be NULL, and then leave the row without a prediction."""
        self._trees, self._levels = trees, dict[Expr, str]()
        for at in trees.used:
            feature = features[trees.inputs[at]]
            is_bare = at not in trees.as_null and is_indicator(feature)
            test = feature.args["ifs"][0].this if is_bare else None
            if isinstance(test, exp.EQ) and test.expression.is_int and is_never_null(test):
                self._add_level(at, test)
            elif test is not None and dialect.is_true == "x":
                self.indicators[at] = "NOT {}", "{}"
                self._add(at, test if is_never_null(test) else sql.coalesce(test, exp.false()))
            else:
                self._add(at, _prepared(trees, at, feature))

    def _add_level(self, at: int, test: exp.EQ) -> None:
        """All of a key's indicators read its level's number, and only where a row reaches them."""
        name = self._levels.setdefault(test.this, f"level__{len(self._levels)}")
        self.values[name], number = test.this, test.expression.to_py()
        self.names[at, False] = self.names[at, True] = name
        self.indicators[at] = f"{{}} <> {number}", f"{{}} = {number}"

    def _add(self, at: int, value: Expr) -> None:
        columns, is_required = self._trees.columns, at in self._trees.required
        for is_left in np.unique(columns["null_goes_left"][columns["input"] == at]).tolist():
            name, own = f"x__{at}", value
            if not (is_required or is_never_null(value)):
                name = f"{'lo' if is_left else 'hi'}__{at}"
                own = sql.coalesce(value, sql.double(NULL_AS[is_left]))
            self.names[at, is_left], self.values[name] = name, own
        if is_required and not is_never_null(value):
            self.required.append(f"x__{at}")
