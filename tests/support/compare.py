"""Comparisons that say which row and feature differ."""

import numpy as np


def numbers(frame, names=None):
    chosen = frame if names is None else frame[list(names)]
    return (
        chosen.astype("Float64" if not len(chosen) else object)
        .where(chosen.notna(), np.nan)
        .to_numpy(float)
    )


def assert_same(actual, expected, *, rtol=1e-9):
    """`rtol=0` asks for the same bits. A sum that should be 0 may miss it by rounding."""
    assert list(actual.columns) == list(expected.columns)
    got, wanted = numbers(actual), numbers(expected)
    assert got.shape == wanted.shape
    wrong = ~np.isclose(got, wanted, rtol=rtol, atol=rtol / 100, equal_nan=True)
    differences = [
        (actual.columns[j], int(i), got[i, j], wanted[i, j]) for i, j in np.argwhere(wrong)
    ]
    assert not differences, (
        f"{len(differences)} differ (feature, row, actual, expected): {differences[:6]}"
    )


def assert_sql_matches(
    engine, model, data, *, training, table=None, rtol=1e-9, expected=None, **options
):
    """Runs the model's SQL on an engine, with every input column kept, against `transform`."""
    table = table or engine.load(data)
    result = engine.query(model.sql(table, dialect=engine.dialect, training=training, **options))
    if expected is None:
        expected = model.transform(data, training=training)
    assert [name.lower() for name in result.columns] == [name.lower() for name in expected.columns]
    result.columns = expected.columns
    result, expected = (
        frame.sort_values("id").reset_index(drop=True) for frame in (result, expected)
    )
    assert list(result["id"]) == list(expected["id"])
    assert_same(result[model.feature_names], expected[model.feature_names], rtol=rtol)
