"""Files and models behind URLs, and DuckDB's own files and settings."""

import subprocess
import sys
import uuid
from pathlib import Path

import duckdb
import fsspec
import pandas as pd
import pytest

import sqlenc as se

ROWS = pd.DataFrame({"id": range(3), "shop": ["a", "a", "b"]})
PLAN = se.Plan([se.Count("shop")])
FILES = fsspec.filesystem("memory")


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield f"memory://{uuid.uuid4().hex}"
    assert not list(tmp_path.iterdir())


def test_files_folders_and_globs_are_read_and_written(root):
    for year, part in ((2023, ROWS[:1]), (2024, ROWS[1:])):
        part.to_csv(f"{root}/rows/year={year}/part.csv", index=False)
    FILES.pipe(f"{root}/plan.yml", PLAN.to_yaml().encode())
    model = se.Plan.read(f"{root}/plan.yml").fit(f"{root}/rows/*/*.csv")
    model.write(f"{root}/rows", f"{root}/out/features.parquet")
    found = pd.read_parquet(f"{root}/out/features.parquet")
    assert found[["year", "shop_count"]].values.tolist() == [[2023, 2], [2024, 2], [2024, 1]]
    FILES.rm(f"{root}/rows/year=2023/part.csv")
    assert PLAN.fit(Path(f"{root}/rows")).summary().rows == 2
    with pytest.raises(se.PlanError, match="also an input"):
        model.write(part := f"{root}/rows/year=2024/part.csv", part)
    with pytest.raises(se.DataError, match="no data file at 'memory://"):
        PLAN.fit(f"{root}/nothing.csv")


def test_a_model_is_saved_replaced_and_guarded(root):
    (first := PLAN.fit(ROWS)).save(root)
    before, one, other = set(FILES.find(root)), se.load(root), se.load(root)
    assert one.fingerprint == first.fingerprint
    one.update(ROWS[:1]).save(root)
    assert len(after := set(FILES.find(root))) == len(before)
    assert after != before
    with pytest.raises(se.FormatError, match="would lose it"):
        other.update(ROWS[2:]).save(root)
    assert se.load(root).table("shop").shop_count.tolist() == [3, 1]


def test_a_url_that_cannot_be_opened_is_never_a_folder(root, monkeypatch):
    model = PLAN.fit(ROWS)
    with pytest.raises(se.PlanError, match="has to be a local path"):
        model.to_dbt(root, name="f", dialect="duckdb", ref="rows")
    monkeypatch.setitem(sys.modules, "fsspec", None)
    for use in (model.save, se.load, PLAN.fit, lambda url: model.write(ROWS, f"{url}/a.csv")):
        with pytest.raises(se.PlanError, match="takes fsspec"):
            use(root)


def test_a_duckdb_file_is_read_beside_another_reader(tmp_path):
    with duckdb.connect(path := str(tmp_path / "shops.duckdb")) as con:
        con.from_df(ROWS).create("sales")
        assert PLAN.fit("sales", con=f"duckdb:///{path}").summary().rows == 3
    script = "import duckdb, sys; c = duckdb.connect(sys.argv[1], True); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, path], **pipes) as reader:
        reader.stdout.readline()
        model = PLAN.fit("sales", con=f"duckdb:///{path}")
        assert model.verify(path, source="sales").ok
        assert model.transform(path).df().shop_count.tolist() == [2, 2, 1]
        reader.communicate(b"\n")


def test_a_locked_down_duckdb_will_do():
    con = duckdb.connect(config={"enable_external_access": False})
    con.execute("CREATE TABLE t AS SELECT 'k' || (range % 300) AS shop FROM range(600)")
    model = PLAN.fit("t", con=con)
    lazy, other = (
        model.transform("t", con=con, keep=[]),
        PLAN.fit(ROWS).transform("t", con=con, keep=[]),
    )
    assert (set(lazy.fetchall()), set(other.fetchall())) == ({(2,)}, {(0,)})
    model.deploy(con, source="t", name="f")
    assert model.verify(con, name="f").ok
