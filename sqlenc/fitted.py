"""What a fit leaves behind: the state that the compiler reads and storage saves."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlenc.encoders import Encoder
from sqlenc.encoders.codes import Code
from sqlenc.encoders.hashing import Hashing
from sqlenc.encoders.statistic import Constants, Output, Statistic
from sqlenc.errors import UnsupportedError
from sqlenc.horizon import MOMENT, Clock, Horizon
from sqlenc.keys import Key, Part, Words
from sqlenc.label import Extent, Label, Weights
from sqlenc.levels import Levels
from sqlenc.names import Names, Numbered, Suffix, ascii_slug, unique
from sqlenc.source import Kinds, Reader, Source
from sqlenc.spec import Spec
from sqlenc.stats import FIRST, LABELLED_ROWS, ROW_WEIGHTS, ROWS, WEIGHT, Measure, stored_measures


@dataclass(frozen=True)
class Grouping:
    """Names one table of stats. Without parts, its single row covers all rows."""

    parts: tuple[Part, ...]
    horizon: Horizon | None = None

    @property
    def overall(self) -> Grouping:
        return Grouping((), self.horizon)

    @property
    def dates(self) -> list[str]:
        """The columns that its ledger has after the keys."""
        return self.horizon.dates if self.horizon else [MOMENT]


ALL_ROWS = Grouping(())


@dataclass(frozen=True, eq=False)
class Block:
    """One encoder applied to one key, or to keys that share a hash space."""

    encoder: Encoder
    keys: tuple[Key, ...]
    groupings: tuple[Grouping, ...]

    @property
    def key(self) -> Key:
        return self.keys[0]

    @property
    def stores_levels(self) -> bool:
        """Hashing stores nothing, and a sketch only counters."""
        return bool(self.groupings) and set(self.key.parts) <= set(self.groupings[0].parts)

    @property
    def parts(self) -> list[Part]:
        """Of its keys and of its groupings."""
        keyed = [part for key in self.keys for part in key.parts]
        return list(dict.fromkeys([*keyed, *(part for g in self.groupings for part in g.parts)]))

    @property
    def name(self) -> str:
        return "_".join(key.name for key in self.keys)

    def __str__(self) -> str:
        return f"{type(self.encoder).__name__}({', '.join(map(repr, self.keys))})"


@dataclass(frozen=True, eq=False)
class Layout:
    """A plan with its columns' types settled, which fixes the tables that it needs."""

    plan: Spec
    kinds: Kinds
    label: Label | None
    weights: Weights | None
    groups: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """For each column that names only a few groups, their serials."""
    stores_row_weights: bool = True
    """False for a model whose stats were counted without the measures ROW_WEIGHTS."""

    def reader(self, source: Source) -> Reader:
        return Reader(source, self.kinds, self.plan.row_id, self.plan.seed, self.groups)

    def counts_whole_rows(self, extent: Extent) -> bool:
        return self.weights is None or (self.weights.are_frequencies and extent.whole_weights)

    @cached_property
    def period_column(self) -> str | None:
        """The time by which a period of rows can be taken back, if the plan has just one."""
        statistics = (e for e in self.plan.encoders if isinstance(e, Statistic))
        columns = list(self.plan.horizons)
        return columns[0] if len(columns) == 1 and all(e.adds_up for e in statistics) else None

    def time_column(self, grouping: Grouping) -> str | None:
        return grouping.horizon.column if grouping.horizon else self.period_column

    def has_ledger(self, grouping: Grouping, clocks: Mapping[str, Clock]) -> bool:
        """Whether a table's rows must be kept apart by their time."""
        column, horizon = self.time_column(grouping), grouping.horizon
        ages = horizon is not None and horizon.ages
        return column is not None and (ages or clocks[column].has_recent_rows)

    def schema(self, grouping: Grouping, *, dated: bool = False) -> pa.Schema:
        """Of a table of stats, or with `dated` of its ledger."""
        kinds = (part.kind(self.kinds).arrow_type for part in grouping.parts)
        fields = list(zip(self.aliases(grouping.parts), kinds, strict=True))
        if dated:
            time = self.kinds.times[str(self.time_column(grouping))].arrow_type
            fields += [(name, time) for name in grouping.dates]
        measures = self.measures[grouping]
        fields += [(m.name, pa.int64() if m == FIRST else pa.float64()) for m in measures]
        return pa.schema(fields)

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        return tuple(
            self._block(encoder, keys)
            for encoder in self.plan.encoders
            for keys in encoder.key_groups
        )

    def _block(self, encoder: Encoder, keys: tuple[Key, ...]) -> Block:
        if encoder.takes_words:
            separator = encoder.options()["separator"]
            keys = tuple(Words.of(key, separator, self.kinds) or key for key in keys)
        if isinstance(encoder, Statistic):
            scheme = self.plan.scheme_for(encoder)
            horizon = scheme.horizon if scheme else None
            groupings = tuple(Grouping(key.parts, horizon) for key in encoder.groupings(keys[0]))
        else:
            groupings = (Grouping(keys[0].parts),) if isinstance(encoder, Code) else ()
        return Block(encoder, keys, groupings)

    @cached_property
    def measures(self) -> dict[Grouping, tuple[Measure, ...]]:
        """Each table of stats, and its columns after the keys."""
        wanted: dict[Grouping, set[Measure]] = {ALL_ROWS: {WEIGHT}}
        if self.period_column:  # to correct the row counts when a period is taken back
            wanted[ALL_ROWS] |= {ROWS, LABELLED_ROWS if self.label else ROWS}
        for block in self.blocks:
            encoder = block.encoder
            for grouping in block.groupings:
                own = wanted.setdefault(grouping, {WEIGHT})
                if isinstance(encoder, Statistic):
                    own.update(encoder.kept_measures)
                    if encoder.leaves_rows_out and self.has_row_weights(grouping):
                        own.update(ROW_WEIGHTS)
                    wanted.setdefault(grouping.overall, set()).update(encoder.kept_measures)
                elif isinstance(encoder, Code) and encoder.order == "first_seen":
                    own.add(FIRST)
        return {grouping: stored_measures(own, self.label) for grouping, own in wanted.items()}

    def has_row_weights(self, grouping: Grouping) -> bool:
        """Whether single rows differ in weight, and the stats can say how."""
        is_sampled = self.weights is not None and not self.weights.are_frequencies
        fades = grouping.horizon is not None and grouping.horizon.half_life is not None
        return self.stores_row_weights and (is_sampled or fades)

    def served_measures(self, grouping: Grouping) -> tuple[Measure, ...]:
        """Those that formulas read; the others only help a fit or an update."""
        return tuple(measure for measure in self.measures[grouping] if measure.weight_power == 1)

    def definition(self, grouping: Grouping) -> str:
        """All that decides what a table of stats means. Tables in databases are named after it."""
        horizon, kinds, weights = grouping.horizon, self.kinds, self.weights
        described = {
            "keys": [part.to_plain(defaults=False) for part in grouping.parts],
            "types": [kinds.keys[name] for part in grouping.parts for name in part.columns],
            "sums": [measure.name for measure in self.served_measures(grouping)],
            "target": _described_label(self.label),
            "weights": weights and [weights.column, weights.unit],
            "time": horizon and [horizon.column, horizon.known_at, kinds.times[horizon.column]],
            "past": horizon and [horizon.delay, horizon.window, horizon.half_life, horizon.refresh],
        }
        return json.dumps(described)

    @cached_property
    def _aliases(self) -> dict[Part, str]:
        taken: set[str] = set()
        parts = (part for block in self.blocks for part in block.parts)
        # No feature has a double underscore in its name, so these cannot clash with one.
        return {
            part: unique(f"{ascii_slug(part.name)}__key", taken) for part in dict.fromkeys(parts)
        }

    def aliases(self, parts: Sequence[Part]) -> list[str]:
        """What these parts are called in fitted tables and inside SQL."""
        return [self._aliases[part] for part in parts]

    @cached_property
    def labels(self) -> dict[Block, str]:
        """A name for each block's CTEs and lookup tables."""
        taken: set[str] = set()
        return {
            block: unique(f"{ascii_slug(block.name)[:20]}_{block.encoder.tag[:12]}", taken)
            for block in self.blocks
        }

    def suffixes(self, block: Block, levels: Mapping[Block, Levels]) -> Sequence[Suffix] | Numbered:
        """The ends of a block's feature names."""
        encoder = block.encoder
        if isinstance(encoder, Code):
            return encoder.suffixes(levels[block])
        if isinstance(encoder, Hashing):
            return encoder.suffixes()
        assert isinstance(encoder, Statistic)
        return [output.suffix for output in self.outputs(encoder)]

    def outputs(self, encoder: Statistic) -> list[Output]:
        return encoder.outputs(self.label, self.plan.drop_class)


@dataclass(frozen=True)
class Span:
    """The earliest and latest value of a time column."""

    first: float
    last: float

    def __or__(self, other: Span) -> Span:
        return Span(min(self.first, other.first), max(self.last, other.last))


@dataclass(frozen=True)
class Census:
    """Figures about the counted rows as a whole."""

    extent: Extent
    unlabelled: int
    spans: Mapping[str, Span]
    ids: tuple[str, ...] = ()
    """The least and greatest row id, which help to tell batches apart."""


@dataclass(frozen=True)
class Resident:
    """A table of stats that is in a database, not in the model."""

    dialect: str
    schema: str
    table: str
    levels: int
    ledger: str | None = None
    """The table of its ledger, if it has one."""


@dataclass(frozen=True)
class Identity:
    """What names outside a model are made from. A saved model keeps it in every release."""

    fingerprint: str
    definitions: Mapping[Grouping, str]


@dataclass(frozen=True, eq=False, kw_only=True)
class Counts:
    """What has been counted, before any level is numbered or any constant chosen."""

    layout: Layout
    census: Census
    clocks: Mapping[str, Clock]
    """One for each time column of PointInTime."""
    stats: Mapping[Grouping, pa.Table]
    """What serving reads: one row for each level, sorted by key."""
    ledgers: Mapping[Grouping, pa.Table]
    """The same sums by level and time, where rows may yet enter, leave or be taken back."""
    id_sample: pa.Table | None = None
    """Hashes of some row ids, by which the rows are recognised again."""
    has_whole_sample: bool = True
    """False if some of the rows were counted before models kept such a sample."""
    digests: tuple[str, ...] = ()
    """Of the batches counted, unless `stats` is the only batch."""
    resident: Mapping[Grouping, Resident] = field(default_factory=dict)

    @cached_property
    def batches(self) -> tuple[str, ...]:
        return self.digests or (batch_digest(self.layout, self.census, self.stats),)


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted(Counts):
    columns: tuple[str, ...]
    """Of the input at fitting."""
    levels: Mapping[Block, Levels]
    constants: Mapping[Block, Sequence[Constants]]
    """One set for each of the label's outcomes."""
    names: Mapping[Block, Names]
    untrainable: str | None = None
    """Why the fitted rows can have no training features, if that is known."""
    saved_as: Identity | None = None

    def require_stats(self, purpose: str) -> None:
        for resident in self.resident.values():
            raise UnsupportedError(
                f"{purpose} needs the model's levels here, but they are kept in "
                f"{resident.dialect}, as in {resident.table}. Use sql or deploy, or fit without "
                "stats_in=."
            )

    @property
    def plan(self) -> Spec:
        return self.layout.plan

    @property
    def width(self) -> int:
        return sum(map(len, self.names.values()))

    @property
    def needs_row_identity(self) -> bool:
        """Whether some fold, order or noise follows from which row a row is."""
        plan = self.plan
        noisy = (
            plan.noise_for(encoder) != 0
            for encoder in plan.encoders
            if isinstance(encoder, Statistic)
        )
        return any(noisy) or any(not (scheme.identities or scheme.times) for scheme in plan.schemes)

    def default_keep(self, *, training: bool) -> list[str] | None:
        """What SQL keeps of a source that it cannot see; None for all of its columns.

        A star cannot leave a column out, so with `drop` these are the fitted ones. Rows to serve
        are not expected to have a target or a weight.
        """
        if not self.plan.drop:
            return None
        outcomes = () if training else (self.plan.target, *self.plan.outcome_columns)
        absent = {name.casefold() for name in outcomes if name}
        return [n for n in self.plan.without_dropped(self.columns) if n.casefold() not in absent]

    def total(self, grouping: Grouping, measure: Measure) -> float | None:
        value: float | None = self.stats[grouping.overall][measure.name][0].as_py()
        return value

    def definition(self, grouping: Grouping) -> str:
        saved = self.saved_as.definitions if self.saved_as else {}
        return saved.get(grouping) or self.layout.definition(grouping)

    @cached_property
    def fingerprint(self) -> str:
        """Differs between models that could give different features.

        Options count only where they were changed, so that a new option changes no fingerprint.
        """
        if self.saved_as:
            return self.saved_as.fingerprint
        layout, kinds = self.layout, self.layout.kinds
        described = [
            self.plan.to_plain(defaults=False),
            [kinds.keys, kinds.identities, kinds.times, layout.groups],
            _described_label(layout.label),
            [[n.stem, n.count] if isinstance(n, Numbered) else n for n in self.names.values()],
            list(self.constants.values()),
            [clock.as_of for clock in self.clocks.values()],
            [resident.table for resident in self.resident.values()],
        ]
        levels = (levels.table for levels in self.levels.values())
        return digest_of(described, [*self.stats.values(), *self.ledgers.values(), *levels])[:12]


def _described_label(label: Label | None) -> list[Any] | None:
    if label is None:
        return None
    return [label.column, label.task, label.kind, label.classes, label.edges, label.shift]


def batch_digest(layout: Layout, census: Census, sums: Mapping[Grouping, pa.Table]) -> str:
    """The same for the same rows, in any order, even where an engine rounds its sums otherwise."""
    figures = [census.extent.rows, census.ids, *((s.first, s.last) for s in census.spans.values())]
    tables = (
        table.select([*layout.aliases(g.parts), *(m.name for m in layout.served_measures(g))])
        for g, table in sums.items()
    )
    return digest_of(figures, tables, np.float32)[:16]


def digest_of(figures: Any, tables: Iterable[pa.Table], precision: type = np.float64) -> str:
    digest = hashlib.sha256(json.dumps(figures, sort_keys=True).encode())
    for table in tables:
        digest.update(_table_digest(table, precision))
    return digest.hexdigest()


def _table_digest(table: pa.Table, precision: type) -> bytes:
    digest = hashlib.sha256()
    for column in table.select([name for name in table.column_names if name != FIRST.name]).columns:
        digest.update(np.packbits(column.is_null().to_numpy()).data)
        values = column.drop_null()
        if pa.types.is_string(column.type):
            texts = values.cast(pa.large_string()).combine_chunks()
            joined = pc.binary_join(
                pa.LargeListArray.from_arrays([0, len(texts)], texts),
                pa.scalar("\0", pa.large_string()),
            )
            digest.update(joined[0].as_buffer())
        elif pa.types.is_floating(column.type):
            with np.errstate(over="ignore"):
                digest.update((values.to_numpy().astype(precision) + 0).data)  # -0.0 + 0 is 0.0
        else:
            digest.update(np.ascontiguousarray(values.to_numpy()).data)
    return digest.digest()
