"""Deployed views and dbt builds."""

import json
import random
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

import sqlenc as se
from benchmarks.harness import publish, seconds, timed
from tests.support.dbt import OPTIONS, Warehouse
from tests.support.engines import ENGINES

QUERIES = 2000


def users(levels, rows):
    numbers = np.arange(rows)
    return pd.DataFrame(
        {
            "id": numbers,
            "k": [f"user {at % levels}" for at in numbers],
            "y": np.random.default_rng(0).random(rows),
        }
    )


def view_row():
    """One row of a view with a million levels, against a view by hand over an indexed table."""
    rows, table = users(1_000_000, 1_000_000), []
    model = se.Plan([se.Target("k", smoothing=1)], target="y").fit(rows)
    ids = random.Random(0).sample(range(len(rows)), QUERIES)
    for name in ("postgres", "sqlite"):
        engine = ENGINES[name]()
        with engine.stack:
            engine.start()
            source, lookup = engine.load(rows), engine.load(model.table("k")[["k", "k_target"]])
            for own, column in ((source, "id"), (lookup, "k")):
                engine.execute(f"CREATE UNIQUE INDEX {own}_key ON {own} ({column})")
            model.deploy(engine.con, source=source, name="ours", training=False)
            engine.execute(
                f"CREATE VIEW by_hand AS SELECT t.*, COALESCE(k_target, {rows.y.mean()}) AS "
                f"k_target FROM {source} AS t LEFT JOIN {lookup} AS v ON t.k = v.k"
            )

            def ask(view, is_bound, engine=engine):
                marker = "%s" if engine.dialect == "postgres" else "?"
                text = f"SELECT * FROM {view} WHERE id = "
                with closing(engine.con.cursor()) as cursor:
                    each = ((text + marker, [at]) if is_bound else (f"{text}{at}",) for at in ids)
                    return [cursor.execute(*own).fetchall() for own in each]

            for is_bound in (True, False):
                (ours, found), (plain, expected) = (
                    timed(lambda view=view, is_bound=is_bound: ask(view, is_bound))
                    for view in ("ours", "by_hand")
                )
                assert found == expected
                times = (f"{own / QUERIES * 1e6:.3g} µs" for own in (ours, plain))
                how = "a parameter" if is_bound else "a literal"
                table.append([name, how, *times, f"{ours / plain:.2f}"])
    publish(
        "benchmarks.md", "view_row", ["Engine", "The id as", "Deployed", "By hand", "Ratio"], table
    )


def dbt():
    """`dbt build` of 200,000 rows and a lookup of 100,000 levels."""
    rows, table = users(100_000, 200_000), []
    model = se.Plan([se.Target("k", smoothing=5)], target="y", row_id="id").fit(rows)
    options = OPTIONS | {"ref": None, "source": "raw.flights", "materialize": "table"}
    for name in ("duckdb", "postgres"):
        engine = ENGINES[name]()
        with engine.stack, tempfile.TemporaryDirectory() as folder:
            engine.start()
            warehouse = Warehouse(engine, project := Path(folder, "project"))
            (project / "models/stg_flights.sql").unlink()
            warehouse.add(rows)
            model.to_dbt(project, **options)
            for loader in ["sqlenc's", "dbt's"] if name == "postgres" else ["dbt's"]:
                if loader == "dbt's":
                    (project / "macros/sqlenc/load_seeds.sql").unlink()
                warehouse.dbt("build")  # which parses the project
                start = time.perf_counter()
                assert warehouse.dbt("build") == set()
                whole, spent = time.perf_counter() - start, {"seed": 0, "model": 0, "test": 0}
                for node in json.loads((project / "target/run_results.json").read_text())[
                    "results"
                ]:
                    spent[node["unique_id"].partition(".")[0]] += node["execution_time"]
                table.append([name, loader, *map(seconds, [whole, *spent.values()])])
            warehouse.check("features", model, rows, rtol=0)
    publish(
        "benchmarks.md",
        "dbt",
        ["Adapter", "Seed loader", "Build", "Seed", "Models", "Tests"],
        table,
    )
