"""Databricks. Its SQL is only parsed."""

from __future__ import annotations

from dataclasses import replace

from sqlenc.sql.dialects.base import Loading
from sqlenc.sql.dialects.spark import SPARK

DATABRICKS = replace(
    SPARK,
    name="databricks",
    sqlglot_name="databricks",
    loading=replace(
        SPARK.loading,
        create=Loading.create,
        # Without the mapping, Delta refuses a source column with a space in its name.
        create_as=(
            "CREATE TABLE {table} TBLPROPERTIES ('delta.columnMapping.mode' = 'name') AS\n{select}"
        ),
        reads_local_files=False,
        replaces=("VIEW", "TABLE"),
    ),
    exact="x COLLATE UTF8_BINARY",  # a schema may give STRING itself another collation
    star_except="EXCEPT",
)
