"""Checks on a database's table, which generated SQL cannot make for itself."""

from __future__ import annotations

import functools

from sqlenc import sql
from sqlenc.backends.remote import RemoteRows
from sqlenc.fitting.folds import check_trainable
from sqlenc.fitting.recognition import check_are_fitted_rows
from sqlenc.fitting.row_summary import summarise_rows
from sqlenc.fitting.tables import has_level_like
from sqlenc.state.fitted import Fitted


def check_types(fitted: Fitted, rows: RemoteRows) -> None:
    """Read a few values of each key here, where a type that cannot match is an error."""
    level_like = functools.partial(has_level_like, fitted.layout, fitted.stats)
    for name, kind in fitted.layout.types.keys.items():
        sample = rows.samples[name]
        query = sample.query()
        source = sample.source(query, has_level_like=level_like)
        sample.fetch(query, sql.select([source.read(name, kind)], source.table))


def check_source(fitted: Fitted, rows: RemoteRows, *, training: bool) -> None:
    check_types(fitted, rows)
    if training:
        remedy = "Name the whole training set as the source, or fit on this one."
        row_summary = summarise_rows(fitted.layout, rows)
        check_are_fitted_rows(fitted, rows, row_summary, remedy)
        check_trainable(fitted.layout, rows, row_summary, fitted.plan.schemes)
