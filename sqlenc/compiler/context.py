"""What the compiler of each encoder family receives and returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.keys import Key, Part
from sqlenc.columns.reader import Reader
from sqlenc.compiler.formulas import Stat, columns_of, fitted_totals
from sqlenc.errors import MESSAGE_MARK, brief
from sqlenc.sql import Expr
from sqlenc.sql.dialects.base import NULL_SAFE_EQUAL
from sqlenc.sql.query import Query
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import FeatureGroup, Grouping
from sqlenc.stats.bounds import Bounds


@dataclass(frozen=True)
class Lookup:
    """Values for each fitted level, and those for any other."""

    table: pa.Table
    """The key's parts, and then the values."""
    unseen: dict[str, float | None]


@dataclass(frozen=True)
class Training:
    bounds: Bounds
    history: Reader | None = None
    """The rows to count, where they are not the rows to encode."""
    is_checked: bool = False
    """Whether each row is known to have a position, and a unique id where one is needed."""


@dataclass(frozen=True)
class Context:
    query: Query
    fitted: Fitted
    reader: Reader
    training: Training | None
    numbers: Callable[[FeatureGroup], Lookup]
    """A code's numbers for each level."""
    features: Callable[[FeatureGroup], Lookup]
    """A group's serving features for each level, worked out beforehand."""
    for_reading: bool = False
    """Whether people will read the SQL, so that small codes should name their levels."""
    tolerant: bool = False
    """Whether unseen="error" gives NULL instead, as it must for made-up rows."""
    stored: Mapping[Grouping, Callable[[], str]] = field(default_factory=dict)
    """The stats that the engine holds itself; each adds a CTE of them and gives its name."""

    def totals(self, group: FeatureGroup) -> tuple[Stat, list[exp.Join]]:
        """The stats of all fitted rows, and any join that they need."""
        grouping = group.groupings[0].overall
        if grouping not in self.stored:
            return fitted_totals(self.fitted, group), []
        table = self.query.once(grouping, self.stored[grouping])
        return columns_of(table), [sql.cross_join(table)]

    def label(self, group: FeatureGroup) -> str:
        return self.fitted.layout.labels[group]

    def aliases(self, parts: Sequence[Part]) -> list[str]:
        return self.fitted.layout.aliases(parts)

    def values(self, parts: Sequence[Part], reader: Reader | None = None) -> dict[str, Expr]:
        values = (part.value(reader or self.reader) for part in parts)
        return dict(zip(self.aliases(parts), values, strict=True))

    def matches(
        self,
        parts: Sequence[Part],
        table: str,
        left: str | None = None,
        *,
        rows: pa.Table | None = None,
    ) -> list[Expr]:
        """Conditions that join the source, or the CTE `left`, to `table` by level."""
        names = self.aliases(parts)
        own = self.values(parts) if left is None else sql.columns(names, left)
        return [
            sql.equal(own[name], sql.column(name, table))
            if rows is not None and not rows[name].null_count
            else self.query.dialect.same(
                own[name], sql.column(name, table), text=part.kind(self.reader.types).is_text
            )
            for name, part in zip(names, parts, strict=True)
        ]

    def join_table(
        self, name: str, parts: Sequence[Part], rows: pa.Table
    ) -> tuple[exp.Join, Callable[[str], Expr]]:
        """The join to some fitted rows, and a way to read their columns."""
        table, keys = self.query.add_table(name, rows), self.values(parts)
        (key, value), *others = keys.items()
        if (
            others
            or not rows[key].null_count
            or NULL_SAFE_EQUAL in self.query.dialect.null_safe_equal
        ):
            return sql.left_join(
                table, self.matches(parts, table, rows=rows)
            ), lambda name: sql.column(name, table)
        # A branch for NULL leaves a plain equality, which is quicker and can use an index.
        (of_null,) = rows.filter(rows[key].is_null()).to_pylist()

        def read(name: str) -> Expr:
            return sql.case(
                (sql.is_null(value), sql.constant(of_null[name])), otherwise=sql.column(name, table)
            )

        return sql.left_join(table, [sql.equal(value, sql.column(key, table))]), read

    def refuse_unseen(self, key: Key) -> Expr:
        """Stops the query, naming the row's level."""
        dialect = self.query.dialect
        if self.tolerant:
            return sql.literal(None)
        pieces: list[sql.Operand] = []
        for part in key.parts:
            value = part.value(self.reader)
            is_text = part.kind(self.reader.types).is_text
            pieces += [
                ", ",
                sql.coalesce(
                    dialect.apply(dialect.key_text if is_text else dialect.text, value), "NULL"
                ),
            ]
        message = sql.concat(
            f"{MESSAGE_MARK}A level was not fitted: {brief(key)} is (",
            *pieces[1:],
            "). Fit again, or leave out unseen=error.",
        )
        return dialect.apply(dialect.fail, message)


@dataclass(frozen=True)
class Entries:
    """Features in long form: each joined row gives one feature's place and value."""

    joins: Sequence[exp.Join]
    place: Expr
    value: Expr


@dataclass(frozen=True)
class Encoded:
    """A group's features, as expressions over the source and some joins to it."""

    joins: Sequence[exp.Join]
    features: Sequence[Expr]
