"""Commands that show what a model holds."""

from __future__ import annotations

import sys

import click

import sqlenc as se
from sqlenc.cli.shared import Reading, emit, reads_files, refuse_idle, say


@click.command()
@click.argument("model")
@click.argument("key", required=False)
@click.option("--plan", is_flag=True, help="Print the plan, in YAML.")
@click.option("--features", is_flag=True, help="Print the feature names, one on each line.")
@click.option(
    "--csv", is_flag=True, help="With KEY: print every level as CSV, not only the commonest."
)
def show(model: str, key: str | None, plan: bool, features: bool, csv: bool) -> None:
    """Summarise a model, or print the levels of one KEY.

    \b
    Examples:
      sqlenc show model
      sqlenc show model dest
      sqlenc show model origin_dest --csv > routes.csv
    """
    if plan + features + (key is not None) > 1:
        raise click.UsageError("Give one of KEY, --plan and --features.")
    if key is None:
        refuse_idle(["csv"], "prints the levels of a KEY, so it needs one")
    loaded = se.load(model)
    if plan:
        emit(loaded.plan.to_yaml())
    elif features:
        emit("".join(f"{name}\n" for name in loaded.feature_names))
    elif key is None:
        emit(f"{loaded.summary()}\n")
    elif csv:
        emit(loaded.table(key).to_csv(index=False, lineterminator="\n"))
    else:
        table = loaded.table(key)
        rows = "rows_2" if "rows_2" in table else "rows"  # a key may be called rows itself
        commonest = table.sort_values(rows, ascending=False, kind="stable").head(20)
        shown = commonest.map(lambda value: repr(value) if isinstance(value, str) else value)
        emit(
            f"{shown.to_string(index=False, na_rep='NULL')}\n"
            f"({len(shown):,} of {len(table):,} levels)\n"
        )


@click.command()
@click.argument("old")
@click.argument("new")
@click.option(
    "--fail-on",
    type=click.Choice(["columns", "any", "never"]),
    default="columns",
    help="When to exit with 1: if columns or meanings changed (default), on any change, or never.",
)
@click.option(
    "--max-move",
    type=float,
    help="Exit with 1 also if a key's mean move is larger, in standard deviations.",
)
def diff(old: str, new: str, fail_on: str, max_move: float | None) -> None:
    """Show what changed between two models.

    \b
    Example:
      sqlenc diff deployed_model refitted_model --max-move 0.5
    """
    found = se.diff(se.load(old), se.load(new))
    emit(f"{found}\n")
    moved = max_move is not None and any(key.mean_move > max_move for key in found.keys)
    sys.exit(
        int(
            moved
            or {"columns": found.columns_changed, "any": not found.is_same, "never": False}[fail_on]
        )
    )


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1)
@click.option("-o", "--output", required=True, metavar="FILE.html")
@reads_files
def report(model: str, data: tuple[str, ...], output: str, reading: Reading) -> None:
    """Write one HTML page about a model and, given DATA, how those rows differ from the fitted.

    \b
    Example:
      sqlenc report model december.parquet -o report.html
    """
    from sqlenc.paths import local_path, replacing

    if not output.lower().endswith((".html", ".htm")):
        raise click.UsageError("The report's name must end in .html.")
    page = se.load(model).report(reading.files(data) if data else None, con=reading.con)
    with replacing(local_path(output)) as partial:
        partial.write_bytes(page.encode())
    say(f"Wrote {output}")
