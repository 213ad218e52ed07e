"""Numbers that stay numbers: clipped, imputed and scaled."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Literal, Protocol, Unpack

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.keys import Column, DatePart, Input, KeyLike, Selector
from sqlenc.columns.names import Suffix
from sqlenc.columns.types import ColumnType
from sqlenc.encoders.base import Encoder
from sqlenc.encoders.shared_options import NameOption
from sqlenc.encoders.statistic import Constants
from sqlenc.errors import brief
from sqlenc.options import FLAG, list_of, number, one_of, option
from sqlenc.sql import Expr

_ANY_NUMBER = number(-1e300, 1e300)
Name = Callable[[str, Expr], Expr]
"""Names a value that is used several times."""


class Sample(Protocol):
    """The fitted values of one number, without NULL."""

    def quantiles(self, shares: Sequence[float]) -> Sequence[float]: ...

    def ends(self) -> tuple[float, float]: ...

    def mean(self) -> float: ...

    def mean_and_deviation(self) -> tuple[float, ...]: ...


class Numeric(Encoder):
    """A number as a double, after these steps. Each is fitted on the result of the one before.

    `clip` is two quantiles to keep it between. `log` takes `ln(1+x)`, and `-ln(1-x)` below 0.
    `impute` fills NULL with the "mean", the "median" or a number. `scale` is "standard" (by mean
    and deviation), "minmax" (to 0 and 1), "robust" (by median and quartiles), or a center and a
    spread of your own. `indicator` adds a flag for NULL.

    `columns` are columns or DateParts, and `options` those of NameOption.

    >>> rows = pd.DataFrame({"age": [20, None, 40]})
    >>> ages = se.Numeric("age", impute="mean", scale="minmax", indicator=True)
    >>> se.Plan([ages]).fit(rows).transform(rows, keep=[]).values.tolist()
    [[0.0, 0.0], [0.5, 1.0], [1.0, 0.0]]
    """

    tag = "numeric"
    family = "numeric"

    impute: str | float | None = option(None, one_of("mean", "median") | _ANY_NUMBER)
    scale: str | tuple[float, ...] | None = option(
        None, one_of("standard", "minmax", "robust") | list_of(_ANY_NUMBER)
    )
    clip: tuple[float, ...] | None = option(None, list_of(number(0, 1)))
    log: bool = option(False, FLAG)
    indicator: bool = option(False, FLAG)

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            impute: Literal["mean", "median"] | float | None = None,
            scale: Literal["standard", "minmax", "robust"] | tuple[float, float] | None = None,
            clip: tuple[float, float] | None = None,
            log: bool = False,
            indicator: bool = False,
            **options: Unpack[NameOption],
        ) -> None: ...

    def faults(self) -> Iterator[str]:
        for key in self.columns:
            if not isinstance(key, Column | DatePart | Selector):
                yield f"{key!r} has levels and no number. Give it to a code or a statistic."
        if self.clip and not (len(self.clip) == 2 and self.clip[0] < self.clip[1]):
            yield f"clip must be two rising shares, such as (0.01, 0.99), not {brief(self.clip)}."
        if isinstance(self.scale, tuple) and not (len(self.scale) == 2 and self.scale[1]):
            yield f"scale must be a center and a spread other than 0, not {brief(self.scale)}."

    @property
    def inputs(self) -> Sequence[Input]:
        return [(name, kind or ColumnType.QUANTITY) for name, kind in super().inputs]

    def suffixes(self) -> list[Suffix]:
        return [Suffix("numeric"), *[Suffix("missing")] * self.indicator]

    @property
    def constant_names(self) -> set[str]:
        steps = {
            ("low", "high"): self.clip,
            ("fill",): self.impute,
            ("center", "spread"): self.scale,
        }
        return {*names for names, step in steps.items() if step is not None}

    def constants(
        self,
        sample: Callable[[Callable[[Expr, Name], Expr]], Sample],
        checked: Callable[[float], float],
    ) -> Constants:
        """`sample` gives the fitted values of some function of the number."""
        found: dict[str, float] = {}

        def so_far() -> Sample:
            return sample(lambda x, name: self.value(x, found, name))

        if self.clip:
            found["low"], found["high"] = map(checked, sample(lambda x, _: x).quantiles(self.clip))
        match self.impute:
            case "mean":
                found["fill"] = checked(so_far().mean())
            case "median":
                found["fill"] = checked(so_far().quantiles([0.5])[0])
            case float() | int():
                found["fill"] = self.impute
        if self.scale is not None:
            center, spread = map(checked, self._scaling(so_far()))
            found |= {"center": center, "spread": spread or 1}
        return {name: float(value) for name, value in found.items()}

    def _scaling(self, values: Sample) -> Sequence[float]:
        match self.scale:
            case tuple():
                return self.scale
            case "standard":
                return values.mean_and_deviation()
            case "minmax":
                low, high = values.ends()
                return low, high - low
        lower, median, upper = values.quantiles([0.25, 0.5, 0.75])
        return median, upper - lower

    def value(self, x: Expr, constants: Constants, name: Name) -> Expr:
        """After the steps that have their constants."""
        if "low" in constants:
            x, low, high = name("number", x), *(sql.double(constants[n]) for n in ("low", "high"))
            x = sql.case((x < low, low), (x > high, high), otherwise=x)
        if self.log:
            x = name("clipped" if self.clip else "number", x)
            size = exp.Ln(this=exp.Abs(this=x) + 1)
            x = sql.case((x < 0, -size), otherwise=size)
        if "fill" in constants:
            x = sql.coalesce(x, sql.double(constants["fill"]))
        if "spread" in constants:
            x = sql.divide(x - sql.literal(constants["center"]), constants["spread"])
        return x

    def features(self, x: Expr, constants: Constants, name: Name) -> list[Expr]:
        x = name("number", x) if self.indicator else x
        return [self.value(x, constants, name), *[sql.indicator(sql.is_null(x))] * self.indicator]

    def features_of(self, x: float | None, constants: Constants) -> tuple[float | None, ...]:
        """The same in Python, for one row that cannot wait for a query."""
        value = constants.get("fill") if x is None else x
        if x is not None:
            x = min(max(x, constants["low"]), constants["high"]) if self.clip else x
            value = math.copysign(math.log(abs(x) + 1), x) if self.log else x
        if value is not None and self.scale:
            value = (value - constants["center"]) / constants["spread"]
        return (value, int(x is None)) if self.indicator else (value,)
