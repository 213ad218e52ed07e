"""Commands that take a model to a database or to dbt."""

import sys
from collections.abc import Callable
from typing import Any

import click

import sqlenc as se
from sqlenc.cli.shared import (
    AS_JSON,
    DIALECT_NAMES,
    Command,
    chooses_columns,
    chooses_mode,
    database_url,
    emit,
    emit_json,
    load_for,
    refuse_idle,
    say,
    time_option,
    with_options,
)


def _changes_database(command: Command) -> Command:
    options = [
        database_url(required=True),
        click.option("--name", required=True, help="The view or table, as in analytics.features."),
        time_option("--lock-timeout", "How long to wait for a lock, as in 500ms. Default: 3s."),
        click.option("--dry-run", is_flag=True, help="Print the statements, and run none."),
    ]
    return with_options(command, options)


def _change(action: Callable[..., list[str] | None], url: str, options: Any, done: str) -> None:
    if options["lock_timeout"] is None:
        del options["lock_timeout"]
    if (statements := action(url, **options)) is None:
        say(done)
    for text in statements or ():
        emit(f"{text}\n" if text.startswith("--") else f"{text};\n")


@click.command()
@click.argument("model")
@click.option(
    "--from", "source", required=True, metavar="SOURCE", help="A table's name, or a SELECT."
)
@_changes_database
@click.option(
    "--materialize", type=click.Choice(["view", "table"]), default="view", show_default=True
)
@chooses_mode
@click.option(
    "--history",
    metavar="SOURCE",
    help="The rows that training features count. Name the source here once it has grown.",
)
@chooses_columns
@click.option(
    "--index",
    multiple=True,
    metavar="COLUMNS",
    help="Of a table, with commas between them. Repeatable. Default: the row id.",
)
@click.option("--force", "overwrite", is_flag=True, help="Replace what lacks sqlenc's mark.")
def deploy(model: str, url: str, index: tuple[str, ...], **options: Any) -> None:
    """Load the lookups into a database, and make a view or a feature table.

    \b
    Example:
      sqlenc deploy model --url postgresql://me@db/prod --from flights --name features --serving
    """
    loaded = load_for(model, options["training"])
    options["index"] = [[name.strip() for name in own.split(",")] for own in index] or None
    done = f"Deployed model {loaded.fingerprint} as the {options['materialize']} {options['name']}"
    _change(loaded.deploy, url, options, done)


@click.command()
@database_url(required=True)
@click.option("--schema", help="Default: all.")
@AS_JSON
def status(url: str, schema: str | None, as_json: bool) -> None:
    """List the versions that have been deployed, and which are live.

    \b
    Example:
      sqlenc status --url postgresql://me@db/prod
    """
    found = se.deployments(url, schema=schema)
    if as_json:
        emit_json(found.to_dict("records"))
    else:
        emit(f"{found.to_string(index=False) if len(found) else 'Nothing is deployed.'}\n")


@click.command()
@_changes_database
def rollback(url: str, **options: Any) -> None:
    """Make the version before the live one live again.

    \b
    Example:
      sqlenc rollback --url postgresql://me@db/prod --name features
    """
    _change(se.rollback, url, options, f"Rolled back {options['name']}")


@click.command()
@_changes_database
def undeploy(url: str, **options: Any) -> None:
    """Drop a deployed view or table, and its lookups.

    \b
    Example:
      sqlenc undeploy --url postgresql://me@db/prod --name features
    """
    _change(se.undeploy, url, options, f"Removed {options['name']}")


@click.command()
@click.argument("model", required=False)
@database_url(required=True)
@click.option("--full", is_flag=True, help="Without MODEL: try all of sqlenc on this engine.")
@click.option("--schema", help="With --full: a scratch schema for a few small tables.")
@click.option("--name", help="Read this deployed view or table, and its lookups.")
@click.option(
    "--from",
    "source",
    metavar="SOURCE",
    help="Or encode rows of this table. Default: made-up rows.",
)
@click.option("--rows", type=int, help="How many rows to compare in DuckDB. Default: 1,000.")
@click.option(
    "--training/--serving", default=None, help="Compare only these features. Default: both."
)
@AS_JSON
def verify(
    model: str | None, url: str, full: bool, schema: str | None, as_json: bool, **options: Any
) -> None:
    """Compare a database's features with DuckDB's. Exits with 1 if they differ.

    \b
    Examples:
      sqlenc verify model --url postgresql://me@db/prod --name features
      sqlenc verify --full --url snowflake://me@account/db --schema scratch
    """
    if full != (schema is not None) or full == (model is not None):
        raise click.UsageError("Give either MODEL, or --full and --schema.")
    result: se.Verification | se.EngineCheck
    if model is None:
        refuse_idle(options, "does not go with --full")
        result = se.verify_engine(url, schema=str(schema))
    else:
        result = se.load(model).verify(url, **options)
    if as_json:
        emit_json(result, ok=result.ok)
    else:
        emit(f"{result}\n")
    sys.exit(0 if result.ok else 1)


@click.command()
@click.argument("model")
@click.option(
    "--project-dir", default=".", metavar="DIR", help="The dbt project. Default: this folder."
)
@click.option("--ref", metavar="MODEL", help="The dbt model to encode.")
@click.option("--source", metavar="SOURCE.TABLE", help="Or the dbt source to encode.")
@click.option(
    "--training-ref",
    metavar="MODEL",
    help="The dbt model of the training set. Default: the same rows.",
)
@click.option(
    "--history", metavar="MODEL", help="The rows to count for those. Default: themselves."
)
@click.option(
    "--dialect", multiple=True, help=f"Repeat it for each target. One of {DIALECT_NAMES}."
)
@click.option("--name", required=True, help="The name of the serving model.")
@click.option(
    "--materialize", type=click.Choice(["view", "table", "incremental"]), help="Default: view."
)
@click.option("--updated-at", metavar="COLUMN", help="If incremental: it changes with its row.")
@time_option("--lookback", "If incremental: encode this much of the latest time again, as in 3d.")
@click.option(
    "--lookups",
    type=click.Choice(["auto", "inline", "seeds"]),
    help="Default: seeds for large ones.",
)
@click.option(
    "--fit-in-warehouse/--no-fit-in-warehouse",
    default=None,
    help="Write the stats as dbt models, and no level into the project.",
)
@click.option(
    "--allow-levels/--no-allow-levels",
    default=None,
    help="With --fit-in-warehouse: let codes write their levels.",
)
@click.option("--force", is_flag=True, help="Overwrite files that you wrote or edited.")
@AS_JSON
def dbt(
    model: str, project_dir: str, dialect: tuple[str, ...], as_json: bool, **options: Any
) -> None:
    """Write models, seeds, docs and tests into a dbt project.

    An option that is left out stays as in the last export of this name, and "" clears it.

    \b
    Example:
      sqlenc dbt model --ref stg_flights --name flight_features --dialect duckdb --dialect snowflake
    """
    changes = se.load(model).to_dbt(project_dir, dialect=dialect or None, **options)
    (emit_json if as_json else say)(changes)
