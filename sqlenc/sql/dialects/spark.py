"""Apache Spark."""

from sqlenc.sql.dialects import tidy
from sqlenc.sql.dialects.base import DAY, DAYS_TO_1970, ZONE_ENDING, Dialect, Limits, Loading
from sqlenc.sql.dialects.deploying import CatalogQueries, Deploying
from sqlenc.sql.dialects.escaping import PLACEHOLDER, by_code

_AS_UTC = (
    "raw_UNIX_MICROS(raw_TIMESTAMP(raw_CONCAT(CAST(CAST(x AS TIMESTAMP_NTZ) AS STRING), 'Z')))"
)

SPARK_DEPLOYING = Deploying(
    catalog=CatalogQueries(tables=None, dependents=None),
    create_view="CREATE VIEW {table} COMMENT '{mark}' AS\n{select}",
    create_table="CREATE TABLE {table} USING parquet COMMENT '{mark}' AS\n{select}",
    replaces=("VIEW",),
)

SPARK = Dialect(
    name="spark",
    sqlglot_name="spark",
    limits=Limits(columns=4000, inline_rows=20_000, rereads=8, splits=15_000),
    loading=Loading(
        types={"TEXT": "STRING"},
        create="CREATE TABLE {table} ({columns}) USING parquet",
        create_as="CREATE TABLE {table} USING parquet AS\n{select}",
        copy=("{create}", "INSERT INTO {table} SELECT * FROM parquet.{path}"),
        rename="ALTER TABLE {table} RENAME TO {qualified}",
    ),
    deploying=SPARK_DEPLOYING,
    # The way through bytes drops a collation, and needs no syntax that Spark 3 lacks.
    exact="CAST(CAST(x AS BINARY) AS STRING)",
    number="NULLIF(CAST(x AS DOUBLE), CAST('NaN' AS DOUBLE))",
    is_parsed="NOT raw_TYPEOF(x) LIKE 'string%'",
    numeral=(
        "raw_FORMAT_NUMBER(CAST(NULLIF(CAST(x AS STRING), 'NaN') AS DECIMAL(38, 18)), "
        "'0.##################')"
    ),
    shortest="NULLIF(CAST(CAST(x AS STRING) AS DOUBLE), CAST('NaN' AS DOUBLE))",
    any_microseconds=(
        "CASE WHEN raw_TYPEOF(x) = 'timestamp' OR (raw_TYPEOF(x) LIKE 'string%' AND "
        f"CAST(x AS STRING) RLIKE '{ZONE_ENDING}') "
        f"THEN raw_UNIX_MICROS(raw_TIMESTAMP(x)) ELSE {_AS_UTC} END"
    ),
    timestamp="CAST(x AS TIMESTAMP_NTZ)",
    microseconds=(
        "CASE WHEN raw_TYPEOF(x) = 'timestamp' THEN raw_UNIX_MICROS(raw_TIMESTAMP(x)) "
        f"ELSE {_AS_UTC} END"
    ),
    day=f"raw_DATE_FROM_UNIX_DATE(CAST(x DIV {DAY} - {DAYS_TO_1970} AS INT))",
    hash="CAST(CONV(SUBSTR(MD5(x), 1, 8), 16, 10) AS BIGINT)",
    unhex="CAST(raw_UNHEX(x) AS STRING)",
    list_text="raw_ARRAY_JOIN(x, separator)",
    # SPLIT takes a pattern, so each separator first becomes one that needs no escaping.
    words=(
        "SELECT phrase, EXPLODE(SPLIT(REPLACE({text}, {separator}, CHR(31)), CHR(31))) AS word "
        "FROM {phrases}"
    ),
    fail="CAST(RAISE_ERROR(x) AS INT)",
    escape=by_code(rf"{PLACEHOLDER}|(?<=\$)\{{", "u{:04x}"),  # it fills in ${name} inside quotes
    rewrites=(tidy.modulo_as_function,),
    numbers="EXPLODE(SEQUENCE({}, {})) AS v(place)",
    illegal_name=r"\0|\$\{",
    lateral="LATERAL",
    map_words=(
        "ARRAY_JOIN(TRANSFORM(SPLIT(REPLACE({text}, {separator}, CHR(31)), CHR(31)), "
        "word__ -> {value}), '')"
    ),
)
