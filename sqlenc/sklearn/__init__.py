"""A scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from sqlenc.columns.types import LARGEST_EXACT_DOUBLE
from sqlenc.encoders import ENCODER, Encoder
from sqlenc.encoders.codes import Ordinal
from sqlenc.encoders.means import Target
from sqlenc.errors import PlanError
from sqlenc.options import Configured, is_list, one_of
from sqlenc.plan import Plan
from sqlenc.schemes import SCHEME, Scheme
from sqlenc.schemes.folds import KFold
from sqlenc.sklearn.pickling import packed, unpacked
from sqlenc.sklearn.plans import (
    EVERY_COLUMN,
    check_target_is_absent,
    folds_of,
    grouped,
    is_splitter,
    with_columns_chosen,
)
from sqlenc.sql.identifiers import unique

_EVERY_TARGET = (Target("*"),)


class SQLEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Encoders as a transformer. `fit_transform` gives training features, `transform` serving ones.

    `encoders` is a list of them, or a whole Plan. The key "*" stands for every column, a function
    such as `make_column_selector(...)` for those that it chooses, and an array's columns are x0, x1
    and so on. An encoder's options are parameters such as `target__smoothing`, and the scheme's
    such as `scheme__folds`. `scheme` may also be a splitter, such as GroupKFold(). It, `task`,
    `positive`, `row_id`, `seed` and `weight_kind` are otherwise as in Plan.

    `remainder="passthrough"` puts the columns that no encoder reads before the features.
    `sparse_output` gives a SciPy matrix. `categorical_output` gives a frame in which Ordinal's
    features are categoricals, as LightGBM takes them. After fitting, `model_` compiles to SQL.

    >>> from sqlenc.sklearn import SQLEncoder
    >>> SQLEncoder([se.Count("*")]).fit_transform([["a"], ["a"], ["b"]]).tolist()
    [[2.0], [2.0], [1.0]]
    """

    _container: str | None = None
    sparse_output = categorical_output = False
    _groups: str | None = None
    """The name of the column that the fit added for the groups, or for a splitter's folds."""

    def __init__(
        self,
        encoders: Plan | Sequence[Encoder] = _EVERY_TARGET,
        *,
        scheme: Any = None,
        task: str | None = None,
        positive: Any = None,
        row_id: str | None = None,
        seed: int = 0,
        remainder: str = "drop",
        weight_kind: str = "sampling",
        sparse_output: bool = False,
        categorical_output: bool = False,
    ) -> None:
        self.encoders = encoders
        self.scheme = scheme
        self.task = task
        self.positive = positive
        self.row_id = row_id
        self.seed = seed
        self.remainder = remainder
        self.weight_kind = weight_kind
        self.sparse_output = sparse_output
        self.categorical_output = categorical_output

    def __getstate__(self) -> dict[str, Any]:
        return {name: packed(value) for name, value in super().__getstate__().items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: unpacked(value) for name, value in state.items()})

    @property
    def _given(self) -> dict[str, Any]:
        """The plan's options, as far as they are known before any data is."""
        if isinstance(self.encoders, Plan):
            options = self.encoders.options(defaults=False)
        else:
            options = {"encoders": self.encoders if is_list(self.encoders) else [self.encoders]}
        own = ("scheme", "task", "positive", "row_id", "seed", "weight_kind")
        values = {name: getattr(self, name) for name in own}
        unset = {"seed": 0, "weight_kind": "sampling"}
        return options | {n: v for n, v in values.items() if repr(v) != repr(unset.get(n))}

    def _named(self) -> dict[str, Configured]:
        """A second encoder of one class is target_2, and so on."""
        taken, given = set[str](), self._given
        named = {unique(e.tag, taken): e for e in given["encoders"] if isinstance(e, Encoder)}
        scheme = given.get("scheme", KFold())
        return {**named, **({"scheme": scheme} if isinstance(scheme, Scheme) else {})}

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
            self.scheme = named["scheme"]
        if changes.keys() - {"scheme"}:
            encoders, plan = [p for p in named.values() if isinstance(p, Encoder)], self.encoders
            self.encoders = plan.replace(encoders=encoders) if isinstance(plan, Plan) else encoders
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
        self, frame: pd.DataFrame, plan: Plan, y: Any, sample_weight: Any, groups: Any
    ) -> pd.DataFrame:
        """With what scikit-learn passes beside X as columns."""
        uses_target = any(
            getattr(e, "uses_target", False) and not e.target for e in self._given["encoders"]
        )
        if y is None and (uses_target or plan.uses_target) and plan.target not in frame:
            raise PlanError("SQLEncoder requires y to be passed, but the target y is None.")
        if sample_weight is None and plan.weight not in frame:
            sample_weight = np.ones(len(frame))
        if is_splitter(self.scheme):
            groups = folds_of(self.scheme, frame, y, groups)
        given = {plan.target: y, plan.weight: sample_weight, self._groups: groups}
        columns = {
            name: v.array if isinstance(v, pd.Series) else column_or_1d(v, warn=True)
            for name, v in given.items()
            if name and v is not None
        }
        check_consistent_length(frame, *columns.values())
        return pd.concat([frame, pd.DataFrame(columns, index=frame.index)], axis=1)

    def _plan(self, frame: pd.DataFrame, y: Any, sample_weight: Any, groups: Any) -> Plan:
        taken, options = set(frame.columns), self._given

        def free(values: Any, role: str) -> str:
            name = options.get(role) or getattr(values, "name", None)
            return unique(name if isinstance(name, str) else role, taken)

        if y is not None or options.get("target") not in taken:
            options["target"] = free(y, "target")
        if sample_weight is not None:
            options["weight"] = free(sample_weight, "weight")
        elif options.get("weight") not in taken:
            options |= {"weight": None, "weight_kind": "sampling"}
        self._groups = None
        if is_splitter(self.scheme):
            self._groups = free(None, "fold")
            options["scheme"] = KFold(column=self._groups)
        elif groups is not None:
            self._groups = free(groups, "groups")
            options["scheme"] = grouped(
                SCHEME.apply("scheme", options.get("scheme", KFold())), self._groups
            )
        options["drop"] = [name for name in options.get("drop", ()) if name in frame]
        encoders = [ENCODER.apply("an encoder", own) for own in options.pop("encoders")]
        # The other columns' roles do not depend on which are keys.
        roles = Plan([e.replace(columns=EVERY_COLUMN) for e in encoders], **options)
        apart = {*roles.identity_columns, *roles.time_columns, *roles.outcome_columns, roles.target}
        free_columns = [name for name in roles.without_dropped(frame.columns) if name not in apart]
        return roles.replace(encoders=with_columns_chosen(encoders, frame[free_columns]))

    def _prepared(
        self, X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> tuple[Plan, pd.DataFrame, list[str]]:
        """The plan, the rows to fit it on, and the columns to pass through."""
        passes = one_of("drop", "passthrough").apply("remainder", self.remainder) == "passthrough"
        if self.sparse_output and self.categorical_output:
            raise PlanError("Choose sparse_output= or categorical_output=, not both.")
        frame = self._frame(X, reset=True)
        plan = self._plan(frame, y, sample_weight, groups)
        rows = self._labelled(frame, plan, y, sample_weight, groups)
        read = {*plan.training_columns, plan.target}
        kept = [name for name in plan.without_dropped(frame.columns) if passes and name not in read]
        if y is not None and hasattr(self, "feature_names_in_"):
            used = [name for name in frame.columns if name in (*plan.key_columns, *plan.others)]
            check_target_is_absent(frame[[*used, *kept]], y)
        return plan, rows, kept

    def set_output(self, *, transform: str | None = None) -> Self:
        """As in scikit-learn. In a frame, the columns passed through keep their dtypes."""
        self._container = transform or self._container
        super().set_output(transform=transform)
        return self

    def __sklearn_clone__(self) -> Self:
        copy: Self = super().__sklearn_clone__()
        return copy.set_output(transform=self._container) if self._container else copy

    def _sparse(self, rows: pd.DataFrame, *, training: bool) -> Any:
        features = self.model_.transform(rows, training=training, form="sparse")
        kept = sparse.csr_matrix(rows[self.kept_].to_numpy(float, na_value=np.nan))
        return sparse.hstack([kept, features], "csr") if self.kept_ else features

    def _with_categoricals(self, features: pd.DataFrame) -> pd.DataFrame:
        """Their categories are the same in every call, and an unseen level is missing."""
        fitted = self.model_._fitted
        for group, levels in fitted.levels.items():
            if isinstance(code := group.encoder, Ordinal):
                (name,), numbers = fitted.names[group], code.numbers(levels)["code"][:-1]
                known = pd.Index(np.unique(numbers))
                features[name] = pd.Categorical.from_codes(known.get_indexer(features[name]), known)
        return features

    def _as_array(self, features: pd.DataFrame) -> Any:
        if self.categorical_output:
            return self._with_categoricals(features)
        if (self._container or get_config()["transform_output"]) != "default":
            return features.astype(dict.fromkeys(self.model_.feature_names, float))
        integers = features[self.kept_].select_dtypes("integer")
        is_exact = not (integers.abs() > LARGEST_EXACT_DOUBLE).any(axis=None)
        if is_exact and all(map(pd.api.types.is_numeric_dtype, features.dtypes)):
            return features.to_numpy(float, copy=True, na_value=np.nan)
        return features.to_numpy(object)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows with the same value in `groups` stay in one fold."""
        plan, rows, kept = self._prepared(X, y, sample_weight, groups)
        self.model_, self.kept_ = plan.fit(rows), kept
        return self

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Any:
        plan, rows, kept = self._prepared(X, y, sample_weight, groups)
        if self.sparse_output:
            self.model_, self.kept_ = plan.fit(rows), kept
            return self._sparse(rows, training=True)
        (self.model_, features), self.kept_ = plan.fit_transform(rows, keep=kept), kept
        return self._as_array(features)

    def partial_fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Count one more batch. The first one settles the columns and the classes.

        Small batches often look alike, so unlike `Model.update` this counts one that it has seen.
        """
        if not hasattr(self, "model_"):
            return self.fit(X, y, sample_weight, groups)
        if sample_weight is not None and self.model_.plan.weight is None:
            raise PlanError("The first batch had no sample_weight. Give every batch one, or none.")
        self.model_ = self.model_.update(
            self._labelled(self._frame(X, reset=False), self.model_.plan, y, sample_weight, groups),
            allow_repeat=True,
        )
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self, "model_")
        rows = self._frame(X, reset=False)
        if self.sparse_output:
            return self._sparse(rows, training=False)
        return self._as_array(self.model_.transform(rows, training=False, keep=self.kept_))

    def inverse_transform(self, X: Any) -> pd.DataFrame:
        """The columns that were passed through or have a code, in the order of the input's."""
        names = self.get_feature_names_out()
        given = pd.DataFrame(X.toarray() if sparse.issparse(X) else X).set_axis(names, axis=1)
        features = given[self.model_.feature_names]
        unseen = dict.fromkeys(features.select_dtypes("category"), -1)
        levels = self.model_.inverse_transform(features.astype(float).fillna(unseen))
        found = pd.concat([given[self.kept_], levels], axis=1)
        known = [name for name in self._input_names() if name in found]
        return found[list(dict.fromkeys([*known, *found]))]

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
