"""BigQuery. Its SQL is executed on ZetaSQL, not on BigQuery."""

from sqlglot import exp

from sqlenc.sql import Expr
from sqlenc.sql.dialects import inline, tidy
from sqlenc.sql.dialects.base import DAY, DAYS_TO_1970, HASHABLE_EQUAL, Dialect, Limits, Loading
from sqlenc.sql.dialects.deploying import CatalogQueries, Deploying
from sqlenc.sql.dialects.escaping import PLACEHOLDER, by_code


def _bare_double(node: Expr) -> Expr | None:
    """A number with an exponent is a FLOAT64 already."""
    is_double = isinstance(node, exp.Cast) and node.is_type("double")
    return (
        node.this
        if is_double
        and isinstance(node.this, exp.Literal)
        and node.this.is_number
        and "e" in node.this.name
        else None
    )


_PROJECT = "COALESCE(@@dataset_project_id, @@project_id)"
_DEPLOYING = Deploying(
    catalog=CatalogQueries(
        current_schema="SELECT @@dataset_id",
        tables="""SELECT t.table_schema, t.table_name, t.table_type, o.option_value AS comment
FROM {schema_dot}INFORMATION_SCHEMA.TABLES AS t
LEFT JOIN {schema_dot}INFORMATION_SCHEMA.TABLE_OPTIONS AS o
  ON o.table_name = t.table_name AND o.option_name = 'description'""",
        home=f"SELECT {_PROJECT}, {{database}} NOT IN ('', {_PROJECT})",
        dependents=(
            "SELECT table_name, view_definition FROM {schema_dot}INFORMATION_SCHEMA.VIEWS "
            "WHERE LOWER(view_definition) LIKE {mention}"
        ),
    ),
    create_view="CREATE VIEW {table} OPTIONS (description = '{mark}') AS\n{select}",
    create_table="CREATE TABLE {table} OPTIONS (description = '{mark}') AS\n{select}",
    replaces=("VIEW", "TABLE"),
    needs_schemas=True,
)

BIGQUERY = Dialect(
    name="bigquery",
    sqlglot_name="bigquery",
    limits=Limits(
        columns=10_000,
        sql_bytes=1_000_000,
        inline_rows=20_000,
        name_bytes=300,
        view_bytes=256_000,
        rereads=1,
    ),
    loading=Loading(
        types={"TEXT": "STRING", "DOUBLE": "FLOAT64", "BIGINT": "INT64", "INT": "INT64"},
        copy=("LOAD DATA OVERWRITE {table} FROM FILES (format = 'PARQUET', uris = [{file}])",),
        reads_local_files=False,
    ),
    deploying=_DEPLOYING,
    text="CAST(x AS STRING)",
    exact="CAST(CAST(x AS BYTES) AS STRING)",
    number="CASE WHEN NOT raw_IS_NAN(CAST(x AS FLOAT64)) THEN CAST(x AS FLOAT64) END",
    is_parsed="""NOT raw_REGEXP_CONTAINS(raw_FORMAT('%T', x), '^["\\']')""",
    numeral="CAST(CAST(NULLIF(CAST(x AS STRING), 'nan') AS BIGNUMERIC) AS STRING)",
    flag="CAST(REPLACE(REPLACE(CAST(x AS STRING), 'true', '1'), 'false', '0') AS FLOAT64)",
    # Windows cannot be partitioned by a FLOAT64.
    number_key="CAST(x AS BIGNUMERIC)",
    date_text="CAST(CAST(x AS DATE) AS STRING)",
    timestamp="CAST(x AS DATETIME)",
    microseconds=(
        "raw_UNIX_MICROS(COALESCE(SAFE.raw_TIMESTAMP(CAST(x AS STRING), 'UTC'), CAST(x AS "
        "TIMESTAMP)))"
    ),
    md5="raw_TO_HEX(raw_MD5(x))",
    day=f"raw_DATE_FROM_UNIX_DATE(raw_DIV(x, {DAY}) - {DAYS_TO_1970})",
    trim="raw_TRIM(x, spaces)",
    hash="CAST(raw_CONCAT('0x', raw_SUBSTR(raw_TO_HEX(raw_MD5(x)), 1, 8)) AS INT64)",
    unhex="CAST(raw_FROM_HEX(x) AS STRING)",
    list_text="ARRAY_TO_STRING(x, separator)",
    words=(
        "SELECT phrase, word FROM {phrases} CROSS JOIN UNNEST(SPLIT({text}, {separator})) AS word"
    ),
    fail="CAST(ERROR(x) AS INT64)",
    null_safe_equal=HASHABLE_EQUAL,
    inline_rows=inline.typed_values(
        "UNNEST(ARRAY<STRUCT<{columns}>>[{rows}]) AS v", "STRING", "FLOAT64", "INT64"
    ),
    illegal_name=r'[\0!"$()*,./;?@\[\\\]^`{}~]|(?i:^_(table_|file_|partition))',
    aliases_shadow=True,
    star_except="EXCEPT",
    map_words="(SELECT STRING_AGG({value}, '') FROM UNNEST(SPLIT({text}, {separator})) AS word__)",
    escape=by_code(PLACEHOLDER, "x{:02x}"),
    escape_name=by_code(PLACEHOLDER, "x{:02x}", "`"),
    numbers="UNNEST(GENERATE_ARRAY({}, {})) AS place",
    inline_needs_cast=(),
    fences_by_distinct=True,
    loose="raw_COLLATE(x, 'und:ci')",
    rewrites=(tidy.indicator_as_if, _bare_double),
)
