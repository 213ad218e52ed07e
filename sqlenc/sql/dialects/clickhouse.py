"""ClickHouse."""

from sqlglot import exp

from sqlenc import sql
from sqlenc.sql import Expr
from sqlenc.sql.dialects import inline, letters, tidy
from sqlenc.sql.dialects.base import DAY, DAYS_TO_1970, Dialect, Limits, Loading
from sqlenc.sql.dialects.deploying import CatalogQueries, Deploying
from sqlenc.sql.dialects.escaping import PLACEHOLDER, by_code

_PARAMETER = rf"{PLACEHOLDER}|\?|\{{(?=\w+:)"  # its drivers also fill in ? and {name:Type}


def _searched_case(node: Expr) -> Expr | None:
    """`CASE x WHEN 0` is much slower here than `CASE WHEN x = 0`."""
    if not isinstance(node, exp.Case) or node.this is None:
        return None
    branches = (
        (sql.equal(node.this.copy(), own.this), own.args["true"]) for own in node.args["ifs"]
    )
    return sql.case(*branches, otherwise=node.args.get("default"))


_DEPLOYING = Deploying(
    catalog=CatalogQueries(
        current_schema="SELECT currentDatabase()",
        tables=(
            "SELECT database AS table_schema, name AS table_name, engine AS table_type, comment "
            "FROM system.tables"
        ),
        attached=(
            "SELECT 'index', NULL, concat('ALTER TABLE ', {target}, ' ADD INDEX `', name, '` ', "
            "expr, ' TYPE ', type_full, ' GRANULARITY ', toString(granularity)) "
            "FROM system.data_skipping_indices WHERE database = {schema} AND table = {name}"
        ),
    ),
    create_view="CREATE VIEW {table} AS (\n{select}\n) COMMENT '{mark}'",
    create_table=(
        "CREATE TABLE {table} ENGINE = MergeTree ORDER BY tuple() AS (\n{select}\n) "
        "COMMENT '{mark}'"
    ),
    replaces=("VIEW", "TABLE"),
    renames_together=True,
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
        rename="RENAME TABLE {table} TO {qualified}",
        insert_rows=2000,
    ),
    deploying=_DEPLOYING,
    text="CAST(x AS Nullable(String))",
    number=(
        "CASE WHEN NOT raw_isNaN(CAST(x AS Nullable(Float64))) THEN CAST(x AS Nullable(Float64)) "
        "END"
    ),
    is_parsed="NOT raw_match(raw_toTypeName(x), 'String|Enum')",
    numeral="raw_toString(raw_toDecimal256OrNull(raw_toString(x), 18))",
    is_number="CAST(x AS Nullable(Float64)) IS NOT NULL",
    # Its cast of text may be off in the last digit, and its JSON parser is not.
    shortest=(
        "CASE WHEN raw_match(raw_toTypeName(x), 'String|Float32') "
        "AND raw_isValidJSON(raw_toString(x)) = 1 "
        "THEN raw_JSONExtractFloat(raw_toString(x)) "
        "WHEN NOT raw_isNaN(CAST(x AS Nullable(Float64))) THEN CAST(x AS Nullable(Float64)) END"
    ),
    is_rounded=(
        "raw_match(raw_toTypeName(x), 'Float') AND raw_match(raw_toString(x), '^-?[0-9]{16}')"
    ),
    is_eager=True,
    any_microseconds=(
        "raw_toUnixTimestamp64Micro(CASE WHEN raw_match(raw_toTypeName(x), 'String') "
        "THEN raw_parseDateTime64BestEffortOrNull(raw_toString(x), 6, 'UTC') "
        "ELSE raw_toDateTime64(x, 6, 'UTC') END)"
    ),
    date_text="CAST(CAST(x AS Nullable(Date32)) AS Nullable(String))",
    timestamp="raw_toDateTime64(x, 6, 'UTC')",
    microseconds="raw_toUnixTimestamp64Micro(raw_toDateTime64(x, 6, 'UTC'))",
    md5="raw_lower(raw_hex(raw_MD5(x)))",
    day=f"raw_addDays(raw_toDate32('1970-01-01'), raw_intDiv(x, {DAY}) - {DAYS_TO_1970})",
    trim="raw_replaceRegexpAll(x, pattern, '')",
    lower=letters.by_template("raw_translateUTF8(x, capitals, smalls)"),
    hash="raw_reinterpretAsInt64(raw_reverse(raw_unhex(raw_substring(raw_hex(raw_MD5(x)), 1, 8))))",
    unhex="raw_unhex(x)",
    list_text="raw_arrayStringConcat(x, separator)",
    words=(
        "SELECT phrase, arrayJoin(splitByString({separator}, coalesce({text}, ''))) AS word FROM "
        "{phrases}"
    ),
    fail="raw_toInt32(raw_assumeNotNull(x))",
    inline_rows=inline.typed_values(
        "values('{columns}',{rows}) AS v",
        "Nullable(String)",
        "Nullable(Float64)",
        "Nullable(Int64)",
    ),
    escape=by_code(_PARAMETER, "x{:02x}"),
    escape_name=by_code(_PARAMETER, "x{:02x}", "`"),
    aliases_shadow=True,
    star_renames=True,
    rewrites=(_searched_case, tidy.modulo_as_function),
    star_except="EXCEPT",
    map_words=(
        "arrayStringConcat(arrayMap(word__ -> {value}, "
        "splitByString({separator}, coalesce({text}, ''))))"
    ),
)
