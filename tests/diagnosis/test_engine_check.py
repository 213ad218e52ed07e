"""`verify --full` passes on a sound engine, and finds a dialect that is broken."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from click.testing import CliRunner

import sqlenc as se
from sqlenc.cli import main
from sqlenc.diagnosis.trials import trials
from sqlenc.encoders import ENCODERS
from sqlenc.sql.dialects import DIALECTS

SCHEMAS = {
    "duckdb": "main",
    "sqlite": "main",
    "mysql": "test",
    "postgres": "public",
    "redshift": "public",
    "snowflake": "public",
}


@pytest.mark.engines(
    *["duckdb", "sqlite", "postgres", "mysql", "mariadb", "clickhouse", "spark", "trino"],
    *["redshift", "redshift_old", "snowflake"],
)
def test_it_passes(engine):
    result = se.verify_engine(engine.dbapi, schema=SCHEMAS.get(engine.dialect, "default"))
    assert result.ok, result
    assert (result.dialect, len(result.results) > 18) == (engine.dialect, True)


def test_it_tries_every_encoder():
    tried = {type(encoder) for _, plan in trials(splits_words=True) for encoder in plan.encoders}
    assert tried == set(ENCODERS)


@pytest.mark.parametrize(
    ("broken", "trial"),
    [
        ({"hash": "LENGTH(MD5(x))"}, "hashing"),
        ({"exact": "x"}, "awkward levels"),
        ({"escape": lambda text: "'%a%'" if "%%" in text else None}, "levels arrive unchanged"),
    ],
)
def test_it_finds_what_is_broken_and_cleans_up(broken, trial, monkeypatch, tmp_path):
    monkeypatch.setitem(DIALECTS, "sqlite", replace(DIALECTS["sqlite"], **broken))
    with closing(sqlite3.connect(tmp_path / "db")) as con:
        con.execute("CREATE TABLE mine (secret TEXT)")
        command = ["verify", "--full", "--url", f"sqlite:///{tmp_path}/db", "--schema", "main"]
        result = CliRunner().invoke(main, command)
        assert (result.exit_code, f"FAILED {trial}:" in result.output) == (1, True), result.output
        left = con.execute("SELECT name FROM sqlite_master WHERE name NOT LIKE 'sqlite%'")
        assert left.fetchall() == [("mine",)]
