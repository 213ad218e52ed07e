"""Writes generated files into a dbt project without harming the user's own."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

import yaml

from sqlenc.errors import FormatError, PlanError, brief, listing
from sqlenc.export.dbt.changes import Changes
from sqlenc.paths import replacing


def _checksum(content: bytes) -> str:
    """Version control may change line ends, which is no edit."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


class Project:
    def __init__(self, root: Path, name: str) -> None:
        try:
            self._settings = dict(yaml.safe_load((root / "dbt_project.yml").read_bytes()))
        except (OSError, yaml.YAMLError, TypeError, ValueError):
            raise PlanError(
                f"{brief(str(root))} has no readable dbt_project.yml. Name an existing dbt project."
            ) from None
        self._root, self._name = root, name
        self._manifest = root / ".sqlenc" / f"{name}.json"

    def path(self, kind: str, file: str) -> str:
        """Where a model, seed, test or macro goes."""
        folder = (self._settings.get(f"{kind}-paths") or [f"{kind}s"])[0]
        return Path(folder, "sqlenc", self._name, file).as_posix()

    def _ours(self) -> dict[str, list[str]]:
        """The checksums that each generated file may have."""
        try:
            listed = json.loads(self._manifest.read_bytes()) if self._manifest.exists() else {}
            return {
                path: list(sums)
                for path, sums in listed.items()
                if Path(path).parent.parts[-2:] == ("sqlenc", self._name)
            }
        except (ValueError, TypeError, AttributeError):
            raise FormatError(
                f"{brief(str(self._manifest))} is damaged. Restore it, or delete it and use force."
            ) from None

    def _remember(self, checksums: Mapping[str, list[str]]) -> None:
        content = (json.dumps(checksums, indent=1, sort_keys=True) + "\n").encode()
        if not self._manifest.exists() or _checksum(self._manifest.read_bytes()) != _checksum(
            content
        ):
            self._manifest.parent.mkdir(exist_ok=True)
            with replacing(self._manifest) as partial:
                partial.write_bytes(content)

    def write(self, files: Mapping[str, str], *, force: bool) -> Changes:
        ours, contents = self._ours(), {path: text.encode() for path, text in files.items()}
        wanted = {path: _checksum(content) for path, content in contents.items()}
        paths = sorted(ours.keys() | wanted)
        present = {
            path: _checksum((self._root / path).read_bytes())
            for path in paths
            if (self._root / path).exists()
        }
        edited = [
            path
            for path, own in present.items()
            if own not in (*ours.get(path, ()), wanted.get(path))
        ]
        if edited and not force:
            raise FormatError(
                f"sqlenc did not write {listing(edited)} as it is now. Move your changes "
                "elsewhere, or overwrite them with force=True (--force)."
            )
        changed = [path for path in wanted if present.get(path) != wanted[path]]
        stale = [path for path in present if path not in wanted]
        if changed or stale:
            # Both versions count as ours until the end, so an interrupted export can be run again.
            self._remember(
                {
                    path: sorted({*filter(None, (present.get(path), wanted.get(path)))})
                    for path in paths
                }
            )
            self._replace({path: contents[path] for path in changed}, stale)
        self._remember({path: [checksum] for path, checksum in wanted.items()})
        return Changes(changed, stale, [path for path in wanted if path not in changed])

    def _replace(self, contents: Mapping[str, bytes], stale: list[str]) -> None:
        """No file takes its place until all have been written."""
        with ExitStack() as stack:
            for path, content in contents.items():
                (self._root / path).parent.mkdir(parents=True, exist_ok=True)
                stack.enter_context(replacing(self._root / path)).write_bytes(content)
        for path in stale:
            (self._root / path).unlink()
            with suppress(OSError):
                (self._root / path).parent.rmdir()
