"""The learner at the end of a pipeline."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from sqlenc.adapters.flow import Block, Flow, Raw
from sqlenc.adapters.probing import type_of
from sqlenc.encoders.fixed import Fixed
from sqlenc.errors import PlanError
from sqlenc.learners.conversion import converted
from sqlenc.learners.estimators import Estimator, Step, unchanged
from sqlenc.model import Model
from sqlenc.options import LEVEL


def is_learner(step: Any) -> bool:
    return hasattr(step, "predict") and not hasattr(step, "steps")


def _numbered(given: Any, own: Raw, known: Sequence[Any]) -> Flow:
    """A column of categories that reaches the trees as it is."""
    kind, levels = type_of(given, own.column, known), list(map(LEVEL.convert, known))
    table: dict[Any, int] = {level: at for at, level in enumerate(levels)}
    table |= {None: table[own.fill]} if own.fill in table else {}
    encoder = Fixed(own.column, table=table, names="category")
    return Block(encoder, 1, {own.column: (kind, levels[0])}).columns[0]


def with_last_step(
    given: Any,
    estimator: Estimator,
    columns: Sequence[Flow],
    model_of: Callable[[Sequence[Flow]], Model],
    *,
    sparse: bool,
) -> Model:
    """Trees read each number as it comes. Its imputing and scaling go into their thresholds, so
    that no value on a threshold can change sides by a rounding."""
    if len(columns) != estimator.width:
        raise PlanError(
            f"{estimator.name} was fitted on {estimator.width} columns, and the steps before it "
            f"give {len(columns)}. Fit the pipeline again as a whole."
        )
    flows, steps = list(columns), list[Step]([unchanged] * len(columns))
    categories = dict(estimator.categories)
    for at, own in enumerate(columns):
        if not isinstance(own, Raw) or own.common is not None:
            continue
        if at in categories and estimator.numbers_categories and not own.is_scaled:
            flows[at] = _numbered(given, own, categories[at])
            categories[at] = range(len(categories[at]))
        elif estimator.trees is None or isinstance(own.fill, str):
            flows[at] = replace(own, is_number=True)
        else:
            flows[at] = Raw(own.column, is_number=True)
            steps[at] = own.exactly if own.steps else unchanged
    model = model_of(distinct := list(dict.fromkeys(flows)))
    names = dict(zip(distinct, model.feature_names, strict=True))
    inputs, estimator = (
        tuple(names[own] for own in flows),
        replace(estimator, categories=categories),
    )
    return model._under(converted(estimator, inputs, steps=steps, sparse=sparse))
