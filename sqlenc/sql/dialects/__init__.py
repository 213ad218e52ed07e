"""One record for each SQL dialect."""

from sqlenc.errors import UnsupportedError, brief, nearest
from sqlenc.sql.dialects.athena import ATHENA
from sqlenc.sql.dialects.base import Dialect
from sqlenc.sql.dialects.bigquery import BIGQUERY
from sqlenc.sql.dialects.clickhouse import CLICKHOUSE
from sqlenc.sql.dialects.databricks import DATABRICKS
from sqlenc.sql.dialects.datafusion import DATAFUSION
from sqlenc.sql.dialects.duckdb import DUCKDB
from sqlenc.sql.dialects.mysql import MYSQL
from sqlenc.sql.dialects.postgres import POSTGRES
from sqlenc.sql.dialects.redshift import REDSHIFT
from sqlenc.sql.dialects.snowflake import SNOWFLAKE
from sqlenc.sql.dialects.spark import SPARK
from sqlenc.sql.dialects.sqlite import SQLITE, register_md5
from sqlenc.sql.dialects.trino import TRINO
from sqlenc.sql.dialects.tsql import TSQL

__all__ = ["DIALECTS", "DUCKDB", "Dialect", "get_dialect", "register_md5"]

DIALECTS = {
    dialect.name: dialect
    for dialect in (
        DUCKDB,
        POSTGRES,
        SQLITE,
        MYSQL,
        CLICKHOUSE,
        SPARK,
        TRINO,
        DATAFUSION,
        BIGQUERY,
        SNOWFLAKE,
        REDSHIFT,
        DATABRICKS,
        ATHENA,
        TSQL,
    )
}


def get_dialect(name: str) -> Dialect:
    folded = str(name).lower()
    if folded not in DIALECTS:
        raise UnsupportedError(f"There is no dialect {brief(name)}. {nearest(name, DIALECTS)}")
    return DIALECTS[folded]
