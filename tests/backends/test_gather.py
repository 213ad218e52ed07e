"""Gathering by code, against plain indexing."""

import numpy as np
import pyarrow as pa
import pytest

from sqlenc.backends.gather import as_columns, gathered


@pytest.mark.parametrize("levels", [2, 256, 257, 5000])
def test_every_kind_of_column(levels):
    rng = np.random.default_rng(levels)
    columns = {f"bit{at}": rng.integers(0, 2, levels, np.int32) for at in range(11)}
    columns |= {f"hot{at}": (np.arange(levels) == levels - at).astype(np.int8) for at in range(10)}
    columns |= {"signs": rng.integers(-1, 2, levels), "halves": rng.integers(0, 3, levels) / 2}
    table = pa.table(dict(sorted(columns.items())) | {"null": [None, *[1] * (levels - 1)]})
    codes = rng.integers(0, levels, 60_000)
    assert pa.table(gathered(as_columns(table), codes)) == table.take(codes)
