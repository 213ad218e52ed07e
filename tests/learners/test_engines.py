"""Predictions on every engine, against each library's own."""

import functools

import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn import ensemble, linear_model, tree

import sqlenc as se
from sqlenc.sql.dialects import DIALECTS
from tests.sql.test_parsed_dialects import parse_errors
from tests.support import data, learners
from tests.support.compare import assert_sql_matches
from tests.support.engines import ENGINES
from tests.support.learners import assert_predicts, own_prediction, rows

everywhere = pytest.mark.engines(*ENGINES, "redshift", "snowflake")
SMALL = {"n_estimators": 2, "max_depth": 3, "n_jobs": 1}


@functools.cache
def attached(kind):
    features, x = learners.fitted()
    if kind == "lightgbm":
        estimator = lightgbm.LGBMClassifier(**SMALL, verbose=-1, min_data_per_group=5)
        estimator.fit(x, rows().grade, categorical_feature=["size_ordinal"])
    elif kind == "xgboost":
        estimator = xgboost.XGBRegressor(**SMALL, objective="count:poisson").fit(x, rows().amount)
    else:
        estimator = linear_model.LogisticRegression(solver="newton-cholesky")
        estimator.fit(x.fillna(0), rows().binary)
    new = learners.trial_rows(learners.thresholds(estimator))
    x = features.transform(new, training=False, keep=[])
    expected = own_prediction(estimator, x.fillna(0) if kind == "linear" else x)
    if kind == "linear":
        expected[new.x.isna()] = np.nan
    return features.with_learner(estimator), estimator, new, expected


def run(engine, model, table, **options):
    found = engine.query(model.sql(table, dialect=engine.dialect, **options))
    return found.rename(columns=str.lower).sort_values("id")


@everywhere
@pytest.mark.parametrize("kind", ["lightgbm", "xgboost", "linear"])
def test_each_row_has_the_librarys_prediction(engine, kind):
    model, estimator, new, expected = attached(kind)
    table = engine.load(new)
    keep = ["id"] if kind == "xgboost" else None
    found = run(engine, model, table, keep=keep)
    assert list(found) == [*(keep or new), *model.feature_names]
    assert_predicts(found[model.feature_names], expected, estimator)


@functools.cache
def on_many_indicators():
    given = rows().assign(city=rows().city.mask(rows().x.isna()))
    features, x = se.Plan([se.OneHot("city", "shop")]).fit_transform(given)
    estimator = tree.DecisionTreeRegressor(max_leaf_nodes=40, random_state=0).fit(x, given.amount)
    new = given.assign(city=given.city.mask(given.id % 9 == 0, "new"))[["id", "city", "shop"]]
    expected = own_prediction(estimator, features.transform(new, keep=[]))
    return features.with_learner(estimator), estimator, new, expected


@everywhere
def test_the_indicators_of_a_lookup_read_one_number(engine):
    model, estimator, new, expected = on_many_indicators()
    assert "level__0" in model.sql("t", dialect=engine.dialect, keep=["id"])
    assert_predicts(run(engine, model, engine.load(new))[["prediction"]], expected, estimator)


@functools.cache
def scorecard():
    plan = se.Plan(
        [se.WOE(se.Bins("x", 4), "size"), se.Dummy("shop"), se.OneHot(se.Bins("paid", 3))],
        target="binary",
    )
    model, x = plan.fit_transform(rows())
    return se.Scorecard(model, linear_model.LogisticRegression().fit(x, rows().binary))


@everywhere
def test_a_scorecard_and_the_self_check(engine):
    assert_sql_matches(engine, scorecard(), learners.trial_rows([0]), training=False)
    assert len(engine.query(attached("lightgbm")[0].check_sql(dialect=engine.dialect))) == 0


@functools.cache
def on_flights(trees, leaves):
    flights = data.flights().iloc[::10]
    keys = [se.OneHot("origin"), se.Target("dest", "carrier"), se.Numeric("hour", "month", "day")]
    features, x = se.Plan(keys, target="late").fit_transform(flights)
    estimator = lightgbm.LGBMClassifier(n_estimators=trees, num_leaves=leaves, verbose=-1)
    estimator.fit(x, flights.late)
    new = data.flights().iloc[5::1000][["id", *features.plan.key_columns]]
    expected = own_prediction(estimator, features.transform(new, training=False, keep=[]))
    return features.with_learner(estimator), estimator, new, expected


@pytest.mark.engines(*ENGINES, "redshift", "snowflake", "athena", "databricks")
def test_real_rows(engine):
    model, estimator, new, expected = on_flights(17, 63)
    found = run(engine, model, engine.load(new), keep=["id"])
    assert_predicts(found[["probability"]], expected, estimator)


@pytest.mark.engines("duckdb", "postgres", "sqlite")
def test_500_trees_of_63_leaves(engine):
    model, estimator, new, expected = on_flights(500, 63)
    assert "500 trees with 31,000 splits" in model.learner
    table = engine.load(new)
    assert_predicts(run(engine, model, table)[["probability"]], expected, estimator)
    if engine.dialect == "postgres":  # its JIT, which goes by this cost, would take minutes
        _, [[[plan]]] = engine.fetch(
            f"EXPLAIN (FORMAT JSON) {model.sql(table, dialect='postgres')}"
        )
        assert plan["Plan"]["Total Cost"] < 10 * len(new)


@pytest.mark.parametrize(
    "dialect", ["athena", "bigquery", "clickhouse", "snowflake", "spark", "trino"]
)
@pytest.mark.xdist_group("duckdb")
def test_trees_past_a_limit_are_refused(dialect):
    with pytest.raises(se.UnsupportedError, match=f"31,000 splits.* {dialect} takes .* fewer"):
        on_flights(500, 63)[0].sql("t", dialect=dialect)


@pytest.mark.engines("duckdb", "sqlite")
def test_a_deep_tree_nests_little(engine):
    given = rows()[["id"]].assign(x=np.arange(600.0))
    estimator = tree.DecisionTreeRegressor().fit(given[["x"]], given.id % 2)
    assert estimator.get_depth() > 500
    model = se.from_fitted(estimator)
    assert run(engine, model, engine.load(given)).prediction.tolist() == list(given.id % 2)
    assert model.sql("t", dialect="tsql").count("CASE") < 9


def test_limits_on_nesting_and_size():
    x = rows()[["x"]].sample(4096, replace=True, random_state=0).assign(x=range(4096))
    with pytest.raises(se.UnsupportedError, match="10 CASE expressions that tsql takes"):
        se.from_fitted(tree.DecisionTreeRegressor().fit(x, x.x)).sql("t", dialect="tsql")
    forest = ensemble.RandomForestRegressor(50, bootstrap=False).fit(x, x.x)
    with pytest.raises(se.UnsupportedError, match="204,750 splits, and the limit is 200,000"):
        se.from_fitted(forest)


@pytest.mark.engines("duckdb", "postgres", "mysql")
def test_more_keys_than_one_step_joins(engine):
    rng = np.random.default_rng(0)
    given = rows()[["id"]].assign(**{f"k{at}": rng.integers(0, 4, 600) for at in range(62)})
    features, x = se.Plan([se.Count(list(given)[1:])]).fit_transform(given)
    estimator = linear_model.LogisticRegression(solver="newton-cholesky").fit(x, rows().binary)
    model, table = features.with_learner(estimator), engine.load(given)
    found = run(engine, model, table, keep=["id"])
    assert_predicts(found[["probability"]], own_prediction(estimator, x), estimator)
    if engine.dialect == "duckdb":
        assert list(run(engine, model, table)) == [*given, "probability"]
    else:
        with pytest.raises(se.UnsupportedError, match="Name them with keep="):
            run(engine, model, table)


@pytest.mark.parametrize(
    "code",
    [
        se.OneHot("city"),
        se.OneHot("city", values=(-1, 1), min_count=20),
        se.Effect("shop"),
        se.Binary("city", unseen="null"),
        se.Helmert("size"),
        se.Dummy("shop", missing="null"),
        se.Hashing("city", buckets=8),
        se.MultiHot("city", separator="1"),
    ],
    ids=repr,
)
@pytest.mark.engines("postgres")
def test_weights_on_each_kind_of_code(engine, code):
    features, x = se.Plan([code]).fit_transform(rows())
    estimator = linear_model.LogisticRegression().fit(x.fillna(0), rows().grade)
    model, new = features.with_learner(estimator), learners.trial_rows([0])
    x = features.transform(new, keep=[])
    expected = own_prediction(estimator, x.fillna(0))
    expected[x.isna().any(axis=1)] = np.nan
    assert_predicts(model.transform(new, keep=[]), expected, estimator)
    assert_predicts(run(engine, model, engine.load(new))[model.feature_names], expected, estimator)


@pytest.mark.engines("postgres")
def test_a_code_wider_than_the_engine_is_one_lookup(engine):
    given = rows()[["id"]].sample(3000, replace=True, random_state=0).assign(id=range(3000))
    features = se.Plan([se.OneHot("user")]).fit(given := given.assign(user=given.id.astype(str)))
    x = features.transform(given, form="sparse")
    estimator = linear_model.Ridge().fit(x, given.id % 7)
    found = run(engine, features.with_learner(estimator), engine.load(given))
    assert_predicts(found[["prediction"]], own_prediction(estimator, x), estimator)


@pytest.mark.engines("duckdb", "postgres", "sqlite", "clickhouse", "mysql")
def test_many_classes(engine):
    features, x = learners.fitted()
    estimator = linear_model.LogisticRegression(max_iter=5).fit(x.fillna(0), rows().city)
    new = rows()[rows().x.notna()]
    found = run(engine, model := features.with_learner(estimator), engine.load(new), keep=["id"])
    expected = own_prediction(estimator, features.transform(new, training=False, keep=[]))
    assert_predicts(found[model.feature_names], expected, estimator)


@pytest.mark.engines("duckdb", "postgres", "sqlite")
def test_a_learner_that_reads_nothing(engine):
    (features, x), table = learners.fitted(), engine.load(rows())
    for estimator in (tree.DecisionTreeRegressor(ccp_alpha=1e9), linear_model.Lasso(alpha=1e9)):
        model = features.with_learner(estimator.fit(x.fillna(0), rows().amount))
        for found in (run(engine, model, table), model.transform(rows())):
            assert_predicts(found[["prediction"]], rows().amount.mean(), estimator)


def test_sql_server_parses_them():
    for model in (attached("xgboost")[0], scorecard()):
        assert parse_errors(model.sql("t", dialect="tsql"), "tsql") == []


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_trees_are_written_once(dialect):
    model, *_ = attached("xgboost")
    leaf = repr(model._fitted.learner.nodes["value"][-1].as_py())
    assert model.sql("t", dialect=dialect).count(leaf) == 1
