"""Encodes a frame key by key: the model's query runs on each key's distinct values, and its
results are gathered by code. So there is no join to the rows, and nothing to put back in order."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from sqlenc.backends.dictionaries import gathered
from sqlenc.backends.inputs import Input
from sqlenc.backends.local import side_by_side
from sqlenc.backends.rows import Rows
from sqlenc.compiler.bundles import Members, by_scheme
from sqlenc.execution.coded_training import CodedTraining, suits
from sqlenc.fitting.level_codes import encode_columns, is_worth_coding, with_ranks
from sqlenc.sql.dialects import DUCKDB
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import FeatureGroup
from sqlenc.stats.bounds import Bounds

Columns = dict[str, Any]
"""NumPy or Arrow arrays, by name."""
Run = Callable[[Input, Sequence[FeatureGroup], Bounds | None], pa.Table]
"""Gives some groups' features for some rows, in order. With bounds they are training features."""
_BUNDLES_IN_A_QUERY = 10


def applies(fitted: Fitted, rows: Rows) -> bool:
    """Also for few rows with many keys, since planning one query for all grows faster than they."""
    has_many_keys = len(fitted.names) > 2 * DUCKDB.limits.joins
    is_worth_it = is_worth_coding(rows) or (has_many_keys and rows.is_at_hand and not rows.is_empty)
    return is_worth_it and fitted.width <= DUCKDB.limits.columns


def by_columns(groups: Iterable[FeatureGroup]) -> dict[tuple[str, ...], list[FeatureGroup]]:
    """The groups that read the same input columns."""
    found: dict[tuple[str, ...], list[FeatureGroup]] = {}
    for group in groups:
        names = {name for part in group.parts for name in part.columns}
        found.setdefault(tuple(sorted(names)), []).append(group)
    return found


def _served(run: Run, rows: Input, names: Sequence[str], groups: Sequence[FeatureGroup]) -> Columns:
    codes, distinct = rows.distinct(names)
    return gathered(run(distinct, groups, None), codes)


def _joined(
    run: Run, fitted: Fitted, rows: Input, bounds: Bounds, each: Sequence[Members]
) -> Columns:
    """Training by the usual query, on codes unless a history has levels of its own."""
    groups = [group for members in each for group in members]
    if rows.history is None:
        rows, _ = with_ranks(fitted.layout, rows, dict.fromkeys(p for g in groups for p in g.parts))
    found = run(rows, groups, bounds)
    return dict(zip(found.column_names, found.columns, strict=True))


def _training_jobs(
    run: Run, fitted: Fitted, rows: Input, bounds: Bounds, types: Mapping[str, str]
) -> Iterator[Callable[[], Columns]]:
    for scheme, each in by_scheme(fitted).items():
        chosen = list(filter(suits, each)) if rows.history is None else []
        coded = CodedTraining(fitted, rows, bounds, scheme, chosen)
        if coded.views:
            yield from (functools.partial(coded.features, own, types) for own in coded.bundles)
            each = [members for members in each if not suits(members)]
        for at in range(0, len(each), _BUNDLES_IN_A_QUERY):
            yield functools.partial(
                _joined, run, fitted, rows, bounds, each[at : at + _BUNDLES_IN_A_QUERY]
            )


def features(
    run: Run, fitted: Fitted, rows: Input, bounds: Bounds | None, types: Mapping[str, str]
) -> Columns:
    groups = [group for group, names in fitted.names.items() if names]
    encode_columns(rows, {name for names in by_columns(groups) for name in names})
    served = (g for g in groups if bounds is None or not fitted.plan.scheme_for(g.encoder))
    alike = by_columns(served)
    largest_first = sorted(alike, key=lambda names: -sum(len(rows.coded(n).values) for n in names))
    jobs: list[Callable[[], Columns]] = [
        *(_training_jobs(run, fitted, rows, bounds, types) if bounds else ()),
        *(functools.partial(_served, run, rows, names, alike[names]) for names in largest_first),
    ]
    found = {name: column for own in side_by_side(jobs) for name, column in own.items()}
    return {name: found[name] for name in fitted.feature_names}
