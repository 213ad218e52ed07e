"""From a model and the options of `deploy` to the query that is to go live."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from sqlenc.backends.catalog import Place
from sqlenc.backends.rows import find_columns
from sqlenc.errors import PlanError, UnsupportedError, brief
from sqlenc.execution.remote_source import checked_source
from sqlenc.execution.runtime import Runtime
from sqlenc.export.deploying.registry import Recipe, tag_of
from sqlenc.export.deploying.sources import as_select, needs_late_binding, pinned
from sqlenc.export.lookup_tables import LookupTables
from sqlenc.fitting.source_checks import check_training_set
from sqlenc.options import (
    COLUMN,
    FLAG,
    REQUIRED,
    TEXT,
    Configured,
    list_of,
    one_of,
    one_or_more,
    option,
)
from sqlenc.sql.relations import parse_source

_GROWN = (
    "Name the whole training set as the source, or fit on this one. If the set has grown or been "
    "corrected, give it as history= (--history) too."
)


class DeployOptions(Configured):
    source: str = option(REQUIRED, TEXT)
    training: bool = option(False, FLAG)
    materialize: str = option("view", one_of("view", "table"))
    keep: tuple[str, ...] | None = option(None, list_of(COLUMN, least=0))
    index: tuple[tuple[str, ...], ...] | None = option(None, list_of(one_or_more(COLUMN), least=0))
    history: str | None = option(None, TEXT)

    def faults(self) -> Iterator[str]:
        if self.index and self.materialize == "view":
            yield "a view cannot have an index=. Index its source, or use materialize='table'."


def lookup_tables(runtime: Runtime, place: Place, *, training: bool) -> LookupTables:
    schema = place.schema_dot.removesuffix(".") or None
    return LookupTables(runtime, place.database.dialect, schema, tag_of(place.name), training)


def _indexes(
    place: Place, options: DeployOptions, row_id: str | None, columns: Sequence[str]
) -> list[list[str]]:
    if options.index is None:
        is_useful = options.materialize == "table" and place.deploying.indexes_row_id
        return [[name] for name in columns if is_useful and name == row_id]
    if options.index and place.deploying.index is None:
        raise UnsupportedError(f"{place.database.dialect.name} has no indexes. Leave out index=.")
    each = dict.fromkeys(options.index)
    return [[columns[at] for at in find_columns(own, columns).values()] for own in each]


def recipe_for(
    runtime: Runtime, place: Place, options: DeployOptions
) -> tuple[Recipe, dict[str, pa.Table]]:
    """The query, once the source is known to suit it, and the lookups that it reads."""
    fitted, database, dialect = runtime.fitted, place.database, place.database.dialect
    source, history, kind = options.source, options.history, options.materialize.upper()
    texts = [source, *filter(None, [history])]
    is_late = kind == "VIEW" and any(needs_late_binding(place, text) for text in texts)
    place = place.in_full() if is_late else place
    if kind == "VIEW":
        source = pinned(place, source, is_late=is_late)
        history = history and pinned(place, history, is_late=is_late)
    for text in filter(None, (source, history)):
        if place.is_read_by(as_select(place, text)):
            raise PlanError(
                f"{brief(place.table)} is read by the query, and would be lost. "
                "Choose another name."
            )
    counted = None if history == source else history
    rows = checked_source(
        fitted, database, source, training=options.training, keep=options.keep, history=counted
    )
    if options.training and counted is None:
        check_training_set(fitted, rows, remedy=None if history else _GROWN)
    # A star would change the columns whenever the source does, or break the view.
    kept = fitted.plan.without_dropped(rows.columns) if options.keep is None else options.keep
    kept = list(dict.fromkeys(rows.names[name] for name in kept))
    tables = lookup_tables(runtime, place, training=options.training)
    statement = runtime.sql(
        rows.given,
        dialect,
        training=options.training,
        keep=kept,
        history=None if counted is None else parse_source(counted, dialect),
        reads_all_rows=kind == "TABLE",
        located=tables.located,
        names=rows.names,
        fields=rows.fields,
    )
    if kind == "VIEW":
        dialect.check_fits_view(statement.text)
    features = (dialect.column_name(name).name for name in fitted.feature_names)
    columns, needed = [*kept, *features], tables.rows(statement.lookups)
    row_id = next((n for n in kept if n.lower() == str(fitted.plan.row_id).lower()), None)
    indexes = _indexes(place, options, fitted.plan.row_id and row_id, columns)
    return Recipe(
        kind,
        statement.text,
        columns,
        list(needed),
        indexes,
        source,
        history,
        options.training,
        is_late,
    ), needed
