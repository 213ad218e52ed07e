"""Statements that make lookup tables and fill them."""

from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlenc import sql
from sqlenc.sql import Expr
from sqlenc.sql.dialects import Dialect
from sqlenc.sql.dialects.base import HASHABLE_EQUAL
from sqlenc.sql.query import Query


def sql_type(arrow_type: pa.DataType) -> str:
    if pa.types.is_string(arrow_type):
        return "TEXT"
    if pa.types.is_floating(arrow_type):
        return "DOUBLE"
    return "BIGINT" if arrow_type == pa.int64() else "INT"


def column_type(dialect: Dialect, arrow_type: pa.DataType) -> str:
    return dialect.loading.types.get(sql_type(arrow_type), sql_type(arrow_type))


def key_columns(table: pa.Table) -> list[str]:
    return [name for name in table.column_names if "__key" in name]


def in_key_order(table: pa.Table) -> pa.Table:
    keys = key_columns(table)
    return table.sort_by([(key, "ascending") for key in keys]) if keys else table


def typed(dialect: Dialect, value: Expr, arrow_type: pa.DataType) -> Expr:
    kind = sql_type(arrow_type)
    return dialect.apply(dialect.text, value) if kind == "TEXT" else sql.cast(value, kind)


def literal_rows(dialect: Dialect, table: pa.Table) -> tuple[Expr, list[Expr]]:
    """The rows as SQL, and their columns. Without rows it is one blank row, to filter out."""
    rows = list(zip(*(column.to_pylist() for column in table.columns), strict=True))
    blank = tuple("" if pa.types.is_string(field.type) else 0 for field in table.schema)
    columns = [sql.column(f"column{at + 1}") for at in range(table.num_columns)]
    return dialect.rows(rows or [blank]), columns


def column_list(dialect: Dialect, schema: pa.Schema, types: Mapping[str, str] | None = None) -> str:
    types = {field.name: column_type(dialect, field.type) for field in schema} | dict(types or {})
    text = ", ".join(f"{dialect.render(sql.identifier(name))} {own}" for name, own in types.items())
    return text.replace('"', dialect.loading.name_quote or '"')  # our own names hold no quote


def _key_sizes(rows: pa.Table) -> dict[str, int]:
    texts = (key for key in key_columns(rows) if pa.types.is_string(rows[key].type))
    return {key: pc.max(pc.binary_length(rows[key])).as_py() or 1 for key in texts}


def is_indexed(dialect: Dialect, rows: pa.Table) -> bool:
    """Whether a lookup gets an index when it is loaded."""
    most = dialect.loading.index_bytes
    fits = most is None or sum(_key_sizes(rows).values()) <= most
    return bool(dialect.loading.index and key_columns(rows) and fits)


def create_statement(dialect: Dialect, table: str, rows: pa.Table) -> str:
    """A table that can take these rows."""
    template, types = dialect.loading.sized_text, {}
    if template and (is_indexed(dialect, rows) or not dialect.loading.index):
        types = {key: template.format(size=size) for key, size in _key_sizes(rows).items()}
    return dialect.loading.create.format(
        table=table, columns=column_list(dialect, rows.schema, types)
    )


def insert_statements(dialect: Dialect, table: str, rows: pa.Table) -> Iterator[str]:
    """As many as it takes for each to stay within the dialect's limits."""
    if not rows.num_rows:
        return
    if rows.num_rows <= dialect.loading.insert_rows:
        relation, values = literal_rows(dialect, rows)
        items = [
            typed(dialect, value, field.type)
            for value, field in zip(values, rows.schema, strict=True)
        ]
        text = f"INSERT INTO {table}\n{dialect.render(sql.select(items, relation))}"
        if len(text.encode()) <= dialect.limits.sql_bytes or rows.num_rows == 1:
            yield text
            return
    size = min(dialect.loading.insert_rows, (rows.num_rows + 1) // 2)
    for start in range(0, rows.num_rows, size):
        yield from insert_statements(dialect, table, rows.slice(start, size))


def index_statements(dialect: Dialect, table: str, rows: pa.Table) -> list[str]:
    """For a lookup that has been filled. The last part of its name needs no quotes."""
    keys, loading = key_columns(rows), dialect.loading
    indexes = [keys]
    if dialect.null_safe_equal == HASHABLE_EQUAL and any(rows[key].null_count for key in keys):
        blanks = ("''" if pa.types.is_string(rows[key].type) else "0" for key in keys)
        joined = zip(keys, blanks, strict=True)
        indexes.append(
            [f"COALESCE({k}, {blank})" if rows[k].null_count else k for k, blank in joined]
        )
    name = table.rpartition(".")[2]
    return [
        *(
            loading.index.format(table=table, name=name, keys=", ".join(own))
            for own in indexes
            if loading.index and is_indexed(dialect, rows)
        ),
        *analyze_statements(dialect, table),
    ]


def analyze_statements(dialect: Dialect, table: str) -> list[str]:
    return [dialect.loading.analyze.format(table=table)] if dialect.loading.analyze else []


def repeats_select(query: Query, relation: Expr, keys: Mapping[str, bool]) -> exp.Select:
    """The keys that a table holds more than once. `keys` says which columns are text."""
    dialect = query.dialect
    values = {
        name: dialect.key(dialect.apply(dialect.text, value)) if keys[name] else value
        for name, value in sql.columns(keys, "v").items()
    }
    table = query.add(
        "exact_keys",
        sql.select(values, sql.named(relation, "v")),
        "The keys, in the form that compares exactly",
    )
    level = sql.columns(keys, table)
    select = sql.select({**level, "copies": sql.count()}, table, group=level.values())
    select.set("having", exp.Having(this=sql.count() > 1))
    return select
