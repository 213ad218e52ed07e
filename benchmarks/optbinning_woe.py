"""optbinning's weights of evidence, in a process of its own since it may need an older Python."""

import sys
import time

import numpy as np
from optbinning import BinningProcess

with np.load(sys.argv[1]) as given:
    x, y, new = given["x"], given["y"], given["new"]
start = time.perf_counter()
process = BinningProcess([f"x{at}" for at in range(x.shape[1])], n_jobs=2 if len(x) > 1e5 else None)
train = process.fit_transform(x, y, metric_missing="empirical")
seconds = time.perf_counter() - start
np.savez(
    sys.argv[1],
    seconds=seconds,
    train=train,
    test=process.transform(new, metric_missing="empirical"),
)
