"""python -m benchmarks [SECTION ...] measures, checks, and rewrites the tables in docs/."""

import importlib
import subprocess
import sys

SECTIONS = {
    "reference": "peers",
    "other_keys": "peers",
    "small": "peers",
    "vectors": "vectors",
    "binning": "vectors",
    "orbital": "predictions",
    "large_ensemble": "predictions",
    "catalog": "sweeps",
    "inputs": "sweeps",
    "scaling": "sweeps",
    "crosses": "growth",
    "keys": "growth",
    "engine_growth": "growth",
    "odd_jobs": "growth",
    "large": "large",
    "engines": "engines",
    "readings": "engines",
    "one_row": "engines",
    "deploy": "engines",
    "view_row": "deployments",
    "dbt": "deployments",
    "cluster": "engines",
    "leakage": "quality",
    "suggestions": "quality",
}

chosen = sys.argv[1:] or list(SECTIONS)
if not SECTIONS.keys() >= set(chosen):
    sys.exit(f"The sections are: {', '.join(SECTIONS)}")
if len(chosen) == 1:
    getattr(importlib.import_module(f"benchmarks.{SECTIONS[chosen[0]]}"), chosen[0])()
else:  # a process for each, since a child's peak memory starts at its parent's
    for name in chosen:
        subprocess.run([sys.executable, "-m", "benchmarks", name], check=True)
