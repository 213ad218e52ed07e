"""Serves a frame from a finished lookup: each row finds its level there, and needs no query."""

import bisect
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from sqlenc.backends.chunks import one_chunk
from sqlenc.backends.dictionaries import Codes, index_in, matched
from sqlenc.backends.gather import Column, as_columns, gathered
from sqlenc.backends.inputs import Input
from sqlenc.backends.sorting import level_order
from sqlenc.compiler.lookups import Lookup
from sqlenc.errors import DataError, brief
from sqlenc.execution.compact import ARROW_TYPES
from sqlenc.fitting.level_codes import part_codes, uncoded_levels
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import CodeGroup, FeatureGroup, Layout, StatisticGroup

_FEW_VALUES = 20
_LARGE_LOOKUP = 5000


def can_gather(fitted: Fitted, group: FeatureGroup, rows: int) -> bool:
    """A code's lookup has all of its columns, which a few rows would not be worth."""
    encoder = group.encoder
    if encoder.unseen == "error" or encoder.missing != "level" or encoder.takes_words:
        return False
    if isinstance(group, CodeGroup):
        levels = len(fitted.levels[group].table)
        return levels <= rows or levels * len(fitted.names[group]) <= 100_000
    return isinstance(group, StatisticGroup) and group.has_one_table


def _ending_with(column: Column, last: float | None) -> Column:
    if isinstance(column, np.ndarray) and last is not None:
        return np.append(column, column.dtype.type(last))
    own = pa.chunked_array([column]) if isinstance(column, np.ndarray) else column
    return pa.chunked_array([*own.chunks, pa.array([last], own.type)])


class Gatherer:
    def __init__(self, layout: Layout, lookup: Lookup, names: list[str]) -> None:
        self._layout, self._parts, width = layout, lookup.parts, len(lookup.parts)
        self._keys = [*map(one_chunk, lookup.table.columns[:width])]
        features = lookup.table.select(range(width, lookup.table.num_columns))
        self._features = {
            name: _ending_with(column, lookup.unseen[own])
            for name, (own, column) in zip(names, as_columns(features).items(), strict=True)
        }

    def features(self, rows: Input, types: Mapping[str, str]) -> dict[str, Any]:
        codes, places = self._places(rows)
        if places is not None and len(places) * len(self._features) > len(codes):
            codes, places = places.take(codes, mode="clip"), None  # once, and not for each feature
        columns = {
            name: _typed(name, own if places is None else own.take(places), types.get(name))
            for name, own in self._features.items()
        }
        return gathered(columns, codes)

    def _places(self, rows: Input) -> tuple[Codes, Codes | None]:
        """Each row's code, and each code's row in the lookup, unless those are the same."""
        key, *others = self._keys
        if not others and rows.count() >= len(key):
            column = uncoded_levels(self._layout, rows, self._parts[0])
            if column is not None:
                return index_in(column, key, len(key)), None
        columns = [part_codes(self._layout, rows, part) for part in self._parts]
        if len(key) < _LARGE_LOOKUP or len(columns[0].values) > _FEW_VALUES:
            return matched(columns, self._keys)
        near = self._rows_with(columns[0].values.to_pylist())
        codes, places = matched(columns, [own.take(near) for own in self._keys])
        return codes, np.append(near, len(key)).take(places)

    @functools.cached_property
    def _order(self) -> tuple[Codes, pa.Array]:
        order = level_order(self._keys[0])
        return order, self._keys[0].take(order)

    def _rows_with(self, values: list[Any]) -> Codes:
        """By binary search. Python orders text by code point, as its UTF-8 bytes are ordered."""
        order, keys = self._order
        named = len(keys) - keys.null_count
        spans = [order[named:]]
        for value in (value for value in values if value is not None):
            first, end = (
                search(keys, value, 0, named, key=lambda key: key.as_py())
                for search in (bisect.bisect_left, bisect.bisect_right)
            )
            spans.append(order[first:end])
        return np.concatenate(spans)


def _typed(name: str, column: Column, kind: str | None) -> Column:
    if kind is None:
        return column
    if kind == "FLOAT" and (abs(np.asarray(column)) > np.finfo("f").max).any():
        raise DataError(f"The feature {brief(name)} is too large for 32 bits. Leave out dtype=.")
    if isinstance(column, np.ndarray):
        return column.astype(ARROW_TYPES[kind])
    return column.cast(ARROW_TYPES[kind], safe=False)
