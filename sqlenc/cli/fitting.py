"""Commands that make a model."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import click

import sqlenc as se
from sqlenc.cli.shared import Command, Reading, database_url, emit, reads_files, say, with_options

_FORCE = click.option(
    "--force", is_flag=True, help="Replace a model that is newer, or that has another plan."
)


def _time_or_number(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    for number in (int, float):
        with suppress(TypeError, ValueError):
            return number(text)  # type: ignore[arg-type]
    return text


_AS_OF = click.option(
    "--as-of",
    metavar="TIME",
    callback=_time_or_number,
    help="The instant that point-in-time features describe. Default: just after the latest time.",
)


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
    from sqlenc.state import plan_file

    given = {name: value for name, value in options.items() if value is not None}
    return given | (plan_file.parse(f"scheme: {given['scheme']}") if "scheme" in given else {})


@click.command()
@click.argument("data", nargs=-1, required=True)
@_describes_target
@reads_files
def suggest(data: tuple[str, ...], reading: Reading, **options: Any) -> None:
    """Print a plan for some files, with a reason for each column.

    \b
    Example:
      sqlenc suggest flights.csv --target late > plan.yml
    """
    emit(se.suggest(reading.files(data), con=reading.con, **_given(options)).to_yaml())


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
@_AS_OF
@_FORCE
@reads_files
def fit(
    data: tuple[str, ...],
    plan_path: str | None,
    output: str,
    base: str | None,
    url: str | None,
    stats_in: str | None,
    as_of: Any,
    force: bool,
    reading: Reading,
    **options: Any,
) -> None:
    """Fit a plan on CSV, TSV, Parquet or JSON Lines files, or inside a database.

    \b
    Examples:
      sqlenc fit flights.csv --plan plan.yml -o model
      sqlenc fit analytics.flights --url postgresql://me@db/prod --plan plan.yml -o model

    \b
    where plan.yml is:
      target: late
      row_id: id
      encoders:
        - {encoder: one_hot, columns: [origin]}
        - {encoder: target, columns: [dest, {cross: [origin, dest]}]}
    """
    if (
        (plan_path is None) == (options["target"] is None)
        or (plan_path and _given(options))
        or (url and not plan_path)
    ):
        raise click.UsageError("Give either --plan, or with files --target and its options.")
    if stats_in and not url:
        raise click.UsageError("--stats-in keeps the stats in a database, so it needs --url.")
    if plan_path is None:
        plan = se.suggest(reading.files(data), con=reading.con, **_given(options))
        say(plan.to_yaml())
    else:
        plan = se.Plan.read(plan_path)
    model = plan.fit(
        **reading.rows(data, url),
        base=se.load(base) if base else None,
        stats_in=stats_in,
        as_of=as_of,
    )
    model.save(output, overwrite=force)
    say(f"{model.summary()}\n\nSaved to {output}")


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@click.option("-o", "--output", metavar="MODEL", help="Where to save. Default: in place.")
@_AS_OF
@click.option("--replace", is_flag=True, help="Count the period of these rows again, from them.")
@click.option("--allow-repeat", is_flag=True, help="Count rows that seem to be counted already.")
@_FORCE
@database_url(required=False)
@reads_files
def update(
    model: str,
    data: tuple[str, ...],
    output: str | None,
    force: bool,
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
    updated.save(output or model, overwrite=force)
    say(f"{updated.summary()}\n\nSaved to {output or model}")
