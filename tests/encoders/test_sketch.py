"""The count-min sketch keeps its promises."""

import math

import duckdb
import numpy as np
import pandas as pd
import pytest

import sqlenc as se


@pytest.mark.parametrize(("width", "depth"), [(256, 1), (512, 3)])
def test_it_never_underestimates_and_meets_its_bound(width, depth):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"k": rng.zipf(1.2, 100_000) % 10**9, "y": rng.integers(0, 2, 100_000)})
    sketch = se.CountMin(width, depth)
    encoders = [
        se.Count("k", sketch=sketch),
        se.BinCounts("k", stats=["positives", "negatives"], sketch=sketch),
    ]
    truth = rows.groupby("k").y.agg(["size", "sum", lambda y: len(y) - y.sum()])
    model = se.Plan(encoders, target="y").fit(rows)
    excess = (
        model.transform(truth.reset_index()[["k"]], training=False, keep=[]).to_numpy()
        - truth.to_numpy()
    )
    assert excess.min() >= 0
    assert excess.max() > 0
    assert (
        (excess > math.e * truth.sum().to_numpy() / width).mean(axis=0) <= math.exp(-depth)
    ).all()


def test_its_saved_size_stays_flat_and_holds_no_level(tmp_path):
    plan = se.Plan([se.Count("k", sketch=se.CountMin(4096, 2))])
    sizes = []
    for levels in (100_000, 5_000_000):
        model = plan.fit(duckdb.connect().sql(f"SELECT 'user ' || range AS k FROM range({levels})"))
        model.save(tmp_path / str(levels))
        sizes.append(sum(path.stat().st_size for path in (tmp_path / str(levels)).iterdir()))
        assert "user " not in model.sql("t", dialect="duckdb")
    assert max(sizes) < 4 * 4096 * 2  # four bytes for each counter, however many levels
    assert sizes[1] < 1.5 * sizes[0]  # larger counts compress a little less well
    with pytest.raises(se.PlanError, match="stores no levels"):
        model.table("k")
