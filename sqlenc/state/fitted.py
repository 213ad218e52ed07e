"""What a fit leaves behind: the state that the compiler reads and storage saves."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlenc.columns.names import Names, Numbered
from sqlenc.deferred import Deferred
from sqlenc.encoders.levels import Levels
from sqlenc.encoders.statistic import Constants
from sqlenc.errors import UnsupportedError
from sqlenc.learners import plain as learners
from sqlenc.learners.base import Learner
from sqlenc.schemes.base import Scheme
from sqlenc.state.layout import FeatureGroup, Grouping, Layout, described_target
from sqlenc.state.packed_stats import PackedStats
from sqlenc.state.spec import Spec
from sqlenc.stats.bounds import Bounds
from sqlenc.stats.horizon import MOMENT, Clock
from sqlenc.stats.measures import (
    FIRST,
    Measure,
)

ID_SAMPLE_SCHEMA = pa.schema(
    [
        ("id_rank", pa.int64()),
        ("id_hash", pa.int64()),
        ("content", pa.int64()),  # a hash of the row's keys, target and time
        (MOMENT, pa.float64()),
        ("below", pa.int64()),  # the sample has every id of a lower rank; 0 for the last ids
        ("batch", pa.int64()),
    ]
)


@dataclass(frozen=True)
class Span:
    """The earliest and latest value of a time column."""

    first: float
    last: float

    def __or__(self, other: Span) -> Span:
        return Span(min(self.first, other.first), max(self.last, other.last))


@dataclass(frozen=True)
class RowSummary:
    """Figures about the counted rows as a whole."""

    bounds: Bounds
    unlabelled: int
    spans: Mapping[str, Span]
    ids: tuple[str, ...] = ()
    """The least and greatest row id, which help to tell batches apart."""
    empty_rows: int = 0
    """Rows of a CSV that had nothing but separators, and were skipped."""


@dataclass(frozen=True)
class WarehouseTable:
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
    """Of the features, without any learner."""
    definitions: Mapping[Grouping, str]


@dataclass(frozen=True, eq=False, kw_only=True)
class Counts:
    """What has been counted, before any level is numbered or any constant chosen."""

    layout: Layout
    row_summary: RowSummary
    clocks: Mapping[str, Clock]
    """One for each time column of PointInTime."""
    stats: Mapping[Grouping, pa.Table]
    """What serving reads: one row for each level, sorted by key."""
    ledgers: Mapping[Grouping, pa.Table]
    """The same sums by level and time, where rows may yet enter, leave or be taken back."""
    id_sample: Deferred[pa.Table | None]
    """Hashes of some row ids, by which the rows are recognised again."""
    has_whole_sample: bool = True
    """False if some of the rows were counted before models kept such a sample."""
    digests: tuple[str, ...] = ()
    """Of the batches counted, unless `stats` is the only batch."""
    in_warehouse: Mapping[Grouping, WarehouseTable] = field(default_factory=dict)

    @property
    def sums(self) -> Mapping[Grouping, pa.Table]:
        """The stats, for work that does not read their keys. Columns may be dictionaries."""
        return self.stats.packed if isinstance(self.stats, PackedStats) else self.stats

    @cached_property
    def batches(self) -> tuple[str, ...]:
        return self.digests or (batch_digest(self.layout, self.row_summary, self.stats),)


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted(Counts):
    columns: tuple[str, ...]
    """Of the input at fitting."""
    levels: Mapping[FeatureGroup, Levels]
    constants: Mapping[FeatureGroup, Sequence[Constants]]
    """A statistic has one set for each of its target's outcomes, and Numeric just one."""
    names: Mapping[FeatureGroup, Names]
    untrainable: Deferred[str | None] = field(default=Deferred.ready(None))
    """Why the fitted rows can have no training features, if that is known."""
    saved_as: Identity | None = None
    learner: Learner | None = None
    """If there is one, its outputs take the place of the features."""

    def require_stats(self, purpose: str) -> None:
        if self.in_warehouse:
            place = next(iter(self.in_warehouse.values()))
            raise UnsupportedError(
                f"{purpose} needs the model's levels here, but they are kept in {place.dialect}, "
                f"as in {place.table}. Use sql or deploy, or fit without stats_in=."
            )

    @property
    def plan(self) -> Spec:
        return self.layout.plan

    @property
    def feature_names(self) -> list[str]:
        return [*self.learner.outputs] if self.learner else [*own for own in self.names.values()]

    @property
    def width(self) -> int:
        return len(self.learner.outputs) if self.learner else sum(map(len, self.names.values()))

    @property
    def features_only(self) -> Fitted:
        return self._without_learner if self.learner else self

    @cached_property
    def _without_learner(self) -> Fitted:
        return replace(self, learner=None)

    @cached_property
    def names_read(self) -> Mapping[FeatureGroup, Names]:
        """Without the groups that a learner does not use."""
        if self.learner is None:
            return self.names
        read = {self.learner.inputs[at] for at in self.learner.used}
        return {group: own for group, own in self.names.items() if not read.isdisjoint(own)}

    @property
    def schemes(self) -> Sequence[Scheme]:
        """Those of its training features; a learner has none."""
        return () if self.learner else self.plan.schemes

    @property
    def _placing_columns(self) -> list[str]:
        """Those that give a row its fold, order or time."""
        plan = self.plan
        row_id = [plan.row_id] if plan.row_id and plan.needs_row_identity else []
        return [*row_id, *plan.group_columns, *plan.fold_columns, *plan.time_columns]

    @property
    def history_columns(self) -> list[str]:
        return [*self.plan.key_columns, *self._placing_columns, *self.plan.outcome_columns]

    def columns_to_encode(self, training: bool, has_history: bool, is_long: bool) -> list[str]:
        """Those that the rows which get features must have."""
        plan = self.plan
        if training and not has_history:
            return plan.training_columns
        return [
            *plan.key_columns,
            *(self._placing_columns if training else []),
            *([plan.row_id] if is_long and plan.row_id else []),
        ]

    def default_keep(self, *, training: bool) -> list[str] | None:
        """What SQL keeps of a source that it cannot see; None for all of its columns.

        A star cannot leave a column out, so with `drop` these are the fitted ones. Rows to serve
        are not expected to have a target or a weight.
        """
        if not self.plan.drop:
            return None
        outcomes = () if training else (self.plan.target, *self.plan.outcome_columns)
        absent = {name.casefold() for name in outcomes if name and name not in self.plan.inputs}
        return [n for n in self.plan.without_dropped(self.columns) if n.casefold() not in absent]

    def total(self, grouping: Grouping, measure: Measure) -> float | None:
        value: float | None = self.stats[grouping.overall][measure.name][0].as_py()
        return value

    def definition(self, grouping: Grouping) -> str:
        saved = self.saved_as.definitions if self.saved_as else {}
        return saved.get(grouping) or self.layout.definition(grouping)

    @cached_property
    def learner_digest(self) -> str | None:
        if (learner := self.learner) is None:
            return None
        # A card's best points follow from the features.
        return digest_of(learners.entry(learner) | {"best": None}, learners.flat_tables(learner))

    @cached_property
    def fingerprint(self) -> str:
        """Differs between models that could give different features.

        Options count only where they were changed, so that a new option changes no fingerprint.
        """
        if self.learner:
            return digest_of([self.features_only.fingerprint, self.learner_digest], ())[:12]
        if self.saved_as:
            return self.saved_as.fingerprint
        layout, types = self.layout, self.layout.types
        described = [
            self.plan.to_plain(defaults=False),
            [types.keys, types.identities, types.times, layout.dealt_groups],
            described_target(layout.label),
            [[n.stem, n.count] if isinstance(n, Numbered) else n for n in self.names.values()],
            list(self.constants.values()),
            [clock.as_of for clock in self.clocks.values()],
            [in_warehouse.table for in_warehouse in self.in_warehouse.values()],
            *(types.edges[key] for key in self.plan.bins),
            *map(described_target, layout.others.values()),
        ]
        levels = (levels.table for levels in self.levels.values())
        return digest_of(described, chain(self.stats.values(), self.ledgers.values(), levels))[:12]


def batch_digest(layout: Layout, row_summary: RowSummary, sums: Mapping[Grouping, pa.Table]) -> str:
    """The same for the same rows, in any order, even where an engine rounds its sums otherwise."""
    figures = [
        row_summary.bounds.rows,
        row_summary.ids,
        *((s.first, s.last) for s in row_summary.spans.values()),
    ]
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
