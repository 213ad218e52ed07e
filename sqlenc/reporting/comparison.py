"""What a refit changed."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sqlenc.columns.keys import Key
from sqlenc.columns.names import Numbered
from sqlenc.columns.types import value_text
from sqlenc.encoders.levels import Levels
from sqlenc.encoders.statistic import Array
from sqlenc.errors import brief, listing
from sqlenc.execution.runtime import Runtime
from sqlenc.reporting.levels import level_table, stored_keys
from sqlenc.reporting.summary import first_instant, prior
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import FeatureGroup

MOST_MOVES = 5
# How hard a level is shrunk changes with each refit anyway, and shows in the moves.
_NO_PART_OF_MEANING = {
    "columns",
    "name",
    "scheme",
    "noise",
    "smoothing",
    "m",
    "a",
    "regularization",
}


@dataclass(frozen=True)
class Move:
    """How one `feature` of one `level` went from `old` to `new`.

    >>> move = se.diff(model, model.update(pd.DataFrame({"shop": ["b"]}))).keys[0].moves[0]
    >>> move.level, float(move.old), float(move.new)
    ('b', 1.0, 2.0)
    """

    level: Any
    feature: str
    old: float
    new: float
    rows: float
    """The level's rows in the model whose rows the move is weighed by."""


@dataclass(frozen=True)
class KeyDiff:
    """What changed for one `key`: the levels `gained` and `lost`, and how far features moved.

    >>> se.diff(model, model.plan.fit(rows[:2])).keys[0].lost
    ['b']
    """

    key: str
    gained: Sequence[Any]
    lost: Sequence[Any]
    moves: Sequence[Move]
    """The largest, by size times rows. A size is in standard deviations of the old feature."""
    mean_move: float
    """That size, averaged over the rows, for the feature that moved most.

    It is the larger of two means: over the new rows of the levels that both models have, and over
    all old rows, for which a lost level has moved to the unseen value.
    """

    def lines(self) -> Iterator[str]:
        yield (
            f"{brief(self.key)}: {len(self.gained):,} levels gained, {len(self.lost):,} lost, "
            f"mean move {self.mean_move:.3g} standard deviations"
        )
        yield from (
            f"  {word}: {listing(levels, 5)}"
            for word, levels in (("gained", self.gained), ("lost", self.lost))
            if levels
        )
        yield from (
            f"  {brief(m.level)} ({m.rows:,.0f} rows): {m.feature} {m.old:.5g} -> {m.new:.5g}"
            for m in self.moves
        )


@dataclass(frozen=True)
class Diff:
    """What `diff` found. Print it, or read its fields; each pair holds the old and the new value.

    >>> se.diff(model, model.plan.fit(rows[:2])).rows
    (3, 2)
    """

    is_same: bool
    rows: tuple[int, int]
    priors: tuple[float | None, float | None]
    added_columns: Sequence[str]
    removed_columns: Sequence[str]
    is_reordered: bool
    recoded: Sequence[str]
    """Encoders whose columns kept their names but now mean something else."""
    plan_changes: Sequence[str]
    keys: Sequence[KeyDiff]
    as_of: tuple[Any, Any]
    learners: tuple[str | None, str | None] = (None, None)
    learner_changed: bool = False

    @property
    def columns_changed(self) -> bool:
        """Whether a learner trained on the old features would misread the new ones."""
        return bool(self.added_columns or self.removed_columns or self.is_reordered or self.recoded)

    def _lines(self) -> Iterator[str]:
        yield f"Rows: {self.rows[0]:,} -> {self.rows[1]:,}"
        if self.as_of[0] != self.as_of[1]:
            yield f"As of: {self.as_of[0]} -> {self.as_of[1]}"
        if self.learner_changed:
            yield "Learner changed: " + " -> ".join(own or "none" for own in self.learners)
        old, new = self.priors
        if old is not None and new is not None:
            yield f"Prior: {old:.5g} -> {new:.5g} ({new - old:+.3g})"
        changes = {
            "Plan changed": self.plan_changes,
            "Columns added": self.added_columns,
            "Columns removed": self.removed_columns,
            "Meaning changed": self.recoded,
        }
        yield from (f"{title}: {listing(items)}" for title, items in changes.items() if items)
        yield from ["Columns reordered"] * self.is_reordered
        yield from ["Columns unchanged"] * (not self.columns_changed)
        for key in self.keys:
            yield from key.lines()

    def __str__(self) -> str:
        return "The models are the same." if self.is_same else "\n".join(self._lines())

    __repr__ = __str__


def _text(level: Any) -> Any:
    """A level as text, so that 1 in one model is '1' in another."""
    if isinstance(level, tuple):
        return tuple(map(_text, level))
    return None if level is None else value_text(level)


def _sizes(was: Array, now: Array, rows: Array) -> Array:
    """Each move in standard deviations. To or from NULL is one, or infinite for all rows."""
    known = ~np.isnan(was) & (rows > 0)
    spread = np.sqrt(np.cov(was[known], aweights=rows[known], ddof=0)) if known.any() else 0
    is_null = np.isnan(was) != np.isnan(now)
    moved = np.nan_to_num(np.abs(now - was)) / (spread if spread > 1e-12 else 1)
    return np.where(is_null, np.inf if is_null[rows > 0].all() else 1, moved)


def _moves(
    levels: Sequence[Any], rows: Array, features: Mapping[str, tuple[Array, Array]]
) -> tuple[float, list[Move]]:
    """The mean move of the feature that moved most, and the largest moves of all."""
    means, ranked = [0.0], []
    for name, (was, now) in features.items() if rows.any() else ():
        size = np.where(rows > 0, _sizes(was, now, rows), 0) * rows
        means.append(float(size.sum() / rows.sum()))
        for at in np.lexsort((-rows, -size))[:MOST_MOVES]:
            move = Move(levels[at], name, float(was[at]), float(now[at]), float(rows[at]))
            ranked += [(size[at], move)] if size[at] else []
    return max(means), [move for _, move in sorted(ranked, key=lambda p: -p[0])[:MOST_MOVES]]


def _key_diff(old: Runtime, new: Runtime, key: Key) -> KeyDiff:
    before, after = (level_table(runtime, key) for runtime in (old, new))
    old_levels, new_levels = before.levels, after.levels
    old_texts = list(map(_text, old_levels))
    new_places = {_text(level): at for at, level in enumerate(new_levels)}
    places = np.array([new_places.get(text, -1) for text in old_texts], int)

    def in_new(values: pa.ChunkedArray, if_lost: float | None) -> Array:
        both = np.append(
            np.asarray(values.cast(pa.float64())), np.nan if if_lost is None else if_lost
        )
        return np.asarray(both[places])

    statistics = (
        names for group, names in new.fitted.names.items() if group in new.fitted.constants
    )
    features = {
        name: (
            np.asarray(before.features[name].cast(pa.float64())),
            in_new(after.features[name], after.unseen[name]),
        )
        for name in itertools.chain(*statistics)
        if name in before.unseen and name in after.unseen
    }
    weighings = in_new(after.sums["rows"], 0), before.sums["rows"].to_numpy()
    mean, moves = max(
        (_moves(old_levels, rows, features) for rows in weighings), key=lambda m: m[0]
    )
    known = set(old_texts)
    gained = [new_levels[at] for text, at in new_places.items() if text not in known]
    lost = [level for level, at in zip(old_levels, places, strict=True) if at < 0]
    return KeyDiff(key.name, gained, lost, moves, mean)


def _meaning(fitted: Fitted, group: FeatureGroup) -> list[Any]:
    """All that a learner takes for granted about a group's features, apart from their levels."""
    encoder, plan, label = group.encoder, fitted.plan, fitted.layout.label_of(group.of)
    options = {name: v for name, v in encoder.options().items() if name not in _NO_PART_OF_MEANING}
    meaning: list[Any] = [encoder.tag, group.keys, options]
    if encoder.family != "statistic":  # which follows its ranges, and shows that in its moves
        meaning += [
            fitted.layout.types.edges.get(inner) for key in group.keys for inner in key.walk()
        ]
    if encoder.family == "statistic":
        meaning += [group.groupings[0].horizon, plan.weight, plan.weight_kind]
    if encoder.uses_target and label:
        classes = () if label.task == "multiclass" else list(map(_text, label.classes))
        meaning += [label.column, label.task, classes, label.edges]
    return meaning


def _suffixes(fitted: Fitted, group: FeatureGroup) -> Mapping[str, Any]:
    """What each of a group's names stands for. Numbered features go by their first."""
    names, suffixes = fitted.names[group], group.suffixes(fitted.layout, fitted.levels)
    if isinstance(suffixes, Numbered):
        return dict.fromkeys(itertools.islice(names, 1), suffixes)
    return {name: (s.text, s.identity.strip("'")) for name, s in zip(names, suffixes, strict=True)}


def _is_renumbered(old: Levels | None, new: Levels | None) -> bool:
    before, after = (
        {_text(k): i for k, i in own.indexes.items()} if own else {} for own in (old, new)
    )
    return any(after.get(level) != index for level, index in before.items())


def _recoded(old: Fitted, new: Fitted) -> Iterator[str]:
    earlier = {name: (b, s) for b in old.names for name, s in _suffixes(old, b).items()}
    for group, names in new.names.items():
        shared = {name: s for name, s in _suffixes(new, group).items() if name in earlier}
        twins = {earlier[name][0] for name in shared}
        if any(earlier[name][1] != suffix for name, suffix in shared.items()) or any(
            _meaning(old, twin) != _meaning(new, group)
            # A code that gains or loses columns is reported for that.
            or (
                old.names[twin] == names
                and _is_renumbered(old.levels.get(twin), new.levels.get(group))
            )
            for twin in twins
        ):
            yield str(group)


def _described(fitted: Fitted) -> str | None:
    learner = fitted.learner
    return None if learner is None else f"{learner.name} of {learner.size}"


def compare(old: Runtime, new: Runtime) -> Diff:
    before, after = old.fitted, new.fitted
    old_names, new_names = (dict.fromkeys(each.feature_names) for each in (before, after))
    digests = [own.learner_digest for own in (before, after)]
    is_refitted = all(digests) and digests[0] != digests[1]
    old_keys = set(stored_keys(before))
    keys = [key for key in stored_keys(after) if key in old_keys]
    return Diff(
        is_same=before.fingerprint == after.fingerprint,
        rows=(before.row_summary.bounds.rows, after.row_summary.bounds.rows),
        priors=(prior(before), prior(after)),
        added_columns=[name for name in new_names if name not in old_names],
        removed_columns=[name for name in old_names if name not in new_names],
        is_reordered=[n for n in old_names if n in new_names]
        != [n for n in new_names if n in old_names],
        # A learner that has been fitted anew reads its own features rightly.
        recoded=[] if is_refitted else list(_recoded(before, after)),
        plan_changes=[
            name
            for name, value in after.plan.options().items()
            if value != getattr(before.plan, name)
        ],
        keys=[_key_diff(old, new, key) for key in keys],
        as_of=(first_instant(before), first_instant(after)),
        learners=(_described(before), _described(after)),
        learner_changed=digests[0] != digests[1],
    )
