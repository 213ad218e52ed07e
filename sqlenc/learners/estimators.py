"""What each library's estimators hold, and the conventions by which they read a row."""

import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
lazy import lightgbm
lazy import treelite
lazy import xgboost
lazy from sklearn import ensemble

from sqlenc.errors import PlanError, UnsupportedError, brief
from sqlenc.learners.base import Array, Link

Step = Callable[[Array], Array]
SUPPORTED = (
    "sqlenc takes scikit-learn's linear and logistic models, trees, forests and gradient "
    "boostings, and LightGBM's and XGBoost's trees."
)
_LIGHTGBM_ZERO = float(np.float32(1e-35))


def unchanged(values: Array) -> Array:
    return values


def _in_32_bits(values: Array) -> Array:
    return values.astype(np.float32).astype(float)


def _without_tiny(values: Array) -> Array:
    return np.where(np.abs(values) <= _LIGHTGBM_ZERO, 0, values)


def refusal(name: str, reason: str) -> UnsupportedError:
    return UnsupportedError(f"{name} cannot be compiled: {reason}")


@dataclass(frozen=True, kw_only=True)
class Estimator:
    """A fitted estimator, whichever library it is from."""

    name: str
    width: int
    features: Sequence[str] | None
    """None if it was fitted without names."""
    classes: Sequence[Any] | None
    """None unless it says that it is a classifier."""
    predict: Step
    """Its own prediction, or its probabilities."""
    objective: str = ""
    tolerance: float = 1e-9
    linear: tuple[Array, Array, Link] | None = None
    """The weights, the intercepts and the link."""
    trees: Any = None
    """As treelite has read them."""
    rounded: Step = unchanged
    """What it does to each input before comparing it."""
    missing: float | None = None
    """A value that it takes for NaN."""
    is_sparse: bool = False
    """Whether that is 0 because a sparse matrix leaves it out, which is before any rounding."""
    takes_null: bool = False
    categories: Mapping[int, Sequence[Any]] = frozendict()
    """For some inputs, all the values that are not missing."""
    numbers_categories: bool = False
    """Whether its trees, and `predict`, know such a value by its place."""
    skips_sparse_zeros: bool = False
    """Whether it takes the zeros of a sparse matrix for missing."""


def _of_sklearn(given: Any) -> Estimator:
    name, is_classifier = type(given).__name__, hasattr(given, "classes_")
    if is_classifier and not hasattr(given, "predict_proba"):
        raise refusal(name, "it gives no probabilities. Use a logistic loss.")
    names = getattr(given, "feature_names_in_", None)
    return Estimator(
        name=name,
        width=given.n_features_in_,
        features=None if names is None else list(map(str, names)),
        classes=np.asarray(given.classes_).tolist() if is_classifier else None,
        predict=given.predict_proba if is_classifier else given.predict,
        objective=str(getattr(given, "loss", "")),
        takes_null=given.__sklearn_tags__().input_tags.allow_nan,
    )


def _linear(given: Any) -> Estimator:
    found = _of_sklearn(given)
    if not hasattr(given, "coef_"):
        raise refusal(found.name, SUPPORTED)
    coefficients = given.coef_.toarray() if hasattr(given.coef_, "toarray") else given.coef_
    weights = np.atleast_2d(np.asarray(coefficients, float)).T
    link: Link = "identity"
    if found.classes is not None:
        link = "softmax" if weights.shape[1] > 1 else "logistic"
    elif found.name in ("PoissonRegressor", "GammaRegressor") or (
        found.name == "TweedieRegressor"
        and (given.link == "log" or (given.link == "auto" and given.power > 0))
    ):
        link = "log"
    intercepts = np.broadcast_to(np.asarray(given.intercept_, float), weights.shape[1])
    return replace(found, linear=(weights, intercepts, link))


def _classic_trees(given: Any) -> Estimator:
    found = _of_sklearn(given)
    if getattr(given, "categorical_features", None) is not None:
        raise refusal(found.name, "treelite cannot read its categorical_features=.")
    if hasattr(given, "tree_"):  # treelite reads forests, so this becomes one of one tree
        kind = ensemble.RandomForestClassifier if found.classes else ensemble.RandomForestRegressor
        tree, given = given, kind(n_estimators=1)
        vars(given).update(vars(tree), estimators_=[tree])
    elif hasattr(given, "n_estimators_"):  # early stopping leaves fewer than were asked for
        boosted, given = given, type(given)()
        vars(given).update(vars(boosted), n_estimators=boosted.n_estimators_)
    return replace(found, trees=treelite.sklearn.import_model(given), rounded=_in_32_bits)


def _histogram_boosting(given: Any) -> Estimator:
    found, categories = _of_sklearn(given), {}
    if given.is_categorical_ is not None:  # no public attribute says which values it knows
        known = given._preprocessor.named_transformers_["encoder"].categories_
        places = np.flatnonzero(given.is_categorical_).tolist()
        categories = {at: own[own == own].tolist() for at, own in zip(places, known, strict=True)}
    if not all(
        isinstance(v, int | float) and v >= 0 for v in (*own for own in categories.values())
    ):
        raise refusal(found.name, "treelite reads only numbered categories. Encode them first.")
    return replace(found, trees=treelite.sklearn.import_model(given), categories=categories)


def _lightgbm(given: Any) -> Estimator:
    booster = getattr(given, "booster_", given)
    # Read back, its parameters have their main names, and it ends at the best iteration.
    booster = lightgbm.Booster(model_str=booster.model_to_string())
    name = "LightGBM" if isinstance(given, lightgbm.Booster) else type(given).__name__
    names, params = booster.feature_name(), booster.params
    if params.get("zero_as_missing"):
        raise refusal(name, "treelite cannot read zero_as_missing=True. Make those zeros NULL.")
    places, listed = params.get("categorical_feature", []), booster.pandas_categorical or []
    if listed and len(listed) != len(places):
        raise refusal(
            name,
            "it does not record which of its columns were pandas categoricals. Fit it with all "
            "of its categorical features, and no others, as unordered categoricals.",
        )
    return Estimator(
        name=name,
        width=len(names),
        features=None if names == [f"Column_{at}" for at in range(len(names))] else names,
        classes=given.classes_.tolist() if hasattr(given, "classes_") else None,
        predict=lambda rows: np.asarray(booster.predict(rows)),
        objective=str(params.get("objective")),
        trees=treelite.frontend.from_lightgbm(booster),
        rounded=_without_tiny,
        takes_null=True,
        categories=dict(zip(sorted(places), listed, strict=False)),
        numbers_categories=True,
    )


def _xgboost(given: Any) -> Estimator:
    is_wrapped = hasattr(given, "get_booster")
    name = type(given).__name__ if is_wrapped else "XGBoost"
    booster = given.get_booster() if is_wrapped else given
    if json.loads(booster.save_config())["learner"]["gradient_booster"]["name"] == "gblinear":
        raise refusal(name, "booster='gblinear' has no trees. Use a linear model of scikit-learn.")
    listed = booster.get_categories(export_to_arrow=True).to_arrow()
    # As in XGBoost, only a scikit-learn estimator, or a file saved from one, stops at its best.
    if (is_wrapped or booster.attr("scikit_learn")) and (best := booster.attr("best_iteration")):
        booster = booster[: int(best) + 1]
    document = json.loads(booster.save_raw("json"))
    kind = document["learner"]["gradient_booster"]
    kind.get("gbtree", kind)["model"].pop("cats", None)  # which treelite refuses to pass over
    objective, missing = document["learner"]["objective"]["name"], getattr(given, "missing", np.nan)

    def predict(rows: Array) -> Array:
        if objective == "multi:softmax" and is_wrapped:
            return np.asarray(given.predict_proba(rows, validate_features=False))
        return np.asarray(booster.inplace_predict(rows, missing=missing, validate_features=False))

    return Estimator(
        name=name,
        width=booster.num_features(),
        features=booster.feature_names,
        classes=given.classes_.tolist() if hasattr(given, "classes_") else None,
        predict=predict,
        objective=objective,
        tolerance=1e-4,
        trees=treelite.frontend.from_xgboost_json(json.dumps(document)),
        rounded=_in_32_bits,
        missing=None if np.isnan(missing) else float(np.float32(missing)),
        takes_null=True,
        categories={at: own.to_pylist() for at, (_, own) in enumerate(listed) if own is not None},
        numbers_categories=True,
        skips_sparse_zeros=True,
    )


def _reader(given: Any) -> Callable[[Any], Estimator] | None:
    """A subclass is read as its base, and checked against its own predictions."""
    for cls in type(given).__mro__:
        match cls.__module__.split("."), cls.__name__:
            case ["lightgbm", *_], "Booster" | "LGBMModel":
                return _lightgbm
            case ["xgboost", *_], "Booster" | "XGBModel":
                return _xgboost
            case (["sklearn", "linear_model", *_], _) | (["sklearn", *_], "LinearSVR"):
                return _linear
            case ["sklearn", *_], "BaseHistGradientBoosting":
                return _histogram_boosting
            case ["sklearn", *_], (
                "BaseDecisionTree" | "ForestClassifier" | "ForestRegressor" | "BaseGradientBoosting"
            ):
                return _classic_trees
    return None


def _lightgbm_booster(text: str) -> Any:
    """LightGBM aborts the process if a file was cut, or no longer has the sizes that it lists."""
    if "\nend of trees" not in text:
        raise ValueError("it lacks the end of its trees")
    return lightgbm.Booster(model_str=re.sub("(?m)^tree_sizes=.*\n", "", text))


def _from_file(path: Path) -> Any:
    if not path.is_file() or not path.stat().st_size:  # XGBoost would abort the process
        raise PlanError(f"The file {brief(str(path))} is missing or empty. Save the learner again.")
    if path.suffix.lower() not in (".txt", ".json", ".ubj"):
        raise PlanError(
            f"{brief(str(path))} must end in .txt for LightGBM, or in .json or .ubj for XGBoost, "
            "and come from their save_model. A pickle is never opened."
        )
    library = lightgbm if path.suffix.lower() == ".txt" else xgboost
    try:
        if library is lightgbm:
            return _lightgbm_booster(path.read_text(encoding="utf-8-sig"))
        return xgboost.Booster(model_file=bytearray(path.read_bytes()))
    except Exception as error:  # LightGBM's has no base of its own
        raise PlanError(
            f"{brief(str(path))} is no saved model of {library.__name__}: {_first_line(error)}"
        ) from None


def _first_line(error: Exception) -> str:
    """Without the time and the place in the library's source."""
    return str(error).strip().partition("\n")[0].rpartition(": ")[2][:200]


def read_estimator(given: Any) -> Estimator:
    """From a fitted object, or from the path of a file that LightGBM or XGBoost has saved."""
    try:
        given = _from_file(Path(given)) if isinstance(given, str | os.PathLike) else given
        name = type(given).__name__
        if (read := _reader(given)) is None:
            hint = " For a whole pipeline, use se.from_fitted." * hasattr(given, "steps")
            raise refusal(name, SUPPORTED + hint)
        if hasattr(given, "fit") and not hasattr(given, "n_features_in_"):
            raise PlanError(f"This {name} is not fitted yet. Fit it first.")
        if read is _linear:
            return read(given)
        try:
            return read(given)
        except (treelite.TreeliteError, NotImplementedError) as error:
            raise refusal(name, _first_line(error)) from None
    except ModuleNotFoundError as error:
        raise UnsupportedError(f"Reading this learner needs: pip install {error.name}") from None
