"""SQL's operations on NumPy arrays, with the same bits and types as in DuckDB.

Wherever the two could differ, or DuckDB would raise an error, an operation is declined.
"""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

type Mask = NDArray[np.bool_]

TIME = np.dtype("datetime64[us]")
_NUMBERS = [np.dtype(np.int32), np.dtype(np.int64), DOUBLE := np.dtype(np.float64)]
"""Each can take the place of those before it."""
_OPPOSITES: dict[np.ufunc, np.ufunc] = {np.greater: np.less_equal, np.greater_equal: np.less}


class DeclinedError(Exception):
    """The query has to go to DuckDB."""


def require(condition: object) -> None:
    if not condition:
        raise DeclinedError


def _and(mask: Mask, other: Mask) -> Mask:
    """As bytes, since NumPy is slow with booleans where one side is a single value."""
    return (mask.view(np.uint8) & other.view(np.uint8)).view(bool)


class Vector:
    """A value for each row, or one for all of them. Where it is `null`, `data` holds anything."""

    def __init__(
        self, data: NDArray[Any], null: Mask | None = None, span: tuple[int, int] | None = None
    ) -> None:
        self.data, self.null = data, null
        if span:
            self.span = span

    @functools.cached_property
    def span(self) -> tuple[int, int]:
        """Bounds of whole numbers. They show, without a look at each, that none overflows."""
        return int(self.data.min(initial=1)), int(self.data.max(initial=0))

    @property
    def is_constant(self) -> bool:
        return len(self.data) == 1 and (self.null is None or len(self.null) == 1)

    def where(self, mask: Mask) -> Mask:
        """The same, but never at a NULL."""
        return mask if self.null is None else _and(mask, ~self.null)

    @functools.cached_property
    def true(self) -> Mask:
        require(self.data.dtype == bool)
        return self.where(self.data)

    @functools.cached_property
    def has_nan(self) -> bool:
        may_have = self.data.dtype == DOUBLE and np.isnan(self.data.max(initial=0))
        return bool(may_have and self.where(np.isnan(self.data)).any())


NULL = Vector(np.array([False]), np.array([True]))


@functools.lru_cache(maxsize=4096)
def constant(text: str) -> Vector:
    if "e" in text:
        return Vector(np.array([float(text)]))
    require(text.isdigit() and (number := int(text)) < 2**63)  # and so no DECIMAL or HUGEINT
    return Vector(np.array([number], np.int32 if number < 2**31 else np.int64), None, (number,) * 2)


def null_of(column: pa.Array) -> Mask:
    byte, bit = divmod(column.offset, 8)
    is_valid = np.frombuffer(column.buffers()[0], np.uint8)[byte : byte + len(column) // 8 + 2]
    return np.unpackbits(~is_valid, bitorder="little")[bit : bit + len(column)].view(bool)


def from_arrow(column: pa.Array) -> Vector:
    kind = column.type
    if kind == pa.timestamp("us", getattr(kind, "tz", None)):
        numbers = from_arrow(column.view(pa.int64()))
        return Vector(numbers.data.view(TIME), numbers.null)
    require(pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_())
    null = null_of(column) if column.null_count else None
    if null is not None:  # or NumPy would get a copy, with NaN in it
        buffers = [None, column.buffers()[1]]
        column = pa.Array.from_buffers(kind, len(column), buffers, offset=column.offset)
    return Vector(column.to_numpy(zero_copy_only=False), null)


def to_arrow(data: NDArray[Any], null: Mask | None) -> pa.Array:
    column = pa.array(data)
    if null is None or not null.any():
        return column
    is_valid = pa.py_buffer(np.packbits(~null, bitorder="little"))  # Arrow takes six times as long
    return pa.Array.from_buffers(column.type, len(column), [is_valid, *column.buffers()[1:]])


def _null_in_any(vectors: Iterable[Vector]) -> Mask | None:
    masks = [own.null for own in vectors if own.null is not None]
    return functools.reduce(np.logical_or, masks) if masks else None


def cast(vector: Vector, to: np.dtype[Any]) -> Vector:
    data = vector.data
    if vector is NULL:
        return Vector(np.zeros(1, to), NULL.null)
    if data.dtype == to:
        return vector
    require(data.dtype.kind in "biuf")
    if to.kind == "f":
        found = Vector(data.astype(to), vector.null)
        require(to == DOUBLE or not found.where(np.isinf(found.data)).any())
        return found
    if data.dtype.kind == "f":  # DuckDB would round
        found = Vector(data.astype(to), vector.null)
        require(not found.where(found.data != data).any())
        return found
    return _whole(data.astype(to), vector.null, vector.span)


def _whole(data: NDArray[Any], null: Mask | None, ends: Sequence[int]) -> Vector:
    low, high = min(ends), max(ends)
    require(max(-low, high) < 2 ** (8 * data.itemsize - 1))
    return Vector(data, null, (low, high))


def alike(vectors: Sequence[Vector]) -> list[Vector]:
    """In the one type that DuckDB would give them all."""
    kinds = {own.data.dtype for own in vectors if own is not NULL}
    require(kinds and (len(kinds) == 1 or kinds.issubset(_NUMBERS)))
    kind = kinds.pop() if len(kinds) == 1 else max(kinds, key=_NUMBERS.index)
    require(kind in _NUMBERS or kind.kind == "b")
    return [cast(own, kind) for own in vectors]


def comparable(vectors: Sequence[Vector]) -> list[Vector]:
    """To DuckDB, NaN is the greatest number, and equal to itself."""
    require(not any(own.has_nan for own in vectors))
    return alike(vectors)


def compared(function: np.ufunc, *vectors: Vector) -> Vector:
    """NaN is never less than a number in NumPy either, so on the left it needs no search."""
    first, second = alike(vectors)
    require(not second.has_nan)
    if first.data.dtype == DOUBLE and function in _OPPOSITES:
        return Vector(~_OPPOSITES[function](first.data, second.data), _null_in_any(vectors))
    return Vector(function(first.data, second.data), _null_in_any(vectors))


def extreme(beats: np.ufunc, *vectors: Vector) -> Vector:
    """LEAST or GREATEST, which pass over NULL. Of 0.0 and -0.0, the first stays."""
    found, *others = comparable(vectors)
    for other in others:
        wins = beats(other.data, found.data)
        wins = wins if found.null is None else wins | found.null
        found = chosen([other.where(wins)], [other, found])
    return found


def arithmetic(function: Callable[[Any, Any], Any], *vectors: Vector) -> Vector:
    """Adding, subtracting or multiplying."""
    first, second = alike(vectors)
    require(first.data.dtype in _NUMBERS and NULL not in vectors)
    data, null = function(first.data, second.data), _null_in_any(vectors)
    if data.dtype == DOUBLE:
        return Vector(data, null)
    return _whole(data, null, [function(a, b) for a in first.span for b in second.span])


def negated(vector: Vector) -> Vector:
    return arithmetic(operator.mul, vector, Vector(np.array([-1], np.int32), None, (-1, -1)))


def absolute(vector: Vector) -> Vector:
    require(vector.data.dtype in _NUMBERS)
    if vector.data.dtype == DOUBLE:
        return Vector(np.abs(vector.data), vector.null)
    if vector.span[0] >= 0:
        return vector
    return _whole(np.abs(vector.data), vector.null, [0, *map(abs, vector.span)])


def divided(*vectors: Vector) -> Vector:
    first, second = alike(vectors)
    require(first.data.dtype == DOUBLE)
    return Vector(first.data / second.data, _null_in_any(vectors))


def remainder(*vectors: Vector) -> Vector:
    """It has the sign of the dividend."""
    first, second = alike(vectors)
    require(first.data.dtype.kind == "i" and second.null is None and second.span[0] > 0)
    (low, high), (least, most) = first.span, second.span
    if low < 0:
        return Vector(np.fmod(first.data, second.data), first.null, (-most, most))
    if high < least:
        return first
    # NumPy divides by a constant far sooner than it does %, and sooner still without a sign.
    kind, unsigned = first.data.dtype, f"u{first.data.itemsize}"
    multiple = (first.data.view(unsigned) // second.data.view(unsigned)).view(kind)
    multiple *= second.data
    return Vector(np.subtract(first.data, multiple, out=multiple), first.null, (0, most))


def of_double(name: str, vector: Vector, *, least: float | None = None) -> Vector:
    """Arrow calls the C library, as DuckDB does. NumPy's own last digit may differ from that."""
    require(vector.data.dtype == DOUBLE)
    require(least is None or not vector.where(vector.data < least).any())
    return Vector(pc.call_function(name, [pa.array(vector.data)]).to_numpy(), vector.null)


def applied(function: np.ufunc, vector: Vector) -> Vector:
    require(vector.data.dtype == DOUBLE)
    return Vector(function(vector.data), vector.null)


def microseconds(vector: Vector) -> Vector:
    """The two greatest sizes stand for infinity."""
    require(vector.data.dtype == TIME)
    found = Vector(vector.data.view(np.int64), vector.null)
    require(max(map(abs, found.span)) < 2**62)
    return found


def is_null(vector: Vector) -> Vector:
    return Vector(NULL.data if vector.null is None else vector.null)


def not_null(vector: Vector, count: int) -> NDArray[Any]:
    """Those of the values of `count` rows, to be counted or compared."""
    data = np.broadcast_to(comparable([vector])[0].data, count)
    if vector.null is None:
        return data
    return data[np.flatnonzero(np.broadcast_to(~vector.null, count))]  # a mask would branch


def opposite(vector: Vector) -> Vector:
    return Vector(~vector.true, vector.null)


def either(*vectors: Vector) -> Vector:
    true = functools.reduce(np.logical_or, (own.true for own in vectors))
    null = _null_in_any(vectors)
    return Vector(true, null if null is None else null & ~true)


def both(*vectors: Vector) -> Vector:
    return opposite(either(*map(opposite, vectors)))


def null_where(vector: Vector, test: Vector) -> Vector:
    if not test.true.any():
        return vector
    return Vector(vector.data, test.true if vector.null is None else test.true | vector.null)


def chosen(tests: Sequence[Mask], results: Sequence[Vector]) -> Vector:
    """The result of the first test that holds, and else the one after theirs."""
    *each, found = alike(results)
    branches, are_constant = list[tuple[Mask, Vector]](), all(own.is_constant for own in results)
    for test, result in zip(tests, each, strict=True):
        count = None if are_constant and len(test) > 1 else np.count_nonzero(test)
        if count == len(test):
            found = result
            break
        branches += [] if count == 0 else [(test, result)]
    if branches and are_constant:
        return _constant_chosen(branches, found)
    for test, result in reversed(branches):
        if found.null is NULL.null:
            found = Vector(result.data, ~result.where(test))
        else:
            has_null = _null_in_any([result, found]) is not None
            null = _either_of(test, is_null(result).data, is_null(found).data) if has_null else None
            found = Vector(np.where(test, result.data, found.data), null)
    return found


def _either_of(test: Mask, if_true: Mask, otherwise: Mask) -> Mask | None:
    found = _and(test, if_true) | _and(~test, otherwise)
    return found if found.any() else None


def _constant_chosen(branches: Sequence[tuple[Mask, Vector]], otherwise: Vector) -> Vector:
    """Counting the tests that a row fails takes a byte for each, and no branch."""
    tests, results = [test for test, _ in branches], [*(own for _, own in branches), otherwise]
    values = np.concatenate([own.data for own in results])
    has_null = any(own.null is not None and own.null[0] for own in results)
    numbers = values.tolist() if values.dtype.kind == "i" and not has_null else None
    if numbers == [1, 0]:
        return Vector(tests[0].astype(values.dtype), None, (0, 1))
    is_open = np.ones(len(tests[0]), bool)
    failed = np.zeros(len(is_open), np.min_scalar_type(len(tests)))
    for test in tests:
        np.greater(is_open, test, out=is_open)
        failed += is_open.view(np.uint8)
    if numbers == [*range(len(values))]:  # as for Bins
        return Vector(failed.astype(values.dtype), None, (0, len(values)))
    places, null = failed.astype(np.intp), np.concatenate([is_null(own).data for own in results])
    return Vector(values.take(places, mode="clip"), null.take(places) if has_null else None)


def coalesced(*vectors: Vector) -> Vector:
    return chosen([~is_null(own).data for own in vectors[:-1]], vectors)
