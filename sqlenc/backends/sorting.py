"""Sorts by a number first, which NumPy does ten times as quickly as rows can be compared."""

import itertools
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sqlenc.backends.text_words import TEXT_TYPES, byte_counts, past_end, words_at

_FEW_TEXTS = 500
_BLOCK = 4096


def sorted_numbers(numbers: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """The order of some numbers from 0 up, and the numbers in that order."""
    bits = len(numbers).bit_length()
    if int(numbers.max()).bit_length() + bits >= 64:
        return (order := np.argsort(numbers)), numbers.take(order)
    packed = numbers.astype(np.int64) << bits | np.arange(len(numbers))  # each carries its row
    packed.sort()
    return packed & (2**bits - 1), packed >> bits


def sort_order(numbers: NDArray[Any], *others: pa.Array | pa.ChunkedArray) -> NDArray[np.intp]:
    """Where the `numbers` tie, the `others` decide."""
    order, ordered = sorted_numbers(numbers)
    same = ordered[1:] == ordered[:-1]
    if not same.any():
        return order
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    rows = order[tied]
    columns = [ordered[tied], *(column.take(rows) for column in others)]
    table = pa.table({str(at): column for at, column in enumerate(columns)})
    order[tied] = rows[pc.sort_indices(table, [(name, "ascending") for name in table.column_names])]
    return order


def count_below(numbers: NDArray[Any], limits: NDArray[Any]) -> NDArray[np.intp]:
    """How many numbers are less than each limit. Both rise, so a block of limits needs only a
    stretch of the numbers, which stays in the cache."""
    ends, found = numbers.searchsorted(limits[::_BLOCK]).tolist(), np.empty(len(limits), np.intp)
    for at, (first, last) in enumerate(itertools.pairwise([*ends, len(numbers)])):
        block = slice(at * _BLOCK, (at + 1) * _BLOCK)
        np.add(numbers[first:last].searchsorted(limits[block]), first, out=found[block])
    return found


def is_rising(texts: pa.Array) -> bool:
    """Whether each is greater than the last, as a categorical's tend to be."""
    return texts.type in TEXT_TYPES and all(
        pc.less(own[:-1], own[1:]).true_count == len(own) - 1 for own in (texts[:100], texts)
    )


def level_order(levels: pa.Array) -> NDArray[np.intp]:
    """Text in the order of its bytes, and NULL last."""
    if pa.types.is_integer(levels.type) and not levels.null_count:
        return np.argsort(levels.to_numpy())
    if len(levels) <= _FEW_TEXTS or levels.type not in TEXT_TYPES:
        return np.asarray(pc.sort_indices(levels), np.intp)
    if is_rising(levels):
        return np.arange(len(levels))
    low, high = ((end or "").encode() for end in pc.min_max(levels).as_py().values())
    shared = next((at for at, byte in enumerate(low) if byte != high[at]), len(low))
    padding = past_end(1).take(byte_counts(levels) - shared, mode="clip")
    starts = (words_at(levels, 1, shared)[:, 0] & ~padding).view(">u8").astype(np.uint64)
    if levels.null_count:
        starts[np.asarray(levels.is_null())] = 2**64 - 1
    return sort_order(starts, levels)
