"""Statistics in training: the query adds up, for each row, the rows that its scheme allows.

Nothing fitted for a level enters these queries, only scalars.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqlenc import sql
from sqlenc.compiler.context import Context, Encoded, Training
from sqlenc.compiler.counted_rows import CountedRows, VisibleSums
from sqlenc.compiler.formulas import Formulas, Scope, Stat, fitted_totals
from sqlenc.compiler.noise import noisy
from sqlenc.compiler.pooling import POOLED
from sqlenc.schemes.base import SERIAL, Scheme
from sqlenc.sql import Expr
from sqlenc.sql.identifiers import ascii_slug
from sqlenc.state.layout import StatisticGroup
from sqlenc.stats.measures import Measure, N

_CELL = "cell"


@dataclass(frozen=True)
class _Table:
    """Names a table of sums, which all who need it share."""

    rows: str
    keys: tuple[str, ...]
    kind: Hashable


class _Bundle:
    """Groups whose features come from the same sums, and so through one CTE and one join."""

    def __init__(self, rows: CountedRows, groups: Sequence[StatisticGroup]) -> None:
        c, first = rows.c, groups[0]
        self.groups, self.stem = groups, ascii_slug(first.name)[:30]
        self.is_noisy = c.fitted.plan.noise_for(first.encoder) != 0
        self.formulas = Formulas(c.fitted, rows.scheme)
        self.features = {
            name: value for group in groups for name, value in self.formulas.features(group).items()
        }
        self.stats = self.formulas.stats_read(self.features.values())
        keys = [c.layout.aliases(grouping.parts) for grouping in first.groupings]
        self.all_rows = self.rows = rows
        if first.encoder.pools:
            self.rows, keys[0] = rows.pooled(first)
        kind = _kind(first, rows.scheme)
        self.tables: dict[Scope, _Table] = {
            at: _Table(self.rows.aggregator.rows, tuple(own), kind) for at, own in enumerate(keys)
        }
        if any(stat.scope == "all" for stat in self.stats.values()):
            self.tables["all"] = _Table(rows.aggregator.rows, (), kind)

    def measures(self, scope: Scope) -> list[Measure]:
        read = [stat.measure for stat in self.stats.values() if stat.scope == scope]
        return [*read, *([N] if self.is_noisy and scope != "all" else [])] or [N]


def _kind(group: StatisticGroup, scheme: Scheme) -> Hashable:
    """Sums of different kinds cannot share a table. A count does not wait for the target."""
    awaits_target = (
        group.encoder.uses_target and scheme.horizon is not None and bool(scheme.horizon.known_at)
    )
    return group.encoder.adds_up, awaits_target


def _bundles(rows: CountedRows, groups: Sequence[StatisticGroup]) -> list[_Bundle]:
    alike: dict[Hashable, list[StatisticGroup]] = {}
    for group in groups:
        encoder = group.encoder
        stands_alone = encoder.pools or rows.c.fitted.plan.noise_for(encoder) != 0
        key = (group.groupings, encoder.deciding_key(group.key).parts, _kind(group, rows.scheme))
        alike.setdefault(group if stands_alone else key, []).append(group)
    return [_Bundle(rows, members) for members in alike.values()]


def encoded(c: Context, training: Training) -> Iterator[tuple[StatisticGroup, Encoded]]:
    """The features of each group that has a scheme."""
    plan = c.fitted.plan
    for scheme in dict.fromkeys(
        filter(None, (plan.scheme_for(group.encoder) for group in c.layout.statistics))
    ):
        groups = [
            group for group in c.layout.statistics if plan.scheme_for(group.encoder) == scheme
        ]
        bundles = _bundles(CountedRows.of(c, training, scheme, groups), groups)
        wanted: dict[_Table, list[Measure]] = {}
        for bundle in bundles:
            for scope, table in bundle.tables.items():
                wanted.setdefault(table, []).extend(bundle.measures(scope))
        sums: dict[_Table, VisibleSums] = {}
        for bundle in bundles:
            for scope, table in bundle.tables.items():
                if table not in sums:
                    rows, stem = (
                        (bundle.all_rows, "overall")
                        if scope == "all"
                        else (bundle.rows, bundle.stem)
                    )
                    sums[table] = rows.sums(stem, table.keys, list(dict.fromkeys(wanted[table])))
            join, table_name = _join(
                c, bundle, {scope: sums[table] for scope, table in bundle.tables.items()}
            )
            for group in bundle.groups:
                yield (
                    group,
                    Encoded([join], list(sql.columns(c.fitted.names[group], table_name).values())),
                )


def _cells(
    c: Context, bundle: _Bundle, sums: dict[Scope, VisibleSums], carried: Sequence[str]
) -> tuple[Expr, dict[Scope, str], list[exp.Join]]:
    """Each level and position in the rows as `cell`, an alias for each table, and the joins."""
    rows, position = bundle.rows, list(bundle.rows.position)
    needed = list(
        dict.fromkeys([*carried, *(key for table in bundle.tables.values() for key in table.keys)])
    )
    aliases: dict[Scope, str] = {
        scope: "overall" if scope == "all" else f"sums_{scope}" for scope in sums
    }
    if set(needed) == {*bundle.tables[0].keys, *position}:
        cells, aliases[0] = sums[0].table, _CELL
    else:
        each = sql.select(
            sql.columns(needed, rows.aggregator.rows), rows.aggregator.rows, distinct=True
        )
        cells = c.query.add(f"{bundle.stem}_cells", each, "Each case that needs features")
    joins = []
    for scope, alias in aliases.items():
        parts = bundle.groups[0].groupings[scope].parts if isinstance(scope, int) else ()
        texts = [*(part.column_type(c.layout.types).is_text for part in parts), False]
        same = [
            c.query.dialect.same(sql.column(key, _CELL), sql.column(key, alias), text=text)
            for key, text in zip(bundle.tables[scope].keys, texts, strict=False)
        ]
        same += [sql.equal(sql.column(name, _CELL), sql.column(name, alias)) for name in position]
        if alias != _CELL:
            joins.append(sql.left_join(sql.aliased_table(sums[scope].table, alias), same))
    return sql.aliased_table(cells, _CELL), aliases, joins


def _join(c: Context, bundle: _Bundle, sums: dict[Scope, VisibleSums]) -> tuple[exp.Join, str]:
    """Add the CTE of a bundle's features, and join the source to it by level and position."""
    first, query = bundle.groups[0], c.query
    parts = first.encoder.deciding_key(first.key).parts
    position = bundle.rows.position | (
        {SERIAL: c.rows.let(f"row__{SERIAL}", c.reader.serial())} if bundle.is_noisy else {}
    )
    carried = [*c.layout.aliases(parts), *position]
    cells, aliases, joins = _cells(c, bundle, sums, carried)
    reads_totals = any(stat.scope == "fitted" for stat in bundle.stats.values())
    totals = c.totals(first) if reads_totals else fitted_totals(c.fitted, first)

    def read(stat: Stat) -> Expr:
        if stat.scope == "fitted":
            return totals.read(stat.measure)
        value, n = (
            sums[stat.scope].read(aliases[stat.scope], m, stat.view) for m in (stat.measure, N)
        )
        if bundle.is_noisy and stat.scope != "all" and stat.measure.sums_target:
            return noisy(c, first, stat.measure, value, n, sql.column(SERIAL, _CELL))
        return value

    inputs = {name: read(stat) for name, stat in bundle.stats.items()}
    inputs |= sql.columns([POOLED], _CELL) if first.encoder.pools else {}
    select = bundle.formulas.select(
        query,
        bundle.stem,
        bundle.features,
        inputs,
        sql.columns(carried, _CELL),
        cells,
        [*joins, *totals.joins],
    )
    table = query.add(
        f"{bundle.stem}_features",
        select,
        "The features, from those sums",
        materialized=query.dialect.indexes_materialized or None,
    )
    query.heavy.append(table)
    conditions = [] if bundle.rows.is_one_by_one else c.same_level(parts, table)
    conditions += [sql.equal(value, sql.column(name, table)) for name, value in position.items()]
    return sql.left_join(table, conditions), table
