"""Made-up rows that exercise a model: fitted levels, near misses of them, and NULL."""

import datetime as dt
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlenc.columns.keys import Column, Part, Words
from sqlenc.columns.reader import ColumnTypes
from sqlenc.columns.times import instant, span
from sqlenc.columns.types import LIST_SEPARATOR, ColumnType
from sqlenc.state.fitted import Fitted
from sqlenc.stats.measures import WEIGHT

MOST_LEVELS = 100
_MOST_CELLS = 6000
_STRANGERS: dict[ColumnType, list[Any]] = {
    ColumnType.BOOLEAN: ["true", "false"],
    ColumnType.TRUTH: ["true", "false"],
    ColumnType.DATE: ["1999-12-31"],
    ColumnType.NUMERAL: ["-987654321", "0"],
    ColumnType.INTEGER: [-987654321, 0],
    ColumnType.BIGINT: [-(2**62), 0],
    ColumnType.NUMBER: [-0.987654321, 0.0],
    ColumnType.QUANTITY: [-987654.321, -0.25, 0.0, 3.0, 1234567.5],
    ColumnType.TIMESTAMP: ["1969-12-31 23:59:59", "2024-02-29 00:00:00", "2030-10-06 13:30:00"],
}
_ODD = r"(?i)[^\w -]|^[0 ]| $|^(null|)$"
_AWKWARD_TEXTS = ["", " ", "é", "😀", "it's", "back\\", "null"]


def _spread(table: pa.Table, count: int) -> pa.Table:
    """The commonest levels, those likeliest to be mangled, and others from all over."""
    if len(table) <= count:
        return table
    common = np.argsort(-table[WEIGHT.name].to_numpy(), kind="stable")
    odd = np.zeros(len(table), bool)
    for column in table.columns:
        if pa.types.is_string(column.type):
            odd |= pc.match_substring_regex(column, _ODD).fill_null(True).to_numpy()
    chosen = np.union1d(common[: count // 4], common[odd[common]][: count // 2])
    return table.take(
        np.union1d(chosen, np.linspace(0, len(table) - 1, count - len(chosen)).astype(int))
    )


def _fitted_rows(fitted: Fitted, count: int) -> Iterator[list[dict[str, Any]]]:
    """For each table of stats, some of its levels as column values."""
    for grouping, table in fitted.stats.items():
        aliases = fitted.layout.aliases(grouping.parts)
        rows = _spread(table, count).to_pylist() if grouping.parts else []
        types, named = fitted.layout.types, list(zip(grouping.parts, aliases, strict=True))
        if (
            grouping.parts
            and isinstance(words := grouping.parts[0], Words)
            and isinstance(words.key, Column)
        ):
            texts = [row[aliases[0]] for row in rows]
            yield [
                {words.key.column: words.separator.join(texts[at : at + 2])}
                for at in range(len(texts))
            ]
        else:
            each = {
                p.columns[0]: [p.example(row[a], types) for row in rows]
                for p, a in named
                if _suits(p, types)
            }
            each = {name: own for name, own in each.items() if own.count(None) < len(own)}
            yield [dict(zip(each, row, strict=True)) for row in zip(*each.values(), strict=True)]


def _suits(part: Part, types: ColumnTypes) -> bool:
    """Whether its examples are of the type that its column has."""
    return all(kind in (None, types.keys[name]) for name, kind in part.inputs)


def _misses(kind: ColumnType, known: Sequence[Any]) -> list[Any]:
    if kind in _STRANGERS:
        return [None, *_STRANGERS[kind]]
    texts = [value for value in known if value][:2]
    words = [f"a{LIST_SEPARATOR}b{LIST_SEPARATOR}a"] if kind is ColumnType.LIST else []
    return [
        None,
        *(text.swapcase() for text in texts),
        *(text + " " for text in texts),
        *_AWKWARD_TEXTS,
        *words,
    ]


def _keys(fitted: Fitted, most: int) -> dict[str, list[Any]]:
    """Tables over different columns share rows, so that there are few."""
    types = fitted.layout.types.keys
    columns: dict[str, list[Any]] = {name: [] for name in types}
    for rows in filter(None, _fitted_rows(fitted, most)):
        start = max(len(columns[name]) for name in rows[0])
        for name in rows[0]:
            columns[name] += [None] * (start - len(columns[name])) + [row[name] for row in rows]
    pools = {name: known + _misses(types[name], known) for name, known in columns.items()}
    for name, kind in (*encoder.inputs for encoder in fitted.plan.encoders):
        if kind and types[name] in (
            ColumnType.TEXT,
            ColumnType.LIST,
        ):  # a stranger is no number
            pools[name] = [*columns[name], None]
    for name, spelling in fitted.layout.types.spellings.items():
        if len(spelling.null_levels) > 1 and name in pools:  # NULL is an error there
            pools[name] = [spelling.null_levels[0] if v is None else v for v in pools[name]]
    count = max(map(len, pools.values()))
    return {
        name: list(itertools.islice(itertools.cycle(pool), count)) for name, pool in pools.items()
    }


def _times(fitted: Fitted, name: str, rng: np.random.Generator, count: int) -> list[Any]:
    """Ties, and gaps on the scale of the plan's delays and windows, around any cutoff."""
    schemes = [scheme for scheme in fitted.plan.schemes if name in scheme.times]
    options = [scheme.options() for scheme in schemes]
    lengths = [0, *(span(length) for scheme in schemes for _, length in scheme.lengths)]
    middle = next(
        (instant(own["cutoff"]) for own in options if "cutoff" in own),
        fitted.row_summary.spans[name].last,
    )
    kind = fitted.layout.types.times[name]
    step = max(lengths) / 4 or (86_400e6 if kind is ColumnType.TIMESTAMP else 1)
    if kind is ColumnType.NUMBER:
        return [middle + step * int(at) for at in rng.integers(-8, 9, count)]
    moments = [int(middle) + max(int(step), 1) * int(at) for at in rng.integers(-8, 9, count)]
    if kind is ColumnType.BIGINT:
        return moments
    return [
        (dt.datetime(1970, 1, 1) + dt.timedelta(microseconds=m)).isoformat(" ") for m in moments
    ]


def _identity(kind: ColumnType, number: int) -> Any:
    if kind is ColumnType.DATE:
        return str(dt.date(2000, 1, 1) + dt.timedelta(number))
    if kind in (ColumnType.BOOLEAN, ColumnType.TRUTH):
        return "true" if number % 2 else "false"
    return f"é{number}" if kind.is_text else number * 7 - 50


def _training_columns(fitted: Fitted, count: int) -> dict[str, list[Any]]:
    layout, rng = fitted.layout, np.random.default_rng(0)
    columns = {name: _times(fitted, name, rng, count) for name in layout.types.times}
    for horizon in (h for own in layout.plan.horizons.values() for h in own if h.known_at):
        columns.setdefault(
            str(horizon.known_at), [None, *_times(fitted, horizon.column, rng, count - 1)]
        )
    for name, kind in layout.types.identities.items():
        columns[name] = [
            _identity(kind, at if name == layout.plan.row_id else at % 7) for at in range(count)
        ]
    if layout.weights:
        columns[layout.weights.column] = (
            rng.integers(1, 5, count) / (1 if fitted.row_summary.bounds.whole_weights else 4)
        ).tolist()
    for label in filter(None, (layout.label, *layout.others.values())):
        numbers = [edge + side for edge in label.edges for side in (-0.5, 0)]
        values: list[Any] = numbers or list(label.classes)
        if label.kind is ColumnType.NUMBER:
            values = values or [label.shift + at / 4 for at in range(-9, 10)]
        values = [None, *(values or (_identity(label.kind, at) for at in range(5)))]
        if label.column not in layout.plan.inputs:
            picks = rng.integers(0, len(values), count)
            columns.setdefault(label.column, [values[at] for at in picks])
    return columns


def sample_rows(
    fitted: Fitted, *, training: bool, levels: int = MOST_LEVELS
) -> dict[str, list[Any]]:
    """Values by column. Dates, times, booleans and lists are in their text form."""
    crosses = 1 + max(
        sum(name in part.columns for g in fitted.stats for part in g.parts)
        for name in fitted.layout.types.keys
    )
    most = _MOST_CELLS // ((fitted.width + len(fitted.layout.types.keys)) * crosses)
    keys = _keys(fitted, min(max(most, 2), levels))
    if not training:
        return keys
    # Each row twice, so that a level has other rows to count.
    keys = {name: values[-min(60, 2 * levels) :] * 2 for name, values in keys.items()}
    return keys | _training_columns(fitted, len(next(iter(keys.values()))))
