"""What a model holds, for people to read."""

from __future__ import annotations

import datetime as dt
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlenc import sql
from sqlenc.dialects import DUCKDB
from sqlenc.encoders.codes import Code
from sqlenc.engines.local import evaluate
from sqlenc.errors import PlanError, brief, nearest, quantity
from sqlenc.fitted import Block, Fitted, Grouping
from sqlenc.keys import Key
from sqlenc.label import Label
from sqlenc.levels import INDEX, level_values
from sqlenc.names import unique
from sqlenc.query import Query
from sqlenc.runtime import Runtime
from sqlenc.schemes.durations import time_of
from sqlenc.stats import WEIGHT, N, S

_MOST_TABLE_COLUMNS = 1000


@dataclass(frozen=True)
class KeySummary:
    encoder: str
    key: str
    features: int
    levels: int | None
    """None where no level is stored."""
    null_rows: float | None
    pooled_levels: int
    new_levels: Sequence[Any]
    """Counted since the code was fixed, and so encoded as unseen."""
    constants: Mapping[str, Any]
    past: Mapping[str, Any]
    """Under PointInTime, the options that say which rows count, such as the window."""
    is_empty: bool
    """Whether serving counts no row at all."""

    def notes(self) -> str:
        notes = [f"{name}={value}" for name, value in self.past.items()]
        notes += [f"{name}={_short(value)}" for name, value in self.constants.items()]
        notes += ["counts no rows at as_of"] if self.is_empty else []
        notes += [f"{self.pooled_levels:,} pooled"] if self.pooled_levels else []
        if self.new_levels:
            notes.append(
                f"{len(self.new_levels):,} new and still unseen, such as "
                f"{brief(self.new_levels[0])}"
            )
        return ", ".join(notes)

    def cells(self) -> list[str]:
        figures = (
            "-" if n is None else f"{n:,.0f}" for n in (self.levels, self.null_rows, self.features)
        )
        return [self.encoder, self.key, *figures, self.notes()]


@dataclass(frozen=True)
class Summary:
    """Rows, levels, NULLs and chosen constants. Print it, or read its fields."""

    fingerprint: str
    rows: int
    features: int
    unlabelled_rows: int
    target: str | None
    """The target's name, task and mean, as a sentence."""
    schemes: Sequence[str]
    keys: Sequence[KeySummary]
    as_of: Mapping[str, Any]
    """For each time column of PointInTime, the instant that serving describes."""

    HEADINGS = ("encoder", "key", "levels", "NULL rows", "features", "notes")

    def headlines(self) -> list[str]:
        size = f"{quantity(self.rows, 'row')}, {quantity(self.features, 'feature')}"
        lines = [f"Model {self.fingerprint}: {size}"]
        if self.target:
            lines.append(f"Target {self.target}; {self.unlabelled_rows:,} rows have none")
        if self.schemes:
            lines.append(f"Training scheme: {', '.join(self.schemes)}")
        return lines + [
            f"Serves as_of {time} in {brief(name)}" for name, time in self.as_of.items()
        ]

    def __str__(self) -> str:
        return "\n".join(
            [
                *self.headlines(),
                "",
                text_table(self.HEADINGS, [key.cells() for key in self.keys], "<<>>><"),
            ]
        )

    __repr__ = __str__


def text_table(headings: Sequence[str], rows: Sequence[Sequence[str]], aligns: str) -> str:
    # A level may hold control characters, which a terminal would obey.
    lines = [
        [cell if cell.isprintable() else repr(cell) for cell in row] for row in (headings, *rows)
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(
            f"{cell:{align}{width}}"
            for cell, align, width in zip(line, aligns, widths, strict=True)
        ).rstrip()
        for line in lines
    )


def _short(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_short, value[:4]))}{', ...' * (len(value) > 4)}]"
    return f"{value:.5g}"


def stored_keys(fitted: Fitted) -> list[Key]:
    fitted.require_stats("Looking at levels")
    return list(dict.fromkeys(block.key for block in fitted.layout.blocks if block.stores_levels))


def prior(fitted: Fitted, outcome: int = 0) -> float | None:
    """The mean target over the rows that serving counts."""
    label = fitted.layout.label
    grouping = next((b.groupings[0] for b in fitted.layout.blocks if b.encoder.uses_target), None)
    if label is None or grouping is None or not (n := fitted.total(grouping, N)):
        return None
    return (fitted.total(grouping, S.for_outcome(label, outcome)) or 0) / n + label.shift


def _target(fitted: Fitted, label: Label) -> str:
    mean = "" if (value := prior(fitted)) is None else f", mean {value:.5g}"
    task = {
        "binary": f"binary with positive {brief(label.classes[-1:] and label.classes[-1])}{mean}",
        "multiclass": f"{len(label.classes)} classes",
        "regression": f"regression{mean}",
    }[label.task]
    cut = f", cut at {_short(list(label.edges))}" if label.edges else ""
    return f"{brief(label.column)}: {task}{cut}"


def _key_summary(fitted: Fitted, block: Block) -> KeySummary:
    levels = nulls = None
    pooled, new = 0, []
    if block.stores_levels:
        table, keys = fitted.stats[block.groupings[0]], fitted.layout.aliases(block.key.parts)
        is_null = table[keys[0]].is_null()
        for key in keys[1:]:
            is_null = pc.or_(is_null, table[key].is_null())
        levels, nulls = table.num_rows, pc.sum(table[WEIGHT.name].filter(is_null)).as_py() or 0
        if block.groupings[0] in fitted.resident:
            levels, nulls = fitted.resident[block.groupings[0]].levels, None
        if code := fitted.levels.get(block):
            pooled = (
                0 if code.pool is None else int((code.table[INDEX].to_numpy() == code.pool).sum())
            )
            new = [level for level in level_values(table, len(keys)) if level not in code.indexes]
    each = fitted.constants.get(block, [{}])
    constants = {
        name: each[0][name] if len(each) == 1 else [own[name] for own in each] for name in each[0]
    }
    past, is_empty = {}, False
    if (scheme := fitted.plan.scheme_for(block.encoder)) and scheme.horizon:
        options = scheme.options(defaults=False)
        past = {name: value for name, value in options.items() if name not in ("column", "noise")}
        is_empty = not fitted.total(block.groupings[0], N if block.encoder.uses_target else WEIGHT)
    name, width = type(block.encoder).__name__, len(fitted.names[block])
    return KeySummary(
        name, block.name, width, levels, nulls, pooled, new, constants, past, is_empty
    )


def as_of(fitted: Fitted) -> dict[str, dt.datetime | float]:
    kinds = fitted.layout.kinds.times
    return {name: time_of(clock.as_of, kinds[name]) for name, clock in fitted.clocks.items()}


def summarise(fitted: Fitted) -> Summary:
    label, census = fitted.layout.label, fitted.census
    return Summary(
        fitted.fingerprint,
        census.extent.rows,
        fitted.width,
        census.unlabelled,
        _target(fitted, label) if label else None,
        [repr(scheme) for scheme in fitted.plan.schemes],
        [_key_summary(fitted, block) for block in fitted.layout.blocks],
        as_of(fitted),
    )


def _blocks_of(fitted: Fitted, key: Key) -> list[Block]:
    blocks = [block for block in fitted.layout.blocks if block.stores_levels]
    chosen = [b for b in blocks if b.key == key] or [b for b in blocks if b.name == key.name]
    if not chosen:
        hint = nearest(key.name, (b.name for b in blocks)) if blocks else ""
        raise PlanError(
            f"The model stores no levels of {key!r}; hashing and sketches never do. {hint}"
        )
    return [block for block in chosen if block.key == chosen[0].key]


def _sums(fitted: Fitted, grouping: Grouping, table: str) -> Iterator[tuple[str, sql.Expr]]:
    label = fitted.layout.label
    yield "rows", sql.column(WEIGHT.name, table)
    if label is None or N not in fitted.layout.measures[grouping]:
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
    sums: pa.Table
    """`rows`, and with a target `n` and the target's sums."""
    features: pa.Table
    unseen: Mapping[str, float | None]
    """The features of any other level."""

    @property
    def levels(self) -> list[Any]:
        return level_values(self.keys, self.keys.num_columns)

    def joined(self) -> pa.Table:
        parts, taken = (self.keys, self.sums, self.features), set[str]()
        names = [unique(name, taken) for part in parts for name in part.column_names]
        return pa.table([column for part in parts for column in part.columns], names=names)


def level_table(runtime: Runtime, key: Key) -> LevelTable:
    """A key's levels, their sums, and their serving features under each of its encoders."""
    fitted, query = runtime.fitted, Query(DUCKDB)
    fitted.require_stats("table")
    blocks = _blocks_of(fitted, key)
    grouping = max(
        (b.groupings[0] for b in blocks),
        key=lambda g: (len(g.parts), len(fitted.layout.served_measures(g))),
    )
    names = fitted.layout.aliases(grouping.parts)
    peers = [g for g in dict.fromkeys(b.groupings[0] for b in blocks) if g.parts == grouping.parts]
    every = pa.concat_tables(fitted.stats[peer].select(names) for peer in peers)
    levels = query.add_table("levels", every.group_by(names).aggregate([]))
    keys = sql.columns(names, levels)

    def join(table: str, own: Sequence[str]) -> exp.Join:
        same = (exp.NullSafeEQ(this=keys[name], expression=sql.column(name, table)) for name in own)
        return sql.left_join(table, list(same))

    stats = query.add_table("stats", fitted.stats[grouping])
    sums = [(name, sql.coalesce(value, 0)) for name, value in _sums(fitted, grouping, stats)]
    joins, features, unseen = [join(stats, names)], [], {}
    for block in blocks:
        own, shown = fitted.layout.aliases(block.groupings[0].parts), list(fitted.names[block])
        if not keys.keys() >= set(own):
            continue
        as_index = isinstance(block.encoder, Code) and (
            block.encoder.takes_words or len(shown) > _MOST_TABLE_COLUMNS
        )
        lookup = runtime.numbers(block) if as_index else runtime.features(block)
        table = query.add_table(
            "features", lookup.table.append_column("seen", pa.repeat(1, len(lookup.table)))
        )
        joins.append(join(table, own))
        seen = sql.not_null(sql.column("seen", table))
        for name, (column, other) in zip(
            lookup.unseen if as_index else shown, lookup.unseen.items(), strict=True
        ):
            value = sql.case((seen, sql.column(column, table)), otherwise=sql.constant(other))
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
    return LevelTable(found[0], found[1], found[2], unseen)
