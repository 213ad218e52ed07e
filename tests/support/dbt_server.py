"""Runs in dbt's environment. It imports dbt once, which takes seconds, and forks for each command.

Each line of stdin is [folder, environment, arguments], and is answered with a line when done.
"""

import gc
import importlib
import json
import os
import runpy
import sys
from pathlib import Path

from dbt.cli.main import cli

for module in ("adapters.duckdb", "adapters.postgres", "task.build", "task.run_operation"):
    importlib.import_module(f"dbt.{module}")
for owner, name, guard in runpy.run_path(Path(__file__).with_name("loopback.py"))["guards"]():
    setattr(owner, name, guard)
gc.freeze()

for line in sys.stdin:
    folder, environment, arguments = json.loads(line)
    if child := os.fork():
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        continue
    os.chdir(folder)
    os.environ.update(environment)
    log = os.open("../dbt.out", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(log, 1)
    os.dup2(log, 2)
    sys.argv = ["dbt", *arguments]
    cli()
