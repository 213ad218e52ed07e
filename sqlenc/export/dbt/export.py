"""Which files an export consists of."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlenc import templating
from sqlenc.errors import DataError, PlanError, listing
from sqlenc.execution.runtime import Runtime
from sqlenc.export.dbt import docs, jinja, seeds
from sqlenc.export.dbt.changes import Changes
from sqlenc.export.dbt.checks import Checks
from sqlenc.export.dbt.incremental import MERGING, Increment
from sqlenc.export.dbt.options import NAME, merged
from sqlenc.export.dbt.project import Project
from sqlenc.export.dbt.queries import File, Queries
from sqlenc.sql.dialects.postgres import POSTGRES

_COLLAPSED = (
    "# Written by sqlenc. Reviews show these files folded.\n* linguist-generated gitlab-generated\n"
)
_SEED = (
    "A lookup. Each level is a colon and its text, an x and the hex digits of its UTF-8 bytes, "
    "or - for NULL."
)


def export(
    runtime: Runtime, root: Path, given: Mapping[str, Any], summary: str, *, force: bool
) -> Changes:
    project = Project(root, NAME.apply("name", given["name"]))
    q = Queries(runtime, merged(project.remembered(), given))
    _check(q)
    increment = Increment(q.fitted, q.options) if q.options.materialize == "incremental" else None
    project.check_has(q.options.refs, q.options.source)
    # Compiling the models and tests is what collects the seeds.
    bodies = {training: q.macro_body(training=training) for training in q.models.values()}
    made = [*_models(q, increment), *Checks(q).files(), _macros(q, bodies), *_seeds(q)]
    made += [
        (kind, ".gitattributes", _COLLAPSED)
        for kind in ("seed", "test")
        if kind in {f[0] for f in made}
    ]
    project.check_lacks(
        Path(name).stem
        for kind, name, _ in made
        if name.endswith((".sql", ".csv")) and kind in ("model", "seed")
    )
    files = {project.path(kind, name): text for kind, name, text in made}
    on_postgres = q.seeds.tables and POSTGRES in q.dialects
    if on_postgres and not project.has_macro("postgres__load_csv_rows"):
        files[project.shared_macro("load_seeds.sql")] = templating.render("dbt/load_seeds.sql")
    files[project.note("txt")] = f"{summary}\n"
    changes = project.write(
        files, _properties(q, increment), q.options.to_plain(defaults=False), force=force
    )
    if q.fitted.schemes and not q.trains:
        return replace(
            changes, notes=(*changes.notes, "No training model: that needs a row_id= in the plan.")
        )
    return changes


def _check(q: Queries) -> None:
    options, fitted = q.options, q.fitted
    for name in ("training_ref", "history"):
        if getattr(options, name) and not (q.trains or options.fit_in_warehouse):
            raise PlanError(
                f"{name}= would do nothing, since there is no training model. That needs a "
                f"plan with a scheme, and the row_id= that it uses. Clear it with {name}=''."
            )
    if q.trains and options.history is None and (why := fitted.untrainable()):
        raise DataError(why)
    if options.fit_in_warehouse and fitted.learner is not None:
        raise PlanError(
            "fit_in_warehouse would change the features under the learner with each run. Export "
            "without it, and use update(keep_learner=True) when they are to move."
        )
    if not options.fit_in_warehouse:
        fitted.require_stats("An export without fit_in_warehouse")
    learned = [group for group in fitted.layout.codes if group.encoder.listed is None]
    if learned and options.fit_in_warehouse and not options.allow_levels:
        raise PlanError(
            f"The columns of {listing(map(str, learned))} are made of fitted levels, which "
            "would be written into the project. Use a statistic or Hashing, list the levels "
            "in order=, or accept it with allow_levels=True (--allow-levels)."
        )


def _macros(q: Queries, bodies: Mapping[bool, str]) -> File:
    stats = q.stats
    changes = {
        model: q.dispatched(stats.changes_sql, grouping)
        for grouping, model in (stats.names.items() if stats else ())
        if stats and stats.appends(grouping)
    }
    return q.file(
        "macro",
        q.options.name,
        "macros",
        sql=bodies[False],
        training=bodies.get(True),
        changes=changes,
        seed=min(q.seeds.tables, default=None),
        fingerprint=q.fitted.fingerprint,
    )


def _models(q: Queries, increment: Increment | None) -> Iterator[File]:
    name, options = q.options.name, q.options
    if increment is None:
        yield q.file(
            "model", name, "serving", pending=None, sql=q.encoded(options.rows, training=False)
        )
    else:
        yield q.file(
            "model",
            name,
            "serving",
            key=q.dispatched(increment.key),
            dialects=[dialect.name for dialect in q.dialects],
            merging=MERGING,
            compared=increment.compared,
            every=q.dispatched(increment.rows_sql, pending=False),
            pending=q.dispatched(increment.rows_sql, pending=True),
            sql=q.encoded("pending", training=False, also=increment.added),
        )
    if q.trains:
        yield q.file(
            "model",
            f"{name}_training",
            "training",
            sql=q.encoded(options.training_rows, training=True),
        )
    if stats := q.stats:
        for grouping, model in stats.names.items():
            body = q.dispatched(stats.model_sql, grouping)
            yield q.file(
                "model", model, "stats", model=model, sql=body, appends=stats.appends(grouping)
            )


def _properties(q: Queries, increment: Increment | None) -> list[dict[str, Any]]:
    """The entries of the models' YAML."""
    entries: list[dict[str, Any]] = [
        {
            "name": model,
            "description": "Leak-free features of the training set."
            if training
            else f"{'Predictions' if q.fitted.learner else 'Serving features'}, for new rows.",
            "columns": docs.feature_columns(q.fitted, q.types(training), q.dialects),
        }
        for model, training in q.models.items()
    ]
    if increment:
        stamp = {
            "name": increment.stamp,
            "description": "The fingerprint of the model that encoded this row.",
        }
        entries[0]["columns"].insert(0, stamp | {"data_type": jinja.data_type("TEXT", q.dialects)})
        entries[0] = {
            "name": q.options.name,
            "config": {"on_schema_change": "sync_all_columns"},
        } | entries[0]
    refit = f"Sums for each level. Refit with: dbt build --select tag:{q.options.name}_fit+"
    return entries + [
        {"name": n, "description": refit} for n in (q.stats.names.values() if q.stats else ())
    ]


def _seeds(q: Queries) -> Iterator[File]:
    entries = []
    for seed, table in sorted(q.seeds.tables.items()):
        yield "seed", f"{seed}.csv", seeds.as_csv(table)
        config = {
            "alias": seeds.alias(q.options.name, seed, q.fitted.fingerprint),
            "meta": {"sqlenc_model": q.fitted.fingerprint},
            "quote_columns": False,
            "column_types": seeds.column_types(table, q.dialects),
        }
        entries.append({"name": seed, "description": _SEED, "config": config})
    if entries:
        notice = "Written by sqlenc. Change the plan and export again, rather than editing."
        yield (
            "seed",
            f"{q.options.name}.yml",
            docs.as_yaml(notice, {"version": 2, "seeds": entries}),
        )
