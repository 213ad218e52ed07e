"""The value in a column that was fitted as numbers, booleans, dates or times."""

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.canonical.cell import ISO_START, Cell
from sqlenc.columns.types import (
    FALSE_TEXTS,
    LARGEST_EXACT_DOUBLE,
    NUMBER_PATTERN,
    TRUE_TEXTS,
)
from sqlenc.errors import listing
from sqlenc.sql import Expr
from sqlenc.sql.dialects import DUCKDB

_NO_NUMBER = "which is not {}. Remove any unit or thousands mark"
_FOR_COMMAS = "; for decimal commas give File(path, decimal=',') or --decimal."
_NO_TIME = "which is not {}. Write it as 2024-01-31"
_FOR_FORMATS = ", or give File(path, date_format='%d/%m/%Y') or --date-format."


def _parses_here(cell: Cell) -> bool:
    """Whether the text is in DuckDB, whose patterns allow a strict reading."""
    return cell.family == "text" and cell.dialect is DUCKDB


def _with_point(cell: Cell, text: Expr) -> Expr:
    if cell.source.notation.decimal == ",":  # a point is then no part of a number
        return sql.call("TRANSLATE", text, ",.", ".,")
    if cell.source.notation.decimal or cell.source.fitted_notation.decimal != ",":
        return text
    # Other data than the fitted file may have either mark, but 1.234 could mean thousands.
    is_doubtful = sql.any_of([cell.like(text, "%.___"), cell.like(text, "%.%,%")])
    return sql.case((is_doubtful, "?"), otherwise=sql.call("REPLACE", text, ",", "."))


def _parsed_number(cell: Cell, pattern: str, to: str, wanted: str) -> Expr:
    """DuckDB's casts alone take 0x1f, and round."""
    template = f"CASE WHEN REGEXP_FULL_MATCH(x, pattern) THEN TRY_CAST(x AS {to}) END"
    value = DUCKDB.apply(template, _with_point(cell, sql.call("TRIM", cell.text)), pattern=pattern)
    if cell.source.is_checked(cell.name):  # so a bare cast is right, if it gives a number
        bare = cell.apply(f"TRY_CAST(x AS {to})")
        return sql.coalesce(cell.apply("NULLIF(x, 'nan')", bare) if to == "DOUBLE" else bare, value)
    return cell.insisted(value, _NO_NUMBER.format(wanted) + _FOR_COMMAS, is_text=False)


def _cast(cell: Cell, template: str, wanted: str) -> Expr:
    """The engine's own cast, of text or of an unknown type, made to fail on what is no number."""
    value = cell.value
    if cell.family == "text":
        value = _with_point(cell, sql.call("TRIM", cell.text))
        value = sql.case((cell.is_missing, None), otherwise=value)
    if cell.dialect.is_number is None or cell.family == "float":
        return cell.apply(template, value)
    number = sql.case((cell.apply(cell.dialect.is_number, value), cell.apply(template, value)))
    return cell.insisted(number, _NO_NUMBER.format(wanted) + ".", is_text=False)


def number(cell: Cell) -> Expr:
    """A double, with NaN as NULL."""
    if _parses_here(cell):
        return _parsed_number(cell, NUMBER_PATTERN, "DOUBLE", "a number")
    match cell.family:
        case None | "text":
            return _cast(cell, cell.dialect.number, "a number")
        case "float" if cell.field and cell.field.may_hold_nan:
            return cell.apply(cell.dialect.number)
        case "float" | "integer":
            return sql.double(cell.value)
        case "boolean":
            return sql.double(cell.by_truth(1, 0))
    return cell.mismatched("a number", is_text=False)


def flag(cell: Cell) -> Expr:
    """A number that is 1 or 0, and so may well be stored as a boolean."""
    template = cell.dialect.flag if cell.family is None else None
    return cell.apply(template) if template else number(cell)


def _to_single(value: Expr) -> Expr:
    """Veltkamp's split rounds a double to a float's 24 bits, also on engines without floats."""
    scaled = value * sql.literal(2.0**29 + 1)
    rounded = scaled - exp.Paren(this=scaled - value)
    return sql.case((exp.Abs(this=value) < sql.literal(1e38), rounded), otherwise=value)


def fraction(cell: Cell) -> Expr:
    """A number as a key, which must be the same in 32 bits as in 64."""
    spelling, is_single = cell.spelling, bool(cell.field and cell.field.is_single)
    if spelling.is_single:
        return number(cell) if is_single else _to_single(number(cell))
    may_be_single = is_single or (cell.family is None and cell.dialect.shortest is not None)
    if not (spelling.is_strict and may_be_single):
        return number(cell)
    if is_single and spelling.is_long:
        return cell.mismatched("fractions with more digits than that holds", is_text=False)
    if cell.dialect.shortest:
        value = _cast(cell, cell.dialect.shortest, "a number")
    else:
        value = cell.apply(cell.dialect.number, cell.text)
    # A column of doubles may hold such a reading as a level of its own.
    aliases = {key: own for key, own in spelling.aliases.items() if is_single or key not in own}
    if not aliases:
        return value
    levels = [
        (sql.double(float(key)), sql.double(float(own[0]) if len(own) == 1 else None))
        for key, own in aliases.items()
    ]
    value = sql.switch(value, levels, value)
    alike = next((own for own in aliases.values() if len(own) > 1), None)
    if alike is None:
        return value
    problem = f"but 32 bits cannot tell {listing(map(float, alike))} apart. Store doubles."
    return cell.insisted(value, problem, is_text=False)


def whole(cell: Cell) -> Expr:
    """An integer of 64 bits."""
    if _parses_here(cell):
        return _parsed_number(cell, r"[-+]?\d+(\.0*)?", "BIGINT", "a whole number")
    problem = "which is not a whole number that a float holds exactly. Store it as an integer."
    integer = sql.cast(cell.value, "BIGINT")
    match cell.family:
        case None if not cell.spelling.is_long:
            return integer
        case None:
            tests: list[Expr] = [exp.Not(this=cell.is_rounded)]
            tests += [cell.apply(cell.dialect.is_number)] if cell.dialect.is_number else []
            return cell.insisted(sql.case((sql.all_of(tests), integer)), problem, is_text=False)
        case "text":
            return _cast(cell, "CAST(x AS BIGINT)", "a whole number")
        case "integer":
            return integer
        case "boolean":
            return sql.cast(cell.by_truth(1, 0), "BIGINT")
        case "float":
            assert cell.field is not None
            largest = 2**24 if cell.field.is_single else LARGEST_EXACT_DOUBLE
            tests = [sql.equal(cell.value, exp.Floor(this=cell.value))]
            tests += [] if cell.field.is_decimal else [exp.Abs(this=number(cell)) <= largest]
            return cell.insisted(sql.case((sql.all_of(tests), integer)), problem, is_text=False)
    return cell.mismatched("a whole number", is_text=False)


def truth_branches(cell: Cell, text: Expr) -> list[tuple[Expr, sql.Operand]]:
    lower = cell.source.exact(exp.Lower(this=text))
    return [(sql.among(lower, TRUE_TEXTS), "true"), (sql.among(lower, FALSE_TEXTS), "false")]


def truth(cell: Cell) -> Expr:
    """The text `true` or `false`."""
    unless = None
    match cell.family:
        case "boolean":
            return cell.by_truth("true", "false")
        case "integer" | "float":
            value = sql.switch(number(cell), [(1, "true"), (0, "false")])
        case None if cell.dialect.boolean_text:
            text = cell.apply(cell.dialect.boolean_text)
            value, unless = sql.case(*truth_branches(cell, text)), sql.is_null(cell.value)
        case None | "text":
            value = sql.case(*truth_branches(cell, sql.call("TRIM", cell.text)))
        case _:
            return cell.mismatched("true or false", is_text=True)
    return cell.insisted(
        value, "which is not true or false. Correct it.", is_text=True, unless=unless
    )


def _parsed_time(cell: Cell, typed: str, iso: str, wanted: str, *, is_text: bool) -> Expr:
    """In the file's format, or else the fitted file's. Failing that, in ISO's."""
    text = sql.call("TRIM", cell.text)
    # Without a year of four digits in front, DuckDB would read 01/02/03 as the year 1.
    dated = DUCKDB.apply(r"CASE WHEN REGEXP_MATCHES(x, '^\d{4}[-/]') THEN x END", text)
    value = DUCKDB.apply(iso, dated)
    if form := (cell.source.notation | cell.source.fitted_notation).date_format:
        value = sql.coalesce(DUCKDB.apply(typed, sql.call("TRY_STRPTIME", text, form)), value)
    return cell.insisted(value, _NO_TIME.format(wanted) + _FOR_FORMATS, is_text=is_text)


def _from_iso(cell: Cell, template: str, wanted: str, *, is_text: bool) -> Expr:
    """Engines guess at other text, each in its own way."""
    tests = [cell.like(cell.text, ISO_START)]
    if cell.family is None and not cell.dialect.is_dynamic:
        is_parsed = cell.dialect.apply(cell.dialect.is_parsed, cell.value, probe="20000101")
        tests.insert(0, is_parsed)
    value = sql.case((sql.any_of(tests), cell.apply(template)))
    return cell.insisted(value, _NO_TIME.format(wanted) + ".", is_text=is_text)


def date(cell: Cell) -> Expr:
    """The text `2024-01-31`."""
    template = cell.dialect.date_text
    if _parses_here(cell):
        iso = "CAST(TRY_CAST(x AS DATE) AS TEXT)"
        return _parsed_time(cell, template, iso, "a date", is_text=True)
    if cell.family in (None, "text"):
        return _from_iso(cell, template, "a date", is_text=True)
    is_date = cell.family in ("date", "timestamp")
    return cell.apply(template) if is_date else cell.mismatched("a date", is_text=True)


def microseconds(cell: Cell) -> Expr:
    """Since 1970. A time without a zone counts as UTC."""
    dialect = cell.dialect
    template = dialect.any_microseconds or dialect.microseconds
    if _parses_here(cell):
        iso = template.replace("CAST(x AS TIME", "TRY_CAST(x AS TIME")
        return _parsed_time(cell, dialect.microseconds, iso, "a time", is_text=False)
    if cell.family in (None, "text"):
        return _from_iso(cell, template, "a time", is_text=False)
    is_time = cell.family in ("date", "timestamp", "zoned")
    return cell.apply(dialect.microseconds) if is_time else cell.mismatched("a time", is_text=False)
