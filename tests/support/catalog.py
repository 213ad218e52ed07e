"""Every registered encoder, with its main options. A new encoder joins by being registered."""

import sqlenc as se
from sqlenc.encoders import ENCODERS
from sqlenc.encoders.statistic import Statistic, Supervised
from tests.support.data import TASKS

ROUTE = se.Cross("shop", "size")
_NARROW = {se.Polynomial: {"degree": 3}, se.MultiHot: {"separator": ","}}
_NARROW[se.Fixed] = {
    "table": {"a": [0.1, 1], "": [-2, 2], None: [1e-9, 3]},
    "names": ["u", "v"],
    "default": [0, 0],
}

_NARROW[se.Aggregate] = {"of": "part", "stats": ["count", "mean"]}
_COLUMNS = {se.MultiHot: "tags", se.Numeric: "size"}

PLAIN = [cls(_COLUMNS.get(cls, "city"), **_NARROW.get(cls, {})) for cls in ENCODERS]
VARIANTS = [
    se.OneHot("shop", "size", ROUTE, values=(-1, 0.5)),
    se.OneHot("city", min_count=5),
    se.OneHot("shop", unseen="null"),
    se.Ordinal("city", max_levels=6, order="frequency"),
    se.Ordinal("shop", mapping={"north": 0.1, "North": 2, "south": 3, "east": -7}, unseen=99),
    se.MultiHot("tags", separator=",", max_levels=3),
    se.Effect("shop", "size"),
    se.Binary("shop", se.Bucket("city", 7), start=0),
    se.BaseN("city", base=5),
    se.Helmert("size"),
    se.Dummy(
        se.Bins("size", 3), se.Cross(se.Clean("shop"), se.Bins("size", edges=[1])), missing="null"
    ),
    se.Fixed(
        "shop",
        table={"north": 1, "south": -1, "east": None},
        names=["u", "v"],
        indicators=True,
        default=0,
    ),
    se.Hashing("shop", "tags", buckets=7, shared=True, like="category_encoders"),
    se.Polynomial("shop"),
    se.Hashing("city", "size", ROUTE, buckets=2**31, output="index", signed=True),
    se.Hashing("shop", "tags", buckets=4, signed=True, shared=True, separator=","),
    se.Count("size", ROUTE, normalize=True),
    se.Count("city", log=True, unseen=-1),
    se.Count("city", sketch=se.CountMin(8, 2)),
    se.BinCounts(
        "city", stats=["total", "odds", "log_odds", "odds_ratio", "negative_rate"], smoothing=0
    ),
    se.BinCounts("city", min_count=4, log=True),
    se.BinCounts("city", sketch=se.CountMin(8, 2), stats=["positives", "rate"]),
    se.Target("size", ROUTE, se.Cross(se.Bucket("city", 3), "shop"), smoothing=2, center=True),
    se.Target("city", parent=["size", "shop"]),
    se.Target("city", smoothing=0, unseen="null"),
    se.Target("city", min_samples=3, max_levels=10, noise=0.5),
    se.JamesStein("shop"),
    se.GLMM("shop", missing="null"),
    se.WOE("shop", prior="uniform"),
    se.Quantile("shop", q=[0, 0.25, 1], m=0),
    se.TargetStats("shop", stats=["mode", "median"]),
    se.TargetStats("shop", stats=["variance", "skewness", "kurtosis"]),
]
EVERY = PLAIN + VARIANTS

SCHEMES = {
    "k_fold": se.KFold(),
    "by_group": se.KFold(3, by="customer"),
    "own_folds": se.KFold(column="part"),
    "nested": se.NestedKFold(3, 2),
    "ordered": se.Ordered(2),
    "ordered_by": se.Ordered(by="ts"),
    "other_rows": se.OtherRows(),
    "past": se.PointInTime("ts"),
    "window": se.PointInTime("ts", delay="12h", window="5d"),
    "decay": se.PointInTime("ts", delay="1d", window="12d", half_life="2d"),
    "late_targets": se.PointInTime("ts", window="9d", known_at="settled", refresh="2d"),
    "holdout": se.Holdout("ts", "2024-03-12"),
}


def suits(encoder, task, scheme=SCHEMES["k_fold"]):
    if isinstance(encoder, Supervised) and task not in encoder.tasks:
        return False
    if not isinstance(encoder, Statistic):
        options = encoder.options()
        counts_rows = options.get("min_count") or options.get("max_levels")
        return not (counts_rows and scheme.hides_future)
    return (encoder.adds_up or scheme.serves_order_statistics) and not (
        encoder.pools and scheme.hides_future
    )


def first_task(encoder):
    return next(task for task in ("regression", "binary") if suits(encoder, task))


def plan(encoders, task="binary", **options):
    return se.Plan(encoders, **{"row_id": "id", **TASKS[task], **options})
