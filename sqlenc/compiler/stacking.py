"""Training for engines that compute a CTE anew wherever it is read.

Steps of its own for each key would read the source twice for each key. Here the keys are stacked:
each row is repeated for each key, with that key's number and level, and one GROUP BY adds up
them all. With `city` as 0, `shop` as 1 and all rows together as 2:

    city  shop  y          key_number  text_1 y
    Oslo  a     1    ->    0           Oslo   1
                           1           a      1
                           2           NULL   1

Each case, which is a combination of levels and positions in the source, then finds its sums in
the same way, and a second GROUP BY puts those side by side again. There one digest stands for
all keys of text, or each stacked row would have to carry them all.
"""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.keys import Part
from sqlenc.columns.types import ColumnType
from sqlenc.compiler.bundles import Bundle, Counting, SumsTable, by_scheme, wanted_measures
from sqlenc.compiler.context import Context, Encoded, Training
from sqlenc.compiler.counted_rows import CountedRows, VisibleSums
from sqlenc.compiler.formulas import Formulas, Scope
from sqlenc.compiler.pooling import KEY_NUMBER, POOLED, add_pooled_flags
from sqlenc.schemes.base import SERIAL
from sqlenc.sql import Expr
from sqlenc.sql.identifiers import unique
from sqlenc.sql.steps import Steps
from sqlenc.state.layout import StatisticGroup
from sqlenc.stats.measures import WEIGHT, Measure

DIGEST, _OWN = "levels_md5", "own"


class _Stack:
    """Some tables of sums, as one. A table that pools has a second number, for its pool."""

    def __init__(self, c: Context, tables: Sequence[SumsTable], first: int = 0) -> None:
        self._c = c
        self.numbers = {table: first + at for at, table in enumerate(tables)}
        pooling = (table for table in tables if table.pooled_for)
        self.pools = {table: first + len(tables) + at for at, table in enumerate(pooling)}
        self.end = first + len(tables) + len(self.pools)
        self.slots: dict[str, dict[int, str]] = {}
        """The columns that hold levels, and the key that each takes under each number."""
        for table, number in self.numbers.items():
            for at, part in enumerate(table.parts):
                (key,) = c.layout.aliases([part])
                self.slots.setdefault(self._slot(at, part), {})[number] = key

    def _slot(self, at: int, part: Part) -> str:
        """A column has one type."""
        kind = part.column_type(self._c.layout.types)
        word = "text" if kind.is_text else "integer" if kind is ColumnType.BIGINT else "number"
        return f"{word}_{at + 1}"

    @property
    def keys(self) -> list[str]:
        """In the order of a cross's parts, by which levels of one size are ranked."""
        return [KEY_NUMBER, *sorted(self.slots, key=lambda slot: int(slot.partition("_")[2]))]

    def same_key(self, left: str, right: str) -> list[Expr]:
        (number, *own), (other, *others) = (
            sql.columns(self.keys, table).values() for table in (left, right)
        )
        same = self._c.query.dialect.same
        pairs = zip(own, others, strict=True)
        return [
            sql.equal(number, other),
            *(same(a, b, text=a.name.startswith("text")) for a, b in pairs),
        ]


def _stacked(
    c: Context,
    name: str,
    table: str,
    carried: Sequence[str],
    stacks: Sequence[_Stack],
    numbers: range,
) -> str:
    """Add a CTE with each row of `table` once for each of the `numbers`."""
    query = c.query
    each = query.once(numbers, lambda: query.add_range("key_numbers", numbers))
    number, slots = sql.column("place"), dict[str, dict[int, str]]()
    for stack in stacks:
        for slot, keys in stack.slots.items():
            slots.setdefault(slot, {}).update(keys)
    levels = {
        slot: sql.switch(number, ((at, sql.column(key)) for at, key in slots[slot].items()))
        for slot in slots
    }
    items = {KEY_NUMBER: number, **levels, **sql.columns(carried)}
    comment = "Each of those once for each key, so that all keys can be handled in one pass"
    return query.add(name, sql.select(items, table, [sql.cross_join(each)]), comment)


def _with_pools(rows: CountedRows, stack: _Stack) -> str:
    """Add a CTE of stacked rows in which each rare level has become its key's pool."""
    query, table = rows.c.query, rows.aggregator.rows
    number, pooling = sql.column(KEY_NUMBER, table), [stack.numbers[own] for own in stack.pools]
    select = rows.aggregator.summarise("key", stack.keys, [WEIGHT])
    select.set("where", exp.Where(this=sql.among(number, pooling)))
    sizes = query.add("level_sizes", select, "The size of each level")
    encoders = {stack.numbers[own]: own.pooled_for.encoder for own in stack.pools if own.pooled_for}
    flags = add_pooled_flags(query, "level", encoders, sizes, stack.keys[1:])
    is_rare = sql.equal(sql.column(POOLED, flags), 1)
    pool = sql.switch(number, zip(pooling, stack.pools.values(), strict=True))
    items = sql.columns([*stack.keys, *rows.details], table)
    for key in stack.keys:
        items[key] = sql.case((is_rare, pool if key == KEY_NUMBER else None), otherwise=items[key])
    select = sql.select(items, table, [sql.left_join(flags, stack.same_key(table, flags))])
    return query.add("pooled_rows", select, "The same, with each key's rare levels as one")


def _sums(rows: CountedRows, stack: _Stack, measures: Sequence[Measure]) -> VisibleSums:
    numbers = range(min(stack.numbers.values()), max(stack.numbers.values()) + 1)
    table = _stacked(rows.c, "stacked_rows", rows.aggregator.rows, rows.details, [stack], numbers)
    if stack.pools:
        table = _with_pools(rows.on(table), stack)
    return rows.on(table).sums("stacked", stack.keys, list(dict.fromkeys(measures)))


class _Cases:
    """Each combination of levels and positions in the source, with the sums that it may see."""

    def __init__(
        self, c: Context, counted: Mapping[Counting, CountedRows], bundles: Sequence[Bundle]
    ) -> None:
        parts = (part for bundle in bundles for own in bundle.tables.values() for part in own.parts)
        self._c, self.parts = c, list(dict.fromkeys(parts))
        self.position: dict[str, Expr] = {}
        """Under all schemes, by names that tell those apart."""
        self._position_names: dict[Expr, str] = {}
        self._items: dict[str, Expr] = {}
        self._names: dict[Expr, str] = {}
        self._taken = {DIGEST, *c.layout.aliases(self.parts)}
        self._stacks: dict[SumsTable, tuple[_Stack, VisibleSums]] = {}
        self._joins: list[tuple[_Stack, Expr, dict[str, str]]] = []
        wanted, first, aliases = wanted_measures(bundles), 0, set[str]()
        for counting, kind in dict.fromkeys((table.counting, table.kind) for table in wanted):
            tables = [table for table in wanted if (table.counting, table.kind) == (counting, kind)]
            stack, rows = _Stack(c, tables, first), counted[counting]
            sums = _sums(rows, stack, [measure for table in tables for measure in wanted[table]])
            alias = unique("sums", aliases)
            names = {name: self.placed(name, value) for name, value in rows.position.items()}
            self._joins.append((stack, sql.aliased_table(sums.table, alias), names))
            self._stacks |= dict.fromkeys(tables, (stack, replace(sums, table=alias)))
            first = stack.end
        self._end, self.table = first, c.query.reserve("case_sums")

    def placed(self, name: str, value: Expr) -> str:
        """Makes a value of the row part of its case."""
        if value not in self._position_names:
            self._position_names[value] = own = unique(name, self._taken)
            self.position[own] = value
        return self._position_names[value]

    def _named(self, name: str, value: Expr) -> Expr:
        if value not in self._names:
            self._names[value] = own = unique(name, self._taken)
            self._items[own] = value
        return sql.column(self._names[value], self.table)

    def _under(self, number: int, value: Expr) -> Expr:
        is_own = sql.equal(sql.column(KEY_NUMBER, _OWN), number)
        return exp.Max(this=sql.case((is_own, value)))

    def read(self, bundle: Bundle, scope: Scope, measure: Measure, view: int) -> Expr:
        """A rare level has no sums of its own, and gets its pool's."""
        stack, sums = self._stacks[table := bundle.tables[scope]]
        value = sums.read(sums.table, measure, view)
        found = self._under(stack.numbers[table], value)
        if table.pooled_for:
            found = sql.coalesce(found, self._under(stack.pools[table], value))
        stem = bundle.stem if table.parts else "overall"
        return self._named(f"{stem}__{sums.scheme.view_column(measure, view)}", found)

    def is_pooled(self, bundle: Bundle) -> Expr:
        stack, sums = self._stacks[table := bundle.tables[0]]
        if not table.pooled_for:
            return sql.literal(0)
        mark = sql.cast(sql.column(KEY_NUMBER, sums.table), "INT")
        is_missing = sql.is_null(self._under(stack.numbers[table], mark))
        return self._named(f"{bundle.stem}__is_pooled", sql.indicator(is_missing))

    def _digest(self, texts: Sequence[Expr]) -> Expr:
        """Each text comes after its length, so that no two cases are spelled alike."""
        dialect = self._c.query.dialect
        each = (
            sql.coalesce(
                sql.concat(dialect.apply(dialect.text, exp.Length(this=own)), ":", own), "-"
            )
            for own in texts
        )
        return self._c.rows.let(f"row__{DIGEST}", dialect.apply(dialect.md5, sql.concat(*each)))

    def write(self) -> tuple[list[str], Callable[[str], list[Expr]]]:
        """Add the CTEs, once all that they must hold is known.

        Returns the columns that identify a case, and what joins a row to a CTE that has them.
        """
        c, types = self._c, self._c.layout.types
        texts = [part for part in self.parts if part.column_type(types).is_text]
        texts = texts if len(texts) > 1 else []
        others = [part for part in self.parts if part not in texts]
        exact = {DIGEST: self._digest([*c.values(texts).values()])} if texts else {}
        exact |= self.position
        names = [*c.layout.aliases(others), *exact]
        each = c.rows.select(c.values(self.parts) | exact, distinct=True)
        cases = c.query.add("cases", each, "Each case that needs features")
        stacks = [stack for stack, *_ in self._joins]
        table = _stacked(c, "stacked_cases", cases, names, stacks, range(self._end))
        joins = []
        for stack, sums, position in self._joins:
            same = [
                sql.equal(sql.column(mine, _OWN), sql.column(name, sums.alias))
                for name, mine in position.items()
            ]
            joins.append(sql.left_join(sums, [*stack.same_key(_OWN, sums.alias), *same]))
        case, own = sql.columns(names, _OWN), sql.aliased_table(table, _OWN)
        select = sql.select(case | self._items, own, joins, group=case.values())
        c.query.insert(c.query.size, self.table, select, "Each case, with its sums side by side")
        return names, lambda joined: [
            *c.same_level(others, joined),
            *(sql.equal(value, sql.column(name, joined)) for name, value in exact.items()),
        ]


def encoded(c: Context, training: Training) -> Iterator[tuple[StatisticGroup, Encoded]]:
    """The features of each group that has a scheme, through one join."""
    steps, counted, bundles = Steps(), {}, list[Bundle]()
    for (scheme, of), each in by_scheme(c.fitted).items():
        counted[scheme, of] = CountedRows.of(c, training, scheme, [*own for own in each])
        for groups in each:
            formulas = Formulas(c.fitted, scheme, steps, f"{c.layout.labels[groups[0]]}__")
            bundles.append(Bundle(c, scheme, groups, formulas))
    if not bundles:
        return
    cases = _Cases(c, counted, bundles)
    inputs: dict[str, Expr] = {}
    for bundle in bundles:
        values = counted[bundle.tables[0].counting].values
        serial = cases.placed(SERIAL, values[SERIAL]) if bundle.is_noisy else SERIAL
        read = functools.partial(cases.read, bundle)
        inputs |= bundle.inputs(read, sql.column(serial, cases.table), cases.is_pooled(bundle))
    names, same_case = cases.write()
    select = bundles[0].formulas.select(
        c.query,
        "case",
        {name: value for bundle in bundles for name, value in bundle.features.items()},
        inputs,
        sql.columns(names, cases.table),
        cases.table,
        list({id(join): join for bundle in bundles for join in bundle.totals.joins}.values()),
    )
    table = c.query.add("case_features", select, "The features, from those sums")
    join = sql.left_join(table, same_case(table))
    for group in (group for bundle in bundles for group in bundle.groups):
        yield group, Encoded([join], list(sql.columns(c.fitted.names[group], table).values()))
