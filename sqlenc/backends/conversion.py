"""Copies in UTF-8 of the files that DuckDB cannot read. They last as long as the process does."""

import csv
import datetime as dt
import functools
import importlib.util
import os
import shutil
import tempfile
import uuid
from pathlib import Path
from typing import Any

import pyarrow as pa
lazy import python_calamine

from sqlenc.backends.files import File
from sqlenc.columns.types import value_text
from sqlenc.errors import DataError, UnsupportedError, brief, nearest


@functools.cache
def _folder(process: int) -> tempfile.TemporaryDirectory[str]:
    """A lazy result may read a copy at any later time."""
    return tempfile.TemporaryDirectory(prefix=f"sqlenc-{process}-")


def as_utf8(path: str, file: File, file_format: str) -> str:
    if file_format != "excel" and file.encoding in ("utf-8", "utf-8-sig"):
        return path
    status = os.stat(path)
    return _copy(path, (status.st_mtime_ns, status.st_size, os.getpid()), file, file_format)


@functools.cache
def _copy(path: str, version: tuple[int, ...], file: File, file_format: str) -> str:
    copy = os.path.join(_folder(os.getpid()).name, f"{uuid.uuid4().hex}-{Path(path).stem}.txt")
    if file_format == "excel":
        _write_sheet(path, file, copy)
        return copy
    try:
        with pa.input_stream(path) as given, open(copy, "wb") as written:
            shutil.copyfileobj(pa.transcoding_input_stream(given, file.encoding, "utf-8"), written)
    except (UnicodeError, OSError) as error:
        raise DataError(
            f"Cannot read {brief(path)} as {file.encoding}: {error}. Name its encoding with "
            "encoding= or --encoding."
        ) from None
    return copy


def _cell_text(value: Any, decimal: str | None) -> str:
    if isinstance(value, dt.datetime) and value.time() == dt.time():
        value = value.date()
    text = value_text(value)
    return text.replace(".", decimal) if decimal and isinstance(value, float) else text


def _write_sheet(path: str, file: File, copy: str) -> None:
    if importlib.util.find_spec("python_calamine") is None:
        raise UnsupportedError(
            f"Reading {brief(path)} needs an extra: pip install 'sqlenc[excel]'."
        )
    try:
        with python_calamine.load_workbook(path) as book:
            name = file.sheet or book.sheet_names[0]
            if name not in book.sheet_names:
                hint = nearest(name, book.sheet_names)
                raise DataError(f"{brief(path)} has no sheet {brief(name)}. {hint}")
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            rows = sheet.to_python(skip_empty_area=file.skip is None)
    except (python_calamine.CalamineError, OSError) as error:
        raise DataError(f"Cannot read {brief(path)} as a workbook: {error}") from None
    with open(copy, "w", encoding="utf-8", newline="") as written:
        csv.writer(written).writerows([_cell_text(v, file.decimal) for v in row] for row in rows)
