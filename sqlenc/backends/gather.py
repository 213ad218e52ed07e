"""Gives each row the values of its code."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sqlenc.backends.dictionaries import Codes
from sqlenc.backends.threads import MANY_ROWS, side_by_side

type Column = NDArray[Any] | pa.ChunkedArray
type Columns = dict[str, Column]
type _Arrays = dict[str, NDArray[Any]]

_eights = partial(itertools.batched, n=8, strict=False)


def as_columns(table: pa.Table) -> Columns:
    """Only those with NULL stay in Arrow, each of whose calls costs more."""
    each = zip(table.column_names, table.columns, strict=True)
    return {name: own if own.null_count else own.to_numpy() for name, own in each}


def _ones(column: Column) -> int | None:
    """How many there are, in a column of whole numbers that are all 0 or 1."""
    if not (isinstance(column, np.ndarray) and column.dtype.kind == "i"):
        return None
    return None if np.count_nonzero(column >> 1) else int(np.count_nonzero(column))


def _typed(bits: NDArray[np.bool_], like: NDArray[Any]) -> NDArray[Any]:
    return bits.view(np.int8).astype(like.dtype, copy=False)


def _indicators(columns: _Arrays, codes: NDArray[np.uint8]) -> Columns:
    """Comparing bytes is ten times as quick as looking each one up.

    The columns share an allocation, since only a large one gets large pages.
    """
    found = codes == np.array([[own.argmax()] for own in columns.values()], np.uint8)
    return {name: _typed(bits, columns[name]) for name, bits in zip(columns, found, strict=True)}


def _each(name: str, column: Column, codes: Codes) -> Columns:
    if isinstance(column, np.ndarray):
        return {name: column.take(codes, mode="clip")}  # which skips the check of bounds
    return {name: column.take(codes)}


def _bits(columns: _Arrays, codes: Codes) -> Columns:
    """Eight columns of 0 and 1 are looked up as one byte."""
    packed = sum(own.astype(np.uint8) << at for at, own in enumerate(columns.values()))
    found = np.take(packed, codes, mode="clip")
    each = enumerate(columns.items())
    return {name: _typed((found & 2**at) != 0, own) for at, (name, own) in each}


def _jobs(columns: Columns, codes: Codes) -> Iterator[Callable[[], Columns]]:
    is_worth_it = len(codes) >= MANY_ROWS and len(columns) > 1
    indicators, bits = list[tuple[str, Any]](), list[tuple[str, Any]]()
    for name, own in columns.items():
        if not is_worth_it or (ones := _ones(own)) is None:
            yield partial(_each, name, own, codes)
        else:
            (indicators if ones == 1 and len(own) <= 256 else bits).append((name, own))
    yield from (partial(_bits, dict(some), codes) for some in _eights(bits))
    if indicators:
        narrow = codes.astype(np.uint8)
        yield from (partial(_indicators, dict(some), narrow) for some in _eights(indicators))


def gathered(columns: Columns, codes: Codes) -> Columns:
    each = side_by_side([*_jobs(columns, codes)], rows=len(codes))
    found = {name: column for some in each for name, column in some.items()}
    return {name: found[name] for name in columns}
