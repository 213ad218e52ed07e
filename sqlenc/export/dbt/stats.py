"""Stats as dbt models, so that the warehouse does the fitting."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.reader import Reader
from sqlenc.columns.source import ALIAS, Source
from sqlenc.columns.types import ColumnType
from sqlenc.compiler.ageing import Ledger
from sqlenc.compiler.context import StoredStats
from sqlenc.compiler.counting import amounts, regrouped, stats_select
from sqlenc.export.dbt import jinja
from sqlenc.fitting.warehouse_tables import hash_total, row_hash
from sqlenc.sql import Expr
from sqlenc.sql.dialects import Dialect
from sqlenc.sql.identifiers import ascii_slug
from sqlenc.sql.query import Query, extended
from sqlenc.sql.statements import repeats_select
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import Grouping
from sqlenc.stats.horizon import Horizon, just_after, just_after_sql
from sqlenc.stats.measures import N

THROUGH, COUNTED, HASH = "counted_through", "counted_rows", "counted_hash"
GENERATION, IS_LEVEL, SOURCE_ROWS = "generation", "is_level", "source_rows"


def _current(table: Expr, *tests: Expr) -> exp.Select:
    newest = sql.select([exp.Max(this=sql.column(GENERATION))], table)
    is_current = sql.equal(sql.column(GENERATION), exp.Subquery(this=newest))
    return sql.select([exp.Star()], table, where=sql.all_of([is_current, *tests]))


def _ref(name: str) -> Expr:
    return jinja.relation(f"ref({name!r})")


def _levels(name: str) -> exp.Select:
    return _current(_ref(name), sql.equal(sql.column(IS_LEVEL), 1))


@dataclass(frozen=True)
class StatsModels:
    """Each refit appends the stats of the rows past a watermark, and readers add them up.

    A recount appends a new generation, and readers take the newest. So it appears all at once,
    also where there are no transactions. A run that finds no level still leaves a row, and so an
    empty table is one that has been lost.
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
        whole = {SOURCE_ROWS: sql.count(), IS_LEVEL: sql.cast(1, "INT")}
        run = query.add(
            "this_run", sql.select(whole, reader.source.table), "The size of the source"
        )
        marks = {
            GENERATION: sql.cast(jinja.value(GENERATION), "INT"),
            **sql.columns([SOURCE_ROWS], run),
        }
        joins = []
        if self.appends(grouping):
            reader = self._new_rows(query, reader, grouping)
            end = self._counted(query, reader, grouping, "batch_end")
            marks, joins = marks | sql.columns([THROUGH, COUNTED, HASH], end), [sql.cross_join(end)]
            sums = self._sums(query, reader, grouping)
        else:
            sums = self._served(query, reader, grouping)
        plain = query.add("level_sums", sums, "The sums of each level")
        levels = query.add(
            "levels", extended(plain, {IS_LEVEL: sql.cast(1, "INT")}), "The same, marked"
        )
        joins.append(
            sql.left_join(levels, [sql.equal(*(sql.column(IS_LEVEL, t) for t in (run, levels)))])
        )
        items = sql.columns([*sums.named_selects, IS_LEVEL], levels) | marks
        return query.render(sql.select(items, run, joins, where=sql.column(SOURCE_ROWS, run) > 0))

    def _served(self, query: Query, reader: Reader, grouping: Grouping) -> exp.Select:
        if grouping.horizon is None:
            return self._sums(query, reader, grouping)
        layout, measures = self.fitted.layout, self.fitted.layout.served_measures(grouping)
        now, clock = self._clock(query, reader, grouping.horizon)
        ledger = query.add(
            "ledger",
            self._sums(query, reader, grouping, dated=True),
            "The sums of each level and time",
        )
        served = Ledger(query, layout, grouping, ledger, measures).served(now, [clock])
        table = query.add("served", served, "Those that count at that instant")
        return regrouped(query, layout, grouping, table, measures)

    def _new_rows(self, query: Query, reader: Reader, grouping: Grouping) -> Reader:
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
        table = query.add("new_rows", rows, "The rows that no earlier run has counted")
        return self._reader(query.dialect, sql.table(table))

    def _counted(self, query: Query, reader: Reader, grouping: Grouping, name: str) -> str:
        """A CTE of how far some rows reach, how many they are, and a hash of what they add."""
        layout = self.fitted.layout
        columns = dict.fromkeys(name for part in grouping.parts for name in part.columns)
        kinds = {name: layout.types.keys[name] for name in columns}
        values = [
            (reader.source.read(name, kind), pa.string() if kind.is_text else pa.float64())
            for name, kind in kinds.items()
        ]
        added = amounts(layout, reader, grouping.of)
        values += [
            (added[n], pa.float64())
            for n in added
            if n == "w" or (n == "y" and N in layout.measures[grouping])
        ]
        each = {"mark": self._watermark(reader), "h": row_hash(query.dialect, values)}
        rows = query.add("row_hashes", sql.select(each, reader.source.table), "A hash of each row")
        mark, own = sql.columns(each, rows).values()
        figures = {
            THROUGH: exp.Max(this=mark),
            COUNTED: sql.count(),
            HASH: sql.cast(hash_total(own), "BIGINT"),
        }
        return query.add(name, sql.select(figures, rows), "Those rows as a whole")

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
            grouping: StoredStats(_levels(name), self.appends(grouping), never_empty=_ref(name))
            for grouping, name in self.names.items()
        }

    def repeats_sql(self, grouping: Grouping, dialect: Dialect) -> str:
        """A level has one row for each batch."""
        layout, query = self.fitted.layout, Query(dialect)
        texts = (part.column_type(layout.types).is_text for part in grouping.parts)
        keys = dict(zip(layout.aliases(grouping.parts), texts, strict=True))
        relation = _levels(self.names[grouping])
        return query.render(
            repeats_select(
                query, relation, keys | ({THROUGH: False} if self.appends(grouping) else {})
            )
        )

    def changes_sql(self, grouping: Grouping, dialect: Dialect) -> str:
        """A row if the source, up to the watermark of the table `stats`, has changed."""
        query, reader = Query(dialect), self._reader(dialect)
        runs = sql.named(_current(jinja.relation("stats")), "v")
        each = sql.select(sql.columns([THROUGH, COUNTED, HASH], "v"), runs, distinct=True)
        batches = query.add("batches", each, "Each run so far")
        totals: dict[str, Expr] = {
            name: sql.total(sql.column(name, batches)) for name in (COUNTED, HASH)
        }
        totals[THROUGH] = exp.Max(this=sql.column(THROUGH, batches))
        then = query.add("counted", sql.select(totals, batches), "What those runs have counted")
        mark = self._watermark(reader)
        is_due = sql.any_of([mark <= sql.column(THROUGH, then), sql.is_null(mark)])
        due = sql.select(
            [sql.star(ALIAS)], reader.source.table, [sql.cross_join(then)], where=is_due
        )
        table = query.add("due_rows", due, "The rows that they should have counted")
        now = self._counted(query, self._reader(dialect, sql.table(table)), grouping, "present")
        differ = (
            sql.column(name, now).neq(sql.coalesce(sql.column(name, then), -1))
            for name in (COUNTED, HASH)
        )
        items = {"present_rows": sql.column(COUNTED, now), COUNTED: sql.column(COUNTED, then)}
        return query.render(
            sql.select(items, now, [sql.cross_join(then)], where=sql.any_of(differ))
        )

    def disagreement_sql(self, dialect: Dialect) -> str:
        """A row if the tables were counted from sources that differ in size by over a hundredth."""
        query = Query(dialect)
        size = {"size": exp.Max(this=sql.column(SOURCE_ROWS))}
        each = [
            sql.select(size, sql.named(_current(_ref(name)), "v")) for name in self.names.values()
        ]
        sizes = query.add("sizes", sql.union_all(each), "The source's rows when each was counted")
        ends = {
            "fewest": exp.Min(this=sql.column("size")),
            "most": exp.Max(this=sql.column("size")),
        }
        found = query.add("compared", sql.select(ends, sizes), "The two figures to compare")
        fewest, most = sql.columns(ends, found).values()
        return query.render(sql.select([exp.Star()], found, where=most * 100 > fewest * 101))
