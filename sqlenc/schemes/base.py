"""What every scheme has in common."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.reader import ColumnTypes, Reader
from sqlenc.options import Configured, number, option
from sqlenc.sql import Expr
from sqlenc.stats.aggregator import Aggregator
from sqlenc.stats.horizon import Horizon
from sqlenc.stats.measures import Measure

SERIAL = "row_serial"


class Scheme(Configured):
    """Says which rows a training row's stats cover.

    A scheme gives each row a position, such as its fold or its time. Rows that share a level
    and a position form a cell, and a cell never counts itself.
    """

    noise: float | None = option(None, number(0))

    prior_from_fit: ClassVar[bool] = False
    """Set where a prior that leaves out a single row would spell out that row's target."""
    rescales_counts: ClassVar[bool] = True
    hides_future: ClassVar[bool] = False
    """Whether even what ignores the target, such as a count, may only come from the past."""
    noisy_by_default: ClassVar[bool] = False
    serves_order_statistics: ClassVar[bool] = False
    """Set where the positions are few, and `sees` says which count for which."""
    counts_all_others: ClassVar[bool] = False
    """Whether a row counts every row of its level but itself."""

    @property
    def views(self) -> int:
        """How many sets of stats each row gets. Its features are their mean, but for `windows`."""
        return 1

    @property
    def position_count(self) -> int | None:
        """If the positions are known to be the numbers below some count."""
        return None

    @property
    def identities(self) -> tuple[str, ...]:
        """The columns that name groups or folds."""
        return (*self.group_columns, *self.fold_columns)

    @property
    def fold_columns(self) -> tuple[str, ...]:
        return ()

    @property
    def group_columns(self) -> tuple[str, ...]:
        """Those whose values the scheme itself puts into folds."""
        return ()

    @property
    def times(self) -> tuple[str, ...]:
        return ()

    @property
    def needs_unique_ids(self) -> bool:
        return False

    @property
    def horizon(self) -> Horizon | None:
        """Of several, the one that reaches furthest back."""
        return max(self.horizons, key=lambda own: own.window or 0, default=None)

    @property
    def horizons(self) -> Sequence[Horizon]:
        """One for each view, if rows count by their time."""
        return ()

    @property
    def pasts(self) -> Sequence[Horizon]:
        """The same for training alone, where a scheme may go by time though serving does not."""
        return self.horizons

    @property
    def lengths(self) -> Sequence[tuple[str, str | float]]:
        """Its options that are lengths of time, by name."""
        return ()

    @property
    def has_windows(self) -> bool:
        """Whether each view gives features of its own."""
        return False

    def name_ending(self, view: int) -> str:
        """What it adds to the names of features that must be told from another scheme's."""
        return ""

    def without_targets(self) -> Self:
        """Without the options that say how targets count."""
        given = self.options(defaults=False).keys() & {"noise", "known_at"}
        return self.replace(**dict.fromkeys(given)) if given else self

    def check(self, types: ColumnTypes) -> None:
        """Refuse options that do not suit the fitted types."""

    def position(self, reader: Reader) -> dict[str, Expr]:
        raise NotImplementedError

    def details(self, reader: Reader) -> dict[str, Expr]:
        """Further columns of each row that `sums` reads."""
        return {}

    def target_details(self, reader: Reader) -> dict[str, Expr]:
        """The same, for columns that only rows with a target need to have."""
        return {}

    def why_nothing_counts(self, first: Any, last: Any, latest: float) -> str | None:
        """The fault and its remedy, if some fold or all rows would have nothing to count.

        `first` and `last` are the extreme positions of the rows that can be counted, and
        `latest` is the latest time of all rows.
        """
        return None

    def sums(self, cells: Cells) -> str:
        """Add a CTE with each cell's keys, position and visible stats, and return its name."""
        raise NotImplementedError

    def sees(self, own: Expr, counted: Expr) -> Expr:
        """Whether a row at one position counts a row at another, where the positions are few."""
        raise NotImplementedError

    def omitting_view(self, reader: Reader) -> Expr | None:
        """If each view counts what `sees` allows, less some rows: the view that omits a row."""
        return None

    def turns(self, reader: Reader, serial: Expr) -> list[Expr] | None:
        """If a row counts those before it in a random order: what each view sorts by first."""
        return None

    def view_column(self, measure: Measure, view: int) -> str:
        return measure.name if self.views == 1 else f"{measure.name}_v{view}"

    def to_plain(self, *, defaults: bool = True) -> Any:
        return {"scheme": self.tag, **super().to_plain(defaults=defaults)}


def row_position(reader: Reader) -> dict[str, Expr]:
    """A position of its own for each row. Two text ids may share a serial, so they come too."""
    is_text = reader.row_id is not None and reader.types.identities[reader.row_id].is_text
    return {SERIAL: reader.serial(), **({"row_key": reader.identity()} if is_text else {})}


@dataclass(frozen=True)
class Cells:
    """The rows of one key, to be added up by level and position."""

    aggregator: Aggregator
    reader: Reader
    stem: str
    keys: Sequence[str]
    position: Sequence[str]
    measures: Sequence[Measure]
    """Cut into limbs, where the aggregator adds in fixed point."""

    def add(
        self, name: str, partials: Mapping[str, Expr] | None = None, split_by: Sequence[str] = ()
    ) -> str:
        """Add the CTE of cells; by default it has a partial sum for each measure."""
        partials = partials or self.each(self.aggregator.partial)
        by = [*self.keys, *self.position, *split_by]
        cells = self.aggregator.grouped(by, partials)
        subject = "each level" if self.keys else "all rows"
        comment = f"The sums of {subject}, {name.replace('_', ' ')}"
        table = self.aggregator.query.add(f"{self.stem}_{name}", cells, comment)
        if not self.aggregator.is_one_by_one:
            self.aggregator.query.heavy.append(table)
        return table

    def derive(
        self,
        name: str,
        comment: str,
        table: str,
        items: Mapping[str, Expr],
        where: Expr | None = None,
    ) -> str:
        """Add a CTE with the keys and position of `table`, and `items`."""
        carried = sql.columns([*self.keys, *self.position], table)
        select = sql.select({**carried, **items}, table, where=where)
        return self.aggregator.query.add(f"{self.stem}_{name}", select, comment)

    def earlier(
        self, table: str, name: str, order: Sequence[Expr], within: Sequence[Expr] = ()
    ) -> Expr:
        """The sum of a column over the level's cells that sort before this one."""
        level = [*sql.columns(self.keys, table).values(), *within]
        running = sql.over(sql.total(sql.column(name, table)), level, order, sql.BEFORE)
        return sql.coalesce(running, 0)

    def others(self, table: str, name: str, measure: Measure) -> Expr:
        """The finished sum of a column over the level's other cells."""
        own = sql.column(name, table)
        if self.aggregator.is_exact(measure):
            level = sql.columns(self.keys, table).values()
            return self.aggregator.finish(measure, sql.over(sql.total(own), level) - own)
        # Taking the cell off a rounded total would leave a trace of its own targets.
        forward = list(sql.columns(self.position, table).values())
        backward: list[Expr] = [exp.Ordered(this=key, desc=True) for key in forward]
        # This is the same in every row, and only makes the second window sort for itself.
        apart = (
            [sql.indicator(sql.is_null(exp.Nullif(this=own, expression=own)))]
            if self.aggregator.query.dialect.reverses_windows
            else []
        )
        both = self.earlier(table, name, forward) + self.earlier(table, name, backward, apart)
        return self.aggregator.finish(measure, both)

    def each(self, value: Callable[[Measure], Expr]) -> dict[str, Expr]:
        return {measure.name: value(measure) for measure in self.measures}

    def _add_own(self, name: str) -> str:
        partials = self.each(self.aggregator.partial)
        return self.add(name, {f"own_{column}": value for column, value in partials.items()})

    def all_others(self, name: str, result: str) -> str:
        """Give each cell the sums of its level's other cells."""
        table = self._add_own(name)
        sums = self.each(lambda m: self.others(table, f"own_{m.name}", m))
        return self.derive(
            result, f"For each, the sums of the {result.replace('_', ' ')}", table, sums
        )

    def all_earlier(self, name: str) -> str:
        """Give each cell the sums of its level's cells at a lower position."""
        table = self._add_own(name)
        order = list(sql.columns(self.position, table).values())
        sums = self.each(
            lambda m: self.aggregator.finish(m, self.earlier(table, f"own_{m.name}", order))
        )
        return self.derive("earlier", "For each, the sums of those before it", table, sums)
