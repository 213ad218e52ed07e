"""Runs a deploy's statements, or in a dry run only lists them."""

import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa

from sqlenc.backends.catalog import Place
from sqlenc.backends.connections import opened
from sqlenc.columns.times import DURATION, Duration, span
from sqlenc.errors import DatabaseError, quantity

LOCK_TIMEOUT = "3s"


class Script:
    def __init__(self, place: Place, lock_timeout: Duration, *, is_dry: bool = False) -> None:
        wait = DURATION.apply("lock_timeout", lock_timeout)
        self.seconds = span(wait) / 1e6 if isinstance(wait, str) else wait
        self.place, self.database, self.is_dry = place, place.database, is_dry
        self.statements: list[str] = []

    def run(self, *statements: str) -> None:
        self.statements += statements
        if not self.is_dry:
            self.database.execute(*statements)

    def fill(self, table: str, rows: pa.Table) -> None:
        self.statements.append(f"-- Load {quantity(len(rows), 'row')} into {table}")
        if not self.is_dry:
            self.database.fill(table, rows)

    def end_reading(self) -> None:
        """Reading opens a transaction too, which holds locks and may have failed."""
        if not self.is_dry:
            self.database.rollback()

    def _wait_in(self, unit: float) -> int:
        """At least 1, since 0 means no limit."""
        return min(max(math.ceil(self.seconds / unit), 1), 2**31 - 1)

    @contextmanager
    def _limited_waits(self) -> Iterator[None]:
        """While a change waits for a lock, all later readers wait behind it."""
        if (setting := self.place.deploying.lock_setting) is None:
            yield
            return
        query, change, unit = setting
        ((before,),) = self.database.rows(query)
        self.database.execute(change.format(self._wait_in(unit)))
        try:
            yield
        finally:
            with suppress(DatabaseError):
                self.database.execute(change.format(before))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        is_atomic = self.database.dialect.loading.has_transactions
        values = {
            "milliseconds": self._wait_in(0.001),
            "number": zlib.crc32(self.place.name.encode()),
        }
        begin = [text.format(**values) for text in self.place.deploying.begin]
        self.statements += ["BEGIN"] * is_atomic
        if self.is_dry:
            self.run(*begin)
            yield
        else:
            with self._limited_waits(), self.database.transaction():
                self.run(*begin)
                yield
        self.statements += ["COMMIT"] * is_atomic


@contextmanager
def script_for(
    con: Any, name: str, dialect: str | None, lock_timeout: Duration, *, dry_run: bool
) -> Iterator[Script]:
    with opened(con, dialect, writes=not dry_run) as database:
        script = Script(Place(database, name), lock_timeout, is_dry=dry_run)
        if not dry_run:
            database.commit()
        try:
            yield script
        finally:
            script.end_reading()
