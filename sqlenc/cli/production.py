"""Commands that take a model to a database or to dbt."""

from __future__ import annotations

import sys
from typing import Any

import click

import sqlenc as se
from sqlenc.cli.shared import DIALECT_NAMES, chooses_mode, database_url, emit, load_for, say


@click.command()
@click.argument("model")
@database_url(required=True)
@click.option(
    "--from", "source", required=True, metavar="SOURCE", help="A table's name, or a SELECT."
)
@click.option("--name", required=True, help="The view or table to make, as in analytics.features.")
@click.option(
    "--materialize", type=click.Choice(["view", "table"]), default="view", show_default=True
)
@chooses_mode
def deploy(model: str, url: str, training: bool | None, **options: Any) -> None:
    """Load the lookups into a database, and make a view or a feature table.

    \b
    Example:
      sqlenc deploy model --url postgresql://me@db/prod --from flights --name features --serving
    """
    loaded = load_for(model, training)
    loaded.deploy(url, training=training, **options)
    say(f"Deployed model {loaded.fingerprint} as the {options['materialize']} {options['name']}")


@click.command()
@click.argument("model")
@database_url(required=True)
@click.option(
    "--from",
    "source",
    metavar="SOURCE",
    help="Compare on rows of this table. Default: made-up rows.",
)
@click.option("--rows", type=int, help="How many rows of SOURCE. Default: 1,000.")
@click.option(
    "--training/--serving", default=None, help="Compare only these features. Default: both."
)
def verify(model: str, url: str, **options: Any) -> None:
    """Compare a database's features with DuckDB's. Exits with 1 if they differ.

    \b
    Example:
      sqlenc verify model --url postgresql://me@db/prod --from flights
    """
    result = se.load(model).verify(url, **options)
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
    "--dialect",
    required=True,
    multiple=True,
    help=f"Repeat it for each target. One of {DIALECT_NAMES}.",
)
@click.option("--name", required=True, help="The name of the serving model.")
@click.option(
    "--materialize",
    type=click.Choice(["view", "table", "incremental"]),
    default="view",
    show_default=True,
)
@click.option(
    "--lookups",
    type=click.Choice(["auto", "inline", "seeds"]),
    default="auto",
    help="Default: seeds for large ones.",
)
@click.option(
    "--fit-in-warehouse",
    is_flag=True,
    help="Write the stats as dbt models, and no level into the project.",
)
@click.option(
    "--allow-levels", is_flag=True, help="With --fit-in-warehouse: let codes write their levels."
)
@click.option("--force", is_flag=True, help="Overwrite files that you wrote or edited.")
def dbt(model: str, project_dir: str, **options: Any) -> None:
    """Write models, seeds, docs and tests into a dbt project.

    \b
    Example:
      sqlenc dbt model --ref stg_flights --name flight_features --dialect duckdb --dialect snowflake
    """
    say(se.load(model).to_dbt(project_dir, **options))
