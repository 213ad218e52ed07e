"""Turns a model of format 1 into one of format 2, with the same features and table names."""

import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sqlenc.columns.canonical.spelling import Notation, Spelling
from sqlenc.columns.keys import Bucket, Cross, Key, Words
from sqlenc.state.layout import ALL_ROWS, Grouping, Layout
from sqlenc.state.spec import Spec
from sqlenc.state.spellings import held_spellings, settled, without_markers
from sqlenc.state.storage.format import Files, Json, grouping_entry, read_layout
from sqlenc.state.storage.spellings import notation_entry, spelling_entry
from sqlenc.stats.arithmetic import summed_by
from sqlenc.stats.horizon import MOMENT, tick
from sqlenc.stats.measures import LABELLED_ROWS, ROWS, Measure


def migrate(old: Json, files: Files) -> Json:
    """The new manifest. Its new tables are added to `files`."""
    bounds, spans = old["census"]["extent"], old["census"]["spans"]
    weights = old["weights"] or {"whole": True}
    new: Json = old | {
        "plan": _plan(old["plan"], weights["whole"], bounds["rows"]),
        "weights": {"unit": 1 if weights["whole"] else weights["mean"], "powers": False},
        "groups": {},  # every group's fold came from its hash
        "census": {
            "rows": bounds["rows"],
            "unlabelled": old["census"]["unlabelled"],
            "empty_rows": 0,
            "target_sizes": [bounds["target"]["smallest"], bounds["target"]["largest"]],
            "weight_sizes": [bounds["weight"]["smallest"], bounds["weight"]["largest"]],
            "whole_weights": bounds["whole_weights"],
            "times": {name: [span["first"], span["last"]] for name, span in spans.items()},
        },
        "id_sample": {"file": None, "whole": False},
        "untrainable": None,
        "learner": None,
        "edges": [],
        "spellings": {},
        "notation": notation_entry(Notation()),
    }
    layout = read_layout(new, Spec)
    new["clocks"] = {
        name: _clock(layout, name, spans[name]["last"]) for name in layout.plan.horizons
    }
    entries = {grouping: _stats(old, layout, grouping, files) for grouping in layout.measures}
    # Encoders that differ only in their delay shared a table, and one of them keeps its name.
    named = set()
    for grouping in sorted(entries, key=lambda grouping: grouping.horizon is None):
        if entries[grouping]["definition"] in named:
            entries[grouping]["definition"] = layout.definition(grouping)
        named.add(entries[grouping]["definition"])
    new["stats"] = list(entries.values())
    new["spellings"] = _spellings(layout, entries, files)
    return new


def _spellings(layout: Layout, entries: dict[Grouping, Json], files: Files) -> Json:
    """Numbers, booleans and dates find their levels. NULL and text keep the features they had."""
    tables = (
        (grouping, files.read(entry["file"], layout.schema(grouping), len(grouping.parts)))
        for grouping, entry in entries.items()
        if not entry["resident"]
    )
    found = {name: settled(layout, name, Spelling()) for name in layout.plan.hashed_columns}
    found |= held_spellings(layout, tables)
    return {name: spelling_entry(without_markers(own)) for name, own in found.items()}


def _plan(plan: Json, has_whole_weights: bool, rows: int) -> Json:
    """Whole weights were repeated rows, and a `min_count` below 1 was a number of rows."""

    def encoder(options: Json) -> Json:
        least = options.get("min_count")
        if not least or least >= 1:
            return options
        return options | {"min_count": 1 if has_whole_weights else least / rows}

    kind = "frequency" if plan["weight"] is not None and has_whole_weights else "sampling"
    return plan | {"encoders": list(map(encoder, plan["encoders"])), "weight_kind": kind}


def _clock(layout: Layout, column: str, latest: float) -> Json:
    """Serving counted every row, as it does once the delay has gone by after the latest."""
    end = latest + max(horizon.delay for horizon in layout.plan.horizons[column])
    as_of = end + tick(end, layout.types.times[column])
    return {"as_of": as_of, "latest": latest, "settled": latest, "longest_gap": 0}


def _old_key(key: Key) -> Any:
    return {"key": key.key.seed, "separator": key.separator} if isinstance(key, Words) else key.seed


def _old_entry(old: Json, grouping: Grouping) -> Json:
    horizon, keys = grouping.horizon, list(map(_old_key, grouping.parts))
    ageing = None
    if horizon and horizon.ages:
        ageing = {
            "column": horizon.column,
            "window": horizon.window,
            "half_life": horizon.half_life,
        }
    (entry,) = (e for e in old["stats"] if (e["keys"], e["horizon"]) == (keys, ageing))
    return dict(entry)


def _stats(old: Json, layout: Layout, grouping: Grouping, files: Files) -> Json:
    entry = _old_entry(old, grouping)
    table = pq.read_table(pa.BufferReader(files.contents[entry["file"]]))
    new = {
        **grouping_entry(grouping),
        "definition": _definition(old, layout, grouping),
        "file": entry["file"],
        "ledger": None,
        "resident": entry["resident"] and entry["resident"] | {"ledger": None},
    }
    if grouping == ALL_ROWS:
        rows = old["census"]["extent"]["rows"]
        for measure, count in ((ROWS, rows), (LABELLED_ROWS, rows - old["census"]["unlabelled"])):
            table = table.append_column(measure.name, [[float(count)]])
        new["file"] = files.add("stats", table)
    elif horizon := entry["horizon"]:
        latest = old["census"]["spans"][horizon["column"]]["last"]
        new |= {
            "ledger": entry["file"],
            "file": files.add("stats", _served(table, latest, horizon)),
        }
    return new


def _served(ledger: pa.Table, latest: float, horizon: Json) -> pa.Table:
    """Format 1 worked these out on loading: every row, faded to the latest time."""
    age = (latest - ledger[MOMENT].to_numpy()) / (horizon["half_life"] or math.inf)
    share, keys = (
        np.where(age < 200, 0.5**age, 0),
        ledger.column_names[: ledger.column_names.index(MOMENT)],
    )
    sums = {name: ledger[name].to_numpy() * share for name in ledger.column_names[len(keys) + 1 :]}
    return summed_by(pa.table({**{key: ledger[key] for key in keys}, **sums}), keys)


def _record(name: str, **fields: str) -> str:
    return f"{name}({', '.join(f'{field}={value}' for field, value in fields.items())})"


def _tuple(items: list[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def _kind(kind: str) -> str:
    return f"<Kind.{kind.upper()}: {kind!r}>"


def _key(key: Key) -> str:
    if isinstance(key, Cross):
        return f"Cross({', '.join(map(_key, key.keys))})"
    if isinstance(key, Bucket):
        salt = "" if key.salt is None else f", salt={key.salt!r}"
        return f"Bucket({_key(key.key)}, {key.buckets}{salt})"
    return repr(key.name)


def _measure(measure: Measure) -> str:
    return _record("Measure", kind=repr(measure.kind), argument=repr(measure.argument), limb="None")


def _definition(old: Json, layout: Layout, grouping: Grouping) -> str:
    """The text from which format 1 named a table of stats in dbt."""

    def optional(name: str, entry: Json | None, **spelled: str) -> str:
        if entry is None:
            return "None"
        texts = {f: repr(tuple(v) if isinstance(v, list) else v) for f, v in entry.items()}
        return _record(name, **texts | spelled)

    def types(own: Json) -> str:
        return "{" + ", ".join(f"{name!r}: {_kind(kind)}" for name, kind in own.items()) + "}"

    horizon = optional("Horizon", _old_entry(old, grouping)["horizon"])
    target = old["target"]
    records = [
        _record("Grouping", parts=_tuple(list(map(_key, grouping.parts))), horizon=horizon),
        _tuple(list(map(_measure, layout.served_measures(grouping)))),
        _record("Kinds", **{role: types(own) for role, own in old["types"].items()}),
        optional("Label", target, kind=_kind(target["kind"]) if target else ""),
        optional("Weights", old["weights"]),
    ]
    return ", ".join(records)
