"""For a handful of rows, finds their few levels in a large lookup without scanning it."""

from __future__ import annotations

import bisect
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

FEW_ROWS = 20
LARGE_LOOKUP = 5000


class LookupIndex:
    """A lookup, searchable by its first column."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table

    @cached_property
    def _sorted(self) -> tuple[pa.Table, pa.Array]:
        table = self._table.take(pc.sort_indices(self._table[0])).combine_chunks()
        return table, table[0].chunk(0)

    def rows_for(self, values: Iterable[Any]) -> pa.Table:
        """Python orders text by code point, which is the order of its UTF-8 bytes."""
        table, keys = self._sorted
        named = len(keys) - keys.null_count
        places = list(range(named, len(keys)))
        for value in set(values) - {None}:
            at = bisect.bisect_left(keys, value, 0, named, key=lambda key: key.as_py())
            while at < named and keys[at].as_py() == value:
                places.append(at)
                at += 1
        return table.take(pa.array(places, pa.int64()))
