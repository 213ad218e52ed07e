"""No write replaces its input, and no option is accepted that does nothing."""

import os
import sqlite3
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

import sqlenc as se
from sqlenc.cli import main
from tests.support.compare import assert_sql_matches

ROWS = pd.DataFrame({"id": range(40), "k": list("aabc") * 10, "y": [0, 1] * 20, "x": 0.5})
MODEL = se.Plan([se.Count("k")], row_id="id").fit(ROWS)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.to_parquet("rows.parquet")


def through_a_view():
    con = duckdb.connect()
    con.execute("CREATE VIEW hidden AS FROM 'rows.parquet'")
    return {"data": "hidden", "con": con}


@pytest.mark.parametrize(
    "source",
    [
        lambda: {"data": duckdb.read_parquet("rows.parquet").filter("id > 3")},
        lambda: {"data": duckdb.sql("SELECT id, 'a' AS k FROM 'r*.parquet'")},
        lambda: {"data": pl.scan_parquet("rows.parquet")},
        lambda: {"data": "SELECT * FROM './rows.parquet'", "con": duckdb.connect()},
        lambda: {"data": pd.read_parquet("rows.parquet")},
        through_a_view,
    ],
)
def test_no_route_replaces_its_input(source):
    with pytest.raises(se.PlanError, match="input.*would be lost"):
        MODEL.write(path="rows.parquet", keep=["id"], **source())
    assert pd.read_parquet("rows.parquet").equals(ROWS)
    for _ in range(2):
        MODEL.write(path="out.parquet", **source())
    with pytest.raises(se.PlanError, match="also an input"):
        MODEL.write(pl.scan_parquet("out.parquet"), "out.parquet", keep=["id"], overwrite=True)


def test_a_file_that_only_looks_like_the_input_can_be_replaced():
    MODEL.write(ROWS, "rows.parquet", keep=[], overwrite=True)
    assert list(pd.read_parquet("rows.parquet")) == ["k_count"]


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        (ROWS.set_index("id"), ["id", "k"]),
        (ROWS.set_index(["id", "y"]), ["id", "y", "k"]),
        (ROWS.set_index("k", drop=False), ["k"]),
        (ROWS.set_axis("r" + ROWS.id.astype(str).rename(None)), ["index", "k"]),
        (ROWS[ROWS.y == 1], ["k"]),
    ],
)
def test_write_keeps_an_index_that_labels_the_rows(rows, columns):
    MODEL.write(rows, "out.csv", keep=["k"])
    found = pd.read_csv("out.csv")
    assert list(found) == [*columns, "k_count"]
    assert list(found.iloc[:, 0]) == list(
        rows.k if columns == ["k"] else rows.index.get_level_values(0)
    )


def test_a_url_is_never_taken_for_a_folder():
    for attempt in (
        lambda: MODEL.save("nosuch://bucket/model"),
        lambda: se.load("nosuch://bucket/model"),
        lambda: MODEL.write(ROWS, "nosuch://bucket/out.csv"),
        lambda: MODEL.export_lookups("nosuch://bucket/lookups", dialect="duckdb"),
    ):
        with pytest.raises(se.PlanError, match="is a URL"):
            attempt()
    assert os.listdir() == ["rows.parquet"]


def test_a_script_of_ones_own_is_not_replaced():
    Path("load.sql").write_text("mine")
    with pytest.raises(se.PlanError, match="did not write"):
        MODEL.export_lookups(".", dialect="duckdb")


def fit(*encoders, **options):
    return se.Plan(encoders or [se.Count("k")], **options).fit(ROWS.assign(tags=[["a"]] * 40))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: fit(task="binary"), "task= describes a target"),
        (lambda: fit(weight_kind="frequency"), "weight_kind= describes weights"),
        (lambda: fit(types={"x": "text"}), "'x' is neither"),
        (
            lambda: fit(se.Target("k"), target="y", task="regression", drop_class=True),
            "needs classes",
        ),
        (lambda: fit(se.Target("k"), target="y", scheme=se.KFold(3, column="id")), "their number"),
        (lambda: fit(se.Count("k", scheme=se.KFold(noise=1))), "noise= is about targets"),
        (lambda: fit(scheme=se.PointInTime("id", known_at="x")), "known_at= is about targets"),
        (lambda: fit(se.BinCounts("k", stats="rate", log=True), target="y"), "log= applies to"),
        (lambda: fit(se.MultiHot("tags", separator=",")), "Leave out separator="),
        (lambda: MODEL.plan.fit(ROWS, dialect="postgres"), "counted in DuckDB"),
        (lambda: MODEL.plan.fit(ROWS, dialect="nonsense"), "no dialect 'nonsense'"),
        (lambda: MODEL.plan.fit(ROWS, as_of=3), "as_of=.*the plan has none"),
        (lambda: MODEL.plan.fit(se.File("rows.parquet", null="NA")), "null=.*for CSV"),
        (lambda: se.Plan([se.Count("y")]).fit(ROWS, base=MODEL), "shares no column"),
        (lambda: MODEL.transform(ROWS, training=True, history=ROWS), "history= would do nothing"),
        (lambda: MODEL.sql("t", dialect="duckdb", schema="ml"), "needs lookups='tables'"),
        (lambda: MODEL.export_lookups("l", dialect="sqlite", location="x"), "Leave out location="),
        (lambda: MODEL.verify(sqlite3.connect(":memory:"), rows=5), "needs source="),
        (
            lambda: MODEL.to_dbt(".", dialect="duckdb", name="f", ref="r", allow_levels=True),
            "goes with",
        ),
        (
            lambda: MODEL.to_dbt(".", dialect="duckdb", name="f", ref="r", training_ref="t"),
            "no training model",
        ),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(attempt, message):
    Path("dbt_project.yml").write_text("name: project")
    with pytest.raises(se.SqlencError, match=message):
        attempt()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("compile model --dialect duckdb --check --keep id", "--keep does not go with --check"),
        ("compile model --dialect duckdb --from t --location x", "--location is for lookup tables"),
        ("update model t --url sqlite:// --decimal ,", "--decimal is for files"),
        ("show model --csv", "--csv prints the levels of a KEY"),
        ("show model k --plan", "Give one of"),
        ("fit rows.parquet --target y -o model", "has another plan"),
    ],
)
def test_and_so_on_the_command_line(command, message):
    MODEL.save("model")
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code
    assert message in result.stderr
    assert se.load("model").fingerprint == MODEL.fingerprint


def test_min_count_below_one_is_a_share(engine):
    rows = pd.DataFrame(
        {"id": range(100), "k": ["a"] * 60 + ["b"] * 35 + list("xxxyz"), "y": [0, 1] * 50}
    )
    rows["words"] = rows.k + " every row has"
    codes = [se.OneHot("k", min_count=0.03), se.MultiHot("words", separator=" ", min_count=0.5)]
    assert se.Plan(codes).fit(rows).feature_names == [
        *["k_a", "k_b", "k_x", "k_other"],
        *["words_a", "words_every", "words_has", "words_row", "words_other"],
    ]
    counts = se.BinCounts("k", stats="total", min_count=0.04)
    model = se.Plan([counts], target="y", row_id="id").fit(rows)
    assert list(model.transform(rows[-6:], training=False).k_total) == [35, 5, 5, 5, 5, 5]
    assert_sql_matches(engine, model, rows, training=True)


def test_declared_types_outrank_the_base_models():
    whole, halves = pd.DataFrame({"x": [1, 2]}), pd.DataFrame({"x": [1.5, 2.0]})
    plan = se.Plan([se.Count("x"), se.Ordinal("x")])
    model = plan.replace(types={"x": "number"}).fit(halves, base=plan.fit(whole))
    assert model.transform(halves, keep=[]).to_numpy().tolist() == [[1, -1], [1, 1]]
    with pytest.raises(se.PlanError, match="types= and base="):
        plan.replace(types={"x": "text"}).fit(whole, base=plan.fit(whole))
