"""Timing, generated rows, and the tables in the docs."""

import gc
import re
import time
from pathlib import Path

import numpy as np
import pandas as pd

DOCS = Path(__file__).parents[1] / "docs"
LEVELS = (5, 40, 5000, 50_000, 300_000)


def in_turns(jobs, *, budget=4.0, most=7):
    """Each job's best time and last result. One that is slower than the budget runs once.

    They take turns, so that a slow spell of the machine falls on all alike.
    """
    times, results = [[] for _ in jobs], [None] * len(jobs)
    for _ in range(most):
        for at, job in enumerate(jobs):
            if sum(times[at]) < budget:
                gc.collect()
                start = time.perf_counter()
                results[at] = job()
                times[at].append(time.perf_counter() - start)
    return list(zip(map(min, times), results, strict=True))


def timed(job, **limits):
    return in_turns([job], **limits)[0]


def skewed(rows, levels=LEVELS, seed=0):
    """Text columns whose levels follow a power law, and a binary target that depends on them."""
    rng = np.random.default_rng(seed)
    columns, score = {}, rng.normal(size=rows)
    for count in levels:
        picks = (rng.random(rows) ** 3 * count).astype(int)
        columns[f"c{count}"] = np.array([f"level_{at}" for at in range(count)], object)[picks]
        score += rng.normal(0, 0.3, count)[picks]
    return pd.DataFrame(columns).assign(y=(score > 0.5).astype(int), id=np.arange(rows))


def seconds(value):
    if value < 0.001:
        return f"{value * 1e6:.3g} µs"
    return f"{value:.3g} s" if value >= 0.1 else f"{value * 1000:.3g} ms"


def publish(page, name, headings, rows):
    """Print a table, and put it between the page's markers of that name."""
    lines = [headings, ["---"] * len(headings), *rows]
    table = "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
    print(table, flush=True)
    path = DOCS / page
    text, count = re.subn(
        f"(<!-- {name} -->\n).*?(<!-- /{name} -->)",
        lambda found: found[1] + table + found[2],
        path.read_text(),
        flags=re.S,
    )
    assert count == 1, f"{page} has no place for {name}"
    path.write_text(text)


def peak_memory():
    """This process's, in GB. getrusage would report the parent's, which a child inherits."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**20
