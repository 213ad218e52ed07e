"""SQL's operations on text, by Arrow's functions, which treat NULL and order as DuckDB does."""

import functools
import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sqlenc.backends import vectors
from sqlenc.backends.local import Local
from sqlenc.backends.text_words import TEXT_TYPES
from sqlenc.backends.vectors import Mask, Vector, require

_TEXT = pa.large_string()
_MOST_HASHED = 5000
"""From here on DuckDB's MD5 makes up for the time that its query takes to start."""
_FIRST_BYTES = (
    "SELECT CAST(COALESCE(md5_number(x), 0) & 4294967295::UHUGEINT AS UINTEGER) FROM sqlenc_texts"
)
"""The digest's first byte is the number's lowest. Hex digits would take a third longer."""


class Texts(Vector):
    """Any operation on numbers is declined for them."""

    def __init__(self, column: pa.Array) -> None:
        self.column = column if column.type == _TEXT else column.cast(_TEXT)
        self.null = vectors.null_of(column) if column.null_count else None

    @property
    def data(self) -> NDArray[Any]:  # type: ignore[override]
        raise vectors.DeclinedError

    def _of_rows(self, count: int) -> pa.Array:
        return self.column if len(self.column) == count else pa.repeat(self.column[0], count)

    def to_arrow(self, count: int) -> pa.Array:
        require((own := self._of_rows(count)).nbytes < 2**31)
        return own.cast(pa.string())

    def ends(self, count: int) -> NDArray[np.object_]:
        """The least and the greatest of `count` rows, if there are any."""
        found = pc.min_max(self._of_rows(count)).as_py().values()
        return np.array([end for end in found if end is not None], object)


def from_arrow(column: pa.Array | pa.Scalar) -> Vector:
    """Of any type."""
    column = pa.repeat(column, 1) if isinstance(column, pa.Scalar) else column
    column = column.dictionary_decode() if isinstance(column, pa.DictionaryArray) else column
    return Texts(column) if column.type in TEXT_TYPES else vectors.from_arrow(column)


@functools.lru_cache(maxsize=4096)
def constant(text: str) -> Texts:
    return Texts(pa.array([text], _TEXT))


def _operand(vector: Vector) -> pa.Array | pa.Scalar:
    if not isinstance(vector, Texts):
        require(vector is vectors.NULL)
        return pa.scalar(None, _TEXT)
    return vector.column[0] if len(vector.column) == 1 else vector.column


def applied(function: str, *operands: Vector) -> Vector:
    return from_arrow(pc.call_function(function, list(map(_operand, operands))))


def joined(*operands: Vector) -> Vector:
    return applied("binary_join_element_wise", *operands, constant(""))


def like(texts: Vector, pattern: str) -> Vector:
    require("\\" not in pattern)  # which only Arrow takes for an escape
    return from_arrow(pc.match_like(_operand(texts), pattern))


def of_number(vector: Vector) -> Vector:
    """A cast, which only for whole numbers has one spelling."""
    if isinstance(vector, Texts):
        return vector
    require(vector is vectors.NULL or vector.data.dtype.kind == "i")
    null = vectors.is_null(vector).data
    return Texts(vectors.to_arrow(*np.broadcast_arrays(vector.data, null)))


def chosen(tests: Sequence[Mask], results: Sequence[Vector]) -> Vector:
    """The result of the first test that holds, and else the one after theirs."""
    *each, found = map(_operand, results)
    for test, result in zip(tests[::-1], each[::-1], strict=True):
        found = pc.if_else(pa.array(test) if len(test) != 1 else bool(test[0]), result, found)
    return from_arrow(found)


def hashed(texts: Vector) -> Vector:
    """The first eight hex digits of MD5."""
    require(isinstance(texts, Texts))
    assert isinstance(texts, Texts)
    if len(texts.column) > _MOST_HASHED:
        table = pa.table({"x": texts.column})
        found = Local(is_brief=True).fetch(_FIRST_BYTES, {"sqlenc_texts": table})
        return Vector(np.asarray(found[0]).byteswap().astype(np.int64), texts.null)
    each = texts.column.view(pa.large_binary()).to_pylist()
    digests = b"".join([hashlib.md5(own or b"").digest() for own in each])
    return Vector(np.frombuffer(digests, ">u4")[::4].astype(np.int64), texts.null)
