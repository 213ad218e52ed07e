"""Each scheme against a loop over the rows."""

import datetime as dt

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import sqlenc as se
from tests.support import brute, data
from tests.support.compare import assert_same, assert_sql_matches

SCHEMES = [
    se.KFold(3),
    se.KFold(2, by="group"),
    se.KFold(column="ts"),
    se.NestedKFold(3, 2),
    se.NestedKFold(2, 3, by="group"),
    se.Ordered(),
    se.Ordered(3),
    se.Ordered(by="ts"),
    se.OtherRows(noise=0),
    se.PointInTime("ts"),
    se.PointInTime("ts", delay=2),
    se.PointInTime("ts", window=3),
    se.PointInTime("ts", half_life=1.5),
    se.PointInTime("ts", delay=1, window=4, half_life=2),
    se.PointInTime("ts", refresh=3),
    se.PointInTime("ts", delay=1, window=4, half_life=2, refresh=2),
    se.Holdout("ts", 1),
]


@st.composite
def tables(draw, targets):
    weights = draw(st.sampled_from([[1], [0, 1, 3], [0, 0.25, 1.7]]))
    row = st.tuples(
        *map(
            st.sampled_from,
            (["a", "A", "b", None], targets, weights, range(-3, 6), ["x", "y", "z", None]),
        )
    )
    rows = pd.DataFrame(
        draw(st.lists(row, min_size=3, max_size=14)), columns=["k", "y", "w", "ts", "group"]
    )
    rows = rows.astype({"y": float, "w": float})
    assume(rows.y[rows.w > 0].nunique() > 1)
    ids = draw(
        st.lists(st.integers(-(2**40), 2**40), min_size=len(rows), max_size=len(rows), unique=True)
    )
    return rows.assign(id=[f"r{i}" for i in ids] if draw(st.booleans()) else ids)


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("scheme", SCHEMES, ids=repr)
@settings(max_examples=5)
@given(rows=tables([0, 1, None]))
@pytest.mark.many_cases
def test_binary_targets(scheme, rows):
    encoders = [se.Target("k", smoothing=2), se.BinCounts("k", stats="total")]
    model = se.Plan(encoders, target="y", weight="w", row_id="id", scheme=scheme).fit(rows)
    if brute.has_nothing_to_count(scheme, rows, rows):
        with pytest.raises(se.DataError, match="no training features"):
            model.transform(rows, training=True)
        return
    found = model.transform(rows, training=True)
    mean, total = brute.expected(scheme, rows, rows, rows, m=2)
    close(found.k_target, mean)
    close(found.k_total, total)


@pytest.mark.parametrize("scheme", SCHEMES, ids=repr)
@settings(max_examples=5)
@given(rows=tables([-2.5, 0.1, 7, 1e6, None]))
@pytest.mark.many_cases
def test_numeric_targets_with_another_history(scheme, rows):
    plan = se.Plan(
        [se.Target("k", smoothing=0)],
        target="y",
        task="regression",
        weight="w",
        row_id="id",
        scheme=scheme,
    )
    history, given_rows = (
        rows.iloc[1:],
        rows.assign(k=["unseen", *rows.k[1:-1], "b"]).drop(columns=["y", "w"]),
    )
    assume(scheme.times or not brute.has_nothing_to_count(scheme, history, rows))
    found = plan.fit(rows).transform(given_rows, training=True, history=history)
    np.testing.assert_allclose(
        found.k_target,
        brute.expected(scheme, given_rows, rows, history, m=0)[0],
        rtol=1e-9,
        atol=1e-8,
    )


@pytest.mark.parametrize("scheme", [se.KFold(3), se.Holdout("ts", 1)], ids=repr)
@given(rows=tables([-2.5, 0.1, 7, 30, None]))
@pytest.mark.many_cases
def test_order_statistics(scheme, rows):
    rows = rows.assign(w=np.ceil(rows.w))
    assume(not brute.has_nothing_to_count(scheme, rows, rows))
    encoders = [se.Quantile("k", q=0.3, m=0), se.TargetStats("k", stats="mode")]
    model = se.Plan(
        encoders,
        target="y",
        task="regression",
        weight="w",
        weight_kind="frequency",
        row_id="id",
        scheme=scheme,
    ).fit(rows)
    found = model.transform(rows, training=True, keep=[]).to_numpy()
    for row in range(len(rows)):
        seen = rows[brute.views(scheme, rows, row, rows, rows)[0]].dropna(subset="y")
        seen = seen.loc[seen.index.repeat(seen.w)]
        level = seen[seen.k.fillna("-") == rows.k.fillna("-")[row]]
        y = (level if len(level) else seen).y
        close(found[row], [y.quantile(0.3), y.mode().min()])


@given(rows=tables([0, 1, None]))
def test_the_back_off_bin_is_counted_out_of_fold(rows):
    rows = rows.assign(w=1.0)
    assume(not brute.has_nothing_to_count(se.KFold(), rows, rows))
    model = se.Plan([se.Target("k", smoothing=1, min_count=3)], target="y", row_id="id").fit(rows)
    rare = rows.groupby("k", dropna=False).w.transform("sum") < 3
    pooled = rows.assign(k=rows.k.mask(rare, "pool"))
    close(
        model.transform(rows, training=True).k_target,
        brute.expected(se.KFold(), pooled, pooled, pooled, m=1)[0],
    )


def test_count_follows_only_point_in_time():
    rows = pd.DataFrame({"k": list("aaba"), "ts": [1, 2, 2, 3]})
    in_time = se.Plan([se.Count("k")], scheme=se.PointInTime("ts")).fit(rows)
    assert list(in_time.transform(rows, training=True).k_count) == [0, 1, 0, 2]
    with pytest.raises(se.PlanError, match="training=True"):
        in_time.transform(rows)
    assert list(se.Plan([se.Count("k")]).fit(rows).transform(rows, training=True).k_count) == [
        3,
        3,
        1,
        3,
    ]


def test_decay_over_thousands_of_half_lives():
    ts = np.cumsum(np.random.default_rng(0).integers(0, 40, 300))
    rows = pd.DataFrame(
        {"id": range(300), "k": list("abc") * 100, "y": ts % 7 + 0.5, "w": 1.0, "ts": ts}
    )
    scheme = se.PointInTime("ts", half_life=2)
    found = (
        se.Plan([se.Target("k", smoothing=1)], target="y", scheme=scheme)
        .fit(rows)
        .transform(rows, training=True)
    )
    close(found.k_target, brute.expected(scheme, rows, rows, rows, m=1)[0])


def test_serving_follows_the_window_and_the_half_life():
    days = pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-21", "2024-01-31"])
    rows = pd.DataFrame({"k": list("baaa"), "ts": days})
    schemes = [
        se.PointInTime("ts", window=dt.timedelta(days=30)),
        se.PointInTime("ts", half_life="10 days"),
    ]
    model = se.Plan([se.Count("k", scheme=scheme) for scheme in schemes]).fit(rows)
    close(
        model.transform(rows.iloc[:2], training=False, keep=[]), [[0, 1 / 8], [3, 1.5 + 0.5**2.9]]
    )


def test_time_zones_make_no_difference(tmp_path):
    utc = pd.Series(
        pd.date_range("2024-03-09", periods=40, freq="5h")
    )  # across New York's change of clocks
    rows = pd.DataFrame({"k": "a", "y": np.arange(40) % 3 // 2, "ts": utc})
    plan = se.Plan(
        [
            se.Target("k", scheme=s)
            for s in (se.PointInTime("ts", window="1d"), se.Holdout("ts", "2024-03-11"))
        ],
        target="y",
    )
    expected = plan.fit(rows).transform(rows, training=True, keep=[])
    zoned = rows.assign(ts=utc.dt.tz_localize("UTC").dt.tz_convert("America/New_York"))
    zoned.to_csv(tmp_path / "zoned.csv", index=False)
    rows.to_csv(tmp_path / "plain.csv", index=False)
    con = duckdb.connect()
    con.execute("SET TimeZone = 'Asia/Kolkata'")
    for given_rows in (rows, zoned, tmp_path / "zoned.csv", tmp_path / "plain.csv"):
        found = plan.fit(given_rows, con=con).transform(given_rows, training=True, keep=[], con=con)
        assert_same(found if isinstance(found, pd.DataFrame) else found.df(), expected, rtol=0)


def test_noise_is_laplace_seeded_and_only_in_training():
    rows = pd.DataFrame({"k": "a", "y": np.arange(20_000) % 2})

    def noise(seed, **options):
        def training(**own):
            model = se.Plan([se.LeaveOneOut("k", **own)], target="y", seed=seed).fit(rows)
            assert set(model.transform(rows, training=False).k_loo) == {0.5}
            return model.transform(rows, training=True).k_loo

        return (training(**options) - training(noise=0)) * 19_999

    drawn = noise(0, noise=3)
    assert drawn.equals(noise(0, noise=3))
    assert abs(drawn.corr(noise(1, noise=3))) < 0.03
    assert abs(drawn.autocorr()) < 0.03
    np.testing.assert_allclose(
        drawn.quantile([0.05, 0.25, 0.75, 0.95]), 3 * np.log([0.1, 0.5, 2, 10]), rtol=0.06
    )
    np.testing.assert_allclose(noise(0).abs().mean(), 0.5 * np.sqrt(19_999), rtol=0.03)


@pytest.mark.parametrize("step", [1, 5, 1000, 2**32])
def test_folds_are_even_and_unrelated_to_neighbours(step):
    folds = brute.shuffled(np.arange(20_000) * step, "fold") % 5
    pairs = np.bincount(folds[:-1] * 5 + folds[1:])
    assert np.abs(pairs - 800).max() < 5 * np.sqrt(800)


def test_a_preset_gives_way_to_a_stricter_plan():
    rows = data.table()

    def training(encoder, scheme):
        return (
            se.Plan([encoder], target="late", scheme=scheme)
            .fit(rows)
            .transform(rows, training=True, keep=[])
            .to_numpy()
        )

    for scheme in (se.PointInTime("ts"), se.KFold(by="customer")):
        np.testing.assert_array_equal(
            training(se.CatBoost("shop"), scheme), training(se.MEstimate("shop"), scheme)
        )
    np.testing.assert_array_equal(
        training(se.CatBoost("shop"), se.KFold(3)), training(se.MEstimate("shop"), se.Ordered())
    )


@pytest.mark.parametrize(
    ("encoder", "scheme", "message"),
    [
        (se.Quantile("k"), se.Ordered(), "Quantile.*do not add up.*Ordered.*KFold"),
        (se.TargetStats("k"), se.PointInTime("ts"), "TargetStats.*PointInTime"),
        (se.BinCounts("k", min_count=5), se.PointInTime("ts"), "BinCounts.*later rows"),
        (se.Quantile("k"), se.KFold(noise=1), "Quantile.*noise=0"),
    ],
)
def test_refusals(encoder, scheme, message):
    with pytest.raises(se.PlanError, match=message):
        se.Plan([encoder], target="y", scheme=scheme)


def test_a_length_of_time_must_suit_its_column():
    rows = data.table()
    with pytest.raises(se.PlanError, match="'ts' holds times, but window=30.*'30d'"):
        se.Plan([se.Count("shop")], scheme=se.PointInTime("ts", window=30)).fit(rows)
    with pytest.raises(se.PlanError, match="'part' holds numbers, but delay='1d'"):
        se.Plan([se.Count("shop")], scheme=se.PointInTime("part", delay="1d")).fit(rows)


def test_a_refresh_in_tenths_neither_shows_a_row_itself_nor_loses_a_period(engine):
    """In doubles, 17 * 0.1 is over 1.7, and 4.3 / 0.1 is under 43."""
    tenths = np.arange(-30, 43)
    rows = pd.DataFrame({"ts": np.append(tenths / 10, tenths / 10 + 0.05), "k": "a"})
    rows = rows.assign(id=rows.index)
    plan = se.Plan([se.Count("k")], row_id="id", scheme=se.PointInTime("ts", refresh=0.1))
    model, features = plan.fit_transform(rows)
    assert features.k_count.tolist() == [*range(0, len(rows), 2)] * 2
    assert model.transform(rows[:1], training=False).k_count.tolist() == [len(rows)]
    assert_sql_matches(engine, model, rows, training=True)
