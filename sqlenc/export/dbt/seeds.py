"""Lookups as dbt seeds."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlenc import sql
from sqlenc.compiler.shipping import is_small
from sqlenc.errors import UnsupportedError
from sqlenc.execution.runtime import Statement
from sqlenc.export.dbt import jinja
from sqlenc.sql import Expr
from sqlenc.sql.dialects import Dialect
from sqlenc.sql.query import Query
from sqlenc.sql.statements import column_type, in_key_order, key_columns, repeats_select
from sqlenc.state.layout import Layout

_SURVIVES = re.compile(r"([\w.+/&@-]+( [\w.+/&@-]+)*)?", re.ASCII)


def _cell(value: Any) -> Any:
    """dbt reads `null` and the empty string as NULL, and changes line breaks. So each text gets
    a mark: a colon before one that is plain, and an x before the hex digits of any other."""
    if not isinstance(value, str):
        return value
    return f":{value}" if _SURVIVES.fullmatch(value) else f"x{value.encode().hex()}"


def _text(dialect: Dialect, unhex: str, cell: Expr) -> Expr:
    rest = exp.Substring(this=cell, start=sql.literal(2))
    is_hex = exp.Like(this=cell, expression=sql.literal("x%"))
    return sql.case(
        (is_hex, dialect.apply(unhex, rest)), otherwise=dialect.apply(dialect.text, rest)
    )


def header(table: pa.Table) -> list[str]:
    return [
        name if name.isascii() and name[0].isalpha() else f"column_{at}"
        for at, name in enumerate(table.column_names)
    ]


def as_csv(table: pa.Table) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header(table))
    writer.writerows(
        zip(
            *(map(_cell, column.to_pylist()) for column in in_key_order(table).columns), strict=True
        )
    )
    return text.getvalue()


def column_types(table: pa.Table, dialects: Sequence[Dialect]) -> dict[str, str]:
    """Left to guess, dbt would turn 007 into 7, and a double into a float."""

    def spelled(arrow_type: pa.DataType) -> str:
        by_adapter = {
            a: column_type(d, arrow_type).partition(" COLLATE")[0]
            for d in dialects
            for a in jinja.adapters(d)
        }
        first, *others = dict.fromkeys(by_adapter.values())
        return f"{{{{ {by_adapter!r}.get(target.type, {first!r}) }}}}" if others else first

    return {
        name: spelled(field.type) for name, field in zip(header(table), table.schema, strict=True)
    }


def repeats_sql(seed: str, table: pa.Table, dialect: Dialect) -> str:
    query = Query(dialect)
    fields = zip(header(table), table.schema, strict=True)
    keys = {
        name: pa.types.is_string(field.type)
        for name, field in fields
        if field.name in key_columns(table)
    }
    return query.render(repeats_select(query, jinja.relation(f"ref({seed!r})"), keys))


@dataclass
class Seeds:
    """The lookups that become seeds. Their names stay the same across refits."""

    prefix: str
    layout: Layout
    policy: str
    lookups: dict[str, pa.Table]
    tables: dict[str, pa.Table] = field(default_factory=dict)
    """The seeds that some model or test reads."""

    def located(self, dialect: Dialect) -> dict[str, Expr]:
        if self.policy == "seeds" and dialect.unhex is None and self.lookups:
            raise UnsupportedError(
                f"{dialect.name} cannot read a seed's levels back exactly. Use lookups='inline'."
            )
        if self.policy == "inline" or dialect.unhex is None:
            return {}
        return {
            name: _seed_select(f"{self.prefix}_{name}", table, dialect, dialect.unhex)
            for name, table in self.lookups.items()
            if table.num_rows
            and (self.policy == "seeds" or not is_small(dialect, self.layout, table))
        }

    def written(self, statement: Statement) -> str:
        """Notes the seeds that a statement reads, and returns its text."""
        self.tables |= {f"{self.prefix}_{name}": self.lookups[name] for name in statement.lookups}
        return statement.text


def _seed_select(seed: str, table: pa.Table, dialect: Dialect, unhex: str) -> Expr:
    cells = sql.columns(header(table), "seed").values()
    items = {
        column.name: _text(dialect, unhex, cell) if pa.types.is_string(column.type) else cell
        for column, cell in zip(table.schema, cells, strict=True)
    }
    return sql.select(items, sql.named(jinja.relation(f"ref({seed!r})"), "seed"))
