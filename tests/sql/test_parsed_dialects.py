"""Dialects whose own engines do not run here: sqlfluff parses them, and snapshots show each change.

After a change, run the tests with UPDATE_SNAPSHOTS=1 and review the diff.
"""

import datetime as dt
import os
import re
from pathlib import Path

import pandas as pd
import pytest
from sqlfluff.core import FluffConfig, Linter

import sqlenc as se
from sqlenc.sql.dialects import DIALECTS
from tests.support import catalog, data
from tests.support.engines import ENGINES

PARSED_ONLY = sorted(DIALECTS.keys() - {engine.dialect for engine in ENGINES.values()})
SNAPSHOTS = Path(__file__).parents[1] / "snapshots"
ROWS = pd.DataFrame(
    {
        "id": ["r1", "r2", "r3", "r4"],
        "city": ["O'Brien", "東京 ", "back\\", None],
        "size": [1, 2, 2, None],
        "zip": ["10", "20", "10", "30"],
        "Is Open": [True, False, True, None],
        "day": [dt.date(2024, 1, 5)] * 4,
        "text": ["a b", "b", "", None],
        "ts": pd.date_range("2024-01-01 10:00", periods=4),
        "y": [0.5, 2.25, 4.0, None],
    }
)


def queries(dialect):
    """Between them, these use every function, frame and collation that sqlenc emits."""
    words = [] if dialect == "redshift" else [se.MultiHot("text", separator=" ")]
    serving = [
        se.OneHot("city"),
        se.BaseN("size", base=3, unseen="error"),
        se.Count("zip", se.Cross("Is Open", "day")),
    ]
    serving += [se.Hashing(se.Cross("city", "size"), buckets=2, signed=True), *words]
    training = [
        se.SigmoidTarget("city", max_levels=3, noise=1),
        se.TargetStats("size", stats=["median", "skewness"]),
        se.Count(
            "size", log=True, scheme=se.PointInTime("ts", delay="1d", window="9d", half_life="2d")
        ),
    ]
    model = se.Plan(serving, row_id="id").fit(ROWS)
    yield model.sql("analytics.shops", dialect=dialect)
    yield (
        se.Plan(training, target="y", row_id="id")
        .fit(ROWS)
        .sql("analytics.shops", dialect=dialect, training=True)
    )
    yield (
        se.Plan([se.Effect("size")], row_id="id")
        .fit(ROWS)
        .sql("SELECT * FROM shops", dialect=dialect, form="long")
    )
    yield se.Plan([se.Count("size")]).fit(ROWS).check_sql(dialect=dialect)


def load_script(dialect, folder, **options):
    model = se.Plan([se.Count("k")]).fit(pd.DataFrame({"k": [f"level {at}" for at in range(201)]}))
    model.export_lookups(folder, dialect=dialect, schema="analytics", **options)
    script = (folder / "load.sql").read_text(encoding="utf-8")
    return re.sub(r"( +.*'level (?!99')\d\d+'.*\n)+", "", script)


def parse_errors(sql, dialect):
    config = FluffConfig(
        overrides={"dialect": dialect, "templater": "raw", "large_file_skip_byte_limit": 0}
    )
    return [
        str(violation)[:300] for violation in Linter(config=config).parse_string(sql).violations
    ]


@pytest.mark.parametrize("dialect", PARSED_ONLY)
def test_snapshot(dialect, tmp_path):
    location = {"snowflake": "@stage/lookups", "tsql": None}.get(dialect, "s3://bucket/lookups")
    script = load_script(dialect, tmp_path, location=location)
    text = ";\n\n".join([*queries(dialect), script])
    if os.environ.get("UPDATE_SNAPSHOTS"):
        (SNAPSHOTS / f"{dialect}.sql").write_text(text, encoding="utf-8")
    assert text == (SNAPSHOTS / f"{dialect}.sql").read_text(encoding="utf-8")
    # Snowflake's manual allows the empty list, and sqlfluff does not know that.
    assert parse_errors(text.replace(" NULL_IF = ()", ""), dialect) == []


@pytest.mark.parametrize("dialect", ["athena", "databricks", "tsql"])  # the others run them all
def test_every_encoder_and_scheme_parses(dialect):
    rows = data.table(30, levels=["a", "b", None])
    schemes = [
        se.MEstimate("shop", scheme=catalog.SCHEMES[name])
        for name in ("nested", "ordered", "other_rows", "holdout")
    ]
    for some in (catalog.PLAIN, schemes):  # together they pass the parser's limit on nodes
        text = catalog.plan(some).fit(rows).sql("t", dialect=dialect, training=True)
        assert parse_errors(text, dialect) == []


def test_the_parser_can_fail():
    assert parse_errors("SELECT a FROM FROM t", "snowflake")


def test_snowflake_folds_plain_names():
    sql = (
        se.Plan([se.OneHot("size", "Is Open")]).fit(ROWS).sql("t", dialect="snowflake", keep=["id"])
    )
    assert all(name in sql for name in ('src."SIZE"', 'src."Is Open"', 'src."ID",', 'AS "SIZE_1"'))


def test_what_a_dialect_cannot_express_is_refused():
    with pytest.raises(
        se.UnsupportedError, match=r"MultiHot\('text'\): redshift cannot split.*first"
    ):
        se.Plan([se.MultiHot("text", separator=" ")]).fit(ROWS).sql("t", dialect="redshift")
    with pytest.raises(
        se.UnsupportedError, match="postgres cannot have a column called 'xxx.*Rename"
    ):
        se.Plan([se.Count("x" * 64)]).fit(pd.DataFrame({"x" * 64: [1]})).sql(
            "t", dialect="postgres"
        )
    with pytest.raises(se.UnsupportedError, match="NUL"):
        se.Plan([se.Count("x")]).fit(pd.DataFrame({"x": ["a\0"]})).sql("t", dialect="postgres")
