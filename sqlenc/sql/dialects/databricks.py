"""Databricks. Its SQL is executed on Spark, not on Databricks."""

from dataclasses import replace

from sqlenc.sql.dialects.base import Loading
from sqlenc.sql.dialects.spark import SPARK, SPARK_DEPLOYING

# Without the mapping, Delta refuses a source column with a space in its name.
_AS_DELTA = "TBLPROPERTIES ('delta.columnMapping.mode' = 'name') AS\n{select}"

DATABRICKS = replace(
    SPARK,
    name="databricks",
    sqlglot_name="databricks",
    loading=replace(
        SPARK.loading,
        create=Loading.create,
        create_as="CREATE TABLE {table} " + _AS_DELTA,
        reads_local_files=False,
    ),
    deploying=replace(
        SPARK_DEPLOYING,
        create_table="CREATE TABLE {table} COMMENT '{mark}' " + _AS_DELTA,
        replaces=("VIEW", "TABLE"),
    ),
    exact="x COLLATE UTF8_BINARY",  # a schema may give STRING itself another collation
    loose="x COLLATE UTF8_LCASE",
    star_except="EXCEPT",
)
