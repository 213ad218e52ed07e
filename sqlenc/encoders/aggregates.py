"""Statistics of a column that is no target, such as what a customer has spent."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal, Unpack

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.keys import KeyLike
from sqlenc.encoders.shared_options import Missing, PoolingOptions, SchemeLike, Unseen
from sqlenc.encoders.statistic import Features, FormulaInputs, Statistic
from sqlenc.errors import listing
from sqlenc.options import COLUMN, one_of, one_or_more, option
from sqlenc.sql import Expr
from sqlenc.stats.horizon import Horizon
from sqlenc.stats.measures import AGE, DISTINCT, GREATEST, LEAST, SQUARES, WEIGHT, Measure, N, S

AggregateStat = Literal["count", "sum", "mean", "std", "min", "max", "distinct", "since_last"]
_MEASURES = {
    "count": (N,),
    "sum": (N, S),
    "mean": (N, S),
    "std": (N, S, SQUARES),
    "min": (N, LEAST),
    "max": (N, GREATEST),
    "distinct": (DISTINCT,),
    "since_last": (AGE,),
}
_OF_ROWS = ("count", "since_last")
_OF_NUMBERS = ("sum", "mean", "std", "min", "max")
_CANNOT_FORGET = ("min", "max", "distinct")


class Aggregate(Statistic):
    """Statistics `of` another column in each level. Under PointInTime they cover earlier rows.

    `stats` are "count" (of values, or without `of` of rows), "sum", "mean", "std", "min", "max",
    "distinct" and "since_last": the time since the level's latest row, in seconds or in the time
    column's own unit. Where no row counts, as for an unseen level, the counts and the sum are 0
    and the others NULL.

    `scheme` is a PointInTime of its own. `unseen` and `missing` are as in CodeOptions. `columns`
    are the keys, and `options` those of PoolingOptions.

    >>> rows = pd.DataFrame({"user": ["a", "a", "b"], "amount": [10, 30, 5]})
    >>> model = se.Plan([se.Aggregate("user", of="amount", stats=["mean", "max"])]).fit(rows)
    >>> model.transform(rows, keep=[]).values.tolist()
    [[20.0, 30.0], [20.0, 30.0], [5.0, 5.0]]
    """

    tag = "aggregate"
    reads_amounts = True

    of: str | None = option(None, COLUMN)
    stats: tuple[str, ...] = option(("mean",), one_or_more(one_of(*_MEASURES)))

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            of: str | None = None,
            stats: AggregateStat | Sequence[AggregateStat] = ("mean",),
            scheme: SchemeLike | None = None,
            unseen: Unseen = "value",
            missing: Missing = "level",
            **options: Unpack[PoolingOptions],
        ) -> None: ...

    def _among(self, names: Sequence[str]) -> list[str]:
        return [name for name in self.feature_names if name in names]

    def faults(self) -> Iterator[str]:
        if self.of is None and (lacking := [s for s in self.stats if s not in _OF_ROWS]):
            yield f"{listing(lacking)} needs a column to work on. Name it with of=."
        if odd := self._among([*_CANNOT_FORGET, "since_last"]):
            yield from self._pooling_faults(listing(odd))

    def horizon_faults(self, horizon: Horizon | None) -> Iterator[str]:
        if horizon is None:
            if "since_last" in self.stats:
                yield "'since_last' needs each row's time. Give scheme=PointInTime(...)."
            return
        for name, cannot in (
            ("window", _CANNOT_FORGET),
            ("half_life", [*_CANNOT_FORGET, "since_last"]),
        ):
            if getattr(horizon, name) and (odd := self._among(cannot)):
                yield (
                    f"{listing(odd)} cannot forget a row, as {name}= asks. Give that an Aggregate "
                    f"of its own, with scheme=PointInTime({horizon.column!r})."
                )

    @property
    def needs_numbers(self) -> bool:
        return bool(self._among(_OF_NUMBERS))

    @property
    def measures(self) -> tuple[Measure, ...]:
        wanted = (*_MEASURES[name] for name in self.stats if self.of or name != "count")
        return tuple(dict.fromkeys([WEIGHT, *wanted]))

    @property
    def overall_measures(self) -> tuple[Measure, ...]:
        return (WEIGHT,)

    @property
    def feature_names(self) -> Sequence[str]:
        return list(dict.fromkeys(self.stats))

    def formula(self, x: FormulaInputs) -> Features:
        return {name: self._statistic(x, name) for name in self.feature_names}

    def _statistic(self, x: FormulaInputs, name: str) -> Expr:
        level = x.level
        match name:
            case "count":
                count = level.n if self.of else level.weight
                return sql.cast(count, "BIGINT") if x.whole else count
            case "sum":
                return level.s + level.n * sql.literal(x.shift) if x.shift else level.s
            case "mean":
                return x.unshifted(sql.ratio(level.s, level.n))
            case "std":
                squares = x.squared_deviations(level, sql.ratio(level.s, level.n))
                deviation = exp.Sqrt(this=sql.divide(squares, sql.greatest(level.n - 1, 1)))
                return sql.case((x.reaches(level.n, 2), deviation))
            case "distinct":
                return sql.cast(level.get(DISTINCT), "BIGINT")
            case "since_last":
                return sql.case((level.weight > 0, level.get(AGE)))
        return sql.case((level.n > 0, x.unshifted(level.get(_MEASURES[name][1]))))
