"""Counts and sums of the past in memory, against brute force."""

import numpy as np
import pandas as pd
import pytest

import sqlenc as se
from sqlenc.backends import blocks

SPANS = {"ties": 40, "apart": 10**9, "too wide to share an integer with a level": 2**61}


@pytest.mark.parametrize("block", [7, 1000])
@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("kind", [int, float])
@pytest.mark.parametrize("span", SPANS)
@pytest.mark.parametrize(("delay", "refresh"), [(0, None), (1, None), (1, 3)])
def test_windows(monkeypatch, span, kind, is_sorted, block, delay, refresh):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", block)
    rng, step = np.random.default_rng(block), SPANS[span] // 20
    times = rng.integers(-SPANS[span] // 2, SPANS[span] // 2, 60).astype(kind)
    rows = pd.DataFrame(
        {"k": rng.choice([*"abcde"], 60), "t": np.sort(times) if is_sorted else times}
    )
    rows["x"] = np.where(rng.random(60) < 0.1, np.nan, rng.normal(0, 50, 60).round(2))
    windows, delay, refresh = [2 * step, 9 * step], delay * step, refresh and refresh * step
    scheme = se.PointInTime("t", window=windows, delay=delay, refresh=refresh)
    plan = se.Plan([se.Aggregate("k", of="x", stats=["count", "sum"])], scheme=scheme)
    expected = []
    for key, time in zip(rows.k, rows.t, strict=True):
        now = time // refresh * refresh if refresh else time
        past = rows[(rows.k == key) & (rows.t + delay < now)]
        each = (past.x[past.t + (delay + window) >= now] for window in windows)
        expected.append([figure for own in each for figure in (own.count(), own.sum())])
    np.testing.assert_allclose(plan.fit_transform(rows)[1], expected, atol=1e-9)
