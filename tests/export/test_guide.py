"""The commands of docs/production.md, with a real dbt."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

import sqlenc as se
from sqlenc.cli import main
from tests.support.dbt import PLAN, Warehouse, flights

GUIDE = Path(__file__).parents[2] / "docs" / "production.md"
AUTHOR = {
    f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}


@pytest.mark.engines("duckdb")
def test_the_guide_refits_and_rolls_back(engine, tmp_path, monkeypatch):
    warehouse = Warehouse(engine, tmp_path / "project")
    monkeypatch.chdir(warehouse.folder)
    subprocess.run(["git", "init", "--quiet"], check=True)

    def follow(block):
        for program, *arguments in map(shlex.split, block.splitlines()):
            if program == "export":
                monkeypatch.setenv(*arguments[0].split("="))
            elif program == "dbt":
                assert set(warehouse.run(*arguments).values()) <= {"success", "pass", "warn"}
            elif program == "sqlenc":
                result = CliRunner().invoke(main, arguments)
                assert result.exit_code == 0, (arguments, result.output)
            else:
                subprocess.run([program, *arguments], check=True, env=os.environ | AUTHOR)

    first, nightly, monthly, back = re.findall(r"```sh\n(.*?)```", GUIDE.read_text(), re.S)
    rows = flights()
    old, new = rows[rows.index % 20 > 0], rows[rows.index % 20 == 0]
    warehouse.add(old)
    follow(first)
    warehouse.add(new)
    follow(nightly)
    warehouse.check("features", PLAN.fit(old), rows)
    follow(monthly)
    warehouse.check("features", PLAN.fit(rows), rows)
    follow(back)
    warehouse.check("features", PLAN.fit(old), rows)
    assert se.load("model").summary().rows == len(old)
