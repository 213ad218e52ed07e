"""Makes a learner of an estimator, and proves on trial rows that the two agree."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from sqlenc.columns.names import Request, Suffix, choose_names
from sqlenc.errors import PlanError, brief, listing, quantity
from sqlenc.learners.base import Array, Learner
from sqlenc.learners.ensembles import Ensemble
from sqlenc.learners.estimators import Estimator, Step, refusal, unchanged
from sqlenc.learners.linear import Linear
from sqlenc.learners.trees import LEAF, Trees

_TRIAL_ROWS = 200


def matched(estimator: Estimator, features: Sequence[str]) -> tuple[str, ...]:
    """The features that the estimator reads, in its order."""
    if estimator.features is None:
        if estimator.width != len(features):
            raise PlanError(
                f"{estimator.name} was fitted on {quantity(estimator.width, 'column')} without "
                f"names, and the model has {quantity(len(features), 'feature')}. Fit it on "
                "transform(..., keep=[])."
            )
        return tuple(features)
    if absent := sorted({*estimator.features} - {*features}, key=estimator.features.index):
        raise PlanError(
            f"{estimator.name} reads {listing(absent, 5)}, but the model's features are "
            f"{listing(features, 5)}. Fit it on transform(..., keep=[]), with Numeric in the plan "
            "for a number that is to pass through."
        )
    return tuple(estimator.features)


def named(stem: str, suffixes: Sequence[Suffix]) -> Request:
    return Request(stem, suffixes, "", (), stem)


def _common(estimator: Estimator, margins: int, *, is_classifier: bool) -> dict[str, Any]:
    if not is_classifier:
        if margins > 1:
            raise refusal(estimator.name, "it predicts several targets. Fit one learner for each.")
        return {"classes": (), "outputs": ("prediction",)}
    classes = estimator.classes or range(max(margins, 2))
    if margins == 1:
        return {"classes": (str(classes[-1]),), "outputs": ("probability",)}
    (outputs,) = choose_names([named("probability", list(map(Suffix.of_level, classes)))], (), ())
    return {"classes": tuple(map(str, classes)), "outputs": tuple(outputs)}


def _linear(estimator: Estimator, inputs: tuple[str, ...]) -> Linear:
    assert estimator.linear is not None
    weights, intercepts, link = estimator.linear
    return Linear(
        name=estimator.name,
        inputs=inputs,
        link=link,
        intercepts=tuple(intercepts.tolist()),
        weights=weights,
        **_common(estimator, len(intercepts), is_classifier=estimator.classes is not None),
    )


def _trees(estimator: Estimator, inputs: tuple[str, ...], steps: Sequence[Step]) -> Trees:
    for at, known in estimator.categories.items():
        if not all(isinstance(value, int | float) for value in known):
            raise PlanError(
                f"{estimator.name} has the categories {listing(known, 3)} for {brief(inputs[at])}, "
                "which is a number. Fit it on the model's own features."
            )
    ensemble = Ensemble(estimator, steps)
    if estimator.classes is not None and not ensemble.is_classifier:
        raise refusal(
            estimator.name, f"the objective {estimator.objective!r} has no probabilities."
        )
    nodes, roots = ensemble.nodes_and_roots()
    used = sorted({*nodes["input"].unique().to_pylist()} - {LEAF})
    fills = ensemble.fills()
    return Trees(
        name=estimator.name,
        inputs=inputs,
        link=ensemble.link,
        intercepts=tuple(ensemble.intercepts.tolist()),
        nodes=nodes,
        roots=roots,
        required=() if estimator.takes_null else tuple(at for at in used if at not in fills),
        fills=fills,
        floored=ensemble.floored(),
        as_null=ensemble.as_null(),
        **_common(estimator, len(roots), is_classifier=ensemble.is_classifier),
    )


def _trial_rows(learner: Learner) -> Array:
    """For trees: values on both sides of their thresholds, their categories, 0 and NULL."""
    rng, shape = np.random.default_rng(0), (_TRIAL_ROWS, len(learner.inputs))
    if not isinstance(learner, Trees):
        return rng.normal(size=shape) / len(learner.inputs)
    rows, lists = np.zeros(shape), learner.nodes["categories"].combine_chunks()
    inputs, listed = learner.columns["input"], lists.flatten().to_numpy()
    owners = inputs[pc.list_parent_indices(lists).to_numpy()]
    for at, draws in zip(learner.used, rng.integers(2**31, size=shape).T, strict=False):
        edges = learner.columns["value"][inputs == at]
        edges = edges[np.abs(edges) < 1e30]
        values = np.concatenate([edges, np.nextafter(edges, np.inf), listed[owners == at], [0, 1]])
        rows[:, at] = np.where(np.abs(values) < 1e-300, 0, values)[draws % len(values)]
    may_be_null = np.isin(range(shape[1]), [*{*learner.used} - {*learner.required}])
    return np.where((rng.random(shape) < 0.1) & may_be_null, np.nan, rows)


def _check_agrees(learner: Learner, estimator: Estimator, steps: Sequence[Step]) -> None:
    rows = _trial_rows(learner)
    given = np.column_stack([step(own) for step, own in zip(steps, rows.T, strict=True)])
    for at, known in estimator.categories.items() if estimator.numbers_categories else ():
        codes = dict(zip(known, range(len(known)), strict=True))
        given[:, at] = [codes.get(value, np.nan) for value in given[:, at]]
    with warnings.catch_warnings(action="ignore"):  # of an array's lack of names
        theirs = estimator.predict(given).reshape(len(rows), -1)[:, -len(learner.outputs) :]
    ours, most = learner.predict(rows), estimator.tolerance
    if ours.shape != theirs.shape or not np.allclose(ours, theirs, most, most * np.std(theirs)):
        objective = f", with the objective {estimator.objective!r}," * bool(estimator.objective)
        raise refusal(
            estimator.name,
            f"its predictions{objective} are not those of a plain sum under the {learner.link} "
            "link. Use a standard objective.",
        )


def _ignores_indicators(trees: Trees, indicators: Collection[str]) -> bool:
    """Whether a split sends both values of an indicator one way, so that one was missing."""
    places = [at for at, name in enumerate(trees.inputs) if name in indicators]
    splits = trees.nodes.filter(np.isin(trees.columns["input"], places))
    limits = splits.filter(splits["categories"].is_null())["value"].to_numpy()
    return bool(((limits < 0) | (limits >= 1)).any())


def _on_sparse_rows(estimator: Estimator) -> Estimator:
    if estimator.missing:
        raise refusal(estimator.name, "it has both missing= and a sparse matrix. Use NaN instead.")

    def predict(rows: Array) -> Array:
        return estimator.predict(np.where(rows == 0, np.nan, rows))

    return replace(estimator, missing=0, is_sparse=True, predict=predict)


def converted(
    estimator: Estimator,
    inputs: tuple[str, ...],
    *,
    steps: Sequence[Step] | None = None,
    sparse: bool | None = None,
    indicators: Collection[str] = (),
) -> Learner:
    """`steps` say how each input reaches the trees, if not as it is.

    `sparse` is whether the estimator was fitted on a sparse matrix. If that is not known, it is
    told from the splits on `indicators`, which are 0 or 1 and never NULL.
    """
    steps = steps or [unchanged] * len(inputs)
    learner: Learner
    if estimator.linear is not None:
        learner = _linear(estimator, inputs)
    else:
        learner = trees = _trees(estimator, inputs, steps)
        if sparse is None:
            sparse = estimator.features is None and _ignores_indicators(trees, indicators)
        if sparse and estimator.skips_sparse_zeros:
            learner = _trees(estimator := _on_sparse_rows(estimator), inputs, steps)
    _check_agrees(learner, estimator, steps)
    return learner
