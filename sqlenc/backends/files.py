"""Files, read and written by DuckDB."""

from __future__ import annotations

import glob
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from sqlenc import sql
from sqlenc.backends.local import Local
from sqlenc.backends.rows import folded
from sqlenc.errors import DataError, PlanError, brief, listing
from sqlenc.options import REQUIRED, TEXT, Configured, integer, one_of, one_or_more, option, rule
from sqlenc.paths import replacing
from sqlenc.sql.dialects import DUCKDB

_FORMATS = {
    ".csv": "csv",
    ".tsv": "csv",
    ".tab": "csv",
    ".txt": "csv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".jsonl": "json",
    ".ndjson": "json",
    ".json": "json",
}
_PATH = rule("a path or glob", lambda value: isinstance(value, str | os.PathLike), os.fspath)


class File(Configured):
    """Files to read, with the options that a plain path leaves to their defaults.

    The separator and any title lines above the header are detected. `null` lists more texts
    that mean a missing value, besides an empty field without quotes.

    `path` is a file, a glob or a list of them. `separator` and `skip`, the lines above the header,
    override what is detected. `encoding` is the file's, `decimal` its decimal mark, and
    `date_format` a pattern such as "%d/%m/%Y".

    >>> _ = Path("shops.csv").write_bytes("shop\\ncafé\\n".encode("latin-1"))
    >>> model = se.Plan([se.Count("shop")]).fit(se.File("shops.csv", encoding="latin-1"))
    >>> model.table("shop").shop.tolist()
    ['café']
    """

    positional = ("path",)

    path: tuple[str, ...] = option(REQUIRED, one_or_more(_PATH))
    separator: str | None = option(None, TEXT)
    encoding: str = option("utf-8", one_of("utf-8", "utf-16", "latin-1"))
    skip: int | None = option(None, integer(0))
    decimal: str = option(".", one_of(".", ","))
    date_format: str | None = option(None, TEXT)
    null: tuple[str, ...] | None = option(None, one_or_more(TEXT))

    if TYPE_CHECKING:

        def __init__(
            self,
            path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
            *,
            separator: str | None = None,
            encoding: Literal["utf-8", "utf-16", "latin-1"] = "utf-8",
            skip: int | None = None,
            decimal: Literal[".", ","] = ".",
            date_format: str | None = None,
            null: str | Sequence[str] | None = None,
        ) -> None: ...

    def check_suits(self, file_format: str) -> None:
        for name in ("separator", "encoding", "skip", "null"):
            if file_format != "csv" and name in self.options(defaults=False):
                raise PlanError(
                    f"{name}= (--{name}) is for CSV files, and would do nothing for "
                    f"{brief(self.path[0])}. Leave it out."
                )

    def paths(self) -> list[str]:
        return [found for pattern in self.path for found in _expand(pattern)]


def file_format(path: str) -> str | None:
    name = path.lower().removesuffix(".gz").removesuffix(".zst")
    return _FORMATS.get(os.path.splitext(name)[1])


def _expand(pattern: str) -> list[str]:
    pattern = os.path.expanduser(pattern)
    if os.path.isdir(pattern):
        inside = glob.glob(os.path.join(glob.escape(pattern), "**"), recursive=True)
        found = [path for path in inside if file_format(path) and os.path.isfile(path)]
    else:
        found = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
    if not found:
        raise DataError(
            f"There is no data file at {brief(pattern)}. To read a table, pass con= as well."
        )
    return sorted(os.path.abspath(path) for path in found)


def common_format(paths: Sequence[str]) -> str:
    formats = {file_format(path) for path in paths}
    if len(formats) > 1 or (found := formats.pop()) is None:
        raise DataError(
            f"Cannot tell how to read {listing(map(os.path.basename, paths), 4)}. Give files of "
            f"one format, with names that end in {listing(_FORMATS)}."
        )
    return found


def _text(value: str) -> str:
    return DUCKDB.render(sql.literal(value))


def _list(values: Sequence[str]) -> str:
    return f"[{', '.join(map(_text, values))}]"


def _paths(paths: Sequence[str]) -> str:
    return _list([glob.escape(path) for path in paths])


def _name(name: str) -> str:
    return DUCKDB.render(sql.quoted(name))


def scan(engine: Local, file: File, paths: Sequence[str]) -> str:
    """A SELECT over the files. Every column of a CSV is text."""
    match common_format(paths):
        case "parquet":
            return f"SELECT * FROM read_parquet({_paths(paths)}, union_by_name = true)"
        case "json":
            # The formats match nothing, so text that looks like a date stays as it was written.
            options = (
                "union_by_name = true, sample_size = -1, dateformat = '%Y!', timestampformat = "
                "'%Y!'"
            )
            return f"SELECT * FROM read_json({_paths(paths)}, {options})"
    layouts = [(path, *_sniff(engine, file, path)) for path in paths]
    names = layouts[0][2]
    scans = [
        _csv_scan([path for path, _, _ in group], options, header, names)
        for (options, header), group in groupby(layouts, key=lambda layout: layout[1:])
    ]
    return " UNION ALL ".join(scans)


def numbered_scan(path: str, position: str) -> str:
    """A Parquet file knows its rows' positions, where counting them would take a single thread."""
    return f"SELECT *, file_row_number AS {position} FROM read_parquet({_paths([path])})"


def _sniff(engine: Local, file: File, path: str) -> tuple[str, tuple[str, ...]]:
    """The options that read one CSV file, and its header."""
    if os.path.getsize(path) == 0:
        raise DataError(f"{brief(path)} is empty. A CSV file needs at least a header.")
    fixed = (
        f"header = true, quote = '\"', escape = '\"', comment = '', allow_quoted_nulls = false, "
        f"encoding = {_text(file.encoding)}, nullstr = {_list(['', *(file.null or ())])}"
    )
    skip = "" if file.skip is None else f", skip = {file.skip}"

    def sniffed(separator: str | None) -> dict[str, Any]:
        given = skip if separator is None else f"{skip}, delim = {_text(separator)}"
        text = f"FROM sniff_csv({_text(glob.escape(path))}, all_varchar = true, {fixed}{given})"
        return dict(engine.fetch(text, {}).to_pylist()[0])

    found = sniffed(file.separator)
    if file.separator is None and len(found["Columns"]) > 1:
        # A space after every separator, in the header too, is no part of the levels.
        with suppress(DataError):
            spaced = sniffed(found["Delimiter"] + " ")
            if all(spaced[fact] == found[fact] for fact in ("Columns", "SkipRows")):
                found = spaced
    options = f"{fixed}, delim = {_text(found['Delimiter'])}, skip = {found['SkipRows']}"
    return options, tuple(column["name"] for column in found["Columns"])


def _csv_scan(
    paths: Sequence[str], options: str, header: Sequence[str], names: Sequence[str]
) -> str:
    by_folded = {folded(name): name for name in header}
    if by_folded.keys() != set(map(folded, names)):
        raise DataError(
            f"{brief(paths[0])} has the columns {listing(header)}, but the first file has "
            f"{listing(names)}. Give all files the same columns; their order may differ."
        )
    types = ", ".join(f"{_text(name)}: 'VARCHAR'" for name in header)
    columns = ", ".join(f"{_name(by_folded[folded(name)])} AS {_name(name)}" for name in names)
    reader = f"read_csv({_paths(paths)}, {options}, auto_detect = false, columns = {{{types}}})"
    # Spreadsheets save an empty row as a line of separators.
    filled = (
        f" WHERE COALESCE({', '.join(map(_name, header))}) IS NOT NULL" if len(header) > 1 else ""
    )
    return f"SELECT {columns} FROM {reader}{filled}"


def output_options(path: Path) -> str:
    """COPY's options for a file's name."""
    kind, name = file_format(path.name), path.name.lower()
    if kind is None:
        raise PlanError(
            f"Cannot tell how to write {brief(path.name)}. End it in {listing(_FORMATS)}."
        )
    options = f"FORMAT {kind}, USE_TMP_FILE false"
    if kind == "csv":
        options += ", HEADER true" + (
            ", DELIMITER '\t'" if ".tsv" in name or ".tab" in name else ""
        )
    compression = {".gz": "gzip", ".zst": "zstd"}.get(os.path.splitext(name)[1])
    return f"{options}, COMPRESSION {compression}" if compression else options


def write(engine: Local, select: str, tables: Mapping[str, Any], path: Path) -> None:
    with replacing(path) as partial:
        target = _text(str(partial.absolute()))
        engine.relation(f"COPY ({select}) TO {target} ({output_options(path)})", tables)
