"""A scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from sqlenc.columns.keys import Column
from sqlenc.columns.types import LARGEST_EXACT_DOUBLE
from sqlenc.encoders import Encoder
from sqlenc.encoders.means import Target
from sqlenc.errors import PlanError, brief
from sqlenc.options import Configured, is_list, one_of
from sqlenc.plan import Plan
from sqlenc.schemes import Scheme
from sqlenc.schemes.folds import KFold
from sqlenc.sql.identifiers import unique

EVERY_COLUMN = Column("*")


def _check_target_is_absent(columns: pd.DataFrame, y: Any) -> None:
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


class SQLEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Encoders as a transformer. `fit_transform` gives training features, `transform` serving ones.

    The key "*" stands for every column, and an array's columns are called x0, x1 and so on. An
    encoder's options are parameters such as `target__smoothing`, and the scheme's such as
    `scheme__folds`. `remainder="passthrough"` puts the columns that no encoder reads before the
    features. `encoders`, `scheme`, `task`, `positive`, `row_id`, `seed` and `weight_kind` are as
    in Plan. After fitting, `model_` compiles to SQL.

    >>> from sqlenc.sklearn import SQLEncoder
    >>> SQLEncoder([se.Count("*")]).fit_transform([["a"], ["a"], ["b"]]).tolist()
    [[2.0], [2.0], [1.0]]
    """

    _container: str | None = None

    def __init__(
        self,
        encoders: Sequence[Encoder] = (Target("*"),),
        *,
        scheme: Scheme | None = None,
        task: str | None = None,
        positive: Any = None,
        row_id: str | None = None,
        seed: int = 0,
        remainder: str = "drop",
        weight_kind: str = "sampling",
    ) -> None:
        self.encoders = encoders
        self.scheme = scheme
        self.task = task
        self.positive = positive
        self.row_id = row_id
        self.seed = seed
        self.remainder = remainder
        self.weight_kind = weight_kind

    def _named(self) -> dict[str, Configured]:
        """A second encoder of one class is target_2, and so on."""
        taken: set[str] = set()
        encoders = self.encoders if is_list(self.encoders) else [self.encoders]
        named = {unique(each.tag, taken): each for each in encoders if isinstance(each, Encoder)}
        return named | {"scheme": self.scheme if isinstance(self.scheme, Scheme) else KFold()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = dict(super().get_params(deep=deep))
        for name, part in self._named().items() if deep else ():
            params |= {f"{name}__{option}": value for option, value in part.options().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        super().set_params(**{name: value for name, value in params.items() if "__" not in name})
        named, changes = self._named(), dict[str, dict[str, Any]]()
        for name, value in params.items():
            part, _, option = name.partition("__")
            if option and part not in named:
                raise PlanError(f"Invalid parameter {name!r}. The parts are {', '.join(named)}.")
            if option and named[part].options().get(option, self) is not value:
                changes.setdefault(part, {})[option] = value
        named |= {part: named[part].replace(**options) for part, options in changes.items()}
        if "scheme" in changes:
            self.scheme = named["scheme"]  # type: ignore[assignment]
        if changes.keys() - {"scheme"}:
            self.encoders = [part for part in named.values() if isinstance(part, Encoder)]
        return self

    def _frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame) and not hasattr(X, "to_pandas"):
            X = check_array(
                np.array(X, object) if isinstance(X, list) else X,
                dtype=None,
                ensure_all_finite=False,
                estimator=self,
            )
        validate_data(self, X, reset=reset, skip_check_array=True)
        frame = X.to_pandas() if hasattr(X, "to_pandas") else pd.DataFrame(X)
        return frame.set_axis(self._input_names(), axis=1)

    def _input_names(self, given: Any = None) -> list[str]:
        """The fitted names, or x0, x1 and so on. Any `given` ones must agree."""
        return list(OneToOneFeatureMixin.get_feature_names_out(self, given))

    def _labelled(
        self, frame: pd.DataFrame, plan: Plan, y: Any, sample_weight: Any
    ) -> pd.DataFrame:
        if y is None and plan.uses_target:
            raise PlanError("SQLEncoder requires y to be passed, but the target y is None.")
        given = {
            plan.target: y,
            plan.weight: np.ones(len(frame)) if sample_weight is None else sample_weight,
        }
        columns = {
            name: v.array if isinstance(v, pd.Series) else column_or_1d(v, warn=True)
            for name, v in given.items()
            if name and v is not None
        }
        check_consistent_length(frame, *columns.values())
        return pd.concat([frame, pd.DataFrame(columns, index=frame.index)], axis=1)

    def _plan(self, frame: pd.DataFrame, y: Any, sample_weight: Any) -> Plan:
        taken = set(frame.columns)

        def free(values: Any, default: str) -> str:
            name = getattr(values, "name", None)
            return unique(name if isinstance(name, str) else default, taken)

        options = {name: getattr(self, name) for name in ("task", "positive", "row_id", "seed")}
        options["scheme"] = self.scheme or KFold()
        if sample_weight is not None:
            options["weight_kind"] = self.weight_kind
        plan = Plan(
            self.encoders,
            target=free(y, "target"),
            weight=None if sample_weight is None else free(sample_weight, "weight"),
            **options,
        )
        every = [
            name
            for name in frame.columns
            if name not in (*plan.identity_columns, *plan.time_columns, *plan.outcome_columns)
        ]
        encoders = [
            encoder.replace(
                columns=[
                    key
                    for own in encoder.columns
                    for key in (every if own == EVERY_COLUMN else [own])
                ]
            )
            for encoder in plan.encoders
        ]
        return plan.replace(encoders=encoders)

    def _prepared(self, X: Any, y: Any, sample_weight: Any) -> tuple[Plan, pd.DataFrame, list[str]]:
        """The plan, the rows to fit it on, and the columns to pass through."""
        passes = one_of("drop", "passthrough").apply("remainder", self.remainder) == "passthrough"
        frame = self._frame(X, reset=True)
        plan = self._plan(frame, y, sample_weight)
        rows = self._labelled(frame, plan, y, sample_weight)
        kept = [name for name in frame.columns if passes and name not in plan.training_columns]
        if y is not None and hasattr(self, "feature_names_in_"):
            _check_target_is_absent(
                frame[[*frame.columns.intersection(plan.key_columns), *kept]], y
            )
        return plan, rows, kept

    def set_output(self, *, transform: str | None = None) -> Self:
        """As in scikit-learn. In a frame, the columns passed through keep their dtypes."""
        self._container = transform or self._container
        super().set_output(transform=transform)
        return self

    def __sklearn_clone__(self) -> Self:
        copy: Self = super().__sklearn_clone__()
        return copy.set_output(transform=self._container) if self._container else copy

    def _as_array(self, features: pd.DataFrame) -> Any:
        if (self._container or get_config()["transform_output"]) != "default":
            return features.astype(dict.fromkeys(self.model_.feature_names, float))
        integers = features[self.kept_].select_dtypes("integer")
        is_exact = not (integers.abs() > LARGEST_EXACT_DOUBLE).any(axis=None)
        if is_exact and all(map(pd.api.types.is_numeric_dtype, features.dtypes)):
            return features.to_numpy(float, copy=True, na_value=np.nan)
        return features.to_numpy(object)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        plan, rows, kept = self._prepared(X, y, sample_weight)
        self.model_, self.kept_ = plan.fit(rows), kept
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        plan, rows, kept = self._prepared(X, y, sample_weight)
        (self.model_, features), self.kept_ = plan.fit_transform(rows, keep=kept), kept
        return self._as_array(features)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Count one more batch. The first one settles the columns and the classes.

        Small batches often look alike, so unlike `Model.update` this counts one that it has seen.
        """
        if not hasattr(self, "model_"):
            return self.fit(X, y, sample_weight)
        if sample_weight is not None and self.model_.plan.weight is None:
            raise PlanError("The first batch had no sample_weight. Give every batch one, or none.")
        self.model_ = self.model_.update(
            self._labelled(self._frame(X, reset=False), self.model_.plan, y, sample_weight),
            allow_repeat=True,
        )
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self, "model_")
        rows = self._frame(X, reset=False)
        return self._as_array(self.model_.transform(rows, training=False, keep=self.kept_))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        check_is_fitted(self, "model_")
        self._input_names(input_features)
        return np.array([*self.kept_, *self.model_.feature_names], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        tags.target_tags.required = any(
            getattr(part, "uses_target", False) for part in self._named().values()
        )
        return tags
