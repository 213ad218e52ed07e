"""The numbered levels of a code."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from sqlenc.columns.keys import Key, Part
from sqlenc.columns.names import Suffix
from sqlenc.columns.reader import ColumnTypes
from sqlenc.errors import PlanError, brief, listing

INDEX = "level_index"
UNSEEN = -1


def level_values(table: pa.Table, width: int) -> list[Any]:
    """The first `width` columns as Python levels: values, or tuples for a Cross."""
    parts = [table.column(at).to_pylist() for at in range(width)]
    return parts[0] if width == 1 else list(zip(*parts, strict=True))


def with_labels(table: pa.Table, parts: Sequence[Part], types: ColumnTypes) -> pa.Table:
    """The first columns hold the parts' levels. A range's number becomes text, as in 18 to 25."""
    for at, part in enumerate(parts):
        if levels := part.declared_levels(types):
            labels = pa.array([str(part.shown(level, types)) for level in levels])
            table = table.set_column(at, table.column_names[at], labels.take(table[at]))
    return table


@dataclass(frozen=True, eq=False)
class Levels:
    """Ranked levels come first, then the pooled long tail, then NULL."""

    key: Key
    types: ColumnTypes
    table: pa.Table
    """The key's parts and the index, for every level; pooled ones share an index."""
    count: int
    pool: int | None = None
    null: int | None = None

    @property
    def ranks(self) -> int:
        """How many indexes have a place in the order, which NULL does not."""
        return self.count - (self.null is not None)

    @cached_property
    def indexes(self) -> dict[Any, int]:
        levels = level_values(self.table, len(self.key.parts))
        return dict(zip(levels, self.table[INDEX].to_pylist(), strict=True))

    def suffixes(self) -> list[Suffix]:
        """One for each index."""
        by_index = {index: level for level, index in self.indexes.items()}
        return [
            Suffix("other", "the pool")
            if index == self.pool
            else Suffix.of_level(self.key.shown(by_index[index], self.types))
            for index in range(self.count)
        ]

    def find(self, value: Any, option: str) -> int:
        level = self.key.level(value, self.types)
        if level not in self.indexes:
            raise PlanError(
                f"{option}={brief(value)} is not a level of {self.key!r}, whose levels are "
                f"{listing(self.indexes)}. Quote it if it is text."
            )
        return self.indexes[level]
