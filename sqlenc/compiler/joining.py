"""Brings the groups' joins together, in as many steps as the engine needs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.source import ALIAS
from sqlenc.compiler import codes, serving
from sqlenc.compiler.context import Context, Encoded
from sqlenc.compiler.lookups import Lookup
from sqlenc.sql import Expr


@dataclass(frozen=True)
class Joined:
    table: Expr | None
    """The last of the earlier steps, if there are any."""
    carried: list[str]
    """The columns that those have added. They are the first of the values."""
    joins: list[exp.Join]
    values: list[Expr]


def _joined_lookups(c: Context) -> Iterator[Lookup]:
    names = c.fitted.names
    for code in c.layout.codes:
        is_read = names.get(code) and not code.encoder.takes_words
        if is_read and codes.levels_by_value(c, code) is None:
            yield c.lookups.numbers[code]
    for statistic in c.layout.statistics:
        if names.get(statistic) and statistic in c.lookups.features:
            yield serving.marked(c.lookups.features[statistic], statistic)


def _batches(c: Context, each: Iterable[Encoded]) -> Iterator[tuple[list[exp.Join], list[Expr]]]:
    if c.request.for_reading:  # in memory, merging the lookups would only copy them
        c.share_joins(list(_joined_lookups(c)))
    joins: dict[int, exp.Join] = {}
    values: list[Expr] = []
    for encoded in each:
        own = {id(join): join for join in encoded.joins}
        if joins and len(joins | own) > c.query.dialect.limits.joins:
            yield list(joins.values()), values
            joins, values = {}, []
        joins |= own
        values += encoded.features
    yield list(joins.values()), values


def joined(c: Context, each: Iterable[Encoded], names: Sequence[str] | None = None) -> Joined:
    """`each` must be lazy. `names` are those that the values are to have in `src.*`, if any."""
    *earlier, (joins, values) = _batches(c, each)
    table, carried, dialect = None, list[exp.Identifier](), c.query.dialect
    for own_joins, own in earlier:
        numbers = range(len(carried), len(carried) + len(own))
        aliases = [dialect.column_name(names[at] if names else f"feature__{at}") for at in numbers]
        items = [sql.star(ALIAS), *map(sql.alias, own, aliases, strict=True)]
        step = c.query.add(
            "some_features",
            c.rows.select(items, own_joins, table=table),
            "As many joins as one step can take",
            materialized=dialect.indexes_materialized or None,
        )
        table, carried = sql.aliased_table(step, ALIAS), carried + aliases
    done = [sql.column(name, ALIAS) for name in carried]
    return Joined(table, [name.name for name in carried], joins, done + values)
