"""Computes the expressions of DuckDB's dialect that have an operation on vectors."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlglot import exp

from sqlenc.backends import texts, vectors
from sqlenc.backends.texts import Texts
from sqlenc.backends.vectors import Vector, require
from sqlenc.columns.text_search import places_among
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
    "EPOCH_US": vectors.microseconds,
    "TRUNC": partial(vectors.applied, np.trunc),
    "ISFINITE": partial(vectors.applied, np.isfinite),
    "ISINF": partial(vectors.applied, np.isinf),
}
"""For expressions whose operands are all values. Other functions go by name."""
_ON_TEXTS: dict[type | str, Callable[..., Vector]] = {
    exp.EQ: partial(texts.applied, "equal"),
    exp.NEQ: partial(texts.applied, "not_equal"),
    exp.LT: partial(texts.applied, "less"),
    exp.LTE: partial(texts.applied, "less_equal"),
    exp.GT: partial(texts.applied, "greater"),
    exp.GTE: partial(texts.applied, "greater_equal"),
    exp.Length: partial(texts.applied, "utf8_length"),
    exp.Coalesce: partial(texts.applied, "coalesce"),
    exp.DPipe: texts.joined,
}


def _places(value: Texts, choices: Sequence[Expr]) -> NDArray[np.int32]:
    require(all(own.is_string for own in choices))
    return places_among(value.column, [own.this for own in choices])


class Values:
    """Of expressions over the same rows. Each is computed once."""

    def __init__(self, column: Callable[[str], Vector]) -> None:
        self._read = column
        self._known: dict[Expr | str, Vector] = {}

    def column(self, name: str) -> Vector:
        if (found := self._known.get(name)) is None:
            found = self._known[name] = self._read(name)
        return found

    def of(self, node: Expr) -> Vector:
        match node:
            case exp.Column():
                return self.column(node.name)
            case exp.Literal():
                return (texts.constant if node.is_string else vectors.constant)(node.this)
            case exp.Paren():
                return self.of(node.this)
        if (found := self._known.get(node)) is None:
            found = self._known[node] = self._computed(node)
        return found

    def _computed(self, node: Expr) -> Vector:
        kind = node.name if type(node) is exp.Anonymous else type(node)
        if kind in _OPERATIONS or kind in _ON_TEXTS:
            given = [node.args.get("this"), node.args.get("expression"), *node.expressions]
            operands = [self.of(own) for own in given if isinstance(own, Expr)]
            operations = _ON_TEXTS if Texts in map(type, operands) else _OPERATIONS
            require(kind in operations)
            return operations[kind](*operands)
        match node:
            case exp.Case():
                return self._case(node)
            case exp.Cast():
                return self._cast(node)
            case exp.Is(expression=exp.Null()):
                found = vectors.is_null(self.of(node.this))
                return vectors.opposite(found) if node.args.get("negate") else found
            case exp.In(expressions=[_, *_]):
                if isinstance(value := self.of(node.this), Texts):
                    return Vector(_places(value, node.expressions) >= 0, value.null)
                return vectors.either(*self._matches(node.this, node.expressions))
            case exp.Like(expression=exp.Literal(this=pattern, is_string=True)):
                require(not node.args.get("negate"))
                return texts.like(self.of(node.this), pattern)
            case exp.Between():
                low, value, high = (self.of(node.args[name]) for name in ("low", "this", "high"))
                ends = (low, value), (value, high)
                return vectors.both(*(vectors.compared(np.less_equal, *pair) for pair in ends))
        raise vectors.DeclinedError

    def _matches(self, node: Expr, choices: Sequence[Expr]) -> list[Vector]:
        if isinstance(value := self.of(node), Texts):
            places = _places(value, choices)
            return [Vector(places == at) for at in range(len(choices))]
        return [_equal(value, self.of(own)) for own in choices]

    def _case(self, node: exp.Case) -> Vector:
        branches, default = node.args["ifs"], node.args.get("default") or exp.Null()
        tests = [own.this for own in branches]
        tests = self._matches(node.this, tests) if node.this else [*map(self.of, tests)]
        if isinstance(default, exp.Anonymous) and default.name == "ERROR":
            require(vectors.either(*tests).true.all())
            default = exp.Null()
        masks, results = [own.true for own in tests], [own.args["true"] for own in branches]
        if isinstance(last := self.of(default), Texts) and not default.is_string:
            # The type is settled, so a branch that no row takes need not be computed.
            taken = [at for at, mask in enumerate(masks) if mask.any()]
            masks, results = [masks[at] for at in taken], [results[at] for at in taken]
        values = [*map(self.of, results), last]
        return (texts.chosen if Texts in map(type, values) else vectors.chosen)(masks, values)

    def _cast(self, node: exp.Cast) -> Vector:
        require(not node.to.expressions)
        match node.to.this, node.this:
            case _Type.TEXT, value:
                return texts.of_number(self.of(value))
            case _Type.BIGINT, exp.DPipe(
                this=exp.Literal(this="0x"),
                expression=exp.Substring(
                    this=exp.MD5(this=text),
                    args={"start": exp.Literal(this="1"), "length": exp.Literal(this="8")},
                ),
            ):  # the dialect's hash
                return texts.hashed(self.of(text))
        require(node.to.this in _TYPES)
        return vectors.cast(self.of(node.this), _TYPES[node.to.this])
