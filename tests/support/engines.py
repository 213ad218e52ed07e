"""One way to load rows into each engine and to run SQL on it."""

import datetime as dt
import functools
import itertools
import json
import os
import sqlite3
import subprocess
import tempfile
from contextlib import ExitStack, closing, contextmanager
from decimal import Decimal

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sqlenc as se
from tests.support import servers

NOT_RUN = "engine not run: "


def skip_or_fail(name, remedy):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{NOT_RUN}{name}; {remedy}")


def type_name(arrow_type):
    if pa.types.is_timestamp(arrow_type):
        return "zoned" if arrow_type.tz else "timestamp"
    checks = {
        "integer": pa.types.is_integer,
        "single": pa.types.is_float32,
        "double": pa.types.is_floating,
        "decimal": pa.types.is_decimal,
        "boolean": pa.types.is_boolean,
        "date": pa.types.is_date,
        "list": pa.types.is_list,
    }
    return next((name for name, check in checks.items() if check(arrow_type)), "text")


class Engine:
    """A DB-API engine. Sessions use a time zone other than UTC, which must make no difference."""

    dialect = ""
    quote = '"'
    marker = "?"
    types = {
        "text": "TEXT",
        "integer": "BIGINT",
        "double": "DOUBLE",
        "single": "REAL",
        "decimal": "DECIMAL(18, 3)",
        "boolean": "BOOLEAN",
        "date": "DATE",
        "timestamp": "TIMESTAMP",
        "zoned": "TIMESTAMPTZ",
    }
    loose_text = None
    """A text type that takes `a` and `A` for the same, if the engine has one."""

    def __init__(self):
        self.stack = ExitStack()
        self._numbers = itertools.count()

    def start(self):
        raise NotImplementedError

    @property
    def dbapi(self):
        """What a user would pass as con=."""
        return self.con

    def quoted(self, name):
        return self.quote + name.replace(self.quote, self.quote * 2) + self.quote

    def load(self, data, *, loose=False):
        """Copy rows into a new table, and return its name."""
        table = (
            data if isinstance(data, pa.Table) else pa.Table.from_pandas(data, preserve_index=False)
        )
        name = f"t{next(self._numbers)}"
        self.create(name, table, self.types | ({"text": self.loose_text} if loose else {}))
        return name

    def columns(self, table, types):
        return ", ".join(f"{self.quoted(f.name)} {types[type_name(f.type)]}" for f in table.schema)

    def rows(self, table):
        return list(zip(*(column.to_pylist() for column in table.columns), strict=True))

    def run_script(self, path):
        for statement in path.read_bytes().decode().removesuffix(";\n").split(";\n\n"):
            self.execute(statement)

    def create(self, name, table, types):
        self.execute(f"CREATE TABLE {name} ({self.columns(table, types)})")
        markers = ", ".join([self.marker] * table.num_columns)
        with closing(self.con.cursor()) as cursor:
            cursor.executemany(f"INSERT INTO {name} VALUES ({markers})", self.rows(table))

    def execute(self, sql):
        with closing(self.con.cursor()) as cursor:
            cursor.execute(sql)

    def fetch(self, sql):
        with closing(self.con.cursor()) as cursor:
            cursor.execute(sql)
            rows = list(cursor.fetchall())
            return [column[0] for column in cursor.description], rows

    def query(self, sql):
        names, rows = self.fetch(sql)
        return pd.DataFrame([tuple(row) for row in rows], columns=names, dtype=object)


class DuckDB(Engine):
    dialect = "duckdb"
    types = Engine.types | {"list": "TEXT[]"}
    loose_text = "TEXT COLLATE NOCASE"

    def start(self):
        self.con = self.stack.enter_context(duckdb.connect())
        self.con.execute("SET GLOBAL TimeZone = 'America/New_York'")

    def create(self, name, table, types):
        self.execute(f"CREATE TABLE {name} ({self.columns(table, types)})")
        self.con.from_arrow(table).insert_into(name)


class SQLite(Engine):
    dialect = "sqlite"
    loose_text = "TEXT COLLATE NOCASE"

    def start(self):
        self.con = self.stack.enter_context(closing(sqlite3.connect(":memory:")))
        se.register_md5(self.con)

    def rows(self, table):
        return [
            [str(v) if isinstance(v, dt.date | Decimal) else v for v in row]
            for row in super().rows(table)
        ]


class Postgres(Engine):
    dialect = "postgres"
    types = Engine.types | {"double": "DOUBLE PRECISION", "list": "TEXT[]"}
    loose_text = "TEXT COLLATE loose"

    def start(self):
        self.con, self.port = self.stack.enter_context(servers.postgres())
        self.execute(
            "CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = "
            "false)"
        )
        self.execute("SET TimeZone = 'America/New_York'; SET DateStyle = 'ISO, DMY'")

    def create(self, name, table, types):
        self.execute(f"CREATE TABLE {name} ({self.columns(table, types)})")
        with self.con.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in self.rows(table):
                copy.write_row(row)
        self.execute(f"ANALYZE {name}")

    @property
    def url(self):
        return f"postgresql+psycopg://postgres:hunter%402@127.0.0.1:{self.port}/postgres"

    def run_script(self, path):
        address = ["-h", "127.0.0.1", "-p", str(self.port), "-U", "postgres"]
        subprocess.run(["psql", *address, "-v", "ON_ERROR_STOP=1", "-qf", path], check=True)


class MySQL(Engine):
    """Its default collation is the loose one."""

    dialect = "mysql"
    flavour = "mysql"
    quote, marker = "`", "%s"
    types = Engine.types | {"timestamp": "DATETIME(6)", "zoned": "DATETIME(6)", "single": "FLOAT"}

    def start(self):
        self.con, self.port = self.stack.enter_context(servers.mysql(self.flavour))
        self.execute("SET time_zone = '-05:00'")

    def rows(self, table):
        return super().rows(in_utc(table))


class MariaDB(MySQL):
    flavour = "mariadb"


class ThroughParquet(Engine):
    def create(self, name, table, types):
        if not hasattr(self, "folder"):
            self.folder = self.stack.enter_context(tempfile.TemporaryDirectory())
        pq.write_table(table.replace_schema_metadata(), f"{self.folder}/{name}.parquet")
        self.attach(name, f"{self.folder}/{name}.parquet", table, types)

    def fetch(self, sql):
        table = self.arrow(sql)
        return table.column_names, self.rows(table)


class ClickHouse(ThroughParquet):
    dialect = "clickhouse"
    types = Engine.types | {"list": "Array(String)"}

    def start(self):
        from chdb import session

        self.path = self.stack.enter_context(tempfile.TemporaryDirectory())
        self.con = self.stack.enter_context(session.Session(self.path))
        self.execute("SET session_timezone = 'America/New_York'")

    @functools.cached_property
    def dbapi(self):
        from chdb import dbapi

        return self.stack.enter_context(closing(dbapi.connect(self.path)))

    def attach(self, name, path, table, types):
        self.execute(
            f"CREATE TABLE {name} ENGINE = Memory AS SELECT * FROM file('{path}', Parquet)"
        )

    def execute(self, sql):
        self.con.query(sql)

    def arrow(self, sql):
        return pa.ipc.open_file(self.con.query(sql, "Arrow").bytes()).read_all()


class DataFusion(ThroughParquet):
    dialect = "datafusion"
    types = Engine.types | {"list": "TEXT[]"}

    def start(self):
        import datafusion

        self.con = datafusion.SessionContext()

    def attach(self, name, path, table, types):
        self.con.register_parquet(name, path)

    def execute(self, sql):
        self.con.sql(sql).collect()

    def arrow(self, sql):
        return self.con.sql(sql).to_arrow_table()


class Spark(ThroughParquet):
    dialect = "spark"
    quote = "`"
    types = Engine.types | {
        "text": "STRING",
        "timestamp": "TIMESTAMP_NTZ",
        "zoned": "TIMESTAMP",
        "list": "ARRAY<STRING>",
    }
    loose_text = "STRING COLLATE UTF8_LCASE"

    def start(self):
        self.con = self.stack.enter_context(servers.spark())

    @contextmanager
    def optimising(self):
        for name in servers.SPARK_OPTIMISATIONS:
            self.con.conf.set(name, "true")
        try:
            yield
        finally:
            for name in servers.SPARK_OPTIMISATIONS:
                self.con.conf.set(name, "false")

    def attach(self, name, path, table, types):
        casts = (
            f"CAST({self.quoted(f.name)} AS {types[type_name(f.type)]}) AS {self.quoted(f.name)}"
            for f in table.schema
        )
        self.execute(f"CREATE VIEW {name} AS SELECT {', '.join(casts)} FROM parquet.`{path}`")

    def execute(self, sql):
        self.con.sql(sql)

    def fetch(self, sql):
        result = self.con.sql(sql)
        return result.columns, result.collect()


class Trino(Engine):
    dialect = "trino"
    types = Engine.types | {
        "text": "VARCHAR",
        "timestamp": "TIMESTAMP(6)",
        "zoned": "TIMESTAMP(6) WITH TIME ZONE",
        "list": "ARRAY(VARCHAR)",
    }

    def start(self):
        self.con, self.port = self.stack.enter_context(servers.trino())

    def create(self, name, table, types):
        self.execute(f"CREATE TABLE {name} ({self.columns(table, types)})")
        kinds = [types[type_name(field.type)] for field in table.schema]
        fields = ", ".join(
            f"CAST(r[{at}] AS {kind})"
            if "ARRAY" in kind
            else f"CAST(CAST(r[{at}] AS VARCHAR) AS {kind})"
            for at, kind in enumerate(kinds, 1)
        )
        rows = [
            [v if v is None or isinstance(v, list) else str(v) for v in row]
            for row in self.rows(table)
        ]
        for at in range(0, len(rows), 5000):
            text = json.dumps(rows[at : at + 5000]).replace("'", "''")
            self.execute(
                f"INSERT INTO {name} SELECT {fields} FROM UNNEST(CAST(JSON '{text}' AS "
                "ARRAY(ARRAY(JSON)))) AS j(r)"
            )

    def execute(self, sql):
        self.con.cursor().execute(sql).fetchall()


class ZetaSQL(Engine):
    """Google's reference implementation of BigQuery's dialect, which is not BigQuery itself."""

    dialect = "bigquery"
    illegal_names = ("a.b", 'a"b')
    types = {
        "text": "STRING",
        "integer": "INT64",
        "double": "FLOAT64",
        "single": "FLOAT64",
        "decimal": "NUMERIC",
        "boolean": "BOOL",
        "date": "DATE",
        "timestamp": "DATETIME",
        "list": "ARRAY<STRING>",
    }

    def start(self):
        from tests.support import zeta

        self.con = zeta.Session()

    def load(self, data, **options):
        """Its Python client cannot hold a TIMESTAMP, so one is stored as a DATETIME."""
        table = pa.table(data)
        zoned = [
            f"TIMESTAMP({f.name}, 'UTC') AS {f.name}"
            for f in table.schema
            if type_name(f.type) == "zoned"
        ]
        if not zoned:
            return super().load(data, **options)
        return f"SELECT * REPLACE ({', '.join(zoned)}) FROM {super().load(in_utc(table))}"

    def create(self, name, table, types):
        def literal(value, kind):
            if value is None or isinstance(value, list):
                return f"CAST({json.dumps(value, ensure_ascii=False)} AS {kind})"
            return f"CAST({json.dumps(str(value), ensure_ascii=False)} AS {kind})"

        kinds = [types[type_name(field.type)] for field in table.schema]
        fields = ", ".join(
            f"`{name}` {kind}" for name, kind in zip(table.column_names, kinds, strict=True)
        )
        rows = ", ".join(
            f"STRUCT({', '.join(map(literal, row, kinds, strict=True))})"
            for row in self.rows(table)
        )
        self.con.add_table(name, f"SELECT * FROM UNNEST(ARRAY<STRUCT<{fields}>>[{rows}])")

    def fetch(self, sql):
        return self.con.fetch(sql)


def in_utc(table):
    zoned = [type_name(field.type) == "zoned" for field in table.schema]
    columns = [
        c.cast(pa.timestamp("us")) if z else c for c, z in zip(table.columns, zoned, strict=True)
    ]
    return pa.table(columns, names=table.column_names)


ENGINES = {
    "duckdb": DuckDB,
    "sqlite": SQLite,
    "postgres": Postgres,
    "mysql": MySQL,
    "mariadb": MariaDB,
    "clickhouse": ClickHouse,
    "datafusion": DataFusion,
    "spark": Spark,
    "trino": Trino,
    "zetasql": ZetaSQL,
}
QUICK_ENGINES = ["duckdb", "sqlite", "postgres", "mariadb", "clickhouse"]
