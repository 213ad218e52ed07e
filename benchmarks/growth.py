"""Many keys, many levels and long histories: nothing may grow faster than its input."""

import functools
import itertools
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import sqlenc as se
from benchmarks.harness import in_turns, peak_memory, publish, seconds, skewed, timed
from tests.support.brute import shuffled
from tests.support.engines import ENGINES

M = 10


def _crosses_by_sqlenc(rows, triples):
    encoder = se.Target([se.Cross(keys) for keys in triples], smoothing=M)
    return se.Plan([encoder], target="y", row_id="id").fit_transform(rows)[1]


def _crosses_by_hand(rows, triples):
    fold, y = np.asarray(shuffled(rows.id, "fold") % 5), rows.y.to_numpy(float)
    priors = np.array([y[fold != at].mean() for at in range(5)])
    coded = {key: pd.factorize(rows[key])[0] for key in {key for keys in triples for key in keys}}
    found = {}
    for keys in triples:
        codes = 0
        for key in keys:
            codes, levels = pd.factorize(codes * (coded[key].max() + 1) + coded[key])
        cells = codes * 5 + fold
        n, s = (np.bincount(cells, own, len(levels) * 5).reshape(-1, 5) for own in (None, y))
        n, s = ((own.sum(1, keepdims=True) - own).take(cells) for own in (n, s))
        found["_".join(keys)] = (s + M * priors[fold]) / (n + M)
    return pd.DataFrame(found, copy=False)


def _crosses(route):
    rows = skewed(100_000, [3, 5, 8, 12, 20, 30, 50, 80, 120, 200, 500, 1000])
    triples = list(itertools.combinations(rows.columns[:12], 3))
    job = {"sqlenc": _crosses_by_sqlenc, "hand": _crosses_by_hand}[route]
    return lambda: job(rows, triples)


def crosses_memory(route):
    """Runs in a process of its own."""
    _crosses(route)()
    print(peak_memory())


def crosses():
    routes, script = (
        ("sqlenc", "hand"),
        "import sys, benchmarks.growth as g; g.crosses_memory(sys.argv[1])",
    )
    ours, hand = (float(subprocess.check_output([sys.executable, "-c", script, r])) for r in routes)
    (own_time, found), (hand_time, expected) = in_turns([*map(_crosses, routes)], budget=12)
    np.testing.assert_allclose(found, expected, rtol=1e-9)
    table = [
        ["Time", seconds(own_time), seconds(hand_time), f"{own_time / hand_time:.2f}"],
        ["Peak memory", f"{ours:.2f} GB", f"{hand:.2f} GB", f"{ours / hand:.2f}"],
    ]
    publish("benchmarks.md", "crosses", ["", "sqlenc", "NumPy by hand", "Ratio"], table)


def keys():
    rng, table = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as folder:
        for count in (100, 1000, 5000):
            names = [f"k{at}" for at in range(count)]
            rows = pd.DataFrame(rng.integers(0, 20, (2000, count)), columns=names)
            rows = pd.concat([rows, skewed(2000)[["y", "id"]]], axis=1)
            rows.to_parquet(path := Path(folder, "rows.parquet"))
            plan = se.Plan([se.Target(names)], target="y", row_id="id")
            fitting, model = timed(functools.partial(plan.fit, rows), budget=2)

            def encode(data, training, model=model):
                found = se.Model(model._fitted).transform(data, training=training, keep=[])
                return found if data is rows else found.df()  # noqa: B023

            jobs = [(rows, False), (rows, True), (path, True)]
            runs = [timed(functools.partial(encode, *job), budget=2) for job in jobs]
            np.testing.assert_array_equal(runs[1][1], runs[2][1])
            table.append([f"{count:,}", *map(seconds, [fitting, *(time for time, _ in runs)])])
    headings = ["Keys", "Fit", "Serving", "Training", "Training from Parquet"]
    publish("benchmarks.md", "keys", headings, table)


def _summed(engine, source, rows, scheme, training):
    model = se.Plan([se.Target("k")], target="y", row_id="id", scheme=scheme).fit(rows)
    query = model.sql(source, dialect=engine.dialect, training=training, keep=["id"])
    total = f"SELECT SUM(k_target * id) FROM ({query}) AS features"
    time, (_, found) = timed(functools.partial(engine.fetch, total), budget=2, most=3)
    expected = model.transform(rows, training=training).eval("k_target * id").sum()
    np.testing.assert_allclose(float(found[0][0]), expected, rtol=1e-9)
    return time


def engine_growth():
    jobs = {
        "Serving": (se.KFold(), False),
        "Five folds": (se.KFold(), True),
        "A window": (se.PointInTime("ts", window=1000), True),
    }
    table = []
    for name in (name for name in ENGINES if name != "zetasql"):
        engine, times = ENGINES[name](), []
        with engine.stack:
            engine.start()
            for count in (4000, 40_000):
                rows = skewed(count, [count // 8]).set_axis(["k", "y", "id"], axis=1)
                source = engine.load(rows := rows.assign(ts=rows.id // 3))
                times.append([_summed(engine, source, rows, *job) for job in jobs.values()])
        growth = (f"{seconds(big)}, {big / small:.1f}x" for small, big in zip(*times, strict=True))
        table.append([name, *growth])
    publish("benchmarks.md", "engine_growth", ["Engine", *jobs], table)


def odd_jobs():
    events = skewed(300_000, [5000]).assign(ts=lambda rows: rows.id * 7)
    scheme, engine = se.PointInTime("ts", delay=100, window=500_000), ENGINES["postgres"]()
    table = []
    with engine.stack:
        engine.start()
        history, spine = (
            engine.load(events),
            engine.load(some := events.sample(100, random_state=0)),
        )
        for encoder in (se.Count("c5000"), se.Target("c5000")):
            model = se.Plan([encoder], target="y", row_id="id", scheme=scheme).fit(events)
            query = model.sql(
                spine, dialect="postgres", training=True, history=history, keep=["id"]
            )
            time, found = timed(functools.partial(engine.query, query + " ORDER BY 1"), most=3)
            expected = model.transform(events, training=True, keep=["id"]).loc[sorted(some.id)]
            np.testing.assert_allclose(found.astype(float), expected, rtol=1e-9)
            job = "100 rows against a history of 300,000, on PostgreSQL"
            table.append([f"{type(encoder).__name__} of {job}", seconds(time)])
    rng, clicks = np.random.default_rng(0), skewed(1_000_000)
    numbers = {f"n{at}": rng.integers(0, 3 + at**2, 10_000) for at in range(30)}
    wide = skewed(10_000, range(4, 100, 4)).drop(columns="id").assign(**numbers)
    with tempfile.TemporaryDirectory() as folder:
        wide.to_csv(path := Path(folder, "wide.csv"), index=False)
        time, _ = timed(lambda: se.suggest(path, target="y"))
        table.append(
            [f"`suggest` on a CSV of 10,000 rows and {wide.shape[1]} columns", seconds(time)]
        )
        model = se.Plan([se.Target(list(clicks)[:5])], target="y", row_id="id").fit(clicks)
        model.transform(clicks, training=False)
        model.save(saved := Path(folder, "model"))
        size = sum(file.stat().st_size for file in saved.rglob("*") if file.is_file())
    table.append(
        ["A pickle's size over the saved model's", f"{len(pickle.dumps(model)) / size:.2f}"]
    )
    publish("benchmarks.md", "odd_jobs", ["Job", "Result"], table)
