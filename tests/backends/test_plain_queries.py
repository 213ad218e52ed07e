"""NumPy gives DuckDB's very bits and types, or leaves the query to it."""

import hashlib
import math
import operator
import random

import numpy as np
import pyarrow as pa
import pytest
from sqlglot import exp

from sqlenc import sql
from sqlenc.backends import blocks, plain_queries
from sqlenc.backends.local import Local
from sqlenc.sql.dialects import DUCKDB
from sqlenc.sql.query import Query

COLUMNS = {
    "small": pa.array([0, 1, -1, 7, None, -8, 2, 1], pa.int32()),
    "large": pa.array([2**31, -(2**31), 2**53 + 1, 3, 0, None, 5, -9]),
    "huge": pa.array([2**63 - 1, -(2**63), 0, 1, 2, 3, 4, None]),
    "row": pa.array([4, 2, 7, 0, 1, 3, 6, 5]),
    "double": pa.array([0.0, -0.0, 0.1, 2.5, None, -3.5, 1e-300, 7.0]),
    "positive": pa.array([0.3, 1.0, 2.0, 1e10, 5e-324, 17.25, 3.0, 0.5]),
    "wild": pa.array([math.inf, -math.inf, 1e308, 1.0, None, 0.0, 2.0, 3.0]),
    "nan": pa.array([math.nan, 1.0, 2.0, None, 0.0, -1.0, 3.0, 4.0]),
    "byte": pa.array([127, -128, 0, 1, None, 2, 3, 4], pa.int8()),
    "single": pa.array([0.1, 1.0, 2.5, None, 0.0, -1.0, 3.0, 4.0], pa.float32()),
    "flag": pa.array([True, False, None, True, False, True, None, False]),
    "text": pa.array(["", "a", None, "é", "B", "10", "a", "😀"], pa.large_string()),
    "word": pa.array(["1.0", "1x0", "a\n", "a\\", None, "%", "e\u0301", "a\0"]).dictionary_encode(),
}
TEXTS = ["", "a", "é", "10", ":", "B"]
PATTERNS = ["%.0", "_", "a_", "a%", "%", "", "_%0", "%\\", "__", "%a%"]
TABLE = pa.table(COLUMNS)
TIMES = [0, -1, 10**15, None, 5, -(10**16), 7, 8]
TABLE = TABLE.append_column("time", pa.array(TIMES, pa.timestamp("us")))
TABLE = TABLE.append_column("zoned", pa.array(TIMES, pa.timestamp("us", "Asia/Tokyo")))
NUMBERS = [name for name in COLUMNS if name not in ("flag", "text", "word")]
CONSTANTS = [0, 1, 2, -3, 10, 2**31 - 1, 2**31, 0.0, 0.5, -2.0, 1e300, None]


def number(rng, depth):
    if not depth:
        is_column = rng.random() < 0.7
        return sql.column(rng.choice(NUMBERS)) if is_column else sql.literal(rng.choice(CONSTANTS))

    def any_number():
        return sql.grouped(number(rng, rng.randrange(depth)))

    def test():
        return condition(rng, rng.randrange(depth))

    return rng.choice(
        [
            lambda: rng.choice([operator.add, operator.sub, operator.mul])(
                any_number(), any_number()
            ),
            lambda: any_number() % rng.choice([any_number(), 5, 2**31 - 1]),
            lambda: rng.choice([sql.divide, sql.ratio])(sql.double(any_number()), any_number()),
            lambda: rng.choice([exp.Abs, exp.Neg])(this=exp.Paren(this=any_number())),
            lambda: rng.choice([exp.Exp, exp.Ln, exp.Sqrt, exp.Floor])(this=any_number()),
            lambda: rng.choice([sql.least, sql.greatest, sql.coalesce])(any_number(), any_number()),
            lambda: exp.Nullif(this=any_number(), expression=any_number()),
            lambda: sql.cast(any_number(), rng.choice(["DOUBLE", "FLOAT", "BIGINT", "TINYINT"])),
            lambda: sql.cast(test(), "INT"),
            lambda: sql.case((test(), any_number()), (test(), 1), otherwise=any_number()),
            lambda: sql.case((test(), any_number())),
            lambda: sql.case((test(), any_number()), otherwise=sql.call("ERROR", "no")),
            lambda: sql.switch(any_number(), [(0, 5), (1, None), (2, 0.5)]),
            lambda: sql.by_range(any_number(), [-1.0, 0.0, 2.5], [3, 2, 1, 0]),
            lambda: sql.call("TRUNC", any_number()),
            lambda: DUCKDB.apply(DUCKDB.microseconds, sql.column(rng.choice(["time", "zoned"]))),
            lambda: DUCKDB.apply(DUCKDB.number, any_number()),
            lambda: DUCKDB.apply(DUCKDB.hash, text(rng, depth - 1)),
            lambda: sql.switch(
                text(rng, depth - 1), zip(rng.choices(TEXTS, k=3), [0, 1, 2], strict=True)
            ),
            lambda: exp.Length(this=text(rng, depth - 1)),
        ]
    )()


def text(rng, depth):
    def any_text():
        return sql.grouped(text(rng, depth - 1))

    def test():
        return condition(rng, depth - 1)

    plain = [sql.column("text"), sql.column("word"), sql.literal(rng.choice(TEXTS))]
    if depth < 1 or rng.random() < 0.3:
        return rng.choice(plain)
    return rng.choice(
        [
            lambda: sql.concat("id:", sql.cast(number(rng, depth - 1), "TEXT")),
            lambda: rng.choice([sql.concat, sql.coalesce])(any_text(), any_text()),
            lambda: sql.case((test(), any_text()), (test(), None), otherwise=any_text()),
            lambda: sql.case((test(), any_text())),
        ]
    )()


def condition(rng, depth):
    def any_number():
        return sql.grouped(number(rng, depth))

    def test():
        return exp.Paren(this=condition(rng, max(depth - 1, 0)))

    compare = rng.choice([exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE])
    return rng.choice(
        [
            lambda: sql.column("flag"),
            lambda: compare(this=any_number(), expression=any_number()),
            lambda: compare(this=sql.grouped(text(rng, depth)), expression=text(rng, 0)),
            lambda: sql.like(text(rng, depth), rng.choice(PATTERNS)),
            lambda: sql.among(text(rng, depth), rng.sample([*TEXTS, None], 3)),
            lambda: sql.is_null(text(rng, depth)),
            lambda: rng.choice([sql.is_null, sql.not_null])(any_number()),
            lambda: sql.among(any_number(), rng.sample(CONSTANTS, 3)),
            lambda: sql.between(any_number(), any_number(), any_number()),
            lambda: rng.choice([sql.all_of, sql.any_of])([test(), test()]),
            lambda: exp.Not(this=test()),
        ]
    )()


def random_select(rng, query):
    items = {"v": rng.choice([number, number, condition, text])(rng, rng.randint(1, 3))}
    where = condition(rng, 0) if rng.random() < 0.3 else None
    step = query.add("step", sql.select(items | sql.columns(["row"]), "given", where=where))
    v, row = sql.column("v"), sql.column("row")
    figures = {"low": exp.Min(this=v), "high": exp.Max(this=v), "n": sql.count(v), "m": sql.count()}
    order = [exp.Ordered(this=row, desc=rng.random() < 0.5)]
    return rng.choice(
        [
            sql.select([exp.Star()], step, order=order),
            sql.select([v], step, order=order, limit=3),
            sql.select(figures, step),
            sql.select([v], step, distinct=True),
        ]
    )


def in_duckdb(query, select, table):
    return Local().fetch(query.render(select), {"given": table})


def shown(table, select):
    """Of 0.0 and -0.0, MIN and DISTINCT may give either."""
    rows = [list(row.values()) for row in table.to_pylist()]
    if select.args["order"]:
        return repr(rows)
    return sorted(repr([0.0 if own == 0 else own for own in row]) for row in rows)


@pytest.mark.parametrize("seed", range(4))
def test_random_queries(seed, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", [8, 3][seed % 2])
    rng, answered = random.Random(seed), 0
    for _ in range(500):
        select = random_select(rng, query := Query(DUCKDB))
        # Whether a bad value in a row that is left out stops a query is up to the engine.
        whole = plain_queries.answer(query, sql.select([exp.Star()], "step"), {"given": TABLE})
        found = plain_queries.answer(query, select, {"given": TABLE})
        if found is not None and whole is not None:
            expected, answered = in_duckdb(query, select, TABLE), answered + 1
            assert found.schema == expected.schema, query.render(select)
            assert shown(found, select) == shown(expected, select), query.render(select)
    assert answered > 100


@pytest.mark.parametrize("function", [exp.Exp, exp.Ln, exp.Sqrt])
def test_functions_agree_to_the_last_bit(function):
    table = pa.table({"x": np.random.default_rng(0).random(200_000) * 30})
    select, query = sql.select({"v": function(this=sql.column("x"))}, "given"), Query(DUCKDB)
    assert plain_queries.answer(query, select, {"given": table}) == in_duckdb(query, select, table)


def test_a_column_that_starts_within_its_buffer():
    select, table = sql.select(sql.columns(COLUMNS.keys() - {"nan"}), "given"), TABLE.slice(3)
    found = plain_queries.answer(Query(DUCKDB), select, {"given": table})
    assert found.to_pylist() == table.select(found.column_names).to_pylist()


@pytest.mark.parametrize(
    "select",
    [
        sql.select({"v": sql.column("huge") + 1}, "given"),
        sql.select({"v": sql.column("row") > sql.column("nan")}, "given"),
        sql.select({"v": sql.count() + 1}, "given"),
        sql.select({"v": sql.over(exp.RowNumber())}, "given"),
        sql.select({"v": sql.column("row")}, "given", group=[sql.column("row")]),
        sql.select({"v": sql.column("small")}, "given", order=[sql.column("v")]),
    ],
    ids=["overflow", "NaN", "inner aggregate", "window", "group", "NULL in an order"],
)
def test_declined(select):
    assert plain_queries.answer(Query(DUCKDB), select, {"given": TABLE}) is None


@pytest.mark.parametrize(
    "item", [sql.count() + 1, exp.Explode(this=exp.Array(expressions=[sql.literal(1)] * 2))]
)
def test_an_unread_item_that_changes_the_rows_is_declined(item):
    query = Query(DUCKDB)
    select = sql.select(
        [sql.column("v")], query.add("step", sql.select({"v": 1, "w": item}, "given"))
    )
    assert len(in_duckdb(query, select, TABLE)) != len(TABLE)
    assert plain_queries.answer(query, select, {"given": TABLE}) is None


@pytest.mark.parametrize("compare", [exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE])
def test_nan_is_greater_than_any_number(compare):
    test, query = compare(this=sql.column("nan"), expression=sql.column("wild")), Query(DUCKDB)
    select = sql.select({"v": test}, "given")
    assert plain_queries.answer(query, select, {"given": TABLE}) == in_duckdb(query, select, TABLE)


@pytest.mark.parametrize("count", [100, 6000])
def test_few_texts_and_many_have_the_hash_of_hashlib(count):
    given = [None if n % 9 == 1 else "é" * (n % 70) + str(n or "") for n in range(count)]
    select = sql.select({"v": DUCKDB.apply(DUCKDB.hash, sql.column("x"))}, "given")
    found = plain_queries.answer(Query(DUCKDB), select, {"given": pa.table({"x": given})})
    digests = (own if own is None else hashlib.md5(own.encode()).hexdigest() for own in given)
    assert found["v"].to_pylist() == [own and int(own[:8], 16) for own in digests]
