"""Opens whatever was passed as `data`, and finds a plan's columns in it."""

import functools
import glob
import os
import re
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlenc import sql
from sqlenc.backends import files, spark
from sqlenc.backends.chunks import copied, one_chunk, taken
from sqlenc.backends.dictionaries import Coded, Codes, crossed, variety
from sqlenc.backends.driver_types import enum_labels
from sqlenc.backends.files import File
from sqlenc.backends.frames import Frame, as_frame
from sqlenc.backends.local import (
    BATCH_ROWS,
    Connection,
    Local,
    Relation,
    cursor,
    explained,
    is_database_file,
    open_database,
    temporary_name,
)
from sqlenc.backends.memory import evaluate, evaluate_rows, in_position, positioned
from sqlenc.backends.rows import HEAD_ROWS, Rows, find_columns
from sqlenc.backends.scans import IS_EMPTY, Scan, parquet_categories, scan
from sqlenc.backends.threads import MANY_ROWS, side_by_side
from sqlenc.columns.canonical.spelling import Notation
from sqlenc.columns.local_source import POSITION, LocalSource
from sqlenc.columns.source import ALIAS, Source
from sqlenc.columns.types import Field
from sqlenc.deferred import Deferred
from sqlenc.errors import DataError, PlanError, brief, listing
from sqlenc.paths import readable
from sqlenc.sql import Expr
from sqlenc.sql.dialects import DUCKDB
from sqlenc.sql.query import Query
from sqlenc.sql.relations import parse_source


@dataclass(frozen=True)
class Input(Rows):
    """Rows that DuckDB can read."""

    engine: Local
    body: Expr
    tables: dict[str, Any] = field(default_factory=dict)
    frame: Frame | None = None
    paths: Sequence[str] = ()
    scan: Scan | None = None
    labels: Sequence[str] = ()
    """The columns' names as given. DuckDB renames one that differs from another only in case."""
    types: Sequence[str] = ()
    """Of all columns, unless the rows are a frame."""
    has_given_connection: bool = False
    """Whether a file is read in a connection of the user's, whose limits must then hold."""
    is_stored: bool = False
    """Whether the rows are in memory and have their position."""
    may_be_collated: bool = False
    history: Input | None = None
    """Other rows that the same queries read."""
    given: tuple[str, ...] = ()
    """What the table holds ready: keys as codes, under their names in SQL, and ids' hashes."""
    dictionaries: dict[Hashable, Deferred[Coded]] = field(default_factory=dict)
    """Of a frame's columns and keys, for all later steps to share."""
    computed: dict[Hashable, Any] = field(default_factory=dict)
    """Likewise, other things that are worked out from the rows."""

    @property
    def all_tables(self) -> dict[str, Any]:
        return self.tables | (self.history.tables if self.history else {})

    def kept_places(
        self, keep: Sequence[str] | None, by_default: Callable[[list[str]], list[str]]
    ) -> list[int]:
        """Of the columns in `keep`, or else of those that are chosen `by_default`."""
        if keep is not None:
            return list(find_columns(keep, self.labels).values())
        shown = set(by_default(self.columns))
        return [at for at, name in enumerate(self.columns) if name in shown]

    def names_read(self, kept: Sequence[str]) -> list[str]:
        """DuckDB's names for the wanted columns, and for some that are `kept`."""
        return list(dict.fromkeys([*(own.name for own in self.fields.values()), *kept]))

    def query(self) -> Query:
        return Query(DUCKDB)

    def source(self, query: Query, *, positions: bool = False) -> LocalSource:
        relation = self.body
        is_cheap = self.is_stored or self.format == "parquet"
        if not self.is_stored:
            numbered = {POSITION: sql.over(exp.RowNumber()) - 1} if positions else {}
            rows: Expr = sql.select(
                [exp.Star(), *sql.aliased(numbered)], sql.named(self.body, "given")
            )
            if positions and self.scan and self.scan.numbered:
                rows = sql.verbatim(self.scan.numbered)
            # A relation may give its rows in another order each time that it is read.
            relation = sql.table(
                query.add("input_rows", rows, materialized=False if is_cheap else None)
            )
        return LocalSource(
            relation,
            self.fields,
            self.notation,
            may_be_collated=self.may_be_collated,
            is_cheap=is_cheap,
            checked=self.checked,
            given=self.given,
        )

    def fetch(self, query: Query, select: Expr) -> pa.Table:
        if self.is_at_hand and self.history is None:
            return evaluate(query, select, self.tables)
        return self.engine.fetch(query.render(select), self.all_tables | query.tables)

    def each_row(self, query: Query, values: Sequence[Expr], table: str | Expr) -> list[Any]:
        """A column for each value, in the order of a frame's rows. `table` has their positions."""
        items = {f"v{at}": value for at, value in enumerate(values)} | sql.columns([POSITION])
        select = sql.select(items, table)
        if self.is_at_hand:
            return list(evaluate_rows(query, select, self.tables).columns)
        return list(in_position(self.fetch(query, select)).columns)

    def read(self, values: Sequence[Expr]) -> list[Any]:
        """The same, for values of the source."""
        return self.each_row(query := self.query(), values, self.source(query).table)

    def where(self, test: Callable[[Source], Expr]) -> Self:
        source = replace(self, is_stored=True).source(self.query())  # which adds no step
        body = sql.select([sql.star(ALIAS)], source.table, where=test(source))
        return replace(self, body=body, frame=None, scan=None)

    @property
    def is_at_hand(self) -> bool:
        return self.frame is not None and self.engine.connection is None

    @property
    def is_large(self) -> bool:
        return self.is_at_hand and self.count() >= MANY_ROWS

    def fetch_sorted(self, query: Query, select: Expr, keys: Sequence[str]) -> pa.Table:
        if (self.is_at_hand and len(self.frame or ()) <= BATCH_ROWS) or not keys:
            return super().fetch_sorted(query, select, keys)
        order = list(sql.columns(keys).values())
        return self.fetch(
            query, sql.select([exp.Star()], query.add("unsorted", select), order=order)
        )

    @functools.cached_property
    def _head(self) -> pa.Table:
        def texts(source: Source) -> dict[str, Expr]:
            return {
                f"c{at}": sql.cast(source.column(name), "TEXT")
                for at, name in enumerate(self.fields)
            }

        return self.ask(texts, limit=HEAD_ROWS).rename_columns(list(self.fields))

    def head(self, name: str) -> list[str]:
        if self.frame is not None and self.fields[name].family == "text":
            head = one_chunk(self.column(name)[:HEAD_ROWS])
            head = head.dictionary_decode() if isinstance(head, pa.DictionaryArray) else head
            return [str(value) for value in head.to_pylist() if value is not None]
        return list(self._head[name].drop_null().to_pylist())

    @property
    def is_empty(self) -> bool:
        return not len(self._head if self.frame is None else self.frame)

    def count(self) -> int:
        return super().count() if self.frame is None else len(self.frame)

    def column(self, name: str) -> pa.ChunkedArray:
        (table,) = self.tables.values()
        return table[self.fields[name].name]

    def is_coded(self, name: str) -> bool:
        """Or else about to be."""
        return self.fields[name].name in self.dictionaries

    def coding(self, name: str) -> Deferred[Coded]:
        own = self.fields[name]
        if own.name not in self.dictionaries:
            job = functools.partial(Coded.of, self.column(name), own.has_distinct_categories)
            self.dictionaries.setdefault(own.name, Deferred(job))
        return self.dictionaries[own.name]

    def coded(self, name: str) -> Coded:
        return self.coding(name)()

    def variety(self, name: str) -> int:
        """A column's distinct values, or else those of its first rows. More take longer."""
        if self.is_coded(name) and self.coding(name).is_done:
            return len(self.coded(name).values)
        if (key := ("variety", name)) not in self.computed:
            self.computed[key] = variety(self.column(name))
        return int(self.computed[key])

    def distinct(self, names: Sequence[str]) -> tuple[Codes, Input]:
        """The combinations of some of a frame's columns as rows, and which of them each row has."""
        codes, values = crossed([self.coded(name) for name in names])
        fields = {name: self.fields[name] for name in names}
        table = positioned({own.name: v for own, v in zip(fields.values(), values, strict=True)})
        return codes, replace(self._holding(table), fields=fields, given=())

    def values_of(self, name: str) -> Input:
        is_flag = self.is_large and self.variety(name) <= 3
        return self.distinct([name])[1] if is_flag or self.repeats(name) else self

    def repeats(self, name: str) -> bool:
        """Whether work on a column is quicker on its distinct values."""
        is_text = self.fields[name].family == "text"
        if self.is_at_hand and is_text and self.is_categorical(name):
            return not self.is_empty
        return self.is_large and (self.is_coded(name) or (is_text and self.variety(name) < 800))

    def take(self, positions: pa.ChunkedArray) -> Input:
        """Some of a frame's rows."""
        (table,) = self.tables.values()
        places = np.sort(positions.to_numpy())
        return self._holding(pa.table([taken(own, places) for own in table], table.column_names))

    def copy_of(self, names: Iterable[str]) -> Input:
        """Some of a frame's columns, which neither keep the frame alive nor change with it."""
        fields = {name: self.fields[name] for name in names}
        table = positioned({own.name: copied(self.column(name)) for name, own in fields.items()})
        return replace(self._holding(table), fields=fields, given=())

    def _holding(self, table: pa.Table) -> Input:
        tables = dict.fromkeys(self.tables, table)
        return replace(self, tables=tables, frame=Frame(table), dictionaries={}, computed={})

    def with_columns(self, columns: Mapping[str, Any]) -> Input:
        ((handle, table),) = self.tables.items()
        arrays = dict(zip(table.column_names, table.columns, strict=True)) | dict(columns)
        return replace(self, tables={handle: pa.table(arrays)})

    def with_given(self, columns: Mapping[str, Any]) -> Input:
        return replace(self.with_columns(columns), given=(*self.given, *columns))

    def is_categorical(self, name: str) -> bool:
        is_dictionary = self.frame is not None and pa.types.is_dictionary(self.column(name).type)
        return is_dictionary or super().is_categorical(name)

    def categories(self, name: str) -> pa.Table | None:
        field, column = self.fields[name], None
        if self.format == "parquet":
            column = parquet_categories(self.paths[0], field.name)
        elif self.frame is not None:
            column = self.column(name)
        elif labels := enum_labels(field.type):
            return pa.table({name: labels})
        if column is None or not (pa.types.is_dictionary(column.type) and column.type.ordered):
            return None
        return pa.table({name: column.unify_dictionaries().combine_chunks().dictionary})

    @contextmanager
    def parsed_once(self, kept: Sequence[str] = ()) -> Iterator[Self]:
        """Text files cost more to parse than to keep, for work that scans them several times."""
        if self.scan is None or self.format == "parquet" or self.is_stored:
            yield self
            return
        name, rows = temporary_name(), self.scan.flagged or self.scan.select
        wanted = (DUCKDB.render(sql.quoted(own)) for own in self.names_read(kept))
        is_empty = IS_EMPTY if self.scan.flagged else "false"
        position = f"SUM(CAST(NOT {is_empty} AS INT)) OVER (ROWS UNBOUNDED PRECEDING) - 1"
        items = [*wanted, f"CAST({position} AS BIGINT) AS {POSITION}", f"{is_empty} AS {IS_EMPTY}"]
        with self.engine.temporary(name, f"SELECT {', '.join(items)} FROM ({rows})", {}):
            if empty := self.engine.fetch(f"SELECT COUNT(*) FROM {name} WHERE {IS_EMPTY}", {})[0][
                0
            ].as_py():
                self.engine.relation(f"DELETE FROM {name} WHERE {IS_EMPTY}", {})
            yield replace(self, body=sql.table(name), is_stored=True, empty_rows=empty)


def check_is_local(con: Any) -> None:
    if con is not None and not isinstance(con, Connection):
        raise PlanError(
            f"transform runs in DuckDB, so con= cannot be a {type(con).__name__}. For another "
            "engine use sql or deploy."
        )


def open_input(
    data: Any,
    wanted: Sequence[str],
    con: Any = None,
    handle: str = "sqlenc_input",
    labels: Sequence[str] = (),
) -> Input:
    """`labels` are the names of a relation's columns, where DuckDB may have changed them."""
    check_is_local(con)
    if spark.is_frame(data):
        raise PlanError("A Spark DataFrame stays in Spark. Use transform, and the result's write.")
    if (frame := as_frame(data)) is not None:
        return _open_frame(frame, wanted, Local(con), handle)
    if isinstance(data, Relation):
        handle = temporary_name()  # so that it hides nothing in the connection
        engine = Local.behind(handle, data, con)
        opened = Input(engine, sql.table(handle), {handle: data}, may_be_collated=True)
        return _described(opened, wanted, labels or data.columns)
    engine = Local(con or cursor())
    if con is not None and isinstance(data, str) and not names_files(data):
        # As a relation, its tables cannot be mistaken for our CTEs of the same name.
        text = DUCKDB.render(
            sql.select([exp.Star()], sql.named(parse_source(data, DUCKDB).relation, "given"))
        )
        return open_input(engine.relation(text, {}), wanted, con)
    if not isinstance(data, File | str | os.PathLike | list | tuple):
        raise DataError(
            f"Cannot read data of type {type(data).__name__}. Pass a pandas or Polars DataFrame, "
            "an Arrow table or stream, a list of dicts, a DuckDB relation, a path, or a table's "
            "name with con=."
        )
    file = data if isinstance(data, File) else File(data)
    if len(file.path) == 1 and is_database_file(file.path[0]):
        return _open_database_file(file.path[0], wanted)
    found = files.find_files(file)
    own, is_csv = scan(engine, found, wanted), found.format in ("csv", "excel")
    opened = Input(
        engine,
        sql.verbatim(own.select),
        paths=found.paths,
        scan=own,
        format=found.format,
        has_given_connection=con is not None,
        notation=Notation(file.decimal, file.date_format, file.null or (), own.is_spaced, is_csv),
        may_be_collated=con is not None and _collates(engine),
    )
    return _described(opened, wanted, own.labels)


def _open_database_file(path: str, wanted: Sequence[str]) -> Input:
    if not os.path.isfile(local := readable(path)):
        raise DataError(f"There is no database file {brief(path)}. Correct the path.")
    con = open_database(str(local), writes=False)
    names = [name for (name,) in con.sql("SHOW TABLES").fetchall()]
    if len(names) != 1:
        raise DataError(
            f"{brief(path)} has the tables {listing(names) or 'none'}. Name one as the data, and "
            "give the file as con= (--url)."
        )
    table = exp.Table(this=sql.quoted(names[0]), db=sql.identifier("main"))
    return _described(Input(Local(con), table, may_be_collated=True), wanted, ())


def files_named_in(data: Any) -> Iterator[str]:
    """The files that a relation, a SELECT or a Polars LazyFrame reads, as far as its text says."""
    text = data if isinstance(data, str) else ""
    if isinstance(data, Relation):
        text = data.sql_query()
    elif "polars" in sys.modules and isinstance(data, sys.modules["polars"].LazyFrame):
        text = data.explain(optimized=False)
    for piece in re.split(r"""['"\[\],]""", text):
        if files.file_format(piece):
            yield from glob.glob(os.path.expanduser(piece.strip()), recursive=True)


def names_files(text: str) -> bool:
    is_query = re.match(r"[\s(]*(select|with|from)\s", text, re.IGNORECASE)
    return not is_query and (
        files.file_format(text) is not None
        or os.sep in text.split('"')[0]
        or ("." in text and os.path.isfile(text))
    )


def _collates(engine: Local) -> bool:
    return bool(engine.fetch("SELECT current_setting('default_collation')", {})[0][0].as_py())


def _described(opened: Input, wanted: Sequence[str], given: Sequence[str]) -> Input:
    text = DUCKDB.render(sql.select([exp.Star()], sql.named(opened.body, "given")))
    with explained():
        relation = opened.engine.relation(text, opened.tables)
        columns, types = list(relation.columns), [str(kind) for kind in relation.types]
    labels = [*given, *columns[len(given) :]]
    places = find_columns(wanted, labels, is_csv=opened.notation.is_csv)
    fields = {name: Field(columns[at], types[at]) for name, at in places.items()}
    return replace(opened, columns=columns, types=types, labels=labels, fields=fields)


def _open_frame(frame: Frame, wanted: Sequence[str], engine: Local, handle: str) -> Input:
    columns = frame.columns
    places = find_columns(wanted, columns)
    # DuckDB would confuse names that differ only in case, so it gets names of ours.
    jobs = {f"c{at}": functools.partial(frame.readable, at) for at in places.values()}
    jobs[POSITION] = functools.partial(np.arange, len(frame))
    table = pa.table(side_by_side([*jobs.values()], rows=len(frame)), list(jobs))
    types = dict(zip(table.column_names, _duckdb_types(table.schema), strict=True))

    def described(at: int) -> Field:
        column = table[name := f"c{at}"]
        are_distinct = pa.types.is_dictionary(column.type) and frame.has_distinct_categories(at)
        return Field(name, types[name], frame.may_hold_nan(at, column), are_distinct)

    fields = {name: described(at) for name, at in places.items()}
    collated = engine.connection is not None and _collates(engine)
    return Input(
        engine,
        sql.table(handle),
        {handle: table},
        frame,
        columns=columns,
        labels=columns,
        fields=fields,
        is_stored=True,
        may_be_collated=collated,
    )


@functools.lru_cache(maxsize=256)
def _duckdb_types(schema: pa.Schema) -> list[str]:
    with explained():
        return [str(kind) for kind in cursor().from_arrow(schema.empty_table()).types]
