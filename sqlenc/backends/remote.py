"""A table in a database, which adds up its own rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

import pyarrow as pa
from sqlglot import exp

from sqlenc import sql
from sqlenc.backends import spark
from sqlenc.backends.connections import opened
from sqlenc.backends.database import Database
from sqlenc.backends.frames import read_stream
from sqlenc.backends.inputs import Input, open_input
from sqlenc.backends.loading import read_once
from sqlenc.backends.local import Connection
from sqlenc.backends.rows import HEAD_ROWS, Rows, find_columns
from sqlenc.columns.source import ALIAS, Source
from sqlenc.columns.types import Field, family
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
        super().__init__(relation, rows.database.dialect, rows.actual, rows.fields)
        self._rows = rows

    def position(self) -> Expr:
        raise PlanError(
            "A table's rows have no order, so order='first_seen' cannot be fitted there. List "
            "the levels."
        )

    def require(self, value: Expr, holds: Expr, name: str, problem: str) -> Expr:
        self._rows.checks.setdefault(_Check(name, problem, holds), False)
        return value

    def insist(self, value: Expr, excused: Expr, name: str, problem: str, *, is_text: bool) -> Expr:
        return self.require(value, sql.any_of([excused, sql.not_null(value)]), name, problem)


@dataclass(frozen=True, kw_only=True)
class RemoteRows(Rows):
    database: Database
    given: GivenSource
    head_rows: int
    actual: dict[str, str] = field(default_factory=dict)
    """The engine's name for each column asked for."""
    samples: dict[str, Input] = field(default_factory=dict)
    """The first values of those that have been looked at."""
    checks: dict[_Check, bool] = field(default_factory=dict)
    """What must hold in every row, and whether that has been checked."""

    @property
    def names(self) -> dict[str, str]:
        """The engine's name for each column, by that name and by any other that was asked for."""
        return {name: name for name in self.columns} | self.actual

    def query(self) -> Query:
        return Query(self.database.dialect, self.given.names)

    def source(self, query: Query, *, positions: bool = False) -> Source:
        return _RemoteSource(self.given.add_to(query, "source_rows"), self)

    def fetch(self, query: Query, select: Expr) -> pa.Table:
        self.run_checks()
        found = self.database.fetch(query.render(select))
        return found.rename_columns([name.lower() for name in found.column_names])

    def where(self, test: Callable[[Source], Expr]) -> Self:
        source = _RemoteSource(self.given.relation, self)
        select = sql.select([sql.star(ALIAS)], source.table, where=test(source))
        self.run_checks()
        given = GivenSource(sql.verbatim(self.database.dialect.render(select)), self.given.names)
        return replace(self, given=given, samples={}, checks={})

    def run_checks(self) -> None:
        """One scan for all that is new, since the engine cannot name a bad value as it goes."""
        pending = [check for check, done in self.checks.items() if not done]
        if not pending:
            return
        self.checks.update(dict.fromkeys(pending, True))

        def offenders(source: Source) -> dict[str, Expr]:
            texts = (source.shown(check.name) for check in pending)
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
        return self.sample(name).head(name)

    @property
    def is_empty(self) -> bool:
        return not self.ask(lambda source: {"one": sql.literal(1)}, limit=1).num_rows

    def sample(self, name: str) -> Input:
        if name not in self.samples:
            query = self.query()
            source = self.source(query)
            value = source.column(name)
            some = sql.select(
                {"v": value}, source.table, where=sql.not_null(value), limit=self.head_rows
            )
            found = self.database.fetch(query.render(some))
            self.samples[name] = open_input(found.rename_columns([name]), [name])
        return self.samples[name]

    def nothing(self, name: str | None = None) -> str:
        """A query without rows, for one column or for all."""
        query = self.query()
        source = self.source(query)
        item = exp.Star() if name is None else source.column(name)
        return query.render(sql.select([item], source.table, where=sql.equal(1, 0)))

    def categories(self, name: str) -> pa.Table | None:
        may_be_enum = self.fields[name].type.startswith(("TEXT", "ENUM"))
        labels = self.database.categories(self.nothing(name)) if may_be_enum else None
        return pa.table({name: labels}) if labels else None

    def _stored_types(self, names: Sequence[str]) -> dict[str, str]:
        """Where each value has a type of its own, the widest of each column."""

        def widest(source: Source) -> dict[str, Expr]:
            template = "MAX(NULLIF(TYPEOF(x), 'null'))"  # blob, integer, real and text, in order
            return {
                f"t{at}": source.dialect.apply(template, source.column(n))
                for at, n in enumerate(names)
            }

        types = {None: '"NULL"', "integer": "BIGINT", "real": "DOUBLE"}
        found = self.ask(widest).to_pylist()[0].values()
        return {name: types.get(own, "TEXT") for name, own in zip(names, found, strict=True)}

    def _type_by_values(self, name: str) -> str:
        """For a driver that does not say. A type such as an enum needs a cast, and VARCHAR none."""
        found = replace(self, head_rows=HEAD_ROWS, samples={}).sample(name).fields[name].type
        return "TEXT" if family(found) in ("text", "null") else found

    def with_types(self, described: Mapping[str, str | None]) -> RemoteRows:
        if self.database.dialect.is_dynamic and described:
            described = self._stored_types(list(described))
        fields = {
            name: Field(self.actual[name], own or self._type_by_values(name))
            for name, own in described.items()
        }
        return replace(self, fields=fields)


def open_remote(
    database: Database,
    data: Any,
    wanted: Sequence[str],
    head_rows: int = HEAD_ROWS,
    *,
    whole: bool = False,
) -> RemoteRows:
    given = parse_source(data, database.dialect)
    rows = RemoteRows(database=database, given=given, head_rows=head_rows)
    described = database.describe(rows.nothing())
    columns = [name for name, _ in described]
    places = find_columns([*columns, *wanted] if whole else wanted, columns)
    rows = replace(rows, columns=columns, actual={name: columns[at] for name, at in places.items()})
    return rows.with_types({name: described[at][1] for name, at in places.items()})


@contextmanager
def open_rows(
    data: Any,
    wanted: Sequence[str],
    con: Any,
    dialect: str | None,
    *,
    remote: bool = False,
    writes: bool = True,
    whole: bool = False,
) -> Iterator[Rows]:
    """Rows to count: in DuckDB if it can read them, and otherwise where they are.

    They are `remote` if the engine holds stats, which it then also `writes`. With `whole`, all
    other columns are wanted too.
    """
    if spark.is_frame(data):
        with spark.Views(data.sparkSession) as views:
            name = views.add(data)
            with open_rows(
                name, wanted, views.session, dialect, remote=remote, whole=whole
            ) as rows:
                yield rows
        return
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
        if whole:
            data = read_stream(data)
            wanted = [*open_input(data, [], con).columns, *wanted]
        with read_once(open_input(data, wanted, con)) as local:
            yield local
    else:
        with opened(con, dialect, writes=remote and writes) as database:
            # One row to look at, so that few values leave the engine.
            yield open_remote(database, data, wanted, head_rows=1, whole=whole)
