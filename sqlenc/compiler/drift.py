"""A query for how far a source has moved from the fitted rows."""

from collections.abc import Iterator

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.keys import Key, Words
from sqlenc.compiler.context import Context, Request
from sqlenc.compiler.lookups import SEEN, Lookups
from sqlenc.compiler.serving import marked, sums_table
from sqlenc.sql import Expr
from sqlenc.sql.query import Query, extended
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import FeatureGroup, StatisticGroup
from sqlenc.stats.measures import WEIGHT


def usual_shares(fitted: Fitted, group: FeatureGroup) -> tuple[float, float]:
    """The shares of unseen levels and of NULLs to expect in rows like the fitted ones.

    The first is the Good-Turing estimate: the share of rows that are alone in their level.
    """
    table = fitted.stats[group.groupings[0]]
    weight = table[WEIGHT.name].to_numpy()
    is_null = (
        sum(table[key].is_null().to_numpy() for key in fitted.layout.aliases(group.key.parts)) > 0
    )
    total = weight.sum() or 1
    return float(weight[weight <= 1].sum() / total), float(weight[is_null].sum() / total)


def watched(fitted: Fitted) -> list[FeatureGroup]:
    """For each key whose levels are stored, the group that knows the most of them."""
    best: dict[Key, FeatureGroup] = {}
    for group in (*fitted.layout.statistics, *fitted.layout.codes):
        if group.stores_levels and not isinstance(group.key, Words):
            best.setdefault(group.key, group)
    return list(best.values())


def _known_levels(c: Context, group: FeatureGroup) -> str:
    """A CTE with a row for each fitted level: the one that serving reads."""
    if not isinstance(group, StatisticGroup):
        lookup = c.lookups.numbers[group]
    elif group in c.lookups.features:
        lookup = marked(c.lookups.features[group], group)
    else:
        return sums_table(c, group, 0)[0]
    keys = lookup.table.select(range(len(lookup.parts)))
    rows = lookup.table if lookup.name in c.query.located else keys
    return c.query.add_table(lookup.name, rows, "The fitted levels")


def _shares(c: Context, group: FeatureGroup) -> str:
    stem, mark = c.layout.labels[group], {f"is_{SEEN}": sql.cast(1, "INT")}
    known = c.query.add(
        f"{stem}_known", extended(_known_levels(c, group), mark), "The same, with a mark"
    )
    is_null = sql.any_of(map(sql.is_null, c.values(group.key.parts).values()))
    is_unseen = sql.all_of(
        [sql.is_null(sql.column(f"is_{SEEN}", known)), exp.Not(this=exp.Paren(this=is_null))]
    )
    shares = {
        name: exp.Avg(this=sql.double(sql.indicator(test)))
        for name, test in (("unseen", is_unseen), ("missing", is_null))
    }
    join = sql.left_join(known, c.same_level(group.groupings[0].parts, known))
    return c.query.add(
        f"{stem}_shares", c.rows.select(shares, [join]), "The shares of unseen levels and of NULLs"
    )


def _findings(c: Context, group: FeatureGroup, margins: tuple[Expr, Expr]) -> Iterator[exp.Select]:
    table, levels = _shares(c, group), c.fitted.levels.get(group)
    pooled = levels is not None and levels.pool is not None  # its lookup leaves the long tail out
    for name, usual, margin in zip(
        ("unseen", "missing"), usual_shares(c.fitted, group), margins, strict=True
    ):
        share, most = sql.column(name, table), sql.double(round(usual, 2)) + margin
        if not (pooled and name == "unseen"):
            items: dict[str, sql.Operand] = {
                "key_name": group.name,
                "measure": name,
                "found_share": share,
                "allowed_share": most,
            }
            yield sql.select(items, table, where=share > most)


def compile_drift(
    query: Query,
    fitted: Fitted,
    lookups: Lookups,
    request: Request,
    unseen_margin: Expr,
    null_margin: Expr,
) -> Expr:
    """A row for each key with more unseen levels or NULLs than its usual share plus a margin."""
    c = Context(query, fitted, lookups, request)
    findings = [
        row
        for group in watched(c.fitted)
        for row in _findings(c, group, (unseen_margin, null_margin))
    ]
    c.rows.finish()
    return sql.select(
        [exp.Star()], query.add("findings", sql.union_all(findings), "The shares that are too high")
    )
