"""Quantiles, extremes, pooled levels and NULL keys by code, against pandas and against SQL."""

import numpy as np
import pandas as pd
import pytest

import sqlenc as se
from sqlenc.backends import blocks
from tests.execution.test_coded_frames import CON, TRAIN, assert_routes_agree, queries_of
from tests.support import catalog, data

QUANTILES = [0, 0.1, 0.37, 0.5, 0.999, 1]


def drawn(seed):
    """Few levels or nearly one for each row, with ties, both zeros and targets that are NULL."""
    rng = np.random.default_rng(seed)
    count, levels = rng.integers(20, 200), [3, 12, 150][seed % 3]
    targets = rng.choice([-0.0, 0.0, np.nan, *rng.normal(size=[2, 80][seed % 2])], count)
    keys = {name: rng.choice([None, *map(str, range(levels))], count) for name in "ab"}
    return pd.DataFrame(keys).assign(y=targets, fold=np.arange(count) % 4, id=range(count))


@pytest.mark.parametrize("seed", range(6))
def test_quantiles_are_those_of_the_other_folds(seed):
    rows, encoder = drawn(seed), se.Quantile("a", q=QUANTILES, m=0, unseen="null")
    plan = se.Plan([encoder], target="y", task="regression", scheme=se.KFold(column="fold"))
    level = rows.a.fillna("none")
    expected = [
        rows.y[(level == own) & (rows.fold != fold)].quantile(QUANTILES)
        for own, fold in zip(level, rows.fold, strict=True)
    ]
    np.testing.assert_allclose(plan.fit_transform(rows)[1], expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(12))
def test_quantiles_have_the_same_bits_as_in_sql(seed):
    rows, scheme = drawn(seed), se.KFold(3) if seed < 6 else se.Holdout("id", 10)
    encoders = [se.Quantile(["a", se.Cross("a", "b")], q=QUANTILES), se.Target("a")]
    plan = se.Plan(encoders, target="y", task="regression", row_id="id", scheme=scheme)
    (model, found), other = plan.fit_transform(rows), plan.fit(rows, con=CON)
    assert model.fingerprint == other.fingerprint
    expected = other.transform(rows, training=True, keep=[], con=CON)
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


@pytest.mark.parametrize("task", data.TASKS)
@pytest.mark.parametrize("scheme", ["k_fold", "nested", "ordered", "ordered_by", "other_rows"])
@pytest.mark.many_cases
def test_pooled_levels_and_null_keys(task, scheme, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 70)
    encoders = [
        se.Target(["city", "customer"], min_count=4),
        se.Target(se.Cross("shop", "size"), max_levels=9, missing="null"),
        se.MEstimate("shop", min_count=1000),
        se.MEstimate("size", missing="null"),
        se.Target("size"),
        se.BinCounts("customer", min_count=0.05),
    ]
    encoders = encoders[:-1] if task == "regression" else encoders
    plan = catalog.plan(encoders, task, scheme=catalog.SCHEMES[scheme])
    assert_routes_agree(plan, TRAIN, data.table(40, seed=1))


@pytest.mark.parametrize("seed", range(6))
def test_extremes_are_those_of_the_past(seed, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 30)
    rows = drawn(seed).assign(day=lambda own: own.id * 7 % 23 - 9)
    encoder = se.Aggregate("a", of="y", stats=["min", "max", "since_last"])
    plan, level = se.Plan([encoder], scheme=se.PointInTime("day", delay=2)), rows.a.fillna("none")
    expected = []
    for own, day in zip(level, rows.day, strict=True):
        past = rows[(level == own) & (rows.day < day - 2)]
        expected.append([past.y.min(), past.y.max(), day - past.day.max()])
    np.testing.assert_array_equal(plan.fit_transform(rows)[1], expected)


@pytest.mark.parametrize("weight", [None, "share"])
def test_extremes_under_several_schemes(weight):
    rows, stats = TRAIN.assign(hour=TRAIN.id % 17 / 4), ["max", "min", "since_last", "mean"]
    windows = se.PointInTime("ts", window=["1d", "5d"], refresh="1d")
    encoders = [
        se.Aggregate("shop", se.Cross("shop", "size"), of="amount", stats=stats),
        se.Aggregate("city", of="amount", stats=stats, scheme=se.PointInTime("hour", delay=0.5)),
        se.Aggregate("customer", stats=["since_last", "count"], scheme=windows),
    ]
    plan = se.Plan(encoders, row_id="id", weight=weight, scheme=se.PointInTime("ts"))
    assert_routes_agree(plan, rows, rows[:20])


def test_a_null_key_that_is_an_error_is_named_in_training():
    rows = drawn(0).fillna({"a": "none"})
    plan = se.Plan([se.Target("a", missing="error")], target="y", task="regression", row_id="id")
    model = plan.fit(rows)
    with pytest.raises(se.DataError, match="'a'.*NULL"):
        model.transform(rows.assign(a=rows.a.mask(rows.id == 3)), training=True)


def test_none_of_these_needs_a_query():
    encoders = [se.Quantile("a"), se.Target("a", min_count=3), se.Target("b", missing="null")]
    encoders.append(se.Aggregate("a", of="fold", stats="max", scheme=se.PointInTime("id")))
    plan = se.Plan(encoders, target="y", task="regression", row_id="id")
    model = plan.fit(rows := drawn(1))
    assert queries_of(lambda: plan.replace(encoders=encoders[:-1]).fit(rows)) == []
    assert queries_of(lambda: model.transform(rows, training=True)) == []
