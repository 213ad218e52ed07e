"""Fitting, deploying and verifying through a database connection."""

import sqlite3

import pandas as pd
import pytest
import sqlalchemy
from click.testing import CliRunner

import sqlenc as se
from sqlenc.cli import main
from sqlenc.fitting import warehouse_tables
from tests.support import catalog, data
from tests.support.compare import assert_same

TRAIN, MORE, NEW = data.table(), data.table(seed=2), data.new_rows()
connectable = pytest.mark.engines(
    "duckdb", "sqlite", "postgres", "mysql", "mariadb", "clickhouse", "spark", "trino"
)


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


@connectable
def test_verify(engine):
    model = catalog.plan([se.Target("city"), se.Hashing("size", buckets=2)]).fit(TRAIN)
    assert model.verify(engine.dbapi).ok
    result = model.verify(engine.dbapi, source=load(engine, TRAIN), rows=100)
    assert (result.ok, result.rows) == (True, 200)
    assert model.verify(engine.dbapi, source=load(engine, NEW)).rows == len(NEW)


def test_verify_names_what_differs(monkeypatch):
    monkeypatch.setattr("sqlenc.backends.connections.register_md5", lambda connection: None)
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
        (f"verify {tmp_path}/m", engine.url.replace("postgresql+", "postgres+"), 0),
        (f"verify {tmp_path}/m --from missing", engine.url, 2),
        (f"verify {tmp_path}/m", closed, 2),
        (f"verify {tmp_path}/m", "postgres ://me:hunter@2@127.0.0.1", 2),
    ]:
        result = CliRunner().invoke(main, [*command.split(), "--url", url], catch_exceptions=False)
        assert result.exit_code == code, result.output
        printed += result.output
    assert "hunter" not in printed + (tmp_path / "m" / "model.json").read_text()
    assert se.load(tmp_path / "m").verify(engine.con, name="from_cli").ok
    pool = sqlalchemy.create_engine(engine.url)
    with pool.connect() as connection:
        assert (
            plan.fit(table, con=pool).fingerprint
            == plan.fit(table, con=connection).fingerprint
            == plan.fit(TRAIN).fingerprint
        )
    pool.dispose()
