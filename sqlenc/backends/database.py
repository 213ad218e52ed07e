"""One face for the connections of all drivers."""

import decimal
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any
from urllib.parse import quote

import pyarrow as pa

from sqlenc.backends.driver_types import described_type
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
        return pa.table([array_of(column) for column in columns], names=names)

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


def array_of(values: Sequence[Any]) -> pa.Array:
    """Drivers give Decimal for wide numbers, and SQLite mixes types in a column."""
    if any(isinstance(value, decimal.Decimal) for value in values):
        values = [
            v if v is None else int(v) if v.is_finite() and v == int(v) else float(v)
            for v in values
        ]
    try:
        return pa.array(values)
    except pa.ArrowException, OverflowError:
        return pa.array([None if value is None else str(value) for value in values])


def message_of(error: Exception, secrets: Sequence[str]) -> str:
    text = re.split(r"\n\s*(?:LINE \d+:|\(Background on|at org\.|JVM stacktrace)", str(error))[0]
    for secret in secrets:
        text = text.replace(secret, "***").replace(quote(secret, safe=""), "***")
    return " ".join(text.split())[:600]
