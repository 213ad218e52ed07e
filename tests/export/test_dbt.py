"""A real `dbt build` of the example project, on DuckDB and on PostgreSQL."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml
from click.testing import CliRunner
from sklearn.linear_model import LogisticRegression

import sqlenc as se
from sqlenc.cli import main
from tests.support import catalog, data
from tests.support.compare import assert_same
from tests.support.dbt import EXAMPLE, OPTIONS, PLAN, Warehouse, flights

both_adapters = pytest.mark.engines("duckdb", "postgres")


@pytest.fixture
def warehouse(engine, tmp_path):
    return Warehouse(engine, tmp_path / "project")


@both_adapters
def test_build_and_each_test_can_fail(warehouse):
    rows = flights()
    model = PLAN.fit(rows)
    warehouse.add(rows)
    model.to_dbt(warehouse.folder, materialize="table", **OPTIONS)
    (warehouse.folder / "models" / "others.sql").write_text(
        "{{ features_encode(source('raw', 'flights')) }}"
    )
    assert warehouse.dbt("build") == set()
    for name in ("features", "others"):
        warehouse.check(name, model, rows, rtol=0)
    warehouse.check("features_training", model, rows, training=True)

    assert not [name for name in warehouse.run("build", "-s", "stg_flights") if "features" in name]

    seed = f"{{schema}}.features_{model.fingerprint}_tailnum_target_lookup"
    warehouse.execute(
        f"UPDATE {seed} SET tailnum_target = tailnum_target + 1e-15 WHERE tailnum__key < ':N'"
    )
    warehouse.execute("UPDATE {schema}.features SET dest = 'new' WHERE id % 3 = 0")
    warehouse.execute("DELETE FROM {schema}.features_training WHERE id = 0")
    statuses = warehouse.run("test")
    assert {name: status for name, status in statuses.items() if status != "pass"} == {
        "features_parity": "fail",
        "features_stored": "fail",
        "features_drift": "warn",
        "features_training_row_count": "fail",
        "features_training_stored": "fail",
    }

    warehouse.execute(f"INSERT INTO {seed} SELECT * FROM {seed} WHERE tailnum__key = ':null'")
    warehouse.execute(
        "DELETE FROM {schema}.features WHERE id = 0; UPDATE {schema}.features SET carrier = NULL "
        "WHERE id % 3 = 0"
    )
    parity = warehouse.folder / "tests/sqlenc/features/features_training_parity.sql"
    # As an engine with other folds would.
    parity.write_bytes(parity.read_bytes().replace(b"2147483647", b"2147483629"))
    statuses = warehouse.run(
        "test", "--vars", "{features_unseen_margin: 1, features_drift_severity: error}"
    )
    assert {name for name, status in statuses.items() if status == "fail"} >= {
        "features_tailnum_target_lookup_unique",
        "features_row_count",
        "features_drift",
        "features_training_parity",
    }
    margins = "{features_unseen_margin: 1, features_null_margin: 0.4}"
    assert warehouse.dbt("test", "-s", "features_drift", "--vars", margins) == set()
    untouched = "{features_drift_where: 'id % 3 > 0'}"
    assert warehouse.dbt("test", "-s", "features_drift", "--vars", untouched) == set()
    warehouse.execute(f"DELETE FROM {seed}")
    assert warehouse.run("run", "-s", "features") == {"features": "error"}
    assert "is empty, stale" in warehouse.output


@both_adapters
def test_an_incremental_model_follows_new_rows_and_a_refit(warehouse):
    first, second = flights(0, 1500), flights(1500, 500)
    both, model = pd.concat([first, second]), PLAN.replace(drop="flight").fit(first)
    options = OPTIONS | {"ref": None, "source": "raw.flights", "lookups": "seeds"}
    warehouse.add(first)
    model.to_dbt(warehouse.folder, materialize="incremental", **options)
    assert warehouse.dbt("build", "-s", "+features", "--exclude", "resource_type:test") == set()
    warehouse.add(second)
    warehouse.execute("UPDATE {schema}.features SET origin_ewr = origin_ewr + 7 WHERE id = 0")
    warehouse.execute("UPDATE raw.flights SET dest = 'ATL' WHERE id = 40")
    both.loc[both.id == 40, "dest"] = "ATL"
    assert warehouse.dbt("build", "-s", "features", "--exclude", "features_drift") == {
        "features_stored"
    }
    warehouse.execute("UPDATE {schema}.features SET origin_ewr = origin_ewr - 7 WHERE id = 0")
    warehouse.check("features", model, both, rtol=0)

    shutil.copytree(warehouse.folder / "target", warehouse.folder / "state")
    updated = model.update(second)
    updated.to_dbt(warehouse.folder, name="features")
    assert warehouse.run("run", "-s", "features") == {
        "features": "error"
    }  # its seeds are not loaded
    warehouse.check("features", model, both, rtol=0)
    assert warehouse.dbt("build", "-s", "state:modified+", "--state", "state") == set()
    warehouse.check("features", updated, both, rtol=0)
    warehouse.run("run-operation", "features_drop_old_seeds")
    tables = " ".join(
        warehouse.query(
            "SELECT table_name FROM information_schema.tables WHERE table_schema = '{schema}'"
        ).table_name
    )
    assert [own.fingerprint in tables for own in (model, updated)] == [False, True]


@both_adapters
def test_changed_rows_late_labels_and_a_spine(warehouse):
    rows = data.table(200)[["id", "city", "ts", "late"]].sort_values("id", ignore_index=True)
    rows = rows.assign(note=0)
    plan = se.Plan([se.Target("city")], target="late", row_id="id", scheme=se.PointInTime("ts"))
    (warehouse.folder / "models/stg_flights.sql").write_text(
        "select * from {{ source('raw', 'flights') }}"
    )
    (warehouse.folder / "models/spine.sql").write_text(
        "select id, city, ts from {{ ref('stg_flights') }} where id % 2 = 0"
    )
    options = {"materialize": "incremental", "training_ref": "spine", "history": "stg_flights"}
    (model := plan.fit(rows[:150])).to_dbt(
        warehouse.folder, updated_at="ts", lookback="2d", **OPTIONS, **options
    )
    warehouse.add(rows)
    assert warehouse.dbt("build", "--exclude", "features_drift") == set()
    found = warehouse.query("SELECT id, city_target FROM {schema}.features_training ORDER BY id")
    assert_same(
        found, model.transform(rows[rows.id % 2 == 0], training=True, history=rows, keep=["id"])
    )
    touched = rows.id[rows.ts.idxmin()]
    warehouse.execute("UPDATE raw.flights SET note = 1")
    warehouse.execute(f"UPDATE raw.flights SET ts = ts + INTERVAL '1 second' WHERE id = {touched}")
    warehouse.dbt("run", "-s", "features")
    recent = rows.id[rows.ts >= rows.ts.max() - pd.Timedelta("2D")]
    assert 0 < len(recent) < 100
    assert set(warehouse.query("SELECT id FROM {schema}.features WHERE note = 1").id) == {
        touched,
        *recent,
    }


@both_adapters
def test_a_contract_and_the_users_own_tests(warehouse):
    rows = flights(0, 800)[["id", "dest", "carrier", "late"]]
    encoders = [
        se.OneHot("carrier", max_levels=3),
        se.Binary("dest", max_levels=6),
        se.Ordinal("dest"),
    ]
    encoders += [
        se.Count("dest"),
        se.Target("dest"),
        se.BinCounts("dest"),
        se.Helmert("carrier", max_levels=3),
    ]
    encoders += [se.Hashing("dest", buckets=2), se.Hashing("carrier", buckets=9, output="index")]
    model = se.Plan(encoders, target="late", row_id="id").fit(rows)
    options = OPTIONS | {"ref": None, "source": "raw.flights", "materialize": "incremental"}
    (warehouse.folder / "models/stg_flights.sql").unlink()
    warehouse.add(rows)
    model.to_dbt(warehouse.folder, **options)
    path = warehouse.folder / "models/sqlenc/features/features.yml"
    described = yaml.safe_load(path.read_text())
    for entry in described["models"]:
        entry["config"] = {"contract": {"enforced": True}, "on_schema_change": "fail"}
        types = {"id": "bigint", "dest": "text", "carrier": "text", "late": "bigint"}
        entry["columns"][:0] = [{"name": name, "data_type": own} for name, own in types.items()]
    described["models"][0]["columns"][-1]["data_tests"] = ["unique"]
    path.write_text(yaml.dump(described))
    model.plan.fit(rows[:700], base=model).to_dbt(warehouse.folder, name="features")
    assert warehouse.dbt("build") == {"unique_features_carrier_hash"}


@both_adapters
def test_fitting_in_the_warehouse(warehouse):
    first, second = flights(0, 3000), flights(3000, 1000)
    both = pd.concat([first, second], ignore_index=True)
    more = [
        se.CatBoost("dest"),
        se.BinCounts("tailnum", min_count=3),
        se.Quantile("carrier", q=0.8),
    ]
    plan = PLAN.replace(
        encoders=[e.replace(smoothing=20) if isinstance(e, se.Target) else e for e in PLAN.encoders]
        + more
    )
    plan.fit(flights(5000, 400)).to_dbt(warehouse.folder, fit_in_warehouse=True, **OPTIONS)
    written = "".join(
        path.read_text(encoding="utf-8") for path in warehouse.folder.glob("*/sqlenc/*/*")
    )
    assert [level for level in ("Brien", "東京", "ATL", "N14228", "'UA'") if level in written] == []

    warehouse.add(first)
    assert warehouse.dbt("build") == set()
    warehouse.check("features", plan.fit(first), first)
    warehouse.check("features_training", plan.fit(first), first, training=True)
    warehouse.add(second)
    warehouse.dbt("run", "--full-refresh")
    warehouse.check("features", plan.fit(first), both)
    assert warehouse.dbt("build", "-s", "tag:features_fit+") == set()
    warehouse.check("features", plan.fit(both), both)

    warehouse.add(late := first.iloc[[200]].assign(id=-1))
    (stats,) = warehouse.folder.glob("models/sqlenc/features/features_stats_tailnum_????.sql")
    warehouse.execute(
        f"INSERT INTO {{schema}}.{stats.stem} SELECT * FROM {{schema}}.{stats.stem} LIMIT 1"
    )
    assert {
        name.rpartition("_")[2] for name in warehouse.dbt("test", "-s", "tag:features_fit")
    } >= {"coverage", "unique"}
    assert warehouse.dbt("build", "-s", "tag:features_fit+", "--full-refresh") == set()
    every = pd.concat([late, both])
    warehouse.check("features", plan.fit(every), every)


@both_adapters
def test_stats_in_the_warehouse_count_late_labels_and_survive_a_failed_recount(warehouse):
    rows, plan = flights(0, 400), se.Plan([se.MEstimate("dest")], target="late", row_id="id")
    plan.fit(rows).to_dbt(warehouse.folder, fit_in_warehouse=True, **OPTIONS)
    (stats,) = (p.stem for p in warehouse.folder.glob("models/*/*/features_stats_dest_????.sql"))
    warehouse.add(rows)
    warehouse.execute("UPDATE raw.flights SET late = NULL WHERE id % 80 = 0")
    assert warehouse.dbt("build") == set()
    warehouse.execute("DELETE FROM raw.flights")
    warehouse.add(rows)
    assert f"{stats}_coverage" in warehouse.dbt("test", "-s", "tag:features_fit")
    assert warehouse.dbt("build", "-s", "tag:features_fit+") == set()
    warehouse.check("features", plan.fit(rows), rows)

    # As on an adapter without transactions, where nothing undoes a step that has run.
    path = warehouse.folder / "models/sqlenc/features" / f"{stats}.sql"
    text = path.read_text()
    warehouse.add(more := flights(400, 100))
    both = pd.concat([rows, more])
    failures = {  # before the new count is stored, and before the old one is dropped
        "sql_header='commit; select fail;', post_hook=[": rows,
        "post_hook=['commit', 'select fail', ": both,
    }
    for settings, counted in failures.items():
        path.write_text(text.replace("post_hook=[", settings))
        models = [stats] if counted is rows else ["tag:features_fit"]
        assert warehouse.run("run", "-s", *models, "--full-refresh")[stats] == "error"
        warehouse.check("features", plan.fit(counted), both)
    path.write_text(text)

    warehouse.add(flights(500, 100))
    assert warehouse.dbt("build", "-s", stats, "features_refitted_together") == {
        "features_refitted_together"
    }
    warehouse.execute(f"DELETE FROM {{schema}}.{stats}")
    with pytest.raises(Exception, match="is empty, stale"):
        warehouse.query("SELECT * FROM {schema}.features")


@both_adapters
def test_stats_in_the_warehouse_describe_an_instant(warehouse):
    rows = data.table(240).drop(columns=["tags"]).sort_values("id", ignore_index=True)
    first, second = rows[rows.ts < "2024-03-14"], rows[rows.ts >= "2024-03-14"]
    schemes = [catalog.SCHEMES[name] for name in ("decay", "late_targets")]
    schemes.append(se.PointInTime("ts", delay="2d"))
    encoders = [se.MEstimate("shop", scheme=scheme) for scheme in schemes]
    plan = catalog.plan(
        [*encoders, se.Count("shop", scheme=schemes[1])],
        "regression",
        weight_kind="frequency",
        drop="grade",
    )
    options = OPTIONS | {"ref": None, "source": "raw.flights", "fit_in_warehouse": True}
    (model := plan.fit(first, as_of="2024-03-12 06:00")).to_dbt(warehouse.folder, **options)
    build = ("build", "--exclude", "stg_flights", "features_drift", "-s")
    warehouse.add(first)
    assert warehouse.dbt(*build, "+features", "features_training") == set()
    warehouse.check("features", model, first)
    warehouse.check("features_training", model, first, training=True)
    warehouse.add(second)
    assert warehouse.dbt(*build, "tag:features_fit+") == set()
    warehouse.check("features", model.update(second), rows)
    assert (
        warehouse.dbt(*build, "tag:features_fit+", "--vars", "features_as_of: 2024-03-25") == set()
    )
    warehouse.check("features", model.update(second, as_of="2024-03-25"), rows)
    warehouse.add(rows[:1].assign(id=-999, ts=pd.Timestamp("2204-03-01")))
    assert warehouse.dbt("test", "-s", "features_stray_time") == {"features_stray_time"}


@pytest.fixture
def project(tmp_path):
    return Path(shutil.copytree(EXAMPLE, tmp_path / "project"))


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def test_exporting_again_changes_nothing_and_a_refit_little(project, tmp_path):
    plan = se.Plan([se.Count("tailnum"), se.OneHot("dest")], row_id="id")
    model = plan.fit(flights())
    model.to_dbt(project, **OPTIONS)
    before = contents(project)
    model.save(tmp_path / "model")
    arguments = (
        f"dbt {tmp_path}/model --project-dir {project} --ref stg_flights --name features "
        "--dialect duckdb --dialect postgres"
    )
    assert "wrote" not in CliRunner().invoke(main, arguments.split(), catch_exceptions=False).stderr
    assert contents(project) == before

    model.update(flights().iloc[[-1]].assign(id=-1)).to_dbt(project, **OPTIONS)
    changed = [
        line
        for path, content in contents(project).items()
        for line in set(content.splitlines()) - set(before[path].splitlines())
        if "_parity" not in path and ".sqlenc" not in path
    ]
    assert 0 < len(changed) <= 12
    changes = se.Plan([se.OneHot("origin")]).fit(flights()).to_dbt(project, **OPTIONS)
    assert "seeds/sqlenc/features/features_tailnum_count_lookup.csv" in changes.removed
    assert not list(project.glob("seeds/**/*.*"))


def test_options_are_remembered_until_they_are_changed(project):
    model, path = PLAN.fit(flights(0, 300)), project / ".sqlenc/features.yml"
    model.to_dbt(project, materialize="incremental", updated_at="id", **OPTIONS)
    assert model.to_dbt(project, name="features").written == []
    model.to_dbt(project, name="features", updated_at="", source="raw.flights")
    expected = OPTIONS | {"source": "raw.flights", "materialize": "incremental"}
    assert yaml.safe_load(path.read_text()) == {k: v for k, v in expected.items() if k != "ref"}


def test_the_users_part_of_the_yaml_stays(project):
    rows, path = flights(0, 300), project / "models/sqlenc/features/features.yml"
    plan = se.Plan([se.Count(["dest", "origin", "carrier"])])
    plan.fit(rows).to_dbt(project, **OPTIONS)
    text = path.read_text().replace("How common this dest was", "'Mine' is how common dest was", 1)
    text = text.replace("'Mine' is", "Mine is")
    tested = "  - name: origin_count\n    data_tests: [not_null]  # asked for by the fraud team\n"
    path.write_text(text.replace("  - name: origin_count\n", tested))
    assert plan.fit(rows[:200]).to_dbt(project, name="features").notes == ()
    changes = se.Plan([se.Count(["flight", "dest"])]).fit(rows).to_dbt(project, name="features")
    assert "still describes 'origin_count'" in str(changes)
    assert tested in path.read_text()
    columns = yaml.safe_load(path.read_text())["models"][0]["columns"]
    assert [own["name"] for own in columns] == ["flight_count", "dest_count", "origin_count"]
    assert columns[1]["description"].startswith("Mine is")


def test_the_users_files_are_never_overwritten(project):
    model = PLAN.fit(flights())
    model.to_dbt(project, **OPTIONS)
    seed = project / "seeds/sqlenc/features/features_tailnum_target_lookup.csv"
    seed.write_bytes(seed.read_bytes().replace(b"\n", b"\r\n"))
    model.to_dbt(project, **OPTIONS)
    seed.write_text("edited")
    (mine := project / "models/sqlenc/other/other.sql").parent.mkdir()
    mine.write_text("select 1")
    before = contents(project)
    for exported, options in (
        (model, {}),
        (se.Plan([se.OneHot("origin")]).fit(flights()), {}),
        (model, {"name": "other"}),
    ):
        with pytest.raises(se.FormatError, match="did not write.*--force"):
            exported.to_dbt(project, **OPTIONS | options)
    assert contents(project) == before
    assert model.to_dbt(project, force=True, **OPTIONS).written == [
        seed.relative_to(project).as_posix()
    ]


def test_every_feature_is_described(project):
    model = se.Plan([se.OneHot("dest"), se.Target("dest")], target="late", row_id="id").fit(
        flights()
    )
    model.to_dbt(project, **OPTIONS)
    for described in yaml.safe_load((project / "models/sqlenc/features/features.yml").read_bytes())[
        "models"
    ]:
        columns = {column["name"]: column["description"] for column in described["columns"]}
        assert list(columns) == model.feature_names
        assert columns["dest_o_brien"].startswith('Marks the rows whose dest is "O\'Brien".')
        assert columns["dest_target"].startswith("The average of late for this dest, pulled")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ref": "x') }}{{ env_var('A"}, "ref must be a dbt model's name"),
        ({"name": "../out"}, "name must be"),
        ({"source": "raw.flights"}, "either ref= or source="),
        ({"fit_in_warehouse": True}, "OneHot.*fitted levels.*allow_levels"),
        ({"materialize": "incremental"}, "row_id="),
        ({"ref": "stg_flight"}, "no model 'stg_flight'. Did you mean 'stg_flights'"),
        ({"ref": None, "source": "raw.trips"}, "no source 'raw.trips'"),
        (
            {"ref": None, "source": "raw.flights", "name": "stg_flights"},
            "has a model 'stg_flights'",
        ),
        ({"lookback": "3d"}, "for materialize='incremental'"),
        ({"history": "stg_flights"}, "history= would do nothing"),
        ({"project": "nowhere"}, "no readable dbt_project.yml"),
    ],
)
def test_refusals(project, options, message):
    with pytest.raises(se.PlanError, match=message):
        se.Plan([se.OneHot("origin")]).fit(flights()).to_dbt(
            options.pop("project", project), **OPTIONS | options
        )


@pytest.mark.engines("postgres")
def test_a_scorecard_with_its_points_in_a_seed(engine, tmp_path):
    warehouse, rows = Warehouse(engine, tmp_path / "project"), flights(count=600)
    plan = se.Plan([se.OneHot("tailnum"), se.WOE("origin", "dest")], target="late", row_id="id")
    features, x = plan.fit_transform(rows)
    card = se.Scorecard(features, LogisticRegression().fit(x, rows.late))
    warehouse.add(rows)
    card.to_dbt(warehouse.folder, **OPTIONS, materialize="incremental")
    assert warehouse.dbt("build") == set()
    warehouse.check("features", card, rows)
    described = (warehouse.folder / "models/sqlenc/features/features.yml").read_text()
    assert "1 is tailnum, 2 is origin, 3 is dest" in described
