"""Runs jobs on all cores."""

import functools
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pyarrow as pa

MANY_ROWS = 50_000
"""From here on, going through the rows takes longer than starting a query or a thread."""
_MOST_THREADS = 8  # each holds some arrays as long as the rows


@functools.cache
def _pool(threads: int) -> ThreadPoolExecutor:
    """Starting a thread takes about as long as a pass over a million numbers."""
    return ThreadPoolExecutor(threads, "sqlenc")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def side_by_side[T](jobs: Sequence[Callable[[], T]], *, rows: int = MANY_ROWS) -> list[T]:
    """For work in Arrow, NumPy and DuckDB, which runs while Python prepares the next.

    Jobs that only go through some `rows` get no threads if those are few.
    """
    threads = min(len(jobs), cores := min(pa.cpu_count(), _MOST_THREADS))
    if threads < 2 or rows < MANY_ROWS:
        return [job() for job in jobs]
    waiting, ends = deque(enumerate(jobs[1:], 1)), dict[int, Future[T]]()

    def work() -> None:
        with suppress(IndexError):
            while True:
                at, job = waiting.popleft()
                ends[at] = _done(job)

    helpers = [_pool(cores).submit(work) for _ in range(threads - 1)]
    try:
        # This thread works too, so jobs that start others never wait for a free one.
        ends[0] = _done(jobs[0])
        work()
    finally:
        waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [ends.pop(at).result() for at in range(len(jobs))]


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
