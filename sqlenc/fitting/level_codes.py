"""A frame's levels as codes. Values are checked and made canonical once each, not once a row."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import TypeGuard

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlenc.backends.chunks import whole
from sqlenc.backends.dictionaries import Coded
from sqlenc.backends.inputs import Input
from sqlenc.backends.rows import Rows
from sqlenc.backends.text_words import TEXT_TYPES
from sqlenc.backends.threads import meanwhile, side_by_side
from sqlenc.columns.keys import Column, Part, Words
from sqlenc.deferred import Deferred
from sqlenc.sql import Expr
from sqlenc.state.layout import Layout
from sqlenc.state.spec import Spec

_PARTS_IN_A_QUERY, _LARGE_PARTS_IN_A_QUERY = 50, 8
_ROWS_FOR_A_THREAD = 5000
_AS_THEY_ARE = (pa.string(), pa.large_string(), pa.string_view(), pa.int64())


def can_be_coded(rows: Rows) -> TypeGuard[Input]:
    return isinstance(rows, Input) and rows.is_at_hand and not rows.is_empty


def _value(layout: Layout, rows: Input, part: Part) -> Expr | None:
    """None if the level is a column's own value."""
    value = part.value(layout.reader(rows.source(rows.query())))
    if not isinstance(value, exp.Column):
        return value
    kind = rows.column(part.columns[0]).type
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return None if kind in _AS_THEY_ARE else value


def uncoded_levels(layout: Layout, rows: Input, part: Part) -> pa.ChunkedArray | None:
    """A column that holds the levels as they are, unless it has been encoded already."""
    column = rows.column(name := part.columns[0])
    is_open = column.type in _AS_THEY_ARE and not rows.is_coded(name)
    return column if is_open and _value(layout, rows, part) is None else None


def are_levels(layout: Layout, rows: Input, names: Iterable[str]) -> bool:
    """Whether work on some columns is quicker on their distinct values. Numbers hardly repeat."""
    return all(layout.types.keys[n].has_levels or rows.fields[n].family == "text" for n in names)


def _pending(rows: Input, names: Iterable[str]) -> list[Deferred[Coded]]:
    """The likely slowest first, so that the threads end together."""
    names = [name for name in names if not rows.coding(name).is_done]
    return [*map(rows.coding, sorted(names, key=rows.variety, reverse=True))]


def encode_columns(rows: Input, names: Iterable[str]) -> None:
    if rows.is_large:
        side_by_side(_pending(rows, names))


def encoding_meanwhile(rows: Rows, plan: Spec) -> AbstractContextManager[object]:
    """Only the steps that need a column's codes wait for them, and each spare core gets one column.

    Text takes so long that it goes first, if there is enough to keep all cores busy. With few rows
    the steps are mostly Python, beside which only Arrow's one call for a text column gains.
    """
    if not can_be_coded(rows) or rows.count() < _ROWS_FOR_A_THREAD:
        return nullcontext()
    names = [name for name, kind in plan.inputs.items() if kind is None]
    texts = [n for n in names if rows.fields[n].family == "text" and not rows.is_categorical(n)]
    hashed = set(plan.hashed_columns)
    if not rows.is_large:
        return meanwhile([rows.coding(name) for name in texts if name not in hashed])
    if len(texts) >= pa.cpu_count():
        encode_columns(rows, texts)
    uncounted = hashed.difference(texts)
    slowest = _pending(rows, (name for name in names if name not in uncounted))
    return meanwhile(slowest[: pa.cpu_count() - 1])


def encode_parts(layout: Layout, rows: Input, parts: Iterable[Part]) -> None:
    """One query reads many keys, unless each is read sooner from its distinct values."""

    def is_read_alone(part: Part) -> bool:
        if rows.is_large:
            return are_levels(layout, rows, part.columns)
        return isinstance(part, Column) and rows.fields[part.column].type == "VARCHAR"

    wanted = dict.fromkeys(p for p in parts if not (isinstance(p, Words) or is_read_alone(p)))
    values = dict.fromkeys(_value(layout, rows, part) for part in wanted)
    pending = [value for value in values if value is not None and value not in rows.dictionaries]
    size = _LARGE_PARTS_IN_A_QUERY if rows.is_large else _PARTS_IN_A_QUERY
    for some in itertools.batched(pending, size, strict=False):
        rows.dictionaries.update(zip(some, map(Deferred.ready, _read(rows, some)), strict=True))


def _read(rows: Input, values: Sequence[Expr]) -> list[Coded]:
    jobs = [functools.partial(Coded.of, column) for column in rows.read(values)]
    return side_by_side(jobs, rows=rows.count())


def part_codes(layout: Layout, rows: Input, part: Part) -> Coded:
    if (value := _value(layout, rows, part)) is None:
        return rows.coded(part.columns[0])
    if value not in rows.dictionaries:
        rows.dictionaries[value] = Deferred.ready(
            _from_distinct(rows, list(dict.fromkeys(part.columns)), value)
            if are_levels(layout, rows, part.columns)
            else _read(rows, [value])[0]
        )
    return rows.dictionaries[value]()


def _from_distinct(rows: Input, names: Sequence[str], value: Expr) -> Coded:
    """Several values may have one level. Mostly a text is its own, which needs no hash to tell."""
    codes, distinct = rows.distinct(names)
    levels, given = whole(distinct.read([value])[0]), whole(distinct.column(names[0]))
    are_texts = len(names) == 1 and levels.type in TEXT_TYPES and given.type in TEXT_TYPES
    if are_texts and levels.cast(given.type).equals(given):
        return replace(rows.coded(names[0]), values=levels)
    own = Coded.of(levels)
    is_same = np.array_equal(own.codes, np.arange(len(own.codes)))
    return Coded(codes if is_same else own.codes.take(codes), own.values)


def with_ranks(layout: Layout, rows: Input, parts: Iterable[Part]) -> tuple[Input, Sequence[Coded]]:
    """The rows with codes in place of these parts, which sort as their levels do."""
    parts = list(parts)
    each = [part_codes(layout, rows, part).ranked for part in parts]
    named = zip(layout.aliases(parts), each, strict=True)
    return rows.with_given({name: own.codes for name, own in named}), each
