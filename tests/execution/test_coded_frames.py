"""A frame is encoded by dictionary codes, and must get what the SQL route gives."""

import datetime as dt
import decimal
import gc
import itertools
import pickle
import uuid
import weakref
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import sqlenc as se
from sqlenc.backends import blocks, inputs, loading, sorting, texts
from sqlenc.backends.dictionaries import Coded
from sqlenc.backends.local import Local
from sqlenc.cli import main
from sqlenc.execution import transform
from tests.compiler.test_differential import random_case
from tests.support import catalog, data
from tests.support.compare import assert_same

TRAIN, CON = data.table(), duckdb.connect()


@contextmanager
def by_codes():
    """As if the rows were many."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(inputs, "MANY_ROWS", 1)
        yield


def assert_routes_agree(plan, train, new):
    """In a connection that is passed, all of the work is done in SQL."""
    model = plan.fit(train, con=CON)
    trained = model.transform(train, training=True, keep=[], con=CON)
    served = model.transform(new, training=False, con=CON)
    for size in (nullcontext, by_codes):
        with size():
            coded, features = plan.fit_transform(train)
            assert coded.fingerprint == model.fingerprint
            found = coded.transform(new, training=False)
        pd.testing.assert_frame_equal(found, served, check_exact=True)
        pd.testing.assert_frame_equal(features, trained, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("seed", range(200, 220))
@pytest.mark.many_cases
def test_random_plans(seed):
    model, train, new = random_case(seed)
    assert_routes_agree(model.plan, train, new)


@pytest.mark.parametrize(
    ("task", "scheme"),
    [
        ("binary", "k_fold"),
        ("regression", "holdout"),
        ("multiclass", "ordered"),
        ("regression", "nested"),
        ("binary", "other_rows"),
    ],
)
@pytest.mark.many_cases
def test_every_encoder(task, scheme):
    scheme = catalog.SCHEMES[scheme]
    encoders = [e for e in catalog.EVERY if catalog.suits(e, task, scheme)]
    plan = catalog.plan(encoders[: 2 * 20], task, scheme=scheme)
    assert_routes_agree(plan, TRAIN, data.new_rows())
    assert_routes_agree(plan.replace(encoders=encoders[2 * 20 :]), TRAIN, data.new_rows())


COLUMNS = {
    "categories": pd.Categorical(["b", None, "a", "b"], ["unused", "b", "a"]),
    "booleans": pd.array([True, None, False, True]),
    "fractions": [0.5, np.nan, -0.0, 0.0],
    "whole floats": [1.0, np.nan, 2.0, 1.0],
    "singles": np.array([0.1, 0.2, 0.1, np.nan], np.float32),
    "large": pd.array([2**62, 2**62 + 1, None, 2**62]),
    "bytes": np.array([3, 255, 3, 0], np.uint8),
    "dates": [dt.date(2024, 1, 5), None, dt.date(1969, 1, 1), dt.date(2024, 1, 5)],
    "decimals": [decimal.Decimal(text) for text in ("1.50", "2.25", "1.50", "0")],
    "numerals": ["10", "9", None, "10"],
    "uuids": [uuid.UUID(int=at % 3) for at in range(4)],
    "nothing": [None] * 4,
}


@pytest.mark.parametrize("name", COLUMNS)
def test_keys_of_every_type(name):
    rows = pd.concat([pd.DataFrame({"k": COLUMNS[name]})] * 5, ignore_index=True)
    rows = rows.assign(id=rows.index, y=rows.index % 3 % 2, other=rows.index % 2)
    encoders = [se.Ordinal("k", unseen="error"), se.Target("k", se.Cross("k", "other"))]
    encoders.append(se.MEstimate("k", max_levels=2, missing="null"))
    assert_routes_agree(se.Plan(encoders, target="y", row_id="id"), rows, rows[::-1])


@pytest.mark.parametrize(
    "wrap", [pa.Table.from_pandas, pl.from_pandas, lambda f: f.to_dict("records")]
)
def test_other_frames_come_back_as_they_came(wrap):
    plan = se.Plan(
        [se.OneHot("shop"), se.Target("city", unseen="null")], target="late", row_id="id"
    )
    rows = wrap(TRAIN[["id", "city", "shop", "late"]])
    expected = plan.fit(TRAIN).transform(TRAIN, training=True, keep=["id"])
    with by_codes():
        _, found = plan.fit_transform(rows, keep=["id"])
    assert type(found) is type(rows)
    assert_same(pd.DataFrame(found) if isinstance(found, list) else found.to_pandas(), expected)


def test_a_bad_value_is_named_and_the_result_can_be_changed():
    rows = pd.DataFrame({"k": [1, 2, 1]}, index=[7, 7, 5])
    with by_codes():
        model, found = se.Plan([se.OneHot("k"), se.Count("k")]).fit_transform(rows)
        with pytest.raises(se.DataError, match="Column 'k' holds 'two'"):
            model.transform(pd.DataFrame({"k": ["1", "two"]}))
    found.iloc[0] = 9
    assert found.values.tolist() == [[9, 9, 9], [0, 1, 1], [1, 0, 2]]
    assert list(found.index) == [7, 7, 5]


@pytest.mark.parametrize("scheme", ["k_fold", "nested", "other_rows", "ordered", "ordered_by"])
def test_a_rows_own_target_leaves_no_trace_in_rounding(scheme):
    plan = catalog.plan([se.MEstimate("shop", m=0)], "regression", scheme=catalog.SCHEMES[scheme])
    row = TRAIN.dropna(subset=["shop", "amount"]).query("share > 0").index[3]
    changed = TRAIN.assign(amount=TRAIN.amount.mask(TRAIN.index == row, TRAIN.amount[row] + 1 / 3))
    with by_codes():
        model = plan.fit(TRAIN)
        before, after = (model.transform(own, training=True, keep=[]) for own in (TRAIN, changed))
    assert before.loc[row].equals(after.loc[row])
    assert not before.equals(after)


@pytest.mark.parametrize("scheme", [se.KFold(column="part"), se.PointInTime("ts")], ids=repr)
def test_hundreds_of_keys(scheme):
    keys = pd.DataFrame(np.random.default_rng(0).integers(0, 4, (len(TRAIN), 250))).add_prefix("k")
    rows = keys.join(TRAIN[["late", "part", "ts"]])
    plan = se.Plan([se.MEstimate(list(keys))], target="late", scheme=scheme)
    _, found = plan.fit_transform(rows)
    _, last = plan.replace(encoders=[se.MEstimate("k249")]).fit_transform(rows)
    assert found.shape == keys.shape
    assert_same(found[last.columns], last)


def test_fit_transform_of_a_file_and_of_a_stream(tmp_path):
    rows = pd.DataFrame({"k": ["a", "a", "b", "a"], "fold": [0, 1, 0, 1], "y": [1, 0, 0, 1]})
    plan = se.Plan([se.MEstimate("k", m=0)], target="y", scheme=se.KFold(column="fold"))
    rows.to_csv(tmp_path / "rows.csv", index=False)
    assert plan.fit_transform(tmp_path / "rows.csv")[1].fetchall() == [(0.5,), (1,), (0.5,), (1,)]
    assert plan.fit_transform(pa.table(rows).to_reader())[1][0].to_pylist() == [0.5, 1, 0.5, 1]
    with pytest.raises(se.DataError, match="only one value of 'fold'"):
        plan.fit_transform(rows.assign(fold=0))


@pytest.mark.parametrize("route", ["sql", "codes", "file"])
def test_compact_types(route, tmp_path):
    rows = pd.DataFrame({"k": [f"v{at}" for at in range(200)], "few": ["a", "b"] * 100})
    rows = rows.assign(y=rows.index % 3 % 2)
    encoders = [se.OneHot("few"), se.Ordinal("k", "few"), se.Target("few"), se.Count("few")]
    encoders += [se.Hashing("k", buckets=2**15, output="index"), se.Hashing("few", buckets=1)]
    encoders += [se.Ordinal("few", mapping={"a": 0, "b": 1}, unseen=40_000, name="far")]
    model = se.Plan(encoders, target="y").fit(rows)
    rows.to_parquet(path := tmp_path / "rows.parquet")
    for training in (False, True):
        options = {"training": training, "keep": []}
        with by_codes() if route == "codes" else pytest.MonkeyPatch.context():
            found = model.transform(path if route == "file" else rows, dtype="compact", **options)
        found = found.df() if route == "file" else found
        names = ["int8", "int8", "int16", "int8", "float32", "int64", "int16", "int8", "int32"]
        assert list(map(str, found.dtypes)) == names
        assert_same(found, model.transform(rows, **options), rtol=1e-7)
    with pytest.raises(se.PlanError, match="dtype.*compact"):
        model.transform(rows, training=False, dtype="float32")


def test_compact_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TRAIN.to_parquet("rows.parquet")
    se.Plan([se.Ordinal("shop"), se.Count("shop", normalize=True)]).fit(TRAIN).save("model")
    command = "transform model rows.parquet --compact --keep id -o out.parquet"
    assert CliRunner().invoke(main, command.split()).exit_code == 0
    assert list(map(str, pd.read_parquet("out.parquet").dtypes)) == ["int64", "int8", "float32"]


def test_rows_that_come_in_pieces_keep_their_places():
    """DuckDB makes a join of a long IN list, and its threads then mix the pieces up."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"k": rng.choice(["a", "b", None], 600), "g": rng.integers(0, 90, 600)})
    rows = rows.assign(y=rng.choice([*"stuvwxyz"], 600), id=rows.index)
    pieces = pa.Table.from_batches(pa.table(rows).to_batches(3))
    plan = se.Plan([se.Count("k"), se.Target("k")], target="y", scheme=se.KFold(by="g"))
    expected = plan.fit_transform(rows, con=CON)[1]
    for _ in range(3):
        model, found = plan.fit_transform(pieces)
        assert_same(found.to_pandas(), expected)
        assert model.transform(pieces, training=False)["k_count"].to_pylist() == [*expected.k_count]


@given(
    st.lists(st.one_of(st.none(), st.text("ab\0é\U0001f600", max_size=11)), min_size=1), st.text()
)
def test_levels_are_sorted_by_their_bytes(texts, start):
    levels = [text and start + text for text in texts]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sorting, "_FEW_TEXTS", 0)
        order = sorting.level_order(pa.array(levels, pa.string()))
    expected = sorted(levels, key=lambda text: (text is None, (text or "").encode()))
    assert [levels[at] for at in order] == expected


@given(st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(-9, 9), min_size=1))
def test_each_integer_has_one_code(numbers):
    coded = Coded.of(pa.array(numbers, pa.int64()))
    assert coded.values.take(coded.codes).to_pylist() == numbers
    assert len(coded.values) == len(set(numbers))


@pytest.mark.parametrize("count", [1, 30, 7000])
def test_few_rows_and_many_find_their_levels_in_a_large_lookup(count):
    rows = pd.DataFrame({"k": [None, *map("é{}".format, range(6000))] * 2})
    rows = rows.assign(n=rows.index % 2)[:-500]
    model = se.Plan([se.Count("k", se.Cross("k", "n"))]).fit(rows)
    new = pd.concat([rows[::-1][::6001], rows[:1], rows.assign(k=rows.k + "0")])[:count]
    for keys, name in ((["k"], "k_count"), (["k", "n"], "k_n_count")):
        sizes = rows.groupby(keys, dropna=False).size().rename("size").reset_index()
        expected = new.merge(sizes, "left", keys)["size"].fillna(0)
        assert model.transform(new)[name].tolist() == expected.tolist()


@pytest.mark.parametrize("ids", ["{}", "r{}"])
@pytest.mark.parametrize("scheme", ["k_fold", "by_group", "ordered", "window"])
@pytest.mark.many_cases
def test_a_file_in_memory_gives_what_a_streamed_one_does(tmp_path, scheme, ids):
    rows = TRAIN.drop(columns="tags").assign(id=TRAIN.id.map(ids.format), city=TRAIN.shop)
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    encoders = [se.Target("city"), se.OneHot("size"), se.Hashing("shop", buckets=2)]
    plan = catalog.plan(encoders, "regression", scheme=catalog.SCHEMES[scheme])
    streamed = plan.fit(path, con=CON)
    expected = streamed.transform(path, training=True, con=CON).df()
    with by_codes():
        model = plan.fit_write(path, tmp_path / "out.parquet")
        found = [duckdb.read_parquet(str(tmp_path / "out.parquet"))]
        found.append(streamed.transform(path, training=True))
    assert model.fingerprint == streamed.fingerprint
    assert model._fitted.id_sample() == streamed._fitted.id_sample()
    for own in found:
        pd.testing.assert_frame_equal(own.df(), expected, rtol=1e-9)


def queries_of(job):
    texts, run = [], Local._run
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Local, "_run", lambda *a, **k: texts.append(a[1]) or run(*a, **k))
        job()
    return texts


def test_a_csv_file_is_parsed_once_and_a_text_id_hashed_once(tmp_path, monkeypatch):
    TRAIN.assign(id="r" + TRAIN.id.astype(str)).to_csv(path := tmp_path / "rows.csv", index=False)
    plan = se.Plan([se.Target("shop"), se.CatBoost("size")], target="late", row_id="id")
    sizes, hashed = [], texts.hashed
    monkeypatch.setattr(texts, "hashed", lambda own: sizes.append(len(own.column)) or hashed(own))
    with by_codes():
        found = queries_of(lambda: plan.fit_write(path, tmp_path / "out.parquet"))
    describing, _ = (text for text in found if "read_csv" in text)
    assert describing.split()[:2] == ["SELECT", "*"]
    assert sizes.count(len(TRAIN)) == 1
    assert not any('MD5(src."id")' in text for text in found)
    monkeypatch.setattr(loading, "MOST_VALUES", 100)  # past which the rows stay in DuckDB
    found = queries_of(lambda: plan.fit_write(path, tmp_path / "streamed.parquet"))
    assert any("TEMPORARY TABLE" in text for text in found)
    written = (pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("out", "streamed"))
    pd.testing.assert_frame_equal(*written)


@pytest.mark.parametrize("is_fitted", [False, True])
@pytest.mark.parametrize("row_id", ["id", None])
def test_a_csv_file_too_large_for_memory_is_parsed_once(is_fitted, row_id, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "MOST_BYTES", 0)
    monkeypatch.setattr(transform, "LARGE_ROWS", 0)
    rows = TRAIN[["id", "shop", "late"]].assign(note=TRAIN.id * 0.5)
    header, first, rest = rows.to_csv(index=False).split("\n", 2)
    (path := tmp_path / "rows.csv").write_text(f"{header}\n{first}\n,,,\n{rest}")
    plan, out = se.Plan([se.Target("shop")], target="late", row_id=row_id), tmp_path / "o.parquet"
    write = partial(plan.fit(path).write, training=True) if is_fitted else plan.fit_write
    found = queries_of(lambda: write(path, out, keep=["note"]))
    describing, storing = (text for text in found if "read_csv" in text)
    assert describing.split()[:2] == ["SELECT", "*"]
    assert storing.startswith("CREATE TEMPORARY TABLE")
    assert_same(pd.read_parquet(out), plan.fit_transform(rows, keep=["note"])[1])


@pytest.mark.parametrize("mark", ".,")
def test_checked_text_is_read_as_it_was_checked(mark, tmp_path):
    """Later scans try a bare cast first, which takes nan for a number and lacks some spellings."""
    lines = [
        "id;k;fold;y",
        "+1;a;0; 2.5",
        "2.0;a;1;nan",
        "\xa03;a;1;\xa04",
        "4;a;2;NA",
        "5;a;2;1e1",
    ]
    (path := tmp_path / "rows.csv").write_text("\n".join(lines).replace(".", mark))
    plan = se.Plan(
        [se.MEstimate("k", m=0)],
        target="y",
        task="regression",
        row_id="id",
        types={"id": "integer"},
        scheme=se.KFold(column="fold"),
    )
    _, found = plan.fit_transform(se.File(path, decimal=mark), con=duckdb.connect())
    assert [value for (value,) in found.fetchall()] == [7, 6.25, 6.25, 3.25, 3.25]


def test_fitting_and_writing_in_one_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text(text := "k,fold,y\na,0,1\na,1,0\nb,0,0\na,1,1\n")
    plan = se.Plan([se.MEstimate("k", m=0)], target="y", scheme=se.KFold(column="fold"))
    Path("plan.yml").write_text(plan.to_yaml())

    def run(options):
        return CliRunner().invoke(main, f"fit rows.csv --plan plan.yml -o model {options}".split())

    assert "is also an input" in run("--features rows.csv").output
    assert "is for the file of --features" in run("--keep k").output
    assert (Path("rows.csv").read_text(), Path("model").exists()) == (text, False)
    assert run("--features out.csv --keep k").exit_code == 0
    assert pd.read_csv("out.csv").values.tolist() == [["a", 0.5], ["a", 1], ["b", 0.5], ["a", 1]]
    assert se.load("model").plan == plan


def test_a_feature_past_32_bits_is_refused():
    rows = pd.DataFrame({"k": "a", "y": [0, 1e25, 3e25]})
    model = se.Plan([se.TargetStats("k", stats="variance")], target="y", task="regression").fit(
        rows
    )
    with pytest.raises(se.DataError, match="'k_variance' is too large for 32 bits"):
        model.transform(rows, training=False, dtype="compact")


@pytest.mark.parametrize(
    "scheme", [se.KFold(), se.PointInTime("t", window=[50, 900], delay=5)], ids=repr
)
@pytest.mark.parametrize("weight", [None, "w"])
def test_sums_of_doubles_have_the_same_bits_by_either_route(scheme, weight):
    rng, count = np.random.default_rng(0), 3000
    rows = pd.DataFrame({name: rng.choice([*"abcdefg", None], count) for name in ("a", "b")})
    rows["y"] = rng.normal(size=count) * 10.0 ** rng.integers(-9, 9, count)
    rows = rows.assign(id=rows.index, t=rng.integers(0, 2000, count), w=rng.random(count))
    encoders = [se.Target("a", se.Cross("a", "b")), se.TargetStats("b", stats=["kurtosis"])]
    plan = se.Plan(encoders, target="y", row_id="id", weight=weight, scheme=scheme)
    coded, queried = plan.fit(rows)._fitted, plan.fit(rows, con=CON)._fitted
    assert dict(coded.stats) == dict(queried.stats)
    assert (coded.ledgers, coded.batches) == (queried.ledgers, queried.batches)


@pytest.mark.parametrize("late", [[0.0, 1.0], [False, True], ["early", "late"]], ids=str)
@pytest.mark.parametrize("kind", ["str", "category"])
def test_a_small_frame_needs_no_query(late, kind):
    rng, count = np.random.default_rng(0), 5000
    keys = {"digits": ["7", "12", "0"], "holes": ["a", "b", None]}
    rows = pd.DataFrame({name: rng.choice(own, count) for name, own in keys.items()}).astype(kind)
    rows = rows.assign(id=[f"r{at}" for at in range(count)], late=rng.choice(late, count))
    encoders = [se.Target("digits"), se.WOE("holes"), se.OneHot("holes")]
    encoders.append(se.Hashing("holes", buckets=4))
    plan = se.Plan(encoders, target="late", positive=late[1], row_id="id")
    assert queries_of(lambda: plan.fit_transform(rows)[0].transform(rows, training=False)) == []


@pytest.mark.parametrize("size", [nullcontext, by_codes])
@pytest.mark.parametrize("kind", ["str", "category"])
def test_several_texts_may_have_one_level(size, kind):
    fitted = pd.DataFrame({"digits": ["7", "7", "12"], "holes": ["a", None, None]})
    new = pd.DataFrame({"digits": ["7.0", "12", "7", "70"], "holes": ["NA", "a", None, "b"]})
    model = se.Plan([se.Count(["digits", "holes"])]).fit(fitted)
    with size():
        found = model.transform(new.astype(kind), training=False, keep=[])
    assert found.to_numpy().tolist() == [[2, 2], [1, 1], [2, 2], [0, 0]]


@pytest.mark.parametrize("size", [nullcontext, by_codes])
def test_features_share_no_memory(size):
    rows = pd.DataFrame({"k": [*"abab"], "x": [1.0, 2.0, 3.0, 4.0], "y": [0, 1, 1, 0]})
    encoders = [se.Numeric("x", name="one"), se.Numeric("x", name="two"), se.OneHot("k")]
    plan = se.Plan([*encoders, se.Target("k"), se.Target("k", name="again")], target="y")
    with size():
        features = plan.fit_transform(rows)[1]
    columns = [
        np.asarray(own) for frame in (rows[["x", "y"]], features) for _, own in frame.items()
    ]
    assert not any(np.shares_memory(*pair) for pair in itertools.combinations(columns, 2))


def test_a_fault_that_is_found_while_keys_are_hashed():
    rows = pd.DataFrame({name: np.arange(60_000).astype(str) for name in "abcd"}).radd("k")
    plan = se.Plan([se.Target([*"abcd"])], target="y", weight="w")
    with pytest.raises(se.DataError, match="'w' holds '-1'"):
        plan.fit(rows.assign(y=rows.index % 2, w=-1))


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)], ids=["rising", "falling"])
@pytest.mark.parametrize("unit", [1, 0.25])
def test_the_longest_gap_in_time_is_found_by_either_route(order, unit):
    rows = pd.DataFrame({"t": np.r_[0:300, 340:700, 790:1000] * unit, "k": "a", "x": 1.0})[order]
    sums = [se.Aggregate("k", of=name, stats=["sum"]) for name in ("x", "t")]
    plan = se.Plan(sums, scheme=se.PointInTime("t", window=[10, 500]))
    coded, queried = plan.fit(rows)._fitted, plan.fit(rows, con=CON)._fitted
    assert coded.clocks["t"].longest_gap == (790 - 699) * unit
    assert (coded.clocks, coded.ledgers) == (queried.clocks, queried.ledgers)


def test_many_rows_of_polars_text():
    """Those stay views, of which the short ones hold their text and the long ones point to it."""
    rng, count = np.random.default_rng(0), 120_000
    numbers = {name: rng.integers(0, most, count) for name, most in (("few", 9), ("many", 10**5))}
    texts = {
        name: [f"é{n}" * (n % 5) if n % 7 else None for n in own] for name, own in numbers.items()
    }
    rows = pd.DataFrame(texts).assign(
        y=rng.choice(["no", "yes"], count), zip=numbers["few"].astype(str)
    )
    rows = rows.assign(id="row " + rows.index.astype(str), x=(numbers["many"] / 4).astype(str))
    encoders = [se.Target("few", "many", "zip", se.Cross("few", "zip")), se.Numeric("x")]
    encoders += [se.Hashing("many", buckets=2), se.OneHot(se.Clean("few"))]
    plan = se.Plan(encoders, target="y", positive="yes", row_id="id")
    views = pl.concat([pl.from_pandas(rows[:50_001]), pl.from_pandas(rows[50_001:])], rechunk=False)
    (expected, trained), (model, found) = plan.fit_transform(rows), plan.fit_transform(views)
    assert (model.fingerprint, model._fitted.id_sample()) == (
        expected.fingerprint,
        expected._fitted.id_sample(),
    )
    assert_same(found.to_pandas(), trained)
    served = model.transform(views[3:], training=False, keep=[]).to_pandas()
    assert_same(served, expected.transform(rows[3:].reset_index(), training=False, keep=[]))


@pytest.mark.parametrize("scheme", ["k_fold", "ordered", "window"])
def test_a_model_that_is_dropped_frees_its_memory_at_once(scheme):
    plan = catalog.plan(
        [se.Target("shop"), se.OneHot("size")], "binary", scheme=catalog.SCHEMES[scheme]
    )
    gc.disable()
    try:
        fitted = weakref.ref(plan.fit_transform(TRAIN)[0]._fitted)
        assert fitted() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("size", [nullcontext, by_codes])
@pytest.mark.parametrize("kind", [pl.String, pl.Binary])
def test_a_dictionary_of_views(size, kind):
    """That is what Arrow's stream makes of a Polars categorical."""
    rows = pl.DataFrame(
        {"k": pl.Series(["b", None, "a", "b"], dtype=pl.Categorical), "id": range(4)}
    )
    table = pa.table(rows)
    assert table["k"].type.value_type == pa.string_view()
    if kind == pl.Binary:
        table = table.set_column(
            0, "k", table["k"].cast(pa.dictionary(pa.int32(), pa.binary_view()))
        )
    with size():
        model, found = se.Plan([se.Count("k")], row_id="id").fit_transform(table)
        assert found[0].to_pylist() == model.transform(table)["k_count"].to_pylist() == [2, 1, 1, 2]


@pytest.mark.parametrize("wrap", [lambda rows: rows, pl.from_pandas])
def test_a_small_frame_is_sampled_as_it_was_when_fitted(wrap):
    rows = data.table(500)[["id", "city", "size", "amount"]].astype({"size": float})
    rows = rows.assign(ts=rows.id % 50, shop=rows.city.astype("category"))
    encoder, scheme = se.Target(["city", "size", "shop"]), se.PointInTime("ts")
    plan = se.Plan([encoder], target="amount", row_id="id", scheme=scheme)
    expected, model = plan.fit(rows, con=CON)._fitted.id_sample(), plan.fit(wrap(rows))
    for name in ("id", "size", "amount", "ts"):
        rows.loc[:, name] = 7
    assert pickle.loads(pickle.dumps(model))._fitted.id_sample() == expected


@pytest.mark.parametrize(
    "scheme", ["k_fold", "nested", "other_rows", "ordered", "ordered_by", "holdout", "window"]
)
def test_rows_get_their_sums_a_block_at_a_time(scheme, monkeypatch):
    """Keys of few levels and of many share a formula, and two small weights an array."""
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 50)
    train = TRAIN.assign(pair=TRAIN.id // 2, other=TRAIN.id % 70, times=TRAIN.id % 4)
    encoders = [
        se.Target("pair", "shop", "other", se.Cross("shop", "size"), smoothing=2),
        se.Target("city", parent="shop", noise=0.5),
        se.CatBoost("pair", "size", name="boosted"),
    ]
    options = {"weight": "times", "weight_kind": "frequency", "scheme": catalog.SCHEMES[scheme]}
    assert_routes_agree(se.Plan(encoders, target="late", row_id="id", **options), train, train[:9])


def test_the_small_counts_of_a_cross_take_little_room():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(0, 40, (3000, 2)), columns=["a", "b"]).map("x{}".format)
    plan = se.Plan([se.Target(se.Cross("a", "b"))], target="y")
    fitted = plan.fit(rows := rows.assign(y=rng.integers(0, 2, len(rows))))._fitted
    (grouping,) = fitted.layout.groups[0].groupings
    expected = rows.groupby(["a", "b"]).y.agg(["size", "size", "sum"]).reset_index()
    assert fitted.stats[grouping].to_pandas().values.tolist() == expected.values.tolist()
    assert fitted.sums[grouping].nbytes < 6 * len(expected)


@pytest.mark.parametrize("scheme", ["nested", "other_rows", "ordered_by"])
def test_other_schemes_need_no_query_either(scheme):
    plan = se.Plan([se.Target("shop")], target="late", row_id="id", scheme=catalog.SCHEMES[scheme])
    rows = TRAIN.assign(ts=TRAIN.id // 7)
    assert queries_of(lambda: plan.fit_transform(rows)) == []


def test_a_bad_value_stops_the_fit_and_not_the_saving():
    rows = pd.DataFrame({"id": [1, 2], "day": ["2024-01-05", "soon"]})
    with pytest.raises(se.DataError, match="'day' holds 'soon'"):
        se.Plan([se.Hashing("day", buckets=2)], row_id="id", types={"day": "date"}).fit(rows)
