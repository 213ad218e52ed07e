"""Models that keep learning, with columns that stay put."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sqlenc as se
from sqlenc.encoders.statistic import Statistic
from tests.support import catalog, data
from tests.support.compare import assert_same

ROWS = data.table(240).sort_values("ts")
FIRST, SECOND = ROWS.iloc[:100], ROWS.iloc[100:]
NEW = data.new_rows()


def serving(model, rows=NEW):
    return model.transform(rows, training=False, keep=[])


@pytest.mark.parametrize(
    ("task", "scheme"),
    [
        *((task, se.KFold()) for task in data.TASKS),
        ("multiclass", catalog.SCHEMES["window"]),
        ("regression", catalog.SCHEMES["decay"]),
        ("binary", se.PointInTime("ts", half_life="3d")),
    ],
    ids=repr,
)
@pytest.mark.many_cases
def test_updating_and_merging_equal_one_fit(task, scheme, tmp_path):
    encoders = [
        e
        for e in catalog.EVERY
        if isinstance(e, Statistic) and e.adds_up and catalog.suits(e, task, scheme)
    ]
    plan = catalog.plan(encoders, task, scheme=scheme)
    whole, first, second = plan.fit(ROWS), plan.fit(FIRST), plan.fit(SECOND)
    first.save(tmp_path)
    for model in (se.load(tmp_path).update(SECOND), second.update(FIRST), first.merge(second)):
        assert_same(serving(model), serving(whole))
        assert model.summary().rows == len(ROWS)
    assert_same(
        model.transform(ROWS, training=True, keep=[]), whole.transform(ROWS, training=True, keep=[])
    )


@given(
    kind=st.sampled_from(["sampling", "frequency"]),
    batches=st.lists(
        st.lists(
            st.tuples(
                st.sampled_from(["a", "b", "c", None]),
                st.integers(0, 9),
                st.sampled_from([1, 2, 0.5]),
            ),
            min_size=1,
            max_size=5,
        ),
        min_size=2,
        max_size=4,
    ),
)
def test_any_batches_add_up(kind, batches):
    frames = [pd.DataFrame(batch, columns=["k", "y", "w"]) for batch in batches]
    plan = se.Plan(
        [se.Target("k", smoothing=2), se.Count("k")],
        target="y",
        task="regression",
        weight="w",
        weight_kind=kind,
    )
    model = plan.fit(frames[0])
    for frame in frames[1:]:
        model = model.update(frame, allow_repeat=True)
    rows = pd.concat(frames, ignore_index=True).fillna({"k": "-"})
    w = rows.w if kind == "frequency" else rows.w / rows.w.mean()
    n, s = w.groupby(rows.k).transform("sum"), (w * rows.y).groupby(rows.k).transform("sum")
    expected = np.c_[(s + 2 * np.average(rows.y, weights=w)) / (n + 2), n]
    np.testing.assert_allclose(serving(model, pd.concat(frames)), expected, atol=1e-12)


def test_targets_near_a_billion_keep_their_variance_across_shifts():
    first = pd.DataFrame({"k": "a", "y": 1e9 + np.array([0.25, 1.25, 2.25])})
    second = pd.DataFrame({"k": "a", "y": 1e9 + np.array([6.25, 7.25])})
    plan = se.Plan([se.TargetStats("k", stats="variance")], target="y", task="regression")
    for model in (plan.fit(first).update(second), plan.fit(first).merge(plan.fit(second))):
        assert serving(model, first).k_variance[0] == pytest.approx(9.7, rel=1e-12)


def test_the_same_batch_is_refused(tmp_path):
    model = catalog.plan([se.Target("city")]).fit(FIRST).update(SECOND)
    model.save(tmp_path / "model")
    SECOND.to_parquet(tmp_path / "second.parquet")
    for again in (FIRST, SECOND.sample(frac=1, random_state=0), tmp_path / "second.parquet"):
        with pytest.raises(se.DataError, match="already.*allow_repeat"):
            se.load(tmp_path / "model").update(again)
    with pytest.raises(se.DataError, match="already"):
        model.merge(model.plan.fit(SECOND))
    assert model.update(SECOND, allow_repeat=True).summary().rows == 380
    assert model.update(SECOND.assign(id=SECOND.id + 10_000)).summary().rows == 380
    assert model.update(SECOND.iloc[:0]).fingerprint == model.fingerprint


def test_codes_stay_as_they_are_and_report_new_levels():
    old, more = pd.DataFrame({"k": ["m", "z"]}), pd.DataFrame({"k": ["a", "a", "M", "z"]})
    plan = se.Plan(
        [se.OneHot("k"), se.Binary("k"), se.Ordinal("k", order="frequency"), se.Count("k")]
    )
    model = plan.fit(old)
    both = pd.concat([old, more])
    for later in (model.update(more), plan.fit(both, base=model)):
        assert later.feature_names == model.feature_names
        assert_same(serving(later, both).iloc[:, :-1], serving(model, both).iloc[:, :-1])
        assert list(serving(later, more).k_count) == [2, 2, 1, 2]
        assert later.summary().keys[0].new_levels == ["M", "a"]
        assert "2 new" in str(later.summary())


def test_a_refit_can_add_encoders_to_its_base():
    base = se.Plan([se.OneHot("k")]).fit(pd.DataFrame({"k": ["count", "x"]}))
    model = se.Plan([se.Count("k"), se.OneHot("k")]).fit(pd.DataFrame({"k": ["y"]}), base=base)
    assert model.feature_names[1:] == ["k_count", "k_x"]
    assert model.feature_names[0].startswith("k_count_")


def test_the_edges_of_target_bins_stay():
    first, second = (
        pd.DataFrame({"k": "a", "y": [1, 2, 3, 4]}),
        pd.DataFrame({"k": "a", "y": [10, 20]}),
    )
    model = se.Plan([se.Target("k")], target="y", target_bins=2).fit(first).update(second)
    assert list(serving(model, second).k_target) == pytest.approx([4 / 6] * 2)


def test_a_level_leaves_the_back_off_bin():
    rows = pd.DataFrame({"k": ["a", "b"], "y": [0, 1]})
    model = se.Plan([se.BinCounts("k", stats="total", min_count=2)], target="y").fit(rows)
    assert serving(model, rows).to_numpy().tolist() == [[2, 1], [2, 1]]
    assert serving(model.update(rows.iloc[:1]), rows).to_numpy().tolist() == [[2, 0], [1, 1]]


def test_rows_expire_from_the_window_and_from_storage():
    model = se.Plan([se.Count("k")], scheme=se.PointInTime("t", window=10)).fit(
        pd.DataFrame({"k": ["a", "b"], "t": [0, 5]})
    )
    model = model.update(pd.DataFrame({"k": ["b", "c"], "t": [10, -50]}))
    assert model.table("k").to_dict("list") == {"k": ["b"], "rows": [2], "k_count": [2]}


def test_refusals():
    with pytest.raises(se.UnsupportedError, match=r"Quantile\('shop'\).*do not add up.*base="):
        catalog.plan([se.Quantile("shop")], "regression").fit(FIRST).update(SECOND)
    plan = catalog.plan([se.Ordinal("city"), se.Target("city")])
    first = plan.fit(FIRST)
    with pytest.raises(se.DataError, match=r"Ordinal\('city'\) has different codes.*base="):
        first.merge(plan.fit(SECOND))
    assert first.merge(plan.fit(SECOND, base=first)).fingerprint == first.update(SECOND).fingerprint
    with pytest.raises(se.PlanError, match="differ in seed="):
        first.merge(plan.replace(seed=1).fit(SECOND))
    with pytest.raises(se.DataError, match="'late' holds '2'.*classes are 0, 1"):
        first.update(SECOND.assign(late=2))
    with pytest.raises(se.DataError, match="'size' holds 1.5.*types="):
        se.Plan([se.Count("size")]).fit(FIRST).update(SECOND.assign(size=1.5))
