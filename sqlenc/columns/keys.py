"""Keys: what rows are grouped by."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.reader import ColumnTypes, Reader
from sqlenc.columns.types import LIST_SEPARATOR, ColumnType
from sqlenc.errors import PlanError
from sqlenc.options import (
    COLUMN,
    FLAG,
    REQUIRED,
    TEXT,
    Configured,
    Rule,
    from_options,
    integer,
    list_of,
    option,
)
from sqlenc.sql import Expr

MAX_NESTING = 4
MAX_CROSS = 16


class Key(Configured):
    """Something whose distinct values are an encoder's levels."""

    @property
    def name(self) -> str:
        raise NotImplementedError

    @property
    def inner(self) -> tuple[Key, ...]:
        return ()

    @property
    def parts(self) -> tuple[Part, ...]:
        """The SQL columns that make up a level."""
        raise NotImplementedError

    def text(self, reader: Reader) -> Expr:
        """The level as the text that gets hashed; NULL for NULL."""
        raise NotImplementedError

    @property
    def seed(self) -> Any:
        """What its noise is drawn from. Saved models rely on it, so it must never change."""
        raise NotImplementedError

    def walk(self) -> Iterator[Key]:
        yield self
        for key in self.inner:
            yield from key.walk()

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(key.column for key in self.walk() if isinstance(key, Column))

    @property
    def depth(self) -> int:
        return 1 + max((key.depth for key in self.inner), default=0)

    def faults(self) -> Iterator[str]:
        if self.depth > MAX_NESTING:
            yield f"keys nest at most {MAX_NESTING} deep."

    def level(self, value: Any, types: ColumnTypes) -> Any:
        """The level that a value written in a plan stands for."""
        parts = self.parts
        if len(parts) == 1:
            return parts[0].column_type(types).level(value)
        if not isinstance(value, tuple) or len(value) != len(parts):
            return value
        return tuple(
            part.column_type(types).level(item) for part, item in zip(parts, value, strict=True)
        )


class Part(Key):
    """A key that is one SQL column."""

    @property
    def parts(self) -> tuple[Part, ...]:
        return (self,)

    def column_type(self, types: ColumnTypes) -> ColumnType:
        raise NotImplementedError

    def value(self, reader: Reader) -> Expr:
        """The level, ready to be compared and grouped."""
        raise NotImplementedError


def _key(value: Any) -> Key:
    if isinstance(value, Key):
        return value
    if not isinstance(value, Mapping):
        return Column(COLUMN.convert(value))
    for word, cls, first in (("cross", Cross, "keys"), ("bucket", Bucket, "key")):
        if word in value:
            key: Key = from_options(cls, {first if k == word else k: v for k, v in value.items()})
            return key
    raise PlanError("write a key as a column name, {cross: [a, b]} or {bucket: a, buckets: 64}.")


KeyLike = str | Key
KEY = Rule("a column name, a Cross or a Bucket", _key)


class Column(Part):
    """One input column. A plan spells it as a plain name."""

    positional = ("column",)
    column: str = option(REQUIRED, COLUMN)

    @property
    def name(self) -> str:
        return self.column

    def column_type(self, types: ColumnTypes) -> ColumnType:
        return types.keys[self.column]

    def value(self, reader: Reader) -> Expr:
        kind = self.column_type(reader.types)
        value = reader.source.read(self.column, kind)
        if kind.is_text:
            return reader.source.key(value)
        dialect = reader.source.dialect
        return value if kind is ColumnType.BIGINT else dialect.apply(dialect.number_key, value)

    def text(self, reader: Reader) -> Expr:
        source, kind = reader.source, self.column_type(reader.types)
        value = source.read(self.column, kind)
        if kind is ColumnType.INTEGER:
            whole = sql.any_of([sql.is_null(value), sql.equal(value, exp.Floor(this=value))])
            problem = (
                "but engines spell fractions differently, so they cannot be hashed. Round them."
            )
            value = sql.cast(source.require(value, whole, self.column, problem), "BIGINT")
        return value if kind.is_text else source.dialect.apply(source.dialect.text, value)

    @property
    def seed(self) -> Any:
        return self.column

    def to_plain(self, *, defaults: bool = True) -> Any:
        return self.column

    def __repr__(self) -> str:
        return repr(self.column)


class Cross(Key):
    """Every combination of several keys is a level: `Cross("origin", "dest")`.

    NULL is a value like any other in a combination.

    `keys` are column names or Buckets.

    >>> rows = pd.DataFrame({"shop": ["a", "a", "a"], "day": [1, 1, 2]})
    >>> model = se.Plan([se.Count(se.Cross("shop", "day"))]).fit(rows)
    >>> model.transform(rows).iloc[:, -1].tolist()
    [2, 2, 1]
    """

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

    def to_plain(self, *, defaults: bool = True) -> Any:
        return {"cross": [key.to_plain(defaults=defaults) for key in self.keys]}


class Bucket(Part):
    """A key hashed into a fixed number of levels: `Bucket("user_id", 4096)`. NULL stays NULL.

    `salt` is text put before each value, which gives an unrelated hash.

    `key` is a column or a Cross, and `buckets` the number of levels.

    >>> rows = pd.DataFrame({"shop": ["a", "b", "c"]})
    >>> model = se.Plan([se.Count(se.Bucket("shop", 1))]).fit(rows)
    >>> model.transform(rows, keep=[]).round(3).values.tolist()
    [[3], [3], [3]]
    """

    positional = ("key", "buckets")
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

    def text(self, reader: Reader) -> Expr:
        dialect = reader.source.dialect
        return dialect.apply(dialect.text, self.value(reader))

    @property
    def seed(self) -> Any:
        return {"bucket": self.key.seed, "buckets": self.buckets, "salt": self.salt}

    def to_plain(self, *, defaults: bool = True) -> Any:
        options = super().to_plain(defaults=defaults)
        return {"bucket": options.pop("key"), **options}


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
