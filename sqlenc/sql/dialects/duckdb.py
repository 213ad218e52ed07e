"""DuckDB."""

from __future__ import annotations

from sqlenc.sql.dialects.base import Dialect, Limits, Loading

DUCKDB = Dialect(
    name="duckdb",
    sqlglot_name="duckdb",
    # Planning time grows fast with the joins in one SELECT.
    limits=Limits(columns=10_000, joins=20, name_bytes=10_000),
    loading=Loading(
        copy=("{create}", "COPY {table} FROM {file} (FORMAT parquet)"),
        swap="transaction",
        replaces=("VIEW", "TABLE"),
    ),
    exact='x COLLATE "binary"',
    number="NULLIF(CAST(x AS DOUBLE), 'NaN')",
    microseconds="EPOCH_US(x)",
    hash="CAST('0x' || SUBSTR(MD5(x), 1, 8) AS BIGINT)",
    unhex="raw_DECODE(raw_UNHEX(x))",
    list_text="ARRAY_TO_STRING(x, separator)",
    words="SELECT phrase, UNNEST(STRING_SPLIT({text}, {separator})) AS word FROM {phrases}",
    fail="CAST(ERROR(x) AS INT)",
    repeatable_sum="SUM(x ORDER BY x)",
    wide_integer="INT128",
    materializes=True,
    star_except="EXCLUDE",
    map_words=(
        "ARRAY_TO_STRING(LIST_TRANSFORM(STRING_SPLIT({text}, {separator}), "
        "LAMBDA word__: {value}), '')"
    ),
)
