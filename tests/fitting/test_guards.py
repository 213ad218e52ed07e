"""Guards that know the rows: in training, in updates, and among the folds."""

import numpy as np
import pandas as pd
import pytest

import sqlenc as se
from tests.support.compare import assert_same


def orders(first, last, text_ids=False):
    ids = np.arange(first, last)
    rng = np.random.default_rng(first)
    rows = pd.DataFrame(
        {"id": ids, "k": rng.integers(0, 40, len(ids)), "y": ids % 2, "t": ids // 7}
    )
    return rows.assign(id="order-" + rows.id.astype(str)) if text_ids else rows


def training(model, rows, **options):
    return model.transform(rows, training=True, keep=[], **options)


@pytest.mark.parametrize("text_ids", [False, True])
@pytest.mark.parametrize("size", [40, 3000])
def test_other_rows_of_the_same_number_are_refused(size, text_ids):
    train, valid = orders(0, size, text_ids), orders(size, 2 * size, text_ids)
    model = se.Plan([se.Target("k")], target="y", row_id="id").fit(train)
    with pytest.raises(se.DataError, match="other row ids.*training=False"):
        training(model, valid)
    for other in (valid.assign(id=train.id), train.assign(y=1 - train.y), train.assign(y=np.nan)):
        with pytest.raises(se.DataError, match="most of them hold other values"):
            training(model, other)
    shuffled = train.sample(frac=1, random_state=0)
    assert_same(training(model, shuffled).sort_index(), training(model, train), rtol=0)


@pytest.mark.parametrize("scheme", [se.KFold(), se.PointInTime("t", window=50)], ids=repr)
def test_rows_without_ids_are_known_by_their_sums(scheme):
    train = orders(0, 1000)
    model = (
        se.Plan([se.Target("k")], target="y", scheme=scheme).fit(train[:600]).update(train[600:])
    )
    for other in (train.assign(k=orders(1000, 2000).k), train.assign(y=1 - train.y)):
        with pytest.raises(se.DataError, match="not those of the fitted rows"):
            training(model, other)
    assert len(training(model, train.iloc[::-1])) == 1000


@pytest.mark.engines("sqlite", "postgres", "mysql", "clickhouse", "spark", "trino")
def test_rows_are_known_again_on_another_engine(engine):
    train, valid = (orders(at, at + 300, text_ids=True).assign(c="é") for at in (0, 300))
    plan, table = se.Plan([se.Target("k", "c")], target="y", row_id="id"), engine.load(train)
    assert len(training(plan.fit(table, con=engine.dbapi), train)) == 300
    with pytest.raises(se.DataError, match="other row ids"):
        plan.fit(valid).deploy(engine.dbapi, source=table, name="refused", training=True)
    with pytest.raises(se.DataError, match="some of these rows already"):
        plan.fit(pd.concat([train[200:], valid])).update(table, con=engine.dbapi)


@pytest.mark.parametrize("text_ids", [False, True])
def test_an_update_that_repeats_ids_is_refused(text_ids):
    rows, plan = orders(0, 62_000, text_ids), se.Plan([se.Count("k")], row_id="id")
    model = plan.fit(rows[:60_000]).update(rows[60_000:61_000])
    for overlap in (rows[60_000:61_001], rows, rows[60_900:], rows[20_000:25_000]):
        with pytest.raises(se.DataError, match="some of these rows already.*'id'.*allow_repeat"):
            model.update(overlap)
        with pytest.raises(se.DataError, match="already"):
            model.merge(plan.fit(overlap))
    assert model.update(rows[61_000:]).table("k").rows.sum() == 62_000
    assert model.update(rows[60_900:], allow_repeat=True).summary().rows == 62_100


def test_the_end_of_a_large_fit_is_known():
    rows = orders(0, 200_100)
    for scheme, shuffled in ((se.KFold(), False), (se.PointInTime("t"), True)):
        given = rows.assign(id=rows.id * 7919 % 200_101) if shuffled else rows
        model = se.Plan([se.Count("k")], row_id="id", scheme=scheme).fit(given[:200_000])
        with pytest.raises(se.DataError, match="already"):
            model.update(given[199_950:])


def test_many_updates_keep_the_sample_small_and_true(tmp_path):
    rows = orders(0, 200 * 30)
    model = se.Plan([se.Target("k")], target="y", row_id="id").fit(rows[:200])
    for start in range(200, len(rows), 200):
        model = model.update(rows[start : start + 200])
    model.save(tmp_path)
    (ids,) = tmp_path.glob("ids-*")
    assert len(pd.read_parquet(ids)) < 2600
    assert len(training(se.load(tmp_path), rows)) == len(rows)
    with pytest.raises(se.DataError, match="already"):
        model.update(rows[:1500])


ROWS = orders(0, 200)


@pytest.mark.parametrize(
    ("rows", "scheme", "message"),
    [
        (ROWS.assign(g=0), se.KFold(column="g"), "only one value of 'g'"),
        (ROWS.assign(g="x"), se.NestedKFold(by="g"), "only one value of 'g'"),
        (ROWS.assign(g=ROWS.id // 100, y=ROWS.y[:100]), se.KFold(by="g"), "only one value of 'g'"),
        (ROWS.assign(id=0), se.KFold(), "all fall in one fold"),
        (ROWS.assign(id=ROWS.id * (2**31 - 1)), se.KFold(), "all fall in one fold"),
        (ROWS, se.Holdout("t", 5000), "no row is at or after the cutoff"),
        (ROWS, se.Holdout("t", 0), "no row that can be counted is before the cutoff"),
        (ROWS, se.PointInTime("t", delay=28), "old enough"),
        (ROWS.assign(t=3), se.Ordered(by="t"), "comes before another in 't'"),
    ],
    ids=lambda value: repr(value) if isinstance(value, str) else "",
)
def test_a_scheme_with_nothing_to_count_is_refused(rows, scheme, message):
    model = se.Plan([se.Target("k", smoothing=0)], target="y", row_id="id", scheme=scheme).fit(rows)
    for attempt in (
        lambda: training(model, rows),
        lambda: model.sql("t", dialect="duckdb", training=True),
    ):
        with pytest.raises(se.DataError, match=message):
            attempt()
    served = model.transform(rows, training=False).k_target
    assert served.notna().all()


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("groups", "folds"), [(2, 2), (5, 5), (3, 10), (12, 4)])
@pytest.mark.many_cases
def test_few_groups_are_spread_evenly(groups, folds, seed):
    rows = pd.DataFrame(
        {"g": [f"site {at}" for at in range(groups)], "k": "a", "y": 2.0 ** np.arange(groups)}
    )
    scheme = se.KFold(folds, by="g")
    plan = se.Plan(
        [se.Target("k", smoothing=0)], target="y", task="regression", scheme=scheme, seed=seed
    )
    for model in (plan.fit(rows), plan.fit(rows[:1]).update(rows[1:])):
        # No two sets of these targets have the same sum, so each fold has a mean of its own.
        sizes = training(model, rows).k_target.value_counts()
        assert list(sizes) == [max(groups // folds, 1)] * min(groups, folds)
