"""MySQL and MariaDB."""

from __future__ import annotations

import re

from sqlenc.sql.dialects import inline, tidy
from sqlenc.sql.dialects.base import Dialect, Limits, Loading
from sqlenc.sql.dialects.escaping import PLACEHOLDER


def _mysql_literal(text: str) -> str | None:
    """Hex needs no backslash, which the server's sql_mode could read in two ways."""
    is_plain = "\\" not in text and text.isprintable() and not re.search(PLACEHOLDER, text)
    return None if is_plain else f"_utf8mb4 X'{text.encode().hex()}'"


MYSQL = Dialect(
    name="mysql",
    sqlglot_name="mysql",
    limits=Limits(columns=1000, joins=30, ctes=64, name_bytes=192),
    loading=Loading(
        types={"TEXT": "TEXT CHARACTER SET utf8mb4"},
        swap="rename",
        replaces=("VIEW",),
        rename="RENAME TABLE {table} TO {qualified}",
    ),
    text="CAST(x AS CHAR CHARACTER SET utf8mb4)",
    # The two servers share no collation that keeps trailing spaces.
    exact="CAST(x AS BINARY)",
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
)
