"""What the compiler is asked for, and what the part for each encoder family works with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.keys import Key, Part
from sqlenc.columns.reader import Reader
from sqlenc.columns.source import Source
from sqlenc.compiler.counting import regrouped
from sqlenc.compiler.formulas import Totals, fitted_totals
from sqlenc.compiler.lookups import Lookup, Lookups, merged
from sqlenc.compiler.prepared_rows import PreparedRows
from sqlenc.errors import MESSAGE_MARK, brief
from sqlenc.sql import Expr
from sqlenc.sql.dialects.base import NULL_SAFE_EQUAL
from sqlenc.sql.identifiers import ascii_slug
from sqlenc.sql.query import Query
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import FeatureGroup, Grouping
from sqlenc.stats.bounds import Bounds

Read = Callable[[str], Expr]


@dataclass(frozen=True)
class Training:
    bounds: Bounds
    history: Reader | None = None
    """The rows to count, where they are not the rows to encode."""
    is_checked: bool = False
    """Whether each row is known to have a position, and a unique id where one is needed."""


@dataclass(frozen=True)
class StoredStats:
    """A table of stats that the engine holds itself."""

    relation: Expr
    in_batches: bool = False
    """Whether a level has several rows, to be added up."""
    never_empty: Expr | None = None
    """A table that has rows, unless the stats have been lost."""


@dataclass(frozen=True)
class Request:
    source: Source
    training: Training | None = None
    """None for serving features."""
    keep: Sequence[str] | None = ()
    """The input columns to put before the features; None for all."""
    groups: Sequence[FeatureGroup] | None = None
    """Those to compute, if not all."""
    position: bool = False
    """Whether the row's position comes first."""
    long_id: tuple[str | None, exp.Identifier] | None = None
    """For the long form: the column that names a row (None for its position), and its alias."""
    stored: Mapping[Grouping, StoredStats] = field(default_factory=dict)
    reads_all_rows: bool = True
    """Whether all of the result will be read. If not, no step may need the whole source."""
    for_reading: bool = False
    """Whether people will read the SQL, so that small codes should name their levels."""
    types: Mapping[str, str] = field(default_factory=dict)
    """For features that must have one type of integer on every engine."""
    tolerant: bool = False
    """Whether unseen="error" gives NULL instead, as it must for made-up rows."""


class Context:
    """One query while it is being compiled."""

    def __init__(self, query: Query, fitted: Fitted, lookups: Lookups, request: Request) -> None:
        self.query, self.fitted, self.lookups, self.request = query, fitted, lookups, request
        self.layout = fitted.layout
        taken = [*fitted.columns, *(request.keep or ())]
        self.rows = PreparedRows(
            query, self.layout.reader(request.source), taken, has_star=request.keep is None
        )
        self.reader = self.rows.reader
        self._sharing: dict[str, Sequence[Lookup]] = {}

    def values(self, parts: Sequence[Part]) -> dict[str, Expr]:
        """The row's level, part by part."""
        levels = self.layout.levels(parts, self.reader)
        return {name: self.rows.let(name, value) for name, value in levels.items()}

    def same(self, own: Expr, joined: Expr, *, text: bool) -> Expr:
        """For a key in a CTE that the query computes. NULL matches NULL."""
        equality = self.query.dialect.same(own, joined, text=text)
        return self.query.dialect.with_digest(equality) if text else equality

    def same_level(
        self,
        parts: Sequence[Part],
        table: str,
        left: str | None = None,
        *,
        rows: pa.Table | None = None,
    ) -> list[Expr]:
        """Conditions that join the source, or the CTE `left`, to `table`, which holds `rows`."""
        names, dialect = self.layout.aliases(parts), self.query.dialect
        own = self.values(parts) if left is None else sql.columns(names, left)
        conditions = []
        for name, part in zip(names, parts, strict=True):
            is_text, other = part.column_type(self.layout.types).is_text, sql.column(name, table)
            if rows is None:
                conditions.append(self.same(own[name], other, text=is_text))
            elif rows[name].null_count:
                conditions.append(dialect.same(own[name], other, text=is_text))
            else:
                conditions.append(sql.equal(own[name], other))
        return conditions

    def share_joins(self, lookups: Sequence[Lookup]) -> None:
        """Lookups on one key become one, unless the engine holds them as tables of their own."""
        by_key: dict[tuple[Part, ...], list[Lookup]] = {}
        for lookup in lookups:
            if lookup.name not in self.query.located:
                self._sharing[lookup.name] = by_key.setdefault(lookup.parts, [])
                by_key[lookup.parts].append(lookup)

    def join_lookup(self, lookup: Lookup) -> tuple[exp.Join, Read]:
        """The join to a lookup, and a way to read its columns."""
        sharing = self._sharing.get(lookup.name, [lookup])
        names = [other.name for other in sharing]

        def join_all() -> tuple[exp.Join, Read, list[dict[str, str]]]:
            rows, renamed = merged(sharing)
            stem = ascii_slug("_".join(part.name for part in lookup.parts))[:30]
            name = lookup.name if lookup.name in self.query.located else f"by_{stem}"
            return *self._join_rows(name, lookup.parts, rows), renamed

        join, read, renamed = self.query.once(tuple(names), join_all)
        return join, lambda name: read(renamed[names.index(lookup.name)][name])

    def _join_rows(self, name: str, parts: Sequence[Part], rows: pa.Table) -> tuple[exp.Join, Read]:
        table = self.query.add_table(name, rows, "What the fit found for each level")
        (key, value), *others = self.values(parts).items()
        if (
            others
            or not rows[key].null_count
            or self.query.dialect.null_safe_equal == NULL_SAFE_EQUAL
        ):
            return sql.left_join(
                table, self.same_level(parts, table, rows=rows)
            ), lambda name: sql.column(name, table)
        # A branch for NULL leaves a plain equality, which is quicker and can use an index.
        (of_null,) = rows.filter(rows[key].is_null()).to_pylist()

        def read(name: str) -> Expr:
            constant = None if of_null[name] is None else sql.constant(of_null[name])
            return sql.case((sql.is_null(value), constant), otherwise=sql.column(name, table))

        return sql.left_join(table, [sql.equal(value, sql.column(key, table))]), read

    def stored_stats(self, grouping: Grouping) -> str:
        """A CTE over the stats that the engine holds."""

        def add() -> str:
            stored, measures = self.request.stored[grouping], self.layout.served_measures(grouping)
            relation = stored.relation
            if stored.in_batches:
                batches = self.query.add(
                    "batches",
                    sql.select([exp.Star()], sql.named(relation, "v")),
                    "The sums of each run",
                )
                relation = regrouped(self.query, self.layout, grouping, batches, measures)
            names = [*self.layout.aliases(grouping.parts), *(measure.name for measure in measures)]
            stem = ascii_slug("_".join(part.name for part in grouping.parts) or "fitted")
            columns = self.fitted.stats[grouping].select(names).slice(0, 0)
            table = self.query.add_stored(f"{stem}_stats", relation, columns, "The stored sums")
            if stored.never_empty:
                self.query.require_rows(table, stored.never_empty)
            return table

        return self.query.once(grouping, add)

    def totals(self, group: FeatureGroup) -> Totals:
        """The stats of all fitted rows."""
        overall = group.groupings[0].overall
        if overall not in self.request.stored:
            return fitted_totals(self.fitted, group)
        table = self.stored_stats(overall)
        join = self.query.once((overall, "join"), lambda: sql.cross_join(table))
        return Totals(lambda measure: sql.column(measure.name, table), [join])

    def refuse_unseen(self, key: Key) -> Expr:
        return self._refuse(key, "A level was not fitted", "Fit again, or leave out unseen=error")

    def refuse_missing(self, key: Key) -> Expr:
        return self._refuse(key, "A value is missing", "Fill it in, or leave out missing=error")

    def _refuse(self, key: Key, fault: str, remedy: str) -> Expr:
        """Stops the query, naming the row's level."""
        dialect = self.query.dialect
        if self.request.tolerant:
            return sql.literal(None)
        pieces: list[sql.Operand] = []
        for part, value in zip(key.parts, self.values(key.parts).values(), strict=True):
            as_text = (
                dialect.key_text if part.column_type(self.layout.types).is_text else dialect.text
            )
            pieces += [", ", sql.coalesce(dialect.apply(as_text, value), "NULL")]
        message = sql.concat(
            f"{MESSAGE_MARK}{fault}: {brief(key)} is (",
            *pieces[1:],
            f"). {remedy}.",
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
    """A group's features, as expressions over the source and some joins to it.

    Groups that share a join hold the same object.
    """

    joins: Sequence[exp.Join]
    features: Sequence[Expr]
