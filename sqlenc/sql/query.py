"""A query under construction: its dialect and its named steps."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlenc import sql
from sqlenc.sql import Expr
from sqlenc.sql.dialects import Dialect
from sqlenc.sql.identifiers import unique


class Query:
    """A list of CTEs. Fitted tables are read by name, from whoever runs the query."""

    def __init__(self, dialect: Dialect, reserved: Iterable[str] = ()) -> None:
        self.dialect = dialect
        self.tables: dict[str, pa.Table] = {}
        self._names = {"src", *(name.lower() for name in reserved)}
        self._ctes: list[exp.CTE] = []
        self.heavy: list[str] = []
        """The CTEs that take much memory to compute."""
        self.located: Mapping[str, Expr] = {}
        """The lookups that the engine holds as tables, by name."""
        self._built: dict[Hashable, Any] = {}

    def add(
        self, name: str, body: Expr, comment: str = "", *, materialized: bool | None = None
    ) -> str:
        """Add a CTE and return its name, which is `name` unless that is taken.

        The comment is for the SQL's readers, and must hold no text of the user's.
        """
        return self.insert(
            len(self._ctes), self.reserve(name), body, comment, materialized=materialized
        )

    def reserve(self, name: str) -> str:
        return unique(name, self._names)

    @property
    def steps(self) -> dict[str, Expr]:
        return {cte.alias: cte.this for cte in self._ctes}

    @property
    def size(self) -> int:
        return len(self._ctes)

    def insert(
        self, place: int, name: str, body: Expr, comment: str, *, materialized: bool | None = None
    ) -> str:
        """Add a CTE of a reserved name, before those that have come to read it."""
        if self.dialect.window_padding and body.find(exp.Window):
            padding = sql.cross_join(sql.verbatim(self.dialect.window_padding))
            body = sql.select([sql.star("w")], sql.named(body, "w"), [padding])
        if materialized and self.dialect.materializing_limit:
            body.set("limit", exp.Limit(expression=sql.literal(self.dialect.materializing_limit)))
        hint = materialized if self.dialect.materializes else None
        alias = exp.TableAlias(this=sql.identifier(name))
        self._ctes.insert(
            place, exp.CTE(this=_commented(body, comment), alias=alias, materialized=hint)
        )
        return name

    def add_table(self, name: str, table: pa.Table, comment: str = "") -> str:
        """Add a CTE that holds some rows."""
        handle = f"sqlenc_table_{len(self.tables)}"
        self.tables[handle] = table
        return self.add(name, sql.select([exp.Star()], handle), comment, materialized=False)

    def add_inline(self, name: str, table: pa.Table, comment: str = "") -> str:
        """The same, for rows that belong to this query alone."""
        return self.add_table(name, table, comment)

    def add_stored(self, name: str, relation: Expr, table: pa.Table, comment: str = "") -> str:
        """Add a CTE over a table that the engine holds. `table` has its rows, or is empty."""
        raise NotImplementedError

    def require_rows(self, name: str, relation: Expr) -> None:
        """Make the query fail if such a table is empty."""
        raise NotImplementedError

    def add_range(self, name: str, numbers: range) -> str:
        """Add a CTE with some numbers in a column `place`."""
        comment = f"The numbers from {numbers[0]} to {numbers[-1]}"
        if self.dialect.numbers:
            rows = sql.verbatim(self.dialect.numbers.format(numbers[0], numbers[-1]))
            return self.add(name, sql.select([sql.column("place")], rows), comment)
        rows = self.dialect.rows([[place] for place in numbers])
        place = sql.cast(sql.column("column1", "v"), "INT")
        return self.add(name, sql.select({"place": place}, rows), comment)

    def read_by(self, select: Expr) -> set[str]:
        """The names of the tables and CTEs that a SELECT needs, directly or through others."""
        steps, found = self.steps, set[str]()
        pending = [own for own in select.iter_expressions() if not isinstance(own, exp.With)]
        while pending:
            names = {table.name for table in pending.pop().find_all(exp.Table)} - found
            pending += [steps[name] for name in names if name in steps]
            found |= names
        return found

    def set_aside(self, name: str, table: str) -> str:
        """The SQL for one CTE's rows. From now on that CTE reads `table`, which must hold them."""
        text = self.dialect.render(self.finish(sql.select([exp.Star()], name)))
        next(cte for cte in self._ctes if cte.alias == name).set(
            "this", sql.select([exp.Star()], table)
        )
        return text

    def once[T](self, key: Hashable, build: Callable[[], T]) -> T:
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


def _commented(body: Expr, comment: str) -> Expr:
    if isinstance(body, exp.Var):  # sqlglot warns of a CTE that holds bare text, but not a table
        lead = sql.verbatim(f"/* {comment} */\n  ").name if comment else ""
        return exp.Table(this=exp.Var(this=lead + body.name))
    first = body
    while isinstance(first, exp.Union):
        first = first.this
    first.comments = [comment] if comment else None
    return body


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
            alias = exp.TableAlias(this=sql.identifier(node.alias_or_name))
            return exp.Subquery(this=bodies[node.name].copy(), alias=alias)
        return node

    for cte in list(ctes):
        cte.transform(expanded, copy=False)
        if cte.alias in chosen:
            bodies[cte.alias] = cte.pop().this
    return select.transform(expanded, copy=False)


def extended(table: str, items: Mapping[str, Expr]) -> exp.Select:
    """All of a table's columns, and some more."""
    return sql.select([sql.star(table), *sql.aliased(items)], table)
