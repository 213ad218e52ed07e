"""A table's name or a SELECT, as a user writes it."""

from dataclasses import dataclass

import sqlglot
from sqlglot import TokenType, exp

from sqlenc import sql
from sqlenc.errors import PlanError, UnsupportedError, brief
from sqlenc.sql import Expr
from sqlenc.sql.dialects import Dialect
from sqlenc.sql.query import Query


@dataclass(frozen=True)
class GivenSource:
    """A table's name or a SELECT, as the user wrote it."""

    relation: Expr
    names: frozenset[str]
    """The words in it, which no CTE may be called."""

    @property
    def is_name(self) -> bool:
        return isinstance(self.relation, exp.Table)

    def add_to(self, query: Query, name: str) -> Expr:
        """The table to read: itself, or a CTE that holds the SELECT."""
        return (
            self.relation
            if self.is_name
            else sql.table(query.add(name, self.relation, "The rows as given"))
        )


def parse_source(text: str, dialect: Dialect) -> GivenSource:
    """A SELECT is checked to be one statement and then kept as written, never translated."""
    remedy = "Give a table's name, quoted as the engine would need it, or one SELECT."
    try:
        tokens = sqlglot.tokenize(text, read=dialect.sqlglot_name) if isinstance(text, str) else []
        while tokens and tokens[-1].token_type is TokenType.SEMICOLON:
            tokens.pop()
        types = [token.token_type for token in tokens]
        if not tokens or TokenType.SEMICOLON in types:
            raise PlanError(f"{brief(text)} is not one statement. {remedy}")
        names = frozenset(token.text for token in tokens)
        written = sql.verbatim(text[tokens[0].start : tokens[-1].end + 1])
        if types[0] is TokenType.WITH and not dialect.nests_with:
            raise UnsupportedError(
                f"{dialect.name} cannot have a WITH inside a query. Make a view of the source."
            )
        if types[0] in (TokenType.SELECT, TokenType.WITH, TokenType.FROM, TokenType.L_PAREN):
            return GivenSource(written, names)
        table = sqlglot.parse_one(text, read=dialect.sqlglot_name, into=exp.Table)
    except sqlglot.errors.SqlglotError:
        raise PlanError(f"{brief(text)} is neither a table's name nor a SELECT. {remedy}") from None
    if table.alias or table.args.get("joins"):
        raise PlanError(f"{brief(text)} is more than a table's name. {remedy}")
    return GivenSource(exp.Table(this=written), names)


def name_parts(text: str, dialect: Dialect) -> list[exp.Identifier]:
    if not parse_source(text, dialect).is_name:
        raise PlanError(f"{brief(text)} must be a name here, not a SELECT.")
    parts = sqlglot.parse_one(text, read=dialect.sqlglot_name, into=exp.Table).parts
    if not all(isinstance(part, exp.Identifier) for part in parts):
        raise PlanError(f"{brief(text)} must be a name here, such as analytics.features.")
    return [exp.Identifier(this=part.name, quoted=part.args.get("quoted")) for part in parts]


def tables_read(query: str, dialect: Dialect) -> list[exp.Table] | None:
    """The named tables of a SELECT or a CREATE VIEW. None if sqlglot cannot parse it."""
    try:
        tree = sqlglot.parse_one(query, read=dialect.sqlglot_name)
    except sqlglot.errors.SqlglotError:
        return None
    tree = tree.expression if isinstance(tree, exp.Create) else tree
    steps = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    named = (own for own in tree.find_all(exp.Table) if isinstance(own.this, exp.Identifier))
    return [table for table in named if table.db or table.name.lower() not in steps]


def qualified(schema: str | None, name: str, dialect: Dialect) -> str:
    parts = name_parts(schema, dialect) if schema else []
    return ".".join([*(part.sql(dialect.sqlglot_name) for part in parts), name])


def table_named(name: str) -> Expr:
    """A table whose name is already written as the engine needs it."""
    return exp.Table(this=sql.verbatim(name))
