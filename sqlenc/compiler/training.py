"""Statistics in training: the query adds up, for each row, the rows that its scheme allows.

Nothing fitted for a level enters these queries, only scalars. Here each key has steps and a join
of its own; `stacking` is for engines on which those would read the source too often.
"""

from collections.abc import Iterator, Mapping, Sequence

from sqlglot import exp

from sqlenc import sql
from sqlenc.compiler.bundles import Bundle, SumsTable, by_scheme, wanted_measures
from sqlenc.compiler.context import Context, Encoded, Training
from sqlenc.compiler.counted_rows import CountedRows, VisibleSums
from sqlenc.compiler.formulas import Formulas, Scope
from sqlenc.compiler.pooling import POOLED
from sqlenc.schemes.base import SERIAL
from sqlenc.sql import Expr
from sqlenc.state.layout import StatisticGroup
from sqlenc.stats.measures import Measure

_CELL = "cell"


def encoded(c: Context, training: Training) -> Iterator[tuple[StatisticGroup, Encoded]]:
    """The features of each group that has a scheme."""
    for (scheme, _), each in by_scheme(c.fitted).items():
        rows = CountedRows.of(c, training, scheme, [*own for own in each])
        bundles = [Bundle(c, scheme, groups, Formulas(c.fitted, scheme)) for groups in each]
        wanted, sums = wanted_measures(bundles), dict[SumsTable, VisibleSums]()
        for bundle in bundles:
            first = bundle.tables[0]
            own = rows if first.pooled_for else rows.of_wanted_levels(bundle.stem, first.parts)
            for table in (table for table in bundle.tables.values() if table not in sums):
                stem, keys = (
                    bundle.stem if table.parts else "overall",
                    c.layout.aliases(table.parts),
                )
                if table.pooled_for:
                    own, keys = rows.pooled(table.pooled_for)
                counted = own if table.pooled_for else rows.of_wanted_levels(stem, table.parts)
                sums[table] = counted.sums(stem, keys, wanted[table])
            read = {scope: sums[table] for scope, table in bundle.tables.items()}
            join, name = _join(own, bundle, read)
            for group in bundle.groups:
                yield group, Encoded([join], [*sql.columns(c.fitted.names[group], name).values()])


def _cells(
    rows: CountedRows, bundle: Bundle, sums: Mapping[Scope, VisibleSums], carried: Sequence[str]
) -> tuple[Expr, dict[Scope, str], list[exp.Join]]:
    """Each level and position in the rows as `cell`, an alias for each table, and the joins."""
    c, position, table = rows.c, list(rows.position), rows.aggregator.rows
    needed = list(dict.fromkeys([*carried, *(key for own in sums.values() for key in own.keys)]))
    aliases: dict[Scope, str] = {
        scope: "overall" if scope == "all" else f"sums_{scope}" for scope in sums
    }
    if set(needed) == {*sums[0].keys, *position}:
        cells, aliases[0] = sums[0].table, _CELL
    else:
        each = sql.select(sql.columns(needed, table), table, distinct=True)
        cells = c.query.add(f"{bundle.stem}_cells", each, "Each case that needs features")
    joins = []
    for scope, alias in aliases.items():
        parts = bundle.tables[scope].parts
        texts = [*(part.column_type(c.layout.types).is_text for part in parts), False]
        same = [
            c.same(sql.column(key, _CELL), sql.column(key, alias), text=text)
            for key, text in zip(sums[scope].keys, texts, strict=False)
        ]
        same += [sql.equal(sql.column(name, _CELL), sql.column(name, alias)) for name in position]
        if alias != _CELL:
            joins.append(sql.left_join(sql.aliased_table(sums[scope].table, alias), same))
    return sql.aliased_table(cells, _CELL), aliases, joins


def _join(
    rows: CountedRows, bundle: Bundle, sums: Mapping[Scope, VisibleSums]
) -> tuple[exp.Join, str]:
    """Add the CTE of a bundle's features, and join the source to it by level and position."""
    c, query = rows.c, rows.c.query
    position = rows.position | ({SERIAL: rows.values[SERIAL]} if bundle.is_noisy else {})
    carried = [*c.layout.aliases(bundle.parts), *position]
    cells, aliases, joins = _cells(rows, bundle, sums, carried)

    def read(scope: Scope, measure: Measure, view: int) -> Expr:
        return sums[scope].read(aliases[scope], measure, view)

    select = bundle.formulas.select(
        query,
        bundle.stem,
        bundle.features,
        bundle.inputs(read, sql.column(SERIAL, _CELL), sql.column(POOLED, _CELL)),
        sql.columns(carried, _CELL),
        cells,
        [*joins, *bundle.totals.joins],
    )
    table = query.add(
        f"{bundle.stem}_features",
        select,
        "The features, from those sums",
        materialized=query.dialect.indexes_materialized or None,
    )
    query.heavy.append(table)
    conditions = [] if rows.is_one_by_one else c.same_level(bundle.parts, table)
    conditions += [sql.equal(value, sql.column(name, table)) for name, value in position.items()]
    return sql.left_join(table, conditions), table
