"""Models from encoders that scikit-learn or category_encoders has fitted.

Nothing here knows their formulas. Each encoder is asked for the features of its own levels, of
an unseen one and of a missing value, and the answers become a table.
"""

import datetime as dt
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
lazy from scipy import sparse

from sqlenc.encoders import Encoder
from sqlenc.encoders.fixed import Fixed
from sqlenc.encoders.hashing import Hashing
from sqlenc.errors import PlanError, UnsupportedError, brief, listing
from sqlenc.model import Model
from sqlenc.options import LEVEL
from sqlenc.plan import Plan

_SKLEARN = ("OneHotEncoder", "OrdinalEncoder", "TargetEncoder", "LabelEncoder", "LabelBinarizer")
_TYPES: dict[type, str] = {
    bool: "boolean",
    str: "text",
    int: "integer",
    float: "number",
    dt.date: "date",
}
Imported = tuple[Encoder, dict[str, tuple[str, Any]]]
"""An encoder, and for each of its columns the type and one value."""


def _refusal(estimator: Any, reason: str) -> UnsupportedError:
    return UnsupportedError(f"{type(estimator).__name__} cannot be matched: {reason}")


@dataclass(frozen=True)
class _Original:
    estimator: Any
    levels: dict[str, list[Any]]
    """Of each column that it encodes."""
    transform: Callable[[pd.DataFrame], Any]
    outputs: list[str]
    passed: Sequence[str] = ()
    is_supervised: bool = False

    def ask(self, column: str, values: Sequence[Any]) -> Any:
        """The outputs as a sparse matrix, with the other columns held at one level."""
        others = {name: [levels[0]] * len(values) for name, levels in self.levels.items()}
        given = {
            name: pd.Series(own, dtype=object).infer_objects()
            for name, own in (others | {column: values}).items()
        }
        given[column] = (
            given[column].astype(object)
            if given[column].isna().all() and isinstance(self.levels[column][0], str)
            else given[column]
        )
        with warnings.catch_warnings(action="ignore"):
            result = self.transform(pd.DataFrame(given | dict.fromkeys(self.passed, 0)))
        return sparse.csr_matrix(
            result
            if sparse.issparse(result)
            else np.asarray(result, float).reshape(len(values), -1)
        )

    def ask_or_none(self, column: str, value: Any) -> Any:
        try:
            return self.ask(column, [value])
        except ValueError, TypeError:
            return None

    def owner(self, output: str) -> str | None:
        starts = [
            name
            for name in (*self.levels, *self.passed)
            if output == name or output.startswith(f"{name}_")
        ]
        return max(starts, key=len, default=None)


def _plain(level: Any) -> Any:
    if isinstance(level, np.datetime64):
        return pd.Timestamp(level)
    return level.item() if isinstance(level, np.integer | np.bool_) else level


def _type_of(original: _Original, column: str, levels: Sequence[Any]) -> str:
    plain = [level.item() if isinstance(level, np.generic) else level for level in levels]
    if any(isinstance(level, int) and not -(2**63) <= level < 2**63 for level in plain):
        raise _refusal(
            original.estimator,
            f"{brief(column)} has whole numbers beyond 64 bits, among {listing(levels, 4)}. Fit "
            "it on their text.",
        )
    types = {
        next((name for cls, name in _TYPES.items() if isinstance(level, cls)), "other")
        for level in plain
    }
    if types <= {"integer", "number"} and types:
        return "number" if "number" in types else "integer"
    if (
        len(types) != 1
        or "other" in types
        or any(isinstance(v, dt.datetime) and v.time() != dt.time() for v in plain)
    ):
        raise _refusal(
            original.estimator,
            f"{brief(column)} has the levels {listing(levels, 4)}, which no one SQL type holds.",
        )
    return types.pop()


def _stranger(kind: str, levels: Sequence[Any]) -> Any:
    if kind == "boolean":
        return not levels[0] if len(levels) == 1 else None
    return max(levels) + {"text": "?", "date": dt.timedelta(1)}.get(
        kind, 1 if kind == "integer" else abs(max(levels)) + 1 if kind == "number" else 0
    )


def _rows(original: _Original, matrix: Any) -> tuple[list[Any], bool]:
    """Each row's numbers, and whether they stand for indicators."""
    counts = np.diff(matrix.indptr)
    if matrix.shape[1] > 1 and counts.max() <= 1 and (matrix.data == 1).all():
        slots = np.full(matrix.shape[0], -1)
        slots[counts == 1] = matrix.indices
        return slots.tolist(), True
    dense = matrix.toarray()
    missing = np.isnan(dense)
    if (missing.any(axis=1) != missing.all(axis=1)).any() or np.isinf(dense).any():
        raise _refusal(
            original.estimator, "some level's features are infinite, or only partly missing."
        )
    return [
        None if gap else row for gap, row in zip(missing.any(axis=1), dense.tolist(), strict=True)
    ], False


def _table(original: _Original, column: str, claimed: set[int]) -> Iterator[Imported]:
    known = [_plain(level) for level in original.levels[column] if not pd.isna(level)]
    missing = [level for level in original.levels[column] if pd.isna(level)]
    if len({level is None for level in missing}) > 1:
        raise _refusal(
            original.estimator,
            f"{brief(column)} has both None and NaN as levels, and SQL has one NULL.",
        )
    kind = _type_of(original, column, known)
    of_null = original.ask_or_none(column, missing[0] if missing else np.nan)
    stranger = _stranger(kind, known)
    of_unseen = None if stranger is None else original.ask_or_none(column, stranger)
    matrix = sparse.vstack(
        [original.ask(column, known), *(m for m in (of_null, of_unseen) if m is not None)], "csr"
    )
    matrix.eliminate_zeros()
    # A name such as a_b_c could come from a or from a_b, so what moves with the column decides.
    moves = set((matrix - matrix[[0] * matrix.shape[0]]).nonzero()[1].tolist())
    places = [
        at
        for at, name in enumerate(original.outputs)
        if at in moves or (at not in claimed and original.owner(name) == column)
    ]
    claimed.update(places)
    if not places:
        return
    rows, indicators = _rows(original, matrix[:, places])
    levels = [*map(LEVEL.convert, known), *([None] if of_null is not None else [])]
    encoder = Fixed(
        column,
        table=list(zip(levels, rows, strict=False)),
        names=[
            original.outputs[at].removeprefix(column).removeprefix("_") or "encoded"
            for at in places
        ],
        default=rows[-1] if of_unseen is not None else rows[0],
        unseen="error" if of_unseen is None else "value",
        indicators=indicators,
        serving_only=original.is_supervised,
    )
    yield encoder, {column: (kind, levels[0])}


def _tables(original: _Original) -> Iterator[Imported]:
    claimed: set[int] = set()
    for column in original.levels:
        yield from _table(original, column, claimed)
    if left := [
        name
        for at, name in enumerate(original.outputs)
        if at not in claimed and name not in original.passed
    ]:
        raise _refusal(original.estimator, f"its outputs {listing(left)} belong to no one column.")


def _names(estimator: Any, columns: Sequence[str] | None, count: int) -> list[str]:
    names = list(columns if columns is not None else getattr(estimator, "feature_names_in_", ()))
    if len(names) != count:
        raise PlanError(
            f"{type(estimator).__name__} was fitted on {count} columns without names. Give them "
            "with columns=[...]."
        )
    return names


def _from_sklearn(estimator: Any, columns: Sequence[str] | None) -> Iterator[Imported]:
    if hasattr(estimator, "categories_"):
        names = _names(estimator, columns, len(estimator.categories_))
        own = getattr(estimator, "feature_names_in_", None)

        def transform(frame: pd.DataFrame) -> Any:
            return estimator.transform(
                frame.to_numpy(object) if own is None else frame.set_axis(own, axis=1)
            )

        outputs = list(estimator.get_feature_names_out(names if own is None else None))
        levels = dict(zip(names, map(list, estimator.categories_), strict=True))
        return _tables(
            _Original(
                estimator,
                levels,
                transform,
                outputs,
                is_supervised=hasattr(estimator, "target_mean_"),
            )
        )
    (name,) = _names(estimator, columns, 1)
    classes = list(estimator.classes_)
    if getattr(estimator, "y_type_", "").startswith("multilabel"):
        raise _refusal(estimator, "it was fitted on several labels for each row. Use MultiHot.")
    outputs = [f"{name}_{level}" for level in (classes if len(classes) > 2 else classes[-1:])]
    is_binarizer = hasattr(estimator, "y_type_")
    return _tables(
        _Original(
            estimator,
            {name: classes},
            lambda frame: estimator.transform(frame[name]),
            outputs if is_binarizer else [name],
        )
    )


def _hashed(estimator: Any) -> Iterator[Imported]:
    if estimator.hash_method != "md5" or getattr(estimator, "invariant_cols", None):
        raise _refusal(
            estimator, "only hash_method='md5', without dropped columns, has a twin in SQL."
        )
    columns = [str(name) for name in estimator.cols]
    encoder = Hashing(
        columns, buckets=estimator.n_components, shared=True, like="category_encoders"
    )
    yield encoder, dict.fromkeys(columns, ("text", ""))


def _category_levels(estimator: Any) -> dict[Any, list[Any]]:
    inner = getattr(estimator, "encoder_list", [estimator])[0]
    mapping = (getattr(inner, "ordinal_encoder", None) or inner).mapping
    by_column = (
        mapping
        if isinstance(mapping, dict)
        else {entry["col"]: entry["mapping"] for entry in mapping}
    )
    return {
        name: list(own if isinstance(own, dict) else own.index) for name, own in by_column.items()
    }


def _from_category_encoders(estimator: Any, columns: Sequence[str] | None) -> Iterator[Imported]:
    if type(estimator).__name__ == "HashingEncoder":
        return _hashed(estimator)
    if type(estimator).__name__ == "MultiHotEncoder":
        raise _refusal(
            estimator,
            "it strips Unicode white space from each item, which SQL cannot. Use MultiHot.",
        )
    if getattr(estimator, "hierarchy", None) is not None:
        raise _refusal(
            estimator,
            "with hierarchy=, an unseen level's features depend on its parent. Use "
            "Target(parent=).",
        )
    if (
        getattr(estimator, "handle_missing", None) == "error"
        and estimator.handle_unknown != "error"
    ):
        raise _refusal(
            estimator,
            "handle_missing='error' needs handle_unknown='error' too, since NULL is unseen here.",
        )
    own = list(estimator.feature_names_in_)
    names = dict(
        zip(own, _names(estimator, columns or [str(name) for name in own], len(own)), strict=True)
    )
    found = _category_levels(estimator)
    levels = {names[name]: found[name] for name in own if name in found}

    def transform(frame: pd.DataFrame) -> Any:
        return estimator.transform(frame[list(names.values())].set_axis(own, axis=1))

    outputs = [str(name) for name in estimator.get_feature_names_out()]
    passed = [name for name in names.values() if name not in levels]
    return _tables(
        _Original(
            estimator,
            levels,
            transform,
            outputs,
            passed,
            estimator.__sklearn_tags__().target_tags.required,
        )
    )


def _from_column_transformer(estimator: Any, columns: Sequence[str] | None) -> Iterator[Imported]:
    if estimator.transformer_weights:
        raise _refusal(
            estimator, "transformer_weights scales its outputs. Apply the weights in the learner."
        )
    names = _names(estimator, columns, estimator.n_features_in_)
    for _, inner, chosen in estimator.transformers_:
        is_identity = type(inner).__name__ == "FunctionTransformer" and inner.func is None
        if isinstance(inner, str) or is_identity:  # dropped, or passed through as kept columns are
            continue
        index = pd.Series(names, names)
        chosen = [chosen] if isinstance(chosen, str | int) else chosen
        first = (
            chosen.start or chosen.stop if isinstance(chosen, slice) else next(iter(chosen), None)
        )
        if own := list(index.loc[chosen] if isinstance(first, str) else index.iloc[chosen]):
            yield from _imported(inner, own)


def _imported(estimator: Any, columns: Sequence[str] | None) -> Iterator[Imported]:
    library, name = type(estimator).__module__.partition(".")[0], type(estimator).__name__
    readers = {"ColumnTransformer": _from_column_transformer} | dict.fromkeys(
        _SKLEARN, _from_sklearn
    )
    read = _from_category_encoders if library == "category_encoders" else readers.get(name)
    if read is None or library not in ("sklearn", "category_encoders") or name.endswith("Wrapper"):
        raise _refusal(
            estimator, f"from_fitted takes {listing(readers)} and the category_encoders classes."
        )
    if all(
        getattr(estimator, fitted, None) is None
        for fitted in ("n_features_in_", "classes_", "feature_names_in_")
    ):
        raise PlanError(f"This {name} is not fitted yet. Fit it first.")
    return read(estimator, columns)


def from_fitted(estimator: Any, *, columns: Sequence[str] | None = None) -> Model:
    """A model whose features equal a fitted encoder's `transform`, without a refit.

    `columns` names the inputs of an encoder that was fitted without names.

    `estimator` is from scikit-learn or category_encoders.

    >>> from sklearn.preprocessing import OrdinalEncoder
    >>> se.from_fitted(OrdinalEncoder().fit(rows)).transform(rows).iloc[:, -1].tolist()
    [0, 0, 1]
    """
    imported = list(_imported(estimator, [columns] if isinstance(columns, str) else columns))
    if not imported:
        raise _refusal(estimator, "it encodes no column.")
    inputs = {name: described for _, own in imported for name, described in own.items()}
    plan = Plan(
        [encoder for encoder, _ in imported],
        types={name: kind for name, (kind, _) in inputs.items()},
    )
    return plan.fit(pa.table({name: [value] for name, (_, value) in inputs.items()}))
