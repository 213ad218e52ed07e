"""However levels are spelled, a reading finds the one that Python says it is a reading of."""

import datetime as dt

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sqlenc as se

ENGINES = ("duckdb", "sqlite", "postgres")
VALUES = st.sampled_from([0, 7, -7, 70, 1234, 0.5, -0.5, 2.5, 0.125, 100.25])
FORMATS = st.sampled_from(["{:g}", "{:.3f}", "{:08.3f}", "{:05g}", "{:+g}", "{:.4e}", " {:g}"])
DAYS = [dt.date(2024, 1, 5), dt.date(2024, 12, 13), dt.date(1999, 3, 31)]


def by_each_route(model, engine, rows):
    table = engine.load(rows)
    yield lambda: model.transform(rows)["k_count"].to_pylist()
    for way in ({"dialect": engine.dialect}, {"con": engine.con}):
        yield lambda way=way: [row[-1] for row in sorted(engine.fetch(model.sql(table, **way))[1])]


@pytest.mark.engines(*ENGINES)
@settings(max_examples=40)
@given(
    usual=FORMATS,
    values=st.lists(VALUES, min_size=1, max_size=6),
    odd=st.lists(st.tuples(FORMATS, VALUES), max_size=2),
    value=VALUES,
)
def test_numbers(engine, usual, values, odd, value):
    texts = [*map(usual.format, values), *(form.format(own) for form, own in odd)]
    model = se.Plan([se.Count("k")]).fit(pa.table({"k": texts}))
    meant = [text for text in texts if float(text) == value]
    for run in by_each_route(model, engine, pa.table({"k": [value]})):
        if len(set(meant)) > 1:
            with pytest.raises(Exception, match="could be any of"):
                run()
        else:
            assert run() == [len(meant)]


@pytest.mark.engines(*ENGINES)
@pytest.mark.parametrize(
    "form", ["%d/%m/%Y", "%m-%d-%y", "%Y/%m/%d", "%-d.%-m.%Y", "%m/%d/%Y %H:%M"]
)
def test_dates(engine, form):
    model = se.Plan([se.Count("k")]).fit(
        pa.table({"k": [f"{day:{form}}" for day in DAYS + DAYS[:1]]})
    )
    rows = pa.table({"id": range(4), "k": [*DAYS, dt.date(2024, 5, 1)]})
    for run in by_each_route(model, engine, rows):
        assert run() == [2, 1, 1, 0]
