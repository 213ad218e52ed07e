"""The rows to choose a plan from. Another engine counts them all, and sends only a sample."""

import pyarrow as pa
from sqlglot import exp

from sqlenc.backends.inputs import Input, open_input
from sqlenc.backends.remote import RemoteRows
from sqlenc.backends.rows import Rows
from sqlenc.suggestion.scoring import SAMPLE_ROWS


def sample_of(rows: Rows) -> Input:
    """All of the rows, if DuckDB can read them."""
    if isinstance(rows, Input):
        return rows
    assert isinstance(rows, RemoteRows)
    total = rows.count()
    # The first rows of a table tend to be its oldest, or all of one kind.
    order = [exp.Rand()] if total > SAMPLE_ROWS else []
    found = rows.ask(
        lambda source: {f"c{at}": source.column(name) for at, name in enumerate(rows.columns)},
        order=order,
        limit=SAMPLE_ROWS,
    )
    table = pa.table(found.columns, names=rows.columns)
    return open_input(table, list(rows.fields))
