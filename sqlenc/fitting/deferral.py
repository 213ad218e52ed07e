"""Puts off the work on a small frame that only saving, updating and training need.

It is a quarter of the fit, and a model that only serves in this process never asks for it.
"""

from collections.abc import Callable, Mapping

from sqlenc.backends.inputs import Input
from sqlenc.backends.rows import Rows
from sqlenc.columns.types import ColumnType
from sqlenc.deferred import Deferred
from sqlenc.fitting.id_sample import described_keys
from sqlenc.fitting.level_codes import can_be_coded
from sqlenc.state.layout import Layout

_MOST_BYTES = 2**22


def _may_be_refused(layout: Layout, data: Input, keys: Mapping[str, ColumnType]) -> bool:
    """A bad value that the count does not come across must not stop the model from being saved."""
    counted = {*part.columns for grouping in layout.measures for part in grouping.parts}
    source = data.source(data.query())
    for name in keys.keys() - counted:
        layout.reader(source).source.read(name, keys[name])
    return bool(source.may_fail)


def rows_to_hold(layout: Layout, data: Rows) -> Rows | None:
    """A copy of the columns that the work reads, if that is small."""
    plan = layout.plan
    if not (can_be_coded(data) and plan.identity_columns) or data.is_large:
        return None
    keys = described_keys(layout) if plan.row_id else {}
    if _may_be_refused(layout, data, keys):
        return None
    held = data.copy_of([*plan.identity_columns, *plan.time_columns, *plan.outcome_columns, *keys])
    size = sum(table.get_total_buffer_size() for table in held.tables.values())
    return held if size <= _MOST_BYTES else None


def when_needed[T](job: Callable[[Rows], T], data: Rows, held: Rows | None) -> Deferred[T]:
    return Deferred.ready(job(data)) if held is None else Deferred(lambda: job(held))
