"""The manual's examples run, and its tables are true."""

import contextlib
import os
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner

import sqlenc as se
from sqlenc.cli import main
from sqlenc.cli.shared import DIALECT_NAMES
from sqlenc.encoders import ENCODERS
from sqlenc.sql.dialects import DIALECTS
from tests.support import data
from tests.support.engines import ENGINES
from tests.support.stand_ins import STAND_INS, Guest

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "docs").glob("*.md"))


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```$", page.read_text(encoding="utf-8"), re.M | re.S)


def run_page(page, names):
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "yaml":
            Path("plan.yml").write_text(code)
        elif language == "bash":
            for line in code.splitlines():
                result = CliRunner().invoke(main, shlex.split(line)[1:], catch_exceptions=False)
                assert result.exit_code == 0, (line, result.output)


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(ROOT / "examples" / "flight_data.py")["load_flights"]().iloc[::10].to_parquet(
        "flights.parquet"
    )
    shutil.copytree(ROOT / "examples" / "dbt_flights", "project")
    run_page(ROOT / "README.md", {})
    run_page(ROOT / "docs" / "tutorial.md", tutorial := {})
    with contextlib.closing(tutorial["database"]):
        for page in PAGES:
            if page.name != "tutorial.md":
                run_page(page, dict(tutorial))
    assert Path("report.html").exists()


def test_a_page_shows_the_sql_that_its_example_prints(capsys):
    run_page(page := ROOT / "docs/reading-sql.md", {})
    assert capsys.readouterr().out == dict(blocks(page))["sql"]


@pytest.mark.engines("snowflake", "zetasql", "databricks", "redshift")
def test_a_warehouses_page_runs_on_its_stand_in(engine, tmp_path, monkeypatch):
    rows = pa.table(data.flights()[["id", "origin", "dest", "late"]][::4000].to_dict("list"))
    monkeypatch.chdir(tmp_path)
    if engine.dialect == "bigquery":
        from tests.support.bigquery_mock import Service

        (service := Service(engine)).store("flights", rows)
        monkeypatch.setattr("google.cloud.bigquery.Client", lambda own=service.client(): own)  # noqa: B008
    else:
        table = engine.load(rows)
        for schema in ("raw", "ml"):
            engine.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}")
        if engine.dialect == "snowflake":
            engine.execute("USE SCHEMA public")
        engine.execute(f"CREATE TABLE raw.flights AS SELECT * FROM {table}")
    driver = {"snowflake": "snowflake.connector", "redshift": "psycopg2"}.get(engine.dialect)
    if driver:
        monkeypatch.setattr(f"{driver}.connect", lambda *_, **__: engine.con)
    run_page(ROOT / f"docs/warehouses/{engine.dialect}.md", names := {"spark": engine.con})
    for name in ("ml.features", "ml.training_set"):
        se.undeploy(names.get("client") or names["con"], name)
    if engine.dialect != "bigquery":
        engine.execute("DROP TABLE raw.flights")


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
    assert (
        page.name == "README.md" or str(page.relative_to(ROOT)) in (ROOT / "README.md").read_text()
    )


def test_every_encoder_and_dialect_is_listed():
    listed = re.findall(
        r"^\| `(\w+)` \|", (ROOT / "docs/encoders.md").read_text(encoding="utf-8"), re.M
    )
    assert {cls.__name__ for cls in ENCODERS} <= set(listed)
    assert f"**{len(ENCODERS)} encoders" in (ROOT / "README.md").read_text()
    assert DIALECT_NAMES.split(", ") == list(DIALECTS)


def dialect_row(name):
    engines = [cls for cls in (ENGINES | STAND_INS).values() if cls.dialect == name]
    dialect = DIALECTS[name]
    status = "executed" if engines else "parsed"

    def tried(values, **options):
        try:
            se.Plan([se.MultiHot("x", **options)]).fit(pd.DataFrame({"x": values})).sql(
                "t", dialect=name
            )
        except se.UnsupportedError:
            return "refused"
        return (
            "not run"
            if "separator" not in options
            and not any("list" in cls.types and not issubclass(cls, Guest) for cls in engines)
            else status
        )

    deploys = "refused" if dialect.deploying is None else status if engines else "not run"
    limits = (
        f"{limit:,}"
        for limit in (dialect.limits.columns, dialect.limits.inline_rows, dialect.limits.sql_bytes)
    )
    hosts = {"bigquery": "ZetaSQL", "mysql": "MySQL and MariaDB", "redshift": "PostgreSQL"}
    hosts |= {"databricks": "Spark", "athena": "Trino", "snowflake": "fakesnow"}
    on = f" on {hosts[name]}" if name in hosts else ""
    return [f"`{name}`", status + on, tried(["a"], separator=" "), tried([["a"]]), deploys, *limits]


def test_the_table_of_dialects_is_true():
    headings = [
        "Dialect",
        "Serving and training",
        "Words",
        "Lists",
        "`deploy`",
        "Columns",
        "Inline rows",
        "SQL bytes",
    ]
    table = "".join(
        f"| {' | '.join(row)} |\n" for row in [headings, ["---"] * 8, *map(dialect_row, DIALECTS)]
    )
    page, place = (
        ROOT / "docs" / "dialects.md",
        r"(?s)(?<=<!-- dialects -->\n).*(?=<!-- /dialects -->)",
    )
    if os.environ.get("UPDATE_SNAPSHOTS"):
        page.write_text(re.sub(place, table, page.read_text()))
    assert re.search(place, page.read_text())[0] == table
