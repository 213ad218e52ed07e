"""Kills, full disks, threads, interrupts and inputs past the limits."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pytest

import sqlenc as se
from tests.support import data
from tests.support.compare import assert_same
from tests.support.dbt import empty_project

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, signals and /proc")
PLAN = se.Plan([se.Target("tailnum"), se.OneHot("origin")], target="late", row_id="id")
COMMANDS = {
    "fit": "fit second.parquet --plan plan.yml -o model",
    "update": "update model second.parquet",
    "transform": "transform newer second.parquet --serving -o features.csv",
    "dbt": "dbt newer --project-dir project --ref rows --dialect duckdb --name features",
}


def files(folder):
    """What a user sees; hidden files are no output."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        path.as_posix(): (folder / path).read_bytes()
        for path in paths
        if not any(part.startswith(".") for part in path.parts)
    }


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    folder, rows = (
        tmp_path_factory.mktemp("before"),
        data.flights()[["id", "tailnum", "origin", "late"]],
    )
    first, second = rows.iloc[:3000], rows.iloc[3000:6000]
    second.to_parquet(folder / "second.parquet")
    (folder / "plan.yml").write_text(PLAN.to_yaml())
    empty_project(folder / "project")
    model = PLAN.fit(first)
    model.save(folder / "model")
    model.write(first, folder / "features.csv", training=False)
    model.to_dbt(folder / "project", ref="rows", dialect="duckdb", name="features")
    PLAN.fit(second).save(folder / "newer")
    return folder


@pytest.fixture(scope="module")
def run_in():
    """Runs a command in a fresh process, which has its imports done, and gives its exit code."""
    with subprocess.Popen(
        [sys.executable, "-m", "tests.support.forking"],
        cwd=Path(__file__).parents[1],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as server:

        def run(folder, command, *, kill_at_step=-1, kill_after=0.0, file_limit=0):
            print(
                folder,
                command,
                kill_at_step,
                kill_after,
                file_limit,
                sep="\t",
                file=server.stdin,
                flush=True,
            )
            code, steps, seconds = server.stdout.readline().split()
            return int(code), int(steps), float(seconds)

        yield run
        server.stdin.close()


def assert_whole(folder, old, new):
    found = files(folder)
    assert se.load(folder / "model").fingerprint in {
        se.load(each / "model").fingerprint for each in (old, new)
    }
    versions = files(old), files(new)
    assert [
        path
        for path, content in found.items()
        if all(content != version.get(path) for version in versions)
    ] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_a_kill_at_any_moment_leaves_everything_whole(name, before, run_in, tmp_path):
    after = shutil.copytree(before, tmp_path / "after")
    code, steps, seconds = run_in(after, COMMANDS[name])
    assert code == 0
    assert files(after) != files(before)
    rng, killed = random.Random(0), 0
    # Half by the clock, and half at operations on files, which are too quick to hit by chance.
    moments = [{"kill_after": rng.uniform(0.001, seconds)} for _ in range(8)]
    for number, moment in enumerate(
        moments + [{"kill_at_step": rng.randrange(steps)} for _ in range(10)]
    ):
        folder = shutil.copytree(before, tmp_path / str(number))
        killed += run_in(folder, COMMANDS[name], **moment)[0] == -signal.SIGKILL
        assert_whole(folder, before, after)
    assert killed >= 10
    run_in(folder, COMMANDS[name])
    assert files(folder).items() >= files(after).items()


@pytest.mark.parametrize("name", COMMANDS)
def test_a_write_that_runs_out_of_space_loses_nothing(name, before, run_in, tmp_path):
    folder = shutil.copytree(before, tmp_path / "full")
    assert run_in(folder, COMMANDS[name], file_limit=4000)[0] == 2
    assert files(folder).items() >= files(before).items()
    assert se.load(folder / "model").fingerprint == se.load(before / "model").fingerprint
    assert not list(folder.rglob("*.partial"))


def test_updates_at_once_lose_no_batch_silently(before, tmp_path):
    folder = shutil.copytree(before, tmp_path / "race")
    for at in range(3):
        data.flights().iloc[10_000 + at * 100 : 10_100 + at * 100].to_parquet(
            folder / f"{at}.parquet"
        )
    commands = [
        [sys.executable, "-m", "sqlenc", "update", "model", f"{at}.parquet"] for at in range(3)
    ]
    runs = [
        subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True)
        for command in commands
    ]
    refused = sum("would lose it" in run.communicate()[1] for run in runs)
    assert refused == sum(run.returncode != 0 for run in runs) < 3
    assert se.load(folder / "model").summary().rows == 3300 - 100 * refused


def test_one_model_serves_many_threads():
    rows = data.flights().iloc[:20_000]
    batches = [rows.iloc[at * 50 : at * 50 + 1 + at % 40] for at in range(160)]
    expected, model = PLAN.fit(rows).transform(rows, training=False, keep=[]), PLAN.fit(rows)
    with ThreadPoolExecutor(16) as pool:
        for found in pool.map(
            lambda batch: model.transform(batch, training=False, keep=[]), batches
        ):
            assert_same(found, expected.loc[found.index], rtol=0)


def test_memory_stays_flat_and_nothing_is_left_behind(tmp_path):
    script = """
import pyarrow as pa, sqlenc as se
model = se.Plan([se.Count("k")]).fit(pa.table({"k": ["a", "b"]}))
def resident_after(calls):
    for at in range(calls):
        model.transform(pa.table({"k": ["a", str(at)]}))
    return int(open("/proc/self/statm").read().split()[1]) * 4096
first = resident_after(500)
print(resident_after(4500) - first)
"""
    growth = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert int(growth.stdout) < 5_000_000
    assert os.listdir(tmp_path) == []


def test_a_lazy_result_lives_in_the_users_connection_and_leaves_nothing_there(tmp_path):
    con = duckdb.connect()
    con.execute(
        "CREATE TABLE input_rows AS SELECT range AS id, range % 3 AS k, range % 2 AS y FROM "
        "range(60)"
    )
    con.execute(f"COPY input_rows TO '{tmp_path}/rows.csv'")
    settings = con.sql("FROM duckdb_settings()").fetchall()
    plan = se.Plan([se.Target("k")], target="y")
    plan.fit(tmp_path / "rows.csv", con=con)
    with pytest.raises(se.PlanError):
        se.Plan([se.Dummy("k", reference=9)]).fit(tmp_path / "rows.csv", con=con)
    plan.fit("input_rows", con=con).transform("input_rows", training=True, con=con).to_table(
        "features"
    )
    assert con.sql("SHOW ALL TABLES").select("name").order("name").fetchall() == [
        ("features",),
        ("input_rows",),
    ]
    assert con.sql("SELECT COUNT(k_target) FROM features").fetchall() == [(60,)]
    assert con.sql("FROM duckdb_settings()").fetchall() == settings


def test_ctrl_c_stops_a_query_that_would_run_for_hours():
    script = """
import duckdb, signal, sqlenc as se
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts out ignoring it
rows = duckdb.sql("SELECT range % 7 AS k FROM range(10000000000000)")
plan = se.Plan([se.Count("k")])
plan.fit(rows.limit(9))  # so that the signal meets the query, not an import
print(flush=True)
try:
    plan.fit(rows)
except KeyboardInterrupt:
    print("stopped")
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, text=True
    ) as process:
        process.stdout.readline()
        time.sleep(1.5)
        process.send_signal(signal.SIGINT)
        try:
            assert process.communicate(timeout=20)[0] == "stopped\n"
        finally:
            process.kill()


def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time():
    script = """
import resource
import pyarrow as pa, sqlenc as se
rows = pa.table({"k": range(60_000), "y": [0, 1] * 30_000, "t": [0, 1] * 30_000})
se.Plan([se.Count("k")]).fit(rows)
resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
aliases = "a0: &a0 [x, x]\\n"
aliases += "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\\n" for n in range(1, 60))
nested = "k"
for _ in range(50_000):
    nested = {"bucket": nested, "buckets": 2}
for attempt in [
    lambda: se.Plan.from_yaml(aliases),
    lambda: se.Plan.from_yaml("encoders: &a [*a]"),
    lambda: se.Plan.from_yaml("[" * 1_000_000),
    lambda: se.Plan.from_yaml("#" * 5_000_000),
    lambda: se.Count(nested),
    lambda: se.Plan([se.Count([f"c{at}" for at in range(6000)])]),
    lambda: se.KFold(10**9),
    lambda: se.Ordered(10**6),
    lambda: se.Hashing("k", buckets=2**40, output="index"),
    lambda: se.CountMin(2**40, 4),
    lambda: se.Plan([se.Hashing("k", buckets=2**24)]).fit(rows).transform(rows),
    lambda: se.Plan([se.Hashing("k", buckets=2**24)]).fit(rows).check_sql(dialect="postgres"),
    lambda: se.Plan([se.Helmert("k")]).fit(rows).transform(rows, form="sparse"),
    lambda: se.Plan([se.Polynomial("k")]).fit(rows),
    lambda: se.Plan([se.Target("y")], target="k", task="multiclass").fit(rows),
    lambda: se.Plan([se.Quantile("y")], target="t", scheme=se.KFold(column="k")).fit(rows),
    lambda: se.Plan([se.Count("k")]).fit(rows).sql("t", dialect="athena"),
]:
    try:
        attempt()
        print("accepted")
    except se.SqlencError:
        print("refused")
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout.split() == ["refused"] * script.count("lambda:"), run.stderr[-2000:]
