"""Models from preprocessing and pipelines that another library has fitted."""

import functools
from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from sqlenc.adapters import encoders, numbers
from sqlenc.adapters.flow import Flow, Raw, Step, blocks, refusal
from sqlenc.adapters.last_step import is_learner, with_last_step
from sqlenc.adapters.own_models import from_sql_encoder
from sqlenc.errors import PlanError, listing
from sqlenc.learners.estimators import Estimator, read_estimator
from sqlenc.model import Model
from sqlenc.plan import Plan


def _from_pipeline(estimator: Any, columns: Sequence[Flow]) -> list[Flow]:
    for _, step in estimator.steps:
        columns = _through(step, columns)
    return list(columns)


def _from_column_transformer(estimator: Any, columns: Sequence[Flow]) -> list[Flow]:
    if estimator.transformer_weights:
        raise refusal(
            estimator, "transformer_weights scales its outputs. Apply the weights in the learner."
        )
    places = pd.Series(range(len(columns)), getattr(estimator, "feature_names_in_", None))
    found: list[Flow] = []
    for _, inner, chosen in estimator.transformers_:
        chosen = [chosen] if isinstance(chosen, str | int) else chosen
        first = (
            chosen.start or chosen.stop if isinstance(chosen, slice) else next(iter(chosen), None)
        )
        if own := list(places.loc[chosen] if isinstance(first, str) else places.iloc[chosen]):
            found += _through(inner, [columns[at] for at in own])
    return found


_SKLEARN: dict[str, Step] = {
    "Pipeline": _from_pipeline,
    "ColumnTransformer": _from_column_transformer,
    "SimpleImputer": numbers.from_imputer,
    "KBinsDiscretizer": numbers.from_discretizer,
    **dict.fromkeys(numbers.SCALERS, numbers.from_scaler),
    **dict.fromkeys(encoders.SKLEARN, encoders.from_sklearn),
}


def _step(estimator: Any) -> Step:
    module, name = type(estimator).__module__.split("."), type(estimator).__name__
    step: Step | None = None
    match module:
        case ["sklearn", *_]:
            step = _SKLEARN.get(name)
        case ["category_encoders", *_] if not name.endswith("Wrapper"):
            step = encoders.from_category_encoders
        case ["feature_engine", "encoding", *_]:
            step = encoders.from_feature_engine
        case ["sqlenc", *_]:
            step = from_sql_encoder
    if step is None:
        raise refusal(
            estimator,
            f"from_fitted takes {listing(_SKLEARN, 20)}, SQLEncoder, and the encoders of "
            "category_encoders and feature-engine, and a learner as the last step.",
        )
    fitted = ("n_features_in_", "classes_", "feature_names_in_")
    if name != "Pipeline" and all(getattr(estimator, own, None) is None for own in fitted):
        raise PlanError(f"This {name} is not fitted yet. Fit it first.")
    return step


def _through(estimator: Any, columns: Sequence[Flow]) -> list[Flow]:
    is_identity = type(estimator).__name__ == "FunctionTransformer" and estimator.func is None
    if estimator is None or isinstance(estimator, str) or is_identity:
        return [] if estimator == "drop" else list(columns)
    return _step(estimator)(estimator, columns)


def _steps(estimator: Any) -> list[Any]:
    """Those of a pipeline and of the pipelines in it."""
    if not hasattr(estimator, "steps"):
        return [estimator] if hasattr(estimator, "fit") or is_learner(estimator) else []
    return [*_steps(own) for _, own in estimator.steps]


def _input_names(
    first: Any, columns: Sequence[str] | None, own: Sequence[str], count: int
) -> list[str]:
    names = list(map(str, own if columns is None else columns))
    if len(names) != count:
        raise PlanError(
            f"{type(first).__name__} was fitted on {count} columns without names. Give them "
            "with columns=[...]."
        )
    return names


def _model_of(estimator: Any, columns: Sequence[Flow]) -> Model:
    found = list(blocks(columns))
    if not found:
        raise refusal(estimator, "it encodes no column.")
    described = [*block.inputs.items() for block in found]
    inputs = dict(described) | {name: own for name, own in described if own[0]}
    types = {name: kind for name, (kind, _) in inputs.items() if kind}
    plan = Plan([block.encoder for block in found], types=types or None)
    return plan.fit(pa.table({name: [value] for name, (_, value) in inputs.items()}))


def _first_inputs(
    steps: Sequence[Any], last: Any, learner: Estimator | None, given: Sequence[str] | None
) -> list[str]:
    """The columns that the first step reads, or else the learner."""
    if learner is not None and not steps:
        return _input_names(last, given, learner.features or (), learner.width)
    _step(first := steps[0])
    own = getattr(first, "feature_names_in_", ())
    return _input_names(first, given, own, getattr(first, "n_features_in_", len(own) or 1))


def _is_sparse(step: Any) -> bool:
    is_one_hot = getattr(step, "encode", None) == "onehot"
    return is_one_hot or any(getattr(step, n, False) for n in ("sparse_output", "sparse_output_"))


def from_fitted(estimator: Any, *, columns: Sequence[str] | None = None) -> Model:
    """A model that gives a fitted transformer's features, or a pipeline's predictions.

    `estimator` is an encoder, an imputer, a scaler or a discretizer, or any nesting of those in a
    Pipeline or a ColumnTransformer. Its last step may be a learner, as in `Model.with_learner`.
    `columns` names its inputs, if it was fitted without names.

    >>> from sklearn.preprocessing import OrdinalEncoder
    >>> se.from_fitted(OrdinalEncoder().fit(rows)).transform(rows).iloc[:, -1].tolist()
    [0, 0, 1]
    """
    steps = _steps(estimator) or [estimator]
    last = steps.pop() if is_learner(steps[-1]) else None
    learner = None if last is None else read_estimator(last)
    names = _first_inputs(steps, last, learner, [columns] if isinstance(columns, str) else columns)
    is_sparse = any(map(_is_sparse, steps))
    is_ours = [type(step).__name__ for step in steps] == ["SQLEncoder"]
    if is_ours and names == steps[0]._input_names():
        model: Model = steps[0].model_
        if last is None:
            return model
        if not steps[0].kept_:
            return model.with_learner(last, sparse=is_sparse)
    flows: list[Flow] = [Raw(name) for name in names]
    for step in steps:
        flows = _through(step, flows)
    if learner is None:
        return _model_of(estimator, flows)
    return with_last_step(
        last, learner, flows, functools.partial(_model_of, estimator), sparse=is_sparse
    )
