"""Suggested plans."""

import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import sqlenc as se
from sqlenc.cli import main
from sqlenc.suggestion import choice


def shop(size=6000):
    rng = np.random.default_rng(0)
    product, colour, weekday = (
        rng.integers(0, 300, size),
        rng.integers(0, 3, size),
        rng.integers(0, 2, size),
    )
    amount = rng.integers(0, 500, size)
    score = (
        rng.normal(size=300)[product]
        + amount / 250
        + 2 * ((colour == 1) ^ (weekday == 1))
        + rng.normal(size=size)
    )
    return pd.DataFrame(
        {
            "order_id": rng.permutation(size) * 11,
            "token": [f"t{at}" for at in range(size)],
            "ordered": pd.date_range("2024-01-01", periods=size, freq="h"),
            "colour": np.array(["red", "green", "blue"])[colour],
            "day\n# x": np.array(["work", "rest"])[weekday],
            "town": [f"town {at}" for at in rng.zipf(2, size) % 30],
            "product": product,
            "zip": [f"{at:05}" for at in rng.integers(0, 200, size)],
            "amount": amount,
            "price": rng.random(size),
            "currency": "EUR",
            "refund": np.where(score > 2, "sent", "none"),
            "score": score,
            "bought": (score > 2).astype(int),
        }
    )


REASONS = {
    "order_id": "the row id",
    "token": "unique in every row",
    "ordered": "point_in_time",
    "colour": "3 levels: an indicator",
    "day\n# x": "2 levels",
    "town": "rare ones pooled",
    "product": "tell more as levels",
    "zip": "cross-fitted",
    "amount": "quantity",
    "price": "fractions",
    "currency": "same value",
    "refund": "gives the target away",
    "score": "gives the target away",
    "bought": "the target",
}


@pytest.mark.parametrize("form", ["frame", "csv"])
def test_every_column_gets_its_reason(form, tmp_path):
    rows = shop()
    if form == "csv":
        shop().to_csv(rows := tmp_path / "shop.csv", index=False)
    plan = se.suggest(rows, target="bought")
    assert list(plan.reasons) == list(REASONS)
    assert {
        name: plan.reasons[name] for name, part in REASONS.items() if part not in plan.reasons[name]
    } == {}
    assert (plan.row_id, plan.key_columns) == (
        "order_id",
        ["ordered", "colour", "day\n# x", "town", "product", "zip", "amount", "price"],
    )
    assert se.Plan.from_yaml(plan.to_yaml()) == plan
    assert "product_target" in plan.fit(rows).feature_names


def test_the_search_finds_the_cross_that_matters():
    plan = se.suggest(shop(), target="bought", crosses=3)
    assert [
        key for encoder in plan.encoders for key in encoder.columns if isinstance(key, se.Cross)
    ] == [se.Cross("colour", "day\n# x")]


def test_without_a_target_and_with_very_many_levels(monkeypatch):
    monkeypatch.setattr(choice, "SKETCHED_LEVELS", 150)
    rows = shop()[["zip", "town", "bought"]].assign(tags=lambda t: t.town.str.split())
    assert [type(encoder) for encoder in se.suggest(rows).encoders] == [
        se.Count,
        se.OneHot,
        se.Numeric,
        se.MultiHot,
    ]
    assert se.suggest(rows, target="bought").encoders[0].sketch == se.CountMin(2**20, 3)
    with pytest.raises(se.DataError, match="No column needs encoding.\n  'currency': left out"):
        se.suggest(shop()[["currency"]])


def test_commands(tmp_path):
    shop().to_parquet(path := tmp_path / "shop.parquet")
    printed = (
        CliRunner()
        .invoke(main, ["suggest", str(path), "--target", "refund", "--positive", "sent"])
        .stdout
    )
    assert "# bought: left out: it gives the target away" in printed
    fitted = CliRunner().invoke(
        main, f"fit {path} --target refund --positive sent -o {tmp_path}/m".split()
    )
    assert printed in fitted.stderr
    assert se.load(tmp_path / "m").plan == se.Plan.from_yaml(printed)


@pytest.mark.parametrize("form", ["frame", "csv"])
def test_columns_that_are_filled_in_for_one_outcome_are_dropped(form, tmp_path):
    rng = np.random.default_rng(0)
    y = pd.Series(rng.random(5000) < 0.05)
    some, days = pd.Series(rng.random(5000) < 0.6), pd.Series(pd.date_range("2020", periods=5000))
    rows = pd.DataFrame(
        {
            "k": rng.choice(list("abc"), 5000),
            "collector": pd.Series(rng.choice(list("uvw"), 5000)).where(y & some),
            "defaulted_on": days.where(y),
            "paid_on": days.where(~y & some),
            "recovered": (y & some) * rng.random(5000),
            "rating": pd.Series(rng.choice(list("xyz"), 5000)).mask(y & some),
            "note": pd.Series(rng.choice(list("pq"), 5000)).where(some),
            "y": y,
        }
    )
    if form == "csv":
        rows.to_csv(rows := tmp_path / "loans.csv", index=False)
    plan = se.suggest(rows, target="y")
    assert plan.drop == ("collector", "defaulted_on", "paid_on", "recovered", "rating")
    assert "being filled in for one outcome" in plan.reasons["defaulted_on"]
    assert list(plan.fit(rows).transform(rows, training=True).columns)[:3] == ["k", "note", "y"]


def test_the_advice_for_a_time_gives_a_plan_that_fits(tmp_path):
    shop().to_parquet(path := tmp_path / "shop.parquet")
    advice = se.suggest(path, target="bought").reasons["ordered"].partition("again with ")[2]
    command = [
        "fit",
        str(path),
        "--target",
        "bought",
        "-o",
        str(tmp_path / "m"),
        *shlex.split(advice),
    ]
    assert CliRunner().invoke(main, command, catch_exceptions=False).exit_code == 0
    plan = se.load(tmp_path / "m").plan
    assert (plan.scheme, plan.drop) == (
        se.PointInTime("ordered", refresh="1d"),
        ("refund", "score"),
    )


@pytest.mark.parametrize(
    ("outcomes", "options"),
    [
        (["good", "bad"], {"positive": "bad"}),
        ([1, 2], {"positive": 2}),
        ([1, 5, 3], {"task": "multiclass"}),
    ],
)
def test_an_untidy_file_fits_without_a_question(outcomes, options, tmp_path):
    rng = np.random.default_rng(0)
    age = rng.integers(18, 80, 2000)
    rows = pd.DataFrame(
        {
            "age": pd.Series(age).mask(rng.random(2000) < 0.1),
            "ratio": np.where(age % 50, rng.random(2000), np.inf),
            "job": rng.choice(["Nurse", "nurse ", "NURSE", "Cook"], 2000),
            "seen": pd.date_range("2023-12-01", periods=2000, freq="h"),
            "due": ["2024-01-05"] * 1999 + ["2024-13-45"],
            "y": np.where(
                abs(age - 45) + rng.normal(0, 9, 2000) < 22,
                outcomes[0],
                rng.choice(outcomes[1:], 2000),
            ),
        }
    )
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    plan = se.suggest(path, target="y")
    assert plan.options(defaults=False).items() >= options.items()
    assert se.OneHot(se.Bins("age")) in plan.encoders
    features = plan.fit_transform(path)[1].df()
    assert {"age_missing", "job_nurse", "seen_hour_23", "seen_date_numeric"} <= set(features)
    assert np.isfinite(features).all(axis=None)
