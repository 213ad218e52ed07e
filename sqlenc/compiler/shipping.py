"""How fitted tables reach another engine: as rows in the SQL, or as tables loaded beforehand."""

from collections.abc import Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.types import ColumnType
from sqlenc.compiler import load_checks
from sqlenc.errors import UnsupportedError
from sqlenc.sql import Expr
from sqlenc.sql.dialects import Dialect
from sqlenc.sql.dialects.inline import FEW_ROWS
from sqlenc.sql.query import Query
from sqlenc.sql.statements import (
    in_key_order,
    is_indexed,
    key_columns,
    literal_rows,
    sql_type,
    typed,
)
from sqlenc.state.layout import Layout

_NUMBERS = (ColumnType.INTEGER, ColumnType.NUMBER)
_SHIP_AS_TABLES = (
    "Ship the lookups as tables: model.sql(..., lookups='tables') with model.export_lookups(), "
    "`sqlenc compile --lookups DIR`, or deploy."
)


def is_small(dialect: Dialect, layout: Layout, table: pa.Table) -> bool:
    """Whether a lookup reads better inline, and leaves room there for all the others."""
    share = (dialect.limits.view_bytes or dialect.limits.sql_bytes) / (
        2 * sum(max(len(group.groupings), 1) for group in layout.groups)
    )
    return bool(table.num_rows <= FEW_ROWS and 3 * table.nbytes <= share)


def _key_types(layout: Layout) -> dict[str, ColumnType]:
    parts = [part for group in layout.groups for part in group.parts]
    return dict(
        zip(layout.aliases(parts), (part.column_type(layout.types) for part in parts), strict=True)
    )


def shipped_schema(layout: Layout, schema: pa.Schema) -> pa.Schema:
    """Whole numbers are read as doubles, and some engines join only like with like."""
    keys = _key_types(layout)
    return pa.schema(
        f.with_type(pa.float64()) if keys.get(f.name) is ColumnType.INTEGER else f for f in schema
    )


class ShippedQuery(Query):
    """A query for an engine that does not share our memory."""

    def __init__(
        self,
        dialect: Dialect,
        layout: Layout,
        reserved: Iterable[str] = (),
        located: Mapping[str, Expr] | None = None,
        met: Mapping[str, pa.Array] | None = None,
    ) -> None:
        """`met` holds the only key values that the source can have, if it is a known sample."""
        super().__init__(dialect, reserved)
        self.located, self._can_locate = located or {}, located is not None
        self.read: dict[str, None] = {}
        """The names of the located lookups that the query reads."""
        self._met, self._checks = met or {}, list[Expr]()
        self._indexed: dict[str, Expr] = {}
        self._layout, self._keys = layout, _key_types(layout)

    def add_table(self, name: str, table: pa.Table, comment: str = "") -> str:
        if name in self.located:
            self.read[name] = None
            return self.once((name, "located"), lambda: self._add_located(name, table, comment))
        for key in self._met.keys() & table.column_names:
            met = self._met[key]
            table = table.filter(pc.is_in(table[key].cast(met.type, safe=False), met))
        return self.add_inline(name, table, comment)

    def add_inline(self, name: str, table: pa.Table, comment: str = "") -> str:
        most = self.dialect.limits.inline_rows
        if table.num_rows > most:
            raise UnsupportedError(
                f"The lookup has {table.num_rows:,} rows, and {self.dialect.name} SQL can hold "
                f"{most:,} inline. {_SHIP_AS_TABLES}"
            )
        if "DOUBLE" not in self.dialect.inline_needs_cast:
            table = table.cast(shipped_schema(self._layout, table.schema))
        relation, values = literal_rows(self.dialect, in_key_order(table))
        items = {}
        for value, field in zip(values, shipped_schema(self._layout, table.schema), strict=True):
            column = table[field.name]
            is_typed = (
                column.null_count < len(table)
                and sql_type(field.type) not in self.dialect.inline_needs_cast
            )
            items[field.name] = (
                self._comparable(field.name, value)
                if is_typed
                else self._typed(field, value, column)
            )
        select = sql.select(items, relation, where=None if table.num_rows else sql.equal(1, 0))
        return self.add(
            name, select, comment, materialized=self.dialect.indexes_materialized or None
        )

    def _add_located(self, name: str, table: pa.Table, comment: str) -> str:
        relation, dialect = self.located[name], self.dialect
        if isinstance(relation, exp.Table) and is_indexed(dialect, table):  # no cast may hide it
            self._indexed[lookup := self.reserve(name)] = relation
        else:
            lookup = self.add_stored(name, relation, table, comment)
        keys, rows = key_columns(table), table.cast(shipped_schema(self._layout, table.schema))
        if (row := load_checks.last_row(rows)) is not None:
            tests = [
                sql.is_null(sql.column(key))
                if row[key] is None
                else sql.equal(
                    sql.column(key), self._comparable(key, dialect.key_literal(row[key]))
                )
                for key in keys
            ]
            values = load_checks.first_number(row, keys).items()
            tests += [load_checks.is_about(sql.column(own), value) for own, value in values]
            self._add_check(name, sql.table(lookup), sql.all_of(tests))
        elif len(table):
            self.require_rows(name, sql.table(lookup))
        return lookup

    def require_rows(self, name: str, relation: Expr) -> None:
        self._add_check(name, sql.named(sql.select({"one": 1}, relation, limit=1), "v"))

    def _add_check(self, name: str, rows: Expr, where: Expr | None = None) -> None:
        select = load_checks.one_row_or_fail(self.dialect, rows, name, where)
        select.comments = ["Stops the query unless this table is loaded"]
        self._checks.append(sql.equal(exp.Subquery(this=select), 1))

    def add_stored(self, name: str, relation: Expr, table: pa.Table, comment: str = "") -> str:
        items = {
            field.name: self._typed(field, sql.column(field.name, "v"), table[field.name])
            for field in shipped_schema(self._layout, table.schema)
        }
        select = sql.select(items, sql.named(relation, "v"))
        return self.add(name, select, comment, materialized=self.dialect.indexes_materialized)

    def _comparable(self, name: str, value: Expr) -> Expr:
        return (
            self.dialect.apply(self.dialect.number_key, value)
            if self._keys.get(name) in _NUMBERS
            else value
        )

    def _typed(self, field: pa.Field, value: Expr, levels: pa.ChunkedArray) -> Expr:
        value, kind = typed(self.dialect, value, field.type), self._keys.get(field.name)
        return (
            self._text_key(value, levels)
            if kind and kind.is_text
            else self._comparable(field.name, value)
        )

    def _text_key(self, text: Expr, levels: pa.ChunkedArray) -> Expr:
        key = self.dialect.key(text)
        size = pc.max(pc.binary_length(levels)).as_py() if self.dialect.bounded_key != "x" else None
        return self.dialect.apply(self.dialect.bounded_key, key, size=size + 1) if size else key

    def finish(self, select: Expr) -> Expr:
        """An indexed table is read as it is, since a CTE around it would slow the planning."""

        def direct(node: Expr) -> Expr:
            is_ours = isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier)
            if not (is_ours and node.name in self._indexed):
                return node
            return sql.named(self._indexed[node.name], node.alias_or_name)

        tree = super().finish(select)
        return tree.transform(direct) if self._indexed else tree

    def render(self, select: Expr, header: str = "") -> str:
        is_direct = len(self._indexed) == len(self.read)  # then no check reads a CTE
        if self._checks and self.size and is_direct and self.dialect.checks_outside_with:
            rows = sql.named(super().finish(select), "features")
            select, self._ctes = sql.select([exp.Star()], rows), []
        if self._checks:
            tests = [*self._checks, *([where.this] if (where := select.args.get("where")) else [])]
            select.set("where", exp.Where(this=sql.all_of(tests)))
        text = header + super().render(select)
        size, most = len(text.encode()), self.dialect.limits.sql_bytes
        if size > most:
            remedy = "Split the plan into smaller ones." if self._can_locate else _SHIP_AS_TABLES
            if not (self.dialect.lateral or self.dialect.star_except):
                remedy += " Naming the columns with keep= also lets it compute each key once."
            raise UnsupportedError(
                f"The SQL has {size:,} bytes, and {self.dialect.name} takes {most:,}. {remedy}"
            )
        return text
