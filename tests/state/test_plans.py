"""Plans in Python and YAML, and their faults."""

import contextlib
import datetime as dt
import inspect

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sqlenc as se
from sqlenc.state import plan_file
from tests.support import catalog, data


def test_yaml_and_python_share_their_names():
    text = """
    target: late
    row_id: id
    scheme: {scheme: point_in_time, column: ts, window: 30d}
    types: {flight: integer}
    encoders:
      - {encoder: one_hot, columns: origin}
      - encoder: target
        columns: [dest, {cross: [origin, {bucket: dest, buckets: 8}]}]
        scheme: kfold
      - {encoder: count, columns: [flight], sketch: {width: 64, depth: 2}}
    """
    assert se.Plan.from_yaml(text) == se.Plan(
        [
            se.OneHot("origin"),
            se.Target("dest", se.Cross("origin", se.Bucket("dest", 8)), scheme=se.KFold()),
            se.Count("flight", sketch=se.CountMin(width=64, depth=2)),
        ],
        target="late",
        row_id="id",
        scheme=se.PointInTime("ts", window=dt.timedelta(days=30)),
        types={"flight": "integer"},
    )


def test_levels_in_yaml_stay_as_written():
    levels = ["no", "007", "2024-01-05", "1_000", "12:30", "true", "7", "on"]
    plan = se.Plan.from_yaml(
        f"encoders: [{{encoder: ordinal, columns: [x], order: [{', '.join(levels)}]}}]"
    )
    rows = pd.DataFrame({"x": levels})
    assert list(plan.fit(rows).transform(rows).x_ordinal) == list(range(8))
    for level in ("1.10", "null", "True", "1e3"):
        with pytest.raises(se.PlanError, match=f"'{level}'.*in quotes"):
            se.Plan.from_yaml(
                f"encoders: [{{encoder: ordinal, columns: [x], order: [{level}]}}]"
            ).fit(pd.DataFrame({"x": [level]}))


@pytest.mark.parametrize("scheme", catalog.SCHEMES.values(), ids=repr)
def test_a_plan_survives_yaml(scheme):
    encoders = [
        se.Ordinal("a: b", order=[*filter(None, data.AWKWARD), "1e3", 1e-7, 2.0]),
        se.Target("no", noise=1e-9),
    ]
    plan = se.Plan(encoders, target="null", scheme=scheme)
    assert se.Plan.from_yaml(plan.to_yaml()) == plan


def test_faults_are_reported_together_with_the_nearest_names():
    text = """
    traget: late
    seed: -1
    encoders:
      - {encoder: one_hat, columns: [a]}
      - {encoder: target, columns: [a], smothing: 1, center: maybe}
      - {encoder: hashing, buckets: 0}
    """
    with pytest.raises(se.PlanError) as caught:
        se.Plan.from_yaml(text)
    expected = [
        "Did you mean 'target'",
        "Did you mean 'one_hot'",
        "Did you mean 'smoothing'",
        "not 'maybe'",
        "columns is missing",
        "buckets must be",
        "seed must be",
    ]
    lines = str(caught.value).splitlines()
    assert len(lines) == len(expected)
    assert all(part in line for part, line in zip(expected, lines, strict=True))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: se.Plan([]), "1 to 5,000 encoders"),
        (lambda: se.Plan([se.Target("x")]), "Target needs a target.*target="),
        (lambda: se.Plan([se.Target("y")], target="y"), "'y' is also a key"),
        (lambda: se.Plan([se.Target]), "must be like se.OneHot"),
        (lambda: se.Cross("a"), "2 to 16"),
        (lambda: se.KFold(1), "folds must be a whole number from 2"),
        (lambda: se.KFold(5, 2), "too many arguments"),
        (lambda: se.Binary("x", base=3), "no option 'base'"),
        (lambda: se.Ordinal("x", order={"a", "b"}), "order must be"),
        (lambda: se.Target("x", smoothing=float("nan")), "smoothing must be"),
        (lambda: se.PointInTime("t", window="1 month"), "'30d'"),
        (lambda: se.Hashing("x", buckets=2**30), "at most 16,777,216"),
        (lambda: se.Plan.from_yaml("a: 1\na: 2"), "Line 2 gives 'a' a second time"),
        (lambda: se.Plan.from_yaml("- a"), "is a mapping"),
        (lambda: se.Plan.from_yaml("a: [1"), "not valid YAML.*line 1"),
        (lambda: se.Plan.from_yaml("a: !!python/name:os.getcwd"), "not valid YAML"),
        (lambda: se.Plan.read("no such plan.yml"), "Cannot read the plan"),
    ],
)
def test_mistakes(make, message):
    with pytest.raises(se.PlanError, match=message):
        make()


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (se.Dummy("shop", reference="nort"), "reference='nort' is not a level of 'shop'"),
        (se.Ordinal("shop", order=["north"]), "'North', 'east', 'south', which order= leaves out"),
        (se.Ordinal("size", order=[-3, 0, 1, 2, 10, "x"]), "not all can be levels"),
        (se.Ordinal("size", order=[1, 1.0]), "2 times"),
        (se.MultiHot("tags"), "separator="),
        (se.OneHot("shopp"), "no column 'shopp'. Did you mean 'shop'"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_mistakes_that_only_the_rows_show(encoder, message):
    with pytest.raises(se.SqlencError, match=message):
        se.Plan([encoder]).fit(data.table())


@pytest.mark.parametrize(
    "source", ["", "t; DROP TABLE t", "a b c", "t AS u", "SELECT 1; SELECT 2", "'unclosed", None]
)
def test_a_source_is_one_table_or_one_select(source):
    model = se.Plan([se.Count("shop")]).fit(data.table())
    with pytest.raises(se.PlanError, match="one SELECT"):
        model.sql(source, dialect="postgres")


def test_plans_are_immutable_values():
    order = ["a", "b"]
    encoder = se.Ordinal("x", order=order)
    order.append("c")
    assert {encoder, se.Ordinal(["x"], order=("a", "b"))} == {encoder}
    with pytest.raises(AttributeError, match="immutable"):
        encoder.order = "sorted"
    assert str(inspect.signature(se.Hashing)).startswith(
        "(*columns, name=None, buckets=32, output='columns'"
    )


_WORDS = [
    "encoder",
    "encoders",
    "columns",
    "cross",
    "bucket",
    "buckets",
    "target",
    "ordinal",
    "count",
    "scheme",
    "holdout",
]
_WORDS += [
    "order",
    "mapping",
    "parent",
    "sketch",
    "types",
    "column",
    "cutoff",
    "window",
    "point_in_time",
    "x",
    "30d",
    "self",
]
_ATOMS = st.one_of(
    st.sampled_from(_WORDS),
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(max_size=4),
)
_VALUES = st.recursive(
    _ATOMS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_ATOMS, inner, max_size=4),
    max_leaves=8,
)


@settings(max_examples=400)
@given(
    encoder=st.sampled_from(catalog.EVERY),
    scheme=st.sampled_from(list(catalog.SCHEMES.values())),
    choices=st.data(),
)
def test_any_plan_loads_or_is_refused(encoder, scheme, choices):
    options = {
        **se.Plan([se.Count("x")], target="y").to_plain(),
        "scheme": scheme.to_plain(),
        "encoders": [encoder.to_plain()],
    }
    spoiled = choices.draw(st.sampled_from([options, options["scheme"], options["encoders"][0]]))
    spoiled[choices.draw(st.sampled_from(sorted(spoiled)) | st.sampled_from(_WORDS))] = (
        choices.draw(_VALUES)
    )
    text = plan_file.inline(options)
    cut = choices.draw(st.integers(0, len(text)))
    for written in (
        text,
        text[:cut] + choices.draw(st.text("{}[]:,&*!|>?'\"\n \\<", max_size=3)) + text[cut:],
    ):
        with contextlib.suppress(se.PlanError):
            plan = se.Plan.from_yaml(written)
            assert se.Plan.from_yaml(plan.to_yaml()) == plan
