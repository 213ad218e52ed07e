"""The level in a column that was fitted as text, whatever its type is now."""

from collections.abc import Collection

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.canonical import to_typed
from sqlenc.columns.canonical.cell import ISO_START, Cell
from sqlenc.columns.canonical.spelling import ISO_DATE, NumberFormat, time_written
from sqlenc.columns.types import LARGEST_EXACT_DOUBLE, ColumnType
from sqlenc.errors import brief, listing
from sqlenc.sql import Expr

_TRUTHS = ("true", "false")


def level(cell: Cell, kind: ColumnType) -> Expr:
    if cell.family is None or (cell.family == "text" and cell.dialect.is_dynamic):
        value = _from_any(cell, kind)
    elif cell.family == "text":
        value = _from_text(cell, kind)
    else:
        value = _from_reading(cell, kind)
    match cell.spelling.null_levels:
        case []:
            return value
        case [marker]:
            return sql.coalesce(value, marker)
        case several:
            problem = (
                f"which may stand for any of the levels {listing(several)}. Read it as text, or "
                f"fit with types={{{brief(cell.name)}: 'text'}} to keep NULL apart."
            )
            return cell.insisted(value, problem, is_text=True, unless=sql.equal(1, 0))


def _from_text(cell: Cell, kind: ColumnType) -> Expr:
    spelling, text = cell.spelling, cell.text
    if (spelling.is_printed and cell.type != "VARCHAR") or cell.type == "INET":
        text = cell.apply(cell.dialect.printed) if cell.dialect.printed else text
    elif cell.type == "CHAR":
        text = sql.call("RTRIM", text)
    elif cell.type == "UUID" and spelling.is_upper:
        text = exp.Upper(this=text)
    if spelling.trim:
        text = sql.call(spelling.trim, text)
    if spelling.is_indented and cell.source.notation.is_spaced:
        text = sql.concat(" ", sql.coalesce(text, ""))
    branches: list[tuple[Expr, sql.Operand]] = []
    if spelling.nulls:
        markers = [cell.dialect.key_literal(marker) for marker in spelling.nulls]
        branches.append((sql.among(cell.source.key(text), markers), None))
    if kind is ColumnType.NUMERAL:
        whole = sql.substring(text, 1, exp.Length(this=text) - 2)
        branches.append((cell.like(text, "%.0"), whole))
    elif kind is ColumnType.TRUTH:
        branches += to_typed.truth_branches(cell, text)
    return sql.case(*branches, otherwise=text)


def _aliased(
    cell: Cell, reading: Expr, chosen: Collection[str], otherwise: Expr | None
) -> Expr | None:
    """An alias with several levels gives NULL."""
    aliases = {key: own for key, own in cell.spelling.aliases.items() if key in chosen}
    if not aliases:
        return otherwise
    levels = ((key, own[0] if len(own) == 1 else cell.no_text) for key, own in aliases.items())
    return sql.switch(reading, levels, otherwise)


def _of_number(cell: Cell, kind: ColumnType, numeral: Expr) -> Expr | None:
    spelling = cell.spelling
    is_open = kind is ColumnType.NUMERAL or not spelling.is_strict
    form = spelling.number or (NumberFormat() if is_open and not spelling.has_readings else None)
    return _aliased(
        cell, numeral, spelling.aliases.keys() - _TRUTHS, form.written(numeral) if form else None
    )


def _of_truth(cell: Cell, truth: Expr) -> Expr | None:
    fits = cell.spelling.aliases.keys() & _TRUTHS or not cell.spelling.is_strict
    return _aliased(cell, truth, _TRUTHS, truth) if fits else None


def _of_time(cell: Cell, pattern: str) -> tuple[Expr, Expr]:
    """Whether the engine's text is such a time, and its level."""
    if "d" not in pattern:
        return cell.like(cell.text, "__:__:__%"), time_written(pattern, cell.text)
    iso = sql.concat(cell.text, " 00:00:00") if "H" in pattern else cell.text
    return cell.like(cell.text, ISO_START), time_written(pattern, iso)


def _indented(cell: Cell, value: Expr) -> Expr:
    return sql.concat(" ", value) if cell.spelling.is_indented else value


def _problem(cell: Cell) -> str:
    if cell.spelling.has_unclear_dates:
        return (
            "but the fitted dates could have the day or the month first. Load the column as "
            "text, or fit with File(path, date_format=...)."
        )
    for reading, levels in cell.spelling.aliases.items():
        if len(levels) > 1:
            return (
                f"which is not text, and fits no one level: {reading} could be any of "
                f"{listing(levels, 4)}. Load the column as text."
            )
    return "which is not text, and cannot be matched with the levels. Load the column as text."


def _numeral(cell: Cell) -> Expr:
    """Of a column that is known to hold numbers. NULL for a float that may have lost digits."""
    assert cell.field is not None
    numeral = cell.apply(cell.dialect.numeral)
    if cell.field.is_decimal:
        return numeral if cell.family == "float" else cell.text
    if cell.family == "integer":
        return cell.text
    number = cell.apply(cell.dialect.number)
    whole = cell.apply(cell.dialect.text, sql.cast(number, "BIGINT"))
    exact = sql.case((sql.equal(number, exp.Floor(this=number)), whole), otherwise=numeral)
    largest = 2**24 if cell.field.is_single else LARGEST_EXACT_DOUBLE
    return sql.case((exp.Abs(this=number) < largest, exact))


def _from_reading(cell: Cell, kind: ColumnType) -> Expr:
    spelling, value = cell.spelling, None
    pattern = spelling.time or (None if spelling.is_strict else ISO_DATE)
    if kind is ColumnType.TRUTH and cell.family in ("boolean", "integer", "float"):
        return to_typed.truth(cell)
    if cell.family == "integer" or (cell.family == "float" and spelling.takes_floats):
        value = _of_number(cell, kind, _numeral(cell))
    elif cell.family == "boolean":
        value = _of_truth(cell, cell.by_truth("true", "false"))
    elif pattern and cell.family in ("date", "timestamp") and "H" not in pattern:
        day = cell.apply(cell.dialect.date_text)
        value = day if pattern == ISO_DATE else time_written(pattern, day)
    elif pattern and cell.family in ("date", "timestamp", "time"):
        value = sql.case(_of_time(cell, pattern))
    elif spelling.has_unclear_dates and cell.family in ("date", "timestamp"):
        value = cell.no_text
    if value is None:
        wanted = "text that spells no such value, or not in one way"
        return cell.mismatched(wanted, is_text=True)
    cannot_fail = cell.family == "integer" and spelling.number and not spelling.aliases
    value = _indented(cell, value)
    return value if cannot_fail else cell.insisted(value, _problem(cell), is_text=True)


def _from_any(cell: Cell, kind: ColumnType) -> Expr:
    """The engine tells text from a reading, and the reading's own text says what it is."""
    spelling, text = cell.spelling, _from_text(cell, kind)
    if kind is ColumnType.TRUTH or not (spelling.has_readings or kind is ColumnType.NUMERAL):
        return text
    is_parsed, lower = cell.is_parsed, exp.Lower(this=cell.text)
    branches: list[tuple[Expr, sql.Operand]] = []
    if spelling.aliases.keys() & _TRUTHS:
        branches.append((sql.among(lower, _TRUTHS), _of_truth(cell, lower)))
    if spelling.is_upper:
        branches.append((sql.equal(exp.Length(this=cell.text), 36), exp.Upper(this=cell.text)))
    if spelling.time:
        branches.append(_of_time(cell, spelling.time))
    elif spelling.has_unclear_dates:
        branches.append((cell.like(cell.text, ISO_START), cell.no_text))
    if (spelling.time or spelling.has_unclear_dates) and cell.dialect.is_dynamic:
        # It stores its times as ISO text.
        shapes = ["____-__-__ __:__:__%", *["____-__-__"] * (spelling.time != ISO_DATE)]
        is_parsed = sql.any_of([is_parsed, *(cell.like(cell.text, shape) for shape in shapes)])
    if spelling.is_long:
        branches.append((cell.is_rounded, cell.no_text))
    number = _of_number(cell, kind, cell.apply(cell.dialect.numeral))
    if not branches and number is None:
        number = cell.no_text
    value = sql.case(
        (is_parsed, _indented(cell, sql.case(*branches, otherwise=number))), otherwise=text
    )
    is_plain = spelling.number and not (spelling.aliases or branches)
    if is_plain and not cell.dialect.is_number:  # the engine's own cast refuses what is no number
        return value
    excused = [
        exp.Not(this=exp.Paren(this=is_parsed)),
        sql.equal(sql.coalesce(lower, "nan"), "nan"),
    ]
    return cell.insisted(value, _problem(cell), is_text=True, unless=sql.any_of(excused))
