"""The objects that people hold as a connection, and what their drivers do to SQL and values."""

from contextlib import closing

import duckdb
import pandas as pd
import pyarrow as pa
import pytest
import sqlalchemy
from sqlalchemy.orm import Session

import sqlenc as se
from sqlenc.backends.connections import opened
from tests.support.lifecycle import PLAN, ROWS, assert_whole_life


@pytest.mark.engines("postgres")
def test_a_sqlalchemy_session_and_psycopg2(engine):
    import psycopg2

    pool, source = sqlalchemy.create_engine(engine.url), engine.load(ROWS)
    with Session(pool) as session:
        assert_whole_life(session, source, "by_session")
    pool.dispose()
    with closing(psycopg2.connect(engine.con.info.dsn)) as con:
        assert_whole_life(con, source, "by_psycopg2")


@pytest.mark.engines("postgres")
@pytest.mark.parametrize("autocommit", [False, True])
def test_an_adbc_connection(engine, autocommit):
    from adbc_driver_postgresql import dbapi

    source, address = engine.load(ROWS), engine.url.replace("+psycopg", "")
    with dbapi.connect(address, autocommit=autocommit) as con:
        assert_whole_life(con, source, "by_adbc")


def test_a_view_in_another_schema_reads_the_table_that_was_checked():
    con, model = duckdb.connect(), se.Plan([se.Count("k")]).fit(pd.DataFrame({"k": ["a"]}))
    con.execute(
        "CREATE SCHEMA ml; CREATE TABLE t AS SELECT 'a' k; CREATE TABLE ml.t AS SELECT 'b' k"
    )
    for source in ("t", 'WITH u AS (SELECT * FROM "t") SELECT u.k FROM u JOIN t USING (k)'):
        model.deploy(con, source=source, name="ml.f")
        assert con.sql("FROM ml.f").fetchall() == [("a", 1)]


def test_something_else_is_refused():
    with pytest.raises(se.PlanError, match="con= must be.*BigQuery client.*not dict"):
        PLAN.fit("t", con={})


def test_so_does_one_in_another_database():
    con, model = duckdb.connect(), se.Plan([se.Count("k")]).fit(pd.DataFrame({"k": ["a"]}))
    con.execute("ATTACH ':memory:' AS other; CREATE SCHEMA raw; CREATE SCHEMA other.raw")
    for table in ("t", "raw.t"):
        con.execute(
            f"CREATE TABLE {table} AS SELECT 'a' k; CREATE TABLE other.{table} AS SELECT 'b' k"
        )
    for name in ("other.f", "other.raw.f"):
        for source in (
            "t",
            "raw.t",
            "memory.t",
            "SELECT k FROM memory.raw.t JOIN raw.t u USING (k)",
        ):
            model.deploy(con, source=source, name=name)
            assert con.sql(f"FROM {name}").fetchall() == [("a", 1)]


@pytest.mark.engines("trino")
def test_a_view_outlasts_a_new_column_in_its_source(engine):
    model, source = PLAN.fit(ROWS), engine.load(ROWS[:20])
    model.deploy(engine.con, source=source, name="outlasting", training=False)
    engine.execute(f"DROP TABLE {source}")
    engine.create(source, pa.Table.from_pandas(ROWS[:20].assign(more=1)), engine.types)
    assert len(engine.query("SELECT * FROM outlasting")) == 20
    model.deploy(engine.con, source=source, name="outlasting", training=False)
    assert list(engine.query("SELECT more FROM outlasting").more) == [1] * 20


def test_pyodbc_is_asked_for_its_server():
    class Connection:
        __module__ = "pyodbc"
        cursor = None

        def getinfo(self, code):
            return {17: "Microsoft SQL Server"}[code]  # SQL_DBMS_NAME

    with opened(Connection()) as database:
        assert database.dialect.name == "tsql"
