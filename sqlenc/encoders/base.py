"""The three families of encoder share this base; codes and statistics have their own too."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from sqlenc.columns.keys import KEY, Key
from sqlenc.options import (
    REQUIRED,
    TEXT,
    Configured,
    integer,
    number,
    one_of,
    one_or_more,
    option,
)

UNSEEN = one_of("value", "null", "error")


class Encoder(Configured):
    """Turns each of its keys into features."""

    positional = ("*columns",)
    uses_target: ClassVar[bool] = False
    takes_words: ClassVar[bool] = False
    serving_only: bool = False

    columns: tuple[Key, ...] = option(REQUIRED, one_or_more(KEY))
    name: str | None = option(None, TEXT)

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

    def to_plain(self, *, defaults: bool = True) -> Any:
        return {"encoder": self.tag, **super().to_plain(defaults=defaults)}


class Fitting(Encoder):
    """An encoder that learns levels, and so can meet one that it has not seen."""

    unseen: str | float = option("value", UNSEEN)
    min_count: float | None = option(None, number(0))
    max_levels: int | None = option(None, integer(2))

    @property
    def pools(self) -> bool:
        return self.min_count is not None or self.max_levels is not None

    def _pooling_faults(self, option_name: str) -> Iterator[str]:
        if self.pools:
            yield f"min_count= and max_levels= do not go with {option_name}; leave one out."
