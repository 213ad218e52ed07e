"""Rows in this process's DuckDB, where every bad value is refused by name."""

from collections.abc import Collection, Mapping

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.canonical.spelling import Notation
from sqlenc.columns.source import ALIAS, Source
from sqlenc.columns.types import ColumnType, Field
from sqlenc.sql import Expr
from sqlenc.sql.dialects import DUCKDB

POSITION = "sqlenc__position"


class LocalSource(Source):
    def __init__(
        self,
        relation: Expr,
        fields: Mapping[str, Field],
        notation: Notation,
        *,
        may_be_collated: bool,
        is_cheap: bool,
        checked: Collection[str] = (),
        given: Collection[str] = (),
    ) -> None:
        super().__init__(relation, DUCKDB, None, fields, is_query=not is_cheap)
        self.is_cheap, self.notation = is_cheap, notation
        self.may_fail: set[str] = set()
        """The columns whose values some read so far checks."""
        self.given = {name: sql.column(name, ALIAS) for name in given}
        self._checked = checked
        self._may_be_collated = may_be_collated

    def _name(self, name: str) -> exp.Identifier:
        return sql.quoted(self.fields[name].name if name in self.fields else name)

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
        template = "COALESCE('''' || LEFT(CAST(x AS TEXT), 80) || '''', 'NULL')"
        message = self._message(name, DUCKDB.apply(template, self.column(name)), problem)
        self.may_fail.add(name)
        return sql.case((holds, value), otherwise=sql.call("ERROR", message))

    def insist(self, value: Expr, excused: Expr, name: str, problem: str, *, is_text: bool) -> Expr:
        if self.is_checked(name):
            return value
        return sql.coalesce(value, self.require(sql.literal(None), excused, name, problem))

    def read(self, name: str, kind: ColumnType) -> Expr:
        if kind is ColumnType.INTEGER and self.fields[name].type == "BIGINT":
            return self.column(name)
        if kind is ColumnType.INTEGER and self.fields[name].family == "integer":
            return sql.cast(self.column(name), "BIGINT")  # our lookups hold them as integers
        return super().read(name, kind)
