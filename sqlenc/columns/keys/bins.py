"""A number cut into ranges."""

import bisect
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from sqlenc import sql
from sqlenc.columns.keys.base import Input, Part
from sqlenc.columns.reader import ColumnTypes, Reader
from sqlenc.columns.types import ColumnType, value_text
from sqlenc.errors import brief
from sqlenc.options import (
    COLUMN,
    REQUIRED,
    integer,
    list_of,
    number,
    one_of,
    one_or_more,
    option,
    rule,
)
from sqlenc.sql import Expr

MAX_BINS = 1000
MAX_TARGET_BINS = 100
LARGEST_EDGE = 1e300
_EDGE = number(-LARGEST_EDGE, LARGEST_EDGE)


@dataclass(frozen=True)
class Range:
    """From `low` up to, but without, `high`. None is an open end."""

    low: str | None
    high: str | None

    def __repr__(self) -> str:
        if self.low is None:
            return "any" if self.high is None else f"under {self.high}"
        return f"{self.low} and over" if self.high is None else f"{self.low} to {self.high}"


def _edge_texts(edges: Sequence[float]) -> list[str]:
    """Six digits, or as many as it takes to show a whole part and to tell the edges apart."""
    for digits in itertools.count(6):
        rounded = [e if abs(e) >= 10**digits else float(f"{e:.{digits}g}") for e in edges]
        if len(set(rounded)) == len(edges):
            break
    return [value_text(edge) if abs(edge) < 1e16 else repr(edge) for edge in rounded]


class Bins(Part):
    """A number's ranges as levels: `Bins("age", 10)`. A range includes its lower edge.

    The `column` is cut into at most `count` ranges, of which the outer two are open. `strategy` is
    "quantile" for about equal rows, "uniform" for equal widths, or "target" for those that tell
    most about the plan's target. Then each has at least `min_share` of the rows, and `monotonic`
    makes their mean targets go "up", "down", whichever is better ("auto"), or any way (None).
    `edges` are your own instead. NULL and each value in `special` are levels of their own.

    >>> rows = pd.DataFrame({"age": [17, 18, 30, 64]})
    >>> se.Plan([se.OneHot(se.Bins("age", edges=[18, 25]))]).fit(rows).feature_names
    ['age_under_18', 'age_18_to_25', 'age_25_and_over']
    """

    tag = "bins"
    positional = ("column", "count")
    column: str = option(REQUIRED, COLUMN)
    count: int = option(10, integer(2, MAX_BINS))
    strategy: str = option("quantile", one_of("quantile", "uniform", "target"))
    edges: tuple[float, ...] | None = option(None, list_of(_EDGE, least=0))
    special: tuple[float, ...] | None = option(None, one_or_more(_EDGE))
    monotonic: str | None = option(
        "auto", one_of("auto", "up", "down") | rule("None", lambda value: value is None)
    )
    min_share: float = option(0.05, number(0, 0.5))

    if TYPE_CHECKING:

        def __init__(
            self,
            column: str,
            count: int = 10,
            *,
            strategy: Literal["quantile", "uniform", "target"] = "quantile",
            edges: Sequence[float] | None = None,
            special: float | Sequence[float] | None = None,
            monotonic: Literal["auto", "up", "down"] | None = "auto",
            min_share: float = 0.05,
        ) -> None: ...

    def faults(self) -> Iterator[str]:
        changed, edges, special = self.options(defaults=False), self.edges or (), self.special or ()
        for low, high in itertools.pairwise(edges):
            if float(low) >= float(high):
                yield (
                    f"the edges of {brief(self.column)} must rise, but {high} follows {low}. Sort "
                    "them, and give each once."
                )
                break
        if max(len(edges) + 1, len(special)) > MAX_BINS:
            yield f"it takes at most {MAX_BINS:,} ranges, and as many special values."
        if len(set(map(float, special))) < len(special):
            yield f"special= repeats a value, in {brief(special)}. Give each once."
        if self.edges is not None and changed.keys() & {"count", "strategy"}:
            yield "edges= says where to cut, so leave out count= and strategy=."
        if not self.uses_target and changed.keys() & {"monotonic", "min_share"}:
            yield "monotonic= and min_share= are for strategy='target'. Leave them out."
        if self.uses_target and self.count > MAX_TARGET_BINS:
            yield f"strategy='target' chooses at most {MAX_TARGET_BINS} ranges, not {self.count}."

    @property
    def name(self) -> str:
        return self.column

    @property
    def inputs(self) -> Sequence[Input]:
        return [(self.column, ColumnType.QUANTITY)]

    @property
    def uses_target(self) -> bool:
        return self.strategy == "target"

    def column_type(self, types: ColumnTypes) -> ColumnType:
        return ColumnType.BIGINT

    def cuts(self, types: ColumnTypes) -> list[float]:
        """The edges, given or fitted."""
        return list(map(float, types.edges[self] if self.edges is None else self.edges))

    @property
    def apart(self) -> list[float]:
        return list(map(float, self.special or ()))

    def value(self, reader: Reader) -> Expr:
        """The range's number from 0. The special values come after the ranges."""
        edges = self.cuts(reader.types)
        x = reader.named(self.column, "number", reader.source.number(self.column))
        special = [(sql.equal(x, v), at) for at, v in enumerate(self.apart, len(edges) + 1)]
        return sql.cast(sql.by_range(x, edges, range(len(edges) + 1), first=special), "BIGINT")

    def finder(self, types: ColumnTypes) -> Callable[[Any], Any]:
        edges = self.cuts(types)
        special = {value: at for at, value in enumerate(self.apart, len(edges) + 1)}

        def find(value: Any) -> int | None:
            if type(value) not in (int, float) or not abs(value) <= LARGEST_EDGE:
                return None
            return special.get(float(value)) or bisect.bisect_right(edges, float(value))

        return find

    def declared_levels(self, types: ColumnTypes) -> Sequence[Any]:
        return range(len(self.cuts(types)) + 1 + len(self.apart))

    def shown(self, level: Any, types: ColumnTypes) -> Any:
        ends = [None, *_edge_texts(self.cuts(types)), None]
        if level is None or level >= len(ends) - 1:
            return level and (self.special or ())[level - len(ends) + 1]
        return Range(*ends[level : level + 2])

    def example(self, level: Any, types: ColumnTypes) -> Any:
        """Right on an edge, or just below the first."""
        edges = self.cuts(types)
        below = edges[0] - max(math.ulp(edges[0]), 1e-9) if edges else 0.0
        return None if level is None else [below, *edges, *self.apart][level]
