"""Tidies a tree so that it prints as a person would write it. No value changes."""

from collections.abc import Callable

from sqlglot import exp

from sqlenc import sql
from sqlenc.sql import Expr

BY_DIGEST = "by digest"
_BINDING: dict[type, int] = {exp.Mul: 3, exp.Div: 3, exp.Mod: 3, exp.Add: 2, exp.Sub: 2}
_COMPARISONS = (
    exp.EQ,
    exp.NEQ,
    exp.LT,
    exp.LTE,
    exp.GT,
    exp.GTE,
    exp.Is,
    exp.In,
    exp.Between,
    exp.Like,
    exp.NullSafeEQ,
)


def is_redundant(paren: exp.Paren) -> bool:
    """sqlglot's operators wrap every operand."""
    inner, outer = paren.this, paren.parent
    if isinstance(outer, _COMPARISONS):
        return type(inner) in _BINDING or isinstance(inner, exp.Collate)
    if type(inner) not in _BINDING or type(outer) not in _BINDING:
        return False
    return _BINDING[type(inner)] + (paren.arg_key == "this") > _BINDING[type(outer)]


def unqualify(select: exp.Select, *, aliases_shadow: bool, keep_aliases: bool) -> None:
    """Drop the table's name from the columns of a SELECT that reads one CTE, and idle aliases.

    With `aliases_shadow`, it stays on a column that has the name of one of the outputs.
    """
    source, items = select.args.get("from_"), select.expressions
    table = source.this if source and not select.args.get("joins") else None
    if isinstance(table, exp.Table) and not table.alias:
        hidden = {item.alias for item in items if aliases_shadow and not _restates(item)}
        clauses = [*items, *map(select.args.get, ("where", "group", "having"))]
        for column in (c for clause in filter(None, clauses) for c in clause.find_all(exp.Column)):
            if column.table == table.name and column.name not in hidden:
                column.set("table", None)
    elif keep_aliases:
        return
    select.set("expressions", [item.this if _restates(item) else item for item in items])


def rename_joined_columns(select: exp.Select) -> None:
    """Keep the columns of joined tables from sharing a name with one that `src.*` brings."""
    if not any(
        item.name.startswith("*") and item.text("table") == "src" for item in select.expressions
    ):
        return
    joins = select.args.get("joins") or []
    used: dict[str, dict[str, Expr]] = {join.this.name: {} for join in joins}
    for clause in (*select.expressions, *joins):
        for column in clause.find_all(exp.Column):
            if column.table in used:
                used[column.table][f"{column.name}__"] = sql.column(column.name, column.table)
                column.set("this", sql.identifier(f"{column.name}__"))
    for join in joins:
        join.set(
            "this", sql.named(sql.select(used[join.this.name], join.this.name), join.this.name)
        )


def join_by_digests(join: exp.Join, digest: Callable[[Expr], Expr], limit: int | None) -> None:
    """Give the joined rows a number for each marked text, and look those up first."""
    condition = join.args.get("on") or exp.Null()
    marked = [own for own in condition.walk() if own.meta.get(BY_DIGEST)]
    if not marked:
        return
    name = join.this.alias_or_name
    digests = {f"digest_{at}": digest(own.expression.copy()) for at, own in enumerate(marked)}
    same = [
        type(own)(this=digest(own.this.copy()), expression=sql.column(column, name))
        for column, own in zip(digests, marked, strict=True)
    ]
    rows = sql.select([sql.star(name), *sql.aliased(digests)], join.this, limit=limit)
    join.set("this", sql.named(rows, name))
    join.set("on", sql.all_of([*same, condition]))


def _restates(item: Expr) -> bool:
    inner = item.this
    is_column = isinstance(item, exp.Alias) and isinstance(inner, exp.Column)
    return is_column and inner.this == item.args["alias"] and inner.name == item.alias


def indicator_as_if(node: Expr) -> Expr | None:
    """IF(x, 1, 0), in the spelling that sqlglot has for the engine."""
    if not is_indicator(node):
        return None
    return exp.If(this=node.args["ifs"][0].this, true=sql.literal(1), false=sql.literal(0))


def modulo_as_function(node: Expr) -> Expr | None:
    """Drivers would take the operator for a parameter."""
    if not isinstance(node, exp.Mod):
        return None
    return sql.call("MOD", node.this.unnest(), node.expression.unnest())


def is_never_null(node: Expr | None) -> bool:
    match node:
        case exp.Literal() | exp.Boolean():
            return True
        case exp.Cast() | exp.Paren() | exp.Neg():
            return is_never_null(node.this)
        case exp.Add() | exp.Sub() | exp.Mul() | exp.Div() | exp.EQ():
            return is_never_null(node.this) and is_never_null(node.expression)
        case exp.Coalesce():
            return is_never_null(node.expressions[-1])
        case exp.Case():
            results = (branch.args["true"] for branch in node.args["ifs"])
            return all(map(is_never_null, [node.args.get("default"), *results]))
    return False


def is_indicator(node: Expr) -> bool:
    if not isinstance(node, exp.Case) or node.this or len(node.args["ifs"]) != 1:
        return False
    return bool(
        node.args["ifs"][0].args["true"] == sql.literal(1)
        and node.args.get("default") == sql.literal(0)
    )
