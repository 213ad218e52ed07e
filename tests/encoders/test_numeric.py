"""Numeric against scikit-learn's imputer and scalers."""

import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing as sk
from sklearn.impute import SimpleImputer

import sqlenc as se

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame({"skewed": RNG.lognormal(3, 2, 301), "far": 1e9 + RNG.normal(size=301)})
ROWS = ROWS.mask(RNG.random(ROWS.shape) < 0.2).assign(same=4.5)
SCALERS = {"standard": sk.StandardScaler, "minmax": sk.MinMaxScaler, "robust": sk.RobustScaler}


def encoded(values, new=None, **options):
    rows = pd.DataFrame({"x": values})
    model = se.Plan([se.Numeric("x", **options)]).fit(rows)
    return model.transform(rows if new is None else pd.DataFrame({"x": new}), keep=[])


@pytest.mark.parametrize("scale", [None, *SCALERS])
@pytest.mark.parametrize(
    ("impute", "clip", "log"),
    [
        (None, None, False),
        ("mean", (0.05, 0.9), False),
        ("median", (0, 0.99), True),
        (-1, None, True),
    ],
)
def test_each_step_is_fitted_on_the_one_before(impute, clip, log, scale):
    rows = ROWS.drop(columns=["far"] * log)
    expected = rows.to_numpy()
    expected = np.clip(expected, *np.nanquantile(expected, clip, axis=0)) if clip else expected
    expected = np.log1p(expected) if log else expected
    if impute is not None:
        strategy = "constant" if impute == -1 else impute
        expected = SimpleImputer(strategy=strategy, fill_value=impute).fit_transform(expected)
    expected = SCALERS[scale]().fit_transform(expected) if scale else expected
    encoder = se.Numeric(list(rows), impute=impute, clip=clip, log=log, scale=scale)
    found = se.Plan([encoder]).fit_transform(rows)[1]
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9 if log else 1e-6)


def test_negative_numbers_infinities_text_and_flags():
    np.testing.assert_allclose(encoded([1 - np.e, 0], log=True).x_numeric, [-1, 0])
    assert encoded([1, 2, 3, np.inf, 4], clip=(0, 0.75)).x_numeric.tolist() == [1, 2, 3, 4, 4]
    assert encoded([0, 2], [-np.inf, 1], scale="minmax").x_numeric.tolist() == [-np.inf, 0.5]
    found = encoded([" 1.5", "NA", "1e1"], impute=0, indicator=True)
    assert found.to_dict("list") == {"x_numeric": [1.5, 0, 10], "x_missing": [0, 1, 0]}


def test_weights_count_and_an_update_changes_nothing(tmp_path):
    rows = pd.DataFrame({"x": [1.0, 2, 9, 50], "w": [1, 3, 2, 0]})
    plan = se.Plan([se.Numeric("x", impute="median", scale="standard")], weight="w")
    model, repeated = plan.replace(weight_kind="frequency").fit(rows), rows.x.repeat(rows.w)
    constants = {"fill": 2, "center": repeated.mean(), "spread": repeated.std(ddof=0)}
    model.update(rows.assign(x=100.0)).save(tmp_path)
    assert se.load(tmp_path).summary().keys[0].constants == pytest.approx(constants)
    assert model.transform(rows, dtype="compact").x_numeric.dtype == "float32"


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, np.inf], {"scale": "standard"}, "'x' holds inf.*clip="),
        ([1, -np.inf], {"scale": "minmax"}, "'x' holds -inf"),
        ([np.nan], {"impute": "median"}, "'x' is NULL in every row"),
        (["3", "three"], {}, "'x' holds 'three', which is not a number"),
        ([1], {"clip": (0.9, 0.1)}, "two rising shares"),
    ],
)
def test_refusals(values, options, message):
    with pytest.raises(se.SqlencError, match=message):
        encoded(values, **options)
