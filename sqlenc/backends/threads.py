"""Runs jobs on all cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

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
    pool = ThreadPoolExecutor(threads - 1)
    try:
        waiting = [pool.submit(job) for job in jobs[1:]]
        # This thread takes the first job, and then any that none has begun. The allocator keeps
        # its memory for it, where a new thread's has to be faulted in afresh.
        ends = [_done(jobs[0])]
        ends += [
            _done(job) if own.cancel() else own for job, own in zip(jobs[1:], waiting, strict=True)
        ]
        return [own.result() for own in ends]
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def meanwhile[T](jobs: Sequence[Callable[[], T]]) -> Iterator[list[Future[T]]]:
    """Start some jobs in turn, and go on with other work."""
    pool = ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS))
    try:
        yield [pool.submit(job) for job in jobs]
        pool.shutdown()
    finally:
        pool.shutdown(cancel_futures=True)


def _done[T](job: Callable[[], T]) -> Future[T]:
    """An error waits its turn, so that the same one is raised each time."""
    future = Future[T]()
    try:
        future.set_result(job())
    except Exception as error:
        future.set_exception(error)
    return future
