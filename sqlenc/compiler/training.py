"""Statistics in training: the query adds up, for each row, the rows that its scheme allows.

Nothing fitted for a level enters these queries, only scalars.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.keys import Key
from sqlenc.columns.reader import Reader
from sqlenc.compiler.context import Context, Encoded, Training
from sqlenc.compiler.counting import aggregator, amounts
from sqlenc.compiler.formulas import Cases, Formula, Stat
from sqlenc.compiler.pooling import POOLED, add_pooled_flag
from sqlenc.compiler.serving import join_features
from sqlenc.encoders.statistic import Statistic, Supervised
from sqlenc.schemes.base import SERIAL, Cells, Scheme
from sqlenc.sql import Expr
from sqlenc.sql.identifiers import ascii_slug
from sqlenc.sql.query import extended
from sqlenc.state.layout import FeatureGroup
from sqlenc.stats.aggregator import Aggregator
from sqlenc.stats.measures import SQUARES, WEIGHT, Measure, N, S, stored_measures


@dataclass(frozen=True)
class _Rows:
    """The rows under one scheme, shared by the encoders that train under it."""

    c: Context
    scheme: Scheme
    aggregator: Aggregator
    position: dict[str, Expr]
    is_one_by_one: bool
    """Whether each row is known to have a position of its own."""

    def sums(self, stem: str, keys: Sequence[str], measures: Sequence[Measure]) -> tuple[str, Stat]:
        """A CTE of the stats that are visible from each level and position, and how to read it."""
        adds_up = all(measure.is_sum for measure in measures)
        columns = self.aggregator.limbs(*measures) if adds_up else measures
        cells = Cells(
            replace(self.aggregator, is_one_by_one=self.is_one_by_one),
            self.c.reader,
            stem,
            keys,
            list(self.position),
            columns,
        )
        table = self.c.query.once(
            (self.aggregator.rows, *keys, *measures),
            lambda: self.scheme.sums(cells) if adds_up else self._order_statistics(cells),
        )

        def stat(measure: Measure, view: int) -> Expr:
            def column(limb: Measure) -> Expr:
                return sql.column(self.scheme.view_column(limb, view), table)

            return self.aggregator.joined(measure, column) if adds_up else column(measure)

        return table, stat

    def _order_statistics(self, cells: Cells) -> str:
        """These do not add up, so each position goes through all of the rows that it sees."""
        query, rows, (name,) = self.c.query, self.aggregator.rows, self.position
        counted = sql.column(name, rows)
        places = query.once(
            (rows, name),
            lambda: query.add(f"each_{name}", sql.select({name: counted}, rows, distinct=True)),
        )
        seen = self.scheme.sees(sql.column(name, places), counted)
        items = {
            **sql.columns([*cells.keys, *(["w"] if self.aggregator.weighted else [])], rows),
            name: sql.column(name, places),
            "y": sql.case((seen, sql.column("y", rows))),
        }
        visible = query.add(
            f"{cells.stem}_visible", sql.select(items, rows, [sql.cross_join(places)])
        )
        select = replace(self.aggregator, rows=visible).summarise(
            cells.stem, [*cells.keys, name], cells.measures
        )
        return query.add(f"{cells.stem}_stats", select)

    def same_position(self, left: str, right: str) -> list[Expr]:
        return [
            sql.equal(sql.column(name, left), sql.column(name, right)) for name in self.position
        ]


def _rows(c: Context, training: Training, scheme: Scheme) -> _Rows:
    layout = c.fitted.layout
    members = [
        (group, group.encoder)
        for group in layout.groups
        if isinstance(group.encoder, Statistic) and layout.plan.scheme_for(group.encoder) == scheme
    ]
    parts = list(dict.fromkeys(part for group, _ in members for part in group.parts))
    noisy = any(layout.plan.noise_for(encoder) != 0 for _, encoder in members)

    def select(reader: Reader, counted: dict[str, Expr]) -> exp.Select:
        serial = {SERIAL: reader.serial()} if noisy else {}
        placed = {**scheme.position(reader), **scheme.details(reader), **serial}
        return sql.select({**c.values(parts, reader), **placed, **counted}, reader.source.table)

    if training.history is None:
        body: Expr = select(c.reader, amounts(layout, c.reader) | scheme.target_details(c.reader))
    else:  # the rows to encode take their places among the history, and count for nothing
        counted = amounts(layout, training.history) | scheme.target_details(training.history)
        counted.setdefault("w", sql.literal(1))
        uncounted = {name: sql.literal(None if name == "y" else 0) for name in counted}
        body = sql.union_all([select(training.history, counted), select(c.reader, uncounted)])
    name = c.query.add(
        "training_rows", body, materialized=False if c.reader.source.is_cheap else None
    )
    adder = aggregator(
        c.query, layout, name, training.bounds, weighted=training.history is not None
    )
    is_checked = training.is_checked and training.history is None
    adder = replace(adder, is_placed=is_checked)
    return _Rows(
        c, scheme, adder, scheme.position(c.reader), is_checked and scheme.needs_unique_ids
    )


def _pooled(rows: _Rows, group: FeatureGroup, encoder: Statistic) -> tuple[_Rows, list[str]]:
    """The rows with their long tail under one key, and that key's columns."""
    c, stem, table = rows.c, rows.c.label(group), rows.aggregator.rows
    keys = c.aliases(group.key.parts)
    weights = c.query.add(f"{stem}_sizes", rows.aggregator.summarise(stem, keys, [WEIGHT]))
    flags = add_pooled_flag(c.query, stem, encoder, weights, keys)
    flag = sql.column(POOLED, flags)
    kept = {f"{key}_kept": sql.case((sql.equal(flag, 0), sql.column(key, table))) for key in keys}
    select = extended(table, {**kept, POOLED: flag})
    select.set("joins", [sql.left_join(flags, c.matches(group.key.parts, flags, table))])
    pooled = replace(rows.aggregator, rows=c.query.add(f"{stem}_rows", select))
    return replace(rows, aggregator=pooled), [*kept, POOLED]


def _cases(shared: _Rows, group: FeatureGroup, encoder: Statistic, carried: Sequence[str]) -> Cases:
    """Each level and position in the rows, joined to its stats under each grouping."""
    c, rows = shared.c, shared
    measures = stored_measures(encoder.measures, c.fitted.layout.label)
    groups = [c.aliases(grouping.parts) for grouping in group.groupings]
    if encoder.pools:
        rows, groups[0] = _pooled(shared, group, encoder)
    tables, levels = zip(
        *(rows.sums(ascii_slug(group.name), keys, measures) for keys in groups), strict=True
    )
    needed = list(dict.fromkeys([*carried, *(key for keys in groups for key in keys)]))
    cases = tables[0]
    if set(needed) != {*groups[0], *rows.position}:
        distinct = sql.select(
            sql.columns(needed, rows.aggregator.rows), rows.aggregator.rows, distinct=True
        )
        cases = c.query.add(f"{c.label(group)}_cases", distinct)
    joins = []
    for grouping, keys, table in zip(group.groupings, groups, tables, strict=True):
        texts = [part.kind(c.reader.types).is_text for part in grouping.parts] + [False]
        same = [
            c.query.dialect.same(sql.column(key, cases), sql.column(key, table), text=text)
            for key, text in zip(keys, texts, strict=False)
        ]
        if table != cases:
            joins.append(sql.left_join(table, same + rows.same_position(cases, table)))
    fitted, more = c.totals(group)
    return Cases(cases, carried, levels, fitted, joins + more, views=rows.scheme.views)


def _with_totals(rows: _Rows, encoder: Statistic, cases: Cases) -> Cases:
    """Adds the stats of all the rows that each position sees."""
    scheme, fitted = rows.scheme, cases.overall
    rescales = encoder.counts_rows and scheme.rescales_counts
    if scheme.prior_from_fit and not rescales:
        return cases
    measures = stored_measures(encoder.measures, rows.c.fitted.layout.label)
    table, stat = rows.sums("overall", [], measures[:1] if scheme.prior_from_fit else measures)
    return replace(
        cases,
        joins=[*cases.joins, sql.left_join(table, rows.same_position(cases.table, table))],
        overall=fitted if scheme.prior_from_fit else stat,
        counted=stat if scheme.prior_from_fit else None,
        full=fitted if rescales else None,
    )


@dataclass(frozen=True)
class _Noise:
    """Seeded Laplace noise on the target sums of one grouping."""

    c: Context
    group: FeatureGroup
    key: Key
    exact: Stat
    serial: Expr
    scale: float | None

    def __call__(self, measure: Measure, view: int) -> Expr:
        value, n = self.exact(measure, view), self.exact(N, view)
        if not measure.sums_target:
            return value
        # Encoders on one key share their draws, or averaging them would wear the noise down.
        # Saved models rely on this text, so it must never change.
        moment = f"s{measure.exponent}" if measure.exponent > 1 else "s"
        summed = f"s_class{measure.argument}" if measure.kind == "class" else moment
        first, second = (
            self.c.reader.shuffled(self.serial, f"noise {draw} {summed} {self.key.seed}") + 1
            for draw in range(2)
        )
        laplace = exp.Ln(this=sql.divide(sql.double(first), second))
        noisy: Expr = value + laplace * self._size(measure, n)
        encoder, label = self.group.encoder, self.c.fitted.layout.label
        if (
            isinstance(encoder, Supervised)
            and encoder.clamps_noise
            and label
            and label.task != "regression"
        ):
            noisy = sql.clamp(noisy, 0, n)
        return sql.case((n > 0, noisy), otherwise=0)

    def _size(self, measure: Measure, n: Expr) -> Expr:
        fitted = self.c.fitted
        outcome = int(measure.argument) if measure.kind == "class" else 0
        rows, sums, squares = (
            fitted.total(self.group.groupings[0], m.for_outcome(fitted.layout.label, outcome)) or 0
            for m in (N, S, SQUARES)
        )
        deviation = math.sqrt(max(squares / rows - (sums / rows) ** 2, 0)) if rows else 0
        unit = deviation ** max(measure.exponent - 1, 0)
        if self.scale is None:
            return exp.Sqrt(this=sql.greatest(n, 0)) * sql.literal(deviation * unit)
        return sql.literal(self.scale * unit)


def wide(
    c: Context, training: Training, group: FeatureGroup, encoder: Statistic, scheme: Scheme
) -> Encoded:
    rows = c.query.once(scheme, lambda: _rows(c, training, scheme))
    noise = c.fitted.plan.noise_for(encoder)
    position = rows.position | ({} if noise == 0 else {SERIAL: c.reader.serial()})
    carried = [*c.aliases(encoder.case_key(group.key).parts), *position]
    cases = _with_totals(rows, encoder, _cases(rows, group, encoder, carried))
    if noise != 0:
        serial = sql.column(SERIAL, cases.table)
        noisy = [_Noise(c, group, group.key, exact, serial, noise) for exact in cases.levels]
        cases = replace(cases, levels=noisy)
    select = Formula(c.fitted, group, encoder, cases).feature_select(c.query)
    return join_features(c, group, select, list(position.items()), by_level=not rows.is_one_by_one)
