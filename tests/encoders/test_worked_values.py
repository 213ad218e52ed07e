"""Values worked out by hand."""

import hashlib
import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import sqlenc as se


def encode(encoder, levels, given=None, **columns):
    plan = se.Plan(
        [encoder],
        target="y" if "y" in columns else None,
        **({"weight": "w", "weight_kind": "frequency"} if "w" in columns else {}),
    )
    model = plan.fit(pd.DataFrame({"x": levels, **columns}))
    return model.transform(
        pd.DataFrame({"x": levels if given is None else given}), training=False, keep=[]
    )


def rows(*arguments, **columns):
    return encode(*arguments, **columns).to_numpy().tolist()


def column(*arguments, **columns):
    return [value for (value,) in rows(*arguments, **columns)]


def test_ordinal():
    cities = pd.DataFrame({"city": ["paris", "paris", "tokyo", "amsterdam"]})
    model = se.Plan([se.Ordinal("city")]).fit(cities)
    assert list(model.transform(cities).city_ordinal) == [1, 1, 2, 0]
    assert model.inverse_transform(model.transform(cities)).equals(cities)


def test_orders():
    colours = ["green", "blue", "red", "blue", "green"]
    assert column(se.Ordinal("x", order="first_seen"), colours) == [0, 1, 2, 1, 0]
    assert column(se.Ordinal("x", order="frequency"), [*colours, "red", "red"], colours[:3]) == [
        2,
        1,
        0,
    ]
    assert column(se.Ordinal("x"), ["10", None, "9", "-1", "09"]) == [3, 4, 2, 0, 1]
    assert column(se.Ordinal("x"), ["b", "é", "B", "10", "9"]) == [3, 4, 2, 0, 1]
    sizes = pd.Categorical(["low", "high", "mid"], ["low", "mid", "high"], ordered=True)
    assert column(se.Ordinal("x"), sizes) == [0, 2, 1]
    assert column(se.Ordinal("x"), pd.cut([5, 15, 1], [0, 2, 10, 20])) == [1, 2, 0]
    assert column(se.Ordinal("x", mapping={"a": 10, "b": 0.5}), ["a", "b"], ["b", "a", "z"]) == [
        0.5,
        10,
        -1,
    ]


def test_pooling():
    levels = ["a"] * 4 + ["b"] * 2 + ["c"] * 2 + ["d", None]
    by_count = encode(se.OneHot("x", min_count=2), levels, ["c", "d", None, "new"])
    assert list(by_count.columns) == ["x_a", "x_b", "x_c", "x_other"]
    assert by_count.to_numpy().tolist() == [[0, 0, 1, 0]] + [[0, 0, 0, 1]] * 3
    assert column(se.Ordinal("x", max_levels=3), levels, ["a", "b", "c", "new"]) == [0, 1, 2, 2]
    assert column(se.Ordinal("x", max_levels=5), levels, ["d", None, "new"]) == [3, 4, -1]
    assert column(se.Count("x", max_levels=3), levels, ["b", "c", "new"]) == [2, 4, 4]


def test_binary():
    devices = ["Laptop", "Tablet", "Phone", "Desktop", "TV"]
    bits = encode(se.Binary("x", order=devices), devices, [*devices, "Watch"])
    assert list(bits.columns) == ["x_bin_0", "x_bin_1", "x_bin_2"]
    assert ["".join(map(str, row)) for row in bits.to_numpy()] == [
        "001",
        "010",
        "011",
        "100",
        "101",
        "000",
    ]
    assert [encode(se.Binary("x"), range(k)).shape[1] for k in (1, 7, 8, 100)] == [1, 3, 4, 7]
    from_zero = encode(se.Binary("x", start=0), range(4), [0, 3, 9])
    np.testing.assert_array_equal(from_zero, [[0, 0], [1, 1], [np.nan, np.nan]])


def test_other_digits():
    assert rows(se.BaseN("x", base=3), range(9), [0, 4, 8, 99]) == [
        [0, 0, 1],
        [0, 1, 2],
        [1, 0, 0],
        [0, 0, 0],
    ]
    assert rows(se.Gray("x"), range(4)) == [[0, 0, 1], [0, 1, 1], [0, 1, 0], [1, 1, 0]]


def test_null_has_no_rank():
    levels, given = ["a", "b", "c", None], ["a", "b", "c", None, "new"]
    tail = [[0, 0, 1], [0, 0, 0]]
    assert rows(se.Helmert("x"), levels, given) == [[-1, -1, 0], [1, -1, 0], [0, 2, 0], *tail]
    assert rows(se.Effect("x"), levels, given) == [[1, 0, 0], [0, 1, 0], [-1, -1, 0], *tail]
    assert rows(se.Dummy("x"), levels, given) == [[0, 0, 0], [1, 0, 0], [0, 1, 0], *tail]
    differences = [[-2 / 3, -1 / 3, 0], [1 / 3, -1 / 3, 0], [1 / 3, 2 / 3, 0]]
    assert rows(se.BackwardDifference("x"), levels, given) == [*differences, *tail]
    assert rows(se.RankHot("x"), levels, given[1:4]) == [[1, 1, 0, 0], [1, 1, 1, 0], [0, 0, 0, 1]]
    linear, square = 1 / math.sqrt(2), 1 / math.sqrt(6)
    polynomials = [[-linear, square, 0], [0, -2 * square, 0], [linear, square, 0], *tail]
    np.testing.assert_allclose(rows(se.Polynomial("x"), levels, given), polynomials)


@pytest.mark.parametrize(
    ("encoder", "expected"),
    [
        (se.OneHot("x"), {"": 3333.33, "x_nyc": 166.67, "x_sf": 666.67, "x_seattle": -833.33}),
        (se.Dummy("x", reference="NYC"), {"": 3500, "x_sf": 500, "x_seattle": -1000}),
        (se.Effect("x", reference="NYC"), {"": 3333.33, "x_sf": 666.67, "x_seattle": -833.33}),
    ],
    ids=["one_hot", "dummy", "effect"],
)
def test_rents(encoder, expected):
    rents = np.array([3999, 4000, 4001, 3499, 3500, 3501, 2499, 2500, 2501])
    x = encode(encoder, ["SF"] * 3 + ["NYC"] * 3 + ["Seattle"] * 3)
    slopes = np.linalg.lstsq(x - x.mean(), rents - rents.mean())[0]
    found = {"": rents.mean() - x.mean() @ slopes, **dict(zip(x.columns, slopes, strict=True))}
    assert found == approx(expected, abs=0.005)


def bin_counts(positives, negatives, **options):
    stats = [
        "positives",
        "negatives",
        "total",
        "rate",
        "negative_rate",
        "odds",
        "log_odds",
        "odds_ratio",
        "log_odds_ratio",
    ]
    encoder = se.BinCounts("x", **{"stats": stats, "smoothing": 0, **options})
    counted = encode(
        encoder,
        ["a", "a", "b", "b"],
        ["a", "new"],
        y=[1, 0, 1, 0],
        w=[positives, negatives, 995, 18_880],
    )
    return [row.rename(lambda name: name[2:]).to_dict() for _, row in counted.iterrows()]


def test_bin_counts():
    level, unseen = bin_counts(5, 120)
    expected = {
        "positives": 5,
        "negatives": 120,
        "total": 125,
        "rate": 0.04,
        "negative_rate": 0.96,
        "odds": 0.041667,
    }
    expected |= {"log_odds": -3.178054, "odds_ratio": 0.790620, "log_odds_ratio": -0.234938}
    assert level == approx(expected, abs=1e-6)
    assert unseen == approx(
        dict.fromkeys(expected, np.nan) | {"positives": 0, "negatives": 0, "total": 0}, nan_ok=True
    )
    level, _ = bin_counts(15_729, 71_206)
    assert [level[name] for name in ("rate", "negative_rate", "odds")] == approx(
        [0.180928, 0.819072, 0.220894], abs=1e-6
    )


def test_bin_counts_smoothed_bounded_and_backed_off():
    level, unseen = bin_counts(5, 120, smoothing=20)  # the prior is 1000 / 20000
    assert (level["rate"], level["odds_ratio"]) == approx((6 / 145, (6 / 139) / (996 / 18_899)))
    assert (unseen["rate"], unseen["log_odds_ratio"]) == approx((0.05, 0))
    assert bin_counts(5, 120, normalize=True)[0]["positives"] == 5 / 20_000
    assert bin_counts(5, 120, log=True)[0]["total"] == approx(math.log(126))
    assert math.isnan(bin_counts(5, 0)[0]["odds"])
    encoder = se.BinCounts("x", stats=["positives", "total"], min_count=2)
    assert rows(encoder, list("aabc"), list("abz"), y=[1, 1, 1, 0]) == [
        [2, 2, 0],
        [1, 2, 1],
        [1, 2, 1],
    ]


def test_counts():
    levels, given = ["a", "a", "a", None], ["a", None, "new"]
    assert column(se.Count("x"), levels, given) == [3, 1, 0]
    assert column(se.Count("x", normalize=True), levels, given) == [0.75, 0.25, 0]
    assert column(se.Count("x", log=True, unseen=-1), levels, given) == approx(
        [math.log(4), math.log(2), -1]
    )


def test_hash_vectors():
    encoder = se.Hashing("x", buckets=2**31, output="index")
    expected = [214005177, 3558706393 % 2**31, 1725812119, 704834243, -1]
    assert column(encoder, ["a", "", "é", "😀", None]) == expected


def hit(text, buckets):
    digest = hashlib.md5(text.encode()).hexdigest()
    return np.eye(buckets)[int(digest[:8], 16) % buckets] * (1 if int(digest[8], 16) % 2 else -1)


def test_signed_words_in_a_shared_space():
    frame = pd.DataFrame({"a": ["to be  or to", None], "b": [["be", "x y"], []]})
    model = se.Plan([se.Hashing("a", "b", buckets=5, signed=True, shared=True, separator=" ")]).fit(
        frame
    )
    first = sum(hit(text, 5) for text in ["a=to", "a=be", "a=or", "a=to", "b=be", "b=x y"])
    assert model.transform(frame, keep=[]).to_numpy().tolist() == [list(first), [0] * 5]


def test_crosses_keep_their_parts_apart():
    frame = pd.DataFrame(
        {
            "a": ["a,b", "a", "a|b", "a", None, "~0", "a~"],
            "b": ["c", "b,c", "c", "b|c", "c", "c", "|c"],
        }
    )
    key = se.Cross("a", "b")
    result = (
        se.Plan([se.Ordinal(key), se.Hashing(key, buckets=2**31, output="index")])
        .fit(frame)
        .transform(frame)
    )
    assert result.a_b_ordinal.is_unique
    assert result.a_b_hash.is_unique


def test_bucket_keys():
    frame = pd.DataFrame({"x": ["a", "", "é", None]})  # the hashes end in 7, 3 and 9
    model = se.Plan([se.Count(se.Bucket("x", 2)), se.Ordinal(se.Bucket("x", 10))]).fit(frame)
    assert model.transform(frame, keep=[]).to_numpy().tolist() == [[3, 1], [3, 0], [3, 2], [1, 3]]


LEVELS, Y, GIVEN = list("aaabbbbb"), [1, 1, 0, 1, 0, 0, 0, 0], ["a", "b", "new"]
P = 3 / 8


@pytest.mark.parametrize(
    ("encoder", "expected"),
    [
        (se.Target("x", smoothing=2), [(2 + 2 * P) / 5, (1 + 2 * P) / 7, P]),
        (se.Target("x", smoothing=0, center=True), [2 / 3 - P, 1 / 5 - P, 0]),
        (se.Target("x", smoothing=0, min_samples=4), [P, 1 / 5, P]),
        (se.MEstimate("x"), [(2 + P) / 4, (1 + P) / 6, P]),
        (se.CatBoost("x", a=3), [(2 + 3 * P) / 6, (1 + 3 * P) / 8, P]),
        (se.LeaveOneOut("x"), [2 / 3, 1 / 5, P]),
        (se.BetaTarget("x", min_samples=4), [(2 + P) / 4, 1 / 5, P]),
        (
            se.SigmoidTarget("x", midpoint=3, width=2 / math.log(3)),
            [1 / 3 + P / 2, 0.15 + P / 4, P],
        ),
        (se.JamesStein("x", shrinkage=0.25), [0.5 + P / 4, 0.15 + P / 4, P]),
        (se.ProbabilityRatio("x"), [2.75 / 2.25 / 0.6, 1.75 / 5.25 / 0.6, 1]),
        (se.WOE("x"), [math.log(2.75 / 2.25 / 0.6), math.log(1.75 / 5.25 / 0.6), 0]),
        (se.WOE("x", prior="uniform"), [math.log(3 / 5 / (2 / 7)), math.log(2 / 5 / (5 / 7)), 0]),
        (se.Quantile("x", m=2), [3 / 5, 0, 0]),
    ],
    ids=lambda value: repr(value) if not isinstance(value, list) else "",
)
def test_target_formulas(encoder, expected):
    assert column(encoder, LEVELS, GIVEN, y=Y) == approx(expected, abs=1e-14)


def test_james_stein_takes_its_shrinkage_from_the_variances():
    # Within: 4 / 2 = 2. Between: (mean square 100 - 2) / 2 rows = 49. So B = 1 / 50.
    assert column(se.JamesStein("x"), list("aabb"), GIVEN, y=[0.5, 2.5, 10.5, 12.5]) == approx(
        [1.6, 11.4, 6.5]
    )


def test_a_parent_gives_the_prior():
    train = pd.DataFrame({"town": list("aabc"), "land": list("XXXY"), "y": [1, 1, 0, 0]})
    model = se.Plan([se.Target("town", parent="land", smoothing=1)], target="y").fit(train)
    given = pd.DataFrame({"town": ["a", "new", "new"], "land": ["X", "X", "new"]})
    land = (2 + 0.5) / 4
    assert list(model.transform(given, training=False).town_target) == approx(
        [(2 + land) / 3, land, 0.5]
    )
    assert list(model.table("town").town_target) == approx([(2 + land) / 3, land / 2, 0.25 / 2])


def test_target_groups():
    y = [0.5, 0.5, 1.5, 1.5, 2.5, 2.5, 9.5, 9.5]  # the prior, 3.5, is nearest to c
    groups = rows(se.TargetGroups("x", groups=2, smoothing=0), list("aabbccdd"), list("abcdz"), y=y)
    assert groups == [[1, 0], [1, 0], [0, 1], [0, 1], [0, 1]]


def test_leave_one_out_in_training():
    train = pd.DataFrame({"x": ["a"] * 3, "y": [1, 0, 0]})
    model = se.Plan([se.LeaveOneOut("x", noise=0)], target="y").fit(train)
    assert list(model.transform(train, training=True).x_loo) == [0, 0.5, 0.5]


def test_information_value():
    model = se.Plan([se.WOE("x", regularization=0)], target="y").fit(
        pd.DataFrame({"x": LEVELS, "y": Y})
    )
    expected = (2 / 3 - 1 / 5) * math.log(2 / 3 * 5) + (1 / 3 - 4 / 5) * math.log(1 / 3 / 0.8)
    assert model.summary().keys[0].constants == approx({"information_value": expected})


def test_automatic_smoothing_has_the_least_leave_one_out_error():
    rng = np.random.default_rng(3)
    x = rng.integers(0, 60, 400)
    y = rng.normal(size=60)[x] * 0.5 + rng.normal(size=400)
    model = se.Plan([se.Target("x")], target="y").fit(pd.DataFrame({"x": x, "y": y}))

    def error(m):
        others = [y[(x == x[i]) & (np.arange(400) != i)] for i in range(400)]
        return sum(
            (y[i] - (o.sum() + m * y.mean()) / (len(o) + m)) ** 2 for i, o in enumerate(others)
        )

    best = min((2 ** (k / 2) for k in range(-2, 29)), key=error)
    assert model.summary().keys[0].constants["smoothing"] == approx(best, abs=0.005)
    assert 1 < best < 20


def test_level_table():
    model = se.Plan([se.Ordinal("x"), se.MEstimate("x")], target="y").fit(
        pd.DataFrame({"x": list("aab"), "y": [1, None, 0]})
    )
    assert model.table("x").to_dict("list") == {
        "x": ["a", "b"],
        "rows": [2, 1],
        "n": [1, 1],
        "s": [1, 0],
        "x_ordinal": [0, 1],
        "x_m_estimate": [0.75, 0.25],
    }
    assert model.summary().unlabelled_rows == 1
