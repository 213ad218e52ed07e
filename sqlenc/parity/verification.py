"""Runs a model's SQL on another engine and compares the result with DuckDB's."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sqlenc import sql
from sqlenc.backends.database import Database
from sqlenc.backends.inputs import open_input
from sqlenc.backends.remote import RemoteRows, open_remote
from sqlenc.backends.rows import folded
from sqlenc.columns.canonical.spelling import Spelling
from sqlenc.columns.source import Source
from sqlenc.errors import DataError, brief
from sqlenc.execution.runtime import Runtime
from sqlenc.execution.transform import Call, Transformer
from sqlenc.fitting.source_checks import check_values
from sqlenc.parity.self_check import NEAR_ZERO, check_sql, levels_met, tolerances
from sqlenc.sql.relations import GivenSource
from sqlenc.state.fitted import Fitted

_MOST_SHOWN = 10


@dataclass(frozen=True)
class Difference:
    """One feature of one row on which an engine gave `actual`, and DuckDB `expected`.

    >>> print(se.Difference({"shop": "a"}, "shop_count", expected=2, actual=3))
    shop_count is 3, and should be 2, for shop='a'
    """

    row: Mapping[str, Any]
    """The row's input values."""
    feature: str
    expected: float | None
    actual: float | None

    def __str__(self) -> str:
        row = ", ".join(f"{name}={brief(value)}" for name, value in self.row.items())
        return f"{self.feature} is {self.actual!r}, and should be {self.expected!r}, for {row}"


@dataclass(frozen=True)
class Verification:
    """What `Model.verify` found in the `rows` that it compared. It is true if nothing differs.

    >>> model.verify(duckdb.connect()).differences
    []
    """

    dialect: str
    rows: int
    differences: Sequence[Difference]
    problems: Sequence[str] = ()
    """What else is wrong with a deployment, such as a lookup that has been changed."""
    name: str | None = None
    """The view or table that was read, if any."""

    @property
    def ok(self) -> bool:
        return not (self.differences or self.problems)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        if self.ok and self.name:
            return f"{self.name} has this model's features in all {self.rows:,} rows compared."
        if self.ok:
            return f"{self.dialect} gives DuckDB's features on all {self.rows:,} rows compared."
        lines = list(self.problems)
        if self.differences:
            lines.append(
                f"{self.name or self.dialect} differs in {len(self.differences):,} values of "
                f"{self.rows:,} rows:"
            )
        return "\n".join([*lines, *(f"  {own}" for own in self.differences[:_MOST_SHOWN])])

    __repr__ = __str__


def _on_made_up_rows(runtime: Runtime, database: Database, *, training: bool) -> Verification:
    check, rows = check_sql(runtime, database.dialect, training=training)
    found = sorted(
        (tuple(row.values()) for row in database.fetch(check.text).to_pylist()),
        key=lambda row: row[:2],
    )
    differences = [
        Difference({name: values[at] for name, values in rows.items()}, *rest)
        for at, *rest in found
    ]
    return Verification(database.dialect.name, len(next(iter(rows.values()))), differences)


def _sample(rows: RemoteRows, row_id: str | None, count: int) -> GivenSource:
    """The query reads its source several times, so the sample must be the same each time."""
    dialect = rows.database.dialect
    source = Source(rows.given.relation, dialect, rows.actual, rows.fields)
    names = [name for name, field in rows.fields.items() if field.family != "list"]
    order: list[sql.Expr] = [
        source.exact(source.dialect.apply(source.dialect.text, source.column(name)))
        if rows.fields[name].family == "text"
        else source.column(name)
        for name in ([row_id] if row_id in rows.fields else names)
    ]
    items = [
        sql.alias(source.column(name), sql.quoted(actual)) for name, actual in rows.actual.items()
    ]
    text = dialect.render(sql.select(items, source.table, order=order, limit=count))
    return GivenSource(sql.verbatim(text), rows.given.names)


def _as_typed(values: pa.Table, rows: RemoteRows, fitted: Fitted) -> pa.Table:
    """Fetched values, with what their columns' types said and Python's values do not."""
    for at, name in enumerate(values.column_names):
        column, field = values[at], rows.fields[name]
        spelling = fitted.layout.types.spellings.get(name, Spelling())
        if field.is_single:
            column = column.cast(pa.float32())
        elif field.type == "CHAR" and not spelling.is_printed:
            column = pc.utf8_rtrim(column.cast(pa.string()), " ")
        elif spelling.time and rows.database.dialect.is_dynamic and field.family == "text":
            with suppress(pa.ArrowException):  # the engine stores its times as ISO text
                column = column.cast(pa.timestamp("us"))
        values = values.set_column(at, name, column)
    return values


def _on_source(
    runtime: Runtime, database: Database, source: str, *, training: bool, count: int
) -> Verification:
    fitted = runtime.fitted
    fitted.require_stats("verify")
    wanted = fitted.plan.training_columns if training else fitted.plan.key_columns
    rows = open_remote(database, source, wanted)
    check_values(fitted, rows)
    sample = _sample(rows, fitted.plan.row_id, count)
    values = database.fetch(database.dialect.render(sample.relation)).rename_columns(wanted)
    local = open_input(_as_typed(values, rows, fitted), wanted)
    query = local.query()
    met = levels_met(fitted.layout, query, local.source(query), local.fetch)
    found = database.fetch(
        runtime.sql(
            sample,
            database.dialect,
            training=training,
            keep=wanted,
            names=rows.actual,
            fields=rows.fields,
            met=met,
        ).text
    )
    if not found.num_rows:
        raise DataError(
            f"{brief(source)} has no rows to compare. Leave out source= to use made-up rows."
        )
    return against_duckdb(runtime, rows, found, wanted, training=training)


def are_close(actual: Any, expected: Any, tolerance: float) -> NDArray[np.bool_]:
    """For numbers or arrays of them. NULL equals NULL."""
    actual, expected = (np.asarray(values, float) for values in (actual, expected))
    close = np.isclose(actual, expected, tolerance, NEAR_ZERO * bool(tolerance), equal_nan=True)
    return np.asarray(close, bool)


def against_duckdb(
    runtime: Runtime, rows: RemoteRows, found: pa.Table, wanted: Sequence[str], *, training: bool
) -> Verification:
    """`found` has the `wanted` columns of some of the rows, and then their features."""
    fitted, database = runtime.fitted, rows.database
    given = _as_typed(pa.table(found.columns[: len(wanted)], names=wanted), rows, fitted)
    expected = Transformer(runtime).transform(
        Call(given, training, [], given if training else None, "wide", None, checks=())
    )
    differences: list[tuple[Any, ...]] = []
    for column, (name, tolerance) in zip(
        found.columns[len(wanted) :], tolerances(fitted, training).items(), strict=True
    ):
        got, want = (values.cast(pa.float64()) for values in (column, expected[name]))
        wrong = np.flatnonzero(~are_close(got, want, tolerance))
        differences += [(at, name, expected[name][at].as_py(), column[at].as_py()) for at in wrong]
    inputs = given.to_pylist()
    return Verification(
        database.dialect.name,
        len(given),
        [Difference(inputs[at], *rest) for at, *rest in sorted(differences, key=lambda d: d[0])],
    )


def verify(
    runtime: Runtime, database: Database, source: str | None, training: bool | None, count: int
) -> Verification:
    fitted = runtime.fitted
    modes = [runtime.is_training(training)] if training is not None else [False]
    if (
        training is None
        and fitted.schemes
        and (source is None or _can_train(fitted, database, source))
    ):
        modes.append(True)
    results = [
        _on_made_up_rows(runtime, database, training=mode)
        if source is None
        else _on_source(runtime, database, source, training=mode, count=count)
        for mode in modes
    ]
    differences = [difference for result in results for difference in result.differences]
    return Verification(database.dialect.name, sum(result.rows for result in results), differences)


def _can_train(fitted: Fitted, database: Database, source: str) -> bool:
    """A table of new rows has no target, and is compared for serving alone."""
    columns = set(map(folded, open_remote(database, source, []).columns))
    return fitted.plan.trains_in_sql and columns >= set(map(folded, fitted.plan.training_columns))
