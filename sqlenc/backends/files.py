"""Which files a path names, and writing one."""

import codecs
import glob
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import unquote

from sqlenc.backends.local import Local
from sqlenc.backends.rows import folded
from sqlenc.errors import DataError, PlanError, brief, listing
from sqlenc.options import (
    COLUMN,
    FLAG,
    REQUIRED,
    TEXT,
    Configured,
    Rule,
    integer,
    list_of,
    one_of,
    one_or_more,
    option,
    rule,
)
from sqlenc.paths import readable, replacing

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
    ".xlsx": "excel",
}
_PATH = rule("a path or glob", lambda value: isinstance(value, str | os.PathLike), os.fspath)
_NO_PARTITION = ("__HIVE_DEFAULT_PARTITION__", "NULL")
_TABLE_OPTIONS = ("header", "names", "skip", "null")
_OPTIONS_OF = {
    "csv": ("separator", "encoding", *_TABLE_OPTIONS),
    "excel": ("sheet", *_TABLE_OPTIONS),
    "json": ("encoding",),
    "parquet": (),
}


def _codec(name: Any) -> str:
    try:
        "a".encode(name)  # which refuses codecs that are not for text
        return codecs.lookup(name).name
    except LookupError, TypeError:
        raise ValueError(name) from None


class File(Configured):
    """Files to read, with the options that a plain path leaves to their defaults.

    `path` is a file, a folder, a glob or a list of them. Its ending gives the `format`, and any
    other ending means CSV. `separator`, and `skip` for the lines above the header, override what
    is detected. `names` are the columns' names, which `header=False` needs. `encoding` is any
    Python codec, and `sheet` the name of a workbook's sheet; by default the first.

    `null` lists more texts that mean a missing value, besides an empty field without quotes.
    `decimal` is the decimal mark, and `date_format` a pattern such as "%d/%m/%Y". A model
    remembers these three for the data that it reads later.

    >>> _ = Path("shops.csv").write_bytes("shop\\ncafé\\n".encode("cp1252"))
    >>> model = se.Plan([se.Count("shop")]).fit(se.File("shops.csv", encoding="cp1252"))
    >>> model.table("shop").shop.tolist()
    ['café']
    """

    positional = ("path",)

    path: tuple[str, ...] = option(REQUIRED, one_or_more(_PATH))
    format: str | None = option(None, one_of(*_OPTIONS_OF))
    separator: str | None = option(None, TEXT)
    encoding: str = option("utf-8", Rule("a Python codec, such as 'cp1252'", _codec))
    header: bool = option(True, FLAG)
    names: tuple[str, ...] | None = option(None, list_of(COLUMN))
    skip: int | None = option(None, integer(0))
    sheet: str | None = option(None, TEXT)
    decimal: str | None = option(None, one_of(".", ","))
    date_format: str | None = option(None, TEXT)
    null: tuple[str, ...] | None = option(None, one_or_more(TEXT))

    if TYPE_CHECKING:

        def __init__(
            self,
            path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
            *,
            format: Literal["csv", "excel", "json", "parquet"] | None = None,
            separator: str | None = None,
            encoding: str = "utf-8",
            header: bool = True,
            names: Sequence[str] | None = None,
            skip: int | None = None,
            sheet: str | None = None,
            decimal: Literal[".", ","] | None = None,
            date_format: str | None = None,
            null: str | Sequence[str] | None = None,
        ) -> None: ...


def _format_of(file: File, paths: Sequence[str]) -> str:
    formats = {file.format or file_format(path) or "csv" for path in paths}
    if len(formats) > 1:
        raise DataError(
            f"{listing(map(os.path.basename, paths), 4)} are of different formats. Give files "
            "of one, as with a glob such as *.csv."
        )
    (found,) = formats
    for name in sorted(file.options(defaults=False).keys() - _OPTIONS_OF[found]):
        if suited := [kind for kind, options in _OPTIONS_OF.items() if name in options]:
            raise PlanError(
                f"{name}= (--{name}) is for {suited[0].upper()} files, and would do nothing "
                f"for {brief(file.path[0])}. Leave it out."
            )
    return found


@dataclass(frozen=True)
class FoundFiles:
    options: File
    paths: Sequence[str]
    format: str
    root: str
    """The folder that was named, or that has them all."""

    def partitions(self, own: Collection[str], wanted: Collection[str]) -> dict[str, list[Any]]:
        """Each file's values from folders such as `year=2024`, other than for its `own` columns.

        A folder above the root is more often a label than a column, so it must be `wanted`.
        """
        each = [_folder_values(os.path.dirname(path)) for path in self.paths]
        left_out = set(map(folded, _folder_values(self.root))) - set(map(folded, wanted))
        left_out |= set(map(folded, own))
        return {
            name: [values[name] for values in each]
            for name in each[0]
            if folded(name) not in left_out and all(name in values for values in each)
        }


def find_files(file: File) -> FoundFiles:
    patterns = [str(readable(pattern)) for pattern in file.path]
    paths = []
    for given, pattern in zip(file.path, patterns, strict=True):
        if not (found := _expand(pattern)):
            raise DataError(
                f"There is no data file at {brief(given)}. To read a table, pass con= as well."
            )
        paths += found
    named = map(os.path.abspath, patterns)
    roots = (p if os.path.isdir(p) else os.path.dirname(re.split(r"[*?[]", p)[0]) for p in named)
    return FoundFiles(file, paths, _format_of(file, paths), os.path.commonpath(list(roots)))


def _folder_values(folder: str) -> dict[str, str | None]:
    pairs = (map(unquote, part.split("=", 1)) for part in Path(folder).parts if "=" in part[1:])
    return {name: None if value in _NO_PARTITION else value for name, value in pairs}


def file_format(path: str) -> str | None:
    name = path.lower().removesuffix(".gz").removesuffix(".zst")
    return _FORMATS.get(os.path.splitext(name)[1])


def _is_hidden(path: str, root: str) -> bool:
    """As for Spark and pandas, such as _SUCCESS and all that is in _temporary."""
    parts = Path(os.path.relpath(path, root)).parts
    return any(part.startswith(("_", "~$")) and "=" not in part for part in parts)


def _expand(pattern: str) -> list[str]:
    if os.path.isdir(pattern):
        inside = glob.glob(os.path.join(glob.escape(pattern), "**"), recursive=True)
        inside = [path for path in inside if os.path.isfile(path) and not _is_hidden(path, pattern)]
        found = list(filter(file_format, inside)) or inside
    elif os.path.exists(pattern):
        found = [pattern]
    else:
        root = os.path.dirname(re.split(r"[*?[]", pattern)[0]) or "."
        matched = glob.glob(pattern, recursive=True)
        matched = [path for path in matched if not _is_hidden(path, root)] or matched
        found = list(filter(os.path.isfile, matched)) or [
            p for own in matched for p in _expand(own)
        ]
    return sorted(os.path.abspath(path) for path in found)


def text_literal(value: str | None) -> str:
    """Plain, since the options of a reader or of COPY take no expression."""
    return "NULL" if value is None else "'" + value.replace("'", "''") + "'"


def output_options(path: Path) -> str:
    """COPY's options for a file's name."""
    kind, name = file_format(path.name), path.name.lower()
    if kind in (None, "excel"):
        raise PlanError(
            f"Cannot tell how to write {brief(path.name)}. End it in "
            f"{listing(list(_FORMATS)[:-1])}."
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
        target = text_literal(str(partial.absolute()))
        engine.relation(f"COPY ({select}) TO {target} ({output_options(path)})", tables)
