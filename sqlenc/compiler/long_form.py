"""Features as rows, for results that are wide and mostly 0."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.keys import Words
from sqlenc.compiler import codes, hashed
from sqlenc.compiler.context import Context, Entries
from sqlenc.compiler.groups import Trained, check_width, naming, wide
from sqlenc.errors import PlanError
from sqlenc.sql import Expr
from sqlenc.state.layout import CodeGroup, FeatureGroup

LONG_COLUMNS = ("feature", "value")


def _long(c: Context, trained: Trained, group: FeatureGroup) -> list[Entries]:
    entries = None
    if group.encoder.takes_words:
        entries = hashed.long(c, group)
    elif isinstance(group, CodeGroup) and group.encoder.missing == "level":
        entries = codes.long(c, group)
    if entries:
        return entries
    check_width(c, len(c.fitted.names[group]), [group])
    encoded = wide(c, trained, group)
    return [Entries(encoded.joins, sql.literal(at), f) for at, f in enumerate(encoded.features)]


def _merged(c: Context, entries: Sequence[Entries]) -> Entries:
    """Several that each give one row for each of the source's, as one that gives several."""
    if len(entries) == 1:
        return entries[0]
    numbers = c.query.add_range("entry_numbers", range(len(entries)))
    number, places = sql.column("place", numbers), [own.place for own in entries]
    first = places[0].to_py() if places[0].is_int else 0
    in_a_row = places == [sql.literal(first + at) for at in range(len(places))]
    joins = {id(join): join for own in entries for join in own.joins}
    return Entries(
        [*joins.values(), sql.cross_join(numbers)],
        number + first if in_a_row else sql.switch(number, enumerate(places)),
        sql.switch(number, enumerate(sql.double(own.value) for own in entries)),
    )


def _long_entries(c: Context, trained: Trained, *, together: bool) -> Iterator[Entries]:
    """One for each SELECT. `together`, groups share one as far as the limit on joins allows."""
    offset, batch, joins = 0, list[Entries](), set[int]()
    for group, names in c.fitted.names.items():
        with naming(group):
            each = _long(c, trained, group) if names else []
        each = [replace(own, place=_moved(own.place, offset)) for own in each]
        offset += len(names)
        if any(isinstance(key, Words) for key in group.keys):
            yield from each
            continue
        own = {id(join) for entries in each for join in entries.joins}
        if batch and (not together or len(joins | own) >= c.query.dialect.limits.joins):
            yield _merged(c, batch)
            batch, joins = [], set()
        batch, joins = batch + each, joins | own
    if batch:
        yield _merged(c, batch)


def _moved(place: Expr, offset: int) -> Expr:
    """A place below 0 stands for no feature."""
    if place.is_int:
        return sql.literal(place.to_py() + offset)
    return sql.case((place >= 0, place + offset)) if offset else place


def long_select(
    c: Context, trained: Trained, row_id: str | None, row_name: exp.Identifier, *, together: bool
) -> exp.Select:
    """A row for each feature that is not 0: the input row, the feature's number and its value."""
    row, selects = c.reader.identity(row_id) if row_id else c.request.source.position(), []
    for entries in _long_entries(c, trained, together=together):
        items = {"row_key": row, "place": entries.place, "amount": sql.double(entries.value)}
        counts = sql.all_of([entries.place >= 0, sql.coalesce(entries.value, 1).neq(0)])
        selects.append(c.rows.select(items, entries.joins, where=counts))
    if not selects:
        raise PlanError("The model has no features, so there is nothing to return.")
    c.rows.finish()
    table = c.query.add("entries", sql.union_all(selects), "Each row's features that are not 0")
    row, place, amount = sql.columns(["row_key", "place", "amount"], table).values()
    by: list[Expr] = []
    if any(
        group.encoder.takes_words for group in c.fitted.names
    ):  # several texts can hit one column
        amount, by = sql.total(amount), [row, place]
    dialect = c.query.dialect
    if row_id and c.layout.types.identities[row_id].is_text:
        row = dialect.apply(dialect.key_text, row)
    named = map(
        sql.alias,
        (row, place, amount),
        (row_name, *map(c.query.dialect.column_name, LONG_COLUMNS)),
        strict=True,
    )
    select = sql.select(list(named), table, group=by)
    if by:
        select.set("having", exp.Having(this=sql.coalesce(amount, 1).neq(0)))
    return select
