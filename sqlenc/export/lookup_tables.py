"""Lookups as tables of their own, for models too large to write into SQL."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa
lazy from pyarrow import csv, parquet

from sqlenc import sql
from sqlenc.errors import PlanError, UnsupportedError, brief
from sqlenc.execution.runtime import Runtime
from sqlenc.paths import replacing
from sqlenc.sql import Expr
from sqlenc.sql.dialects import Dialect
from sqlenc.sql.relations import qualified, table_named
from sqlenc.sql.statements import (
    column_list,
    create_statement,
    in_key_order,
    index_statements,
    insert_statements,
)

SCRIPT = "load.sql"
_HEADER = "-- Lookup tables of sqlenc model"


@dataclass
class LookupTables:
    """The large lookups, as tables that are named after the model's fingerprint."""

    runtime: Runtime
    dialect: Dialect
    schema: str | None = None
    tag: str = ""
    training: bool = False

    def qualified(self, name: str) -> str:
        return qualified(self.schema, name, self.dialect)

    @cached_property
    def _large(self) -> dict[str, pa.Table]:
        return self.runtime.large_tables(self.dialect, training=self.training)

    @cached_property
    def _names(self) -> dict[str, str]:
        """Cut to the engine's limit. Those that would then be alike keep their ends."""
        most, model = self.dialect.limits.table_name_bytes, self.runtime.fitted.fingerprint
        cut = {name: f"sqlenc_{model}{self.tag}_{name}"[:most] for name in self._large}
        uses = Counter(cut.values())
        return {n: own if uses[own] == 1 else own[:-3] + n[-3:] for n, own in cut.items()}

    @property
    def located(self) -> dict[str, Expr]:
        return {name: table_named(self.qualified(self._names[name])) for name in self._large}

    def rows(self, lookups: Iterable[str] | None = None) -> dict[str, pa.Table]:
        """The tables for some lookups, by default all."""
        return {
            self._names[name]: self._large[name]
            for name in (self._large if lookups is None else lookups)
        }


def export(lookups: LookupTables, folder: Path, location: str | None) -> list[str]:
    """Write a data file for each table, and a script that makes and loads them all."""
    dialect = lookups.dialect
    if dialect.loading.needs_location and location is None:
        raise UnsupportedError(
            f"{dialect.name} reads tables from cloud storage. Say where the folder will be, with "
            "location=."
        )
    if location is not None and re.search(r"['`\\\n]|\$\{", location):
        raise PlanError(f"location={brief(location)} must hold no quote, backslash or line break.")
    if location is not None and not dialect.loading.copy:
        raise PlanError(
            f"The script for {dialect.name} holds the rows itself. Leave out location=."
        )
    if folder.exists() and not folder.is_dir():
        raise PlanError(f"{brief(str(folder))} is a file. Name a folder for the lookups.")
    if (folder / SCRIPT).exists() and not (folder / SCRIPT).read_bytes().startswith(
        _HEADER.encode()
    ):
        raise PlanError(
            f"sqlenc did not write {brief(str(folder / SCRIPT))}, which would be lost. Export to "
            "another folder."
        )
    lookups.runtime.in_warehouse(dialect, training=False)  # refuses stats held elsewhere
    tables = lookups.rows()
    folder.mkdir(parents=True, exist_ok=True)
    statements = []
    for name, rows in tables.items():
        rows = in_key_order(rows)
        file = _write_rows(folder / name, rows, dialect.loading.file_format)
        is_reachable = location is not None or dialect.loading.reads_local_files
        place = f"{(location or folder.resolve().as_posix()).rstrip('/')}/{name}/{file}"
        statements += _load(dialect, lookups.qualified(name), rows, place if is_reachable else None)
    header = f"{_HEADER} {lookups.runtime.fitted.fingerprint}, for {dialect.name}.\n"
    # A client's own commands end with their line, not with a semicolon.
    ended = (text if text.startswith("\\") else f"{text};" for text in statements)
    script = "\n\n".join([header.rstrip(), *ended]) + "\n"
    with replacing(folder / SCRIPT) as partial:
        partial.write_bytes(script.encode())
    return [lookups.qualified(name) for name in tables]


def _write_rows(folder: Path, rows: pa.Table, file_format: str) -> str:
    """A folder for each table, since some engines read whole folders."""
    folder.mkdir(exist_ok=True)
    with replacing(folder / f"rows.{file_format}") as partial:
        (csv.write_csv if file_format == "csv" else parquet.write_table)(rows, partial)
    return f"rows.{file_format}"


def _load(dialect: Dialect, table: str, rows: pa.Table, file: str | None) -> list[str]:
    create = create_statement(dialect, table, rows)
    index = index_statements(dialect, table, rows)
    if file is None or not dialect.loading.copy:
        return [create, *insert_statements(dialect, table, rows), *index]
    places = {
        "file": sql.literal(file).sql(dialect.sqlglot_name),
        "folder": sql.literal(file.rpartition("/")[0] + "/").sql(dialect.sqlglot_name),
        "path": sql.quoted(file).sql(dialect.sqlglot_name),
    }
    columns = column_list(dialect, rows.schema)
    return [
        *(
            text.format(create=create, table=table, columns=columns, **places)
            for text in dialect.loading.copy
        ),
        *index,
    ]
