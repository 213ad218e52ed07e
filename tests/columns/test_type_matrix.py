"""Each fitted type against each type of column, on every engine: right, or an error."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sqlenc as se
from tests.support.engines import ENGINES

DAYS = [dt.date(2024, 1, 5), dt.date(2024, 2, 13)]
STAMPS = [dt.datetime(2024, 1, 5, 8, 0), dt.datetime(2024, 2, 13, 17, 30)]

# Each group has the same two values, as different writers and loaders give them.
FITTED = {
    "whole": {
        "integers": [7, 10_000_000],
        "digits": ["7", "10000000"],
        "zeros": ["00000007", "10000000"],
        "point": ["7.00", "10000000.00"],
        "odd": ["+7", "1e7"],
    },
    "fraction": {
        "doubles": [0.1, 1002.5],
        "singles": pa.array([0.1, 1002.5], pa.float32()),
        "plain": ["0.1", "1002.5"],
        "scaled": ["0.10", "1002.50"],
        "padded": ["0000.10", "1002.50"],
    },
    "truth": {
        "booleans": [True, False],
        "bits": [1, 0],
        "words": ["Yes", "No"],
        "letters": ["t", "f"],
        "digits": ["1", "0"],
    },
    "day": {
        "dates": DAYS,
        "iso": ["2024-01-05", "2024-02-13"],
        "midnight": ["2024-01-05 00:00:00", "2024-02-13 00:00:00"],
        "slashes": ["1/5/2024", "2/13/2024"],
    },
    "time": {"minutes": ["2024-01-05T08:00", "2024-02-13T17:30"]},
}
STORED = {
    "whole": {
        "integer": [7, 10_000_000],
        "double": [7.0, 1e7],
        "decimal": [Decimal("7.000"), Decimal("10000000.000")],
    },
    "fraction": {
        "double": [0.1, 1002.5],
        "single": pa.array([0.1, 1002.5], pa.float32()),
        "decimal": [Decimal("0.100"), Decimal("1002.500")],
    },
    "truth": {"boolean": [True, False], "integer": [1, 0], "double": [1.0, 0.0]},
    "day": {"date": DAYS, "timestamp": [dt.datetime.combine(day, dt.time()) for day in DAYS]},
    "time": {"timestamp": STAMPS},
}
# SQL that cannot see its source may fail for these, on engines that have no such cast.
MAY_FAIL = {("truth", "bits", "boolean"), ("truth", "booleans", "double")}


def with_null(values):
    values = pa.array(values)
    return pa.concat_arrays([values, pa.nulls(1, values.type)])


def model_of(columns):
    """Each column's first value has 1 row, its second 2, and NULL 3."""
    rows = pa.table({n: with_null(v).take([0, 1, 1, 2, 2, 2]) for n, v in columns.items()})
    return se.Plan([se.Count(list(columns))]).fit(rows)


def stored(columns):
    return pa.table({"id": [0, 1, 2], **{name: with_null(v) for name, v in columns.items()}})


def counts(engine, text):
    names, rows = engine.fetch(text)
    found = zip(
        names, zip(*sorted(map(tuple, rows), key=lambda row: row[0]), strict=True), strict=True
    )
    return {name.removesuffix("_count"): list(own) for name, own in found if "_count" in name}


def has_connection(engine):
    return engine.dialect not in ("datafusion", "bigquery")


@pytest.mark.parametrize("group", FITTED)
def test_the_same_values_in_any_type(engine, group):
    pairs = [(fitted, kind) for fitted in FITTED[group] for kind in [*STORED[group], "same"]]
    if engine.dialect in ("sqlite", "bigquery"):  # which have no floats of 32 bits
        pairs = [(a, b) for a, b in pairs if b != "single"]
    safe = [pair for pair in pairs if (group, *pair) not in MAY_FAIL]
    for chosen in (safe, *([pair] for pair in pairs if pair not in safe)):
        model = model_of({f"{a}_as_{b}": FITTED[group][a] for a, b in chosen})
        rows = stored({f"{a}_as_{b}": STORED[group].get(b, FITTED[group][a]) for a, b in chosen})
        expected = {name: [1, 2, 3] for name in rows.column_names[1:]}
        here = model.transform(rows, keep=[]).to_pydict()
        assert dict(zip(expected, here.values(), strict=True)) == expected
        table = engine.load(rows)
        if has_connection(engine):
            assert counts(engine, model.sql(table, con=engine.dbapi, keep=["id"])) == expected
        try:
            found = counts(engine, model.sql(table, dialect=engine.dialect, keep=["id"]))
        except Exception:
            if chosen is safe:
                raise
        else:
            assert found == expected


def test_text_finds_only_the_same_text_and_markers_find_null(engine):
    fitted = {"zeros": ["007", "008"], "words": ["Yes", "No"], "plain": ["a", "b"]}
    rows = pa.table({"id": [0, 1, 2]} | {"zeros": ["7", "008", "NA"], "words": ["true", "No", ""]})
    rows = rows.append_column("plain", [["na", "b", "None"]])
    model, table = model_of(fitted), engine.load(rows)
    expected = {name: [0, 2, 3] for name in fitted}
    assert counts(engine, model.sql(table, dialect=engine.dialect, keep=["id"])) == expected
    marked = se.Plan([se.Count("k")]).fit(pd.DataFrame({"k": ["NA", "NA", "a"]}))
    table = engine.load(pa.table({"id": [0, 1, 2], "k": [None, "NA", "null"]}))
    assert counts(engine, marked.sql(table, dialect=engine.dialect, keep=["id"])) == {
        "k": [2, 2, 0]
    }


LOUD = {
    "two levels are 7": (["007", "7"], [7]),
    "two levels are true": (["Yes", "yes"], [True]),
    "two levels are NULL": (["NA", "None"], pa.array([None], pa.string())),
    "day or month first": (["01/02/2024", "03/04/2024"], [dt.datetime(2024, 2, 1)]),
    "a word for a number": ([0, 1], ["cat"]),
    "a word for a boolean": ([True, False], ["maybe"]),
    "a date in another order": (DAYS, ["05/01/2024"]),
    "a number for words": (["Yes", "No"], [5]),
    "digits lost in a double": (["1234567890123456789"], [1234567890123456789.0]),
}


@pytest.mark.parametrize("case", LOUD)
def test_what_is_ambiguous_or_cannot_match_is_an_error(engine, case):
    fitted, given = LOUD[case]
    model = se.Plan([se.Count("k")]).fit(pa.table({"k": fitted}))
    rows = pa.table({"id": [0], "k": given})
    table = engine.load(rows)
    with pytest.raises(se.DataError, match="^Column 'k' holds"):
        model.transform(rows)
    if has_connection(engine):
        with pytest.raises(se.DataError, match="^Column 'k' holds"):
            model.sql(table, con=engine.dbapi)
    text = model.sql(table, dialect=engine.dialect)
    engine.fetch(model.sql(engine.load(pa.table({"k": fitted})), dialect=engine.dialect))
    with pytest.raises(Exception, match="."):  # drivers share no base class
        engine.fetch(text)


@pytest.mark.engines(*(name for name in ENGINES if name not in ("datafusion", "zetasql", "sqlite")))
def test_a_type_that_fits_no_level_is_refused_by_a_connection(engine):
    model = se.Plan([se.Count("k")]).fit(pa.table({"k": ["cat", "dog"]}))
    for given in ([1], [0.5], DAYS):
        with pytest.raises(se.DataError, match="^Column 'k' holds .* fitted as text.*Cast"):
            model.sql(engine.load(pa.table({"k": given})), con=engine.dbapi)


TIMES = {
    "timestamps": [dt.datetime(2024, 1, 5, hour) for hour in (8, 9, 10, 11)],
    "text": [f"2024-01-05 {hour:02}:00:00" for hour in (8, 9, 10, 11)],
    "zones": [
        f"2024-01-05T{clock}"
        for clock in ("13:00:00+05:00", "09:00:00Z", "08:00:00-02:00", "11:00:00+00:00")
    ],
}


@pytest.mark.parametrize(
    ("fitted_y", "stored_y", "times"),
    [(int, bool, "text"), (bool, int, "zones"), (bool, float, "timestamps")],
)
def test_targets_and_times_in_another_type(engine, fitted_y, stored_y, times):
    def rows(kind, ts):
        return pa.table(
            {"id": range(4), "k": ["a"] * 4, "y": list(map(kind, [1, 0, 1, 1])), "ts": ts}
        )

    plan = se.Plan([se.MEstimate("k", m=0)], target="y", row_id="id", scheme=se.PointInTime("ts"))
    model, table = (
        plan.fit(rows(fitted_y, TIMES["timestamps"])),
        engine.load(rows(stored_y, TIMES[times])),
    )
    ways = [
        {"dialect": engine.dialect},
        *([{"con": engine.dbapi}] if has_connection(engine) else []),
    ]
    for way in ways:
        found = sorted(
            map(tuple, engine.fetch(model.sql(table, training=True, keep=["id"], **way))[1])
        )
        np.testing.assert_allclose([row[1] for row in found[1:]], [1, 1 / 2, 2 / 3])


def test_tags_are_trimmed(engine):
    rows = pa.table({"id": [0, 1, 2], "k": ["rock, pop", " pop   ,jazz ", "hip hop"]})
    model = se.Plan([se.MultiHot("k", separator=",", trim=True)]).fit(rows)
    assert model.feature_names == ["k_hip_hop", "k_jazz", "k_pop", "k_rock"]
    found = engine.fetch(model.sql(engine.load(rows), dialect=engine.dialect, keep=["id"]))[1]
    assert sorted(map(tuple, found)) == [(0, 0, 0, 1, 1), (1, 0, 1, 1, 0), (2, 1, 0, 0, 0)]
