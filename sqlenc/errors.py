"""The errors that a user can cause."""

import difflib
import reprlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

MESSAGE_MARK = "sqlenc: "
"""Starts a message that generated SQL raises, to tell it from the engine's own."""

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 80
_brief.maxlevel = 2


class SqlencError(Exception):
    """The root of every error that a user can cause."""


class PlanError(SqlencError, ValueError):
    """A plan or an argument is wrong."""


class AmbiguousTargetError(PlanError):
    """The target can be read in several ways. `guesses` has the plan's options for each."""

    def __init__(self, message: str, *guesses: dict[str, Any]) -> None:
        super().__init__(message)
        self.guesses = guesses


class DataError(SqlencError, ValueError):
    """The rows cannot be read, or do not suit the plan."""


class UnsupportedError(SqlencError):
    """A dialect, scheme or encoder cannot do what was asked."""


class FormatError(SqlencError):
    """A saved model cannot be read or written."""


class DatabaseError(SqlencError):
    """Another engine refused a statement, or cannot be reached."""


class Faults:
    """Gathers the faults of a plan, so that one run reports them all."""

    def __init__(self) -> None:
        self._messages: list[str] = []

    def add(self, *messages: str) -> None:
        self._messages += messages

    @contextmanager
    def gather(self, where: str = "") -> Iterator[None]:
        """Note a PlanError from the block and carry on."""
        try:
            yield
        except PlanError as error:
            self._messages += [where + line for line in str(error).splitlines()]

    def check(self) -> None:
        if self._messages:
            raise PlanError("\n".join(self._messages))


def refuse(messages: Iterable[str]) -> None:
    """Raise one PlanError for all of some faults, if there are any."""
    if text := "\n".join(messages):
        raise PlanError(text)


def brief(value: object) -> str:
    """A repr that is short enough for a message."""
    return _brief.repr(value)


def quantity(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(values: Iterable[object], most: int = 12) -> str:
    items = list(values)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(brief, items[:most])) + more


def nearest(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the closest valid name, or else all of them."""
    by_folded = {choice.lower(): choice for choice in known}
    close = difflib.get_close_matches(str(name)[:100].lower(), by_folded, n=1)
    if close:
        return f"Did you mean {brief(by_folded[close[0]])}?"
    return f"Choose from {listing(by_folded.values(), most=30)}."
