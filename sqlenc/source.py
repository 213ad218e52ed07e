"""The rows that a query reads, and how their columns become canonical values."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import sqlglot
from sqlglot import TokenType, exp

from sqlenc import sql
from sqlenc.dialects import Dialect
from sqlenc.errors import PlanError, brief
from sqlenc.kinds import FALSE_TEXTS, LIST_SEPARATOR, TRUE_TEXTS, Kind
from sqlenc.query import Query
from sqlenc.sql import Expr

ALIAS = "src"
PRIME = 2**31 - 1
_IDENTIFIES = "it must identify every row"


class Source:
    """A table on some engine. Its column types are unknown, so every read is a tolerant cast."""

    is_cheap = False
    """Whether to read the rows again rather than keep a copy."""

    def __init__(
        self, relation: Expr, dialect: Dialect, names: Mapping[str, str] | None = None
    ) -> None:
        self.relation = relation
        self.dialect = dialect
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
        return self.dialect.spell(self.dialect.exact, text)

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
        return self.dialect.spell(self.dialect.number, self.column(name))

    def read(self, name: str, kind: Kind) -> Expr:
        dialect, value = self.dialect, self.column(name)
        match kind:
            case Kind.INTEGER | Kind.NUMBER:
                return self.number(name)
            case Kind.BIGINT:
                return sql.cast(value, "BIGINT")
            case Kind.TIMESTAMP:
                return dialect.spell(dialect.microseconds, value)
            case Kind.DATE:
                return dialect.spell(dialect.date_text, value)
            case Kind.LIST:
                return self.list_text(name, value)
        template = {Kind.NUMERAL: dialect.numeral_text, Kind.BOOLEAN: dialect.boolean_text}.get(
            kind
        )
        return self.canonical_text(dialect.spell(template or dialect.text, value), kind)

    def list_text(self, name: str, items: Expr) -> Expr:
        lacks = f"has no lists. Join the items of {brief(name)} into text, and fit with separator=."
        template = self.dialect.require(self.dialect.list_text, lacks)
        return self.dialect.spell(template, items, separator=LIST_SEPARATOR)

    def canonical_text(self, text: Expr, kind: Kind) -> Expr:
        if kind is Kind.NUMERAL:
            length = exp.Length(this=text) - 2
            whole = exp.Substring(this=text, start=sql.literal(1), length=length)
            ends_in_zero = exp.Like(this=self.exact(text), expression=sql.literal("%.0"))
            return sql.case((ends_in_zero, whole), otherwise=text)
        if kind in (Kind.BOOLEAN, Kind.TRUTH):
            lower = self.exact(exp.Lower(this=text))
            branches = (
                (sql.among(lower, TRUE_TEXTS), "true"),
                (sql.among(lower, FALSE_TEXTS), "false"),
            )
            return sql.case(*branches, otherwise=text)
        return text


@dataclass(frozen=True)
class GivenSource:
    """A table's name or a SELECT, as the user wrote it."""

    relation: Expr
    names: frozenset[str]
    """The words in it, which no CTE may be called."""

    def add_to(self, query: Query, name: str) -> Expr:
        """The table to read: itself, or a CTE that holds the SELECT."""
        return (
            self.relation
            if isinstance(self.relation, exp.Table)
            else sql.table(query.add(name, self.relation))
        )


def parse_source(text: str, dialect: Dialect) -> GivenSource:
    """A SELECT is checked to be one statement and then kept as written, never translated."""
    remedy = "Give a table's name, quoted as the engine would need it, or one SELECT."
    try:
        tokens = sqlglot.tokenize(text, read=dialect.sqlglot_name) if isinstance(text, str) else []
        while tokens and tokens[-1].token_type is TokenType.SEMICOLON:
            tokens.pop()
        kinds = [token.token_type for token in tokens]
        if not tokens or TokenType.SEMICOLON in kinds:
            raise PlanError(f"{brief(text)} is not one statement. {remedy}")
        names = frozenset(token.text for token in tokens)
        written = sql.verbatim(text[tokens[0].start : tokens[-1].end + 1])
        if kinds[0] in (TokenType.SELECT, TokenType.WITH, TokenType.FROM, TokenType.L_PAREN):
            return GivenSource(written, names)
        table = sqlglot.parse_one(text, read=dialect.sqlglot_name, into=exp.Table)
    except sqlglot.errors.SqlglotError:
        raise PlanError(f"{brief(text)} is neither a table's name nor a SELECT. {remedy}") from None
    if table.alias or table.args.get("joins"):
        raise PlanError(f"{brief(text)} is more than a table's name. {remedy}")
    return GivenSource(exp.Table(this=written), names)


def split_table_name(text: str, dialect: Dialect) -> tuple[str | None, str, str]:
    """A name's schema and last part, as they are written in SQL, and that part without quotes."""
    if not isinstance(parse_source(text, dialect).relation, exp.Table):
        raise PlanError(f"{brief(text)} must be a name here, not a SELECT.")
    parts = sqlglot.parse_one(text, read=dialect.sqlglot_name, into=exp.Table).parts
    if not all(isinstance(part, exp.Identifier) for part in parts):
        raise PlanError(f"{brief(text)} must be a name here, such as analytics.features.")
    *schema, last = (part.sql(dialect.sqlglot_name, comments=False) for part in parts)
    return ".".join(schema) or None, last, parts[-1].name.lower()


def qualified(schema: str | None, name: str, dialect: Dialect) -> str:
    if schema is None:
        return name
    return ".".join([*filter(None, split_table_name(schema, dialect)[:2]), name])


@dataclass(frozen=True)
class Kinds:
    """The fitted type of each column, by the role that it plays."""

    keys: Mapping[str, Kind]
    identities: Mapping[str, Kind]
    """Row ids, groups and folds: BIGINT or TEXT."""
    times: Mapping[str, Kind]
    """TIMESTAMP, BIGINT or NUMBER."""


@dataclass(frozen=True)
class Reader:
    """A source seen through a plan and its fitted types."""

    source: Source
    kinds: Kinds
    row_id: str | None
    seed: int
    groups: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """For each column that names only a few groups, their serials."""

    def hash(self, text: Expr) -> Expr:
        dialect = self.source.dialect
        value = dialect.spell(dialect.hash, text)
        return exp.Paren(this=value) if isinstance(value, exp.Binary) else value

    def _present(self, name: str, kind: Kind, purpose: str) -> Expr:
        value = self.source.read(name, kind)
        problem = f"but {purpose}. Fill in the missing values or leave those rows out."
        return self.source.require(value, sql.not_null(value), name, problem)

    def identity(self, name: str | None = None) -> Expr:
        """A column that names rows or folds; by default the row id, or else the position."""
        name = name or self.row_id
        if name is None:
            return self.source.position()
        kind = self.kinds.identities[name]
        value = self._present(name, kind, _IDENTIFIES)
        return self.source.key(value) if kind.is_text else value

    def serial(self, group: str | None = None) -> Expr:
        """The row id, or a group, as an integer to shuffle. NULL is a group like any other."""
        name = group or self.row_id
        if name is None:
            return self.source.position()
        kind = self.kinds.identities[name]
        value = self.source.read(name, kind) if group else self._present(name, kind, _IDENTIFIES)
        number = self.hash(value) if kind.is_text else value
        return sql.coalesce(number, -1) if group else number

    def shuffled(self, serial: Expr, purpose: str) -> Expr:
        """A seeded hash from 0 to PRIME - 1: a random quadratic, in 64-bit integer arithmetic.

        Its values are three-wise independent, and it costs a twentieth of an MD5.
        """
        digest = hashlib.sha256(f"{self.seed}:{purpose}".encode()).digest()
        a, b, c = (int.from_bytes(digest[at : at + 8]) % (PRIME - 1) + 1 for at in (0, 8, 16))
        x = serial % PRIME
        return exp.Abs(this=((x * a + b) % PRIME * x + c) % PRIME)

    def moment(self, name: str) -> Expr:
        return self._present(name, self.kinds.times[name], "every row needs a place in time")
