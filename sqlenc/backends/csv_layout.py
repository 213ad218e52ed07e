"""Where a CSV file's table starts, and what its columns are called."""

import csv
import glob
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise

import pyarrow as pa

from sqlenc.backends.files import File, text_literal
from sqlenc.backends.local import Local
from sqlenc.backends.rows import folded
from sqlenc.columns.types import NUMBER_PATTERN
from sqlenc.errors import DataError, brief, quantity

QUOTING = "quote = '\"', escape = '\"', comment = ''"
_HEAD_LINES = 200
_MOST_TITLES = 30
_LONGEST_FIELD = 10_000

Row = list[str]


@dataclass(frozen=True)
class CsvLayout:
    separator: str
    skip: int
    """The rows above the header, or without one above the data."""
    names: tuple[str, ...]

    @property
    def is_spaced(self) -> bool:
        return len(self.separator) == 2 and self.separator.endswith(" ")


def _head(path: str, shown: str, skip: int) -> list[str]:
    try:
        with io.TextIOWrapper(pa.input_stream(path), "utf-8-sig", newline="") as text:
            lines = list(islice(text, skip + _HEAD_LINES))
    except UnicodeError:
        lines = ["\0"]
    except OSError as error:
        raise DataError(f"Cannot read {brief(shown)}: {error}") from None
    if any("\0" in line for line in lines[:1]):
        raise DataError(
            f"{brief(shown)} is not text in UTF-8. Name its encoding, as in File(path, "
            "encoding='cp1252') or --encoding; or if it is no CSV, its format=."
        )
    if not "".join(lines[skip:]).strip():
        raise DataError(f"{brief(shown)} is empty. A CSV file needs at least a header.")
    return lines


def _rows(lines: Sequence[str], separator: str) -> list[Row]:
    """The csv module takes one character as a separator, and fields of a limited size."""
    long_run = f'[^"\x1f\r\n]{{{_LONGEST_FIELD},}}'
    marked = (re.sub(long_run, "x", line.replace(separator, "\x1f")) for line in lines)
    rows: list[Row] = []
    with suppress(csv.Error):  # DuckDB will name the line
        rows.extend(csv.reader(marked, delimiter="\x1f", skipinitialspace=separator != " "))
    return [[field.replace("\x1f", separator) for field in row] for row in rows]


def _filled(row: Row) -> int:
    return sum(bool(field.strip()) for field in row)


def _width(rows: Sequence[Row]) -> int:
    """The commonest number of fields; of two that tie, the later, since titles come first."""
    widths = Counter(len(row) for row in reversed(rows) if _filled(row))
    return max(widths, key=widths.__getitem__, default=0)


def _separator(engine: Local, path: str, lines: Sequence[str]) -> str:
    """DuckDB's choice. A ragged row makes it see one column, unless it may pass over such rows."""
    for lenience in ("", ", ignore_errors = true", ", null_padding = true, strict_mode = false"):
        with suppress(DataError):
            options = f"all_varchar = true, sample_size = 2048, {QUOTING}{lenience}"
            text = f"SELECT Delimiter FROM sniff_csv({text_literal(glob.escape(path))}, {options})"
            separator = str(engine.fetch(text, {})[0][0].as_py())
            if _width(_rows(lines, separator)) > 1:
                return separator
    return ","


def _is_spaced(lines: Sequence[str], separator: str) -> bool:
    """A space after every separator, in the header too, is no part of the levels."""
    text = re.sub('"[^"]*"', "q", "".join(lines))
    return separator != " " and 0 < text.count(separator) == text.count(separator + " ")


def _header_place(rows: Sequence[Row], wanted: Sequence[str]) -> int:
    """The first row with the `wanted` names, or else the first that is as wide as the table."""
    width, names = _width(rows), set(map(folded, wanted))
    first = [(at, row) for at, row in enumerate(rows[:_MOST_TITLES]) if _filled(row)]
    if width < 2 or len(first) < 2:
        return first[0][0] if first else 0
    pairs = list(pairwise([*first, first[-1]]))
    for (at, row), (_, below) in pairs:
        if names and names <= set(map(folded, row)) and (len(row) > 1 or len(below) == 1):
            return at
    for (at, row), (_, below) in pairs:
        is_title = _filled(row) == 1 and row[0].strip()
        lacks_one = any(re.fullmatch(NUMBER_PATTERN, field) for field in below)  # as from R
        if len(row) >= width - lacks_one and not is_title:
            return at
    return first[0][0]


def _check_are_titles(rows: Sequence[Row], shown: str) -> None:
    for line, (row, below) in enumerate(pairwise(rows), 1):
        if min(_filled(row), _filled(below)) > 1 and len(row) == len(below):
            raise DataError(
                f"From line {line}, {brief(shown)} has rows of {quantity(len(row), 'field')} above "
                f"the header on line {len(rows) + 1}. If two tables were joined, give each a file. "
                f"To leave those rows out, set skip={len(rows)} on File (--skip)."
            )


def _fitted_to_rows(header: Row, rows: Sequence[Row]) -> Row:
    """R leaves out the header of its row names, and some programs end lines in a separator."""
    widths = {len(row) for row in rows if _filled(row)}
    if widths == {len(header) + 1}:
        ends_empty = not any(row[-1].strip() for row in rows if row)
        return [*header, ""] if ends_empty else ["", *header] if len(header) > 1 else header
    return header[:-1] if widths == {len(header) - 1} and not header[-1].strip() else header


def csv_layout(
    engine: Local, file: File, path: str, shown: str, wanted: Sequence[str], separator: str | None
) -> CsvLayout:
    """Of the file at `path`, which messages call `shown`."""
    lines = _head(path, shown, skip := file.skip or 0)
    # In a file of one column, a semicolon or a bar is part of the values.
    is_one_column = [folded(lines[skip])] == list(map(folded, wanted))
    found = separator or ("," if is_one_column else _separator(engine, path, lines[skip:]))
    rows = _rows(lines, found)
    if file.skip is None and file.header:
        skip = _header_place(rows, () if file.names else wanted)
        _check_are_titles(rows[:skip], shown)
    skip += next((at for at, row in enumerate(rows[skip:]) if row), 0)
    if separator is None and _is_spaced(lines[skip:], found):
        found += " "
    first, *others = rows[skip:] or [[]]
    header = _fitted_to_rows(first, others) if file.header else [""] * len(first)
    if file.names and len(file.names) != len(header):
        raise DataError(
            f"names= gives {quantity(len(file.names), 'column')}, but line {skip + 1} of "
            f"{brief(shown)} has {len(header)}. Correct it, or set separator= or skip=."
        )
    names = (name.strip() or f"column{at}" for at, name in enumerate(header))
    return CsvLayout(found, skip, file.names or tuple(names))
