"""From scikit-learn's way of saying things to a plan's: selectors, splitters and groups."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from sqlenc.backends.inputs import open_input
from sqlenc.columns.keys import Column, Key, Selector
from sqlenc.encoders import Encoder
from sqlenc.encoders.numeric import Numeric
from sqlenc.errors import PlanError, brief
from sqlenc.fitting.column_types import Profile
from sqlenc.schemes import Scheme

EVERY_COLUMN = Column("*")


def check_target_is_absent(columns: pd.DataFrame, y: Any) -> None:
    target = pd.Series(column_or_1d(y), columns.index)
    for name, column in columns.items():
        is_suspect = name == getattr(y, "name", None) or (
            len(target) >= 30 and target.nunique() > 1
        )
        if is_suspect and all(
            part.astype(object).equals(target.iloc[: len(part)].astype(object))
            for part in (column.iloc[:30], column)
        ):
            raise PlanError(
                f"Column {brief(name)} of X is the target, which would reach the learner. Drop it "
                "from X."
            )


def with_columns_chosen(encoders: Sequence[Encoder], frame: pd.DataFrame) -> list[Encoder]:
    """With the frame's columns in place of "*" and of selectors.

    Fractions that hardly repeat are no levels, so under "*" they stay numbers.
    """
    stars = [e for e in encoders if EVERY_COLUMN in e.columns and not isinstance(e, Numeric)]
    floats = [name for name, kind in frame.dtypes.items() if stars and kind.kind == "f"]
    profile = Profile(open_input(frame, list(map(str, floats))), {})
    measured = [name for name in map(str, floats) if profile.is_measurement(name)]

    def chosen(encoder: Encoder, key: Key) -> Sequence[Any]:
        if isinstance(key, Selector):
            return list(key.choose(frame))
        if key != EVERY_COLUMN:
            return [key]
        if isinstance(encoder, Numeric):
            return list(frame.select_dtypes(["number", "bool"]))
        return [name for name in frame.columns if name not in measured]

    each = ((e, [*chosen(e, key) for key in e.columns]) for e in encoders)
    found = [encoder.replace(columns=keys) for encoder, keys in each if keys]
    read = {name for encoder in found for name, _ in encoder.inputs}
    found += [Numeric(left)] if (left := [name for name in measured if name not in read]) else []
    if not found:
        raise PlanError(f"The encoders choose none of the columns {brief(list(frame))}.")
    return found


def is_splitter(scheme: Any) -> bool:
    return hasattr(scheme, "get_n_splits")


def folds_of(splitter: Any, frame: pd.DataFrame, y: Any, groups: Any) -> NDArray[np.int64]:
    """Each row's fold, which counts all the others."""
    folds = np.full(len(frame), -1)
    for fold, (train, test) in enumerate(splitter.split(frame, y, groups)):
        if len(train) + len(test) != len(frame) or (folds[test] >= 0).any():
            break
        folds[test] = fold
    else:
        if (folds >= 0).all():
            return folds
    raise PlanError(
        f"{type(splitter).__name__} does not test each row once against all the others, as a "
        "scheme must. Use a splitter such as KFold or GroupKFold, or for times se.PointInTime."
    )


def grouped(scheme: Scheme, column: str) -> Scheme:
    options = scheme.options()
    if "by" not in options or scheme.needs_unique_ids or scheme.identities or scheme.times:
        raise PlanError(
            f"groups= keeps groups in one fold, which {scheme!r} cannot. Leave one out, or give a "
            "scheme such as se.KFold() or GroupKFold()."
        )
    return scheme.replace(by=column)
