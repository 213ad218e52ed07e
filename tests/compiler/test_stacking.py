"""Training SQL on engines that compute a CTE anew for each use."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sqlglot
from sqlglot import exp

import sqlenc as se
from sqlenc.sql.dialects import DIALECTS
from tests.compiler.test_differential import random_case
from tests.support import catalog, data
from tests.support.compare import assert_same, assert_sql_matches

TRAIN = data.table()
KEYS = [f"k{at}" for at in range(30)]
RNG = np.random.default_rng(0)
WIDE = TRAIN.assign(**{key: RNG.choice([*"abcdefg", None], len(TRAIN)) for key in KEYS})


@pytest.fixture
def stacking(engine, monkeypatch):
    """A quick engine, told to stack the keys of every plan."""
    own = DIALECTS[engine.dialect]
    monkeypatch.setitem(DIALECTS, own.name, replace(own, limits=replace(own.limits, rereads=0)))
    return engine


def inlined(text, dialect):
    """With each CTE written out at each use: the reads of `t`, and the growth of the tree."""
    tree = sqlglot.parse_one(text, dialect)
    written, costs = sum(1 for _ in tree.walk()), {"t": Counter(reads=1)}
    steps = [(cte.alias, cte.this) for cte in tree.ctes]
    tree.set("with_", None)
    for name, select in [*steps, ("", tree)]:
        used = (costs.get(table.name, Counter()) for table in select.find_all(exp.Table))
        costs[name] = sum(used, Counter(nodes=sum(1 for _ in select.walk())))
    return costs[""]["reads"], costs[""]["nodes"] / written


PLANS = {
    "target": lambda keys: [se.Target(keys), se.WOE(keys), se.OneHot(keys)],
    "pooled": lambda keys: [se.Target(keys, max_levels=4), se.BinCounts(keys, min_count=0.1)],
    "parents": lambda keys: [se.Target(keys, parent=["shop", "size"], noise=1)],
    "sketch": lambda keys: [se.BinCounts(keys, sketch=se.CountMin(8, 3))],
    "glmm": lambda keys: [se.GLMM(keys), se.Hashing(keys, buckets=2)],
    "two schemes": lambda keys: [se.Target(keys), se.CatBoost(keys)],
    "words": lambda keys: [se.Target(keys), se.Hashing(keys, buckets=2, separator=" ")],
    "past": lambda keys: [se.Target(keys, scheme=catalog.SCHEMES["decay"])],
    "medians": lambda keys: [se.Quantile(keys), se.Target(keys)],
}


@pytest.mark.parametrize("name", PLANS)
@pytest.mark.parametrize("count", [1, 12])
@pytest.mark.many_cases
def test_bigquery_reads_the_source_at_most_four_times(name, count):
    task = "regression" if name == "medians" else "binary"
    model = catalog.plan(PLANS[name](KEYS[:count]), task).fit(WIDE)
    reads, growth = inlined(model.sql("t", dialect="bigquery", training=True), "bigquery")
    assert 2 <= reads <= 4
    assert growth < 2.5


@pytest.mark.parametrize("dialect", ["snowflake", "redshift", "databricks", "athena"])
@pytest.mark.parametrize("count", [8, 30])
def test_on_other_warehouses_inlining_is_bounded_too(dialect, count):
    text = (
        catalog.plan([se.Target(KEYS[:count])]).fit(WIDE).sql("t", dialect=dialect, training=True)
    )
    reads, growth = inlined(text, dialect)
    assert (reads, growth < 10) == (17 if count == 8 else 3, True)


@pytest.mark.engines("duckdb")
def test_levels_that_run_into_each_other_stay_apart(stacking):
    pairs = [
        ("a", "bc"),
        ("ab", "c"),
        ("-", None),
        (None, "-"),
        ("", "1:a"),
        ("1:a", ""),
        (None, None),
    ]
    rows = TRAIN[["id", "late"]].join(pd.DataFrame(pairs * 23, columns=["u", "v"]))
    assert_sql_matches(stacking, catalog.plan([se.Target("u", "v")]).fit(rows), rows, training=True)


def test_the_long_form_does_too():
    model = catalog.plan([se.Target(KEYS), se.OneHot(KEYS), se.Hashing(KEYS, buckets=2)]).fit(WIDE)
    text = model.sql("t", dialect="bigquery", training=True, form="long")
    assert inlined(text, "bigquery")[0] == 3


def test_a_join_for_each_key_would_not():
    model = catalog.plan([se.Target(KEYS)]).fit(WIDE)
    assert inlined(model.sql("t", dialect="postgres", training=True), "postgres")[0] == 61


# Not ClickHouse, which never stacks: its 0 for a level without sums would hide the pool's.
@pytest.mark.engines("duckdb", "sqlite")
@pytest.mark.parametrize("seed", range(100, 110))
def test_random_plans(stacking, seed):
    model, train, _ = random_case(seed)
    assert_sql_matches(stacking, model, train, training=True)


@pytest.mark.engines("duckdb", "clickhouse", "zetasql")
def test_schemes_pools_and_types_side_by_side(stacking):
    by_size, by_shop = se.Cross("size", "shop"), se.Cross("shop", "size")
    encoders = [
        se.Target("city", by_size, by_shop, max_levels=6),
        se.BinCounts("city", "size", min_count=0.05),
        se.CatBoost("shop", se.Bucket("city", 4)),
        se.LeaveOneOut("size", parent="shop"),
        se.WOE("shop", min_count=4, scheme=catalog.SCHEMES["by_group"]),
        se.Count("shop", scheme=catalog.SCHEMES["late_targets"]),
        se.MEstimate("shop", scheme=catalog.SCHEMES["late_targets"]),
    ]
    model = catalog.plan(encoders).fit(TRAIN)
    table, some = stacking.load(TRAIN), TRAIN[::3].drop(columns="late")
    assert_sql_matches(stacking, model, TRAIN, training=True, table=table)
    expected = model.transform(TRAIN, training=True, keep=["id"])[::3].sort_values("id")
    options = {"dialect": stacking.dialect, "training": True, "history": table}
    found = stacking.query(model.sql(stacking.load(some), keep=["id"], **options))
    assert_same(found.sort_values("id"), expected)


@pytest.mark.engines("duckdb", "clickhouse")
def test_long_form(stacking):
    encoders = [se.Target("city"), se.OneHot("shop", max_levels=3), se.Effect("size")]
    encoders += [se.Hashing("city", "size", buckets=3, shared=True), se.Dummy("shop", name="d")]
    model = catalog.plan([*encoders, se.MultiHot("tags", separator=",")]).fit(TRAIN)
    text = model.sql(stacking.load(TRAIN), dialect=stacking.dialect, training=True, form="long")
    wide = model.transform(TRAIN, training=True, keep=[]).to_numpy(float)
    expected = sorted((TRAIN.id[i], j, wide[i, j]) for i, j in np.argwhere(wide != 0))
    found = stacking.query(text).sort_values(["id", "feature"])
    assert_same(found, pd.DataFrame(expected, columns=["id", "feature", "value"]))
