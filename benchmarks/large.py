"""40 million rows from Parquet to Parquet, under a memory limit."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

import sqlenc as se
from benchmarks.engines import fold_by_hand
from benchmarks.harness import publish, seconds

ROWS, LIMIT = 40_000_000, "1200MB"
KEYS = ["user", "item"]


def measured(folder, *commands):
    """The time for all of the commands, and the largest peak of memory."""
    start, peak = time.perf_counter(), 0
    for command in commands:
        process = subprocess.Popen(
            [sys.executable, *command],
            cwd=folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        printed = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
        if b"Out of Memory" in printed:
            return ["out of memory", ""]
        assert status == 0, printed
        peak = max(peak, usage.ru_maxrss / 2**20)
    return [seconds(time.perf_counter() - start), f"{peak:.2f} GB"]


def wide_by_hand():
    """One row for each level, with a column for each fold, which takes the least memory."""
    others = [f"FILTER (fold <> {at})" for at in range(5)]
    priors = ", ".join(f"AVG(y) {other} AS p{at}" for at, other in enumerate(others))
    means = ", ".join(
        f"(COALESCE(SUM(y) {other}, 0) + 10 * (SELECT p{at} FROM p)) / (COUNT(*) {other} + 10) AS "
        f"v{at}"
        for at, other in enumerate(others)
    )
    steps = [
        f"r AS NOT MATERIALIZED (SELECT *, {fold_by_hand()} AS fold FROM 'rows.parquet' t)",
        f"p AS (SELECT {priors} FROM r)",
    ]
    steps += [
        f'm{at} AS (SELECT "{key}" AS k, {means} FROM r GROUP BY 1)' for at, key in enumerate(KEYS)
    ]
    items = (
        f"CASE fold {' '.join(f'WHEN {j} THEN m{at}.v{j}' for j in range(5))} END AS f{at}"
        for at in range(2)
    )
    joins = (f'LEFT JOIN m{at} ON t."{key}" = m{at}.k' for at, key in enumerate(KEYS))
    return f"WITH {', '.join(steps)} SELECT id, {', '.join(items)} FROM r t {' '.join(joins)}"


def large():
    with tempfile.TemporaryDirectory() as folder:
        level = "(POWER(HASH(range, '{0}') / 2e19, 3) * {1})::INT::TEXT || '{0}' AS \"{0}\""
        columns = (
            f"range AS id, (HASH(range) % 4 = 0)::INT AS y, {level.format('user', 2_550_000)}, "
            f"{level.format('item', 380_000)}"
        )
        duckdb.sql(f"COPY (SELECT {columns} FROM range({ROWS})) TO '{folder}/rows.parquet'")
        Path(folder, "plan.yml").write_text(
            se.Plan([se.Target(KEYS, smoothing=10)], target="y", row_id="id").to_yaml()
        )
        command = "fit rows.parquet --plan plan.yml -o model --features ours.parquet --keep id"
        ours = measured(folder, ["-m", "sqlenc", *command.split(), "--memory-limit", LIMIT])

        def by_hand(order):
            query = wide_by_hand()
            script = "import duckdb, sys; duckdb.execute(sys.argv[1])"
            statements = f"SET memory_limit = '{LIMIT}'; COPY ({query} {order}) TO 'hand.parquet'"
            return measured(folder, ["-c", script, statements])

        results = {
            "sqlenc, in the input's order, with the model": ours,
            "By hand, in the input's order": by_hand("ORDER BY t.id"),
            "By hand, in any order": by_hand(""),
        }
        gap = duckdb.sql(
            "SELECT MAX(ABS(user_target - f0) + ABS(item_target - f1)) FROM "
            f"'{folder}/ours.parquet' JOIN '{folder}/hand.parquet' USING (id)"
        )
        assert gap.fetchall()[0][0] < 1e-9
        print("levels:", [key.levels for key in se.load(f"{folder}/model").summary().keys])
    publish(
        "benchmarks.md",
        "large",
        ["Step", "Time", "Peak memory"],
        [[name, *figures] for name, figures in results.items()],
    )
