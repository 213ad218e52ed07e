"""Installed away from the checkout, from a wheel and from a git URL."""

import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BIN = "Scripts" if sys.platform == "win32" else "bin"


def run(*command, cwd):
    done = subprocess.run([str(part) for part in command], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_installed_commands_work(origin, tmp_path):
    source, uv = tmp_path / "source", [sys.executable, "-m", "uv", "--quiet"]
    for name in ("sqlenc", "templates"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    if origin == "wheel":
        run(*uv, "build", cwd=source)  # the wheel is built from the sdist
        (package,) = source.glob("dist/*.whl")
    else:
        run("git", "init", cwd=source)
        run("git", "add", ".", cwd=source)
        run(
            "git",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.com",
            "commit",
            "-m",
            "test",
            cwd=source,
        )
        package = f"sqlenc @ git+{source.as_uri()}"
    run(*uv, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    run(*uv, "pip", "install", "--python", "env", package, cwd=tmp_path)
    shutil.rmtree(source, ignore_errors=True)

    sqlenc = tmp_path / "env" / BIN / "sqlenc"
    (tmp_path / "rows.csv").write_text("pet,y\ncat,1\ncat,0\ndog,0\n")
    (tmp_path / "plan.yml").write_text(
        "target: y\nencoders: [{encoder: target, columns: pet, smoothing: 0}]"
    )
    run(sqlenc, "fit", "rows.csv", "--plan", "plan.yml", "-o", "model", cwd=tmp_path)
    sql = run(
        sqlenc,
        "compile",
        "model",
        "--dialect",
        "sqlite",
        "--serving",
        "--from",
        "SELECT 'cat' AS pet",
        cwd=tmp_path,
    )
    assert sqlite3.connect(":memory:").execute(sql).fetchall() == [("cat", 0.5)]
    run(sqlenc, "report", "model", "-o", "report.html", cwd=tmp_path)  # from the wheel's templates
    assert "pet_target" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_sqlglots_compiled_build_writes_the_same_sql(tmp_path, monkeypatch):
    """It takes the place of the pure one as soon as any other package asks for it."""
    install = [sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable]
    run(*install, "--target", tmp_path, "--only-binary", ":all:", "sqlglotc<31", cwd=ROOT)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    where = "import sqlglot.generator; print(sqlglot.generator.__file__)"
    assert Path(run(sys.executable, "-c", where, cwd=ROOT).strip()).suffix in (".so", ".pyd")
    snapshots = "tests/sql/test_parsed_dialects.py::test_snapshot"
    assert " passed" in run(sys.executable, "-m", "pytest", "-n0", snapshots, cwd=ROOT)
