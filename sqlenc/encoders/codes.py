"""Codes: features that follow from a level's index and the number of levels."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray
from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.keys import Key, KeyLike
from sqlenc.columns.names import Numbered, Suffix
from sqlenc.encoders.base import UNSEEN, LevelEncoder
from sqlenc.encoders.levels import INDEX, Levels
from sqlenc.encoders.shared_options import CodeOptions, Missing, Order, PoolingOptions, Unseen
from sqlenc.errors import brief
from sqlenc.options import FLAG, LEVEL, TEXT, integer, list_of, number, one_of, option, pairs_of
from sqlenc.sql import Expr
from sqlenc.stats.measures import FIRST, WEIGHT, Measure

Numbers = Mapping[str, Expr]
Arrays = dict[str, NDArray[Any]]
_REFERENCE = -2


def indexes(levels: Levels) -> NDArray[np.int32]:
    """Each index, and then -1 for an unseen level."""
    return np.append(np.arange(levels.count), -1).astype(np.int32)


class Code(LevelEncoder):
    """Looks up a few numbers for each level, and spreads them over columns.

    `order` is "sorted", "first_seen", "frequency" (commonest first) or a list of the levels.
    `min_count` and `max_levels` pool the long tail into one level, which unseen levels join.
    """

    family = "code"
    lists_every_level = True
    """Whether a level that the plan does not list is a mistake."""

    order: str | tuple[Any, ...] = option(
        "sorted", one_of("sorted", "first_seen", "frequency") | list_of(LEVEL)
    )

    def faults(self) -> Iterator[str]:
        if self.listed is not None:
            yield from self._pooling_faults("a list of the levels")

    @property
    def listed(self) -> tuple[Any, ...] | None:
        """The levels, if the plan spells them out."""
        return None if isinstance(self.order, str) else self.order

    @property
    def kept_measures(self) -> tuple[Measure, ...]:
        return (WEIGHT, FIRST) if self.order == "first_seen" else (WEIGHT,)

    def unseen_is_null(self, levels: Levels) -> bool:
        return self.unseen == "null"

    def suffixes(self, levels: Levels) -> Sequence[Suffix] | Numbered:
        raise NotImplementedError

    def numbers(self, levels: Levels) -> Arrays:
        """The numbers to look up: an entry for each index, and a last one for unseen levels."""
        return {INDEX: indexes(levels)}

    def features(self, numbers: Numbers, levels: Levels) -> list[Expr]:
        raise NotImplementedError

    def entry(self, numbers: Numbers) -> tuple[Expr, Expr] | None:
        """The place and value of the one feature that is not 0, where that is how it works."""
        return None


class Ordinal(Code):
    """The level's index from 0, or its number in `mapping`. Unseen: -1, or the number given.

    `unseen` is "value", "null", "error" or that number. `order` and `missing` are as in
    CodeOptions. `columns` are the keys, and `options` those of PoolingOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "b", "c"]})
    >>> model = se.Plan([se.Ordinal("shop", order=["c", "a", "b"])]).fit(rows)
    >>> model.transform(rows, keep=[]).round(3).values.tolist()
    [[1], [2], [0]]
    """

    tag = "ordinal"

    unseen: str | float = option("value", UNSEEN | number())
    mapping: tuple[tuple[Any, float], ...] | None = option(None, pairs_of(LEVEL, number()))

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            unseen: Unseen | float = "value",
            missing: Missing = "level",
            order: Order = "sorted",
            mapping: Mapping[Any, float] | None = None,
            **options: Unpack[PoolingOptions],
        ) -> None: ...

    def faults(self) -> Iterator[str]:
        yield from super().faults()
        if self.mapping is not None and (self.order != "sorted" or not self.mapping):
            yield "mapping= must give a number for each level, and takes the place of order=."

    @property
    def listed(self) -> tuple[Any, ...] | None:
        return super().listed if self.mapping is None else tuple(level for level, _ in self.mapping)

    def suffixes(self, levels: Levels) -> list[Suffix]:
        return [Suffix("ordinal")]

    def numbers(self, levels: Levels) -> Arrays:
        unseen = -1 if isinstance(self.unseen, str) else self.unseen
        if self.mapping is None:
            return {"code": np.append(np.arange(levels.count), unseen)}
        codes = [unseen] * (levels.count + 1)
        for level, code in self.mapping:
            codes[levels.find(level, "mapping")] = code
        return {"code": np.array(codes)}

    def features(self, numbers: Numbers, levels: Levels) -> list[Expr]:
        return [numbers["code"]]


class OneHot(Code):
    """An indicator for each level; `values` gives its off and on numbers. Unseen: all off.

    `columns` are the keys, and `options` those of CodeOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "b", "c"]})
    >>> se.Plan([se.OneHot("shop")]).fit(rows).transform(rows, keep=[]).round(3).values.tolist()
    [[1, 0, 0], [0, 1, 0], [0, 0, 1]]
    """

    tag = "one_hot"

    values: tuple[float, ...] = option((0, 1), list_of(number()))

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            values: Sequence[float] = (0, 1),
            **options: Unpack[CodeOptions],
        ) -> None: ...

    def faults(self) -> Iterator[str]:
        yield from super().faults()
        if len(self.values) != 2 or self.values[0] == self.values[1]:
            yield f"values must be two different numbers, off and on, not {brief(self.values)}."

    @property
    def gives_flags(self) -> bool:
        return self.values == (0, 1) and "null" not in (self.unseen, self.missing)

    def suffixes(self, levels: Levels) -> list[Suffix]:
        return levels.suffixes()

    def features(self, numbers: Numbers, levels: Levels) -> list[Expr]:
        off, on = map(sql.constant, self.values)
        return [
            sql.case((sql.equal(numbers[INDEX], at), on), otherwise=off)
            for at in range(levels.count)
        ]

    def entry(self, numbers: Numbers) -> tuple[Expr, Expr] | None:
        off, on = self.values
        return (numbers[INDEX], sql.constant(on)) if off == 0 else None


class MultiHot(Code):
    """An indicator for each item of a list, or each piece of text split at `separator`.

    Unseen items, empty pieces and NULL set nothing. `trim` takes up to seven spaces off each end of
    each item.

    `order` is as in CodeOptions. `columns` are the keys, and `options` those of PoolingOptions.

    >>> rows = pd.DataFrame({"shop": ["a;b", "b"]})
    >>> model = se.Plan([se.MultiHot("shop", separator=";")]).fit(rows)
    >>> model.transform(rows, keep=[]).round(3).values.tolist()
    [[1, 1], [0, 1]]
    """

    tag = "multi_hot"
    takes_words = True
    unseen = "value"
    missing = "level"

    separator: str | None = option(None, TEXT)
    trim: bool = option(False, FLAG)

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            order: Order = "sorted",
            separator: str | None = None,
            trim: bool = False,
            **options: Unpack[PoolingOptions],
        ) -> None: ...

    @property
    def hashes(self) -> bool:
        return True

    def key_fault(self, key: Key, lists: Sequence[str]) -> str | None:
        if lists or self.separator is not None:
            return super().key_fault(key, lists)
        return f"{key!r} is not a list, so MultiHot needs a separator= to split it at."

    def suffixes(self, levels: Levels) -> list[Suffix]:
        return levels.suffixes()


class Dummy(Code):
    """An indicator for each level but `reference`, by default the first. Unseen: zeros.

    `columns` are the keys, and `options` those of CodeOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "b", "c"]})
    >>> se.Plan([se.Dummy("shop")]).fit(rows).transform(rows, keep=[]).round(3).values.tolist()
    [[0, 0], [1, 0], [0, 1]]
    """

    tag = "dummy"

    reference: Any = option(None, LEVEL)

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            reference: Any = None,
            **options: Unpack[CodeOptions],
        ) -> None: ...

    def _default_reference(self, levels: Levels) -> int:
        return 0

    def _reference(self, levels: Levels) -> int | None:
        if self.reference is None:
            return self._default_reference(levels) if levels.ranks else None
        return levels.find(self.reference, "reference")

    def suffixes(self, levels: Levels) -> list[Suffix]:
        reference = self._reference(levels)
        return [suffix for at, suffix in enumerate(levels.suffixes()) if at != reference]

    def _width(self, levels: Levels) -> int:
        return levels.count - (levels.ranks > 0)

    def numbers(self, levels: Levels) -> Arrays:
        slots, reference = indexes(levels), self._reference(levels)
        if reference is not None:
            slots[reference + 1 : -1] -= 1
            slots[reference] = _REFERENCE
        return {"slot": slots}

    def features(self, numbers: Numbers, levels: Levels) -> list[Expr]:
        return [sql.indicator(sql.equal(numbers["slot"], at)) for at in range(self._width(levels))]

    def entry(self, numbers: Numbers) -> tuple[Expr, Expr] | None:
        return numbers["slot"], sql.literal(1)


class Effect(Dummy):
    """As Dummy, but the reference, by default the last level, is -1 in every column.

    Also called sum or deviation coding. NULL has only its own indicator. Unseen: zeros.

    `reference` names another level to be the reference. `columns` are the keys, and `options` those
    of CodeOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "b", "c"]})
    >>> se.Plan([se.Effect("shop")]).fit(rows).transform(rows, keep=[]).round(3).values.tolist()
    [[1, 0], [0, 1], [-1, -1]]
    """

    tag = "effect"

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            reference: Any = None,
            **options: Unpack[CodeOptions],
        ) -> None: ...

    def _default_reference(self, levels: Levels) -> int:
        return levels.ranks - 1

    def features(self, numbers: Numbers, levels: Levels) -> list[Expr]:
        slot = numbers["slot"]
        contrasts = [
            sql.case((sql.equal(slot, at), 1), (sql.equal(slot, _REFERENCE), -1), otherwise=0)
            for at in range(levels.ranks - 1)
        ]
        return contrasts + super().features(numbers, levels)[len(contrasts) :]

    def entry(self, numbers: Numbers) -> None:
        return None


class BaseN(Code):
    """The digits of `index + 1`, most significant first. Unseen: zeros.

    `start=0` gives the digits of the index itself, and then an unseen level is NULL.

    `base` is the number of values that a digit has. `columns` are the keys, and `options` those of
    CodeOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "b", "c"]})
    >>> model = se.Plan([se.BaseN("shop", base=3)]).fit(rows)
    >>> model.transform(rows, keep=[]).round(3).values.tolist()
    [[0, 1], [0, 2], [1, 0]]
    """

    tag = "base_n"
    stem = "digit"

    base: int = option(2, integer(2, 1000))
    start: int = option(1, integer(0, 1))

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            base: int = 2,
            start: int = 1,
            **options: Unpack[CodeOptions],
        ) -> None: ...

    def unseen_is_null(self, levels: Levels) -> bool:
        return super().unseen_is_null(levels) or (self.start == 0 and levels.pool is None)

    def _width(self, levels: Levels) -> int:
        width = 1
        while self.base**width < levels.count + self.start:
            width += 1
        return width

    def suffixes(self, levels: Levels) -> Numbered:
        return Numbered(self.stem, self._width(levels))

    def numbers(self, levels: Levels) -> Arrays:
        return {"code": np.maximum(indexes(levels) + self.start, 0)}

    def features(self, numbers: Numbers, levels: Levels) -> list[Expr]:
        places = [self.base**power for power in reversed(range(self._width(levels)))]
        return [self._digit(numbers["code"] % (place * self.base), place) for place in places]

    def _digit(self, rest: Expr, place: int) -> Expr:
        # Shifts and integer division are spelled differently on every engine; these are not.
        if self.base == 2:
            return sql.indicator(rest >= place)
        return sql.cast(exp.Floor(this=sql.divide(sql.double(rest), place)), "INT")


class Binary(BaseN):
    """The bits of `index + 1`, most significant first. Unseen: zeros.

    `start` is as in BaseN. `columns` are the keys, and `options` those of CodeOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "b", "c"]})
    >>> se.Plan([se.Binary("shop")]).fit(rows).transform(rows, keep=[]).round(3).values.tolist()
    [[0, 1], [1, 0], [1, 1]]
    """

    tag = "binary"
    stem = "bin"
    base = 2

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            start: int = 1,
            **options: Unpack[CodeOptions],
        ) -> None: ...


class Gray(Binary):
    """As Binary, in the Gray code: neighbouring levels differ in one bit. Unseen: zeros.

    `start` is as in BaseN. `columns` are the keys, and `options` those of CodeOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "b", "c"]})
    >>> se.Plan([se.Gray("shop")]).fit(rows).transform(rows, keep=[]).round(3).values.tolist()
    [[0, 1], [1, 1], [1, 0]]
    """

    tag = "gray"
    stem = "gray"

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            start: int = 1,
            **options: Unpack[CodeOptions],
        ) -> None: ...

    def numbers(self, levels: Levels) -> Arrays:
        code = super().numbers(levels)["code"]
        return {"code": code ^ (code >> 1)}
