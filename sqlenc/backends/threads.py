"""Runs jobs on all cores."""

import functools
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress

import pyarrow as pa

MANY_ROWS = 50_000
"""From here on, going through the rows takes longer than starting a query or a thread."""
_MOST_THREADS = 8  # each holds some arrays as long as the rows


@functools.cache
def _pool(threads: int) -> ThreadPoolExecutor:
    """It is kept, since most jobs are too short to pay for starting a thread."""
    return ThreadPoolExecutor(threads, "sqlenc")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def _cores() -> int:
    return min(int(pa.cpu_count()), _MOST_THREADS)


@contextmanager
def meanwhile(jobs: Sequence[Callable[[], object]]) -> Iterator[Callable[[], None]]:
    """Spare cores take the jobs in turn, until the block ends. It gets a way to join in."""
    waiting = deque(jobs)

    def next_job() -> Callable[[], object] | None:
        with suppress(IndexError):
            return waiting.popleft()
        return None

    def work() -> None:
        while job := next_job():
            job()

    helpers = [_pool(_cores()).submit(work) for _ in range(min(len(jobs), _cores() - 1))]
    try:
        yield work
    finally:
        waiting.clear()
        wait([helper for helper in helpers if not helper.cancel()])


def side_by_side[T](jobs: Sequence[Callable[[], T]], *, rows: int = MANY_ROWS) -> list[T]:
    """For work in Arrow, NumPy and DuckDB, which runs while Python prepares the next.

    Jobs that only go through some `rows` get no threads if those are few.
    """
    if len(jobs) < 2 or rows < MANY_ROWS or _cores() < 2:
        return [job() for job in jobs]
    ends = [Future[T]() for _ in jobs]
    first, *others = (functools.partial(_run, *pair) for pair in zip(jobs, ends, strict=True))
    with meanwhile(others) as join_in:  # so a job that starts others never waits for a thread
        first()
        join_in()
    return [end.result() for end in ends]


def _run[T](job: Callable[[], T], end: Future[T]) -> None:
    """An error waits its turn, so that the same one is raised each time."""
    try:
        end.set_result(job())
    except BaseException as error:
        end.set_exception(error)
        if not isinstance(error, Exception):  # as for Ctrl-C
            raise
