"""Lookups that are too large to inline, and the self-check."""

import functools
import re

import numpy as np
import pandas as pd
import pytest

import sqlenc as se
from sqlenc.sql.dialects import DIALECTS
from tests.support import catalog, data
from tests.support.compare import assert_sql_matches
from tests.support.engines import ENGINES, QUICK_ENGINES


@functools.cache
def large(levels=100_000):
    """A model, and rows with the awkward levels, others from all over, and unseen ones."""
    rng = np.random.default_rng(0)
    users = np.array(
        [*data.AWKWARD, *(f"user {at}" for at in range(levels - len(data.AWKWARD)))], object
    )
    train = pd.DataFrame(
        {"user": users, "item": np.resize(users[:5000], levels), "size": np.arange(levels) % 300}
    )
    train = train.assign(y=rng.normal(size=levels) * 10.0 ** rng.integers(-8, 8, levels))
    model = se.Plan(
        [se.Target("user", smoothing=1), se.Binary("item"), se.Count("size")], target="y"
    ).fit(train)
    rows = pd.concat(
        [
            train.iloc[:60],
            train.sample(1500, random_state=0),
            train.iloc[-1:].assign(user="USER 1", item="user 1 "),
        ]
    )
    return model, rows.drop(columns="y").assign(id=range(len(rows)))


@pytest.mark.engines(*(name for name in ENGINES if name != "zetasql"))
def test_lookup_tables_from_the_load_script(engine, tmp_path):
    model, rows = large()
    names = model.export_lookups(tmp_path / "look ups", dialect=engine.dialect)
    assert len(names) == 3
    assert all(model.fingerprint in name for name in names)
    engine.run_script(tmp_path / "look ups" / "load.sql")
    assert len(model.sql("t", dialect=engine.dialect, training=False, lookups="tables")) < 10_000
    assert_sql_matches(engine, model, rows, training=False, rtol=0, lookups="tables")
    assert engine.query(model.check_sql(dialect=engine.dialect, lookups="tables")).empty


def test_thousands_of_levels_inline(engine):
    model, rows = large(1500)
    assert_sql_matches(engine, model, rows.iloc[:500], training=False, rtol=0)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_sql_fits_its_dialect_or_is_refused(dialect):
    if DIALECTS[dialect].limits.inline_rows < 100_000:
        with pytest.raises(
            se.UnsupportedError, match=r"Target\('user'\).*100,000 rows.*lookups='tables'"
        ):
            large()[0].sql("t", dialect=dialect, training=False)
    most = DIALECTS[dialect].limits.sql_bytes
    long_levels = se.Plan([se.Count("x")]).fit(
        pd.DataFrame({"x": [f"{at}" + "x" * (most // 100) for at in range(101)]})
    )
    with pytest.raises(se.UnsupportedError, match=f"{dialect} takes {most:,}"):
        long_levels.sql("t", dialect=dialect)
    assert len(long_levels.sql("t", dialect=dialect, lookups="tables")) < 2000


CHECKED = [
    se.OneHot("shop", unseen="error"),
    se.Binary("city"),
    se.Target("city", catalog.ROUTE),
    se.Hashing("city", buckets=4),
]
CHECKED += [se.MultiHot("tags", separator=","), se.WOE("size", scheme=catalog.SCHEMES["window"])]


@pytest.mark.engines(*QUICK_ENGINES, "datafusion", "zetasql")  # verify --full runs it on the others
def test_the_self_check_passes_and_can_fail(engine):
    model = catalog.plan(CHECKED).fit(data.table())
    serving, training = (
        model.check_sql(dialect=engine.dialect, training=mode) for mode in (False, True)
    )
    assert engine.query(serving).empty
    assert engine.query(training).empty
    value = model.table("city").set_index("city").city_target["kings cross"]
    changed, count = re.subn(
        rf"('kings cross', (?:CAST\()?){value}", rf"\g<1>{np.nextafter(value, 1)}", serving
    )
    assert count == 1
    found = engine.query(changed)
    assert found[["feature", "expected", "actual"]].drop_duplicates().to_numpy().tolist() == [
        ["city_target", value, np.nextafter(value, 1)]
    ]


@pytest.mark.engines("sqlite", "clickhouse")
def test_the_self_check_of_a_large_model_stands_alone(engine):
    sql = large()[0].check_sql(dialect=engine.dialect)
    assert len(sql) < 100_000
    assert engine.query(sql).empty


@pytest.mark.engines("mysql")
def test_the_self_check_notices_a_loose_collation(engine):
    sql = (
        se.Plan([se.Count("pet")])
        .fit(pd.DataFrame({"pet": ["cat", "dog"]}))
        .check_sql(dialect="mysql")
    )
    assert engine.query(sql).empty
    assert not engine.query(sql.replace(" AS BINARY)", " AS CHAR)")).empty


@pytest.mark.engines("sqlite")
@pytest.mark.parametrize("scheme", catalog.SCHEMES.values(), ids=repr)
def test_the_self_check_covers_every_encoder(engine, scheme):
    task = "binary" if scheme.times else "regression"
    every = scheme in (catalog.SCHEMES["k_fold"], catalog.SCHEMES["decay"])
    encoders = catalog.EVERY if every else [se.Target("city"), se.BinCounts(catalog.ROUTE)]
    model = catalog.plan(
        [e for e in encoders if catalog.suits(e, task, scheme)], task, scheme=scheme
    ).fit(data.table())
    assert engine.query(model.check_sql(dialect="sqlite", training=True)).empty
