"""Exact quantiles of a number, from histograms that any engine can count.

The first histogram has cells that widen with the values' size. Each later one looks only into the
cells that hold a wanted rank, until those hold a single value. For the median of 1.001, 1.002,
1.003 and 90, the first finds that rank among the three small values, and the second tells those
apart. So no engine has to sort, and all give the same result.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.rows import Rows
from sqlenc.columns.reader import Reader
from sqlenc.columns.target import shift_for
from sqlenc.compiler.counting import aggregator, amounts
from sqlenc.compiler.prepared_rows import PreparedRows
from sqlenc.encoders.statistic import Array
from sqlenc.fitting.level_codes import can_be_coded
from sqlenc.sql import Expr
from sqlenc.sql.query import Query
from sqlenc.state.layout import Layout
from sqlenc.stats.bounds import Bounds, Sizes
from sqlenc.stats.measures import GREATEST, LEAST, SQUARES, WEIGHT, Measure, N, S

LARGEST = 1e300
"""Any greater size, such as infinity, counts as this."""
_CELLS_FOR_E = 256
"""In the first histogram, for each factor of e."""
_MOST_CELLS = 65_536


@dataclass(frozen=True)
class Histogram:
    """Cells in rising order. One whose ends are equal holds a single value."""

    low: Array
    high: Array
    reach: Array
    """The rows up to each cell's end, by weight."""

    def cells_at(self, ranks: Array) -> NDArray[np.intp]:
        """A row of weight 1 and rank 0 lies from 0 to 1, and is looked for just past its middle."""
        return np.minimum(np.searchsorted(self.reach, ranks + 0.500001), len(self.reach) - 1)


def _sorted(column: pa.ChunkedArray) -> Histogram:
    """In memory, sorting is quicker, and gives a cell for each value."""
    values = np.sort(column.drop_null().to_numpy()).clip(-LARGEST, LARGEST)
    ends = np.flatnonzero(np.append(values[1:] != values[:-1], len(values) > 0))
    distinct = (values[ends] if len(ends) < len(values) else values) + 0
    return Histogram(distinct, distinct, ends + 1.0)


class Distribution:
    """The values of one number in some rows, without NULL."""

    def __init__(
        self, layout: Layout, data: Rows, bounds: Bounds, number: Callable[[Reader], Expr]
    ) -> None:
        self._layout, self._data, self._bounds, self._number = layout, data, bounds, number

    def _rows(self, query: Query, *, with_target: bool = False) -> tuple[str, dict[str, Expr]]:
        """Add a CTE of the number as `x`. Returns its name, and its columns of amounts."""
        reader = self._layout.reader(self._data.source(query))
        prepared = PreparedRows(query, reader, (), has_star=False)
        given = {n: v for n, v in amounts(self._layout, reader).items() if n == "w" or with_target}
        table = query.add("numbers", prepared.select({"x": self._number(prepared.reader), **given}))
        prepared.finish()
        return table, sql.columns(given)

    def _sums(
        self,
        measures: Sequence[Measure],
        *,
        y: Callable[[Expr], Expr] | None,
        cell: Callable[[Expr], Expr] | None = None,
        sizes: Sizes | None = None,
    ) -> pa.Table:
        """For each `cell` of the number, the sums of a function `y` of it, or of the target."""
        query, x = self._data.query(), sql.column("x")
        table, items = self._rows(query, with_target=y is None)
        counts = [sql.not_null(x), *([items["w"] > 0] if "w" in items else [])]
        items |= ({"y": y(x)} if y else {}) | ({"cell": cell(x)} if cell else {})
        rows = query.add("placed", sql.select(items, table, where=sql.all_of(counts)))
        adder = aggregator(query, self._layout, rows, self._bounds)
        if sizes:
            adder = replace(adder, regression=True, bounds=replace(self._bounds, target=sizes))
        found = self._data.fetch(query, adder.summarise("own", ["cell"] if cell else [], measures))
        return found.filter(found["cell"].is_valid()).sort_by("cell") if cell else found

    def _cells(self, cell: Callable[[Expr], Expr]) -> list[Array]:
        def bounded(x: Expr) -> Expr:
            return sql.clamp(sql.coalesce(x, 0), -LARGEST, LARGEST)

        found = self._sums(
            [LEAST, GREATEST, WEIGHT],
            y=bounded,
            cell=lambda x: sql.cast(cell(bounded(x)), "BIGINT"),
        )
        return [np.asarray(own, float) + 0 for own in found.columns[1:]]  # -0.0 + 0 is 0.0

    @functools.cached_property
    def _values(self) -> pa.ChunkedArray | None:
        """Those of a frame whose rows all weigh the same."""
        data, layout = self._data, self._layout
        if not can_be_coded(data) or layout.weights:
            return None
        source = layout.reader(data.source(data.query()))
        number = self._number(source)
        for name in data.fields:
            if (
                number == sql.double(source.source.column(name))
                and data.fields[name].type == "DOUBLE"
            ):
                return data.column(name)
        return data.read([number])[0]

    @functools.cached_property
    def _histogram(self) -> Histogram:
        if self._values is not None:
            return _sorted(self._values)

        def by_size(x: Expr) -> Expr:
            place = exp.Floor(this=sql.ln(exp.Abs(this=x)) * _CELLS_FOR_E) + 1000 * _CELLS_FOR_E
            return sql.coalesce(sql.case((x < 0, -1), otherwise=1) * place, 0)

        low, high, weight = self._cells(by_size)
        return Histogram(low, high, np.cumsum(weight))

    def around(self, ranks: Array) -> tuple[Histogram, NDArray[np.intp]]:
        """A histogram in which each rank's cell holds a single value, and those cells."""
        while True:
            cells = (found := self._histogram).cells_at(ranks)
            if not len(wide := np.unique(cells[found.low[cells] < found.high[cells]])):
                return found, cells
            self._histogram = self._finer(found, wide)

    def _finer(self, found: Histogram, wide: NDArray[np.intp]) -> Histogram:
        parts = min(max(_MOST_CELLS // len(wide), 16), 4096)
        ends = list(zip(found.low[wide].tolist(), found.high[wide].tolist(), strict=True))

        def within(x: Expr) -> Expr:
            each = [
                sql.case(
                    (
                        sql.between(x, low, high),
                        exp.Floor(this=sql.divide(x - sql.literal(low), high - low) * parts)
                        + at * (parts + 1),
                    )
                )
                for at, (low, high) in enumerate(ends)
            ]
            return sql.by_range(x, [low for low, _ in ends[1:]], each)

        kept = (
            np.delete(own, wide) for own in (found.low, found.high, np.diff(found.reach, prepend=0))
        )
        low, high, weight = map(np.concatenate, zip(kept, self._cells(within), strict=True))
        order = np.argsort(low)
        return Histogram(low[order], high[order], np.cumsum(weight[order]))

    @property
    def rows(self) -> float:
        """By weight, and rounded, since that depends on the order of adding."""
        reach = self._histogram.reach
        return round(float(reach[-1]), 6) if len(reach) else 0.0

    def quantiles(self, shares: Sequence[float]) -> list[float]:
        """Between two rows they interpolate linearly, as NumPy's do. NaN without rows."""
        if not self.rows:
            return [math.nan] * len(shares)
        ranks, parts = np.divmod(np.array(shares) * max(self.rows - 1, 0), 1)
        found, cells = self.around(np.append(ranks, np.where(parts, ranks + 1, ranks)))
        below, above = found.low[cells].reshape(2, -1)
        return list(map(float, below + (above - below) * parts))

    def ends(self) -> tuple[float, float]:
        return self._ends

    @functools.cached_property
    def _ends(self) -> tuple[float, float]:
        if self._values is None:
            found = self._sums([LEAST, GREATEST], y=lambda x: x).to_pylist()[0].values()
        else:  # NULL becomes NaN, which these pass over
            values = self._values.to_numpy()
            found = (float(own.reduce(values, initial=math.nan)) for own in (np.fmin, np.fmax))
        low, high = (math.nan if end is None else end + 0.0 for end in found)
        return low, high

    def _moments(self, *more: Measure) -> tuple[float, ...]:
        """The mean, and given SQUARES the deviation.

        The values are first brought to within ±1, so that one limb of each sum is enough.
        """
        low, high = self.ends()
        if not 0 < high - low < LARGEST:
            return (low, 0.0) if low == high else (high + low, high - low)
        shift = shift_for(low, high)
        unit = 2.0 ** math.frexp(max(high - shift, shift - low))[1]

        def small(x: Expr) -> Expr:
            return sql.divide(x - sql.literal(float(shift)) if shift else x, unit)

        n, s, *squares = self._sums([N, S, *more], y=small, sizes=Sizes()).to_pylist()[0].values()
        deviations = (math.sqrt(max(own / n - (s / n) ** 2, 0)) * unit for own in squares)
        return shift + s / n * unit, *deviations

    def mean(self) -> float:
        return self._moments()[0]

    def mean_and_deviation(self) -> tuple[float, ...]:
        return self._moments(SQUARES)

    def targets(self, edges: Sequence[float], measures: Sequence[Measure]) -> Array:
        """Some sums of the target: a row for each range, and a column for each measure."""
        places = range(len(edges) + 1)
        found = self._sums(
            measures, y=None, cell=lambda x: sql.cast(sql.by_range(x, edges, places), "BIGINT")
        )
        sums = np.zeros((len(places), len(measures)))
        sums[found["cell"].to_numpy()] = np.column_stack(
            [np.asarray(c, float) for c in found.columns[1:]]
        )
        return sums
