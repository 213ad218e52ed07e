"""Paths and URLs, and files that appear only once they are whole."""

import functools
import glob
import os
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlenc.errors import DataError, PlanError, SqlencError

AnyPath = str | os.PathLike[str]


def _scheme(path: AnyPath) -> str | None:
    """pathlib leaves one slash of the two."""
    match = re.match(r"([A-Za-z][\w+.-]+)(::\S*)?:/", os.fspath(path))
    return match[1] if match else None


def is_url(path: AnyPath) -> bool:
    return _scheme(path) is not None


def local_path(path: AnyPath) -> Path:
    """A URL would otherwise be taken for a folder whose name ends in a colon."""
    if scheme := _scheme(path):
        raise PlanError(f"{scheme}:// is a URL, and this has to be a local path.")
    return Path(path).expanduser()


@functools.cache
def _scratch(process: int) -> tempfile.TemporaryDirectory[str]:
    """It lasts as long as the process, since a lazy result may still read from it."""
    return tempfile.TemporaryDirectory(prefix="sqlenc-")


class _Mirror:
    """A local copy of a URL's files, under the same names, so that all else works on paths."""

    def __init__(self, url: AnyPath) -> None:
        self._scheme = _scheme(url)
        try:
            import fsspec

            whole = re.sub(r"^([^/]*):/(?!/)", r"\1://", os.fspath(url))
            self._files, self._path = fsspec.core.url_to_fs(whole)
        except (ImportError, ValueError) as error:
            raise PlanError(
                f"{self._scheme}:// is a URL, which takes fsspec and its package for that scheme "
                f"({error}). Install them, or use a local path."
            ) from None
        self._root = Path(_scratch(os.getpid()).name, f"{self._scheme}-{id(self._files)}")
        self.local = self._local(self._path)

    def _local(self, remote: str) -> Path:
        parts = (part for part in remote.split("/") if part not in ("", ".", ".."))
        return self._root.joinpath(*parts)

    @contextmanager
    def _explained(self) -> Iterator[Any]:
        try:
            yield self._files
        except SqlencError:
            raise
        except Exception as error:  # file systems share no base class
            raise DataError(f"Cannot reach the {self._scheme}:// URL: {error}") from None

    def _copies(self) -> dict[Path, os.stat_result]:
        tops = [self.local] if self.local.exists() else map(Path, glob.glob(str(self.local)))
        found = (path for top in tops for path in (top, *top.rglob("*")))
        return {path: path.stat() for path in found if path.is_file()}

    def fetch(self) -> None:
        for path in self._copies():
            path.unlink()
        with self._explained() as files:
            tops = files.glob(self._path) if glob.has_magic(self._path) else [self._path]
            for remote in (name for top in tops for name in files.find(top)):
                self._local(remote).parent.mkdir(parents=True, exist_ok=True)
                files.get_file(remote, str(self._local(remote)))
        self._fetched = self._copies()

    def send(self, last: str) -> None:
        """What has changed since `fetch`. Old files go only once all new ones are there."""
        now = self._copies()

        def remote(path: Path) -> str:
            return "/".join([self._path.rstrip("/"), *path.relative_to(self.local).parts])

        with self._explained() as files:
            for path in sorted(now, key=lambda path: path.name == last):
                old = self._fetched.get(path)
                if not (path.name.startswith(".") or (old and os.path.samestat(old, now[path]))):
                    files.makedirs(remote(path).rpartition("/")[0], exist_ok=True)
                    files.put_file(str(path), remote(path))
            for path in self._fetched.keys() - now.keys():
                files.rm_file(remote(path))


def readable(path: AnyPath) -> Path:
    """A local file, folder or glob, which for a URL is a fresh copy."""
    if not is_url(path):
        return local_path(path)
    (mirror := _Mirror(path)).fetch()
    return mirror.local


@contextmanager
def writable(path: AnyPath, *, last: str = "") -> Iterator[Path]:
    """The same, and a URL then gets what was written, with any file called `last` at the end."""
    if not is_url(path):
        yield local_path(path)
        return
    (mirror := _Mirror(path)).fetch()
    mirror.local.parent.mkdir(parents=True, exist_ok=True)
    yield mirror.local
    mirror.send(last)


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
