"""What every key has in common, and the plainest one: a column."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.canonical.spelling import Spelling
from sqlenc.columns.reader import ColumnTypes, Reader
from sqlenc.columns.types import ColumnType
from sqlenc.errors import PlanError
from sqlenc.options import (
    COLUMN,
    REQUIRED,
    Configured,
    Rule,
    from_options,
    option,
    rule,
)
from sqlenc.sql import Expr

MAX_NESTING = 4
Input = tuple[str, ColumnType | None]
"""A column, and the type that it is read as; None where the fit has to find that out."""
_BY_TAG: dict[str, type[Key]] = {}


class Key(Configured):
    """Something whose distinct values are an encoder's levels."""

    needs_text: ClassVar[bool] = False
    """Whether it works on the text of its inner keys."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "tag" in vars(cls):
            _BY_TAG.setdefault(cls.tag, cls)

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
        return self.to_plain(defaults=False)

    @property
    def uses_target(self) -> bool:
        return any(key.uses_target for key in self.inner)

    def walk(self) -> Iterator[Key]:
        yield self
        for key in self.inner:
            yield from key.walk()

    @property
    def inputs(self) -> Sequence[Input]:
        return [*key.inputs for key in self.inner]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.inputs)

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

    def shown(self, level: Any, types: ColumnTypes) -> Any:
        """A level as people know it."""
        pairs = zip(self.parts, level, strict=True)
        return tuple(part.shown(item, types) for part, item in pairs)

    def to_plain(self, *, defaults: bool = True) -> Any:
        options = super().to_plain(defaults=defaults)
        if "tag" not in vars(type(self)):
            return options
        return {self.tag: options.pop(self.positional[0].lstrip("*")), **options}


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

    def text(self, reader: Reader) -> Expr:
        dialect = reader.source.dialect
        return dialect.apply(dialect.text, self.value(reader))

    def number(self, reader: Reader) -> Expr:
        """The level as a double, to do arithmetic on."""
        return sql.double(self.value(reader))

    def shown(self, level: Any, types: ColumnTypes) -> Any:
        return level

    def declared_levels(self, types: ColumnTypes) -> Sequence[Any]:
        """Those that have a place in a code even if no row has them."""
        return ()

    def example(self, level: Any, types: ColumnTypes) -> Any:
        """A value of its column that has this level, for made-up rows; None if none is known."""
        return None

    def finder(self, types: ColumnTypes) -> Callable[[Any], Any] | None:
        """`value` in Python, for one row that cannot wait for a query.

        The function gives None for a value that it leaves to the query.
        """
        return None


def _key(value: Any) -> Key:
    if isinstance(value, Key):
        return value
    if callable(value):
        return Selector(value)
    if not isinstance(value, Mapping):
        return Column(COLUMN.convert(value))
    for tag, cls in _BY_TAG.items():
        if tag in value:
            first = cls.positional[0].lstrip("*")
            key: Key = from_options(cls, {first if k == tag else k: v for k, v in value.items()})
            return key
    raise PlanError(
        "write a key as a column name, {cross: [a, b]}, {bucket: a, buckets: 64}, "
        "{bins: a, count: 10}, {date_part: a, part: hour} or {clean: a}."
    )


KeyLike = str | Key | Callable[[Any], Sequence[str]]
KEY = Rule("a column name, or a key such as a Cross or Bins", _key)


class Column(Part):
    """One input column. A plan spells it as a plain name."""

    positional = ("column",)
    column: str = option(REQUIRED, COLUMN)

    @property
    def name(self) -> str:
        return self.column

    @property
    def inputs(self) -> Sequence[Input]:
        return [(self.column, None)]

    def column_type(self, types: ColumnTypes) -> ColumnType:
        return types.keys[self.column]

    def number(self, reader: Reader) -> Expr:
        return reader.source.number(self.column)

    def example(self, level: Any, types: ColumnTypes) -> Any:
        return level

    def finder(self, types: ColumnTypes) -> Callable[[Any], Any] | None:
        kind, spelling = self.column_type(types), types.spellings.get(self.column, Spelling())
        stored = {ColumnType.TEXT: str, ColumnType.INTEGER: int, ColumnType.BIGINT: int}.get(kind)
        if stored is None or spelling.changes_text:
            return None
        return lambda v: v if type(v) is stored and v not in spelling.nulls else None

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


class Selector(Part):
    """The columns that a function chooses from a frame, until SQLEncoder has asked it."""

    positional = ("choose",)
    choose: Callable[[Any], Sequence[str]] = option(REQUIRED, rule("a function", callable))

    @property
    def inputs(self) -> Sequence[Input]:
        raise PlanError(
            "a function can choose an encoder's columns only in SQLEncoder. Give their names."
        )
