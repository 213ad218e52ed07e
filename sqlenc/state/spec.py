"""What a plan says, checked; `Plan` adds the means to fit it."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

from sqlenc.columns.keys import MAX_KEYS, Bins, Input, Key
from sqlenc.columns.target import Task
from sqlenc.columns.types import ColumnType
from sqlenc.encoders import ENCODER, Encoder
from sqlenc.encoders.statistic import TASK
from sqlenc.errors import Faults, brief
from sqlenc.options import (
    COLUMN,
    FLAG,
    LEVEL,
    REQUIRED,
    Configured,
    Rule,
    integer,
    is_list,
    list_of,
    number,
    one_of,
    option,
    pairs_of,
)
from sqlenc.schemes import SCHEME, Scheme
from sqlenc.schemes.folds import KFold
from sqlenc.stats.horizon import Horizon

MAX_CLASSES = 200
_COLUMNS = list_of(COLUMN, least=0) | Rule("just one", lambda name: (COLUMN.convert(name),))


def _encoders(value: Any) -> tuple[Encoder, ...]:
    items = list(value) if is_list(value) else [value]
    if not 0 < len(items) <= MAX_KEYS:
        raise ValueError(value)
    faults, encoders = Faults(), []
    for place, item in enumerate(items, 1):
        with faults.gather(f"encoder {place}: "):
            encoder = ENCODER.apply("it", item)
            if encoder.scheme is not None:
                encoder = encoder.replace(scheme=SCHEME.apply("scheme", encoder.scheme))
            encoders.append(encoder)
    faults.check()
    return tuple(encoders)


class Spec(Configured):
    positional = ("encoders",)

    encoders: tuple[Encoder, ...] = option(
        REQUIRED, Rule(f"a list of 1 to {MAX_KEYS:,} encoders", _encoders)
    )
    target: str | None = option(None, COLUMN)
    row_id: str | None = option(None, COLUMN)
    weight: str | None = option(None, COLUMN)
    weight_kind: str = option("sampling", one_of("sampling", "frequency"))
    task: Task | None = option(None, TASK)
    positive: Any = option(None, LEVEL)
    target_bins: int | tuple[float, ...] | None = option(
        None, integer(2, MAX_CLASSES) | list_of(number())
    )
    drop_class: bool = option(False, FLAG)
    types: tuple[tuple[str, str], ...] | None = option(
        None, pairs_of(COLUMN, one_of("text", "integer", "number", "boolean", "date"))
    )
    drop: tuple[str, ...] = option((), _COLUMNS)
    scheme: Scheme = option(KFold(), SCHEME)
    seed: int = option(0, integer(0, 2**63 - 1))

    @cached_property
    def uses_target(self) -> bool:
        """Whether something reads the plan's own target."""
        own = (e.uses_target and self.other_column(e) is None for e in self.encoders)
        return self.target is not None and (any(own) or any(key.uses_target for key in self.bins))

    def other_column(self, encoder: Encoder) -> str | None:
        """The target or amount that an encoder adds up, unless that is the plan's target."""
        name = encoder.target or encoder.of
        return None if name == self.target else name

    @cached_property
    def others(self) -> dict[str, list[Encoder]]:
        """The encoders of each such column."""
        found: dict[str, list[Encoder]] = {}
        for encoder in self.encoders:
            if name := self.other_column(encoder):
                found.setdefault(name, []).append(encoder)
        return found

    @property
    def _all_keys(self) -> Iterator[tuple[Encoder, Key]]:
        return ((e, inner) for e in self.encoders for key in e.keys for inner in key.walk())

    @cached_property
    def bins(self) -> list[Bins]:
        """Those whose edges have to be fitted."""
        keys = (key for _, key in self._all_keys if isinstance(key, Bins) and key.edges is None)
        return list(dict.fromkeys(keys))

    @cached_property
    def inputs(self) -> dict[str, ColumnType | None]:
        """Each column that features come from, and its type if none of its values is a level."""
        found: dict[str, ColumnType | None] = {}
        for name, kind in (*encoder.inputs for encoder in self.encoders):
            found[name] = kind and found.get(name, kind)
        return found

    @property
    def key_columns(self) -> list[str]:
        return list(self.inputs)

    @property
    def hashed_columns(self) -> list[str]:
        """Those whose text is needed."""
        keys = (key for encoder, key in self._all_keys if encoder.hashes or key.needs_text)
        inputs: Iterable[Input] = (*key.inputs for key in keys)
        return list(dict.fromkeys(name for name, kind in inputs if kind is None))

    @property
    def schemes(self) -> list[Scheme]:
        """Those that some encoder trains under."""
        return list(dict.fromkeys(filter(None, map(self.scheme_for, self.encoders))))

    @property
    def identity_columns(self) -> list[str]:
        groups = (name for scheme in self.schemes for name in scheme.identities)
        return list(dict.fromkeys(filter(None, (self.row_id, *groups))))

    @property
    def fold_columns(self) -> list[str]:
        return list(dict.fromkeys(name for scheme in self.schemes for name in scheme.fold_columns))

    @property
    def time_columns(self) -> list[str]:
        return list(dict.fromkeys(name for scheme in self.schemes for name in scheme.times))

    @property
    def group_columns(self) -> list[str]:
        return list(dict.fromkeys(name for scheme in self.schemes for name in scheme.group_columns))

    @property
    def horizons(self) -> dict[str, list[Horizon]]:
        """Those of the PointInTime schemes, by their time column."""
        found: dict[str, list[Horizon]] = {}
        for horizon in (*scheme.horizons for scheme in self.schemes):
            found.setdefault(horizon.column, []).append(horizon)
        return found

    @property
    def outcome_columns(self) -> list[str]:
        """Those that only rows to count have, and rows to encode need not."""
        target = self.target if self.uses_target else None
        known = (scheme.horizon.known_at for scheme in self.schemes if scheme.horizon)
        return list(filter(None, (target, *self.others, self.weight, *known)))

    @property
    def training_columns(self) -> list[str]:
        """All that fitting reads."""
        roles = (*self.identity_columns, *self.time_columns, *self.outcome_columns)
        return list(dict.fromkeys((*self.key_columns, *roles)))

    @property
    def summarised_columns(self) -> list[str]:
        """Those whose every value the row summary checks, unless they are keys too."""
        roles = (self.target, *self.others, self.weight, self.row_id)
        roles += (*self.time_columns, *self.fold_columns)
        return [name for name in roles if name is not None and name not in self.inputs]

    @property
    def needs_row_identity(self) -> bool:
        """Whether some fold, order or noise follows from which row a row is."""
        noisy = (self.noise_for(encoder) != 0 for encoder in self.encoders)
        return any(noisy) or any(not (scheme.identities or scheme.times) for scheme in self.schemes)

    @property
    def trains_in_sql(self) -> bool:
        """Not if rows go by their position, which a table's do not have."""
        return self.row_id is not None or not self.needs_row_identity

    def without_dropped(self, columns: Iterable[str]) -> list[str]:
        dropped = {name.strip().casefold() for name in self.drop}
        return [name for name in columns if name.strip().casefold() not in dropped]

    def scheme_for(self, encoder: Encoder) -> Scheme | None:
        """The scheme that an encoder trains under; None where training is the same as serving."""
        if encoder.family != "statistic":
            return None
        scheme: Scheme | None = encoder.scheme
        if scheme is None and not encoder.uses_target and self.scheme.hides_future:
            scheme = self.scheme
        if scheme is not None or not encoder.uses_target:
            return scheme.without_targets() if scheme and encoder.reads_amounts else scheme
        # A preset must not undo a plan that keeps groups apart or hides the future.
        if encoder.preset_scheme and not (self.scheme.identities or self.scheme.times):
            preset = SCHEME.convert(encoder.preset_scheme)
            return self.scheme if type(preset) is type(self.scheme) else preset
        return self.scheme

    def noise_for(self, encoder: Encoder) -> float | None:
        """The scale of the noise: 0 for none, and None for one that grows with the level."""
        scheme = self.scheme_for(encoder)
        if scheme is None or not encoder.uses_target:
            return 0
        noise = scheme.noise if encoder.noise is None else encoder.noise
        return None if noise is None and scheme.noisy_by_default else noise or 0

    def faults(self) -> Iterator[str]:
        if sum(len(encoder.columns) for encoder in self.encoders) > MAX_KEYS:
            yield f"a plan encodes at most {MAX_KEYS:,} keys. Split it into several."
        yield from self._target_faults()
        for encoder in self.encoders:
            if scheme := self.scheme_for(encoder):
                yield from self._scheme_faults(encoder, scheme)
            faults = encoder.horizon_faults(scheme.horizon if scheme else None)
            yield from (f"{type(encoder).__name__}: {fault}" for fault in faults)

    def _target_faults(self) -> Iterator[str]:
        supervised = [encoder for encoder in self.encoders if encoder.uses_target]
        for encoder in [e for e in supervised if not (e.target or self.target)][:1]:
            yield f"{type(encoder).__name__} needs a target. Name its column with target=."
        roles = (*self.inputs, *self.identity_columns, *self.time_columns, self.weight)
        for name in filter(None, dict.fromkeys([self.target, *(e.target for e in supervised)])):
            if name in roles:
                yield (
                    f"the target {brief(name)} is also a key, id, group, time or weight, "
                    "which would give it away. Use another column there."
                )
            if any(encoder.of == name for encoder in self.encoders):
                yield (
                    f"of={brief(name)} is a target, which an Aggregate would give away. Use Target "
                    "or TargetStats, which keep each row from its own."
                )
            readings = {(e.task, e.positive) for e in supervised if e.target == name} - {
                (None, None)
            }
            if len(readings) > (name != self.target):
                yield f"the target {brief(name)} has task= or positive= twice. Give them once."
        bins = self.target_bins
        edges = bins if isinstance(bins, tuple) else ()
        if len(edges) >= MAX_CLASSES or any(low >= high for low, high in pairwise(edges)):
            yield f"target_bins must be fewer than {MAX_CLASSES} edges, in rising order."
        if bins is not None and (self.task == "regression" or self.positive is not None):
            yield "target_bins makes classes, so leave out task='regression' and positive=."
        if self.positive is not None and self.task not in (None, "binary"):
            yield f"positive= is for a binary target, but task={self.task!r}. Leave one out."

    def _scheme_faults(self, encoder: Encoder, scheme: Scheme) -> Iterator[str]:
        name, under = type(encoder).__name__, type(scheme).__name__
        if encoder.reads_amounts and not scheme.hides_future:
            yield f"{name} follows PointInTime and no other scheme. Leave out scheme={under}()."
        if encoder.has_order_statistics and not scheme.serves_order_statistics:
            yield (
                f"{name} needs medians, modes or quantiles, which do not add up, so {under} "
                "cannot serve it. Give it scheme=KFold() or Holdout(...), or use Target."
            )
        elif encoder.has_order_statistics and self.noise_for(encoder) != 0:
            yield f"{name} has no sum to add noise to. Give it noise=0."
        if encoder.pools and scheme.hides_future:
            yield (
                f"{name} would choose the levels to pool from later rows, which {under} forbids. "
                "Leave out min_count= and max_levels=; smoothing protects rare levels."
            )
