"""Settles how each column's levels are spelled, so that other types find them later."""

import functools
from collections.abc import Collection
from dataclasses import replace

import pyarrow as pa
from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.rows import Rows, run_all
from sqlenc.columns.canonical.inference import WORDS, spelling_of
from sqlenc.columns.canonical.spelling import Notation, Spelling
from sqlenc.columns.keys import Column
from sqlenc.columns.types import ColumnType
from sqlenc.sql import Expr
from sqlenc.state.fitted import Counts, Fitted
from sqlenc.state.layout import Grouping, Layout
from sqlenc.state.spellings import (
    UNSPELLED,
    held_spellings,
    keeps_every_level,
    settled,
    without_levels,
    without_markers,
)

_SAMPLED_LEVELS = 2000


def _columns(groupings: Collection[Grouping]) -> set[str]:
    return {part.column for g in groupings for part in g.parts if isinstance(part, Column)}


def _telling_values(layout: Layout, data: Rows, name: str, kind: ColumnType) -> pa.Array:
    """A few of any kind, and the first of those that a loader could give another type."""
    values = data.values_of(name)
    query = values.query()
    source, dialect = layout.reader(values.source(query)).source, query.dialect
    value = source.key(source.read(name, kind))
    words = [dialect.key_literal(word) for word in WORDS]

    def is_word(value: Expr) -> Expr:
        is_short = exp.Length(this=value) <= max(map(len, WORDS)) + 1  # which is quicker to test
        return sql.any_of([sql.is_null(value), sql.all_of([is_short, sql.among(value, words)])])

    telling = sql.any_of([value < sql.literal(":"), is_word(value)])
    is_id = name == layout.plan.row_id
    found = query.add(
        "found", sql.select({"v": value}, source.table, where=telling, distinct=not is_id)
    )
    value = sql.column("v", found)
    first = sql.select(
        {"v": dialect.apply(dialect.key_text, value)},
        found,
        order=[sql.case((is_word(value), 0), otherwise=1), value],
        limit=_SAMPLED_LEVELS,
    )
    head = map(kind.level, data.head(name) if data.fields[name].type == "VARCHAR" else ())
    return pa.array({*values.fetch(query, first)["v"].to_pylist(), *head}, pa.string())


def _sampled(
    layout: Layout, data: Rows, name: str, kind: ColumnType, *, is_stored: bool
) -> Spelling:
    """Of a column whose levels the model does not hold, or not for good."""
    if not kind.is_text:
        return settled(layout, name, spelling_of(pa.array([], kind.arrow_type), kind, Notation()))
    notation = layout.types.notation
    if name == layout.plan.row_id:  # most ids are plainly text, which saves a scan
        found = spelling_of(pa.array(data.head(name), pa.string()), kind, notation)
        if not found.has_readings:
            return without_markers(found)
    found = spelling_of(_telling_values(layout, data, name, kind), kind, notation)
    found = found if is_stored else without_levels(found)
    is_open = name in dict(layout.plan.types or ()) or kind is not ColumnType.TEXT
    return settled(layout, name, replace(found, is_strict=found.is_strict and not is_open))


def from_types(layout: Layout, data: Rows) -> Layout:
    """What the columns' types, and the target's classes, say before any row is counted."""
    spellings = {}
    for name in layout.types.keys.keys() - layout.types.spellings.keys():
        if data.fields[name].is_single and layout.types.keys[name] is ColumnType.NUMBER:
            spellings[name] = Spelling(is_single=True)
        elif data.fields[name].type == "CHAR" and layout.types.keys[name].has_levels:
            spellings[name] = Spelling(trim="RTRIM")
    for label in (layout.label, *layout.others.values()):
        if label and label.kind is ColumnType.TEXT and label.classes:
            notation = layout.types.notation
            found = spelling_of(pa.array(label.classes), label.kind, notation)
            spellings[label.column] = without_markers(found, notation.nulls)
    return layout.with_spellings(spellings)


def from_rows(
    layout: Layout, data: Rows, elsewhere: Collection[Grouping], inherited: Collection[str]
) -> dict[str, Spelling]:
    """For the columns whose levels will not be at hand."""
    stored = [grouping for grouping in layout.measures if grouping not in elsewhere]
    known = {*_columns(list(filter(keeps_every_level, stored))), *inherited}
    kinds = {name: kind for name, kind in layout.types.identities.items() if kind.is_text}
    kinds = {n: kind for n, kind in (kinds | dict(layout.types.keys)).items() if n not in known}
    jobs = {
        name: functools.partial(
            _sampled, layout, data, name, kind, is_stored=name in _columns(stored)
        )
        for name, kind in kinds.items()
        if kind not in UNSPELLED
    }
    return dict(zip(jobs, run_all(data, list(jobs.values())), strict=True))


def from_levels(counts: Counts, base: Fitted | None) -> Counts:
    """For the others. A code may have kept levels of the base model that these rows lack."""
    layout = counts.layout
    held = [g for g in counts.stats if keeps_every_level(g) and g not in counts.in_warehouse]
    smallest = {  # a column has the same levels in each cross that it is part of
        (name, g.horizon): g
        for g in sorted(held, key=lambda g: -len(counts.sums[g]))
        for name in _columns([g])
    }
    tables = [(g, counts.ledgers.get(g, counts.stats[g])) for g in dict.fromkeys(smallest.values())]
    for group, levels in base.levels.items() if base else ():
        grouping, types = group.groupings[0], levels.types.keys
        if grouping in held and all(layout.types.keys[n] is types[n] for n in group.key.columns):
            tables.append((grouping, levels.table))
    return replace(counts, layout=layout.with_spellings(held_spellings(layout, tables)))
