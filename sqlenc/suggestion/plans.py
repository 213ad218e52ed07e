"""From what each column holds to a whole plan."""

import functools
from typing import Any, cast

from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.remote import open_rows
from sqlenc.backends.rows import Rows, find_columns, run_all
from sqlenc.columns.keys import Column, Cross
from sqlenc.columns.target import TargetColumn
from sqlenc.encoders.counts import Count
from sqlenc.encoders.means import Target
from sqlenc.errors import AmbiguousTargetError, DataError, PlanError
from sqlenc.fitting.targets import infer_target
from sqlenc.options import integer
from sqlenc.plan import Plan
from sqlenc.state.plan_file import inline
from sqlenc.suggestion import choice
from sqlenc.suggestion.choice import Chooser, for_time, scores_of
from sqlenc.suggestion.columns import Facts, facts, varying_parts
from sqlenc.suggestion.sampling import sample_of
from sqlenc.suggestion.scoring import Scorer

_PROBE = "\x1f"  # a key that no data has, for checking the other options


def _is_row_id(column: Facts) -> bool:
    is_serial = column.shape == "whole" and (column.is_dense or column.is_named_like_a_code)
    return column.is_unique and (is_serial or column.shape == "category")


def _roles(plan: Plan, rows: Rows) -> dict[str, str]:
    roles = dict.fromkeys(plan.drop, "dropped, as drop= says")
    read = (*plan.scheme.identities, *plan.scheme.times, *plan.outcome_columns)
    roles |= dict.fromkeys(read, "the scheme reads it")
    roles |= {
        name: f"the {role}"
        for role, name in (
            ("target", plan.target),
            ("weight", plan.weight),
            ("row id", plan.row_id),
        )
        if name
    }
    return {
        rows.columns[at]: roles[name]
        for name, at in find_columns(list(roles), rows.columns).items()
    }


def _with_target_read(base: Plan, rows: Rows) -> tuple[Plan, TargetColumn | None, str]:
    """Where a fit would ask how to read the target, the plan gives an answer, and says so."""
    try:
        return base, infer_target(base, rows, None), ""
    except AmbiguousTargetError as error:
        if not (plans := [base.replace(**guess) for guess in error.guesses]):
            raise

    def share(plan: Plan) -> float:
        label = cast("TargetColumn", infer_target(plan, rows, None))
        found = rows.ask(lambda source: {"y": exp.Avg(this=sql.double(label.value(source)))})
        return float(found[0][0].as_py())

    plan = min(reversed(plans), key=share)
    how = (
        f"its rarer value, {inline(plan.positive)}, as the positive one"
        if plan.positive is not None
        else "its values as classes; for ratings, make the task regression"
    )
    return plan, infer_target(plan, rows, None), f", with {how}"


def _suggest(base: Plan, rows: Rows, crosses: int) -> Plan:
    if rows.is_empty:
        raise DataError("The data has no rows to choose a plan from.")
    base, label, reading = _with_target_read(base, rows)
    reasons = {
        name: role + reading * (role == "the target") for name, role in _roles(base, rows).items()
    }
    sample = sample_of(rows)
    others = [name for name in rows.columns if name not in reasons]
    columns = run_all(rows, [functools.partial(facts, rows, sample, name) for name in others])
    ids = sorted(filter(_is_row_id, columns), key=lambda column: not column.is_named_like_a_code)
    row_id = base.row_id or next((column.name for column in ids), None)
    reasons |= {
        c.name: "the row id: unique, and never NULL"
        if c.name == row_id
        else "left out: it is unique in every row"
        for c in ids
    }
    columns = [column for column in columns if column not in ids]
    scorer = Scorer(sample, label, columns) if label and columns else None
    if scorer:
        scorer.prepare(wanted for column in columns for wanted in scores_of(column))
    chooser = Chooser(label, scorer, may_pool=not base.scheme.hides_future)
    giveaways = {column.name: how for column in columns if (how := chooser.giveaway(column))}
    reasons |= {
        name: f"left out: it gives the target away, {how}. drop keeps it from the learner"
        for name, how in giveaways.items()
    }
    columns = [column for column in columns if column.name not in giveaways]
    choices = {column.name: chooser.choose(column) for column in columns}
    for name in (name for name in base.scheme.times if name in rows.columns):
        if (own := for_time(name, varying_parts(sample, name), has_trend=False))[0]:
            choices[name] = own[0], f"the scheme reads it; {own[1]}"
    reasons |= {name: reason for name, (_, reason) in choices.items()}
    reasons = {name: reasons[name] for name in rows.columns}
    encoders = [encoder for own, _ in choices.values() for encoder in own]
    crossed = [
        c.name
        for c in columns
        if any(Column(c.name) in e.columns and e.family != "numeric" for e in choices[c.name][0])
        and c.shape in ("category", "whole")
        and c.levels < choice.SKETCHED_LEVELS
    ]
    for pair, gain in scorer.crosses(crossed, crosses) if scorer and crosses else ():
        encoders.append(Target(Cross(pair)))
        reasons[" x ".join(pair)] = f"a cross that lowers the out-of-fold error by {gain:.1%}"
    if not encoders:
        raise DataError(
            "No column needs encoding.\n"
            + "\n".join(f"  {name!r}: {why}" for name, why in reasons.items())
        )
    horizon = base.scheme.horizon
    known_at = [horizon.known_at] if horizon and horizon.known_at else []
    drop = list(dict.fromkeys([*base.drop, *giveaways, *known_at]))
    return base.replace(encoders=encoders, row_id=row_id, drop=drop).with_reasons(reasons)


def suggest(
    data: Any,
    *,
    target: str | None = None,
    crosses: int = 0,
    con: Any = None,
    dialect: str | None = None,
    **options: Any,
) -> Plan:
    """A plan chosen from the data. Its `reasons`, and its YAML, say why for every column.

    `data`, `con` and `dialect` are as in `Plan.fit`, and `target` is the column to learn from.
    Another engine counts the levels, and sends up to 100,000 random rows to score them on.
    `crosses` searches for up to that many pairs of columns that lower the out-of-fold error.
    Other `options`, such as `task` or `positive`, are Plan's.

    >>> se.suggest(pd.DataFrame({"shop": ["a", "b", "c"] * 20})).key_columns
    ['shop']
    """
    if integer(0, 100).apply("crosses", crosses) and target is None:
        raise PlanError(
            "crosses= measures the error in predicting a target. Name one with target=."
        )
    base = Plan([(Count if target is None else Target)(_PROBE)], target=target, **options)
    with open_rows(data, list(filter(None, [base.target])), con, dialect, whole=True) as rows:
        return _suggest(base, rows, crosses)
