"""Runs sqlenc commands in forked processes, and kills them or limits their files on request.

Each line of stdin is a request. Forking after the imports makes a hundred runs affordable.
"""

import mmap
import os
import resource
import signal
import sys
import time

import filelock  # noqa: F401
import pandas  # noqa: F401

import sqlenc.export.dbt.export
import sqlenc.state.plan_file  # noqa: F401
from sqlenc import Plan  # noqa: F401
from sqlenc.cli import main

STEPS = mmap.mmap(-1, 1)


def child(folder, command, kill_at_step, file_limit):
    def step(event, arguments):
        is_write = event == "open" and str(arguments[0]).endswith(".partial")
        if is_write or event in ("os.rename", "os.remove"):
            if STEPS[0] == kill_at_step:
                os.kill(os.getpid(), signal.SIGKILL)
            STEPS[0] += 1

    os.chdir(folder)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    if file_limit:  # a write past it fails, as on a full disk
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    sys.addaudithook(step)
    code = 70
    try:
        main(command.split())
    except SystemExit as end:
        code = end.code
    finally:
        os._exit(code)


for line in sys.stdin:
    folder, command, kill_at_step, kill_after, file_limit = line.split("\t")
    STEPS[0], start = 0, time.monotonic()
    if not (process := os.fork()):
        child(folder, command, int(kill_at_step), int(file_limit))
    if float(kill_after):
        time.sleep(float(kill_after))
        os.kill(process, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
    print(code, STEPS[0], time.monotonic() - start, flush=True)
