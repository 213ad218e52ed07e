"""Drift, reports and suggestions, computed where the rows are."""

import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import sqlenc as se
from sqlenc.suggestion import sampling
from tests.support import data

connectable = pytest.mark.engines(
    "duckdb", "sqlite", "postgres", "mysql", "clickhouse", "spark", "trino"
)
OLD = pd.DataFrame({"shop": [f"s{at}" for at in range(30) for _ in range(at + 1)]})
OLD = OLD.assign(word="w", ts=pd.Timestamp("2024-01-01"))
NEW = pd.DataFrame(
    {
        "shop": ["s29", "s29", "s28", "s3", "S3", None, "s1", "s1"],
        "word": ["w", None, None, "x", "x", "x", "w", None],
        "ts": pd.to_datetime(["2024-02-01"] * 6 + ["2024-01-31", "2024-03-01"]),
    }
)
PLAN = se.Plan([se.Count("shop"), se.Hashing("word", buckets=4)])
FEBRUARY = {"time": "ts", "since": "2024-02-01", "until": "2024-03-01"}


def stability_by_hand(old, new):
    """Over the 20 commonest levels, the other fitted ones, and the unseen."""
    top = [level for level, _ in Counter(old).most_common(20)]

    def shares(values):
        bins = Counter(v if v in top else "rest" if v in old else "unseen" for v in values)
        return [max(bins[name] / len(values), 1e-4) for name in [*top, "rest", "unseen"]]

    return sum((b - a) * math.log(b / a) for a, b in zip(shares(old), shares(new), strict=True))


def assert_is_of_february(found):
    assert found[["key", "rows"]].values.tolist() == [["shop", 6], ["word", 6]]
    stability = stability_by_hand(OLD.shop.tolist(), NEW.shop[:6].tolist())
    np.testing.assert_allclose(
        found[["unseen_share", "null_share", "stability"]],
        [[2 / 6, 1 / 6, stability], [np.nan, 2 / 6, np.nan]],
    )


@pytest.mark.parametrize("file", [None, "new.csv", "new.parquet"])
def test_drift_of_a_frame_or_a_file(file, tmp_path):
    if file:
        (NEW.to_csv if file.endswith("csv") else NEW.to_parquet)(tmp_path / file, index=False)
    assert_is_of_february(PLAN.fit(OLD).drift(tmp_path / file if file else NEW, **FEBRUARY))


@connectable
def test_drift_and_the_report_on_any_connection(engine):
    model, table = PLAN.fit(OLD), engine.load(NEW, loose=engine.loose_text is not None)
    assert_is_of_february(model.drift(table, con=engine.dbapi, **FEBRUARY))
    page = model.report(f"SELECT * FROM {table}", con=engine.dbapi, **FEBRUARY)
    assert "<strong>33.3%</strong> of the rows have an unseen level" in page


@pytest.mark.engines("duckdb", "postgres", "sqlite")
def test_drift_against_stats_that_stay_in_the_database(engine):
    schema = "public" if engine.dialect == "postgres" else "main"
    model = PLAN.fit(engine.load(OLD), con=engine.dbapi, stats_in=schema)
    assert_is_of_february(model.drift(engine.load(NEW), con=engine.dbapi, **FEBRUARY))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"since": "2024-02-01"}, "with time="),
        ({"time": "ts"}, "needs one of them"),
        ({"time": "ts", "since": "2030-01-01"}, "no rows to compare in that period"),
        ({"time": "ts", "since": "last week"}, "since must be a time"),
    ],
)
def test_a_wrong_period_is_refused(options, message):
    with pytest.raises(se.SqlencError, match=message):
        PLAN.fit(OLD).drift(NEW, **options)


def test_the_period_goes_by_the_plans_time():
    model = se.Plan([se.Count("shop")], scheme=se.PointInTime("ts")).fit(OLD)
    assert model.drift(NEW, since="2024-02-01").rows.tolist() == [7]


@pytest.mark.engines("duckdb", "sqlite", "postgres", "mysql", "clickhouse")
def test_a_plan_suggested_there_is_the_same(engine, monkeypatch):
    rows = data.flights()[["id", "origin", "dest", "month", "distance", "late"]].iloc[::200]
    rows = rows.assign(speed=rows.distance / 7, refund=rows.origin.where(rows.late == 1))
    here, table = se.suggest(rows, target="late"), engine.load(rows)
    there = se.suggest(table, con=engine.dbapi, target="late")
    assert (there, there.reasons) == (here, here.reasons)
    assert (there.row_id, there.drop) == ("id", ("refund",))
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 1000)
    sampled = se.suggest(table, con=engine.dbapi, target="late")
    assert sampled.reasons["dest"] == here.reasons["dest"]  # which counts the levels of all rows
