"""What model.json and the Parquet files hold.

Every entry is spelled out here, so that no name of a class or field is part of the format.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from sqlenc.dialects import get_dialect
from sqlenc.fitted import Block, Census, Fitted, Grouping, Identity, Layout, Resident, Span
from sqlenc.fitting import id_sample
from sqlenc.horizon import Clock
from sqlenc.kinds import Kind
from sqlenc.label import Extent, Label, Sizes, Weights
from sqlenc.levels import INDEX, Levels
from sqlenc.names import Names, Numbered
from sqlenc.source import Kinds, qualified, split_table_name
from sqlenc.spec import Spec
from sqlenc.storage.checks import check_numbers

FORMAT_VERSION = 2
Json = dict[str, Any]


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def own_checksum(manifest: Json) -> str:
    """Of the content, so that line endings changed by version control do no harm."""
    return checksum(
        json.dumps({k: v for k, v in manifest.items() if k != "checksum"}, sort_keys=True).encode()
    )


@dataclass(frozen=True)
class Files:
    """A model's Parquet files, in which the first `keys` columns are called key_0 and so on."""

    contents: dict[str, bytes] = field(default_factory=dict)

    @staticmethod
    def _columns(names: list[str], keys: int) -> list[str]:
        return [*(f"key_{at}" for at in range(keys)), *names[keys:]]

    def add(self, kind: str, table: pa.Table | None, keys: int = 0) -> str | None:
        if table is None:
            return None
        sink = pa.BufferOutputStream()
        table = table.rename_columns(self._columns(table.column_names, keys)).combine_chunks()
        pq.write_table(table, sink, compression="zstd", use_dictionary=False, store_schema=False)
        data = sink.getvalue().to_pybytes()
        self.contents[name := f"{kind}-{checksum(data)[:16]}.parquet"] = data
        return name

    def read(self, name: str, schema: pa.Schema, keys: int = 0) -> pa.Table:
        file = pq.ParquetFile(pa.BufferReader(self.contents[name]))
        return (
            file.read(self._columns(schema.names, keys)).rename_columns(schema.names).cast(schema)
        )


def encode(fitted: Fitted) -> tuple[Json, dict[str, bytes]]:
    layout, files = fitted.layout, Files()
    kinds, label, weights = layout.kinds, layout.label, layout.weights
    manifest = {
        "format": FORMAT_VERSION,
        "fingerprint": fitted.fingerprint,
        "plan": fitted.plan.to_plain(),
        "columns": list(fitted.columns),
        "types": {
            "keys": {name: kind.value for name, kind in kinds.keys.items()},
            "identities": {name: kind.value for name, kind in kinds.identities.items()},
            "times": {name: kind.value for name, kind in kinds.times.items()},
        },
        "target": label and _label_entry(label),
        "weights": {"unit": weights and weights.unit, "powers": layout.stores_row_weights},
        "groups": {name: list(serials) for name, serials in layout.groups.items()},
        "census": _census_entry(fitted.census),
        "clocks": {name: _clock_entry(clock) for name, clock in fitted.clocks.items()},
        "batches": list(fitted.batches),
        "id_sample": {"file": files.add("ids", fitted.id_sample), "whole": fitted.has_whole_sample},
        "untrainable": fitted.untrainable,
        "blocks": [_block_entry(fitted, block, files) for block in layout.blocks],
        "stats": [_stats_entry(fitted, grouping, files) for grouping in fitted.stats],
        "files": {name: checksum(data) for name, data in files.contents.items()},
    }
    return {**manifest, "checksum": own_checksum(manifest)}, files.contents


def decode(manifest: Json, files: Files, plan_type: type[Spec]) -> Fitted:
    layout = read_layout(manifest, plan_type)
    by_grouping = {
        json.dumps([e["keys"], e["horizon"]], sort_keys=True): e for e in manifest["stats"]
    }
    entries = {
        g: by_grouping[json.dumps(list(grouping_entry(g).values()), sort_keys=True)]
        for g in layout.measures
    }
    if not re.fullmatch("[0-9a-f]{12}", manifest["fingerprint"]):  # it goes into SQL
        raise ValueError("its fingerprint is not twelve hex digits")
    blocks = dict(zip(layout.blocks, manifest["blocks"], strict=True))
    sample = manifest["id_sample"]
    return Fitted(
        layout=layout,
        census=_census(manifest["census"], layout.plan),
        clocks={name: _clock(manifest["clocks"][name]) for name in layout.plan.horizons},
        stats={
            g: files.read(e["file"], layout.schema(g), len(g.parts)) for g, e in entries.items()
        },
        ledgers={
            g: files.read(entry["ledger"], layout.schema(g, dated=True), len(g.parts))
            for g, entry in entries.items()
            if entry["ledger"]
        },
        id_sample=files.read(sample["file"], id_sample.SCHEMA) if sample["file"] else None,
        has_whole_sample=bool(sample["whole"]),
        digests=tuple(map(str, manifest["batches"])),
        resident={g: _resident(e["resident"]) for g, e in entries.items() if e["resident"]},
        columns=tuple(map(str, manifest["columns"])),
        levels={
            b: _levels(layout, b, e["levels"], files) for b, e in blocks.items() if "levels" in e
        },
        constants={b: _constants(e["constants"]) for b, e in blocks.items() if "constants" in e},
        names={block: _names(entry["features"]) for block, entry in blocks.items()},
        untrainable=str(manifest["untrainable"]) if manifest["untrainable"] else None,
        saved_as=Identity(
            manifest["fingerprint"], {g: str(entry["definition"]) for g, entry in entries.items()}
        ),
    )


def read_layout(manifest: Json, plan_type: type[Spec]) -> Layout:
    plan = plan_type(**manifest["plan"])

    def kinds(role: str, names: list[str]) -> dict[str, Kind]:
        return {name: Kind(manifest["types"][role][name]) for name in names}

    weights = None
    if plan.weight is not None:
        unit = float(manifest["weights"]["unit"])
        weights = Weights(plan.weight, plan.weight_kind == "frequency", unit)
    return Layout(
        plan,
        Kinds(
            kinds("keys", plan.key_columns),
            kinds("identities", plan.identity_columns),
            kinds("times", plan.time_columns),
        ),
        _label(manifest["target"], plan) if plan.uses_target else None,
        weights,
        groups={name: tuple(map(int, serials)) for name, serials in manifest["groups"].items()},
        stores_row_weights=bool(manifest["weights"]["powers"]),
    )


def _label_entry(label: Label) -> Json:
    return {
        "task": label.task,
        "kind": label.kind.value,
        "classes": list(label.classes),
        "edges": list(label.edges),
        "shift": label.shift,
    }


def _label(entry: Json, plan: Spec) -> Label:
    classes, edges, shift = tuple(entry["classes"]), tuple(entry["edges"]), entry["shift"]
    check_numbers(edges, shift, [value for value in classes if not isinstance(value, str)])
    return Label(str(plan.target), entry["task"], Kind(entry["kind"]), classes, edges, shift)


def _census_entry(census: Census) -> Json:
    extent = census.extent
    return {
        "rows": extent.rows,
        "unlabelled": census.unlabelled,
        "target_sizes": [extent.target.smallest, extent.target.largest],
        "weight_sizes": [extent.weight.smallest, extent.weight.largest],
        "whole_weights": extent.whole_weights,
        "times": {name: [span.first, span.last] for name, span in census.spans.items()},
    }


def _census(entry: Json, plan: Spec) -> Census:
    target, weight = (
        Sizes(*map(_number, entry[name])) for name in ("target_sizes", "weight_sizes")
    )
    extent = Extent(entry["rows"], target, weight, bool(entry["whole_weights"]))
    spans = {name: Span(*map(_number, entry["times"][name])) for name in plan.time_columns}
    return Census(extent, entry["unlabelled"], spans)


def _clock_entry(clock: Clock) -> Json:
    return {
        "as_of": clock.as_of,
        "latest": clock.latest,
        "settled": clock.settled,
        "longest_gap": clock.longest_gap,
    }


def _clock(entry: Json) -> Clock:
    settled = None if entry["settled"] is None else _number(entry["settled"])
    return Clock(
        _number(entry["as_of"]), _number(entry["latest"]), settled, _number(entry["longest_gap"])
    )


def _number(value: Any) -> Any:
    check_numbers(value + 0)
    return value


def grouping_entry(grouping: Grouping) -> Json:
    horizon = grouping.horizon
    return {
        "keys": [part.to_plain(defaults=False) for part in grouping.parts],
        "horizon": horizon
        and {
            "column": horizon.column,
            "delay": horizon.delay,
            "window": horizon.window,
            "half_life": horizon.half_life,
            "refresh": horizon.refresh,
            "known_at": horizon.known_at,
        },
    }


def _stats_entry(fitted: Fitted, grouping: Grouping, files: Files) -> Json:
    keys, place = len(grouping.parts), fitted.resident.get(grouping)
    return {
        **grouping_entry(grouping),
        "definition": fitted.definition(grouping),
        "file": files.add("stats", fitted.stats[grouping], keys),
        "ledger": files.add("ledger", fitted.ledgers.get(grouping), keys),
        "resident": place
        and {
            "dialect": place.dialect,
            "schema": place.schema,
            "table": place.table,
            "levels": place.levels,
            "ledger": place.ledger,
        },
    }


def _resident(entry: Json) -> Resident:
    dialect = get_dialect(entry["dialect"])

    def checked(table: str) -> str:
        """The name goes into SQL, so it must be nothing but a name."""
        schema, name, _ = split_table_name(table, dialect)
        return qualified(schema, name, dialect)

    ledger = checked(entry["ledger"]) if entry["ledger"] else None
    return Resident(
        dialect.name, str(entry["schema"]), checked(entry["table"]), int(entry["levels"]), ledger
    )


def _block_entry(fitted: Fitted, block: Block, files: Files) -> Json:
    names = fitted.names[block]
    entry: Json = {
        "of": f"{block.encoder.tag} of {block.name}",
        "features": {"stem": names.stem, "count": names.count}
        if isinstance(names, Numbered)
        else list(names),
    }
    if block in fitted.constants:
        entry["constants"] = fitted.constants[block]
    if levels := fitted.levels.get(block):
        entry["levels"] = {
            "file": files.add("levels", levels.table, len(block.key.parts)),
            "count": levels.count,
            "pool": levels.pool,
            "null": levels.null,
        }
    return entry


def _levels(layout: Layout, block: Block, entry: Json, files: Files) -> Levels:
    keys = list(layout.schema(block.groupings[0]))[: len(block.key.parts)]
    table = files.read(entry["file"], pa.schema([*keys, (INDEX, pa.int64())]), len(keys))
    return Levels(block.key, layout.kinds, table, entry["count"], entry["pool"], entry["null"])


def _constants(entry: list[Json]) -> list[Json]:
    check_numbers([list(own.values()) for own in entry])
    return entry


def _names(entry: Any) -> Names:
    if isinstance(entry, Mapping):
        return Numbered(str(entry["stem"]), int(entry["count"]))
    return tuple(map(str, entry))
