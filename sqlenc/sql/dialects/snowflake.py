"""Snowflake. Its SQL is executed on fakesnow, not on Snowflake."""

from sqlglot import exp

from sqlenc import sql
from sqlenc.sql import Expr
from sqlenc.sql.dialects import inline, tidy
from sqlenc.sql.dialects.base import DAY, DAYS_TO_1970, Dialect, Limits, Loading, without_zeros
from sqlenc.sql.dialects.deploying import CatalogQueries, Deploying
from sqlenc.sql.dialects.escaping import PLACEHOLDER, by_code
from sqlenc.sql.dialects.inline import doubles_as_text


def _double_colon(node: Expr) -> Expr | None:
    if type(node) is not exp.Cast or not (isinstance(node.this, exp.Column) or node.this.is_string):
        return None
    return sql.verbatim(f"{node.this.sql('snowflake')}::{node.to.sql('snowflake')}")


# By default, the level \N would be loaded as NULL.
COPY_INTO = (
    "COPY INTO {table} FROM {file} FILE_FORMAT = (TYPE = PARQUET NULL_IF = ())"
    " MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE"
)

_DEPLOYING = Deploying(
    catalog=CatalogQueries(
        tables=(
            "SELECT table_schema, table_name, table_type, comment "
            "FROM {database_dot}information_schema.tables"
        ),
        home="SELECT CURRENT_DATABASE(), {database} NOT IN ('', CURRENT_DATABASE())",
    ),
    create_view="CREATE VIEW {table} COMMENT = '{mark}' AS\n{select}",
    create_table="CREATE TABLE {table} COMMENT = '{mark}' AS\n{select}",
    replaces=("VIEW", "TABLE"),
    resolves_beside_view=True,
    keeping_grants=" COPY GRANTS",
)

SNOWFLAKE = Dialect(
    name="snowflake",
    sqlglot_name="snowflake",
    limits=Limits(columns=2000, sql_bytes=1_000_000, inline_rows=16_384, rereads=8),
    loading=Loading(
        types={"TEXT": "VARCHAR"},
        copy=("{create}", COPY_INTO),
        rename="ALTER TABLE {table} RENAME TO {qualified}",
        reads_local_files=False,
    ),
    deploying=_DEPLOYING,
    exact="raw_COLLATE(x, '')",
    number="NULLIF(CAST(x AS DOUBLE), CAST('NaN' AS DOUBLE))",
    is_parsed="raw_TYPEOF(raw_TO_VARIANT(x)) <> 'VARCHAR'",
    numeral=without_zeros("CAST(x AS DECIMAL(38, 9))"),
    flag="CAST(REPLACE(REPLACE(CAST(x AS VARCHAR), 'true', '1'), 'false', '0') AS DOUBLE)",
    is_eager=True,
    date_text="raw_TO_CHAR(CAST(x AS DATE), 'YYYY-MM-DD')",
    timestamp="CAST(x AS TIMESTAMP_NTZ)",
    # Adding nothing makes a date a timestamp. A cast would drop a zone, or add the connection's.
    microseconds="raw_DATE_PART('epoch_microsecond', raw_DATEADD('microsecond', 0, x))",
    day=f"raw_TO_DATE(raw_TO_TIMESTAMP_NTZ(x - {DAY * DAYS_TO_1970}, 6))",
    trim="raw_TRIM(x, spaces)",
    hash="raw_TO_NUMBER(SUBSTR(MD5(x), 1, 8), 'XXXXXXXX')",
    unhex="raw_HEX_DECODE_STRING(x)",
    list_text="ARRAY_TO_STRING(x, separator)",
    words=(
        "SELECT phrase, pieces.value AS word FROM {phrases}, LATERAL SPLIT_TO_TABLE({text}, "
        "{separator}) AS pieces"
    ),
    fail="CAST(x AS INT)",
    inline_rows=doubles_as_text(inline.values("(VALUES{rows}) AS v")),
    inline_needs_cast=("DOUBLE",),
    rewrites=(tidy.modulo_as_function, tidy.indicator_as_if, _double_colon),
    escape=by_code(f"{PLACEHOLDER}|&", "x{:02x}"),  # its command-line clients fill in &name
    fences_by_distinct=True,
    loose="raw_COLLATE(x, 'en-ci')",
    quotes_doubles=True,
    folds_to_upper=True,
    aliases_shadow=True,
    star_except="EXCLUDE",
    map_words="ARRAY_TO_STRING(TRANSFORM(SPLIT({text}, {separator}), word__ -> {value}), '')",
    mapped_word="CAST(word__ AS VARCHAR)",
)
