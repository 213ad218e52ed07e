"""Seeded walks over all that can happen to a deployment. Expected values are counted by hand."""

import random
import shutil
from collections import Counter
from contextlib import ExitStack, closing, suppress

import duckdb
import pandas as pd
import psycopg
import pytest

import sqlenc as se
from tests.support.breaking import cut_off
from tests.support.dbt import OPTIONS, Warehouse

LEVELS = 260
PLAN = se.Plan([se.Count("a"), se.Count("b")], row_id="id")
both_engines = pytest.mark.engines("duckdb", "postgres")


def rows_from(first, count):
    ids = pd.Series(range(first, first + count))
    return pd.DataFrame(
        {
            "id": ids,
            "a": "a" + (ids % LEVELS).astype(str),
            "b": "b" + (ids * 7 % LEVELS).astype(str),
        }
    )


class Refits:
    """Each has more rows than the last, so no two agree on a level, and none gives a level 0."""

    def __init__(self):
        self.counts = {}

    def next(self):
        rows = rows_from(0, LEVELS * (len(self.counts) + 1))
        model = PLAN.fit(rows)
        self.counts[model.fingerprint] = Counter([*rows.a, *rows.b])
        return model

    def behind(self, rows):
        """The one model that gives all of these (a, b, a_count, b_count)."""
        assert len(rows) >= LEVELS
        (only,) = (
            fingerprint
            for fingerprint, counts in self.counts.items()
            if all((counts[a], counts[b]) == (x, y) for a, b, x, y in rows)
        )
        return only


class Reader:
    """A session that reads now and then, in transactions that last for several steps."""

    def __init__(self, con, begin, query):
        self.con, self.begin, self.query, self.is_open = con, begin, query, False

    def open(self):
        self.close()
        self.con.execute(self.begin)
        self.con.execute("SELECT COUNT(*) FROM information_schema.schemata").fetchall()
        self.is_open = True

    def close(self):
        if self.is_open:
            self.con.execute("ROLLBACK")
        self.is_open = False

    def read(self):
        try:
            return self.con.execute(self.query).fetchall()
        except psycopg.Error, duckdb.Error:
            self.close()
            return None


def readers_of(engine, stack, query):
    if engine.dialect == "duckdb":
        return [Reader(stack.enter_context(engine.con.cursor()), "BEGIN", query) for _ in range(2)]
    return [
        Reader(
            stack.enter_context(closing(psycopg.connect(engine.con.info.dsn, autocommit=True))),
            f"BEGIN ISOLATION LEVEL {level}",
            query,
        )
        for level in ("READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE")
    ]


@both_engines
@pytest.mark.parametrize("seed", range(2))
def test_every_read_gives_one_whole_model_or_an_error(engine, seed):
    rng, refits, name = random.Random(seed), Refits(), f"walk_{seed}.features"
    engine.execute(f"CREATE SCHEMA walk_{seed}")
    source, model, seen = engine.load(rows_from(0, LEVELS)), refits.next(), Counter()
    options = {"source": source, "name": name, "lock_timeout": "20ms"}
    query = f"SELECT a, b, a_count, b_count FROM {name}"
    model.deploy(engine.con, **options)

    def deploy():
        model.deploy(engine.con, **options, materialize=rng.choice(["view", "view", "table"]))

    def roll_back():
        se.rollback(engine.con, name, lock_timeout="20ms")

    def killed():
        with cut_off(rng.randrange(30)):
            rng.choice([deploy, deploy, roll_back])()

    with ExitStack() as stack:
        readers = readers_of(engine, stack, query)
        for step in range(60):
            action = rng.choice(
                ["refit", "refit", "deploy", "kill", "rollback", "source", "open", "open"]
            )
            try:
                if action == "refit":
                    model = refits.next()
                if action == "source":
                    for reader in readers:
                        reader.close()
                    engine.execute(f"ALTER TABLE {source} ADD COLUMN extra_{step} INT")
                    engine.execute(
                        f"INSERT INTO {source} (id, a, b) VALUES ({-step - 1}, 'new', 'b1')"
                    )
                elif action == "open":
                    rng.choice(readers).open()
                else:
                    {"kill": killed, "rollback": roll_back}.get(action, deploy)()
                seen[action] += 1
            except se.DatabaseError:
                seen["refused"] += 1
            listed = se.deployments(engine.con, schema=f"walk_{seed}").query("live")
            assert listed.fingerprint.tolist() == [refits.behind(engine.fetch(query)[1])], step
            for reader in readers:
                if rng.random() < 0.25:
                    was_open, found = reader.is_open, reader.read()
                    assert (was_open and found is None) or refits.behind(found), step
                    seen["read in a transaction"] += was_open
                if rng.random() < 0.15:
                    reader.close()
    deploy()
    assert refits.behind(engine.fetch(query)[1]) == model.fingerprint
    assert min(seen[own] for own in ("refit", "refused", "read in a transaction")) > 0, seen


COMMANDS = [
    "seed",
    "run",
    "run -s features",
    "build",
    "build -s features",
    "build -s +features",
    "build -s state:modified+ --state state",
    "build --exclude resource_type:seed",
]


@both_engines
def test_a_green_dbt_build_means_right_rows(engine, tmp_path):
    materialize = "incremental" if engine.dialect == "duckdb" else "view"
    rng, refits = random.Random(f"{engine.dialect} {materialize}"), Refits()
    warehouse, outcomes = Warehouse(engine, tmp_path / "project"), Counter()
    (warehouse.folder / "models/stg_flights.sql").unlink()
    options = OPTIONS | {"ref": None, "source": "raw.flights", "dialect": engine.dialect}
    warehouse.add(rows_from(0, LEVELS))
    (model := refits.next()).to_dbt(warehouse.folder, materialize=materialize, **options)
    assert warehouse.dbt("build") == set()
    shutil.copytree(warehouse.folder / "target", warehouse.folder / "state")
    for step, command in enumerate([*rng.sample(COMMANDS, len(COMMANDS)), "build"], 1):
        change = rng.choice(["refit", "refit", "rows", "edit", "empty"])
        if change == "refit" or step == 1:
            (model := refits.next()).to_dbt(warehouse.folder, name="features")
        elif change == "rows":
            warehouse.add(rows_from(1000 * step, 5))
        elif change == "edit":
            warehouse.execute(f"UPDATE raw.flights SET a = 'new' WHERE id = {step}")
        else:
            with suppress(psycopg.errors.UndefinedTable, duckdb.CatalogException):
                warehouse.execute(
                    f"DELETE FROM {{schema}}.features_{model.fingerprint}_a_count_lookup"
                )
        statuses = warehouse.run(*command.split())
        is_green = set(statuses.values()) <= {"success", "pass", "warn"} and "features" in statuses
        outcomes[is_green] += 1
        try:
            found = warehouse.query(
                "SELECT id, a, b, a_count, b_count FROM {schema}.features ORDER BY id"
            )
        except psycopg.Error, duckdb.Error:
            assert not (is_green and command.startswith("build")), (step, command)
            continue
        behind = refits.behind(found.iloc[:, 1:].values.tolist())
        if is_green:
            assert behind == model.fingerprint, (step, command)
            assert found.iloc[:, :3].equals(
                warehouse.query("SELECT id, a, b FROM raw.flights ORDER BY id")
            )
    assert is_green
    assert outcomes[False]
