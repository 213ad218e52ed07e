"""Which files an export consists of."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlenc import templating
from sqlenc.columns.source import Source
from sqlenc.compiler import drift
from sqlenc.compiler.context import Request, StoredStats
from sqlenc.compiler.shipping import ShippedQuery
from sqlenc.errors import DataError, PlanError, listing
from sqlenc.execution.runtime import Runtime, Statement
from sqlenc.export.dbt import docs, jinja, seeds
from sqlenc.export.dbt.changes import Changes
from sqlenc.export.dbt.project import Project
from sqlenc.export.dbt.stats import StatsModels
from sqlenc.options import FLAG, REQUIRED, TEXT, Configured, one_of, one_or_more, option, rule
from sqlenc.parity.self_check import check_sql
from sqlenc.sql.dialects import Dialect, get_dialect
from sqlenc.state.layout import Grouping
from sqlenc.state.spellings import without_levels

DRIFT_MARGIN = 0.1
Files = Iterator[tuple[str, str, str]]
"""The kind, name and content of each file."""


def _matching(description: str, pattern: str) -> Any:
    return rule(
        description,
        lambda value: isinstance(value, str) and bool(re.fullmatch(pattern, value, re.ASCII)),
    )


_MODEL = _matching("a dbt model's name", r"\w+")


class DbtOptions(Configured):
    """The options of `Model.to_dbt`."""

    name: str = option(
        REQUIRED, _matching("up to 24 lower-case letters, digits and _", r"[a-z][a-z0-9_]{0,23}")
    )
    dialect: tuple[str, ...] = option(REQUIRED, one_or_more(TEXT))
    ref: str | None = option(None, _MODEL)
    source: str | None = option(None, _matching("a dbt source, as in raw.flights", r"\w+\.\w+"))
    training_ref: str | None = option(None, _MODEL)
    materialize: str = option("view", one_of("view", "table", "incremental"))
    lookups: str = option("auto", one_of("auto", "inline", "seeds"))
    fit_in_warehouse: bool = option(False, FLAG)
    allow_levels: bool = option(False, FLAG)
    force: bool = option(False, FLAG)

    def faults(self) -> Iterator[str]:
        if (self.ref is None) == (self.source is None):
            yield "name the rows to encode with either ref= or source=."
        if self.name in (self.ref, self.training_ref):
            yield "name= is the new model's name, and must differ from the one that it reads."
        if self.allow_levels and not self.fit_in_warehouse:
            yield "allow_levels= goes with fit_in_warehouse=. Other exports always hold the levels."
        if self.fit_in_warehouse and self.materialize == "incremental":
            yield (
                "an incremental model would keep old features after a refit in the warehouse. "
                "Use a view or a table."
            )

    @property
    def rows(self) -> str:
        return (
            f"ref({self.ref!r})"
            if self.source is None
            else f"source{tuple(self.source.split('.'))!r}"
        )

    @property
    def training_rows(self) -> str:
        return self.rows if self.training_ref is None else f"ref({self.training_ref!r})"


class Export:
    def __init__(self, runtime: Runtime, options: DbtOptions) -> None:
        if options.fit_in_warehouse and not options.allow_levels:
            layout = runtime.fitted.layout
            hidden = {name: without_levels(own) for name, own in layout.types.spellings.items()}
            runtime = Runtime(replace(runtime.fitted, layout=layout.with_spellings(hidden)))
        self._runtime, self._fitted, self._options = runtime, runtime.fitted, options
        self._dialects = [get_dialect(name) for name in dict.fromkeys(options.dialect)]
        in_warehouse = options.fit_in_warehouse
        self._stats = (
            StatsModels(self._fitted, options.name, options.training_rows) if in_warehouse else None
        )
        plan = self._fitted.plan
        self._trains = bool(plan.schemes) and (
            plan.row_id is not None or not self._fitted.needs_row_identity
        )

    @functools.cached_property
    def _stored(self) -> dict[Grouping, StoredStats]:
        return self._stats.stored if self._stats else {}

    @functools.cached_property
    def _seeds(self) -> seeds.Seeds:
        options = self._options
        return seeds.Seeds(
            options.name, self._fitted.layout, options.lookups, self._runtime.tables(self._stored)
        )

    def _check(self) -> None:
        options, fitted = self._options, self._fitted
        if options.materialize == "incremental" and fitted.plan.row_id is None:
            raise PlanError(
                "An incremental model must tell which rows it has. Give the plan a row_id=."
            )
        if options.training_ref and not (self._trains or options.fit_in_warehouse):
            raise PlanError(
                "training_ref= would do nothing, since there is no training model. That needs a "
                "plan with a scheme, and the row_id= that it uses."
            )
        if self._trains and fitted.untrainable:
            raise DataError(fitted.untrainable)
        if not options.fit_in_warehouse:
            fitted.require_stats("An export without fit_in_warehouse")
        learned = [group for group in fitted.layout.codes if group.encoder.listed is None]
        if learned and options.fit_in_warehouse and not options.allow_levels:
            raise PlanError(
                f"The columns of {listing(map(str, learned))} are made of fitted levels, which "
                "would be written into the project. Use a statistic or Hashing, list the levels "
                "in order=, or accept it with allow_levels=True (--allow-levels)."
            )

    def write(self, root: Path) -> Changes:
        self._check()
        project = Project(root, self._options.name)
        # Compiling the models and tests is what collects the seeds.
        files = {
            project.path(kind, name): text
            for files in (self._models, self._tests, self._seed_files)
            for kind, name, text in files()
        }
        changes = project.write(files, force=self._options.force)
        lacks_training = self._fitted.plan.schemes and not self._trains
        return (
            replace(changes, notes=("No training model: that needs a row_id= in the plan.",))
            if lacks_training
            else changes
        )

    def _file(self, kind: str, name: str, template: str, **values: Any) -> tuple[str, str, str]:
        text = templating.render(
            f"dbt/{template}.sql", name=self._options.name, options=self._options, **values
        )
        return kind, f"{name}.sql", text

    def _dispatched(self, write: Callable[[Dialect], str]) -> str:
        return jinja.dispatched(self._dialects, write)

    def _features(
        self, rows: str, training: bool, dialect: Dialect, also: Sequence[str] = ()
    ) -> str:
        keep = self._fitted.default_keep(training=training)
        statement = self._runtime.sql(
            jinja.source(rows),
            dialect,
            training=training,
            keep=None if keep is None else [*keep, *also],
            reads_all_rows=self._options.materialize != "view",
            located=self._seeds.located(dialect),
            stored=self._stored,
        )
        return self._seeds.written(statement)

    def _models(self) -> Files:
        name, options, fitted = self._options.name, self._options, self._fitted
        serving = self._dispatched(functools.partial(self._features, "relation", False))
        yield self._file("macro", name, "macros", sql=serving, in_warehouse=self._stats is not None)
        row_id = fitted.plan.row_id
        key = row_id and self._dispatched(
            lambda dialect: dialect.render(dialect.column_name(row_id))
        )
        own = None
        if (
            fitted.plan.drop and options.materialize == "incremental"
        ):  # the macro would lose the mark
            own = self._dispatched(
                functools.partial(self._features, "pending", False, also=[f"{name}_model"])
            )
        yield self._file("model", name, "serving", key=key, fingerprint=fitted.fingerprint, sql=own)
        described = {name: "Serving features, for new rows."}
        if self._trains:
            training = self._dispatched(
                functools.partial(self._features, options.training_rows, True)
            )
            yield self._file("model", f"{name}_training", "training", sql=training)
            described[f"{name}_training"] = "Leak-free features of the training set."
        columns = docs.feature_columns(fitted)
        entries: list[dict[str, Any]] = [
            {"name": model, "description": text, "columns": columns}
            for model, text in described.items()
        ]
        for grouping, model in self._stats.names.items() if self._stats else ():
            assert self._stats is not None
            body = self._dispatched(functools.partial(self._stats.model_sql, grouping))
            yield self._file(
                "model", model, "stats", sql=body, appends=self._stats.appends(grouping)
            )
            entries.append(
                {
                    "name": model,
                    "description": (
                        f"Sums for each level. Refit with: dbt build --select tag:{name}_fit"
                    ),
                }
            )
        yield "model", f"{name}.yml", docs.as_yaml("models", entries)

    def _drift(self, dialect: Dialect) -> str:
        query = ShippedQuery(dialect, self._fitted.layout, located=self._seeds.located(dialect))
        request = Request(Source(jinja.relation(self._options.rows), dialect), stored=self._stored)
        margins = (
            jinja.value(f"var('{self._options.name}_{what}_margin', {DRIFT_MARGIN}) | float")
            for what in ("unseen", "null")
        )
        select = drift.compile_drift(
            query, self._fitted, self._runtime.lookups(request), request, *margins
        )
        return self._seeds.written(Statement(query.render(select), list(query.read)))

    def _parity(self, training: bool, dialect: Dialect) -> str:
        check, _ = check_sql(
            self._runtime, dialect, training=training, located=self._seeds.located(dialect)
        )
        return self._seeds.written(check)

    def _tests(self) -> Files:
        name, options = self._options.name, self._options
        models = {name: options.rows} | (
            {f"{name}_training": options.training_rows} if self._trains else {}
        )
        for model, rows in models.items():
            yield self._file("test", f"{model}_row_count", "row_count", model=model, rows=rows)
            if self._stats is None:  # the expected features would give fitted levels away
                parity = self._dispatched(functools.partial(self._parity, model != name))
                yield self._file(
                    "test",
                    f"{model}_parity",
                    "test",
                    model=model,
                    sql=parity,
                    what="gives other features than DuckDB",
                )
        if drift.watched(self._fitted):
            what = "meets more unseen levels or NULLs than usual"
            yield self._file(
                "test",
                f"{name}_drift",
                "test",
                model=name,
                sql=self._dispatched(self._drift),
                what=what,
            )
        if self._stats is not None:
            yield from self._stats_tests(self._stats)

    def _stats_tests(self, stats: StatsModels) -> Files:
        for at, column in enumerate(self._fitted.clocks):
            model = next(
                n for g, n in stats.names.items() if g.horizon and g.horizon.column == column
            )
            body = self._dispatched(functools.partial(stats.stray_sql, column))
            what = (
                "goes by a stray time, far beyond the rest. Correct it and count again, or set "
                f"the variable {self._options.name}_as_of"
            )
            name = f"{self._options.name}_stray_time" + (f"_{at + 1}" if at else "")
            yield self._file("test", name, "test", model=model, sql=body, what=what)
        for grouping, model in stats.names.items():
            if not grouping.parts:
                continue
            body = self._dispatched(functools.partial(stats.repeats_sql, grouping))
            yield self._file(
                "test", f"{model}_unique", "test", model=model, sql=body, what="holds a level twice"
            )
            if stats.appends(grouping):
                body = self._dispatched(functools.partial(stats.coverage_sql, grouping))
                what = (
                    "has missed rows. Count again: dbt build --select "
                    f"tag:{self._options.name}_fit --full-refresh"
                )
                yield self._file(
                    "test", f"{model}_coverage", "test", model=model, sql=body, what=what
                )

    def _seed_files(self) -> Files:
        entries = []
        for seed, table in sorted(self._seeds.tables.items()):
            yield "seed", f"{seed}.csv", seeds.as_csv(table)
            body = self._dispatched(functools.partial(seeds.repeats_sql, seed, table))
            yield self._file(
                "test", f"{seed}_unique", "test", model=seed, sql=body, what="holds a level twice"
            )
            config = {
                "quote_columns": False,
                "column_types": seeds.column_types(table, self._dialects),
            }
            description = (
                "A lookup. Each level is a colon and its text, or an x and the hex digits of its "
                "UTF-8 bytes."
            )
            entries.append({"name": seed, "description": description, "config": config})
        if entries:
            yield "seed", f"{self._options.name}.yml", docs.as_yaml("seeds", entries)
