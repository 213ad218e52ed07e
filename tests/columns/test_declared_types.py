"""What a type declares counts, and a target's classes are never merged or dropped."""

import duckdb
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from sklearn.base import clone
from sklearn.preprocessing import OrdinalEncoder

import sqlenc as se
from sqlenc.cli import main
from sqlenc.sklearn import SQLEncoder

SIZES = ["S", "M", "L", "XL"]
ORDINAL = se.Plan([se.Ordinal("k")])


def ordinals(model):
    return list(model.transform(pd.DataFrame({"k": SIZES})).k_ordinal)


def test_an_ordered_category_has_its_place_without_a_row(tmp_path):
    frame = pd.DataFrame({"k": pd.Categorical(["XL", "S"], SIZES, ordered=True)})
    frame.to_parquet(tmp_path / "a.parquet")
    enum = duckdb.sql("SELECT CAST('XL' AS ENUM('S', 'M', 'L', 'XL')) AS k")
    polars = pl.DataFrame({"k": pl.Series(["XL"], dtype=pl.Enum(SIZES))})
    for rows in (frame, tmp_path / "a.parquet", enum, polars):
        assert ordinals(ORDINAL.fit(rows)) == [0, 1, 2, 3]


@pytest.mark.engines("postgres")
def test_types_come_from_the_catalog(engine):
    engine.execute(
        "CREATE TYPE size AS ENUM ('S', 'M', 'L', 'XL');"
        "CREATE TABLE declared (id INT, k size, c CHAR(4), r REAL, ip INET, ts NUMERIC(8, 2));"
        "INSERT INTO declared VALUES (0, 'XL', 'a', 0.1, '10.0.0.1', 1), "
        "(1, 'XL', 'bb', 0.2, '10.0.0.2', 1.25), (2, 'XL', 'bb', 0.2, '10.0.0.2', 1.5)"
    )
    assert ordinals(ORDINAL.fit("declared", con=engine.con)) == [0, 1, 2, 3]
    past = se.Plan([se.Count("k")], scheme=se.PointInTime("ts")).fit("declared", con=engine.con)
    text = past.sql("declared", con=engine.con, training=True, keep=["id"])
    assert sorted(engine.fetch(text)[1]) == [(0, 0), (1, 1), (2, 2)]
    plan, fetched = (
        se.Plan([se.Count("c", "r", "ip")]),
        engine.query("SELECT * FROM declared").infer_objects(),
    )
    expected = [(0, 1, 1, 1), (1, 2, 2, 2), (2, 2, 2, 2)]
    for model in (plan.fit(fetched), plan.fit("declared", con=engine.con)):
        assert list(model.transform(fetched, keep=["id"]).itertuples(index=False)) == expected
        for way in ({"con": engine.con}, {"dialect": "postgres"}):
            assert sorted(engine.fetch(model.sql("declared", keep=["id"], **way))[1]) == expected
        assert model.verify(engine.con, source="declared").ok


@pytest.mark.engines("postgres")
def test_a_row_of_constants_on_postgres(engine):
    """Its planner computes constant casts even in a branch that is not taken."""
    model = se.Plan([se.Count("a", "b")]).fit(
        pd.DataFrame({"a": ["2.50", "x"], "b": ["Yes", "No"]})
    )
    for row in ("'x' AS a, 'No' AS b", "2.5 AS a, true AS b"):
        assert engine.fetch(model.sql(f"SELECT {row}", dialect="postgres", keep=[]))[1] == [(1, 1)]


def test_a_connection_leaves_out_needless_casts_and_names_a_missing_column():
    con, model = duckdb.connect(), se.Plan([se.Count("k")]).fit(pd.DataFrame({"k": ["a", "7"]}))
    text = model.sql("SELECT '7' AS K", con=con)
    assert con.sql(text).fetchall() == [("7", 1)]
    assert "TYPEOF" not in text
    with pytest.raises(se.DataError, match="no column 'k'"):
        model.sql("SELECT 1 AS x", con=con)


def classes(values, **options):
    rows = pd.DataFrame({"k": "a", "y": values})
    return len(se.Plan([se.Target("k")], target="y", **options).fit(rows).feature_names)


@pytest.mark.parametrize(
    "values", [["F", "T", "N"], ["none", "1", "2"], ["None", "yes", "no"], ["1.1", "1.10", "1.2"]]
)
def test_text_classes_stay_apart(values):
    assert classes(values, task="multiclass") == 3


def test_doubtful_targets(tmp_path):
    assert classes(pd.Categorical(range(12))) == 12
    assert classes(["F", "T", "N"]) == 3
    assert classes(["None", "Yes"], positive="Yes") == 1
    with pytest.raises(se.DataError, match="'y' holds 'none', which may be a class or a missing"):
        classes(["none", "0", "1"])
    with pytest.raises(se.DataError, match="'y' holds '.*€', which is not a number"):
        classes(["12,50\u00a0€", "1\u00a0200,40\u00a0€", "2,21\u00a0€"])
    (path := tmp_path / "a.csv").write_text("k,y\na,cat\na,dog\na,NA\n")
    with pytest.raises(se.DataError, match="'y' holds 'NA'.*null='NA'"):
        se.Plan([se.Target("k")], target="y").fit(path)


def test_columns_pass_through_sqlencoder_with_their_dtypes():
    x = pd.DataFrame({"k": list("aab"), "c": pd.Categorical(list("xyx")), "big": [2**60 + 1] * 3})
    encoder = SQLEncoder([se.Count("k")], remainder="passthrough")
    assert encoder.fit_transform(x[["k", "big"]])[0].tolist() == [2**60 + 1, 2]
    found = clone(encoder.set_output(transform="pandas")).fit_transform(x)
    assert list(map(str, found.dtypes)) == ["category", "int64", "float64"]


def test_from_fitted_on_dates_and_huge_integers():
    days = pd.DataFrame({"k": pd.to_datetime(["2024-02-01", "2024-01-05"])})
    assert se.from_fitted(OrdinalEncoder().fit(days)).transform(days, keep=[]).values.tolist() == [
        [1],
        [0],
    ]
    with pytest.raises(se.UnsupportedError, match="'k' has whole numbers beyond 64 bits"):
        se.from_fitted(OrdinalEncoder().fit(pd.DataFrame({"k": [2**70, 5]})))


def test_suggest_by_either_route_with_tags_and_no_constant_feature(tmp_path):
    tags = ["rock", "pop, rock", "jazz, pop", "rock, jazz, pop", "jazz"]
    rows = pd.DataFrame(
        {
            "amount": [" ", *(f"{at * 1.25:.2f}" for at in range(599))],
            "tags": tags * 120,
            "place": ["Paris, France", "Lyon, France", "Bern"] * 200,
            "rare": [f"r{at % 100}" for at in range(600)],
        }
    )
    rows.to_csv(path := tmp_path / "a.csv", index=False)
    assert se.suggest(path) == se.suggest(pd.read_csv(path))
    assert se.suggest(path).encoders == (
        se.Numeric("amount", impute="median", scale="standard", indicator=True),
        se.MultiHot("tags", separator=",", trim=True, max_levels=40),
        se.OneHot("place"),
        se.Count("rare", log=True),
    )


def test_the_commands_read_a_file_without_a_header_and_check_a_source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.data").write_bytes("1;€5\n2;€5\n".encode("cp1252"))
    (tmp_path / "plan.yml").write_text("encoders: [{encoder: count, columns: k}]")
    fit = "fit a.data --no-header --names id,k --encoding cp1252 --plan plan.yml -o model"
    assert CliRunner().invoke(main, fit.split()).exit_code == 0
    compiling = ["compile", "model", "--url", "duckdb:///:memory:", "--from"]
    text = CliRunner().invoke(main, [*compiling, "SELECT '€5' AS k"]).stdout
    assert duckdb.sql(text).fetchall() == [("€5", 2)]
    assert "fitted as text" in CliRunner().invoke(main, [*compiling, "SELECT 5 AS k"]).output
