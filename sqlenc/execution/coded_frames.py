"""Encodes a frame key by key. Features are worked out for each key's distinct values, and then
gathered by code. So there is no join to the rows, and nothing to put back in order."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from sqlenc.backends.gather import as_columns, gathered
from sqlenc.backends.inputs import Input
from sqlenc.backends.memory import named_columns
from sqlenc.backends.threads import side_by_side
from sqlenc.compiler.bundles import by_scheme
from sqlenc.execution.coded_training import CodedTraining, suits
from sqlenc.execution.gathering import Gatherer, can_gather
from sqlenc.execution.runtime import Runtime
from sqlenc.fitting.level_codes import are_levels, encode_columns, encode_parts, with_ranks
from sqlenc.learners.base import Learner
from sqlenc.learners.trees import Trees
from sqlenc.sql.dialects import DUCKDB
from sqlenc.state.layout import FeatureGroup
from sqlenc.stats.bounds import Bounds

Columns = dict[str, Any]
"""NumPy or Arrow arrays, by name."""
Job = Callable[[], Columns]
Run = Callable[..., pa.Table]
"""Gives some groups' features for some rows, in order, by the model's query."""

_GROUPS_IN_A_QUERY = 10  # planning takes longer for each one more
_FEW_ROWS, _MOST_CELLS, _ROWS_IN_CACHE = 50_000, 20_000_000, 250


def by_columns(groups: Iterable[FeatureGroup]) -> dict[tuple[str, ...], list[FeatureGroup]]:
    """The groups that read the same input columns."""
    found: dict[tuple[str, ...], list[FeatureGroup]] = {}
    for group in groups:
        found.setdefault(tuple(sorted(group.columns)), []).append(group)
    return found


def _some_at_a_time(items: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (items[at : at + _GROUPS_IN_A_QUERY] for at in range(0, len(items), _GROUPS_IN_A_QUERY))


def _predicted(learner: Learner, features: Columns, count: int) -> Columns:
    inputs = np.zeros((count, len(learner.inputs)))
    for at in learner.used:
        inputs[:, at] = features[learner.inputs[at]]
    parts = np.array_split(inputs, 1 + count // _ROWS_IN_CACHE)
    found = np.vstack(side_by_side([functools.partial(learner.predict, own) for own in parts]))
    return {
        name: pa.array(own, from_pandas=True)
        for name, own in zip(learner.outputs, found.T, strict=True)
    }


class CodedFrames:
    def __init__(self, runtime: Runtime, run: Run, gatherers: dict[FeatureGroup, Gatherer]) -> None:
        """It adds to the `gatherers`, which later calls can use again."""
        self._runtime, self._fitted, self._run = runtime, runtime.fitted, run
        self._gatherers = gatherers

    def suits(self, rows: Input) -> bool:
        """DuckDB walks trees ten times as fast as NumPy does, but is slow to plan their query."""
        learner, width = self._fitted.learner, sum(map(len, self._fitted.names_read.values()))
        if learner is None:
            return width <= DUCKDB.limits.columns
        is_small = rows.count() * len(learner.inputs) <= _MOST_CELLS and rows.count() <= _FEW_ROWS
        return isinstance(learner, Trees) and is_small and width <= DUCKDB.limits.columns

    def features(self, rows: Input, bounds: Bounds | None, types: Mapping[str, str]) -> Columns:
        """With `bounds`, they are training features."""
        fitted, count = self._fitted, rows.count()
        groups = [group for group, names in fitted.names_read.items() if names]
        served = [g for g in groups if bounds is None or not fitted.plan.scheme_for(g.encoder)]
        finished = [group for group in served if can_gather(fitted, group, count)]
        queried = [group for group in served if not can_gather(fitted, group, count)]
        trained = [group for group in groups if bounds and fitted.plan.scheme_for(group.encoder)]
        # A column with one group of its own is looked up as it is, which is quicker still.
        alone = {own[0] for names, own in by_columns(groups).items() if len(names) == len(own) == 1}
        coded = by_columns(set(groups) - alone.intersection(finished))
        encode_columns(rows, {*names for names in coded if are_levels(fitted.layout, rows, names)})
        parts = (part for group in (*finished, *trained) for part in group.groupings[0].parts)
        encode_parts(fitted.layout, rows, parts)
        queries = [
            *(self._training_jobs(rows, bounds, types) if bounds else ()),
            *self._query_jobs(rows, queried, types),
        ]
        gathering = self._gathering_jobs(rows, finished, types)
        each = [*side_by_side(queries, rows=count), *side_by_side(gathering, rows=count)]
        found = {name: column for own in each for name, column in own.items()}
        if fitted.learner is not None:
            return _predicted(fitted.learner, found, count)
        return {name: found[name] for name in fitted.feature_names}

    def _gathering_jobs(
        self, rows: Input, groups: Sequence[FeatureGroup], types: Mapping[str, str]
    ) -> list[Job]:
        lookups = self._runtime.each_features(groups)

        def gather(group: FeatureGroup) -> Columns:
            if group not in self._gatherers:
                names = list(self._fitted.names[group])
                self._gatherers[group] = Gatherer(self._fitted.layout, lookups[group], names)
            return self._gatherers[group].features(rows, types)

        largest_first = sorted(groups, key=lambda group: -len(lookups[group].table))
        return [functools.partial(gather, group) for group in largest_first]

    def _query_jobs(
        self, rows: Input, groups: Sequence[FeatureGroup], types: Mapping[str, str]
    ) -> list[Job]:
        def on_rows(own: Sequence[FeatureGroup]) -> Columns:
            return named_columns(self._run(rows, own, types=types, is_row_by_row=not rows.is_large))

        def on_values(names: Sequence[str], own: Sequence[FeatureGroup]) -> Columns:
            codes, distinct = rows.distinct(names)
            table = self._run(distinct, own, types=types, is_row_by_row=True)
            return gathered(as_columns(table), codes)

        if not rows.is_large:
            return [functools.partial(on_rows, some) for some in _some_at_a_time(groups)]
        alike, layout = by_columns(groups), self._fitted.layout
        coded = [names for names in alike if are_levels(layout, rows, names)]
        coded.sort(key=lambda names: -sum(map(rows.variety, names)))
        others = [*own for names, own in alike.items() if not are_levels(layout, rows, names)]
        return [
            *(functools.partial(on_rows, some) for some in _some_at_a_time(others)),
            *(functools.partial(on_values, names, alike[names]) for names in coded),
        ]

    def _training_jobs(
        self, rows: Input, bounds: Bounds, types: Mapping[str, str]
    ) -> Iterator[Job]:
        def joined(groups: Sequence[FeatureGroup]) -> Columns:
            """By the usual query, on codes unless a history has levels of its own."""
            parts, own = dict.fromkeys(part for group in groups for part in group.parts), rows
            tells_null = any(group.encoder.missing != "level" for group in groups)
            if rows.history is None and rows.is_large and not tells_null:
                own, _ = with_ranks(self._fitted.layout, rows, parts)
            return named_columns(self._run(own, groups, bounds, types))

        for (scheme, _), each in by_scheme(self._fitted).items():
            is_coded = functools.partial(suits, self._fitted.layout, rows)
            chosen = list(filter(is_coded, each)) if rows.history is None else []
            coded = CodedTraining(self._fitted, rows, bounds, scheme, chosen)
            if coded.is_possible:
                yield from (
                    functools.partial(coded.features, own, types) for own in coded.batches()
                )
                each = [members for members in each if not is_coded(members)]
            for some in _some_at_a_time(each):
                yield functools.partial(joined, [*members for members in some])
