"""Made-up rows, and plans that between them use every encoder and scheme."""

import datetime as dt
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from sqlenc.columns.keys import Bins, Clean, Cross, DatePart
from sqlenc.encoders import ENCODERS, Encoder
from sqlenc.encoders.aggregates import Aggregate
from sqlenc.encoders.codes import MultiHot, OneHot, Ordinal
from sqlenc.encoders.contrasts import Polynomial
from sqlenc.encoders.counts import Count, CountMin
from sqlenc.encoders.fixed import Fixed
from sqlenc.encoders.hashing import Hashing
from sqlenc.encoders.means import Target
from sqlenc.encoders.numeric import Numeric
from sqlenc.encoders.statistic import Supervised
from sqlenc.plan import Plan
from sqlenc.schemes.folds import KFold, NestedKFold
from sqlenc.schemes.rows import Ordered, OtherRows
from sqlenc.schemes.time import Holdout, PointInTime

AWKWARD = [
    *["a", "A", "á", "a ", " ", "", "null", None, "007", "7", "ss", "ß", "東京", "😀", "😁"],
    *["O'Brien", 'say "hi"', "back\\", "\\n", "line\nbreak", "cr\r\nlf", "tab\t", "--", "/* c */"],
    *["${x}", "{{ x }}", "%%a%%", "%s", "%(a)s", "?", ":a", "R&D", "&&", ";", "a|b"],
]
_ROWS = 240
_OPTIONS: dict[type, dict[str, Any]] = {
    Polynomial: {"degree": 2},
    Fixed: {"table": {"north": 0.5, "south": -1}},
    Hashing: {"buckets": 4},
}
_APART = (MultiHot, Aggregate, Numeric)
_SCHEMES = {
    "nested folds": NestedKFold(3, 2),
    "folds by group": KFold(3, by="town"),
    "ordered": Ordered(),
    "other rows": OtherRows(),
    "holdout": Holdout("ts", "2024-03-10"),
    "point in time": PointInTime("ts", delay="1d", window="9d", half_life="2d"),
}


def made_up_rows() -> pa.Table:
    """Each `ticket` is a level of its own, so that its lookup becomes a table."""
    rng, start = np.random.default_rng(0), dt.datetime(2024, 3, 1)

    def drawn(values: list[Any]) -> list[Any]:
        return [values[at] for at in rng.permutation(_ROWS) % len(values)]

    return pa.table(
        {
            "id": np.arange(_ROWS) * 3 - 20,
            "town": drawn(AWKWARD),
            "shop": drawn(["north", "North", "south", None]),
            "tags": drawn(["red,blue", "red", "Red,,red", "", None]),
            "ticket": [*AWKWARD, *(f"t{at}" for at in range(_ROWS - len(AWKWARD)))],
            "ts": drawn([str(start + dt.timedelta(hours=12 * at)) for at in range(40)]),
            "won": drawn([0, 0, 1, 0, 1, 1, 0, None]),
            "amount": np.round(rng.gamma(2, 5, _ROWS), 2),
        }
    )


def plan(*encoders: Encoder, target: str = "won", **options: Any) -> Plan:
    return Plan(encoders, target=target, row_id="id", **options)


def _each(*, supervised: bool, target: str) -> list[Encoder]:
    chosen = [cls for cls in ENCODERS if issubclass(cls, Supervised) == supervised]
    encoders = [cls("shop", **_OPTIONS.get(cls, {})) for cls in chosen if cls not in _APART]
    wins = [e for e in encoders if not isinstance(e, Supervised) or "binary" in e.tasks]
    return wins if target == "won" else [e for e in encoders if e not in wins]


def trials(*, splits_words: bool) -> Iterator[tuple[str, Plan]]:
    """What each plan tries. Both its serving and its training features are compared."""
    yield (
        "awkward levels",
        Plan([OneHot("town"), Count("town", Cross("town", "shop"))], row_id="id"),
    )
    yield (
        "hashing",
        Plan([Hashing("town", buckets=2**31, output="index", signed=True)], row_id="id"),
    )
    yield "codes and counts", Plan(_each(supervised=False, target="won"), row_id="id")
    yield "statistics of a class", plan(*_each(supervised=True, target="won"))
    numeric = _each(supervised=True, target="amount")
    yield "statistics of a number", plan(*numeric, Target("shop"), target="amount")
    yield (
        "parents and sketches",
        plan(Target("town", parent="shop"), Count("town", sketch=CountMin(8, 2))),
    )
    dates = [DatePart("ts", part) for part in ("year", "day", "weekday", "hour", "date")]
    derived = Ordinal(Bins("amount", 4, strategy="target"), Clean("town"), *dates)
    number = Numeric("amount", clip=(0.1, 0.9), log=True, impute="median", scale="standard")
    yield "bins, dates, cleaned text and numbers", plan(derived, number)
    extremes = Aggregate("shop", of="amount", stats=["std", "max", "distinct", "since_last"])
    recent = Aggregate("shop", of="amount", scheme=PointInTime("ts", window=["2d", "9d"]))
    yield "aggregates", plan(extremes, recent, scheme=PointInTime("ts"))
    if splits_words:
        words = MultiHot("tags", separator=","), Hashing("tags", buckets=3, separator=",")
        yield "words", Plan(words, row_id="id")
    for name, scheme in _SCHEMES.items():
        yield f"scheme: {name}", plan(Target("shop"), scheme=scheme)
