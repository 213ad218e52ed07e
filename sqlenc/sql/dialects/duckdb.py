"""DuckDB."""

from sqlenc.sql.dialects import letters
from sqlenc.sql.dialects.base import DAY, ZONE_ENDING, Dialect, Limits, Loading, without_zeros
from sqlenc.sql.dialects.deploying import CatalogQueries, Deploying
from sqlenc.sql.dialects.escaping import by_function

# In `a.b`, `a` is a schema or an attached database.
_SCHEMA = """CASE
    WHEN LOWER(database_name) = LOWER(COALESCE(NULLIF({database}, ''), CURRENT_DATABASE()))
    THEN schema_name WHEN schema_name = 'main' AND database_name <> 'temp' THEN database_name
  END"""
_OWN = f"{_SCHEMA} = {{schema}} AND table_name = {{name}}"

_DEPLOYING = Deploying(
    catalog=CatalogQueries(
        tables=f"""SELECT {_SCHEMA} AS table_schema, table_name, table_type, comment FROM (
  SELECT database_name, schema_name, table_name, 'TABLE' AS table_type, comment FROM duckdb_tables()
  UNION ALL
  SELECT database_name, schema_name, view_name, 'VIEW', comment FROM duckdb_views()
)""",
        home="""SELECT CURRENT_DATABASE(), COUNT(*) > 0 FROM duckdb_databases()
WHERE database_name <> CURRENT_DATABASE()
  AND LOWER(database_name) = LOWER(COALESCE(NULLIF({database}, ''), {schema}))""",
        dependents=(
            "SELECT view_name, sql FROM duckdb_views() "
            "WHERE NOT internal AND LOWER(sql) LIKE {mention}"
        ),
        attached=f"""SELECT 'index', NULL, sql FROM duckdb_indexes() WHERE {_OWN}
UNION ALL
SELECT 'constraint', NULL, CASE WHEN constraint_type = 'PRIMARY KEY'
  THEN 'ALTER TABLE ' || {{target}} || ' ADD ' || constraint_text END
FROM duckdb_constraints() WHERE {_OWN} AND constraint_type <> 'NOT NULL'""",
    ),
    mark_view="COMMENT ON VIEW {table} IS {comment}",
    mark_table="COMMENT ON TABLE {table} IS {comment}",
    replaces=("VIEW", "TABLE"),
    resolves_beside_view=True,
    index="CREATE INDEX {index} ON {table} ({keys})",
)

DUCKDB = Dialect(
    name="duckdb",
    sqlglot_name="duckdb",
    # Planning time grows fast with the joins in one SELECT, and each CTE nests in the last.
    limits=Limits(columns=10_000, joins=20, ctes=200, name_bytes=10_000),
    loading=Loading(
        copy=("{create}", "COPY {table} FROM {file} (FORMAT parquet)"),
        has_transactions=True,
    ),
    deploying=_DEPLOYING,
    exact='x COLLATE "binary"',
    decoded="raw_DECODE(x)",
    is_parsed="LEFT(TYPEOF(x), 4) NOT IN ('VARC', 'ENUM')",
    numeral=(
        "CASE WHEN TYPEOF(x) LIKE '%INT%' THEN CAST(x AS TEXT) ELSE "
        + without_zeros("CAST(NULLIF(CAST(x AS TEXT), 'nan') AS DECIMAL(38, 18))")
        + " END"
    ),
    # A test for NaN itself would be optimised away, going by a Parquet file's statistics.
    number=(
        "CASE WHEN raw_ISFINITE(CAST(x AS DOUBLE)) OR raw_ISINF(CAST(x AS DOUBLE)) "
        "THEN CAST(x AS DOUBLE) END"
    ),
    shortest="CAST(NULLIF(CAST(x AS TEXT), 'nan') AS DOUBLE)",
    any_microseconds=(
        "CASE WHEN TYPEOF(x) LIKE '%ZONE' OR (TYPEOF(x) = 'VARCHAR' AND "
        f"REGEXP_MATCHES(CAST(x AS TEXT), '{ZONE_ENDING}')) "
        "THEN EPOCH_US(CAST(x AS TIMESTAMPTZ)) ELSE EPOCH_US(CAST(x AS TIMESTAMP)) END"
    ),
    microseconds="EPOCH_US(x)",
    day=f"CAST('0001-01-01' AS DATE) + CAST(x // {DAY} AS INT)",
    trim="raw_TRIM(x, spaces)",
    lower=letters.by_template(  # TRANSLATE makes its table of letters anew for each row
        "CASE WHEN raw_STRLEN(x) = LENGTH(x) THEN LOWER(x) "
        "ELSE raw_TRANSLATE(x, capitals, smalls) END"
    ),
    hash="CAST('0x' || SUBSTR(MD5(x), 1, 8) AS BIGINT)",
    unhex="raw_DECODE(raw_UNHEX(x))",
    list_text="ARRAY_TO_STRING(x, separator)",
    words="SELECT phrase, UNNEST(STRING_SPLIT({text}, {separator})) AS word FROM {phrases}",
    fail="CAST(ERROR(x) AS INT)",
    repeatable_sum="SUM(x ORDER BY x)",
    wide_integer="INT128",
    escape=by_function("CHR"),
    loose="x COLLATE NOCASE",
    materializes=True,
    fence_column="UNNEST([0])",
    shares_tests=True,
    star_except="EXCLUDE",
    map_words=(
        "ARRAY_TO_STRING(LIST_TRANSFORM(STRING_SPLIT({text}, {separator}), "
        "LAMBDA word__: {value}), '')"
    ),
)
