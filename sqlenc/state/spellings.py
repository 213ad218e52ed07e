"""Each key's spelling, from the levels that a model holds."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from sqlenc.columns.canonical.inference import WORDS, spelling_of
from sqlenc.columns.canonical.spelling import NumberFormat, Spelling
from sqlenc.columns.keys import Column
from sqlenc.columns.types import ColumnType
from sqlenc.state.layout import Grouping, Layout
from sqlenc.stats.horizon import MOMENT

UNSPELLED = (
    ColumnType.INTEGER,
    ColumnType.BOOLEAN,
    ColumnType.DATE,
    ColumnType.LIST,
    ColumnType.QUANTITY,
    ColumnType.TIMESTAMP,
)
"""Types with just one spelling."""


_LISTED = (ColumnType.TEXT, ColumnType.NUMERAL, ColumnType.TRUTH, ColumnType.NUMBER)


def keeps_every_level(grouping: Grouping) -> bool:
    """A window or a half-life forgets levels that training rows still have."""
    return not (grouping.horizon and grouping.horizon.ages)


def without_markers(spelling: Spelling, nulls: Iterable[str] = ()) -> Spelling:
    """NULL and texts such as NA stay apart, other than the given `nulls`."""
    kept = tuple(text for text in spelling.nulls if text in nulls)
    return replace(spelling, null_levels=(), beside_null=(), nulls=kept)


def without_levels(spelling: Spelling) -> Spelling:
    """An alias would give a level away, so numbers are refused instead."""
    words = {key: own for key, own in spelling.aliases.items() if set(own) <= {*WORDS, "0", "1"}}
    is_same = words == spelling.aliases
    return spelling if is_same else replace(spelling, number=None, aliases=words, is_long=True)


def settled(layout: Layout, name: str, found: Spelling) -> Spelling:
    """What the levels show, with what the plan and the fitted column's type say."""
    earlier = layout.types.spellings.get(name, Spelling())
    found = replace(found, is_single=earlier.is_single, trim=earlier.trim or found.trim)
    if dict(layout.plan.types or ()).get(name) == "text":
        found = without_markers(found, layout.types.notation.nulls)
    for encoder in layout.plan.encoders:
        if encoder.hashes_python_text and any(key.name == name for key in encoder.columns):
            return Spelling(
                is_strict=True, number=found.number or NumberFormat(), takes_floats=False
            )
    return found


def _listed(layout: Layout) -> Iterable[tuple[str, pa.Array]]:
    for group in layout.codes:
        kind = group.key.parts[0].column_type(layout.types)
        if isinstance(group.key, Column) and group.encoder.listed and kind in _LISTED:
            levels = map(kind.level, group.encoder.listed)
            types = (str if kind.is_text else float, type(None))
            own = (level for level in levels if isinstance(level, types))
            yield group.key.column, pa.array(own, kind.arrow_type)


def held_spellings(
    layout: Layout, tables: Iterable[tuple[Grouping, pa.Table]]
) -> Mapping[str, Spelling]:
    """Of each column whose every level is among the first columns of some of the `tables`."""
    columns: dict[str, list[pa.Array]] = {}
    for grouping, table in tables:
        for part, values in zip(grouping.parts, table.columns, strict=False):
            if isinstance(part, Column) and part.column_type(layout.types) not in UNSPELLED:
                is_distinct = len(grouping.parts) == 1 and MOMENT not in table.column_names
                own = values.combine_chunks() if is_distinct else pc.unique(values)
                columns.setdefault(part.column, []).append(own)
    for name, levels in _listed(layout):
        columns.get(name, []).append(levels)
    types, spellings = layout.types, {}
    for name, (first, *others) in columns.items():
        others = [other for other in others if not other.equals(first)]
        levels = pc.unique(pa.concat_arrays([first, *others])) if others else first
        spellings[name] = settled(
            layout, name, spelling_of(levels, types.keys[name], types.notation)
        )
    return spellings
