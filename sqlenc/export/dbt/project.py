"""Writes generated files into a dbt project without harming the user's own."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import yaml

from sqlenc.errors import FormatError, PlanError, brief, listing, nearest
from sqlenc.export.dbt import properties
from sqlenc.export.dbt.changes import Changes
from sqlenc.export.dbt.docs import as_yaml
from sqlenc.export.dbt.properties import Entry
from sqlenc.paths import replacing

_NODES, _NODE_ENDINGS = ("model", "seed", "snapshot"), (".sql", ".py", ".csv")


def _checksum(content: bytes) -> str:
    """Version control may change line ends, which is no edit."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


class Project:
    def __init__(self, root: Path, name: str) -> None:
        try:
            self._settings = dict(yaml.safe_load((root / "dbt_project.yml").read_bytes()))
        except OSError, yaml.YAMLError, TypeError, ValueError:
            raise PlanError(
                f"{brief(str(root))} has no readable dbt_project.yml. Name an existing dbt project."
            ) from None
        self._root, self._name = root, name
        self._manifest = root / ".sqlenc" / f"{name}.json"

    def _folders(self, kind: str) -> list[str]:
        return list(self._settings.get(f"{kind}-paths") or [f"{kind}s"])

    def path(self, kind: str, file: str) -> str:
        """Where a model, seed, test or macro goes."""
        return Path(self._folders(kind)[0], "sqlenc", self._name, file).as_posix()

    def shared_macro(self, file: str) -> str:
        """Where a macro goes that belongs to no one export, and so is never replaced or removed."""
        return Path(self._folders("macro")[0], "sqlenc", file).as_posix()

    def has_macro(self, name: str) -> bool:
        return any(name.encode() in path.read_bytes() for path in self._files("macro"))

    def note(self, ending: str) -> str:
        """Where a file about the export goes, which dbt does not read."""
        return f".sqlenc/{self._name}.{ending}"

    def remembered(self) -> dict[str, Any]:
        """The options of the last export."""
        path = self._root / self.note("yml")
        try:
            return dict(yaml.safe_load(path.read_bytes())) if path.exists() else {}
        except yaml.YAMLError, TypeError, ValueError:
            raise FormatError(
                f"{brief(str(path))} is damaged. Restore it, or delete it and give all options."
            ) from None

    def _files(self, *kinds: str) -> list[Path]:
        """The project's own, but for this export's."""
        folders = (self._root / own for kind in kinds for own in self._folders(kind))
        found = (path for folder in folders for path in folder.rglob("*") if path.is_file())
        return [path for path in found if not self._is_own(path)]

    def check_has(self, refs: Sequence[str], source: str | None) -> None:
        packages = self._root / self._settings.get("packages-install-path", "dbt_packages")
        lists = ("packages.yml", "dependencies.yml")
        if not packages.exists() and any((self._root / name).exists() for name in lists):
            return  # they may be in a package that is not installed yet
        files = [*self._files(*_NODES), *packages.rglob("*")]
        nodes = {path.stem for path in files if path.suffix in _NODE_ENDINGS}
        # YAML names sources, snapshots and models that have versions.
        texts = [p.read_text("utf-8", "replace") for p in files if p.suffix in (".yml", ".yaml")]

        def is_named(*names: str) -> bool:
            patterns = [rf"""\bname["']?: *["']?{name}\b""" for name in names]
            return any(all(re.search(own, text) for own in patterns) for text in texts)

        texts += [
            f"name: {n}"
            for p in self._files("snapshot")
            for n in re.findall(r"snapshot +(\w+)", p.read_text("utf-8", "replace"))
        ]
        for name in refs:
            if name not in nodes and not is_named(name):
                hint = nearest(name, nodes) if nodes else "Add it first."
                raise PlanError(f"The project has no model {brief(name)}. {hint}")
        if source and not is_named(*source.split(".")):
            raise PlanError(f"The project has no source {brief(source)}. Declare it in YAML first.")

    def check_lacks(self, names: Iterable[str]) -> None:
        taken = {path.stem: path for path in self._files(*_NODES) if path.suffix in _NODE_ENDINGS}
        for path in filter(None, map(taken.get, names)):
            raise PlanError(
                f"The project has a model {brief(path.stem)} already, in "
                f"{brief(path.relative_to(self._root).as_posix())}. Choose another name=."
            )

    def _is_own(self, path: str | Path) -> bool:
        return Path(path).parent.parts[-2:] == ("sqlenc", self._name) or path == self.note("txt")

    def _ours(self) -> dict[str, list[str]]:
        """The checksums that each generated file may have."""
        try:
            listed = json.loads(self._manifest.read_bytes()) if self._manifest.exists() else {}
            return {path: list(sums) for path, sums in listed.items() if self._is_own(path)}
        except ValueError, TypeError, AttributeError:
            raise FormatError(
                f"{brief(str(self._manifest))} is damaged. Restore it, or delete it and use force."
            ) from None

    def _remember(self, checksums: Mapping[str, list[str]]) -> None:
        lines = (
            f" {json.dumps(path)}: {json.dumps(own)}" for path, own in sorted(checksums.items())
        )
        content = ("{\n" + ",\n".join(lines) + "\n}\n").encode()
        if not self._manifest.exists() or _checksum(self._manifest.read_bytes()) != _checksum(
            content
        ):
            self._manifest.parent.mkdir(exist_ok=True)
            with replacing(self._manifest) as partial:
                partial.write_bytes(content)

    def _shared(
        self, path: str, models: Sequence[Entry], ours: list[str] | None, *, force: bool
    ) -> tuple[str, list[str]] | None:
        """The models' YAML with the user's edits, if there are any to keep, and notes on it."""
        content = (self._root / path).read_bytes() if (self._root / path).exists() else None
        if content is None or ours is None or _checksum(content) in ours:
            return None
        merger = properties.Merger(ours)
        try:
            text = merger.merged(content.decode(), models)
        except ValueError as error:
            if force:
                return None
            raise FormatError(
                f"{brief(path)} is not YAML that describes models: {error}. Correct it, or "
                "overwrite it with force=True (--force)."
            ) from None
        left = f"{path} still describes {listing(merger.left)}, which is gone. Remove that."
        return text, [left] * bool(merger.left)

    def write(
        self, files: Mapping[str, str], models: Sequence[Entry], options: Any, *, force: bool
    ) -> Changes:
        ours, shared = self._ours(), self.path("model", f"{self._name}.yml")
        plain = properties.fresh(models)
        edits = self._shared(shared, models, ours.get(shared), force=force)
        notice = "The options that the next export starts from."
        texts = {
            **files,
            shared: edits[0] if edits else plain,
            self.note("yml"): as_yaml(notice, options),
        }
        contents = {path: text.encode() for path, text in texts.items()}
        editable = [self.note("yml"), *[shared] * bool(edits)]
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
            if own not in (*ours.get(path, ()), wanted.get(path)) and path not in editable
        ]
        if edited and not force:
            raise FormatError(
                f"sqlenc did not write {listing(edited)} as it is now. Move your changes "
                "elsewhere, or overwrite them with force=True (--force)."
            )
        changed = [path for path in wanted if present.get(path) != wanted[path]]
        stale = [path for path in present if path not in wanted]
        final = {path: [own] for path, own in wanted.items() if self._is_own(path)}
        final[shared] = sorted({_checksum(plain.encode()), *properties.checksums(models)})
        if changed or stale:
            # Both versions count as ours until the end, so an interrupted export can be run again.
            old = {path: [own] for path, own in present.items() if path not in editable}
            self._remember(
                {p: sorted({*ours.get(p, ()), *old.get(p, ()), *final.get(p, ())}) for p in paths}
            )
            self._replace({path: contents[path] for path in changed}, stale)
        self._remember(final)
        unchanged = [path for path in wanted if path not in changed]
        return Changes(changed, stale, unchanged, tuple(edits[1] if edits else ()))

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
