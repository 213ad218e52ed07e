"""Counts of rows, and of rows by class."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Unpack, get_args

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.keys import Bucket, Key, KeyLike
from sqlenc.encoders.base import UNSEEN
from sqlenc.encoders.shared_options import (
    Missing,
    PoolingOptions,
    SchemeLike,
    SupervisedOptions,
    Unseen,
)
from sqlenc.encoders.statistic import Features, FormulaInputs, Statistic, Supervised
from sqlenc.errors import listing
from sqlenc.options import (
    FLAG,
    Configured,
    Rule,
    from_options,
    integer,
    number,
    one_of,
    one_or_more,
    option,
)
from sqlenc.sql import Expr
from sqlenc.stats.measures import WEIGHT, Measure


class CountMin(Configured):
    """A sketch: `depth` hashed rows of `width` counters, read by their minimum.

    It stores no level and never underestimates. With probability `1 - exp(-depth)`, a count
    is too high by at most `e * rows / width`.

    >>> rows = pd.DataFrame({"shop": ["a", "a", "b"]})
    >>> model = se.Plan([se.Count("shop", sketch=se.CountMin(1024, 2))]).fit(rows)
    >>> model.transform(rows, keep=[]).round(3).values.tolist()
    [[2], [2], [1]]
    """

    positional = ("width", "depth")
    width: int = option(65536, integer(1, 2**24))
    depth: int = option(4, integer(1, 16))

    if TYPE_CHECKING:

        def __init__(self, width: int = 65536, depth: int = 4) -> None: ...


def _sketch(value: Any) -> Any:
    if not isinstance(value, CountMin | Mapping):
        raise ValueError(value)
    return value if isinstance(value, CountMin) else from_options(CountMin, value)


class _Counting(Statistic):
    counts_rows = True

    normalize: bool = option(False, FLAG)
    log: bool = option(False, FLAG)
    sketch: CountMin | None = option(
        None, Rule("se.CountMin(...) or {width: ..., depth: ...}", _sketch)
    )

    def faults(self) -> Iterator[str]:
        yield from super().faults()
        if self.normalize and self.log:
            yield "choose normalize= or log=, not both."
        if self.sketch is not None:
            yield from self._pooling_faults("sketch=")
            if self.unseen != "value":
                yield "a sketch cannot tell which levels it has seen, so leave out unseen=."

    @property
    def hashes(self) -> bool:
        return self.sketch is not None

    def groupings(self, key: Key) -> tuple[Key, ...]:
        if self.sketch is None:
            return (key,)
        return tuple(
            Bucket(key, self.sketch.width, salt=f"{row}:") for row in range(self.sketch.depth)
        )

    def deciding_key(self, key: Key) -> Key:
        return key

    def _count(self, x: FormulaInputs, count: Expr) -> Expr:
        """A count as a feature: on the scale of all fitted rows, and bounded if asked."""
        counted = x.counted.get(self.measures[0])
        if self.normalize:
            return sql.ratio(count, counted)
        if x.full is not None:
            count = sql.ratio(count * x.full.get(self.measures[0]), counted)
        return exp.Ln(this=count + 1) if self.log else count


class Count(_Counting):
    """The level's rows: `n`, or `n/N` with `normalize`, or `ln(1+n)` with `log`.

    Unseen: 0, or the number given. Training counts all rows, unless the scheme is PointInTime
    or is set on this encoder.

    `sketch` stores counters in place of levels; see CountMin. `unseen` is "value", "null", "error"
    or that number. `scheme` is one of its own, in place of the plan's. `missing` is as in
    CodeOptions. `columns` are the keys, and `options` those of PoolingOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "a", "b"]})
    >>> se.Plan([se.Count("shop")]).fit(rows).transform(rows, keep=[]).round(3).values.tolist()
    [[2], [2], [1]]
    """

    tag = "count"

    unseen: str | float = option("value", UNSEEN | number())

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            unseen: Unseen | float = "value",
            missing: Missing = "level",
            scheme: SchemeLike | None = None,
            normalize: bool = False,
            log: bool = False,
            sketch: CountMin | Mapping[str, int] | None = None,
            **options: Unpack[PoolingOptions],
        ) -> None: ...

    @property
    def measures(self) -> tuple[Measure, ...]:
        return (WEIGHT,)

    @property
    def feature_names(self) -> Sequence[str]:
        return ["count"]

    def formula(self, x: FormulaInputs) -> Features:
        count = self._count(x, sql.least(*(level.weight for level in x.levels)))
        is_whole = x.whole and x.full is None and not (self.normalize or self.log)
        return {"count": sql.cast(count, "BIGINT") if is_whole else count}


_COUNTS = ("positives", "negatives", "total")
BinStat = Literal[
    "positives",
    "negatives",
    "total",
    "rate",
    "negative_rate",
    "odds",
    "log_odds",
    "odds_ratio",
    "log_odds_ratio",
]
_RATIOS = tuple(name for name in get_args(BinStat) if name not in _COUNTS)


class BinCounts(_Counting, Supervised):
    """Counts of each class, and ratios of them with `smoothing` imaginary rows at the prior.

    `odds_ratio` is the level's odds over the odds of all other rows. `min_count` pools rare
    levels into a back-off bin and adds a flag for it. Unseen: the formulas at `n = 0`.
    With `smoothing=0`, a ratio that has no finite value is NULL.

    `stats` chooses the features. `normalize`, `log` and `sketch` apply to the counts, as in Count.
    `columns` are the keys, and `options` those of SupervisedOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "a", "a", "b"], "sold": [1, 1, 0, 0]})
    >>> counts = se.BinCounts("shop", stats=["positives", "total"])
    >>> model = se.Plan([counts], target="sold").fit(rows)
    >>> model.transform(rows[2:], training=False, keep=[]).round(3).values.tolist()
    [[2.0, 3.0], [0.0, 1.0]]
    """

    tag = "bin_counts"
    tasks = ("binary", "multiclass")
    classless = ("total", "backoff")

    stats: tuple[str, ...] = option(
        ("positives", "negatives", "rate", "log_odds_ratio"),
        one_or_more(one_of(*get_args(BinStat))),
    )
    smoothing: float = option(1, number(0))

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            normalize: bool = False,
            log: bool = False,
            sketch: CountMin | Mapping[str, int] | None = None,
            stats: BinStat | Sequence[BinStat] = (
                "positives",
                "negatives",
                "rate",
                "log_odds_ratio",
            ),
            smoothing: float = 1,
            **options: Unpack[SupervisedOptions],
        ) -> None: ...

    def idle_options(self) -> Iterator[str]:
        changed = self.options(defaults=False)
        for name, stats in {"normalize": _COUNTS, "log": _COUNTS, "smoothing": _RATIOS}.items():
            if name in changed and set(stats).isdisjoint(self.stats):
                yield f"{name}= applies to {listing(stats)}, and stats= has none. Leave it out."

    @property
    def feature_names(self) -> Sequence[str]:
        return [*dict.fromkeys(self.stats), *(["backoff"] if self.pools else [])]

    def formula(self, x: FormulaInputs) -> Features:
        positives = sql.least(*(level.s for level in x.levels))
        negatives = sql.least(*(x.rest(level.n, level.s) for level in x.levels))
        positives, negatives = x.let("positives", positives), x.let("negatives", negatives)
        total = sql.least(*(level.n for level in x.levels))
        counts = zip(_COUNTS, (positives, negatives, total), strict=True)
        features = {name: self._count(x, count) for name, count in counts}
        features |= self._ratios(x, positives, negatives)
        features["backoff"] = x.pooled
        return {name: features[name] for name in self.feature_names}

    def _ratios(self, x: FormulaInputs, positives: Expr, negatives: Expr) -> Features:
        overall, m = x.overall, sql.literal(self.smoothing)
        all_negatives = x.let("all_negatives", x.rest(overall.n, overall.s))
        extra_yes, extra_no = x.prior * m, sql.ratio(all_negatives, overall.n) * m
        yes, no = positives + extra_yes, negatives + extra_no
        other_yes = x.rest(overall.s, positives) + extra_yes
        other_no = x.rest(all_negatives, negatives) + extra_no
        odds, odds_ratio = sql.ratio(yes, no), sql.ratio(yes * other_no, no * other_yes)
        values = (
            *(sql.ratio(yes, yes + no), sql.ratio(no, yes + no)),
            *(odds, sql.ln(odds), odds_ratio, sql.ln(odds_ratio)),
        )
        return dict(zip(_RATIOS, values, strict=True))
