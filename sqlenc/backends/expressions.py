"""Computes the expressions of DuckDB's dialect that have an operation on vectors."""

import functools
import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sqlglot import exp

from sqlenc.backends import vectors
from sqlenc.backends.vectors import Vector, require
from sqlenc.sql import Expr

_equal = partial(vectors.compared, np.equal)
_Type = exp.DataType.Type
_TYPES: dict[exp.DType, np.dtype[Any]] = {
    _Type.TINYINT: np.dtype(np.int8),
    _Type.SMALLINT: np.dtype(np.int16),
    _Type.INT: np.dtype(np.int32),
    _Type.BIGINT: np.dtype(np.int64),
    _Type.FLOAT: np.dtype(np.float32),
    _Type.DOUBLE: vectors.DOUBLE,
    _Type.TEXT: vectors.TEXT,
}
_OPERATIONS: dict[type | str, Callable[..., Vector]] = {
    exp.Null: lambda: vectors.NULL,
    exp.Add: partial(vectors.arithmetic, operator.add),
    exp.Sub: partial(vectors.arithmetic, operator.sub),
    exp.Mul: partial(vectors.arithmetic, operator.mul),
    exp.Div: vectors.divided,
    exp.Mod: vectors.remainder,
    exp.Neg: vectors.negated,
    exp.Abs: vectors.absolute,
    exp.Exp: partial(vectors.of_double, "exp"),
    exp.Ln: partial(vectors.of_double, "ln", least=math.ulp(0)),
    exp.Sqrt: partial(vectors.of_double, "sqrt", least=0),
    exp.Floor: partial(vectors.applied, np.floor),
    exp.EQ: _equal,
    exp.NEQ: partial(vectors.compared, np.not_equal),
    exp.LT: partial(vectors.compared, np.less),
    exp.LTE: partial(vectors.compared, np.less_equal),
    exp.GT: partial(vectors.compared, np.greater),
    exp.GTE: partial(vectors.compared, np.greater_equal),
    exp.Least: partial(vectors.extreme, np.less),
    exp.Greatest: partial(vectors.extreme, np.greater),
    exp.And: vectors.both,
    exp.Or: vectors.either,
    exp.Not: vectors.opposite,
    exp.Coalesce: vectors.coalesced,
    exp.Nullif: lambda value, other: vectors.null_where(value, _equal(value, other)),
    exp.DPipe: vectors.joined,
    "EPOCH_US": vectors.microseconds,
    "TRUNC": partial(vectors.applied, np.trunc),
    "ISFINITE": partial(vectors.applied, np.isfinite),
    "ISINF": partial(vectors.applied, np.isinf),
}
"""For expressions whose operands are all values. Other functions go by name."""


class Values:
    """Of expressions over the same rows. Each is computed once."""

    def __init__(self, column: Callable[[str], Vector]) -> None:
        self._column = functools.cache(column)
        self._known: dict[Expr, Vector] = {}

    def of(self, node: Expr) -> Vector:
        match node:
            case exp.Column():
                return self._column(node.name)
            case exp.Literal():
                return vectors.constant(node.this, is_string=node.is_string)
            case exp.Paren():
                return self.of(node.this)
        if (found := self._known.get(node)) is None:
            found = self._known[node] = self._computed(node)
        return found

    def _computed(self, node: Expr) -> Vector:
        if operation := _OPERATIONS.get(node.name if type(node) is exp.Anonymous else type(node)):
            operands = [node.args.get("this"), node.args.get("expression"), *node.expressions]
            return operation(*(self.of(own) for own in operands if isinstance(own, Expr)))
        match node:
            case exp.Case():
                return self._case(node)
            case exp.Cast():
                return self._cast(node)
            case exp.Is(expression=exp.Null()):
                found = vectors.is_null(self.of(node.this))
                return vectors.opposite(found) if node.args.get("negate") else found
            case exp.In(expressions=[_, *_]):
                value = self.of(node.this)
                return vectors.either(*(_equal(value, self.of(own)) for own in node.expressions))
            case exp.Between():
                low, value, high = (self.of(node.args[name]) for name in ("low", "this", "high"))
                ends = (low, value), (value, high)
                return vectors.both(*(vectors.compared(np.less_equal, *pair) for pair in ends))
        raise vectors.DeclinedError

    def _case(self, node: exp.Case) -> Vector:
        branches, default = node.args["ifs"], node.args.get("default") or exp.Null()
        tests = [self.of(own.this) for own in branches]
        tests = [_equal(self.of(node.this), own) for own in tests] if node.this else tests
        if isinstance(default, exp.Anonymous) and default.name == "ERROR":
            require(vectors.either(*tests).true.all())
            default = exp.Null()
        results = [*(own.args["true"] for own in branches), default]
        return vectors.chosen([own.true for own in tests], list(map(self.of, results)))

    def _cast(self, node: exp.Cast) -> Vector:
        require(node.to.this in _TYPES and not node.to.expressions)
        match node.to.this, node.this:
            case _Type.BIGINT, exp.DPipe(
                this=exp.Literal(this="0x"),
                expression=exp.Substring(
                    this=exp.MD5(this=text),
                    args={"start": exp.Literal(this="1"), "length": exp.Literal(this="8")},
                ),
            ):  # the dialect's hash
                return vectors.hashed(self.of(text))
        return vectors.cast(self.of(node.this), _TYPES[node.to.this])
