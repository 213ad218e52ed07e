"""Work on a block of rows at a time, whose arrays stay in the cache and reuse their memory."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sqlenc.backends.threads import side_by_side
from sqlenc.backends.vectors import Mask, Vector, to_arrow

BLOCK_ROWS = 200_000
"""With fewer, the threads would spend their time handing over the interpreter."""


def each_block[T](count: int, job: Callable[[slice], T]) -> list[T]:
    """A short one goes ahead, to prepare what all share or to fail before much is done."""
    lead = count if count <= BLOCK_ROWS else BLOCK_ROWS // 16 + 1
    ends = [0, *range(lead, count, BLOCK_ROWS), count]
    first, *others = itertools.starmap(slice, itertools.pairwise(ends))
    return [job(first), *side_by_side([functools.partial(job, block) for block in others])]


def _is_own(values: NDArray[Any], count: int, others: Sequence[NDArray[Any]]) -> bool:
    """Whether they are a whole column, and neither a constant, an input nor another column."""
    return len(values) == count > 1 and values.base is None and id(values) not in map(id, others)


def filled(
    count: int, job: Callable[[slice], Sequence[Vector]], rows: NDArray[np.intp] | None = None
) -> list[pa.Array]:
    """Whole columns from their blocks. `rows` are where the values belong, if not in turn."""
    data, null = list[NDArray[Any]](), dict[int, Mask]()

    def fill(block: slice) -> None:
        places = block if rows is None else rows[block]
        for at, own in enumerate(job(block)):
            if not block.start:
                is_ready = rows is None and _is_own(own.data, count, data)
                data.append(own.data if is_ready else np.empty(count, own.data.dtype))
            if data[at] is not own.data:
                data[at][places] = own.data
            if own.null is not None and own.null.any():
                mask, marks = null.setdefault(at, np.zeros(count, bool)), own.null
                if isinstance(places, slice) or len(marks) == 1:
                    mask[places] = marks
                else:
                    mask[places.take(np.flatnonzero(marks))] = True

    each_block(count, fill)
    return [to_arrow(own, null.get(at)) for at, own in enumerate(data)]
