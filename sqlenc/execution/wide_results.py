"""A quicker plan for wide results in DuckDB: sort a few columns, then spread them out."""

from __future__ import annotations

from sqlglot import exp

from sqlenc import sql
from sqlenc.sql import Expr
from sqlenc.sql.dialects.tidy import is_indicator
from sqlenc.sql.query import Query


def _is_input(node: Expr) -> bool:
    is_defaulted = isinstance(node, exp.Coalesce) and isinstance(node.this, exp.Column)
    return is_defaulted or isinstance(node, exp.Column)


def sorted_then_spread(query: Query, select: exp.Select, position: Expr) -> exp.Select:
    """The same rows. Putting many columns back in order costs more than computing them."""
    inputs: dict[Expr, str] = {}

    def narrowed(node: Expr) -> Expr:
        if not _is_input(node):
            return node
        return sql.column(inputs.setdefault(node.copy(), f"narrow_{len(inputs)}"))

    items = [item.transform(narrowed) for item in select.expressions]
    if len(items) < 3 * len(inputs):
        return select
    for item in items:
        if is_indicator(item.this):  # a cast has no branches
            test = exp.Paren(this=item.this.args["ifs"][0].this)
            item.set("this", sql.cast(exp.Is(this=test, expression=exp.true()), "INT"))
    items[0] = sql.alias(items[0], position.name)
    select.set("expressions", [sql.alias(value, name) for value, name in inputs.items()])
    select.set("order", sql.ordered([position]))
    return sql.select(items, query.add("narrow", select))
