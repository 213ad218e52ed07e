"""The models' YAML, which sqlenc shares with the user: dbt allows a model only one entry."""

import hashlib
import io
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from sqlenc.export.dbt.docs import as_yaml

Entry = Mapping[str, Any]
_NOTICE = "Add your own tests, descriptions, columns and config here. sqlenc's exports keep them."
_FIELDS = ("description", "data_type")


def fresh(models: Sequence[Entry]) -> str:
    return as_yaml(_NOTICE, {"version": 2, "models": models})


def _checksum(entry: Entry, field: str) -> str:
    return hashlib.sha256(f"{entry.get('name')}:{entry.get(field)}".encode()).hexdigest()[:8]


def checksums(entries: Sequence[Entry]) -> Iterator[str]:
    """By which a later export knows the texts that are still its own."""
    for entry in entries:
        yield from (_checksum(entry, field) for field in _FIELDS if field in entry)
        yield from checksums(entry.get("columns", ()))


class Merger:
    def __init__(self, ours: Collection[str]) -> None:
        self._ours = ours
        self.left: list[str] = []
        """Columns and models that are gone, but whose entries hold something of the user's."""

    def merged(self, text: str, models: Sequence[Entry]) -> str:
        """Raises ValueError if the text is not such YAML."""
        yaml = YAML()
        yaml.preserve_quotes, yaml.width = True, 2**30
        try:
            present, before = yaml.load(text), yaml.load(text)
            if not isinstance(present, dict):
                raise ValueError("it has no list of models")
            self._merge(present.setdefault("models", []), yaml.load(fresh(models))["models"])
        except (YAMLError, AttributeError, TypeError) as error:
            raise ValueError(error) from None
        if present == before:
            return text
        if "\nmodels:\n  - " in text:
            yaml.indent(sequence=4, offset=2)
        yaml.dump(present, written := io.StringIO())
        return written.getvalue()

    def _is_ours(self, entry: Entry, field: str) -> bool:
        return field in _FIELDS and _checksum(entry, field) in self._ours

    def _merge(self, present: list[Any], wanted: Sequence[Entry]) -> None:
        names = {entry["name"] for entry in wanted}
        for entry in [own for own in present if own.get("name") not in names]:
            if any(self._is_ours(entry, field) for field in _FIELDS):
                self._merge(columns := entry.get("columns", []), [])
                rest = entry.keys() - {"name", "columns"}
                if not columns and all(self._is_ours(entry, field) for field in rest):
                    present.remove(entry)
                else:
                    self.left.append(entry["name"])
        place = len(present)
        for new in reversed(wanted):  # a new entry goes before the one that it precedes in `wanted`
            found = next(
                (at for at, own in enumerate(present) if own.get("name") == new["name"]), None
            )
            if found is None:
                present.insert(place, new)
                continue
            old, place = present[found], found
            for field in (
                f for f in _FIELDS if f in new and (f not in old or self._is_ours(old, f))
            ):
                old[field] = new[field]
            for name, value in new.get("config", {}).items():
                old.setdefault("config", {}).setdefault(name, value)
            if "columns" in new:
                self._merge(old.setdefault("columns", []), new["columns"])
