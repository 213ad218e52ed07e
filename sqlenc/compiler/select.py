"""The compiler's entry: puts the feature groups together into one SELECT."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.source import ALIAS
from sqlenc.compiler import predictions, stacking, training
from sqlenc.compiler.bundles import by_scheme
from sqlenc.compiler.context import Context, Encoded, Request
from sqlenc.compiler.groups import Trained, check_width, naming, wide
from sqlenc.compiler.joining import joined
from sqlenc.compiler.long_form import long_select
from sqlenc.compiler.lookups import Lookups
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
        names = {group: fitted.names[group] for group in request.groups}
        fitted = replace(fitted, names=names, learner=None)
    elif fitted.learner is not None:
        fitted = replace(fitted, names=fitted.names_read)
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


def _typed(feature: Expr, kind: str | None) -> Expr:
    is_typed = kind in (None, "DOUBLE") or (kind == "INT" and is_indicator(feature))
    return feature if is_typed else sql.cast(feature, str(kind))


def _features(c: Context, trained: Trained) -> Iterator[Encoded]:
    for group, names in c.fitted.names.items():
        with naming(group):
            own = wide(c, trained, group) if names else Encoded([], [])
        kinds = map(c.request.types.get, names)
        yield Encoded(own.joins, list(map(_typed, own.features, kinds, strict=True)))


def _wide_select(c: Context, trained: Trained) -> exp.Select:
    """The kept columns, then the features or a learner's outputs."""
    source, keep, dialect = c.request.source, c.request.keep, c.query.dialect
    check_width(
        c, c.fitted.width + len(c.fitted.columns if keep is None else keep), list(c.fitted.names)
    )
    names = c.fitted.feature_names
    position = [source.position()] if c.request.position else []
    check_kept(names, c.fitted.columns if keep is None else [*keep, *(p.name for p in position)])
    if c.fitted.learner is None:
        # An input column that is not kept may share its name with a feature.
        rows = joined(c, _features(c, trained), names if keep is None else None)
        in_star, hidden = len(rows.carried), []
    else:
        rows = predictions.outputs(c, c.fitted.learner)
        kinds = map(c.request.types.get, names)
        rows = replace(rows, values=list(map(_typed, rows.values, kinds, strict=True)))
        in_star, hidden = 0, rows.carried
    named = list(map(sql.alias, rows.values, map(dialect.column_name, names), strict=True))
    star = sql.star(ALIAS)
    items = (
        [star, *named[in_star:]] if keep is None else [*position, *map(source.kept, keep), *named]
    )
    select = c.rows.select(items, rows.joins, table=rows.table)
    hidden = [*c.rows.finish(), *hidden]
    if hidden:
        left_out = dialect.one_line(exp.Tuple(expressions=list(map(sql.identifier, hidden))))
        star.set("this", sql.verbatim(f"* {dialect.star_except} {left_out}"))
    return select
