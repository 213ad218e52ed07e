"""A deployment's life: first deploy, redeploys, failures, rollback and removal."""

import itertools
import random
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager

import duckdb
import pandas as pd
import psycopg
import pytest

import sqlenc as se
from sqlenc.export.deploying.registry import tag_of
from sqlenc.sql.dialects import get_dialect
from tests.support import data
from tests.support.breaking import cut_off
from tests.support.compare import assert_same

# Spark and Trino are slow, and go through the same steps in the test of `verify --full`.
connectable = pytest.mark.engines("duckdb", "sqlite", "postgres", "mysql", "mariadb", "clickhouse")
_NUMBERS = itertools.count()


def load(engine, rows):
    return engine.load(rows, loose=engine.loose_text is not None)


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


def history(engine, name):
    found = se.deployments(engine.dbapi).query("name == @name")
    return list(found[["version", "kind", "live"]].itertuples(index=False, name=None))


def deployed(engine, materialize="view", **options):
    """The rows, a later model of the same columns, the live one, and the options of deploy."""
    rows, first, _ = versions()
    options |= {"source": engine.load(rows), "name": f"deployed_{next(_NUMBERS)}"}
    options |= {"training": False, "materialize": materialize}
    first.deploy(engine.dbapi, **options)
    return rows, first.plan.fit(rows[:800]), first, options


def lookup_of(model, options):
    return f"sqlenc_{model.fingerprint}{tag_of(options['name'])}_city_target_lookup"


@connectable
def test_deploy_replaces_its_own_views_and_tables(engine):
    rows, first, second = versions()
    source, name = load(engine, rows), f"deployed_{next(_NUMBERS)}"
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
        if model is first:
            assert model.verify(engine.dbapi, name=name).ok
    se.rollback(engine.dbapi, name)
    assert_deployed(engine, name, second, rows)
    assert history(engine, name) == [
        (1, "view", False),
        (2, "view", False),
        (3, "table", False),
        (4, "table", True),
        (5, "view", False),
    ]
    se.undeploy(engine.dbapi, name)
    assert history(engine, name) == []
    with pytest.raises(se.DatabaseError, match="no view or table"):
        first.verify(engine.dbapi, name=name)
    with pytest.raises(se.PlanError, match="is read by the query"):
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


@pytest.mark.engines("duckdb", "sqlite", "postgres", "mariadb")
@pytest.mark.parametrize(("before", "after"), list(itertools.product(["view", "table"], repeat=2)))
def test_a_deploy_that_is_cut_off_at_any_statement_can_be_retried(engine, before, after):
    rows, second, first, options = deployed(engine, before)
    name = options["name"]
    for at in itertools.count():
        try:
            with cut_off(at):
                second.deploy(engine.dbapi, **options | {"materialize": after})
            break
        except se.DatabaseError:
            listed = se.deployments(engine.dbapi).query("name == @name")
            (live,) = listed.fingerprint[listed.live]
            assert_deployed(engine, name, first if live == first.fingerprint else second, rows)
            if live == first.fingerprint:
                assert len(listed) == 1
    assert at > 2
    assert_deployed(engine, name, second, rows)
    se.rollback(engine.dbapi, name)
    assert_deployed(engine, name, first, rows)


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
def test_a_lookup_that_is_not_whole_fails_the_query(engine):
    rows, second, first, options = deployed(engine)
    second.deploy(engine.dbapi, **options)
    old, new = (lookup_of(model, options) for model in (first, second))
    damages = [f"SELECT * FROM {new} WHERE 1 = 0", f"SELECT * FROM {old}"]
    damages += [f"SELECT * FROM {new} UNION ALL SELECT * FROM {new}"]
    create = get_dialect(engine.dialect).loading.create_as.format
    for at, select in enumerate(damages):
        engine.execute(create(table=(copy := f"{options['name']}_copy_{at}"), select=select))
        if engine.dialect == "postgres":  # where the view is tied to the table
            engine.execute(f"TRUNCATE {new}; INSERT INTO {new} SELECT * FROM {copy}")
        else:
            engine.execute(f"DROP TABLE {new}")
            engine.execute(create(table=new, select=f"SELECT * FROM {copy}"))
        with pytest.raises(Exception, match="empty, stale|out of range"):
            engine.query(f"SELECT city_target FROM {options['name']} WHERE id = {rows.id[0]}")
        assert "does not hold the model's rows" in str(
            second.verify(engine.dbapi, name=options["name"])
        )
        second.deploy(engine.dbapi, **options)
        assert_deployed(engine, options["name"], second, rows)


@pytest.mark.engines("postgres", "sqlite")
def test_stats_in_the_database_that_are_emptied_fail_the_query(engine):
    rows, first, _ = versions()
    source, name = engine.load(rows), f"deployed_{next(_NUMBERS)}"
    schema = "main" if engine.dialect == "sqlite" else "public"
    model = first.plan.replace(seed=9, encoders=se.Count("city")).replace(target=None)
    model = model.fit(source, con=engine.con, stats_in=schema)
    model.deploy(engine.con, source=source, name=name)
    assert model.verify(engine.con, name=name).rows == len(rows)
    engine.execute(f"DELETE FROM {next(iter(model._fitted.in_warehouse.values())).table}")
    with pytest.raises(Exception, match="empty, stale"):
        engine.query(f"SELECT * FROM {name}")


@pytest.mark.engines("duckdb", "sqlite", "postgres", "mysql")
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("keep", [None, ["id"]])
def test_verify_finds_one_wrong_row_of_a_table(engine, training, keep):
    rows, model, other = versions()
    name, last = f"deployed_{next(_NUMBERS)}", rows.id.iloc[-1]
    options = {"name": name, "training": training, "materialize": "table", "keep": keep}
    model.deploy(engine.dbapi, source=engine.load(rows), **options)
    result = model.verify(engine.dbapi, name=name, rows=10)
    assert (result.ok, result.rows) == (True, len(rows))
    engine.execute(f"UPDATE {name} SET city_target = 7 WHERE id = {last}")
    (wrong,) = model.verify(engine.dbapi, name=name, rows=10).differences
    assert (wrong.row["id"], wrong.feature, wrong.actual) == (last, "city_target", 7)
    assert f"is of model {model.fingerprint}" in str(other.verify(engine.dbapi, name=name))


@pytest.mark.engines("duckdb", "sqlite", "postgres", "mysql", "clickhouse")
def test_a_users_copy_under_an_earlier_name_is_theirs(engine):
    rows, second, _, options = deployed(engine, "table")
    name, memory = options["name"], "ENGINE = Memory" * (engine.dialect == "clickhouse")
    engine.execute(f"CREATE TABLE {name}_copy {memory} AS SELECT * FROM {name}")
    engine.execute(f"DROP TABLE {name}")
    engine.execute(f"CREATE TABLE {name} {memory} AS SELECT * FROM {name}_copy")
    for change in (
        lambda: second.deploy(engine.dbapi, **options),
        lambda: se.rollback(engine.dbapi, name),
        lambda: se.undeploy(engine.dbapi, name),
    ):
        with pytest.raises(se.DatabaseError, match="did not make it"):
            change()
    assert history(engine, name) == [(1, "table", False)]
    second.deploy(engine.dbapi, **options, overwrite=True)
    assert_deployed(engine, name, second, rows)


INDEXES = {
    "duckdb": "SELECT index_name FROM duckdb_indexes() WHERE table_name = '{}'",
    "sqlite": "SELECT name FROM sqlite_master WHERE tbl_name = '{}' AND sql LIKE '%INDEX%)'",
    "postgres": "SELECT indexname FROM pg_indexes WHERE tablename = '{}'",
    "mysql": (
        "SELECT DISTINCT index_name FROM information_schema.statistics WHERE table_name = '{}'"
    ),
}


@pytest.mark.engines("duckdb", "sqlite", "postgres", "mysql", "mariadb")
def test_indexes_stay_and_what_cannot_stay_is_refused(engine):
    rows, second, _, options = deployed(engine, "table", index=["id", ("shop", "late")])
    name, narrow = options["name"], {"keep": ["id", "shop", "late"]}
    engine.execute(f"CREATE UNIQUE INDEX {name}_mine ON {name} (late, id)")
    for changes in ({}, narrow):
        second.deploy(engine.dbapi, **options | changes)
        found = sorted(engine.query(INDEXES[engine.dialect].format(name)).iloc[:, 0])
        assert [own[:12] for own in found] == [f"{name}_mine"[:12], *["sqlenc_index"] * 2]
    with pytest.raises(se.DatabaseError, match="was not changed.*cannot take.*mine"):
        second.deploy(engine.dbapi, **options | {"keep": ["id"], "index": None})
    engine.execute(f"ALTER TABLE {name} ADD COLUMN remark INT")
    with pytest.raises(se.DatabaseError, match="'remark', which would be lost"):
        second.deploy(engine.dbapi, **options)
    assert len(engine.query(f"SELECT remark, late FROM {name}")) == len(rows)


@pytest.mark.engines("duckdb", "sqlite", "postgres", "mysql", "clickhouse", "trino")
@pytest.mark.parametrize("materialize", ["view", "table"])
def test_dependent_views_stay_or_nothing_changes(engine, materialize):
    rows, second, _, options = deployed(engine, materialize)
    name = options["name"]
    engine.execute(f"CREATE VIEW {name}_top AS SELECT MAX(city_target) AS top FROM {name}")
    second.deploy(engine.dbapi, **options)
    with pytest.raises(se.DatabaseError, match=f"was not changed.*'{name}_top' depends"):
        versions()[2].deploy(engine.dbapi, **options)
    with pytest.raises(se.DatabaseError, match=f"'{name}_top' depends"):
        se.undeploy(engine.dbapi, name)
    expected = second.transform(rows, training=False).city_target.max()
    assert engine.query(f"SELECT * FROM {name}_top").top[0] == expected
    assert [live for *_, live in history(engine, name)] == [False, True]


@pytest.mark.engines("postgres")
def test_grants_comments_and_options_outlast_every_change(engine):
    _, second, first, options = deployed(engine)
    name = options["name"]
    engine.execute(
        f"CREATE ROLE {name}_a; CREATE ROLE {name}_b; GRANT SELECT ON {name} TO {name}_a; "
        f"GRANT SELECT (id) ON {name} TO {name}_b; ALTER VIEW {name} SET (security_barrier)"
    )
    old = engine.query(f"SELECT obj_description('{name}'::regclass) AS c").c[0]
    engine.execute(f"COMMENT ON VIEW {name} IS 'For the fraud team. {old}'")
    facts = (
        f"SELECT has_table_privilege('{name}_a', oid, 'SELECT'), "
        f"has_column_privilege('{name}_b', oid, 'id', 'SELECT'), "
        f"has_table_privilege('{name}_b', oid, 'SELECT'), left(obj_description(oid), 13), "
        f"reloptions FROM pg_class WHERE relname = '{name}'"
    )
    for model, changes in [(second, {}), (first, {"keep": ["id"]})]:
        model.deploy(engine.con, **options | changes)
        assert engine.fetch(facts)[1] == [
            (True, True, False, "For the fraud", ["security_barrier=true"])
        ]
    engine.execute(f"ALTER VIEW {name} RESET (security_barrier)")
    for model, changes in [(first, {}), (second, {}), (second, {"keep": ["id"]})]:
        model.deploy(engine.con, **options | changes | {"materialize": "table"})
        assert engine.fetch(facts)[1] == [(True, True, False, "For the fraud", None)]
    engine.execute(f"ALTER TABLE {name} ENABLE ROW LEVEL SECURITY")
    with pytest.raises(se.DatabaseError, match="would lose its row-level security"):
        first.deploy(engine.con, **options)


@pytest.mark.engines("postgres", "sqlite")
def test_a_foreign_key_does_not_cascade(engine):
    rows, second, _, options = deployed(engine, "table")
    name = options["name"]
    engine.execute(f"CREATE UNIQUE INDEX {name}_id ON {name} (id)")
    engine.execute(
        f"CREATE TABLE {name}_notes (id BIGINT REFERENCES {name} (id) ON DELETE CASCADE)"
    )
    engine.execute(f"INSERT INTO {name}_notes VALUES ({rows.id[0]})")
    with pytest.raises(se.DatabaseError, match="_notes' has a foreign key"):
        second.deploy(engine.dbapi, **options)


@contextmanager
def session(engine):
    with closing(psycopg.connect(engine.con.info.dsn)) as con:
        yield con


@pytest.mark.engines("postgres")
def test_a_held_lock_makes_the_deploy_give_up(engine):
    rows, second, first, options = deployed(engine)
    with session(engine) as reader:
        reader.execute(f"SELECT * FROM {options['name']} LIMIT 1")
        with pytest.raises(se.DatabaseError, match="was not changed.*lock timeout.*lock_timeout="):
            second.deploy(engine.con, **options, lock_timeout="50ms")
    assert_deployed(engine, options["name"], first, rows)
    left = f"SELECT * FROM pg_class WHERE relname = '{lookup_of(second, options)}'"
    assert engine.query(left).empty
    assert engine.fetch("SHOW lock_timeout")[1] == [("0",)]


def test_a_locked_sqlite_file_makes_the_deploy_give_up(tmp_path):
    rows, first, _ = versions()
    with (
        closing(sqlite3.connect(tmp_path / "db")) as con,
        closing(sqlite3.connect(tmp_path / "db")) as other,
    ):
        rows.to_sql("t", con)
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(se.DatabaseError, match="locked.*lock_timeout="):
            first.deploy(con, source="t", name="f", training=False, lock_timeout=0.05)
        assert con.execute("PRAGMA busy_timeout").fetchone() == (5000,)


@pytest.mark.engines("postgres")
@pytest.mark.parametrize("before", ["view", "table"])
def test_an_open_snapshot_finds_a_whole_table(engine, before):
    rows, second, first, options = deployed(engine, before)
    with session(engine) as reader:
        reader.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        reader.execute("SELECT 1")
        second.deploy(engine.con, **options | {"materialize": "table"})
        found = reader.execute(f"SELECT city_target FROM {options['name']} ORDER BY id").fetchall()
    model = first if before == "table" else second
    expected = model.transform(rows.sort_values("id"), training=False).city_target
    assert [value for (value,) in found] == expected.tolist()


@pytest.mark.engines("duckdb", "sqlite", "postgres", "mysql")
def test_a_source_may_gain_a_column(engine):
    rows, second, first, options = deployed(engine)
    engine.execute(f"ALTER TABLE {options['source']} ADD COLUMN note INTEGER")
    assert_deployed(engine, options["name"], first, rows)
    second.deploy(engine.dbapi, **options)
    assert_deployed(engine, options["name"], second, rows.assign(note=None))


@pytest.mark.engines("duckdb", "postgres")
def test_a_nightly_refresh_keeps_the_version_before(engine):
    rows, second, first, options = deployed(engine, "table")
    for _ in range(3):
        second.deploy(engine.dbapi, **options)
    assert history(engine, options["name"]) == [(1, "table", False), (2, "table", True)]
    se.rollback(engine.dbapi, options["name"])
    assert_deployed(engine, options["name"], first, rows)
    with pytest.raises(se.DatabaseError, match="no earlier version"):
        se.rollback(engine.dbapi, options["name"])
    for size in (700, 600):
        first.plan.fit(rows[:size]).deploy(engine.dbapi, **options)
    se.rollback(engine.dbapi, options["name"])
    with pytest.raises(se.DatabaseError, match=f"are gone.*Deploy model {first.fingerprint}"):
        se.rollback(engine.dbapi, options["name"])


@pytest.mark.engines("duckdb", "sqlite", "postgres")
def test_a_training_set_may_grow_and_a_spine_count_a_history(engine):
    rows = data.table(300)[["id", "city", "ts", "late"]]
    plan = se.Plan([se.Target("city")], target="late", row_id="id")
    source, spine = engine.load(rows), rows[:40].drop(columns="late")
    options = {"name": f"deployed_{next(_NUMBERS)}", "training": True, "materialize": "table"}
    for scheme, given in [(se.KFold(), rows), (se.PointInTime("ts", window="5d"), spine)]:
        model = plan.replace(scheme=scheme).fit(rows[:200])
        with pytest.raises(se.DataError, match="there are 300.*history="):
            model.deploy(engine.dbapi, source=source, **options)
        table = source if given is rows else engine.load(given)
        model.deploy(engine.dbapi, source=table, history=source, **options)
        found = engine.query(f"SELECT id, city_target FROM {options['name']} ORDER BY id")
        expected = model.transform(given, training=True, history=rows, keep=["id"])
        assert_same(found, expected.sort_values("id"))
        assert model.verify(engine.dbapi, name=options["name"]).ok


@pytest.mark.engines("duckdb", "sqlite", "postgres")
def test_a_dry_run_lists_the_statements_and_changes_nothing(engine):
    rows, second, first, options = deployed(engine)
    name = options["name"]
    statements = second.deploy(engine.dbapi, **options, dry_run=True)
    assert f"CREATE TABLE {lookup_of(second, options)}" in "".join(statements)
    assert any(f"VIEW {name} AS" in text for text in statements)
    assert f"DROP VIEW {name}" in se.undeploy(engine.dbapi, name, dry_run=True)
    assert history(engine, name) == [(1, "view", True)]
    assert_deployed(engine, name, first, rows)


@pytest.mark.engines("duckdb", "sqlite", "postgres")
def test_names_in_quotes_and_in_other_schemas(engine):
    rows, first, second = versions()
    schema = "main" if engine.dialect == "sqlite" else '"Odd Place"'
    engine.execute("SELECT 1" if engine.dialect == "sqlite" else f"CREATE SCHEMA {schema}")
    name, source = f"""{schema}."It's 5% :odd {{x}}\"""", engine.load(rows)
    for model, materialize in [(first, "view"), (second, "table"), (first, "table")]:
        model.deploy(
            engine.dbapi, source=source, name=name, training=False, materialize=materialize
        )
    (listed,) = {own for own in se.deployments(engine.dbapi).name if "odd" in own}
    se.rollback(engine.dbapi, listed)
    assert_deployed(engine, name, second, rows)
    se.undeploy(engine.dbapi, name)


@pytest.mark.engines("postgres", "mysql")
def test_long_names_of_lookups_stay_apart(engine):
    key, numbers = "merchant_category_code_mcc", pd.Series(range(1500))
    rows = pd.DataFrame({"id": numbers, key: numbers % 600, "region": numbers % 300})
    rows = rows.assign(y=numbers % 7 % 2)
    model = se.Plan([se.LeaveOneOut(key, parent="region")], target="y", row_id="id").fit(rows)
    model.deploy(engine.dbapi, source=engine.load(rows), name="long_names", training=False)
    assert model.verify(engine.dbapi, name="long_names").ok


@pytest.mark.engines("postgres", "sqlite", "mysql", "mariadb")
@pytest.mark.parametrize("key", ["a", "n", se.Cross("a", "b")], ids=str)
def test_one_row_of_a_view_scans_no_lookup(engine, key):
    rows = pd.DataFrame({"id": range(30_000)})
    rows = rows.assign(a="a" + rows.id.astype(str), b="b", n=rows.id * 3)
    rows.loc[0, ["a", "b"]] = None
    source, name = engine.load(rows), f"deployed_{next(_NUMBERS)}"
    engine.execute(f"CREATE UNIQUE INDEX {source}_id ON {source} (id)")
    se.Plan([se.Count(key)]).fit(rows).deploy(engine.dbapi, source=source, name=name)
    explain = "EXPLAIN QUERY PLAN" if engine.dialect == "sqlite" else "EXPLAIN"
    plan = engine.query(f"{explain} SELECT * FROM {name} WHERE id = 7").to_csv()
    assert "sqlenc_" in plan or "level_keys" in plan
    assert not any(word in plan for word in ("Seq Scan", "SCAN", "AUTOMATIC", ",ALL,")), plan
    assert engine.query(f"SELECT * FROM {name} WHERE id < 2").iloc[:, -1].tolist() == [1, 1]


@pytest.mark.engines("postgres", "mysql")
def test_levels_too_long_for_an_index_are_served(engine):
    rows = pd.DataFrame(
        {"k": [f"{at}" for at in range(300)] + [random.Random(0).randbytes(4000).hex()]}
    )
    (model := se.Plan([se.Count("k")]).fit(rows)).deploy(
        engine.dbapi, source=engine.load(rows), name="long_levels"
    )
    assert model.verify(engine.dbapi, name="long_levels").rows == 301
    assert set(engine.query("SELECT k_count FROM long_levels").k_count) == {1}


def test_a_mistyped_file_is_not_made(tmp_path):
    _, model, _ = versions()
    for url in (f"duckdb:///{tmp_path}/nope.duckdb", f"sqlite:///{tmp_path}/nope.db"):
        with pytest.raises(se.DatabaseError, match="no database file"):
            model.verify(url)
    assert not list(tmp_path.iterdir())


def test_undeploy_leaves_nothing_behind():
    rows, first, second = versions()
    with duckdb.connect() as con:
        con.from_df(rows).create("t")
        for model, name in itertools.product((first, second), "fg"):
            model.deploy(con, source="t", name=name, training=False)
        se.undeploy(con, "F")
        assert second.verify(con, name="g").ok
        se.undeploy(con, "g")
        assert con.sql("SHOW TABLES").fetchall() == [("t",)]
