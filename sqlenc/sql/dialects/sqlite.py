"""SQLite."""

from __future__ import annotations

import hashlib
import sqlite3

from sqlenc.sql.dialects import inline
from sqlenc.sql.dialects.base import Dialect, Limits, Loading, hex_digits_value, without_zeros


def register_md5(connection: sqlite3.Connection) -> None:
    """Give a SQLite `connection` the MD5 function that hashing needs.

    >>> se.register_md5(connection := sqlite3.connect(":memory:"))
    >>> connection.execute("SELECT SUBSTR(MD5('a'), 1, 8)").fetchone()
    ('0cc175b9',)
    """

    def md5(text: str | None) -> str | None:
        return (
            None if text is None else hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()
        )

    connection.create_function("md5", 1, md5, deterministic=True)


_NEXT_PIECE = """
        SUBSTR(rest__, 1, COALESCE(NULLIF(INSTR(rest__, {separator}), 0) - 1, LENGTH(rest__))),
        SUBSTR(rest__, NULLIF(INSTR(rest__, {separator}), 0) + LENGTH({separator}))
      FROM pieces WHERE rest__ IS NOT NULL"""

SQLITE = Dialect(
    name="sqlite",
    sqlglot_name="sqlite",
    limits=Limits(columns=2000, name_bytes=10_000),
    loading=Loading(types={"DOUBLE": "REAL"}, swap="transaction"),
    exact="x COLLATE BINARY",
    is_parsed="TYPEOF(x) IN ('integer', 'real')",
    is_dynamic=True,
    numeral=(
        "CASE WHEN TYPEOF(x) = 'real' THEN "
        + without_zeros("raw_PRINTF('%.18f', x)", "TEXT")
        + " ELSE CAST(x AS TEXT) END"
    ),
    number="CAST(x AS REAL)",
    is_number="CAST(x AS REAL) = x OR CAST(x AS INTEGER) = x",
    date_text="SUBSTR(CAST(x AS TEXT), 1, 10)",
    timestamp="x",
    # STRFTIME rounds to milliseconds, so the fraction is read apart from the rest.
    microseconds=(
        "CAST(STRFTIME('%s', SUBSTR(x, 1, 19) || LTRIM(SUBSTR(x, 20), '.0123456789')) AS INTEGER)"
        " * 1000000 + CASE WHEN SUBSTR(x, 20, 1) = '.'"
        " THEN CAST(ROUND(CAST(SUBSTR(x, 20, 7) AS REAL) * 1000000) AS INTEGER) ELSE 0 END"
    ),
    # The OFFSET stops SQLite from calling MD5 once for each digit.
    hash=(
        f"(SELECT {hex_digits_value('digest', 'INSTR')} FROM (SELECT MD5(x) AS digest LIMIT 1 "
        "OFFSET 0))"
    ),
    words=f"""WITH RECURSIVE pieces(phrase, word, rest__) AS (
    SELECT phrase, '', {{text}} FROM {{phrases}}
    UNION ALL
    SELECT phrase,{_NEXT_PIECE}
  )
  SELECT phrase, word FROM pieces""",
    fail="JSON_EXTRACT('{}', x)",
    inline_rows=inline.values("(VALUES{rows}) AS v"),
    materializes=True,
    indexes_materialized=True,
    once_per_row="JSON_EACH(JSON_ARRAY({x})) AS {alias}",
    map_words=f"""(WITH RECURSIVE pieces(word__, rest__) AS (
      SELECT '', {{text}}
      UNION ALL
      SELECT{_NEXT_PIECE}
    ) SELECT GROUP_CONCAT({{value}}, '') FROM pieces)""",
)
