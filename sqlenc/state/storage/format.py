"""What model.json and the Parquet files hold.

Every entry is spelled out here, so that no name of a class or field is part of the format.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from sqlenc.columns.names import Names, Numbered
from sqlenc.columns.reader import ColumnTypes
from sqlenc.columns.target import TargetColumn, Weights
from sqlenc.columns.types import ColumnType
from sqlenc.deferred import Deferred
from sqlenc.encoders.levels import INDEX, Levels
from sqlenc.learners import plain as learners
from sqlenc.learners.trees import NODES, Trees
from sqlenc.sql.dialects import get_dialect
from sqlenc.sql.relations import name_parts
from sqlenc.state.fitted import ID_SAMPLE_SCHEMA, Fitted, Identity, RowSummary, Span, WarehouseTable
from sqlenc.state.layout import FeatureGroup, Grouping, Layout
from sqlenc.state.spec import Spec
from sqlenc.state.storage.checks import check_numbers
from sqlenc.state.storage.spellings import (
    notation_entry,
    read_notation,
    read_spelling,
    spelling_entry,
)
from sqlenc.stats.bounds import Bounds, Sizes
from sqlenc.stats.horizon import Clock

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
    types, label, weights = layout.types, layout.label, layout.weights
    manifest = {
        "format": FORMAT_VERSION,
        "fingerprint": fitted.fingerprint,
        "plan": fitted.plan.to_plain(),
        "columns": list(fitted.columns),
        "types": {
            "keys": {name: kind.value for name, kind in types.keys.items()},
            "identities": {name: kind.value for name, kind in types.identities.items()},
            "times": {name: kind.value for name, kind in types.times.items()},
        },
        "spellings": {name: spelling_entry(own) for name, own in sorted(types.spellings.items())},
        "notation": notation_entry(types.notation),
        "edges": [list(types.edges[key]) for key in fitted.plan.bins],
        "target": label and _label_entry(label),
        "others": {name: _label_entry(own) for name, own in layout.others.items()},
        "weights": {"unit": weights and weights.unit, "powers": layout.stores_row_weights},
        "groups": {name: list(serials) for name, serials in layout.dealt_groups.items()},
        "census": _row_summary_entry(fitted.row_summary),
        "clocks": {name: _clock_entry(clock) for name, clock in fitted.clocks.items()},
        "batches": list(fitted.batches),
        "id_sample": {
            "file": files.add("ids", fitted.id_sample()),
            "whole": fitted.has_whole_sample,
        },
        "untrainable": fitted.untrainable(),
        "blocks": [_group_entry(fitted, group, files) for group in layout.groups],
        "stats": [_stats_entry(fitted, grouping, files) for grouping in fitted.stats],
        "learner": _learner_entry(fitted, files),
        "files": {name: checksum(data) for name, data in files.contents.items()},
    }
    return {**manifest, "checksum": own_checksum(manifest)}, files.contents


def decode(manifest: Json, files: Files, plan_type: type[Spec]) -> Fitted:
    layout = read_layout(manifest, plan_type)
    by_grouping = {
        json.dumps([e["keys"], e["horizon"], e["of"]], sort_keys=True): e for e in manifest["stats"]
    }
    entries = {
        g: by_grouping[json.dumps(list(grouping_entry(g).values()), sort_keys=True)]
        for g in layout.measures
    }
    learner = manifest["learner"]
    fingerprint = learner["features"] if learner else manifest["fingerprint"]
    if not re.fullmatch("[0-9a-f]{12}", fingerprint):  # it goes into SQL
        raise ValueError("its fingerprint is not twelve hex digits")
    groups = dict(zip(layout.groups, manifest["blocks"], strict=True))
    sample = manifest["id_sample"]
    return Fitted(
        layout=layout,
        row_summary=_row_summary(manifest["census"], layout.plan),
        clocks={name: _clock(manifest["clocks"][name]) for name in layout.plan.horizons},
        stats={
            g: files.read(e["file"], layout.schema(g), len(g.parts)) for g, e in entries.items()
        },
        ledgers={
            g: files.read(entry["ledger"], layout.schema(g, dated=True), len(g.parts))
            for g, entry in entries.items()
            if entry["ledger"]
        },
        id_sample=Deferred.ready(
            files.read(sample["file"], ID_SAMPLE_SCHEMA) if sample["file"] else None
        ),
        has_whole_sample=bool(sample["whole"]),
        digests=tuple(map(str, manifest["batches"])),
        in_warehouse={
            g: _warehouse_table(e["resident"]) for g, e in entries.items() if e["resident"]
        },
        columns=tuple(map(str, manifest["columns"])),
        levels={
            b: _levels(layout, b, e["levels"], files) for b, e in groups.items() if "levels" in e
        },
        constants={b: _constants(e["constants"]) for b, e in groups.items() if "constants" in e},
        names={group: _names(entry["features"]) for group, entry in groups.items()},
        untrainable=Deferred.ready(
            str(manifest["untrainable"]) if manifest["untrainable"] else None
        ),
        saved_as=Identity(fingerprint, {g: str(e["definition"]) for g, e in entries.items()}),
        learner=learner
        and learners.read(learner, learner["file"] and files.read(learner["file"], NODES)),
    )


def read_layout(manifest: Json, plan_type: type[Spec]) -> Layout:
    plan = plan_type(**manifest["plan"])

    def types(role: str, names: list[str]) -> dict[str, ColumnType]:
        return {name: ColumnType(manifest["types"][role][name]) for name in names}

    weights = None
    if plan.weight is not None:
        unit = float(manifest["weights"]["unit"])
        weights = Weights(plan.weight, plan.weight_kind == "frequency", unit)
    return Layout(
        plan,
        ColumnTypes(
            types("keys", plan.key_columns),
            types("identities", plan.identity_columns),
            types("times", plan.time_columns),
            {name: read_spelling(entry) for name, entry in manifest["spellings"].items()},
            read_notation(manifest["notation"]),
            dict(zip(plan.bins, map(_edges, manifest["edges"]), strict=True)),
        ),
        _label(manifest["target"], str(plan.target)) if plan.uses_target else None,
        weights,
        dealt_groups={
            name: tuple(map(int, serials)) for name, serials in manifest["groups"].items()
        },
        stores_row_weights=bool(manifest["weights"]["powers"]),
        others={name: _label(manifest["others"][name], name) for name in plan.others},
    )


def _learner_entry(fitted: Fitted, files: Files) -> Json | None:
    if (learner := fitted.learner) is None:
        return None
    file = files.add("trees", learner.nodes if isinstance(learner, Trees) else None)
    return learners.entry(learner) | {"file": file, "features": fitted.features_only.fingerprint}


def _edges(entry: list[float]) -> tuple[float, ...]:
    check_numbers(entry)
    if entry != sorted(set(entry)):
        raise ValueError("its edges do not rise")
    return tuple(map(float, entry))


def _label_entry(label: TargetColumn) -> Json:
    return {
        "task": label.task,
        "kind": label.kind.value,
        "classes": list(label.classes),
        "edges": list(label.edges),
        "shift": label.shift,
    }


def _label(entry: Json, column: str) -> TargetColumn:
    classes, edges, shift = tuple(entry["classes"]), tuple(entry["edges"]), entry["shift"]
    check_numbers(edges, shift, [value for value in classes if not isinstance(value, str)])
    return TargetColumn(column, entry["task"], ColumnType(entry["kind"]), classes, edges, shift)


def _row_summary_entry(row_summary: RowSummary) -> Json:
    bounds = row_summary.bounds
    return {
        "rows": bounds.rows,
        "unlabelled": row_summary.unlabelled,
        "empty_rows": row_summary.empty_rows,
        "target_sizes": [bounds.target.smallest, bounds.target.largest],
        "other_sizes": {name: [own.smallest, own.largest] for name, own in bounds.others.items()},
        "weight_sizes": [bounds.weight.smallest, bounds.weight.largest],
        "whole_weights": bounds.whole_weights,
        "times": {name: [span.first, span.last] for name, span in row_summary.spans.items()},
    }


def _row_summary(entry: Json, plan: Spec) -> RowSummary:
    target, weight = (
        Sizes(*map(_number, entry[name])) for name in ("target_sizes", "weight_sizes")
    )
    others = frozendict({n: Sizes(*map(_number, entry["other_sizes"][n])) for n in plan.others})
    bounds = Bounds(entry["rows"], target, weight, bool(entry["whole_weights"]), others)
    spans = {name: Span(*map(_number, entry["times"][name])) for name in plan.time_columns}
    return RowSummary(bounds, entry["unlabelled"], spans, empty_rows=int(entry["empty_rows"]))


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
        "of": grouping.of,
    }


def _stats_entry(fitted: Fitted, grouping: Grouping, files: Files) -> Json:
    keys, place = len(grouping.parts), fitted.in_warehouse.get(grouping)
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


def _warehouse_table(entry: Json) -> WarehouseTable:
    dialect = get_dialect(entry["dialect"])

    def checked(table: str) -> str:
        """The name goes into SQL, so it must be nothing but a name."""
        return ".".join(part.sql(dialect.sqlglot_name) for part in name_parts(table, dialect))

    ledger = checked(entry["ledger"]) if entry["ledger"] else None
    return WarehouseTable(
        dialect.name, str(entry["schema"]), checked(entry["table"]), int(entry["levels"]), ledger
    )


def _group_entry(fitted: Fitted, group: FeatureGroup, files: Files) -> Json:
    names = fitted.names[group]
    entry: Json = {
        "of": f"{group.encoder.tag} of {group.name}",
        "features": {"stem": names.stem, "count": names.count}
        if isinstance(names, Numbered)
        else list(names),
    }
    if group in fitted.constants:
        entry["constants"] = fitted.constants[group]
    if levels := fitted.levels.get(group):
        entry["levels"] = {
            "file": files.add("levels", levels.table, len(group.key.parts)),
            "count": levels.count,
            "pool": levels.pool,
            "null": levels.null,
        }
    return entry


def _levels(layout: Layout, group: FeatureGroup, entry: Json, files: Files) -> Levels:
    keys = list(layout.schema(group.groupings[0]))[: len(group.key.parts)]
    table = files.read(entry["file"], pa.schema([*keys, (INDEX, pa.int64())]), len(keys))
    return Levels(group.key, layout.types, table, entry["count"], entry["pool"], entry["null"])


def _constants(entry: list[Json]) -> list[Json]:
    check_numbers([list(own.values()) for own in entry])
    return entry


def _names(entry: Any) -> Names:
    if isinstance(entry, Mapping):
        return Numbered(str(entry["stem"]), int(entry["count"]))
    return tuple(map(str, entry))
