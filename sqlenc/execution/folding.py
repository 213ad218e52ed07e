"""Folds a linear learner's weights into a code's lookup, so that no query computes its columns."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from sqlenc import sql
from sqlenc.compiler.codes import TERM, code_numbers
from sqlenc.compiler.lookups import Lookup
from sqlenc.execution.level_rows import of_each_level
from sqlenc.learners.base import Array
from sqlenc.learners.linear import Linear
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import CodeGroup


def _terms(fitted: Fitted, group: CodeGroup, lookup: Lookup, weights: Array) -> Array:
    """A row for each level, and a last one for any other."""
    entry = group.encoder.entry(numbers := sql.columns(lookup.unseen))
    items = entry or group.encoder.features(numbers, fitted.levels[group])
    found = np.column_stack(
        [np.asarray(own, float) for own in of_each_level(lookup, items).columns]
    )
    if entry is None:
        return np.asarray(found @ weights)
    places, values = found.T
    is_set = (places >= 0) & (places < len(weights))
    return np.asarray(weights[np.where(is_set, places, 0).astype(int)] * (values * is_set)[:, None])


def numbers_and_terms(fitted: Fitted, group: CodeGroup) -> Lookup:
    lookup, learner, code = code_numbers(fitted, group), fitted.learner, group.encoder
    if not isinstance(learner, Linear) or code.takes_words or code.missing != "level":
        return lookup
    weights = learner.weights_of(fitted.names[group])
    if code.unseen_is_null(fitted.levels[group]) or not weights.any():
        return lookup
    if np.isnan(terms := _terms(fitted, group, lookup, weights)).any():
        return lookup
    table, unseen = lookup.table, dict(lookup.unseen)
    for at, own in enumerate(terms.T):
        table = table.append_column(f"{TERM}{at}", pa.array(own[:-1]))
        unseen[f"{TERM}{at}"] = float(own[-1])
    return replace(lookup, table=table, unseen=unseen)


def terms_alone(numbers: Lookup) -> Lookup | None:
    """As if they were the code's features."""
    unseen = {name: value for name, value in numbers.unseen.items() if name.startswith(TERM)}
    table = numbers.table.select([*numbers.table.column_names[: len(numbers.parts)], *unseen])
    return replace(numbers, table=table, unseen=unseen) if unseen else None
