"""Commands that make a model."""

from typing import Any

import click

import sqlenc as se
from sqlenc.cli.shared import (
    AS_JSON,
    COMPACT,
    Command,
    Reading,
    chooses_columns,
    database_url,
    emit,
    emit_json,
    read_plan,
    reads_files,
    refuse_idle,
    say,
    time_option,
    with_options,
)
lazy from sqlenc.state import plan_file

_FORCE = click.option(
    "--force", is_flag=True, help="Replace a model that is newer, or has another plan or learner."
)


_AS_OF = time_option(
    "--as-of",
    "The instant that point-in-time features describe. Default: just after the latest time.",
)


def _save(model: se.Model, path: str, *, force: bool, as_json: bool) -> None:
    model.save(path, overwrite=force)
    if as_json:
        emit_json(model.summary())
    else:
        say(f"{model.summary()}\n\nSaved to {path}")


def _describes_target(command: Command) -> Command:
    options = [
        click.option("--target", metavar="COLUMN", help="The column to predict."),
        click.option("--task", help="binary, multiclass or regression. Default: from the values."),
        click.option("--positive", metavar="VALUE", help="The positive value of a binary target."),
        click.option(
            "--scheme",
            metavar="YAML",
            help="The plan's, as in '{scheme: point_in_time, column: ts}'.",
        ),
        click.option(
            "--crosses", type=int, help="Search for up to this many useful pairs of columns."
        ),
    ]
    return with_options(command, options)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None}
    return given | (plan_file.parse(f"scheme: {given['scheme']}") if "scheme" in given else {})


@click.command()
@click.argument("data", nargs=-1, required=True)
@_describes_target
@database_url(required=False)
@reads_files
def suggest(data: tuple[str, ...], url: str | None, reading: Reading, **options: Any) -> None:
    """Print a plan for some files or a table, with a reason for each column.

    \b
    Example:
      sqlenc suggest flights.csv --target late > plan.yml
    """
    emit(se.suggest(**reading.rows(data, url), **_given(options)).to_yaml())


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--plan",
    "plan_path",
    metavar="FILE",
    help="The plan, in YAML. Or give --target, for the suggested one.",
)
@_describes_target
@click.option(
    "-o", "--output", required=True, metavar="MODEL", help="The folder to save the model in."
)
@click.option("--base", metavar="MODEL", help="An earlier model whose levels and names to keep.")
@database_url(required=False)
@click.option("--stats-in", metavar="SCHEMA", help="With --url: keep the stats there, as tables.")
@click.option("--features", metavar="FILE", help="Also write the training features to this file.")
@chooses_columns
@COMPACT
@_AS_OF
@_FORCE
@AS_JSON
@reads_files
def fit(
    data: tuple[str, ...],
    plan_path: str | None,
    output: str,
    base: str | None,
    url: str | None,
    stats_in: str | None,
    features: str | None,
    keep: list[str] | None,
    compact: bool,
    as_of: Any,
    force: bool,
    as_json: bool,
    reading: Reading,
    **options: Any,
) -> None:
    """Fit a plan on CSV, TSV, Parquet or JSON Lines files, or inside a database.

    \b
    Examples:
      sqlenc fit flights.csv --plan plan.yml -o model
      sqlenc fit flights.csv --plan plan.yml -o model --features train.parquet
      sqlenc fit analytics.flights --url postgresql://me@db/prod --plan plan.yml -o model

    \b
    where plan.yml is:
      target: late
      row_id: id
      encoders:
        - {encoder: one_hot, columns: [origin]}
        - {encoder: target, columns: [dest, {cross: [origin, dest]}]}
    """
    if (plan_path is None) == (options["target"] is None) or (plan_path and _given(options)):
        raise click.UsageError("Give either --plan, or --target and its options.")
    rows = reading.rows(data, url)
    is_in_database = url is not None and rows["con"] is url
    if stats_in and not is_in_database:
        raise click.UsageError("--stats-in keeps the stats in a database, so it needs --url.")
    if features is None:
        refuse_idle(["keep", "features_only", "compact"], "is for the file of --features")
    elif is_in_database:
        raise click.UsageError("--features writes a file. In a database, use deploy --training.")
    if plan_path is None:
        plan = se.suggest(**rows, **_given(options))
        say(plan.to_yaml())
    else:
        plan = read_plan(plan_path)
    rows |= {"base": se.load(base) if base else None, "as_of": as_of}
    if features is None:
        model = plan.fit(**rows, stats_in=stats_in)
    else:
        dtype: Any = "compact" if compact else None
        model = plan.fit_write(**rows, path=features, keep=keep, dtype=dtype)
        say(f"Wrote {features}")
    _save(model, output, force=force, as_json=as_json)


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@click.option("-o", "--output", metavar="MODEL", help="Where to save. Default: in place.")
@_AS_OF
@click.option("--replace", is_flag=True, help="Count the period of these rows again, from them.")
@click.option("--allow-repeat", is_flag=True, help="Count rows that seem to be counted already.")
@click.option("--keep-learner", is_flag=True, help="Let the statistics move under the learner.")
@_FORCE
@AS_JSON
@database_url(required=False)
@reads_files
def update(
    model: str,
    data: tuple[str, ...],
    output: str | None,
    force: bool,
    as_json: bool,
    url: str | None,
    reading: Reading,
    **options: Any,
) -> None:
    """Count new rows into a model. Its columns stay as they are.

    \b
    Examples:
      sqlenc update model november.parquet
      sqlenc update model last_45_days.parquet --replace --as-of 2024-12-01
    """
    updated = se.load(model).update(**reading.rows(data, url), **options)
    _save(updated, output or model, force=force, as_json=as_json)


@click.command()
@click.argument("model")
@click.argument("learner", metavar="FILE")
@click.option("-o", "--output", required=True, metavar="MODEL", help="The folder to save it in.")
@click.option(
    "--sparse/--dense",
    default=None,
    help="What XGBoost was fitted on. It takes a sparse matrix's zeros for missing.",
)
@_FORCE
@AS_JSON
def attach(
    model: str, learner: str, output: str, sparse: bool | None, force: bool, as_json: bool
) -> None:
    """Add LightGBM's .txt FILE, or XGBoost's .json or .ubj, so that a model gives predictions.

    \b
    Example:
      sqlenc attach model lightgbm.txt -o scoring_model
    """
    attached = se.load(model).with_learner(learner, sparse=sparse)
    _save(attached, output, force=force, as_json=as_json)
