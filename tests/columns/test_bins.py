"""Bins against NumPy, scikit-learn and brute force."""

import itertools

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import KBinsDiscretizer

import sqlenc as se

RNG = np.random.default_rng(0)


def edges_of(key, rows, **options):
    con = options.pop("con", None)
    model = se.Plan([se.Ordinal(key)], **options).fit(rows, con=con)
    return model.summary().keys[0].constants["edges"]


def codes(key, rows, new=None):
    model = se.Plan([se.Ordinal(key)]).fit(rows)
    return model.transform(rows if new is None else new, keep=[]).iloc[:, 0].to_numpy()


@given(
    st.lists(st.floats(-1e9, 1e9), max_size=40, unique=True), st.lists(st.floats(allow_nan=False))
)
def test_given_edges_cut_as_searchsorted_does(edges, others):
    edges = sorted(edges)
    values = pd.DataFrame({"x": [*edges, *np.nextafter(edges, -np.inf), *others, 0.5]})
    found = codes(se.Bins("x", edges=edges), values[-1:], values)
    np.testing.assert_array_equal(found, np.searchsorted(edges, values.x, side="right"))


@pytest.mark.parametrize(("strategy", "size"), [("uniform", 5000), ("quantile", 200)])
def test_equal_ranges_are_scikit_learns(strategy, size):
    rows = pd.DataFrame({"x": RNG.lognormal(size=size)})
    theirs = KBinsDiscretizer(8, encode="ordinal", strategy=strategy).fit_transform(rows)
    np.testing.assert_array_equal(codes(se.Bins("x", 8, strategy=strategy), rows), theirs[:, 0])


def test_many_rows_get_round_edges_and_about_equal_ranges():
    rows = pd.DataFrame({"x": RNG.lognormal(10, 1, 60_000)})
    assert np.abs(np.bincount(codes(se.Bins("x"), rows)) / 6000 - 1).max() <= 0.04
    assert all(edge % 100 == 0 for edge in edges_of(se.Bins("x"), rows))


@pytest.mark.parametrize(
    ("values", "edges"),
    [
        ([0] * 97 + [1] * 3, [1]),
        ([0] * 60 + list(range(1, 41)), [1, 16]),
        ([7.5] * 10, []),
        ([None, None], []),
        ([-np.inf, 1, 2, np.inf], [2]),
    ],
    ids=["rare", "mostly zero", "constant", "empty", "infinite"],
)
def test_equal_values_stay_together(values, edges):
    assert edges_of(se.Bins("x", 4), pd.DataFrame({"x": values}, dtype=float)) == edges


def test_names_special_values_and_the_way_back():
    rows = pd.DataFrame({"x": [-999, -7, 0.5, None, 30]})
    key = se.Bins("x", edges=[-5, -0.5, 18], special=[-999])
    model = se.Plan([se.OneHot(key)]).fit(rows)
    assert [name.removeprefix("x_") for name in model.feature_names] == [
        *("under_minus_5", "minus_5_to_minus_0_5", "minus_0_5_to_18", "18_and_over"),
        *("minus_999", "null"),
    ]
    features = model.transform(rows, keep=[])
    assert features.to_numpy().argmax(1).tolist() == [4, 0, 2, 5, 3]
    back = model.inverse_transform(features).x.fillna("NULL").tolist()
    assert back == ["-999", "under -5", "-0.5 to 18", "NULL", "18 and over"]
    assert edges_of(se.Bins("x", 2, strategy="uniform", special=-999), rows) == [11.5]


def gain(y, parts, is_binary):
    if not is_binary:
        return sum(len(part) * (part.mean() - y.mean()) ** 2 for part in parts)
    yes = np.array([part.sum() or 0.5 for part in parts]) / y.sum()
    no = np.array([(1 - part).sum() or 0.5 for part in parts]) / (1 - y).sum()
    return ((yes - no) * np.log(yes / no)).sum()


@pytest.mark.parametrize("monotonic", ["auto", "up", "down", None])
@pytest.mark.parametrize("task", ["binary", "regression"])
@pytest.mark.parametrize("seed", range(3))
def test_supervised_ranges_are_the_best_of_all(seed, task, monotonic):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 9, 90)
    y = rng.normal(size=9)[x] + rng.normal(size=90)
    y = (y > np.median(y)) * 1.0 if task == "binary" else y

    def value(edges):
        places = np.searchsorted(edges, x, side="right")
        parts = [y[places == at] for at in range(len(edges) + 1)]
        if min(map(len, parts)) < 9:
            return -np.inf
        steps = np.diff([part.mean() for part in parts])
        holds = {"up": all(steps > 0), "down": all(steps < 0), None: True}
        is_allowed = holds.get(monotonic, holds["up"] or holds["down"])
        return gain(y, parts, task == "binary") if is_allowed else -np.inf

    key = se.Bins("x", 4, strategy="target", monotonic=monotonic, min_share=0.1)
    found = edges_of(key, pd.DataFrame({"x": x, "y": y}), target="y", task=task)
    every = (own for count in range(4) for own in itertools.combinations(range(1, 9), count))
    assert len(found) < 4
    assert value(found) == pytest.approx(max(map(value, every)), abs=1e-12)


def test_classes_are_told_apart():
    rows = pd.DataFrame({"x": range(90), "y": np.repeat(list("bac"), 30)})
    assert edges_of(se.Bins("x", strategy="target"), rows, target="y") == [30, 60]


@pytest.mark.parametrize(
    "values",
    [
        1.7e9 + RNG.random(20_000) * 60,
        np.where(RNG.random(20_000) < 0.5, -999, 40.7 + RNG.normal(size=20_000) / 1e4),
        RNG.standard_cauchy(20_000) ** 9,
    ],
    ids=["far from zero", "two clusters", "heavy tails"],
)
def test_histograms_in_an_engine_give_what_a_sort_gives(values):
    rows, encoders = pd.DataFrame({"x": values}), [se.Ordinal(se.Bins("x", 7))]
    plan = se.Plan([*encoders, se.Numeric("x", clip=(0.013, 0.9))])
    there = plan.fit(rows, con=duckdb.connect())
    assert there.fingerprint == plan.fit(rows).fingerprint
    ends = list(there.summary().keys[1].constants.values())
    np.testing.assert_allclose(ends, np.quantile(values, [0.013, 0.9]), rtol=1e-13)


def test_weights_count_as_rows():
    rows = pd.DataFrame({"x": RNG.normal(size=80), "w": RNG.integers(0, 4, 80)})
    rows["y"] = (rows.x + RNG.normal(size=80) > 0) * 1
    for key in (se.Bins("x", 5), se.Bins("x", 3, strategy="target")):
        weighted = edges_of(key, rows, target="y", weight="w", weight_kind="frequency")
        assert weighted == edges_of(key, rows.loc[rows.index.repeat(rows.w)], target="y")


def test_an_update_and_a_base_keep_the_edges_and_a_refit_says_that_they_moved():
    first, later = pd.DataFrame({"x": range(10)}), pd.DataFrame({"x": range(100, 130)})
    plan = se.Plan([se.Count(se.Bins("x", 2)), se.Ordinal(se.Bins("x", 2))])
    model = plan.fit(first)
    for grown in (model.update(later), model.merge(plan.fit(later, base=model))):
        assert grown.table("x")[["x", "rows"]].values.tolist() == [
            ["under 5", 5],
            ["5 and over", 35],
        ]
    assert se.diff(model, plan.fit(later)).recoded == ["Ordinal(Bins('x', count=2))"]
    assert model.drift(later).stability[0] > 1
    with pytest.raises(se.DataError, match="different edges"):
        model.merge(plan.fit(later))


def test_a_file_of_text_gives_what_its_numbers_give(tmp_path):
    rows = pd.DataFrame({"x": RNG.normal(size=60_000).round(3), "k": RNG.integers(0, 3, 60_000)})
    rows.loc[::7, "x"] = None
    rows.to_csv(path := tmp_path / "rows.csv", index=False, sep=";", decimal=",", na_rep="NA")
    plan = se.Plan([se.Count(se.Cross("k", se.Bins("x", 20))), se.Numeric("x", impute="mean")])
    model, features = plan.fit_transform(se.File(path, decimal=","), keep=["x"])
    pd.testing.assert_frame_equal(features.df(), plan.fit_transform(rows, keep=["x"])[1])
    assert model.transform(rows, keep=[]).equals(features.df().iloc[:, 1:])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: se.Bins("x", edges=[1, 5, 3]), "'x' must rise, but 3 follows 5. Sort"),
        (lambda: se.Bins("x", edges=[np.inf]), "edges must be"),
        (lambda: se.Bins("x", 4, edges=[1]), "leave out count="),
        (lambda: se.Bins("x", monotonic="up"), "strategy='target'"),
        (lambda: se.Bins("x", 10**6), "count must be"),
        (lambda: codes(se.Bins("x"), pd.DataFrame({"x": ["1", "12 kg"]})), "'x' holds '12 kg'"),
        (
            lambda: codes(se.Bins("x"), pd.DataFrame({"x": pd.date_range("2024", periods=2)})),
            "DatePart",
        ),
        (lambda: codes(se.Bins("x", strategy="target"), pd.DataFrame({"x": [1]})), "target="),
        (
            lambda: codes("x", pd.DataFrame({"x": RNG.random(99)})),
            r"'x' holds fractions.*Bins\('x'\)",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(make, message):
    with pytest.raises(se.SqlencError, match=message):
        make()


def test_fractions_are_levels_if_they_repeat_or_are_declared():
    rows = pd.DataFrame({"x": RNG.random(99)})
    assert se.Plan([se.Count("x")], types={"x": "number"}).fit(rows).summary().keys[0].levels == 99
    assert se.Plan([se.Count("x")]).fit(pd.concat([rows, rows])).summary().keys[0].levels == 99
