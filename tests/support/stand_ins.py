"""Engines that run a warehouse's SQL in its place. docs/dialects.md says what they cannot prove."""

import re
import tempfile
from contextlib import closing
from pathlib import Path

import pyarrow.parquet as pq
import sqlglot
from sqlglot import exp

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
CREATE VIEW sys_query_history AS SELECT 1 AS query_id WHERE FALSE;
CREATE VIEW svv_relation_privileges AS SELECT table_schema::TEXT AS namespace_name,
  table_name::TEXT AS relation_name, privilege_type::TEXT, grantee::TEXT AS identity_name,
  CASE WHEN grantee = 'PUBLIC' THEN 'public' WHEN rolcanlogin THEN 'user' ELSE 'group' END
    AS identity_type
  FROM information_schema.table_privileges LEFT JOIN pg_roles ON rolname = grantee
  WHERE grantee <> grantor;
CREATE SCHEMA behind_spectrum;
-- Redshift has no cast from a boolean to text. This one now fails as a query is parsed.
UPDATE pg_cast SET castfunc = 1 WHERE castsource = 'bool'::regtype
  AND casttarget IN ('text'::regtype, 'varchar'::regtype);
"""
_SPELLINGS = {
    r"\bCOLLATE\(": '"collate"(',
    r"VARCHAR\(MAX\)": "VARCHAR",
    r"\bspectrum\.": "behind_spectrum.",
    r"\sWITH NO SCHEMA BINDING$": "",
    r"(DATEDIFF\(\s*)microsecond": r"\1'us'",
}


def _check_redshift_view(text):
    """The schema `spectrum` stands for an external one, which the catalog does not list."""
    tree = sqlglot.parse_one(text, "redshift")
    steps = {cte.alias for cte in tree.find_all(exp.CTE)}
    schemas = {own.db for own in tree.expression.find_all(exp.Table) if own.name not in steps}
    if tree.args.get("no_schema_binding"):
        assert "" not in schemas, "All the relation names inside should be qualified"
    else:
        assert "spectrum" not in schemas, "External tables are not supported in views"


class Redshift(Postgres):
    """PostgreSQL through psycopg2, with some of Redshift's functions, spellings and rules."""

    dialect = "redshift"
    types = Engine.types | {"double": "DOUBLE PRECISION"}
    loose_text, marker, is_old = None, "%s", False
    create = Engine.create

    def start(self):
        import psycopg2.extensions

        class Cursor(psycopg2.extensions.cursor):
            def execute(self, text, parameters=None):
                if re.match("CREATE (OR REPLACE )?VIEW", text):
                    _check_redshift_view(text)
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


class Snowflake(Engine):
    """Snowflake's connector on fakesnow, which is sqlglot over DuckDB."""

    dialect, marker = "snowflake", "%s"
    types = Engine.types | {"timestamp": "TIMESTAMP_NTZ", "zoned": "TIMESTAMP_TZ", "list": "ARRAY"}

    def start(self):
        self.con, self.port = self.stack.enter_context(servers.fakesnow())

    def quoted(self, name):
        return super().quoted(name.upper() if re.fullmatch(r"[A-Za-z_]\w*", name, re.A) else name)

    def create(self, name, table, types):
        self.execute(f"CREATE TABLE {name} ({self.columns(table, types)})")
        path = Path(self.stack.enter_context(tempfile.TemporaryDirectory()), "rows.parquet")
        pq.write_table(table, path)
        self.execute(f"INSERT INTO {name} SELECT * FROM READ_PARQUET('{path}')")

    def fetch(self, sql):
        names, rows = super().fetch(sql)
        return [name.lower() if name.isupper() else name for name in names], rows


STAND_INS = {
    "snowflake": Snowflake,
    "databricks": Databricks,
    "athena": Athena,
    "redshift": Redshift,
    "redshift_old": OldRedshift,
}
