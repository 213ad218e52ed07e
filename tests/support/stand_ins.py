"""Engines that run a warehouse's SQL in its place. docs/dialects.md says what they cannot prove."""

import re
from contextlib import closing

from tests.support import servers
from tests.support.engines import Engine, Postgres, Spark, Trino


class Guest(Engine):
    """Runs in another engine's process, with tables of its own."""

    host = ""

    def join(self, host):
        self.con, self._numbers = host.con, host._numbers


class Databricks(Guest, Spark):
    dialect, host = "databricks", "spark"


class Athena(Guest, Trino):
    dialect, host = "athena", "trino"


_REDSHIFT_FUNCTIONS = """
CREATE FUNCTION version() RETURNS TEXT
  AS $$SELECT TEXT 'PostgreSQL 8.0.2, Redshift 1.0'$$ LANGUAGE sql;
CREATE FUNCTION "collate"(TEXT, TEXT) RETURNS TEXT AS 'SELECT $1' LANGUAGE sql IMMUTABLE;
CREATE FUNCTION len(TEXT) RETURNS INT AS 'SELECT LENGTH($1)' LANGUAGE sql IMMUTABLE;
CREATE FUNCTION strtol(TEXT, INT) RETURNS BIGINT
  AS $$SELECT ('x' || $1)::BIT(32)::BIGINT$$ LANGUAGE sql IMMUTABLE;
CREATE FUNCTION datediff(TEXT, TIMESTAMP, TIMESTAMP) RETURNS BIGINT
  AS 'SELECT (EXTRACT(EPOCH FROM $3 - $2) * 1000000)::BIGINT' LANGUAGE sql IMMUTABLE;
CREATE FUNCTION to_varbyte(TEXT, TEXT) RETURNS BYTEA AS 'SELECT DECODE($1, $2)' LANGUAGE sql;
CREATE FUNCTION from_varbyte(BYTEA, TEXT) RETURNS TEXT
  AS 'SELECT CONVERT_FROM($1, $2)' LANGUAGE sql;
-- Redshift has no cast from a boolean to text. This one now fails as a query is parsed.
UPDATE pg_cast SET castfunc = 1 WHERE castsource = 'bool'::regtype
  AND casttarget IN ('text'::regtype, 'varchar'::regtype);
"""
_SPELLINGS = {
    r"\bCOLLATE\(": '"collate"(',
    r"VARCHAR\(MAX\)": "VARCHAR",
    r"(DATEDIFF\(\s*)microsecond": r"\1'us'",
}


class Redshift(Postgres):
    """PostgreSQL through psycopg2, with Redshift's functions and three of its spellings."""

    dialect = "redshift"
    types = Engine.types | {"double": "DOUBLE PRECISION"}
    loose_text, marker, is_old = None, "%s", False
    create = Engine.create

    def start(self):
        import psycopg2.extensions

        class Cursor(psycopg2.extensions.cursor):
            def execute(self, text, parameters=None):
                for pattern, spelling in _SPELLINGS.items():
                    text = re.sub(pattern, spelling, text)
                super().execute(text, parameters)

        owner, self.port = self.stack.enter_context(servers.postgres(old=self.is_old))
        owner.execute(_REDSHIFT_FUNCTIONS)
        settings = "-c search_path=public,pg_catalog -c TimeZone=Asia/Tokyo -c extra_float_digits=2"
        con = psycopg2.connect(owner.info.dsn, options=settings, cursor_factory=Cursor)
        self.con = self.stack.enter_context(closing(con))
        con.autocommit = True
        self.execute("SET enable_nestloop = off" if self.is_old else "SET jit = off")


class OldRedshift(Redshift):
    """PostgreSQL 9.6 leaves a bare literal without a type, as Redshift does."""

    is_old = True


STAND_INS = {
    "databricks": Databricks,
    "athena": Athena,
    "redshift": Redshift,
    "redshift_old": OldRedshift,
}
