"""Reads a row's id, group and time, and makes seeded hashes of them."""

import hashlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.canonical.spelling import Notation, Spelling
from sqlenc.columns.source import Source
from sqlenc.columns.types import ColumnType
from sqlenc.sql import Expr
from sqlenc.sql.identifiers import ascii_slug

PRIME = 2**31 - 1
_IDENTIFIES = "it must identify every row"


@dataclass(frozen=True)
class ColumnTypes:
    """The fitted type of each column, by the role that it plays."""

    keys: Mapping[str, ColumnType]
    identities: Mapping[str, ColumnType]
    """Row ids, groups and folds: BIGINT or TEXT."""
    times: Mapping[str, ColumnType]
    """TIMESTAMP, BIGINT or NUMBER."""
    spellings: Mapping[str, Spelling] = field(default_factory=dict)
    """Of keys, of ids that are text, and of a target with classes of text."""
    notation: Notation = field(default_factory=Notation)
    """Of the fitted file."""
    edges: Mapping[Hashable, tuple[float, ...]] = frozendict()
    """For each key that has had its edges fitted."""


@dataclass(frozen=True)
class Reader:
    """A source seen through a plan and its fitted types."""

    source: Source
    types: ColumnTypes
    row_id: str | None
    seed: int
    dealt_groups: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """For each column that names only a few groups, their serials."""
    let: Callable[[str, Expr], Expr] | None = None
    """Names a value of the row, where the query has a step for that."""

    def named(self, column: str, role: str, value: Expr) -> Expr:
        """A value of a column that is needed several times."""
        return self.let(f"{ascii_slug(column)}__{role}", value) if self.let else value

    def hash(self, text: Expr) -> Expr:
        dialect = self.source.dialect
        value = dialect.apply(dialect.hash, text)
        return exp.Paren(this=value) if isinstance(value, exp.Binary) else value

    def _present(self, name: str, kind: ColumnType, purpose: str) -> Expr:
        value = self.source.read(name, kind)
        problem = f"but {purpose}. Fill in the missing values or leave those rows out."
        return self.source.require(value, sql.not_null(value), name, problem)

    def identity(self, name: str | None = None) -> Expr:
        """A column that names rows or folds; by default the row id, or else the position."""
        name = name or self.row_id
        if name is None:
            return self.source.position()
        kind = self.types.identities[name]
        value = self._present(name, kind, _IDENTIFIES)
        return self.source.key(value) if kind.is_text else value

    def serial(self, group: str | None = None) -> Expr:
        """The row id, or a group, as an integer to shuffle. NULL is a group like any other."""
        name = group or self.row_id
        if name is None:
            return self.source.position()
        kind = self.types.identities[name]
        value = self.source.read(name, kind) if group else self._present(name, kind, _IDENTIFIES)
        number = value
        if kind.is_text:
            number = self.source.given.get(self.hash_column(name)) or self.hash(value)
        number = sql.coalesce(number, -1) if group else number
        is_short = not (group or kind.is_text)
        return number if is_short else self.named(name, "serial", number)

    def hash_column(self, name: str) -> str:
        """What a source that holds the hash of a text id ready calls that."""
        return f"id_{list(self.types.identities).index(name)}__hash"

    def shuffled(self, serial: Expr, purpose: str) -> Expr:
        """A seeded hash from 0 to PRIME - 1: a random quadratic, in 64-bit integer arithmetic.

        Its values are three-wise independent, and it costs a twentieth of an MD5.
        """
        digest = hashlib.sha256(f"{self.seed}:{purpose}".encode()).digest()
        a, b, c = (int.from_bytes(digest[at : at + 8]) % (PRIME - 1) + 1 for at in (0, 8, 16))
        x = sql.modulo(serial, PRIME)
        linear = sql.modulo(sql.added([sql.times(x, a), b]), PRIME)
        return exp.Abs(this=sql.modulo(sql.added([sql.times(linear, x), c]), PRIME))

    def moment(self, name: str) -> Expr:
        return self._present(name, self.types.times[name], "every row needs a place in time")
