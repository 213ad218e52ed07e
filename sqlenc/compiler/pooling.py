"""Which levels fall into the pooled long tail."""

from collections.abc import Mapping, Sequence

from sqlglot import exp

from sqlenc import sql
from sqlenc.encoders.base import LevelEncoder
from sqlenc.sql import Expr
from sqlenc.sql.query import Query, extended
from sqlenc.stats.measures import WEIGHT

POOLED, KEY_NUMBER = "pooled", "key_number"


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
    return add_pooled_flags(query, stem, {0: encoder}, table, keys, all_rows)


def add_pooled_flags(
    query: Query,
    stem: str,
    encoders: Mapping[int, LevelEncoder],
    table: str,
    keys: Sequence[str],
    all_rows: float | None = None,
) -> str:
    """The same for the levels of several keys, which the column KEY_NUMBER then tells apart."""
    by = [sql.column(KEY_NUMBER, table)] if len(encoders) > 1 else []
    weight, figures = sql.column(WEIGHT.name, table), dict[str, Expr]()
    if any(encoder.max_levels is not None for encoder in encoders.values()):
        rounded = exp.Floor(this=weight * 1_000_000 + sql.literal(0.5))  # so that a tie stays a tie
        order: list[Expr] = [exp.Ordered(this=rounded, desc=True)]
        for key in sql.columns(keys, table).values():
            order += [sql.indicator(sql.is_null(key)), key]
        figures["size_rank"] = sql.over(exp.RowNumber(), by, order)
        figures["level_count"] = sql.over(sql.total(sql.indicator(weight > 0)), by)
    if any(0 < (encoder.min_count or 0) < 1 for encoder in encoders.values()):
        added = sql.over(sql.total(weight), by)
        figures["total_weight"] = added if all_rows is None else sql.double(all_rows)
    if figures:  # a step of its own, since MariaDB miscomputes window functions inside AND and OR
        table = query.add(f"{stem}_ranks", extended(table, figures), "Each level among the others")
    flags = {number: _flag(encoder, table) for number, encoder in encoders.items()}
    flag = (
        sql.switch(sql.column(KEY_NUMBER, table), flags.items())
        if by
        else next(iter(flags.values()))
    )
    # On ClickHouse the cast makes the column nullable, or a missing level would read as 0.
    select = extended(table, {POOLED: sql.cast(flag, "INT")})
    return query.add(f"{stem}_flags", select, "Which levels are rare, and so pooled")


def _flag(encoder: LevelEncoder, table: str) -> Expr:
    conditions = []
    # Rescaled weights that should add up to the threshold can fall just short of it.
    least = sql.literal(encoder.min_count * (1 - 1e-9) if encoder.min_count else 0)
    if encoder.min_count and encoder.min_count < 1:
        least = least * sql.column("total_weight", table)
    if encoder.max_levels is not None:
        rank, levels = sql.columns(["size_rank", "level_count"], table).values()
        conditions.append(sql.any_of([rank < encoder.max_levels, levels <= encoder.max_levels]))
    conditions.append(sql.column(WEIGHT.name, table) > least)
    return sql.case((sql.all_of(conditions), 0), otherwise=1)
