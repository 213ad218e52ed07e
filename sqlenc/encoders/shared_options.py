"""The options that several encoders share, as editors and type checkers see them.

At run time a class takes the options that it declares with `option`. Each public class also spells
out a constructor under TYPE_CHECKING, and a test keeps the two in step.
"""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from sqlenc.columns.target import Task
from sqlenc.options import Configured

Unseen = Literal["value", "null", "error"]
Missing = Literal["level", "null", "error"]
Order = Literal["sorted", "first_seen", "frequency"] | list[Any] | tuple[Any, ...]
SchemeLike = Configured | Mapping[str, Any] | str


class NameOption(TypedDict, total=False):
    """`name` takes the place of the key's name at the start of each feature's name."""

    name: str | None


class PoolingOptions(NameOption, total=False):
    """Those of NameOption, and two that pool rare levels into one, which unseen levels join.

    `min_count` is the fewest rows that a level needs, or if below 1 its least share of the rows.
    `max_levels` is the most levels to keep, counting the pool.
    """

    min_count: float | None
    max_levels: int | None


class CodeOptions(PoolingOptions, total=False):
    """Those of PoolingOptions, and these.

    `unseen` says what a level gets that was not fitted: the encoder's own "value" (the default),
    "null", or an "error". `order` is "sorted" (the default), "first_seen", "frequency" or a list of
    all the levels. `missing` says what NULL gets: a "level" of its own (the default), "null", or
    an "error".
    """

    unseen: Unseen
    missing: Missing
    order: Order


class SupervisedOptions(PoolingOptions, total=False):
    """Those of PoolingOptions, and these.

    `unseen` and `missing` are as in CodeOptions. `scheme` takes the place of the plan's.
    `noise` is the scale of seeded Laplace noise on a level's target sum, in training only.
    `drop_class` leaves out the first class of a target that has several. `target` names another
    than the plan's, and `task` and `positive` then say how to read it, as in Plan.
    """

    unseen: Unseen
    missing: Missing
    target: str | None
    task: Task | None
    positive: Any
    scheme: SchemeLike | None
    noise: float | None
    drop_class: bool
