"""Seeded Laplace noise on a level's target sums, in training."""

import math

from sqlglot import exp

from sqlenc import sql
from sqlenc.compiler.context import Context
from sqlenc.sql import Expr
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import StatisticGroup
from sqlenc.stats.measures import SQUARES, Measure, N, S


def noisy(
    c: Context, group: StatisticGroup, measure: Measure, exact: Expr, n: Expr, serial: Expr
) -> Expr:
    """A sum of the targets of `n` rows, with the noise that belongs to the row `serial`."""
    # Encoders on one key share their draws, or averaging them would wear the noise down.
    # Saved models rely on this text, so it must never change.
    moment = f"s{measure.exponent}" if measure.exponent > 1 else "s"
    summed = f"s_class{measure.argument}" if measure.kind == "class" else moment
    first, second = (
        c.reader.shuffled(serial, f"noise {draw} {summed} {group.key.seed}") + 1
        for draw in range(2)
    )
    laplace = exp.Ln(this=sql.divide(sql.double(first), second))
    value: Expr = exact + laplace * _scale(c.fitted, group, measure, n)
    label = c.layout.label_of(group.of)
    if group.encoder.clamps_noise and label and label.task != "regression":
        value = sql.clamp(value, 0, n)
    return sql.case((n > 0, value), otherwise=0)


def _scale(fitted: Fitted, group: StatisticGroup, measure: Measure, n: Expr) -> Expr:
    outcome = int(measure.argument) if measure.kind == "class" else 0
    rows, sums, squares = (
        fitted.total(group.groupings[0], m.for_outcome(fitted.layout.label_of(group.of), outcome))
        or 0
        for m in (N, S, SQUARES)
    )
    deviation = math.sqrt(max(squares / rows - (sums / rows) ** 2, 0)) if rows else 0
    unit, given = deviation ** max(measure.exponent - 1, 0), fitted.plan.noise_for(group.encoder)
    if given is None:
        return exp.Sqrt(this=sql.greatest(n, 0)) * sql.literal(deviation * unit)
    return sql.literal(given * unit)
