"""Generated SQL against hand-written SQL, and work inside a database."""

import functools
import hashlib
import io
import itertools
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

import sqlenc as se
from benchmarks.harness import publish, seconds, skewed, timed
from sqlenc.backends import drivers
from tests.support import servers
from tests.support.engines import ENGINES

KEYS = ["c40", "c5000"]


def fold_by_hand():
    digest, prime = hashlib.sha256(b"0:fold").digest(), 2**31 - 1
    a, b, c = (int.from_bytes(digest[at : at + 8]) % (prime - 1) + 1 for at in (0, 8, 16))
    return f"((t.id * {a} + {b}) % {prime} * t.id + {c}) % {prime} % 5"


def folds_by_hand(table, keys):
    """Five-fold target means with sqlenc's folds, and no care for types, collations or NULL."""
    fold = fold_by_hand()

    def cells(keys):
        return (
            f"(SELECT {keys} {fold} AS fold, COUNT(*) AS n, SUM(t.y) AS s FROM {table} AS t GROUP "
            f"BY {keys} {fold}) AS c"
        )

    steps = [
        "p AS (SELECT fold, (SUM(s) OVER () - s) * 1e0 / (SUM(n) OVER () - n) AS mean FROM "
        f"{cells('')})"
    ]
    for at, key in enumerate(keys):
        sums = (
            f"SELECT {key} AS k, fold, SUM(s) OVER (PARTITION BY {key}) - s AS s, SUM(n) OVER "
            f"(PARTITION BY {key}) - n AS n FROM {cells(f't.{key},')}"
        )
        steps.append(
            f"m{at} AS (SELECT o.k, o.fold AS fold, CAST((o.s + 10 * p.mean) / (o.n + 10) AS "
            f"DOUBLE) AS v FROM ({sums}) AS o JOIN p ON p.fold = o.fold)"
        )
    items = ", ".join(f"m{at}.v AS f{at}" for at in range(len(keys)))
    joins = " ".join(
        f"LEFT JOIN m{at} ON t.{key} = m{at}.k AND {fold} = m{at}.fold"
        for at, key in enumerate(keys)
    )
    return f"WITH {', '.join(steps)} SELECT t.id AS id, {items} FROM {table} AS t {joins}"


def serving_by_hand(engine, table, model, prior):
    lookups = [
        engine.load(model.table(key)[[key, f"{key}_target"]].set_axis(["k", "v"], axis=1))
        for key in KEYS
    ]
    items = ", ".join(f"COALESCE({name}.v, {prior}e0) AS f{at}" for at, name in enumerate(lookups))
    joins = " ".join(
        f"LEFT JOIN {name} ON t.{key} = {name}.k" for key, name in zip(KEYS, lookups, strict=True)
    )
    return f"SELECT t.id AS id, {items} FROM {table} AS t {joins}"


def engines():

    rows, table = skewed(2_000_000, [40, 5000]), []
    model = se.Plan([se.Target(KEYS, smoothing=10)], target="y", row_id="id").fit(rows)
    for name in ("postgres", "clickhouse", "spark"):
        engine = ENGINES[name]()
        with engine.stack, tempfile.TemporaryDirectory() as folder:
            engine.start()
            source = engine.load(rows)
            model.export_lookups(folder, dialect=name)
            engine.run_script(Path(folder, "load.sql"))
            for training in (False, True):
                ours = model.sql(
                    source, dialect=name, training=training, keep=["id"], lookups="tables"
                )
                hand = (
                    folds_by_hand(source, KEYS)
                    if training
                    else serving_by_hand(engine, source, model, rows.y.mean())
                )
                hand = (
                    hand.replace(" AS DOUBLE)", " AS DOUBLE PRECISION)")
                    if name == "postgres"
                    else hand
                )
                times, sums = [], []
                for query, (first, second) in ((ours, model.feature_names), (hand, ("f0", "f1"))):
                    total = (
                        f"SELECT SUM({first} * (id % 7)), SUM({second} * (id % 7)) FROM ({query}) "
                        "AS features"
                    )
                    time, (_, found) = timed(
                        lambda engine=engine, total=total: engine.fetch(total), budget=12, most=5
                    )
                    times.append(time)
                    sums.append(np.array(tuple(found[0]), float))
                np.testing.assert_allclose(*sums, rtol=1e-9)
                if name == "postgres":
                    plan = "\n".join(engine.query(f"EXPLAIN {ours}").iloc[:, 0])
                    assert "Nested Loop" not in plan, plan
                table.append(
                    [
                        name,
                        "training" if training else "serving",
                        *map(seconds, times),
                        f"{times[0] / times[1]:.2f}",
                    ]
                )
    publish(
        "benchmarks.md", "engines", ["Engine", "Features", "Generated", "By hand", "Ratio"], table
    )


def one_row():
    """Asks a PostgreSQL view for one row by its primary key."""
    rows = skewed(300_000, [40, 5000])
    rows["words"] = rows.c40 + " " + rows.c40.shift(1, fill_value="none")
    jobs = {
        "A plain lookup": (se.Target("c5000"), None),
        "Hashing": (se.Hashing("c5000", buckets=16), None),
        "Hashing of words": (se.Hashing("words", buckets=16, separator=" "), None),
        "MultiHot": (se.MultiHot("words", separator=" "), None),
        "Target with a parent": (se.Target("c5000", parent="c40"), None),
        "BinCounts with a sketch": (se.BinCounts("c5000", sketch=se.CountMin(4096, 3)), None),
        "Target with `stats_in=`": (se.Target("c5000"), "public"),
    }
    engine, table = ENGINES["postgres"](), []
    with engine.stack:
        engine.start()
        source = engine.load(rows)
        engine.execute(f"ALTER TABLE {source} ADD PRIMARY KEY (id); ANALYZE {source}")
        for at, (name, (encoder, schema)) in enumerate(jobs.items()):
            model = se.Plan([encoder], target="y").fit(source, con=engine.con, stats_in=schema)
            model.deploy(engine.con, source=source, name=f"v{at}", training=False)
            query = f"SELECT * FROM v{at} WHERE id = 42"
            time, (_, found) = timed(lambda query=query: engine.fetch(query))
            local = se.Plan([encoder], target="y").fit(rows)
            expected = local.transform(rows[rows.id == 42], training=False, keep=[]).values[0]
            np.testing.assert_allclose(found[0][-len(expected) :], expected, rtol=1e-9)
            table.append([name, seconds(time)])
    publish("benchmarks.md", "one_row", ["View", "One row"], table)


def deploy():
    rows = pd.DataFrame(
        {
            "k": [f"user {at}" for at in range(1_000_000)],
            "y": np.random.default_rng(0).random(1_000_000),
        }
    )
    model, numbers = se.Plan([se.Target("k", smoothing=1)], target="y").fit(rows), itertools.count()
    lookup, engine = (
        pa.Table.from_pandas(model.table("k")[["k", "k_target"]]),
        ENGINES["postgres"](),
    )
    csv.write_csv(lookup, text := io.BytesIO(), csv.WriteOptions(include_header=False))

    def copy():
        name = f"plain_{next(numbers)}"
        engine.execute(f"CREATE TABLE {name} (k TEXT, v DOUBLE PRECISION)")
        with engine.con.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv)") as stream:
            stream.write(text.getvalue())
        engine.execute(f"CREATE INDEX ON {name} (k)")

    with engine.stack:
        engine.start()
        source = engine.load(rows.iloc[:100])
        ours, _ = timed(
            lambda: se.Model(model._fitted).deploy(
                engine.con, source=source, name=f"v{next(numbers)}", training=False
            ),
            budget=5,
        )
        plain, _ = timed(copy, budget=5)
    publish(
        "benchmarks.md",
        "deploy",
        ["deploy", "COPY and an index", "Ratio"],
        [[seconds(ours), seconds(plain), f"{ours / plain:.2f}"]],
    )


def cluster():
    """Fits on two Spark executors, and counts the rows that come back."""
    rows = (
        "SELECT id, CONCAT('k', CAST(id * id % 10007 AS STRING)) AS k, CAST(id * 7 % 11 < 3 AS "
        "INT) AS y FROM range(10000000)"
    )
    plan, fetched, fetch = (
        se.Plan([se.Target("k")], target="y", row_id="id"),
        [],
        drivers.SparkDatabase.fetch,
    )

    def counted(self, text):
        fetched.append(fetch(self, text))
        return fetched[-1]

    drivers.SparkDatabase.fetch = counted
    with servers.spark("local-cluster[2,1,1536]") as spark:
        time, there = timed(lambda: plan.fit(rows, con=spark), most=1)
        executors = spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() - 1
    drivers.SparkDatabase.fetch = fetch
    here = plan.fit(duckdb.sql(f"{rows} AS t(id)"))
    pd.testing.assert_frame_equal(there.table("k"), here.table("k"), rtol=1e-9)
    figures = [
        executors,
        f"{there.summary().rows:,}",
        f"{len(there.table('k')):,}",
        f"{sum(map(len, fetched)):,}",
        seconds(time),
    ]
    publish(
        "benchmarks.md",
        "cluster",
        ["Executors", "Rows fitted", "Levels", "Rows fetched", "Time"],
        [figures],
    )


def readings():
    """Postcodes that were fitted as text, against a join that is written for the column's type."""
    numbers = np.random.default_rng(0).integers(0, 5000, 2_000_000) * 17
    texts = pd.DataFrame({"k": pd.Series(numbers).astype(str).str.zfill(5)})
    model, table = se.Plan([se.Count("k")]).fit(texts), []
    stored = {
        "text": (texts, "t.k"),
        "integer": (pd.DataFrame({"k": numbers}), "LPAD(CAST(t.k AS TEXT), 5, '0')"),
    }
    for name in ("duckdb", "postgres"):
        engine = ENGINES[name]()
        with engine.stack, tempfile.TemporaryDirectory() as folder:
            engine.start()
            model.export_lookups(folder, dialect=name)
            engine.run_script(Path(folder, "load.sql"))
            lookup = engine.load(model.table("k")[["k", "k_count"]])
            for kind, (rows, key) in stored.items():
                source = engine.load(rows)
                queries = [
                    model.sql(source, dialect=name, keep=[], lookups="tables"),
                    model.sql(source, con=engine.con, keep=[], lookups="tables"),
                    f"SELECT k_count FROM {source} AS t LEFT JOIN {lookup} AS v ON {key} = v.k",
                ]
                totals = (f"SELECT SUM(k_count) FROM ({query}) AS features" for query in queries)
                runs = [timed(functools.partial(engine.fetch, total), most=5) for total in totals]
                assert len({found[1][0][0] for _, found in runs}) == 1
                (blind, _), (typed, _), (hand, _) = runs
                table.append(
                    [name, kind, seconds(hand), f"{blind / hand:.2f}", f"{typed / hand:.2f}"]
                )
    publish(
        "benchmarks.md", "readings", ["Engine", "Column", "By hand", "Ratio", "With `con=`"], table
    )
