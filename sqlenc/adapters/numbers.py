"""scikit-learn's imputer, scalers and discretizer."""

import bisect
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sqlenc.adapters.flow import Block, Flow, Raw, refusal
from sqlenc.columns.keys import Bins
from sqlenc.encoders.fixed import Fixed
from sqlenc.learners.base import Array

SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")


def _stretched(factor: float, start: float, values: Array) -> Array:
    return values * factor + start


def from_scaler(estimator: Any, columns: Sequence[Flow]) -> list[Flow]:
    if getattr(estimator, "clip", False):
        raise refusal(estimator, "clip=True is not supported. Refit with Numeric(clip=).")
    spread = np.ones(len(columns)) if estimator.scale_ is None else estimator.scale_
    center = getattr(estimator, "center_", None)
    if getattr(estimator, "with_mean", False):
        center = estimator.mean_
    elif hasattr(estimator, "data_min_"):
        center = estimator.data_min_ - estimator.feature_range[0] / spread
        return [
            own.scaled(middle, 1 / factor, functools.partial(_stretched, factor, start))
            for own, middle, factor, start in zip(
                columns, center, spread, estimator.min_, strict=True
            )
        ]
    each = zip(columns, np.zeros(len(columns)) if center is None else center, spread, strict=True)
    return [own.scaled(middle, size) for own, middle, size in each]


def _flag(estimator: Any, own: Flow, *, is_text: bool) -> Flow:
    if not isinstance(own, Raw) or own.fill is not None:
        raise refusal(estimator, "add_indicator= is supported only for the input's own columns.")
    if is_text:
        encoder = Fixed(own.column, table={None: 1}, default=0, names="missing")
        return Block(encoder, 1, {own.column: ("text", "")}).columns[0]
    encoder = Fixed(Bins(own.column, edges=[]), table={0: 0, None: 1}, default=0, names="missing")
    return Block(encoder, 1, {own.column: (None, 0.0)}).columns[0]


def from_imputer(estimator: Any, columns: Sequence[Flow]) -> list[Flow]:
    if not pd.isna(estimator.missing_values):
        raise refusal(estimator, f"it fills {estimator.missing_values!r}, and only NULL can be.")
    fills = [own.item() if isinstance(own, np.generic) else own for own in estimator.statistics_]
    flagged = estimator.indicator_.features_ if estimator.add_indicator else ()
    return [
        # It drops a column that had no value.
        *(own.filled(fill) for own, fill in zip(columns, fills, strict=True) if not pd.isna(fill)),
        *(_flag(estimator, columns[at], is_text=isinstance(fills[at], str)) for at in flagged),
    ]


def from_discretizer(estimator: Any, columns: Sequence[Flow]) -> list[Flow]:
    found: list[Flow] = []
    for own, ends in zip(columns, estimator.bin_edges_, strict=True):
        if not isinstance(own, Raw) or own.is_scaled:
            raise refusal(estimator, "it must come before any scaler or encoder of its columns.")
        edges, is_ordinal = ends[1:-1].tolist(), estimator.encode == "ordinal"
        table: dict[int | None, int] = {at: at for at in range(len(edges) + 1)}
        names = ["bin"] if is_ordinal else [f"bin {at}" for at in table]
        table |= {} if own.fill is None else {None: bisect.bisect_right(edges, own.fill)}
        key = Bins(own.column, edges=edges)
        encoder = Fixed(
            key, table=table, names=names, indicators=not is_ordinal, default=0, unseen="error"
        )
        found += Block(encoder, len(names), {own.column: (None, 0.0)}).columns
    return found
