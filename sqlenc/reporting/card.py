"""A scorecard's points for each level."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from sqlenc.columns.keys import Key
from sqlenc.columns.names import Suffix, choose_names
from sqlenc.columns.types import value_text
from sqlenc.errors import PlanError, UnsupportedError
from sqlenc.execution.runtime import Runtime
from sqlenc.learners.conversion import named
from sqlenc.learners.linear import MOST_REASONS, Card, Linear
from sqlenc.reporting.levels import MOST_TABLE_COLUMNS, level_table
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import CodeGroup, StatisticGroup

OTHER = "any other"


def _keys(fitted: Fitted) -> dict[str, Key]:
    """That of each feature whose group the learner reads."""
    for group, names in fitted.names_read.items():
        is_code = isinstance(group, CodeGroup) and not group.encoder.takes_words
        has_table = is_code or (isinstance(group, StatisticGroup) and group.has_one_table)
        if not (has_table and group.stores_levels and len(names) <= MOST_TABLE_COLUMNS):
            raise UnsupportedError(
                f"A card lists the points of each level, and {group} has no such list. Use a "
                "code or a statistic without a parent, and Bins for a number."
            )
    return {name: group.key for group, names in fitted.names_read.items() for name in names}


def new_card(fitted: Fitted, pdo: float, base: float, odds: float) -> Card:
    """From the model's logistic regression. Its `best` is yet to be found."""
    learner = fitted.learner
    if not (isinstance(learner, Linear) and learner.link == "logistic" and learner.used):
        raise PlanError(
            "A scorecard needs a logistic regression of two classes, with some weight that is "
            f"not 0. This model has {f'a {learner.name}' if learner else 'no learner'}."
        )
    key_of = _keys(fitted)
    keys, inputs = list(dict.fromkeys(key_of.values())), tuple(key_of)
    requests = [replace(named(k.name, [Suffix("points")]), identity=repr(k)) for k in keys]
    reasons = (f"reason_{at}" for at in range(1, 1 + min(MOST_REASONS, len(keys))))
    return Card(
        name=learner.name,
        inputs=inputs,
        link=learner.link,
        intercepts=learner.intercepts,
        classes=learner.classes,
        outputs=(
            "score",
            "probability",
            *(*own for own in choose_names(requests, (), ())),
            *reasons,
        ),
        weights=learner.weights_of(inputs),
        pdo=pdo,
        base=base,
        odds=odds,
        keys=tuple(key.name for key in keys),
        owners=tuple(keys.index(key_of[name]) for name in inputs),
        best=(),
    )


def _text(level: object) -> str:
    if isinstance(level, tuple):
        return ", ".join(map(_text, level))
    return "NULL" if level is None else value_text(level)


def _tables(runtime: Runtime, card: Card) -> Iterator[pa.Table]:
    fitted = runtime.fitted
    key_of = _keys(fitted)
    for at, key in enumerate(dict.fromkeys(key_of.values())):
        table = level_table(runtime, key)
        rows = np.zeros((len(table.keys) + 1, len(card.inputs)))
        for place, name in enumerate(card.inputs):
            if key_of[name] == key:
                rows[:, place] = np.array(
                    [*table.features[name].to_pylist(), table.unseen[name]], float
                )
        columns = {
            "reason": np.full(len(rows), at + 1),
            "key": [key.name] * len(rows),
            "level": [*map(_text, table.levels), OTHER],
            "rows": np.append(table.sums["rows"], 0),
            "points": card.points(rows)[:, at],
        }
        takes_others = all(g.encoder.unseen != "error" for g in fitted.names_read if g.key == key)
        yield pa.table(columns).slice(0, len(table.keys) + takes_others)


def card_table(runtime: Runtime, card: Card) -> pa.Table:
    return pa.concat_tables(_tables(runtime, card))


def with_best_points(fitted: Fitted) -> Fitted:
    """They are what reasons are measured from, and move when the features do."""
    if not isinstance(card := fitted.learner, Card):
        return fitted
    best = (float(np.nanmax(own["points"])) for own in _tables(Runtime(fitted), card))
    return replace(fitted, learner=replace(card, best=tuple(best)))
