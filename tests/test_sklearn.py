"""SQLEncoder among scikit-learn's tools."""

import pickle

import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold, TimeSeriesSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

import sqlenc as se
from sqlenc.sklearn import SQLEncoder
from tests.support import data
from tests.support.compare import assert_same

FLIGHTS = data.flights().iloc[::60]
X, Y = FLIGHTS[["origin", "carrier", "dest", "hour"]], FLIGHTS.late
CROSS_FITTED = "fit_transform gives out-of-fold features, so it differs from fit and then transform"
EXCEPTIONS = {
    "check_transformer_general": CROSS_FITTED,
    "check_transformer_data_not_an_array": CROSS_FITTED,
}


def exceptions(estimator):
    unitless = {"check_sample_weight_equivalence_on_dense_data": "weights are not repeated rows"}
    own = EXCEPTIONS if estimator.encoders[0].uses_target else {}
    return own | (unitless if estimator.weight_kind == "sampling" else {})


@parametrize_with_checks(
    [SQLEncoder(task="regression", weight_kind="frequency"), SQLEncoder([se.Count("*")])],
    expected_failed_checks=exceptions,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_fit_transform_trains_and_transform_serves():
    encoders, weights = [se.Target("dest"), se.OneHot("origin")], FLIGHTS.month
    encoder = SQLEncoder(encoders, remainder="passthrough").set_output(transform="pandas")
    model = se.Plan(encoders, target="late", weight="month").fit(FLIGHTS)
    trained = encoder.fit_transform(X, Y, sample_weight=weights)
    assert (
        list(trained.columns)
        == list(encoder.get_feature_names_out())
        == ["carrier", "hour", *model.feature_names]
    )
    assert trained.index.equals(X.index)
    assert_same(trained.iloc[:, 2:], model.transform(FLIGHTS, training=True, keep=[]), rtol=0)
    for twin in (encoder, pickle.loads(pickle.dumps(encoder))):
        assert_same(
            twin.transform(X).iloc[:, 2:], model.transform(FLIGHTS, training=False, keep=[]), rtol=0
        )


def test_arrays_polars_and_column_transformers():
    expected = SQLEncoder().fit_transform(X[["carrier", "dest"]], Y)
    np.testing.assert_array_equal(
        SQLEncoder().fit_transform(X[["carrier", "dest"]].to_numpy(), list(Y)), expected
    )
    np.testing.assert_array_equal(
        SQLEncoder().fit_transform(pl.from_pandas(X[["carrier", "dest"]]), Y.to_numpy()), expected
    )
    columns = ColumnTransformer(
        [("encode", SQLEncoder(), ["carrier", "dest"]), ("keep", "passthrough", ["hour"])], n_jobs=2
    )
    np.testing.assert_array_equal(columns.fit_transform(X, Y), np.c_[expected, X.hour])
    assert list(columns.get_feature_names_out()) == [
        "encode__carrier_target",
        "encode__dest_target",
        "keep__hour",
    ]


@pytest.mark.parametrize("y", [Y, Y.to_numpy()], ids=["series", "array"])
def test_the_target_left_in_x_is_refused(y):
    for encoder in (SQLEncoder(), SQLEncoder([se.Target("dest")], remainder="passthrough")):
        with pytest.raises(se.PlanError, match="'late' of X is the target"):
            encoder.fit(X.assign(late=Y), y)
    assert SQLEncoder([se.Target("dest")]).fit_transform(X.assign(late=Y), y).shape == (len(X), 1)


def test_partial_fit_equals_fit():
    encoder = SQLEncoder()
    for start in range(0, len(X), 2000):
        encoder.partial_fit(X.iloc[start : start + 2000], Y.iloc[start : start + 2000])
    np.testing.assert_allclose(encoder.transform(X), SQLEncoder().fit(X, Y).transform(X))


def test_options_are_parameters():
    encoder = SQLEncoder([se.Target("dest"), se.Target("carrier", smoothing=3)])
    assert encoder.get_params()["target_2__smoothing"] == 3
    changed = clone(encoder).set_params(target__smoothing=9, scheme__folds=3, seed=1)
    assert (changed.encoders, changed.scheme) == (
        [se.Target("dest", smoothing=9), encoder.encoders[1]],
        se.KFold(3),
    )
    assert encoder.encoders[0] == se.Target("dest")
    with pytest.raises(ValueError, match="Did you mean 'smoothing'"):
        encoder.set_params(target__smothing=1)


@pytest.mark.engines("postgres")
def test_a_tuned_pipeline_predicts_the_same_from_postgres(engine):
    encoder = SQLEncoder(
        [se.OneHot("origin"), se.Target("carrier", "dest")], remainder="passthrough"
    )
    pipeline = Pipeline([("encode", encoder), ("classify", LogisticRegression(max_iter=500))])
    search = GridSearchCV(
        pipeline, {"encode__target__smoothing": [0.01, 50]}, scoring="roc_auc", cv=3, n_jobs=2
    ).fit(X, Y)
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    tuned, new = search.best_estimator_["encode"], data.flights().iloc[1::300]
    sql = tuned.model_.sql(engine.load(new[["id", *X]]), dialect="postgres", training=False)
    features = engine.query(sql).sort_values("id")[tuned.get_feature_names_out()].to_numpy(float)
    np.testing.assert_allclose(
        search.best_estimator_["classify"].predict_proba(features),
        search.predict_proba(new[X.columns]),
        rtol=1e-13,
    )


def test_a_plan_with_its_roles_and_a_sparse_matrix():
    encoders = [se.OneHot("origin"), se.Target("dest"), se.Numeric("hour", scale="standard")]
    plan = se.Plan(encoders, target="late", weight="month", drop=["carrier", "arr_delay"], seed=3)
    rows, expected = FLIGHTS[[*X, "month", "day"]], plan.fit_transform(FLIGHTS, keep=["day"])[1]
    encoder = SQLEncoder(plan, remainder="passthrough", sparse_output=True)
    np.testing.assert_array_equal(encoder.fit_transform(rows, Y).toarray(), expected)
    assert list(encoder.inverse_transform(encoder.transform(rows)).origin) == list(rows.origin)
    assert clone(encoder).set_params(target__smoothing=1).encoders.encoders[1].smoothing == 1
    with_target = SQLEncoder(plan).fit_transform(rows.assign(late=Y))
    np.testing.assert_array_equal(with_target, expected.iloc[:, 1:])


@pytest.mark.parametrize("splitter", [GroupKFold(3), StratifiedKFold(4)], ids=repr)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_a_splitter_gives_scikit_learns_folds(splitter):
    folds = list(splitter.split(X, Y, FLIGHTS.month))
    expected = TargetEncoder(smooth=5, cv=folds).fit_transform(X[["dest"]], Y)
    encoder = SQLEncoder([se.Target("dest", smoothing=5)], scheme=splitter)
    np.testing.assert_allclose(encoder.fit_transform(X, Y, groups=FLIGHTS.month), expected)


def test_groups_stay_in_one_fold():
    found = SQLEncoder([se.Target("dest", unseen="null")]).fit_transform(X, Y, groups=X.dest)
    assert np.isnan(found).all()
    with pytest.raises(se.PlanError, match="TimeSeriesSplit does not test each row once"):
        SQLEncoder(scheme=TimeSeriesSplit()).fit(X, Y)
    with pytest.raises(se.PlanError, match="groups= keeps groups in one fold"):
        SQLEncoder(scheme=se.Ordered()).fit(X, Y, groups=X.dest)


def test_selectors_and_measurements():
    rows = X.assign(load=np.random.default_rng(0).random(len(X)))
    assert list(SQLEncoder().fit(rows, Y).get_feature_names_out()[-2:]) == [
        "hour_target",
        "load_numeric",
    ]
    texts = make_column_selector(dtype_exclude="number")
    encoder = clone(SQLEncoder([se.Count(texts), se.Numeric("*")])).fit(rows)
    assert list(pickle.loads(pickle.dumps(encoder)).get_feature_names_out()) == [
        *("origin_count", "carrier_count", "dest_count", "hour_numeric", "load_numeric")
    ]
    with pytest.raises(se.PlanError, match="only in SQLEncoder"):
        se.Plan([se.Count(texts)])


def test_lightgbm_gets_categoricals():
    encoder = SQLEncoder([se.Ordinal("origin"), se.Count("dest")], categorical_output=True)
    pipeline = Pipeline(
        [("encode", encoder), ("boost", LGBMClassifier(n_estimators=3, verbose=-1))]
    )
    assert pipeline.fit(X, Y)["boost"].booster_.pandas_categorical == [[0, 1, 2]]
    found = encoder.transform(X[:2].assign(origin=["LGA", "new"]))
    assert found.origin_ordinal.cat.codes.tolist() == [2, -1]
    assert encoder.inverse_transform(found).origin.fillna("").tolist() == ["LGA", ""]


def test_mlflow_saves_it_in_its_default_format(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("DO_NOT_TRACK", "true")
    from mlflow import sklearn as flavor

    encoders = [se.Target("dest", scheme=se.KFold(3)), se.OneHot(se.Bins("hour", 4))]
    pipeline = Pipeline([("encode", SQLEncoder(encoders)), ("fit", LogisticRegression())]).fit(X, Y)
    trusted = ["sqlenc.sklearn.SQLEncoder"]
    flavor.save_model(pipeline, tmp_path / "m", skops_trusted_types=trusted, pip_requirements=[])
    loaded = flavor.load_model(str(tmp_path / "m"))
    assert list((tmp_path / "m").glob("*.skops"))
    assert loaded["encode"].encoders == encoders
    np.testing.assert_array_equal(loaded.predict_proba(X), pipeline.predict_proba(X))
