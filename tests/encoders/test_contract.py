"""What holds for every encoder in the registry."""

import functools
import pickle
import re

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sqlenc as se
from sqlenc.encoders import ENCODERS, Encoder
from tests.support import catalog, data
from tests.support.compare import assert_same

TRAIN = data.table()
NEW = data.new_rows()
every_encoder = pytest.mark.parametrize("encoder", catalog.EVERY, ids=repr)


@functools.cache
def fitted(encoder):
    return catalog.plan([encoder], catalog.first_task(encoder)).fit(TRAIN)


def features(model, rows, training=False):
    return model.transform(rows, training=training, keep=[])


def test_the_registry_holds_every_public_encoder():
    public = {getattr(se, name) for name in se.__all__}
    assert set(ENCODERS) == {
        cls for cls in public if isinstance(cls, type) and issubclass(cls, Encoder)
    }


@every_encoder
def test_names_are_legal_and_unique(encoder):
    names = fitted(encoder).feature_names
    assert len({*names, *TRAIN.columns}) == len(names) + TRAIN.shape[1]
    assert all(
        re.fullmatch(r"\w+", name) and name == name.lower() and len(name.encode()) <= 63
        for name in names
    )


@every_encoder
def test_a_row_gets_the_same_features_alone_as_in_a_batch(encoder):
    model = fitted(encoder)
    batch = features(model, NEW)
    assert list(batch.columns) == model.feature_names
    assert_same(features(model, NEW.iloc[[7]]), batch.iloc[[7]], rtol=0)
    none = features(model, pa.Table.from_pandas(NEW).slice(0, 0))
    assert none.num_rows == 0
    assert none.schema.types == features(model, pa.Table.from_pandas(NEW)).schema.types


@every_encoder
@pytest.mark.many_cases
def test_saving_pickling_and_yaml_keep_everything(encoder, tmp_path):
    model = fitted(encoder)
    model.save(tmp_path)
    refitted = se.Plan.from_yaml(model.plan.to_yaml()).fit(TRAIN)
    for twin in (se.load(tmp_path), pickle.loads(pickle.dumps(model)), refitted):
        assert twin.plan == model.plan
        assert str(twin.summary()) == str(model.summary())
        for training in (False, True):
            assert twin.sql("t", dialect="postgres", training=training) == model.sql(
                "t", dialect="postgres", training=training
            )


@every_encoder
@pytest.mark.parametrize(
    "levels", [["one"] * 12, [None] * 12, list("abcdefghijkl")], ids=["one", "null", "unique"]
)
@pytest.mark.many_cases
def test_degenerate_columns(encoder, levels):
    if encoder.options().get("mapping"):
        levels = [level and "north" for level in levels]
    rows = TRAIN.iloc[:12].assign(city=levels, shop=levels, tags=levels)
    model = catalog.plan([encoder], catalog.first_task(encoder)).fit(rows)
    for batch, training in ((rows, True), (rows, False), (NEW, False)):
        result = model.transform(batch, training=training)
        assert list(result.columns) == [*batch.columns, *model.feature_names]
        assert not np.isinf(result[model.feature_names].to_numpy(float)).any()


@pytest.mark.parametrize("task", data.TASKS)
def test_every_kind_of_input_gives_the_same_model_and_features(task, tmp_path):
    encoders = [e for e in catalog.PLAIN if catalog.suits(e, task)]
    plan = catalog.plan(encoders if task == "binary" else encoders[-6:], task)
    model = plan.fit(TRAIN)
    expected = features(model, TRAIN, training=True)
    arrow = pa.Table.from_pandas(TRAIN)
    con = duckdb.connect()
    con.from_arrow(arrow).to_table("train")
    files = [tmp_path / name for name in ("t.parquet", "t.csv", "t.tsv.gz", "t.jsonl")]
    for path, options in zip(files, ["", "", "(DELIMITER '\t')", "(FORMAT json)"], strict=True):
        con.execute(f"COPY train TO '{path}' {options}")
    inputs = [(rows, None) for rows in (arrow, pl.from_arrow(arrow), con.table("train"), *files)]
    for rows, connection in [*inputs, ("train", con), ("SELECT * FROM train", con), (TRAIN, con)]:
        twin = plan.fit(rows, con=connection)
        assert twin.feature_names == model.feature_names
        result = twin.transform(rows, training=True, keep=[], con=connection)
        is_frame = isinstance(rows, pa.Table | pl.DataFrame | pd.DataFrame)
        assert isinstance(result, type(rows) if is_frame else duckdb.DuckDBPyRelation)
        assert_same(pa.table(result).to_pandas(), expected, rtol=0)
    assert con.sql("SHOW ALL TABLES").select("name").fetchall() == [("train",)]


def test_threads_and_row_order_change_nothing():
    rng = np.random.default_rng(0)
    size = 300_000  # several of DuckDB's batches
    rows = pd.DataFrame(
        {"id": range(size), "k": rng.integers(0, 50, size), "ts": rng.integers(0, 5000, size)}
    )
    rows = rows.assign(y=rng.lognormal(0, 3, size), w=rng.random(size))
    decay = se.PointInTime("ts", window=900, half_life=70)
    encoders = [se.Target("k"), se.TargetStats("k"), se.Target("k", scheme=decay)]
    plan = se.Plan(encoders, target="y", weight="w", row_id="id")
    results = []
    for threads, ordered in ((1, rows), (4, rows), (3, rows.sample(frac=1, random_state=0))):
        con = duckdb.connect(config={"threads": threads})
        model = plan.fit(ordered, con=con)
        training = model.transform(ordered, training=True, keep=[], con=con).sort_index()
        results.append((model.sql("t", dialect="duckdb", training=False), training))
    for sql, training in results[1:]:
        assert sql == results[0][0]
        assert_same(training, results[0][1], rtol=0)


@every_encoder
@pytest.mark.many_cases
def test_sparse_and_long_forms_equal_the_wide_one(encoder):
    model = fitted(encoder)
    wide = features(model, NEW).to_numpy(float)
    np.testing.assert_array_equal(
        model.transform(NEW, training=False, form="sparse").toarray(), wide
    )
    long = model.transform(NEW, training=False, form="long")
    assert len(long) == np.count_nonzero(wide)
    places = pd.Index(NEW.id).get_indexer(long.id)
    np.testing.assert_array_equal(long.value, wide[places, long.feature])
