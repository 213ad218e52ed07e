"""A real `dbt build` of the example project, on DuckDB and on PostgreSQL."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pytest
import yaml
from click.testing import CliRunner

import sqlenc as se
from sqlenc.cli import main
from tests.support import catalog, data, servers
from tests.support.compare import assert_same
from tests.support.engines import DuckDB, skip_or_fail

EXAMPLE = Path(__file__).parents[2] / "examples" / "dbt_flights"
PLAN = se.Plan.read(EXAMPLE / "plan.yml")
OPTIONS = {"ref": "stg_flights", "name": "features", "dialect": ["duckdb", "postgres"]}
both_adapters = pytest.mark.engines("duckdb", "postgres")


def flights(start=0, count=6000):
    """Real flights, with awkward levels both in a seed (tailnum) and inline (dest)."""
    rows = data.flights().iloc[start * 40 : (start + count) * 40 : 40]
    rows = rows[["id", "origin", "dest", "carrier", "flight", "tailnum", "late"]].astype(
        {"dest": object, "tailnum": object}
    )
    awkward = [*data.AWKWARD, "{% endraw %}", "{# c #}", "{% endmacro %}", "\r", "nUll"] * 3
    rows.iloc[: len(awkward), [2, 5]] = [[level, level] for level in awkward]
    return rows.reset_index(drop=True)


class Warehouse:
    """The example project, and the database that one of its targets uses."""

    def __init__(self, engine, folder):
        self.engine, self.folder = engine, folder
        self.is_duckdb = engine.dialect == "duckdb"
        self.schema = "main" if self.is_duckdb else "analytics"
        try:
            self.program = servers.find_program(
                "dbt", [servers.INSTALLED / "dbt/bin/dbt"], "install dbt: see docs/contributing.md"
            )
        except servers.Missing as error:
            skip_or_fail("dbt", error)
        shutil.copytree(EXAMPLE, folder)
        self.execute(
            "DROP SCHEMA IF EXISTS raw CASCADE; DROP SCHEMA IF EXISTS analytics CASCADE; CREATE "
            "SCHEMA raw"
        )

    @contextmanager
    def _open(self):
        if not self.is_duckdb:
            yield self.engine
            return
        file = DuckDB()
        with duckdb.connect(
            self.folder / "flights.duckdb"
        ) as file.con:  # dbt needs the file for itself
            yield file

    def execute(self, sql):
        with self._open() as engine:
            engine.execute(sql.format(schema=self.schema))

    def add(self, rows):
        with self._open() as engine:
            engine.create(
                "raw.more", pa.Table.from_pandas(rows, preserve_index=False), engine.types
            )
        self.execute("CREATE TABLE IF NOT EXISTS raw.flights AS SELECT * FROM raw.more LIMIT 0")
        self.execute("INSERT INTO raw.flights SELECT * FROM raw.more; DROP TABLE raw.more")

    def dbt(self, *arguments):
        """The names of the nodes that failed."""
        settings = {
            "DO_NOT_TRACK": "1",
            "PGPORT": str(getattr(self.engine, "port", 0)),
            "PGUSER": "postgres",
            "PGDATABASE": "postgres",
        }
        command = [
            self.program,
            *arguments,
            "--no-version-check",
            "--target",
            "dev" if self.is_duckdb else "prod",
        ]
        (results := self.folder / "target" / "run_results.json").unlink(missing_ok=True)
        run = subprocess.run(
            command, cwd=self.folder, env=os.environ | settings, capture_output=True, text=True
        )
        assert results.exists(), run.stdout
        statuses = {
            r["unique_id"].split(".")[2]: r["status"]
            for r in json.loads(results.read_text())["results"]
        }
        assert statuses, run.stdout
        assert "error" not in statuses.values(), run.stdout
        return {name for name, status in statuses.items() if status == "fail"}

    def check(self, name, model, rows, *, training=False, rtol=1e-9):
        with self._open() as engine:
            found = engine.query(f"SELECT * FROM {self.schema}.{name} ORDER BY id")
        expected = model.transform(
            rows, training=training, keep=["id"], history=rows if training else None
        )
        assert_same(found[expected.columns], expected, rtol=rtol)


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

    seed = "{schema}.features_tailnum_target_lookup"
    warehouse.execute(
        f"UPDATE {seed} SET tailnum_target = tailnum_target + 1e-15 WHERE tailnum__key = ':007'"
    )
    warehouse.execute("UPDATE raw.flights SET dest = 'new' WHERE id % 3 = 0")
    warehouse.execute("DELETE FROM {schema}.features_training WHERE id = 0")
    assert warehouse.dbt("test") == {
        "features_parity",
        "features_drift",
        "features_training_row_count",
    }

    warehouse.execute(f"INSERT INTO {seed} SELECT * FROM {seed} WHERE tailnum__key = ':null'")
    warehouse.execute(
        "DELETE FROM {schema}.features WHERE id = 0; UPDATE raw.flights SET carrier = NULL WHERE "
        "id % 3 = 0"
    )
    parity = warehouse.folder / "tests/sqlenc/features/features_training_parity.sql"
    parity.write_bytes(
        parity.read_bytes().replace(b"% 5", b"% 4")
    )  # as an engine with other folds would
    failed = warehouse.dbt("test", "--vars", "features_unseen_margin: 1")
    assert failed >= {
        "features_tailnum_target_lookup_unique",
        "features_row_count",
        "features_drift",
        "features_training_parity",
    }
    assert (
        warehouse.dbt(
            "test",
            "-s",
            "features_drift",
            "--vars",
            "{features_unseen_margin: 1, features_null_margin: 0.4}",
        )
        == set()
    )


@both_adapters
def test_an_incremental_model_follows_new_rows_and_a_refit(warehouse):
    first, second = flights(0, 1500), flights(1500, 500)
    both, model = pd.concat([first, second]), PLAN.replace(drop="flight").fit(first)
    options = OPTIONS | {
        "ref": None,
        "source": "raw.flights",
        "materialize": "incremental",
        "lookups": "seeds",
    }
    warehouse.add(first)
    model.to_dbt(warehouse.folder, **options)
    assert warehouse.dbt("build", "-s", "+features", "--exclude", "resource_type:test") == set()
    warehouse.add(second)
    warehouse.execute("UPDATE {schema}.features SET origin_ewr = 7 WHERE id = 0")
    warehouse.dbt("run", "-s", "features")
    warehouse.execute(
        "UPDATE {schema}.features SET origin_ewr = origin_ewr - 7 + "
        f"{int(first.origin[0] == 'EWR')} WHERE id = 0"
    )
    warehouse.check("features", model, both, rtol=0)
    updated = model.update(second)
    updated.to_dbt(warehouse.folder, **options)
    assert warehouse.dbt("build") == set()
    warehouse.check("features", updated, both, rtol=0)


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
    (stats,) = warehouse.folder.glob("models/sqlenc/features/features_stats_tailnum_*")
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
    assert 0 < len(changed) <= 6
    changes = se.Plan([se.OneHot("origin")]).fit(flights()).to_dbt(project, **OPTIONS)
    assert "seeds/sqlenc/features/features_tailnum_count_lookup.csv" in changes.removed
    assert not list(project.glob("seeds/**/*.*"))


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
        ({"project": "nowhere"}, "no readable dbt_project.yml"),
    ],
)
def test_refusals(project, options, message):
    with pytest.raises(se.PlanError, match=message):
        se.Plan([se.OneHot("origin")]).fit(flights()).to_dbt(
            options.pop("project", project), **OPTIONS | options
        )
