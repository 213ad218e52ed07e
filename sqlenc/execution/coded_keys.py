"""A statistic's keys as codes, with what its options make of rare levels and of NULL."""

import functools

import numpy as np
import pyarrow as pa

from sqlenc import sql
from sqlenc.backends.dictionaries import Codes, combinations, crossed
from sqlenc.backends.inputs import Input
from sqlenc.backends.memory import evaluate_rows
from sqlenc.backends.vectors import Mask
from sqlenc.columns.local_source import POSITION
from sqlenc.compiler.pooling import POOLED, add_pooled_flag
from sqlenc.fitting.exact_sums import by_code, rounded_once
from sqlenc.fitting.level_codes import part_codes
from sqlenc.fitting.terms import Terms
from sqlenc.sql.dialects import DUCKDB
from sqlenc.sql.query import Query
from sqlenc.state.layout import Grouping, Layout, StatisticGroup
from sqlenc.stats.measures import WEIGHT

type CodedKey = tuple[Codes, int]
"""Each row's code, and the number of levels. A bundle has one for each grouping."""
POOL = 0
"""The code of the rare levels, if they are pooled."""


def coded_keys(layout: Layout, rows: Input, group: StatisticGroup, terms: Terms) -> list[CodedKey]:
    if group.encoder.pools:
        return [_pooled(layout, rows, group, terms)]
    return [_coded(layout, rows, grouping) for grouping in group.groupings]


def _coded(layout: Layout, rows: Input, grouping: Grouping) -> CodedKey:
    if not grouping.parts:
        return np.zeros(rows.count(), np.intp), 1
    codes, places = combinations([part_codes(layout, rows, part) for part in grouping.parts])
    return codes, len(places[0])


def _pooled(layout: Layout, rows: Input, group: StatisticGroup, terms: Terms) -> CodedKey:
    keys, addends = layout.aliases(group.key.parts), terms.addends([WEIGHT])
    codes, values = crossed([part_codes(layout, rows, part) for part in group.key.parts])
    sums = addends.sums(by_code(codes, len(values[0]), addends.terms), rounded_once)
    sizes = pa.table([*values, *terms.finished([WEIGHT], sums)], [*keys, WEIGHT.name])
    flags = add_pooled_flag(query := Query(DUCKDB, ["sizes"]), "own", group.encoder, "sizes", keys)
    select = sql.select(sql.columns([POOLED, POSITION]), flags)
    is_kept = np.asarray(evaluate_rows(query, select, {"sizes": sizes})[0]) == 0
    numbers = np.where(is_kept, np.cumsum(is_kept), POOL)
    return numbers.take(codes, mode="clip"), int(is_kept.sum()) + 1


def missing_rows(layout: Layout, rows: Input, group: StatisticGroup) -> Mask | None:
    """Those with NULL in the key, if there are any and that is no level."""
    if group.encoder.missing == "level":
        return None
    each = (part_codes(layout, rows, part) for part in group.key.parts)
    masks = [np.asarray(own.values.is_null())[own.codes] for own in each if own.values.null_count]
    return functools.reduce(np.logical_or, masks) if masks else None
