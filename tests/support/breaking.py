"""Stops a deploy at a chosen statement."""

import itertools
from contextlib import contextmanager

import pytest

import sqlenc as se
from sqlenc.backends.database import Database


@contextmanager
def cut_off(at, *, for_good=True):
    """Change number `at` fails and, as for a killed process, all later ones. It can roll back."""
    changes = itertools.count()

    def guarded(method):
        def run(database, *arguments):
            for own in [arguments] if method.__name__ == "fill" else [(a,) for a in arguments]:
                if own[0] != "ROLLBACK" and not own[0].startswith(("PRAGMA", "SET lock_wait")):
                    number = next(changes)
                    if number == at or (for_good and number > at):
                        raise se.DatabaseError("the connection broke")
                method(database, *own)

        return run

    with pytest.MonkeyPatch.context() as patch:
        for cls in (Database, *Database.__subclasses__()):
            for name in {"execute", "fill"} & vars(cls).keys():
                patch.setattr(cls, name, guarded(vars(cls)[name]))
        yield
