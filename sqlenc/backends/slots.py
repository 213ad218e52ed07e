"""Finds equal values in bulk, where there are too many for a hash table to stay in the cache.

Arrow then waits for memory three times a row. Here each value has one slot, by its hash, and each
step runs over a block of rows, so that the waits overlap. Arrow is left with the values that lose
their slot, and with the odd ones: NULL, the empty text, texts that are unusually long, and -1.
"""

import functools
import operator
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sqlenc.backends.chunks import VIEW, whole
from sqlenc.backends.text_words import TEXT_TYPES, Words, byte_counts, past_end, words_at

Places = NDArray[np.intp]
type Column = pa.Array | pa.ChunkedArray

_BLOCK = 65_536
_MOST_BITS, _MOST_WORDS = 24, 24
_FACTORS = np.random.default_rng(0).integers(0, 2**64, _MOST_WORDS, np.uint64) | np.uint64(1)
_ODD = np.uint64(2**64 - 1)
"""The first word of an odd value. UTF-8 has no such bytes, so they also fill up each text."""


def width_for(column: Column) -> int:
    """The words that nearly all values fit in, or 0 if the column cannot have slots."""
    if column.type not in (*TEXT_TYPES, VIEW):
        return int(column.type == pa.int64())
    sizes = np.sort(byte_counts(whole(column[:_BLOCK])))
    width = -(-int(sizes[len(sizes) * 98 // 100]) // 8)
    return width if width <= _MOST_WORDS else 0


def _words(values: pa.Array, width: int) -> Words:
    if values.type == pa.int64():
        numbers = values.fill_null(-1) if values.null_count else values
        return np.asarray(numbers).view(np.uint64)[:, None]
    words, sizes = words_at(values, width), byte_counts(values)
    words |= past_end(width).take(sizes, axis=0, mode="clip")
    words[np.flatnonzero(sizes > 8 * width), 0] = _ODD
    return words


def _blocks(column: Column, width: int) -> Iterator[tuple[slice, Words]]:
    for start in range(0, len(column), _BLOCK):
        block = slice(start, start + _BLOCK)
        yield block, _words(whole(column[block]), width)


class _Table:
    """The values that own a slot, numbered from 1."""

    def __init__(self, bits: int, width: int, most: int) -> None:
        self._bits = min(bits, _MOST_BITS)
        self._numbers = np.zeros(2**self._bits, np.int32)
        self._words = np.empty((min(most, 2**self._bits) + 1, width), np.uint64)
        self._words[0], self._count = _ODD, 0

    def slots(self, words: Words) -> Places:
        if (width := words.shape[1]) > 3:
            mixed = words @ _FACTORS[:width]
        else:  # which is quicker for a few
            each = (words[:, at] * _FACTORS[at] for at in range(width))
            mixed = functools.reduce(operator.iadd, each)
        mixed ^= mixed >> 32
        mixed *= _FACTORS[-1]
        mixed >>= 64 - self._bits
        return np.asarray(mixed).view(np.intp)

    def claim(self, words: Words, slots: Places) -> Places:
        """Give each free slot to one of the rows that want it, and return those rows."""
        rows = np.flatnonzero((self._numbers.take(slots) == 0) & (words[:, 0] != _ODD))
        self._numbers[wanted := slots.take(rows)] = rows
        owners = rows.take(np.flatnonzero(self._numbers.take(wanted) == rows))
        first, self._count = self._count + 1, self._count + len(owners)
        self._numbers[slots.take(owners)] = np.arange(first, self._count + 1)
        self._words[first : self._count + 1] = words.take(owners, axis=0)
        return owners

    def find(self, words: Words, slots: Places) -> tuple[Places, Places]:
        """The number in each row's slot, and the rows whose value does not have that one."""
        numbers = self._numbers.take(slots, mode="clip").astype(np.intp)
        differs = self._words.take(numbers, axis=0, mode="clip") != words
        is_wrong = words[:, 0] == _ODD
        for column in differs.T:
            is_wrong |= column
        return numbers, np.flatnonzero(is_wrong)


def encode(column: Column, width: int) -> tuple[Places, Places, Places]:
    """Codes, a row that has each, and the rows whose codes are wrong, whose values have none."""
    table = _Table(len(column).bit_length(), width, len(column))
    codes, owners, wrong = np.empty(len(column), np.intp), [], []
    for block, words in _blocks(column, width):
        numbers, rows = table.find(words, slots := table.slots(words))
        words, slots = words.take(rows, axis=0), slots.take(rows)  # of the new values, mostly
        owners.append(rows.take(table.claim(words, slots)) + block.start)
        numbers[rows], left = table.find(words, slots)
        np.subtract(numbers, 1, out=codes[block])
        wrong.append(rows.take(left) + block.start)
    return codes, np.concatenate(owners), np.concatenate(wrong)


def find(column: Column, among: pa.Array, width: int) -> tuple[Places, Places, Places]:
    """Each row's place `among` some values, the rows for which that is wrong, and the only places
    that those may have."""
    table = _Table(len(among).bit_length() + 3, width, len(among))
    each = [
        table.claim(words, table.slots(words)) + block.start
        for block, words in _blocks(among, width)
    ]
    owners, places, wrong = np.concatenate([[0], *each]), np.empty(len(column), np.intp), []
    for block, words in _blocks(column, width):
        numbers, rows = table.find(words, table.slots(words))
        owners.take(numbers, out=places[block], mode="clip")  # which needs no buffer
        wrong.append(rows + block.start)
    is_left = np.ones(len(among), bool)
    is_left[owners[1:]] = False
    return places, np.concatenate(wrong), np.flatnonzero(is_left)
