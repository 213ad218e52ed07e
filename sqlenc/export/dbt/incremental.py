"""Which rows an incremental model encodes in a run."""

from dataclasses import dataclass

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.source import ALIAS, Source
from sqlenc.columns.times import check_unit, span
from sqlenc.columns.types import LIST_SEPARATOR, ColumnType
from sqlenc.errors import PlanError, brief
from sqlenc.export.dbt import jinja
from sqlenc.export.dbt.options import DbtOptions
from sqlenc.sql import Expr
from sqlenc.sql.dialects import Dialect
from sqlenc.state.fitted import Fitted

_DONE = "done"
MERGING = {
    "athena": "incremental_strategy='merge', table_type='iceberg'",
    "trino": "incremental_strategy='delete+insert'",
    "databricks": "tblproperties={'delta.columnMapping.mode': 'name'}",
}
"""What an adapter needs to replace a row instead of appending it, or to drop a column."""


@dataclass(frozen=True)
class Increment:
    fitted: Fitted
    options: DbtOptions

    def __post_init__(self) -> None:
        plan, options = self.fitted.plan, self.options
        if plan.row_id is None:
            raise PlanError(
                "An incremental model must tell which rows it has. Give the plan a row_id=."
            )
        if options.lookback is not None and not (options.updated_at or plan.time_columns):
            raise PlanError("lookback= needs a time to look back from. Name it with updated_at=.")
        for name in filter(None, [plan.row_id, self._time]):
            if not plan.without_dropped([name]):
                raise PlanError(f"An incremental model needs {brief(name)}. Take it out of drop=.")

    @property
    def stamp(self) -> str:
        return f"{self.options.name}_model"

    @property
    def _time(self) -> str | None:
        looks_back = self.options.lookback is not None
        return self.options.updated_at or (self.fitted.plan.time_columns[0] if looks_back else None)

    @property
    def added(self) -> list[str]:
        """The columns that the table needs, besides those that a view would have."""
        kept = self.fitted.default_keep(training=False) or []
        return [name for name in filter(None, [self._time, self.stamp]) if name not in kept]

    @property
    def _watched(self) -> list[str]:
        plan = self.fitted.plan
        return [*plan.without_dropped(plan.key_columns), *filter(None, [self.options.updated_at])]

    @property
    def compared(self) -> list[str]:
        """The columns that the stored rows must have, or else all are encoded again."""
        names = [
            self.stamp,
            str(self.fitted.plan.row_id),
            *self._watched,
            *filter(None, [self._time]),
        ]
        return list(dict.fromkeys(name.lower() for name in names))

    def key(self, dialect: Dialect) -> str:
        return dialect.render(dialect.column_name(str(self.fitted.plan.row_id)))

    def _changed(self, dialect: Dialect, name: str) -> Expr:
        kind = self.fitted.layout.types.keys.get(name)
        old, new = (sql.column(dialect.column_name(name), table) for table in (_DONE, ALIAS))
        if kind is ColumnType.LIST and dialect.list_text:
            old, new = (
                dialect.apply(dialect.list_text, v, separator=LIST_SEPARATOR) for v in (old, new)
            )
        elif kind is ColumnType.TEXT:  # a collation may take two levels for one
            old, new = (dialect.key(dialect.apply(dialect.text, value)) for value in (old, new))
        is_same = sql.any_of([sql.equal(old, new), sql.all_of(map(sql.is_null, (old, new)))])
        return sql.equal(sql.indicator(is_same), 0)

    def _is_recent(self, dialect: Dialect) -> Expr:
        name, lookback = str(self._time), self.options.lookback
        kind = ColumnType.TIMESTAMP if isinstance(lookback, str) else ColumnType.NUMBER
        kind = self.fitted.layout.types.times.get(name, kind)
        check_unit("lookback", lookback, name, kind)
        stored = self.fitted.layout.reader(Source(jinja.relation("this"), dialect)).source
        time = stored.read(name, kind)
        latest = exp.Subquery(this=sql.select([exp.Max(this=time)], stored.table))
        since = exp.Sub(this=latest, expression=sql.literal(span(lookback)))
        return exp.GTE(this=exp.Paren(this=time), expression=since)

    def rows_sql(self, dialect: Dialect, *, pending: bool) -> str:
        """All rows of the source or only the `pending` ones, stamped with the fingerprint."""
        fingerprint = self.fitted.fingerprint
        items = [sql.star(ALIAS), sql.alias(dialect.apply(dialect.text, fingerprint), self.stamp)]
        source = sql.named(jinja.relation(self.options.rows), ALIAS)
        if not pending:
            return dialect.render(sql.select(items, source))
        key = dialect.column_name(str(self.fitted.plan.row_id))
        same_row = sql.equal(sql.column(key, _DONE), sql.column(key, ALIAS))
        tests: list[Expr] = [
            sql.coalesce(sql.column(self.stamp, _DONE), "").neq(sql.literal(fingerprint))
        ]
        tests += [self._changed(dialect, name) for name in self._watched]
        tests += [] if self.options.lookback is None else [self._is_recent(dialect)]
        join = sql.left_join(sql.named(jinja.relation("this"), _DONE), [same_row])
        return dialect.render(sql.select(items, source, [join], where=sql.any_of(tests)))
