"""Models that release 0.1.0 saved, with what it made of them. None may ever be regenerated."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import sqlenc as se
from tests.support.compare import assert_same
from tests.support.dbt import empty_project

FOLDER = Path(__file__).parents[1] / "fixtures" / "format_1"
ROWS = pd.read_parquet(FOLDER / "rows.parquet")
TABLE_NAMES = json.loads((FOLDER / "table_names.json").read_bytes())
LOCAL = ["binary", "multiclass", "regression", "whole_weights", "fractional_weights"]
LOCAL += ["delay", "delays"]


@pytest.fixture(params=["as it was saved", "saved again"])
def load(request, tmp_path):
    def opened(name):
        model = se.load(FOLDER / name)
        if request.param == "saved again":
            model.save(tmp_path / name)
            model = se.load(tmp_path / name)
        saved = json.loads((FOLDER / name / "model.json").read_bytes())
        assert model.fingerprint == saved["fingerprint"]
        return model

    return opened


@pytest.fixture
def database():
    """The rows, and the tables in which the model `stats_in` keeps its stats."""
    with closing(sqlite3.connect(":memory:")) as con:
        con.executescript((FOLDER / "stats_in.sql").read_text(encoding="utf-8"))
        ROWS.assign(ts=ROWS.ts.astype(str)).to_sql("t", con, index=False)
        yield con


def served_in(database, model):
    sql = model.sql("t", dialect="sqlite", training=False, keep=["id"])
    return pd.read_sql(sql, database).set_index("id").loc[ROWS.id]


def expected(name, mode):
    return pd.read_csv(FOLDER / f"{name}_{mode}.csv")


@pytest.mark.parametrize("name", LOCAL)
def test_the_features_stay(load, name):
    model = load(name)
    assert_same(
        model.transform(ROWS, training=False, keep=[]), expected(name, "serving"), rtol=1e-14
    )
    assert_same(model.transform(ROWS, training=True, keep=[]), expected(name, "training"))


def test_stats_in_a_database_still_serve(load, database):
    model = load("stats_in")
    assert_same(served_in(database, model), expected("stats_in", "serving"))
    assert_same(model.transform(ROWS, training=True, keep=[]), expected("stats_in", "training"))


@pytest.mark.parametrize("name", TABLE_NAMES)
@pytest.mark.many_cases
def test_table_names_stay(load, name, tmp_path):
    model = load(name)
    empty_project(tmp_path)
    options = {"ref": "rows", "name": "f", "dialect": "sqlite"}
    model.to_dbt(tmp_path, fit_in_warehouse=True, allow_levels=True, **options)
    stats = {path.stem for path in tmp_path.glob("models/sqlenc/f/f_stats_*")}
    assert stats >= set(TABLE_NAMES[name]["dbt"])
    lookups = model.export_lookups(tmp_path / "lookups", dialect="sqlite")
    assert lookups == TABLE_NAMES[name]["lookups"]


def test_whole_weights_are_frequencies():
    kinds = [se.load(FOLDER / name).plan.weight_kind for name in ("whole_weights", "regression")]
    assert kinds == ["frequency", "sampling"]


@pytest.mark.parametrize("name", ["delay", "regression"])
def test_a_delay_describes_the_latest_time_plus_the_delay(name):
    model = se.load(FOLDER / name)
    assert model.as_of == ROWS.ts.max() + pd.Timedelta(
        model.plan.scheme.delay.upper()
    ) + pd.Timedelta("1us")
    trained = model.transform(ROWS.assign(ts=model.as_of), training=True, history=ROWS, keep=[])
    assert_same(trained, expected(name, "serving"))


@pytest.mark.parametrize("name", ["delay", "delays", "fractional_weights", "stats_in"])
def test_an_update_gives_what_a_new_fit_gives(name, database):
    later = ROWS.assign(id=ROWS.id + 1000, ts=ROWS.ts + pd.Timedelta(days=8), part=ROWS.part + 3)
    later.assign(ts=later.ts.astype(str)).to_sql("later", database, index=False)
    model = se.load(FOLDER / name)
    updated = model.update("later", con=database)
    refitted = model.plan.fit(pd.concat([ROWS, later]), base=model)
    # The saved stats cannot say what single rows weigh, so an automatic smoothing may differ.
    pairs = zip(updated.summary().keys, refitted.summary().keys, strict=True)
    same = [old.constants == new.constants for old, new in pairs for _ in range(old.features)]
    assert (updated.as_of, updated.feature_names) == (refitted.as_of, model.feature_names)
    assert sum(same) > len(same) / 2
    assert_same(*(served_in(database, own).loc[:, same] for own in (updated, refitted)))
