"""A source whose DuckDB types are known, so each read is exact and bad values are refused."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.source import ALIAS, Source
from sqlenc.columns.types import FALSE_TEXTS, TRUE_TEXTS, ColumnType
from sqlenc.errors import MESSAGE_MARK, brief
from sqlenc.sql import Expr
from sqlenc.sql.dialects import DUCKDB

POSITION = "sqlenc__position"
MISSING_TEXTS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "nat", "<na>", "\\n")
"""What stands for a missing number, date or boolean in text. In a text key each is a level."""
NUMBER_PATTERN = r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf(inity)?))"
_NUMERAL = r"^-?(0|[1-9]\d*)(\.\d*[1-9])?$"
_DATE = r"^\d{4}-\d\d-\d\d$"
TEXT_FORMS = {
    "integer": _NUMERAL,
    "float": _NUMERAL,
    "boolean": "^(true|false)$",
    "date": _DATE,
    "timestamp": _DATE,
}
"""What a value of each type looks like as a level."""
_KIND_NAMES = {
    ColumnType.INTEGER: "a number",
    ColumnType.NUMBER: "a number",
    ColumnType.BIGINT: "a whole number",
    ColumnType.BOOLEAN: "true or false",
    ColumnType.DATE: "a date",
    ColumnType.TIMESTAMP: "a time",
    ColumnType.LIST: "a list",
}
_DATE_REMEDY = (
    "Write it as 2024-01-31, or give File(path, date_format='%d/%m/%Y') or --date-format."
)
_NUMBER_REMEDY = (
    "Remove any unit or thousands mark; for decimal commas give File(path, decimal=',') or "
    "--decimal."
)


def family(duckdb_type: str) -> str:
    name = duckdb_type.upper().strip('"')
    if name.endswith("]"):
        return (
            "list" if family(name[: name.rindex("[")]) in ("text", "integer", "null") else "other"
        )
    if name.startswith(("VARCHAR", "ENUM", "UUID")):
        return "text"
    if name.endswith(("INT", "INTEGER")) or (name.startswith("DECIMAL") and name.endswith(",0)")):
        return "integer"
    if name.startswith(("FLOAT", "DOUBLE", "DECIMAL")):
        return "float"
    if name.startswith("TIMESTAMP"):
        return "zoned" if "ZONE" in name or "TZ" in name else "timestamp"
    return name.lower() if name in ("BOOLEAN", "DATE", "NULL") else "other"


@dataclass(frozen=True)
class Field:
    """One input column."""

    name: str
    """As DuckDB knows it."""
    type: str

    @property
    def family(self) -> str:
        return family(self.type)


@dataclass(frozen=True)
class Spelling:
    """How a file writes numbers and dates."""

    decimal: str = "."
    date_format: str | None = None


def _apply(template: str, x: sql.Operand, **operands: sql.Operand) -> Expr:
    return DUCKDB.apply(template, x, **operands)


class TypedSource(Source):
    def __init__(
        self,
        relation: Expr,
        fields: Mapping[str, Field],
        spelling: Spelling,
        *,
        may_be_collated: bool,
        is_cheap: bool,
        has_level_like: Callable[[str, str], bool] | None = None,
        checked: Collection[str] = (),
    ) -> None:
        super().__init__(relation, DUCKDB, is_query=not is_cheap)
        self.is_cheap = is_cheap
        self.may_fail = False
        """Whether any read so far checks its values."""
        self._fields = fields
        self._checked = checked
        self._spelling = spelling
        self._may_be_collated = may_be_collated
        self._has_level_like = has_level_like

    def field(self, name: str) -> Field:
        return self._fields[name]

    def column(self, name: str) -> Expr:
        return sql.column(sql.quoted(self._fields[name].name), ALIAS)

    def kept(self, name: str) -> Expr:
        return sql.column(sql.quoted(name), ALIAS)

    def position(self) -> Expr:
        return sql.column(POSITION, ALIAS)

    def exact(self, text: Expr) -> Expr:
        return super().exact(text) if self._may_be_collated else text

    def key(self, text: Expr) -> Expr:
        return self.exact(text)

    def is_checked(self, name: str) -> bool:
        return name in self._checked

    def require(self, value: Expr, holds: Expr, name: str, problem: str) -> Expr:
        if self.is_checked(name):
            return value
        shown = _apply(
            "COALESCE('''' || LEFT(CAST(x AS TEXT), 80) || '''', 'NULL')", self.column(name)
        )
        message = sql.concat(f"{MESSAGE_MARK}Column {brief(name)} holds ", shown, f", {problem}")
        self.may_fail = True
        return sql.case((holds, value), otherwise=sql.call("ERROR", message))

    def number(self, name: str) -> Expr:
        return sql.double(self.read(name, ColumnType.NUMBER))

    def read(self, name: str, kind: ColumnType) -> Expr:
        field = self._fields[name]
        value = self.column(name)
        if field.family == "float":
            value = _apply(DUCKDB.number, value)
        elif field.family == "text" and field.type != "VARCHAR":
            value = sql.cast(value, "TEXT")
        if kind in (ColumnType.TEXT, ColumnType.NUMERAL, ColumnType.TRUTH):
            result = self._as_text(name, value, field.family, kind)
        elif field.family == "text":
            result = self._parsed(name, value, kind)
        else:
            result = self._converted(name, value, field.family, kind)
        return self._only_null(name, value, field, kind) if result is None else result

    def _only_null(self, name: str, value: Expr, field: Field, kind: ColumnType) -> Expr:
        """A type that cannot match. A column of nothing but NULL can have any type, and passes."""
        nothing = sql.cast(None, "TEXT" if kind.is_text else "BIGINT")
        wanted = _KIND_NAMES.get(kind, "text that spells no such value")
        problem = (
            f"of type {field.type}, but it was fitted as {wanted}. Cast the column, or fit again."
        )
        return self.require(nothing, sql.is_null(value), name, problem)

    def _as_text(self, name: str, value: Expr, given: str, kind: ColumnType) -> Expr | None:
        if given == "text":
            return self.canonical_text(value, kind)
        suits = {ColumnType.NUMERAL: ("integer", "float"), ColumnType.TRUTH: ("boolean",)}.get(
            kind, TEXT_FORMS
        )
        if given not in suits:
            return None
        if (
            kind is ColumnType.TEXT
            and self._has_level_like
            and not self._has_level_like(name, given)
        ):
            return None
        if given == "float":
            whole = (
                "COALESCE(CAST(CASE WHEN x = FLOOR(x) THEN TRY_CAST(x AS BIGINT) END AS TEXT), "
                "CAST(x AS TEXT))"
            )
            return _apply(whole, value)
        return _apply(DUCKDB.date_text if given == "timestamp" else DUCKDB.text, value)

    def _converted(self, name: str, value: Expr, given: str, kind: ColumnType) -> Expr | None:
        match kind, given:
            case ColumnType.INTEGER | ColumnType.BIGINT, "integer" | "boolean":
                return sql.cast(value, "BIGINT")
            case ColumnType.INTEGER | ColumnType.NUMBER, "integer" | "boolean" | "float":
                return sql.double(value)
            case ColumnType.BIGINT, "float":
                whole = _apply("x IS NULL OR (x = FLOOR(x) AND ABS(x) <= 9007199254740992)", value)
                problem = (
                    "which is not a whole number that a double holds exactly. Store it as an "
                    "integer."
                )
                return self.require(sql.cast(value, "BIGINT"), whole, name, problem)
            case ColumnType.BOOLEAN, "boolean":
                return sql.cast(value, "TEXT")
            case ColumnType.BOOLEAN, "integer" | "float":
                return self._parsed(name, sql.cast(value, "TEXT"), kind)
            case ColumnType.DATE, "date" | "timestamp":
                return _apply(DUCKDB.date_text, value)
            case ColumnType.TIMESTAMP, "date" | "timestamp" | "zoned":
                return _apply(DUCKDB.microseconds, value)
            case ColumnType.LIST, "list":
                return self.list_text(name, value)
        return None

    def _parsed(self, name: str, text: Expr, kind: ColumnType) -> Expr | None:
        """Text as a number, boolean, date or time. DuckDB's casts alone take 0x1f, and round."""
        text = sql.call("TRIM", text)
        remedy = "Correct it."
        if kind is ColumnType.BOOLEAN:
            lower = exp.Lower(this=text)
            value = sql.case(
                (sql.among(lower, TRUE_TEXTS), "true"), (sql.among(lower, FALSE_TEXTS), "false")
            )
        elif kind in (ColumnType.DATE, ColumnType.TIMESTAMP):
            value, remedy = self._time(text, kind), _DATE_REMEDY
        elif kind is ColumnType.LIST:
            return None
        else:
            value, remedy = self._number(text, kind), _NUMBER_REMEDY
        missing = sql.among(sql.coalesce(exp.Lower(this=text), ""), MISSING_TEXTS)
        problem = f"which is not {_KIND_NAMES[kind]}. {remedy}"
        return sql.coalesce(value, self.require(sql.literal(None), missing, name, problem))

    def _number(self, text: Expr, kind: ColumnType) -> Expr:
        if self._spelling.decimal == ",":  # a point is then no part of a number
            text = sql.call("TRANSLATE", text, ",.", ".,")
        pattern, target = (
            (r"[-+]?\d+(\.0*)?", "BIGINT")
            if kind is ColumnType.BIGINT
            else (NUMBER_PATTERN, "DOUBLE")
        )
        template = f"CASE WHEN REGEXP_FULL_MATCH(x, pattern) THEN TRY_CAST(x AS {target}) END"
        return _apply(template, text, pattern=pattern)

    def _time(self, text: Expr, kind: ColumnType) -> Expr:
        if self._spelling.date_format:
            time = sql.call("TRY_STRPTIME", text, self._spelling.date_format)
            return _apply(
                DUCKDB.date_text if kind is ColumnType.DATE else DUCKDB.microseconds, time
            )
        # Without a year of four digits in front, DuckDB would read 01/02/03 as the year 1.
        text = _apply(r"CASE WHEN REGEXP_MATCHES(x, '^\d{4}[-/]') THEN x END", text)
        if kind is ColumnType.DATE:
            return _apply("CAST(TRY_CAST(x AS DATE) AS TEXT)", text)
        return _apply(
            r"CASE WHEN REGEXP_MATCHES(x, ':\d\d(\.\d+)? ?([-+A-Z])')"
            " THEN EPOCH_US(TRY_CAST(x AS TIMESTAMPTZ))"
            " ELSE EPOCH_US(TRY_CAST(x AS TIMESTAMP)) END",
            text,
        )
