"""A deployment's lookup tables: loading, checking and dropping them."""

import re
import uuid
from collections.abc import Collection, Mapping
from contextlib import suppress

import pyarrow as pa

from sqlenc.backends.catalog import Listed, Place
from sqlenc.backends.database import Database
from sqlenc.errors import DatabaseError
from sqlenc.export.deploying.registry import Registry, tag_of
from sqlenc.export.deploying.script import Script
from sqlenc.sql.statements import create_statement, in_key_order, index_statements


def own_tables(place: Place) -> dict[str, Listed]:
    """The lookups and drafts of a deployment, by their names in lower case."""
    pattern = rf"sqlenc_[0-9a-f]{{12}}{tag_of(place.name)}_\w+"
    found = {own.name.lower(): own for own in place.neighbours("sqlenc_")}
    return {name: own for name, own in found.items() if re.fullmatch(pattern, name)}


def draft_beside(place: Place) -> Place:
    """Named like a lookup of no model, so that a later deploy drops it if this one is killed."""
    return place.beside(f"sqlenc_{uuid.uuid4().hex[:12]}{tag_of(place.name)}_draft")


def holds(database: Database, table: str, rows: pa.Table) -> bool:
    found = database.fetch(f"SELECT * FROM {table}")
    try:
        found = found.rename_columns(rows.column_names).cast(rows.schema)
    except pa.ArrowException, ValueError:
        return False
    return len(found) == len(rows) and bool(in_key_order(found).equals(in_key_order(rows)))


def load(script: Script, tables: Mapping[str, pa.Table]) -> None:
    """One that is there already may be in use, and is left alone if it is right."""
    database, dialect = script.database, script.database.dialect
    present = own_tables(script.place) if tables else {}
    for name, rows in tables.items():
        table = script.place.schema_dot + name
        if name in present and holds(database, table, rows):
            continue
        # The last row stands for all, unless they appear together anyway.
        rows = rows if dialect.loading.has_transactions else in_key_order(rows)
        with script.transaction():
            if name in present and script.place.deploying.binds_views:
                script.run(f"DELETE FROM {table}")
                script.fill(table, rows)
                continue
            script.run(*[f"DROP TABLE {table}"] * (name in present))
            script.run(create_statement(dialect, table, rows))
            script.fill(table, rows)
            script.run(*index_statements(dialect, table, rows))


def drop_unused(script: Script, registry: Registry, fingerprints: Collection[str]) -> None:
    """All but those of some models. One that is locked, or that a user's view needs, stays."""
    place = script.place
    twins = (n for n in registry.names if n != place.name and tag_of(n) == tag_of(place.name))
    kept = {*fingerprints, *(own.fingerprint for name in twins for own in registry.entries(name))}
    unused = {n: own for n, own in own_tables(place).items() if n.split("_")[1][:12] not in kept}
    for name in sorted(unused, key=lambda name: (unused[name].kind != "VIEW", name)):
        with suppress(DatabaseError), script.transaction():
            script.run(f"DROP {unused[name].kind} {place.schema_dot}{name}")
