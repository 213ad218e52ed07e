"""The compiler's entry: puts the feature groups together into one SELECT."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.source import ALIAS
from sqlenc.compiler import codes, hashed, serving, training
from sqlenc.compiler.context import Context, Encoded, Entries, Request
from sqlenc.compiler.lookups import Lookup, Lookups
from sqlenc.errors import PlanError, UnsupportedError, brief
from sqlenc.sql import Expr
from sqlenc.sql.dialects.tidy import is_indicator
from sqlenc.sql.query import Query
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import CodeGroup, FeatureGroup, StatisticGroup

LONG_COLUMNS = ("feature", "value")
Trained = Mapping[StatisticGroup, Encoded]


@contextmanager
def _naming(group: FeatureGroup) -> Iterator[None]:
    try:
        yield
    except UnsupportedError as error:
        raise UnsupportedError(f"{group}: {error}") from None


def compile_features(
    query: Query, fitted: Fitted, lookups: Lookups, request: Request
) -> exp.Select:
    """Add the steps to `query`, and return the SELECT that reads them."""
    c = Context(query, fitted, lookups, request)
    trained = dict(training.encoded(c, request.training)) if request.training else {}
    return (
        _long_select(c, trained, *request.long_id) if request.long_id else _wide_select(c, trained)
    )


def _wide(c: Context, trained: Trained, group: FeatureGroup) -> Encoded:
    if isinstance(group, StatisticGroup):
        return trained[group] if group in trained else serving.wide(c, group)
    if isinstance(group, CodeGroup) and not group.encoder.takes_words:
        return codes.wide(c, group)
    return hashed.wide(c, group)


def _long(c: Context, trained: Trained, group: FeatureGroup) -> list[Entries]:
    entries = None
    if group.encoder.takes_words:
        entries = hashed.long(c, group)
    elif isinstance(group, CodeGroup):
        entries = codes.long(c, group)
    if entries:
        return entries
    _check_width(c, len(c.fitted.names[group]), [group])
    encoded = _wide(c, trained, group)
    if len(encoded.features) == 1:
        return [Entries(encoded.joins, sql.literal(0), encoded.features[0])]
    places = c.query.add_range(f"{c.layout.labels[group]}_places", len(encoded.features))
    place = sql.column("place", places)
    value = sql.switch(place, enumerate(map(sql.double, encoded.features)))
    return [Entries([*encoded.joins, sql.cross_join(places)], place, value)]


def _check_width(c: Context, width: int, groups: Sequence[FeatureGroup]) -> None:
    dialect = c.query.dialect
    if width > dialect.limits.columns:
        widest = max(groups, key=lambda group: len(c.fitted.names[group]))
        raise UnsupportedError(
            f"The result would have {width:,} columns, {len(c.fitted.names[widest]):,} of them "
            f"from {widest}, and the limit for {dialect.name} is {dialect.limits.columns:,}. Pool "
            "rare levels with max_levels=, choose a narrower encoder, or ask for the long form "
            "of one-hot and hashed features: form='long' or form='sparse'."
        )


def check_kept(names: Sequence[str], keep: Sequence[str]) -> None:
    kept = {name.casefold(): name for name in keep}
    if clash := next((kept[name] for name in names if name in kept), None):
        raise PlanError(
            f"The input has a column {brief(clash)}, which is also the name of a feature. "
            "Rename it, or leave it out with keep=."
        )
    if not names and not keep:
        raise PlanError(
            "The model has no features and keep= is empty, so there is nothing to return."
        )


def _joined_lookups(c: Context) -> Iterator[Lookup]:
    for group in c.layout.codes:
        if (
            c.fitted.names[group]
            and not group.encoder.takes_words
            and codes.levels_by_value(c, group) is None
        ):
            yield c.lookups.numbers[group]
    for statistic in c.layout.statistics:
        if statistic in c.lookups.features:
            yield serving.marked(c.lookups.features[statistic], statistic)


def _typed(feature: Expr, kind: str | None) -> Expr:
    is_typed = kind in (None, "DOUBLE") or (kind == "INT" and is_indicator(feature))
    return feature if is_typed else sql.cast(feature, str(kind))


def _stages(c: Context, trained: Trained) -> Iterator[tuple[list[exp.Join], list[Expr]]]:
    """The features in order, in batches that stay within the engine's limit on joins."""
    if c.request.for_reading:  # DuckDB 1.4 can crash on a wide Arrow table, so ours stay apart
        c.share_joins(list(_joined_lookups(c)))
    joins: dict[int, exp.Join] = {}
    features: list[Expr] = []
    for group, names in c.fitted.names.items():
        with _naming(group):
            encoded = _wide(c, trained, group) if names else Encoded([], [])
        own = {id(join): join for join in encoded.joins}
        if joins and len(joins | own) > c.query.dialect.limits.joins:
            yield list(joins.values()), features
            joins, features = {}, []
        joins |= own
        features += map(_typed, encoded.features, map(c.request.types.get, names))
    yield list(joins.values()), features


def _wide_select(c: Context, trained: Trained) -> exp.Select:
    """The kept columns, then the features."""
    source, keep, dialect = c.request.source, c.request.keep, c.query.dialect
    _check_width(
        c, c.fitted.width + len(c.fitted.columns if keep is None else keep), c.layout.groups
    )
    names = c.fitted.feature_names
    position = [source.position()] if c.request.position else []
    check_kept(names, c.fitted.columns if keep is None else [*keep, *(p.name for p in position)])
    *earlier, (joins, features) = _stages(c, trained)
    table, done = None, list[Expr]()
    for stage_joins, stage_features in earlier:
        # An input column that is not kept may share its name with a feature.
        numbers = range(len(done), len(done) + len(stage_features))
        aliases = [
            dialect.column_name(names[at] if keep is None else f"feature__{at}") for at in numbers
        ]
        select = c.rows.select(
            [sql.star(ALIAS), *map(sql.alias, stage_features, aliases)], stage_joins, table=table
        )
        stage = c.query.add(
            "some_features",
            select,
            "As many joins as one step can take",
            materialized=dialect.indexes_materialized or None,
        )
        table = sql.aliased_table(stage, ALIAS)
        done += [sql.column(name, ALIAS) for name in aliases]
    named = list(map(sql.alias, done + features, map(dialect.column_name, names)))
    star = sql.star(ALIAS)
    items = (
        [star, *named[len(done) :]]
        if keep is None
        else [*position, *map(source.kept, keep), *named]
    )
    select = c.rows.select(items, joins, table=table)
    if prepared := ", ".join(dialect.render(sql.identifier(name)) for name in c.rows.finish()):
        star.set("this", sql.verbatim(f"* {dialect.star_except} ({prepared})"))
    return select


def _long_select(
    c: Context, trained: Trained, row_id: str | None, row_name: exp.Identifier
) -> exp.Select:
    """A row for each feature that is not 0: the input row, the feature's number and its value."""
    row = c.reader.identity(row_id) if row_id else c.request.source.position()
    selects, offset = [], 0
    for group, names in c.fitted.names.items():
        with _naming(group):
            each = _long(c, trained, group) if names else []
        for entries in each:
            items = {
                "row_key": row,
                "place": entries.place + offset,
                "amount": sql.double(entries.value),
            }
            counts = sql.all_of([entries.place >= 0, sql.coalesce(entries.value, 1).neq(0)])
            selects.append(c.rows.select(items, entries.joins, where=counts))
        offset += len(names)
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
        sql.alias, (row, place, amount), (row_name, *map(c.query.dialect.column_name, LONG_COLUMNS))
    )
    select = sql.select(list(named), table, group=by)
    if by:
        select.set("having", exp.Having(this=sql.coalesce(amount, 1).neq(0)))
    return select
