"""The input columns that come out before the features."""

from collections.abc import Mapping, Sequence

from sqlenc.backends.inputs import Input
from sqlenc.backends.natural_types import natural_types, typed_column
from sqlenc.columns.reader import ColumnTypes
from sqlenc.columns.source import Source
from sqlenc.columns.types import ColumnType
from sqlenc.sql import Expr


def kept_types(fitted: ColumnTypes, rows: Input, kept: Sequence[str]) -> dict[str, str]:
    """A key that was fitted as text stays text, since `1.1` and `1.10` may be two levels."""
    if not rows.notation.is_csv:
        return {}
    texts = {rows.fields[n].name for n, kind in fitted.keys.items() if kind is ColumnType.TEXT}
    others = [name for name in kept if name not in texts]
    return natural_types(rows, others, rows.notation | fitted.notation)


def kept_items(
    fitted: ColumnTypes, source: Source, kept: Sequence[str], types: Mapping[str, str]
) -> list[Expr]:
    notation = source.notation | fitted.notation
    return [
        typed_column(source, name, types[name], notation) if name in types else source.kept(name)
        for name in kept
    ]
