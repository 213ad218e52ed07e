"""SQLEncoder among scikit-learn's tools."""

import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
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
