"""What a deploy asks of an engine's catalog, and the statements that it uses."""

from collections.abc import Sequence
from dataclasses import dataclass

GRANTS = """SELECT 'grant', NULL,
  'GRANT ' || privilege_type || ' ON ' || {target} || ' TO "' || grantee || '"'
FROM {database_dot}information_schema.table_privileges
WHERE table_schema = {schema} AND table_name = {name}"""


@dataclass(frozen=True, kw_only=True)
class CatalogQueries:
    """`{database}`, `{schema}` and `{name}` are text, and `{table}` is the whole name as text.

    `{database_dot}` and `{schema_dot}` are the start of the name as the user wrote it, or nothing.
    """

    current_schema: str = "SELECT CURRENT_SCHEMA()"
    tables: str | None
    """The table_schema, table_name, table_type and comment of each table and view.

    None for Spark, which has commands for that.
    """
    dependents: str | None = (
        "SELECT table_name, view_definition FROM {database_dot}information_schema.views "
        "WHERE LOWER(view_definition) LIKE {mention}"
    )
    """The name and text of each view that may read it. Without a text, one that does."""
    home: str | None = None
    """The session's database, and whether this name is in another, where its views would look."""
    bound_columns: str | None = None
    """The number of its columns that an ordinary view can be tied to, where that may be none.
    `{qualifier}` is the schema if the user has written one."""
    referrers: str | None = None
    """The tables that have a foreign key to it."""
    attached: str | None = None
    """Its grants, indexes and so on: what each is, its column if it has one, and the statement
    that gives it to the table `{target}`, or NULL if there is none."""
    snapshots: str | None = None
    """Those of other sessions, where they would find a newer table empty."""


@dataclass(frozen=True, kw_only=True)
class Deploying:
    """Each view and table gets a `{mark}` in its comment, by which it is known as sqlenc's."""

    catalog: CatalogQueries
    create_view: str = "CREATE VIEW {table} AS\n{select}"
    create_table: str = "CREATE TABLE {table} AS\n{select}"
    mark_view: str | None = None
    mark_table: str | None = None
    """Where CREATE takes no comment. `{comment}` has the mark, and what the user has added."""
    replaces: Sequence[str] = ()
    """The kinds of object that CREATE OR REPLACE changes in one step."""
    keeping_grants: str = ""
    """What must follow the name there."""
    renames_together: bool = False
    """Whether one RENAME TABLE can move two objects."""
    binds_views: bool = False
    """Whether views and grants are tied to an object, and not just to its name."""
    views_grow: bool = True
    """Whether such a view can gain columns as it is replaced."""
    late_binding: str = ""
    """What must end a view that cannot be tied to its tables."""
    resolves_beside_view: bool = False
    """Whether a view looks for its tables in its own schema, and not in the session's."""
    needs_schemas: bool = False
    """Whether a view must name the schema of each table."""
    index: str | None = None
    """Makes the `{index}` on some `{keys}` of a feature table."""
    index_prefix: tuple[int, str] | None = None
    """The driver's code for a type of which only the start can be indexed, and how to say so."""
    indexes_row_id: bool = False
    """Whether finding a row takes an index."""
    begin: Sequence[str] = ()
    """Starts a transaction that may wait `{milliseconds}` for a lock, and shuts out other deploys
    that have the same `{number}`."""
    lock_setting: tuple[str, str, float] | None = None
    """Or the session's limit on that wait: a query, a statement, and the unit in seconds."""
