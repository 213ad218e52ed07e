"""Queries that compare the features stored in a table with those that its rows should have."""

from collections.abc import Mapping, Sequence

from sqlglot import exp

from sqlenc import sql
from sqlenc.parity.self_check import differs, tolerances
from sqlenc.sql import Expr
from sqlenc.sql.dialects import Dialect
from sqlenc.state.fitted import Fitted


def stored_names(fitted: Fitted) -> dict[str, str]:
    """What each stored feature is called while it stands beside the one computed anew."""
    return {name: f"stored__{at}" for at, name in enumerate(fitted.feature_names)}


def with_inputs(
    fitted: Fitted,
    dialect: Dialect,
    table: Expr,
    columns: Mapping[str, exp.Identifier],
    source: Expr | None = None,
    from_source: Sequence[str] = (),
) -> exp.Select:
    """Some input `columns`, and the stored features. Those that the table lacks come by row id."""
    items = [
        sql.alias(sql.column(own, "given" if name in from_source else "done"), own)
        for name, own in columns.items()
    ]
    items += [
        sql.alias(sql.column(dialect.column_name(name), "done"), dialect.column_name(alias))
        for name, alias in stored_names(fitted).items()
    ]
    joins = []
    if from_source and source is not None:
        ids = (sql.column(columns[str(fitted.plan.row_id)], side) for side in ("done", "given"))
        joins.append(sql.left_join(sql.named(source, "given"), [sql.equal(*ids)]))
    return sql.select(items, sql.named(table, "done"), joins)


def any_differs(fitted: Fitted, dialect: Dialect, *, training: bool) -> Expr:
    """For a row that has both its stored features and those computed anew."""
    allowed = tolerances(fitted, training)

    def column(name: str) -> Expr:
        return sql.column(dialect.column_name(name))

    pairs = stored_names(fitted).items()
    return sql.any_of(differs(column(alias), column(name), allowed[name]) for name, alias in pairs)
