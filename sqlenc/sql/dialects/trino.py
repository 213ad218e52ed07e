"""Trino."""

from __future__ import annotations

from sqlenc.sql.dialects import inline
from sqlenc.sql.dialects.base import (
    HASHABLE_EQUAL,
    ZONE_ENDING,
    Dialect,
    Limits,
    Loading,
    without_zeros,
)

_SPACED = "raw_REGEXP_REPLACE(CAST(x AS VARCHAR), '(?<=[0-9])T', ' ')"

TRINO = Dialect(
    name="trino",
    sqlglot_name="trino",
    limits=Limits(columns=4000, sql_bytes=1_000_000, inline_rows=20_000),
    loading=Loading(
        types={"TEXT": "VARCHAR"},
        swap="drop",
        replaces=("VIEW",),
        rename="ALTER TABLE {table} RENAME TO {qualified}",
    ),
    boolean_text="REPLACE(TRIM(CAST(x AS VARCHAR)), 'E0', '')",  # a double's text is 1.0E0 here
    is_parsed="NOT raw_TYPEOF(x) LIKE '%char%'",
    numeral=without_zeros("CAST(NULLIF(CAST(x AS VARCHAR), 'NaN') AS DECIMAL(38, 18))"),
    shortest="CAST(NULLIF(CAST(x AS VARCHAR), 'NaN') AS DOUBLE)",
    any_microseconds=(
        f"CAST(1000000 * raw_TO_UNIXTIME(CASE WHEN raw_REGEXP_LIKE({_SPACED}, '{ZONE_ENDING}')"
        f" THEN CAST({_SPACED} AS TIMESTAMP(6) WITH TIME ZONE)"
        f" ELSE raw_WITH_TIMEZONE(CAST({_SPACED} AS TIMESTAMP(6)), 'UTC') END) AS BIGINT)"
    ),
    number="CASE WHEN NOT raw_IS_NAN(CAST(x AS DOUBLE)) THEN CAST(x AS DOUBLE) END",
    timestamp="CAST(x AS TIMESTAMP(6))",
    microseconds=(
        "CAST(1000000 * raw_TO_UNIXTIME(CASE WHEN raw_TYPEOF(x) LIKE '%zone'"
        " THEN CAST(x AS TIMESTAMP(6) WITH TIME ZONE)"
        " ELSE raw_WITH_TIMEZONE(CAST(x AS TIMESTAMP(6)), 'UTC') END) AS BIGINT)"
    ),
    md5="raw_LOWER(raw_TO_HEX(raw_MD5(raw_TO_UTF8(x))))",
    hash="raw_FROM_BASE(raw_SUBSTR(raw_TO_HEX(raw_MD5(raw_TO_UTF8(x))), 1, 8), 16)",
    unhex="raw_FROM_UTF8(raw_FROM_HEX(x))",
    list_text="raw_ARRAY_JOIN(x, separator)",
    words=(
        "SELECT phrase, word FROM {phrases} CROSS JOIN UNNEST(SPLIT({text}, {separator})) AS "
        "pieces(word)"
    ),
    fail="CAST(raw_FAIL(x) AS INTEGER)",
    null_safe_equal=HASHABLE_EQUAL,
    inline_rows=inline.trino,
    lateral="LATERAL",
    map_words="ARRAY_JOIN(TRANSFORM(SPLIT({text}, {separator}), word__ -> {value}), '')",
)
