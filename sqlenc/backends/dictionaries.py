"""Dictionary encoding: each value is hashed once, and all later work is on small integers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Codes = NDArray[np.intp]


def places_in(order: Codes) -> Codes:
    """Where each number stands in a permutation: `2, 0, 1` gives `1, 2, 0`."""
    places = np.empty(len(order), np.intp)
    places[order] = np.arange(len(order))
    return places


@dataclass(frozen=True)
class Coded:
    """The column `b, a, b` has the codes `0, 1, 0` and the values `b, a`. NULL is a value too."""

    codes: Codes
    values: pa.Array

    @classmethod
    def of(cls, column: pa.Array | pa.ChunkedArray) -> Coded:
        column = pa.chunked_array([column]) if isinstance(column, pa.Array) else column
        if pa.types.is_dictionary(column.type):  # whose values may include some that no row has
            whole = column.unify_dictionaries().combine_chunks()
            own = cls.of(whole.indices)
            return cls(own.codes, pa.DictionaryArray.from_arrays(own.values, whole.dictionary))
        if pa.types.is_floating(column.type):  # so that -0.0 is 0.0
            column = pc.add(column, pa.scalar(0, column.type))
        try:
            chunks = pc.dictionary_encode(column, null_encoding="encode").chunks
        except pa.ArrowException:  # as for lists, each of which then has a code of its own
            return cls(np.arange(len(column)), column.combine_chunks())
        codes = np.concatenate([chunk.indices.to_numpy() for chunk in chunks], dtype=np.intp)
        return cls(codes, chunks[-1].dictionary)

    @cached_property
    def ranked(self) -> Coded:
        """The same, with the values in the order of their bytes and NULL last."""
        order = pc.sort_indices(self.values).to_numpy()
        return Coded(places_in(order).take(self.codes), self.values.take(order))


def crossed(columns: Sequence[Coded]) -> tuple[Codes, list[pa.Array]]:
    """A code for each combination that occurs, and each column's value in those combinations."""
    codes = columns[0].codes
    if len(columns) == 1:
        return codes, [columns[0].values]
    places: list[Any] = [np.arange(len(columns[0].values))]
    for other in columns[1:]:
        pairs = Coded.of(pa.array(codes * len(other.values) + other.codes))
        earlier, own = np.divmod(pairs.values.to_numpy(), len(other.values))
        codes, places = pairs.codes, [*(at.take(earlier) for at in places), own]
    return codes, [own.values.take(at) for own, at in zip(columns, places, strict=True)]


def gathered(table: pa.Table, codes: Codes) -> dict[str, NDArray[np.generic] | pa.ChunkedArray]:
    """Each column's value for each code."""
    found, narrow = {}, None
    for name, column in zip(table.column_names, table.columns, strict=True):
        values = column.to_numpy()
        if column.null_count:
            found[name] = column.take(codes)
        elif len(values) <= 256 and np.count_nonzero(values) == 1 and values.max() == 1:
            # An indicator. Comparing bytes is ten times as quick as looking each one up.
            narrow = codes.astype(np.uint8) if narrow is None else narrow
            found[name] = (
                (narrow == int(values.argmax())).view(np.int8).astype(values.dtype, copy=False)
            )
        else:
            found[name] = values.take(codes, mode="wrap")  # which skips the check of bounds
    return found
