"""Whole preprocessing pipelines, against their own transform."""

import numpy as np
import pandas as pd
import pytest
from feature_engine import encoding as fe
from scipy import sparse
from sklearn import preprocessing as sk
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import sqlenc as se
from sqlenc.sklearn import SQLEncoder
from tests.support import data
from tests.support.compare import numbers

FLIGHTS = data.flights().iloc[::400].reset_index(drop=True)
X, Y = FLIGHTS[["origin", "carrier", "distance", "air_time"]], FLIGHTS.late
X = X.assign(carrier=X.carrier.mask(X.index % 9 == 0), air_time=X.air_time.mask(X.index % 7 == 0))
NEW = pd.concat(
    [X[:80], pd.DataFrame([["JFK", "new", 1e5, -3.0]], columns=X.columns)], ignore_index=True
)
TEXTS, NUMBERS = ["origin", "carrier"], ["distance", "air_time"]
pytestmark = pytest.mark.filterwarnings("ignore")


def named():
    return SimpleImputer(strategy="constant", fill_value="none")


def lenient():
    return sk.OneHotEncoder(handle_unknown="ignore", sparse_output=False)


def on(columns, *steps):
    return make_column_transformer((make_pipeline(*steps), columns))


def on_frames(*steps):
    return on(TEXTS, named().set_output(transform="pandas"), *steps)


PIPELINES = {
    "the usual": ColumnTransformer(
        [
            (
                "n",
                make_pipeline(
                    SimpleImputer(strategy="median", add_indicator=True), sk.StandardScaler()
                ),
                NUMBERS,
            ),
            ("c", make_pipeline(named(), lenient()), make_column_selector(dtype_exclude="number")),
        ]
    ),
    "nested": make_pipeline(
        make_column_transformer(
            (on([1], SimpleImputer(strategy="most_frequent"), sk.TargetEncoder()), TEXTS),
            (lenient(), ["origin"]),
            remainder="passthrough",
        ),
        sk.RobustScaler(),
        SimpleImputer(),
        make_column_transformer((sk.MinMaxScaler((-1, 2)), [5, 2, 0]), (sk.MaxAbsScaler(), [4, 3])),
    ),
    "bins": on(NUMBERS, SimpleImputer(), sk.KBinsDiscretizer(4)),
    "bins to means": on(
        ["distance"],
        sk.KBinsDiscretizer(6, encode="ordinal", strategy="uniform"),
        sk.TargetEncoder(),
    ),
    "rare labels": on_frames(
        fe.RareLabelEncoder(n_categories=4), fe.WoEEncoder(), sk.StandardScaler()
    ),
    "feature-engine": on_frames(
        fe.OneHotEncoder(variables=["origin"], drop_last=True),
        fe.CountFrequencyEncoder(unseen="encode"),
    ),
    "feature-engine means": on_frames(fe.OrdinalEncoder(variables=["origin"]), fe.MeanEncoder()),
    "our own": make_pipeline(
        SQLEncoder(
            [
                se.Target("carrier", se.Cross("origin", se.Bins("air_time", 3))),
                se.Binary("carrier"),
                se.Numeric("air_time", impute="mean"),
            ],
            remainder="passthrough",
        ),
        sk.StandardScaler(),
    ),
    "our own beside another": make_column_transformer(
        (SQLEncoder([se.Hashing("*", buckets=3)]), TEXTS), (sk.StandardScaler(), NUMBERS)
    ),
    "our own alone": SQLEncoder([se.Target("carrier", parent="origin")]),
}


@pytest.mark.engines("sqlite")
@pytest.mark.parametrize("name", PIPELINES)
def test_the_features_equal_the_originals(engine, name, tmp_path):
    expected = PIPELINES[name].fit(X, Y).transform(NEW)
    expected = expected.toarray() if sparse.issparse(expected) else np.asarray(expected, float)
    se.from_fitted(PIPELINES[name]).save(tmp_path)
    model, table = se.load(tmp_path), engine.load(NEW.assign(id=NEW.index))
    there = engine.query(model.sql(table, dialect="sqlite", training=False, keep=["id"]))
    for found in (model.transform(NEW, training=False), there.sort_values("id")):
        np.testing.assert_allclose(
            numbers(found, model.feature_names), expected, rtol=1e-12, atol=1e-12
        )


def test_what_the_original_refuses_or_would_leak_is_refused():
    model = se.from_fitted(fe.MeanEncoder().fit(X[["origin"]], Y))
    with pytest.raises(se.DataError, match="A value is missing"):
        model.transform(pd.DataFrame({"origin": ["JFK", None]}), training=False)
    with pytest.raises(se.PlanError, match="would leak"):
        se.from_fitted(PIPELINES["our own"].fit(X, Y)).transform(X, training=True)


@pytest.mark.parametrize(
    ("original", "message"),
    [
        (
            make_pipeline(on(["distance"], sk.StandardScaler()), GaussianNB()),
            "GaussianNB cannot be compiled",
        ),
        (on(TEXTS, named()), "'origin' comes out as text"),
        (on(["distance"], sk.StandardScaler(), sk.KBinsDiscretizer()), "before any scaler"),
        (on(["distance"], SimpleImputer(missing_values=-1)), "only NULL"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(original, message):
    with pytest.raises(se.UnsupportedError, match=message):
        se.from_fitted(original.fit(X, Y))
