"""MySQL and MariaDB."""

import re

from sqlenc.sql.dialects import inline, letters, tidy
from sqlenc.sql.dialects.base import DAY, Dialect, Limits, Loading
from sqlenc.sql.dialects.deploying import CatalogQueries, Deploying
from sqlenc.sql.dialects.escaping import PLACEHOLDER


def _mysql_literal(text: str) -> str | None:
    """Hex needs no backslash, which the server's sql_mode could read in two ways."""
    is_plain = "\\" not in text and text.isprintable() and not re.search(PLACEHOLDER, text)
    return None if is_plain else f"_utf8mb4 X'{text.encode().hex()}'"


_DEPLOYING = Deploying(
    catalog=CatalogQueries(
        current_schema="SELECT DATABASE()",
        tables="""SELECT t.table_schema, t.table_name, t.table_type,
  COALESCE(v.view_definition, t.table_comment) AS comment
FROM information_schema.tables AS t LEFT JOIN information_schema.views AS v
  ON v.table_schema = t.table_schema AND v.table_name = t.table_name""",
        referrers=(
            "SELECT table_name FROM information_schema.referential_constraints "
            "WHERE unique_constraint_schema = {schema} AND referenced_table_name = {name}"
        ),
        attached="""SELECT 'index', NULL, CONCAT('ALTER TABLE ', {target}, ' ADD ', CASE
    WHEN index_name = 'PRIMARY' THEN 'PRIMARY KEY'
    ELSE CONCAT(
      CASE WHEN MAX(non_unique) = 0 THEN 'UNIQUE' WHEN MAX(index_type) = 'FULLTEXT' THEN 'FULLTEXT'
      ELSE '' END, ' INDEX `', REPLACE(index_name, '`', '``'), '`')
  END, ' (', GROUP_CONCAT(
    CONCAT('`', REPLACE(column_name, '`', '``'), '`', COALESCE(CONCAT('(', sub_part, ')'), ''))
    ORDER BY seq_in_index), ')')
FROM information_schema.statistics WHERE table_schema = {schema} AND table_name = {name}
GROUP BY index_name
UNION ALL
SELECT 'trigger', NULL, NULL FROM information_schema.triggers
WHERE event_object_schema = {schema} AND event_object_table = {name}""",
    ),
    # A view has no comment, but its stored text keeps an alias.
    create_view="CREATE VIEW {table} AS SELECT * FROM (\n{select}\n) AS `{mark}`",
    create_table="CREATE TABLE {table} COMMENT '{mark}' AS\n{select}",
    replaces=("VIEW",),
    renames_together=True,
    index="CREATE INDEX {index} ON {table} ({keys})",
    index_prefix=(252, "(191)"),
    indexes_row_id=True,
    lock_setting=("SELECT @@lock_wait_timeout", "SET lock_wait_timeout = {}", 1),
)

MYSQL = Dialect(
    name="mysql",
    sqlglot_name="mysql",
    limits=Limits(columns=1000, joins=30, ctes=64, name_bytes=192, table_name_bytes=64),
    loading=Loading(
        types={"TEXT": "TEXT CHARACTER SET utf8mb4"},
        index="CREATE INDEX level_keys ON {table} ({keys})",
        sized_text="VARBINARY({size})",
        index_bytes=3000,
        analyze="ANALYZE TABLE {table}",
        rename="RENAME TABLE {table} TO {qualified}",
    ),
    deploying=_DEPLOYING,
    text="CAST(x AS CHAR CHARACTER SET utf8mb4)",
    # The two servers share no collation that keeps trailing spaces.
    exact="CAST(x AS BINARY)",
    loose="x COLLATE utf8mb4_general_ci",
    bounded_key="raw_LEFT(x, size)",  # MariaDB can neither index nor hash one of any length
    key_text="CAST(x AS CHAR CHARACTER SET utf8mb4)",
    is_parsed="COERCIBILITY(x) > 4",
    numeral=(
        "TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM "
        "CAST(CAST(CAST(x AS CHAR) AS DECIMAL(48, 18)) AS CHAR CHARACTER SET utf8mb4)))"
    ),
    is_number=(
        "COERCIBILITY(x) > 4 OR "
        "raw_REGEXP_INSTR(CAST(x AS CHAR), '^ *[-+]?[.0-9]+([eE][-+]?[0-9]+)? *$') = 1"
    ),
    shortest="CAST(CAST(x AS CHAR) AS DOUBLE)",
    # MariaDB drops an offset in text, and MySQL turns it into the session's.
    any_microseconds=(
        "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', CASE WHEN COERCIBILITY(x) > 4 THEN x ELSE "
        "raw_CONVERT_TZ(raw_REGEXP_SUBSTR(CAST(x AS CHAR), '^.{10}([ T][0-9:.]+)?'), "
        "raw_LEFT(raw_CONCAT(COALESCE(NULLIF(raw_REGEXP_SUBSTR(SUBSTRING(CAST(x AS CHAR), 12), "
        "'[-+].+'), ''), '+00'), ':00'), 6), '+00:00') END)"
    ),
    date_text="CAST(CAST(x AS DATE) AS CHAR CHARACTER SET utf8mb4)",
    timestamp="CAST(x AS DATETIME(6))",
    microseconds="TIMESTAMPDIFF(MICROSECOND, '1970-01-01', x)",
    day=f"raw_FROM_DAYS(x DIV {DAY} + 366)",
    editable="CAST(x AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin",
    trim="raw_REGEXP_REPLACE(x, pattern, '')",
    lower=letters.by_replacing("raw_OCTET_LENGTH(x) = raw_CHAR_LENGTH(x)"),
    hash="CAST(CONV(SUBSTR(MD5(x), 1, 8), 16, 10) AS SIGNED)",
    unhex="CAST(raw_UNHEX(x) AS CHAR CHARACTER SET utf8mb4)",
    once_per_row="JSON_TABLE(JSON_ARRAY({x}), '$[*]' COLUMNS (value {type} PATH '$')) AS {alias}",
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
    inline_rows=inline.mysql,
    escape=_mysql_literal,
    rewrites=(tidy.modulo_as_function,),
    illegal_name="[\0\U00010000-\U0010ffff]| $",
    aliases_shadow=True,
    materializing_limit=2**63 - 1,
    indexes_materialized=True,
    text_digest="raw_CRC32(x)",
)
