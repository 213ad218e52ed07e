"""A learner's outputs, on top of the features that it reads."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from sqlglot import exp

from sqlenc import sql
from sqlenc.compiler import codes
from sqlenc.compiler.context import Context, Encoded
from sqlenc.compiler.groups import naming, wide
from sqlenc.compiler.joining import Joined, joined
from sqlenc.compiler.row_steps import RowSteps
from sqlenc.compiler.tree_inputs import TreeInputs
from sqlenc.compiler.tree_text import TreeText
from sqlenc.errors import UnsupportedError
from sqlenc.learners.base import Learner, Link
from sqlenc.learners.linear import REASON_STEP, Card, Linear
from sqlenc.learners.trees import Trees
from sqlenc.sql import Expr
from sqlenc.sql.dialects.tidy import is_never_null
from sqlenc.state.layout import FeatureGroup

_FEW_CLASSES, _FEW_KEYS = 5, 20


def _named_margins(steps: RowSteps, comment: str, margins: Sequence[Expr]) -> list[Expr]:
    if len(margins) > _FEW_CLASSES:
        steps.forbid_copies("classes")
    return steps.listed("margin", comment, margins)


def _linked(steps: RowSteps, link: Link, margins: Sequence[Expr]) -> list[Expr]:
    """PostgreSQL raises where EXP overflows or underflows, so its argument has bounds."""
    if link == "softmax" and len(margins) > _FEW_CLASSES:
        (top,) = steps.listed("top", "The largest", [-sql.least(*(-own for own in margins))])
        odds: list[Expr] = [exp.Exp(this=sql.greatest(own - top, -100)) for own in margins]
        odds = steps.listed("odds", "Each class's odds against the likeliest", odds)
        (total,) = steps.listed("total", "Their sum", [sql.added(odds)])
        return [sql.divide(own, total) for own in odds]
    if link == "softmax":  # which takes no more steps, but grows with the square of the classes
        return [
            sql.divide(1, sql.added([sql.literal(1), *_odds_against(own, margins)]))
            for own in margins
        ]
    if link == "log":
        return [exp.Exp(this=sql.clamp(margin, -700, 700)) for margin in margins]
    return [sql.logistic(margin) if link == "logistic" else margin for margin in margins]


def _odds_against(own: Expr, margins: Sequence[Expr]) -> Iterator[Expr]:
    others = (other for other in margins if other is not own)
    return (exp.Exp(this=sql.clamp(other - own, -100, 100)) for other in others)


def _unless_null(needed: Sequence[Expr], values: Sequence[Expr]) -> list[Expr]:
    """Some engines' LEAST and GREATEST would pass over a NULL."""
    if not needed:
        return list(values)
    return [sql.case((sql.all_of(map(sql.not_null, needed)), value)) for value in values]


def _features(c: Context, group: FeatureGroup) -> Encoded:
    most = c.query.dialect.limits.columns
    with naming(group):
        if (width := len(c.fitted.names[group])) > most:
            raise UnsupportedError(
                f"it has {width:,} features, and on {c.query.dialect.name} a learner can read "
                f"{most:,} of one key. Choose fewer buckets or levels."
            )
        return wide(c, {}, group)


def _terms(c: Context, learner: Linear) -> Iterator[Encoded]:
    """What each group adds to each margin."""
    for group, names in c.fitted.names.items():
        if (folded := codes.weighed(c, group)) is not None:
            yield folded
            continue
        own, sums = _features(c, group), []
        for weights in learner.weights_of(names).T:
            terms = [
                own.features[at] * sql.double(weights[at])
                for at in np.flatnonzero(weights).tolist()
            ]
            sums.append(sql.added(terms or [sql.double(0)]))
        yield Encoded(own.joins, sums)


def _of_linear(c: Context, learner: Linear) -> tuple[RowSteps, list[Expr]]:
    steps, count = RowSteps(c, joined(c, _terms(c, learner))), len(learner.intercepts)
    terms = steps.rows.values
    margins = [
        sql.added([sql.double(intercept), *terms[at::count]])
        for at, intercept in enumerate(learner.intercepts)
    ]
    may_be_null = [not is_never_null(margin) for margin in margins]
    if learner.link == "identity" or (count == 1 and not any(may_be_null)):
        return steps, _linked(steps, learner.link, margins)
    margins = _named_margins(steps, "The weighted sums", margins)
    needed = list(itertools.compress(margins, may_be_null))
    return steps, _unless_null(needed, _linked(steps, learner.link, margins))


def _of_card(c: Context, card: Card) -> tuple[RowSteps, list[Expr]]:
    steps, owner = (
        RowSteps(c, joined(c, _terms(c, card))),
        dict(zip(card.inputs, card.owners, strict=True)),
    )
    terms: list[list[Expr]] = [[] for _ in card.keys]
    for names, term in zip(c.fitted.names.values(), steps.rows.values, strict=True):
        terms[next(owner[name] for name in names if name in owner)].append(term)
    if len(card.keys) > _FEW_KEYS:
        steps.forbid_copies("keys")
    comment = "What each key adds to the log-odds"
    parts = steps.listed("term", comment, [sql.added(own or [sql.double(0)]) for own in terms])
    needed = [
        part for part, own in zip(parts, terms, strict=True) if not all(map(is_never_null, own))
    ]
    points = [part * sql.double(card.factor) + sql.double(card.share) for part in parts]
    losses = (
        exp.Floor(this=sql.divide(sql.double(best) - own, REASON_STEP) + sql.literal(0.5))
        for best, own in zip(card.best, points, strict=True)
    )
    lost = steps.listed("lost", "The points that it loses against its best level", list(losses))
    ahead = (
        [sql.indicator(other >= own) for other in lost[:at]]
        + [sql.indicator(other > own) for other in lost[at + 1 :]]
        for at, own in enumerate(lost)
    )
    places = [
        sql.case((own > 0, sql.added([sql.literal(1), *others])))
        for own, others in zip(lost, ahead, strict=True)
    ]
    places = steps.listed("place", "Its place among the keys that lose points", places)
    reasons = [
        sql.case(*((sql.equal(own, place), at) for at, own in enumerate(places, 1)))
        for place in range(1, card.reasons + 1)
    ]
    probability = sql.logistic(sql.added([sql.double(card.intercepts[0]), *parts]))
    probability, *reasons = _unless_null(needed, [probability, *reasons])
    return steps, [sql.added(points), probability, *points, *reasons]


def _features_among(c: Context, read: set[str]) -> Iterator[Encoded]:
    for group, names in c.fitted.names.items():
        own = _features(c, group)
        yield Encoded(own.joins, [*itertools.compress(own.features, map(read.__contains__, names))])


def _of_trees(c: Context, trees: Trees) -> tuple[RowSteps, list[Expr]]:
    dialect, read = c.query.dialect, {trees.inputs[at] for at in trees.used}
    steps = RowSteps(c, joined(c, _features_among(c, read)))
    names = (name for own in c.fitted.names.values() for name in own if name in read)
    inputs = TreeInputs(dialect, trees, dict(zip(names, steps.rows.values, strict=True)))
    items, is_apart = inputs.values, dialect.names_in_subquery and bool(inputs.values)
    if len(items) + len(c.fitted.columns) > dialect.limits.columns:
        raise UnsupportedError(
            f"{trees.name} reads {len(read):,} features, which take more than the "
            f"{dialect.limits.columns:,} columns that {dialect.name} allows. Fit it on fewer."
        )
    comment = "What the trees read. NULL is lowest in lo, and highest in hi"
    columns = sql.columns(items) if is_apart else steps.named("inputs", comment, items)
    texts = TreeText(dialect, trees, inputs, columns)
    if dialect.shares_tests:
        tests = {name: sql.verbatim(test) for name, test in texts.share_tests().items()}
        steps.named("tests", "What many trees ask", tests, are_reread=False)
    sums = [list(map(sql.verbatim, own)) for own in texts.of_margins()]
    if is_apart:
        row = sql.named(sql.select(items), "inputs__")
        sums = [[exp.Subquery(this=sql.select([sql.added(own)], row))] for own in sums]
    needed = [(items if is_apart else columns)[name] for name in inputs.required]
    terms = [*own for own in sums]
    each = iter(steps.listed("trees", "The sums of their leaves", terms, are_reread=False))
    margins = [
        sql.added([sql.double(intercept), *itertools.islice(each, len(own))])
        for intercept, own in zip(trees.intercepts, sums, strict=True)
    ]
    if trees.link == "softmax":
        margins = _named_margins(steps, "Each class's sum", margins)
    return steps, _unless_null(needed, _linked(steps, trees.link, margins))


def outputs(c: Context, learner: Learner) -> Joined:
    match learner:
        case Card():
            steps, values = _of_card(c, learner)
        case Linear():
            steps, values = _of_linear(c, learner)
        case _:
            assert isinstance(learner, Trees)
            steps, values = _of_trees(c, learner)
    return replace(steps.rows, values=values)
