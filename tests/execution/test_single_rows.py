"""`encode_row`, as one more engine."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

import sqlenc as se
from sqlenc.backends.local import Local
from tests.support import catalog, data
from tests.support.compare import assert_same

NEW = data.new_rows()


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


@pytest.mark.parametrize("task", data.TASKS)
def test_every_encoder_gives_the_same_bits(task):
    chosen = [
        e for e in catalog.EVERY if catalog.suits(e, task) and (e.uses_target or task == "binary")
    ]
    plain = [e for e in chosen if not (e.hashes or e.takes_words or e.options().get("sketch"))]
    for encoders, rows in ((plain, NEW[:30]), ([e for e in chosen if e not in plain], NEW[:8])):
        if not encoders:
            continue
        model = catalog.plan(encoders, task).fit(data.table())
        found = pd.DataFrame(list(map(model.encode_row, records(rows))))
        assert_same(found, model.transform(rows, training=False, keep=[]), rtol=0)


def test_fitted_and_unseen_levels_need_no_query(monkeypatch):
    rows = pd.DataFrame({"shop": ["a", "a", "b"], "size": [1, 2, 2]})
    model = se.Plan([se.Count("shop", se.Cross("shop", "size")), se.OneHot("size")]).fit(rows)
    model.encode_row({"shop": "new", "size": 0})
    monkeypatch.delattr(Local, "fetch")
    assert list(model.encode_row({"shop": "b", "size": 2}).values()) == [1, 1, 0, 1]
    assert list(model.encode_row({"shop": "z", "size": 7, "more": 1}).values()) == [0, 0, 0, 0]


def test_a_value_finds_its_level_in_any_type():
    rows = pd.DataFrame(
        {"zip": ["02134", "02134", None], "day": dt.date(2024, 1, 5), "n": [1, 1, 0]}
    )
    model = se.Plan([se.Count("zip", "day", "n")]).fit(rows)
    for row, counts in [
        ({"zip": 2134, "day": "2024-01-05", "n": "1"}, [2, 3, 2]),
        ({"ZIP": "02134", "Day": dt.date(2024, 1, 5), "N": np.int64(1)}, [2, 3, 2]),
        ({"zip": "NA", "day": None, "n": 1.0}, [1, 0, 2]),
        ({"zip": float("nan"), "day": dt.date(2024, 1, 6), "n": False}, [1, 0, 1]),
    ]:
        assert model.encode_row(row) == dict(zip(model.feature_names, counts, strict=True))


def test_lists():
    model = se.Plan([se.MultiHot("tags")]).fit(pd.DataFrame({"tags": [["a", "b"], ["c"]]}))
    assert list(model.encode_row({"tags": ["c", "a"]}).values()) == [1, 0, 1]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"n": 1}, "no column 'pet'"),
        ({"pet": "emu", "n": 1}, "not fitted.*emu"),
        ({"pet": "cat", "n": "one"}, "'n' holds 'one'"),
        (["cat", 1], "takes a dict, not a list"),
    ],
)
def test_bad_rows(row, message):
    rows = pd.DataFrame({"pet": ["cat"], "n": [1]})
    model = se.Plan([se.OneHot("pet", unseen="error"), se.Count("n")]).fit(rows)
    with pytest.raises(se.DataError, match=message):
        model.encode_row(row)


def test_hashing_needs_none_either(monkeypatch):
    encoders = [se.Hashing("k", "n", buckets=1000, output="index", signed=True), se.Count("k")]
    encoders += [se.Hashing("k", buckets=3, signed=True, shared=True, name="own")]
    rows = pd.DataFrame({"k": ["a", "東京", "x y"], "n": [10, -3, 2**40]})
    model = se.Plan(encoders).fit(rows)
    expected = model.transform(rows, keep=[])
    model.encode_row({"k": "a", "n": 1})
    monkeypatch.delattr(Local, "fetch")
    assert_same(pd.DataFrame(list(map(model.encode_row, records(rows)))), expected, rtol=0)
    assert expected.n_hash[0] == 0xD3D94468 % 1000
