"""Database servers and query engines."""

from __future__ import annotations

from sqlenc.dialects import rows
from sqlenc.dialects.base import HASHABLE_EQUAL, Dialect, Limits, Loading


def _postgres_literal(text: str) -> str | None:
    """E'' reads backslashes the same way whatever standard_conforming_strings says."""
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'" if "\\" in text else None


def _mysql_literal(text: str) -> str | None:
    """Hex needs no backslash, which the server's sql_mode could read in two ways."""
    return f"_utf8mb4 X'{text.encode().hex()}'" if "\\" in text or not text.isprintable() else None


def _spark_literal(text: str) -> str | None:
    """Spark fills in ${name} even inside quotes."""
    if "${" not in text:
        return None
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("${", "$\\{") + "'"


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
    date_text="TO_CHAR(CAST(x AS DATE), 'YYYY-MM-DD')",
    microseconds="CAST(EXTRACT(EPOCH FROM x) * 1000000 AS BIGINT)",
    hash="CAST(CAST('x' || SUBSTR(MD5(x), 1, 8) AS BIT(32)) AS BIGINT)",
    unhex="CONVERT_FROM(raw_DECODE(x, 'hex'), 'UTF8')",
    list_text="ARRAY_TO_STRING(x, separator)",
    words="SELECT phrase, UNNEST(STRING_TO_ARRAY({text}, {separator})) AS word FROM {phrases}",
    fail="CAST(x AS INT)",
    null_safe_equal=HASHABLE_EQUAL,
    # Left as NUMERIC, a value would be converted again for every row that it joins.
    inline=rows.values(double="CAST({} AS DOUBLE PRECISION)"),
    escape=_postgres_literal,
    materializes=True,
)

MYSQL = Dialect(
    name="mysql",
    sqlglot_name="mysql",
    limits=Limits(columns=1000, joins=30, ctes=64, name_bytes=192),
    loading=Loading(
        types={"TEXT": "TEXT CHARACTER SET utf8mb4"},
        swap="rename",
        replaces=("VIEW",),
        rename="RENAME TABLE {table} TO {qualified}",
    ),
    text="CAST(x AS CHAR CHARACTER SET utf8mb4)",
    # The two servers share no collation that keeps trailing spaces.
    exact="CAST(x AS BINARY)",
    bounded_key="raw_LEFT(x, size)",  # MariaDB can neither index nor hash one of any length
    key_text="CAST(x AS CHAR CHARACTER SET utf8mb4)",
    date_text="CAST(CAST(x AS DATE) AS CHAR CHARACTER SET utf8mb4)",
    timestamp="CAST(x AS DATETIME(6))",
    microseconds="TIMESTAMPDIFF(MICROSECOND, '1970-01-01', x)",
    hash="CAST(CONV(SUBSTR(MD5(x), 1, 8), 16, 10) AS SIGNED)",
    unhex="CAST(raw_UNHEX(x) AS CHAR CHARACTER SET utf8mb4)",
    # No UTF-8 text has FEFE among its hex digits, so that can mark the separators.
    words="""SELECT phrase, CONVERT(UNHEX(piece) USING utf8mb4) AS word
  FROM {phrases} CROSS JOIN JSON_TABLE(
    CONCAT('["', REPLACE(
      HEX(REPLACE(phrase, CAST({separator} AS BINARY), X'FEFE')), 'FEFE', '","'
    ), '"]'),
    '$[*]' COLUMNS (piece TEXT PATH '$')
  ) AS pieces""",
    # Neither server can raise an error in a SELECT, but both quote the expression that overflows.
    fail="CAST(EXP(710 + raw_LENGTH(x)) AS SIGNED)",
    inline=rows.mysql,
    escape=_mysql_literal,
    illegal_name="[\0\U00010000-\U0010ffff]| $",
    aliases_shadow=True,
    materializing_limit=2**63 - 1,
    indexes_materialized=True,
)

CLICKHOUSE = Dialect(
    name="clickhouse",
    sqlglot_name="clickhouse",
    limits=Limits(columns=4000, sql_bytes=262_144, inline_rows=10_000),
    loading=Loading(
        types={
            "TEXT": "Nullable(String)",
            "DOUBLE": "Nullable(Float64)",
            "BIGINT": "Nullable(Int64)",
            "INT": "Nullable(Int32)",
        },
        create="CREATE TABLE {table} ({columns}) ENGINE = MergeTree ORDER BY tuple()",
        create_as="CREATE TABLE {table} ENGINE = MergeTree ORDER BY tuple() AS\n{select}",
        copy=("{create}", "INSERT INTO {table} FROM INFILE {file} FORMAT Parquet"),
        swap="rename",
        replaces=("VIEW", "TABLE"),
        rename="RENAME TABLE {table} TO {qualified}",
        insert_rows=2000,
    ),
    text="CAST(x AS Nullable(String))",
    number=(
        "CASE WHEN NOT raw_isNaN(CAST(x AS Nullable(Float64))) THEN CAST(x AS Nullable(Float64)) "
        "END"
    ),
    date_text="CAST(CAST(x AS Nullable(Date32)) AS Nullable(String))",
    timestamp="raw_toDateTime64(x, 6, 'UTC')",
    microseconds="raw_toUnixTimestamp64Micro(raw_toDateTime64(x, 6, 'UTC'))",
    md5="raw_lower(raw_hex(raw_MD5(x)))",
    hash="raw_reinterpretAsInt64(raw_reverse(raw_unhex(raw_substring(raw_hex(raw_MD5(x)), 1, 8))))",
    unhex="raw_unhex(x)",
    list_text="raw_arrayStringConcat(x, separator)",
    words=(
        "SELECT phrase, arrayJoin(splitByString({separator}, coalesce({text}, ''))) AS word FROM "
        "{phrases}"
    ),
    fail="raw_toInt32(raw_assumeNotNull(x))",
    inline=rows.typed_values(
        "values('{columns}',{rows}) AS v",
        "Nullable(String)",
        "Nullable(Float64)",
        "Nullable(Int64)",
    ),
    aliases_shadow=True,
    star_renames=True,
)

SPARK = Dialect(
    name="spark",
    sqlglot_name="spark",
    limits=Limits(columns=4000, inline_rows=20_000),
    loading=Loading(
        types={"TEXT": "STRING"},
        create="CREATE TABLE {table} ({columns}) USING parquet",
        create_as="CREATE TABLE {table} USING parquet AS\n{select}",
        copy=("{create}", "INSERT INTO {table} SELECT * FROM parquet.{path}"),
        swap="drop",
        replaces=("VIEW",),
        rename="ALTER TABLE {table} RENAME TO {qualified}",
    ),
    # The way through bytes drops a collation, and needs no syntax that Spark 3 lacks.
    exact="CAST(CAST(x AS BINARY) AS STRING)",
    number="NULLIF(CAST(x AS DOUBLE), CAST('NaN' AS DOUBLE))",
    timestamp="CAST(x AS TIMESTAMP_NTZ)",
    microseconds=(
        "CASE WHEN raw_TYPEOF(x) = 'timestamp' THEN raw_UNIX_MICROS(raw_TIMESTAMP(x)) ELSE "
        "raw_UNIX_MICROS(raw_TIMESTAMP(raw_CONCAT(CAST(CAST(x AS TIMESTAMP_NTZ) AS STRING), "
        "'Z'))) END"
    ),
    hash="CAST(CONV(SUBSTR(MD5(x), 1, 8), 16, 10) AS BIGINT)",
    unhex="CAST(raw_UNHEX(x) AS STRING)",
    list_text="raw_ARRAY_JOIN(x, separator)",
    # SPLIT takes a pattern, so each separator first becomes one that needs no escaping.
    words=(
        "SELECT phrase, EXPLODE(SPLIT(REPLACE({text}, {separator}, CHR(31)), CHR(31))) AS word "
        "FROM {phrases}"
    ),
    fail="CAST(RAISE_ERROR(x) AS INT)",
    escape=_spark_literal,
    illegal_name=r"\0|\$\{",
)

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
    # A double's text is 1.0E0 here, which no fitted text would match.
    numeral_text=(
        "CASE WHEN raw_TYPEOF(x) IN ('double', 'real') THEN raw_REGEXP_REPLACE(CAST(CAST(x AS "
        "DECIMAL(38, 9)) AS VARCHAR), '[.]?0+$', '') ELSE CAST(x AS VARCHAR) END"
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
    inline=rows.trino,
)
