"""Commands that show what a model holds."""

import sys
from typing import Any

import click

import sqlenc as se
from sqlenc.cli.shared import (
    AS_JSON,
    Command,
    Reading,
    database_url,
    emit,
    emit_json,
    reads_files,
    refuse_idle,
    say,
    time_option,
    with_options,
)
lazy from sqlenc.paths import replacing, writable
lazy from sqlenc.reporting.summary import text_table


@click.command()
@click.argument("model")
@click.argument("key", required=False)
@click.option("--plan", is_flag=True, help="Print the plan, in YAML.")
@click.option("--features", is_flag=True, help="Print the feature names, one on each line.")
@click.option("--ranking", is_flag=True, help="Print the keys by their information value.")
@click.option("--card", is_flag=True, help="Print a scorecard's points.")
@click.option("--csv", is_flag=True, help="With KEY or --card: print every level, as CSV.")
@AS_JSON
def show(
    model: str,
    key: str | None,
    plan: bool,
    features: bool,
    ranking: bool,
    card: bool,
    csv: bool,
    as_json: bool,
) -> None:
    """Summarise a model, or print the levels of one KEY.

    \b
    Examples:
      sqlenc show model
      sqlenc show model dest
      sqlenc show model origin_dest --csv > routes.csv
    """
    if plan + features + ranking + card + (key is not None) > 1:
        raise click.UsageError("Give one of KEY, --plan, --features, --ranking and --card.")
    if key is None and not card:
        refuse_idle(["csv"], "prints the levels of a KEY, so it needs one")
    loaded = se.load(model)
    table = None if key is None else loaded.table(key)
    if card:
        if not isinstance(loaded, se.Scorecard):
            raise click.UsageError("--card is for a saved Scorecard, and this model is none.")
        table = loaded.table()
    if as_json:
        refuse_idle(["csv"], "does not go with --json")
        if table is not None:
            emit_json(table.to_dict("records"))
        elif ranking:
            emit_json(loaded.ranking().to_dict("records"))
        elif plan:
            emit_json(loaded.plan.to_plain(defaults=False))
        else:
            emit_json(loaded.feature_names if features else loaded.summary())
    elif plan:
        emit(loaded.plan.to_yaml())
    elif ranking:
        emit(f"{loaded.ranking().to_string(index=False, float_format='%.3f')}\n")
    elif features:
        emit("".join(f"{name}\n" for name in loaded.feature_names))
    elif table is None:
        emit(f"{loaded.summary()}\n")
    elif csv:
        emit(table.to_csv(index=False, lineterminator="\n"))
    elif card:
        shown = table.assign(
            rows=table.rows.map("{:,.0f}".format), points=table.points.map("{:.1f}".format)
        )
        emit(text_table(list(table.columns), shown.astype(str).values.tolist(), "><<>>") + "\n")
    else:
        rows = "rows_2" if "rows_2" in table else "rows"  # a key may be called rows itself
        commonest = table.sort_values(rows, ascending=False, kind="stable").head(20)
        commonest = (
            commonest.sort_index() if "share" in table else commonest
        )  # ranges have an order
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
@AS_JSON
def diff(old: str, new: str, fail_on: str, max_move: float | None, as_json: bool) -> None:
    """Show what changed between two models.

    \b
    Example:
      sqlenc diff deployed_model refitted_model --max-move 0.5
    """
    found = se.diff(se.load(old), se.load(new))
    moved = max_move is not None and any(key.mean_move > max_move for key in found.keys)
    changed = {"columns": found.columns_changed, "any": not found.is_same, "never": False}[fail_on]
    if as_json:
        emit_json(found, ok=not (moved or changed), columns_changed=found.columns_changed)
    else:
        emit(f"{found}\n")
    sys.exit(int(moved or changed))


def _reads_new_rows(command: Command) -> Command:
    options = [
        time_option("--since", "Only rows from this time on."),
        time_option("--until", "Only rows before this time."),
        click.option("--time", metavar="COLUMN", help="The rows' time. Default: the plan's."),
        database_url(required=False),
    ]
    return with_options(reads_files(command), options)


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@click.option("--max-unseen", type=float, help="Exit with 1 if a key's unseen share is larger.")
@click.option("--max-null", type=float, help="The same for its share of NULLs.")
@click.option("--max-stability", type=float, help="The same for its index; 0.25 is a large shift.")
@AS_JSON
@_reads_new_rows
def drift(
    model: str,
    data: tuple[str, ...],
    url: str | None,
    as_json: bool,
    reading: Reading,
    **options: Any,
) -> None:
    """Show how far some files, or a table, have moved from the fitted rows.

    \b
    Example:
      sqlenc drift model flights --url postgresql://me@db/prod --since 2024-12-01 --max-unseen 0.1
    """
    columns = {"max_unseen": "unseen_share", "max_null": "null_share", "max_stability": "stability"}
    limits = {column: options.pop(name) for name, column in columns.items()}
    found = se.load(model).drift(**reading.rows(data, url), **options)
    found["ok"] = True
    for column, most in limits.items():
        found["ok"] &= most is None or ~(found[column] > most)
    if as_json:
        emit_json(found.to_dict("records"))
    else:
        emit(found.to_string(index=False, na_rep="", float_format="{:.3f}".format) + "\n")
    sys.exit(0 if found.ok.all() else 1)


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1)
@click.option("-o", "--output", required=True, metavar="FILE.html")
@_reads_new_rows
def report(
    model: str, data: tuple[str, ...], output: str, url: str | None, reading: Reading, **period: Any
) -> None:
    """Write one HTML page about a model and, given DATA, how those rows differ from the fitted.

    \b
    Example:
      sqlenc report model december.parquet -o report.html
    """
    if output != "-" and not output.lower().endswith((".html", ".htm")):
        raise click.UsageError("The report's name must end in .html.")
    if not data:
        refuse_idle(["url"], "says where DATA is, so it needs that")
    page = se.load(model).report(**reading.rows(data, url) if data else {}, **period)
    if output == "-":
        emit(page)
        return
    with writable(output) as path, replacing(path) as partial:
        partial.write_bytes(page.encode())
    say(f"Wrote {output}")
