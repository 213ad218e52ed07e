"""SQLite."""

from __future__ import annotations

import hashlib
import sqlite3

from sqlenc.sql.dialects import inline
from sqlenc.sql.dialects.base import Dialect, Limits, Loading, hex_digits_value


def register_md5(connection: sqlite3.Connection) -> None:
    """Give a SQLite connection the MD5 function that hashing needs."""

    def md5(text: str | None) -> str | None:
        return (
            None if text is None else hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()
        )

    connection.create_function("md5", 1, md5, deterministic=True)


SQLITE = Dialect(
    name="sqlite",
    sqlglot_name="sqlite",
    limits=Limits(columns=2000, name_bytes=10_000),
    loading=Loading(types={"DOUBLE": "REAL"}, swap="transaction"),
    exact="x COLLATE BINARY",
    # A bare cast reads any text as 0, and CSV imports store '' for a missing number.
    number="CASE WHEN CAST(x AS REAL) = x THEN CAST(x AS REAL) END",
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
    words="""WITH RECURSIVE pieces(phrase, word, rest) AS (
    SELECT phrase, '', {text} || {separator} FROM {phrases}
    UNION ALL
    SELECT phrase, SUBSTR(rest, 1, INSTR(rest, {separator}) - 1),
      SUBSTR(rest, INSTR(rest, {separator}) + LENGTH({separator}))
    FROM pieces WHERE INSTR(rest, {separator}) > 0
  )
  SELECT phrase, word FROM pieces""",
    fail="JSON_EXTRACT('{}', x)",
    inline_rows=inline.values("(VALUES{rows}) AS v"),
    materializes=True,
    indexes_materialized=True,
    hashes_distinct_first=True,
)
