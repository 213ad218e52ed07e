"""Named intermediate values, so that a long expression is written once."""

from collections.abc import Collection, Iterable, Mapping

from sqlglot import exp

from sqlenc import sql
from sqlenc.sql import Expr
from sqlenc.sql.identifiers import unique
from sqlenc.sql.query import Query, extended


class Steps:
    """Each value lands in the first CTE that can see all of its inputs."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._names = set(taken)
        self._values: dict[str, Expr] = {}
        self._depths: dict[str, int] = {}

    def let(self, name: str, value: Expr) -> Expr:
        name = unique(name, self._names)
        inputs = (self._depths.get(column.name, 0) for column in value.find_all(exp.Column))
        self._values[name], self._depths[name] = value, 1 + max(inputs, default=0)
        return sql.column(name)

    @property
    def names(self) -> set[str]:
        return set(self._values)

    def depth(self, name: str) -> int:
        return self._depths[name]

    def columns_read(self, items: Iterable[Expr]) -> set[str]:
        """The columns that some expressions read, by themselves or through named values."""
        found, pending = set[str](), list(items)
        while pending:
            names = {column.name for column in pending.pop().find_all(exp.Column)} - found
            found |= names
            pending += [self._values[name] for name in names if name in self._values]
        return found

    def stages(self, used: Collection[str]) -> list[dict[str, Expr]]:
        stages: dict[int, dict[str, Expr]] = {}
        for name, value in self._values.items():
            if name in used:
                stages.setdefault(self._depths[name], {})[name] = value
        return [stages[depth] for depth in sorted(stages)]

    def write(self, query: Query, stem: str, table: str, used: Collection[str]) -> str:
        """Add the CTEs for the `used` values on top of `table`, and return the last one's name."""
        for number, stage in enumerate(self.stages(used), 1):
            # Engines that inline CTEs would copy a deep chain exponentially often.
            fence = True if number % 2 == 0 else None
            comment = "Values that later steps use more than once"
            select = extended(table, stage)
            if fence and query.dialect.fences_by_distinct:  # the rows are distinct already
                select.set("distinct", exp.Distinct())
            table = query.add(f"{stem}_step_{number}", select, comment, materialized=fence)
        return table

    def inlined(self, item: Expr, inputs: Mapping[str, Expr]) -> Expr:
        """An expression with each named value written out, and `inputs` in place of columns."""

        def expanded(node: Expr) -> Expr:
            value = (
                self.inlined(self._values[node.name], inputs)
                if node.name in self._values
                else inputs[node.name]
            )
            return exp.Paren(this=value) if isinstance(value, exp.Binary) else value

        return sql.substituted(item, expanded)
