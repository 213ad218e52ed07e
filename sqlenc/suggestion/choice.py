"""From what a column holds to its encoders."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from sqlenc.columns.keys import Bins, Bucket, Clean, DatePart
from sqlenc.columns.keys.dates import PartName
from sqlenc.columns.target import LARGEST_VALUE, TargetColumn
from sqlenc.encoders import Encoder
from sqlenc.encoders.codes import MultiHot, OneHot
from sqlenc.encoders.counts import BinCounts, Count, CountMin
from sqlenc.encoders.hashing import Hashing
from sqlenc.encoders.means import Target
from sqlenc.encoders.numeric import Numeric
from sqlenc.state.plan_file import inline
from sqlenc.suggestion.columns import Facts
from sqlenc.suggestion.scoring import Scorer

FEW_LEVELS = 40
FEW_CODES = 12
SKETCHED_LEVELS = 1_000_000
GIVEAWAY = 0.95
_RARE_ROWS = 5
_FINE_BINS, _COARSE_BINS = 200, 20
_UNSCORED = ("other", "list", "time")

Choice = tuple[list[Encoder], str]


def _number(column: Facts, *, log: bool = False) -> Numeric:
    return Numeric(
        column.name, log=log, impute="median", scale="standard", indicator=column.nulls > 0
    )


def for_time(name: str, varying: Sequence[str], *, has_trend: bool) -> Choice:
    """Within one year, a month would be unseen as soon as the next one comes."""
    cycles = [part for part in ("hour", "weekday") if part in varying]
    cycles += ["month"] * ("month" in varying and "year" in varying)
    keys = [DatePart(name, cast("PartName", part)) for part in cycles]
    encoders: list[Encoder] = [OneHot(keys)] if keys else []
    if has_trend and "date" in varying:
        encoders.append(Numeric(DatePart(name, "date"), impute="median", scale="standard"))
        cycles.append("date as a number")
    return (
        encoders,
        f"a time: its {', '.join(cycles)}" if cycles else "left out: a time with no usable part",
    )


@dataclass(frozen=True)
class Chooser:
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
            encoders, reason = for_time(name, column.date_parts, has_trend=self.may_pool)
            return encoders, reason + advice * (self.may_pool and not column.nulls)
        if column.shape == "fraction":
            encoders, reason = self._for_number(column)
            return encoders, f"a number with fractions: {reason}"
        if column.shape == "prose" and column.levels > column.rows / 2:
            return [Hashing(name, buckets=64, separator=" ")], "free text: its words are hashed"
        why = self._why_coded(column) if column.shape == "whole" else ""
        if why is None:
            encoders, reason = self._for_number(column)
            return encoders, f"whole numbers that look like a quantity: {reason}"
        if column.clean_levels:
            encoders, reason = self._for_levels(replace(column, levels=column.clean_levels))
            cleaned = [encoder.replace(columns=Clean(name)) for encoder in encoders]
            return cleaned, f"text that differs in case or spaces, so it is cleaned; {reason}"
        encoders, reason = self._for_levels(column)
        if why and not column.is_named_like_a_code:
            return [*encoders, _number(column)], f"{why}{reason}, and the number itself"
        return encoders, why + reason

    def _for_number(self, column: Facts) -> Choice:
        name, scorer = column.name, self.scorer
        if not (column.span or 0) < LARGEST_VALUE:
            return [OneHot(Bins(name))], "it has huge or infinite values, so it is cut into ranges"
        if scorer is None:
            return [_number(column)], "it is scaled"
        line, of_log = scorer.as_line(name), scorer.as_line(name, log=True)
        log = of_log > 1.25 * line + 0.002
        reason = "its logarithm is scaled" if log else "it is scaled"
        if scorer.as_quantity(name, _COARSE_BINS) <= 1.1 * max(line, of_log * log) + 0.005:
            return [_number(column, log=log)], reason
        encoders = [_number(column, log=log), OneHot(Bins(name))]
        return encoders, f"{reason}, and also cut into ranges, since no line follows the target"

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


def scores_of(column: Facts) -> list[tuple[str, int | None]]:
    """Those that the choice is likely to ask for."""
    bins = [_FINE_BINS, _COARSE_BINS] if column.shape in ("whole", "fraction") else []
    is_scored = column.levels > 1 and column.shape not in _UNSCORED
    return [(column.name, count) for count in (None, *bins) if is_scored]
