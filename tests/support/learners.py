"""Rows for learners, with values on and beside every threshold."""

import functools
import json

import lightgbm
import numpy as np
import pandas as pd
import treelite

import sqlenc as se
from tests.support.compare import numbers

NUMBERS = ["x", "whole", "paid"]
PLAN = se.Plan(
    [
        se.Numeric(NUMBERS),
        se.OneHot("shop"),
        se.Ordinal("size"),
        se.Target("city", target="binary"),
    ],
    row_id="id",
)


@functools.cache
def rows(count=600):
    rng = np.random.default_rng(0)
    found = pd.DataFrame(
        {
            "id": range(count),
            "x": np.where(rng.random(count) < 0.1, np.nan, rng.normal(size=count)),
            "whole": rng.integers(-2, 3, count) * 1.0,
            "paid": rng.gamma(2, 1e4, count) * (rng.random(count) < 0.6),
            "shop": rng.choice(np.array(["a", "B", "it's", None], object), count),
            "size": rng.choice(list("cdefghij"), count),
            "city": rng.integers(0, 30, count).astype(str),
        }
    )
    signal = found.x.fillna(3) + (found.whole == 0) - (found.paid == 0) + (found.shop == "a")
    signal += found["size"].isin(list("dgj")) * 2 + found.city.astype(int) % 3 / 2
    signal += rng.normal(size=count) / 3
    classes = pd.qcut(signal, 3, labels=["low", "Mid-1", "top"]).astype(str)
    return found.assign(amount=np.exp(signal / 3), binary=(signal > 1.5) * 1, grade=classes)


@functools.cache
def fitted():
    return PLAN.fit_transform(rows())


def thresholds(estimator):
    """Read apart from sqlenc."""
    if hasattr(estimator, "tree_"):
        return estimator.tree_.threshold
    if hasattr(estimator, "estimators_"):
        return [*thresholds(own) for own in np.ravel(estimator.estimators_)]
    if hasattr(estimator, "get_booster"):
        return estimator.get_booster().trees_to_dataframe().Split.dropna()
    if isinstance(estimator, lightgbm.LGBMModel):
        found = estimator.booster_.trees_to_dataframe().threshold
        return pd.to_numeric(found, errors="coerce").dropna()
    if hasattr(estimator, "coef_"):
        return [0.5]
    trees = json.loads(treelite.sklearn.import_model(estimator).dump_as_json())["trees"]
    return [node["threshold"] for tree in trees for node in tree["nodes"] if "threshold" in node]


def beside(values):
    """Each value and the doubles next to it. The same for where its float32 would change."""
    values = np.unique([own for own in values if abs(own) < 1e30])
    single = values.astype(np.float32)
    halfway = [
        (np.nextafter(single, np.float32(end)).astype(float) + single) / 2 for end in (-9e9, 9e9)
    ]
    centres = np.concatenate([values, *halfway])
    found = np.unique([np.nextafter(centres, -np.inf), centres, np.nextafter(centres, np.inf)])
    return found[(found == 0) | (np.abs(found) > 1e-300)]


def trial_rows(edges, *, copies=1):
    """Each of the numbers has each edge, in rows with unseen levels and NULL among them."""
    edges, rng = np.tile(beside(edges), copies), np.random.default_rng(1)
    each = [
        rows().sample(len(edges), replace=True, random_state=at).assign(**{name: edges})
        for at, name in enumerate(NUMBERS)
    ]
    found = pd.concat([rows()[:60], *each], ignore_index=True)
    for name in ("shop", "size", "city"):
        found[name] = found[name].mask(rng.random(len(found)) < 0.1, "new")
    return found.assign(id=found.index)[["id", *NUMBERS, "shop", "size", "city"]]


def own_prediction(estimator, x):
    if not hasattr(estimator, "predict_proba"):
        return estimator.predict(x)[:, None]
    found = estimator.predict_proba(x)
    return found[:, 1:] if found.shape[1] == 2 else found


def assert_predicts(found, expected, estimator):
    last = estimator[-1] if hasattr(estimator, "steps") else estimator
    tolerance = 2e-6 if hasattr(last, "get_booster") else 1e-9
    np.testing.assert_allclose(numbers(found), expected, rtol=tolerance, atol=tolerance)
