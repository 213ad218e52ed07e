"""A query under construction: its dialect and its named steps."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeVar

import pyarrow as pa
from sqlglot import exp

from sqlenc import sql
from sqlenc.sql import Expr
from sqlenc.sql.dialects import Dialect
from sqlenc.sql.identifiers import unique

T = TypeVar("T")


class Query:
    """A list of CTEs. Fitted tables are read by name, from whoever runs the query."""

    def __init__(self, dialect: Dialect, reserved: Iterable[str] = ()) -> None:
        self.dialect = dialect
        self.tables: dict[str, pa.Table] = {}
        self._names = {"src", *(name.lower() for name in reserved)}
        self._ctes: list[exp.CTE] = []
        self.heavy: list[str] = []
        """The CTEs that take much memory to compute."""
        self._built: dict[Hashable, Any] = {}

    def add(self, name: str, body: Expr, *, materialized: bool | None = None) -> str:
        """Add a CTE and return its name, which is `name` unless that is taken."""
        name = unique(name, self._names)
        if materialized and self.dialect.materializing_limit:
            body.set("limit", exp.Limit(expression=sql.literal(self.dialect.materializing_limit)))
        hint = materialized if self.dialect.materializes else None
        self._ctes.append(
            exp.CTE(this=body, alias=exp.TableAlias(this=sql.identifier(name)), materialized=hint)
        )
        return name

    def add_table(self, name: str, table: pa.Table) -> str:
        """Add a CTE that holds fitted rows."""
        handle = f"sqlenc_table_{len(self.tables)}"
        self.tables[handle] = table
        return self.add(name, sql.select([exp.Star()], handle), materialized=False)

    def add_inline(self, name: str, table: pa.Table) -> str:
        """Add a CTE whose rows belong to this query alone."""
        return self.add_table(name, table)

    def add_range(self, name: str, count: int) -> str:
        """Add a CTE with the numbers from 0 in a column `place`."""
        rows = self.dialect.rows([[place] for place in range(count)])
        return self.add(
            name, sql.select({"place": sql.cast(sql.column("column1", "v"), "INT")}, rows)
        )

    def set_aside(self, name: str, table: str) -> str:
        """The SQL for one CTE's rows. From now on that CTE reads `table`, which must hold them."""
        text = self.dialect.render(self.finish(sql.select([exp.Star()], name)))
        next(cte for cte in self._ctes if cte.alias == name).set(
            "this", sql.select([exp.Star()], table)
        )
        return text

    def once(self, key: Hashable, build: Callable[[], T]) -> T:
        """Build a step on first use, so that encoders share it."""
        if key not in self._built:
            self._built[key] = build()
        result: T = self._built[key]
        return result

    def finish(self, select: Expr) -> Expr:
        if self._ctes:
            select.set("with_", exp.With(expressions=list(self._ctes)))
        excess = len(self._ctes) - self.dialect.limits.ctes
        return _with_subqueries(select.copy(), excess) if excess > 0 else select

    def render(self, select: Expr) -> str:
        return self.dialect.render(self.finish(select))


def _with_subqueries(select: Expr, count: int) -> Expr:
    """Turns the `count` least used CTEs into subqueries."""
    uses = Counter(table.name for table in select.find_all(exp.Table))
    ctes = select.args["with_"].expressions
    # One that seems unused is named in SQL that was already written, and has to stay.
    chosen = {
        cte.alias for cte in sorted(ctes, key=lambda cte: uses[cte.alias] or math.inf)[:count]
    }
    bodies: dict[str, Expr] = {}

    def expanded(node: Expr) -> Expr:
        if (
            isinstance(node, exp.Table)
            and isinstance(node.this, exp.Identifier)
            and node.name in bodies
        ):
            return sql.named(bodies[node.name].copy(), node.alias_or_name)
        return node

    for cte in list(ctes):
        cte.transform(expanded, copy=False)
        if cte.alias in chosen:
            bodies[cte.alias] = cte.pop().this
    return select.transform(expanded, copy=False)


class Steps:
    """Named intermediate values. Each lands in the first CTE that can see all of its inputs."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._names = set(taken)
        self._depth: dict[str, int] = {}
        self._stages: list[dict[str, Expr]] = []

    def let(self, name: str, value: Expr) -> Expr:
        name = unique(name, self._names)
        inputs = (self._depth.get(column.name, 0) for column in value.find_all(exp.Column))
        depth = max(inputs, default=0)
        if depth == len(self._stages):
            self._stages.append({})
        self._stages[depth][name] = value
        self._depth[name] = depth + 1
        return sql.column(name)

    def write(self, query: Query, stem: str, table: str) -> str:
        """Add the CTEs on top of `table` and return the last one's name."""
        for number, stage in enumerate(self._stages, 1):
            # Engines that inline CTEs would copy a deep chain exponentially often.
            fence = True if number % 2 == 0 else None
            table = query.add(f"{stem}_step_{number}", extended(table, stage), materialized=fence)
        return table


def extended(table: str, items: Mapping[str, Expr]) -> exp.Select:
    """All of a table's columns, and some more."""
    return sql.select([sql.star(table), *sql.aliased(items)], table)
