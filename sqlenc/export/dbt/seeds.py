"""Lookups as dbt seeds."""

import csv
import hashlib
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.types import LARGEST_EXACT_DOUBLE
from sqlenc.compiler.shipping import is_small
from sqlenc.errors import UnsupportedError
from sqlenc.execution.runtime import Statement
from sqlenc.export.dbt import jinja
from sqlenc.sql import Expr
from sqlenc.sql.dialects import Dialect
from sqlenc.sql.query import Query
from sqlenc.sql.statements import in_key_order, key_columns, sql_type
from sqlenc.state.layout import Layout

_LONGEST_NAME = 63
_NULL = "-"
_SURVIVES = re.compile(r"([\w.+/&@-]+( [\w.+/&@-]+)*)?", re.ASCII)


def _is_marked(column: pa.ChunkedArray) -> bool:
    """Whether a column goes as text. Some adapters load an empty cell as 'None', and pass each
    number through a float."""
    if pa.types.is_string(column.type) or column.null_count:
        return True
    most = math.inf if pa.types.is_floating(column.type) else LARGEST_EXACT_DOUBLE
    return not all(abs(end) < most for end in pc.min_max(column).as_py().values())


def _marked(value: Any) -> str:
    """dbt reads `null` and the empty string as NULL, and changes line breaks. So each text gets
    a mark: a colon before one that is plain, and an x before the hex digits of any other."""
    if value is None:
        return _NULL
    text = value if isinstance(value, str) else str(value).replace("inf", "Infinity")
    return f":{text}" if _SURVIVES.fullmatch(text) else f"x{text.encode().hex()}"


def _cells(column: pa.ChunkedArray) -> list[Any]:
    values: list[Any] = column.to_pylist()
    return list(map(_marked, values)) if _is_marked(column) else values


def _unmarked(dialect: Dialect, unhex: str, cell: Expr, column: pa.ChunkedArray) -> Expr:
    rest, mark = exp.Substring(this=cell, start=sql.literal(2)), sql.substring(cell, 1, 1)
    branches = [(sql.equal(mark, ":"), dialect.apply(dialect.text, rest))]
    if pa.types.is_string(column.type):
        branches.append((sql.equal(mark, "x"), dialect.apply(unhex, rest)))
    return sql.case(*branches)


def header(table: pa.Table) -> list[str]:
    return [
        name if name.isascii() and name[0].isalpha() else f"column_{at}"
        for at, name in enumerate(table.column_names)
    ]


def as_csv(table: pa.Table) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header(table))
    writer.writerows(zip(*map(_cells, in_key_order(table).columns), strict=True))
    return text.getvalue()


def column_types(table: pa.Table, dialects: Sequence[Dialect]) -> dict[str, str]:
    """Left to guess, dbt would turn 007 into 7, and a double into a float."""
    types = {}
    for name, column in zip(header(table), table.columns, strict=True):
        kind = "TEXT" if _is_marked(column) else sql_type(column.type)
        is_text = pa.types.is_string(column.type)
        size = 2 * (pc.max(pc.binary_length(column)).as_py() or 0) + 1 if is_text else None
        types[name] = jinja.data_type(kind, dialects, size)
    return types


def alias(prefix: str, seed: str, fingerprint: str) -> str:
    """Each model has tables of its own, so that its SQL can never read another's values."""
    name = f"{prefix}_{fingerprint}{seed.removeprefix(prefix)}"
    digest = hashlib.sha256(seed.encode()).hexdigest()[:6]
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 7]}_{digest}"


def miscount_sql(seed: str, table: pa.Table, dialect: Dialect) -> str:
    """A row unless the table has as many rows, and as many levels, as the file."""
    query = Query(dialect)
    keys = {
        name: dialect.key(dialect.apply(dialect.text, cell))
        if _is_marked(table[own.name])
        else cell
        for (name, cell), own in zip(
            sql.columns(header(table), "v").items(), table.schema, strict=True
        )
        if own.name in key_columns(table)
    }
    rows = sql.named(jinja.relation(f"ref({seed!r})"), "v")
    levels = query.add("levels", sql.select({"copies": sql.count()}, rows, group=keys.values()))
    figures = {"level_total": sql.count(), "row_total": sql.total(sql.column("copies", levels))}
    found = query.add("compared", sql.select(figures, levels))
    wrong = (own.neq(len(table)) for own in sql.columns(figures, found).values())
    return query.render(sql.select([exp.Star()], found, where=sql.any_of(wrong)))


@dataclass
class Seeds:
    """The lookups that become seeds. Their files keep their names across refits."""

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
        name: _unmarked(dialect, unhex, cell, table[name]) if _is_marked(table[name]) else cell
        for name, cell in zip(table.column_names, cells, strict=True)
    }
    return sql.select(items, sql.named(jinja.relation(f"ref({seed!r})"), "seed"))
