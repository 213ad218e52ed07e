"""The SELECT that reads some files and changes nothing in them."""

import glob
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.conversion import as_utf8
from sqlenc.backends.csv_layout import QUOTING, CsvLayout, csv_layout
from sqlenc.backends.files import FoundFiles, text_literal
from sqlenc.backends.local import Local, explained
from sqlenc.backends.rows import folded
from sqlenc.columns.local_source import POSITION
from sqlenc.errors import DataError, brief, listing
from sqlenc.sql.dialects import DUCKDB
from sqlenc.sql.identifiers import unique

IS_EMPTY = "sqlenc__is_empty"
_PARTITION_TYPES = {"BIGINT": r"0|-?[1-9]\d{0,17}", "DATE": r"\d{4}-[01]\d-[0-3]\d"}
_GUESSED = ("uuid", "time", "timetz", "date", "timestamp", "timestampntz", "timestamptz", "json")


@dataclass(frozen=True)
class Scan:
    select: str
    labels: Sequence[str] = ()
    """The first columns' names in the file, where DuckDB renames one that differs only in case."""
    flagged: str | None = None
    """The same with the rows that have no value at all, which IS_EMPTY marks."""
    numbered: str | None = None
    """The same with each row's number, if the file knows it. Counting would take one thread."""
    is_spaced: bool = False


def _list(values: Iterable[str | None]) -> str:
    return f"[{', '.join(map(text_literal, values))}]"


def _name(name: str) -> str:
    return DUCKDB.render(sql.quoted(name))


def _reader(function: str, paths: Iterable[str], options: str) -> str:
    return f"{function}({_list(map(glob.escape, paths))}, hive_partitioning = false, {options})"


def _typed(types: Mapping[str, str]) -> str:
    pairs = (f"{text_literal(name)}: {text_literal(kind)}" for name, kind in types.items())
    return f"columns = {{{', '.join(pairs)}}}"


def _partition_items(
    partitions: Mapping[str, list[Any]], files: Sequence[int], *, typed: bool
) -> list[str]:
    items = []
    for name, values in partitions.items():
        fitting = (
            kind
            for kind, pattern in _PARTITION_TYPES.items()
            if typed and all(value is None or re.fullmatch(pattern, value) for value in values)
        )
        own = f"{_list(values[at] for at in files)}[CAST(file_index AS BIGINT) + 1]"
        items.append(f"CAST({own} AS {next(fitting, 'VARCHAR')}) AS {_name(name)}")
    return items


def _check_all_have(
    found: FoundFiles, each: Sequence[Sequence[str]], wanted: Sequence[str]
) -> None:
    """Other columns may come and go, as NULL. One that a plan reads would give wrong features."""
    present = [set(map(folded, names)) for names in each]
    needed = set(map(folded, wanted)) & set().union(*present)
    for path, names, own in zip(found.paths, each, present, strict=True):
        if lacking := [name for name in wanted if folded(name) in needed - own]:
            raise DataError(
                f"{brief(path)} has the columns {listing(names)}, but other files have "
                f"{brief(lacking[0])} too. Rename or add it there, or leave that file out."
            )


def _schema(path: str) -> pa.Schema:
    try:
        return pq.read_schema(path)
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"Cannot read {brief(path)} as Parquet: {error}") from None


def _parquet(found: FoundFiles, wanted: Sequence[str]) -> Scan:
    each = [_schema(path).names for path in found.paths]
    _check_all_have(found, each, wanted)
    own = {*names for names in each}
    partitions = _partition_items(found.partitions(own, wanted), range(len(each)), typed=True)
    items = ", ".join(["*", *partitions])
    reader = _reader("read_parquet", found.paths, "union_by_name = true, can_have_nan = true")
    has_numbers = len(each) == 1 and "file_row_number" not in map(folded, own)
    numbered = (
        f"SELECT {items}, file_row_number AS {POSITION} FROM {reader}" if has_numbers else None
    )
    return Scan(f"SELECT {items} FROM {reader}", each[0], numbered=numbered)


def parquet_categories(path: str, name: str) -> pa.ChunkedArray | None:
    """A column, if it was saved from an ordered categorical."""
    schema = _schema(path)
    kind = schema.field(name).type if schema.names.count(name) == 1 else pa.null()
    is_ordered = pa.types.is_dictionary(kind) and kind.ordered
    return pq.ParquetFile(path).read([name])[0] if is_ordered else None


def _as_written(duckdb_type: str) -> str:
    """DuckDB takes text for a time or a UUID where it can, and then respells it."""

    def as_text(node: exp.Expr) -> exp.Expr:
        is_guess = isinstance(node, exp.DataType) and node.is_type(*_GUESSED)
        return exp.DataType.build("TEXT") if is_guess else node

    kind = exp.DataType.build(duckdb_type.replace('"NULL"', "JSON"), dialect="duckdb", udt=True)
    return kind.transform(as_text).sql("duckdb")


def _json(engine: Local, found: FoundFiles, wanted: Sequence[str]) -> Scan:
    paths = [as_utf8(path, found.options, "json") for path in found.paths]
    every_field = (
        "union_by_name = true, sample_size = -1, map_inference_threshold = -1, "
        "field_appearance_threshold = 0"
    )
    with explained():
        guessed = engine.relation(f"FROM {_reader('read_json', paths, every_field)}", {})
        types = dict(
            zip(guessed.columns, (_as_written(str(t)) for t in guessed.types), strict=True)
        )
    for name in types:
        stem = re.sub(r"_\d+$", "", name)
        if any(other != stem and other.lower() == stem.lower() for other in types.keys() - {name}):
            raise DataError(
                f"{brief(found.paths[0])} has fields like {brief(stem)} that differ only in case. "
                "Rename all but one."
            )
    partitions = _partition_items(found.partitions(types, wanted), range(len(paths)), typed=True)
    return Scan(
        f"SELECT {', '.join(['*', *partitions])} FROM {_reader('read_json', paths, _typed(types))}"
    )


def _distinct_names(names: Sequence[str]) -> list[str]:
    """DuckDB ignores case in names."""
    taken: set[str] = set()
    return [name + unique(folded(name), taken)[len(folded(name)) :] for name in names]


def _csv_reader(found: FoundFiles, paths: Iterable[str], layout: CsvLayout) -> str:
    file, columns = found.options, dict.fromkeys(_distinct_names(layout.names), "VARCHAR")
    options = (
        f"auto_detect = false, header = {file.header}, skip = {layout.skip}, "
        f"delim = {text_literal(layout.separator)}, {QUOTING}, allow_quoted_nulls = false, "
        f"nullstr = {_list(['', *(file.null or ())])}, {_typed(columns)}"
    )
    return _reader("read_csv", paths, options)


def _one_after_another(selects: Sequence[str]) -> str:
    """The branches of a union run side by side, so it has no order of its own."""
    if len(selects) == 1:
        return selects[0]
    place = "sqlenc__part, sqlenc__line"
    numbered = (
        f"SELECT *, {at} AS sqlenc__part, ROW_NUMBER() OVER () AS sqlenc__line FROM ({select})"
        for at, select in enumerate(selects)
    )
    return f"SELECT * EXCLUDE ({place}) FROM ({' UNION ALL '.join(numbered)}) ORDER BY {place}"


def _csv(engine: Local, found: FoundFiles, wanted: Sequence[str]) -> Scan:
    file, separator = found.options, "," if found.format == "excel" else found.options.separator
    paths = [as_utf8(path, file, found.format) for path in found.paths]
    in_folders = set(map(folded, found.partitions((), wanted)))
    in_header = [name for name in wanted if folded(name) not in in_folders]
    layouts = [
        csv_layout(engine, file, path, shown, in_header, separator)
        for path, shown in zip(paths, found.paths, strict=True)
    ]
    _check_all_have(found, [layout.names for layout in layouts], wanted)
    partitions = found.partitions({name for own in layouts for name in own.names}, wanted)
    selects, every = [], dict[str, str]()
    for name in (name for own in layouts for name in _distinct_names(own.names)):
        every.setdefault(folded(name), name)
    for layout, group in groupby(range(len(paths)), layouts.__getitem__):
        files, own = list(group), {folded(n): _name(n) for n in _distinct_names(layout.names)}
        # Spreadsheets save an empty row as a line of separators.
        is_empty = f"COALESCE({', '.join(own.values())}) IS NULL" if len(own) > 1 else "false"
        items = [f"{own.get(key, 'NULL')} AS {_name(name)}" for key, name in every.items()]
        items += [*_partition_items(partitions, files, typed=False), f"{is_empty} AS {IS_EMPTY}"]
        reader = _csv_reader(found, (paths[at] for at in files), layout)
        selects.append(f"SELECT {', '.join(items)} FROM {reader}")
    flagged = _one_after_another(selects)
    return Scan(
        f"SELECT * EXCLUDE ({IS_EMPTY}) FROM ({flagged}) WHERE NOT {IS_EMPTY}",
        layouts[0].names,
        flagged,
        is_spaced=all(layout.is_spaced for layout in layouts),
    )


def scan(engine: Local, found: FoundFiles, wanted: Sequence[str]) -> Scan:
    """Every column of a CSV file or a workbook is text."""
    if found.format == "parquet":
        return _parquet(found, wanted)
    return (_json if found.format == "json" else _csv)(engine, found, wanted)
