"""Local paths, and files that appear only once they are whole."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlenc.errors import PlanError


def local_path(path: str | os.PathLike[str]) -> Path:
    """A URL would otherwise be taken for a folder whose name ends in a colon."""
    if re.match(r"[A-Za-z][\w+.-]+:/", text := os.fspath(path)):
        scheme = text.partition(":")[0]
        raise PlanError(
            f"{scheme}:// is a URL, and sqlenc reads and writes local paths only. Use a local "
            "path, and copy the files yourself."
        )
    return Path(text).expanduser()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden file to write, which takes the place of `path` only once it is whole."""
    partial = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.partial")
    try:
        yield partial
        with open(partial, "rb+") as written:
            os.fsync(written.fileno())
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)
