"""A part of a date or a time."""

import datetime as dt
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, get_args

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.keys.base import Input, Part
from sqlenc.columns.reader import ColumnTypes, Reader
from sqlenc.columns.times import HOUR, YEAR_ONE
from sqlenc.columns.types import ColumnType
from sqlenc.options import COLUMN, REQUIRED, one_of, option
from sqlenc.sql import Expr
from sqlenc.sql.dialects.base import DAY

PartName = Literal["year", "quarter", "month", "day", "weekday", "hour", "date"]
_OF_PYTHON: dict[str, Callable[[dt.datetime], int | str]] = {
    "year": lambda time: time.year,
    "quarter": lambda time: (time.month + 2) // 3,
    "month": lambda time: time.month,
    "day": lambda time: time.day,
    "weekday": lambda time: time.isoweekday(),
    "hour": lambda time: time.hour,
    "date": lambda time: time.date().isoformat(),
}


def _whole_units(amount: Expr, unit: int) -> Expr:
    return exp.Floor(this=sql.divide(sql.double(amount), unit))


class DatePart(Part):
    """One `part` of the dates or times in a `column`, in UTC: `DatePart("ts", "hour")`.

    It is "year", "quarter", "month", "day", "weekday" (Monday is 1), "hour" or "date". A time
    without a zone is taken as it stands.

    >>> rows = pd.DataFrame({"ts": pd.to_datetime(["2024-03-04", "2024-03-10"])})
    >>> se.Plan([se.OneHot(se.DatePart("ts", "weekday"))]).fit(rows).feature_names
    ['ts_weekday_1', 'ts_weekday_7']
    """

    tag = "date_part"
    positional = ("column", "part")
    column: str = option(REQUIRED, COLUMN)
    part: str = option(REQUIRED, one_of(*get_args(PartName)))

    if TYPE_CHECKING:

        def __init__(self, column: str, part: PartName) -> None: ...

    @property
    def name(self) -> str:
        return f"{self.column}_{self.part}"

    @property
    def inputs(self) -> Sequence[Input]:
        return [(self.column, ColumnType.TIMESTAMP)]

    def column_type(self, types: ColumnTypes) -> ColumnType:
        return ColumnType.DATE if self.part == "date" else ColumnType.BIGINT

    def _time(self, reader: Reader) -> Expr:
        """Microseconds from the Monday that began the year 1, so that no remainder is negative."""
        time = reader.source.read(self.column, ColumnType.TIMESTAMP)
        return reader.named(self.column, "time", sql.added([time, sql.literal(-YEAR_ONE)]))

    def _day(self, reader: Reader) -> Expr:
        dialect = reader.source.dialect
        return dialect.apply(dialect.day, self._time(reader))

    def value(self, reader: Reader) -> Expr:
        if self.part == "date":
            return reader.source.key(self.text(reader))
        return sql.cast(self._count(reader), "BIGINT")

    def _count(self, reader: Reader) -> Expr:
        dialect = reader.source.dialect
        match self.part:
            case "hour":
                return _whole_units(self._time(reader) % DAY, HOUR)
            case "weekday":
                return _whole_units(self._time(reader) % (7 * DAY), DAY) + 1
            case "quarter":
                month = dialect.apply(dialect.date_parts["month"], self._day(reader))
                return _whole_units(month + 2, 3)
        return dialect.apply(dialect.date_parts[self.part], self._day(reader))

    def text(self, reader: Reader) -> Expr:
        if self.part != "date":
            return super().text(reader)
        dialect = reader.source.dialect
        return dialect.apply(dialect.date_text, self._day(reader))

    def number(self, reader: Reader) -> Expr:
        """A date is the days since 1970."""
        if self.part != "date":
            return super().number(reader)
        time = self._time(reader)
        return sql.divide(sql.double(time - time % DAY + YEAR_ONE), DAY)

    def finder(self, types: ColumnTypes) -> Callable[[Any], Any]:
        part = _OF_PYTHON[self.part]

        def find(value: Any) -> int | str | None:
            if type(value) is dt.date:
                value = dt.datetime.combine(value, dt.time())
            if not isinstance(value, dt.datetime) or value != value:  # pandas' NaT is a datetime
                return None
            return part(value if value.tzinfo is None else value.astimezone(dt.UTC))

        return find
