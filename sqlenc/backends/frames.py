"""Frames in memory. Only the columns that a plan reads go to DuckDB, through Arrow."""

import functools
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy import pandas as pd

from sqlenc.backends.chunks import VIEW, one_chunk, whole
from sqlenc.backends.threads import MANY_ROWS, side_by_side
from sqlenc.backends.vectors import null_of, to_arrow
from sqlenc.columns.types import value_text
from sqlenc.errors import DataError, brief
from sqlenc.sql.identifiers import unique

_FOR_VIEWS = {VIEW: pa.large_string(), pa.binary_view(): pa.large_binary()}
"""In a dictionary, since Arrow cannot take from views."""


class Frame:
    """An Arrow table, and the base for the other libraries' frames."""

    merges_markers = False
    """Whether its library reads texts such as NA as missing."""

    def __init__(self, frame: Any) -> None:
        self.frame = frame

    @property
    def columns(self) -> list[str]:
        return list(self.frame.column_names)

    def __len__(self) -> int:
        return len(self.frame)

    def column(self, place: int) -> Any:
        return self.frame.column(place)

    def readable(self, place: int) -> Any:
        """The column in a type that DuckDB and Arrow's functions take."""
        try:
            column = self.column(place)
            if pa.types.is_dictionary(kind := column.type) and kind.value_type in tuple(_FOR_VIEWS):
                values = _FOR_VIEWS[kind.value_type]
                return column.cast(pa.dictionary(kind.index_type, values, kind.ordered))
            return column.cast(pa.float32()) if column.type == pa.float16() else column
        except UnicodeError as error:
            raise DataError(
                f"Column {brief(self.columns[place])} holds text that is not valid Unicode: "
                f"{brief(error.args[1])}. Read its file with the right encoding."
            ) from None

    def may_hold_nan(self, place: int, column: pa.ChunkedArray) -> bool:
        """Of a readable column. Looking once is quicker than a test in every query."""
        is_worth_it = len(column) >= MANY_ROWS and pa.types.is_floating(column.type)
        return not is_worth_it or bool(pc.any(pc.is_nan(column)).as_py())

    def has_distinct_categories(self, place: int) -> bool:
        """Of a column that has a dictionary, in which Arrow allows a value twice."""
        return False

    def index(self) -> dict[str, Any]:
        """Columns that label the rows without being among `columns`."""
        return {}

    def to_arrow(self, index: Mapping[str, Any]) -> pa.Table:
        columns = [self.readable(at) for at in range(len(self.columns))]
        return pa.table([*index.values(), *columns], names=[*index, *self.columns])

    def joined(self, keep: Sequence[int], features: Mapping[str, Any]) -> Any:
        """The kept columns as they came, then the features, which are NumPy or Arrow arrays."""
        kept = self.frame.select(keep)
        return pa.table([*kept.columns, *features.values()], names=[*kept.column_names, *features])

    def native(self, table: pa.Table) -> Any:
        return table


class _Polars(Frame):
    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def column(self, place: int) -> Any:
        series = self.frame.to_series(place)
        if (kind := str(series.dtype)) in ("Int128", "UInt128"):  # which Arrow lacks
            series = series.cast(sys.modules["polars"].Decimal(38, 0))
        # `to_arrow` would copy its views of text.
        return pa.chunked_array(series) if kind == "String" else series.to_arrow()

    def has_distinct_categories(self, place: int) -> bool:
        return True

    def joined(self, keep: Sequence[int], features: Mapping[str, Any]) -> Any:
        kept = [self.frame.to_series(place) for place in keep]
        return sys.modules["polars"].DataFrame(
            [*kept, *self.native(pa.table(features)).get_columns()]
        )

    def native(self, table: pa.Table) -> Any:
        return sys.modules["polars"].from_arrow(table, rechunk=False)


class _LazyPolars(_Polars):
    """Collected on the way in, and lazy again on the way out."""

    def joined(self, keep: Sequence[int], features: Mapping[str, Any]) -> Any:
        return _Polars(self.frame).joined(keep, features).lazy()

    def native(self, table: pa.Table) -> Any:
        return super().native(table).lazy()


def _for_pandas(values: Any) -> Any:
    """Arrow's view of its memory could not be changed, and pandas' frames can."""
    if not isinstance(values, pa.ChunkedArray):
        return np.require(values, requirements="W")
    if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        return values.to_pandas().array
    if values.num_chunks > 1 or (values.null_count and pa.types.is_integer(values.type)):
        return np.require(values, requirements="W")
    own = whole(values)  # a feature's memory, which nothing else holds
    data = np.frombuffer(own.buffers()[1] or b"", own.type.to_pandas_dtype(), own.offset + len(own))
    data = np.require(data[own.offset :], requirements="W")
    if own.null_count:
        data[np.flatnonzero(null_of(own))] = np.nan
    return data


def _of_categorical(column: Any) -> pa.Array:
    """Arrow's own conversion would check each code."""
    codes, values = np.ascontiguousarray(column.codes), column.categories
    are_spans = isinstance(values, pd.IntervalIndex | pd.PeriodIndex)
    values = one_chunk(pa.array([*map(str, values)] if are_spans else values, from_pandas=True))
    indices = to_arrow(codes, codes < 0)
    return pa.DictionaryArray.from_arrays(indices, values, ordered=column.ordered, safe=False)


class _Pandas(Frame):
    merges_markers = True

    @property
    def columns(self) -> list[str]:
        return [str(name) for name in self.frame.columns]

    def column(self, place: int) -> Any:
        series = self.frame.iloc[:, place]
        if series.dtype == np.float64:
            values = np.ascontiguousarray(series)
            return to_arrow(values, np.isnan(values))
        try:
            if isinstance(series.array, pd.Categorical):
                return _of_categorical(series.array)
            return pa.array(series, from_pandas=True)
        except pa.ArrowException, OverflowError:  # objects of several types
            pairs = zip(series, series.isna(), strict=True)
            return pa.array(
                [None if missing else value_text(value) for value, missing in pairs], pa.string()
            )

    def may_hold_nan(self, place: int, column: pa.ChunkedArray) -> bool:
        is_marked = column.type == pa.float64() and self.frame.iloc[:, place].dtype == np.float64
        return not is_marked and super().may_hold_nan(place, column)

    def has_distinct_categories(self, place: int) -> bool:
        kind = self.frame.iloc[:, place].dtype
        return isinstance(kind, pd.CategoricalDtype) and kind.categories.dtype == "str"

    def index(self) -> dict[str, Any]:
        """Whole numbers without a name are only pandas' own row numbers."""
        index = self.frame.index
        if index.names == [None] and (index.dtype.kind in "iu" or not len(index)):
            return {}
        levels, taken, found = (
            _Pandas(index.set_names([None] * index.nlevels).to_frame()),
            set(self.columns),
            {},
        )
        for at, name in enumerate(index.names):
            if name not in self.frame or not self.frame[name].array.equals(
                levels.frame.iloc[:, at].array
            ):
                found[unique("index" if name is None else str(name), taken)] = levels.column(at)
        return found

    def joined(self, keep: Sequence[int], features: Mapping[str, Any]) -> Any:
        jobs = [functools.partial(_for_pandas, values) for values in features.values()]
        are_ready = all(isinstance(values, np.ndarray) for values in features.values())
        arrays = dict(
            zip(features, side_by_side(jobs, rows=0 if are_ready else len(self)), strict=True)
        )
        result = (
            sys.modules["pandas"].DataFrame(arrays, self.frame.index, copy=False)
            if arrays
            else None
        )
        if not keep:
            return result
        kept = (
            self.frame
            if list(keep) == list(range(self.frame.shape[1]))
            else self.frame.iloc[:, keep]
        )
        return sys.modules["pandas"].concat([kept, result], axis=1)

    def native(self, table: pa.Table) -> Any:
        return table.to_pandas()


class _Records(_Pandas):
    """A list of dicts. A key that a row lacks is NULL."""

    merges_markers = False

    def joined(self, keep: Sequence[int], features: Mapping[str, Any]) -> Any:
        kept = self.frame.iloc[:, list(keep)]
        rows = kept.where(kept.notna(), None).to_dict("records") or [{}] * len(self)
        each = pa.table(features).to_pylist() or [{}] * len(self)
        return [row | own for row, own in zip(rows, each, strict=True)]

    def native(self, table: pa.Table) -> Any:
        return table.to_pylist()


def read_stream(data: Any) -> Any:
    """An Arrow stream can be read only once, so it becomes a table. Other data stays as it is."""
    library = type(data).__module__.lstrip("_").partition(".")[0]
    if library in ("pandas", "polars", "duckdb", "pyspark") or not hasattr(
        data, "__arrow_c_stream__"
    ):
        return data
    try:
        return (
            data
            if isinstance(data, pa.Table)
            else pa.RecordBatchReader.from_stream(data).read_all()
        )
    except pa.ArrowException as error:
        raise DataError(f"Cannot read rows from this {type(data).__name__}: {error}") from None


def as_frame(data: Any) -> Frame | None:
    """Neither pandas nor Polars is imported here: if `data` is theirs, they are loaded already."""
    for library, wrap in (("pandas", _Pandas), ("polars", _Polars)):
        if library in sys.modules and isinstance(data, sys.modules[library].DataFrame):
            return wrap(data)
    if "polars" in sys.modules and isinstance(data, sys.modules["polars"].LazyFrame):
        return _LazyPolars(data.collect())
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        return _Records(pd.DataFrame([dict(row) for row in data], dtype=object))
    return Frame(table) if isinstance(table := read_stream(data), pa.Table) else None
