"""Keys with the same formula share a query, since planning one takes longer than a few rows."""

import json
from collections.abc import Hashable, Iterable, Iterator, Sequence

import pyarrow as pa

from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import StatisticGroup

_FULL = 300_000  # rows


def formula_of(fitted: Fitted, group: StatisticGroup) -> Hashable:
    """Equal for groups whose formulas differ in nothing but the features' names."""
    return id(group.encoder), group.window, json.dumps(fitted.constants[group], sort_keys=True)


def batches[T](items: Iterable[tuple[T, Hashable, int]]) -> Iterator[list[T]]:
    """Of items that come with their kind and their number of rows. The largest come first."""
    open_batches: dict[Hashable, tuple[list[T], int]] = {}
    for item, kind, rows in sorted(items, key=lambda own: -own[2]):
        batch, size = open_batches.pop(kind, ([], 0))
        batch.append(item)
        if size + rows < _FULL:
            open_batches[kind] = batch, size + rows
        else:
            yield batch
    yield from (batch for batch, _ in open_batches.values())


def split(table: pa.Table, sizes: Sequence[int]) -> Iterator[pa.Table]:
    start = 0
    for size in sizes:
        yield table.slice(start, size)
        start += size
