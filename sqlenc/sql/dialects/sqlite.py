"""SQLite."""

import hashlib
import sqlite3

from sqlenc.sql.dialects import inline, letters
from sqlenc.sql.dialects.base import DAY, Dialect, Limits, Loading, hex_digits_value, without_zeros
from sqlenc.sql.dialects.deploying import CatalogQueries, Deploying
from sqlenc.sql.dialects.escaping import by_function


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

_DEPLOYING = Deploying(
    catalog=CatalogQueries(
        current_schema="SELECT 'main'",
        tables="""SELECT {schema} AS table_schema, name AS table_name, type AS table_type,
  CASE WHEN type = 'view' THEN sql ELSE
    (SELECT GROUP_CONCAT(name) FROM {schema_dot}sqlite_master WHERE tbl_name = own.name)
  END AS comment
FROM {schema_dot}sqlite_master AS own WHERE type IN ('table', 'view')""",
        dependents=(
            "SELECT name, sql FROM {schema_dot}sqlite_master "
            "WHERE type = 'view' AND LOWER(sql) LIKE {mention}"
        ),
        referrers=(
            "SELECT own.name FROM {schema_dot}sqlite_master AS own, "
            "PRAGMA_FOREIGN_KEY_LIST(own.name, {schema}) AS k "
            "WHERE own.type = 'table' AND k.[table] = {name} COLLATE NOCASE"
        ),
        # The stored text lacks the schema, without which it would act on `main`.
        attached=(
            "SELECT type, NULL, CASE WHEN LOWER({schema}) = 'main' OR sql LIKE '%sqlenc%' "
            "THEN sql END FROM {schema_dot}sqlite_master "
            "WHERE type IN ('index', 'trigger') AND tbl_name = {name} AND sql IS NOT NULL"
        ),
    ),
    create_view="CREATE VIEW {table} AS /* {mark} */\n{select}",
    # A table cannot have a comment, but it can have an empty index of any name.
    mark_table='CREATE INDEX {schema_dot}"{mark}" ON {name} (0 + 0) WHERE 0',
    index="CREATE INDEX {schema_dot}{index} ON {name} ({keys})",
    indexes_row_id=True,
    lock_setting=("PRAGMA busy_timeout", "PRAGMA busy_timeout = {}", 0.001),
)

SQLITE = Dialect(
    name="sqlite",
    sqlglot_name="sqlite",
    limits=Limits(columns=2000, name_bytes=10_000),
    loading=Loading(
        types={"DOUBLE": "REAL"},
        index="CREATE INDEX {table}_keys ON {name} ({keys})",
        analyze="ANALYZE {table}",
        has_transactions=True,
    ),
    deploying=_DEPLOYING,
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
    day=f"raw_DATE(x / {DAY} + 1721425.5)",
    date_parts={
        part: f"CAST(raw_STRFTIME('%{letter}', x) AS INTEGER)"
        for part, letter in (("year", "Y"), ("month", "m"), ("day", "d"))
    },
    trim="raw_TRIM(x, spaces)",
    lower=letters.by_template(  # it has no TRANSLATE, and its parser nests few calls
        "CASE WHEN LENGTH(CAST(x AS BLOB)) = LENGTH(x) THEN LOWER(x) ELSE ("
        "WITH RECURSIVE done__(place__, text__) AS (SELECT 1, x UNION ALL SELECT place__ + 1, "
        "REPLACE(text__, SUBSTR(capitals, place__, 1), SUBSTR(smalls, place__, 1)) FROM done__ "
        f"WHERE place__ <= {len(letters.CAPITALS)}) "
        "SELECT text__ FROM done__ ORDER BY place__ DESC LIMIT 1) END"
    ),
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
    inline_rows=inline.sqlite,
    escape=by_function("CHAR"),
    loose="x COLLATE NOCASE",
    materializes=True,
    names_in_subquery=True,
    indexes_materialized=True,
    window_padding=(
        "(SELECT 1 FROM JSON_EACH('[0]'), JSON_EACH('[0]'), JSON_EACH('[0]')) AS one_row"
    ),
    once_per_row="JSON_EACH(JSON_ARRAY({x})) AS {alias}",
    map_words=f"""(WITH RECURSIVE pieces(word__, rest__) AS (
      SELECT '', {{text}}
      UNION ALL
      SELECT{_NEXT_PIECE}
    ) SELECT GROUP_CONCAT({{value}}, '') FROM pieces)""",
)
