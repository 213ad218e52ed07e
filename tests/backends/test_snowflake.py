"""Snowflake's own connector and Snowpark, on fakesnow."""

import pyarrow as pa
import pytest

import sqlenc as se
from tests.support import servers
from tests.support.compare import assert_sql_matches
from tests.support.lifecycle import ROWS, assert_whole_life

pytestmark = pytest.mark.engines("snowflake")


def test_the_connector_loads_a_lookup_through_its_stage(engine, monkeypatch):
    from snowflake.connector.cursor import SnowflakeCursor

    sent, execute = [], SnowflakeCursor.execute

    def noted(self, text, *rest, **options):
        sent.append(text)
        return execute(self, text, *rest, **options)

    source = engine.load(ROWS)
    monkeypatch.setattr(SnowflakeCursor, "execute", noted)
    assert_whole_life(engine.con, source, "by_connector")
    loads = [text for text in sent if text.startswith("COPY INTO")]
    assert len(loads) == 2
    assert all("NULL_IF = ()" in text for text in loads)  # or the level \N would be lost
    assert all("sqlenc_versions" in text for text in sent if text.startswith("INSERT"))


def test_a_snowpark_session(engine):
    from snowflake.snowpark import Session

    with Session.builder.configs(servers.snowflake_settings(engine.port)).create() as session:
        assert_whole_life(session, engine.load(ROWS), "by_snowpark")


@pytest.mark.parametrize("name", ["ml.f", "other.ml.f"])
def test_a_view_elsewhere_reads_the_table_that_was_checked(engine, name):
    engine.execute("CREATE DATABASE IF NOT EXISTS other")
    for schema in ("shop.public", "shop.ml", "other.public", "other.ml"):
        engine.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}")
        engine.execute(f"CREATE OR REPLACE TABLE {schema}.twin AS SELECT '{schema}' AS k")
    engine.execute("USE SCHEMA shop.public")
    model = se.Plan([se.Count("k")]).fit("twin", con=engine.con)
    for source in ("twin", "public.twin"):
        model.deploy(engine.con, source=source, name=name)
        assert engine.fetch(f"SELECT * FROM {name}")[1] == [("shop.public", 1)]


def test_an_array_is_a_list_of_words(engine):
    rows = pa.table({"id": [1, 2, 3], "tags": [["a", "b"], ["b"], None]})
    plan, source = se.Plan([se.MultiHot("tags"), se.Hashing("tags", buckets=3)]), engine.load(rows)
    model = plan.fit(source, con=engine.con)
    assert model.fingerprint == plan.fit(rows).fingerprint
    assert model.verify(engine.con, source=source).ok


def test_names_that_were_made_in_quotes(engine):
    """As write_pandas makes them. fakesnow would not mind the wrong case, so the text is read."""
    engine.execute("""CREATE TABLE quoted AS SELECT 'a' AS "city" """)
    model = se.Plan([se.Count("city")]).fit("quoted", con=engine.con)
    script = model.deploy(engine.con, source="quoted", name="from_quoted", dry_run=True)
    for text in (model.sql("quoted", con=engine.con), "".join(script)):
        assert ('src."city"' in text, 'src."CITY"' in text) == (True, False)


def test_a_boolean_target(engine):
    rows = ROWS.assign(won=ROWS.amount > 9)[["id", "size", "won"]]
    plan, source = se.Plan([se.Target("size")], target="won", row_id="id"), engine.load(rows)
    with pytest.raises(Exception, match="invalid type"):
        engine.fetch(f"SELECT won::DOUBLE FROM {source}")
    for model in (plan.fit(source, con=engine.con), plan.fit(rows.astype({"won": int}))):
        assert_sql_matches(engine, model, rows, training=True, table=source)
