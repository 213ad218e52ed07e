"""Some rows of an Arrow column, without a copy of all of them.

Polars keeps text as views, for which Arrow has few functions. They come out as `large_string`.
"""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

VIEW = pa.string_view()


def one_chunk(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    return one_chunk(column.cast(pa.large_string()) if column.type == VIEW else column)


def copied(column: pa.ChunkedArray) -> pa.Array:
    return whole(column) if column.type == VIEW else pa.concat_arrays(column.chunks)


def _take(chunk: pa.Array, places: NDArray[np.intp]) -> pa.Array:
    if chunk.type != VIEW:
        return chunk.take(places)
    is_valid, views, *texts = chunk.buffers()
    sixteens = pa.Array.from_buffers(
        pa.binary(16), len(chunk), [is_valid, views], offset=chunk.offset
    )
    return pa.Array.from_buffers(VIEW, len(places), [*sixteens.take(places).buffers(), *texts])


def taken(column: pa.Array | pa.ChunkedArray, places: NDArray[np.intp]) -> pa.Array:
    """Arrow's own `take` would first make one chunk of all."""
    chunks = [column] if isinstance(column, pa.Array) else column.chunks
    if len(chunks) == 1:
        return whole(_take(chunks[0], places))
    if not chunks or (np.diff(places) < 0).any():
        return whole(column).take(places)
    starts = np.cumsum([0, *map(len, chunks[:-1])])
    each = zip(chunks, starts, np.split(places, places.searchsorted(starts[1:])), strict=True)
    return whole(pa.chunked_array([_take(chunk, own - start) for chunk, start, own in each]))
