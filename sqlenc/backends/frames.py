"""Frames in memory. Only the columns that a plan reads go to DuckDB, through Arrow."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from sqlenc.columns.types import value_text
from sqlenc.sql.identifiers import unique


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

    def index(self) -> dict[str, Any]:
        """Columns that label the rows without being among `columns`."""
        return {}

    def to_arrow(self, index: Mapping[str, Any]) -> pa.Table:
        columns = [self.column(at) for at in range(len(self.columns))]
        return pa.table([*index.values(), *columns], names=[*index, *self.columns])

    def joined(self, keep: Sequence[int], features: pa.Table) -> Any:
        """The kept columns as they came, then the features."""
        kept = self.frame.select(keep)
        return pa.table(
            [*kept.columns, *features.columns], names=[*kept.column_names, *features.column_names]
        )

    def native(self, table: pa.Table) -> Any:
        return table


class _Polars(Frame):
    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def column(self, place: int) -> Any:
        return self.frame.to_series(place).to_arrow()

    def joined(self, keep: Sequence[int], features: pa.Table) -> Any:
        kept = [self.frame.to_series(place) for place in keep]
        return sys.modules["polars"].DataFrame([*kept, *self.native(features).get_columns()])

    def native(self, table: pa.Table) -> Any:
        return sys.modules["polars"].from_arrow(table, rechunk=False)


class _LazyPolars(_Polars):
    """Collected on the way in, and lazy again on the way out."""

    def joined(self, keep: Sequence[int], features: pa.Table) -> Any:
        return _Polars(self.frame).joined(keep, features).lazy()

    def native(self, table: pa.Table) -> Any:
        return super().native(table).lazy()


class _Pandas(Frame):
    merges_markers = True

    @property
    def columns(self) -> list[str]:
        return [str(name) for name in self.frame.columns]

    def column(self, place: int) -> Any:
        series = self.frame.iloc[:, place]
        if series.dtype == "category" and str(series.cat.categories.dtype).startswith(
            ("interval", "period")
        ):
            series = series.cat.rename_categories(str)
        try:
            return pa.array(series, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # objects of several types
            pairs = zip(series, series.isna(), strict=True)
            return pa.array(
                [None if missing else value_text(value) for value, missing in pairs], pa.string()
            )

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

    def joined(self, keep: Sequence[int], features: pa.Table) -> Any:
        result = self.native(features).set_axis(self.frame.index) if features.num_columns else None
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


def as_frame(data: Any) -> Frame | None:
    """Neither pandas nor Polars is imported here: if `data` is theirs, they are loaded already."""
    if isinstance(data, pa.Table | pa.RecordBatch):
        return Frame(pa.table(data))
    for library, wrap in (("pandas", _Pandas), ("polars", _Polars)):
        if library in sys.modules and isinstance(data, sys.modules[library].DataFrame):
            return wrap(data)
    if "polars" in sys.modules and isinstance(data, sys.modules["polars"].LazyFrame):
        return _LazyPolars(data.collect())
    return None
