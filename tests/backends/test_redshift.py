"""Redshift's rules, on PostgreSQL made to stand in for it."""

import re

import pandas as pd
import pyarrow as pa
import pytest
import sqlglot
from sqlglot import exp

import sqlenc as se
from sqlenc.backends.connections import opened
from tests.support.compare import assert_sql_matches
from tests.support.lifecycle import PLAN, ROWS, assert_whole_life


@pytest.mark.engines("redshift_old")
def test_redshift_is_told_from_postgresql_and_sends_whole_doubles(engine):
    engine.execute("SET extra_float_digits TO 0")
    with opened(engine.con) as database:
        assert database.dialect.name == "redshift"
    assert_whole_life(engine.con, engine.load(ROWS), "on_redshift")


@pytest.mark.engines("redshift", "redshift_old")
def test_a_boolean_target_and_key_on_redshift(engine):
    rows = ROWS.assign(won=ROWS.amount > 9, member=ROWS.id % 2 == 0)[["id", "member", "won"]]
    plan, source = se.Plan([se.Target("member")], target="won", row_id="id"), engine.load(rows)
    model = plan.fit(source, con=engine.con)
    assert model.fingerprint == plan.fit(rows).fingerprint
    model.deploy(engine.con, source=source, name="booleans", training=True, materialize="table")
    assert model.verify(engine.con, name="booleans").ok
    assert_sql_matches(engine, model, rows, training=True, table=source)


@pytest.mark.engines("redshift_old")
def test_a_lookup_of_one_level_has_a_type(engine):
    rows = pd.DataFrame({"id": [1, 2], "k": "a"})
    assert_sql_matches(engine, se.Plan([se.Count("k")]).fit(rows), rows, training=False)


@pytest.mark.engines("redshift")
def test_a_view_over_an_external_table_binds_late(engine):
    engine.create("behind_spectrum.sales", pa.Table.from_pandas(ROWS), engine.types)
    local, model = engine.load(ROWS), PLAN.fit(ROWS)
    joined = f"SELECT a.* FROM spectrum.sales AS a JOIN {local} USING (id)"
    for source, is_late in (("spectrum.sales", True), (local, False), (joined, True)):
        options = {"source": source, "name": "over_spectrum", "training": False}
        script = "".join(model.deploy(engine.con, dry_run=True, **options))
        assert ("WITH NO SCHEMA BINDING" in script) == is_late
        model.deploy(engine.con, **options)
        assert model.verify(engine.con, name="over_spectrum").ok
    se.rollback(engine.con, "over_spectrum")
    se.undeploy(engine.con, "over_spectrum")


@pytest.mark.engines("redshift")
def test_a_view_that_gains_columns_is_made_anew_with_its_grants(engine):
    """Redshift replaces a view only with one of the same columns."""
    options = {"source": engine.load(ROWS), "name": "growing"}
    se.Plan([se.Count("size")]).fit(ROWS).deploy(engine.con, **options)
    engine.execute("CREATE GROUP analysts; GRANT SELECT ON growing TO GROUP analysts, PUBLIC")
    wider = se.Plan([se.Count("size", "city")]).fit(ROWS)
    assert "OR REPLACE" not in "".join(wider.deploy(engine.con, dry_run=True, **options))
    wider.deploy(engine.con, **options)
    grants = "SELECT identity_name FROM svv_relation_privileges WHERE relation_name = 'growing'"
    assert sorted(engine.fetch(grants)[1]) == [("PUBLIC",), ("analysts",)]


@pytest.mark.parametrize("training", [False, True])
def test_the_self_check_reaches_the_compute_nodes_and_can_run_there(training):
    plan = se.Plan([se.Target("city"), se.Hashing("size", buckets=2)], target="amount", row_id="id")
    text = plan.fit(ROWS[:30]).check_sql(dialect="redshift", training=training)
    tree = sqlglot.parse_one(text, "redshift")
    steps = {cte.alias for cte in tree.find_all(exp.CTE)}
    assert {table.name for table in tree.find_all(exp.Table)} - steps == {"sys_query_history"}
    assert not re.search(r"\b(SUBSTR|CURRENT_SCHEMAS?|GENERATE_SERIES|ISFINITE|GET_BYTE)\(", text)


def test_keys_are_no_wider_than_they_need_be(tmp_path):
    model = PLAN.fit(ROWS)
    for training in (False, True):
        assert "MAX)" not in model.sql("sales", dialect="redshift", training=training)
    model.export_lookups(tmp_path, dialect="redshift")
    assert "city__key VARCHAR(300)" in (tmp_path / "load.sql").read_text(encoding="utf-8")
