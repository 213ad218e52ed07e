"""Serving is training, one step later: the features of a new row at the model's `as_of`."""

import datetime as dt
import random

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import sqlenc as se
from tests.support import brute, catalog, data
from tests.support.compare import assert_same
from tests.support.engines import QUICK_ENGINES

LEVELS = ["a", "A", "b", None]
NEW = pd.DataFrame({"id": range(-5, 0), "k": [*LEVELS, "unseen"]})
SCHEMAS = {"postgres": "public", "mysql": "test", "duckdb": "main", "sqlite": "main"}


def serving(model, rows=NEW):
    return model.transform(rows, training=False, keep=[])


class Story:
    """A random scheme and a random run of fits and updates, with the rows that should count."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.step = rng.choice([1, 1, 0.25])
        lengths = {"delay": [2, 5], "window": [3, 9], "half_life": [4], "refresh": [2, 3]}
        options = {
            name: rng.choice(own) * self.step
            for name, own in lengths.items()
            if rng.random() < 0.55
        }
        self.scheme = se.PointInTime("t", known_at=rng.choice([None, "known"]), **options)
        self.kind = rng.choice(["sampling", "frequency"])
        encoders = [se.Target("k", smoothing=2), se.Count("k"), se.BinCounts("k", stats="total")]
        roles = {"target": "y", "weight": "w", "weight_kind": self.kind, "row_id": "id"}
        self.plan = se.Plan(encoders, scheme=self.scheme, **roles)
        self.next_id, self.end = 0, 6

    def batch(self, first, last):
        """Both ends of the period have a row. Times tie, and targets come late or never."""
        rng, times = self.rng, [first, last, *(self.rng.randint(first, last) for _ in range(10))]
        self.next_id += len(times)
        return pd.DataFrame(
            {
                "id": range(self.next_id - len(times), self.next_id),
                "k": pd.Series(["a", *(rng.choice(LEVELS) for _ in times[1:])], dtype=object),
                "t": np.array(times) * self.step,
                "y": [0.0, 1.0, *(rng.choice([0.0, 1.0, None]) for _ in times[2:])],
                "w": [rng.choice([0.5, 1.0, 3.0]) for _ in times],
                "known": [rng.choice([t - 1, t, t + 1, t + 7, np.nan]) * self.step for t in times],
            }
        )

    def steps(self):
        """Each batch, the options to count it with, and all the rows that then count."""
        rows = self.batch(-8, self.end)
        as_of = self.rng.choice([None, None, 2 * self.step, 9 * self.step])
        yield rows, {"as_of": as_of}, rows
        for _ in range(3):
            replaces = self.scheme.delay and self.rng.random() < 0.6
            first = self.end - (1 if replaces else self.rng.choice([-1, 0, 12]))
            self.end += self.rng.randint(3, 6)
            batch = self.batch(first, self.end)
            if replaces:
                rows = rows[~rows.t.between(batch.t.min(), batch.t.max())]
            rows = pd.concat([rows, batch], ignore_index=True)
            as_of = self.rng.choice([None, (self.end + 3) * self.step])
            yield batch, {"as_of": as_of, "replace": bool(replaces)}, rows

    def expected(self, rows, as_of):
        weight = rows.w.to_numpy() / (rows.w.mean() if self.kind == "sampling" else 1)
        every = weight * brute.past(self.scheme, rows, as_of, of_targets=False)
        known = weight * brute.past(self.scheme, rows, as_of, of_targets=True) * rows.y.notna()
        y = rows.y.fillna(0)
        prior = known @ y / known.sum() if known.sum() else np.nan
        levels = [rows.k.isna() if pd.isna(level) else rows.k == level for level in NEW.k]
        values = [
            (
                (known[own] @ y[own] + 2 * prior) / (known[own].sum() + 2),
                every[own].sum(),
                known[own].sum(),
            )
            for own in levels
        ]
        return pd.DataFrame(values, columns=["k_target", "k_count", "k_total"])


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.many_cases
def test_serving_equals_brute_force_and_training(seed, tmp_path):
    story, model = Story(seed), None
    for batch, options, rows in story.steps():
        model = model.update(batch, **options) if model else story.plan.fit(batch, **options)
        model.save(tmp_path)
        model = se.load(tmp_path)
        expected = story.expected(rows, model.as_of)
        assert_same(serving(model), expected)
        assert model.summary().rows == len(rows)
        assert model.summary().unlabelled_rows == rows.y.isna().sum()
    new_rows = NEW.assign(t=model.as_of)
    assert_same(model.transform(new_rows, training=True, history=rows, keep=[]), expected)
    if not brute.has_nothing_to_count(story.scheme.replace(known_at=None), rows, rows):
        assert len(model.transform(rows, training=True)) == len(rows)


@pytest.mark.engines(*QUICK_ENGINES)
@pytest.mark.parametrize("seed", range(100, 109))
@pytest.mark.many_cases
def test_every_engine_counts_and_serves_the_same(engine, seed):
    story, model = Story(seed), None
    place = {"stats_in": SCHEMAS.get(engine.dialect, "default")} if seed % 3 else {}

    def run(rows, **options):
        sql = model.sql(engine.load(rows), dialect=engine.dialect, keep=["id"], **options)
        return engine.query(sql).sort_values("id")[model.feature_names]

    for batch, options, rows in story.steps():
        options |= {"data": engine.load(batch), "con": engine.dbapi}
        model = model.update(**options) if model else story.plan.fit(**options, **place)
        expected = story.expected(rows, model.as_of)
        assert_same(run(NEW, training=False), expected)
    assert_same(run(NEW.assign(t=model.as_of), training=True, history=engine.load(rows)), expected)


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("past", "multiclass"),
        ("window", "regression"),
        *(("decay", task) for task in ("binary", "regression")),
        ("late_targets", "binary"),
    ],
)
@pytest.mark.many_cases
def test_every_encoder_serves_what_it_would_train(name, task):
    scheme, rows = catalog.SCHEMES[name], data.table()
    encoders = [
        e for e in catalog.EVERY if catalog.suits(e, task, scheme) and not e.options().get("noise")
    ]
    model = catalog.plan(encoders, task, scheme=scheme).fit(rows, as_of="2024-03-17 12:00")
    new = data.new_rows().assign(ts=model.as_of)
    assert_same(serving(model, new), model.transform(new, training=True, history=rows, keep=[]))


def days(count=100, start=0):
    ids = np.arange(start, start + count)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(ids, unit="D")
    return pd.DataFrame(
        {"id": ids, "k": np.where(ids % 2, "b", "a"), "y": 1.0 - ids % 2, "ts": times}
    )


def timed(*encoders, **options):
    scheme = se.PointInTime("ts", **options)
    return se.Plan(encoders or [se.Count("k")], target="y", row_id="id", scheme=scheme)


def counts(model):
    return list(serving(model, days(2)).k_count)


def test_the_default_instant():
    assert timed().fit(days()).as_of == dt.datetime(2024, 4, 9, microsecond=1)
    assert timed(refresh="1d").fit(days()).as_of == dt.datetime(2024, 4, 10)
    assert timed().fit(days().assign(ts=range(100))).as_of == 100
    assert timed().fit(days(), as_of="2024-02-01T02:00+02:00").as_of == dt.datetime(2024, 2, 1)
    assert se.Plan([se.Count("k")]).fit(days()).as_of is None


def test_the_summary_shows_the_window_and_the_instant():
    text = str(timed(delay="7d", window="14d").fit(days(), as_of="2024-03-01"))
    assert "delay=7d, window=14d" in text
    assert "as_of 2024-03-01 00:00:00" in text
    assert "counts no rows" in str(timed(delay="200d").fit(days()))


def test_targets_that_mature_are_counted_again():
    plan = timed(
        se.Target("k", smoothing=0), se.Count("k"), se.OneHot("k"), delay="30d", window="30d"
    )
    model = plan.fit(days().assign(y=days().y.mask(days().id >= 70)))
    assert list(serving(model, days(2)).k_target) == [1, 0]
    with pytest.raises(se.DataError, match="already.*replace=True"):
        model.update(days(60, 70))
    updated = model.update(days(60, 70), replace=True).update(days(60, 70), replace=True)
    assert updated.fingerprint == plan.fit(days(130)).fingerprint
    assert list(serving(updated, days(2)).k_target) == [1, 0]


def test_a_period_that_cannot_be_taken_back_is_refused():
    model = timed(delay="10d").fit(days())
    assert counts(model.update(days(20, 80).assign(k="a"), replace=True)) == [50, 40]
    with pytest.raises(se.DataError, match=r"'ts' holds 2024-03-20.*up to 2024-03-20.*base="):
        model.update(days(21, 79), replace=True)
    assert counts(model.update(days().assign(k="b"), replace=True)) == [0, 90]
    with pytest.raises(se.DataError, match="2 rows in the place of the 200"):
        timed(window="300d").fit(days(200)).update(days(200).iloc[[0, -1]], replace=True)
    with pytest.raises(se.PlanError, match="replace=True.*PointInTime"):
        se.Plan([se.Count("k")]).fit(days()).update(days(), replace=True)


def test_time_moves_on_without_rows_and_never_back_past_what_is_gone():
    model = timed(window="10d").fit(days())
    assert counts(model.update(days(0), as_of="2024-04-16")) == [2, 2]
    with pytest.raises(se.DataError, match="cannot go back"):
        model.update(days(0), as_of="2024-04-01")
    assert counts(timed(delay="10d").fit(days()).update(days(0), as_of="2024-04-05")) == [43, 42]


@pytest.mark.parametrize(
    "options", [{}, {"window": "30d"}, {"half_life": "30d"}, {"delay": "7d"}], ids=str
)
@pytest.mark.parametrize("year", [2025, 2042, 2204])
def test_a_stray_time_is_refused_unless_it_is_meant(options, year):
    plan, stray = timed(**options), days(1, 100).assign(ts=pd.Timestamp(year, 4, 10))
    with_stray = pd.concat([days(50, 101), stray])
    for attempt in (
        lambda: plan.fit(pd.concat([days(), stray])),
        lambda: plan.fit(days()).update(stray),
        lambda: plan.fit(days()).update(with_stray),
        lambda: plan.fit(days()).merge(plan.fit(stray)),
    ):
        with pytest.raises(se.DataError, match=f"'ts' holds {year}-04-10.*as_of="):
            attempt()
    assert plan.fit(days()).update(stray, as_of=f"{year}-04-11").as_of.year == year
    held_back = plan.fit(days()).update(with_stray, as_of="2024-06-01").update(days(5, 152))
    assert held_back.as_of.date() == dt.date(2024, 6, 5)


def test_a_batch_in_the_wrong_year_or_unit_is_refused_and_a_pause_is_not():
    model = timed(window="1d").fit(days())
    with pytest.raises(se.DataError, match="Correct the 60 rows"):
        model.update(days(60, 100 + 365))
    assert counts(model.update(days(60, 300))) == [0, 1]
    seconds = days().assign(ts=1_700_000_000 + np.arange(100) * 60)
    with pytest.raises(se.DataError, match="holds 1700000000000"):
        timed().fit(seconds).update(days(5, 100).assign(ts=1_700_000_000_000))
    weekdays = days(103)[lambda rows: rows.ts.dt.day_of_week < 5]
    assert counts(timed(window="1d").fit(weekdays).update(days(1, 105))) == [0, 1]


def test_a_level_that_has_left_the_window_is_no_error():
    model = timed(se.Count("k", unseen="error"), window="1d").fit(days()).update(days(1, 101))
    assert counts(model) == [0, 1]
    with pytest.raises(se.DataError, match="not fitted"):
        serving(model, NEW)


def test_an_outcome_that_never_becomes_known_is_refused():
    rows = days().assign(known=days().ts.where(days().y == 1))
    with pytest.raises(se.DataError, match="'known' is NULL in 50 rows that all have the same"):
        timed(se.Target("k"), known_at="known").fit(rows)


def test_refresh_makes_validation_agree_with_a_nightly_model():
    """Each ad is good or bad for one day at a time, which a nightly model cannot know."""
    rng, size = np.random.default_rng(0), 12_000
    hours, ad = np.sort(rng.uniform(0, 24 * 12, size)), rng.integers(0, 20, size)
    rate = rng.choice([0.2, 0.8], (12, 20))[(hours // 24).astype(int), ad]
    times = (pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, unit="h")).round("s")
    rows = pd.DataFrame({"id": range(size), "k": ad, "y": rng.random(size) < rate, "ts": times})
    is_last = rows.ts >= "2024-01-12"
    fresh, nightly = (
        timed(se.Target("k", smoothing=5), window="1d", refresh=r) for r in (None, "1d")
    )
    trained = [
        plan.fit(rows).transform(rows, training=True, keep=[])[is_last] for plan in (fresh, nightly)
    ]
    assert_same(serving(nightly.fit(rows[~is_last]), rows[is_last]), trained[1])
    too_good, true = (roc_auc_score(rows.y[is_last], own.k_target) for own in trained)
    assert too_good > true + 0.1


@pytest.mark.parametrize(
    "code",
    [se.Ordinal("k", order="frequency"), se.Binary("k", max_levels=2), se.OneHot("k", min_count=2)],
    ids=repr,
)
def test_a_code_cannot_learn_from_later_rows(code):
    plan = timed(code, se.Count("k"))
    with pytest.raises(se.PlanError, match="later rows.*base="):
        plan.fit(days())
    earlier = se.Plan([code]).fit(days(10, -10))
    assert plan.fit(days(), base=earlier).feature_names == [*earlier.feature_names, "k_count"]


def test_levels_are_first_seen_in_time_and_before_as_of():
    rows = days(4).assign(k=list("cabd")).iloc[::-1]
    model = timed(se.Ordinal("k", order="first_seen"), se.Count("k")).fit(rows, as_of="2024-01-04")
    assert list(serving(model, rows).k_ordinal) == [-1, 2, 1, 0]


def test_words_are_taken_back_too():
    rows = days(6).assign(tags=["x y", "x", "y y", "x", "y", "x y"])
    model = timed(se.MultiHot("tags", separator=" "), se.Count("k"), window="5d").fit(rows)
    assert list(model.update(rows[4:].assign(tags="x"), replace=True).table("tags").rows) == [5, 2]


def test_a_spine_needs_no_id():
    spine = pd.DataFrame({"k": ["a", "b"], "ts": pd.Timestamp("2024-01-04")})
    for history in (days(), days().drop(columns="id")):
        found = timed().fit(days()).transform(spine, training=True, history=history)
        assert list(found.k_count) == [2, 1]
