"""Each library's own predictions are the oracle."""

import duckdb
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, OrdinalEncoder, StandardScaler

import sqlenc as se
from sqlenc.sklearn import SQLEncoder
from tests.support import learners
from tests.support.learners import NUMBERS, assert_predicts, own_prediction, rows, trial_rows

LIGHT = {"n_estimators": 4, "num_leaves": 8, "min_child_samples": 5, "verbose": -1, "n_jobs": 1}
XG = {"n_estimators": 4, "max_depth": 3, "n_jobs": 1}
FEW = {"n_estimators": 3, "max_depth": 4, "random_state": 0}
HISTOGRAM = {"max_iter": 4, "max_leaf_nodes": 8}
BAGGED = {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1}
ESTIMATORS = [
    ("amount", linear_model.LinearRegression()),
    ("amount", linear_model.Lasso(alpha=0.05)),
    ("amount", linear_model.PoissonRegressor(solver="newton-cholesky")),
    ("amount", linear_model.TweedieRegressor(power=1.5, solver="newton-cholesky")),
    ("binary", linear_model.LogisticRegression(solver="newton-cholesky")),
    ("grade", linear_model.LogisticRegression(solver="newton-cholesky")),
    ("amount", tree.DecisionTreeRegressor(max_depth=5)),
    ("grade", tree.DecisionTreeClassifier(max_depth=5)),
    ("binary", ensemble.RandomForestClassifier(**FEW)),
    ("amount", ensemble.ExtraTreesRegressor(**FEW)),
    ("grade", ensemble.GradientBoostingClassifier(**FEW)),
    ("binary", ensemble.GradientBoostingClassifier(loss="exponential", **FEW)),
    ("amount", ensemble.GradientBoostingRegressor(n_iter_no_change=1, tol=0.3, random_state=0)),
    ("binary", ensemble.HistGradientBoostingClassifier(categorical_features=[7], **HISTOGRAM)),
    ("grade", ensemble.HistGradientBoostingClassifier(**HISTOGRAM)),
    ("amount", ensemble.HistGradientBoostingRegressor(loss="poisson", **HISTOGRAM)),
    ("binary", lightgbm.LGBMClassifier(sigmoid=0.5, **LIGHT)),
    ("grade", lightgbm.LGBMClassifier(**LIGHT)),
    ("grade", lightgbm.LGBMClassifier(objective="multiclassova", **LIGHT)),
    ("amount", lightgbm.LGBMRegressor(objective="tweedie", **LIGHT)),
    ("amount", lightgbm.LGBMRegressor(**BAGGED, **LIGHT)),
    ("binary", xgboost.XGBClassifier(**XG)),
    ("binary", xgboost.XGBClassifier(missing=0, **XG)),
    ("number", xgboost.XGBClassifier(objective="multi:softmax", **XG)),
    ("number", xgboost.XGBClassifier(multi_strategy="multi_output_tree", **XG)),
    ("amount", xgboost.XGBRegressor(objective="count:poisson", **XG)),
]


def target(name):
    return pd.factorize(rows().grade)[0] if name == "number" else rows()[name]


def check(model, estimator, new, x):
    expected = own_prediction(estimator, x)
    assert_predicts(model.transform(new, keep=[]), expected, estimator)
    table = duckdb.from_df(new)
    assert_predicts(model.transform(table, keep=[]).df(), expected, estimator)
    some = new[::40].astype(object).where(new.notna(), None).to_dict("records")
    assert_predicts(pd.DataFrame(map(model.encode_row, some)), expected[::40], estimator)


@pytest.mark.parametrize(("name", "estimator"), ESTIMATORS, ids=lambda own: str(own)[:24])
def test_predictions_are_the_librarys_own(name, estimator):
    features, x = learners.fitted()
    takes_null = estimator.__sklearn_tags__().input_tags.allow_nan
    estimator = clone(estimator).fit(x if takes_null else x.fillna(0), target(name))
    new = trial_rows(learners.thresholds(estimator), copies=4)
    model = features.with_learner(estimator)
    if not takes_null:
        outputs = model.transform(new, keep=[])
        assert outputs.isna().all(axis=1).tolist() == new.x.isna().tolist()
        new = new[new.x.notna()]
    check(model, estimator, new, features.transform(new, training=False, keep=[]))


@settings(max_examples=8)
@given(st.integers(0, 999), st.sampled_from([1e-30, 1e-3, 1, 1e7, 1e25]))
def test_thresholds_of_any_size(seed, scale):
    given = pd.DataFrame({"x": np.random.default_rng(seed).normal(size=40) * scale})
    estimator = xgboost.XGBRegressor(**XG).fit(given, np.arange(40) % 5)
    new = pd.DataFrame({"x": learners.beside(learners.thresholds(estimator))})
    found = se.from_fitted(estimator).transform(new, keep=[])
    assert_predicts(found, own_prediction(estimator, new), estimator)


CATEGORICAL = [
    lightgbm.LGBMClassifier(min_data_per_group=5, **LIGHT),
    xgboost.XGBClassifier(enable_categorical=True, max_cat_to_onehot=1, **XG),
    ensemble.HistGradientBoostingClassifier(**HISTOGRAM),
]


@pytest.mark.parametrize("estimator", CATEGORICAL, ids=lambda own: type(own).__name__)
def test_native_categories_of_an_encoder(estimator):
    codes = se.Ordinal("size", mapping={own: 3 * at for at, own in enumerate("cdefghij")})
    encoder = SQLEncoder([codes, se.Ordinal("city"), se.Numeric("x")], categorical_output=True)
    pipeline = make_pipeline(encoder, clone(estimator))
    new = trial_rows([0.5])[columns := ["size", "city", "x"]]
    pipeline.fit(rows()[columns], rows().binary)
    check(model := se.from_fitted(pipeline), pipeline, new, new)
    assert " IN (" in model.sql("t", dialect="duckdb")


@pytest.mark.parametrize("estimator", CATEGORICAL[:2], ids=lambda own: type(own).__name__)
def test_native_categories_of_text(estimator):
    types = {name: rows()[name].astype("category").dtype for name in ("shop", "size")}
    estimator = clone(estimator).fit(rows()[["x", *types]].astype(types), rows().binary)
    new = trial_rows([0.5])
    known = new[["x", *types]].replace("new", None).astype(types)
    check(se.from_fitted(estimator), estimator, new, known)


def test_categories_that_are_numbers():
    x = rows()[["x"]].assign(whole=rows().whole + 2)
    estimator = clone(CATEGORICAL[0]).fit(x, rows().binary, categorical_feature=["whole"])
    new = pd.DataFrame({"x": 0.3, "whole": [-1, 0, 1, 2, 2.5, 3, 4, 5, 1e6, np.nan]})
    check(se.from_fitted(estimator), estimator, new, new)


@pytest.mark.parametrize("scaler", [MinMaxScaler(), StandardScaler()], ids=str)
@pytest.mark.parametrize(
    "estimator",
    [
        linear_model.LogisticRegression(),
        ensemble.GradientBoostingClassifier(**FEW),
        ensemble.HistGradientBoostingClassifier(max_bins=4, **HISTOGRAM),
        xgboost.XGBClassifier(**XG),
    ],
    ids=lambda own: type(own).__name__,
)
def test_pipelines(estimator, scaler):
    """This one-hot matrix is sparse, and values lie on the thresholds once they are scaled."""
    is_dense = isinstance(estimator, ensemble.HistGradientBoostingClassifier)
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), scaler), NUMBERS),
        (OneHotEncoder(handle_unknown="ignore"), ["shop", "city"]),
        (OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), ["size"]),
        ("passthrough", ["whole"]),
        sparse_threshold=0 if is_dense else 1,
    )
    pipeline = make_pipeline(steps, clone(estimator)).fit(rows(), rows().binary)
    limits = np.repeat([*learners.thresholds(pipeline[-1])], 3).reshape(-1, 3)
    edges = steps.transformers_[0][1][-1].inverse_transform(limits[np.abs(limits[:, 0]) < 1e30])
    new = trial_rows([*edges.ravel(), -2, 0, 2])
    check(se.from_fitted(pipeline), pipeline, new, new)


def test_xgboost_on_a_sparse_matrix():
    features = se.Plan([se.OneHot("size"), se.Numeric("paid", "whole")]).fit(rows())
    x = features.transform(rows(), form="sparse")
    estimator = xgboost.XGBClassifier(**XG).fit(x, rows().binary)
    check(features.with_learner(estimator), estimator, rows(), x)
    dense = features.with_learner(estimator, sparse=False)
    check(dense, estimator, rows(), x.toarray())


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_the_best_iteration_is_the_last(library, tmp_path):
    (features, x), y = learners.fitted(), rows().binary
    held_out = {"eval_set": [(x[400:], y[400:])]}
    if library == "lightgbm":
        estimator = lightgbm.LGBMClassifier(**LIGHT | {"n_estimators": 60}, learning_rate=1)
        stop = lightgbm.early_stopping(3, verbose=False)
        estimator.fit(x[:400], y[:400], eval_X=x[400:], eval_y=y[400:], callbacks=[stop])
        estimator.booster_.save_model(path := tmp_path / "trees.txt")
        best = estimator.best_iteration_
    else:
        estimator = xgboost.XGBClassifier(learning_rate=1, early_stopping_rounds=3, n_jobs=1)
        estimator.fit(x[:400], y[:400], verbose=False, **held_out)
        estimator.save_model(path := tmp_path / "trees.ubj")
        best = estimator.best_iteration + 1
        assert estimator.get_booster().num_boosted_rounds() > best
    served = features.transform(rows(), training=False, keep=[])
    for own in (estimator, path):
        check(model := features.with_learner(own), estimator, rows(), served)
        assert f"of {best} trees" in model.learner


def test_features_are_matched_by_name_or_checked_by_count():
    features, x = learners.fitted()
    names, y = [x.columns[-1], "shop_a", "whole_numeric"], rows().amount
    estimator = linear_model.Ridge().fit(x[names], y)
    served = features.transform(rows(), training=False)[names]
    check(features.with_learner(estimator), estimator, rows(), served)
    with pytest.raises(se.PlanError, match="3 columns without names, and the model has 9 features"):
        features.with_learner(linear_model.Ridge().fit(x[names].to_numpy(), y))
    with pytest.raises(se.PlanError, match="reads 'whole', but .* with Numeric"):
        features.with_learner(linear_model.Ridge().fit(rows()[["whole"]], y))


def test_outputs_are_named_after_the_classes():
    features, x = learners.fitted()
    model = features.with_learner(tree.DecisionTreeClassifier(max_depth=1).fit(x, rows().grade))
    assert model.feature_names == ["probability_mid_1", "probability_low", "probability_top"]


class Shifted(linear_model.Ridge):
    def predict(self, x):
        return super().predict(x) + 1


@pytest.mark.parametrize(
    ("name", "estimator", "message"),
    [
        ("binary", neighbors.KNeighborsClassifier(), "KNeighborsClassifier cannot be compiled"),
        ("binary", svm.LinearSVC(), "LinearSVC .* no probabilities"),
        ("grade", linear_model.SGDClassifier("log_loss"), "SGDClassifier .* softmax link"),
        ("amount", Shifted(), "Shifted .* not those of a plain sum"),
        (["amount", "binary"], linear_model.Ridge(), "several targets"),
        (["amount", "binary"], ensemble.RandomForestRegressor(**FEW), "several targets"),
        ("amount", tree.DecisionTreeRegressor(categorical_features=[7]), "categorical_features"),
        ("amount", lightgbm.LGBMRegressor(linear_tree=True, **LIGHT), "linear trees"),
        ("amount", lightgbm.LGBMRegressor(reg_sqrt=True, **LIGHT), "objective 'regression"),
        ("binary", lightgbm.LGBMClassifier(zero_as_missing=True, **LIGHT), "zero_as_missing"),
        ("binary", xgboost.XGBClassifier(objective="binary:hinge", **XG), "'binary:hinge'"),
        ("amount", xgboost.XGBRegressor(booster="gblinear", n_estimators=1), "gblinear"),
        ("amount", make_pipeline(linear_model.Ridge()), "use se.from_fitted"),
    ],
    ids=lambda own: str(own)[:20],
)
def test_what_is_not_supported_is_refused_by_name(name, estimator, message):
    features, x = learners.fitted()
    with pytest.raises(se.UnsupportedError, match=message):
        features.with_learner(estimator.fit(x.fillna(0), rows()[name]))


def test_what_is_no_fitted_learner_is_refused(tmp_path):
    features, x = learners.fitted()
    for estimator in (linear_model.Ridge(), lightgbm.LGBMRegressor(), xgboost.XGBRegressor()):
        with pytest.raises(se.PlanError, match="not fitted yet"):
            features.with_learner(estimator)
    for name, message in {"a.txt": "lightgbm", "a.json": "xgboost", "a.pkl": "pickle"}.items():
        (tmp_path / name).write_text("{}")
        with pytest.raises(se.PlanError, match=message):
            features.with_learner(tmp_path / name)
    text = lightgbm.LGBMRegressor(**LIGHT).fit(x, rows().amount).booster_.model_to_string()
    (tmp_path / "a.txt").write_text(text[: text.index("Tree=3")])
    with pytest.raises(se.PlanError, match="lacks the end of its trees"):
        features.with_learner(tmp_path / "a.txt")
    (tmp_path / "a.ubj").touch()
    with pytest.raises(se.PlanError, match="missing or empty"):
        features.with_learner(tmp_path / "a.ubj")
