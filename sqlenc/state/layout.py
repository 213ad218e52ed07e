"""Which features a plan has, and which tables of stats they need."""

import copy
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from sqlenc.columns.canonical.spelling import Spelling
from sqlenc.columns.keys import Key, Part, Words
from sqlenc.columns.names import Numbered, Suffix
from sqlenc.columns.reader import ColumnTypes, Reader
from sqlenc.columns.source import Source
from sqlenc.columns.target import TargetColumn, Weights
from sqlenc.encoders.base import Encoder
from sqlenc.encoders.codes import Code
from sqlenc.encoders.hashing import Hashing
from sqlenc.encoders.levels import Levels
from sqlenc.encoders.numeric import Numeric
from sqlenc.encoders.statistic import Output, Statistic
from sqlenc.sql import Expr
from sqlenc.sql.identifiers import ascii_slug, unique
from sqlenc.state.spec import Spec
from sqlenc.stats.bounds import Bounds
from sqlenc.stats.horizon import MOMENT, Clock, Horizon
from sqlenc.stats.measures import (
    AGE,
    FIRST,
    LABELLED_ROWS,
    ROW_WEIGHTS,
    ROWS,
    WEIGHT,
    Measure,
    stored_measures,
)


@dataclass(frozen=True)
class Grouping:
    """Names one table of stats. Without parts, its single row covers all rows."""

    parts: tuple[Part, ...]
    horizon: Horizon | None = None
    of: str | None = None
    """The column that it adds up, unless that is the plan's target."""

    @property
    def overall(self) -> Grouping:
        return Grouping((), self.horizon, self.of)

    @property
    def dates(self) -> list[str]:
        """The columns that its ledger has after the keys."""
        return self.horizon.dates if self.horizon else [MOMENT]


ALL_ROWS = Grouping(())
Suffixes = Sequence[Suffix] | Numbered


@dataclass(frozen=True, eq=False)
class FeatureGroup:
    """One encoder applied to one key, or to keys that share a hash space."""

    encoder: Encoder
    keys: tuple[Key, ...]
    groupings: tuple[Grouping, ...]
    window: int | None = None
    """Which of its scheme's windows it counts, if the scheme has a list of them."""

    @property
    def of(self) -> str | None:
        return self.groupings[0].of if self.groupings else None

    @property
    def columns(self) -> list[str]:
        """The input columns that its features come from."""
        return list(dict.fromkeys([*key.columns for key in (*self.keys, *self.parts)]))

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

    def suffixes(self, layout: Layout, levels: Mapping[FeatureGroup, Levels]) -> Suffixes:
        """The ends of its features' names."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class CodeGroup(FeatureGroup):
    encoder: Code

    def suffixes(self, layout: Layout, levels: Mapping[FeatureGroup, Levels]) -> Suffixes:
        return self.encoder.suffixes(levels[self])


@dataclass(frozen=True, eq=False)
class StatisticGroup(FeatureGroup):
    encoder: Statistic

    @property
    def has_one_table(self) -> bool:
        """Whether one row of stats decides a level's features; not so with parents or a sketch."""
        return (
            self.encoder.deciding_key(self.key).parts == self.groupings[0].parts
            and len(self.groupings) == 1
        )

    def outputs(self, layout: Layout) -> list[Output]:
        return self.encoder.outputs(layout.label_of(self.of), layout.plan.drop_class)

    def suffixes(self, layout: Layout, levels: Mapping[FeatureGroup, Levels]) -> Suffixes:
        return [output.suffix for output in self.outputs(layout)]


@dataclass(frozen=True, eq=False)
class HashedGroup(FeatureGroup):
    encoder: Hashing

    def suffixes(self, layout: Layout, levels: Mapping[FeatureGroup, Levels]) -> Suffixes:
        return self.encoder.suffixes()


@dataclass(frozen=True, eq=False)
class NumericGroup(FeatureGroup):
    encoder: Numeric

    @property
    def key(self) -> Part:
        return self.keys[0].parts[0]

    @property
    def parts(self) -> list[Part]:
        return []

    def suffixes(self, layout: Layout, levels: Mapping[FeatureGroup, Levels]) -> Suffixes:
        return self.encoder.suffixes()


_GROUP_TYPES = {
    "code": CodeGroup,
    "statistic": StatisticGroup,
    "hashed": HashedGroup,
    "numeric": NumericGroup,
}


@dataclass(frozen=True, eq=False)
class Layout:
    """A plan with its columns' types settled, which fixes the tables that it needs."""

    plan: Spec
    types: ColumnTypes
    label: TargetColumn | None
    weights: Weights | None
    dealt_groups: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """For each column that names only a few groups, their serials."""
    stores_row_weights: bool = True
    """False for a model whose stats were counted without the measures ROW_WEIGHTS."""
    others: Mapping[str, TargetColumn] = frozendict()
    """The encoders' own targets, and the columns that they aggregate."""

    def label_of(self, column: str | None) -> TargetColumn | None:
        return self.label if column is None else self.others[column]

    def reader(self, source: Source) -> Reader:
        source = source.fitted_as(self.types.spellings, self.types.notation)
        return Reader(source, self.types, self.plan.row_id, self.plan.seed, self.dealt_groups)

    def with_spellings(self, spellings: Mapping[str, Spelling]) -> Layout:
        """A copy with the very same groups, by which a model's levels and names are found."""
        layout = copy.copy(self)
        types = replace(self.types, spellings={**self.types.spellings, **spellings})
        vars(layout).update(types=types, groups=self.groups)
        return layout

    def counts_whole_rows(self, bounds: Bounds) -> bool:
        return self.weights is None or (self.weights.are_frequencies and bounds.whole_weights)

    @cached_property
    def period_column(self) -> str | None:
        """The time by which a period of rows can be taken back, if the plan has just one."""
        columns = list(self.plan.horizons)
        return (
            columns[0] if len(columns) == 1 and all(e.adds_up for e in self.plan.encoders) else None
        )

    def time_column(self, grouping: Grouping) -> str | None:
        return grouping.horizon.column if grouping.horizon else self.period_column

    def refuses_unseen(self, grouping: Grouping) -> bool:
        """If so, a level that counts no rows for now has to stay, or it would become an error."""
        return any(
            grouping in group.groupings and group.encoder.unseen == "error" for group in self.groups
        )

    def has_ledger(self, grouping: Grouping, clocks: Mapping[str, Clock]) -> bool:
        """Whether a table's rows must be kept apart by their time."""
        column, horizon = self.time_column(grouping), grouping.horizon
        ages = horizon is not None and (horizon.ages or AGE in self.measures[grouping])
        return column is not None and (ages or clocks[column].has_recent_rows)

    def schema(self, grouping: Grouping, *, dated: bool = False) -> pa.Schema:
        """Of a table of stats, or with `dated` of its ledger."""
        types = (part.column_type(self.types).arrow_type for part in grouping.parts)
        fields = list(zip(self.aliases(grouping.parts), types, strict=True))
        if dated:
            time = self.types.times[str(self.time_column(grouping))].arrow_type
            fields += [(name, time) for name in grouping.dates]
        measures = self.measures[grouping]
        fields += [(m.name, pa.int64() if m == FIRST else pa.float64()) for m in measures]
        return pa.schema(fields)

    @cached_property
    def groups(self) -> tuple[FeatureGroup, ...]:
        return tuple(
            *self._groups(encoder, keys)
            for encoder in self.plan.encoders
            for keys in encoder.key_groups
        )

    def _groups(self, encoder: Encoder, keys: tuple[Key, ...]) -> Iterator[FeatureGroup]:
        if encoder.takes_words:
            keys = tuple(
                Words.of(key, encoder.separator, encoder.trim, self.types) or key for key in keys
            )
        scheme, of = self.plan.scheme_for(encoder), self.plan.other_column(encoder)
        for view, horizon in enumerate((scheme and scheme.horizons) or [None]):
            groupings = tuple(
                Grouping(key.parts, horizon, of) for key in encoder.groupings(keys[0])
            )
            window = view if scheme and scheme.has_windows else None
            yield _GROUP_TYPES[encoder.family](encoder, keys, groupings, window)

    @cached_property
    def codes(self) -> list[CodeGroup]:
        return [group for group in self.groups if isinstance(group, CodeGroup)]

    @cached_property
    def statistics(self) -> list[StatisticGroup]:
        return [group for group in self.groups if isinstance(group, StatisticGroup)]

    @cached_property
    def numerics(self) -> list[NumericGroup]:
        return [group for group in self.groups if isinstance(group, NumericGroup)]

    @cached_property
    def measures(self) -> dict[Grouping, tuple[Measure, ...]]:
        """Each table of stats, and its columns after the keys."""
        wanted: dict[Grouping, set[Measure]] = {ALL_ROWS: {WEIGHT}}
        if self.period_column:  # to correct the row counts when a period is taken back
            wanted[ALL_ROWS] |= {ROWS, LABELLED_ROWS if self.label else ROWS}
        for group in self.groups:
            encoder = group.encoder
            for grouping in group.groupings:
                own = wanted.setdefault(grouping, {WEIGHT})
                own.update(encoder.kept_measures)
                if encoder.leaves_rows_out and self.has_row_weights(grouping):
                    own.update(ROW_WEIGHTS)
                if encoder.family == "statistic":
                    wanted.setdefault(grouping.overall, set()).update(encoder.overall_measures)
        return {g: stored_measures(own, self.label_of(g.of)) for g, own in wanted.items()}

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
        horizon, types, weights = grouping.horizon, self.types, self.weights
        described = {
            "keys": [part.to_plain(defaults=False) for part in grouping.parts],
            "types": [types.keys[name] for part in grouping.parts for name in part.columns],
            "sums": [measure.name for measure in self.served_measures(grouping)],
            "target": described_target(self.label_of(grouping.of)),
            "weights": weights and [weights.column, weights.unit],
            "time": horizon and [horizon.column, horizon.known_at, types.times[horizon.column]],
            "past": horizon and [horizon.delay, horizon.window, horizon.half_life, horizon.refresh],
        }
        edges = [types.edges[k] for part in grouping.parts for k in part.walk() if k in types.edges]
        return json.dumps(described | ({"edges": edges} if edges else {}))

    @cached_property
    def _aliases(self) -> dict[Part, str]:
        taken: set[str] = set()
        parts = (part for group in self.groups for part in group.parts)
        # No feature has a double underscore in its name, so these cannot clash with one.
        return {
            part: unique(f"{ascii_slug(part.name)}__key", taken) for part in dict.fromkeys(parts)
        }

    def aliases(self, parts: Sequence[Part]) -> list[str]:
        """What these parts are called in fitted tables and inside SQL."""
        return [self._aliases[part] for part in parts]

    def levels(self, parts: Sequence[Part], reader: Reader) -> dict[str, Expr]:
        """A row's value of each part, under those names."""
        given, named = reader.source.given, zip(self.aliases(parts), parts, strict=True)
        return {name: given[name] if name in given else part.value(reader) for name, part in named}

    @cached_property
    def labels(self) -> dict[FeatureGroup, str]:
        """A name for each group's CTEs and lookup tables."""
        taken: set[str] = set()
        return {
            group: unique(f"{ascii_slug(group.name)[:20]}_{group.encoder.tag[:12]}", taken)
            for group in self.groups
        }


def described_target(label: TargetColumn | None) -> list[Any] | None:
    if label is None:
        return None
    return [label.column, label.task, label.kind, label.classes, label.edges, label.shift]
