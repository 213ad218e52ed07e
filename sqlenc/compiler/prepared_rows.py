"""The step that computes each row's keys, fold and time once, for all later steps to read."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.reader import Reader
from sqlenc.columns.source import ALIAS
from sqlenc.sql import Expr
from sqlenc.sql.dialects import Dialect
from sqlenc.sql.query import Query
from sqlenc.sql.steps import Steps


def lateral(dialect: Dialect, alias: str, values: Mapping[str, Expr]) -> exp.Join:
    """Names values of the row on its left."""
    if dialect.lateral == "UNNEST":
        names = [sql.identifier(name) for name in values]
        return sql.cross_join(
            exp.Unnest(
                expressions=[exp.Array(expressions=[value]) for value in values.values()],
                alias=exp.TableAlias(this=sql.identifier(alias), columns=names),
            )
        )
    return lateral_select(dialect, alias, sql.select(values))


def lateral_select(dialect: Dialect, alias: str, select: exp.Select) -> exp.Join:
    applies = dialect.lateral == "APPLY"
    table = exp.Lateral(
        this=exp.Subquery(this=select),
        alias=exp.TableAlias(this=sql.identifier(alias)),
        cross_apply=applies or None,
    )
    return exp.Join(this=table) if applies else sql.cross_join(table)


class PreparedRows:
    """The source, with some more columns.

    They must not reach a result that has `src.*`. So they go in a CTE where the result names its
    columns or the engine can leave some out, in a lateral join where it has those, and otherwise
    they are written out wherever they are used.
    """

    def __init__(
        self, query: Query, reader: Reader, taken: Iterable[str], *, has_star: bool
    ) -> None:
        dialect = query.dialect
        self._query, self._place, self._source = query, query.size, reader.source
        self._in_cte = bool(dialect.star_except) or not has_star
        self._steps = Steps(name.lower() for name in taken)
        self._columns: dict[Expr, Expr] = {}
        self._used: set[str] = set()
        self._readers: list[Expr] = []
        self._table = reader.source.table
        self.reader = replace(reader, let=self.let)

    def let(self, name: str, value: Expr) -> Expr:
        """A column that holds a value of the row."""
        if isinstance(value, exp.Column) or not (self._in_cte or self._query.dialect.lateral):
            return value
        if value not in self._columns:
            own = self._steps.let(name, value).name
            table = ALIAS if self._in_cte else f"row__{self._steps.depth(own)}"
            self._columns[value] = sql.column(own, table)
        return self._columns[value].copy()

    def once(self, name: str, value: Expr, kind: str) -> tuple[list[exp.Join], Expr]:
        """As `let`, for a costly value that no planner may copy; and the join that it needs."""
        dialect = self._query.dialect
        if dialect.once_per_row is None:
            return [], self.let(name, value)
        alias = self._query.reserve(name)
        table = sql.verbatim(
            dialect.once_per_row.format(x=dialect.one_line(value), alias=alias, type=kind)
        )
        table.meta["reads"] = value
        return [sql.cross_join(table)], sql.column("value", alias)

    def select(
        self,
        items: Mapping[str, sql.Operand] | Sequence[Expr],
        joins: Sequence[exp.Join] = (),
        *,
        where: Expr | None = None,
        distinct: bool = False,
        table: Expr | None = None,
    ) -> exp.Select:
        """A SELECT from these rows, or from a `table` that has all of their columns."""
        select = sql.select(items, table or self._table, joins, where=where, distinct=distinct)
        hidden = (node.meta["reads"] for node in select.find_all(exp.Var) if "reads" in node.meta)
        readers = [select, *hidden]
        used = self._steps.columns_read(readers)
        self._used |= used
        self._readers += readers
        if not self._in_cte:
            laterals = [
                lateral(self._query.dialect, f"row__{at}", stage)
                for at, stage in enumerate(self._steps.stages(used), 1)
            ]
            select.set("joins", [*laterals, *joins] or None)
        return select

    def _write_out_join_keys(self) -> None:
        """A value that only one join reads needs no name, and often the rows then need no step."""
        columns = (own for reader in self._readers for own in reader.find_all(exp.Column))
        uses = Counter(own.name for own in columns if own.table == ALIAS)
        values = {n: v for stage in self._steps.stages(self._used) for n, v in stage.items()}
        inputs = self._steps.columns_read(values.values())
        single = {name for name in values.keys() - inputs if uses[name] == 1}
        joins = (join for reader in self._readers for join in reader.args.get("joins") or ())

        def written(node: Expr) -> Expr:
            if not (isinstance(node, exp.Column) and node.table == ALIAS and node.name in single):
                return node
            self._used.discard(node.name)
            return sql.grouped(values[node.name].copy())

        for join in joins if single else ():
            if condition := join.args.get("on"):
                join.set("on", condition.transform(written))

    def _unqualify(self) -> None:
        """A joined table has only the keys that it is joined on, so the others are unambiguous."""
        select, *others = self._readers
        if others or not self._query.dialect.star_except:  # some engines would prefer an alias
            return
        own = self._steps.names - self._steps.columns_read(select.args.get("joins") or ())
        for column in select.find_all(exp.Column):
            if column.table == ALIAS and column.name in own:
                column.set("table", None)

    def finish(self) -> list[str]:
        """Write the CTEs, once all that reads them is known. Returns the columns that they add."""
        if not self._in_cte:
            return []
        self._write_out_join_keys()
        self._unqualify()
        stages = self._steps.stages(self._used)
        table, hint = self._source.table, None if self._source.is_query else False
        for at, stage in enumerate(stages):
            select = sql.select([sql.star(ALIAS), *sql.aliased(stage)], table)
            is_last = at == len(stages) - 1
            name = self._query.reserve("prepared_rows" if is_last else "keyed_rows")
            comment = (
                "Each row, with what the steps below need of it"
                if is_last
                else "Each row, with its keys"
            )
            self._query.insert(self._place + at, name, select, comment, materialized=hint)
            table = sql.aliased_table(name, ALIAS)
        if stages:
            self._table.set("this", table.this)
            for part in self._table.args.keys() - {"this", "alias"}:
                self._table.set(part, None)
        return [*stage for stage in stages]
