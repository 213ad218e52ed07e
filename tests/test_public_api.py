"""What editors, type checkers and `help` show is true."""

import ast
import doctest
import inspect
import re
import sqlite3
import subprocess
import sys
import textwrap
import typing
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sqlenc as se
from sqlenc.options import REQUIRED, Configured
from sqlenc.sklearn import SQLEncoder

PUBLIC = {name: getattr(se, name) for name in se.__all__}
CONFIGURED = [
    each for each in PUBLIC.values() if isinstance(each, type) and issubclass(each, Configured)
]
METHODS = [
    getattr(cls, name)
    for cls in (se.Plan, se.Model)
    for name in vars(cls)
    if not name.startswith("_") and inspect.isroutine(getattr(cls, name))
]
WITH_EXAMPLES = [
    *(
        each
        for each in PUBLIC.values()
        if not (
            typing.is_typeddict(each) or (isinstance(each, type) and issubclass(each, Exception))
        )
    ),
    *METHODS,
    se.Plan.replace,
    SQLEncoder,
]


def named(each):
    return each.__qualname__


@pytest.mark.parametrize("each", WITH_EXAMPLES, ids=named)
def test_each_example_gives_what_it_shows(each, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame({"shop": ["a", "a", "b"]})
    names = {"se": se, "pd": pd, "duckdb": duckdb, "sqlite3": sqlite3, "Path": Path, "rows": rows}
    names["model"] = se.Plan([se.Count("shop")]).fit(rows)
    example = doctest.DocTestParser().get_doctest(each.__doc__, names, named(each), None, 0)
    report = []
    failed, tried = doctest.DocTestRunner().run(example, out=report.append)
    assert tried
    assert not failed, "".join(report)


def constructor(cls):
    """The arguments of the constructor that only type checkers read."""
    tree = ast.parse(textwrap.dedent(inspect.getsource(cls)))
    (found,) = (
        n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef) and n.name == "__init__"
    )
    return found.args


def shared_options(cls):
    rest = constructor(cls).kwarg
    return getattr(se, rest.annotation.slice.id) if rest else None


@pytest.mark.parametrize("cls", CONFIGURED, ids=named)
def test_the_typed_constructor_has_the_declared_options_and_defaults(cls):
    given, shared = constructor(cls), shared_options(cls)
    positional = [argument.arg for argument in given.args[1:]]
    assert tuple(positional + ([f"*{given.vararg.arg}"] if given.vararg else [])) == cls.positional
    defaults = dict.fromkeys(name.lstrip("*") for name in cls.positional)
    defaults |= dict(zip(positional[::-1], given.defaults[::-1], strict=False))
    defaults |= {a.arg: value for a, value in zip(given.kwonlyargs, given.kw_defaults, strict=True)}
    assert {*defaults, *(shared.__annotations__ if shared else ())} == set(cls.declared)
    for name, default in defaults.items():
        shown = REQUIRED if default is None else ast.literal_eval(default)
        assert shown is ... or shown == cls.declared[name].default, name


@pytest.mark.parametrize(
    "each",
    [*CONFIGURED, *METHODS, *filter(inspect.isfunction, PUBLIC.values()), SQLEncoder],
    ids=named,
)
def test_each_parameter_is_documented(each):
    names = set(inspect.signature(each).parameters) - {"self"}
    text = each.__doc__.partition(">>>")[0]
    if each in CONFIGURED and (shared := shared_options(each)):
        assert shared.__name__ in text
        names -= shared.__annotations__.keys()
    assert [name for name in names if not re.search(rf"`{name}\b|^ +{name}: ", text, re.M)] == []


RIGHT = """
import datetime
from typing import assert_type

import duckdb
import pandas as pd
import polars as pl

import sqlenc as se

plan = se.Plan(
    [
        se.OneHot("a", "b", min_count=5, order="frequency"),
        se.Ordinal(["c", "d"], unseen=-2),
        se.Hashing(se.Cross("a", se.Bucket("b", 8)), buckets=64, output="index"),
        se.Count("a", sketch=se.CountMin(1024), name="n"),
        se.Target("a", smoothing="auto", parent="b", scheme=se.KFold(3, by="user")),
    ],
    target="y",
    scheme=se.PointInTime("ts", window="30d", delay=datetime.timedelta(days=1)),
)
model = plan.fit(se.File("rows.csv", decimal=","))
assert_type(model.transform(pd.DataFrame(), training=True), pd.DataFrame)
assert_type(model.transform(pl.DataFrame(), training=True), pl.DataFrame)
assert_type(model.transform(pl.LazyFrame(), training=True), pl.LazyFrame)
assert_type(model.transform("rows.csv", training=True), duckdb.DuckDBPyRelation)
assert_type(model.summary(), se.Summary)
assert_type(se.diff(model, model), se.Diff)
assert_type(model.to_dbt(".", dialect="duckdb", name="f", source="raw.rows"), se.Changes)
"""
WRONG = {
    'se.OneHot("a", min_cuont=5)': "call-arg",
    'se.OneHot("a", order="biggest")': "arg-type",
    'se.Hashing("a", bucket=8)': "call-arg",
    'se.Hashing("a", buckets="8")': "arg-type",
    'se.Count("a", normalise=True)': "call-arg",
    'se.Count("a", log="yes")': "arg-type",
    'se.Target("a", smothing=5)': "call-arg",
    'se.Target("a", noise="some")': "arg-type",
    "se.KFold(fold=3)": "call-arg",
    'se.PointInTime("ts", delay=[30])': "arg-type",
    'se.Numeric("a", scale="normal")': "arg-type",
    'se.Numeric("a", imput=0)': "call-arg",
    'se.DatePart("a", "week")': "arg-type",
    'se.Bucket("a", 8, slat="x")': "call-arg",
    'se.Cross("a", 1.5)': "arg-type",
    'se.Plan([], taget="y")': "call-arg",
    'se.Plan([], task="ranking")': "arg-type",
    'model.to_dbt(".", dialect="duckdb", name="f", materialise="view")': "call-arg",
    'model.to_dbt(".", dialect="duckdb", name="f", lookups="csv")': "arg-type",
}


def test_mypy_passes_a_right_script_and_finds_each_mistake(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(RIGHT + "\n".join(WRONG))
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--follow-imports=silent", script],
        cwd=Path(se.__file__).parents[1],
        capture_output=True,
        text=True,
    )
    lines = script.read_text().splitlines()
    errors = re.findall(r"script.py:(\d+): error: .*\[([\w-]+)\]$", done.stdout, re.M)
    assert {lines[int(number) - 1]: code for number, code in errors} == WRONG, done.stdout


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
@pytest.mark.parametrize("form", ["wide", "long"])
def test_transform_gives_the_type_of_frame_that_it_got(make, form):
    rows = make({"shop": ["a", "b"]})
    assert type(se.Plan([se.Count("shop")]).fit(rows).transform(rows, form=form)) is type(rows)
