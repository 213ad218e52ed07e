"""Jobs on all cores, which may start more jobs, fail, or find themselves in a forked process."""

import functools
import subprocess
import sys
import threading

import pyarrow as pa
import pytest

from sqlenc.backends.threads import side_by_side
from sqlenc.deferred import Deferred


@pytest.fixture(autouse=True, params=[2, 5])
def cores(request, monkeypatch):
    monkeypatch.setattr(pa, "cpu_count", lambda: request.param)
    return request.param


def leaves(path, depth):
    if not depth:
        return [path]
    each = side_by_side([functools.partial(leaves, path + digit, depth - 1) for digit in "01234"])
    return [*own for own in each]


def test_jobs_within_jobs_come_back_in_order():
    assert [int(path, 5) for path in leaves("", 4)] == list(range(5**4))


def test_each_core_takes_a_job(cores):
    barrier = threading.Barrier(cores, timeout=30)
    assert sorted(side_by_side([barrier.wait] * cores)) == list(range(cores))


def test_the_error_of_the_first_job_is_raised_though_it_comes_last():
    failed = threading.Event()

    def first():
        assert failed.wait(30)
        raise KeyError("first")

    def second():
        failed.set()
        raise IndexError("second")

    with pytest.raises(KeyError, match="first"):
        side_by_side([first, second])


def test_an_interrupt_starts_no_more_jobs():
    begun, interrupted = [], threading.Event()

    def interrupt():
        threading.Timer(0.5, interrupted.set).start()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        side_by_side([interrupt, *[lambda: begun.append(interrupted.wait(30))] * 50])
    assert len(begun) < 5


def test_an_interrupt_in_another_thread_reaches_the_caller():
    begun = threading.Event()

    def interrupt():
        begun.set()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        side_by_side([lambda: begun.wait(30), interrupt, begun.is_set])


def test_a_deferred_value_is_worked_out_once():
    calls = []
    value = Deferred(lambda: calls.append(threading.Event().wait(0.05)) or "found")
    assert not calls
    assert side_by_side([value] * 8) == ["found"] * 8
    assert len(calls) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_process_gets_threads_of_its_own(cores):
    script = f"""
import os, threading, pyarrow
from sqlenc.backends.threads import side_by_side
pyarrow.set_cpu_count({cores})
meet = lambda: side_by_side([threading.Barrier({cores}, timeout=30).wait] * {cores})
meet()
if os.fork():
    os._exit(os.waitstatus_to_exitcode(os.wait()[1]))
print(sum(meet()))
"""
    found = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert int(found.stdout) == sum(range(cores))
