"""Makes sure that every fold has something to count."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.rows import Rows
from sqlenc.columns.reader import Reader
from sqlenc.compiler.counting import amounts
from sqlenc.errors import DataError
from sqlenc.schemes import Scheme
from sqlenc.schemes.folds import FEW_GROUPS
from sqlenc.sql import Expr
from sqlenc.state.fitted import RowSummary
from sqlenc.state.layout import Layout

Groups = Mapping[str, tuple[int, ...]]
_HEAD_ROWS = 1000


def _can_be_counted(layout: Layout, reader: Reader, targets: Iterable[str | None]) -> Expr | None:
    """Whether a row has a weight, and one of the `targets`, which are named as in Grouping."""
    given = amounts(layout, reader)
    labels = [label for label in map(layout.label_of, targets) if label]
    conditions: list[Expr] = [given["w"] > 0] if "w" in given else []
    conditions += (
        [sql.any_of(sql.not_null(own.value(reader.source)) for own in labels)] if labels else []
    )
    return sql.all_of(conditions) if conditions else None


def _targets(layout: Layout, scheme: Scheme | None = None) -> list[str | None]:
    """Those of the supervised encoders, under one scheme or under any."""
    plan = layout.plan
    chosen = (e for e in plan.encoders if e.uses_target and scheme in (None, plan.scheme_for(e)))
    return list(dict.fromkeys(map(plan.other_column, chosen)))


def few_groups(layout: Layout, data: Rows) -> Groups:
    """The serials of the groups that can be counted, for each column that has only a few."""
    found = {}
    for name in layout.plan.group_columns:
        query = data.query()
        reader = layout.reader(data.source(query))
        counted, kind = (
            _can_be_counted(layout, reader, dict.fromkeys([None, *_targets(layout)])),
            layout.types.identities[name],
        )
        value = reader.source.read(name, kind)
        items = {"v": reader.source.key(value) if kind.is_text else value}
        some = sql.select(
            items, reader.source.table, where=counted, distinct=True, limit=FEW_GROUPS + 1
        )
        value = sql.column("v", table := query.add("some_groups", some))
        serial = (
            reader.hash(query.dialect.apply(query.dialect.key_text, value))
            if kind.is_text
            else value
        )
        serials = data.fetch(query, sql.select({"v": sql.coalesce(serial, -1)}, table))["v"]
        if len(serials) <= FEW_GROUPS:
            found[name] = tuple(sorted(set(map(int, serials.to_pylist()))))
    return found


def joined_groups(first: Groups, second: Groups) -> Groups:
    both = {name: sorted({*first[name], *second[name]}) for name in first if name in second}
    return {name: tuple(groups) for name, groups in both.items() if len(groups) <= FEW_GROUPS}


def _why(
    layout: Layout,
    data: Rows,
    row_summary: RowSummary,
    scheme: Scheme,
    targets: Sequence[str | None],
    limit: int | None,
) -> str | None:
    plan, query = layout.plan, data.query()
    by_position = plan.row_id is None and not (scheme.identities or scheme.times)
    reader = layout.reader(data.source(query, positions=by_position))
    counted = _can_be_counted(layout, reader, targets)
    (place,) = scheme.position(reader).values()
    place = place if counted is None else sql.case((counted, place))
    rows = query.add("places", sql.select({"v": place}, reader.source.table, limit=limit))
    ends = {"low": exp.Min(this=sql.column("v", rows)), "high": exp.Max(this=sql.column("v", rows))}
    first, last = data.fetch(query, sql.select(ends, rows)).to_pylist()[0].values()
    return scheme.why_nothing_counts(
        first, last, row_summary.spans[scheme.times[0]].last if scheme.times else 0
    )


def why_untrainable(
    layout: Layout, data: Rows, row_summary: RowSummary, schemes: Sequence[Scheme]
) -> str | None:
    """A message if a scheme leaves a fold, or every row, with nothing to count."""
    data = replace(data, checked=layout.plan.summarised_columns)
    for scheme in (scheme for scheme in schemes if not scheme.needs_unique_ids):
        for targets in [[of] for of in _targets(layout, scheme)] or [[]]:
            why = functools.partial(_why, layout, data, row_summary, scheme, targets)
            # The first rows nearly always show that all is well.
            if fault := why(_HEAD_ROWS) and why(None):
                return f"There are no training features under {scheme!r}: {fault}"
    return None


def check_trainable(
    layout: Layout, data: Rows, row_summary: RowSummary, schemes: Sequence[Scheme]
) -> None:
    if why := why_untrainable(layout, data, row_summary, schemes):
        raise DataError(why)
