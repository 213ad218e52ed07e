"""The command line. It parses, calls the public API and prints."""

import atexit
import gc
import traceback
from typing import Any

import click

from sqlenc import __version__
from sqlenc.cli import encoding, fitting, production, reading
from sqlenc.errors import SqlencError


class _Error(click.ClickException):
    exit_code = 2  # 1 is for a check that ran, and failed


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """A user's mistake is one message, never a traceback."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError, click.ClickException, click.exceptions.Exit:
            raise  # click deals with these
        except (SqlencError, OSError) as error:
            raise _Error(str(error)) from None
        except KeyboardInterrupt:
            click.echo("\nAborted!", err=True)
            ctx.exit(130)
        except Exception:
            traceback.print_exc()
            ctx.exit(_Error.exit_code)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_Commands,
    commands=[
        fitting.suggest,
        fitting.fit,
        fitting.attach,
        encoding.transform,
        encoding.compile_sql,
        production.dbt,
        production.deploy,
        production.verify,
        production.status,
        production.rollback,
        production.undeploy,
        reading.drift,
        fitting.update,
        reading.show,
        reading.diff,
        reading.report,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="sqlenc")
def main() -> None:
    """Fit categorical encoders once, and get the same features from SQL on every engine.

    Exits with 1 if a check fails, and with 2 after an error. As a file, - is stdin or stdout.

    \b
    Examples:
      sqlenc fit flights.csv --plan plan.yml -o model
      sqlenc transform model flights.csv --training -o features.parquet
      sqlenc compile model --dialect postgres --from analytics.flights --serving
    """
    # Collecting among the libraries' many objects, as they load and at the end, takes 0.15 s.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
