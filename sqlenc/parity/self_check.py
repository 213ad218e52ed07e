"""Does another engine give DuckDB's features? One query asks, on made-up rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.memory import evaluate
from sqlenc.columns.keys import Words
from sqlenc.columns.source import ALIAS, Source
from sqlenc.columns.types import ColumnType
from sqlenc.compiler.context import Request, Training
from sqlenc.compiler.shipping import ShippedQuery
from sqlenc.execution.runtime import Runtime, Statement
from sqlenc.parity.sample_rows import MOST_LEVELS, sample_rows
from sqlenc.sql import Expr
from sqlenc.sql.dialects import DUCKDB, Dialect
from sqlenc.sql.query import Query
from sqlenc.sql.statements import sql_type
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import Layout, NumericGroup
from sqlenc.stats.bounds import Bounds, Sizes

ROW = "sample_row"
TOLERANCE = 1e-9
NEAR_ZERO = 1e-11


class _SampleSource(Source):
    """Literal rows, whose columns get the types that a real table's would have."""

    def __init__(self, query: Query, rows: Mapping[str, Sequence[Any]]) -> None:
        self._aliases = {name: f"input_{at}" for at, name in enumerate(rows)}
        self.count = len(next(iter(rows.values())))
        arrays = (pa.array(values) for values in rows.values())
        columns = [
            array.cast(pa.string()) if pa.types.is_null(array.type) else array for array in arrays
        ]
        table = pa.table([range(self.count), *columns], names=[ROW, *self._aliases.values()])
        name = query.add_inline("sample_rows", table, "Made-up rows")
        if real := query.dialect.any_table:
            first = sql.named(sql.select({"one": 1}, real, limit=1), "v")
            one_row = sql.named(sql.select({"n": sql.count()}, first), "one_row")
            select = sql.select([sql.star(name)], name, [sql.cross_join(one_row)])
            name = query.add("sent_rows", select, "Reading a table takes them to the compute nodes")
        super().__init__(sql.table(name), query.dialect)

    def column(self, name: str) -> Expr:
        return sql.column(self._aliases[name], ALIAS)

    def position(self) -> Expr:
        return sql.column(ROW, ALIAS)

    def list_text(self, name: str, items: Expr) -> Expr:
        return items

    def read(self, name: str, kind: ColumnType) -> Expr:
        if kind is ColumnType.TIMESTAMP:
            time = self.dialect.apply(self.dialect.timestamp, self.column(name))
            return self.dialect.apply(self.dialect.microseconds, time)
        return super().read(name, kind)


def _features(
    runtime: Runtime, query: Query, rows: Mapping[str, Sequence[Any]], training: bool
) -> exp.Select:
    source, bounds = _SampleSource(query, rows), runtime.fitted.row_summary.bounds
    sizes, is_shipped = bounds.target | Sizes(0.25, 4), isinstance(query, ShippedQuery)
    others = frozendict({name: own | Sizes(0.001, 1e7) for name, own in bounds.others.items()})
    request = Request(
        source,
        Training(Bounds(source.count, sizes, Sizes(0.25, 4), bounds.whole_weights, others))
        if training
        else None,
        position=True,
        reads_all_rows=training or not is_shipped,
        for_reading=is_shipped,
        tolerant=True,
    )
    return runtime.compile(query, request)


def levels_met(
    layout: Layout, query: Query, source: Source, fetch: Callable[[Query, Expr], pa.Table]
) -> dict[str, pa.Array]:
    """The values of each key's parts in a few rows."""
    parts = [part for group in layout.groups for part in group.parts if not isinstance(part, Words)]
    values = layout.levels(parts, layout.reader(source))
    found = fetch(query, sql.select({"one": 1, **values}, source.table))
    return {name: found[name].combine_chunks() for name in values}


def tolerances(fitted: Fitted, training: bool) -> dict[str, float]:
    """Doubles that the SQL holds must match bit for bit, and those that it computes closely."""
    if fitted.learner is not None:
        return dict.fromkeys(fitted.feature_names, TOLERANCE)

    computed = {
        group
        for group in fitted.layout.statistics
        if not group.has_one_table
        or group.groupings[0] in fitted.in_warehouse
        or (training and fitted.plan.scheme_for(group.encoder))
    }
    return {
        name: TOLERANCE * (group in computed or isinstance(group, NumericGroup))
        for group, names in fitted.names.items()
        for name in names
    }


def differs(actual: Expr, expected: Expr, tolerance: float) -> Expr:
    allowed = exp.Abs(this=expected) * sql.literal(tolerance) + sql.literal(NEAR_ZERO)
    close = exp.Abs(this=actual - expected) <= allowed if tolerance else sql.equal(actual, expected)
    agrees = sql.any_of([close, sql.all_of([sql.is_null(actual), sql.is_null(expected)])])
    return sql.equal(sql.indicator(agrees), 0)


def _differences(
    query: Query, computed: str, expected: str, count: int, allowed: Mapping[str, float]
) -> exp.Select:
    """A row for each feature of each sample row that differs."""
    places = query.add_range("feature_numbers", range(len(allowed)))
    place = sql.column("place", places)

    def chosen(values: Sequence[sql.Operand]) -> Expr:
        return sql.case(*((sql.equal(place, at), value) for at, value in enumerate(values)))

    items = {
        ROW: sql.column(ROW, expected),
        "feature": chosen(list(allowed)),
        "expected": chosen([sql.column(f"feature_{at}", expected) for at in range(len(allowed))]),
        "actual": chosen(
            [sql.double(sql.column(query.dialect.column_name(name), computed)) for name in allowed]
        ),
        "tolerant": chosen([int(tolerance > 0) for tolerance in allowed.values()]),
        "cell_count": sql.over(sql.count()),
    }
    same_row = sql.equal(sql.column(ROW, expected), sql.column(ROW, computed))
    cells = query.add(
        "compared",
        sql.select(items, expected, [sql.left_join(computed, [same_row]), sql.cross_join(places)]),
        "Both, with a row for each feature",
    )
    wanted, actual, tolerant, cell_count = sql.columns(
        ["expected", "actual", "tolerant", "cell_count"], cells
    ).values()
    wrong = [
        sql.all_of([sql.equal(tolerant, flag), differs(actual, wanted, TOLERANCE * flag)])
        for flag in (0, 1)
    ]
    shown = sql.columns([ROW, "feature", "expected", "actual"], cells)
    return sql.select(
        shown, cells, where=sql.any_of([*wrong, cell_count.neq(count * len(allowed))])
    )


def feature_types(runtime: Runtime, *, training: bool) -> dict[str, str]:
    """INT, BIGINT or DOUBLE, as DuckDB has them."""
    if runtime.fitted.in_warehouse:  # the types do not depend on the levels
        runtime = Runtime(replace(runtime.fitted, in_warehouse={}))
    query, rows = Query(DUCKDB), sample_rows(runtime.fitted, training=training, levels=2)
    found = evaluate(query, _features(runtime, query, rows, training).limit(0, copy=False))
    return {field.name: sql_type(field.type) for field in found.schema if field.name != ROW}


def check_sql(
    runtime: Runtime,
    dialect: Dialect,
    *,
    training: bool,
    located: Mapping[str, Expr] | None = None,
    levels: int = MOST_LEVELS,
) -> tuple[Statement, dict[str, list[Any]]]:
    """A query that returns no rows if the engine agrees with DuckDB, and its sample rows."""
    fitted = runtime.fitted
    fitted.require_stats("A check")
    rows = sample_rows(fitted, training=training, levels=levels)
    local = Query(DUCKDB)
    found = evaluate(local, _features(runtime, local, rows, training)).sort_by(ROW)
    names = [ROW, *(f"feature_{at}" for at in range(fitted.width))]
    answers = pa.table(
        [found[0], *(column.cast(pa.float64()) for column in found.columns[1:])], names=names
    )

    local = Query(DUCKDB)
    met = levels_met(fitted.layout, local, _SampleSource(local, rows), evaluate)
    query = ShippedQuery(dialect, fitted.layout, located=located, met=met)
    computed = query.add(
        "computed",
        _features(runtime, query, rows, training),
        "The features on this engine",
        materialized=True,
    )
    select = _differences(
        query,
        computed,
        query.add_inline("answers", answers, "The features from DuckDB"),
        len(answers),
        tolerances(fitted, training),
    )
    header = (
        f"-- Self-check of sqlenc model {fitted.fingerprint} on {dialect.name}, for "
        f"{'training' if training else 'serving'}.\n"
        "-- No rows: this engine computes the same features as DuckDB. Otherwise each row is a "
        "difference.\n"
    )
    return Statement(query.render(select, header), list(query.read)), rows
