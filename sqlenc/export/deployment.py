"""Makes a view or a feature table inside a database."""

from __future__ import annotations

import hashlib
import math
import re
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

import pyarrow as pa

from sqlenc.backends.database import Database
from sqlenc.backends.remote import open_remote
from sqlenc.errors import DatabaseError, UnsupportedError, brief
from sqlenc.execution.runtime import Runtime
from sqlenc.export.lookup_tables import LookupTables
from sqlenc.fitting.source_checks import check_source
from sqlenc.sql.relations import split_table_name
from sqlenc.sql.statements import create_statement, key_columns

REGISTRY = "sqlenc_deployments"


@dataclass(frozen=True)
class _Record:
    """A row of the registry. Rows are only ever added, which every engine can do."""

    object_name: str
    version: int
    kind: str
    shape: str
    """A digest of the columns, so that another table of the same name is not taken for ours."""
    fingerprint: str
    lookups: str


_RECORD_SCHEMA = pa.schema(
    [(name, pa.int64() if name == "version" else pa.string()) for name in _Record.__annotations__]
)


def _digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).lower().encode()).hexdigest()[:16]


class Deployment:
    def __init__(self, runtime: Runtime, database: Database, name: str, kind: str) -> None:
        if database.dialect.loading.swap is None:
            raise UnsupportedError(
                f"deploy cannot make tables on {database.dialect.name}. Use export_lookups and sql."
            )
        self._runtime, self._database, self._kind = runtime, database, kind.upper()
        schema, self._written, self._plain = split_table_name(name, database.dialect)
        self._lookups = LookupTables(
            runtime, database.dialect, schema, tag=_digest(self._plain)[:4]
        )
        self._name = self._lookups.qualified(self._written)

    def run(self, source: str, *, training: bool) -> None:
        fitted, database = self._runtime.fitted, self._database
        rows = open_remote(
            database, source, fitted.plan.training_columns if training else fitted.plan.key_columns
        )
        check_source(fitted, rows, training=training)
        kept = fitted.plan.without_dropped(rows.columns)
        tables = replace(self._lookups, training=training)
        statement = self._runtime.sql(
            rows.given,
            database.dialect,
            training=training,
            keep=None if kept == rows.columns else kept,
            reads_all_rows=self._kind == "TABLE",
            located=tables.located,
            names=rows.names,
            fields=rows.fields,
        )
        select, needed = statement.text, tables.rows(statement.lookups)
        if self._kind == "VIEW" and len(select.encode()) > (
            most := database.dialect.limits.view_bytes or math.inf
        ):
            raise UnsupportedError(
                f"A view on {database.dialect.name} holds {most:,} bytes of SQL, and this one "
                "needs more. Use materialize='table'."
            )
        earlier = self._records()
        replaced = self._replaced(earlier)
        shape = _digest(*kept, *(name for names in fitted.names.values() for name in names))
        version = max((record.version for record in earlier), default=0) + 1
        lookups = " ".join(needed)
        self._record(_Record(self._plain, version, self._kind, shape, fitted.fingerprint, lookups))
        for name, table in needed.items():
            self._load(self._lookups.qualified(name), table)
        self._publish(select, replaced, same_shape=replaced is not None and replaced.shape == shape)
        self._drop_unused(needed, earlier, replaced)

    def _records(self) -> list[_Record]:
        found = self._database.probe(
            f"SELECT {', '.join(_RECORD_SCHEMA.names)} FROM {self._lookups.qualified(REGISTRY)}"
        )
        records = [] if found is None else [_Record(*row.values()) for row in found.to_pylist()]
        return sorted((r for r in records if r.object_name == self._plain), key=lambda r: r.version)

    def _record(self, record: _Record) -> None:
        database, registry = self._database, self._lookups.qualified(REGISTRY)
        is_new = database.probe(f"SELECT * FROM {registry} WHERE 1 = 0") is None
        with database.transaction():
            if is_new:
                database.execute(create_statement(database.dialect, registry, _RECORD_SCHEMA))
            database.fill(registry, pa.Table.from_pylist([asdict(record)], _RECORD_SCHEMA))

    def _replaced(self, earlier: list[_Record]) -> _Record | None:
        found = self._database.probe(f"SELECT * FROM {self._name} WHERE 1 = 0")
        if found is None:
            return None
        ours = [record for record in earlier if record.shape == _digest(*found.column_names)]
        if not ours:
            raise DatabaseError(
                f"{brief(self._name)} exists, and sqlenc did not make it in this form. Choose "
                "another name, or drop it yourself."
            )
        return ours[-1]

    def _load(self, name: str, rows: pa.Table) -> None:
        """A whole table from an earlier deploy may be in use, and stays as it is."""
        database = self._database
        found = database.probe(f"SELECT COUNT(*) FROM {name}")
        if found is not None and int(found[0][0].as_py()) == rows.num_rows:
            return
        with database.transaction():
            database.execute(
                f"DROP TABLE IF EXISTS {name}",
                create_statement(database.dialect, name, rows.schema),
            )
            database.fill(name, rows)
            # A feature table reads its lookups once, and gains nothing from an index.
            database.index(name, key_columns(rows) if self._kind == "VIEW" else [])

    def _create(self, name: str, select: str, *, in_place: bool = False) -> str:
        loading = self._database.dialect.loading
        if self._kind == "VIEW":
            template = loading.replace_view if in_place else "CREATE VIEW {table} AS\n{select}"
        else:
            template = loading.create_as.replace(
                "CREATE", "CREATE OR REPLACE" if in_place else "CREATE", 1
            )
        return template.format(table=name, select=select)

    def _publish(self, select: str, replaced: _Record | None, *, same_shape: bool) -> None:
        database, loading = self._database, self._database.dialect.loading
        keeps_kind = replaced is not None and replaced.kind == self._kind
        # In place, a view keeps its grants and whatever has been built on it.
        in_place = (
            keeps_kind
            and self._kind in loading.replaces
            and (same_shape or loading.swap != "transaction")
        )
        with database.transaction():
            if replaced is None or in_place:
                database.execute(self._create(self._name, select, in_place=in_place))
            else:
                self._swap(select, replaced)
            database.fetch(
                f"SELECT * FROM {self._name} WHERE 1 = 0"
            )  # SQLite checks a view only now

    def _swap(self, select: str, replaced: _Record) -> None:
        """Readers keep the old version while the new one is built."""
        database, loading = self._database, self._database.dialect.loading
        new, old = (
            self._lookups.qualified(f"sqlenc_{age}_{uuid.uuid4().hex[:12]}")
            for age in ("new", "old")
        )
        database.execute(self._create(new, select))
        drop = f"DROP {replaced.kind} {self._name}"
        if loading.swap == "rename":
            database.execute(
                f"RENAME TABLE {self._name} TO {old}, {new} TO {self._name}",
                f"DROP {replaced.kind} {old}",
            )
        elif self._kind == "VIEW":  # not every engine can rename one
            database.execute(f"DROP VIEW {new}", drop, self._create(self._name, select))
        else:
            database.execute(
                drop, loading.rename.format(table=new, name=self._written, qualified=self._name)
            )

    def _drop_unused(
        self, needed: Iterable[str], earlier: list[_Record], replaced: _Record | None
    ) -> None:
        """The last version's lookups stay, for queries that started before the swap."""
        used = {*needed, *(replaced.lookups.split() if replaced else ())}
        known = {name for record in earlier for name in record.lookups.split()}
        for name in sorted(name for name in known - used if re.fullmatch(r"sqlenc_\w+", name)):
            with (
                suppress(DatabaseError),
                self._database.transaction(),
            ):  # someone's view may need it
                self._database.execute(f"DROP TABLE IF EXISTS {self._lookups.qualified(name)}")
