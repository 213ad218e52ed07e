"""Amazon Athena. Its SQL is executed on Trino, not on Athena."""

from dataclasses import replace

from sqlenc.sql.dialects import tidy
from sqlenc.sql.dialects.base import Loading
from sqlenc.sql.dialects.escaping import without_backslashes
from sqlenc.sql.dialects.trino import TRINO

_PARQUET = "org.apache.hadoop.hive.ql.io.parquet"
ATHENA = replace(
    TRINO,
    name="athena",
    deploying=None,
    lateral="UNNEST",  # of arrays of one value, since its manual does not promise LATERAL
    rewrites=(tidy.modulo_as_function,),
    escape=without_backslashes,
    limits=replace(TRINO.limits, sql_bytes=262_144, inline_rows=10_000),
    loading=Loading(
        # dbt-athena maps only these spellings to the types of its queries.
        types={"TEXT": "string", "DOUBLE": "double", "BIGINT": "bigint", "INT": "int"},
        name_quote="`",
        # sqlfluff cannot parse the short form, STORED AS PARQUET.
        copy=(
            "CREATE EXTERNAL TABLE {table} ({columns})\n"
            f"ROW FORMAT SERDE '{_PARQUET}.serde.ParquetHiveSerDe'\n"
            f"STORED AS INPUTFORMAT '{_PARQUET}.MapredParquetInputFormat'\n"
            f"OUTPUTFORMAT '{_PARQUET}.MapredParquetOutputFormat'\n"
            "LOCATION {folder}",
        ),
        needs_location=True,
    ),
)
