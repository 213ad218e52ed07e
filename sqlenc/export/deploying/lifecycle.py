"""Deploying, rolling back, listing and removing."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

lazy import pandas as pd

from sqlenc.backends.catalog import Listed, Place
from sqlenc.backends.connections import opened
from sqlenc.columns.times import Duration
from sqlenc.errors import DatabaseError, brief, listing
from sqlenc.execution.runtime import Runtime
from sqlenc.export.deploying import lookups
from sqlenc.export.deploying.publishing import Publication
from sqlenc.export.deploying.recipes import DeployOptions, recipe_for
from sqlenc.export.deploying.registry import TABLE, Mark, Registry, Version, mark_on
from sqlenc.export.deploying.script import LOCK_TIMEOUT, Script, script_for


class _Deployment:
    """A name, as the catalog and the registry have it now."""

    def __init__(self, script: Script, *, overwrite: bool = False) -> None:
        self.script, self.place = script, script.place
        self.found: Listed | None = self.place.find()
        self.mark: Mark | None = mark_on(self.found)
        if self.found and not (self.mark or overwrite):
            raise DatabaseError(
                f"{brief(self.place.table)} exists, and sqlenc did not make it: its comment lacks "
                "sqlenc's mark. Choose another name, or deploy with overwrite=True (--force)."
            )
        self.registry = Registry(self.place)
        self.entries = self.registry.entries(self.place.name)
        self.live = self.registry.live(self.place.name, self.mark)

    @property
    def before(self) -> Version | None:
        """What a rollback would bring back."""
        if self.live:
            return self.registry.find(self.place.name, self.live.previous)
        return self.entries[-1] if self.entries else None

    @property
    def in_use(self) -> set[str]:
        return {own.fingerprint for own in (self.mark, self.before) if own}

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Clears up after a failure, and says what became of the object."""
        script = self.script
        try:
            yield
        except DatabaseError as error:
            outcome = ""
            with suppress(DatabaseError):
                script.end_reading()
                if self.place.find() == self.found:
                    outcome = f"{brief(self.place.table)} was not changed. "
                    lookups.drop_unused(script, self.registry, self.in_use)
            is_locked = "lock" in str(error).lower().split() or "is locked" in str(error)
            advice = ". Try again, or wait longer with lock_timeout=." * is_locked
            raise DatabaseError(f"{outcome}{error}{advice}") from None


def deploy(runtime: Runtime, script: Script, options: DeployOptions, *, overwrite: bool) -> None:
    """The same query again refreshes the live version, so a nightly job keeps the one before."""
    place, fingerprint = script.place, runtime.fitted.fingerprint
    recipe, tables = recipe_for(runtime, place, options)
    now = _Deployment(script, overwrite=overwrite)
    last = now.registry.recipe(now.live) if now.live else None
    if now.live and recipe == last:
        version, before = now.live, now.before
    else:
        number = (
            max([now.mark.version if now.mark else 0, *(own.number for own in now.entries)]) + 1
        )
        before = now.live or now.before
        version = Version(
            place.name, 0, number, before.number if before else 0, recipe.kind, fingerprint
        )
    with now.changing():
        publication = Publication(script, now.registry, now.found, version, recipe)
        if last and not overwrite:
            publication.check_has_only(last.columns)
        lookups.load(script, tables)
        publication.run()
        kept = {own.fingerprint for own in (version, before, now.mark) if own}
        lookups.drop_unused(script, now.registry, kept)


def rollback(
    con: Any,
    name: str,
    *,
    dialect: str | None = None,
    lock_timeout: Duration = LOCK_TIMEOUT,
    dry_run: bool = False,
) -> list[str] | None:
    """Make the version before the live one of `name` live again. It needs no saved model.

    A table is computed again, from the source as it is now. `con`, `dialect`, `lock_timeout` and
    `dry_run` are as in `Model.deploy`.

    >>> con = duckdb.connect()
    >>> con.from_df(rows).create("sales")
    >>> model.deploy(con, source="sales", name="features")
    >>> model.update(rows[2:]).deploy(con, source="sales", name="features")
    >>> se.rollback(con, "features")
    >>> con.sql("SELECT shop_count FROM features WHERE shop = 'b'").fetchall()
    [(1,)]
    """
    with script_for(con, name, dialect, lock_timeout, dry_run=dry_run) as script:
        now = _Deployment(script)
        if (version := now.before) is None:
            raise DatabaseError(f"{brief(name)} has no earlier version. See deployments (status).")
        recipe = now.registry.recipe(version)
        if not lookups.own_tables(script.place).keys() >= set(recipe.lookups):
            raise DatabaseError(
                f"The lookups of version {version.number} of {brief(name)} are gone, since only "
                f"one earlier version is kept. Deploy model {version.fingerprint} again."
            )
        with now.changing():
            publication = Publication(script, now.registry, now.found, version, recipe)
            if now.live:
                publication.check_has_only(now.registry.recipe(now.live).columns)
            publication.run()
            recorded = {own.fingerprint for own in now.entries}
            lookups.drop_unused(script, now.registry, recorded | now.in_use)
    return script.statements if dry_run else None


def undeploy(
    con: Any,
    name: str,
    *,
    dialect: str | None = None,
    lock_timeout: Duration = LOCK_TIMEOUT,
    dry_run: bool = False,
) -> list[str] | None:
    """Drop the view or table `name` and its lookups, unless something depends on it.

    `con`, `dialect`, `lock_timeout` and `dry_run` are as in `Model.deploy`.

    >>> con = duckdb.connect()
    >>> con.from_df(rows).create("sales")
    >>> model.deploy(con, source="sales", name="features")
    >>> se.undeploy(con, "features")
    >>> con.sql("SHOW TABLES").fetchall()
    [('sales',)]
    """
    with script_for(con, name, dialect, lock_timeout, dry_run=dry_run) as script:
        now, place = _Deployment(script), script.place
        if not (now.found or now.entries or lookups.own_tables(place)):
            raise DatabaseError(f"Nothing is deployed as {brief(name)}. See deployments (status).")
        if now.found and (users := [*place.dependents(now.found), *place.referrers(now.found)]):
            raise DatabaseError(f"{listing(users)} depends on {brief(name)}. Drop that first.")
        with now.changing():
            with script.transaction():
                script.run(*[f"DROP {now.found.kind} {place.table}"] if now.found else [])
                if now.registry.names == [place.name]:
                    script.run(f"DROP TABLE {now.registry.table}")
                elif now.entries:
                    now.registry.add(script, replace(now.entries[-1], number=0), None)
            lookups.drop_unused(script, now.registry, ())
    return script.statements if dry_run else None


def _versions(registry_place: Place) -> Iterator[tuple[Any, ...]]:
    registry = Registry(registry_place)
    alike = itertools.takewhile(lambda own: len(set(own)) == 1, zip(*registry.names, strict=False))
    listed = registry_place.neighbours("".join(own[0] for own in alike)) if registry.names else []
    for name in registry.names:
        place = registry_place.beside(registry_place.spelled(name))
        found = place.among(listed)
        mark, latest = mark_on(found), {own.number: own for own in registry.entries(name)}
        if found and mark and not registry.live(name, mark):
            latest[mark.version] = Version(name, 0, mark.version, 0, found.kind, mark.fingerprint)
        for number, own in sorted(latest.items()):
            time = own.deployed_at or None
            yield place.table, number, own.fingerprint, own.kind.lower(), own.mark == mark, time


def deployments(con: Any, *, schema: str | None = None, dialect: str | None = None) -> pd.DataFrame:
    """A row for each version that has been live, in all schemas or in one `schema`.

    The columns are name, version, fingerprint, kind, live and deployed_at. `con` and `dialect` are
    as in `Model.deploy`.

    >>> con = duckdb.connect()
    >>> con.from_df(rows).create("sales")
    >>> model.deploy(con, source="sales", name="features")
    >>> se.deployments(con)[["name", "version", "kind", "live"]].values.tolist()
    [['features', 1, 'view', True]]
    """
    with opened(con, dialect) as database:
        own = Place(database, TABLE if schema is None else f"{schema}.{TABLE}")
        rows = [row for p in (own.namesakes() if schema is None else [own]) for row in _versions(p)]
    frame = pd.DataFrame(
        sorted(rows), columns=["name", "version", "fingerprint", "kind", "live", "deployed_at"]
    )
    frame = frame.astype({"version": int, "live": bool})
    return frame.assign(deployed_at=pd.to_datetime(frame.deployed_at, utc=True))
