"""Text without the differences that typing makes."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from sqlenc.columns.keys.base import Column, Key, Part
from sqlenc.columns.reader import ColumnTypes, Reader
from sqlenc.columns.types import ColumnType
from sqlenc.options import COLUMN, FLAG, REQUIRED, option
from sqlenc.sql import Expr
from sqlenc.sql.dialects.letters import CAPITALS, SMALLS, SPACES, SPACES_AT_ENDS

_LOWER = str.maketrans(CAPITALS, SMALLS)


class Clean(Part):
    """The text of a `column`, tidied: `Clean("title")` makes " Nurse" and "NURSE" one level.

    `trim` takes spaces, tabs, line breaks and no-break spaces off both ends. `lower` makes small
    letters of the Latin, Greek and Cyrillic capitals in everyday use. No other character changes.

    >>> rows = pd.DataFrame({"title": [" Nurse", "NURSE", "Élève"]})
    >>> se.Plan([se.OneHot(se.Clean("title"))]).fit(rows).feature_names
    ['title_nurse', 'title_élève']
    """

    tag = "clean"
    positional = ("column",)
    needs_text = True
    column: str = option(REQUIRED, COLUMN)
    lower: bool = option(True, FLAG)
    trim: bool = option(True, FLAG)

    if TYPE_CHECKING:

        def __init__(self, column: str, *, lower: bool = True, trim: bool = True) -> None: ...

    def faults(self) -> Iterator[str]:
        if not (self.lower or self.trim):
            yield "without lower= and trim= it changes nothing. Give the column's name instead."

    @property
    def name(self) -> str:
        return self.column

    @property
    def inner(self) -> tuple[Key, ...]:
        return (Column(self.column),)

    def column_type(self, types: ColumnTypes) -> ColumnType:
        return ColumnType.TEXT

    def text(self, reader: Reader) -> Expr:
        dialect, text = reader.source.dialect, Column(self.column).text(reader)
        text = (
            dialect.apply(dialect.editable, text) if dialect.editable else reader.source.exact(text)
        )
        if self.trim:
            text = dialect.apply(dialect.trim, text, spaces=SPACES, pattern=SPACES_AT_ENDS)
        if not self.lower:
            return text
        text = reader.named(self.column, "text", text)
        return dialect.lower(dialect, text)

    def value(self, reader: Reader) -> Expr:
        return reader.source.key(self.text(reader))

    def example(self, level: Any, types: ColumnTypes) -> Any:
        if level is None or types.keys[self.column] is not ColumnType.TEXT:
            return None
        return " " * self.trim + (level.upper() if self.lower else level)

    def finder(self, types: ColumnTypes) -> Callable[[Any], Any] | None:
        if (as_given := Column(self.column).finder(types)) is None:
            return None

        def find(value: Any) -> str | None:
            if not isinstance(text := as_given(value), str):
                return None
            text = text.strip(SPACES) if self.trim else text
            return text.translate(_LOWER) if self.lower else text

        return find
