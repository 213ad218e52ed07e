"""One face for DB-API connections, SQLAlchemy, Spark and DuckDB."""

from __future__ import annotations

import decimal
import io
import os
import re
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any
from urllib.parse import quote

import pyarrow as pa

from sqlenc.backends.driver_types import described_type, enum_labels
from sqlenc.backends.local import Connection, Local, is_database_file, open_database
from sqlenc.errors import DatabaseError, PlanError, SqlencError, brief
from sqlenc.sql.dialects import DUCKDB, Dialect, get_dialect, register_md5
from sqlenc.sql.statements import insert_statements

# By the start of a driver's module name, or by SQLAlchemy's name for the database.
_DIALECTS = {
    "postgres": ("psycopg", "pg8000", "postgresql"),
    "sqlite": ("sqlite",),
    "mysql": ("pymysql", "mysql", "mariadb"),
    "clickhouse": ("chdb", "clickhouse"),
    "spark": ("pyspark",),
    "trino": ("trino",),
    "bigquery": ("google.cloud.bigquery", "bigquery"),
    "snowflake": ("snowflake",),
    "redshift": ("redshift",),
    "databricks": ("databricks",),
    "athena": ("pyathena", "awsathena"),
    "tsql": ("pymssql", "mssql"),
    "duckdb": ("duckdb", "_duckdb"),
}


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
            raise DatabaseError(f"{self.dialect.name}: {_message(error, self._secrets)}") from None

    def _run(self, text: str) -> tuple[list[str], list[Sequence[Any]]]:
        with self._explained(), closing(self.connection.cursor()) as cursor:
            cursor.execute(text)
            rows = list(cursor.fetchall()) if cursor.description else []
            return [column[0] for column in cursor.description or ()], rows

    def execute(self, *statements: str) -> None:
        for text in statements:
            self._run(text)

    def fetch(self, text: str) -> pa.Table:
        names, rows = self._run(text)
        columns = zip(*rows, strict=True) if rows else [()] * len(names)
        return pa.table([_array(column) for column in columns], names=names)

    def rows(self, text: str) -> list[tuple[Any, ...]]:
        return list(zip(*(own.to_pylist() for own in self.fetch(text).columns), strict=True))

    def shape(self, text: str) -> list[tuple[Any, ...]]:
        """The name and exact type of each column of a query, in the driver's own terms."""
        with self._explained(), closing(self.connection.cursor()) as cursor:
            cursor.execute(text)
            cursor.fetchall()
            return [tuple(column)[:6] for column in cursor.description]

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


class _Postgres(Database):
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


class _DuckDB(Database):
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


class _Spark(Database):
    def _run(self, text: str) -> tuple[list[str], list[Sequence[Any]]]:
        with self._explained():
            result = self.connection.sql(text)
            return result.columns, result.collect()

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
        if int(self.connection.version.partition(".")[0]) < 4:  # Arrow tables are new in Spark 4
            super().fill(table, rows)
            return
        with self._explained():
            self.connection.createDataFrame(rows).write.insertInto(table)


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


def _message(error: Exception, secrets: Sequence[str]) -> str:
    text = re.split(r"\n\s*(?:LINE \d+:|\(Background on|at org\.|JVM stacktrace)", str(error))[0]
    for secret in secrets:
        text = text.replace(secret, "***").replace(quote(secret, safe=""), "***")
    return " ".join(text.split())[:600]


def _wrap(connection: Any, name: str, dialect: str | None, secrets: Sequence[str] = ()) -> Database:
    known = next(
        (own for own, starts in _DIALECTS.items() if name.lower().startswith(starts)), None
    )
    if (dialect := dialect or known) is None:
        raise PlanError(
            f"Cannot tell which SQL a connection from {name!r} speaks. Name it with dialect=."
        )
    if isinstance(connection, sqlite3.Connection):
        register_md5(connection)
    types = {"psycopg": _Postgres, "psycopg2": _Postgres, "pyspark": _Spark}
    kind = types.get(type(connection).__module__.partition(".")[0], Database)
    if isinstance(connection, Connection) or dialect == "redshift":  # which has no COPY FROM STDIN
        kind = _DuckDB if isinstance(connection, Connection) else Database
    return kind(connection, get_dialect(dialect), secrets)


def _check_exists(file: str | None) -> None:
    """The engine would make an empty database of a mistyped name."""
    if file and file != ":memory:" and not os.path.isfile(file):
        raise DatabaseError(f"There is no database file {brief(file)}. Correct the path.")


def _from_sqlalchemy(con: Any, dialect: str | None, stack: ExitStack) -> Database:
    import sqlalchemy

    secrets: list[str] = []
    try:
        if isinstance(con, str | sqlalchemy.URL):
            url = sqlalchemy.make_url(con)
            # Hosting services hand out postgres://, which SQLAlchemy no longer takes.
            url = url.set(drivername=re.sub(r"^postgres\b", "postgresql", url.drivername))
            if url.get_backend_name() == "sqlite" and not url.query.get("uri"):
                _check_exists(url.database)
            given = [
                url.password,
                *(
                    value
                    for key, value in url.query.items()
                    if re.search("pass|pwd|token|secret", key, re.I)
                ),
            ]
            secrets += [str(secret) for secret in given if secret]
            con = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        if isinstance(con, sqlalchemy.Engine):
            con = stack.enter_context(con.connect())
    except SqlencError:
        raise
    except (sqlalchemy.exc.ArgumentError, ValueError):  # the message would quote the URL
        raise PlanError(
            "That is no database URL that SQLAlchemy knows. Write it as "
            "postgresql://user@host/name."
        ) from None
    except ImportError as error:
        raise PlanError(f"The URL needs the driver {error.name}. Install it with pip.") from None
    except Exception as error:
        raise DatabaseError(f"Cannot connect: {_message(error, secrets)}") from None
    return _wrap(con.connection.dbapi_connection, con.dialect.name, dialect, secrets)


@contextmanager
def opened(con: Any, dialect: str | None = None, *, writes: bool = False) -> Iterator[Database]:
    """What sqlenc opens here, it closes again; the caller's own connection stays open."""
    with ExitStack() as stack:
        module, text = type(con).__module__, str(con) if isinstance(con, str | os.PathLike) else ""
        if text.startswith("duckdb:///") or ("://" not in text and is_database_file(text)):
            _check_exists(file := text.removeprefix("duckdb:///"))
            yield _DuckDB(stack.enter_context(open_database(file, writes=writes)), DUCKDB)
        elif isinstance(con, str) or module.startswith("sqlalchemy"):
            yield _from_sqlalchemy(con, dialect, stack)
        elif hasattr(con, "cursor") or module.startswith("pyspark"):
            yield _wrap(con, module, dialect)
        else:
            raise PlanError(
                "con= must be a DB-API or DuckDB connection, a SQLAlchemy URL or engine, or a "
                f"SparkSession, not {type(con).__name__}."
            )
