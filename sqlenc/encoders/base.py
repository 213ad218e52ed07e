"""What the plan, the fit and the reports may ask of any encoder.

There are three families, each with a base class: `Code`, `Statistic` and `Hashing`.
"""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Literal

from sqlenc.columns.keys import KEY, Column, Key
from sqlenc.columns.target import Task
from sqlenc.errors import brief
from sqlenc.options import REQUIRED, TEXT, Configured, integer, number, one_of, one_or_more, option
from sqlenc.stats.measures import WEIGHT, Measure

UNSEEN = one_of("value", "null", "error")


class Encoder(Configured):
    """Turns each of its keys into features."""

    positional = ("*columns",)
    family: ClassVar[Literal["code", "statistic", "hashed"]]
    uses_target: ClassVar[bool] = False
    tasks: ClassVar[tuple[Task, ...]] = ("binary", "multiclass", "regression")
    takes_words: ClassVar[bool] = False
    """Whether it encodes each item of a list, or each piece of a text."""
    preset_scheme: ClassVar[str | None] = None

    columns: tuple[Key, ...] = option(REQUIRED, one_or_more(KEY))
    name: str | None = option(None, TEXT)

    # Some encoders declare these as options. The others answer with these values.
    unseen: str | float = "value"
    scheme: Any = None
    noise: float | None = None
    separator: str | None = None
    trim: bool = False
    drop_class: bool = False
    serving_only: bool = False

    @property
    def key_groups(self) -> list[tuple[Key, ...]]:
        """The keys that are encoded together; usually each one stands alone."""
        return [(key,) for key in self.columns]

    @property
    def keys(self) -> tuple[Key, ...]:
        """Every key that the encoder reads."""
        return self.columns

    @property
    def hashes(self) -> bool:
        """Whether the keys' text is needed, which fractions do not have."""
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
    def adds_up(self) -> bool:
        """Whether the stats of two batches give those of both."""
        return True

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
