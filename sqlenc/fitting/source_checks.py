"""Checks that a source's values can be matched with a model's, before any is encoded."""

import pyarrow as pa
import pyarrow.compute as pc

from sqlenc import sql
from sqlenc.backends.inputs import Input
from sqlenc.backends.remote import RemoteRows
from sqlenc.backends.rows import Rows
from sqlenc.errors import DataError, brief, listing
from sqlenc.fitting.folds import check_trainable
from sqlenc.fitting.recognition import check_are_fitted_rows
from sqlenc.fitting.row_summary import summarise_rows
from sqlenc.sql.dialects import DUCKDB
from sqlenc.sql.query import Query
from sqlenc.state.fitted import Fitted


def _check_remote(fitted: Fitted, rows: RemoteRows) -> None:
    layout = fitted.layout
    source = layout.reader(rows.source(rows.query())).source
    for name, kind in layout.types.keys.items():
        if rows.fields[name].family == "text" and not kind.is_text:
            # The engine's own cast would not name the column.
            sample, query = rows.sample(name), Query(DUCKDB)
            here = layout.reader(sample.source(query)).source
            sample.fetch(query, sql.select([here.read(name, kind)], here.table))
        source.read(name, kind)  # which notes what must hold in every row
    rows.run_checks()


def _check_markers(fitted: Fitted, rows: Input) -> None:
    """pandas reads both an empty field and NA as missing, so its NULL may be either level."""
    for name, spelling in fitted.layout.types.spellings.items():
        if not (spelling.beside_null and name in rows.fields):
            continue
        values = rows.column(name)
        is_text = rows.fields[name].family == "text"
        markers = pa.array(spelling.beside_null)
        if values.null_count and not (
            is_text and pc.any(pc.is_in(values.cast(pa.string()), markers)).as_py()
        ):
            raise DataError(
                f"Column {brief(name)} holds NULL, which pandas may have made of an empty field or "
                f"of {listing(spelling.beside_null)}, and the fitted file had both. To make them "
                f"one level, fit with File(path, null={list(spelling.beside_null)}) or --null. If "
                f"these rows keep them apart, fit with types={{{brief(name)}: 'text'}}."
            )


def check_values(fitted: Fitted, rows: Rows) -> None:
    if isinstance(rows, RemoteRows):
        _check_remote(fitted, rows)
    elif isinstance(rows, Input) and rows.frame is not None and rows.frame.merges_markers:
        _check_markers(fitted, rows)


def check_training_set(fitted: Fitted, rows: RemoteRows, *, remedy: str | None) -> None:
    """Without a `remedy` to offer, they need not be the fitted rows."""
    row_summary = summarise_rows(fitted.layout, rows)
    if remedy:
        check_are_fitted_rows(fitted, rows, row_summary, remedy)
    check_trainable(fitted.layout, rows, row_summary, fitted.plan.schemes)
