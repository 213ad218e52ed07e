"""Fitting, deploying and verifying through a database connection."""

import itertools
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import pandas as pd
import pytest
import sqlalchemy
from click.testing import CliRunner

import sqlenc as se
from sqlenc.backends.database import Database
from sqlenc.cli import main
from sqlenc.fitting import warehouse_tables
from tests.support import catalog, data
from tests.support.compare import assert_same

TRAIN, MORE, NEW = data.table(), data.table(seed=2), data.new_rows()
connectable = pytest.mark.engines(
    "duckdb", "sqlite", "postgres", "mysql", "mariadb", "clickhouse", "spark", "trino"
)
_NUMBERS = itertools.count()


def serving(model, rows=NEW):
    return model.transform(rows, training=False, keep=[])


def load(engine, rows):
    return engine.load(rows, loose=engine.loose_text is not None)


@connectable
def test_fitting_there_gives_the_same_model(engine):
    encoders = [
        se.OneHot("city", max_levels=9),
        se.MultiHot("tags", separator=","),
        se.Target("city", catalog.ROUTE),
        se.GLMM("shop"),
    ]
    encoders += [
        se.Count("city", sketch=se.CountMin(8, 1)),
        se.JamesStein("shop", scheme=catalog.SCHEMES["decay"]),
    ]
    plan = catalog.plan(encoders, "regression")
    there, here = plan.fit(load(engine, TRAIN), con=engine.dbapi), plan.fit(TRAIN)
    assert_same(serving(there), serving(here))
    assert_same(there.table("city").iloc[:, 1:], here.table("city").iloc[:, 1:])
    assert there.table("city").city.equals(here.table("city").city)


@connectable
def test_updating_there(engine):
    plan = catalog.plan([se.WOE("shop"), se.Ordinal("size")], "multiclass")
    more = load(engine, MORE)
    updated = plan.fit(TRAIN).update(more, con=engine.dbapi)
    assert_same(serving(updated), serving(plan.fit(pd.concat([TRAIN, MORE]))))
    with pytest.raises(se.DataError, match="already"):
        updated.update(MORE)


@pytest.mark.engines("postgres", "mysql", "sqlite")
def test_types_and_targets_are_settled_as_in_duckdb(engine):
    rows = TRAIN.assign(
        code=TRAIN.part.astype(str), padded="0" + TRAIN.part.astype(str), price=TRAIN.part / 2
    )
    rows = rows.assign(id="r" + rows.id.astype(str), day=TRAIN.ts.dt.date).rename(
        columns={"shop": "SHOP"}
    )
    keys = ["code", "padded", "price", "day", "shop"]
    for options in ({"target": "grade"}, {"target": "amount", "target_bins": 4}):
        plan = se.Plan(
            [se.Target(keys), se.Ordinal(keys)], row_id="id", scheme=se.Ordered(), **options
        )
        there, here = (
            plan.fit(f"SELECT * FROM {engine.load(rows)}", con=engine.dbapi),
            plan.fit(rows),
        )
        assert_same(
            there.transform(rows, training=True, keep=[]),
            here.transform(rows, training=True, keep=[]),
        )
        assert list(serving(there, rows.assign(code=2.0)).code_ordinal.unique()) == [2]


@pytest.mark.engines("postgres")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"share": -2.5}, "'share' holds '-2.5'.*weight"),
        ({"id": pd.array([None, *range(159)])}, "'id' holds NULL"),
        ({"amount": [float("inf"), *range(159)]}, "'amount' holds 'Infinity'"),
    ],
)
def test_bad_values_are_named_there_too(engine, change, message):
    with pytest.raises(se.DataError, match=message):
        catalog.plan([se.Target("shop")], "regression").fit(
            engine.load(TRAIN.assign(**change)), con=engine.con
        )


@connectable
def test_stats_can_stay_in_the_database(engine, tmp_path):
    schema = {"postgres": "public", "mysql": "test", "duckdb": "main", "sqlite": "main"}.get(
        engine.dialect, "default"
    )
    plan = catalog.plan(
        [se.Target("city", parent="shop"), se.Target("city", min_count=3), se.OneHot("size")],
        "regression",
    )
    plan.fit(load(engine, TRAIN), con=engine.dbapi, stats_in=schema).save(tmp_path)
    model = se.load(tmp_path).update(load(engine, MORE), con=engine.dbapi)
    sql = model.sql(load(engine, NEW), dialect=engine.dialect, training=False, keep=["id"])
    assert "kings cross" not in sql
    expected = plan.fit(pd.concat([TRAIN, MORE])).transform(NEW, training=False, keep=["id"])
    assert_same(engine.query(sql).sort_values("id"), expected.sort_values("id"))
    assert model.summary().keys[1].levels == len(data.AWKWARD)
    with pytest.raises(se.UnsupportedError, match="kept in.*Use sql or deploy"):
        serving(model)


@pytest.mark.engines("postgres", "sqlite")
def test_stats_in_the_database_are_named_after_their_content(engine):
    plan, schema = (
        catalog.plan([se.Target("city")]),
        "main" if engine.dialect == "sqlite" else "public",
    )
    moved = TRAIN.assign(city=TRAIN.city.mask(TRAIN.city == "US", "UK"))
    first, again, other = (
        plan.fit(engine.load(rows), con=engine.dbapi, stats_in=schema).sql(
            "t", dialect=engine.dialect, training=False
        )
        for rows in (TRAIN, TRAIN.iloc[::-1], moved)
    )
    assert first == again != other


@pytest.mark.engines("postgres")
def test_constants_come_from_a_sample_of_the_levels_that_stay(engine, monkeypatch):
    rows = data.flights()[["tailnum", "late"]].iloc[::3]
    plan = se.Plan([se.Target("tailnum"), se.WOE("tailnum")], target="late")
    monkeypatch.setattr(warehouse_tables, "SAMPLED_LEVELS", 2000)
    there, here = plan.fit(engine.load(rows), con=engine.con, stats_in="public"), plan.fit(rows)
    for found, expected in zip(there.summary().keys, here.summary().keys, strict=True):
        assert found.constants == pytest.approx(expected.constants, rel=0.45)
    assert there.summary().keys[1].constants != here.summary().keys[1].constants


def versions(levels=400):
    """Two models with lookups large enough to become tables, and rows for both."""
    rows = data.table(900, levels=[*data.AWKWARD, *(f"town {at}" for at in range(levels))])[
        ["id", "city", "shop", "late"]
    ]
    first = se.Plan(
        [se.Target("city", smoothing=1), se.Hashing("shop", buckets=2)], target="late", row_id="id"
    )
    return rows, first.fit(rows), first.replace(encoders=[se.MEstimate("city", m=5)]).fit(rows)


def assert_deployed(engine, name, model, rows, training=False):
    found = engine.query(f"SELECT * FROM {name}").sort_values("id")
    expected = model.transform(rows, training=training).sort_values("id")
    assert list(found.columns) == list(expected.columns)
    assert_same(found[model.feature_names], expected[model.feature_names], rtol=1e-9 * training)


@connectable
def test_deploy_replaces_its_own_views_and_tables(engine):
    rows, first, second = versions()
    source, name = load(engine, rows), f"features_{next(_NUMBERS)}"
    steps = [
        (first, "view", False),
        (second, "view", False),
        (first, "table", True),
        (second, "table", False),
        (first, "view", False),
        (first, "view", False),
    ]
    for model, materialize, training in steps:
        model.deploy(
            engine.dbapi, source=source, name=name, training=training, materialize=materialize
        )
        assert_deployed(engine, name, model, rows, training)
    with pytest.raises(se.DatabaseError, match="sqlenc did not make it"):
        first.deploy(engine.dbapi, source=source, name=source, training=False)
    assert len(engine.query(f"SELECT * FROM {source}")) == len(rows)


@pytest.mark.engines("postgres")
def test_deploy_checks_first_and_cleans_up_later(engine):
    rows, first, second = versions()
    engine.execute("CREATE SCHEMA shop")
    options = {"name": "shop.features", "source": engine.load(rows), "training": False}
    for changed, message in [
        ({"source": engine.load(rows.assign(city=True))}, "'city' holds 'true'.*fitted as text"),
        ({"source": engine.load(rows.drop(columns="shop"))}, "no column 'shop'"),
        ({"source": engine.load(rows.iloc[:9]), "training": True}, "there are 9"),
        ({"source": "nowhere"}, "nowhere.*does not exist"),
    ]:
        with pytest.raises(se.SqlencError, match=message):
            first.deploy(engine.con, **options | changed)
    listing = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'shop'"
    assert engine.query(listing).empty
    third = second.update(rows.assign(id=rows.id + 1))
    for model in (first, second, third):
        model.deploy(engine.url, **options)
    tables = " ".join(engine.query(listing).table_name)
    assert [model.fingerprint in tables for model in (first, second, third)] == [False, True, True]
    engine.execute("DROP VIEW shop.features; CREATE TABLE shop.features (mine INT)")
    with pytest.raises(se.DatabaseError, match="did not make it"):
        third.deploy(engine.con, **options)


@pytest.mark.engines("duckdb", "sqlite", "postgres", "mysql")
@pytest.mark.parametrize("materialize", ["view", "table"])
def test_a_failure_at_any_statement_leaves_one_version_answering(engine, materialize, monkeypatch):
    rows, first, second = versions()
    options = {
        "source": engine.load(rows),
        "name": f"features_{next(_NUMBERS)}",
        "training": False,
        "materialize": materialize,
    }
    first.deploy(engine.dbapi, **options)
    kind = next(
        cls
        for cls in [*Database.__subclasses__(), Database]
        if cls is Database or engine.dialect in cls.__name__.lower()
    )
    execute = kind.execute
    for failing in itertools.count():
        statements = itertools.count()

        def flaky(database, *texts, failing=failing, statements=statements):
            for text in texts:
                if text != "ROLLBACK" and next(statements) == failing:
                    raise se.DatabaseError("the connection broke")
                execute(database, text)

        monkeypatch.setattr(kind, "execute", flaky)
        try:
            second.deploy(engine.dbapi, **options)
            break
        except se.DatabaseError:
            is_new = "city_m_estimate" in engine.query(f"SELECT * FROM {options['name']} LIMIT 1")
            assert_deployed(engine, options["name"], second if is_new else first, rows)
    assert failing > 2
    assert_deployed(engine, options["name"], second, rows)


@pytest.mark.engines("postgres")
def test_readers_are_answered_while_deploys_run_and_are_killed(engine, tmp_path):
    levels = pd.DataFrame({"city": [f"town {at}" for at in range(300_000)]})
    models = [se.Plan([se.Count("city")]).fit(pd.concat([levels] * copies)) for copies in (1, 2)]
    models[1].save(tmp_path)
    source, seen, done = engine.load(levels.iloc[::30_000]), [], threading.Event()
    models[0].deploy(engine.con, source=source, name="live")

    def read():
        while not done.wait(0.01):
            seen.append(tuple(engine.query("SELECT DISTINCT city_count FROM live").city_count))

    reader = threading.Thread(target=read)
    reader.start()
    try:
        command = [
            sys.executable,
            "-m",
            "sqlenc",
            "deploy",
            tmp_path,
            "--url",
            engine.url,
            "--from",
            source,
            "--name",
            "live",
        ]
        with subprocess.Popen(command) as deploy:
            while engine.query(
                "SELECT * FROM pg_stat_progress_copy WHERE tuples_processed > 0"
            ).empty:
                assert deploy.poll() is None
                time.sleep(0.002)
            deploy.send_signal(signal.SIGKILL)
        assert list(engine.query("SELECT DISTINCT city_count FROM live").city_count) == [1]
        subprocess.run(command, check=True)
        time.sleep(0.2)
        assert reader.is_alive()
    finally:
        done.set()
        reader.join()
    assert [values for values, _ in itertools.groupby(seen)] == [(1,), (2,)]


@connectable
def test_verify(engine):
    model = catalog.plan([se.Target("city"), se.Hashing("size", buckets=2)]).fit(TRAIN)
    assert model.verify(engine.dbapi).ok
    result = model.verify(engine.dbapi, source=load(engine, TRAIN), rows=100)
    assert (result.ok, result.rows) == (True, 200)
    assert model.verify(engine.dbapi, source=load(engine, NEW)).rows == len(NEW)


def test_verify_names_what_differs(monkeypatch):
    monkeypatch.setattr("sqlenc.backends.database.register_md5", lambda connection: None)
    con = sqlite3.connect(":memory:")
    con.create_function("md5", 1, lambda text: "0" * 32)
    rows = pd.DataFrame({"pet": ["a"]})
    rows.to_sql("pets", con)
    model = se.Plan([se.Count("pet"), se.Hashing("pet", buckets=1000, output="index")]).fit(rows)
    for source in (None, "pets"):
        result = model.verify(con, source=source)
        assert not result.ok
        assert "pet_hash is 0" in str(result)
        assert (result.differences[0].row, result.differences[0].expected) == ({"pet": "a"}, 177)


@pytest.mark.engines("postgres")
def test_commands_and_sqlalchemy(engine, tmp_path):
    plan, table = catalog.plan([se.Target("city")]), engine.load(TRAIN)
    (tmp_path / "plan.yml").write_text(plan.to_yaml())
    closed = engine.url.replace("/postgres", "/no_such_hunter@2", 2).replace(
        "//no_such_hunter@2", "//postgres"
    )
    printed = ""
    for command, url, code in [
        (f"fit {table} --plan {tmp_path}/plan.yml -o {tmp_path}/m", engine.url, 0),
        (f"update {tmp_path}/m {engine.load(MORE)}", engine.url, 0),
        (f"deploy {tmp_path}/m --from {table} --name from_cli --serving", engine.url, 0),
        (f"verify {tmp_path}/m --from {table}", engine.url, 0),
        (f"verify {tmp_path}/m --from missing", engine.url, 1),
        (f"verify {tmp_path}/m", closed, 1),
        (f"verify {tmp_path}/m", "postgres ://me:hunter@2@127.0.0.1", 1),
    ]:
        result = CliRunner().invoke(main, [*command.split(), "--url", url], catch_exceptions=False)
        assert result.exit_code == code, result.output
        printed += result.output
    assert "hunter" not in printed + (tmp_path / "m" / "model.json").read_text()
    assert_deployed(engine, "from_cli", se.load(tmp_path / "m"), TRAIN)
    pool = sqlalchemy.create_engine(engine.url)
    with pool.connect() as connection:
        assert (
            plan.fit(table, con=pool).fingerprint
            == plan.fit(table, con=connection).fingerprint
            == plan.fit(TRAIN).fingerprint
        )
    pool.dispose()


@pytest.mark.engines("postgres", "mysql", "mariadb")
def test_the_sql_survives_parameters(engine):
    rows = pd.DataFrame(
        {"id": range(6), "k": ["100%%", ":vip", "a\\:b", "5%", "%s", "007"], "y": [0, 1] * 3}
    )
    rows["ts"] = pd.date_range("2024", periods=6)
    encoders = [
        se.Count("k"),
        se.Hashing("k", buckets=2),
        se.Target("k", scheme=se.PointInTime("ts")),
    ]
    model, table = se.Plan(encoders, target="y", row_id="id").fit(rows), engine.load(rows)
    for training in (False, True):
        text = model.sql(table, dialect=engine.dialect, training=training, keep=["id"])
        assert str(sqlalchemy.text(text)) == text
        assert not sqlalchemy.text(text).compile().params
        with closing(engine.con.cursor()) as cursor:
            cursor.execute(f"SELECT k_count FROM ({text}) AS q WHERE id >= %s", [0])
            assert list(cursor.fetchall()) == [(1,)] * 6
