"""PostgreSQL."""

from __future__ import annotations

import re

from sqlenc.sql.dialects import inline, tidy
from sqlenc.sql.dialects.base import HASHABLE_EQUAL, ZONE_ENDING, Dialect, Limits, Loading
from sqlenc.sql.dialects.escaping import PLACEHOLDER


def _postgres_literal(text: str) -> str | None:
    """E'' reads backslashes the same way whatever standard_conforming_strings says."""
    if "\\" not in text and not re.search(PLACEHOLDER, text):
        return None
    escaped = text.replace("\\", "\\\\").replace("'", "''").replace("%", r"\045")
    return "E'" + escaped.replace(":", r"\072") + "'"


POSTGRES = Dialect(
    name="postgres",
    sqlglot_name="postgres",
    limits=Limits(columns=1600, name_bytes=63),
    loading=Loading(
        types={"TEXT": 'TEXT COLLATE "C"', "DOUBLE": "DOUBLE PRECISION"},
        copy=("{create}", "\\copy {table} FROM {file} WITH (FORMAT csv, HEADER, ENCODING 'UTF8')"),
        file_format="csv",
        index="CREATE INDEX ON {table} ({keys})",
        analyze="ANALYZE {table}",
        swap="transaction",
        replaces=("VIEW",),
    ),
    exact='x COLLATE "C"',
    number="NULLIF(CAST(x AS DOUBLE PRECISION), 'NaN')",
    printed="CASE WHEN x IS NOT NULL THEN raw_CONCAT(x) END",
    is_parsed=(
        "PG_TYPEOF(x) = ANY(ARRAY[CAST('bool' AS REGTYPE), 'int2', 'int4', 'int8', 'numeric', "
        "'float4', 'float8', 'date', 'time', 'timestamp', 'timestamptz', 'uuid'])"
    ),
    # The planner would run a cast of constant text even in a branch not taken, but not CONCAT.
    numeral=(
        "CASE WHEN PG_TYPEOF(x) = ANY(ARRAY[CAST('int8' AS REGTYPE), 'int4']) THEN CAST(x AS TEXT) "
        "ELSE NULLIF(CAST(TRIM_SCALE(CAST(NULLIF(raw_CONCAT(x), '') AS NUMERIC)) AS TEXT), 'NaN') "
        "END"
    ),
    shortest="NULLIF(CAST(CAST(x AS TEXT) AS DOUBLE PRECISION), 'NaN')",
    flag=(
        "CASE WHEN x = '1' THEN 1 WHEN x = '0' THEN 0 "
        "ELSE CAST(CAST(x AS TEXT) AS DOUBLE PRECISION) END"
    ),
    any_microseconds=(
        "CAST(1000000 * CASE WHEN PG_TYPEOF(x) = CAST('timestamptz' AS REGTYPE) OR "
        "(PG_TYPEOF(x) <> CAST('timestamp' AS REGTYPE) AND "
        f"""CAST(x AS TEXT) COLLATE "C" ~ '{ZONE_ENDING}') """
        "THEN EXTRACT(EPOCH FROM CAST(x AS TIMESTAMPTZ)) "
        "ELSE EXTRACT(EPOCH FROM CAST(x AS TIMESTAMP)) END AS BIGINT)"
    ),
    date_text="raw_TO_CHAR(CAST(x AS DATE), 'YYYY-MM-DD')",
    microseconds="CAST(EXTRACT(EPOCH FROM x) * 1000000 AS BIGINT)",
    hash="CAST(CAST('x' || SUBSTR(MD5(x), 1, 8) AS BIT(32)) AS BIGINT)",
    unhex="CONVERT_FROM(raw_DECODE(x, 'hex'), 'UTF8')",
    list_text="ARRAY_TO_STRING(x, separator)",
    words="SELECT phrase, UNNEST(STRING_TO_ARRAY({text}, {separator})) AS word FROM {phrases}",
    fail="CAST(raw_CONCAT(x) AS INT)",
    null_safe_equal=HASHABLE_EQUAL,
    # Left as NUMERIC, a value would be converted again for every row that it joins.
    inline_rows=inline.values(double="CAST({} AS DOUBLE PRECISION)"),
    escape=_postgres_literal,
    rewrites=(tidy.modulo_as_function,),
    materializes=True,
    lateral="LATERAL",
    once_per_row="LATERAL (SELECT {x} AS value OFFSET 0) AS {alias}",
    map_words=(
        "(SELECT STRING_AGG({value}, '') "
        "FROM UNNEST(STRING_TO_ARRAY({text}, {separator})) AS pieces(word__))"
    ),
)
