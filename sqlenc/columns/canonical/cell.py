"""One column of a source, and what is known about it."""

from dataclasses import dataclass

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.canonical.spelling import Spelling
from sqlenc.columns.types import MISSING_TEXTS, Field
from sqlenc.sql import Expr
from sqlenc.sql.dialects import Dialect
lazy from sqlenc.columns.source import Source

ISO_START = "____-__-__%"


@dataclass(frozen=True)
class Cell:
    source: Source
    name: str
    field: Field | None
    """None if the column's type is not known."""
    spelling: Spelling

    @property
    def dialect(self) -> Dialect:
        return self.source.dialect

    @property
    def family(self) -> str | None:
        return self.field.family if self.field else None

    @property
    def type(self) -> str | None:
        return self.field.type if self.field else None

    @property
    def value(self) -> Expr:
        return self.source.column(self.name)

    def apply(self, template: str, x: sql.Operand = None) -> Expr:
        """One of the dialect's templates, by default over the column."""
        return self.dialect.apply(template, self.value if x is None else x)

    @property
    def text(self) -> Expr:
        if self.type == "BLOB":
            return self.apply(self.dialect.decoded or self.dialect.text)
        return self.value if self.type == "VARCHAR" else self.apply(self.dialect.text)

    @property
    def no_text(self) -> Expr:
        """A bare NULL would be an integer on some engines."""
        return self.apply(self.dialect.text, exp.Null())

    def by_truth(self, if_true: sql.Operand, if_false: sql.Operand) -> Expr:
        """For a boolean column. Not every engine casts one to text or to a double."""
        is_true = self.apply(self.dialect.is_true)
        return sql.case((is_true, if_true), (exp.Not(this=is_true), if_false))

    @property
    def is_parsed(self) -> Expr:
        """Whether a column of unknown type holds something other than text."""
        probe = "20000101" if self.spelling.time else "00"
        return self.dialect.apply(self.dialect.is_parsed, self.value, probe=probe)

    @property
    def is_rounded(self) -> Expr:
        """Whether a column of unknown type holds a float that has lost a long number's digits."""
        if self.dialect.is_rounded:
            return exp.Paren(this=self.apply(self.dialect.is_rounded))
        return sql.like(exp.Lower(this=self.text), "%e%")

    def like(self, text: Expr, pattern: str) -> Expr:
        return sql.like(self.source.exact(text), pattern)

    @property
    def is_missing(self) -> Expr:
        """Whether it is NULL or NaN, or has a text for a missing number, date or boolean."""
        if self.family not in (None, "text"):
            is_float = self.family == "float"
            return sql.is_null(self.apply(self.dialect.number) if is_float else self.value)
        notation = self.source.notation | self.source.fitted_notation
        texts = dict.fromkeys([*MISSING_TEXTS, *(text.lower() for text in notation.nulls)])
        text = exp.Lower(this=sql.call("TRIM", self.text))
        return sql.among(sql.coalesce(text, ""), list(texts))

    def insisted(
        self, value: Expr, problem: str, *, is_text: bool, unless: Expr | None = None
    ) -> Expr:
        """`value`, which may be NULL only `unless` something holds, or else if it is missing."""
        excused = self.is_missing if unless is None else unless
        return self.source.insist(value, excused, self.name, problem, is_text=is_text)

    def mismatched(self, wanted: str, *, is_text: bool) -> Expr:
        """A type that cannot match. A column of nothing but NULL can have any type, and passes."""
        nothing = self.no_text if is_text else sql.cast(None, "BIGINT")
        problem = (
            f"of type {self.type}, but it was fitted as {wanted}. Cast the column, or fit again."
        )
        return self.insisted(nothing, problem, is_text=is_text)
