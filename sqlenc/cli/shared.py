"""Options and plumbing that several commands share."""

import dataclasses
import functools
import json
import math
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
lazy from rich import progress
lazy from rich.console import Console

import sqlenc as se
lazy from sqlenc.backends.inputs import names_files
lazy from sqlenc.backends.loading import are_small
lazy from sqlenc.backends.local import Connection, connect

Command = Callable[..., None]
DIALECT_NAMES = (
    "duckdb, postgres, sqlite, mysql, clickhouse, spark, trino, datafusion, bigquery, snowflake, "
    "redshift, databricks, athena, tsql"
)

_FILE_OPTIONS: dict[str, dict[str, Any]] = {
    "separator": {"help": "CSV field separator. Default: detected."},
    "encoding": {"help": "Any Python codec, such as cp1252. Default: utf-8."},
    "format": {"help": "csv, excel, json or parquet. Default: by the ending, or else csv."},
    "no_header": {"is_flag": True, "default": None, "help": "The first row is data; see --names."},
    "names": {"help": "The columns' names, with commas between them."},
    "sheet": {"help": "The sheet of an .xlsx. Default: the first."},
    "skip": {"type": int, "help": "Lines above the CSV header. Default: detected."},
    "decimal": {"help": "Decimal mark: . (default) or ,"},
    "date_format": {"help": "How dates are written, as in %d/%m/%Y. Default: ISO."},
    "null": {"multiple": True, "help": "A text that means missing, such as NA. Repeatable."},
}


@dataclass(frozen=True)
class Reading:
    """How to read data files, and the DuckDB connection that does it."""

    options: dict[str, Any]
    con: Any
    """Not typed, since a dataclass would resolve the name and so load DuckDB."""
    is_limited: bool
    """Whether the connection has a limit on its threads or its memory."""

    def con_for(self, paths: Sequence[str]) -> Connection | None:
        """Small files are quicker in memory, where no limit holds and no progress is reported."""
        return self.con if self.is_limited or not are_small(paths) else None

    def files(self, paths: Sequence[str]) -> se.File:
        return se.File([_spooled_stdin() if own == "-" else own for own in paths], **self.options)

    def rows(self, data: Sequence[str], url: str | None) -> dict[str, Any]:
        """The arguments `data` and `con`, for files or for a table in a database."""
        if url is None or (not is_given("url") and _are_files(data)):
            return {"data": self.files(data), "con": self.con_for(data)}
        refuse_idle([*_FILE_OPTIONS, "threads", "memory_limit"], "is for files, so not with --url")
        if len(data) > 1:
            raise click.UsageError("With --url, DATA is one table's name, or one SELECT in quotes.")
        return {"data": data[0], "con": url}


def _are_files(data: Sequence[str]) -> bool:
    return len(data) > 1 or data[0] == "-" or os.path.exists(data[0]) or names_files(data[0])


def _spooled_stdin() -> str:
    """Readers go through their input more than once."""
    context = click.get_current_context()
    if "stdin" in context.meta:
        raise click.UsageError("Only one input can come from stdin.")
    path = context.meta["stdin"] = Path(
        context.with_resource(tempfile.TemporaryDirectory()), "stdin"
    )
    with path.open("wb") as copy:
        shutil.copyfileobj(sys.stdin.buffer, copy)
    return str(path)


def read_plan(path: str) -> se.Plan:
    return se.Plan.read(_spooled_stdin() if path == "-" else path)


def is_given(name: str) -> bool:
    """On the command line, and not by default or by the environment."""
    source = click.get_current_context().get_parameter_source(name)
    return source is click.core.ParameterSource.COMMANDLINE


def refuse_idle(names: Collection[str], why: str) -> None:
    """Refuse those of the current command's parameters that were given, and would do nothing."""
    for parameter in click.get_current_context().command.params:
        if parameter.name in names and is_given(str(parameter.name)):
            raise click.UsageError(f"{parameter.opts[-1]} {why}.")


def with_options(command: Command, options: Sequence[Callable[[Command], Command]]) -> Command:
    """Add options so that --help lists them in this order."""
    for add in reversed(options):
        command = add(command)
    return command


def database_url(*, required: bool, from_environment: bool = True) -> Callable[[Command], Command]:
    return click.option(
        "--url",
        required=required,
        envvar="SQLENC_URL" if from_environment else None,
        show_envvar=True,
        help="A SQLAlchemy URL, as in postgresql://user@host/name. It is never printed or saved.",
    )


def reads_files(command: Command) -> Command:
    """Adds the options for data files, and passes the command a `reading`."""

    @functools.wraps(command)
    def run(threads: int | None, memory_limit: str | None, **arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in _FILE_OPTIONS}
        options = {name: value for name, value in given.items() if value not in (None, ())}
        if "separator" in options:
            options["separator"] = options["separator"].replace("\\t", "\t")
        if "names" in options:
            options["names"] = [name.strip() for name in options["names"].split(",")]
        if options.pop("no_header", False):
            options["header"] = False
        with connect(threads=threads, memory_limit=memory_limit) as con, _progress(con):
            command(reading=Reading(options, con, bool(threads or memory_limit)), **arguments)

    options = [
        click.option("--" + name.replace("_", "-"), **settings)
        for name, settings in _FILE_OPTIONS.items()
    ]
    options.append(click.option("--threads", type=click.IntRange(1), help="Default: all cores."))
    options.append(
        click.option("--memory-limit", help="For DuckDB, as in 2GB; the rest spills to disk.")
    )
    return with_options(run, options)


@contextmanager
def _progress(con: Connection) -> Iterator[None]:
    """A bar for DuckDB's current query, on a terminal, once the work has taken a second."""
    if not sys.stderr.isatty():
        yield
        return
    con.execute("SET enable_progress_bar = true; SET enable_progress_bar_print = false")
    done = threading.Event()
    watcher = threading.Thread(target=_show_progress, args=(con, done), daemon=True)
    watcher.start()

    def stop() -> None:
        done.set()
        watcher.join()

    click.get_current_context().meta["stop_progress"] = stop
    try:
        yield
    finally:
        stop()


def _show_progress(con: Connection, done: threading.Event) -> None:
    if done.wait(1):
        return
    columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn()
    with progress.Progress(
        "Working", *columns, console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task("", total=100.001)  # never finished, so that the clock keeps running
        while not done.wait(0.1):
            bar.update(task, completed=max(con.query_progress(), 0))


def _clear_progress() -> None:
    click.get_current_context().meta.get("stop_progress", lambda: None)()


def say(message: object) -> None:
    _clear_progress()
    click.echo(message, err=True)


def emit(result: str | bytes) -> None:
    """Bytes, since a text stream would change a carriage return inside a level."""
    _clear_progress()
    click.echo(result.encode() if isinstance(result, str) else result, nl=False)


COMPACT = click.option(
    "--compact", is_flag=True, help="32-bit floats, and the smallest integers for codes."
)
AS_JSON = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _plain(value: Any) -> Any:
    """JSON has no NaN, no times and no classes."""
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(name): _plain(own) for name, own in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    if hasattr(value, "isoformat"):
        return value.isoformat() if value == value else None  # NaT differs from itself
    return _plain(value.item()) if hasattr(value, "item") else str(value)


def emit_json(result: Any, **more: Any) -> None:
    plain = _plain(result)
    emit(json.dumps(_plain(more) | plain if more else plain, indent=1, ensure_ascii=False) + "\n")


def time_option(name: str, description: str) -> Callable[[Command], Command]:
    def time_or_number(context: click.Context, option: click.Parameter, text: str | None) -> Any:
        for number in (int, float):
            with suppress(TypeError, ValueError):
                return number(text)  # type: ignore[arg-type]
        return text

    return click.option(name, metavar="TIME", callback=time_or_number, help=description)


def chooses_mode(command: Command) -> Command:
    return click.option(
        "--training/--serving",
        default=None,
        help=(
            "Leak-free features to train on, or features for new rows. Required if the plan uses "
            "the target."
        ),
    )(command)


def chooses_columns(command: Command) -> Command:
    """Adds --keep and --features-only, and passes the command `keep`."""

    @functools.wraps(command)
    def run(keep: Sequence[str], features_only: bool, **arguments: Any) -> None:
        if keep and features_only:
            raise click.UsageError("Give --keep or --features-only, not both.")
        command(keep=[] if features_only else list(keep) or None, **arguments)

    run = click.option("--features-only", is_flag=True, help="Keep no input column.")(run)
    return click.option(
        "--keep",
        multiple=True,
        metavar="COLUMN",
        help="An input column to keep. Repeatable. Default: all.",
    )(run)


def load_for(path: str, training: bool | None) -> se.Model:
    model = se.load(path)
    if training is None and model.plan.schemes and not model.learner:
        raise se.PlanError(
            "Pass --training for features to train on: no row sees its own target, or the "
            "future.\n"
            "Pass --serving for features of new rows: they use all fitted rows, and would leak "
            "in training."
        )
    return model
