"""Generated SQL does each piece of work once, and serving reads only the row asked for."""

import hashlib
import random
import re

import duckdb
import pandas as pd
import pytest
import sqlglot
from sqlglot import exp

import sqlenc as se
from tests.support.compare import assert_same, assert_sql_matches
from tests.support.engines import QUICK_ENGINES

ROWS = pd.DataFrame(
    {
        "id": range(120),
        "shop": [f"s{at % 40}" if at % 11 else None for at in range(120)],
        "region": [f"r{at % 4}" for at in range(120)],
        "ts": pd.date_range("2024-01-01", periods=120),
        "sold": [at % 3 % 2 for at in range(120)],
    }
)
ROW_BY_ROW = [
    se.Hashing("shop", buckets=8, signed=True),
    se.Hashing("shop", buckets=8, like="category_encoders"),
    se.Hashing("shop", buckets=8, separator="1"),
    se.MultiHot("shop", separator="1", max_levels=4),
    se.Target("shop", parent="region"),
    se.BinCounts("shop", sketch=se.CountMin(64, 3)),
]


def fit(*encoders, **options):
    return se.Plan(list(encoders), target="sold", row_id="id", **options).fit(ROWS)


@pytest.mark.engines("postgres")
@pytest.mark.parametrize("encoder", [*ROW_BY_ROW, "stats_in"], ids=repr)
def test_a_view_finds_one_row_by_its_index(engine, encoder):
    table = engine.load(pd.concat([ROWS] * 50, ignore_index=True).assign(id=range(6000)))
    engine.execute(f"ALTER TABLE {table} ADD PRIMARY KEY (id)")
    engine.execute(f"ANALYZE {table}")
    if encoder == "stats_in":
        plan = se.Plan([se.Target("shop", min_count=2), se.Count("region")], target="sold")
        model = plan.fit(table, con=engine.con, stats_in="public")
    else:
        model = fit(encoder)
    query = model.sql(table, dialect="postgres", training=False)
    _, steps = engine.fetch(f"EXPLAIN SELECT * FROM ({query}) AS features WHERE id = 42")
    (scan,) = (step for (step,) in steps if f" on {table} " in step)
    assert "Index Scan" in scan


@pytest.mark.parametrize("separator", [" ", "--", " | ", "<="])
def test_words_found_in_the_row_are_those_that_a_split_gives(engine, separator):
    pieces, rng = ["a", "b", "A", "ab", "-", "<", "|", separator, separator], random.Random(0)
    texts = ["".join(rng.choices(pieces, k=rng.randrange(7))) for _ in range(60)] + [None]
    rows = pd.DataFrame({"id": range(len(texts)), "tags": texts})
    encoders = [
        se.MultiHot("tags", separator=separator, max_levels=5),
        se.Hashing("tags", separator=separator, buckets=12),
    ]
    model = se.Plan([*encoders, se.Count("id", scheme=se.KFold())], row_id="id").fit(rows)
    table = engine.load(rows)
    for training in (True, False):  # the one splits each distinct text, the other each row's
        assert_sql_matches(engine, model, rows, training=training, table=table)
    buckets = [
        [
            int(hashlib.md5(w.encode()).hexdigest()[:8], 16) % 12
            for w in (t or "").split(separator)
            if w
        ]
        for t in texts
    ]
    counts = model.transform(rows, training=False).filter(like="_hash_").values.tolist()
    assert counts == [[own.count(at) for at in range(12)] for own in buckets]


@pytest.mark.engines(*QUICK_ENGINES)
def test_lookups_with_other_levels_share_one_join(engine):
    pair = se.Cross("shop", "region")
    model = fit(
        se.Target("shop", pair, unseen="null"),
        se.Count("shop", pair),
        se.Binary("shop", pair, min_count=3),
        se.Ordinal("shop", order=["never", *(f"s{at}" for at in range(40))], unseen="null"),
    )
    rows = pd.concat(
        [ROWS, ROWS[:2].assign(id=[200, 201], shop=["never", "new"])], ignore_index=True
    )
    assert_sql_matches(engine, model, rows, training=False, rtol=0)
    assert model.transform(rows, training=False).shop_ordinal[120] == 0
    assert model.sql("sales", dialect=engine.dialect, training=False).count("LEFT JOIN") == 2


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake"])
def test_only_a_key_that_is_read_twice_has_a_step(dialect):
    def steps(*encoders):
        text = fit(*encoders).sql("sales", dialect=dialect, training=False)
        assert text.lower().count("region" + ("`" if dialect == "bigquery" else '"')) == 1
        return [cte.alias for cte in sqlglot.parse_one(text, read=dialect).ctes]

    assert steps(se.Target("region"), se.Count("region")) == ["by_region"]
    assert steps(se.Target("region"), se.OneHot("region")) == ["prepared_rows", "by_region"]


@pytest.mark.parametrize(("dialect", "joins"), [("bigquery", 1), ("snowflake", 2), ("duckdb", 2)])
def test_training_hashes_each_row_into_its_fold_once_and_joins_once_for_each_key(dialect, joins):
    """BigQuery stacks the two keys, so one join serves both."""
    model = fit(se.Target("shop", "region"), se.WOE("shop", "region"), se.BinCounts("shop"))
    text = model.sql("sales", dialect=dialect, training=True)
    assert text.count("ABS(") == 1
    assert len(sqlglot.parse_one(text, read=dialect).args["joins"]) == joins


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(
    "scheme",
    [se.KFold(), se.Ordered(2), se.OtherRows(), se.PointInTime("ts", window="30d")],
    ids=repr,
)
def test_each_step_has_a_comment_and_a_reader(scheme, training):
    model = fit(
        *ROW_BY_ROW[:1],
        *ROW_BY_ROW[4:],
        se.Count("region", min_count=None if scheme.times else 5),
        se.GLMM("shop"),
        scheme=scheme,
    )
    text = model.sql("sales", dialect="snowflake", training=training)
    tree = sqlglot.parse_one(text, read="snowflake")
    steps = [cte.alias for cte in tree.ctes]
    assert re.findall(r"(\w+) AS \(\n  /\* [^\n]+ \*/\n", text) == steps
    assert set(steps) <= {table.name for table in tree.find_all(exp.Table)}


def test_a_count_of_the_past_needs_no_totals_and_the_header_has_the_settings():
    model = se.Plan([se.Count("shop")], scheme=se.PointInTime("ts", window="30d")).fit(ROWS)
    text = model.sql("sales", dialect="duckdb", training=True)
    assert "overall" not in text
    assert "-- PointInTime(column=ts, window=30d), seed 0." in text.splitlines()


def test_a_columns_name_cannot_leave_the_header():
    name = "ts\n{{ x }} */ '"
    rows = ROWS.rename(columns={"ts": name})
    model = se.Plan([se.Count("shop")], scheme=se.PointInTime(name)).fit(rows)
    header = model.sql("sales", dialect="duckdb", training=True).splitlines()[1]
    assert re.fullmatch(r"-- PointInTime\(column=[\w ]+\), seed 0\.", header)


@pytest.mark.engines(*QUICK_ENGINES)
def test_input_columns_named_like_the_prepared_ones_pass_through(engine):
    rows = ROWS.assign(shop__key="mine", row__fold=7, region__key=1)
    model = se.Plan([se.Target("shop"), se.OneHot("region")], target="sold", row_id="id").fit(rows)
    assert_sql_matches(engine, model, rows, training=True)


@pytest.mark.engines("postgres")
def test_training_runs_a_source_query_once(engine):
    table = engine.load(ROWS)
    source = f"SELECT * FROM {table} LIMIT 100"
    for keep in (None, ["id"]):
        query = fit(se.Target("shop")).sql(source, dialect="postgres", training=True, keep=keep)
        _, steps = engine.fetch(f"EXPLAIN {query}")
        assert sum(f" on {table} " in step for (step,) in steps) == 1


@pytest.mark.engines(*QUICK_ENGINES)
@pytest.mark.parametrize("depth", [2, 10])
def test_a_long_chain_of_parents_stays_small(engine, depth):
    parents = {f"p{at}": ROWS.id // 2**at for at in range(1, depth + 1)}
    rows = ROWS.assign(own=ROWS.id, **parents)
    target = se.Target("own", parent=list(parents), smoothing=1)
    model = se.Plan([target], target="sold", row_id="id").fit(rows)
    assert_sql_matches(engine, model, rows, training=False)
    text = model.sql("sales", dialect="postgres", training=False)
    assert len(text) < 40_000
    assert "SELECT DISTINCT" not in text
    expected = pd.Series(rows.sold.mean(), rows.index)
    for name in [*reversed(parents), "own"]:
        level = rows.groupby(name).sold
        expected = (level.transform("sum") + expected) / (level.transform("size") + 1)
    assert list(model.transform(rows, training=False).own_target) == pytest.approx(list(expected))


def test_a_relation_in_no_fixed_order_is_read_once_for_training():
    """Without a row id, folds go by position, which a second reading would change."""
    rows = duckdb.sql("SELECT range AS n, range // 2 AS pair, range % 2 AS y FROM range(400)")
    model = se.Plan([se.MEstimate("pair", m=0)], target="y").fit(rows)
    found = model.transform(rows.order("random()"), training=True).df()
    # A row sees the other of its pair, or else the prior; never its own target.
    assert (found.iloc[:, -1] != found.y).all()


@pytest.mark.parametrize(("source", "is_kept"), [("sales", False), ("FROM sales", True)])
def test_the_rows_of_a_query_may_be_kept_and_those_of_a_table_are_read_again(source, is_kept):
    text = fit(se.Target("shop")).sql(source, dialect="duckdb", training=True)
    assert ("prepared_rows AS NOT MATERIALIZED" not in text) == is_kept


@pytest.mark.engines(*QUICK_ENGINES)
@pytest.mark.parametrize("scheme", [se.KFold(), se.PointInTime("ts", window="30d")], ids=repr)
def test_a_few_rows_against_a_history_count_only_their_own_levels(engine, scheme):
    encoders = [se.Target("shop"), *ROW_BY_ROW[4:], se.Count(se.Cross("shop", "region"))]
    model = fit(*encoders, *[se.WOE("shop", min_count=3)] * (not scheme.times), scheme=scheme)
    some = ROWS.iloc[[11, 50, 90, 119]].drop(columns="sold")
    options = {"dialect": engine.dialect, "training": True, "keep": ["id"]}
    query = model.sql(engine.load(some), history=engine.load(ROWS), **options)
    expected = model.transform(ROWS, training=True, keep=["id"]).loc[some.index]
    assert_same(engine.query(query).sort_values("id"), expected)
    steps = query[: query.rindex("\nSELECT")]
    counted = engine.fetch(f"{steps} SELECT COUNT(*) FROM shop_history")[1]
    assert counted[0][0] == ROWS.shop.isin(some.shop).sum() + len(some)
