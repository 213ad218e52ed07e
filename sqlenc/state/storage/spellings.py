"""The entries of model.json that say how values are written."""

from typing import Any

from sqlenc.columns.canonical.spelling import Notation, NumberFormat, Spelling

_TEXTS = {"null_levels": "null_levels", "nulls": "nulls", "beside_null": "beside_null"}
_FLAGS = {
    "strict": "is_strict",
    "readings": "has_readings",
    "unclear_dates": "has_unclear_dates",
    "indented": "is_indented",
    "printed": "is_printed",
    "upper": "is_upper",
    "single": "is_single",
    "long": "is_long",
    "floats": "takes_floats",
}
"""Each entry's name, which must never change, and the field that it holds."""


def spelling_entry(spelling: Spelling) -> dict[str, Any]:
    number = spelling.number
    return {
        "flags": [name for name, field in _FLAGS.items() if getattr(spelling, field)],
        "number": number and [number.width, number.scale, number.mark],
        "time": spelling.time,
        "trim": spelling.trim,
        "aliases": {reading: list(levels) for reading, levels in spelling.aliases.items()},
        **{name: list(getattr(spelling, field)) for name, field in _TEXTS.items()},
    }


def read_spelling(entry: dict[str, Any]) -> Spelling:
    if entry["trim"] not in (None, "LTRIM", "RTRIM"):  # it goes into SQL
        raise ValueError("it names an unknown way to trim text")
    width, scale, mark = entry["number"] or (0, 0, ".")
    if not (0 <= int(width) <= 1000 and 0 <= int(scale) <= 18):
        raise ValueError("it has a number format that is too long")
    fields: dict[str, Any] = {field: name in entry["flags"] for name, field in _FLAGS.items()}
    fields |= {field: tuple(map(str, entry[name])) for name, field in _TEXTS.items()}
    return Spelling(
        number=NumberFormat(int(width), int(scale), str(mark)) if entry["number"] else None,
        time=str(entry["time"]) if entry["time"] else None,
        trim=entry["trim"],
        aliases={str(key): tuple(map(str, own)) for key, own in entry["aliases"].items()},
        **fields,
    )


def notation_entry(notation: Notation) -> dict[str, Any]:
    return {
        "csv": notation.is_csv,
        "decimal": notation.decimal,
        "date_format": notation.date_format,
        "null": list(notation.nulls),
        "spaced": notation.is_spaced,
    }


def read_notation(entry: dict[str, Any]) -> Notation:
    decimal, date_format = (entry[name] and str(entry[name]) for name in ("decimal", "date_format"))
    nulls = tuple(map(str, entry["null"]))
    return Notation(decimal, date_format, nulls, bool(entry["spaced"]), bool(entry["csv"]))
