"""Makes sure that a view reads the very tables that were checked."""

from collections.abc import Iterator

from sqlenc.backends.catalog import Place
from sqlenc.errors import PlanError, brief
from sqlenc.sql.dialects import DUCKDB
from sqlenc.sql.relations import parse_source, tables_read


def as_select(place: Place, source: str) -> str:
    return "SELECT * FROM " * parse_source(source, place.database.dialect).is_name + source


def _tables(place: Place, source: str) -> Iterator[tuple[int, int, Place]]:
    """Where each table's name starts in the source, last first, and how many parts it has."""
    dialect, select = place.database.dialect, as_select(place, source)
    if (tables := tables_read(select, dialect)) is None:
        raise PlanError(
            f"Cannot tell which tables {brief(source)} reads. Make a view of it, and name that."
        )
    for table in sorted(tables, key=lambda table: -table.parts[0].meta["start"]):
        name = ".".join(part.sql(dialect.sqlglot_name) for part in table.parts)
        start = table.parts[0].meta["start"] - len(select) + len(source)
        yield start, len(table.parts), Place(place.database, name)


def needs_late_binding(place: Place, source: str) -> bool:
    return bool(place.deploying.late_binding) and not all(
        table.can_be_bound() for *_, table in _tables(place, source)
    )


def pinned(place: Place, source: str, *, is_late: bool) -> str:
    """A name or a SELECT that means in a view at `place` what it means in this session."""
    deploying, database = place.deploying, place.database
    looks_beside = deploying.resolves_beside_view and place.schema_dot
    if not (is_late or deploying.needs_schemas or looks_beside):
        return source
    home = place.other_home()
    for at, parts, table in _tables(place, source):
        start = f"{home}." if home and parts < 3 else ""
        start += table.in_full().schema_dot if parts == 1 else ""
        # On DuckDB a name may also be a file's, or start with its database.
        if database.dialect is not DUCKDB or Place(database, start + table.table).find():
            source = source[:at] + start + source[at:]
    return source
