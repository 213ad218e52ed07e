"""Some rows of an Arrow column, without a copy of all of them."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def taken(column: pa.Array | pa.ChunkedArray, places: NDArray[np.intp]) -> pa.Array:
    """Arrow's own `take` would first make one chunk of all."""
    if isinstance(column, pa.Array) or column.num_chunks < 2 or (np.diff(places) < 0).any():
        return whole(column.take(places))
    starts = np.cumsum([0, *map(len, column.chunks)])
    each = zip(
        column.chunks, starts, np.split(places, places.searchsorted(starts[1:-1])), strict=False
    )
    return whole(pa.chunked_array([chunk.take(own - start) for chunk, start, own in each]))
