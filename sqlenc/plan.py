"""The public Plan."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from sqlenc import storage
from sqlenc.engines.remote import open_rows
from sqlenc.errors import PlanError, brief
from sqlenc.fitting.fit import fit
from sqlenc.model import Model
from sqlenc.options import from_options
from sqlenc.spec import Spec


class Plan(Spec):
    """Encoders, and the roles of the other columns.

    `target` is the column to learn from, `row_id` identifies each row, and `weight` weighs it.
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
    ) -> Model:
        """Count the rows. With `base`, encoders that it shares keep its levels and names.

        With another engine's `con`, `data` is a table's name or a SELECT, and that engine does
        the counting. `stats_in` names a schema there in which the stats then stay.
        """
        if not isinstance(base, Model | None):
            raise PlanError(f"base= must be a fitted model, not {brief(base)}.")
        with open_rows(
            data, self.training_columns, con, dialect, remote=stats_in is not None
        ) as rows:
            return Model(fit(self, rows, base._fitted if base else None, stats_in))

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
        from sqlenc import plan_file

        plan: Plan = from_options(cls, plan_file.parse(text))
        return plan

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Plan:
        """A plan from a YAML file."""
        from sqlenc import plan_file

        try:
            with open(path, encoding="utf-8-sig") as file:
                text = file.read(plan_file.MAX_BYTES + 1)
        except (OSError, UnicodeError) as error:
            raise PlanError(
                f"Cannot read the plan {brief(os.fspath(path))} as UTF-8 text: {error}"
            ) from None
        return cls.from_yaml(text)

    def to_yaml(self) -> str:
        from sqlenc import plan_file

        return plan_file.dump(self.to_plain(defaults=False), self.reasons)


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model that `Model.save` wrote."""
    return Model(storage.load(Path(path), Plan))
