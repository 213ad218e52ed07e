"""Puts the feature groups together into one SELECT, in wide or long form."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.source import ALIAS
from sqlenc.compiler import codes, hashed, serving, training
from sqlenc.compiler.context import Context, Encoded, Entries
from sqlenc.encoders.codes import Code
from sqlenc.encoders.statistic import Statistic
from sqlenc.errors import PlanError, UnsupportedError, brief
from sqlenc.sql import Expr
from sqlenc.state.layout import FeatureGroup

LONG_COLUMNS = ("feature", "value")


@contextmanager
def _naming(group: FeatureGroup) -> Iterator[None]:
    try:
        yield
    except UnsupportedError as error:
        raise UnsupportedError(f"{group}: {error}") from None


def _wide(c: Context, group: FeatureGroup) -> Encoded:
    encoder = group.encoder
    if isinstance(encoder, Statistic):
        scheme = c.fitted.plan.scheme_for(encoder)
        if c.training and scheme:
            return training.wide(c, c.training, group, encoder, scheme)
        return serving.wide(c, group, encoder)
    if isinstance(encoder, Code) and not encoder.takes_words:
        return codes.wide(c, group, encoder)
    return hashed.wide(c, group)


def _long(c: Context, group: FeatureGroup) -> list[Entries]:
    encoder, entries = group.encoder, None
    if encoder.takes_words:
        entries = hashed.long(c, group)
    elif isinstance(encoder, Code):
        entries = codes.long(c, group, encoder)
    if entries:
        return entries
    _check_width(c, len(c.fitted.names[group]), [group])
    encoded = _wide(c, group)
    if len(encoded.features) == 1:
        return [Entries(encoded.joins, sql.literal(0), encoded.features[0])]
    places = c.query.add_range(f"{c.label(group)}_places", len(encoded.features))
    place = sql.column("place", places)
    value = sql.case(
        *((sql.equal(place, at), sql.double(f)) for at, f in enumerate(encoded.features))
    )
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


def _stages(c: Context) -> Iterator[tuple[list[exp.Join], list[Expr]]]:
    """Feature groups in order, in groups that stay within the engine's limit on joins."""
    joins: list[exp.Join] = []
    features: list[Expr] = []
    for group, names in c.fitted.names.items():
        with _naming(group):
            encoded = _wide(c, group) if names else Encoded([], [])
        if joins and len(joins) + len(encoded.joins) > c.query.dialect.limits.joins:
            yield joins, features
            joins, features = [], []
        joins += encoded.joins
        features += encoded.features
    yield joins, features


def wide_select(c: Context, keep: Sequence[str] | None, *, position: bool = False) -> exp.Select:
    """The kept columns, then the features. With `position`, the row's position comes first."""
    source = c.reader.source
    _check_width(
        c, c.fitted.width + len(c.fitted.columns if keep is None else keep), c.fitted.layout.groups
    )
    names = [name for names in c.fitted.names.values() for name in names]
    check_kept(names, c.fitted.columns if keep is None else [*keep, *(["__"] if position else [])])
    *earlier, (joins, features) = _stages(c)
    table, done = source.table, list[Expr]()
    for stage_joins, stage_features in earlier:
        # An input column that is not kept may share its name with a feature.
        numbers = range(len(done), len(done) + len(stage_features))
        aliases = [
            c.query.dialect.column_name(names[at] if keep is None else f"feature__{at}")
            for at in numbers
        ]
        items = [sql.star(ALIAS), *map(sql.alias, stage_features, aliases)]
        fence = c.query.dialect.indexes_materialized or None
        stage = c.query.add(
            "some_features", sql.select(items, table, stage_joins), materialized=fence
        )
        table = sql.named(sql.table(stage), ALIAS)
        done += [sql.column(name, ALIAS) for name in aliases]
    named = list(map(sql.alias, done + features, map(c.query.dialect.column_name, names)))
    if keep is None:
        return sql.select([sql.star(ALIAS), *named[len(done) :]], table, joins)
    kept = [source.kept(name) for name in keep]
    return sql.select([*([source.position()] if position else []), *kept, *named], table, joins)


def long_select(c: Context, row: Expr, row_name: exp.Identifier) -> exp.Select:
    """A row for each feature that is not 0: the input row, the feature's number and its value."""
    c = replace(c, for_reading=False)
    selects, offset = [], 0
    for group, names in c.fitted.names.items():
        with _naming(group):
            each = _long(c, group) if names else []
        for entries in each:
            items = {
                "row_key": row,
                "place": entries.place + offset,
                "amount": sql.double(entries.value),
            }
            counts = sql.all_of([entries.place >= 0, sql.coalesce(entries.value, 1).neq(0)])
            selects.append(sql.select(items, c.reader.source.table, entries.joins, where=counts))
        offset += len(names)
    if not selects:
        raise PlanError("The model has no features, so there is nothing to return.")
    table = c.query.add("entries", sql.union_all(selects))
    row, place, amount = sql.columns(["row_key", "place", "amount"], table).values()
    by: list[Expr] = []
    if any(
        group.encoder.takes_words for group in c.fitted.names
    ):  # several texts can hit one column
        amount, by = sql.total(amount), [row, place]
    plan, dialect = c.fitted.plan, c.query.dialect
    if plan.row_id is not None and c.reader.types.identities[plan.row_id].is_text:
        row = dialect.apply(dialect.key_text, row)
    named = map(
        sql.alias, (row, place, amount), (row_name, *map(c.query.dialect.column_name, LONG_COLUMNS))
    )
    select = sql.select(list(named), table, group=by)
    if by:
        select.set("having", exp.Having(this=sql.coalesce(amount, 1).neq(0)))
    return select
