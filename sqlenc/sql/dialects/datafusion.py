"""Apache DataFusion."""

from sqlenc.sql.dialects.base import (
    DAY,
    DAYS_TO_1970,
    HASHABLE_EQUAL,
    Dialect,
    Limits,
    Loading,
    hex_digits_value,
    without_zeros,
)
from sqlenc.sql.dialects.escaping import by_function

DATAFUSION = Dialect(
    name="datafusion",
    sqlglot_name="postgres",
    limits=Limits(columns=4000, joins=20, name_bytes=300),
    loading=Loading(copy=("CREATE EXTERNAL TABLE {table} STORED AS PARQUET LOCATION {file}",)),
    number=(
        "CASE WHEN NOT raw_ISNAN(CAST(x AS DOUBLE PRECISION)) THEN CAST(x AS DOUBLE PRECISION) END"
    ),
    is_parsed="NOT ARROW_TYPEOF(x) LIKE '%Utf8%'",
    numeral=without_zeros("CAST(NULLIF(CAST(x AS TEXT), 'NaN') AS DECIMAL(38, 18))"),
    shortest="CAST(NULLIF(CAST(x AS TEXT), 'NaN') AS DOUBLE PRECISION)",
    microseconds="CAST(ARROW_CAST(x, 'Timestamp(Microsecond, None)') AS BIGINT)",
    day=f"ARROW_CAST(CAST(x / {DAY} - {DAYS_TO_1970} AS INT), 'Date32')",
    hash=hex_digits_value("MD5(x)", "raw_STRPOS"),
    list_text="ARRAY_TO_STRING(x, separator)",
    words="SELECT phrase, UNNEST(STRING_TO_ARRAY({text}, {separator})) AS word FROM {phrases}",
    fail="CAST(x AS INT)",
    null_safe_equal=HASHABLE_EQUAL,  # beside an equality, the other form is only a filter
    escape=by_function("CHR"),
    reverses_windows=True,
    star_except="EXCEPT",
)
