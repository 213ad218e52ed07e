"""Encoders that other libraries have fitted, against their own transform."""

import category_encoders as ce
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import preprocessing as sk
from sklearn.base import clone
from sklearn.compose import ColumnTransformer

import sqlenc as se
from tests.support import data
from tests.support.compare import numbers

COLUMNS = ["carrier", "carrier_name", "month"]
ROWS = data.flights().iloc[::400].reset_index(drop=True)
ROWS = ROWS.assign(carrier_name=(ROWS.origin + "|" + ROWS.carrier.str[0]).mask(ROWS.id % 7 == 0))
NEW = ROWS.iloc[:60].copy()
NEW.loc[:2, COLUMNS] = [["ua", "O'Hare", 13], [np.nan, np.nan, 1], ["UA", "EWR | new", 0]]
pytestmark = [pytest.mark.engines("duckdb", "postgres"), pytest.mark.filterwarnings("ignore")]

LENIENT = {"handle_unknown": "use_encoded_value"}
ORIGINALS = [
    sk.OneHotEncoder(handle_unknown="ignore"),
    sk.OneHotEncoder(
        handle_unknown="infrequent_if_exist", min_frequency=20, drop="first", sparse_output=False
    ),
    sk.OrdinalEncoder(**LENIENT, unknown_value=-1),
    sk.OrdinalEncoder(**LENIENT, unknown_value=np.nan, encoded_missing_value=-2, max_categories=5),
    sk.TargetEncoder(),
    ColumnTransformer(
        [
            ("a", sk.TargetEncoder(), [2]),
            ("b", ce.BinaryEncoder(), ["carrier_name"]),
            ("c", sk.OneHotEncoder(handle_unknown="ignore"), slice(0, 1)),
        ]
    ),
    *(getattr(ce, name)(cols=COLUMNS) for name in ce.__all__ if name != "MultiHotEncoder"),
    ce.OneHotEncoder(
        cols=COLUMNS, use_cat_names=True, handle_unknown="indicator", handle_missing="indicator"
    ),
    ce.TargetEncoder(cols=COLUMNS, handle_unknown="return_nan", handle_missing="return_nan"),
    ce.CountEncoder(cols=COLUMNS, min_group_size=20, normalize=True),
    ce.HashingEncoder(cols=COLUMNS, n_components=13),
]


def assert_matches(engine, model, rows, expected):
    expected = (
        expected.toarray()
        if sparse.issparse(expected)
        else np.asarray(expected, float).reshape(len(rows), -1)
    )
    np.testing.assert_array_equal(
        model.transform(rows, training=False, keep=[]).to_numpy(float), expected
    )
    found = engine.query(
        model.sql(engine.load(rows), dialect=engine.dialect, training=False, keep=["id"])
    )
    np.testing.assert_array_equal(numbers(found.sort_values("id"), model.feature_names), expected)


@pytest.mark.parametrize("original", ORIGINALS, ids=lambda original: type(original).__name__)
def test_the_features_equal_the_originals(engine, original, tmp_path):
    original = clone(original).fit(ROWS[COLUMNS], ROWS.late)
    se.from_fitted(original).save(tmp_path)
    assert_matches(
        engine, se.load(tmp_path), NEW[["id", *COLUMNS]], original.transform(NEW[COLUMNS])
    )


def test_several_classes_unnamed_columns_and_columns_passed_through(engine):
    rows = NEW[["id", *COLUMNS]]
    classes = sk.TargetEncoder().fit(ROWS[COLUMNS].to_numpy(), ROWS.origin)
    assert_matches(
        engine,
        se.from_fitted(classes, columns=COLUMNS),
        rows,
        classes.transform(NEW[COLUMNS].to_numpy()),
    )
    some = ce.HelmertEncoder(cols=["carrier"]).fit(ROWS[COLUMNS])
    assert_matches(
        engine, se.from_fitted(some), rows, some.transform(NEW[COLUMNS]).drop(columns=COLUMNS[1:])
    )


@pytest.mark.parametrize("column", ["carrier", "late"])
@pytest.mark.parametrize("original", [sk.LabelEncoder(), sk.LabelBinarizer(neg_label=-1)], ids=repr)
def test_labels(engine, original, column):
    model = se.from_fitted(original.fit(ROWS[column]), columns=[column])
    rows = (ROWS if isinstance(original, sk.LabelEncoder) else NEW.iloc[2:])[["id", column]]
    assert_matches(engine, model, rows, original.transform(rows[column]))


def test_what_the_original_refuses_is_refused():
    model = se.from_fitted(sk.OneHotEncoder().fit(ROWS[COLUMNS]))
    with pytest.raises(se.DataError, match="not fitted"):
        model.transform(NEW)
    supervised = se.from_fitted(ce.WOEEncoder().fit(ROWS[COLUMNS], ROWS.late))
    for training in (True, None):
        with pytest.raises(se.PlanError, match="would leak"):
            supervised.transform(ROWS, training=training)
    hashing = se.from_fitted(ce.HashingEncoder(cols=["month"]).fit(ROWS[["month"]]))
    with pytest.raises(se.DataError, match="'month' holds '1.0'"):
        hashing.transform(pd.DataFrame({"month": [1.0]}))


@pytest.mark.parametrize(
    ("original", "rows", "message"),
    [
        (sk.PowerTransformer(), ROWS[["month"]], "PowerTransformer cannot be matched"),
        (
            ColumnTransformer([("a", sk.MinMaxScaler(clip=True), ["month"])]),
            ROWS,
            "MinMaxScaler cannot be matched",
        ),
        (ce.HashingEncoder(hash_method="sha1"), ROWS[["dest"]], "HashingEncoder.*md5"),
        (
            ce.TargetEncoder(
                cols=["origin"], hierarchy={"origin": {"NY": ("JFK", "LGA"), "NJ": "EWR"}}
            ),
            ROWS[["origin"]],
            "hierarchy=",
        ),
        (
            sk.OneHotEncoder(),
            pd.DataFrame({"x": ["a", None, np.nan]}, dtype=object),
            "both None and NaN",
        ),
        (sk.OneHotEncoder(), np.array([["a"]]), "columns="),
        (ce.MultiHotEncoder(), ROWS[["dest"]], "MultiHotEncoder cannot be matched"),
        (sk.OneHotEncoder(), None, "not fitted yet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(original, rows, message):
    with pytest.raises(se.SqlencError, match=message):
        se.from_fitted(original if rows is None else original.fit(rows, ROWS.late[: len(rows)]))
