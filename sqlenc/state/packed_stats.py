"""Tables of stats that are kept as codes until they are asked for."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sqlenc.state.layout import Grouping


def packed_keys(values: pa.Array, places: NDArray[np.intp]) -> pa.Array:
    """The `values` at some `places`."""
    is_text = pa.types.is_string(values.type) or pa.types.is_large_string(values.type)
    return _coded(values.cast(pa.string()), places) if is_text else values.take(places)


def packed_sums(sums: NDArray[np.float64]) -> pa.Array:
    """A small count is its own code."""
    is_small = sums.min(initial=0) >= 0 and (most := sums.max(initial=0)) < len(sums) / 2
    if is_small and (np.floor(sums) == sums).all():
        return _coded(pa.array(np.arange(most + 1)), sums)
    return pa.array(sums)


def _coded(values: pa.Array, places: NDArray[Any]) -> pa.Array:
    narrow = places.astype(np.min_scalar_type(-len(values)))
    return pa.DictionaryArray.from_arrays(narrow, values, safe=False)


class PackedStats(Mapping[Grouping, pa.Table]):
    """A cross has many levels, each of which repeats some texts and has few rows."""

    def __init__(self, packed: Mapping[Grouping, pa.Table]) -> None:
        self.packed = packed

    def __getitem__(self, grouping: Grouping) -> pa.Table:
        table = self.packed[grouping]
        for at, column in enumerate(table.columns):
            if pa.types.is_dictionary(column.type):
                plain = column.cast(column.type.value_type)
                table = table.set_column(at, table.column_names[at], plain)
        return table

    def __contains__(self, grouping: object) -> bool:
        return grouping in self.packed

    def __iter__(self) -> Iterator[Grouping]:
        return iter(self.packed)

    def __len__(self) -> int:
        return len(self.packed)
