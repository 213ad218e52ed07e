"""The examples run, and print what they promise."""

import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

import sqlenc as se
from tests.support import dbt
from tests.support.compare import assert_same

EXAMPLES = Path(__file__).parents[1] / "examples"
PRINTS = {
    "flights.py": ["Learner: LGBMClassifier of 50 trees", "All 27,020 probabilities equal"],
    "rents.py": ["intercept 3500.00, city_sf 500.00, city_seattle -1000.00", "city_nyc 166.67"],
    "clicks.py": ["user_backoff", "user_ad_rate"],
    "words.py": ["(3, 1048576)", "MD5"],
    "point_in_time.py": ["November: AUC 0.", "December, updated with November: AUC 0."],
}


def test_every_example_is_listed():
    assert {path.name for path in EXAMPLES.glob("*.py")} == {
        *PRINTS,
        "flight_data.py",
        "dbt_scores.py",
        "scorecard.py",
    }


def printed(folder, name, *arguments):
    command = [sys.executable, EXAMPLES / name, *arguments]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


@pytest.mark.parametrize("name", PRINTS)
def test_example(name, tmp_path):
    output = printed(tmp_path, name)
    assert [text for text in PRINTS[name] if text not in output] == []
    assert name != "flights.py" or output.count("\n") <= 25


@pytest.mark.engines("duckdb")
def test_the_scores_build_in_dbt(engine, tmp_path):
    program, project = dbt.installed(), tmp_path / "project"
    printed(tmp_path, "dbt_scores.py", project)
    code, output = dbt.run_dbt(program, project, ["build"])
    assert code == 0, output
    assert "delay_risk_parity" in output
    with duckdb.connect(project / "flights.duckdb") as warehouse:
        found = warehouse.sql("FROM delay_risk").df()
    expected = se.load(project / "model").transform(found, keep=[])
    assert len(found) == 32_735
    assert_same(found[["probability"]], expected)


@pytest.mark.engines("postgres")
def test_the_scorecard_is_served_by_postgres(engine, tmp_path):
    engine.execute("CREATE DATABASE loans")
    url = f"postgresql+psycopg://postgres@127.0.0.1:{engine.port}/loans"
    output = printed(tmp_path, "scorecard.py", url)
    assert "postgres gives DuckDB's features on all 1,000 rows" in output
    assert "reason_2" in output
