"""What each driver does differently, and its quickest way to load rows."""

import decimal
import importlib
import io
import json
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

import pyarrow as pa
lazy from pyarrow import csv, parquet

from sqlenc import sql
from sqlenc.backends.database import Database, array_of
from sqlenc.backends.driver_types import SNOWFLAKE_JSON, arrow_type, described_type, enum_labels
from sqlenc.backends.local import Local
from sqlenc.backends.spark import frame_of
from sqlenc.sql.dialects import Dialect
from sqlenc.sql.dialects.inline import FEW_ROWS
from sqlenc.sql.dialects.snowflake import COPY_INTO
from sqlenc.sql.relations import name_parts


def _parquet(rows: pa.Table) -> io.BytesIO:
    parquet.write_table(rows, file := io.BytesIO())
    file.seek(0)
    return file


class PostgresDatabase(Database):
    def categories(self, text: str) -> list[str] | None:
        oid = int(self.shape(text)[0][1])
        labels = f"SELECT enumlabel FROM pg_enum WHERE enumtypid = {oid} ORDER BY enumsortorder"
        return self.fetch(labels)[0].to_pylist() or None

    def _copy_in(self, statement: str, chunks: Iterable[bytes]) -> None:
        with self._explained(), closing(self.connection.cursor()) as cursor:
            if hasattr(cursor, "copy"):
                with cursor.copy(statement) as copy:
                    for chunk in chunks:
                        copy.write(chunk)
            else:  # psycopg2
                cursor.copy_expert(statement, io.BytesIO(b"".join(chunks)))

    def freeze(self, table: str) -> None:
        """Only COPY can do that, so the rows pass through a file here."""
        statement = f"COPY {table} TO STDOUT (FORMAT binary)"
        with tempfile.TemporaryFile() as rows:
            with self._explained(), closing(self.connection.cursor()) as cursor:
                if hasattr(cursor, "copy"):
                    with cursor.copy(statement) as copy:
                        rows.writelines(copy)
                else:
                    cursor.copy_expert(statement, rows)
            rows.seek(0)
            self.execute(f"TRUNCATE {table}")
            chunks = iter(lambda: rows.read(1 << 20), b"")
            self._copy_in(f"COPY {table} FROM STDIN (FORMAT binary, FREEZE)", chunks)

    def fill(self, table: str, rows: pa.Table) -> None:
        def chunks() -> Iterator[bytes]:
            for batch in rows.to_batches(20_000):
                csv.write_csv(batch, sink := io.BytesIO(), csv.WriteOptions(include_header=False))
                yield sink.getvalue()

        self._copy_in(f"COPY {table} FROM STDIN WITH (FORMAT csv, ENCODING 'UTF8')", chunks())


class DuckDBDatabase(Database):
    """Its cursors are connections of their own, which would miss the transaction."""

    def execute(self, *statements: str) -> None:
        with self._explained():
            for text in statements:
                self.connection.execute(text)

    def fetch(self, text: str) -> pa.Table:
        with self._explained():
            return self.connection.sql(text).to_arrow_table()

    def shape(self, text: str) -> list[tuple[Any, ...]]:
        with self._explained():
            found = self.connection.sql(text)
            return list(zip(found.columns, map(str, found.types), strict=True))

    def describe(self, text: str) -> list[tuple[str, str | None]]:
        return self.shape(text)

    def categories(self, text: str) -> list[str] | None:
        return enum_labels(self.describe(text)[0][1] or "")

    def fill(self, table: str, rows: pa.Table) -> None:
        Local(self.connection).relation(
            f"INSERT INTO {table} FROM sqlenc_rows", {"sqlenc_rows": rows}
        )


class SparkDatabase(Database):
    def _run(self, text: str) -> tuple[list[tuple[Any, ...]], list[Sequence[Any]]]:
        with self._explained():
            result = self.connection.sql(text)
            return result.dtypes, result.collect()

    def fetch(self, text: str) -> pa.Table:
        with self._explained():
            result = self.connection.sql(text)
            return result.toArrow() if hasattr(result, "toArrow") else super().fetch(text)

    def shape(self, text: str) -> list[tuple[Any, ...]]:
        with self._explained():
            return list(self.connection.sql(text).dtypes)

    def commit(self) -> None:
        """Spark has no transactions."""

    def fill(self, table: str, rows: pa.Table) -> None:
        with self._explained():
            frame_of(self.connection, rows).write.insertInto(table)


class BigQueryDatabase(Database):
    """Google's DB-API driver, which halves each %% even where there are no parameters."""

    def _sent(self, text: str) -> str:
        return text.replace("%%", "%%%%")

    def describe(self, text: str) -> list[tuple[str, str | None]]:
        """It gives a list the type of its items, and says only that it is never NULL."""
        return [
            (own[0], described_type("bigquery", own) if own[6] else None)
            for own in self.shape(text)
        ]


class BigQueryClient(BigQueryDatabase):
    """The client can also load a table with one job, where INSERTs would take a job each."""

    def __init__(self, client: Any, dialect: Dialect, secrets: Sequence[str] = ()) -> None:
        self._bigquery = importlib.import_module("google.cloud.bigquery")
        dbapi = importlib.import_module("google.cloud.bigquery.dbapi")
        super().__init__(dbapi.connect(client, prefer_bqstorage_client=False), dialect, secrets)
        self._client = client

    def fill(self, table: str, rows: pa.Table) -> None:
        options = self._bigquery.LoadJobConfig(
            source_format="PARQUET",
            write_disposition="WRITE_APPEND",
            create_disposition="CREATE_NEVER",
        )
        with self._explained():
            name = table.replace("`", "")
            self._client.load_table_from_file(_parquet(rows), name, job_config=options).result()


class SnowflakeDatabase(Database):
    def _run(self, text: str) -> tuple[list[tuple[Any, ...]], list[Sequence[Any]]]:
        """Its driver gives an ARRAY or a VARIANT as JSON text."""
        columns, rows = super()._run(text)
        lists = {at for at, own in enumerate(columns) if own[1] in SNOWFLAKE_JSON}
        return columns, [
            [json.loads(value) if value and at in lists else value for at, value in enumerate(row)]
            for row in rows
        ]

    def fill(self, table: str, rows: pa.Table) -> None:
        """Through the table's own stage, which only its owner can use; the registry is shared."""
        if len(rows) <= FEW_ROWS:
            super().fill(table, rows)
            return
        schema, dot, name = table.rpartition(".")
        stage, file = f"@{schema}{dot}%{name}", f"{uuid.uuid4().hex}.parquet"
        stage = stage if '"' not in stage else sql.literal(stage).sql("snowflake")
        with self._explained(), closing(self.connection.cursor()) as cursor:
            put = f"PUT file://{file} {stage} AUTO_COMPRESS = FALSE"
            cursor.execute(put, file_stream=_parquet(rows))
        self.execute(COPY_INTO.format(table=table, file=stage) + " PURGE = TRUE")


class AdbcDatabase(Database):
    """Its results are Arrow already, and its types Arrow's."""

    def fetch(self, text: str) -> pa.Table:
        with self._explained(), closing(self.connection.cursor()) as cursor:
            cursor.execute(text)
            found = cursor.fetch_arrow_table()
        for at, field in enumerate(found.schema):
            if getattr(field.type, "type_name", None) == "numeric":  # PostgreSQL's, as text
                texts = found[at].to_pylist()
                found = found.set_column(
                    at, field.name, array_of([t and decimal.Decimal(t) for t in texts])
                )
        return found

    @property
    def _is_manual(self) -> bool:
        """Whether the driver begins and ends transactions itself."""
        option = self.connection.adbc_connection.get_option("adbc.connection.autocommit")
        return bool(option != "true")

    def execute(self, *statements: str) -> None:
        with self._explained(), closing(self.connection.cursor()) as cursor:
            for text in statements:
                if not (text in ("BEGIN TRANSACTION", "COMMIT", "ROLLBACK") and self._is_manual):
                    cursor.execute(text)

    def commit(self) -> None:
        if self._is_manual:
            super().commit()

    def fill(self, table: str, rows: pa.Table) -> None:
        """Not every driver can load into another schema, and PostgreSQL's is the one we run."""
        if self.dialect.name != "postgres":
            super().fill(table, rows)
            return
        parts = name_parts(table, self.dialect)
        name, schema, *_ = *(p.name if p.quoted else p.name.lower() for p in parts[::-1]), None
        with self._explained(), closing(self.connection.cursor()) as cursor:
            cursor.adbc_ingest(str(name), rows, mode="append", db_schema_name=schema)

    def describe(self, text: str) -> list[tuple[str, str | None]]:
        with self._explained(), closing(self.connection.cursor()) as cursor:
            cursor.execute(text)
            schema = cursor.fetch_arrow_table().schema
        return [(field.name, arrow_type(field.type)) for field in schema]
