"""The commands, against the Python API."""

import io
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import sqlenc as se
from sqlenc.cli import main
from tests.support import catalog, data
from tests.support.compare import assert_same

ROWS = data.table()
PLAN = catalog.plan([e for e in catalog.EVERY if catalog.suits(e, "binary")])


def run(command, *more, code=0, **options):
    result = CliRunner().invoke(main, [*command.split(), *more], **options, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.to_parquet("rows.parquet")
    Path("plan.yml").write_text(catalog.plan([se.OneHot("city"), se.Target("city")]).to_yaml())
    run("fit rows.parquet --plan plan.yml -o model")


def test_every_encoder_works_from_a_plan_file():
    Path("all.yml").write_text(PLAN.to_yaml(), encoding="utf-8")
    fitted = run("fit rows.parquet --plan all.yml -o all --threads 1 --memory-limit 1GB")
    assert fitted.stdout == ""
    assert all(word in fitted.stderr for word in ("160 rows", "levels", "NULL rows", "smoothing="))
    model = PLAN.fit(ROWS)
    for flag, training in (("--training", True), ("--serving", False)):
        run(f"transform all rows.parquet {flag} --features-only -o out.parquet")
        assert_same(
            pd.read_parquet("out.parquet"),
            model.transform(ROWS, training=training, keep=[]),
            rtol=0,
        )
        sql = run(f"compile all --dialect sqlite --from t {flag} --keep id").stdout_bytes.decode()
        assert sql == model.sql("t", dialect="sqlite", training=training, keep=["id"]) + "\n"


def test_transform_to_stdout_and_other_formats():
    expected = se.load("model").transform(ROWS, training=False, keep=["id"])
    printed = run("transform model rows.parquet --serving --keep id").stdout
    assert_same(pd.read_csv(io.StringIO(printed)), expected)
    run("transform model rows.parquet --serving --keep id -o out.tsv.gz")
    assert_same(pd.read_csv("out.tsv.gz", sep="\t"), expected)
    assert run("transform model rows.parquet --serving --long").stdout.startswith(
        "id,feature,value\n"
    )


def test_show():
    model = se.load("model")
    assert run("show model").stdout == f"{model.summary()}\n"
    assert run("show model --features").stdout.splitlines() == model.feature_names
    assert se.Plan.from_yaml(run("show model --plan").stdout) == model.plan
    assert f"20 of {len(data.AWKWARD)} levels" in run("show model city").stdout
    assert pd.read_csv(io.StringIO(run("show model city --csv").stdout)).rows.sum() == 160


def test_update():
    data.table(seed=2).to_parquet("more.parquet")
    assert "320 rows" in run("update model more.parquet").stderr
    assert "--allow-repeat" in run("update model more.parquet", code=2).stderr
    assert se.load("model").summary().rows == 320


def test_a_dash_is_stdin_or_stdout():
    text = ROWS[["id", "shop"]].to_csv(index=False)
    run("fit rows.parquet --plan - -o piped", input="encoders: [{encoder: count, columns: shop}]")
    printed = pd.read_csv(io.StringIO(run("transform piped - -o -", input=text).stdout))
    assert (
        printed.shop_count.tolist()
        == ROWS.groupby("shop", dropna=False).id.transform("size").tolist()
    )
    assert run("report piped - -o -", input=text).stdout.startswith("<!doctype html>")
    assert "Only one input" in run("fit - --plan - -o twice", input=text, code=2).stderr


def test_a_scheduler_gets_json_and_tells_a_failed_check_from_an_error():
    with closing(sqlite3.connect("db")) as con:
        ROWS.to_sql("t", con)

    def reported(command, code=0):
        printed = run(command, "--json", code=code, env={"SQLENC_URL": "sqlite:///db"}).stdout
        return json.loads(printed, parse_constant=pytest.fail)

    first = reported("fit rows.parquet --plan plan.yml -o model")
    assert (first["rows"], first) == (160, reported("show model"))
    (fewer := ROWS.sort_values("city", na_position="first")[:100]).to_parquet("fewer.parquet")
    assert reported("fit fewer.parquet --plan plan.yml -o other")["rows"] == 100
    assert reported("fit t --plan plan.yml -o there")["rows"] == 160
    assert sum(level["rows"] for level in reported("show model city")) == 160
    assert reported("diff model other --fail-on any", code=1)["rows"] == [160, 100]
    unseen = (~ROWS.city.isin([*fewer.city, "null"])).mean()  # that marker reads as NULL
    (moved,) = reported("drift other t --max-unseen 0", code=1)
    assert (moved["ok"], moved["unseen_share"]) == (False, pytest.approx(unseen))

    deploy = "--url sqlite:///db --from t --name f --serving --keep id --keep city"
    assert "CREATE VIEW f" in run(f"deploy model {deploy} --dry-run").stdout
    assert reported("status") == []
    run(f"deploy model {deploy}")
    run(f"deploy other {deploy} --materialize table --index city,id --lock-timeout 1s")
    assert not reported("verify model --name f", code=1)["ok"]
    run("rollback --url sqlite:///db --name f")
    assert reported("verify model --name f")["ok"]
    assert [(own["version"], own["live"]) for own in reported("status")] == [(1, True), (2, False)]
    run("undeploy --url sqlite:///db --name f")
    assert "no view or table" in run("verify model --url sqlite:///db --name f", code=2).stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("transform model rows.parquet", "Pass --training"),
        ("compile model --dialect postgres --from t", "Pass --serving"),
        ("compile model --dialect postgress --from t --serving", "Did you mean 'postgres'"),
        ("transform model rows.parquet --serving -o rows.parquet", "also an input"),
        ("transform model rows.parquet --serving -o out.xlsx", "'.parquet'"),
        ("transform model rows.parquet --serving -o no/folder/out.csv", "no/folder"),
        ("transform nothing rows.parquet", "no saved model"),
        (
            "fit rows.parquet --plan plan.yml -o .",
            "no saved model. Save into a new or empty folder",
        ),
        ("fit rows.parquet --plan plan.yml -o rows.parquet", "Cannot save"),
        ("fit rows.parquet --plan rows.parquet -o m", "Cannot read the plan"),
        ("fit rows.parquet --plan plan.yml -o m --memory-limit lots", "emory"),
        ("show model cty", "Did you mean 'city'"),
    ],
)
def test_a_mistake_is_one_message(command, message):
    before = Path("rows.parquet").read_bytes()
    result = run(command, code=2)
    assert result.stdout == ""
    assert result.stderr.startswith("Error: ")
    assert message in result.stderr
    assert Path("rows.parquet").read_bytes() == before


@pytest.mark.parametrize("command", ["", *main.commands])
def test_help_has_an_example(command):
    assert f"  sqlenc {command}" in run(f"{command} --help").stdout.partition("Example")[2]


def test_help_loads_no_heavy_library():
    listed = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "sqlenc", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in listed.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"duckdb", "sqlglot", "pandas", "pyarrow", "numpy", "rich", "jinja2"}
