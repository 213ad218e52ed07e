"""Amazon Redshift. Its SQL is executed on PostgreSQL, not on Redshift."""

from dataclasses import replace
from functools import partial

from sqlenc.sql.dialects import inline, tidy
from sqlenc.sql.dialects.base import FLAGGED_EQUAL, Dialect, Limits, Loading, without_zeros
from sqlenc.sql.dialects.escaping import KEY_END, without_backslashes
from sqlenc.sql.dialects.inline import doubles_as_text
from sqlenc.sql.dialects.postgres import POSTGRES_DEPLOYING

# A date becomes a time without a zone, and other times keep their type.
_TIME = "COALESCE(x, CAST(NULL AS TIMESTAMP))"
_CATALOG = replace(
    POSTGRES_DEPLOYING.catalog,
    referrers=None,
    snapshots=None,
    attached="""SELECT 'grant', NULL,
  'GRANT ' || privilege_type || ' ON ' || {target} || ' TO ' || CASE
  WHEN identity_type = 'public' THEN 'PUBLIC'
  WHEN identity_type = 'user' THEN QUOTE_IDENT(identity_name)
  ELSE UPPER(identity_type) || ' ' || QUOTE_IDENT(identity_name) END
FROM svv_relation_privileges WHERE namespace_name = {schema} AND relation_name = {name}""",
    # External tables, those of other databases and late-binding views have no columns here.
    bound_columns="""SELECT COUNT(*)
FROM pg_attribute JOIN pg_class AS c ON c.oid = attrelid
JOIN pg_namespace AS n ON n.oid = relnamespace
WHERE attnum > 0 AND relname = {name} AND {database} IN ('', CURRENT_DATABASE())
  AND (nspname = {qualifier} OR ({qualifier} = '' AND PG_TABLE_IS_VISIBLE(c.oid)))""",
)
_DEPLOYING = replace(
    POSTGRES_DEPLOYING,
    catalog=_CATALOG,
    views_grow=False,
    late_binding="\nWITH NO SCHEMA BINDING",
    index=None,
    indexes_row_id=False,
    begin=(),
)

REDSHIFT = Dialect(
    name="redshift",
    sqlglot_name="redshift",
    limits=Limits(columns=1600, inline_rows=1000, name_bytes=127, rereads=8),
    loading=Loading(
        types={"TEXT": "VARCHAR(MAX)", "DOUBLE": "DOUBLE PRECISION"},
        copy=("{create}", "COPY {table} FROM {file} IAM_ROLE default FORMAT AS PARQUET"),
        sized_text="VARCHAR({size})",
        has_transactions=True,
        reads_local_files=False,
        insert_rows=1000,
    ),
    deploying=_DEPLOYING,
    # A cast would need a width: VARCHAR cuts at 256 bytes, and VARCHAR(MAX) makes joins spill.
    text="(x || '')",
    # A boolean cannot be cast to text, but compares with it.
    boolean_text=(
        "CASE WHEN x IN ('true', 'True', 'TRUE', 't', 'T', 'yes', 'Yes', 'YES', 'y', 'Y', '1') "
        "THEN 'true' WHEN x IN ('false', 'False', 'FALSE', 'f', 'F', 'no', 'No', 'NO', 'n', 'N', "
        "'0') THEN 'false' END"
    ),
    quotes_doubles=True,
    exact="raw_COLLATE(x, 'case_sensitive')",
    key_end=KEY_END,
    key_text="raw_LEFT(x, raw_LEN(x) - 1)",
    number="NULLIF(CAST(x AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION))",
    numeral=without_zeros("CAST(x AS DECIMAL(38, 9))", "VARCHAR(40)"),
    flag="CASE WHEN x = '1' THEN 1 WHEN x = '0' THEN 0 END",
    date_text="raw_TO_CHAR(CAST(x AS DATE), 'YYYY-MM-DD')",
    # Only EXTRACT gives the epoch of both kinds of time, and it drops fractions of a second.
    # TIMEZONE tells the kinds apart: it moves them in opposite directions.
    microseconds=(
        "raw_DATEDIFF(microsecond, CAST('1970-01-01' AS TIMESTAMP),"
        f" CASE WHEN raw_TIMEZONE('Asia/Tokyo', {_TIME}) > raw_TIMEZONE('UTC', {_TIME})"
        f" THEN CAST(raw_TIMEZONE('UTC', {_TIME}) AS TIMESTAMP) ELSE CAST(x AS TIMESTAMP) END)"
    ),
    hash="STRTOL(SUBSTRING(MD5(x), 1, 8), 16)",
    unhex="raw_FROM_VARBYTE(raw_TO_VARBYTE(x, 'hex'), 'utf8')",
    words=None,
    fail="CAST(x AS INT)",
    null_safe_equal=FLAGGED_EQUAL,
    inline_rows=doubles_as_text(partial(inline.unions, text="CAST({} AS VARCHAR({size}))")),
    session=("SET extra_float_digits TO 2",),  # or a double arrives with 15 digits
    any_table="sys_query_history",
    types_literals=False,
    fences_by_distinct=True,
    loose="raw_COLLATE(x, 'case_insensitive')",
    escape=without_backslashes,
    rewrites=(tidy.modulo_as_function,),
    aliases_shadow=True,
)
