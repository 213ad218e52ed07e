"""A table in a database, which adds up its own rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.database import Database, opened
from sqlenc.backends.inputs import Input, open_input
from sqlenc.backends.local import Connection
from sqlenc.backends.rows import HEAD_ROWS, Rows, find_columns
from sqlenc.columns.source import Source
from sqlenc.columns.typed_source import Field
from sqlenc.errors import DataError, PlanError, brief
from sqlenc.sql import Expr
from sqlenc.sql.dialects import DUCKDB, get_dialect
from sqlenc.sql.query import Query
from sqlenc.sql.relations import GivenSource, parse_source


@dataclass(frozen=True)
class _Check:
    name: str
    problem: str
    holds: Expr = field(compare=False)


class _RemoteSource(Source):
    def __init__(self, relation: Expr, rows: RemoteRows) -> None:
        super().__init__(relation, rows.database.dialect, rows.actual)
        self._rows = rows

    def position(self) -> Expr:
        raise PlanError(
            "A table's rows have no order, so order='first_seen' cannot be fitted there. List "
            "the levels."
        )

    def require(self, value: Expr, holds: Expr, name: str, problem: str) -> Expr:
        self._rows.checks.setdefault(_Check(name, problem, holds), False)
        return value


@dataclass(frozen=True, kw_only=True)
class RemoteRows(Rows):
    database: Database
    given: GivenSource
    actual: dict[str, str] = field(default_factory=dict)
    """The engine's name for each column asked for."""
    samples: dict[str, Input] = field(default_factory=dict)
    """Some values of each, to tell its type by."""
    checks: dict[_Check, bool] = field(default_factory=dict)
    """What must hold in every row, and whether that has been checked."""

    def query(self) -> Query:
        return Query(self.database.dialect, self.given.names)

    def source(self, query: Query, *, positions: bool = False) -> Source:
        return _RemoteSource(self.given.add_to(query, "source_rows"), self)

    def fetch(self, query: Query, select: Expr) -> pa.Table:
        self.run_checks()
        found = self.database.fetch(query.render(select))
        return found.rename_columns([name.lower() for name in found.column_names])

    def run_checks(self) -> None:
        """One scan for all that is new, since the engine cannot name a bad value as it goes."""
        pending = [check for check, done in self.checks.items() if not done]
        if not pending:
            return
        self.checks.update(dict.fromkeys(pending, True))

        def offenders(source: Source) -> dict[str, Expr]:
            dialect = source.dialect
            texts = (
                sql.coalesce(dialect.apply(dialect.text, source.column(c.name)), "NULL")
                for c in pending
            )
            return {
                f"bad_{at}": exp.Max(
                    this=sql.case((sql.equal(sql.indicator(check.holds), 0), text))
                )
                for at, (check, text) in enumerate(zip(pending, texts, strict=True))
            }

        for check, value in zip(pending, self.ask(offenders).to_pylist()[0].values(), strict=True):
            if value is not None:
                raise DataError(
                    f"Column {brief(check.name)} holds "
                    f"{value if value == 'NULL' else brief(value)}, {check.problem}"
                )

    def head(self, name: str) -> list[str]:
        return self.samples[name].head(name)

    @property
    def is_empty(self) -> bool:
        return not self.ask(lambda source: {"one": sql.literal(1)}, limit=1).num_rows

    def _sample(self, name: str, size: int) -> Input:
        query = self.query()
        source = self.source(query)
        value = source.column(name)
        some = sql.select({"v": value}, source.table, where=sql.not_null(value), limit=size)
        return open_input(self.fetch(query, some).rename_columns([name]), [name])


def open_remote(
    database: Database, data: Any, wanted: Sequence[str], sample_size: int = HEAD_ROWS
) -> RemoteRows:
    rows = RemoteRows(database=database, given=parse_source(data, database.dialect))
    query = rows.query()
    nothing = sql.select([exp.Star()], rows.source(query).table, where=sql.equal(1, 0))
    columns = database.fetch(query.render(nothing)).column_names
    places = find_columns(wanted, columns)
    rows = replace(rows, columns=columns, actual={name: columns[at] for name, at in places.items()})
    samples = {name: rows._sample(name, sample_size) for name in places}
    fields = {
        name: Field(rows.actual[name], sample.fields[name].type) for name, sample in samples.items()
    }
    return replace(rows, samples=samples, fields=fields)


@contextmanager
def open_rows(
    data: Any, wanted: Sequence[str], con: Any, dialect: str | None, *, remote: bool = False
) -> Iterator[Rows]:
    """Rows to count: in DuckDB if it can read them, and otherwise where they are."""
    if con is None and remote:
        raise PlanError(
            "Stats can only be kept in a database. Pass con=, and a table's name as the data."
        )
    if (con is None or isinstance(con, Connection)) and not remote:
        if dialect is not None and get_dialect(dialect) is not DUCKDB:
            raise PlanError(
                f"dialect={dialect!r} says which SQL con= speaks, but these rows are counted in "
                "DuckDB. Pass that engine's con=, or leave dialect= out."
            )
        with open_input(data, wanted, con).parsed_once() as rows:
            yield rows
    else:
        with opened(con, dialect) as database:
            yield open_remote(database, data, wanted, sample_size=1)  # enough to tell a type
