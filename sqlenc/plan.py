"""The public Plan."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from sqlenc.backends.files import output_options
from sqlenc.backends.frames import read_stream
from sqlenc.backends.inputs import check_is_local, open_input
from sqlenc.backends.loading import read_once
from sqlenc.backends.remote import open_rows
from sqlenc.backends.rows import Rows
from sqlenc.backends.spark import is_frame as is_spark_frame
from sqlenc.columns.target import Task
from sqlenc.columns.times import Time
from sqlenc.encoders.base import Encoder
from sqlenc.errors import PlanError, brief
from sqlenc.fitting.fit import fit
from sqlenc.model import Model, kept_columns, model_of
from sqlenc.options import from_options
from sqlenc.paths import readable
from sqlenc.schemes.base import Scheme
from sqlenc.state import storage
from sqlenc.state.spec import Spec
lazy from sqlenc.state import plan_file


class Plan(Spec):
    """Encoders, and the roles of the other columns.

    `target` is the column to learn from, `row_id` identifies each row, and `weight` weighs it.
    The weights' unit does not matter, unless `weight_kind="frequency"` makes a row stand for that
    many rows. The columns in `drop` come out only if `keep=` names them.
    `task`, `positive`, `target_bins` and `drop_class` say how to read the target. `types` gives
    the type of a key or id, as in `{"month": "integer"}`. `scheme` says which rows a training
    feature may see, and `seed` varies the folds, orders and noise.

    `encoders` come out in the order given.

    >>> plan = se.Plan([se.OneHot("shop"), se.Count("shop")])
    >>> plan.fit(pd.DataFrame({"shop": ["a", "b"]})).feature_names
    ['shop_a', 'shop_b', 'shop_count']
    """

    if TYPE_CHECKING:

        def __init__(
            self,
            encoders: Encoder | Sequence[Encoder | Mapping[str, Any]],
            *,
            target: str | None = None,
            row_id: str | None = None,
            weight: str | None = None,
            weight_kind: Literal["sampling", "frequency"] = "sampling",
            task: Task | None = None,
            positive: Any = None,
            target_bins: int | Sequence[float] | None = None,
            drop_class: bool = False,
            types: Mapping[str, str] | None = None,
            drop: str | Sequence[str] = (),
            scheme: Scheme | Mapping[str, Any] | str = ...,
            seed: int = 0,
        ) -> None: ...

    def fit(
        self,
        data: Any,
        *,
        con: Any = None,
        base: Model | None = None,
        dialect: str | None = None,
        stats_in: str | None = None,
        as_of: Time | None = None,
    ) -> Model:
        """Count the rows. With `base`, encoders that it shares keep its levels and names.

        With another engine's `con`, `data` is a table's name or a SELECT, and that engine does
        the counting. `stats_in` names a schema there in which the stats then stay. `as_of` is
        the instant that PointInTime features describe: by default, just after the latest time.

        `data` is a frame, a path, a File, a DuckDB relation, or a table's name or SELECT in `con`.
        A Spark DataFrame is counted by Spark.
        `dialect` is the engine's, where that cannot be told from `con`.

        >>> se.Plan([se.Count("shop")]).fit(rows).summary().rows
        3
        """
        self._check_base(base)
        with open_rows(
            data, self.training_columns, con, dialect, remote=stats_in is not None
        ) as rows:
            return self._fit(rows, base, stats_in, as_of)

    def fit_transform(
        self,
        data: Any,
        *,
        keep: Sequence[str] = (),
        dtype: Literal["compact"] | None = None,
        con: Any = None,
        base: Model | None = None,
        as_of: Time | None = None,
    ) -> tuple[Model, Any]:
        """The model, and the training features of the same rows. Each key is hashed once for both.

        `data`, `keep`, `dtype` and `con` are as in `Model.transform`, but no column is kept unless
        `keep` names it. `base` and `as_of` are as in `fit`.

        >>> model, features = se.Plan([se.Count("shop")]).fit_transform(rows)
        >>> features.shop_count.tolist()
        [2, 2, 1]
        """
        with self._fit_here(data, keep, con, base, as_of) as (model, data, rows):
            return model, model._own_features(data, rows, keep, con, dtype)

    def fit_write(
        self,
        data: Any,
        path: str | os.PathLike[str],
        *,
        keep: Sequence[str] | None = None,
        dtype: Literal["compact"] | None = None,
        con: Any = None,
        base: Model | None = None,
        as_of: Time | None = None,
        overwrite: bool = False,
    ) -> Model:
        """As `fit_transform`, but the training features go to the file `path`.

        `data`, `keep`, `dtype`, `con` and `overwrite` are as in `Model.write`, and `base` and
        `as_of` as in `fit`.

        >>> model = se.Plan([se.Count("shop")]).fit_write(rows, "features.parquet")
        >>> pd.read_parquet("features.parquet").shop_count.tolist()
        [2, 2, 1]
        """
        output_options(Path(path))  # a name that cannot be written fails before the work
        with self._fit_here(data, keep, con, base, as_of) as (model, data, rows):
            model._own_features(data, rows, keep, con, dtype, path=path, overwrite=overwrite)
        return model

    @contextmanager
    def _fit_here(
        self, data: Any, keep: Any, con: Any, base: Model | None, as_of: Any
    ) -> Iterator[tuple[Model, Any, Rows]]:
        """The model, and the data in the two forms in which its features can be read."""
        self._check_base(base)
        check_is_local(con)
        if is_spark_frame(data):
            with open_rows(data, self.training_columns, con, None) as remote:
                model = self._fit(remote, base, None, as_of)
            yield model, data, remote
            return
        opened = open_input(data := read_stream(data), self.training_columns, con)
        kept = opened.kept_places(kept_columns(keep, "wide"), self.without_dropped)
        with read_once(opened, [opened.columns[at] for at in kept]) as rows:
            yield self._fit(rows, base, None, as_of), data, rows

    def _check_base(self, base: Model | None) -> None:
        if not isinstance(base, Model | None):
            raise PlanError(f"base= must be a fitted model, not {brief(base)}.")
        if base and set(base.plan.training_columns).isdisjoint(self.training_columns):
            raise PlanError("base= shares no column with this plan, so it has nothing to keep.")

    def _fit(self, rows: Rows, base: Model | None, stats_in: str | None, as_of: Any) -> Model:
        fitted = fit(self, rows, base._fitted if base else None, stats_in, as_of)
        return Model(fitted, storage.Origin(base.fingerprint) if base else None)

    reasons: Mapping[str, str] = frozendict()
    """For a suggested plan, why each column is or is not encoded."""

    def with_reasons(self, reasons: Mapping[str, str]) -> Plan:
        """A copy whose YAML gives the `reasons`, a sentence for each column, as comments.

        >>> "Many levels" in model.plan.with_reasons({"shop": "Many levels"}).to_yaml()
        True
        """
        plan = self.replace()
        vars(plan)["reasons"] = dict(reasons)
        return plan

    def __reduce__(self) -> tuple[Any, ...]:
        return *super().__reduce__(), {"reasons": dict(self.reasons)}

    @classmethod
    def from_yaml(cls, text: str) -> Plan:
        """A plan from the YAML in `text`.

        >>> se.Plan.from_yaml("encoders: [{encoder: count, columns: shop}]").encoders
        (Count('shop'),)
        """
        plan: Plan = from_options(cls, plan_file.parse(text))
        return plan

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Plan:
        """A plan from the YAML file at `path`.

        >>> _ = Path("plan.yml").write_text(model.plan.to_yaml())
        >>> se.Plan.read("plan.yml") == model.plan
        True
        """
        try:
            with open(readable(path), encoding="utf-8-sig") as file:
                text = file.read(plan_file.MAX_BYTES + 1)
        except (OSError, UnicodeError) as error:
            raise PlanError(
                f"Cannot read the plan {brief(os.fspath(path))} as UTF-8 text: {error}"
            ) from None
        return cls.from_yaml(text)

    def to_yaml(self) -> str:
        """The options that differ from their defaults, as YAML.

        >>> se.Plan.from_yaml(model.plan.to_yaml()) == model.plan
        True
        """
        return plan_file.dump(self.to_plain(defaults=False), self.reasons)


def load(path: str | os.PathLike[str]) -> Model:
    """Open the model that `Model.save` wrote to the folder `path`.

    >>> model.save("shops")
    >>> se.load("shops").feature_names
    ['shop_count']
    """
    folder = readable(path)
    fitted = storage.load(folder, Plan)
    return model_of(fitted, storage.Origin(fitted.fingerprint, folder.resolve()))


def unpickle_model(manifest: dict[str, Any], files: dict[str, bytes]) -> Model:
    """Pickles name this function, so it must stay here."""
    return model_of(storage.unpickle(manifest, files, Plan))
