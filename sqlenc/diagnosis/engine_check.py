"""Runs the trials and a deployment's whole life in a scratch schema."""

import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from typing import Any

import numpy as np
import pyarrow as pa

from sqlenc import sql
from sqlenc.backends.catalog import Place
from sqlenc.backends.connections import opened
from sqlenc.backends.database import Database
from sqlenc.diagnosis import trials
from sqlenc.encoders.codes import OneHot
from sqlenc.encoders.means import Target
from sqlenc.errors import DatabaseError, DataError, SqlencError
from sqlenc.export.deploying.lifecycle import deployments, rollback, undeploy
from sqlenc.export.deploying.lookups import own_tables
from sqlenc.parity.verification import Verification
from sqlenc.plan import Plan
from sqlenc.sql.relations import qualified, table_named
from sqlenc.sql.statements import create_statement


@dataclass(frozen=True)
class EngineCheck:
    """What `verify_engine` found: the `results` have None for each trial that passed.

    It holds no data of yours, so it can go into a bug report.

    >>> print(se.EngineCheck("duckdb", "0.1.0", {"hashing": None, "words": "it differs"}))
    sqlenc 0.1.0 on duckdb: 1 of 2 trials passed.
      FAILED words: it differs
    """

    dialect: str
    version: str
    results: Mapping[str, str | None]

    @property
    def ok(self) -> bool:
        return not any(self.results.values())

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        failed = [f"  FAILED {name}: {why}" for name, why in self.results.items() if why]
        passed = f"{len(self.results) - len(failed)} of {len(self.results)} trials passed."
        return "\n".join([f"sqlenc {self.version} on {self.dialect}: {passed}", *failed])

    __repr__ = __str__


def _require(holds: Verification | bool, otherwise: str = "") -> None:
    if not holds:
        raise DataError(otherwise or " ".join(str(holds).splitlines()[:2]))


class _Trials:
    def __init__(self, database: Database, schema: str) -> None:
        self.database, self.dialect, self.rows = database, database.dialect, trials.made_up_rows()
        stem = f"sqlenc_check_{uuid.uuid4().hex[:8]}"
        self.table, self.name = (
            qualified(schema, stem + end, self.dialect) for end in ("", "_features")
        )
        self._first = trials.plan(Target("ticket", "shop", smoothing=1), OneHot("shop")).fit(
            self.rows
        )

    def load(self) -> None:
        with self.database.transaction():
            self.database.execute(create_statement(self.dialect, self.table, self.rows))
            self.database.fill(self.table, self.rows)

    def clean_up(self) -> None:
        with suppress(DatabaseError):
            undeploy(self.database, self.name)
        with self.database.transaction():
            self.database.execute(f"DROP TABLE IF EXISTS {self.table}")

    @property
    def _source(self) -> str:
        """The rows with a real time, and under a collation that ignores case if there is one."""
        dialect, items = self.dialect, sql.columns(self.rows.column_names, "made_up")
        items["ts"] = dialect.apply(dialect.timestamp, items["ts"])
        items |= {
            name: dialect.apply(dialect.loose or "x", items[name]) for name in ("town", "shop")
        }
        return dialect.render(sql.select(items, sql.named(table_named(self.table), "made_up")))

    def each(self) -> Iterator[tuple[str, Callable[[], None]]]:
        yield "levels arrive unchanged", self._levels_arrive
        for name, plan in trials.trials(splits_words=self.dialect.words is not None):
            yield name, partial(self._encodes, plan)
        yield "fitting there", self._fits
        yield "deploying a view", partial(self._deploys, "view", training=False)
        yield "deploying a table", partial(self._deploys, "table", training=True)
        yield "rolling back", self._rolls_back
        yield "an empty lookup is loud", self._is_loud
        yield "undeploying", self._undeploys

    def _levels_arrive(self) -> None:
        found = self.database.fetch(f"SELECT ticket FROM {self.table} ORDER BY id")[0].to_pylist()
        lost = [a for a, b in zip(self.rows["ticket"].to_pylist(), found, strict=False) if a != b]
        _require(not lost and len(found) == len(self.rows), f"These were changed: {lost}")

    def _encodes(self, plan: Plan) -> None:
        _require(plan.fit(self.rows).verify(self.database, source=self._source))

    def _fits(self) -> None:
        there = self._first.plan.fit(self._source, con=self.database)
        found, expected = (
            np.column_stack(own.transform(self.rows, training=False, keep=[]).columns)
            for own in (there, self._first)
        )
        _require(
            found.shape == expected.shape and np.allclose(found, expected, 1e-9),
            "The model differs.",
        )

    def _deploys(self, kind: Any, *, training: bool) -> None:
        self._first.deploy(
            self.database, source=self._source, name=self.name, training=training, materialize=kind
        )
        _require(self._first.verify(self.database, name=self.name))

    def _rolls_back(self) -> None:
        rollback(self.database, self.name)
        place = Place(self.database, self.name)
        listed = deployments(self.database, schema=place.schema_dot[:-1])
        kinds = listed.kind[listed.live & listed.name.str.lower().str.contains(place.name.lower())]
        _require(kinds.tolist() == ["view"], "The view is not listed as live.")
        _require(self._first.verify(self.database, name=self.name, training=False))

    def _is_loud(self) -> None:
        place, database = Place(self.database, self.name), self.database
        for name in own_tables(place):
            table = place.schema_dot + name
            with database.transaction():
                if place.deploying.binds_views:
                    database.execute(f"DELETE FROM {table}")
                else:  # not every engine can delete rows
                    schema = database.fetch(f"SELECT * FROM {table}").schema
                    database.execute(f"DROP TABLE {table}")
                    database.execute(create_statement(self.dialect, table, _empty(schema)))
        _require(database.probe(f"SELECT * FROM {self.name}") is None, "The view gave features.")

    def _undeploys(self) -> None:
        undeploy(self.database, self.name)
        place = Place(self.database, self.name)
        _require(not (place.find() or own_tables(place)), "Something was left behind.")


def _empty(schema: pa.Schema) -> pa.Table:
    """As a lookup has them: names in lower case, and keys as text."""
    types = (pa.string() if pa.types.is_binary(field.type) else field.type for field in schema)
    return pa.schema(zip(map(str.lower, schema.names), types, strict=True)).empty_table()


def verify_engine(con: Any, *, schema: str, dialect: str | None = None) -> EngineCheck:
    """Try every encoder, scheme, awkward level and step of a deployment, on made-up rows.

    It makes a few small tables in `schema`, and drops them again. `con` and `dialect` are as in
    `Model.deploy`.

    >>> se.verify_engine(sqlite3.connect(":memory:"), schema="main").ok
    True
    """
    results: dict[str, str | None] = {}
    with opened(con, dialect, writes=True) as database:
        own = _Trials(database, schema)
        Place(database, own.name)  # which refuses an engine that sqlenc cannot make tables on
        try:
            own.load()
            for name, trial in own.each():
                try:
                    results[name] = None
                    trial()
                except SqlencError as error:
                    results[name] = str(error).replace(f"{schema}.", "")[:300]
                    database.rollback()
        finally:
            with suppress(DatabaseError):
                own.clean_up()
    return EngineCheck(database.dialect.name, metadata.version("sqlenc"), results)
