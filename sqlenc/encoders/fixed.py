"""Features that are given, not fitted."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from sqlenc import sql
from sqlenc.columns.keys import KeyLike
from sqlenc.columns.names import Suffix
from sqlenc.encoders.codes import Arrays, Code, Numbers
from sqlenc.encoders.levels import Levels
from sqlenc.encoders.shared_options import Missing, NameOption, Unseen
from sqlenc.options import FLAG, LEVEL, REQUIRED, TEXT, number, one_or_more, option, pairs_of, rule
from sqlenc.sql import Expr

_ROW = one_or_more(number(-1e300, 1e300)) | rule("null", lambda value: value is None)
Row = tuple[float, ...] | None


class Fixed(Code):
    """Looks each level up in `table`, which gives it a number for each of `names`, or NULLs.

    Any other level gets `default`. With `indicators`, a level has just one number: which of the
    columns is 1, or -1 for none. `serving_only` marks numbers that were learned from a target.

    `unseen` and `missing` are as in CodeOptions. `columns` are the keys, and `options` those of
    NameOption.

    >>> rows = pd.DataFrame({"shop": ["a", "b"]})
    >>> model = se.Plan([se.Fixed("shop", table={"a": 0.5}, default=0)]).fit(rows)
    >>> model.transform(rows, keep=[]).round(3).values.tolist()
    [[0.5], [0.0]]
    """

    tag = "fixed"
    order = "sorted"
    min_count = None
    max_levels = None
    lists_every_level = False

    table: tuple[tuple[Any, Row], ...] = option(REQUIRED, pairs_of(LEVEL, _ROW))
    names: tuple[str, ...] = option(("value",), one_or_more(TEXT))
    default: Row = option(None, _ROW)
    indicators: bool = option(False, FLAG)
    serving_only: bool = option(False, FLAG)

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            unseen: Unseen = "value",
            missing: Missing = "level",
            table: Mapping[Any, float | Sequence[float] | None] | Sequence[tuple[Any, Any]],
            names: str | Sequence[str] = ("value",),
            default: float | Sequence[float] | None = None,
            indicators: bool = False,
            serving_only: bool = False,
            **options: Unpack[NameOption],
        ) -> None: ...

    @property
    def _width(self) -> int:
        return 1 if self.indicators else len(self.names)

    def faults(self) -> Iterator[str]:
        rows = [self.default, *(row for _, row in self.table)]
        if not self.table or any(row is not None and len(row) != self._width for row in rows):
            yield (
                f"table= must hold some levels, and it and default= {self._width} numbers for each."
            )

    @property
    def listed(self) -> tuple[Any, ...]:
        return tuple(level for level, _ in self.table)

    def suffixes(self, levels: Levels) -> list[Suffix]:
        return [Suffix.of_level(name) for name in self.names]

    def numbers(self, levels: Levels) -> Arrays:
        rows = [self.default] * (levels.count + 1)
        for level, row in self.table:
            rows[levels.find(level, "table")] = row
        columns = zip(*(row or (0,) * self._width for row in rows), strict=True)
        numbers = {f"value_{at}": np.array(column) for at, column in enumerate(columns)}
        defined = np.array([row is not None for row in rows], np.int32)
        return numbers if defined.all() else numbers | {"has_value": defined}

    def features(self, numbers: Numbers, levels: Levels) -> list[Expr]:
        features = [
            sql.indicator(sql.equal(numbers["value_0"], at))
            if self.indicators
            else numbers[f"value_{at}"]
            for at in range(len(self.names))
        ]
        if "has_value" not in numbers:
            return features
        return [sql.case((sql.equal(numbers["has_value"], 1), feature)) for feature in features]

    def entry(self, numbers: Numbers) -> tuple[Expr, Expr] | None:
        is_sparse = self.indicators and "has_value" not in numbers
        return (numbers["value_0"], sql.literal(1)) if is_sparse else None
