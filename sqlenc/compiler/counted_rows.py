"""The training rows under one scheme, and the sums that each of them may see."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.keys import Part
from sqlenc.columns.reader import Reader
from sqlenc.compiler.context import Context, Training
from sqlenc.compiler.counting import aggregator, amounts
from sqlenc.compiler.pooling import POOLED, add_pooled_flag
from sqlenc.schemes.base import SERIAL, Cells, Scheme
from sqlenc.sql import Expr
from sqlenc.sql.query import extended
from sqlenc.state.layout import StatisticGroup
from sqlenc.stats.aggregator import Y_LEVEL, Aggregator
from sqlenc.stats.horizon import MOMENT
from sqlenc.stats.measures import WEIGHT, Measure


@dataclass(frozen=True)
class VisibleSums:
    """A CTE with a row for each level and position."""

    table: str
    keys: Sequence[str]
    scheme: Scheme
    aggregator: Aggregator
    in_limbs: bool

    def read(self, alias: str, measure: Measure, view: int) -> Expr:
        def column(limb: Measure) -> Expr:
            return sql.column(self.scheme.view_column(limb, view), alias)

        return self.aggregator.joined(measure, column) if self.in_limbs else column(measure)


@dataclass(frozen=True)
class CountedRows:
    c: Context
    scheme: Scheme
    aggregator: Aggregator
    values: dict[str, Expr]
    """The source's value for each column that places a row, keys included."""
    position: dict[str, Expr]
    details: Sequence[str]
    """The columns other than the keys."""
    is_one_by_one: bool
    """Whether each row is known to have a position of its own."""
    has_history: bool

    @classmethod
    def of(
        cls, c: Context, training: Training, scheme: Scheme, groups: Sequence[StatisticGroup]
    ) -> CountedRows:
        layout, history, of = c.layout, training.history, groups[0].of
        parts = list(dict.fromkeys(part for group in groups for part in group.parts))
        is_noisy = any(layout.plan.noise_for(group.encoder) != 0 for group in groups)

        def columns(reader: Reader) -> dict[str, Expr]:
            keys = layout.levels(parts, reader)
            serial = {SERIAL: reader.serial()} if is_noisy else {}
            return {**keys, **scheme.position(reader), **scheme.details(reader), **serial}

        def placed(reader: Reader, values: dict[str, Expr]) -> Expr | None:
            is_known = training.is_checked and history is None
            return (
                None
                if is_known
                else sql.all_of(sql.not_null(values[name]) for name in scheme.position(reader))
            )

        own = {
            name: c.rows.let(name if "__" in name else f"row__{name}", value)
            for name, value in columns(c.reader).items()
        }
        counted = amounts(layout, history or c.reader, of) | scheme.target_details(
            history or c.reader
        )
        if history is None:
            body: Expr = c.rows.select(own | counted, where=placed(c.reader, own))
        else:  # the rows to encode take their places among the history, and count for nothing
            counted.setdefault("w", sql.literal(1))
            nothing = {name: sql.literal(None if name in ("y", Y_LEVEL) else 0) for name in counted}
            past = columns(history)
            body = sql.union_all(
                [
                    sql.select(past | counted, history.source.table, where=placed(history, past)),
                    c.rows.select(own | nothing, where=placed(c.reader, own)),
                ]
            )
        what = "amount" if groups[0].encoder.of else "target"
        comment = f"The rows to count, with the {what} as y" + (
            " and the weight as w" if "w" in counted else ""
        )
        name = c.query.add(
            "training_rows", body, comment, materialized=False if c.reader.source.is_cheap else None
        )
        adder = aggregator(c.query, layout, name, training.bounds, of, weighted=history is not None)
        adder = replace(adder, time=MOMENT if scheme.horizon else None)
        position = {name: own[name] for name in scheme.position(c.reader)}
        return cls(
            c,
            scheme,
            adder,
            own,
            position,
            [name for name in own | counted if name not in layout.aliases(parts)],
            training.is_checked and history is None and scheme.needs_unique_ids,
            history is not None,
        )

    def on(self, table: str) -> CountedRows:
        """The same rows, from a later CTE."""
        return replace(self, aggregator=replace(self.aggregator, rows=table))

    def of_wanted_levels(self, stem: str, parts: Sequence[Part]) -> CountedRows:
        """A few rows against a long history need only their own levels counted."""
        c, table = self.c, self.aggregator.rows

        def add() -> str:
            levels = c.query.add(
                f"{stem}_wanted",
                c.rows.select(c.values(parts), distinct=True),
                "The levels of the rows to encode",
                materialized=c.query.dialect.indexes_materialized or None,
            )
            join = exp.Join(
                this=sql.table(levels), on=sql.all_of(c.same_level(parts, levels, table))
            )
            items = sql.columns([*self.values, *self.details], table)
            return c.query.add(f"{stem}_history", sql.select(items, table, [join]), "Their rows")

        return self.on(c.query.once((table, *parts), add)) if self.has_history and parts else self

    def sums(self, stem: str, keys: Sequence[str], measures: Sequence[Measure]) -> VisibleSums:
        adds_up = not any(measure.is_order_statistic for measure in measures)
        cells = Cells(
            replace(
                self.aggregator.ready_for(stem, keys, measures), is_one_by_one=self.is_one_by_one
            ),
            self.c.reader,
            stem,
            keys,
            list(self.position),
            self.aggregator.limbs(*measures) if adds_up else measures,
        )
        table = self.scheme.sums(cells) if adds_up else self._order_statistics(cells)
        return VisibleSums(table, keys, self.scheme, self.aggregator, adds_up)

    def _order_statistics(self, cells: Cells) -> str:
        """These do not add up, so each position goes through all of the rows that it sees."""
        query, rows, (name,) = self.c.query, self.aggregator.rows, self.position
        counted = sql.column(name, rows)
        count, stem = self.scheme.position_count, f"each_{name}"

        def add_places() -> str:
            if count:
                return query.add_range(stem, range(count))
            each = sql.select({"place": counted}, rows, distinct=True)
            return query.add(stem, each, "Each fold")

        places = query.once((rows, name), add_places)
        place = sql.column("place", places)
        items = {
            **sql.columns([*cells.keys, *(["w"] if self.aggregator.weighted else [])], rows),
            name: place,
            "y": sql.case((self.scheme.sees(place, counted), sql.column("y", rows))),
        }
        visible = query.add(
            f"{cells.stem}_visible",
            sql.select(items, rows, [sql.cross_join(places)]),
            "The rows again for each fold or period, without the targets that it may not see",
        )
        select = replace(self.aggregator, rows=visible).summarise(
            cells.stem, [*cells.keys, name], cells.measures
        )
        return query.add(f"{cells.stem}_stats", select, "The stats of those targets")

    def pooled(self, group: StatisticGroup) -> tuple[CountedRows, list[str]]:
        """The rows with their long tail under one key, and that key's columns."""
        c, stem, table = self.c, self.c.layout.labels[group], self.aggregator.rows
        keys = c.layout.aliases(group.key.parts)
        sizes = c.query.add(
            f"{stem}_sizes",
            self.aggregator.summarise(stem, keys, [WEIGHT]),
            "The size of each level",
        )
        flags = add_pooled_flag(c.query, stem, group.encoder, sizes, keys)
        flag = sql.column(POOLED, flags)
        kept = {
            f"{key}_kept": sql.case((sql.equal(flag, 0), sql.column(key, table))) for key in keys
        }
        select = extended(table, {**kept, POOLED: flag})
        select.set("joins", [sql.left_join(flags, c.same_level(group.key.parts, flags, table))])
        rows = c.query.add(f"{stem}_rows", select, "The rows, with the rare levels as one")
        return self.on(rows), [*kept, POOLED]
