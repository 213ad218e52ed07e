"""The public Plan."""

from __future__ import annotations

import os
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from sqlenc.backends.remote import open_rows
from sqlenc.columns.times import Time
from sqlenc.errors import PlanError, brief
from sqlenc.fitting.fit import fit
from sqlenc.model import Model
from sqlenc.options import from_options
from sqlenc.paths import local_path
from sqlenc.state import storage
from sqlenc.state.spec import Spec


class Plan(Spec):
    """Encoders, and the roles of the other columns.

    `target` is the column to learn from, `row_id` identifies each row, and `weight` weighs it.
    The weights' unit does not matter, unless `weight_kind="frequency"` makes a row stand for that
    many rows. The columns in `drop` come out only if `keep=` names them.
    `task`, `positive`, `target_bins` and `drop_class` say how to read the target. `types` gives
    the type of a key or id, as in `{"month": "integer"}`. `scheme` says which rows a training
    feature may see, and `seed` varies the folds, orders and noise.
    """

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
        """
        if not isinstance(base, Model | None):
            raise PlanError(f"base= must be a fitted model, not {brief(base)}.")
        if base and set(base.plan.training_columns).isdisjoint(self.training_columns):
            raise PlanError("base= shares no column with this plan, so it has nothing to keep.")
        with open_rows(
            data, self.training_columns, con, dialect, remote=stats_in is not None
        ) as rows:
            fitted = fit(self, rows, base._fitted if base else None, stats_in, as_of)
        return Model(fitted, storage.Origin(base.fingerprint) if base else None)

    reasons: Mapping[str, str] = MappingProxyType({})
    """For a suggested plan, why each column is or is not encoded."""

    def with_reasons(self, reasons: Mapping[str, str]) -> Plan:
        plan = self.replace()
        vars(plan)["reasons"] = dict(reasons)
        return plan

    def __reduce__(self) -> tuple[Any, ...]:
        return *super().__reduce__(), {"reasons": dict(self.reasons)}

    @classmethod
    def from_yaml(cls, text: str) -> Plan:
        from sqlenc.state import plan_file

        plan: Plan = from_options(cls, plan_file.parse(text))
        return plan

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Plan:
        """A plan from a YAML file."""
        from sqlenc.state import plan_file

        try:
            with open(path, encoding="utf-8-sig") as file:
                text = file.read(plan_file.MAX_BYTES + 1)
        except (OSError, UnicodeError) as error:
            raise PlanError(
                f"Cannot read the plan {brief(os.fspath(path))} as UTF-8 text: {error}"
            ) from None
        return cls.from_yaml(text)

    def to_yaml(self) -> str:
        from sqlenc.state import plan_file

        return plan_file.dump(self.to_plain(defaults=False), self.reasons)


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model that `Model.save` wrote."""
    folder = local_path(path)
    fitted = storage.load(folder, Plan)
    return Model(fitted, storage.Origin(fitted.fingerprint, folder.resolve()))


def unpickle_model(manifest: dict[str, Any], files: dict[str, bytes]) -> Model:
    """Pickles name this function, so it must stay here."""
    return Model(storage.unpickle(manifest, files, Plan))
