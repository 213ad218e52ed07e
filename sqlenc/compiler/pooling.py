"""Which levels fall into the pooled long tail."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from sqlenc import sql
from sqlenc.encoders.base import LevelEncoder
from sqlenc.sql.query import Query, extended
from sqlenc.stats.measures import WEIGHT

POOLED = "pooled"


def add_pooled_flag(
    query: Query,
    stem: str,
    encoder: LevelEncoder,
    table: str,
    keys: Sequence[str],
    all_rows: float | None = None,
) -> str:
    """Adds a CTE: a table of levels and weights, with a flag that never depends on the target.

    `all_rows` is the weight of all rows, where the levels' weights do not add up to it.
    """
    conditions = []
    if encoder.max_levels is not None:
        table = query.add(f"{stem}_ranks", _ranked(table, keys), "The levels, ranked by size")
    # Rescaled weights that should add up to the threshold can fall just short of it.
    least = sql.literal(encoder.min_count * (1 - 1e-9) if encoder.min_count else 0)
    if encoder.min_count and encoder.min_count < 1:
        added = sql.over(sql.total(sql.column(WEIGHT.name, table)))
        total = added if all_rows is None else sql.double(all_rows)
        table = query.add(
            f"{stem}_totals",
            extended(table, {"total_weight": total}),
            "The levels, with the size of all",
        )
        least = least * sql.column("total_weight", table)
    if encoder.max_levels is not None:
        rank, levels = sql.columns(["size_rank", "level_count"], table).values()
        conditions.append(sql.any_of([rank < encoder.max_levels, levels <= encoder.max_levels]))
    conditions.append(sql.column(WEIGHT.name, table) > least)
    # On ClickHouse the cast makes the column nullable, or a missing level would read as 0.
    flag = sql.cast(sql.case((sql.all_of(conditions), 0), otherwise=1), "INT")
    return query.add(
        f"{stem}_flags", extended(table, {POOLED: flag}), "Which levels are rare, and so pooled"
    )


def _ranked(table: str, keys: Sequence[str]) -> exp.Select:
    """A step of its own, since MariaDB miscomputes window functions inside AND and OR."""
    weight = sql.column(WEIGHT.name, table)
    rounded = exp.Floor(this=weight * 1_000_000 + sql.literal(0.5))  # so that a tie stays a tie
    order: list[sql.Expr] = [exp.Ordered(this=rounded, desc=True)]
    for key in sql.columns(keys, table).values():
        order += [sql.indicator(sql.is_null(key)), key]
    rank, levels = (
        sql.over(exp.RowNumber(), order=order),
        sql.over(sql.total(sql.indicator(weight > 0))),
    )
    return extended(table, {"size_rank": rank, "level_count": levels})
