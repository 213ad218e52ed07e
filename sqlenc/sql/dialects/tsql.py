"""SQL Server. Its SQL is only parsed."""

from sqlenc.sql.dialects.base import DAY, FLAGGED_EQUAL, Dialect, Limits, Loading, without_zeros
from sqlenc.sql.dialects.escaping import KEY_END, PLACEHOLDER, spliced


def _tsql_literal(text: str) -> str:
    """N keeps every character. A backslash before a line break would be dropped with it."""
    return spliced(text, rf"\\(?=[\r\n])|{KEY_END}|{PLACEHOLDER}", "N", "NCHAR", " + ")


_UTF8 = "CAST(x COLLATE Latin1_General_100_BIN2_UTF8 AS VARCHAR(MAX))"
_PIECES = "STRING_SPLIT(REPLACE({text}, {separator}, NCHAR(31)), NCHAR(31)) AS pieces"

TSQL = Dialect(
    name="tsql",
    sqlglot_name="tsql",
    limits=Limits(columns=4096, inline_rows=10_000, name_bytes=128, nested_cases=10),
    loading=Loading(
        types={"TEXT": "NVARCHAR(4000)", "DOUBLE": "FLOAT"}, insert_rows=1000, create_as=None
    ),
    text="CAST(x AS NVARCHAR(4000))",
    numeral=without_zeros("CAST(x AS DECIMAL(38, 9))", "NVARCHAR(40)"),
    is_true="(x = 1)",
    exact="x COLLATE Latin1_General_100_BIN2",
    key_end=KEY_END,
    key_text="raw_LEFT(x, raw_LEN(x) - 1)",
    number="CAST(x AS DOUBLE)",
    date_text="CAST(CAST(x AS DATE) AS NVARCHAR(10))",
    timestamp="CAST(x AS DATETIME2)",
    # The cast to DATETIME2 drops an offset without applying it.
    microseconds=(
        "DATEDIFF_BIG(MICROSECOND, '1970-01-01',"
        " CAST(raw_SWITCHOFFSET(CAST(x AS DATETIMEOFFSET), 0) AS DATETIME2))"
    ),
    md5=f"LOWER(CONVERT(VARCHAR(32), raw_HASHBYTES('MD5', {_UTF8}), 2))",
    day=f"DATEADD(DAY, CAST(x / {DAY} AS INT), CAST('0001-01-01' AS DATE))",
    date_parts={part: f"DATEPART({part.upper()}, x)" for part in ("year", "month", "day")},
    trim="TRIM(spaces FROM x)",
    hash=f"CAST(SUBSTRING(raw_HASHBYTES('MD5', {_UTF8}), 1, 4) AS BIGINT)",
    words=f"SELECT phrase, pieces.value AS word FROM {{phrases}} CROSS APPLY {_PIECES}",
    map_words=f"(SELECT STRING_AGG(CAST({{value}} AS VARCHAR(MAX)), '') FROM {_PIECES})",
    mapped_word="pieces.value",
    fail="CAST(x AS INT)",
    null_safe_equal=FLAGGED_EQUAL,
    escape=_tsql_literal,
    nests_with=False,
    fences_by_distinct=True,
    lateral="APPLY",
)
