"""Trino."""

from sqlenc.sql.dialects import inline
from sqlenc.sql.dialects.base import (
    DAY,
    DAYS_TO_1970,
    HASHABLE_EQUAL,
    ZONE_ENDING,
    Dialect,
    Limits,
    Loading,
    without_zeros,
)
from sqlenc.sql.dialects.deploying import GRANTS, CatalogQueries, Deploying
from sqlenc.sql.dialects.escaping import NAMED_PARAMETER, unicode_escaped

_SPACED = "raw_REGEXP_REPLACE(CAST(x AS VARCHAR), '(?<=[0-9])T', ' ')"

_DEPLOYING = Deploying(
    catalog=CatalogQueries(
        current_schema="SELECT CURRENT_SCHEMA",
        tables="""SELECT t.table_schema, t.table_name, t.table_type, c.comment
FROM {database_dot}information_schema.tables AS t LEFT JOIN system.metadata.table_comments AS c
  ON c.catalog_name = COALESCE(NULLIF({database}, ''), CURRENT_CATALOG)
  AND c.schema_name = t.table_schema AND c.table_name = t.table_name""",
        attached=GRANTS,
    ),
    create_view="CREATE VIEW {table} COMMENT '{mark}' AS\n{select}",
    create_table="CREATE TABLE {table} COMMENT '{mark}' AS\n{select}",
    replaces=("VIEW",),
)

TRINO = Dialect(
    name="trino",
    sqlglot_name="trino",
    # A query may have 150 stages, and each key that is not stacked takes seven.
    limits=Limits(
        columns=4000,
        sql_bytes=1_000_000,
        inline_rows=20_000,
        rereads=8,
        splits=6500,
        splits_in_a_sum=255,
    ),
    loading=Loading(
        types={"TEXT": "VARCHAR"},
        rename="ALTER TABLE {table} RENAME TO {qualified}",
    ),
    deploying=_DEPLOYING,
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
    day=f"raw_DATE_ADD('day', x / {DAY} - {DAYS_TO_1970}, CAST('1970-01-01' AS DATE))",
    trim="raw_TRIM(x, spaces)",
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
    numbers="UNNEST(SEQUENCE({}, {})) AS v(place)",
    escape=unicode_escaped(NAMED_PARAMETER),
    lateral="LATERAL",
    uncompiled="TRY({x})",  # which gets a method of its own, since one holds only 64 kB
    map_words="ARRAY_JOIN(TRANSFORM(SPLIT({text}, {separator}), word__ -> {value}), '')",
)
