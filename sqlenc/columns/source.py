"""The rows that a query reads, and how their columns become canonical values."""

import copy
from collections.abc import Mapping
from typing import Self

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.canonical import to_text, to_typed
from sqlenc.columns.canonical.cell import Cell
from sqlenc.columns.canonical.spelling import Notation, Spelling
from sqlenc.columns.types import LIST_SEPARATOR, ColumnType, Field
from sqlenc.errors import MESSAGE_MARK, PlanError, brief
from sqlenc.sql import Expr
from sqlenc.sql.dialects import Dialect

ALIAS = "src"
_TYPED = {
    ColumnType.INTEGER: to_typed.number,
    ColumnType.QUANTITY: to_typed.number,
    ColumnType.NUMBER: to_typed.fraction,
    ColumnType.BIGINT: to_typed.whole,
    ColumnType.BOOLEAN: to_typed.truth,
    ColumnType.DATE: to_typed.date,
    ColumnType.TIMESTAMP: to_typed.microseconds,
}


class Source:
    """A table on some engine. `fields` has the columns whose types are known."""

    is_cheap = False
    """Whether to read the rows again rather than keep a copy."""
    notation = Notation()
    """Of the file that these rows come from."""
    fitted_notation = Notation()
    spellings: Mapping[str, Spelling] = frozendict()
    given: Mapping[str, Expr] = frozendict()
    """Columns that stand in for keys, by the keys' names in SQL, or for the hash of an id."""

    def __init__(
        self,
        relation: Expr,
        dialect: Dialect,
        names: Mapping[str, str] | None = None,
        fields: Mapping[str, Field] | None = None,
        *,
        is_query: bool = False,
    ) -> None:
        self.relation = relation
        self.dialect = dialect
        self.fields = fields or {}
        self.is_query = is_query
        """Whether the rows come from a SELECT, which may be costly or differ each time."""
        self._names = names or {}
        self._read_as: dict[str, ColumnType] = {}

    def fitted_as(self, spellings: Mapping[str, Spelling], notation: Notation) -> Self:
        """The same rows, read so that they match a model's levels."""
        source = copy.copy(self)
        source.spellings, source.fitted_notation = spellings, notation
        return source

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

    def shown(self, name: str) -> Expr:
        """A value as text, for a message. Not every engine casts a boolean to that."""
        cell = self._cell(name)
        if cell.family == "boolean":
            return sql.coalesce(cell.by_truth("true", "false"), "NULL")
        may_be_boolean = cell.family is None and self._read_as.get(name) is ColumnType.BOOLEAN
        template = self.dialect.boolean_text if may_be_boolean else None
        return sql.coalesce(cell.apply(template or self.dialect.text), "NULL")

    def insist(self, value: Expr, excused: Expr, name: str, problem: str, *, is_text: bool) -> Expr:
        """`value`, which may be NULL only where `excused`. This stops generated SQL too."""
        dialect, message = self.dialect, self._message(name, self.shown(name), problem)
        if dialect.is_eager:  # the other rows get a message that is a number, and so fails nothing
            is_fine = sql.any_of([sql.not_null(value), excused])
            harmless = dialect.apply(dialect.fail, sql.case((is_fine, "0"), otherwise=message))
            error: Expr = exp.Nullif(this=harmless, expression=sql.literal(0))
        else:
            error = sql.case((excused, None), otherwise=dialect.apply(dialect.fail, message))
        return sql.coalesce(value, dialect.apply(dialect.text, error) if is_text else error)

    def _message(self, name: str, shown: Expr, problem: str) -> Expr:
        return sql.concat(f"{MESSAGE_MARK}Column {brief(name)} holds ", shown, f", {problem}")

    def _cell(self, name: str) -> Cell:
        return Cell(self, name, self.fields.get(name), self.spellings.get(name, Spelling()))

    def number(self, name: str) -> Expr:
        """A column to do arithmetic on."""
        return to_typed.number(self._cell(name))

    def flag(self, name: str) -> Expr:
        """A column that was fitted as the numbers 1 and 0."""
        return to_typed.flag(self._cell(name))

    def by_truth(self, name: str, if_true: int, if_false: int) -> Expr:
        """Of a column that is known to be boolean."""
        return self._cell(name).by_truth(if_true, if_false)

    def read(self, name: str, kind: ColumnType) -> Expr:
        """The canonical value of a column that was fitted as `kind`."""
        cell, self._read_as[name] = self._cell(name), kind
        if kind in _TYPED:
            return _TYPED[kind](cell)
        if kind is not ColumnType.LIST:
            return to_text.level(cell, kind)
        if cell.family in (None, "list"):
            return self.list_text(name, cell.value)
        return cell.mismatched("a list", is_text=True)

    def list_text(self, name: str, items: Expr) -> Expr:
        lacks = f"has no lists. Join the items of {brief(name)} into text, and fit with separator=."
        template = self.dialect.require(self.dialect.list_text, lacks)
        return self.dialect.apply(template, items, separator=LIST_SEPARATOR)
