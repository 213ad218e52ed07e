"""How a file writes its values, and how a column's fitted levels are written."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from sqlenc import sql
from sqlenc.sql import Expr

ISO_DATE = "%Y-%m-%d"
TIME_FIELD = r"%-?[YymdHMS]"
_PLACES = {"Y": (1, 4), "y": (3, 2), "m": (6, 2), "d": (9, 2), "H": (12, 2), "M": (15, 2)}
_PLACES["S"] = (18, 2)


@dataclass(frozen=True)
class Notation:
    """The options with which a file was read, as far as they say what its text means."""

    decimal: str | None = None
    date_format: str | None = None
    nulls: tuple[str, ...] = ()
    is_spaced: bool = False
    """Whether a space follows each separator. The reader drops it, and other loaders do not."""
    is_csv: bool = False

    def __or__(self, other: Notation) -> Notation:
        return Notation(
            self.decimal or other.decimal,
            self.date_format or other.date_format,
            self.nulls or other.nulls,
            self.is_spaced or other.is_spaced,
            self.is_csv or other.is_csv,
        )


@dataclass(frozen=True)
class NumberFormat:
    """With a `width` of 5, 2134 is written `02134`. With a `scale` of 2, 2.5 is `2.50`."""

    width: int = 0
    scale: int = 0
    mark: str = "."

    def written(self, numeral: Expr) -> Expr:
        """From plain digits, which have no exponent and no needless zero."""
        text = numeral
        if self.scale:
            endings = [
                (sql.like(numeral, "%." + "_" * n), "0" * (self.scale - n))
                for n in range(1, self.scale)
            ]
            whole = "." + "0" * self.scale
            text = sql.concat(
                text, sql.case(*endings, (sql.like(numeral, "%.%"), ""), otherwise=whole)
            )
        if self.width:
            zeros = sql.substring("0" * self.width, exp.Length(this=text) + 1, self.width)
            text = sql.concat(zeros, text)
        return text if self.mark == "." else sql.call("REPLACE", text, ".", self.mark)


def time_written(pattern: str, iso: Expr) -> Expr:
    """From `2024-01-31 08:00:00`, or for a pattern without a date from `08:00:00`."""
    if pattern == ISO_DATE:
        return sql.substring(iso, 1, 10)
    pieces: list[sql.Operand] = []
    for at, piece in enumerate(re.split(f"({TIME_FIELD})", pattern)):
        if at % 2 == 0:
            pieces += [piece] if piece else []
            continue
        start, length = _PLACES[piece[-1]]
        start -= 0 if "d" in pattern else 11
        digits = sql.substring(iso, start, length)
        is_padded = sql.equal(sql.substring(iso, start, 1), "0")
        bare = sql.case((is_padded, sql.substring(iso, start + 1, 1)), otherwise=digits)
        pieces.append(bare if "-" in piece else digits)
    return sql.concat(*pieces)


@dataclass(frozen=True, kw_only=True)
class Spelling:
    """How to get from a reading back to a column's fitted level.

    Formats serve new values too, so that they are hashed and counted as the file would have them.
    """

    is_strict: bool = False
    """Whether the levels were seen, so that a type which fits none of them is an error."""
    has_readings: bool = False
    """Whether a loader could turn some level into a number, boolean, time or UUID."""
    number: NumberFormat | None = None
    time: str | None = None
    """A pattern such as %d/%m/%Y."""
    has_unclear_dates: bool = False
    """Whether the levels are dates whose day and month could be either way round."""
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For a reading that no format covers, its level; or several, which makes it an error."""
    null_levels: Sequence[str] = ()
    """The levels such as NA that NULL could stand for, if it is no level itself."""
    nulls: Sequence[str] = ()
    """The texts that stand for NULL."""
    beside_null: Sequence[str] = ()
    """Levels such as NA that a CSV had as well as empty fields. pandas cannot keep them apart."""
    trim: str | None = None
    """LTRIM or RTRIM, if the spaces at that end came from a file's layout or a type's padding."""
    is_indented: bool = False
    """Whether each level starts with the space that followed a separator."""
    is_printed: bool = False
    """Whether the levels are as a driver gives them, where a cast to text would differ."""
    is_upper: bool = False
    """Whether the levels are UUIDs in upper case."""
    is_single: bool = False
    """Whether the levels are 32-bit floats."""
    is_long: bool = False
    """Whether some level has more digits than a float, or for fractions a 32-bit one, can hold."""
    takes_floats: bool = True

    @property
    def changes_text(self) -> bool:
        return bool(self.null_levels or self.trim or self.is_indented or self.is_upper)
