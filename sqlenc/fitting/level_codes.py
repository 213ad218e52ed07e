"""A frame's levels as codes. Values are checked and made canonical once each, not once a row."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable, Sequence
from typing import TypeGuard

from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.dictionaries import Coded
from sqlenc.backends.inputs import Input
from sqlenc.backends.local import side_by_side
from sqlenc.backends.rows import Rows
from sqlenc.columns.keys import Part
from sqlenc.state.layout import Layout

FEWEST_ROWS = 50_000
"""Below this, the queries on the dictionaries would cost more than they save."""


def is_worth_coding(rows: Rows) -> TypeGuard[Input]:
    return isinstance(rows, Input) and rows.is_at_hand and len(rows.frame or ()) >= FEWEST_ROWS


def encode_columns(rows: Input, names: Collection[str]) -> None:
    """Side by side, and the likely slowest first, so that the threads end together."""
    names = [name for name in names if name not in rows.dictionaries]
    varied = {name: len(Coded.of(rows.column(name)[:1000]).values) for name in names}
    side_by_side(
        [functools.partial(rows.coded, n) for n in sorted(names, key=lambda n: -varied[n])]
    )


def part_codes(layout: Layout, rows: Input, part: Part) -> Coded:
    query = rows.query()
    source = rows.source(query)
    value = part.value(layout.reader(source))
    if isinstance(value, exp.Column) and not rows.is_categorical(part.columns[0]):
        return rows.coded(part.columns[0])
    if value not in rows.dictionaries:
        codes, distinct = rows.distinct(list(dict.fromkeys(part.columns)))
        own = Coded.of(distinct.fetch(query, sql.select({"v": value}, source.table))["v"])
        is_same = len(own.values) == len(own.codes)  # since codes are given in order
        rows.dictionaries[value] = Coded(codes if is_same else own.codes.take(codes), own.values)
    return rows.dictionaries[value]


def with_ranks(layout: Layout, rows: Input, parts: Iterable[Part]) -> tuple[Input, Sequence[Coded]]:
    """The rows with codes in place of these parts, which sort as their levels do."""
    parts = list(parts)
    each = [part_codes(layout, rows, part).ranked for part in parts]
    named = zip(layout.aliases(parts), each, strict=True)
    return rows.with_codes({name: own.codes for name, own in named}), each
