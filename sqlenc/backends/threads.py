"""Runs jobs on all cores."""

import operator
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

MANY_ROWS = 50_000
"""From here on, going through the rows takes longer than starting a query or a thread."""
_MOST_THREADS = 8  # each holds some arrays as long as the rows


def side_by_side[T](jobs: Sequence[Callable[[], T]], *, rows: int = MANY_ROWS) -> list[T]:
    """For work in Arrow, NumPy and DuckDB, which runs while Python prepares the next.

    Jobs that only go through some `rows` get no threads if those are few.
    """
    threads = min(len(jobs), pa.cpu_count(), _MOST_THREADS)
    if threads < 2 or rows < MANY_ROWS:
        return [job() for job in jobs]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(operator.call, jobs))
