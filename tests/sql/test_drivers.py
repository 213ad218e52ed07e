"""The SQL means the same after drivers and SQLAlchemy have looked for parameters in it."""

import re
import sqlite3
from contextlib import closing

import pandas as pd
import pytest
import sqlalchemy

import sqlenc as se
from sqlenc.sql.dialects import DIALECTS

LEVELS = ["100%%", ":vip", "a\\:b", "5%", "%s", "007", "%(name)s", "?", "$1", "{a:Int8}", "':x'"]
ROWS = pd.DataFrame({"id": range(len(LEVELS)), "k": LEVELS})
ROWS = ROWS.assign(y=ROWS.id % 2, ts=pd.date_range("2024", periods=len(LEVELS)))
ENCODERS = [se.Count("k"), se.OneHot("k"), se.Hashing("k", buckets=2)]
ENCODERS += [se.Target("k", scheme=se.PointInTime("ts")), se.MEstimate("k")]
MODEL = se.Plan(ENCODERS, target="y", row_id="id").fit(ROWS)
SEND_PARAMETERS_APART = {"duckdb", "sqlite", "trino", "datafusion", "tsql"}


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("training", [False, True])
def test_no_dialect_has_a_placeholder(dialect, training):
    text = MODEL.sql("t", dialect=dialect, training=training)
    assert str(sqlalchemy.text(text)) == text
    assert not sqlalchemy.text(text).compile().params
    assert not re.search(r"%\(" if dialect in SEND_PARAMETERS_APART else "%", text)


def test_the_levels_arrive_with_a_bound_parameter(engine):
    text = MODEL.sql(engine.load(ROWS), dialect=engine.dialect, training=False, keep=["id"])
    query = f"SELECT k_count FROM ({text}) AS q WHERE id >= "
    if engine.dialect == "spark":
        found = engine.con.sql(query + ":least", args={"least": 0}).collect()
    elif engine.dialect in ("bigquery", "datafusion"):  # which have no driver here
        found = engine.fetch(query + "0")[1]
    else:
        with closing(engine.dbapi.cursor()) as cursor:
            cursor.execute(query + ("%s" if engine.dialect in ("postgres", "mysql") else "?"), [0])
            found = cursor.fetchall()
    assert [count for (count,) in found] == [1] * len(LEVELS)


@pytest.mark.engines("postgres", "sqlite")
def test_pandas_reads_it(engine, tmp_path):
    is_postgres = engine.dialect == "postgres"
    pool = sqlalchemy.create_engine(engine.url if is_postgres else f"sqlite:///{tmp_path}/db")
    name = "growth % :up" if is_postgres else "k"
    rows = ROWS.rename(columns={"k": name})
    if is_postgres:
        table = engine.load(rows)
    else:
        with closing(sqlite3.connect(tmp_path / "db")) as con:
            rows.to_sql(table := "t", con)
    text = se.Plan([se.Count(name, name="k")]).fit(rows).sql(table, dialect=engine.dialect)
    bound = sqlalchemy.text(f"SELECT * FROM ({text}) AS q WHERE id >= :least").bindparams(least=0)
    for query in (text, sqlalchemy.text(text), bound):
        assert pd.read_sql(query, pool).k_count.tolist() == [1] * len(LEVELS)
    pool.dispose()
