"""Stats as dbt models, so that the warehouse does the fitting."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.reader import Reader
from sqlenc.columns.source import ALIAS, Source
from sqlenc.columns.types import ColumnType
from sqlenc.compiler.ageing import Ledger
from sqlenc.compiler.context import StoredStats
from sqlenc.compiler.counting import regrouped, stats_select
from sqlenc.export.dbt import jinja
from sqlenc.sql import Expr
from sqlenc.sql.dialects import Dialect
from sqlenc.sql.identifiers import ascii_slug
from sqlenc.sql.query import Query
from sqlenc.sql.statements import repeats_select
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import Grouping
from sqlenc.stats.horizon import Horizon, just_after, just_after_sql

THROUGH, COUNTED = "counted_through", "counted_rows"


@dataclass(frozen=True)
class StatsModels:
    """Each selected run appends the stats of the rows past a watermark, and readers add them up.

    Stats that do not add up, or that have no watermark, are counted again in full.
    """

    fitted: Fitted
    prefix: str
    source: str

    @cached_property
    def names(self) -> dict[Grouping, str]:
        """A name changes with its definition, so that rows counted in two ways never mix."""
        layout, names = self.fitted.layout, {}
        groups = layout.statistics
        for grouping in dict.fromkeys(
            g for group in groups for own in group.groupings for g in (own, own.overall)
        ):
            # Saved models rely on this text, so it must never change.
            definition = f"({self.fitted.definition(grouping)}, {self._mark!r}, {self.source!r})"
            key = ascii_slug("_".join(part.name for part in grouping.parts) or "overall")[:20]
            digest = hashlib.sha256(definition.encode()).hexdigest()[:4]
            names[grouping] = f"{self.prefix}_stats_{key}_{digest}"
        return names

    @cached_property
    def _mark(self) -> str | None:
        """The column that grows as rows arrive: the plan's time, or else a whole-number row id."""
        plan, types = self.fitted.plan, self.fitted.layout.types
        is_serial = plan.row_id is not None and types.identities[plan.row_id] is ColumnType.BIGINT
        return next(iter(plan.time_columns), plan.row_id if is_serial else None)

    def appends(self, grouping: Grouping) -> bool:
        adds_up = all(measure.is_sum for measure in self.fitted.layout.measures[grouping])
        horizon = grouping.horizon
        only_grows = horizon is None or (horizon.column == self._mark and not horizon.ages)
        return adds_up and only_grows and self._mark is not None

    def _watermark(self, reader: Reader) -> Expr:
        return (
            reader.moment(str(self._mark)) if self.fitted.plan.time_columns else reader.identity()
        )

    def _reader(self, dialect: Dialect, relation: Expr | None = None) -> Reader:
        return self.fitted.layout.reader(Source(relation or jinja.relation(self.source), dialect))

    def _as_of(self, column: str, latest: Expr) -> Expr:
        """A variable if it is set, and otherwise what an update with the source's rows gives."""
        fitted, kind = self.fitted, self.fitted.layout.types.times[column]
        clock, horizons = fitted.clocks[column], fitted.plan.horizons[column]
        as_of = just_after_sql(latest, horizons, kind)
        if clock.as_of != just_after(clock.latest, horizons, kind):
            as_of = sql.case(
                (sql.equal(latest, clock.latest), clock.as_of),
                (latest > sql.literal(clock.latest), sql.greatest(as_of, clock.as_of)),
                otherwise=as_of,
            )
        return sql.coalesce(self._given_as_of(column), as_of)

    def _given_as_of(self, column: str) -> Expr:
        is_time = self.fitted.layout.types.times[column] is ColumnType.TIMESTAMP
        return jinja.value(f"{self.prefix}_as_of({str(is_time).lower()})")

    def _latest(self, query: Query, reader: Reader, column: str) -> str:
        latest = {"latest": exp.Max(this=reader.moment(column))}
        return query.add("newest", sql.select(latest, reader.source.table), "The latest time")

    def _clock(self, query: Query, reader: Reader, horizon: Horizon) -> tuple[Expr, exp.Join]:
        """The time of a new row, as the horizon rounds it, and the join that brings it."""
        newest = self._latest(query, reader, horizon.column)
        as_of = self._as_of(horizon.column, sql.column("latest", newest))
        clock = query.add(
            "clock", sql.select({"as_of": as_of}, newest), "The instant that the features describe"
        )
        kind = self.fitted.layout.types.times[horizon.column]
        return horizon.now_sql(sql.column("as_of", clock), kind), sql.cross_join(clock)

    def _sums(
        self, query: Query, reader: Reader, grouping: Grouping, *, dated: bool = False
    ) -> exp.Select:
        layout, bounds = self.fitted.layout, self.fitted.row_summary.bounds
        measures = layout.served_measures(grouping)
        return stats_select(query, layout, reader, bounds, grouping, dated=dated, measures=measures)

    def model_sql(self, grouping: Grouping, dialect: Dialect) -> str:
        query, reader = Query(dialect), self._reader(dialect)
        if self.appends(grouping):
            return query.render(self._new_batch(query, reader, grouping))
        if grouping.horizon is None:
            return query.render(self._sums(query, reader, grouping))
        layout, measures = self.fitted.layout, self.fitted.layout.served_measures(grouping)
        now, clock = self._clock(query, reader, grouping.horizon)
        ledger = query.add(
            "ledger",
            self._sums(query, reader, grouping, dated=True),
            "The sums of each level and time",
        )
        served = Ledger(query, layout, grouping, ledger, measures).served(now, [clock])
        return query.render(
            regrouped(
                query,
                layout,
                grouping,
                query.add("served", served, "Those that count at that instant"),
                measures,
            )
        )

    def _new_batch(self, query: Query, reader: Reader, grouping: Grouping) -> exp.Select:
        """Under a delay, a row is left for a later batch until it counts."""
        conditions: list[Expr] = [self._watermark(reader) > jinja.value("watermark")]
        joins = []
        if horizon := grouping.horizon:
            now, clock = self._clock(query, reader, horizon)
            conditions.append(horizon.counts(reader.moment(horizon.column), now))
            joins.append(clock)
        rows = sql.select(
            [sql.star(ALIAS)], reader.source.table, joins, where=sql.all_of(conditions)
        )
        reader = self._reader(
            query.dialect,
            sql.table(query.add("new_rows", rows, "The rows that no earlier run has counted")),
        )
        sums = self._sums(query, reader, grouping)
        stats = query.add("batch_stats", sums, "Their sums")
        marks = {THROUGH: exp.Max(this=self._watermark(reader)), COUNTED: sql.count()}
        mark = query.add(
            "batch_end", sql.select(marks, reader.source.table), "How far this run has counted"
        )
        items = sql.columns(sums.named_selects, stats) | sql.columns(marks, mark)
        return sql.select(items, stats, [sql.cross_join(mark)], where=sql.column(COUNTED, mark) > 0)

    def stray_sql(self, column: str, dialect: Dialect) -> str:
        """A row if the latest time stands nearly alone, far beyond the others."""
        fitted, query, reader = self.fitted, Query(dialect), self._reader(dialect)
        clock, span = fitted.clocks[column], fitted.row_summary.spans[column]
        memory = min(horizon.memory for horizon in fitted.plan.horizons[column])
        reach = max(10 * clock.longest_gap, min(span.last - span.first, memory))
        newest = self._latest(query, reader, column)
        is_near = reader.moment(column) + sql.literal(reach) >= sql.column("latest", newest)
        items = {"latest_rows": sql.total(sql.indicator(is_near)), "all_rows": sql.count()}
        found = query.add(
            "compared",
            sql.select(items, reader.source.table, [sql.cross_join(newest)]),
            "The two figures to compare",
        )
        near, every = sql.columns(items, found).values()
        is_stray = sql.all_of([near <= 3, every >= 20, sql.is_null(self._given_as_of(column))])
        return query.render(sql.select([exp.Star()], found, where=is_stray))

    @property
    def stored(self) -> dict[Grouping, StoredStats]:
        return {
            grouping: StoredStats(jinja.relation(f"ref({name!r})"), self.appends(grouping))
            for grouping, name in self.names.items()
        }

    def repeats_sql(self, grouping: Grouping, dialect: Dialect) -> str:
        """A level has one row for each batch."""
        layout, query = self.fitted.layout, Query(dialect)
        texts = (part.column_type(layout.types).is_text for part in grouping.parts)
        keys = dict(zip(layout.aliases(grouping.parts), texts, strict=True))
        relation = jinja.relation(f"ref({self.names[grouping]!r})")
        return query.render(
            repeats_select(
                query, relation, keys | ({THROUGH: False} if self.appends(grouping) else {})
            )
        )

    def coverage_sql(self, grouping: Grouping, dialect: Dialect) -> str:
        """A row if the source, up to the watermark, no longer has as many rows as were counted."""
        query, reader = Query(dialect), self._reader(dialect)
        stats = sql.named(jinja.relation(f"ref({self.names[grouping]!r})"), "v")
        batches = query.add(
            "batches",
            sql.select(sql.columns([THROUGH, COUNTED], "v"), stats, distinct=True),
            "Each run so far",
        )
        totals = {
            THROUGH: exp.Max(this=sql.column(THROUGH, batches)),
            COUNTED: sql.total(sql.column(COUNTED, batches)),
        }
        counted = query.add("counted", sql.select(totals, batches), "What those runs have counted")
        is_later = sql.indicator(self._watermark(reader) > sql.column(THROUGH, counted))
        both = {"source_rows": sql.count(), COUNTED: exp.Max(this=sql.column(COUNTED, counted))}
        found = query.add(
            "compared",
            sql.select(
                both, reader.source.table, [sql.cross_join(counted)], where=sql.equal(is_later, 0)
            ),
            "The two figures to compare",
        )
        source_rows, counted_rows = sql.columns(both, found).values()
        return query.render(sql.select([exp.Star()], found, where=source_rows.neq(counted_rows)))
