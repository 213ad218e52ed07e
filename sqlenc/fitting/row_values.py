"""Parses or hashes a frame's text once, where it holds a number, an id or a time."""

from collections import Counter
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
    roles += [(own.column, own.kind) for own in (label, *layout.others.values()) if own]
    roles += [(plan.weight, ColumnType.NUMBER)] if plan.weight else []
    as_number = {ColumnType.QUANTITY: ColumnType.NUMBER}
    roles += [
        (n, as_number.get(kind, kind)) for n, kind in types.keys.items() if not kind.has_levels
    ]
    roles = list(dict.fromkeys(roles))
    names = Counter(
        [*(n for n, _ in roles), *(n for n, kind in types.keys.items() if kind.has_levels)]
    )
    return ((name, kind) for name, kind in roles if names[name] == 1)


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
