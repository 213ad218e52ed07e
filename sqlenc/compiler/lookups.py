"""Fitted tables that a query joins: a row for each level."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sqlenc.columns.keys import Part
from sqlenc.sql.identifiers import unique
from sqlenc.state.layout import FeatureGroup

SEEN = "seen"


@dataclass(frozen=True)
class Lookup:
    """Values for each fitted level, and those for any other."""

    name: str
    parts: tuple[Part, ...]
    table: pa.Table
    """The key's parts, and then the values."""
    unseen: dict[str, float | None]


@dataclass(frozen=True)
class Lookups:
    """All that is worked out before compiling."""

    numbers: Mapping[FeatureGroup, Lookup]
    """What each code makes its features from, such as a level's index."""
    features: Mapping[FeatureGroup, Lookup]
    """Finished serving features, so that every engine gives the same bits."""


def merged(lookups: Sequence[Lookup]) -> tuple[pa.Table, list[dict[str, str]]]:
    """A full outer join of lookups on one key, and what each one's columns are called in it."""
    first = lookups[0]
    names = first.table.column_names[: len(first.parts)]
    keys = [lookup.table.select(names) for lookup in lookups]
    tables, result = [lookup.table for lookup in lookups], keys[0]
    if not all(result.equals(other) for other in keys[1:]):
        every = pa.concat_tables(keys)
        levels = _level_numbers(every)
        result = every.take(np.unique(levels, return_index=True)[1])
        ends = np.cumsum([len(table) for table in tables])
        for at, own in enumerate(np.split(levels, ends[:-1])):
            rows = np.full(len(result), -1)
            rows[own] = np.arange(len(own))
            tables[at] = tables[at].take(pa.array(rows, mask=rows < 0))
    taken, renamed = set(names), []
    for table in tables:
        renamed.append({name: unique(name, taken) for name in table.column_names[len(names) :]})
        for name, alias in renamed[-1].items():
            result = result.append_column(alias, table[name])
    return result, renamed


def _level_numbers(keys: pa.Table) -> NDArray[np.int64]:
    """Rows with the same keys get the same number, from 0 up. NULL is a value like any other."""
    numbers = np.zeros(len(keys), np.int64)
    for column in keys.columns:
        codes = pc.dictionary_encode(column.combine_chunks(), null_encoding="encode")
        pairs = numbers * len(codes.dictionary) + codes.indices.to_numpy()
        numbers = pc.dictionary_encode(pa.array(pairs)).indices.to_numpy().astype(np.int64)
    return numbers
