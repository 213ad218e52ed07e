"""The example project, and a real dbt to run it."""

import atexit
import functools
import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa

import sqlenc as se
from tests.support import data, servers
from tests.support.compare import assert_same
from tests.support.engines import DuckDB, skip_or_fail

EXAMPLE = Path(__file__).parents[2] / "examples" / "dbt_flights"
PLAN = se.Plan.read(EXAMPLE / "plan.yml")
OPTIONS = {"ref": "stg_flights", "name": "features", "dialect": ["duckdb", "postgres"]}


def flights(start=0, count=6000):
    """Real flights, with awkward levels both in a seed (tailnum) and inline (dest)."""
    rows = data.flights().iloc[start * 40 : (start + count) * 40 : 40]
    rows = rows[["id", "origin", "dest", "carrier", "flight", "tailnum", "late"]].astype(
        {"dest": object, "tailnum": object}
    )
    awkward = [*data.AWKWARD, "{% endraw %}", "{# c #}", "{% endmacro %}", "\r", "nUll"] * 3
    rows.iloc[: len(awkward), [2, 5]] = [[level, level] for level in awkward[:count]]
    return rows.reset_index(drop=True)


@functools.cache
def _server(program):
    command = [program.with_name("python"), Path(__file__).with_name("dbt_server.py")]
    command.insert(1, "-P")  # or this very module would be taken for dbt
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    server = subprocess.Popen(command, env=os.environ | {"DO_NOT_TRACK": "1"}, **pipes)
    atexit.register(server.communicate)
    return server


def installed():
    try:
        remedy = "install dbt: see docs/contributing.md"
        return servers.find_program("dbt", [servers.INSTALLED / "dbt/bin/dbt"], remedy)
    except servers.Missing as error:
        return skip_or_fail("dbt", error)


def run_dbt(program, folder, arguments, **settings):
    """Its exit code, and what it printed."""
    server = _server(program)
    request = [str(folder), settings, [*arguments, "--no-version-check"]]
    print(json.dumps(request), file=server.stdin, flush=True)
    return int(server.stdout.readline()), (folder.parent / "dbt.out").read_text()


class Warehouse:
    """The example project, and the database that one of its targets uses."""

    def __init__(self, engine, folder):
        self.engine, self.folder, self.program = engine, folder, installed()
        self.is_duckdb = engine.dialect == "duckdb"
        self.schema = "main" if self.is_duckdb else "analytics"
        shutil.copytree(EXAMPLE, folder)
        self.execute(
            "DROP SCHEMA IF EXISTS raw CASCADE; DROP SCHEMA IF EXISTS analytics CASCADE; CREATE "
            "SCHEMA raw"
        )

    @contextmanager
    def _open(self):
        if not self.is_duckdb:
            yield self.engine
            return
        file = DuckDB()
        with duckdb.connect(
            self.folder / "flights.duckdb"
        ) as file.con:  # dbt needs the file for itself
            yield file

    def execute(self, sql):
        with self._open() as engine:
            engine.execute(sql.format(schema=self.schema))

    def add(self, rows):
        with self._open() as engine:
            engine.create(
                "raw.more", pa.Table.from_pandas(rows, preserve_index=False), engine.types
            )
        self.execute("CREATE TABLE IF NOT EXISTS raw.flights AS SELECT * FROM raw.more LIMIT 0")
        self.execute("INSERT INTO raw.flights SELECT * FROM raw.more; DROP TABLE raw.more")
        self.execute("ANALYZE raw.flights")

    def run(self, *arguments):
        """The status of each node. `output` then has what dbt printed."""
        port, target = str(getattr(self.engine, "port", 0)), "dev" if self.is_duckdb else "prod"
        settings = {"PGPORT": port, "PGUSER": "postgres", "PGDATABASE": "postgres"}
        (results := self.folder / "target" / "run_results.json").unlink(missing_ok=True)
        arguments = [*arguments, "--target", target]
        _, self.output = run_dbt(self.program, self.folder, arguments, **settings)
        assert results.exists(), self.output
        found = json.loads(results.read_text())["results"]
        return {own["unique_id"].split(".")[2]: own["status"] for own in found}

    def dbt(self, *arguments):
        """The tests that failed or warned, where no node had an error."""
        statuses = self.run(*arguments)
        assert statuses, self.output
        assert "error" not in statuses.values(), self.output
        return {name for name, status in statuses.items() if status in ("fail", "warn")}

    def query(self, sql):
        with self._open() as engine:
            return engine.query(sql.format(schema=self.schema))

    def check(self, name, model, rows, *, training=False, rtol=1e-9):
        found = self.query(f"SELECT * FROM {self.schema}.{name} ORDER BY id")
        expected = model.transform(
            rows, training=training, keep=["id"], history=rows if training else None
        )
        assert_same(found[expected.columns], expected, rtol=rtol)


def empty_project(folder):
    """With one model, `rows`."""
    (folder / "models").mkdir(parents=True)
    (folder / "models" / "rows.sql").write_text("select 1")
    (folder / "dbt_project.yml").write_text("name: project")
