"""Writes SQL. This module has small builders for sqlglot trees.

sqlglot's own builders parse strings and copy their arguments. These do neither: data enters a
tree only through `literal` and `quoted`, and nodes may be shared until the tree is rendered.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from sqlglot import exp
from sqlglot.generator import Generator

Expr = exp.Expr
type Operand = exp.Expr | float | str | None

_LINE_BREAK = Generator().SENTINEL_LINE_BREAK  # compiled, the class has no such value
_PLAIN_NAME = re.compile("[a-z][a-z0-9_]*")


def number_text(value: float) -> str:
    """Floats always carry an exponent: without one, engines read them as DECIMAL and round."""
    if isinstance(value, int):
        return str(value)
    if math.isnan(value):
        raise ValueError("NaN has no SQL literal")
    text = repr(float(value)).replace("inf", "1e999")
    return text if "e" in text else text + "e0"


def literal(value: Operand) -> Expr:
    if isinstance(value, exp.Expr):
        return value
    if value is None:
        return exp.Null()
    if isinstance(value, str):
        if _LINE_BREAK in value:  # sqlglot would print its own marker as a line break
            cut = value.index(_LINE_BREAK) + 1
            return exp.Paren(this=concat(value[:cut], value[cut:]))
        return exp.Literal(this=value, is_string=True)
    digits = exp.Literal(this=number_text(abs(value)), is_string=False)
    return exp.Neg(this=digits) if value < 0 else digits


def verbatim(text: str) -> Expr:
    """SQL that is already written; the pretty printer leaves its lines alone."""
    return exp.Var(this=text.replace("\n", _LINE_BREAK))


def identifier(name: str | exp.Identifier) -> exp.Identifier:
    """One of sqlenc's own names, or a feature's, which is quoted only where it must be."""
    if not isinstance(name, str):
        return name
    return exp.Identifier(this=name, quoted=not _PLAIN_NAME.fullmatch(name))


def quoted(name: str) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=True)


def column(name: str | exp.Identifier, table: str | None = None) -> Expr:
    return exp.Column(this=identifier(name), table=identifier(table) if table else None)


def columns(names: Iterable[str], table: str | None = None) -> dict[str, Expr]:
    return {name: column(name, table) for name in names}


def star(table: str) -> Expr:
    return exp.Column(this=exp.Star(), table=identifier(table))


def alias(value: Operand, name: str | exp.Identifier) -> Expr:
    return exp.Alias(this=literal(value), alias=identifier(name))


def cast(value: Operand, to: str) -> Expr:
    return exp.Cast(this=literal(value), to=exp.DataType(this=exp.DataType.Type[to]))


def double(value: Operand) -> Expr:
    return cast(value, "DOUBLE")


def constant(value: float | None) -> Expr:
    """A number that keeps its Python type where nothing else in the expression gives it one."""
    return literal(value) if isinstance(value, int) else double(value)


def call(name: str, *arguments: Operand) -> Expr:
    """A function that every dialect using it spells the same way."""
    return exp.Anonymous(this=name, expressions=[literal(argument) for argument in arguments])


def case(*branches: tuple[Expr, Operand], otherwise: Operand = None) -> Expr:
    if not branches:
        return literal(otherwise)
    ifs = [exp.If(this=condition, true=literal(value)) for condition, value in branches]
    return exp.Case(ifs=ifs, default=None if otherwise is None else literal(otherwise))


def switch(
    value: Expr, branches: Iterable[tuple[Operand, Operand]], otherwise: Expr | None = None
) -> Expr:
    """A CASE that names its value once."""
    ifs = [exp.If(this=literal(a), true=literal(b)) for a, b in branches]
    return exp.Case(this=value, ifs=ifs, default=otherwise)


def by_range(
    value: Expr,
    edges: Sequence[float],
    results: Sequence[Operand],
    first: Sequence[tuple[Expr, Operand]] = (),
) -> Expr:
    """The result for the range that a value is in, unless one of the `first` branches holds.

    NULL is in no range. Many ranges are halved again and again, so that a row meets few tests.
    """
    if len(edges) > 12:
        at = len(edges) // 2
        halves = (edges[:at], results[: at + 1]), (edges[at + 1 :], results[at + 1 :])
        edges, results = [edges[at]], [by_range(value, *half) for half in halves]
    below = [value < literal(edge) for edge in edges]
    return case(*first, *zip([*below, not_null(value)], results, strict=True))


def indicator(condition: Expr) -> Expr:
    return case((condition, 1), otherwise=0)


def grouped(value: Operand) -> Expr:
    node = literal(value)
    return exp.Paren(this=node) if isinstance(node, exp.Binary | exp.Not) else node


def equal(left: Operand, right: Operand) -> Expr:
    return exp.EQ(this=grouped(left), expression=grouped(right))


def is_null(value: Expr) -> Expr:
    return exp.Is(this=grouped(value), expression=exp.Null())


def not_null(value: Expr) -> Expr:
    return exp.Is(this=grouped(value), expression=exp.Null(), negate=True)


def among(value: Expr, choices: Sequence[Operand]) -> Expr:
    if len(choices) == 1:
        return equal(value, choices[0])
    return exp.In(this=grouped(value), expressions=[literal(choice) for choice in choices])


def like(text: Expr, pattern: str) -> Expr:
    return exp.Like(this=grouped(text), expression=literal(pattern))


def substring(text: Operand, start: Operand, length: Operand) -> Expr:
    return exp.Substring(this=literal(text), start=literal(start), length=literal(length))


def between(value: Expr, low: Operand, high: Operand) -> Expr:
    return exp.Between(this=grouped(value), low=literal(low), high=literal(high))


def _chain(nodes: Sequence[Expr], join: Callable[..., Expr]) -> Expr:
    """Long chains are split, since engines and Python both limit the depth of a tree."""
    if len(nodes) > 32:
        halves = nodes[: len(nodes) // 2], nodes[len(nodes) // 2 :]
        nodes = [exp.Paren(this=_chain(half, join)) for half in halves]
    result = nodes[0]
    for node in nodes[1:]:
        result = join(this=result, expression=node)
    return result


def all_of(conditions: Iterable[Expr]) -> Expr:
    return _chain([exp.Paren(this=c) if isinstance(c, exp.Or) else c for c in conditions], exp.And)


def any_of(conditions: Iterable[Expr]) -> Expr:
    return _chain([exp.Paren(this=c) if isinstance(c, exp.And) else c for c in conditions], exp.Or)


def added(terms: Iterable[Operand]) -> Expr:
    return _chain([grouped(term) for term in terms], exp.Add)


def times(left: Operand, right: Operand) -> Expr:
    return exp.Mul(this=grouped(left), expression=grouped(right))


def modulo(left: Operand, right: Operand) -> Expr:
    return exp.Mod(this=grouped(left), expression=grouped(right))


def concat(*pieces: Operand) -> Expr:
    return _chain([grouped(piece) for piece in pieces], exp.DPipe)


def coalesce(first: Operand, *others: Operand) -> Expr:
    return exp.Coalesce(this=literal(first), expressions=[literal(other) for other in others])


def least(first: Operand, *others: Operand) -> Expr:
    """Engines disagree on NULL arguments, so pass none."""
    rest = [literal(other) for other in others]
    return exp.Least(this=literal(first), expressions=rest) if rest else literal(first)


def greatest(first: Operand, second: Operand) -> Expr:
    return exp.Greatest(this=literal(first), expressions=[literal(second)])


def clamp(value: Operand, low: Operand, high: Operand) -> Expr:
    return least(greatest(value, low), high)


def divide(numerator: Operand, denominator: Operand) -> Expr:
    """Division of doubles, by something that cannot be zero."""
    return exp.Div(this=grouped(numerator), expression=grouped(denominator), typed=True)


def ratio(numerator: Operand, denominator: Operand) -> Expr:
    """Division of doubles, NULL at zero: engines variously give infinity, NULL or an error."""
    return divide(numerator, exp.Nullif(this=literal(denominator), expression=literal(0)))


def occurrences(text: Expr, token: str, shorter: str) -> Expr:
    """How many characters go when each `token` in a text is replaced by a `shorter` one."""
    return exp.Length(this=text) - exp.Length(this=call("REPLACE", text, token, shorter))


def ln(value: Expr) -> Expr:
    """The logarithm of a number that is not negative; NULL at zero on every engine."""
    return exp.Ln(this=exp.Nullif(this=value, expression=literal(0)))


def logistic(value: Expr) -> Expr:
    # PostgreSQL raises on overflow and on underflow, and past 100 nothing changes any more.
    return divide(1, 1 + exp.Exp(this=-clamp(value, -100, 100)))


def total(value: Operand) -> Expr:
    return exp.Sum(this=literal(value))


def count(value: Expr | None = None) -> Expr:
    return exp.Count(this=exp.Star() if value is None else value, big_int=True)


def ordered(keys: Iterable[Expr]) -> exp.Order:
    """`Dialect.render` settles where NULLs go for plain keys, which must therefore hold none."""
    return exp.Order(
        expressions=[key if isinstance(key, exp.Ordered) else exp.Ordered(this=key) for key in keys]
    )


def _frame(start: str, start_side: str | None, end: str, end_side: str | None) -> dict[str, Any]:
    return {
        "kind": "ROWS",
        "start": start,
        "start_side": start_side,
        "end": end,
        "end_side": end_side,
    }


BEFORE = _frame("UNBOUNDED", "PRECEDING", "1", "PRECEDING")
UP_TO = _frame("UNBOUNDED", "PRECEDING", "CURRENT ROW", None)


def over(
    function: Expr,
    partition: Iterable[Expr] = (),
    order: Sequence[Expr] = (),
    frame: Mapping[str, Any] | None = None,
) -> Expr:
    return exp.Window(
        this=function,
        partition_by=list(partition),
        order=ordered(order) if order else None,
        spec=exp.WindowSpec(**frame) if frame else None,
        over="OVER",
    )


def table(name: str | Expr) -> Expr:
    return exp.Table(this=identifier(name)) if isinstance(name, str) else name


def named(relation: Expr, name: str) -> Expr:
    """A table or a SELECT under an alias."""
    if isinstance(relation, exp.Var):  # some dialects look into a subquery, and expect a tree
        relation = exp.Table(this=exp.Var(this=f"({relation.name})"))
    result = relation.copy() if isinstance(relation, exp.Table) else exp.Subquery(this=relation)
    result.set("alias", exp.TableAlias(this=identifier(name)))
    return result


def left_join(name: str | Expr, conditions: Sequence[Expr]) -> exp.Join:
    if not conditions:
        return cross_join(name)
    return exp.Join(this=table(name), side="LEFT", on=all_of(conditions))


def aliased_table(name: str, alias: str) -> Expr:
    return named(table(name), alias)


def cross_join(name: str | Expr) -> exp.Join:
    return exp.Join(this=table(name), kind="CROSS")


def aliased(items: Mapping[str, Operand]) -> list[Expr]:
    """Qualified columns keep an alias, or ClickHouse would name them after their table."""
    return [
        value
        if isinstance(value, exp.Column) and value.name == name and not value.table
        else alias(value, name)
        for name, value in items.items()
    ]


def select(
    items: Mapping[str, Operand] | Sequence[Expr],
    source: str | Expr | None = None,
    joins: Iterable[exp.Join] = (),
    *,
    where: Expr | None = None,
    group: Iterable[Expr] = (),
    order: Sequence[Expr] = (),
    distinct: bool = False,
    limit: int | None = None,
) -> exp.Select:
    groups = list(group)
    return exp.Select(
        expressions=aliased(items) if isinstance(items, Mapping) else list(items),
        from_=None if source is None else exp.From(this=table(source)),
        joins=list(joins) or None,
        where=None if where is None else exp.Where(this=where),
        group=exp.Group(expressions=groups) if groups else None,
        order=ordered(order) if order else None,
        distinct=exp.Distinct() if distinct else None,
        limit=None if limit is None else exp.Limit(expression=literal(limit)),
    )


def substituted(tree: Expr, values: Callable[[Expr], Expr | None]) -> Expr:
    """A copy with the `values` of its bare columns. The values themselves are not copied."""

    def copied(node: Any) -> Any:
        if isinstance(node, list):
            return [*map(copied, node)]
        if not isinstance(node, Expr):
            return node
        is_bare = isinstance(node, exp.Column) and not node.table
        if is_bare and (value := values(node)) is not None:
            return value
        return type(node)(**{name: copied(own) for name, own in node.args.items()})

    found: Expr = copied(tree)
    return found


def union_all(selects: Sequence[Expr]) -> Expr:
    result = selects[0]
    for other in selects[1:]:
        result = exp.Union(this=result, expression=other, distinct=False)
    return result
