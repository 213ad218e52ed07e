"""Cross-fitting: a row is encoded from the other folds."""

import hashlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from sqlenc import sql
from sqlenc.columns.reader import Reader
from sqlenc.errors import brief
from sqlenc.options import COLUMN, integer, option
from sqlenc.schemes.base import Cells, Scheme
from sqlenc.sql import Expr

MAX_FOLDS = 1000
FEW_GROUPS = 100
"""Up to this many groups are dealt out evenly, and not hashed into folds."""


class _Folds(Scheme):
    by: str | None = option(None, COLUMN)

    @property
    def group_columns(self) -> tuple[str, ...]:
        return () if self.by is None else (self.by,)

    def _fold(self, reader: Reader, folds: int, purpose: str) -> Expr:
        """A hash could put a few groups all in one fold, so those are dealt out like cards."""
        serial = reader.serial(self.by)
        deck = sorted(
            reader.dealt_groups.get(self.by or "", ()),
            key=lambda group: hashlib.sha256(f"{reader.seed}:{purpose}:{group}".encode()).digest(),
        )
        hands = [
            (sql.among(serial, sorted(deck[fold::folds])), fold)
            for fold in range(min(folds, len(deck)))
        ]
        return sql.case(*hands, otherwise=reader.shuffled(serial, purpose) % folds)

    def sees(self, own: Expr, counted: Expr) -> Expr:
        return counted.neq(own)

    def why_nothing_counts(self, first: Any, last: Any, latest: float) -> str | None:
        if first != last:
            return None
        if self.identities:
            return (
                f"the rows that can be counted have only one value of {brief(self.identities[0])}, "
                "so that fold has nothing to count. Use a column with more values."
            )
        return (
            "the rows that can be counted all fall in one fold, which then has nothing to count. "
            "Fit on more rows, and give each a row id of its own."
        )


class KFold(_Folds):
    """Counts the other folds, for the prior too. The default scheme.

    Folds come from a seeded hash of the row id. `by` hashes another column instead, which keeps
    a group such as a customer in one fold. `column` names folds that you made yourself.

    `folds` is their number. `noise` is the scale of seeded Laplace noise on each level's target
    sum.

    >>> rows = pd.DataFrame({"shop": "a", "day": [1, 2, 3, 4], "sold": [1, 0, 0, 1]})
    >>> scheme = se.KFold(column="day")
    >>> model = se.Plan([se.MEstimate("shop", m=0)], target="sold", scheme=scheme).fit(rows)
    >>> model.transform(rows, training=True).iloc[:, -1].round(3).tolist()
    [0.333, 0.667, 0.667, 0.333]
    """

    tag = "k_fold"
    positional = ("folds",)
    serves_order_statistics = True

    folds: int = option(5, integer(2, MAX_FOLDS))
    column: str | None = option(None, COLUMN)

    if TYPE_CHECKING:

        def __init__(
            self,
            folds: int = 5,
            *,
            by: str | None = None,
            column: str | None = None,
            noise: float | None = None,
        ) -> None: ...

    def faults(self) -> Iterator[str]:
        if self.by is not None and self.column is not None:
            yield "give by= (groups to keep together) or column= (your own folds), not both."

    def idle_options(self) -> Iterator[str]:
        if self.column is not None and "folds" in self.options(defaults=False):
            yield "column= names your own folds, so leave out their number."

    @property
    def position_count(self) -> int | None:
        return self.folds if self.column is None else None

    @property
    def fold_columns(self) -> tuple[str, ...]:
        return () if self.column is None else (self.column,)

    def position(self, reader: Reader) -> dict[str, Expr]:
        if self.column is not None:
            return {"fold": reader.identity(self.column)}
        return {"fold": self._fold(reader, self.folds, "fold")}

    def sums(self, cells: Cells) -> str:
        return cells.all_others("by_fold", "other_folds")


class NestedKFold(_Folds):
    """Averages `inner` estimates, each from the other outer folds less one inner fold.

    `outer` is the number of outer folds, and `by` keeps a group together, as in KFold. `noise` is
    the scale of seeded Laplace noise on each level's target sum.

    >>> se.Plan([se.Target("shop")], target="sold", scheme=se.NestedKFold(10, 5)).scheme
    NestedKFold(outer=10, inner=5)
    """

    tag = "nested_k_fold"
    positional = ("outer", "inner")

    outer: int = option(20, integer(2, MAX_FOLDS))
    inner: int = option(10, integer(2, 50))

    if TYPE_CHECKING:

        def __init__(
            self,
            outer: int = 20,
            inner: int = 10,
            *,
            by: str | None = None,
            noise: float | None = None,
        ) -> None: ...

    @property
    def views(self) -> int:
        return self.inner

    def position(self, reader: Reader) -> dict[str, Expr]:
        return {"fold": self._fold(reader, self.outer, "fold")}

    def omitting_view(self, reader: Reader) -> Expr:
        return self._fold(reader, self.inner, "inner fold")

    def details(self, reader: Reader) -> dict[str, Expr]:
        return {"inner_fold": self.omitting_view(reader)}

    def sums(self, cells: Cells) -> str:
        inner_fold = sql.column("inner_fold", cells.aggregator.rows)
        wanted = {
            self.view_column(measure, view): (measure, view)
            for view in range(self.inner)
            for measure in cells.measures
        }
        partials = {
            name: cells.aggregator.partial(measure, only=inner_fold.neq(view))
            for name, (measure, view) in wanted.items()
        }
        table = cells.add("by_fold", partials)
        sums = {name: cells.others(table, name, measure) for name, (measure, _) in wanted.items()}
        return cells.derive(
            "other_folds",
            "For each, the sums of the other folds, less each inner fold in turn",
            table,
            sums,
        )
