"""Tasks, weights and row ids."""

import numpy as np
import pandas as pd
import pytest

import sqlenc as se


def fit(y, encoder=None, **options):
    columns = {name: options.pop(name) for name in ("w", "id") if name in options}
    rows = pd.DataFrame({"x": [at % 2 for at in range(len(y))], "y": y, **columns})
    roles = {"weight": "w" if "w" in columns else None, "row_id": "id" if "id" in columns else None}
    return se.Plan([encoder or se.Target("x", smoothing=0)], target="y", **roles, **options).fit(
        rows
    )


def means(*arguments, **options):
    return (
        fit(*arguments, **options)
        .transform(pd.DataFrame({"x": [0, 1]}), training=False, keep=[])
        .to_dict("list")
    )


@pytest.mark.parametrize(
    ("no", "yes", "options"),
    [
        (0, 1, {}),
        (0.0, 1.0, {}),
        (-1, 1, {}),
        (False, True, {}),
        ("no", "yes", {}),
        ("NO", "Yes", {}),
        ("False", "TRUE", {}),
        ("0", "1", {}),
        ("stay", "churn", {"positive": "churn"}),
        (1, 2, {"positive": 2}),
        (True, False, {"positive": False}),
        (3.5, 9.25, {"target_bins": [5]}),
    ],
)
def test_binary_spellings(no, yes, options):
    assert means([yes, no, yes, yes, None, no], **options) == {"x_target": [1, 1 / 3]}


def test_text_classes_get_a_feature_each():
    y = ["cat", "dog", "cat", "Emu"]
    assert means(y) == {"x_target_emu": [0, 0.5], "x_target_cat": [1, 0], "x_target_dog": [0, 0.5]}
    assert (
        list(means(y, drop_class=True))
        == list(means(y, se.Target("x", drop_class=True)))
        == ["x_target_cat", "x_target_dog"]
    )
    counts = means(y, se.BinCounts("x", stats=["negatives", "total"]))
    assert counts == {
        "x_negatives_emu": [2, 1],
        "x_negatives_cat": [0, 2],
        "x_negatives_dog": [2, 1],
        "x_total": [2, 2],
    }


def test_whole_numbers():
    assert means(range(30)) == {"x_target": [14, 15]}
    assert means([0, 1, 2, 1], task="regression") == {"x_target": [1, 1]}
    assert means([0, 1, 2, 1], task="multiclass") == {
        "x_target_0": [0.5, 0],
        "x_target_1": [0, 1],
        "x_target_2": [0.5, 0],
    }
    assert means([0, 3, 1, 4, 2, 5], target_bins=3) == {
        "x_target_0": [2 / 3, 0],
        "x_target_1": [1 / 3, 1 / 3],
        "x_target_2": [0, 2 / 3],
    }


def test_woe_is_finite_for_a_level_of_one_class():
    np.testing.assert_allclose(means([1, 0, 1, 0], se.WOE("x"))["x_woe"], [np.log(3), -np.log(3)])


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0, 1, 2], {}, "'y' has the values 0, 1, 2.*task='multiclass' or task='regression'"),
        (["a", "b"], {}, "two values 'a', 'b'.*positive='b'"),
        ([1, 2], {}, "positive=2"),
        (["a", "b"], {"positive": "c"}, "two values 'a', 'b'"),
        (["a", "b", "c"], {"task": "binary"}, "two values, but 'y' has 'a', 'b', 'c'"),
        (["late", "Late", "early"], {}, "differ only in case"),
        (["1.5", "2.5", "oops"], {}, "'y' holds 'oops', which is not a number"),
        (["1,5", "2,5", "3,25"], {}, "'y' holds '1,5'.*decimal="),
        ([f"c{at}" for at in range(300)], {}, "2 to 200 classes"),
        ([None, None], {}, "'y' is NULL in every row"),
        ([1.5, np.inf], {}, "'y' holds 'inf'.*Cap it"),
        ([1, 1], {"encoder": se.WOE("x")}, "WOE compares classes.*'y' is 1 in every row"),
        (
            [0.5, 1.5, 2],
            {"encoder": se.BinCounts("x")},
            "BinCounts.*regression target 'y'.*target_bins=",
        ),
        ([0, 1], {"w": [1, -2]}, "'w' holds '-2'.*a weight must be"),
        ([0, 1], {"w": [1, None]}, "'w' holds NULL"),
        ([0, 1], {"w": [0, 0]}, "'w' is zero in every row"),
        ([0, 1], {"id": [1, None]}, "'id' holds NULL.*identify"),
        ([0, 1], {"id": [0.5, 1.5]}, "'id'.*'0.5'.*whole numbers or text"),
        ([0, 1], {"id": [7, 7], "scheme": se.Ordered()}, "'id' holds 7 more than once"),
        ([], {}, "no rows"),
    ],
)
def test_bad_input_is_named(y, options, message):
    with pytest.raises(se.SqlencError, match=message):
        fit(y, **options)


def test_a_repeated_id_neither_adds_rows_nor_leaks_under_kfold():
    rows = pd.DataFrame({"x": "a", "y": [1, 1, 0, 0] * 10, "id": np.arange(40) // 2})
    found = (
        se.Plan([se.Target("x")], target="y", row_id="id").fit(rows).transform(rows, training=True)
    )
    assert len(found) == 40
    assert (found.groupby("id").x_target.nunique() == 1).all()
