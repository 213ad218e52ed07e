"""Parses or hashes a frame's text once, where it holds a target, a weight, an id or a time."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import pyarrow as pa

from sqlenc.backends.inputs import Input
from sqlenc.backends.rows import Rows
from sqlenc.columns.types import ColumnType, Field
from sqlenc.state.layout import Layout

_TYPES = {
    ColumnType.NUMBER: ("DOUBLE", pa.float64()),
    ColumnType.BIGINT: ("BIGINT", pa.int64()),
    ColumnType.TIMESTAMP: ("TIMESTAMP", pa.timestamp("us")),
}


def _each_row(layout: Layout, rows: Input, name: str, kind: ColumnType) -> pa.ChunkedArray:
    """A column's value, or its hash if that value is text."""
    if (name, kind) not in rows.computed:
        codes, values = rows.distinct([name]) if rows.repeats(name) else (None, rows)
        reader = layout.reader(values.source(values.query()))
        value = reader.source.read(name, kind)
        (found,) = values.read([reader.hash(value) if kind.is_text else value])
        rows.computed[name, kind] = found if codes is None else found.take(codes)
    return rows.computed[name, kind]


def _kinds(layout: Layout) -> Iterator[tuple[str, ColumnType]]:
    """Of the columns that are read in only one way."""
    plan, label, types = layout.plan, layout.label, layout.types
    roles = [*types.identities.items(), *types.times.items()]
    roles += [(label.column, label.kind)] if label else []
    roles += [(plan.weight, ColumnType.NUMBER)] if plan.weight else []
    names = [*(name for name, _ in roles), *types.keys]
    return ((name, kind) for name, kind in roles if names.count(name) == 1)


def with_values_read[R: Rows](layout: Layout, data: R) -> R:
    if not (isinstance(data, Input) and data.is_large):
        return data
    rows: Input = data
    for at, (name, kind) in enumerate(_kinds(layout)):
        if kind in _TYPES and name in rows.fields and rows.fields[name].family == "text":
            (duckdb_type, arrow_type), column = _TYPES[kind], f"role_{at}__value"
            rows = rows.with_columns({column: _each_row(layout, rows, name, kind).cast(arrow_type)})
            rows = replace(rows, fields=rows.fields | {name: Field(column, duckdb_type)})
    reader = layout.reader(rows.source(rows.query()))
    hashes = {
        reader.hash_column(name): _each_row(layout, rows, name, kind)
        for name, kind in layout.types.identities.items()
        if kind.is_text and name in rows.fields
    }
    return cast(R, rows.with_given(hashes))
