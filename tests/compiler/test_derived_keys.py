"""Bins, dates, cleaned text, numbers and aggregates on every engine, against their oracles."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

import sqlenc as se
from sqlenc.backends.local import Local
from tests.support import catalog, data
from tests.support.compare import assert_same, assert_sql_matches
from tests.support.engines import ENGINES

everywhere = pytest.mark.engines(*ENGINES, "redshift", "snowflake")
EDGES = [-2.5, 0, 0.1, 0.3, 18, *range(20, 32), 1e15]
NUMBERS = [*EDGES, *(np.nextafter(e, -np.inf) for e in EDGES if e), -999, 7, 1e18]
TIMES = [
    "1969-12-31 23:59:59.5",
    "1970-01-01",
    "1931-03-01 07:00",
    "2000-02-29 12:30",
    "2023-12-31 23:59:59.999999",
]
TIMES += ["2024-01-01", "2024-03-31 01:30", "2024-04-01", "2100-03-01 23:00", None]
TEXTS = [
    "  Nurse",
    "NURSE\t\r\n",
    "\xa0ÉLÈVE \xa0",
    "ŁÓDŹ",
    "МОСКВА",
    "ΑΘΉΝΑ",
    "O'Neil  Jr",
    "à",
    " ",
    "",
    "東京 ",
    "ß",
]
UNCHANGED = {"İ": "İ", "A\u0301": "a\u0301", "Ⅷ": "Ⅷ", "x \u2028": "x \u2028", "ΟΣ": "οσ"}
CLEANED = {text: text.strip().lower() for text in TEXTS} | UNCHANGED
PARTS = {"year": "year", "quarter": "quarter", "month": "month", "day": "day", "hour": "hour"}


def cycled(values, dtype):
    return pd.Series([values[at % len(values)] for at in range(len(NUMBERS) + 1)], dtype=dtype)


ROWS = pd.DataFrame(
    {
        "id": range(len(NUMBERS) + 1),
        "x": [*NUMBERS, None],
        "ts": cycled(TIMES, "datetime64[us]"),
        "title": cycled([*CLEANED, None], object),
    }
)
LEVELS = sorted(set(CLEANED.values()))
PLAN = se.Plan(
    [
        se.Ordinal(se.Bins("x", edges=EDGES, special=-999)),
        se.Ordinal(se.Clean("title"), order=LEVELS),
        se.Numeric([se.DatePart("ts", part) for part in (*PARTS, "weekday", "date")]),
        se.Count(se.Cross(se.DatePart("ts", "date"), se.Clean("title", lower=False))),
        se.Hashing(se.DatePart("ts", "date"), se.Clean("title"), buckets=2**31, output="index"),
        se.Numeric("x", clip=(0.1, 0.9), log=True, impute="mean", scale="robust", indicator=True),
    ]
)


def test_transform_agrees_with_numpy_pandas_and_str():
    found, times = PLAN.fit(ROWS).transform(ROWS), ROWS.ts.dt
    places = np.searchsorted(EDGES, ROWS.x, side="right")
    special = np.where(ROWS.x.isna(), len(EDGES) + 2, len(EDGES) + 1)
    assert list(found.x_ordinal) == list(
        np.where(ROWS.x.isna() | (ROWS.x == -999), special, places)
    )
    assert list(found.title_ordinal) == [[*LEVELS, None].index(CLEANED.get(t)) for t in ROWS.title]
    expected = {part: getattr(times, part) for part in PARTS} | {"weekday": times.day_of_week + 1}
    expected["date"] = (times.floor("D") - pd.Timestamp("1970-01-01")).dt.days
    for part, values in expected.items():
        np.testing.assert_array_equal(found[f"ts_{part}_numeric"], values)


def test_a_time_in_a_zone_or_as_text_counts_in_utc():
    model = se.Plan([se.Numeric(se.DatePart("ts", "hour"), se.DatePart("ts", "year"))]).fit(ROWS)
    east = dt.timezone(dt.timedelta(hours=2))
    for value, parts in [
        ("2024-01-01T01:30:00+02:00", [23, 2023]),
        (dt.datetime(2024, 1, 1, 1, 30, tzinfo=east), [23, 2023]),
        (dt.date(2024, 1, 1), [0, 2024]),
        (dt.datetime.max, [23, 9999]),
    ]:
        assert list(model.encode_row({"ts": value}).values()) == parts
    with pytest.raises(se.DataError, match="'ts' holds 'soon', which is not a time"):
        model.transform(pd.DataFrame({"ts": ["soon"]}))


@everywhere
def test_keys_and_numbers(engine):
    table = engine.load(ROWS, loose=engine.loose_text is not None)
    assert_sql_matches(engine, PLAN.fit(ROWS), ROWS, training=False, table=table)


def test_one_row_needs_no_query(monkeypatch):
    dates = se.Count([se.DatePart("ts", part) for part in (*PARTS, "weekday", "date")])
    model = se.Plan([*(e for e in PLAN.encoders if len(e.columns) < 3), dates]).fit(ROWS)
    rows = ROWS.dropna()
    expected, records = model.transform(rows, keep=[]), rows.to_dict("records")
    model.encode_row(records[0])
    monkeypatch.delattr(Local, "fetch")
    assert_same(pd.DataFrame(map(model.encode_row, records)), expected, rtol=0)


TRAIN = data.table().assign(far=lambda rows: rows.amount + 1e6, other=lambda rows: rows.part > 0)
EVERY_STAT = ["count", "sum", "mean", "std", "min", "max", "distinct", "since_last"]
WINDOWS = se.PointInTime("ts", delay="12h", window=["1d", "5d"], refresh="1d")


@everywhere
@pytest.mark.parametrize("training", [False, True])
def test_aggregates_windows_and_targets(engine, training):
    encoders = [
        se.Aggregate("shop", of="far", stats=EVERY_STAT),
        se.Aggregate("size", of="city", stats="distinct"),
        se.Aggregate("shop", of="far", stats=["mean", "since_last"], scheme=WINDOWS),
        se.Target(se.Bins("share", 3, strategy="target"), scheme=WINDOWS),
        se.WOE("shop", target="other", scheme=se.KFold(3), missing="null"),
    ]
    model = catalog.plan(encoders, scheme=se.PointInTime("ts")).fit(TRAIN)
    assert_sql_matches(engine, model, TRAIN.drop(columns="tags"), training=training)


@pytest.mark.engines("postgres", "sqlite", "mysql")
def test_a_database_fits_the_same_model(engine):
    rows = TRAIN.assign(far=TRAIN.far.round(1))
    keys = se.Bins("far", 4), se.Bins("share", strategy="target"), se.Clean("shop")
    encoders = [se.Ordinal(*keys, se.DatePart("ts", "weekday"))]
    encoders += [se.Numeric("far", clip=(0.05, 0.95), impute="median", scale="standard")]
    encoders += [se.Aggregate("shop", of="far", stats=EVERY_STAT[:-2] + EVERY_STAT[-1:])]
    plan = catalog.plan(encoders, scheme=se.PointInTime("ts", delay="1d"))
    source, options = (
        engine.load(rows),
        {"stats_in": "public"} if engine.dialect == "postgres" else {},
    )
    there, here = plan.fit(source, con=engine.con, **options), plan.fit(rows)
    found = engine.query(there.sql(source, dialect=engine.dialect, training=False, keep=["id"]))
    expected = here.transform(rows, training=False, keep=["id"])
    assert_same(found.sort_values("id"), expected.sort_values("id"))


@pytest.mark.engines("duckdb", "postgres", "sqlite", "clickhouse")
def test_a_missing_value_can_stop_the_query(engine):
    rows = pd.DataFrame({"id": [1, 2], "k": ["a", None]})
    model = se.Plan([se.Count("k", missing="error")]).fit(rows[:1])
    assert_sql_matches(engine, model, rows[:1], training=False)
    with pytest.raises(Exception, match="A value is missing"):
        engine.query(model.sql(engine.load(rows), dialect=engine.dialect))
