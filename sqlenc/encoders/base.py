"""What the plan, the fit and the reports may ask of any encoder.

There are four families, each with a base class: `Code`, `Statistic`, `Hashing` and `Numeric`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal

from sqlenc.columns.keys import KEY, Column, Input, Key, crosses
from sqlenc.columns.target import Task
from sqlenc.errors import brief
from sqlenc.options import (
    REQUIRED,
    TEXT,
    Configured,
    Rule,
    integer,
    is_list,
    number,
    one_of,
    one_or_more,
    option,
)
from sqlenc.stats.horizon import Horizon
from sqlenc.stats.measures import DISTINCT, WEIGHT, Measure

UNSEEN = one_of("value", "null", "error")


def _keys(value: Any) -> tuple[Key, ...]:
    """A list among them counts as its keys, as does YAML's {crosses: [a, b, c], orders: 2}."""

    def each(item: Any) -> Sequence[Any]:
        if isinstance(item, Mapping) and {"crosses"} <= item.keys() <= {"crosses", "orders"}:
            return crosses(item["crosses"], item.get("orders", (2, 3)))
        return list(item) if is_list(item) else [item]

    items = value if is_list(value) else [value]
    keys: tuple[Key, ...] = one_or_more(KEY).convert([*each(item) for item in items])
    return keys


class Encoder(Configured):
    """Turns each of its keys into features."""

    positional = ("*columns",)
    family: ClassVar[Literal["code", "statistic", "hashed", "numeric"]]
    uses_target: ClassVar[bool] = False
    tasks: ClassVar[tuple[Task, ...]] = ("binary", "multiclass", "regression")
    reads_amounts: ClassVar[bool] = False
    """Whether it adds up a column that is known as soon as its row is, unlike a target."""
    takes_words: ClassVar[bool] = False
    """Whether it encodes each item of a list, or each piece of a text."""
    preset_scheme: ClassVar[str | None] = None

    columns: tuple[Key, ...] = option(REQUIRED, Rule(one_or_more(KEY).description, _keys))
    name: str | None = option(None, TEXT)

    # Some encoders declare these as options. The others answer with these values.
    unseen: str | float = "value"
    missing: str = "level"
    scheme: Any = None
    noise: float | None = None
    separator: str | None = None
    trim: bool = False
    drop_class: bool = False
    serving_only: bool = False
    target: str | None = None
    task: Task | None = None
    positive: Any = None
    of: str | None = None

    @property
    def key_groups(self) -> list[tuple[Key, ...]]:
        """The keys that are encoded together; usually each one stands alone."""
        return [(key,) for key in self.columns]

    @property
    def keys(self) -> tuple[Key, ...]:
        """Every key that the encoder reads."""
        return self.columns

    @property
    def inputs(self) -> Sequence[Input]:
        return [*key.inputs for key in self.keys]

    @property
    def hashes(self) -> bool:
        """Whether the keys' text is needed, which fractions do not have."""
        return False

    @property
    def gives_flags(self) -> bool:
        """Whether it is known that each feature is always 0 or 1."""
        return False

    @property
    def pools(self) -> bool:
        """Whether it puts rare levels together."""
        return False

    @property
    def hashes_python_text(self) -> bool:
        """Whether a value is hashed as Python prints it, which SQL can match for few types."""
        return False

    def groupings(self, key: Key) -> tuple[Key, ...]:
        """What rows are grouped by to encode a key; nothing if no stats are stored."""
        return ()

    @property
    def kept_measures(self) -> tuple[Measure, ...]:
        """The stats to store for each level."""
        return (WEIGHT,)

    @property
    def overall_measures(self) -> tuple[Measure, ...]:
        """Those to store for all rows together."""
        return self.kept_measures

    @property
    def has_order_statistics(self) -> bool:
        return any(measure.is_order_statistic for measure in self.kept_measures)

    @property
    def adds_up(self) -> bool:
        """Whether the stats of two batches give those of both."""
        return not (self.has_order_statistics or DISTINCT in self.kept_measures)

    def horizon_faults(self, horizon: Horizon | None) -> Iterable[str]:
        """What it cannot give for some part of the past, or for no time at all."""
        return ()

    @property
    def needs_numbers(self) -> bool:
        """Whether the column that it aggregates must hold numbers."""
        return False

    @property
    def leaves_rows_out(self) -> bool:
        """Whether its constants are chosen by leaving out one row at a time."""
        return False

    def key_fault(self, key: Key, lists: Sequence[str]) -> str | None:
        """Why it cannot encode a key, of whose columns `lists` hold lists."""
        if not lists or (self.takes_lists and isinstance(key, Column)):
            return None
        return (
            f"Column {brief(lists[0])} holds lists, which {type(self).__name__} cannot encode in "
            "this way. Give the column by itself to MultiHot, or to Hashing with output='columns'."
        )

    @property
    def takes_lists(self) -> bool:
        return self.takes_words

    def to_plain(self, *, defaults: bool = True) -> Any:
        return {"encoder": self.tag, **super().to_plain(defaults=defaults)}


class LevelEncoder(Encoder):
    """An encoder that learns levels, and so can meet one that it has not seen."""

    unseen: str | float = option("value", UNSEEN)
    missing: str = option("level", one_of("level", "null", "error"))
    min_count: float | None = option(None, number(0))
    max_levels: int | None = option(None, integer(2))

    @property
    def pools(self) -> bool:
        return self.min_count is not None or self.max_levels is not None

    def groupings(self, key: Key) -> tuple[Key, ...]:
        return (key,)

    def _pooling_faults(self, option_name: str) -> Iterator[str]:
        if self.pools:
            yield f"min_count= and max_levels= do not go with {option_name}; leave one out."
