"""The table of rows that stats are added up from, and the queries of a fit."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.keys import Words
from sqlenc.columns.reader import Reader
from sqlenc.compiler.prepared_rows import PreparedRows
from sqlenc.compiler.words import PHRASE, WORD, split
from sqlenc.sql import Expr
from sqlenc.sql.query import Query
from sqlenc.state.layout import Grouping, Layout
from sqlenc.stats.aggregator import Y_LEVEL, Aggregator, merged
from sqlenc.stats.bounds import Bounds
from sqlenc.stats.horizon import KNOWN, MOMENT
from sqlenc.stats.measures import AGE, DISTINCT, FIRST, Measure


def amounts(layout: Layout, reader: Reader, of: str | None = None) -> dict[str, Expr]:
    """Each row's target `y` and weight `w`, as far as the plan has them; `of` is as in Grouping."""
    given = {"y": layout.label_of(of), "w": layout.weights}
    found = {name: column.value(reader.source) for name, column in given.items() if column}
    if of and any(DISTINCT in encoder.kept_measures for encoder in layout.plan.others[of]):
        found[Y_LEVEL] = layout.others[of].level(reader.source)
    return found


def aggregator(
    query: Query,
    layout: Layout,
    rows: str,
    bounds: Bounds,
    of: str | None = None,
    *,
    weighted: bool = False,
) -> Aggregator:
    label = layout.label_of(of)
    return Aggregator(
        query,
        rows,
        bounds.of(of),
        weight="w" if weighted or layout.weights else None,
        regression=label is not None and label.task == "regression",
        unit=layout.weights.unit if layout.weights else 1.0,
        repeats_rows=layout.weights is None or layout.weights.are_frequencies,
    )


def stats_select(
    query: Query,
    layout: Layout,
    reader: Reader,
    bounds: Bounds,
    grouping: Grouping,
    *,
    dated: bool = False,
    merge_until: float | None = None,
    measures: Sequence[Measure] | None = None,
) -> exp.Select:
    """The sums for each level, with its keys as plain values.

    With `dated` there is a row for each level and time, and times up to `merge_until` count as it.
    """
    measures = layout.measures[grouping] if measures is None else measures
    prepared = PreparedRows(query, reader, (), has_star=False)
    by = layout.levels(grouping.parts, prepared.reader)
    keys = list(by)
    if dated:
        by[MOMENT] = merged_moment(reader.moment(str(layout.time_column(grouping))), merge_until)
    if dated and grouping.horizon and grouping.horizon.known_at:
        by[KNOWN] = merged_known(grouping.horizon.known(reader), by[MOMENT], merge_until)
    columns: dict[str, sql.Operand] = {"one": 1, **amounts(layout, reader, grouping.of), **by}
    if FIRST in measures:
        columns["row_position"] = _arrival(layout, reader)
    if time := "row_time" if dated and not {AGE, DISTINCT}.isdisjoint(measures) else None:
        columns[time] = reader.moment(str(layout.time_column(grouping)))
    rows = query.add("fit_rows", prepared.select(columns), "The rows to count")
    prepared.finish()
    adder = replace(aggregator(query, layout, rows, bounds, grouping.of), time=time)
    select = adder.ready_for("fit", keys, measures).summarise("fit", list(by), measures)
    if grouping.parts and isinstance(words := grouping.parts[0], Words):
        select = _by_word(query, select, list(by), words, measures)
    return _with_plain_keys(query, layout, grouping, select)


def merged_moment(moment: Expr, until: float | None) -> Expr:
    return moment if until is None else sql.greatest(moment, until)


def merged_known(known: Expr, moment: Expr, until: float | None) -> Expr:
    """Rows are only merged once they have expired, and then it is no matter what was known."""
    return (
        known if until is None else sql.case((moment > sql.literal(until), known), otherwise=until)
    )


def _arrival(layout: Layout, reader: Reader) -> Expr:
    """A row's place in the order in which levels are first seen."""
    position, horizon = reader.source.position(), layout.plan.scheme.horizon
    if horizon is None or horizon.column not in layout.types.times:
        return position
    return sql.over(exp.RowNumber(), order=[reader.moment(horizon.column), position])


def _text_keys(layout: Layout, grouping: Grouping) -> list[str]:
    return layout.aliases(
        [part for part in grouping.parts if part.column_type(layout.types).is_text]
    )


def _with_plain_keys(
    query: Query, layout: Layout, grouping: Grouping, select: exp.Select
) -> exp.Select:
    dialect, texts = query.dialect, _text_keys(layout, grouping)
    if dialect.key_text == "x" or not texts:
        return select
    table = query.add("by_key", select, "The sums, with keys in the form that compares exactly")
    items = sql.columns(select.named_selects, table)
    return sql.select(
        items | {key: dialect.apply(dialect.key_text, items[key]) for key in texts}, table
    )


def regrouped(
    query: Query,
    layout: Layout,
    grouping: Grouping,
    table: str,
    measures: Sequence[Measure],
    dates: Sequence[str] = (),
) -> exp.Select:
    """One row for each level, and each value of `dates`, of a CTE of stats that has several."""
    dialect, texts = query.dialect, _text_keys(layout, grouping)
    keys = sql.columns([*layout.aliases(grouping.parts), *dates], table)
    keys |= {key: dialect.key(dialect.apply(dialect.text, keys[key])) for key in texts}
    names = [measure.name for measure in measures]
    keyed = query.add(
        f"{table}_keyed",
        sql.select({**keys, **sql.columns(names, table)}, table),
        "Each batch's sums, with keys that compare exactly",
    )
    level = sql.columns(keys, keyed)
    sums = {m.name: merged(dialect, m, sql.column(m.name, keyed)) for m in measures}
    return _with_plain_keys(
        query, layout, grouping, sql.select({**level, **sums}, keyed, group=level.values())
    )


def _by_word(
    query: Query, by_text: exp.Select, by: Sequence[str], words: Words, measures: Sequence[Measure]
) -> exp.Select:
    """Stats for each word from those for each text, in which a repeated word counts once."""
    dialect, (key, *dates) = query.dialect, by
    texts = query.add("fit_texts", by_text, "The sums of each text")
    phrase = sql.column(key, texts)
    phrases = query.add(
        "fit_phrases",
        sql.select({PHRASE: phrase}, texts, distinct=bool(dates)),
        "Each distinct text",
    )
    pieces = split(query, "fit", phrases, words)
    pairs = query.add(
        "fit_pairs",
        sql.select(sql.columns([PHRASE, WORD], pieces), pieces, distinct=True),
        "Each text's distinct words",
    )
    sums = {m.name: merged(dialect, m, sql.column(m.name, texts)) for m in measures}
    level = {key: sql.column(WORD, pairs), **sql.columns(dates, texts)}
    join = sql.left_join(texts, [dialect.with_digest(sql.equal(sql.column(PHRASE, pairs), phrase))])
    return sql.select(level | sums, pairs, [join], group=level.values())
