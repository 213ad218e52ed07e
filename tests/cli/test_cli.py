"""The commands, against the Python API."""

import io
import subprocess
import sys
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


def run(command, *more, code=0):
    result = CliRunner().invoke(main, [*command.split(), *more], catch_exceptions=False)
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
    assert "--allow-repeat" in run("update model more.parquet", code=1).stderr
    assert se.load("model").summary().rows == 320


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
    result = run(command, code=1)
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
