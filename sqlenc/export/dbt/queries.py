"""The SQL that an export's files share, in each of its dialects."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from sqlenc import templating
from sqlenc.execution.runtime import Runtime
from sqlenc.export.dbt import jinja
from sqlenc.export.dbt.options import DbtOptions
from sqlenc.export.dbt.seeds import Seeds
from sqlenc.export.dbt.stats import StatsModels
from sqlenc.parity.self_check import feature_types
from sqlenc.sql.dialects import Dialect, get_dialect
from sqlenc.state.spellings import without_levels

File = tuple[str, str, str]
"""Its kind, name and content."""


class Queries:
    def __init__(self, runtime: Runtime, options: DbtOptions) -> None:
        if options.fit_in_warehouse and not options.allow_levels:
            layout = runtime.fitted.layout
            hidden = {name: without_levels(own) for name, own in layout.types.spellings.items()}
            runtime = Runtime(replace(runtime.fitted, layout=layout.with_spellings(hidden)))
        self.runtime, self.fitted, self.options = runtime, runtime.fitted, options
        self.dialects = [get_dialect(name) for name in dict.fromkeys(options.dialect)]
        self.stats: StatsModels | None = None
        if options.fit_in_warehouse:
            self.stats = StatsModels(self.fitted, options.name, options.counted_rows)
        self.stored = self.stats.stored if self.stats else {}
        self.trains = bool(self.fitted.schemes) and self.fitted.plan.trains_in_sql
        self.models = {options.name: False} | (
            {f"{options.name}_training": True} if self.trains else {}
        )
        """Each model of features, and whether they are for training."""
        self.types = functools.cache(lambda training: feature_types(runtime, training=training))

    @functools.cached_property
    def seeds(self) -> Seeds:
        options, tables = self.options, self.runtime.tables(self.stored)
        return Seeds(options.name, self.fitted.layout, options.lookups, tables)

    @property
    def has_history(self) -> bool:
        return self.options.counted_rows != self.options.training_rows

    def dispatched(self, write: Callable[..., str], *arguments: Any, **options: Any) -> str:
        """`write` takes the dialect after its `arguments`."""
        return jinja.dispatched(self.dialects, functools.partial(write, *arguments, **options))

    def file(self, kind: str, name: str, template: str, **values: Any) -> File:
        options = self.options
        text = templating.render(
            f"dbt/{template}.sql", name=options.name, options=options, **values
        )
        return kind, f"{name}.sql", text

    def kept(self, *, training: bool) -> list[str] | None:
        keep = self.fitted.default_keep(training=training and not self.has_history)
        if keep is None or not (training and self.has_history):
            return keep
        # A spine need not have the history's other columns.
        plan, needed = self.fitted.plan, self.fitted.columns_to_encode(True, True, False)
        return plan.without_dropped(list(dict.fromkeys([*filter(None, [plan.row_id]), *needed])))

    def _features(self, rows: str, training: bool, also: Sequence[str], dialect: Dialect) -> str:
        keep, counts_history = self.kept(training=training), training and self.has_history
        statement = self.runtime.sql(
            jinja.source(rows),
            dialect,
            training=training,
            keep=None if keep is None else list(dict.fromkeys([*keep, *also])),
            history=jinja.source(self.options.counted_rows) if counts_history else None,
            reads_all_rows=self.options.materialize != "view",
            located=self.seeds.located(dialect),
            stored=self.stored,
            types=self.types(training),
        )
        if self.options.materialize == "view" and not training:
            dialect.check_fits_view(statement.text)
        return self.seeds.written(statement)

    def macro_body(self, *, training: bool) -> str:
        return self.dispatched(self._features, "relation", training, ())

    def encoded(self, rows: str, *, training: bool, also: Sequence[str] = ()) -> str:
        """The features of the Jinja expression `rows`. Its columns in `also` come out too."""
        if also and self.kept(training=training) is not None:  # the macro would leave them out
            return self.dispatched(self._features, rows, training, also)
        return f"{{{{ {self.options.name}_{'train' if training else 'encode'}({rows}) }}}}"
