"""Sorts by a number first, which NumPy does ten times as quickly as rows can be compared."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sqlenc.backends.text_words import TEXT_TYPES, past_end, words_at
from sqlenc.backends.threads import side_by_side

_FEW_TEXTS, _MANY_NUMBERS = 500, 400_000


def _sort(numbers: NDArray[Any]) -> None:
    """Parting the lower half from the upper is quick, and then each can have a core."""
    if len(numbers) < _MANY_NUMBERS or pa.cpu_count() < 2:
        numbers.sort()
        return
    numbers.partition(middle := len(numbers) // 2)
    side_by_side([numbers[:middle].sort, numbers[middle:].sort])


def can_carry_rows(largest: int, count: int) -> bool:
    """Whether 64 bits have room for each of some numbers, and for its row."""
    return largest.bit_length() + count.bit_length() < 64


def sorted_numbers(numbers: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """The order of some numbers from 0 up, and the numbers in that order."""
    bits = len(numbers).bit_length()
    if not can_carry_rows(int(numbers.max()), len(numbers)):
        return (order := np.argsort(numbers)), numbers.take(order)
    packed, rows = (
        np.left_shift(numbers, bits, dtype=np.int64, casting="unsafe"),
        np.arange(len(numbers)),
    )
    packed |= rows  # each carries its row
    _sort(packed)
    return np.bitwise_and(packed, 2**bits - 1, out=rows), np.right_shift(packed, bits, out=packed)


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


def _rise(numbers: NDArray[Any]) -> bool:
    return bool((numbers[1:] >= numbers[:-1]).all())


def rising_order(numbers: NDArray[Any]) -> NDArray[np.intp] | None:
    """None if they rise as they are, as the times of events tend to."""
    kind: Any = "stable" if numbers.itemsize <= 2 else None  # which is then a radix sort
    return None if _rise(numbers) else np.argsort(numbers, kind=kind)


def sorted_codes(
    codes: NDArray[np.intp], within: NDArray[np.intp] | None
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """As `sorted_numbers`, with the rows of each code in the order `within`."""
    if not codes.any():
        return np.arange(len(codes)) if within is None else within, np.zeros_like(codes)
    order, ordered = sorted_numbers(codes if within is None else codes.take(within))
    return order if within is None else within.take(order), ordered


def count_below(numbers: NDArray[Any], limits: NDArray[Any]) -> NDArray[np.intp]:
    """How many numbers are less than each limit. Both rise.

    A stable sort merges two runs in one pass, which is quicker than a search for each limit.
    """
    first, last = numbers.searchsorted(limits[[0, -1]])
    is_whole = numbers.dtype == limits.dtype == np.int64
    if not (is_whole and -(2**62) < limits[0] <= limits[-1] < 2**62):
        return np.asarray(numbers[first:last].searchsorted(limits) + first)
    both = np.empty(len(limits) + last - first, np.int64)
    np.left_shift(limits, 1, out=both[: len(limits)])
    marked = np.left_shift(numbers[first:last], 1, out=both[len(limits) :])
    marked += 1  # which also puts each number after a limit that it equals
    both.sort(kind="stable")
    found = np.flatnonzero((both.astype(np.uint8) & 1) == 0)
    found -= np.arange(-first, len(limits) - first)
    return found


def is_rising(texts: pa.Array) -> bool:
    """Whether each is greater than the last, as a categorical's tend to be."""
    return texts.type in TEXT_TYPES and all(
        pc.less(own[:-1], own[1:]).true_count == len(own) - 1 for own in (texts[:100], texts)
    )


def _narrowed(numbers: NDArray[Any]) -> NDArray[np.uint64]:
    """In the same order with as few bits as may be, so that there is room for their rows."""
    above = numbers.astype(np.uint64) - numbers.min(keepdims=True).astype(np.uint64)
    used = int(np.bitwise_or.reduce(above)) or 1
    return above >> (used & -used).bit_length() - 1


def level_order(levels: pa.Array) -> NDArray[np.intp]:
    """Text in the order of its bytes, and NULL last."""
    if pa.types.is_integer(levels.type) and not levels.null_count:
        if _rise(numbers := levels.to_numpy()):
            return np.arange(len(levels))
        return sorted_numbers(_narrowed(numbers))[0]
    if len(levels) <= _FEW_TEXTS or levels.type not in TEXT_TYPES:
        return np.asarray(pc.sort_indices(levels), np.intp)
    if is_rising(levels):
        return np.arange(len(levels))
    low, high = ((end or "").encode() for end in pc.min_max(levels).as_py().values())
    shared = next((at for at, byte in enumerate(low) if byte != high[at]), len(low))
    words, sizes = words_at(levels, 1, shared)
    padding = past_end(1).take(sizes - shared, mode="clip")
    starts = (words[:, 0] & ~padding).view(">u8").astype(np.uint64)
    if levels.null_count:
        starts[np.asarray(levels.is_null())] = 2**64 - 1
    return sort_order(_narrowed(starts), levels)
