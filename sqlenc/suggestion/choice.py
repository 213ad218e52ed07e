"""From what a column holds to its encoders."""

import functools
from dataclasses import dataclass
from typing import Any

from sqlenc.backends.remote import open_rows
from sqlenc.backends.rows import Rows, find_columns, run_all
from sqlenc.columns.keys import Bucket, Cross
from sqlenc.columns.target import TargetColumn
from sqlenc.encoders import Encoder
from sqlenc.encoders.codes import MultiHot, OneHot
from sqlenc.encoders.counts import BinCounts, Count, CountMin
from sqlenc.encoders.hashing import Hashing
from sqlenc.encoders.means import Target
from sqlenc.errors import DataError, PlanError
from sqlenc.fitting.targets import infer_target
from sqlenc.options import integer
from sqlenc.plan import Plan
from sqlenc.state.plan_file import inline
from sqlenc.suggestion.columns import Facts, facts
from sqlenc.suggestion.sampling import sample_of
from sqlenc.suggestion.scoring import Scorer

FEW_LEVELS = 40
FEW_CODES = 12
SKETCHED_LEVELS = 1_000_000
GIVEAWAY = 0.95
_RARE_ROWS = 5
_FINE_BINS, _COARSE_BINS = 200, 20
_UNSCORED = ("other", "list", "time")
_PROBE = "\x1f"  # a key that no data has, for checking the other options

Choice = tuple[list[Encoder], str]


@dataclass(frozen=True)
class _Chooser:
    label: TargetColumn | None
    scorer: Scorer | None
    may_pool: bool
    """False under PointInTime, where later rows must not choose which levels are rare."""

    def giveaway(self, column: Facts) -> str | None:
        """How a column gives the target away, if it does."""
        if self.scorer is None or column.levels < 2:
            return None
        if column.shape not in _UNSCORED:
            as_quantity = (
                self.scorer.as_quantity(column.name, _FINE_BINS)
                if column.shape in ("whole", "fraction")
                else 0
            )
            if (explained := max(as_quantity, self.scorer.as_levels(column.name))) > GIVEAWAY:
                return f"explaining {explained:.0%} of it"
        state = self.scorer.state_of_one_outcome(column)
        return state and f"being {state} for one outcome only"

    def choose(self, column: Facts) -> Choice:
        name = column.name
        if column.levels < 2:
            return [], "left out: it has the same value in every row"
        if column.shape == "other":
            return [], "left out: its type has no portable text; cast it to use it"
        if column.shape == "list" and not self.may_pool:
            return [Hashing(name, buckets=64)], "a list: its items are hashed"
        if column.shape == "list":
            return [
                MultiHot(name, max_levels=FEW_LEVELS)
            ], "a list: an indicator for each common item"
        if column.shape == "tags":
            split: dict[str, Any] = {"separator": column.separator, "trim": True}
            if not self.may_pool:
                return [Hashing(name, buckets=64, **split)], "tags: each is hashed"
            return [
                MultiHot(name, max_levels=FEW_LEVELS, **split)
            ], "tags: an indicator for each common one"
        if column.shape == "time":
            scheme = inline({"scheme": "point_in_time", "column": name, "refresh": "1d"})
            advice = (
                f". If the model will predict later rows, suggest again with --scheme '{scheme}'"
            )
            return [], "a time" + advice * (self.may_pool and not column.nulls)
        if column.shape == "fraction":
            return [], "a number with fractions: it needs no encoding"
        if column.shape == "prose" and column.levels > column.rows / 2:
            return [Hashing(name, buckets=64, separator=" ")], "free text: its words are hashed"
        why = self._why_coded(column) if column.shape == "whole" else ""
        if why is None:
            return [], "whole numbers that look like a quantity: they need no encoding"
        encoders, reason = self._for_levels(column)
        return encoders, why + reason

    def _why_coded(self, column: Facts) -> str | None:
        if column.is_named_like_a_code:
            return "whole numbers named like a code; "
        if 2 < column.levels <= min(FEW_CODES, column.rows / 10):
            return "so few whole numbers that they may be codes; "
        if (
            self.scorer
            and self.scorer.as_levels(column.name)
            > 1.25 * max(self.scorer.as_quantity(column.name, _COARSE_BINS), 0) + 0.005
        ):
            return "whole numbers that tell more as levels than as a quantity; "
        return None

    def _for_levels(self, column: Facts) -> Choice:
        name, count = column.name, f"{column.levels:,} levels"
        if column.levels <= FEW_CODES:
            return [OneHot(name)], f"{count}: an indicator for each"
        if column.levels > 0.95 * column.rows:
            return [], f"left out: {count} in {column.rows:,} rows, so hardly any repeats"
        if column.levels <= FEW_LEVELS and (not self.may_pool or column.commonest <= _RARE_ROWS):
            return [OneHot(name)], f"{count}: an indicator for each"
        if column.levels <= FEW_LEVELS:
            return [
                OneHot(name, min_count=_RARE_ROWS)
            ], f"{count}: an indicator for each, with rare ones pooled"
        if column.levels >= SKETCHED_LEVELS:
            return [self._hashed(name)], f"{count}: hashed into a table of fixed size"
        if not self.may_pool:
            means: list[Encoder] = [Target(name)] if self.label else []
            what = "the mean target and counts" if means else "the counts"
            return [*means, Count(name, log=True)], f"{count}: {what} of earlier rows"
        encoders: list[Encoder] = [*([Target(name)] if self.label else []), Count(name, log=True)]
        what = "the cross-fitted mean target, counts" if self.label else "their counts"
        # With no level above it, the pool would be one indicator that is always 1.
        if column.commonest > (least := max(column.rows // 200, 20)):
            encoders.append(OneHot(name, min_count=least, max_levels=FEW_LEVELS))
            what += ", and indicators with the long tail pooled"
        return encoders, f"{count}: {what}"

    def _hashed(self, name: str) -> Encoder:
        sketch = CountMin(2**20, 3)
        if self.label is None:
            return Count(name, log=True, sketch=sketch)
        if self.label.task == "regression":
            return Target(Bucket(name, sketch.width))
        return BinCounts(name, stats=["total", "rate"], log=True, sketch=sketch)


def _scores_of(column: Facts) -> list[tuple[str, int | None]]:
    """Those that the choice is likely to ask for."""
    bins = {"whole": [_FINE_BINS, _COARSE_BINS], "fraction": [_FINE_BINS]}.get(column.shape, [])
    is_scored = column.levels > 1 and column.shape not in _UNSCORED
    return [(column.name, count) for count in (None, *bins) if is_scored]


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


def _suggest(base: Plan, rows: Rows, crosses: int) -> Plan:
    if rows.is_empty:
        raise DataError("The data has no rows to choose a plan from.")
    reasons, label = _roles(base, rows), infer_target(base, rows, None)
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
        scorer.prepare(wanted for column in columns for wanted in _scores_of(column))
    chooser = _Chooser(label, scorer, may_pool=not base.scheme.hides_future)
    giveaways = {column.name: how for column in columns if (how := chooser.giveaway(column))}
    reasons |= {
        name: f"left out: it gives the target away, {how}. drop keeps it from the learner"
        for name, how in giveaways.items()
    }
    columns = [column for column in columns if column.name not in giveaways]
    choices = {column.name: chooser.choose(column) for column in columns}
    reasons |= {name: reason for name, (_, reason) in choices.items()}
    reasons = {name: reasons[name] for name in rows.columns}
    encoders = [encoder for own, _ in choices.values() for encoder in own]
    crossed = [
        c.name
        for c in columns
        if choices[c.name][0] and c.shape in ("category", "whole") and c.levels < SKETCHED_LEVELS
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
