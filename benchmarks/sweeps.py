"""Every encoder, scheme, interface and kind of input, and how time and memory grow."""

import functools
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa

import sqlenc as se
from benchmarks.harness import publish, seconds, skewed, timed
from sqlenc.encoders import ENCODERS
from sqlenc.sklearn import SQLEncoder
from tests.support import catalog as known
from tests.support.data import flights


def quick(job):
    return timed(job, budget=0.5, most=3)


def three_times(plan, rows, finish=lambda result: result):
    """Fitting, serving and training, each on a model that has kept nothing from earlier calls."""
    fitting, model = quick(lambda: plan.fit(rows))
    modes = (False, True) if plan.schemes else (False,)
    others = [
        quick(
            lambda mode=mode: finish(
                se.Model(model._fitted).transform(rows, training=mode, keep=[])
            )
        )[0]
        for mode in modes
    ]
    return [*map(seconds, [fitting, *others]), ""][:3]


def catalog():
    rows = flights().assign(
        ts=lambda t: pd.to_datetime(t.time_hour),
        customer=lambda t: t.carrier,
        part=lambda t: t.month,
    )
    rows = rows.assign(route=rows.origin + "," + rows.carrier)
    table = []
    for cls, example in zip(ENCODERS, known.PLAIN, strict=True):
        usual = "carrier" if "order" in example.options() else "tailnum"
        key = {se.MultiHot: "route", se.Numeric: "distance"}.get(cls, usual)
        target = "arr_delay" if known.first_task(example) == "regression" else "late"
        plan = se.Plan([example.replace(columns=key)], target=target, row_id="id")
        table.append([f"{cls.__name__}({key})", *three_times(plan, rows)])
    schemes = [
        se.KFold(by="carrier"),
        se.NestedKFold(),
        se.Ordered(),
        se.OtherRows(),
        se.Holdout("ts", "2013-07-01"),
    ]
    schemes += [
        se.PointInTime("ts"),
        se.PointInTime("ts", delay="1d", window="30d"),
        se.PointInTime("ts", half_life="30d"),
    ]
    for scheme in schemes:
        plan = se.Plan([se.Target("tailnum")], target="late", row_id="id", scheme=scheme)
        table.append([f"Target under `{scheme!r}`", *three_times(plan, rows)])
    publish("benchmarks.md", "catalog", ["Encoder", "Fit", "Serving", "Training"], table)


def inputs():
    rows, keys = skewed(1_000_000, [40, 50_000]), ["c40", "c50000"]
    plan = se.Plan([se.Target(keys)], target="y", row_id="id")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rows.to_csv(folder / "rows.csv", index=False)
        rows.to_parquet(folder / "rows.parquet", row_group_size=100_000)
        kinds = {
            "pandas, str": rows,
            "pandas, object": rows.astype(dict.fromkeys(keys, object)),
            "pandas, category": rows.astype(dict.fromkeys(keys, "category")),
            "pandas, integer keys": rows.assign(**{key: rows[key].factorize()[0] for key in keys}),
            "pandas, a key with NULL": rows.assign(c40=rows.c40.where(rows.id % 9 > 0)),
            "pandas, text row ids": rows.assign(id="r" + rows.id.astype(str)),
            "Polars": pl.from_pandas(rows),
            "Arrow": pa.Table.from_pandas(rows),
        }
        table = [[name, *three_times(plan, given)] for name, given in kinds.items()]
        table += [
            [name, *three_times(plan, folder / f"rows.{name.lower()}", pa.table)]
            for name in ("CSV", "Parquet")
        ]
        recoded = se.File(folder / "rows.csv", encoding="cp1252")
        fitting = quick(lambda: ((folder / "rows.csv").touch(), plan.fit(recoded)))[0]
        table.append(["CSV in Windows-1252", seconds(fitting), "", ""])
        fitting, encoder = quick(lambda: SQLEncoder().fit(rows[keys], rows.y))
        times = [
            fitting,
            quick(lambda: encoder.transform(rows[keys]))[0],
            quick(lambda: encoder.fit_transform(rows[keys], rows.y))[0],
        ]
        table.append(["SQLEncoder (training includes the fit)", *map(seconds, times)])
        (folder / "plan.yml").write_text(plan.to_yaml())
        commands = [
            "fit rows.parquet --plan plan.yml -o m",
            *(
                f"transform m rows.parquet {mode} -o out.parquet"
                for mode in ("--serving", "--training")
            ),
        ]
        run = functools.partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        table.append(
            [
                "Command line, Parquet to Parquet",
                *(
                    seconds(quick(lambda c=c: run([sys.executable, "-m", "sqlenc", *c.split()]))[0])
                    for c in commands
                ),
            ]
        )
        model, more = plan.fit(rows), skewed(100_000, [40, 50_000], seed=1)
        more["id"] += len(rows)
        jobs = {
            "update with 100,000 rows": lambda: model.update(more),
            "save": lambda: model.save(folder / "m"),
            "load": lambda: se.load(folder / "m"),
        }
        table += [[name, seconds(quick(job)[0]), "", ""] for name, job in jobs.items()]
    publish("benchmarks.md", "inputs", ["Input", "Fit", "Serving", "Training"], table)


_GROWTH = """
import duckdb, sys, time, sqlenc as se
from benchmarks.harness import peak_memory
rows, levels, columns, scheme, one_level = sys.argv[1:]
keys, scheme = [f"k{at}" for at in range(int(columns))], eval(scheme)
level = f"CASE WHEN {one_level} THEN 0 ELSE HASH(range, {{0!r}}) % {levels} END"
items = ", ".join(f"'v' || {level.format(key)} AS {key}" for key in keys)
others = "range AS id, range // 3 AS ts, (HASH(range) % 2)::INT AS y"
data = duckdb.sql(f"SELECT {others}, {items} FROM range({rows})").to_arrow_table()
plan = se.Plan([se.Target(keys)], target="y", row_id="id", scheme=scheme)
plan.fit(data.slice(0, 50)).transform(data.slice(0, 50), training=True)
start = time.perf_counter()
plan.fit(data).transform(data, training=True, keep=[])
print(time.perf_counter() - start, peak_memory())
"""


def scaling():
    def measure(rows, levels, columns, scheme="se.KFold()", one_level="false"):
        arguments = map(str, (rows, levels, columns, scheme, one_level))
        return [
            *map(
                float,
                subprocess.run(
                    [sys.executable, "-c", _GROWTH, *arguments], check=True, capture_output=True
                ).stdout.split(),
            )
        ]

    window = "se.PointInTime('ts', delay=10, window=20_000)"
    cases = {
        "Rows: 500,000 to 5 million": ((500_000, 10_000, 2), (5_000_000, 10_000, 2)),
        "Levels: 100,000 to 1 million": ((2_000_000, 100_000, 1), (2_000_000, 1_000_000, 1)),
        "Columns: 10 to 100": ((100_000, 1000, 10), (100_000, 1000, 100)),
        "PointInTime rows: 300,000 to 3 million": (
            (300_000, 10_000, 1, window),
            (3_000_000, 10_000, 1, window),
        ),
        "The same, with 90% of the rows in one level": tuple(
            (n, 10_000, 1, window, "range % 10 > 0") for n in (300_000, 3_000_000)
        ),
    }
    table = []
    for name, sizes in cases.items():
        (time, memory), (more_time, more_memory) = (measure(*size) for size in sizes)
        table.append(
            [
                name,
                seconds(time),
                seconds(more_time),
                f"{more_time / time:.1f}",
                f"{more_memory / memory:.1f}",
            ]
        )
    publish(
        "benchmarks.md",
        "scaling",
        ["Ten times the", "Small", "Large", "Time grows", "Peak memory grows"],
        table,
    )
