"""A row's own target, and under PointInTime the future, cannot move its training features."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import sqlenc as se
from tests.support import catalog, data
from tests.support.compare import assert_same

TRAIN = data.table(90)
CHANGES = {
    "late": lambda y: 1 - y,
    "amount": lambda y: y * 1000 + 0.123,
    "grade": lambda y: y.map({"low": "mid"}).fillna("low"),
}
CASES = [
    pytest.param(scheme, task, id=f"{name}-{task}")
    for name, scheme in catalog.SCHEMES.items()
    for task in (data.TASKS if name == "k_fold" else ["binary", "regression"])
]


def supervised_plan(scheme, task):
    return catalog.plan(
        [e for e in catalog.EVERY if e.uses_target and catalog.suits(e, task, scheme)],
        task,
        scheme=scheme,
    )


def refitted_with_scalars_of(model, rows):
    """A new fit with the old scalars: constants, totals, shift and weight unit."""
    old, new = model._fitted, model.plan.fit(rows)._fitted
    assert new.layout.label == old.layout.label
    totals = {grouping: table for grouping, table in old.stats.items() if not grouping.parts}
    return se.Model(
        replace(
            old, stats={**new.stats, **totals}, row_summary=new.row_summary, id_sample=new.id_sample
        )
    )


def training(model, rows):
    return model.transform(rows, training=True, keep=[])


@pytest.mark.parametrize(("scheme", "task"), CASES)
@pytest.mark.many_cases
def test_a_rows_own_target_does_not_reach_its_features(scheme, task):
    model = supervised_plan(scheme, task).fit(TRAIN)
    target, before = model.plan.target, training(model, TRAIN)
    candidates = (
        TRAIN[(TRAIN.share > 0) & (TRAIN.times > 0)]
        .dropna(subset=["shop", target])
        .sort_values("ts")
        .index
    )
    moved_others = False
    for row, is_refitted in zip(candidates[[5, -15]], (False, True), strict=True):
        changed = TRAIN.copy()
        changed.loc[[row], target] = CHANGES[target](TRAIN.loc[[row], target])
        after = training(
            refitted_with_scalars_of(model, changed) if is_refitted else model, changed
        )
        assert_same(after.loc[[row]], before.loc[[row]], rtol=0)
        moved_others |= not after.equals(before)
    assert moved_others


@pytest.mark.parametrize("name", ["past", "window", "decay"])
@pytest.mark.parametrize("task", ["binary", "regression"])
@pytest.mark.many_cases
def test_later_rows_do_not_reach_earlier_features(name, task):
    plan = supervised_plan(catalog.SCHEMES[name], task)
    model = plan.replace(encoders=[*plan.encoders, se.Count("shop", normalize=True)]).fit(TRAIN)
    earlier = TRAIN.ts <= TRAIN.ts.median()
    before = training(model, TRAIN)[earlier]
    changed = TRAIN.copy()
    changed.loc[~earlier, plan.target] = CHANGES[plan.target](TRAIN.loc[~earlier, plan.target])
    changed.loc[~earlier, "shop"] = "north"
    assert_same(training(model, changed)[earlier], before, rtol=0)
    assert_same(
        training(refitted_with_scalars_of(model, TRAIN[earlier]), TRAIN[earlier]), before, rtol=0
    )


def test_a_refit_with_given_constants_needs_no_pinning():
    plan = se.Plan(
        [se.Target("city", smoothing=3), se.WOE("shop"), se.BinCounts("city")], target="late"
    )
    row = TRAIN.late.first_valid_index()
    changed = TRAIN.assign(late=TRAIN.late.mask(TRAIN.index == row, 1 - TRAIN.late))
    assert_same(
        training(plan.fit(changed), changed).loc[[row]],
        training(plan.fit(TRAIN), TRAIN).loc[[row]],
        rtol=0,
    )


def test_a_groups_targets_do_not_reach_the_group():
    model = supervised_plan(se.KFold(by="customer"), "binary").fit(TRAIN)
    own = TRAIN.customer == "a"
    changed = TRAIN.assign(late=TRAIN.late.mask(own, 1 - TRAIN.late))
    assert own.sum() > 5
    assert_same(training(model, changed)[own], training(model, TRAIN)[own], rtol=0)


def test_a_huge_target_leaves_no_trace_through_rounding(engine):
    rows = pd.DataFrame({"id": range(40), "k": "a", "y": np.arange(40) / 7})
    changed = rows.assign(y=rows.y.mask(rows.id == 3, 1e9 / 7))
    schemes = [se.KFold(), se.OtherRows(noise=0), se.Ordered()]
    model = se.Plan(
        [se.Target("k", smoothing=1, scheme=s) for s in schemes], target="y", row_id="id"
    ).fit(changed)
    before, after = (
        engine.query(
            model.sql(engine.load(given), dialect=engine.dialect, training=True, keep=["id"])
        ).query("id == 3")
        for given in (rows, changed)
    )
    assert_same(after, before, rtol=1e-14)


@pytest.mark.parametrize(
    "encoder", [se.Target("k"), se.CatBoost("k"), se.LeaveOneOut("k")], ids=repr
)
@pytest.mark.parametrize("levels", [1, 200])
def test_rows_sorted_by_target_do_not_leak(encoder, levels):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"k": rng.integers(0, levels, 10_000), "y": np.arange(10_000) // 5000})
    feature = training(se.Plan([encoder], target="y").fit(rows), rows).iloc[:, 0]
    assert abs(feature.corr(rows.y)) < 0.07


def test_the_caller_must_choose_between_training_and_serving():
    model = se.Plan([se.Target("shop")], target="late").fit(TRAIN)
    for call in (lambda: model.transform(TRAIN), lambda: model.sql("t", dialect="duckdb")):
        with pytest.raises(se.PlanError, match=r"^Pass training=True.*\nPass training=False.*$"):
            call()
    with pytest.raises(se.PlanError, match="True or False"):
        model.transform(TRAIN, training="no")
    with pytest.raises(se.DataError, match="there are 50 and the model was fitted on 90.*history="):
        model.transform(TRAIN.iloc[:50], training=True)
    with pytest.raises(se.DataError, match="row_id="):
        model.transform(TRAIN.iloc[:50], training=True, history=TRAIN)
    with pytest.raises(se.PlanError, match="row_id="):
        model.sql("t", dialect="duckdb", training=True)
