"""Databricks' rules and connector, on Spark."""

import re

import numpy as np
import pyarrow as pa
import pytest

import sqlenc as se
from sqlenc.backends.connections import opened
from tests.support.lifecycle import ROWS, assert_whole_life


@pytest.mark.engines("spark")
def test_databricks_is_told_from_spark(engine):
    with opened(engine.con) as database:
        assert database.dialect.name == "spark"
    engine.execute("CREATE TEMPORARY FUNCTION current_version() RETURNS STRING RETURN '16.4'")
    try:
        with opened(engine.con) as database:
            assert database.dialect.name == "databricks"
    finally:
        engine.execute("DROP TEMPORARY FUNCTION current_version")


class Connection:
    """Follows databricks-sql-connector, and applies Unity Catalog's rules for managed tables."""

    __module__ = "databricks.sql.client"

    def __init__(self, spark):
        self._spark = spark

    def cursor(self):
        return self

    def execute(self, text):
        if text.startswith(("CREATE TABLE", "CREATE OR REPLACE TABLE")):
            assert "USING parquet" not in text, "Only Delta is supported for managed tables"
        self._result = self._spark.sql(text)
        kinds = ((name, re.match("[a-z]+", kind)[0]) for name, kind in self._result.dtypes)
        self.description = [(*own, None, None, None, None, None) for own in kinds] or None

    def fetchall(self):
        return [
            [np.array(value, object) if isinstance(value, list) else value for value in row]
            for row in self._result.collect()
        ]

    def commit(self):
        """By default it ignores transactions."""

    def rollback(self):
        raise NotImplementedError("Transactions are not supported on Databricks")

    def close(self):
        pass


@pytest.mark.engines("databricks")
def test_the_connector(engine):
    con, rows = Connection(engine.con), pa.table({"tags": [["a", "b"], ["b"], None]})
    assert_whole_life(con, engine.load(ROWS), "on_databricks")
    plan = se.Plan([se.MultiHot("tags")])
    assert plan.fit(engine.load(rows), con=con).fingerprint == plan.fit(rows).fingerprint
