"""Every encoder's SQL, executed on every engine and compared with `transform`."""

import datetime as dt
import functools
import os

import numpy as np
import pandas as pd
import pytest

import sqlenc as se
from sqlenc.encoders.statistic import Statistic
from sqlenc.sql.dialects import get_dialect
from tests.support import catalog, data
from tests.support.compare import assert_same, assert_sql_matches
from tests.support.engines import ENGINES

SLOW_STAND_INS = ["databricks", "athena"] if os.environ.get("SQLENC_ALL_STAND_INS") else []
pytestmark = pytest.mark.engines(*ENGINES, "redshift", "redshift_old", "snowflake", *SLOW_STAND_INS)
TRAIN = data.table()
NEW = data.new_rows()
ENCODERS_IN_A_QUERY = 13
FEATURES = {}


def batches(encoders, size=ENCODERS_IN_A_QUERY):
    return [tuple(encoders[at : at + size]) for at in range(0, len(encoders), size)]


@functools.cache
def fitted(encoders, task, scheme="k_fold"):
    return catalog.plan(encoders, task, scheme=catalog.SCHEMES[scheme]).fit(TRAIN)


@functools.cache
def loaded(engine, training):
    """Where the engine has a case-insensitive collation, all text is stored under it."""
    return engine.load(TRAIN if training else NEW, loose=engine.loose_text is not None)


def check(engine, model, *, training, rtol=1e-9):
    """All engines are held to the same features, which are computed once."""
    rows, table = TRAIN if training else NEW, loaded(engine, training)
    if (key := (id(model), training)) not in FEATURES:
        FEATURES[key] = model.transform(rows, training=training)
    options = {"table": table, "rtol": rtol, "expected": FEATURES[key]}
    assert_sql_matches(engine, model, rows, training=training, **options)


def can_run(engine, encoder):
    return not encoder.takes_words or get_dialect(engine.dialect).words is not None


def is_computed_in_serving(encoder):
    options = encoder.options()
    return bool(options.get("sketch") or options.get("parent"))


@pytest.mark.parametrize("task", data.TASKS)
def test_serving_gives_the_same_bits(engine, task):
    chosen = [
        e for e in catalog.EVERY if catalog.suits(e, task) and (e.uses_target or task == "binary")
    ]
    chosen = [encoder for encoder in chosen if can_run(engine, encoder)]
    stored = [encoder for encoder in chosen if not is_computed_in_serving(encoder)]
    for encoders in batches(stored, 20):
        check(engine, fitted(encoders, task), training=False, rtol=0)
    check(engine, fitted(tuple(filter(is_computed_in_serving, chosen)), task), training=False)


def training_cases(encoders, schemes):
    """Each statistic under each scheme. The schemes take turns at the tasks."""
    tasks = ["regression", "binary", "multiclass"]
    for turn, name in enumerate(schemes):
        left = [encoder for encoder in encoders if isinstance(encoder, Statistic)]
        for task in tasks[turn % 3 :] + tasks[: turn % 3]:
            chosen = [e for e in left if catalog.suits(e, task, catalog.SCHEMES[name])]
            left = [e for e in left if e not in chosen]
            for number, batch in enumerate(batches(chosen)):
                yield pytest.param(batch, task, name, id=f"{name}-{task}-{number}")


def check_training(engine, encoders, task, scheme):
    check(engine, fitted(encoders, task, scheme), training=True)


@pytest.mark.parametrize(
    ("encoders", "task", "scheme"),
    [
        *training_cases(catalog.PLAIN, catalog.SCHEMES),
        *training_cases(catalog.VARIANTS, ["k_fold"]),
    ],
)
@pytest.mark.many_cases
def test_training(engine, encoders, task, scheme):
    check_training(engine, encoders, task, scheme)


@pytest.mark.engines("duckdb", "postgres", "clickhouse")
@pytest.mark.parametrize(
    ("encoders", "task", "scheme"),
    list(training_cases(catalog.VARIANTS, list(catalog.SCHEMES)[1:])),
)
@pytest.mark.many_cases
def test_training_with_every_option(engine, encoders, task, scheme):
    check_training(engine, encoders, task, scheme)


@pytest.mark.engines("databricks", "athena")
def test_dialects_that_differ_little_from_their_slow_hosts(engine):
    """In quoting, collation, modulo, and how they leave columns out of a star."""
    encoders = (se.Ordinal("city"), se.OneHot("shop"), se.Target("city", catalog.ROUTE))
    encoders += (se.Hashing("city", "tags", buckets=3, separator=","), se.Binary("size"))
    check(engine, fitted(encoders, "binary"), training=False, rtol=0)
    for scheme in ("k_fold", "decay"):
        check_training(engine, encoders, "regression", scheme)


@pytest.mark.engines("spark")
def test_spark_with_its_usual_optimisations(engine):
    encoders = (se.OneHot("shop"), se.Target("city"), se.Hashing("tags", buckets=3, separator=","))
    with engine.optimising():
        check(engine, fitted(encoders, "binary"), training=False, rtol=0)
        for scheme in ("k_fold", "window"):
            check_training(engine, encoders, "regression", scheme)


def test_text_ids_and_history(engine):
    train = TRAIN.assign(id="row " + TRAIN.id.astype(str))
    model = catalog.plan(
        [se.Target("shop"), se.CatBoost("shop"), se.LeaveOneOut("shop")], "regression"
    ).fit(train)
    some = train.iloc[::4].drop(columns=["amount", "share"])
    sql = model.sql(
        engine.load(some),
        dialect=engine.dialect,
        training=True,
        keep=["id"],
        history=engine.load(train),
    )
    expected = model.transform(train, training=True).iloc[::4]
    assert_same(engine.query(sql).set_index("id").loc[expected.id], expected[model.feature_names])


def test_long_form(engine):
    encoders = [se.OneHot("city"), se.Effect("size"), se.MultiHot("tags", separator=",")]
    encoders += [se.Hashing("shop", "tags", buckets=3, signed=True, shared=True, separator=",")]
    encoders = [encoder for encoder in encoders if can_run(engine, encoder)]
    model = catalog.plan([*encoders, se.Target("shop", unseen="null")]).fit(TRAIN)
    sql = model.sql(loaded(engine, False), dialect=engine.dialect, training=False, form="long")
    wide = model.transform(NEW, training=False, keep=[]).to_numpy(float)
    expected = sorted((NEW.id[i], j, wide[i, j]) for i, j in np.argwhere(wide != 0))
    found = engine.query(sql).sort_values(["id", "feature"])
    assert_same(found, pd.DataFrame(expected, columns=["id", "feature", "value"]), rtol=0)


def test_booleans_dates_fractions_and_large_integers(engine):
    days = [dt.date(2024, 1, 5), dt.date(2024, 5, 1), None, dt.date(1969, 12, 31)]
    rows = pd.DataFrame(
        {
            "id": range(4),
            "flag": pd.array([True, False, None, True]),
            "day": days,
            "price": [0.1, 1 / 3, None, 1e-7],
            "big": pd.array([2**62, 2**62 + 1, None, -5]),
        }
    )
    every, hashed = (
        ["flag", "day", "price", "big"],
        ["flag", "day", "big", se.Cross("flag", "day", "big")],
    )
    encoders = [se.OneHot(every), se.Count([*every, se.Cross("price", "day")])]
    model = se.Plan([*encoders, se.Hashing(hashed, buckets=1000, output="index")]).fit(
        rows.iloc[:3]
    )
    assert_sql_matches(engine, model, rows, training=False, rtol=0)


@pytest.mark.parametrize("fitted_as", [[1, 2, 10], [1.0, 2.0, 10.0], ["1", "2", "10"]], ids=str)
def test_one_is_found_under_every_type(engine, fitted_as):
    plan = se.Plan([se.Ordinal("x"), se.Hashing("x", buckets=1000, output="index")])
    model = plan.fit(pd.DataFrame({"x": fitted_as}))
    for given in ([10, 1, 3], [10.0, 1.0, 3.0], ["10", "1", "3"]):
        table = engine.load(pd.DataFrame({"id": range(3), "x": given}))
        found = engine.query(model.sql(table, dialect=engine.dialect)).sort_values("id")
        assert list(found.x_ordinal) == [2, 0, -1]
        assert list(found.x_hash) == [0xD3D94468 % 1000, 0xC4CA4238 % 1000, 0xECCBC87E % 1000]


def test_a_fraction_is_not_rounded_to_a_whole_level(engine):
    model = se.Plan([se.Ordinal("x")]).fit(pd.DataFrame({"x": [1, 2]}))
    rows = pd.DataFrame({"id": range(3), "x": [1.4, 1.6, 2.0]})
    assert list(model.transform(rows).x_ordinal) == [-1, -1, 1]
    assert_sql_matches(engine, model, rows, training=False)


def test_awkward_column_names(engine):
    names = [
        "select",
        "order",
        "a.b",
        'a"b',
        "城市",
        "src",
        "fold",
        "y",
        "n",
        "x__key",
        "Mixed Case",
    ]
    names = [name for name in names if name not in getattr(engine, "illegal_names", ())]
    rows = pd.DataFrame({"id": TRAIN.id, "s": TRAIN.late} | dict.fromkeys(names, TRAIN.shop))
    model = se.Plan([se.OneHot(names), se.Target(names)], target="s", row_id="id").fit(rows)
    for training in (False, True):
        assert_sql_matches(engine, model, rows, training=training)


def test_a_select_as_the_source(engine):
    model = catalog.plan([se.Target("city"), se.Hashing("shop", buckets=2)]).fit(TRAIN)
    source = f"SELECT * FROM {loaded(engine, False)} WHERE id > 10050 -- recent\n;"
    assert_sql_matches(engine, model, NEW[NEW.id > 10050], training=False, table=source)


def test_more_keys_than_one_select_can_join(engine):
    rows = pd.DataFrame(
        {"id": range(12)} | {f"c{at}": np.arange(12) % (at % 5 + 2) for at in range(70)}
    )
    model = se.Plan([se.Count(list(rows.columns[1:]))]).fit(rows)
    assert_sql_matches(engine, model, rows, training=False)


@pytest.mark.parametrize("encoder", [se.OneHot, se.Count], ids=lambda cls: cls.__name__)
def test_unseen_error_stops_the_query(engine, encoder):
    rows = pd.DataFrame({"id": [1, 2], "pet": ["cat", "dog"]})
    model = se.Plan([encoder("pet", unseen="error")]).fit(rows)
    assert_sql_matches(engine, model, rows, training=False)
    with pytest.raises(Exception, match="not fitted"):
        engine.query(
            model.sql(engine.load(rows.assign(pet=["cat", "emu"])), dialect=engine.dialect)
        )


@pytest.mark.parametrize("kind", ["date", "zoned", "integer", "fraction"])
def test_times_of_every_type(engine, kind):
    days = (TRAIN.ts - TRAIN.ts.min()).dt.days
    times, day = {
        "date": (TRAIN.ts.dt.date, "1d"),
        "zoned": (TRAIN.ts.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"), "1d"),
        "integer": (days - 7, 1),
        "fraction": (days / 4, 0.25),
    }[kind]
    cutoff = "2024-03-11" if isinstance(day, str) else 3
    schemes = [se.PointInTime("ts", delay=day, window=day), se.Holdout("ts", cutoff)]
    rows = TRAIN[["id", "shop", "late"]].assign(ts=times)
    model = catalog.plan([se.Target("shop", scheme=scheme) for scheme in schemes]).fit(rows)
    found = engine.query(
        model.sql(engine.load(rows), dialect=engine.dialect, training=True, keep=["id"])
    )
    assert_same(
        found.sort_values("id"), model.transform(rows, training=True, keep=["id"]).sort_values("id")
    )


def test_lists(engine):
    rows = pd.DataFrame(
        {"id": range(5), "tags": [["a", "b,c"], [], None, ["a", "a", None], ["A", ""]]}
    )
    model = se.Plan([se.MultiHot("tags"), se.Hashing("tags", buckets=3)]).fit(rows)
    if "list" in engine.types:
        assert_sql_matches(engine, model, rows, training=False)
    else:
        with pytest.raises(
            se.UnsupportedError,
            match=f"MultiHot.*'tags'.*{engine.dialect}.*(separator=|word a row)",
        ):
            model.sql("t", dialect=engine.dialect)
