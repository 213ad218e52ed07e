"""Puts a code's levels in order and numbers them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sqlenc import sql
from sqlenc.backends.memory import evaluate
from sqlenc.columns.keys import Bins, Column, Part
from sqlenc.compiler.pooling import POOLED, add_pooled_flag
from sqlenc.encoders.codes import Code
from sqlenc.encoders.levels import INDEX, Levels, level_values
from sqlenc.errors import PlanError, brief, listing
from sqlenc.sql.dialects import DUCKDB
from sqlenc.sql.query import Query
from sqlenc.state.layout import CodeGroup, FeatureGroup, Layout
from sqlenc.stats.measures import FIRST, WEIGHT

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?$"
Categories = Mapping[str, Sequence[Any]]
"""The levels of each ordered categorical column."""


def with_declared(
    layout: Layout, group: CodeGroup, stats: pa.Table, categories: Categories
) -> pa.Table:
    """A declared category or a range has its place in a code even if no row has it.

    NULL has one only if it is a level.
    """
    key, *others = group.key.parts
    if group.encoder.missing != "level":
        for at in range(len(group.key.parts)):
            stats = stats.filter(stats[at].is_valid())
    levels = (
        categories.get(key.column) if isinstance(key, Column) else key.declared_levels(layout.types)
    )
    if others or not levels or group.encoder.listed:
        return stats
    declared = pc.unique(pa.array(levels).cast(stats[0].type)).drop_null()
    absent = declared.filter(pc.invert(pc.is_in(declared, stats[0].combine_chunks())))
    sums = (
        pa.repeat(pa.scalar(2**62 if field.name == FIRST.name else 0, field.type), len(absent))
        for field in list(stats.schema)[1:]
    )
    return pa.concat_tables([stats, pa.table([absent, *sums], schema=stats.schema)])


def number_levels(
    layout: Layout,
    group: CodeGroup,
    stats: pa.Table,
    all_rows: float,
    categories: Categories,
) -> Levels:
    keys, code = layout.aliases(group.key.parts), group.encoder
    if code.listed is not None:
        seen = stats.select(keys).slice(0, None if code.lists_every_level else 0)
        option = next(name for name in ("table", "mapping", "order") if code.options().get(name))
        table = _listed(layout, group, code.listed, seen, option)
        pooled = np.zeros(table.num_rows, bool)
    else:
        order = _order(group, stats, categories)
        table, pooled = stats.select(keys).take(order), _pooled(code, stats, keys, all_rows)[order]
    is_null = (
        table[0].is_null().to_numpy() & ~pooled if len(keys) == 1 else np.zeros(len(pooled), bool)
    )
    ranked = ~pooled & ~is_null
    ranks, has_pool, has_null = int(ranked.sum()), bool(pooled.any()), bool(is_null.any())
    indexes = np.where(ranked, np.cumsum(ranked) - 1, np.where(pooled, ranks, ranks + has_pool))
    return Levels(
        group.key,
        layout.types,
        table.append_column(INDEX, pa.array(indexes, pa.int64())),
        count=ranks + has_pool + has_null,
        pool=ranks if has_pool else None,
        null=ranks + has_pool if has_null else None,
    )


def _order(group: CodeGroup, stats: pa.Table, categories: Categories) -> NDArray[np.intp]:
    """The stats arrive sorted by bytes, which stays as the last word between levels that tie."""
    if group.encoder.order == "first_seen":
        return np.argsort(stats[FIRST.name].to_numpy(), kind="stable")
    criteria = (
        [-stats[WEIGHT.name].to_numpy().round(6)] if group.encoder.order == "frequency" else []
    )
    natural = [_natural(part, stats[at], categories) for at, part in enumerate(group.key.parts)]
    if any(ranks is not None for ranks in natural):
        for at, ranks in enumerate(natural):
            criteria += [] if ranks is None else [ranks]
            criteria.append(pc.rank(stats[at], tiebreaker="dense").to_numpy())
    return np.lexsort(criteria[::-1]) if criteria else np.arange(stats.num_rows)


def _natural(part: Part, values: pa.ChunkedArray, categories: Categories) -> NDArray[Any] | None:
    """Numbers to sort by, for levels whose bytes are in the wrong order."""
    if isinstance(part, Column) and part.column in categories:
        return np.asarray(pc.index_in(values, pa.array(categories[part.column], values.type)))
    if isinstance(part, Bins):
        return np.asarray(values)
    if not pa.types.is_string(values.type):
        return None
    if all(
        pc.all(pc.match_substring_regex(some, _NUMBER)).as_py() for some in (values[:1], values)
    ):
        return np.asarray(values.cast(pa.float64()))
    return None


def _pooled(code: Code, stats: pa.Table, keys: Sequence[str], all_rows: float) -> NDArray[np.bool_]:
    if not code.pools:
        return np.zeros(stats.num_rows, bool)
    query = Query(DUCKDB)
    table = query.add_table(
        "sizes", stats.append_column("place", pa.array(np.arange(stats.num_rows)))
    )
    flagged = add_pooled_flag(query, "sizes", code, table, keys, all_rows)
    select = sql.select(sql.columns([POOLED]), flagged, order=[sql.column("place")])
    return np.asarray(evaluate(query, select)[POOLED], bool)


def _listed(
    layout: Layout, group: FeatureGroup, listed: Sequence[Any], seen: pa.Table, option: str
) -> pa.Table:
    """The plan's own levels, which must cover those seen; NULL need not be listed."""
    key, width = group.key, seen.num_columns
    levels = [key.level(value, layout.types) for value in listed]
    for level, times in Counter(levels).most_common(1):
        if times > 1:
            raise PlanError(
                f"{option}= gives the level {brief(level)} {times} times. Give each once."
            )
    if option == "order" and None in levels[:-1]:
        raise PlanError(
            "NULL has no rank, so it can only come last in order=. Use Ordinal(mapping=)."
        )
    known = {*levels, None}
    if missing := [level for level in level_values(seen, width) if level not in known]:
        raise PlanError(
            f"{key!r} has the levels {listing(missing)}, which {option}= leaves out; it gives "
            f"{listing(levels)}. Add them, in quotes if they are text."
        )
    if width == 1 and seen[0].null_count and None not in levels:
        levels.append(None)
    try:
        rows = [(level,) for level in levels] if width == 1 else [tuple(level) for level in levels]
        parts = [pa.array(part) for part in zip(*rows, strict=True)]
        return pa.table(parts, names=seen.column_names).cast(seen.schema)
    except pa.ArrowException, ValueError, TypeError, OverflowError:
        raise PlanError(
            f"{option}= gives {listing(listed)}, but not all can be levels of {key!r}."
        ) from None
