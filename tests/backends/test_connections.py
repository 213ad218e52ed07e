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
from tests.support import data
from tests.support.compare import assert_sql_matches

ROWS = data.table(400, levels=[*data.AWKWARD, "%%CAMPAIGN%%", *map(str, range(250))])
ROWS = ROWS[["id", "city", "size", "amount"]]
PLAN = se.Plan([se.Target("city", "size", smoothing=1)], target="amount", row_id="id")


def assert_whole_life(con, source, name):
    model, here = PLAN.fit(source, con=con), PLAN.fit(ROWS)
    pd.testing.assert_frame_equal(model.table("city"), here.table("city"))
    for own, kind in ((here, "view"), (PLAN.replace(seed=1).fit(ROWS), "table")):
        own.deploy(con, source=source, name=name, training=False, materialize=kind)
    se.rollback(con, name)
    assert here.verify(con, name=name).ok
    se.undeploy(con, name)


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


@pytest.mark.engines("redshift_old")
def test_redshift_is_told_from_postgresql_and_sends_whole_doubles(engine):
    engine.execute("SET extra_float_digits TO 0")
    with opened(engine.con) as database:
        assert database.dialect.name == "redshift"
    assert_whole_life(engine.con, engine.load(ROWS), "on_redshift")


@pytest.mark.engines("spark")
def test_databricks_is_told_from_spark(engine):
    with opened(engine.con) as database:
        assert database.dialect.name == "spark"
    engine.execute("CREATE TEMPORARY FUNCTION current_version() RETURNS STRING RETURN '16.4'")
    try:
        with opened(engine.con) as database:
            assert database.dialect.name == "databricks"
    finally:
        engine.execute("DROP TEMPORARY FUNCTION current_version")


@pytest.mark.engines("zetasql")
def test_googles_driver(engine):
    from google.cloud.bigquery import dbapi

    from tests.support.bigquery_mock import Service

    service, rows = (
        Service(engine),
        pd.DataFrame({"k": ["%%CAMPAIGN%%", *map("k{}".format, range(200))]}),
    )
    service.store("shops", pa.Table.from_pandas(rows))
    client, plan = service.client(), se.Plan([se.Count("k")])
    con = dbapi.connect(client, prefer_bqstorage_client=False)
    model = plan.fit("shops", con=client)
    assert model.fingerprint == plan.fit(rows).fingerprint
    model.deploy(client, source="shops", name="features")
    assert service.loads == 2  # the lookup, and the registry's row
    other = plan.fit("SELECT '%%a%%%' AS k", con=con)
    assert other.table("k").k.tolist() == ["%%a%%%"]
    other.deploy(con, source="shops", name="features", materialize="table")
    se.rollback(con, "features")
    assert model.verify(con, name="features").ok
    se.undeploy(client, "features")
    assert list(service.tables) == ["shops"]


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


@pytest.mark.engines("redshift", "redshift_old")
def test_a_boolean_target_and_key_on_redshift(engine):
    rows = ROWS.assign(won=ROWS.amount > 9, member=ROWS.id % 2 == 0)[["id", "member", "won"]]
    plan, source = se.Plan([se.Target("member")], target="won", row_id="id"), engine.load(rows)
    model = plan.fit(source, con=engine.con)
    assert model.fingerprint == plan.fit(rows).fingerprint
    model.deploy(engine.con, source=source, name="booleans", training=True, materialize="table")
    assert model.verify(engine.con, name="booleans").ok
    assert_sql_matches(engine, model, rows, training=True, table=source)
