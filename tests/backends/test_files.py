"""Files as people save them."""

import gzip

import duckdb
import pandas as pd
import pytest

import sqlenc as se
from tests.support import data
from tests.support.compare import assert_same

HEADER = "id,city,month,price"
LINES = ["1,Zürich,1,1.5", "2,007,12,2.25", "3,NA,2,4", "4,,10,0.5", "5,7,1,", "6,007,2,8.75"]
CLEAN = "\n".join([HEADER, *LINES]) + "\n"
PLAN = se.Plan(
    [se.OneHot("city"), se.Ordinal("month"), se.Target("city", smoothing=1)],
    target="price",
    row_id="id",
)


def written(folder, content, name="rows.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def outcome(source):
    model = PLAN.fit(source)
    return model.fingerprint, model.transform(source, training=True, keep=[]).fetchall()


@pytest.mark.parametrize(
    ("content", "name", "options"),
    [
        pytest.param(CLEAN.replace(",", ";"), "a.csv", {}, id="semicolons"),
        pytest.param(CLEAN.replace(",", "\t"), "a.TSV", {}, id="tabs"),
        pytest.param(CLEAN.replace(",", ", "), "a.csv", {}, id="a space after each comma"),
        pytest.param(
            CLEAN.replace(",", ";").replace(".", ","),
            "a.csv",
            {"decimal": ","},
            id="decimal commas",
        ),
        pytest.param("\ufeff" + CLEAN, "a.csv", {}, id="byte-order mark"),
        pytest.param(CLEAN.replace("\n", "\r\n"), "a.csv", {}, id="Windows line ends"),
        pytest.param(CLEAN.replace("\n3", "\n\n,,,\n3") + "\n,,,\n", "a.csv", {}, id="empty rows"),
        pytest.param("Prices in 2024\n\n" + CLEAN, "a.csv", {}, id="title"),
        pytest.param("Prices,,,\n,,,\n" + CLEAN, "a.csv", {"skip": 2}, id="title skipped"),
        pytest.param(
            "Prices,,,\r\n,,,\r\n" + CLEAN.replace("\n", "\r\n"), "a.csv", {}, id="title in cells"
        ),
        pytest.param(
            "Prices, by city\n" + CLEAN.replace(",", ";"), "a.csv", {}, id="title with a comma"
        ),
        pytest.param(
            "\n".join(LINES),
            "a.data",
            {"header": False, "names": HEADER.split(",")},
            id="no header",
        ),
        pytest.param(
            CLEAN.replace(HEADER, "a,b,c,d"), "a", {"names": HEADER.split(",")}, id="other names"
        ),
        pytest.param(
            CLEAN.replace("price", "price,"), "a.csv", {}, id="header ends in a separator"
        ),
        pytest.param(
            "\n".join([HEADER, *(f"{line}," for line in LINES)]),
            "a.csv",
            {},
            id="rows end in a separator",
        ),
        pytest.param(
            "\n".join([HEADER, *(f"r,{line}" for line in LINES)]), "a.csv", {}, id="R's row names"
        ),
        pytest.param(
            gzip.compress(CLEAN.encode("cp850")), "a.csv.gz", {"encoding": "cp850"}, id="any codec"
        ),
        pytest.param(CLEAN.replace(HEADER, "ID, City ,MONTH,Price"), "a.csv", {}, id="header"),
        pytest.param(gzip.compress(CLEAN.encode()), "a.csv.gz", {}, id="gzip"),
        pytest.param(CLEAN.encode("latin-1"), "a.csv", {"encoding": "latin-1"}, id="latin-1"),
        pytest.param(CLEAN.encode("utf-16"), "a.csv", {"encoding": "utf-16"}, id="utf-16"),
        pytest.param(CLEAN.replace("5,7,1,", "5,7,1,NA"), "a.csv", {}, id="NA in the target"),
        pytest.param(CLEAN.replace("4,,", "4,?,"), "a.csv", {"null": "?"}, id="own null"),
        pytest.param(CLEAN, "it's [a] file*.csv", {}, id="odd name"),
    ],
)
def test_the_same_model_as_from_a_clean_file(content, name, options, tmp_path):
    assert outcome(se.File(written(tmp_path, content, name), **options)) == outcome(
        written(tmp_path, CLEAN)
    )


def test_several_files_with_their_columns_in_different_orders(tmp_path):
    written(tmp_path, "\n".join([HEADER, *LINES[:2]]), "part1.csv")
    turned = (";".join(line.split(",")[::-1]) for line in [HEADER.upper(), *LINES[2:]])
    written(tmp_path, "\n".join(turned), "part2.csv")
    assert (
        outcome(str(tmp_path / "part*.csv"))
        == outcome(tmp_path)
        == outcome(written(tmp_path, CLEAN))
    )
    written(tmp_path, "id,city\n1,a\n", "part3.csv")
    with pytest.raises(se.DataError, match="part3.csv' has the columns 'id', 'city'"):
        PLAN.fit(str(tmp_path / "part*.csv"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace(",", ";").replace(".", ","), "'price' holds '1,5'.*decimal=','"),
        ("id,city\n1,a\n2,b\n" + CLEAN, "rows of 2 fields above the header on line 4.*skip=3"),
        ("\n".join(LINES), "header=False and names="),
        (CLEAN.encode("latin-1"), "encoding"),
        (CLEAN.encode("utf-16"), "encoding"),
        (CLEAN.replace("3,NA,2,4", "3,NA,2"), "Line: 4.*as many fields"),
        (CLEAN + "7,a,1,2\n" * 30_000 + "8,too,many,fields,here\n", "Line: 30008.*as many fields"),
        (CLEAN.replace("month", "city"), "several columns like 'city'"),
        ("", "is empty"),
        (HEADER + "\n", "no rows"),
    ],
    ids=lambda value: repr(value[:25]),
)
def test_what_is_ambiguous_or_broken_is_named(content, message, tmp_path):
    with pytest.raises(se.DataError, match=message):
        PLAN.fit(written(tmp_path, content))


def test_categories_are_never_retyped(tmp_path):
    levels = [
        "007",
        "7",
        "NA",
        "1e3",
        "1000",
        "true",
        "TRUE",
        "2024-01-05",
        "two\nlines",
        " x",
        '"',
    ]
    text = (
        "x,kept\n"
        + "".join('"{0}","{0}"\n'.format(level.replace('"', '""')) for level in levels)
        + '"",\n,0\n'
    )
    path = written(tmp_path, text)
    model = se.Plan([se.Ordinal("x", order="first_seen")]).fit(path)
    assert model.transform(path).fetchall() == [
        *((v, v, at) for at, v in enumerate(levels)),
        ("", None, 11),
        (None, "0", 12),
    ]


def test_a_type_that_changes_late(tmp_path):
    path = written(tmp_path, "x,n\n" + "1,0\n" * 150_000 + "01,0\nA1,0\n")
    assert se.Plan([se.Count("x")]).fit(path).table("x")[["x", "rows"]].to_numpy().tolist() == [
        ["01", 1],
        ["1", 150_000],
        ["A1", 1],
    ]


def test_months_get_the_same_codes_from_every_file(tmp_path):
    months = pd.DataFrame({"month": range(12, 0, -1), "n": 0})
    sources = [tmp_path / name for name in ("a.csv", "b.csv", "c.parquet", "d.jsonl")]
    months.to_csv(sources[0], index=False)
    months.astype(float).to_csv(sources[1], index=False)
    months.to_parquet(sources[2])
    months.to_json(sources[3], orient="records", lines=True)
    for types in (None, {"month": "integer"}):
        plan = se.Plan([se.Ordinal("month"), se.Hashing("month", output="index")], types=types)
        expected = plan.fit(months).transform(months).month_hash
        for fitted in sources:
            for given in sources:
                found = plan.fit(fitted).transform(given).df()
                assert list(found.month_ordinal) == list(range(11, -1, -1))
                assert list(found.month_hash) == list(expected)


def test_booleans_from_a_csv_match_real_ones(tmp_path):
    model = se.Plan([se.Ordinal("x")]).fit(written(tmp_path, "x,n\nTrue,0\nFalse,0\n"))
    assert list(model.transform(pd.DataFrame({"x": [True, False]})).x_ordinal) == [1, 0]
    assert list(model.transform(pd.DataFrame({"x": ["TRUE", "unknown"]})).x_ordinal) == [1, -1]


def test_dates_in_another_spelling(tmp_path):
    path = written(tmp_path, "day,k\n02/01/2024,a\n01/02/2024,a\n")
    plan = se.Plan(
        [se.Count("k"), se.Ordinal("day")], types={"day": "date"}, scheme=se.PointInTime("day")
    )
    with pytest.raises(se.DataError, match="'day' holds '02/01/2024'.*date_format="):
        plan.fit(path)
    file = se.File(path, date_format="%d/%m/%Y")
    assert plan.fit(file).transform(file, training=True, keep=[]).fetchall() == [(0, 0), (1, 1)]


def test_a_missing_or_unknown_file(tmp_path):
    with pytest.raises(se.DataError, match="no data file"):
        PLAN.fit(tmp_path / "absent.csv")
    with pytest.raises(se.DataError, match="rows.xlsx' as a workbook"):
        PLAN.fit(written(tmp_path, "x", "rows.xlsx"))
    with pytest.raises(se.DataError, match="rows.parquet"):
        PLAN.fit(written(tmp_path, CLEAN, "rows.parquet"))
    with pytest.raises(se.DataError, match="type dict"):
        PLAN.fit({"city": ["a"]})


@pytest.mark.parametrize("name", ["rows.parquet", "rows.csv"])
def test_a_large_file_is_written_in_steps_with_the_same_result(name, tmp_path, monkeypatch):
    monkeypatch.setattr("sqlenc.execution.transform.LARGE_ROWS", 100)
    rows, con = data.table()[["shop", "size", "late"]], duckdb.connect()
    con.execute(f"COPY (FROM rows) TO '{tmp_path / name}'")
    encoders = [se.Target("size", parent="shop"), se.Quantile("shop"), se.Count("shop")]
    encoders += [se.Target("shop"), se.CatBoost("size"), se.OneHot("shop"), se.Hashing("shop")]
    model = se.Plan(encoders, target="late", task="regression").fit(rows)
    model.write(tmp_path / name, tmp_path / "out.parquet", training=True, keep=[], con=con)
    assert_same(
        pd.read_parquet(tmp_path / "out.parquet"),
        model.transform(rows, training=True, keep=[]),
        rtol=0,
    )
    assert con.sql("SHOW ALL TABLES").fetchall() == []
