"""What each feature means, in words for someone who meets it in dbt's catalog."""

import itertools
from collections.abc import Iterator, Sequence

from sqlenc.columns.keys import Key
from sqlenc.columns.names import Numbered, Suffix
from sqlenc.errors import brief
from sqlenc.learners.base import Learner
from sqlenc.learners.linear import Card
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import FeatureGroup

_AVERAGE = "The average of {target} for this {key}"
_PULLED = _AVERAGE + ", pulled towards the overall average where there are few rows."
_BY_TAG = {
    "one_hot": "Marks the rows whose {key} is {level}.",
    "dummy": "1 if {key} is {level}, else 0. The reference value is 0 in all of these columns.",
    "multi_hot": "1 if {key} includes {level}, else 0.",
    "ordinal": "A number that stands for the value of {key}.",
    "effect": "1 for one value of {key}, -1 for the reference value, else 0.",
    "base_n": "One digit of a number that stands for {key}. It has no meaning by itself.",
    "helmert": "Sets one value of {key} against all the values before it.",
    "backward_difference": "Sets one value of {key} against the value before it.",
    "polynomial": "A trend (straight, curved and so on) across the ordered values of {key}.",
    "rank_hot": "1 if {key} is at or past a certain place in its order, else 0.",
    "fixed": "A number for {key}, from a fixed table.",
    "hashing": "Which hash bucket {key} falls in. Unrelated values can share one.",
    "count": "How common this {key} was in the fitted rows.",
    "bin_counts": "A count, rate or odds of {target} for this {key}; the name's end says which.",
    "target": _PULLED,
    "sigmoid_target": _PULLED,
    "beta_target": _PULLED,
    "james_stein": _PULLED,
    "leave_one_out": _AVERAGE + ".",
    "target_groups": "1 if this {key} is in one band of the average of {target}; 0 is the lowest.",
    "probability_ratio": "The odds of {target} for this {key}, over those of all. 1 is typical.",
    "woe": "Weight of evidence: above 0 where this {key} makes {target} likelier than usual.",
    "glmm": "How far this {key} shifts {target} from the usual, allowing for chance. 0 is typical.",
    "quantile": "A percentile of {target} for this {key}, pulled towards that of all rows.",
    "aggregate": "A statistic of {target} for this {key}; the name's end says which.",
    "numeric": "{key} as a number for a learner, or if the name ends so, 1 where it is missing.",
    "target_stats": "A statistic of {target} for this {key}; the name's end says which.",
}


def descriptions(fitted: Fitted) -> list[str]:
    """One for each output."""
    if fitted.learner is not None:
        return _of_learner(fitted.learner)
    return [*_of_group(fitted, group) for group in fitted.names]


def _of_learner(learner: Learner) -> list[str]:
    source = f"From {learner.name}, of {learner.size}."
    chances = [f"The probability of the class {brief(own)}. {source}" for own in learner.classes]
    if not isinstance(learner, Card):
        return chances or [f"The predicted value. {source}"]
    codes = ", ".join(f"{at} is {key}" for at, key in enumerate(learner.keys, 1))
    return [
        f"The sum of the points. {learner.base:g} means odds of {learner.odds:g} to 1 against "
        f"{brief(learner.classes[0])}, and each {learner.pdo:g} more doubles them.",
        *chances,
        *(f"The points for {key}." for key in learner.keys),
        *(
            f"The key that costs the {place}most points, if any: {codes}."
            for place in ("", "second ", "third ")[: learner.reasons]
        ),
    ]


def _of_group(fitted: Fitted, group: FeatureGroup) -> Iterator[str]:
    """One for each of a group's features. An encoder without its own words has its base's."""
    tags = (vars(cls).get("tag") for cls in type(group.encoder).__mro__)
    text = next((_BY_TAG[tag] for tag in tags if tag in _BY_TAG), "A feature of {key}.")
    key = " and ".join(*_names(key) for key in group.keys)
    notes = (
        " It counts only rows from before each row's time."
        if any(g.horizon for g in group.groupings)
        else ""
    )
    target = group.of or (fitted.plan.target if group.encoder.uses_target else "the rows")
    for level in _levels(fitted, group):
        yield f"{text.format(key=key, target=target, level=level)}{notes} From {group}."


def _names(key: Key) -> Sequence[str]:
    """A part of a date is named as such."""
    return [*_names(inner) for inner in key.inner] or [key.name]


def _levels(fitted: Fitted, group: FeatureGroup) -> Iterator[str]:
    """Which level each column stands for, since its name may not say."""
    suffixes = group.suffixes(fitted.layout, fitted.levels)
    if group not in fitted.levels or isinstance(suffixes, Numbered):
        return itertools.repeat("", len(suffixes))
    shown = (group.key.shown(level, fitted.layout.types) for level in fitted.levels[group].indexes)
    by_suffix = {Suffix.of_level(level): level for level in shown}
    return (
        "a rare value"
        if suffix not in by_suffix
        else "NULL"
        if by_suffix[suffix] is None
        else brief(by_suffix[suffix])
        for suffix in suffixes
    )
