"""Keys that are made of other keys."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from sqlenc import sql
from sqlenc.columns.keys.base import KEY, Column, Key, KeyLike, Part
from sqlenc.columns.reader import ColumnTypes, Reader
from sqlenc.columns.types import LIST_SEPARATOR, ColumnType
from sqlenc.errors import PlanError
from sqlenc.options import FLAG, REQUIRED, TEXT, integer, list_of, one_or_more, option
from sqlenc.sql import Expr

MAX_CROSS = 16
MAX_KEYS = 5000


class Cross(Key):
    """Every combination of several keys is a level: `Cross("origin", "dest")`.

    NULL is a value like any other in a combination.

    `keys` are column names or other keys, such as Bins.

    >>> rows = pd.DataFrame({"shop": ["a", "a", "a"], "day": [1, 1, 2]})
    >>> model = se.Plan([se.Count(se.Cross("shop", "day"))]).fit(rows)
    >>> model.transform(rows).iloc[:, -1].tolist()
    [2, 2, 1]
    """

    tag = "cross"
    positional = ("*keys",)
    keys: tuple[Key, ...] = option(REQUIRED, list_of(KEY))

    if TYPE_CHECKING:

        def __init__(self, *keys: KeyLike | Sequence[KeyLike]) -> None: ...

    def faults(self) -> Iterator[str]:
        yield from super().faults()
        if not 2 <= len(self.parts) <= MAX_CROSS:
            yield f"give it 2 to {MAX_CROSS} different keys, not {len(self.parts)}."

    @property
    def name(self) -> str:
        return "_".join(key.name for key in self.keys)

    @property
    def inner(self) -> tuple[Key, ...]:
        return self.keys

    @property
    def parts(self) -> tuple[Part, ...]:
        return tuple(dict.fromkeys(part for key in self.keys for part in key.parts))

    def text(self, reader: Reader) -> Expr:
        pieces: list[sql.Operand] = []
        for part in self.parts:
            text = part.text(reader)
            if part.column_type(reader.types).is_text:
                # Escaping keeps ("a|b", "c") apart from ("a", "b|c").
                text = reader.source.exact(text)
                text = sql.call("REPLACE", sql.call("REPLACE", text, "~", "~~"), "|", "~|")
            pieces += ["|", sql.coalesce(text, "~0")]
        return sql.concat(*pieces[1:])

    @property
    def seed(self) -> Any:
        return {"cross": [key.seed for key in self.keys]}


def crosses(columns: Sequence[KeyLike], orders: int | Sequence[int] = (2, 3)) -> list[Cross]:
    """Every Cross of some `columns` that has one of the `orders` as its number of keys.

    >>> se.crosses(["a", "b", "c"], orders=2)
    [Cross('a', 'b'), Cross('a', 'c'), Cross('b', 'c')]
    """
    keys = list(dict.fromkeys(list_of(KEY).apply("columns", columns)))
    sizes = list(dict.fromkeys(one_or_more(integer(2, MAX_CROSS)).apply("orders", orders)))
    if not 0 < (count := sum(math.comb(len(keys), size) for size in sizes)) <= MAX_KEYS:
        raise PlanError(
            f"{len(keys):,} columns have {count:,} crosses of the orders {sizes}, and a plan takes "
            f"1 to {MAX_KEYS:,}. Change the columns or the orders."
        )
    return [Cross(some) for size in sizes for some in itertools.combinations(keys, size)]


class Bucket(Part):
    """A key hashed into a fixed number of levels: `Bucket("user_id", 4096)`. NULL stays NULL.

    `salt` is text put before each value, which gives an unrelated hash.

    `key` is a column or a Cross, and `buckets` the number of levels.

    >>> rows = pd.DataFrame({"shop": ["a", "b", "c"]})
    >>> model = se.Plan([se.Count(se.Bucket("shop", 1))]).fit(rows)
    >>> model.transform(rows, keep=[]).round(3).values.tolist()
    [[3], [3], [3]]
    """

    tag = "bucket"
    positional = ("key", "buckets")
    needs_text = True
    key: Key = option(REQUIRED, KEY)
    buckets: int = option(REQUIRED, integer(1))
    salt: str | None = option(None, TEXT)

    if TYPE_CHECKING:

        def __init__(self, key: KeyLike, buckets: int, *, salt: str | None = None) -> None: ...

    @property
    def name(self) -> str:
        return f"{self.key.name}_bucket"

    @property
    def inner(self) -> tuple[Key, ...]:
        return (self.key,)

    def column_type(self, types: ColumnTypes) -> ColumnType:
        return ColumnType.BIGINT

    def value(self, reader: Reader) -> Expr:
        return self.of_text(reader, self.key.text(reader))

    def of_text(self, reader: Reader, text: Expr) -> Expr:
        salted = text if self.salt is None else sql.concat(self.salt, text)
        return sql.cast(reader.hash(salted) % self.buckets, "BIGINT")

    @property
    def seed(self) -> Any:
        return {"bucket": self.key.seed, "buckets": self.buckets, "salt": self.salt}


class Words(Part):
    """The pieces of a text, or the items of a list. A row has any number of these levels."""

    positional = ("key", "separator")
    key: Key = option(REQUIRED, KEY)
    separator: str = option(LIST_SEPARATOR, TEXT)
    trim: bool = option(False, FLAG)

    @classmethod
    def of(cls, key: Key, separator: str | None, trim: bool, types: ColumnTypes) -> Words | None:
        """The words of a key, if it is a list or has a separator."""
        if isinstance(key, Column) and key.column_type(types) is ColumnType.LIST:
            return cls(key, trim=trim)
        return None if separator is None else cls(key, separator, trim=trim)

    @property
    def name(self) -> str:
        return self.key.name

    @property
    def inner(self) -> tuple[Key, ...]:
        return (self.key,)

    def column_type(self, types: ColumnTypes) -> ColumnType:
        return ColumnType.TEXT

    def text(self, reader: Reader) -> Expr:
        """The whole text; the compiler splits each distinct one."""
        text, mark = self.key.text(reader), self.separator
        if not self.trim:
            return text
        # Not every engine has patterns, so this takes off 4, 2 and 1 spaces at each separator.
        text = sql.call("TRIM", reader.source.exact(text))
        for spaces in (" " * 4, " " * 2, " "):
            for padded in (mark + spaces, spaces + mark):
                text = sql.call("REPLACE", text, padded, mark)
        return text

    def value(self, reader: Reader) -> Expr:
        return reader.source.key(self.text(reader))

    def __repr__(self) -> str:
        return repr(self.key)
