"""Levels are exact, NULL and unseen are defined, and names are safe."""

import datetime as dt
import decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sqlenc as se
from tests.support import catalog, data


def frame(values, dtype=None):
    return pd.DataFrame({"x": pd.Series(values, dtype=dtype)})


def codes(fitted, given, **options):
    model = se.Plan([se.Ordinal("x")], **options).fit(fitted)
    return pa.table(model.transform(given, keep=[]))["x_ordinal"].to_pylist()


def names(*levels, column="x"):
    return (
        se.Plan([se.OneHot(column)])
        .fit(pd.DataFrame({column: pd.Series(levels, dtype=object)}))
        .feature_names
    )


def test_a_batch_in_which_no_level_is_known():
    train = pd.DataFrame({"city": ["cat", "dog"] * 4, "late": [1, 0, 1, 0, 0, 0, 1, 0]}).assign(
        tags=lambda t: t.city
    )
    unseen = {se.Ordinal: -1, se.ProbabilityRatio: 1, se.Quantile: 0}
    unseen |= {se.BinCounts: [0, 0, 3 / 8, 0], se.TargetStats: [0, 15 / 56]}
    unseen |= dict.fromkeys(
        [
            se.Target,
            se.MEstimate,
            se.SigmoidTarget,
            se.BetaTarget,
            se.JamesStein,
            se.LeaveOneOut,
            se.CatBoost,
        ],
        3 / 8,
    )
    for encoder in (own for own in catalog.PLAIN if not isinstance(own, se.Numeric | se.Aggregate)):
        model = se.Plan([encoder], target="late").fit(train)
        found = model.transform(
            pd.DataFrame({"city": ["emu", None], "tags": ["emu", None]}), training=False, keep=[]
        )
        assert list(found.columns) == model.feature_names
        if isinstance(encoder, se.Fixed):
            assert found.to_numpy().tolist() == [[0, 0], [1e-9, 3]]
        elif isinstance(encoder, se.Hashing | se.TargetGroups):
            assert list(found.sum(axis=1)) == [1, isinstance(encoder, se.TargetGroups)]
        else:
            np.testing.assert_allclose(
                found, np.broadcast_to(unseen.get(type(encoder), 0), found.shape), atol=1e-15
            )


@pytest.mark.parametrize(
    "encoder", [se.OneHot, se.Binary, se.Count, se.Target], ids=lambda cls: cls.__name__
)
def test_unseen_as_null_or_as_an_error(encoder, tmp_path):
    train, given = pd.DataFrame({"x": ["cat", "dog"], "y": [0, 1]}), frame(["cat", "emu", None])
    found = (
        se.Plan([encoder("x", unseen="null")], target="y")
        .fit(train)
        .transform(given, training=False, keep=[])
    )
    assert (
        found.isna().all(axis=1).tolist()
        == found.isna().any(axis=1).tolist()
        == [False, True, True]
    )
    strict = se.Plan([encoder("x", unseen="error")], target="y").fit(train)
    given[:2].to_parquet(tmp_path / "given.parquet")
    for rows in (given[:2], tmp_path / "given.parquet"):
        with pytest.raises(se.DataError, match=r"^A level was not fitted: 'x' is \(emu\).*unseen="):
            strict.transform(rows, training=False)
    assert len(strict.transform(train, training=True)) == 2


def test_unseen_error_under_a_parent():
    train = pd.DataFrame({"x": ["a", "b"], "p": ["P", "Q"], "y": [0, 1]})
    model = se.Plan([se.Target("x", parent="p", smoothing=0, unseen="error")], target="y").fit(
        train
    )
    assert list(model.transform(train, training=False).x_target) == [0, 1]
    with pytest.raises(se.DataError, match=r"\(P, z\)"):
        model.transform(train.assign(x=["z", "b"]), training=False)


def test_null_is_a_level_once_it_is_seen():
    train = pd.DataFrame({"x": ["red"] * 5 + [None] * 3, "y": [1, 1, 0, 0, 0, 1, 0, 0]})
    model = se.Plan([se.Target("x", smoothing=0)], target="y").fit(train)
    assert list(model.transform(frame([None, "red", "new"]), training=False).x_target) == [
        1 / 3,
        2 / 5,
        3 / 8,
    ]


@pytest.mark.parametrize(
    "dtype", [object, "string[pyarrow]", "string", "category", "string[python]"]
)
def test_every_missing_value_is_one_level(dtype):
    rows = frame(["a", None, np.nan, pd.NA, pd.NaT, "b"], object).astype(dtype)
    assert codes(rows, rows) == [0, 2, 2, 2, 2, 1]


def test_nan_is_null_in_every_kind_of_input():
    rows = pa.table({"x": [1.0, float("nan"), None]})
    for given_rows in (
        rows,
        pl.from_arrow(rows),
        duckdb.from_arrow(rows),
        frame([1, None, None], "Int8"),
    ):
        assert codes(rows, given_rows) == [0, 1, 1]


def test_text_compares_byte_for_byte():
    rows = frame(["a", "A", "a ", "", "null", None, "007", "7", "é", "e\u0301", "a\0"], object)
    assert sorted(codes(rows, rows)) == list(range(11))
    con = duckdb.connect()
    con.execute("CREATE TABLE t (x TEXT COLLATE NOCASE); INSERT INTO t VALUES ('a'), ('A')")
    assert codes(con.table("t"), con.table("t")) == [1, 0]
    con.execute("SET default_collation = 'nocase'")
    assert len(se.Plan([se.OneHot("x")]).fit(frame(["a", "A"]), con=con).feature_names) == 2


ONES = [
    frame([1, 2]),
    frame([1.0, 2.0]),
    frame(["1", "2"]),
    frame([1, "2"], object),
    frame([1, 2], "category"),
]
ONES += [
    frame([1, 2], "uint8"),
    frame([1, 2], "float16"),
    frame([decimal.Decimal("1.00"), decimal.Decimal(2)]),
]


@pytest.mark.parametrize("fitted", ONES, ids=lambda rows: repr(list(rows.x)) + str(rows.x.dtype))
def test_one_is_found_however_it_is_typed(fitted):
    model = se.Plan([se.Ordinal("x"), se.Hashing("x", buckets=1000, output="index")]).fit(fitted)
    for given_rows in ONES:
        assert model.transform(given_rows, keep=[]).to_numpy().tolist() == [
            [0, 0xC4CA4238 % 1000],
            [1, 0xC81E728D % 1000],
        ]
    assert model.transform(frame([None]), keep=[]).to_numpy().tolist() == [[-1, -1]]


def test_booleans_and_dates_have_one_text_form():
    for fitted, given_rows in [
        (frame([False, True]), frame(["FALSE", "yes"])),
        (frame([False, True]), frame([0, 1])),
        (frame(["false", "true"]), frame([False, True])),
        (frame([dt.date(2024, 1, 5), dt.date(2024, 5, 1)]), frame(["2024-01-05", "2024-05-01"])),
        (frame(["2024-01-05", "2024-05-01"]), frame(pd.to_datetime(["2024-01-05", "2024-05-01"]))),
        (
            frame(pd.to_datetime(["2024-01-05", "2024-05-01"])),
            frame([dt.date(2024, 1, 5), dt.date(2024, 5, 1)]),
        ),
        (frame([0.5, 1.25]), frame(["0.50", "1.25"])),
        (frame([2**64 - 2, 2**64 - 1], "uint64"), frame([str(2**64 - 2), str(2**64 - 1)])),
    ]:
        assert codes(fitted, given_rows) == [0, 1]


@pytest.mark.parametrize(
    ("fitted", "given_rows", "message"),
    [
        ([1, 2], ["cat"], "'x' holds 'cat', which is not a number"),
        ([1, 2], ["0x1"], "'x' holds '0x1', which is not a number"),
        (["cat", "dog"], [1], "'x' holds '1', of type BIGINT.*fitted as text.*Cast"),
        (["007", "7"], [7], "'x' holds '7'.*could be any of '007', '7'.*as text"),
        (["True", "true"], [True], "'x' holds 'true'.*could be any of 'True', 'true'"),
        ([True, False], ["maybe"], "'x' holds 'maybe', which is not true or false"),
        ([dt.date(2024, 1, 5)], ["05/01/2024"], "'x' holds '05/01/2024'.*date_format="),
        ([dt.date(2024, 1, 5)], [20240105], "'x' holds '20240105'.*fitted as a date"),
        (["a"], [["a"]], "'x' holds.*VARCHAR\\[\\]"),
    ],
)
def test_a_type_that_cannot_match_is_an_error(fitted, given_rows, message):
    with pytest.raises(se.DataError, match=message):
        codes(frame(fitted), frame(given_rows))
    assert codes(frame(fitted), frame([np.nan])) == [-1]


def test_fractions_are_refused_only_by_hashes():
    for encoder in (
        se.Hashing("x"),
        se.Count(se.Bucket("x", 4)),
        se.Count("x", sketch=se.CountMin()),
    ):
        with pytest.raises(se.DataError, match="'x' holds fractions such as 1.5.*round it"):
            se.Plan([encoder]).fit(frame([1.5, 2]))
        with pytest.raises(se.DataError, match="'x' holds '1.5'.*Round"):
            se.Plan([encoder]).fit(frame([1, 2])).transform(frame([1.5]))
    with pytest.raises(se.DataError, match="'x' has the type TIMESTAMP.*Turn it into"):
        codes(frame(pd.to_datetime(["2024-01-05 10:30"])), None)


def test_names_are_readable():
    assert names("kings cross", "9am", "東京", "", "!!!", "हिन्दी", "Straße", -1) == [
        "x_empty",
        "x_exclamation_mark",
        "x_minus_1",
        "x_9am",
        "x_strasse",
        "x_kings_cross",
        "x_हिन्दी",
        "x_東京",
    ]
    assert names(None, "None") == ["x_none", "x_null"]
    assert names("a", column="Device Type") == ["device_type_a"]


def test_a_clash_gets_a_suffix_derived_from_the_level():
    upper, lower, text, null = names("us", "US", None, "null")
    assert {upper, lower, text, null} >= {"x_us", "x_null"}
    assert names("US", "us", "Us")[0] == upper != "x_us"
    beside = se.Plan([se.OneHot("x"), se.Binary("x")]).fit(
        pd.DataFrame({"x": ["a"], "X_A": 0, "x_bin_0": 0})
    )
    assert not {"x_a", "x_bin_0"} & set(beside.feature_names)


@given(
    st.lists(
        st.one_of(st.none(), st.text(max_size=80), st.sampled_from(data.AWKWARD)),
        min_size=1,
        max_size=8,
    ),
    st.text(min_size=1, max_size=70),
)
def test_any_levels_get_legal_names_and_come_back(levels, column):
    column = column.replace("\0", "0")
    rows = pa.table({column: pa.array(levels, pa.string())})
    model = se.Plan([se.OneHot(column), se.Binary(column), se.Dummy(column)]).fit(rows)
    found = model.feature_names
    assert len({name.casefold() for name in [*found, column]}) == len(found) + 1
    assert all(
        len(name.encode()) <= 63 and name == name.lower() and name.isprintable() and " " not in name
        for name in found
    )
    assert model.inverse_transform(model.transform(rows))[column].to_pylist() == levels


def test_frames_keep_their_order_index_and_columns():
    rows = pd.DataFrame(
        {"x": ["b", None, "a", None], 7: [{}, 1, 2.5, "?"], "X": 1}, index=[101, 105, 42, 42]
    )
    found = se.Plan([se.Ordinal("x")]).fit(rows).transform(rows)
    pd.testing.assert_frame_equal(found.iloc[:, :3], rows, check_column_type=False)
    assert list(found.x_ordinal) == [1, 2, 0, 2]


def test_a_large_input_keeps_its_order(tmp_path):
    rows = pd.DataFrame({"x": np.random.default_rng(0).integers(0, 50_000, 400_000) * 7})
    rows.to_parquet(tmp_path / "rows.parquet", row_group_size=50_000)
    expected = rows.groupby("x").x.transform("size").tolist()
    model = se.Plan([se.Count("x")]).fit(rows)
    assert model.transform(rows).x_count.tolist() == expected
    assert model.transform(tmp_path / "rows.parquet").df().x_count.tolist() == expected


def test_keep():
    rows = pd.DataFrame({"a": [1], "x": ["v"], "b": [2]})
    model = se.Plan([se.Count("x")]).fit(rows)
    for given_rows in (rows, duckdb.from_df(rows)):
        assert list(model.transform(given_rows, keep=["b", "a"]).columns) == ["b", "a", "x_count"]
        with pytest.raises(se.DataError, match="no column 'bb'. Did you mean 'b'"):
            model.transform(given_rows, keep=["bb"])
    with pytest.raises(se.PlanError, match="'x_count'.*keep="):
        model.transform(model.transform(rows))


def test_many_levels():
    rows = frame([f"level {at}" for at in range(50_000)])
    bits = se.Plan([se.Binary("x", order="first_seen")]).fit(rows).transform(rows, keep=[])
    assert (bits.to_numpy() @ 2 ** np.arange(16)[::-1] == np.arange(1, 50_001)).all()
    model = se.Plan([se.OneHot("x", order="first_seen")]).fit(rows)
    for call in (lambda: model.transform(rows), lambda: model.sql("t", dialect="postgres")):
        with pytest.raises(
            se.UnsupportedError,
            match=r"50,000 of them from OneHot\('x'\).*max_levels=.*form='long'",
        ):
            call()
    matrix = model.transform(rows, form="sparse")
    assert (matrix.shape, matrix.nnz, matrix.diagonal().sum()) == ((50_000, 50_000), 50_000, 50_000)


def test_a_million_buckets(tmp_path):
    se.Plan([se.Hashing("x", buckets=2**20)]).fit(frame(["a"])).save(tmp_path)
    model = se.load(tmp_path)
    matrix = model.transform(frame(["a", None, "é"]), form="sparse")
    assert (matrix.shape, list(matrix.indices)) == (
        (3, 2**20),
        [214005177 % 2**20, 1725812119 % 2**20],
    )
    assert model.feature_names[-1] == "x_hash_1048575"
    assert (tmp_path / "model.json").stat().st_size < 5000


INVERTIBLE = [e for e in catalog.PLAIN if "order" in e.options() and not isinstance(e, se.MultiHot)]


@pytest.mark.parametrize("encoder", INVERTIBLE, ids=repr)
def test_inverse_transform(encoder):
    rows = data.table().set_index("id")
    model = se.Plan([encoder]).fit(rows)
    features = model.transform(rows, keep=[])
    for given_features in (features, features.astype("float32")):
        back = model.inverse_transform(given_features).city.fillna("-")
        assert back.to_dict() == rows.city.fillna("-").to_dict()
    with pytest.raises(se.DataError, match="no level's code"):
        model.inverse_transform(features + 1000)


def test_inverse_transform_of_other_keys():
    rows = pd.DataFrame(
        {
            "a": [True, False, True],
            "d": dt.date(2024, 1, 5),
            "x": list("ppq"),
            "t": ["b,a", "a", ""],
        }
    )
    encoders = [
        se.Binary(se.Cross("a", "d")),
        se.OneHot("x", min_count=2),
        se.MultiHot("t", separator=","),
        se.Count("x"),
    ]
    model = se.Plan(encoders).fit(rows)
    back = model.inverse_transform(model.transform(pa.Table.from_pandas(rows), keep=[]))
    assert back.to_pydict() == {
        "a": list(rows.a),
        "d": list(rows.d),
        "x": ["p", "p", None],
        "t": ["a,b", "a", ""],
    }
    with pytest.raises(se.UnsupportedError, match="can be inverted"):
        se.Plan([se.Hashing("x"), se.Ordinal("x", mapping={"p": 1, "q": 1})]).fit(
            rows
        ).inverse_transform(rows)


def test_a_few_rows_find_their_levels_in_a_large_model():
    texts = [*data.AWKWARD, "\uffff", *(f"user {at}" for at in range(6000))]
    rows = pd.DataFrame({"x": texts, "n": np.arange(len(texts)) - 50})
    rows = pd.concat([rows, rows.iloc[::7].assign(n=3)])
    model = se.Plan([se.Count("x", "n", se.Cross("x", "n")), se.Ordinal("x")]).fit(rows)
    given = pd.concat(
        [rows.iloc[:50], rows.iloc[-9:], pd.DataFrame({"x": ["zzz", "😁😁"], "n": [-99, 10**9]})]
    )
    in_pairs = pd.concat(
        [model.transform(given.iloc[at : at + 2]) for at in range(0, len(given), 2)]
    )
    pd.testing.assert_frame_equal(in_pairs, model.transform(given))
    assert list(in_pairs.x_count[:8]) == [2, 1, 1, 1, 1, 1, 1, 2]


def test_a_large_wide_result_keeps_its_order():
    rows = pd.DataFrame({"x": np.random.default_rng(0).integers(0, 20, 300_000)})
    model = se.Plan([se.OneHot("x"), se.Helmert("x"), se.Hashing("x", buckets=8)]).fit(rows)
    expected = model.transform(pd.DataFrame({"x": range(20)})).to_numpy()[rows.x]
    unordered = duckdb.connect(config={"preserve_insertion_order": False})
    for con in (None, unordered):
        np.testing.assert_array_equal(model.transform(rows, con=con), expected)
