"""Random plans on random tables: the in-process engines against `transform`."""

import random

import pytest

import sqlenc as se
from tests.support import catalog, data
from tests.support.compare import assert_sql_matches

KEYS = [
    "city",
    "shop",
    "size",
    "customer",
    se.Cross("shop", "size"),
    se.Bucket("city", 5),
    se.Bins("size", 3),
    se.Cross(se.Clean("city"), se.DatePart("ts", "weekday")),
    se.Cross("customer", se.Bucket("size", 2)),
]
ALPHABET = "aAbá ß_%'\"\\|~$-{}.01\n東😀"


def is_tied(encoder):
    """Whether it needs the very columns that it has."""
    options = map(encoder.options().get, ("mapping", "parent", "table", "like"))
    return any(options) or encoder.family == "numeric"


def random_case(seed):
    rng = random.Random(seed)
    task, scheme = rng.choice(list(data.TASKS)), rng.choice(list(catalog.SCHEMES.values()))
    encoders = rng.sample(
        [e for e in catalog.EVERY if catalog.suits(e, task, scheme)], rng.randint(1, 5)
    )
    encoders = [
        e if is_tied(e) else e.replace(columns=rng.sample(KEYS, rng.randint(1, 2)))
        for e in encoders
    ]

    def table(own_seed):
        levels = [
            "".join(rng.choices(ALPHABET, k=rng.randint(0, 3))) for _ in range(rng.randint(1, 12))
        ]
        return data.table(rng.randint(25, 80), own_seed, [*levels, *[None] * rng.randint(0, 1)])

    train, new = table(seed), table(seed + 1)
    if rng.random() < 0.3:
        train["id"] = "é" + train.id.astype(str)
    return catalog.plan(encoders, task, scheme=scheme, seed=seed).fit(train), train, new


@pytest.mark.engines("duckdb", "sqlite", "clickhouse", "datafusion")
@pytest.mark.parametrize("seed", range(10))
@pytest.mark.many_cases
def test_random_plans(engine, seed):
    model, train, new = random_case(seed)
    assert_sql_matches(engine, model, train, training=True)
    assert_sql_matches(engine, model, new, training=False)
