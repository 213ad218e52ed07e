"""Keeps a file of features from taking the place of its own input."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sqlenc.backends.inputs import Input, files_named_in, open_input
from sqlenc.backends.rows import folded
from sqlenc.errors import DataError, PlanError, brief
from sqlenc.state.fitted import Fitted


def check_is_no_input(
    fitted: Fitted, path: Path, rows: Input, given: Sequence[Any], *, overwrite: bool
) -> None:
    opened = [rows, *filter(None, [rows.history])]
    inputs = [
        *(p for own in opened for p in own.paths),
        *(p for own in given for p in files_named_in(own)),
    ]
    if any(map(path.samefile, inputs)):
        raise PlanError(
            f"{brief(str(path))} is also an input, and would be lost. Write to another file."
        )
    if overwrite or all(own.paths for own in opened):
        return
    # A frame or a view does not say which file it came from, so the file's columns must.
    try:
        columns = set(map(folded, open_input(path, []).columns))
    except DataError:
        return
    has_keys = columns.issuperset(map(folded, fitted.plan.key_columns))
    if has_keys and columns.isdisjoint(fitted.feature_names):
        raise PlanError(
            f"{brief(str(path))} has this model's keys and none of its features, so it may be "
            "the input, and would be lost. Write to another file, or pass overwrite=True."
        )
