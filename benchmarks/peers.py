"""sqlenc beside other libraries and hand-written SQL, on the reference workload."""

import functools
import hashlib
import subprocess
import sys
from dataclasses import dataclass, replace

import category_encoders as ce
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from feature_engine.encoding import MeanEncoder
from polars_ds.pipeline import Blueprint
from sklearn import feature_extraction, linear_model, model_selection, preprocessing
from sklearn.pipeline import make_pipeline

import sqlenc as se
from benchmarks.harness import DOCS, LEVELS, in_turns, publish, seconds, skewed, timed
from tests.support.brute import shuffled

KEYS = [f"c{count}" for count in LEVELS]
M = 10
SMALL_GOALS = {"polars-ds": 0.7, "scikit-learn": 3, "category_encoders": 1}


@dataclass
class Race:
    job: str
    peer: str
    ours: float
    theirs: float
    goal: float | None

    def cells(self):
        ratio = self.theirs / self.ours
        goal = (
            ""
            if self.goal is None
            else f"{self.goal:.3g}" + ("" if ratio >= self.goal else " (missed)")
        )
        return [self.job, self.peer, seconds(self.ours), seconds(self.theirs), f"{ratio:.3g}", goal]


def equal(ours, theirs):
    np.testing.assert_allclose(
        np.asarray(ours, float), np.asarray(theirs, float), rtol=1e-9, atol=1e-12
    )


def race(job, ours, *peers):
    """Each peer is its name, its job, the goal, and a check that it computes what sqlenc does."""
    (own, result), *others = in_turns([ours, *(theirs for _, theirs, _, _ in peers)])
    for (name, _, goal, check), (time, other) in zip(peers, others, strict=True):
        check(result, other)
        yield Race(job, name, own, time, goal)


def served(encoder, rows):
    model = se.Plan([encoder], target="y", row_id="id").fit(rows)
    return model.transform(rows, training=False, keep=[])


def at_once(encoder, rows, **options):
    return se.Plan([encoder], target="y", row_id="id").fit_transform(rows, **options)[1]


def by_hand(rows, lookups, features, conditions=""):
    """A lookup for each key, joined, with the rows put back in order."""
    con, table = duckdb.connect(), pa.Table.from_pandas(rows)
    con.register("t", table)
    ctes = ", ".join(f"m_{key} AS ({lookups.format(k=key)})" for key in KEYS)
    joins = " ".join(
        f"LEFT JOIN m_{key} ON t.{key} = m_{key}.k {conditions.format(k=key)}" for key in KEYS
    )
    items = ", ".join(features(key) for key in KEYS)
    found = con.sql(f"WITH {ctes} SELECT t.id, {items} FROM t {joins}").to_arrow_table()
    order = np.empty(len(found), int)
    order[found["id"].to_numpy()] = np.arange(len(found))
    return found.drop_columns("id").take(order).to_pandas()


def polars_ds(rows):
    return Blueprint(rows, target="y").target_encode(KEYS, default="mean").materialize()


def target(rows):
    x, y, polars_rows = rows[KEYS], rows.y, pl.from_pandas(rows)
    mean = f"SELECT {{k}} k, (SUM(y) + {M} * {y.mean()}) / (COUNT(*) + {M}) v FROM t GROUP BY 1"
    yield from race(
        "Target: fit, then transform",
        lambda: served(se.Target(KEYS, smoothing=M), rows),
        (
            "scikit-learn",
            lambda: preprocessing.TargetEncoder(smooth=M).fit(x, y).transform(x),
            20,
            equal,
        ),
        ("category_encoders", lambda: ce.MEstimateEncoder(m=M).fit(x, y).transform(x), None, equal),
        (
            "feature-engine",
            lambda: MeanEncoder(KEYS, smoothing=M).fit(x, y).transform(x),
            None,
            equal,
        ),
        ("by hand", lambda: by_hand(rows, mean, lambda key: f"m_{key}.v"), 1 / 1.15, equal),
    )
    yield from sigmoid(polars_rows)


def sigmoid(polars_rows):
    yield from race(
        "SigmoidTarget on Polars: fit, then transform",
        lambda: served(se.SigmoidTarget(KEYS), polars_rows),
        (
            "polars-ds",
            lambda: polars_ds(polars_rows).transform(polars_rows).select(KEYS),
            2.5,
            equal,
        ),
    )


def folds(rows):
    fold = shuffled(rows.id, "fold") % 5
    priors = [rows.y[fold != at].mean() for at in range(5)]
    cells = "SELECT {k} k, fold, COUNT(*) n, SUM(y) s FROM t GROUP BY 1, 2"
    others = (
        f"SUM(s) OVER w - s + {M} * {list(map(float, priors))}[fold + 1]) / (SUM(n) OVER w - n + "
        f"{M}"
    )
    lookup = f"SELECT k, fold, ({others}) v FROM ({cells}) WINDOW w AS (PARTITION BY k)"
    placed = rows.assign(fold=fold)
    hand = functools.partial(
        by_hand, placed, lookup, lambda key: f"m_{key}.v", "AND t.fold = m_{k}.fold"
    )
    yield from five_folds(rows, fold, ("by hand, without a fit", hand, 1 / 1.15, equal))
    yield from ordered(rows)


def five_folds(rows, fold, *others):
    theirs = preprocessing.TargetEncoder(smooth=M, cv=model_selection.PredefinedSplit(fold))
    yield from race(
        "Target: fit and 5-fold features",
        lambda: at_once(se.Target(KEYS, smoothing=M), rows),
        ("scikit-learn", lambda: theirs.fit_transform(rows[KEYS], rows.y), 15, equal),
        *others,
    )


def ordered(rows):
    order = np.lexsort((rows.id, shuffled(rows.id, "order 0")))
    turned = rows.iloc[order]
    yield from race(
        "CatBoost: fit and features",
        lambda: at_once(se.CatBoost(KEYS), rows),
        (
            "category_encoders",
            lambda: ce.CatBoostEncoder(cols=KEYS).fit_transform(turned[KEYS], turned.y),
            12,
            lambda a, b: equal(a.iloc[order], b),
        ),
    )


def same_partition(ours, theirs):
    """The libraries number the levels differently, so compare which rows share a code."""
    weights = np.random.default_rng(0).integers(0, 2**40, ours.shape[1])
    equal(*(pd.factorize(np.asarray(codes[:50_000]) @ weights)[0] for codes in (ours, theirs)))


def binary(rows, x):
    yield from race(
        "Binary: fit and transform",
        lambda: at_once(se.Binary(KEYS), rows),
        (
            "category_encoders",
            lambda: ce.BinaryEncoder(cols=KEYS).fit_transform(x),
            30,
            same_partition,
        ),
    )


def compact(rows):
    small, polars_rows = rows[KEYS[:2]], pl.from_pandas(rows[KEYS[:2]])

    yield from race(
        "OneHot, compact",
        lambda: se.Plan([se.OneHot(KEYS[:2])]).fit_transform(rows, dtype="compact")[1],
        ("pandas", lambda: pd.get_dummies(small, columns=KEYS[:2]), 2, equal),
        ("Polars", polars_rows.to_dummies, None, same_partition),
    )


def codes(rows):
    x, small = rows[KEYS], rows[KEYS[:2]]
    yield from binary(rows, x)
    yield from race(
        "OneHot of the two small columns",
        lambda: at_once(se.OneHot(KEYS[:2]), rows),
        (
            "scikit-learn",
            lambda: preprocessing.OneHotEncoder(sparse_output=False).fit_transform(small),
            6,
            equal,
        ),
    )
    yield from compact(rows)
    yield from hashing(rows, x)


def hashing(rows, x):
    """`x` has the keys as text."""

    def md5_buckets(ours, theirs):
        """FeatureHasher uses another hash function, so ours is checked against hashlib."""
        assert theirs.shape == (len(rows), 2**20)
        equal(
            ours[:2000],
            x[:2000].map(lambda text: int(hashlib.md5(text.encode()).hexdigest()[:8], 16) % 2**20),
        )

    hasher = feature_extraction.FeatureHasher(input_type="string", alternate_sign=False)
    yield from race(
        "Hashing to bucket numbers",
        lambda: at_once(se.Hashing(KEYS, buckets=2**20, output="index"), rows),
        ("scikit-learn's FeatureHasher", lambda: hasher.transform(x.to_numpy()), 15, md5_buckets),
    )


def one_row(rows):
    model = se.Plan([se.SigmoidTarget(KEYS)], target="y").fit(rows)
    theirs, pipeline = ce.TargetEncoder().fit(rows[KEYS], rows.y), polars_ds(pl.from_pandas(rows))
    row, polars_row = rows[KEYS].iloc[[7]], pl.from_pandas(rows.iloc[[7]])
    yield from race(
        "Transform one row",
        lambda: model.transform(row, training=False, keep=[]),
        ("polars-ds", lambda: pipeline.transform(polars_row).select(KEYS), 5, equal),
        ("category_encoders", lambda: theirs.transform(row), None, equal),
    )
    yield from encode_row(rows, model, theirs)


def encode_row(rows, model, theirs):
    records, expected = rows[KEYS][:1000].to_dict("records"), theirs.transform(rows[KEYS][:1000])
    model.encode_row(records[0])
    own, found = timed(lambda: [model.encode_row(record) for record in records])
    equal(pd.DataFrame(found), expected)
    their_time, _ = timed(functools.partial(theirs.transform, rows[KEYS].iloc[[7]]))
    yield Race("`encode_row`", "category_encoders", own / len(records), their_time, 200)


def import_orbital():
    # orbital's converter imports two classes that scikit-learn has removed, and that are not used.
    for name in ("PassiveAggressiveClassifier", "PassiveAggressiveRegressor"):
        vars(linear_model).setdefault(name, type(name, (), {}))
    import orbital

    return orbital


def generated_sql(rows):
    orbital = import_orbital()
    from sklearn.compose import ColumnTransformer
    from sklearn.linear_model import LinearRegression

    con = duckdb.connect()
    con.from_df(rows).to_table("t")
    for key, goal in (("c40", 2), ("c5000", 40)):
        plan = se.Plan([se.Target(key, smoothing=M)], target="y")
        encoder = ColumnTransformer([("key", preprocessing.TargetEncoder(smooth=M), [key])])
        pipeline = make_pipeline(encoder, LinearRegression()).fit(rows[[key]], rows.y)
        pipeline[-1].coef_[:], pipeline[-1].intercept_ = 1, 0.0  # orbital needs a final model

        def ours(model=plan.fit(rows)):  # noqa: B008
            return se.Model(model._fitted).sql("t", dialect="duckdb", training=False, keep=[])

        def theirs(key=key, pipeline=pipeline):
            parsed = orbital.parse_pipeline(
                pipeline, features={key: orbital.types.StringColumnType()}
            )
            return orbital.export_sql("t", parsed)

        (own_time, own_sql), (their_time, their_sql) = timed(ours), timed(theirs)
        if key == "c5000":
            yield Race("Compile 5,000 levels", "orbital", own_time, their_time, 20)
        yield from race(
            f"Run generated SQL on DuckDB, {int(key[1:]):,} levels",
            lambda sql=own_sql: con.sql(sql).to_arrow_table(),
            (
                "orbital",
                lambda sql=their_sql: con.sql(sql).to_arrow_table(),
                goal,
                lambda a, b: np.testing.assert_allclose(np.sort(a[0]), np.sort(b[0]), rtol=1e-6),
            ),
        )


def small_jobs():
    rows = skewed(10_000)
    for result in (*target(rows), *folds(rows), *codes(rows)):
        if result.peer in SMALL_GOALS and not result.job.startswith("OneHot"):
            yield replace(result, goal=SMALL_GOALS[result.peer])


def chart(results):
    import matplotlib.pyplot as plt

    results = [result for result in results if not result.peer.startswith("by hand")][::-1]
    figure, axes = plt.subplots(figsize=(9, 0.3 * len(results) + 1), layout="constrained")
    ratios = [result.theirs / result.ours for result in results]
    bars = axes.barh(
        [f"{r.job} ({r.peer})" for r in results], np.subtract(ratios, 1), left=1, color="#35689a"
    )
    axes.bar_label(bars, [f"{ratio:.3g}" for ratio in ratios], padding=3)
    axes.set(
        xscale="log",
        xlim=(min(*ratios, 1) / 2, max(ratios) * 2),
        xlabel="The other library's time over sqlenc's",
    )
    axes.axvline(1, color="black", linewidth=0.8)
    figure.savefig(DOCS / "speed.png", dpi=90)


HEADINGS = ["Job", "Against", "sqlenc", "The other", "Times as fast", "Goal"]


def reference():
    rows = skewed(2_000_000)
    results = [
        result for jobs in (target, folds, codes, one_row, generated_sql) for result in jobs(rows)
    ]
    publish("benchmarks.md", "reference", HEADINGS, [result.cells() for result in results])
    chart(results)


def other_keys():
    """The jobs that have a goal, on keys that are long, and on some that are no text."""
    rows, results = skewed(1_000_000, seed=1), []
    numbers = {key: rows[key].str.removeprefix("level_").astype(int) for key in KEYS}
    workloads = {
        "URLs": {
            key: "https://shop.example/catalog/items/" + rows[key] + "?from=search" for key in KEYS
        },
        "Integers, categoricals": {
            key: numbers[key] * 7919 if at % 2 == 0 else rows[key].astype("category")
            for at, key in enumerate(KEYS)
        },
    }
    for name, keys in workloads.items():
        own = rows.assign(**keys)
        x, texts = own[KEYS], own.astype(dict.fromkeys(KEYS, str))
        # polars-ds takes no integer keys, so there both sides get them as categoricals.
        kind = pl.String if name == "URLs" else pl.Categorical
        polars_rows = pl.from_pandas(texts).cast(dict.fromkeys(KEYS, kind))
        fold, model = shuffled(own.id, "fold") % 5, se.Plan([se.SigmoidTarget(KEYS)], target="y")
        few = [*sigmoid(polars_rows[:10_000]), *five_folds(own[:10_000], fold[:10_000])]
        jobs = [
            *sigmoid(polars_rows),
            *five_folds(own, fold),
            *ordered(own),
            *binary(own, x),
            *hashing(own, texts[KEYS]),
            *compact(own),
            *(replace(r, job=f"{r.job}; 10,000 rows", goal=SMALL_GOALS[r.peer]) for r in few),
            *encode_row(own, model.fit(own), ce.TargetEncoder(cols=KEYS).fit(x, own.y)),
        ]
        results += [[name, *result.cells()] for result in jobs]
    publish("benchmarks.md", "other_keys", ["Keys", *HEADINGS], results)


def small():
    publish("benchmarks.md", "small", HEADINGS, [result.cells() for result in small_jobs()])
    wide = pd.DataFrame(
        {f"c{at}": skewed(2000, [20], at).c20 for at in range(200)}
        | {"y": skewed(2000).y, "id": range(2000)}
    )
    columns = se.Plan([se.Target(list(wide)[:200])], target="y", row_id="id").fit(wide)
    features = se.Plan([se.OneHot(list(wide)[:50])]).fit(wide)
    jobs = {
        "`sqlenc --help`": (
            lambda: subprocess.run(
                [sys.executable, "-m", "sqlenc", "--help"], check=True, capture_output=True
            ),
            0.2,
        ),
        "Compile 200 Target columns, serving": (
            lambda: se.Model(columns._fitted).sql("t", dialect="postgres", training=False),
            2,
        ),
        "Compile 200 Target columns, training": (
            lambda: se.Model(columns._fitted).sql("t", dialect="postgres", training=True),
            2,
        ),
        "Compile 1,000 one-hot features": (
            lambda: se.Model(features._fitted).sql("t", dialect="postgres"),
            2,
        ),
    }
    publish(
        "benchmarks.md",
        "latency",
        ["Job", "Time", "Goal"],
        [[name, seconds(timed(job)[0]), seconds(goal)] for name, (job, goal) in jobs.items()],
    )
