"""PostgreSQL."""

import re

from sqlenc.sql.dialects import inline, letters, tidy
from sqlenc.sql.dialects.base import HASHABLE_EQUAL, ZONE_ENDING, Dialect, Limits, Loading
from sqlenc.sql.dialects.deploying import CatalogQueries, Deploying
from sqlenc.sql.dialects.escaping import PLACEHOLDER, unicode_escaped


def _postgres_literal(text: str) -> str | None:
    """E'' reads backslashes the same way whatever standard_conforming_strings says."""
    if "\\" not in text and not re.search(PLACEHOLDER, text):
        return None
    escaped = text.replace("\\", "\\\\").replace("'", "''").replace("%", r"\045")
    return "E'" + escaped.replace(":", r"\072") + "'"


_ATTACHED = """WITH own AS (SELECT * FROM pg_class WHERE oid = CAST({table} AS REGCLASS)),
grants AS (
  SELECT NULL AS attname, (ACLEXPLODE(COALESCE(relacl, ACLDEFAULT('r', relowner)))).* FROM own
  UNION ALL
  SELECT attname, (ACLEXPLODE(attacl)).* FROM pg_attribute JOIN own ON attrelid = own.oid
)
SELECT 'grant', CAST(attname AS TEXT), 'GRANT ' || privilege_type
  || COALESCE(' (' || QUOTE_IDENT(attname) || ')', '') || ' ON ' || {target} || ' TO '
  || CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS REGROLE) AS TEXT) END
  || CASE WHEN is_grantable THEN ' WITH GRANT OPTION' ELSE '' END
FROM grants WHERE grantee = 0 OR PG_GET_USERBYID(grantee) <> CURRENT_USER
UNION ALL
SELECT 'index', NULL, PG_GET_INDEXDEF(indexrelid) FROM pg_index JOIN own ON indrelid = own.oid
WHERE indexrelid NOT IN (SELECT conindid FROM pg_constraint WHERE conrelid = indrelid)
UNION ALL
SELECT 'constraint', NULL, 'ALTER TABLE ' || {target} || ' ADD CONSTRAINT ' || QUOTE_IDENT(conname)
  || ' ' || PG_GET_CONSTRAINTDEF(c.oid)
FROM pg_constraint AS c JOIN own ON conrelid = own.oid
UNION ALL
SELECT 'trigger', NULL, PG_GET_TRIGGERDEF(t.oid)
FROM pg_trigger AS t JOIN own ON tgrelid = own.oid WHERE NOT tgisinternal
UNION ALL
SELECT 'comment', attname, 'COMMENT ON COLUMN ' || {target} || '.' || QUOTE_IDENT(attname)
  || ' IS ' || QUOTE_LITERAL(COL_DESCRIPTION(attrelid, attnum))
FROM pg_attribute JOIN own ON attrelid = own.oid WHERE COL_DESCRIPTION(attrelid, attnum) <> ''
UNION ALL
SELECT 'options', NULL,
  'ALTER TABLE ' || {target} || ' SET (' || ARRAY_TO_STRING(reloptions, ', ') || ')'
FROM own WHERE reloptions IS NOT NULL
UNION ALL
SELECT 'row-level security', NULL, NULL FROM own WHERE relrowsecurity
UNION ALL
SELECT 'place in a publication', NULL, NULL FROM pg_publication_rel JOIN own ON prrelid = own.oid"""

POSTGRES_DEPLOYING = Deploying(
    catalog=CatalogQueries(
        tables="""SELECT nspname AS table_schema, relname AS table_name,
  CASE WHEN relkind = 'v' THEN 'VIEW' ELSE 'TABLE' END AS table_type,
  OBJ_DESCRIPTION(c.oid, 'pg_class') AS comment
FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f')
  AND HAS_SCHEMA_PRIVILEGE(n.oid, 'USAGE') AND HAS_TABLE_PRIVILEGE(c.oid, 'SELECT')""",
        dependents="""SELECT DISTINCT relname, NULL
FROM pg_depend JOIN pg_rewrite AS r ON r.oid = objid JOIN pg_class AS c ON c.oid = ev_class
WHERE refobjid = CAST({table} AS REGCLASS) AND ev_class <> refobjid""",
        referrers=(
            "SELECT relname FROM pg_constraint JOIN pg_class AS c ON c.oid = conrelid "
            "WHERE confrelid = CAST({table} AS REGCLASS)"
        ),
        attached=_ATTACHED,
        snapshots=(
            "SELECT pid, CAST(backend_xmin AS TEXT) FROM pg_stat_activity "
            "WHERE datname = CURRENT_DATABASE() AND pid <> PG_BACKEND_PID() "
            "AND usesysid IS NOT NULL AND backend_xmin IS NOT NULL"
        ),
    ),
    mark_view="COMMENT ON VIEW {table} IS {comment}",
    mark_table="COMMENT ON TABLE {table} IS {comment}",
    replaces=("VIEW",),
    binds_views=True,
    index="CREATE INDEX IF NOT EXISTS {index} ON {table} ({keys})",
    indexes_row_id=True,
    begin=("SET LOCAL lock_timeout = {milliseconds}", "SELECT PG_ADVISORY_XACT_LOCK({number})"),
)

POSTGRES = Dialect(
    name="postgres",
    sqlglot_name="postgres",
    limits=Limits(columns=1600, name_bytes=63, table_name_bytes=63, compiled_splits=1000),
    loading=Loading(
        types={"TEXT": 'TEXT COLLATE "C"', "DOUBLE": "DOUBLE PRECISION"},
        copy=("{create}", "\\copy {table} FROM {file} WITH (FORMAT csv, HEADER, ENCODING 'UTF8')"),
        file_format="csv",
        index="CREATE INDEX ON {table} ({keys})",
        index_bytes=2500,
        analyze="ANALYZE {table}",
        has_transactions=True,
    ),
    deploying=POSTGRES_DEPLOYING,
    exact='x COLLATE "C"',
    number="NULLIF(CAST(x AS DOUBLE PRECISION), 'NaN')",
    printed="CASE WHEN x IS NOT NULL THEN raw_CONCAT(x) END",
    is_parsed=(
        "PG_TYPEOF(x) = ANY(ARRAY[CAST('bool' AS REGTYPE), 'int2', 'int4', 'int8', 'numeric', "
        "'float4', 'float8', 'date', 'time', 'timestamp', 'timestamptz', 'uuid'])"
    ),
    # The planner would run a cast of constant text even in a branch not taken, but not CONCAT.
    numeral=(
        "CASE WHEN PG_TYPEOF(x) = ANY(ARRAY[CAST('int8' AS REGTYPE), 'int4']) THEN CAST(x AS TEXT) "
        "ELSE NULLIF(CAST(TRIM_SCALE(CAST(NULLIF(raw_CONCAT(x), '') AS NUMERIC)) AS TEXT), 'NaN') "
        "END"
    ),
    shortest="NULLIF(CAST(CAST(x AS TEXT) AS DOUBLE PRECISION), 'NaN')",
    flag=(
        "CASE WHEN x = '1' THEN 1 WHEN x = '0' THEN 0 "
        "ELSE CAST(CAST(x AS TEXT) AS DOUBLE PRECISION) END"
    ),
    any_microseconds=(
        "CAST(1000000 * CASE WHEN PG_TYPEOF(x) = CAST('timestamptz' AS REGTYPE) OR "
        "(PG_TYPEOF(x) <> CAST('timestamp' AS REGTYPE) AND "
        f"""CAST(x AS TEXT) COLLATE "C" ~ '{ZONE_ENDING}') """
        "THEN EXTRACT(EPOCH FROM CAST(x AS TIMESTAMPTZ)) "
        "ELSE EXTRACT(EPOCH FROM CAST(x AS TIMESTAMP)) END AS BIGINT)"
    ),
    date_text="raw_TO_CHAR(CAST(x AS DATE), 'YYYY-MM-DD')",
    microseconds="CAST(EXTRACT(EPOCH FROM x) * 1000000 AS BIGINT)",
    lower=letters.by_template(  # TRANSLATE searches the letters for each character
        "CASE WHEN raw_OCTET_LENGTH(x) = LENGTH(x) THEN LOWER(x) "
        "ELSE raw_TRANSLATE(x, capitals, smalls) END"
    ),
    hash="CAST(CAST('x' || SUBSTR(MD5(x), 1, 8) AS BIT(32)) AS BIGINT)",
    unhex="CONVERT_FROM(raw_DECODE(x, 'hex'), 'UTF8')",
    list_text="ARRAY_TO_STRING(x, separator)",
    words="SELECT phrase, UNNEST(STRING_TO_ARRAY({text}, {separator})) AS word FROM {phrases}",
    fail="CAST(raw_CONCAT(x) AS INT)",
    null_safe_equal=HASHABLE_EQUAL,
    # Left as NUMERIC, a value would be converted again for every row that it joins.
    inline_rows=inline.values(double="CAST({} AS DOUBLE PRECISION)"),
    escape=_postgres_literal,
    escape_name=unicode_escaped(PLACEHOLDER, '"'),
    rewrites=(tidy.modulo_as_function,),
    materializes=True,
    checks_outside_with=True,
    no_rows="LIMIT 0",
    lateral="LATERAL",
    fences_by_offset=True,
    casts_doubles=True,
    # JIT takes minutes over large trees. It passes over the rows of VALUES, and prepares a row
    # only once if that has a subquery.
    uncompiled=(
        "(SELECT MAX(column1) FROM (VALUES (CASE WHEN 1 IN (SELECT 1) THEN {x} END), (NULL)) AS v)"
    ),
    once_per_row="LATERAL (SELECT {x} AS value OFFSET 0) AS {alias}",
    map_words=(
        "(SELECT STRING_AGG({value}, '') "
        "FROM UNNEST(STRING_TO_ARRAY({text}, {separator})) AS pieces(word__))"
    ),
)
