"""The versions that have been live, and the mark that says which one an object is."""

import base64
import datetime as dt
import hashlib
import itertools
import json
import re
import textwrap
import zlib
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa

from sqlenc.backends.catalog import Listed, Place
from sqlenc.errors import DatabaseError
from sqlenc.export.deploying.script import Script
from sqlenc.sql.statements import create_statement

TABLE = "sqlenc_versions"
_SCHEMA = pa.schema(
    {
        "object_name": pa.string(),
        "entry": pa.int64(),
        "version": pa.int64(),
        "previous_version": pa.int64(),
        "kind": pa.string(),
        "fingerprint": pa.string(),
        "deployed_at": pa.string(),
        "part": pa.int64(),
        "recipe": pa.string(),
    }
)
_PART_LENGTH = 60_000  # within MySQL's TEXT and Redshift's VARCHAR
MARK = re.compile(r"sqlenc model ([0-9a-f]{12}), version (\d+) of ([0-9a-f]{4})")


def tag_of(name: str) -> str:
    """Stands for a deployment's name in those of its lookups."""
    return hashlib.sha256(name.lower().encode()).hexdigest()[:4]


class Mark(NamedTuple):
    """In an object's comment. It comes and goes with the object, as a registry row cannot."""

    fingerprint: str
    version: int
    tag: str

    def __str__(self) -> str:
        return f"sqlenc model {self.fingerprint}, version {self.version} of {self.tag}"


def mark_on(found: Listed | None) -> Mark | None:
    """None for a copy or a renamed object too, which is the user's."""
    match = found and MARK.search(found.comment)
    if not (found and match) or match[3] != tag_of(found.name):
        return None
    return Mark(match[1], int(match[2]), match[3])


@dataclass(frozen=True)
class Recipe:
    """All that it takes to make a version again."""

    kind: str
    select: str
    columns: list[str]
    lookups: list[str]
    indexes: list[list[str]]
    source: str
    history: str | None
    training: bool
    is_late: bool = False
    """Whether it is a view that is not tied to its tables."""

    def packed(self) -> list[str]:
        text = base64.b64encode(zlib.compress(json.dumps(asdict(self)).encode())).decode()
        return textwrap.wrap(text, _PART_LENGTH)


@dataclass(frozen=True)
class Version:
    name: str
    entry: int
    number: int
    """0 for an entry that says that the deployment was removed."""
    previous: int
    """The version that this one replaced, or 0."""
    kind: str
    fingerprint: str
    deployed_at: str = ""

    @property
    def mark(self) -> Mark:
        return Mark(self.fingerprint, self.number, tag_of(self.name))


class Registry:
    """One for each schema. Rows are only ever added, which every engine can do."""

    def __init__(self, place: Place) -> None:
        self._place = place.beside(TABLE)
        self.table = self._place.table
        query = f"SELECT {', '.join(_SCHEMA.names[:7])} FROM {self.table} WHERE part = 0"
        rows = sorted(place.database.rows(query)) if self._place.find() else []
        self._entries: dict[str, list[Version]] = {}
        for row in rows:
            self._entries.setdefault(row[0], []).append(Version(*row))

    @cached_property
    def names(self) -> list[str]:
        return list(filter(self.entries, self._entries))

    def entries(self, name: str) -> list[Version]:
        """Since it was last removed, oldest first. A version that was live twice has two."""
        own = self._entries.get(name, [])
        return list(itertools.takewhile(lambda entry: entry.number, reversed(own)))[::-1]

    def find(self, name: str, number: int) -> Version | None:
        return next((own for own in reversed(self.entries(name)) if own.number == number), None)

    def live(self, name: str, mark: Mark | None) -> Version | None:
        """None also if its deploy was killed in the instant before it was recorded."""
        found = self.find(name, mark.version) if mark else None
        return found if found and found.mark == mark else None

    def recipe(self, version: Version) -> Recipe:
        rows = self._place.database.rows(
            f"SELECT part, recipe FROM {self.table} WHERE entry = {version.entry} "
            f"AND object_name = {self._place.literal(version.name)}"
        )
        try:
            packed = base64.b64decode("".join(text for _, text in sorted(set(rows))))
            return Recipe(**json.loads(zlib.decompress(packed)))
        except ValueError, TypeError, zlib.error:
            raise DatabaseError(
                f"{self.table} has a damaged record of version {version.number} of "
                f"{version.name}. Use undeploy, and deploy again."
            ) from None

    def add(self, script: Script, version: Version, recipe: Recipe | None) -> None:
        if self._place.find() is None:
            script.run(create_statement(script.database.dialect, self.table, _SCHEMA.empty_table()))
        entry = max((own.entry for own in self._entries.get(version.name, ())), default=0) + 1
        now = dt.datetime.now(dt.UTC).isoformat(" ", "seconds")
        head = asdict(replace(version, entry=entry, deployed_at=now)).values()
        # Part 0 comes last, since it is the one that makes the entry count.
        parts = reversed(list(enumerate(recipe.packed() if recipe else [""])))
        rows: list[dict[str, Any]] = [
            dict(zip(_SCHEMA.names, [*head, *part], strict=True)) for part in parts
        ]
        script.fill(self.table, pa.Table.from_pylist(rows, _SCHEMA))
