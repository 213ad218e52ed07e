"""Gives each row the values of its code."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sqlenc.backends.dictionaries import Codes
from sqlenc.backends.threads import MANY_ROWS, side_by_side

type Columns = dict[str, NDArray[Any] | pa.ChunkedArray]

_eights = partial(itertools.batched, n=8, strict=False)


def _ones(column: pa.ChunkedArray) -> int | None:
    """How many there are, in a column of whole numbers that are all 0 or 1."""
    if column.null_count or not pa.types.is_integer(column.type):
        return None
    values = column.to_numpy()
    return int(np.count_nonzero(values)) if values.min() >= 0 and values.max() <= 1 else None


def _typed(bits: NDArray[np.bool_], like: NDArray[Any]) -> NDArray[Any]:
    return bits.view(np.int8).astype(like.dtype, copy=False)


def _indicators(table: pa.Table, names: Sequence[str], codes: NDArray[np.uint8]) -> Columns:
    """Comparing bytes is ten times as quick as looking each one up."""
    columns = {name: table[name].to_numpy() for name in names}
    return {name: _typed(codes == int(own.argmax()), own) for name, own in columns.items()}


def _each(table: pa.Table, name: str, codes: Codes) -> Columns:
    if (column := table[name]).null_count:
        return {name: column.take(codes)}
    return {name: column.to_numpy().take(codes, mode="clip")}  # which skips the check of bounds


def _bits(table: pa.Table, names: Sequence[str], codes: Codes) -> Columns:
    """Eight columns of 0 and 1 are looked up as one byte."""
    columns = {name: table[name].to_numpy() for name in names}
    packed = sum(own.astype(np.uint8) << at for at, own in enumerate(columns.values()))
    found = np.take(packed, codes, mode="clip")
    each = enumerate(columns.items())
    return {name: _typed((found & 2**at) != 0, own) for at, (name, own) in each}


def _jobs(table: pa.Table, codes: Codes) -> Iterator[Callable[[], Columns]]:
    is_worth_it = len(codes) >= MANY_ROWS and table.num_columns > 1
    ones = {name: _ones(table[name]) if is_worth_it else None for name in table.column_names}
    if indicators := [name for name in ones if ones[name] == 1 and len(table) <= 256]:
        narrow = codes.astype(np.uint8)
        yield from (partial(_indicators, table, own, narrow) for own in _eights(indicators))
    bits = [name for name in ones if ones[name] is not None and name not in indicators]
    yield from (partial(_bits, table, own, codes) for own in _eights(bits))
    yield from (partial(_each, table, name, codes) for name in ones if ones[name] is None)


def gathered(table: pa.Table, codes: Codes) -> Columns:
    each = side_by_side([*_jobs(table, codes)], rows=len(codes))
    found = {name: column for some in each for name, column in some.items()}
    return {name: found[name] for name in table.column_names}
