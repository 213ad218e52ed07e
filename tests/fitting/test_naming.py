"""A name keeps its meaning, and `drop` keeps columns from coming out."""

import itertools

import pandas as pd
import pytest

import sqlenc as se
from tests.support import catalog, data
from tests.support.compare import assert_same

ROWS = data.table()


def window(length, **options):
    return se.PointInTime("ts", window=length, **options)


def names(*encoders, **options):
    return catalog.plan(encoders, **options).fit(ROWS).feature_names


def test_names_come_from_options():
    assert names(se.Count("shop", scheme=window("1w")), se.Count("shop")) == [
        "shop_count_7d",
        "shop_count",
    ]
    assert names(se.Target("shop", scheme=window("36h", half_life="2d"))) == [
        "shop_target_36h_hl2d"
    ]
    assert names(se.Target("shop"), scheme=window("7d")) == ["shop_target"]
    assert names(se.Count("shop", log=True), se.Count("shop")) == [
        "shop_count_log",
        "shop_count_default",
    ]
    assert names(se.Target("shop", smoothing=1), se.Target("shop", smoothing=2.5)) == [
        "shop_target_smoothing_1",
        "shop_target_smoothing_2_5",
    ]
    assert names(se.Hashing("shop", buckets=1), se.Hashing("shop", buckets=1, signed=True)) == [
        "shop_hash_buckets_1_0",
        "shop_hash_buckets_1_signed_0",
    ]


def test_a_name_of_ones_own():
    assert names(se.Count("shop", name="Visits!", scheme=window("7d"))) == ["visits_count"]
    assert names(se.Count("shop", "size", name="all")) == ["all_shop_count", "all_size_count"]
    assert names(se.Hashing("shop", "size", shared=True, buckets=1, name="h")) == ["h_hash_0"]


RIVALS = [
    se.Count("shop"),
    se.Count("shop", log=True),
    se.Count("shop", scheme=window("3d")),
    se.Count("shop", scheme=window("3d", delay="1d")),
    se.Count("size", name="shop"),
    se.Count(se.Bucket("city", 3)),
    se.Count(se.Bucket("city", 4)),
    se.OneHot("shop"),
    se.Effect("shop"),
    se.Binary("shop"),
    se.Binary("shop", order="frequency"),
    se.Fixed("shop", table={"east": [5, 6]}, names=["count", "bin 0"]),
]


@pytest.mark.parametrize("with_base", [False, True])
@pytest.mark.many_cases
def test_no_name_goes_to_another_feature(with_base):
    def served(encoders, base=None):
        model = catalog.plan(encoders).fit(ROWS, base=base)
        return model, model.transform(ROWS, training=False, keep=[])

    alone = {encoder: served([encoder]) for encoder in RIVALS}
    for first, second in itertools.combinations(RIVALS, 2):
        base, old = alone[first]
        both, swapped = (
            served(order, base if with_base else None)[1]
            for order in ([first, second], [second, first])
        )
        assert_same(swapped[both.columns], both, rtol=0)
        for frame in (old,) if with_base else (old, alone[second][1]):
            shared = frame.columns if with_base else frame.columns.intersection(both.columns)
            assert_same(both[shared], frame[shared], rtol=0)


DROPPING = catalog.plan([se.Target("shop"), se.Count("city")], drop=["Amount", "city"])
SOME = ROWS[["id", "shop", "city", "amount", "part", "late"]]


def test_dropped_columns_come_out_only_by_name(tmp_path):
    model = DROPPING.fit(SOME)
    shown = ["id", "shop", "part", "late", *model.feature_names]
    assert list(model.transform(SOME, training=True)) == shown
    assert list(model.transform(SOME.drop(columns="amount"), training=False)) == shown
    assert list(model.transform(SOME, training=True, keep=["amount"])) == [
        "amount",
        *model.feature_names,
    ]
    model.write(SOME, tmp_path / "out.csv", training=True)
    assert list(pd.read_csv(tmp_path / "out.csv")) == shown
    with pytest.raises(se.PlanError, match="drop= names 'amuont'.*Did you mean 'amount'"):
        DROPPING.replace(drop="amuont").fit(SOME)


@pytest.mark.engines("duckdb", "sqlite", "postgres")
def test_dropped_columns_stay_out_of_sql(engine):
    model, table = DROPPING.fit(SOME), engine.load(SOME)
    trained = engine.query(model.sql(table, dialect=engine.dialect, training=True))
    assert list(trained) == ["id", "shop", "part", "late", *model.feature_names]
    new = engine.load(SOME.drop(columns=["amount", "late"]))
    served = engine.query(model.sql(new, dialect=engine.dialect, training=False))
    assert list(served) == ["id", "shop", "part", *model.feature_names]
    for _ in range(2):
        model.deploy(
            engine.dbapi, source=engine.load(SOME.assign(More=1)), name="dropping", training=False
        )
    assert list(engine.query("SELECT * FROM dropping")) == [
        "id",
        "shop",
        "part",
        "late",
        "More",
        *model.feature_names,
    ]
