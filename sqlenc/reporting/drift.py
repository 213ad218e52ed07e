"""How far new rows have moved from the fitted ones. They are counted where they are."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from sqlglot import exp
lazy import pandas as pd

from sqlenc import sql
from sqlenc.backends.remote import RemoteRows, open_rows
from sqlenc.backends.rows import Rows
from sqlenc.columns.keys import Key, Words
from sqlenc.columns.source import Source
from sqlenc.columns.times import TIME, check_unit, instant
from sqlenc.columns.types import ColumnType
from sqlenc.compiler.context import Context, Request
from sqlenc.compiler.drift import watched
from sqlenc.compiler.lookups import Lookups
from sqlenc.compiler.shipping import ShippedQuery
from sqlenc.encoders.counts import Count
from sqlenc.encoders.levels import level_values
from sqlenc.encoders.statistic import Array
from sqlenc.errors import DataError, PlanError
from sqlenc.execution.runtime import Runtime
from sqlenc.fitting.fit import fit
from sqlenc.options import COLUMN, Configured, option
from sqlenc.sql import Expr
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import FeatureGroup
from sqlenc.state.spec import Spec
from sqlenc.stats.measures import WEIGHT

STABILITY_BINS = 20
_FAINTEST_SHARE = 1e-4
Counts = dict[Any, float]


class Period(Configured):
    """The rows whose `time` is from `since`, and before `until`."""

    time: str | None = option(None, COLUMN)
    since: str | float | None = option(None, TIME)
    until: str | float | None = option(None, TIME)

    def faults(self) -> Iterator[str]:
        if self.time and self.since is None and self.until is None:
            yield "time= is the column for since= and until=, so it needs one of them."

    def column(self, fitted: Fitted) -> str | None:
        if self.time or (self.since is None and self.until is None):
            return self.time
        if len(fitted.plan.time_columns) != 1:
            raise PlanError("Name the column that since= and until= refer to, with time= (--time).")
        return fitted.plan.time_columns[0]

    def holds(self, fitted: Fitted, source: Source) -> Expr:
        name, tests = str(self.column(fitted)), []
        is_time = any(isinstance(end, str) for end in (self.since, self.until))
        kind = ColumnType.TIMESTAMP if is_time else ColumnType.NUMBER
        kind = fitted.layout.types.times.get(name, kind)
        time = fitted.layout.reader(source).source.read(name, kind)
        for option_name, compare in (("since", exp.GTE), ("until", exp.LT)):
            if (end := getattr(self, option_name)) is not None:
                check_unit(option_name, end, name, kind)
                tests.append(
                    compare(this=exp.Paren(this=time), expression=sql.literal(instant(end)))
                )
        return sql.all_of(tests)


@contextmanager
def new_rows(
    fitted: Fitted, data: Any, con: Any, dialect: str | None, period: Period
) -> Iterator[Rows]:
    time = period.column(fitted)
    wanted = list(dict.fromkeys([*fitted.plan.key_columns, *filter(None, [time])]))
    is_remote = bool(fitted.in_warehouse)
    with open_rows(data, wanted, con, dialect, remote=is_remote, writes=False) as every:
        rows = every.where(lambda source: period.holds(fitted, source)) if time else every
        if rows.is_empty:
            raise DataError(f"There are no rows to compare{' in that period' * bool(time)}.")
        yield rows


@dataclass(frozen=True)
class Drift:
    unseen_share: float
    new_levels: list[tuple[Any, float]]
    """With their rows, commonest first."""
    stability: float
    """The population stability index, over the commonest levels, the rest, and the unseen."""
    shares: Array
    """Of the new rows, for each fitted level."""


def by_level(keys: pa.Table, weights: pa.ChunkedArray) -> Counts:
    counts: Counts = {}
    for level, rows in zip(level_values(keys, keys.num_columns), weights.to_pylist(), strict=True):
        counts[level] = counts.get(level, 0) + rows
    return counts


def compare(fitted: Counts, given: Counts, total: float | None = None) -> Drift:
    """With the fitted `total`, `fitted` may leave out rare levels that `given` lacks."""
    before = np.array(list(fitted.values())) / (total or sum(fitted.values()) or 1)
    shares = np.array([given.get(level, 0) for level in fitted]) / sum(given.values())
    new = sorted((p for p in given.items() if p[0] not in fitted), key=lambda pair: -pair[1])
    unseen = sum(rows for _, rows in new) / sum(given.values())
    top = np.argsort(-before, kind="stable")[:STABILITY_BINS]
    old_bins, new_bins = (
        np.maximum([*values[top], 1 - rest - values[top].sum(), rest], _FAINTEST_SHARE)
        for values, rest in ((before, 0), (shares, unseen))
    )
    stability = np.sum((new_bins - old_bins) * np.log(new_bins / old_bins))
    return Drift(unseen, new, float(stability), shares)


def new_counts(fitted: Fitted, keys: Sequence[Key], rows: Rows) -> dict[Key, Counts]:
    counted = fit(Spec([Count(keys)]), rows, fitted) if keys else None
    return {g.key: _counts(counted, g) for g in counted.layout.groups} if counted else {}


def _counts(fitted: Fitted, group: FeatureGroup) -> Counts:
    table = fitted.stats[group.groupings[0]]
    return by_level(table.select(fitted.layout.aliases(group.key.parts)), table[WEIGHT.name])


def _stored_counts(runtime: Runtime, group: FeatureGroup, rows: RemoteRows) -> Counts:
    """Of stats that the engine holds: the commonest levels, and those that the rows have."""
    fitted, dialect, parts = runtime.fitted, rows.database.dialect, group.key.parts
    query = ShippedQuery(dialect, fitted.layout, rows.given.names)
    request = Request(rows.source(query), stored=runtime.in_warehouse(dialect, training=False))
    c = Context(query, fitted, Lookups({}, {}), request)
    stats, names = c.stored_stats(group.groupings[0]), fitted.layout.aliases(parts)
    met = query.add(
        "met", c.rows.select({**c.values(parts), "is_met": sql.cast(1, "INT")}, distinct=True)
    )
    c.rows.finish()
    keys, weight = sql.columns(names, stats), sql.total(sql.column(WEIGHT.name, stats))
    place = sql.over(exp.RowNumber(), order=[exp.Ordered(this=weight, desc=True), *keys.values()])
    items = {**keys, "level_rows": weight, "place": place}
    ranked = query.add("ranked", sql.select(items, stats, group=keys.values()))
    shown = {
        name: dialect.apply(dialect.key_text, value)
        if part.column_type(fitted.layout.types).is_text
        else value
        for part, (name, value) in zip(parts, sql.columns(names, ranked).items(), strict=True)
    }
    is_needed = [
        sql.column("place", ranked) <= STABILITY_BINS,
        sql.not_null(sql.column("is_met", met)),
    ]
    select = sql.select(
        shown | sql.columns(["level_rows"], ranked),
        ranked,
        [sql.left_join(met, c.same_level(parts, met, ranked))],
        where=sql.any_of(is_needed),
        order=[sql.column("place", ranked)],
    )
    found = rows.fetch(query, select)
    return by_level(found.select(range(len(names))), found[len(names)])


def _null_shares(
    fitted: Fitted, keys: Sequence[Key], rows: Rows
) -> tuple[int, Mapping[Key, float]]:
    """A cross counts as NULL if any of its columns is."""

    def nulls(source: Source) -> dict[str, Expr]:
        read, types = fitted.layout.reader(source).source.read, fitted.layout.types.keys
        each = (sql.any_of(sql.is_null(read(n, types[n])) for n in key.columns) for key in keys)
        counts = {f"nulls_{at}": sql.total(sql.indicator(test)) for at, test in enumerate(each)}
        return {"all_rows": sql.count(), **counts}

    total, *counts = map(int, rows.ask(nulls).to_pylist()[0].values())
    return total, {key: count / total for key, count in zip(keys, counts, strict=True)}


def drift_table(runtime: Runtime, rows: Rows) -> pd.DataFrame:
    fitted, knowing = runtime.fitted, watched(runtime.fitted)
    every = (key for group in fitted.layout.groups for key in group.keys)
    keys = list(dict.fromkeys(key.key if isinstance(key, Words) else key for key in every))
    total, nulls = _null_shares(fitted, keys, rows)
    given, moved = new_counts(fitted, [group.key for group in knowing], rows), {}
    for group in knowing:
        if isinstance(rows, RemoteRows) and group.groupings[0] in fitted.in_warehouse:
            known, weight = (
                _stored_counts(runtime, group, rows),
                fitted.total(group.groupings[0], WEIGHT),
            )
        else:
            known, weight = _counts(fitted, group), None
        own = compare(known, given[group.key], weight)
        moved[group.key] = own.unseen_share, own.stability
    unknown = (np.nan, np.nan)
    return pd.DataFrame(
        {
            "key": [key.name for key in keys],
            "rows": total,
            "unseen_share": [moved.get(key, unknown)[0] for key in keys],
            "null_share": [nulls[key] for key in keys],
            "stability": [moved.get(key, unknown)[1] for key in keys],
        }
    )
