"""Schemes in which each row has stats of its own."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from sqlenc import sql
from sqlenc.columns.reader import Reader
from sqlenc.errors import brief
from sqlenc.options import COLUMN, integer, option
from sqlenc.schemes.base import SERIAL, Cells, Scheme, row_position
from sqlenc.sql import Expr
from sqlenc.stats.horizon import Horizon


class Ordered(Scheme):
    """Counts the earlier rows in a seeded random order, averaged over `permutations`.

    `by` names a column that gives a real order; rows that tie in it do not see each other.
    The order of the input is never used, since it leaks when the rows are sorted by target.

    `noise` is the scale of seeded Laplace noise on each level's target sum.

    >>> rows = pd.DataFrame({"shop": "a", "day": [1, 2, 3, 4], "sold": [1, 0, 0, 1]})
    >>> scheme = se.Ordered(by="day")
    >>> model = se.Plan([se.MEstimate("shop", m=0)], target="sold", scheme=scheme).fit(rows)
    >>> model.transform(rows, training=True).iloc[:, -1].round(3).tolist()
    [0.5, 1.0, 0.5, 0.333]
    """

    tag = "ordered"
    positional = ("permutations",)
    prior_from_fit = True

    permutations: int = option(1, integer(1, 50))
    by: str | None = option(None, COLUMN)

    if TYPE_CHECKING:

        def __init__(
            self, permutations: int = 1, *, by: str | None = None, noise: float | None = None
        ) -> None: ...

    def faults(self) -> Iterator[str]:
        if self.by is not None and self.permutations > 1:
            yield "by= gives a single order, so leave out permutations=."

    @property
    def views(self) -> int:
        return self.permutations

    @property
    def times(self) -> tuple[str, ...]:
        return () if self.by is None else (self.by,)

    @property
    def pasts(self) -> Sequence[Horizon]:
        return () if self.by is None else (Horizon(self.by),)

    @property
    def needs_unique_ids(self) -> bool:
        return self.by is None

    def position(self, reader: Reader) -> dict[str, Expr]:
        return row_position(reader) if self.by is None else {"moment": reader.moment(self.by)}

    def why_nothing_counts(self, first: Any, last: Any, latest: float) -> str | None:
        if self.by is None or (first is not None and first < latest):
            return None
        return (
            f"no row that can be counted comes before another in {brief(self.by)}. Use a column "
            "with more values, or leave out by=."
        )

    def turns(self, reader: Reader, serial: Expr) -> list[Expr] | None:
        if self.by is not None:
            return None
        return [reader.shuffled(serial, f"order {view}") for view in range(self.permutations)]

    def sums(self, cells: Cells) -> str:
        if (each := self.turns(cells.reader, sql.column(SERIAL, cells.aggregator.rows))) is None:
            return cells.all_earlier("by_moment")
        turns = {f"turn_{view}": turn for view, turn in enumerate(each)}
        table = cells.add("by_row", turns | cells.each(cells.aggregator.partial))
        sums = {}
        for view, turn in enumerate(turns):
            order = list(sql.columns([turn, *cells.position], table).values())
            for measure in cells.measures:
                earlier = cells.earlier(table, measure.name, order)
                sums[self.view_column(measure, view)] = cells.aggregator.finish(measure, earlier)
        return cells.derive(
            "earlier", "For each, the sums of those before it in a random order", table, sums
        )


class OtherRows(Scheme):
    """Counts every other row, and adds noise to the level's target sum.

    Without noise, a tree reads a row's target off the gap that the row leaves. The default is
    Laplace noise with a scale of the target's standard deviation times the root of `n`.

    `noise` sets another scale.

    >>> rows = pd.DataFrame({"shop": "a", "day": [1, 2, 3, 4], "sold": [1, 0, 0, 1]})
    >>> scheme = se.OtherRows(noise=0)
    >>> model = se.Plan([se.MEstimate("shop", m=0)], target="sold", scheme=scheme).fit(rows)
    >>> model.transform(rows, training=True).iloc[:, -1].round(3).tolist()
    [0.333, 0.667, 0.667, 0.333]
    """

    tag = "other_rows"
    prior_from_fit = True
    rescales_counts = False
    noisy_by_default = True
    counts_all_others = True

    if TYPE_CHECKING:

        def __init__(self, *, noise: float | None = None) -> None: ...

    @property
    def needs_unique_ids(self) -> bool:
        return True

    def position(self, reader: Reader) -> dict[str, Expr]:
        return row_position(reader)

    def sums(self, cells: Cells) -> str:
        return cells.all_others("by_row", "other_rows")
