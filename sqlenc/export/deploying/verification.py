"""Checks a deployed view or table itself against the model that it claims to come from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pyarrow as pa
from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.catalog import Place
from sqlenc.backends.remote import RemoteRows, open_remote
from sqlenc.backends.rows import find_columns, folded
from sqlenc.errors import DatabaseError, DataError, PlanError, brief, listing
from sqlenc.execution.runtime import Runtime
from sqlenc.export.deploying import lookups
from sqlenc.export.deploying.recipes import lookup_tables
from sqlenc.export.deploying.registry import Recipe, Registry, mark_on
from sqlenc.parity import stored_rows
from sqlenc.parity.self_check import TOLERANCE
from sqlenc.parity.verification import Difference, Verification, against_duckdb, are_close
from sqlenc.sql.relations import parse_source, table_named


@dataclass(frozen=True)
class _Stored:
    runtime: Runtime
    place: Place
    recipe: Recipe | None
    """None if something else made it, such as dbt."""
    training: bool

    def changed_lookups(self) -> Iterator[str]:
        if self.recipe is None:
            return
        tables = lookup_tables(self.runtime, self.place, training=self.training).rows()
        present, database = lookups.own_tables(self.place), self.place.database
        for name in self.recipe.lookups:
            table = self.place.schema_dot + name
            if name not in present or not lookups.holds(database, table, tables[name]):
                yield f"The lookup {table} is missing, or does not hold the model's rows."

    @property
    def _history(self) -> str | None:
        recipe = self.recipe
        return recipe.history if recipe and recipe.history != recipe.source else None

    def rows(self, columns: list[str]) -> RemoteRows:
        """Its features, beside the columns that they are made from."""
        fitted, database, recipe = self.runtime.fitted, self.place.database, self.recipe
        wanted = fitted.columns_to_encode(self.training, self._history is not None, False)
        held, row_id = set(map(folded, columns)), fitted.plan.row_id
        has_id = row_id is not None and folded(row_id) in held
        wanted = list(dict.fromkeys([*[str(row_id)] * has_id, *wanted]))
        absent, source = [name for name in wanted if folded(name) not in held], None
        if absent:
            if not (recipe and has_id):
                raise PlanError(
                    f"{brief(self.place.table)} lacks {listing(absent)}, so its features cannot "
                    "be checked. Deploy it with those columns or the row id in keep=."
                )
            given = open_remote(database, recipe.source, absent)
            source, columns = given.given.relation, [*columns, *given.actual.values()]
        names = {n: sql.quoted(columns[at]) for n, at in find_columns(wanted, columns).items()}
        table = table_named(self.place.table)
        select = stored_rows.with_inputs(fitted, database.dialect, table, names, source, absent)
        return open_remote(database, database.dialect.render(select), wanted)

    def _first(self, query: str, count: int, where: sql.Expr | None = None) -> pa.Table:
        select = sql.select(
            [exp.Star()], sql.named(sql.verbatim(query), "q"), where=where, limit=count
        )
        return self.place.database.fetch(self.place.database.dialect.render(select))

    def against_duckdb(self, rows: RemoteRows, count: int) -> Verification:
        found = self._first(rows.database.dialect.render(rows.given.relation), count)
        return against_duckdb(self.runtime, rows, found, list(rows.fields), training=False)

    def against_engine(self, rows: RemoteRows, count: int) -> list[Difference]:
        """The engine encodes all rows again, and returns only those that differ."""
        fitted, dialect = self.runtime.fitted, rows.database.dialect
        inputs, stored = list(rows.fields), stored_rows.stored_names(fitted)
        tables = lookup_tables(self.runtime, self.place, training=self.training)
        again = self.runtime.sql(
            rows.given,
            dialect,
            training=self.training,
            keep=[*inputs, *stored.values()],
            history=parse_source(self._history, dialect) if self._history else None,
            reads_all_rows=True,
            located=tables.located if self.recipe else None,
            names=rows.actual,
            fields=rows.fields,
        )
        wrong = stored_rows.any_differs(fitted, dialect, training=self.training)
        differences = []
        for row in self._first(again.text, count, wrong).to_pylist():
            values = list(row.values())
            given, features = dict(zip(inputs, values, strict=False)), values[len(inputs) :]
            for name, actual, expected in zip(
                stored, features, features[len(stored) :], strict=False
            ):
                if not are_close(actual, expected, TOLERANCE):
                    differences.append(Difference(given, name, expected, actual))
        return differences


def verify_stored(
    runtime: Runtime, place: Place, training: bool | None, count: int
) -> Verification:
    return replace(_findings(runtime, place, training, count), name=place.table)


def _findings(runtime: Runtime, place: Place, training: bool | None, count: int) -> Verification:
    fitted, database, found = runtime.fitted, place.database, place.find()
    if found is None:
        raise DatabaseError(f"There is no view or table {brief(place.table)}. Deploy it first.")
    mark, result = mark_on(found), Verification(database.dialect.name, 0, [])
    if mark and mark.fingerprint != fitted.fingerprint:
        problem = f"{place.table} is of model {mark.fingerprint}, and this is {fitted.fingerprint}."
        return replace(result, problems=[problem])
    registry = Registry(place)
    live = registry.live(place.name, mark)
    recipe = registry.recipe(live) if live else None
    is_training = recipe.training if recipe and training is None else runtime.is_training(training)
    if recipe and recipe.training != is_training:
        held = "training" if recipe.training else "serving"
        return replace(result, problems=[f"{place.table} holds {held} features."])
    stored = _Stored(runtime, place, recipe, is_training)
    if problems := list(stored.changed_lookups()):
        return replace(result, problems=problems)
    columns = [name for name, *_ in database.shape(place.nothing)]
    held_names = set(map(folded, columns))
    if absent := [name for name in stored_rows.stored_names(fitted) if name not in held_names]:
        return replace(result, problems=[f"{place.table} lacks the features {listing(absent)}."])
    rows = stored.rows(columns)
    if rows.is_empty:
        raise DataError(f"{brief(place.table)} has no rows to compare.")
    is_local = not (is_training or fitted.in_warehouse)
    if is_local:
        result = stored.against_duckdb(rows, count)
    if result.ok and (not is_local or (recipe and found.kind == "TABLE")):
        result = replace(result, rows=rows.count(), differences=stored.against_engine(rows, count))
    return result
