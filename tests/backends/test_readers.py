"""Readers change nothing, and a model remembers how its file was read."""

import datetime as dt
import hashlib
import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sqlenc as se
from tests.support.dbt import empty_project

COUNT = se.Plan([se.Count("k")])


@pytest.fixture
def file(tmp_path):
    def write(name, text=None, **columns):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text) if text is not None else pq.write_table(pa.table(columns), path)
        return path

    return write


def levels(model, key="k"):
    table = model.table(key)
    return {
        None if pd.isna(level) else level: n
        for level, n in zip(table[key], table.rows, strict=True)
    }


def test_a_model_remembers_its_markers_decimal_mark_and_date_format(file):
    path = file("a.csv", "k;price;day\n?;0,5;02/01/2024\na;2;01/02/2024\na;2;01/02/2024\n")
    plan = se.Plan([se.Count("k", "price", "day")], types={"price": "number", "day": "date"})
    model = plan.fit(se.File(path, null="?", decimal=",", date_format="%d/%m/%Y"))
    model = pickle.loads(pickle.dumps(model))
    expected = [(1, 1, 1), (2, 2, 2), (2, 2, 2)]
    assert model.transform(path, keep=[]).fetchall() == expected
    frame = model.transform(pd.read_csv(path, sep=";"), keep=[])
    assert list(frame.itertuples(index=False)) == expected
    assert (
        model.transform(file("b.csv", "k,price,day\n,0.5,2024-01-02\n"), keep=[]).fetchall()
        == expected[:1]
    )
    with pytest.raises(se.DataError, match="'price' holds '1.234'"):
        model.transform(file("c.csv", "k;price;day\na;1.234;01/02/2024\n"))


def test_a_space_after_each_comma_whoever_reads_it(file):
    path = file("a.csv", "y, k\n1, clerk\n0, smith\n1, clerk\n0, \n")
    frames = [pd.read_csv(path), pd.read_csv(path, skipinitialspace=True)]
    for fitted, given in [(path, frames[0]), (path, frames[1]), (frames[0], path)]:
        found = pa.table(COUNT.fit(fitted).transform(given, keep=[]))
        assert found["k_count"].to_pylist() == [2, 1, 2, 1]


def test_pandas_is_refused_where_it_merges_two_levels(file):
    path = file("a.csv", "id,k\n1,NA\n2,\n3,\n4,a\n")
    model = COUNT.fit(path)
    with pytest.raises(se.DataError, match=r"'k' holds NULL.*'NA'.*null=\['NA'\]"):
        model.transform(pd.read_csv(path))
    apart = pd.read_csv(path, keep_default_na=False, na_values=[""])
    assert list(model.transform(apart).k_count) == [1, 2, 2, 1]
    assert list(COUNT.fit(se.File(path, null="NA")).transform(pd.read_csv(path)).k_count) == [
        3,
        3,
        3,
        1,
    ]


def test_hashes_groups_and_ids_keep_their_spelling_without_stored_levels(file):
    lines = [f"{at:03},{at % 7:02},{at * 37 % 900:05},{at % 2}" for at in range(60)]
    path = file("a.csv", "\n".join(["id,shop,zip,y", *lines]))
    encoders = [
        se.Hashing("zip", output="index"),
        se.Target("zip", scheme=se.KFold(by="shop")),
        se.CatBoost("zip"),
    ]
    model = se.Plan(encoders, target="y", row_id="id").fit(path)
    hashing = se.Plan(encoders[:1]).fit(path)
    for own in (model, hashing):
        expected = own.transform(path, training=True, keep=[]).df()
        np.testing.assert_array_equal(
            own.transform(pd.read_csv(path), training=True, keep=[]), expected
        )
    new = hashing.transform(pd.DataFrame({"zip": [5]})).zip_hash[0]
    assert new == int(hashlib.md5(b"00005").hexdigest()[:8], 16) % 32


def test_an_update_spells_new_numbers_as_the_file_would(file):
    model = COUNT.fit(file("a.csv", "id,k\n1,2.50\n2,NA\n")).update(
        pd.DataFrame({"k": [2.5, 7, None]})
    )
    assert levels(model) == {"2.50": 2, "7.00": 1, "NA": 2}


def test_one_column_of_tags(file):
    assert levels(COUNT.fit(file("a.csv", "k\na|b\nc|d\n"))) == {"a|b": 1, "c|d": 1}


def test_a_project_that_must_hold_no_level_gets_no_alias(file, tmp_path):
    model = COUNT.fit(pd.DataFrame({"k": ["+4455501", "12", "13"]}))
    assert "+4455501" in model.sql("t", dialect="duckdb")
    empty_project(tmp_path)
    model.to_dbt(tmp_path, dialect="duckdb", name="f", ref="rows", fit_in_warehouse=True)
    assert not any(b"4455501" in own.read_bytes() for own in tmp_path.rglob("*") if own.is_file())


def test_empty_rows_are_counted(file):
    summary = COUNT.fit(file("a.csv", "id,k\n1,a\n,\n2,b\n,\n")).summary()
    assert (summary.rows, summary.empty_rows) == (2, 2)
    assert "Skipped 2 rows" in str(summary)


def test_a_folder_never_overwrites_a_column(file):
    for path in (
        file("k=all/run=1/a.csv", "id,k\n1,a\n"),
        file("k=all/run=1/a.parquet", id=[1], k=["a"]),
    ):
        assert COUNT.fit(path).transform(path).fetchall() == [(1, "a", 1)]


def test_partitions_and_temporary_files(file, tmp_path):
    for folder, ids in (("k=a%2Fb/n=1", [1, 2]), ("k=__HIVE_DEFAULT_PARTITION__/n=2", [3])):
        file(f"csv/{folder}/0.csv", "id\n" + "".join(f"{at}\n" for at in ids))
        file(f"parquet/{folder}/0.parquet", id=ids)
        file(f"json/{folder}/0.jsonl", "".join(f'{{"id": {at}}}\n' for at in ids))
    file("parquet/_temporary/0/k=c/n=3/0.parquet", id=[4])
    file("parquet/_SUCCESS", "")
    for kind in ("csv", "parquet", "json"):
        found = COUNT.fit(tmp_path / kind).transform(tmp_path / kind).fetchall()
        assert sorted(found) == [(1, "a/b", 1, 2), (2, "a/b", 1, 2), (3, None, 2, 1)]
        assert levels(COUNT.fit(str(tmp_path / kind / "k=a*"))) == {"a/b": 2}


def test_only_columns_that_the_plan_does_not_read_may_drift(file, tmp_path):
    file("1.parquet", k=["a"]), file("2.parquet", extra=[1], k=["a"])
    assert COUNT.fit(tmp_path).transform(tmp_path).fetchall() == [("a", None, 2), ("a", 1, 2)]
    file("3.parquet", kind=["a"])
    with pytest.raises(
        se.DataError, match="3.parquet' has the columns 'kind', but other files have 'k'"
    ):
        COUNT.fit(tmp_path)


def test_json_text_stays_as_typed(file, tmp_path):
    row = {
        "k": "08:00",
        "id": "6F9619FF-8B86-D011-B42D-00C04FC964FF",
        "at": {"time": ["2024-01-05T10:00:00Z"]},
    }
    row |= {f"c{at}": "x" for at in range(250)}
    path = file("a.jsonl", json.dumps(row) + "\n")
    COUNT.fit(path).write(path, tmp_path / "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_text()) == row | {"k_count": 1}
    sparse = "".join(
        json.dumps({"k": [1, "a"][at % 2], f"c{at % 60}": "x"}) + "\n" for at in range(300)
    )
    assert levels(COUNT.fit(file("b.jsonl", sparse))) == {"1": 150, "a": 150}


def test_nan_in_parquet_is_null(file):
    path = file("a.parquet", k=[1.0, 2.0, np.nan, np.nan])
    for rows in (path, duckdb.read_parquet(str(path))):
        assert levels(COUNT.fit(rows)) == {1: 1, 2: 1, None: 2}


def test_kept_columns_have_their_natural_types(file, tmp_path):
    header = "k,n,price,zip,flag,day,late,long\n"
    lines = "1.10,1,9.50,007,True,2024-01-05,1,12345678901234567890\n" * 200
    path = file("a.csv", header + lines + "1.1x,NA,100,120,false,,one,1\n")
    model = COUNT.fit(path)
    found = model.transform(path).fetchall()
    assert found[0] == (
        "1.10",
        1,
        9.5,
        "007",
        True,
        dt.date(2024, 1, 5),
        "1",
        "12345678901234567890",
        200,
    )
    assert found[-1] == ("1.1x", None, 100.0, "120", False, None, "one", "1", 1)
    model.write(path, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == lines.split()[0] + ",200"


def test_workbooks(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["notes"])
    sheet = book.create_sheet("Sales")
    for row in (
        ["Report"],
        [],
        ["k", "day", "n"],
        ["007", dt.date(2024, 1, 5), 2],
        [],
        [7, None, 2.5],
    ):
        sheet.append(row)
    book.save(path := tmp_path / "a.xlsx")
    rows = se.File(path, sheet="Sales")
    assert COUNT.fit(rows).transform(rows).fetchall() == [
        ("007", dt.date(2024, 1, 5), 2, 1),
        ("7", None, 2.5, 1),
    ]
    with pytest.raises(se.DataError, match="no sheet 'sale'. Did you mean 'Sales'"):
        COUNT.fit(se.File(path, sheet="sale"))


def test_columns_that_differ_only_in_case(file, tmp_path):
    frame = pd.DataFrame({"K": ["a", "a"], "k": ["b", "c"]})
    model = COUNT.fit(frame)
    for rows in (frame, file("a.parquet", **frame), file("a.csv", frame.to_csv(index=False))):
        model.write(rows, tmp_path / "out.csv")
        assert list(pd.read_csv(tmp_path / "out.csv").k_count) == [1, 1]


def test_streams_bytes_and_lists_of_dicts(file):
    table = pa.table({"k": ["é", "é", "b"]})
    model = COUNT.fit(table.to_reader())
    as_bytes = table.cast(pa.schema({"k": pa.binary()}))
    for rows in (table.to_reader(), as_bytes, file("a.parquet", k=as_bytes["k"])):
        assert pa.table(model.transform(rows))["k_count"].to_pylist() == [2, 2, 1]
    assert model.transform([{"k": "é", "n": 1}, {"k": "z"}]) == [
        {"k": "é", "n": 1, "k_count": 2},
        {"k": "z", "n": None, "k_count": 0},
    ]
    assert levels(COUNT.fit(pl.DataFrame({"k": pl.Series([1], dtype=pl.Int128)}))) == {1: 1}


def test_mistakes_are_named_and_threads_may_write_one_path(tmp_path):
    rows = pd.DataFrame({"k": ["a", "b"], "x": np.ones(2, "float16")})
    model = COUNT.fit(rows)
    list(ThreadPoolExecutor(4).map(lambda _: model.write(rows, tmp_path / "a.parquet"), range(8)))
    assert list(pd.read_parquet(tmp_path / "a.parquet").k_count) == [1, 1]
    with pytest.raises(se.PlanError, match="is a folder"):
        model.write(rows, tmp_path)
    with pytest.raises(se.PlanError, match="is a file"):
        model.export_lookups(tmp_path / "a.parquet", dialect="postgres")
    with pytest.raises(se.DataError, match="'k' holds text that is not valid Unicode"):
        COUNT.fit(pd.DataFrame({"k": pd.Series(["a\udc80"], dtype=object)}))
    with pytest.raises(se.PlanError, match="encoding must be a Python codec"):
        se.File("a.csv", encoding="hex")
