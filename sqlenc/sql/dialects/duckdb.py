"""DuckDB."""

from __future__ import annotations

from sqlenc.sql.dialects.base import ZONE_ENDING, Dialect, Limits, Loading, without_zeros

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
    decoded="raw_DECODE(x)",
    is_parsed="LEFT(TYPEOF(x), 4) NOT IN ('VARC', 'ENUM')",
    numeral=(
        "CASE WHEN TYPEOF(x) LIKE '%INT%' THEN CAST(x AS TEXT) ELSE "
        + without_zeros("CAST(NULLIF(CAST(x AS TEXT), 'nan') AS DECIMAL(38, 18))")
        + " END"
    ),
    # A test for NaN itself would be optimised away, going by a Parquet file's statistics.
    number=(
        "CASE WHEN raw_ISFINITE(CAST(x AS DOUBLE)) OR raw_ISINF(CAST(x AS DOUBLE)) "
        "THEN CAST(x AS DOUBLE) END"
    ),
    shortest="CAST(NULLIF(CAST(x AS TEXT), 'nan') AS DOUBLE)",
    any_microseconds=(
        "CASE WHEN TYPEOF(x) LIKE '%ZONE' OR (TYPEOF(x) = 'VARCHAR' AND "
        f"REGEXP_MATCHES(CAST(x AS TEXT), '{ZONE_ENDING}')) "
        "THEN EPOCH_US(CAST(x AS TIMESTAMPTZ)) ELSE EPOCH_US(CAST(x AS TIMESTAMP)) END"
    ),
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
