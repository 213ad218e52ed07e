"""A key's levels with their sums and features, as one table."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.memory import evaluate
from sqlenc.columns.keys import Bins, Key
from sqlenc.encoders.codes import Code
from sqlenc.encoders.effects import WOE
from sqlenc.encoders.levels import level_values, with_labels
from sqlenc.errors import PlanError, nearest
from sqlenc.execution.runtime import Runtime
from sqlenc.reporting.evidence import review
from sqlenc.sql.dialects import DUCKDB
from sqlenc.sql.identifiers import unique
from sqlenc.sql.query import Query
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import FeatureGroup
from sqlenc.stats.measures import WEIGHT, N, S

MOST_TABLE_COLUMNS = 1000


def stored_keys(fitted: Fitted) -> list[Key]:
    fitted.require_stats("Looking at levels")
    return list(dict.fromkeys(group.key for group in fitted.layout.groups if group.stores_levels))


def _groups_of(fitted: Fitted, key: Key) -> list[FeatureGroup]:
    groups = [group for group in fitted.layout.groups if group.stores_levels]
    chosen = [b for b in groups if b.key == key] or [b for b in groups if b.name == key.name]
    if not chosen:
        hint = nearest(key.name, (b.name for b in groups)) if groups else ""
        raise PlanError(
            f"The model stores no levels of {key!r}; hashing and sketches never do. {hint}"
        )
    return [group for group in chosen if group.key == chosen[0].key]


def _sums(fitted: Fitted, group: FeatureGroup, table: str) -> Iterator[tuple[str, sql.Expr]]:
    label = fitted.layout.label_of(group.of)
    yield "rows", sql.column(WEIGHT.name, table)
    if label is None or not group.encoder.uses_target:
        return
    n = sql.column(N.name, table)
    yield "n", n
    for outcome in label.outcomes:
        name = f"s_{label.classes[outcome]}" if label.task == "multiclass" else "s"
        yield (
            name,
            sql.column(S.for_outcome(label, outcome).name, table) + n * sql.literal(label.shift),
        )


@dataclass(frozen=True)
class LevelTable:
    """A key's levels. The parts are apart, since a key may be called `rows` or `n` itself."""

    keys: pa.Table
    """With a parent's columns first."""
    labels: pa.Table
    """The same, with ranges in words."""
    sums: pa.Table
    """`rows`, and with a target `n` and the target's sums."""
    review: pa.Table
    """For ranges and for weights of evidence: each level's share, rate, WOE and IV."""
    features: pa.Table
    unseen: Mapping[str, float | None]
    """The features of any other level."""

    @property
    def levels(self) -> list[Any]:
        return level_values(self.labels, self.labels.num_columns)

    def joined(self) -> pa.Table:
        parts, taken = (self.labels, self.sums, self.review, self.features), set[str]()
        names = [unique(name, taken) for part in parts for name in part.column_names]
        return pa.table([column for part in parts for column in part.columns], names=names)


def level_table(runtime: Runtime, key: Key) -> LevelTable:
    """A key's levels, their sums, and their serving features under each of its encoders."""
    fitted, query = runtime.fitted, Query(DUCKDB)
    fitted.require_stats("table")
    groups = _groups_of(fitted, key)
    main = max(groups, key=lambda g: (len(g.groupings[0].parts), g.encoder.uses_target, not g.of))
    grouping = main.groupings[0]
    names = fitted.layout.aliases(grouping.parts)
    peers = [g for g in dict.fromkeys(b.groupings[0] for b in groups) if g.parts == grouping.parts]
    every = pa.concat_tables(fitted.stats[peer].select(names) for peer in peers)
    levels = query.add_table("levels", every.group_by(names).aggregate([]))
    keys = sql.columns(names, levels)

    def join(table: str, own: Sequence[str]) -> exp.Join:
        same = (exp.NullSafeEQ(this=keys[name], expression=sql.column(name, table)) for name in own)
        return sql.left_join(table, list(same))

    stats = query.add_table("stats", fitted.stats[grouping])
    sums = [(name, sql.coalesce(value, 0)) for name, value in _sums(fitted, main, stats)]
    joins, features, unseen = [join(stats, names)], [], {}
    for group in groups:
        own, shown = fitted.layout.aliases(group.groupings[0].parts), list(fitted.names[group])
        if not keys.keys() >= set(own):
            continue
        as_index = isinstance(group.encoder, Code) and (
            group.encoder.takes_words or len(shown) > MOST_TABLE_COLUMNS
        )
        lookup = runtime.numbers(group) if as_index else runtime.features(group)
        table = query.add_table(
            "features", lookup.table.append_column("seen", pa.repeat(1, len(lookup.table)))
        )
        joins.append(join(table, own))
        seen = sql.not_null(sql.column("seen", table))
        for name, (column, other) in zip(
            lookup.unseen if as_index else shown, lookup.unseen.items(), strict=True
        ):
            value = sql.case((seen, sql.column(column, table)), otherwise=sql.constant(other))
            if group.encoder.missing != "level":
                given = (sql.not_null(keys[own]) for own in fitted.layout.aliases(group.key.parts))
                value = sql.case((sql.all_of(given), value))
            features.append((name, value))
            unseen[name] = other
    parts = [
        list(zip((p.name for p in grouping.parts), keys.values(), strict=True)),
        sums,
        features,
    ]
    numbered = {f"c{at}": value for at, (_, value) in enumerate(itertools.chain(*parts))}
    columns = iter(
        evaluate(query, sql.select(numbered, levels, joins, order=list(keys.values()))).columns
    )
    found = [
        pa.table([next(columns) for _ in part], names=[name for name, _ in part]) for part in parts
    ]
    labels, label = (
        with_labels(found[0], grouping.parts, fitted.layout.types),
        fitted.layout.label_of(main.of),
    )
    is_scored = any(isinstance(group.encoder, WOE) for group in groups) or any(
        isinstance(part, Bins) for part in grouping.parts
    )
    figures = (
        review(found[1], is_binary=label is not None and label.task == "binary")
        if is_scored
        else {}
    )
    return LevelTable(found[0], labels, found[1], pa.table(figures), found[2], unseen)
