"""Reading and writing a model's folder safely.

Each Parquet file is named after its checksum, and model.json is replaced last and in one step,
so a save that stops halfway leaves the previous model whole.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
lazy from filelock import FileLock

from sqlenc.errors import FormatError, PlanError, SqlencError, brief
from sqlenc.paths import replacing
from sqlenc.state.fitted import Fitted
from sqlenc.state.spec import Spec
from sqlenc.state.storage import format_1
from sqlenc.state.storage.checks import check_consistent
from sqlenc.state.storage.format import (
    FORMAT_VERSION,
    Files,
    Json,
    checksum,
    decode,
    encode,
    own_checksum,
)

MANIFEST = "model.json"
_LOCK = ".lock"
_TABLE_FILE = re.compile(r"(stats|ledger|levels|ids|trees)-[0-9a-f]{16}\.parquet")
_PARTIAL_FILE = re.compile(r"\..*\.partial")
_DAMAGE = (
    SqlencError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    RecursionError,
    pa.ArrowException,
)


@dataclass(frozen=True)
class Origin:
    """The model that another was made from, by loading, updating or `base=`."""

    fingerprint: str
    folder: Path | None = None
    """Where it was loaded from, if the new model is meant to hold all of its rows."""


def save(
    fitted: Fitted, folder: Path, *, overwrite: bool = False, origin: Origin | None = None
) -> None:
    manifest, files = encode(fitted)
    files[MANIFEST] = (json.dumps(manifest, indent=1, ensure_ascii=False) + "\n").encode()
    with _reporting(f"Cannot save the model to {brief(str(folder))}"):
        _check_folder(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / _LOCK):
            if not overwrite and (loss := _what_is_lost(fitted, folder, origin)):
                raise FormatError(
                    f"The model in {brief(str(folder))} {loss}, or replace it with "
                    "overwrite=True (--force)."
                )
            for name, data in files.items():
                with replacing(folder / name) as partial:
                    partial.write_bytes(data)
            for path in folder.iterdir():
                if path.name not in files and _is_ours(path.name) and path.name != _LOCK:
                    path.unlink()


def _is_ours(name: str) -> bool:
    return name == _LOCK or bool(_TABLE_FILE.fullmatch(name) or _PARTIAL_FILE.fullmatch(name))


def _check_folder(folder: Path) -> None:
    names = os.listdir(folder) if folder.exists() else []
    is_model = MANIFEST in names and (any(map(_TABLE_FILE.fullmatch, names)) or _LOCK in names)
    if not is_model and (other := next((name for name in names if not _is_ours(name)), None)):
        raise FormatError(
            f"{brief(str(folder))} holds {brief(other)} and no saved model. Save into a new or "
            "empty folder."
        )


def _what_is_lost(fitted: Fitted, folder: Path, origin: Origin | None) -> str | None:
    """Why the model in a folder must not be replaced by this one, and what to do instead."""
    try:
        saved = load(folder, type(fitted.plan))
    except _NewerFormat:
        return "was saved by a newer sqlenc. Save to another folder"
    except FormatError:  # there is none, or it is of no more use
        return None
    is_origin = origin is not None and saved.fingerprint == origin.fingerprint
    keeps_learner = saved.learner_digest in (None, fitted.learner_digest)
    if not keeps_learner and not (is_origin and fitted.learner):
        return "has a learner, which saving would lose. Save to another folder"
    if is_origin:
        return None
    if saved.plan.options() != fitted.plan.options():
        return "has another plan. Save to another folder"
    is_continued = origin is not None and origin.folder == folder.resolve()
    is_related = is_continued or not set(saved.batches).isdisjoint(fitted.batches)
    if is_related and Counter(saved.batches) - Counter(fitted.batches):
        return (
            "has counted a batch that this one has not, so saving would lose it. Load that model "
            "and apply this update to it"
        )
    if any(clock.as_of > fitted.clocks[name].as_of for name, clock in saved.clocks.items()):
        return "is newer: its as_of is later. Save to another folder"
    return None


class _NewerFormat(FormatError):
    pass


@contextmanager
def _reporting(failure: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FormatError(f"{failure}: {error.strerror or error}.") from None


def _read_file(folder: Path, name: str) -> bytes:
    path = folder / name
    if path.is_symlink() and not path.resolve().is_relative_to(folder.resolve()):
        raise FormatError(
            f"{brief(str(path))} links to a file outside the model. Copy the file in."
        )
    return path.read_bytes()


def _read_manifest(folder: Path) -> Json:
    if not (folder / MANIFEST).is_file():
        raise FormatError(f"There is no saved model in {brief(str(folder))}: it has no {MANIFEST}.")
    manifest: Json = json.loads(_read_file(folder, MANIFEST))
    _check_manifest(manifest, _where(folder))
    return manifest


def _where(folder: Path) -> str:
    return f"The model in {brief(str(folder))}"


def _check_manifest(manifest: Json, where: str) -> None:
    version = manifest.get("format") if isinstance(manifest, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise _NewerFormat(
            f"{where} has format version {version}, and this sqlenc reads up to "
            f"{FORMAT_VERSION}. Upgrade sqlenc."
        )
    if version not in (1, FORMAT_VERSION) or manifest.get("checksum") != own_checksum(manifest):
        raise ValueError(f"{MANIFEST} does not match its checksum")


@contextmanager
def _reporting_damage(where: str) -> Iterator[None]:
    try:
        yield
    except FormatError:
        raise
    except PlanError as error:
        raise FormatError(
            f"{where} is damaged, or has a plan that cannot be built: {error}"
        ) from None
    except _DAMAGE as error:
        raise FormatError(
            f"{where} is damaged: {str(error)[:300]}. Restore it, or fit again."
        ) from None


def _restore(manifest: Json, contents: dict[str, bytes], plan_type: type[Spec]) -> Fitted:
    files = Files(dict(contents))
    if manifest["format"] == 1:
        manifest = format_1.migrate(manifest, files)
    fitted = decode(manifest, files, plan_type)
    check_consistent(fitted)
    return fitted


def load(folder: Path, plan_type: type[Spec]) -> Fitted:
    failure = f"Cannot read the model in {brief(str(folder))}"
    with _reporting(failure), _reporting_damage(_where(folder)):
        return _restore(*_read(folder), plan_type)


def unpickle(manifest: Json, files: dict[str, bytes], plan_type: type[Spec]) -> Fitted:
    with _reporting_damage("The pickled model"):
        _check_manifest(manifest, "The pickled model")
        return _restore(manifest, files, plan_type)


def _read(folder: Path) -> tuple[Json, dict[str, bytes]]:
    while True:
        manifest = _read_manifest(folder)
        if odd := next(
            (name for name in manifest["files"] if not _TABLE_FILE.fullmatch(name)), None
        ):
            raise ValueError(f"it names the file {brief(odd)}")
        try:
            files = {name: _read_file(folder, name) for name in manifest["files"]}
        except FileNotFoundError as error:
            if _read_manifest(folder) != manifest:  # a save has just replaced the model
                continue
            raise ValueError(f"{os.path.basename(error.filename)} is missing") from None
        for name, data in files.items():
            if checksum(data) != manifest["files"][name]:
                raise ValueError(f"{name} does not match its checksum")
        return manifest, files
