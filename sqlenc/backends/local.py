"""Running queries in DuckDB, in this process."""

import builtins
import functools
import os
import re
import tempfile
import threading
import types
import uuid
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import duckdb
import pyarrow as pa

from sqlenc.errors import MESSAGE_MARK, DataError

Connection = duckdb.DuckDBPyConnection
Relation = duckdb.DuckDBPyRelation
BATCH_ROWS = 122_880


def connect(**settings: Any) -> Connection:
    """A new database in memory, which spills to the system's temporary folder."""
    spill = os.path.join(tempfile.gettempdir(), f"sqlenc-{uuid.uuid4().hex}")
    given = {name: value for name, value in settings.items() if value is not None}
    with explained():
        return duckdb.connect(config={"temp_directory": spill, **given})


def is_database_file(path: str) -> bool:
    return path.lower().endswith((".duckdb", ".ddb"))


def open_database(path: str, *, writes: bool) -> Connection:
    """Any number of processes can read a file at once, as long as none opens it for writing."""
    with explained():
        if not writes and os.path.isfile(path):
            with suppress(duckdb.ConnectionException):  # this process has it open for writing
                return duckdb.connect(path, read_only=True)
        return duckdb.connect(path)


@functools.cache
def _shared(process: int) -> Connection:
    """One for each process, since a forked child cannot use its parent's threads."""
    return connect()


def cursor() -> Connection:
    """Opening a database takes 15 ms, and a cursor on an open one takes none."""
    return _shared(os.getpid()).cursor()


@contextmanager
def explained() -> Iterator[None]:
    """Turn DuckDB's errors into ours."""
    try:
        yield
    except RuntimeError as error:
        if "interrupted" in str(error):  # how DuckDB passes on Ctrl-C
            raise KeyboardInterrupt from None
        raise
    except duckdb.Error as error:
        raise DataError(_explain(str(error))) from None


def _explain(message: str) -> str:
    if MESSAGE_MARK in message.partition("\n")[0]:
        return message.partition(MESSAGE_MARK)[2]
    cause = re.split(r"\n\s*(?:LINE \d+:|Possible (?:fixes|Solution)|The search space)", message)[0]
    cause = " ".join(cause.split())[:600]
    if "unicode" in cause.lower() or "utf-8" in cause.lower():
        return f"{cause} Name the file's encoding: File(path, encoding='cp1252'), or --encoding."
    if "CSV" in cause:
        file = re.search(r"file = (.*)", message)
        return (
            f"{cause}{f' (in {file[1]})' if file else ''} Every row needs as many fields as the "
            "header, and the same line end; correct the file, or set separator= or skip= on File "
            "(--separator, --skip)."
        )
    return cause


@dataclass(frozen=True)
class Local:
    """A DuckDB connection, or a relation as the only way to reach the one that it belongs to."""

    connection: Connection | None = None
    anchor: tuple[str, Relation] | None = None
    is_brief: bool = False
    """Whether its queries end too soon to need interrupting, which takes a thread for each."""

    @classmethod
    def behind(cls, name: str, relation: Relation, given: Connection | None) -> Local:
        """A relation does not tell its connection, but refuses to be combined with another's."""
        connection = given or duckdb.default_connection()
        try:
            relation.cross(connection.sql("SELECT 1"))
        except duckdb.Error:
            return cls(anchor=(name, relation))
        return cls(connection, (name, relation))

    def relation(self, text: str, tables: Mapping[str, Any]) -> Relation:
        """A query's lazy result. Any other statement runs at once."""
        relation: Relation = self._run(text, tables, fetch=False)
        return relation

    def _run(self, text: str, tables: Mapping[str, Any], *, fetch: bool) -> Any:
        """DuckDB finds `tables` among the caller's globals, so that nothing has to be registered
        in the user's connection, or removed from it once a lazy result is done with."""
        tables = {name: _in_batches(table) for name, table in tables.items()}
        if tables and self.connection and not self._finds_variables:
            return self._run_registered(self.connection, text, tables, fetch=fetch)
        start: Callable[[], Any]
        if self.anchor:
            connection, start = (
                self.connection,
                functools.partial(self.anchor[1].query, self.anchor[0], text),
            )
        else:
            connection = self.connection or cursor()
            start = functools.partial(connection.sql, text)
        run = types.FunctionType(_start.__code__, {**tables, "__builtins__": builtins})
        with explained():
            return _interruptible(lambda: run(start, fetch), None if self.is_brief else connection)

    def _run_registered(
        self, connection: Connection, text: str, tables: Mapping[str, Any], *, fetch: bool
    ) -> Any:
        """A lazy result goes on reading its tables, so those stay, under names of their own."""
        names = {handle: temporary_name() for handle in tables}
        text = re.sub(r"\bsqlenc_\w+", lambda word: names.get(word[0], word[0]), text)
        result = None
        try:
            with explained():
                for handle, table in tables.items():
                    connection.register(names[handle], table)
            result = Local(connection)._run(text, {}, fetch=fetch)
            return result
        finally:
            for name in () if isinstance(result, Relation) else names.values():
                connection.unregister(name)

    @contextmanager
    def temporary(self, name: str, text: str, tables: Mapping[str, Any]) -> Iterator[None]:
        """A query's rows as a table, which can spill to disk, for the length of the block."""
        try:
            self.relation(f"CREATE TEMPORARY TABLE {name} AS {text}", tables)
            yield
        finally:
            self.relation(f"DROP TABLE IF EXISTS {name}", {})

    def fetch(self, text: str, tables: Mapping[str, Any]) -> pa.Table:
        return self._run(text, tables, fetch=True)

    @functools.cached_property
    def _finds_variables(self) -> bool:
        """Not if the connection has been locked down."""
        settings = ("enable_external_access", "python_enable_replacements")
        both = " AND ".join(f"current_setting('{name}')" for name in settings)
        return bool(self.relation(f"SELECT {both}", {}).fetchall()[0][0])


def _start(sqlenc_start: Callable[[], Relation], sqlenc_fetch: bool) -> Any:
    """Its names are marked as ours, since DuckDB would take them for tables too."""
    return sqlenc_start().to_arrow_table() if sqlenc_fetch else sqlenc_start()


def _interruptible[T](job: Callable[[], T], connection: Connection | None) -> T:
    """DuckDB can miss Ctrl-C while it waits for its own threads, so the waiting is done here."""
    if connection is None or threading.current_thread() is not threading.main_thread():
        return job()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(job)
        try:
            return running.result()
        finally:
            while not running.done():
                connection.interrupt()
                wait([running], timeout=0.05)


def _in_batches(table: Any) -> Any:
    """DuckDB gives each thread whole batches."""
    is_long = isinstance(table, pa.Table) and len(table) > BATCH_ROWS
    return pa.Table.from_batches(table.to_batches(BATCH_ROWS)) if is_long else table


def temporary_name() -> str:
    return f"sqlenc_{uuid.uuid4().hex}"
