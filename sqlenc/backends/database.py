"""One face for the connections of all drivers."""

from __future__ import annotations

import decimal
import importlib
import io
import json
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any
from urllib.parse import quote

import pyarrow as pa

from sqlenc.backends.driver_types import SNOWFLAKE_ARRAY, arrow_type, described_type, enum_labels
from sqlenc.backends.local import Local
from sqlenc.backends.spark import frame_of
from sqlenc.errors import DatabaseError, SqlencError
from sqlenc.sql.dialects import Dialect
from sqlenc.sql.statements import insert_statements


class Database:
    """A DB-API connection. Statements never take parameters, which would change what % means."""

    def __init__(self, connection: Any, dialect: Dialect, secrets: Sequence[str] = ()) -> None:
        self.connection = connection
        self.dialect = dialect
        self._secrets = secrets

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except SqlencError:
            raise
        except Exception as error:  # drivers share no base class
            raise DatabaseError(
                f"{self.dialect.name}: {message_of(error, self._secrets)}"
            ) from None

    def _sent(self, text: str) -> str:
        return text

    def _run(self, text: str) -> tuple[list[tuple[Any, ...]], list[Sequence[Any]]]:
        """The description of each column, and the rows."""
        with self._explained(), closing(self.connection.cursor()) as cursor:
            cursor.execute(self._sent(text))
            rows = list(cursor.fetchall()) if cursor.description else []
            return [tuple(column) for column in cursor.description or ()], rows

    def execute(self, *statements: str) -> None:
        for text in statements:
            self._run(text)

    def fetch(self, text: str) -> pa.Table:
        described, rows = self._run(text)
        names = [name for name, *_ in described]
        columns = zip(*rows, strict=True) if rows else [()] * len(names)
        return pa.table([_array(column) for column in columns], names=names)

    def rows(self, text: str) -> list[tuple[Any, ...]]:
        return list(zip(*(own.to_pylist() for own in self.fetch(text).columns), strict=True))

    def shape(self, text: str) -> list[tuple[Any, ...]]:
        """The name and exact type of each column of a query, in the driver's own terms."""
        return self._run(text)[0]

    def describe(self, text: str) -> list[tuple[str, str | None]]:
        """The same in DuckDB's terms, where the driver tells enough."""
        return [(own[0], described_type(self.dialect.name, own)) for own in self.shape(text)]

    def categories(self, text: str) -> list[str] | None:
        """The labels, in order, if a query's one column has an enum type."""
        return None

    def commit(self) -> None:
        with self._explained():
            self.connection.commit()

    def rollback(self) -> None:
        with suppress(Exception):  # some drivers object when nothing is open
            self.connection.rollback()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, on engines whose DDL allows it. Work already pending is committed."""
        self.commit()
        begins = self.dialect.loading.has_transactions
        try:
            self.execute(*["BEGIN TRANSACTION"] * begins)
            yield
            self.execute(*["COMMIT"] * begins)
        except BaseException:
            with suppress(DatabaseError):
                self.execute(*["ROLLBACK"] * begins)
            self.rollback()
            raise
        self.commit()

    def probe(self, text: str) -> pa.Table | None:
        """A query's result, or None if it fails, as it does on a table that is not there."""
        self.commit()
        try:
            return self.fetch(text)
        except DatabaseError:
            self.rollback()
            return None

    def fill(self, table: str, rows: pa.Table) -> None:
        self.execute(*insert_statements(self.dialect, table, rows))

    def freeze(self, table: str) -> None:
        """Make a new table's rows visible to transactions that began before it was made."""
        raise DatabaseError(
            "Other sessions have open snapshots, in which the new table would be empty. Try again "
            "when they have ended, or connect with psycopg."
        )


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
        from pyarrow import csv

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
        from pyarrow import parquet

        parquet.write_table(rows, file := io.BytesIO())
        options = self._bigquery.LoadJobConfig(
            source_format="PARQUET",
            write_disposition="WRITE_APPEND",
            create_disposition="CREATE_NEVER",
        )
        with self._explained():
            name = table.replace("`", "")
            self._client.load_table_from_file(file, name, rewind=True, job_config=options).result()


class SnowflakeDatabase(Database):
    def _run(self, text: str) -> tuple[list[tuple[Any, ...]], list[Sequence[Any]]]:
        """Its driver gives an ARRAY as JSON text."""
        columns, rows = super()._run(text)
        lists = {at for at, own in enumerate(columns) if own[1] == SNOWFLAKE_ARRAY}
        return columns, [
            [json.loads(value) if value and at in lists else value for at, value in enumerate(row)]
            for row in rows
        ]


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
                    at, field.name, _array([t and decimal.Decimal(t) for t in texts])
                )
        return found

    def execute(self, *statements: str) -> None:
        """Unless it commits each statement, the driver begins and ends transactions itself."""
        is_manual = (
            self.connection.adbc_connection.get_option("adbc.connection.autocommit") != "true"
        )
        with self._explained(), closing(self.connection.cursor()) as cursor:
            for text in statements:
                if not (is_manual and text in ("BEGIN TRANSACTION", "COMMIT", "ROLLBACK")):
                    cursor.execute(text)

    def commit(self) -> None:
        if self.connection.adbc_connection.get_option("adbc.connection.autocommit") != "true":
            super().commit()

    def describe(self, text: str) -> list[tuple[str, str | None]]:
        with self._explained(), closing(self.connection.cursor()) as cursor:
            cursor.execute(text)
            schema = cursor.fetch_arrow_table().schema
        return [(field.name, arrow_type(field.type)) for field in schema]


def _array(values: Sequence[Any]) -> pa.Array:
    """Drivers give Decimal for wide numbers, and SQLite mixes types in a column."""
    if any(isinstance(value, decimal.Decimal) for value in values):
        values = [
            v if v is None else int(v) if v.is_finite() and v == int(v) else float(v)
            for v in values
        ]
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if value is None else str(value) for value in values])


def message_of(error: Exception, secrets: Sequence[str]) -> str:
    text = re.split(r"\n\s*(?:LINE \d+:|\(Background on|at org\.|JVM stacktrace)", str(error))[0]
    for secret in secrets:
        text = text.replace(secret, "***").replace(quote(secret, safe=""), "***")
    return " ".join(text.split())[:600]
