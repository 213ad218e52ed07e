"""Commands that make features, or the SQL for them."""

import tempfile
from pathlib import Path
from typing import Any

import click

from sqlenc.cli.shared import (
    COMPACT,
    DIALECT_NAMES,
    Reading,
    chooses_columns,
    chooses_mode,
    database_url,
    emit,
    load_for,
    reads_files,
    refuse_idle,
    say,
)

_LONG = click.option(
    "--long", is_flag=True, help="A row for each feature that is not 0: row, feature, value."
)


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="A .parquet, .csv, .tsv or .jsonl file. Default: CSV on stdout.",
)
@chooses_mode
@click.option(
    "--history",
    multiple=True,
    metavar="DATA",
    help="The rows that training features count. Default: DATA.",
)
@chooses_columns
@_LONG
@COMPACT
@reads_files
def transform(
    model: str,
    data: tuple[str, ...],
    output: str | None,
    training: bool | None,
    history: tuple[str, ...],
    keep: list[str] | None,
    long: bool,
    compact: bool,
    reading: Reading,
) -> None:
    """Write the features of some files, in the order of their rows.

    \b
    Examples:
      sqlenc transform model flights.csv --training -o train.parquet
      sqlenc transform model today.csv --serving --keep id
    """
    output = None if output == "-" else output
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "features.csv")
        load_for(model, training).write(
            reading.files(data),
            output or path,
            training=training,
            keep=keep,
            history=reading.files(history) if history else None,
            form="long" if long else "wide",
            dtype="compact" if compact else None,
            con=reading.con_for([*data, *history]),
        )
        if output:
            say(f"Wrote {output}")
            return
        with path.open("rb") as features:
            while chunk := features.read(1 << 20):
                emit(chunk)


@click.command("compile")
@click.argument("model")
@click.option("--dialect", help=f"One of {DIALECT_NAMES}.")
@database_url(required=False, from_environment=False)
@click.option("--from", "source", metavar="SOURCE", help="A table's name, or a SELECT.")
@chooses_mode
@click.option(
    "--history",
    metavar="SOURCE",
    help="The rows that training features count. Default: the source.",
)
@chooses_columns
@_LONG
@click.option(
    "--lookups",
    metavar="DIR",
    help="Read large lookups from tables, and write their rows and load.sql here.",
)
@click.option("--schema", help="With --lookups: the schema of those tables.")
@click.option(
    "--location",
    metavar="URI",
    help="With --lookups: where the engine will find DIR, such as a bucket.",
)
@click.option(
    "--check",
    is_flag=True,
    help="Print a self-check, which returns no rows if the engine agrees with DuckDB.",
)
def compile_sql(
    model: str,
    dialect: str | None,
    url: str | None,
    source: str | None,
    training: bool | None,
    long: bool,
    lookups: str | None,
    schema: str | None,
    location: str | None,
    check: bool,
    **options: Any,
) -> None:
    """Print one SELECT that computes the features. With --url, the source is checked first.

    \b
    Examples:
      sqlenc compile model --dialect postgres --from analytics.flights --serving
      sqlenc compile model --dialect athena --from flights --serving \\
        --lookups lookups --location s3://bucket/lookups
      sqlenc compile model --dialect snowflake --check
    """
    if check == (source is not None):
        raise click.UsageError("Give --from for the features' SQL, or --check for a self-check.")
    if dialect is None and (url is None or lookups):
        raise click.UsageError("Name the engine with --dialect.")
    if check:
        refuse_idle(["url", "history", "keep", "features_only", "long"], "does not go with --check")
    if not lookups:
        refuse_idle(["schema", "location"], "is for lookup tables, so it needs --lookups")
    loaded = load_for(model, bool(training) if check else training)
    shipping: dict[str, Any] = {
        "dialect": dialect,
        "lookups": "tables" if lookups else "inline",
        "schema": schema,
    }
    if source is None:
        text = loaded.check_sql(training=bool(training), **shipping)
    else:
        text = loaded.sql(
            source,
            training=training,
            form="long" if long else "wide",
            con=url,
            **shipping,
            **options,
        )
    if lookups:
        tables = loaded.export_lookups(
            lookups, dialect=str(dialect), schema=schema, location=location
        )
        say(
            f"Wrote {len(tables)} lookup tables. Run {Path(lookups, 'load.sql')} before this query."
        )
    emit(text + "\n")
