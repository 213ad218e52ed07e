"""A fitted SQLEncoder among other steps. Its serving features become tables."""

import datetime as dt
from collections.abc import Mapping, Sequence
from typing import Any

from sqlenc.adapters.flow import Block, Flow, Raw, refusal
from sqlenc.columns.keys import Bins, Bucket, Column, Cross, Key
from sqlenc.columns.types import ColumnType
from sqlenc.encoders.fixed import Fixed
from sqlenc.encoders.levels import level_values
from sqlenc.model import Model
from sqlenc.state.layout import CodeGroup, FeatureGroup, HashedGroup, NumericGroup, StatisticGroup

_EXAMPLES: dict[ColumnType, tuple[str | None, Any]] = {
    ColumnType.INTEGER: ("integer", 0),
    ColumnType.BIGINT: ("integer", 2**62),
    ColumnType.NUMBER: ("number", 0.5),
    ColumnType.BOOLEAN: ("boolean", True),
    ColumnType.DATE: ("date", dt.date(2000, 1, 1)),
    ColumnType.LIST: (None, [""]),
    ColumnType.QUANTITY: (None, 0.0),
    ColumnType.TIMESTAMP: (None, dt.datetime(2000, 1, 1)),
}


def _settled(model: Model, key: Key, names: Mapping[str, str]) -> Key:
    """Over the input's own columns, and with nothing left to fit."""
    if isinstance(key, Cross):
        return Cross([_settled(model, inner, names) for inner in key.keys])
    if isinstance(key, Bucket):
        return key.replace(key=_settled(model, key.key, names))
    if isinstance(key, Bins):
        edges = key.cuts(model._fitted.layout.types)
        return Bins(names[key.column], edges=edges, special=key.special)
    return key.replace(column=names[key.columns[0]])


def _columns(estimator: Any, group: FeatureGroup, sources: Mapping[str, Flow]) -> list[Flow]:
    model, encoder = estimator.model_, group.encoder
    fitted, read = model._fitted, {name: sources[name] for name in group.columns}
    if isinstance(group, NumericGroup) and isinstance(group.key, Column):
        (steps,), (own,) = fitted.constants[group], read.values()
        if steps.keys().isdisjoint(["low"]) and not (group.encoder.log or group.encoder.indicator):
            own = own.filled(steps["fill"]) if "fill" in steps else own
            return [own.scaled(steps.get("center", 0), steps.get("spread", 1))]
    names = {
        n: own.column for n, own in read.items() if isinstance(own, Raw) and own == Raw(own.column)
    }
    is_table = isinstance(group, CodeGroup) or (
        isinstance(group, StatisticGroup) and group.has_one_table
    )
    is_hashed = isinstance(group, HashedGroup) and not group.encoder.shared
    if len(names) < len(read) or not (is_hashed or (is_table and not encoder.takes_words)):
        raise refusal(
            estimator,
            f"its {group} cannot be joined with other steps. Use its model_ by itself.",
        )
    types, features = fitted.layout.types.keys, list(fitted.names[group])
    inputs = {names[name]: _EXAMPLES.get(types[name], ("text", "")) for name in names}
    if is_hashed:
        given = encoder.columns[[k.columns for k in encoder.columns].index(group.key.columns)]
        return Block(
            encoder.replace(columns=_settled(model, given, names)), len(features), inputs
        ).columns
    lookup, width = model._runtime.features(group), len(group.groupings[0].parts)
    rows = zip(*(column.to_pylist() for column in lookup.table.columns[width:]), strict=True)

    def whole(row: Sequence[Any]) -> Sequence[Any] | None:
        if 0 < row.count(None) < len(row):
            raise refusal(estimator, f"its {group} has features that are only partly NULL.")
        return None if None in row else row

    table = Fixed(
        _settled(model, group.key, names),
        table=list(zip(level_values(lookup.table, width), map(whole, rows), strict=True)),
        names=[name.removeprefix(f"{group.name}_") for name in features],
        default=whole(list(lookup.unseen.values())),
        unseen="error" if encoder.unseen == "error" else "value",
        missing=encoder.options()["missing"],
        serving_only=bool(fitted.plan.scheme_for(encoder)),
    )
    return Block(table, len(features), inputs).columns


def from_sql_encoder(estimator: Any, columns: Sequence[Flow]) -> list[Flow]:
    sources, names = (
        dict(zip(estimator._input_names(), columns, strict=True)),
        estimator.model_._fitted.names,
    )
    kept = [sources[name] for name in estimator.kept_]
    return [*kept, *(*_columns(estimator, group, sources) for group in names if names[group])]
