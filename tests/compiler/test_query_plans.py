"""No join of the generated SQL is planned as a loop over a whole table for each row."""

import numpy as np
import pandas as pd
import pytest

import sqlenc as se
from tests.support import catalog, data

TRAIN = data.table(400, levels=[f"c{at}" for at in range(150)])


def scanned_joins(engine, query):
    steps = [step for *_, step in engine.fetch(f"EXPLAIN QUERY PLAN {query}")[1]]
    assert any("LEFT-JOIN" in step for step in steps)
    return [step for step in steps if step.startswith("SCAN") and "LEFT-JOIN" in step]


@pytest.mark.engines("sqlite")
@pytest.mark.parametrize("name", catalog.SCHEMES)
def test_sqlite_indexes_each_join_in_training(engine, name):
    scheme = catalog.SCHEMES[name]
    encoders = [se.Target("city"), se.Target("city", parent="shop"), se.WOE("city", max_levels=9)]
    model = catalog.plan([e for e in encoders if catalog.suits(e, "binary", scheme)], scheme=scheme)
    query = model.fit(TRAIN).sql(engine.load(TRAIN), dialect="sqlite", training=True)
    assert scanned_joins(engine, query) == []


@pytest.mark.engines("sqlite")
def test_and_a_lookup_of_many_levels(engine):
    rows = pd.DataFrame({"k": np.arange(33_000)})
    query = se.Plan([se.Count("k")]).fit(rows).sql(engine.load(rows), dialect="sqlite")
    assert scanned_joins(engine, query) == []
    assert engine.fetch(f"SELECT SUM(k_count) FROM ({query})")[1] == [(33_000,)]


@pytest.mark.engines("postgres")
@pytest.mark.parametrize("name", ["window", "decay", "late_targets"])
def test_postgresql_hashes_the_joins_of_a_time_scheme(engine, name):
    rows = pd.concat([TRAIN] * 25)[["id", "city", "late", "ts", "settled"]]
    model = catalog.plan([se.Target("city")], scheme=catalog.SCHEMES[name]).fit(TRAIN)
    query = model.sql(engine.load(rows), dialect="postgres", training=True)
    steps = "".join(step for (step,) in engine.fetch(f"EXPLAIN {query}")[1])
    assert ("Join" in steps, "Nested Loop Left" in steps) == (True, False)


@pytest.mark.engines("mysql", "mariadb")
def test_mysql_finds_a_level_of_text_by_an_index(engine):
    """It indexes only the fold otherwise, and then reads a fifth of the levels for each row."""
    rows = pd.DataFrame({"id": range(1000)}).eval("late = id % 3 % 2")
    rows = rows.assign(k="k" + (rows.id // 2).astype(str), g="g" + (rows.id // 4).astype(str))
    encoders = [se.Target("k", parent="g"), se.WOE("g", min_count=2), se.Hashing("k", buckets=1)]
    model = se.Plan(encoders, target="late", row_id="id").fit(rows)
    query = model.sql(engine.load(rows), dialect="mysql", training=True)

    def rows_read():
        return sum(int(n) for _, n in engine.fetch("SHOW SESSION STATUS LIKE 'Handler_read%'")[1])

    before = rows_read()
    engine.fetch(query)
    assert rows_read() - before < 80 * len(rows)


@pytest.mark.engines("postgres")
def test_the_check_of_a_lookup_leaves_postgresql_free_to_work_in_parallel(engine):
    rows = pd.DataFrame({"k": np.arange(100_000) % 300, "few": 1})
    model = se.Plan([se.Count("k", "few")]).fit(rows)
    model.deploy(engine.con, source=engine.load(rows), name="in_parallel")
    total = "SELECT SUM(k_count + few_count) FROM in_parallel"
    engine.execute("SET min_parallel_table_scan_size = 0")
    steps = "".join(step for (step,) in engine.fetch(f"EXPLAIN {total}")[1])
    engine.execute("RESET min_parallel_table_scan_size")
    assert ("InitPlan" in steps, "Partial Aggregate" in steps) == (True, True)
