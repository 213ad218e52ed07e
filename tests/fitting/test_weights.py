"""Sampling weights, whose unit never matters, and frequencies, which repeat rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import log_loss

import sqlenc as se
from sqlenc.encoders.estimation import SMOOTHINGS
from tests.support import catalog, data
from tests.support.compare import assert_same

ROWS = data.table()


def features(plan, rows, training):
    return plan.fit(rows).transform(rows, training=training, keep=[])


@pytest.mark.parametrize("task", ["binary", "regression"])
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.many_cases
def test_the_unit_never_matters(task, training):
    encoders = [e for e in catalog.EVERY if catalog.suits(e, task) and not isinstance(e, se.GLMM)]
    plan = catalog.plan(encoders, task, weight="times")
    expected = features(plan, ROWS, training)
    for unit in (10.001, 1e-7):
        assert_same(
            features(plan, ROWS.assign(times=ROWS.times * unit), training), expected, rtol=1e-7
        )


def test_equal_weights_are_no_weights():
    plan = catalog.plan([se.Target("city"), se.Count("city"), se.WOE("shop"), se.GLMM("shop")])
    assert_same(
        features(plan.replace(weight="w"), ROWS.assign(w=10), True), features(plan, ROWS, True)
    )


def test_frequencies_are_repeated_rows():
    plan = catalog.plan(
        [e for e in catalog.EVERY if e.uses_target and catalog.suits(e, "multiclass")], "multiclass"
    )
    repeated = ROWS.loc[ROWS.index.repeat(ROWS.times)].reset_index(drop=True)
    unweighted = plan.replace(weight=None, weight_kind="sampling").fit(
        repeated.assign(id=repeated.index)
    )
    assert_same(features(plan, ROWS, False), unweighted.transform(ROWS, training=False, keep=[]))


def left_out_errors(rows, weight):
    """For each smoothing, the weighted squared error of predicting each row from the others."""
    y = rows.y - np.average(rows.y, weights=weight)
    n, s = (own.groupby(rows.k).transform("sum") for own in (weight, weight * y))
    return np.array([weight @ (y - (s - weight * y) / (n - weight + m)) ** 2 for m in SMOOTHINGS])


def regret(model, errors):
    chosen = errors[list(SMOOTHINGS).index(model.summary().keys[0].constants["smoothing"])]
    return chosen / errors.min() - 1


@given(
    rows=st.lists(st.tuples(st.integers(0, 4), st.integers(0, 9), st.booleans()), min_size=4),
    heavy=st.sampled_from([1, 3, 10, 500.5]),
)
def test_smoothing_leaves_out_a_whole_row(rows, heavy):
    rows = pd.DataFrame(rows, columns=["k", "y", "is_heavy"])
    rows = rows.assign(y=rows.y + rows.k, w=np.where(rows.is_heavy, heavy, 1))
    assume(rows.y.nunique() > 1)
    model = se.Plan([se.Target("k")], target="y", task="regression", weight="w").fit(rows)
    assert regret(model, left_out_errors(rows, rows.w / rows.w.mean())) < 1e-8


@pytest.mark.parametrize("signal", [0, 0.3, 1])
def test_smoothing_is_near_the_best_for_any_weights_and_for_fading_rows(signal):
    rng = np.random.default_rng(0)
    k = rng.integers(0, 600, 3000)
    y = signal * rng.normal(size=600)[k] + rng.normal(size=3000)
    rows = pd.DataFrame({"k": k, "y": y, "w": rng.lognormal(0, 1.5, 3000), "t": range(3000)})
    plan = se.Plan([se.Target("k")], target="y")
    weighted = plan.replace(weight="w").fit(rows[:1000]).update(rows[1000:])
    assert regret(weighted, left_out_errors(rows, rows.w / rows.w.mean())) < 1e-3
    fading = plan.replace(scheme=se.PointInTime("t", half_life=500)).fit(rows)
    assert regret(fading, left_out_errors(rows, 0.5 ** ((3000 - rows.t) / 500))) < 1e-3


@pytest.mark.parametrize("encoder", [se.Target, se.JamesStein], ids=lambda cls: cls.__name__)
def test_sampled_negatives_give_a_feature_no_worse_than_none(encoder):
    flights = data.flights()[["tailnum", "late"]]
    train, test = flights.iloc[::2], flights.iloc[1::2]
    sampled = train[(train.late == 1) | (np.random.default_rng(0).random(len(train)) < 0.1)]
    plan = se.Plan([encoder("tailnum")], target="late", weight="w")
    model = plan.fit(sampled.assign(w=np.where(sampled.late, 1, 10)))
    predicted = model.transform(test, training=False, keep=[]).iloc[:, 0]
    assert log_loss(test.late, predicted) <= log_loss(
        test.late, np.full(len(test), train.late.mean())
    )
