"""Reads a file of moderate size into memory, so that it is parsed once and encoded as a frame."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import pyarrow.compute as pc

from sqlenc import sql
from sqlenc.backends.frames import Frame
from sqlenc.backends.inputs import Input
from sqlenc.backends.local import Local
from sqlenc.backends.memory import positioned
from sqlenc.backends.scans import IS_EMPTY
from sqlenc.sql.dialects import DUCKDB

MOST_BYTES = 256 * 2**20
MOST_VALUES = 30_000_000
"""Read and computed together, which take about a gigabyte."""
_FEW_COLUMNS = 10
_KEEPS_ITS_TYPE = re.compile(
    r"(VARCHAR|U?(TINY|SMALL|BIG)INT|U?INTEGER|FLOAT|DOUBLE|BOOLEAN|DATE|TIMESTAMP(_NS)?"
    r"|TIMESTAMP WITH TIME ZONE|DECIMAL\(\d+,\d+\))(\[\])?"
)


def are_small(paths: Iterable[str]) -> bool:
    sizes = (os.path.getsize(path) if os.path.isfile(path) else MOST_BYTES for path in paths)
    return sum(sizes) < MOST_BYTES


def has_room(rows: Input, more_columns: int) -> bool:
    (table,) = rows.tables.values()
    return bool(len(table) * (table.num_columns + more_columns) <= MOST_VALUES)


def loaded(rows: Input, kept: Sequence[str] = (), more_columns: int = 0) -> Input | None:
    """The wanted and the `kept` columns as a frame. None if they are to stay where they are."""
    names = rows.names_read(kept)
    if rows.scan is None or rows.has_given_connection or not (names and are_small(rows.paths)):
        return None
    types, most = dict(zip(rows.columns, rows.types, strict=True)), MOST_VALUES
    most //= len(names) + more_columns
    if not all(_KEEPS_ITS_TYPE.fullmatch(types[name]) for name in names):
        return None
    if rows.format == "parquet" and rows.count() > most:
        return None
    items = [DUCKDB.render(sql.quoted(name)) for name in names]
    items.append(IS_EMPTY if rows.scan.flagged else f"false AS {IS_EMPTY}")
    select = f"SELECT {', '.join(items)} FROM ({rows.scan.flagged or rows.scan.select})"
    table = rows.engine.fetch(f"{select} LIMIT {most + 1}", {})
    if empty := pc.sum(table[IS_EMPTY]).as_py() or 0:
        table = table.filter(pc.invert(table[IS_EMPTY]))
    if not 0 < len(table) <= most - empty:
        return None
    table = positioned(dict(zip(names, table.columns, strict=False)))
    return replace(
        rows,
        engine=Local(),
        body=sql.table("sqlenc_input"),
        tables={"sqlenc_input": table},
        frame=Frame(table),
        is_stored=True,
        empty_rows=empty,
    )


@contextmanager
def read_once(rows: Input, kept: Sequence[str] | None = None) -> Iterator[Input]:
    """The same rows, ready for work that goes through them several times.

    `kept` has the columns to put before the features, if those will be computed next.
    """
    is_quick = rows.format == "parquet" and kept is None and len(rows.fields) <= _FEW_COLUMNS
    rows = rows if is_quick else loaded(rows, kept or ()) or rows
    with rows.parsed_once(kept or ()) as ready:
        yield ready
