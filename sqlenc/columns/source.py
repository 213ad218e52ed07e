"""The rows that a query reads, and how their columns become canonical values."""

from __future__ import annotations

from collections.abc import Mapping

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.types import FALSE_TEXTS, LIST_SEPARATOR, TRUE_TEXTS, ColumnType
from sqlenc.errors import PlanError, brief
from sqlenc.sql import Expr
from sqlenc.sql.dialects import Dialect

ALIAS = "src"


class Source:
    """A table on some engine. Its column types are unknown, so every read is a tolerant cast."""

    is_cheap = False
    """Whether to read the rows again rather than keep a copy."""

    def __init__(
        self,
        relation: Expr,
        dialect: Dialect,
        names: Mapping[str, str] | None = None,
        *,
        is_query: bool = False,
    ) -> None:
        self.relation = relation
        self.dialect = dialect
        self.is_query = is_query
        """Whether the rows come from a SELECT, which may be costly or differ each time."""
        self._names = names or {}

    def _name(self, name: str) -> exp.Identifier:
        """The engine's own spelling, where that is known."""
        return (
            sql.quoted(self._names[name]) if name in self._names else self.dialect.column_name(name)
        )

    @property
    def table(self) -> Expr:
        return sql.named(self.relation, ALIAS)

    def column(self, name: str) -> Expr:
        return sql.column(self._name(name), ALIAS)

    def kept(self, name: str) -> Expr:
        """An input column on its way to the result."""
        return sql.alias(self.column(name), self._name(name))

    def position(self) -> Expr:
        raise PlanError(
            "This SQL must tell rows apart, and a table's rows have no order. "
            "Name a column that identifies each row: Plan(..., row_id='id')."
        )

    def exact(self, text: Expr) -> Expr:
        return self.dialect.apply(self.dialect.exact, text)

    def key(self, text: Expr) -> Expr:
        return self.dialect.key(text)

    def is_checked(self, name: str) -> bool:
        """Whether an earlier scan has found this column's values to be valid."""
        return False

    def require(self, value: Expr, holds: Expr, name: str, problem: str) -> Expr:
        """`value`, checked where that is possible. Generated SQL trusts its source."""
        return value

    def number(self, name: str) -> Expr:
        """A column to do arithmetic on."""
        return self.dialect.apply(self.dialect.number, self.column(name))

    def read(self, name: str, kind: ColumnType) -> Expr:
        dialect, value = self.dialect, self.column(name)
        match kind:
            case ColumnType.INTEGER | ColumnType.NUMBER:
                return self.number(name)
            case ColumnType.BIGINT:
                return sql.cast(value, "BIGINT")
            case ColumnType.TIMESTAMP:
                return dialect.apply(dialect.microseconds, value)
            case ColumnType.DATE:
                return dialect.apply(dialect.date_text, value)
            case ColumnType.LIST:
                return self.list_text(name, value)
        template = {
            ColumnType.NUMERAL: dialect.numeral_text,
            ColumnType.BOOLEAN: dialect.boolean_text,
        }.get(kind)
        return self.canonical_text(dialect.apply(template or dialect.text, value), kind)

    def list_text(self, name: str, items: Expr) -> Expr:
        lacks = f"has no lists. Join the items of {brief(name)} into text, and fit with separator=."
        template = self.dialect.require(self.dialect.list_text, lacks)
        return self.dialect.apply(template, items, separator=LIST_SEPARATOR)

    def canonical_text(self, text: Expr, kind: ColumnType) -> Expr:
        if kind is ColumnType.NUMERAL:
            length = exp.Length(this=text) - 2
            whole = exp.Substring(this=text, start=sql.literal(1), length=length)
            ends_in_zero = exp.Like(this=self.exact(text), expression=sql.literal("%.0"))
            return sql.case((ends_in_zero, whole), otherwise=text)
        if kind in (ColumnType.BOOLEAN, ColumnType.TRUTH):
            lower = self.exact(exp.Lower(this=text))
            branches = (
                (sql.among(lower, TRUE_TEXTS), "true"),
                (sql.among(lower, FALSE_TEXTS), "false"),
            )
            return sql.case(*branches, otherwise=text)
        return text
