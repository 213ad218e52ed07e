"""Aggregate against pandas and a loop over the rows; several windows, targets and NULL."""

import duckdb
import numpy as np
import pandas as pd
import pytest

import sqlenc as se
from tests.support import brute, data
from tests.support.compare import assert_same

STATS = ["count", "sum", "mean", "std", "min", "max", "distinct"]
FORGETTING = ["count", "sum", "mean", "std", "since_last"]


def events(seed, size=70):
    rng = np.random.default_rng(seed)
    amount = pd.Series(rng.integers(0, 9, size) / 4 + 1000 * (seed % 2)).mask(
        rng.random(size) < 0.2
    )
    users = rng.choice(["a", "A", "b", None], size)
    return pd.DataFrame(
        {"id": range(size), "k": users, "v": amount, "ts": rng.integers(0, 30, size)}
    )


def described(own, stats, now=0):
    found = own.v.agg(["nunique" if s == "distinct" else s for s in stats if s != "since_last"])
    return [*found, *[now - own.ts.max()] * ("since_last" in stats)]


def by_loop(scheme, rows, asked, stats):
    def one(key, time):
        seen = brute.past(scheme, rows, time, of_targets=False) > 0
        now = time // scheme.refresh * scheme.refresh if scheme.refresh else time
        return described(rows[seen & (rows.k.fillna("") == key)], stats, now)

    return np.array(list(map(one, asked.k.fillna(""), asked.ts, strict=True)), float)


def close(found, expected):
    np.testing.assert_allclose(np.asarray(found, float), expected, rtol=1e-9, atol=1e-12)


def test_without_a_time_it_is_a_groupby():
    rows = events(1)
    model = se.Plan([se.Aggregate("k", of="v", stats=STATS)]).fit(rows)
    assert model.feature_names == [f"k_v_{name}" for name in STATS]
    levels = rows.k.fillna("")
    close(model.transform(rows, keep=[]), [described(rows[levels == k], STATS) for k in levels])
    assert list(model.encode_row({"k": "new"}).values()) == [0, 0, None, None, None, None, 0]


@pytest.mark.parametrize(
    ("options", "stats"),
    [
        ({}, [*STATS, "since_last"]),
        ({"delay": 2, "refresh": 3}, [*STATS, "since_last"]),
        ({"window": 6}, FORGETTING),
        ({"window": 5, "delay": 1, "refresh": 2}, FORGETTING),
        ({"window": 5, "delay": 1.5, "refresh": 2}, FORGETTING[:-1]),
    ],
    ids=str,
)
@pytest.mark.parametrize("seed", range(2))
def test_the_past_equals_a_loop_in_training_and_serving(seed, options, stats):
    rows, scheme = events(seed), se.PointInTime("ts", **options)
    model = se.Plan([se.Aggregate("k", of="v", stats=stats)], scheme=scheme).fit(rows, as_of=25)
    expected, some = by_loop(scheme, rows, rows, stats), rows[:9].drop(columns="v")
    close(model.transform(rows, training=True, keep=[]), expected)
    close(model.transform(rows, training=True, keep=[], con=duckdb.connect()), expected)
    served = by_loop(scheme, rows, some.assign(ts=25), stats)
    close(model.transform(some, training=False, keep=[]), served)
    close(model.transform(some, training=True, history=rows, keep=[]), expected[:9])


@pytest.mark.parametrize("options", [{}, {"delay": 2}, {"window": [4, 9]}], ids=str)
def test_updates_and_merges_equal_one_fit(options, tmp_path):
    rows, stats = (
        events(1).sort_values("ts"),
        FORGETTING + ["min", "max"] * ("window" not in options),
    )
    rows.loc[rows.ts > 15, "v"] += 3000  # so that the two parts have different shifts
    plan = se.Plan([se.Aggregate("k", of="v", stats=stats)], scheme=se.PointInTime("ts", **options))
    early, late = rows[rows.ts <= 15], rows[rows.ts > 15]
    plan.fit(early).save(tmp_path)
    expected = plan.fit(rows).transform(rows, training=False, keep=[])
    for model in (se.load(tmp_path).update(late), plan.fit(early).merge(plan.fit(late))):
        assert_same(model.transform(rows, training=False, keep=[]), expected, rtol=1e-7)


def test_seconds_since_the_last_row_and_distinct_text():
    times = pd.to_datetime(["2024-01-01 00:00", "2024-01-01 00:01", "2024-01-01 01:01"])
    rows = pd.DataFrame({"k": "a", "shop": ["x", "X", "x"], "ts": times})
    encoders = [
        se.Aggregate("k", stats=["count", "since_last"]),
        se.Aggregate("k", of="shop", stats="distinct"),
    ]
    found = se.Plan(encoders, scheme=se.PointInTime("ts")).fit_transform(rows)[1].fillna(-1)
    assert found.to_dict("list") == {
        "k_count": [0, 1, 2],
        "k_since_last": [-1, 60, 3600],
        "k_shop_distinct": [0, 1, 2],
    }


def test_an_amount_does_not_wait_for_the_target():
    rows = events(0).assign(y=lambda own: own.id % 2, known=lambda own: own.ts + 9)
    encoders = [se.Aggregate("k", of="v"), se.Target("k")]
    model = se.Plan(encoders, target="y", scheme=se.PointInTime("ts", known_at="known")).fit(rows)
    for training, asked in ((True, rows), (False, rows.assign(ts=model.as_of))):
        found = model.transform(rows, training=training)[["k_v_mean"]]
        close(found, by_loop(se.PointInTime("ts"), rows, asked, ["mean"]))


@pytest.mark.parametrize("half_life", [None, "3d"])
def test_several_windows_equal_a_plan_for_each_and_sort_once(half_life):
    rows, windows = data.table(), ["1d", "1w", "12h"]

    def fitted(window):
        scheme = se.PointInTime("ts", delay="12h", window=window, half_life=half_life)
        encoders = [se.Count("shop"), se.Target("shop", smoothing=2)]
        return se.Plan(encoders, target="late", row_id="id", scheme=scheme).fit(rows)

    model, ending = fitted(windows), "_hl3d" * bool(half_life)
    assert model.feature_names[:3] == [f"shop_count_{own}{ending}" for own in ("1d", "7d", "12h")]
    for training, con in ((False, None), (True, None), (True, duckdb.connect())):
        each = [fitted(own).transform(rows, training=training, keep=[]) for own in windows]
        close(
            model.transform(rows, training=training, keep=[], con=con),
            np.dstack(each).reshape(len(rows), -1),
        )
    assert model.sql("t", dialect="postgres", training=True).count("shop_events AS") == 1


@pytest.mark.parametrize("unseen", [{}, {"unseen": "error"}], ids=str)
def test_each_window_of_an_updated_model_counts_its_own_rows(unseen):
    rows = data.table().dropna(subset="shop").sort_values("ts")
    scheme = se.PointInTime("ts", window=["1d", "1w", "12h"])
    plan = se.Plan([se.Count("shop", **unseen)], row_id="id", scheme=scheme)
    model = plan.fit(rows[:-20]).update(rows[-20:])
    shops = rows[["shop"]].drop_duplicates()
    expected = [
        [((rows.shop == shop) & (rows.ts > rows.ts.max() - pd.Timedelta(w))).sum() for w in each]
        for shop, each in ((shop, ["1D", "7D", "12h"]) for shop in shops.shop)
    ]
    close(model.transform(shops, training=False, keep=[]), expected)
    with pytest.raises(se.DataError, match="allow_repeat"):
        model.update(rows[-20:])


@pytest.mark.parametrize(
    "scheme", [se.KFold(3, by="customer"), se.OtherRows(), se.PointInTime("ts")], ids=repr
)
def test_several_targets_equal_a_plan_for_each(scheme, tmp_path):
    rows, options = data.table(), {"row_id": "id", "scheme": scheme, "weight": "share"}
    own = {"late": {}, "amount": {}, "grade": {}, "part": {"task": "regression"}}
    encoders = [se.Target("shop", target=name, **read) for name, read in own.items()]
    se.Plan.from_yaml(se.Plan(encoders, target="late", **options).to_yaml()).fit(rows).save(
        tmp_path
    )
    model = se.load(tmp_path)
    assert model.feature_names[:3] == [
        "shop_late_target",
        "shop_amount_target",
        "shop_grade_target_o_high",
    ]
    each = [
        se.Plan([se.Target("shop")], target=n, **read, **options).fit(rows)
        for n, read in own.items()
    ]
    for training in (False, True):
        expected = np.hstack([one.transform(rows, training=training, keep=[]) for one in each])
        close(model.transform(rows, training=training, keep=[]), expected)


def test_what_null_gets():
    rows = pd.DataFrame({"k": ["a", None, "b", "a"], "j": [1, 1, None, 1]})
    encoders = [
        se.OneHot("k", missing="null", unseen="error"),
        se.Count(se.Cross("k", "j"), missing="null"),
    ]
    model = se.Plan(encoders).fit(rows)
    features = model.transform(rows, keep=[])
    assert features.fillna(-1).values.tolist() == [[1, 0, 2], [-1, -1, -1], [0, 1, -1], [1, 0, 2]]
    assert model.inverse_transform(features).k.fillna("").tolist() == ["a", "", "b", "a"]
    assert model.table("k").k_a.isna().tolist() == [False, False, True]
    strict = se.Plan([se.Count("k", missing="error")])
    with pytest.raises(se.DataError, match="'k' holds NULL.*Fill it in"):
        strict.fit(rows)
    with pytest.raises(se.DataError, match="A value is missing: 'k'"):
        strict.fit(rows[:1]).transform(rows)


def test_crosses():
    plan = se.Plan.from_yaml("encoders: [{encoder: count, columns: [a, {crosses: [a, b, c]}]}]")
    assert plan.encoders[0] == se.Count("a", se.crosses(list("abc")))
    assert [key.name for key in plan.encoders[0].columns] == ["a", "a_b", "a_c", "b_c", "a_b_c"]


def plan(stats, scheme=None, **options):
    return se.Plan([se.Aggregate("k", of="v", stats=stats)], scheme=scheme or se.KFold(), **options)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: plan("mean", target="v"), "of='v' is a target"),
        (
            lambda: plan(["mean", "max"], se.PointInTime("ts", window=3)),
            "'max' cannot forget.*window=",
        ),
        (lambda: plan("since_last"), "'since_last' needs each row's time"),
        (lambda: plan("distinct").fit(events(0)).update(events(1)), "'distinct' counts"),
        (lambda: plan("sum").fit(events(0).assign(v="much")), "'v' holds 'much'"),
        (lambda: plan("sum").fit(events(0).assign(v=np.inf)), "'v' holds 'inf'"),
        (lambda: se.Aggregate("k"), "'mean' needs a column.*of="),
        (lambda: se.Plan([se.Aggregate("k", of="v", scheme=se.KFold())]), "no other scheme"),
        (lambda: se.Plan([se.Target("k", target="v"), se.Numeric("v")]), "'v' is also a key"),
        (lambda: se.PointInTime("ts", window=["1w", "7d"]), "different lengths"),
        (lambda: se.crosses([f"c{at}" for at in range(99)], 9), "takes 1 to 5,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(make, message):
    with pytest.raises(se.SqlencError, match=message):
        make()
