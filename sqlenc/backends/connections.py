"""From whatever was passed as `con` to a database, and to the SQL that it speaks."""

import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

lazy import sqlalchemy

from sqlenc.backends import drivers
from sqlenc.backends.database import Database, message_of
from sqlenc.backends.drivers import DuckDBDatabase
from sqlenc.backends.local import Connection, is_database_file, open_database
from sqlenc.errors import DatabaseError, PlanError, SqlencError, brief
from sqlenc.sql.dialects import DUCKDB, get_dialect, register_md5

# By the start of a driver's module name, or of a name for the database.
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
    "tsql": ("pymssql", "mssql", "microsoft sql"),
    "duckdb": ("duckdb", "_duckdb"),
}
_DRIVERS: dict[str, type[Database]] = {
    "psycopg": drivers.PostgresDatabase,
    "pyspark": drivers.SparkDatabase,
    "adbc_": drivers.AdbcDatabase,
    "google.cloud.bigquery.client": drivers.BigQueryClient,
    "google.cloud.bigquery": drivers.BigQueryDatabase,
}
_ODBC_DBMS_NAME = 17


def _modules(connection: Any) -> tuple[str, ...]:
    """Those of its class and its bases, since pools and tracers subclass a driver's."""
    return tuple(cls.__module__ for cls in type(connection).__mro__)


def _is_from(connection: Any, start: str) -> bool:
    return any(module.startswith(start) for module in _modules(connection))


def _spoken(connection: Any, names: Sequence[str], secrets: Sequence[str]) -> str:
    """One driver may serve several kinds of server, which are then asked."""
    if hasattr(connection, "adbc_get_info"):
        names = [str(connection.adbc_get_info().get("vendor_name"))]
    elif _is_from(connection, "pyodbc"):
        names = [connection.getinfo(_ODBC_DBMS_NAME)]
    known = (
        own for n in names for own, starts in _DIALECTS.items() if n.lower().startswith(starts)
    )
    match next(known, None):
        case None:
            raise PlanError(
                f"Cannot tell which SQL a connection of {names[0]!r} speaks. Name it with dialect=."
            )
        case "postgres":
            ((version,),) = Database(connection, get_dialect("postgres"), secrets).rows(
                "SELECT VERSION()"
            )
            return "redshift" if "redshift" in version.lower() else "postgres"
        case "spark":
            return "databricks" if connection.catalog.functionExists("current_version") else "spark"
        case other:
            return str(other)


def _wrap(
    connection: Any, name: str | None, dialect: str | None, secrets: Sequence[str] = ()
) -> Database:
    spoken = get_dialect(
        dialect or _spoken(connection, [name] if name else _modules(connection), secrets)
    )
    if isinstance(connection, sqlite3.Connection):
        register_md5(connection)
    kind = next((own for start, own in _DRIVERS.items() if _is_from(connection, start)), None)
    if isinstance(connection, Connection):
        kind = DuckDBDatabase
    elif kind is drivers.PostgresDatabase and spoken.name == "redshift":  # no COPY FROM STDIN
        kind = Database
    elif kind is None:
        kind = drivers.SnowflakeDatabase if spoken.name == "snowflake" else Database
    wrapped = kind(connection, spoken, secrets)
    wrapped.execute(*spoken.session)
    return wrapped


def _check_exists(file: str | None) -> None:
    """The engine would make an empty database of a mistyped name."""
    if file and file != ":memory:" and not os.path.isfile(file):
        raise DatabaseError(f"There is no database file {brief(file)}. Correct the path.")


def _from_sqlalchemy(con: Any, dialect: str | None, stack: ExitStack) -> Database:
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
        elif not isinstance(con, sqlalchemy.Connection):  # a session
            con.flush()
            con = con.connection()
    except SqlencError:
        raise
    except sqlalchemy.exc.ArgumentError, ValueError:  # the message would quote the URL
        raise PlanError(
            "That is no database URL that SQLAlchemy knows. Write it as "
            "postgresql://user@host/name."
        ) from None
    except ImportError as error:
        raise PlanError(f"The URL needs the driver {error.name}. Install it with pip.") from None
    except Exception as error:
        raise DatabaseError(f"Cannot connect: {message_of(error, secrets)}") from None
    return _wrap(con.connection.dbapi_connection, con.dialect.name, dialect, secrets)


@contextmanager
def opened(con: Any, dialect: str | None = None, *, writes: bool = False) -> Iterator[Database]:
    """What sqlenc opens here, it closes again; the caller's own connection stays open."""
    with ExitStack() as stack:
        text = str(con) if isinstance(con, str | os.PathLike) else ""
        if isinstance(con, Database):
            yield con
        elif text.startswith("duckdb:///") or ("://" not in text and is_database_file(text)):
            _check_exists(file := text.removeprefix("duckdb:///"))
            yield DuckDBDatabase(stack.enter_context(open_database(file, writes=writes)), DUCKDB)
        elif isinstance(con, str) or _is_from(con, "sqlalchemy"):
            yield _from_sqlalchemy(con, dialect, stack)
        elif _is_from(con, "snowflake.snowpark"):
            yield _wrap(con.connection, "snowflake", dialect)
        elif hasattr(con, "cursor") or any(_is_from(con, start) for start in _DRIVERS):
            yield _wrap(con, None, dialect)
        else:
            raise PlanError(
                "con= must be a DB-API, ADBC or DuckDB connection, a SQLAlchemy URL, engine or "
                "session, a BigQuery client, or a Snowpark or Spark session, not "
                f"{type(con).__name__}."
            )
