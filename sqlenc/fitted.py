"""What a fit leaves behind: the state that the compiler reads and storage saves."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlenc.encoders import Encoder
from sqlenc.encoders.codes import Code
from sqlenc.encoders.hashing import Hashing
from sqlenc.encoders.statistic import Constants, Output, Statistic
from sqlenc.errors import UnsupportedError
from sqlenc.keys import Key, Part, Words
from sqlenc.label import Extent, Label, Weights
from sqlenc.levels import Levels
from sqlenc.names import Names, Numbered, Suffix, ascii_slug, unique
from sqlenc.source import Kinds, Reader, Source
from sqlenc.spec import Spec
from sqlenc.stats import FIRST, WEIGHT, Horizon, Measure, stored_measures


@dataclass(frozen=True)
class Grouping:
    """Names one table of stats. Without parts, its single row covers all rows."""

    parts: tuple[Part, ...]
    horizon: Horizon | None = None

    @property
    def overall(self) -> Grouping:
        return Grouping((), self.horizon)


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

    def reader(self, source: Source) -> Reader:
        return Reader(source, self.kinds, self.plan.row_id, self.plan.seed)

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
        for block in self.blocks:
            encoder = block.encoder
            for grouping in block.groupings:
                own = wanted.setdefault(grouping, {WEIGHT})
                if isinstance(encoder, Statistic):
                    own.update(encoder.kept_measures)
                    wanted.setdefault(grouping.overall, set()).update(encoder.kept_measures)
                elif isinstance(encoder, Code) and encoder.order == "first_seen":
                    own.add(FIRST)
        return {grouping: stored_measures(own, self.label) for grouping, own in wanted.items()}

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


@dataclass(frozen=True, eq=False)
class Fitted:
    layout: Layout
    columns: tuple[str, ...]
    """Of the input at fitting."""
    census: Census
    stored: Mapping[Grouping, pa.Table]
    """Sorted by key. Under a horizon a level has a row for each `moment` still needed."""
    stats: Mapping[Grouping, pa.Table]
    """One row for each level, as of the latest time."""
    levels: Mapping[Block, Levels]
    constants: Mapping[Block, Sequence[Constants]]
    """One set for each of the label's outcomes."""
    names: Mapping[Block, Names]
    merged: tuple[str, ...] = ()
    """The batches counted, where there is more than one."""
    resident: Mapping[Grouping, Resident] = field(default_factory=dict)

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

    def total(self, grouping: Grouping, measure: Measure) -> float | None:
        value: float | None = self.stats[grouping.overall][measure.name][0].as_py()
        return value

    @cached_property
    def batches(self) -> tuple[str, ...]:
        return self.merged or (batch_digest(self.census, self.stored),)

    @cached_property
    def fingerprint(self) -> str:
        """Differs between models that could give different features."""
        layout = self.layout
        described = [
            *(self.plan.to_plain(), asdict(layout.kinds), layout.label and asdict(layout.label)),
            [
                asdict(names) if isinstance(names, Numbered) else names
                for names in self.names.values()
            ],
            *(
                list(self.constants.values()),
                [resident.table for resident in self.resident.values()],
            ),
        ]
        digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode())
        for table in (*self.stored.values(), *(levels.table for levels in self.levels.values())):
            digest.update(_table_digest(table, np.float64))
        return digest.hexdigest()[:12]


def batch_digest(census: Census, stored: Mapping[Grouping, pa.Table]) -> str:
    """The same for the same rows, in any order, even where an engine rounds its sums otherwise."""
    figures = [census.extent.rows, census.ids, *((s.first, s.last) for s in census.spans.values())]
    digest = hashlib.sha256(json.dumps(figures).encode())
    for table in stored.values():
        digest.update(_table_digest(table, np.float32))
    return digest.hexdigest()[:16]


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
