"""The dbt tests of an export."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp

from sqlenc import sql, templating
from sqlenc.columns.source import Source
from sqlenc.compiler import drift
from sqlenc.compiler.context import Request
from sqlenc.compiler.shipping import ShippedQuery
from sqlenc.execution.runtime import Statement
from sqlenc.export.dbt import jinja, seeds
from sqlenc.export.dbt.queries import File, Queries
from sqlenc.export.dbt.stats import StatsModels
from sqlenc.parity import stored_rows
from sqlenc.parity.self_check import check_sql
from sqlenc.sql.dialects import Dialect

DRIFT_MARGIN = 0.1
_SAMPLED_LEVELS = 12
"""For each key. The fixtures change with each refit, and other tests read all rows."""


@dataclass(frozen=True)
class Checks:
    q: Queries

    def _test(
        self,
        name: str,
        model: str,
        what: str,
        text: str,
        *,
        reads_source: bool = False,
        severity: str = "",
    ) -> Iterator[File]:
        if reads_source:
            yield self.q.file("model", f"{name}_findings", "finding", test=name, sql=text)
            text = f"select * from {{{{ ref('{name}_findings') }}}}"
        yield self.q.file("test", name, "test", model=model, what=what, sql=text, severity=severity)

    def files(self) -> Iterator[File]:
        q, options = self.q, self.q.options
        for model, training in q.models.items():
            rows = options.training_rows if training else options.rows
            count = templating.render("dbt/row_count.sql", model=model, rows=rows).rstrip()
            yield from self._test(
                f"{model}_row_count", model, "has gained or lost rows", count, reads_source=True
            )
            yield from self._stored(model, rows, training=training)
            if q.stats is None:  # the expected features would give fitted levels away
                parity = q.dispatched(self._parity, training)
                yield from self._test(
                    f"{model}_parity", model, "gives other features than DuckDB", parity
                )
        if drift.watched(q.fitted):
            plan, name = q.fitted.plan, options.name
            has_keys = plan.without_dropped(plan.key_columns) == list(plan.key_columns)
            yield from self._test(
                f"{name}_drift",
                name,
                "meets more unseen levels or NULLs than usual",
                q.dispatched(self._drift, f"ref({name!r})" if has_keys else options.rows),
                reads_source=not has_keys,
                severity=f"var('{name}_drift_severity', 'warn')",
            )
        if q.stats is not None:
            yield from self._stats(q.stats)
        for seed, table in sorted(q.seeds.tables.items()):
            body = q.dispatched(seeds.miscount_sql, seed, table)
            yield from self._test(f"{seed}_unique", seed, "lacks a level, or holds one twice", body)

    def _stored(self, model: str, source: str, *, training: bool) -> Iterator[File]:
        """Encodes the model's own rows again. Columns that it has dropped come from the source."""
        q, fitted, row_id = self.q, self.q.fitted, self.q.fitted.plan.row_id
        has_history, kept = training and q.has_history, q.kept(training=training)
        needed = fitted.columns_to_encode(training, has_history, False)
        absent = [name for name in needed if not fitted.plan.without_dropped([name])]
        if absent and not (row_id and fitted.plan.without_dropped([row_id])):
            return
        names = dict.fromkeys([*needed, *(kept or ()), *[str(row_id)] * bool(absent)])

        def rows(dialect: Dialect) -> str:
            columns = {name: dialect.column_name(name) for name in names}
            table, given = jinja.relation(f"ref({model!r})"), jinja.relation(source)
            return dialect.render(
                stored_rows.with_inputs(fitted, dialect, table, columns, given, absent)
            )

        def is_wrong(dialect: Dialect) -> str:
            return dialect.render(stored_rows.any_differs(fitted, dialect, training=training))

        also = list(stored_rows.stored_names(fitted).values())
        text = templating.render(
            "dbt/stored.sql",
            rows=q.dispatched(rows),
            encoded=q.encoded("stored", training=training, also=also),
            is_wrong=q.dispatched(is_wrong),
        )
        what = "holds other features than the exported model gives"
        yield from self._test(
            f"{model}_stored", model, what, text.rstrip(), reads_source=bool(absent) or has_history
        )

    def _drift(self, rows: str, dialect: Dialect) -> str:
        q = self.q
        query = ShippedQuery(dialect, q.fitted.layout, located=q.seeds.located(dialect))
        chosen = jinja.value(f"var('{q.options.name}_drift_where', '1 = 1')")
        recent = sql.select([exp.Star()], jinja.relation(rows), where=chosen)
        table = sql.table(query.add("recent_rows", recent, "The rows to watch"))
        request = Request(Source(table, dialect), stored=q.stored)
        margins = (
            jinja.value(f"var('{q.options.name}_{what}_margin', {DRIFT_MARGIN}) | float")
            for what in ("unseen", "null")
        )
        select = drift.compile_drift(query, q.fitted, q.runtime.lookups(request), request, *margins)
        return q.seeds.written(Statement(query.render(select), list(query.read)))

    def _parity(self, training: bool, dialect: Dialect) -> str:
        q, located = self.q, self.q.seeds.located(dialect)
        check, _ = check_sql(
            q.runtime, dialect, training=training, located=located, levels=_SAMPLED_LEVELS
        )
        return q.seeds.written(check)

    def _stats(self, stats: StatsModels) -> Iterator[File]:
        q, name = self.q, self.q.options.name
        refit = f"dbt build --select tag:{name}_fit+"
        for at, column in enumerate(q.fitted.clocks):
            model = next(
                n for g, n in stats.names.items() if g.horizon and g.horizon.column == column
            )
            what = (
                "goes by a stray time, far beyond the rest. If so, correct it and count again, or "
                f"set the variable {name}_as_of"
            )
            test = f"{name}_stray_time" + (f"_{at + 1}" if at else "")
            yield from self._test(
                test, model, what, q.dispatched(stats.stray_sql, column), reads_source=True
            )
        for grouping, model in stats.names.items():
            if grouping.parts:
                body = q.dispatched(stats.repeats_sql, grouping)
                yield from self._test(f"{model}_unique", model, "holds a level twice", body)
            if stats.appends(grouping):
                what = f"has missed rows or late labels. If so: {refit} --full-refresh"
                body = f"{{{{ {model}_changes(ref({model!r})) }}}}"
                yield from self._test(f"{model}_coverage", model, what, body, reads_source=True)
        if len(stats.names) > 1:
            what = f"was refitted without the other stats, or they without it. If so: {refit}"
            first, body = next(iter(stats.names.values())), q.dispatched(stats.disagreement_sql)
            yield from self._test(f"{name}_refitted_together", first, what, body)
