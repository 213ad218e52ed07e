"""The types that a column can be fitted as."""

import enum
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

TRUE_TEXTS = ("true", "t", "yes", "y", "1", "1.0")
FALSE_TEXTS = ("false", "f", "no", "n", "0", "0.0")
MISSING_TEXTS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "nat", "<na>", "\\n")
"""What stands for a missing number, date or boolean in text, in any letter case."""
MARKERS = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None")
"""The texts that one loader keeps, and another turns into NULL."""
NUMBER_PATTERN = r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf(inity)?))"
LIST_SEPARATOR = "\x1f"
LARGEST_EXACT_DOUBLE = 2**53


class ColumnType(enum.StrEnum):
    """How a column's values are read, whatever type they arrive in."""

    TEXT = "text"
    NUMERAL = "numeral"
    """Text in which every value spells a number, so `1.0` is read as `1`."""
    TRUTH = "truth"
    """A file's text in which every value spells true or false, in any letter case."""
    BOOLEAN = "boolean"
    DATE = "date"
    LIST = "list"
    INTEGER = "integer"
    """Whole numbers that a double holds exactly; a fraction is an unseen level."""
    BIGINT = "bigint"
    NUMBER = "number"
    QUANTITY = "quantity"
    """A number to cut or to do arithmetic on, whose values are no levels."""
    TIMESTAMP = "timestamp"
    """A point in time, read as microseconds since 1970. Its values are no levels either."""

    @property
    def has_levels(self) -> bool:
        return self not in (ColumnType.QUANTITY, ColumnType.TIMESTAMP)

    @property
    def is_text(self) -> bool:
        """Whether SQL compares the values as text."""
        numbers = ColumnType.INTEGER, ColumnType.BIGINT, ColumnType.NUMBER
        return self.has_levels and self not in numbers

    @property
    def arrow_type(self) -> pa.DataType:
        if self.is_text:
            return pa.string()
        return pa.float64() if self in (ColumnType.NUMBER, ColumnType.QUANTITY) else pa.int64()

    def level(self, value: Any) -> Any:
        """The level that a value written in a plan stands for; the value itself if none."""
        if value is None or isinstance(value, tuple):
            return value
        if not self.is_text:
            return _number(value)
        text = value_text(value)
        if self is ColumnType.NUMERAL:
            return text.removesuffix(".0")
        if (
            self in (ColumnType.BOOLEAN, ColumnType.TRUTH)
            and text.lower() in TRUE_TEXTS + FALSE_TEXTS
        ):
            return "true" if text.lower() in TRUE_TEXTS else "false"
        return text


def value_text(value: Any) -> str:
    """The one text form of a Python value."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def _number(value: Any) -> Any:
    for parse in (int, float):
        try:
            return parse(value) if isinstance(value, str | bool) else value
        except ValueError:
            continue
    return value


@dataclass(frozen=True)
class Field:
    """One input column."""

    name: str
    """As its engine knows it."""
    type: str
    """In DuckDB's words, whatever the engine. CHAR is text that is padded with spaces."""
    may_hold_nan: bool = True
    has_distinct_categories: bool = False

    @property
    def family(self) -> str:
        return family(self.type)

    @property
    def is_single(self) -> bool:
        return self.type == "FLOAT"

    @property
    def is_decimal(self) -> bool:
        return self.type.startswith("DECIMAL")


def family(duckdb_type: str) -> str:
    name = duckdb_type.upper().strip('"')
    if name.endswith("]"):
        return (
            "list" if family(name[: name.rindex("[")]) in ("text", "integer", "null") else "other"
        )
    if name.startswith(("VARCHAR", "CHAR", "TEXT", "ENUM", "UUID", "INET", "BLOB")):
        return "text"
    if name.endswith(("INT", "INTEGER")) or (name.startswith("DECIMAL") and name.endswith(",0)")):
        return "integer"
    if name.startswith(("FLOAT", "DOUBLE", "DECIMAL")):
        return "float"
    if name.startswith("TIMESTAMP"):
        return "zoned" if "ZONE" in name or "TZ" in name else "timestamp"
    return name.lower() if name in ("BOOLEAN", "DATE", "TIME", "NULL") else "other"
