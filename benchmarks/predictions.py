"""Predictions in SQL, beside orbital and the libraries themselves."""

import functools
import warnings

import lightgbm
import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import sqlenc as se
from benchmarks.harness import in_turns, publish, seconds, timed
from benchmarks.peers import import_orbital
from tests.support.data import flights
from tests.support.engines import ENGINES

NUMBERS, LEVELS = ["sched_dep_time", "distance", "month", "day"], ["origin", "carrier", "dest"]
LEARNERS = {
    "Logistic regression": LogisticRegression(max_iter=300),
    "Gradient boosting, 100 trees of depth 3": GradientBoostingClassifier(random_state=0),
    "Random forest, 20 trees of depth 8": RandomForestClassifier(20, max_depth=8, random_state=0),
}


@functools.cache
def _rows():
    return flights()[["id", "late", *NUMBERS, *LEVELS]].astype(dict.fromkeys(NUMBERS, float))


def _pipeline(learner):
    steps = make_column_transformer(
        (StandardScaler(), NUMBERS),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), LEVELS),
    )
    some = _rows().iloc[::10]
    return make_pipeline(steps, learner).fit(some.drop(columns="late"), some.late)


def _by_orbital(pipeline, table, dialect):
    orbital = import_orbital()
    types = {"id": orbital.types.Int64ColumnType()}
    types |= dict.fromkeys(NUMBERS, orbital.types.DoubleColumnType())
    types |= dict.fromkeys(LEVELS, orbital.types.StringColumnType())
    parsed = orbital.parse_pipeline(pipeline, types)
    return orbital.export_sql(table, parsed, dialect=dialect, separate_trees=dialect == "duckdb")


def _started(name):
    engine = ENGINES[name]()
    engine.start()
    if name == "postgres":
        engine.execute("SET jit = off")
    return engine


def _run(engine, queries):
    """For each output and its query, the time to compute every row, and the values."""
    totals = (f'SELECT SUM("{column}") FROM ({own}) AS scores' for column, own in queries.items())
    runs = in_turns([functools.partial(engine.fetch, total) for total in totals])
    for (taken, _), (column, query) in zip(runs, queries.items(), strict=True):
        _, found = engine.fetch(f'SELECT "{column}" FROM ({query}) AS scores ORDER BY id')
        yield taken, np.array(found, float)[:, 0]


def orbital():
    warnings.simplefilter("ignore")
    table, pipelines = [], {name: _pipeline(learner) for name, learner in LEARNERS.items()}
    for dialect, rows in (("duckdb", _rows()), ("postgres", _rows().iloc[::10])):
        with (engine := _started(dialect)).stack:
            source = engine.load(rows)
            engine.execute("ANALYZE")
            for name, pipeline in pipelines.items():
                expected = pipeline.predict_proba(rows)[:, 1]
                jobs = {
                    "probability": lambda: se.from_fitted(pipeline).sql(source, dialect=dialect),  # noqa: B023
                    "output_probability.1": functools.partial(
                        _by_orbital, pipeline, source, dialect
                    ),
                }
                compiling, queries = zip(*in_turns(list(jobs.values())), strict=True)
                runs = _run(engine, dict(zip(jobs, queries, strict=True)))
                running, found = zip(*runs, strict=True)
                wrong = np.abs(np.array(found) - expected)
                assert wrong[0].max() < 1e-9
                pairs = (
                    f"{seconds(a)}, {seconds(b)}: {b / a:.3g}" for a, b in (compiling, running)
                )
                off = f"{(wrong[1] > 1e-4).sum():,}, by up to {wrong[1].max():.1g}"
                table.append([name, f"{dialect}, {len(rows):,}", *pairs, off])
    headings = ["Learner", "Engine, rows", "Compiling", "Running", "orbital's rows off by 1e-4"]
    publish("benchmarks.md", "orbital", headings, table)


def large_ensemble():
    rows = _rows()
    plan = se.Plan([se.OneHot("origin"), se.Target(LEVELS[1:]), se.Numeric(NUMBERS)], target="late")
    features, x = plan.fit_transform(rows)
    learner = lightgbm.LGBMClassifier(n_estimators=500, num_leaves=63, verbose=-1).fit(x, rows.late)
    attaching, model = timed(lambda: features.with_learner(learner))
    some, table = rows.iloc[::10], [["with_learner", seconds(attaching), ""]]

    def by_lightgbm(given):
        return learner.predict_proba(features.transform(given, training=False, keep=[]))[:, 1]

    def add(job, taken, found, theirs, expected):
        np.testing.assert_allclose(found, expected, atol=1e-9)
        table.append([job, seconds(taken), f"{theirs / taken:.2g}"])

    theirs = timed(lambda: by_lightgbm(some))
    for given in (some[:100], some, rows):
        ours = timed(lambda given=given: model.transform(given, keep=[]).probability)
        add(f"transform, {len(given):,} rows", *ours, *timed(functools.partial(by_lightgbm, given)))
    (row,) = rows[:1].to_dict("records")
    ours = timed(lambda: model.encode_row(row)["probability"])
    add("encode_row", *ours, *timed(lambda: by_lightgbm(rows[:1])))
    for dialect in ("duckdb", "postgres", "sqlite"):
        with (engine := _started(dialect)).stack:
            source = engine.load(some)
            taken, query = timed(functools.partial(model.sql, source, dialect=dialect))
            table.append([f"sql for {dialect}, {len(query) / 1e6:.1f} MB", seconds(taken), ""])
            (run,) = _run(engine, {"probability": query})
            add(f"That query, {len(some):,} rows", *run, *theirs)
    headings = ["Job", "Time", "Times as fast as the features and LightGBM's own predict"]
    publish("benchmarks.md", "large_ensemble", headings, table)
