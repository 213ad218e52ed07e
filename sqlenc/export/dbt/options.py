"""The options of an export."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from sqlenc.columns.times import DURATION
from sqlenc.options import (
    COLUMN,
    FLAG,
    REQUIRED,
    TEXT,
    Configured,
    Rule,
    from_options,
    one_of,
    one_or_more,
    option,
    rule,
)


def _matching(description: str, pattern: str) -> Rule:
    return rule(
        description,
        lambda value: isinstance(value, str) and bool(re.fullmatch(pattern, value, re.ASCII)),
    )


_MODEL = _matching("a dbt model's name", r"\w+")
NAME = _matching("up to 24 lower-case letters, digits and _", r"[a-z][a-z0-9_]{0,23}")


class DbtOptions(Configured):
    """The options of `Model.to_dbt`."""

    name: str = option(REQUIRED, NAME)
    dialect: tuple[str, ...] = option(REQUIRED, one_or_more(TEXT))
    ref: str | None = option(None, _MODEL)
    source: str | None = option(None, _matching("a dbt source, as in raw.flights", r"\w+\.\w+"))
    training_ref: str | None = option(None, _MODEL)
    history: str | None = option(None, _MODEL)
    materialize: str = option("view", one_of("view", "table", "incremental"))
    updated_at: str | None = option(None, COLUMN)
    lookback: str | float | None = option(None, DURATION)
    lookups: str = option("auto", one_of("auto", "inline", "seeds"))
    fit_in_warehouse: bool = option(False, FLAG)
    allow_levels: bool = option(False, FLAG)

    def faults(self) -> Iterator[str]:
        if (self.ref is None) == (self.source is None):
            yield "name the rows to encode with either ref= or source=."
        if self.name in self.refs:
            yield "name= is the new model's name, and must differ from the one that it reads."
        if self.allow_levels and not self.fit_in_warehouse:
            yield "allow_levels= goes with fit_in_warehouse=. Other exports always hold the levels."
        if self.materialize != "incremental" and (self.updated_at or self.lookback is not None):
            yield "updated_at= and lookback= are for materialize='incremental'."
        if self.fit_in_warehouse and self.materialize == "incremental":
            yield (
                "an incremental model would keep old features after a refit in the warehouse. "
                "Use a view or a table."
            )

    @property
    def refs(self) -> list[str]:
        return list(filter(None, (self.ref, self.training_ref, self.history)))

    @property
    def rows(self) -> str:
        if self.source is None:
            return f"ref({self.ref!r})"
        return f"source{tuple(self.source.split('.'))!r}"

    @property
    def training_rows(self) -> str:
        return self.rows if self.training_ref is None else f"ref({self.training_ref!r})"

    @property
    def counted_rows(self) -> str:
        return self.training_rows if self.history is None else f"ref({self.history!r})"


def merged(remembered: Mapping[str, Any], given: Mapping[str, Any]) -> DbtOptions:
    """None leaves an option as it was. It is cleared by "", or by one that it cannot go with."""
    given, kept = {name: own for name, own in given.items() if own is not None}, dict(remembered)
    ousts = {
        ("ref", "source"): bool(given.keys() & {"ref", "source"}),
        ("updated_at", "lookback"): given.get("materialize", "incremental") != "incremental",
        ("allow_levels",): given.get("fit_in_warehouse") is False,
    }
    for name in (name for names, is_ousted in ousts.items() if is_ousted for name in names):
        kept.pop(name, None)
    chosen = {name: value for name, value in (kept | given).items() if value != ""}
    options: DbtOptions = from_options(DbtOptions, chosen)
    return options
