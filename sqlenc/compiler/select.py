"""The compiler's entry: puts the feature groups together into one SELECT."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.source import ALIAS
from sqlenc.compiler import codes, serving, stacking, training
from sqlenc.compiler.bundles import by_scheme
from sqlenc.compiler.context import Context, Encoded, Request
from sqlenc.compiler.groups import Trained, check_width, naming, wide
from sqlenc.compiler.long_form import long_select
from sqlenc.compiler.lookups import Lookup, Lookups
from sqlenc.errors import PlanError, brief
from sqlenc.sql import Expr
from sqlenc.sql.dialects.tidy import is_indicator
from sqlenc.sql.query import Query
from sqlenc.state.fitted import Fitted


def compile_features(
    query: Query, fitted: Fitted, lookups: Lookups, request: Request
) -> exp.Select:
    """Add the steps to `query`, and return the SELECT that reads them."""
    if request.groups is not None:
        fitted = replace(fitted, names={group: fitted.names[group] for group in request.groups})
    most = query.dialect.limits.rereads
    if together := most is not None and _rereads(fitted, request) > most:
        request = replace(request, reads_all_rows=False)
    c = Context(query, fitted, lookups, request)
    encoded = stacking.encoded if together else training.encoded
    trained = dict(encoded(c, request.training)) if request.training else {}
    if request.long_id:
        return long_select(c, trained, *request.long_id, together=together)
    return _wide_select(c, trained)


def _rereads(fitted: Fitted, request: Request) -> int:
    """About how many keys would have steps of their own that read the source."""
    groups, bundles = fitted.layout.groups, by_scheme(fitted).values() if request.training else ()
    firsts = [members[0] for each in bundles for members in each]
    counted = sum(
        len(g.groupings) + 2 * g.encoder.pools + g.encoder.has_order_statistics for g in firsts
    )
    hashed = sum(len(group.keys) for group in groups if group.encoder.takes_words)
    # The long form has a SELECT for each group, with all that the group reads.
    return counted + hashed + (len(groups) - 1 if request.long_id else 0)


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
    if c.request.for_reading:  # in memory, merging the lookups would only copy them
        c.share_joins(list(_joined_lookups(c)))
    joins: dict[int, exp.Join] = {}
    features: list[Expr] = []
    for group, names in c.fitted.names.items():
        with naming(group):
            encoded = wide(c, trained, group) if names else Encoded([], [])
        own = {id(join): join for join in encoded.joins}
        if joins and len(joins | own) > c.query.dialect.limits.joins:
            yield list(joins.values()), features
            joins, features = {}, []
        joins |= own
        features += map(_typed, encoded.features, map(c.request.types.get, names), strict=True)
    yield list(joins.values()), features


def _wide_select(c: Context, trained: Trained) -> exp.Select:
    """The kept columns, then the features."""
    source, keep, dialect = c.request.source, c.request.keep, c.query.dialect
    check_width(
        c, c.fitted.width + len(c.fitted.columns if keep is None else keep), list(c.fitted.names)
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
            [sql.star(ALIAS), *map(sql.alias, stage_features, aliases, strict=True)],
            stage_joins,
            table=table,
        )
        stage = c.query.add(
            "some_features",
            select,
            "As many joins as one step can take",
            materialized=dialect.indexes_materialized or None,
        )
        table = sql.aliased_table(stage, ALIAS)
        done += [sql.column(name, ALIAS) for name in aliases]
    named = list(map(sql.alias, done + features, map(dialect.column_name, names), strict=True))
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
