"""Finds equal values in bulk, where there are too many for a hash table to stay in the cache.

Arrow then waits for memory three times a row. Here each value has one slot, by its hash, and each
step runs over a block of rows, so that the waits overlap. Arrow is left with the values that lose
their slot, and with the odd ones: NULL, texts that are unusually long, and maybe -1 or "".
"""

import functools
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sqlenc.backends.chunks import VIEW, one_chunk, whole
from sqlenc.backends.text_words import (
    INLINE,
    TEXT_TYPES,
    Words,
    byte_counts,
    past_end,
    views_of,
    words_at,
)
from sqlenc.backends.vectors import null_of

Places = NDArray[np.intp]
type Column = pa.Array | pa.ChunkedArray
type ToWords = Callable[[Column], Words]

_BLOCK, _BLOCK_WORDS = 65_536, 2**18
_MOST_BITS, _MOST_WORDS = 24, 24
_FACTORS = np.random.default_rng(0).integers(0, 2**64, _MOST_WORDS, np.uint64) | np.uint64(1)
_ODD = np.uint64(2**64 - 1)
"""The first word of an odd value. UTF-8 has no such bytes, so they also fill up each text."""


def words_for(values: Column, kind: pa.DataType) -> ToWords | None:
    """A way to read nearly all of these values, and others of some `kind`, if they suit slots."""
    if kind not in (*TEXT_TYPES, VIEW):
        return _of_integers if kind == pa.int64() else None
    sizes = np.sort(byte_counts(whole(values[:_BLOCK])))
    if (usual := int(sizes[len(sizes) * 98 // 100])) <= INLINE and kind == VIEW:
        return _of_views
    width = -(-usual // 8)
    return functools.partial(_of_texts, width=width) if 0 < width <= _MOST_WORDS else None


def _of_integers(values: Column) -> Words:
    return np.asarray(values.fill_null(-1) if values.null_count else values).view(np.uint64)[
        :, None
    ]


def _of_texts(values: Column, width: int) -> Words:
    words, sizes = words_at(values, width)
    if (full := sizes.min() // 8) >= width - 2:
        for at in range(full, width):
            words[:, at] |= past_end(1)[:, 0].take(sizes - 8 * at, mode="clip")
    else:
        words |= past_end(width).take(sizes, axis=0, mode="clip")
    words[np.flatnonzero(sizes > 8 * width), 0] = _ODD
    return words


def _of_views(values: Column) -> Words:
    """The view of a short text is two words: its size, its bytes, and then zeros."""
    texts = one_chunk(values.cast(VIEW))
    views = views_of(texts)
    words, is_odd = views.view(np.uint64), views[:, 0] > INLINE
    if len(odd := np.flatnonzero(is_odd | null_of(texts) if texts.null_count else is_odd)):
        words = words.copy()
        words[odd, 0] = _ODD
    return words


def _blocks(column: Column, to_words: ToWords) -> Iterator[tuple[slice, Words]]:
    size = min(_BLOCK, _BLOCK_WORDS // to_words(column[:1]).shape[1])
    for start in range(0, len(column), size):
        block = slice(start, start + size)
        yield block, to_words(column[block])


def _differ(first: Words, second: Words) -> NDArray[np.bool_]:
    """`any` is slow along short rows, so eight of a row's flags are read as one number."""
    count, width = first.shape
    flags, found = np.empty(first.size + 8, np.uint8), np.zeros(count, bool)
    np.not_equal(first, second, out=flags[:-8].view(bool).reshape(count, width))
    for at in range(0, width if count else 0, 8):
        eight: Words = np.ndarray(count, "<u8", flags, at, strides=(width,))
        found |= eight << 8 * max(at + 8 - width, 0) != 0
    return found


class _Table:
    """The values that own a slot, numbered from 1."""

    def __init__(self, bits: int, width: int, most: int) -> None:
        self._bits = min(bits, _MOST_BITS)
        self._numbers = np.zeros(2**self._bits, np.int32)
        # Arrow's memory starts with a line of the cache, so that a value lies in fewer of those.
        memory = pa.allocate_buffer(8 * width * (min(most, 2**self._bits) + 1))
        self._words = np.frombuffer(memory, np.uint64).reshape(-1, width)
        self._words[0], self._count = _ODD, 0

    def slots(self, words: Words) -> Places:
        width = words.shape[1]
        mixed = np.vecdot(words, _FACTORS[:width]) if width > 1 else words[:, 0] * _FACTORS[0]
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
        is_wrong = _differ(self._words.take(numbers, axis=0, mode="clip"), words)
        is_wrong |= numbers == 0
        return numbers, np.flatnonzero(is_wrong)


def encode(column: Column, to_words: ToWords) -> tuple[Places, Places, Places]:
    """Codes, a row that has each, and the rows whose codes are wrong, whose values have none."""
    table = _Table(len(column).bit_length(), to_words(column[:1]).shape[1], len(column))
    codes, owners, wrong = np.empty(len(column), np.intp), [], []
    for block, words in _blocks(column, to_words):
        numbers, rows = table.find(words, slots := table.slots(words))
        words, slots = words.take(rows, axis=0), slots.take(rows)  # of the new values, mostly
        owners.append(rows.take(table.claim(words, slots)) + block.start)
        numbers[rows], left = table.find(words, slots)
        np.subtract(numbers, 1, out=codes[block])
        wrong.append(rows.take(left) + block.start)
    return codes, np.concatenate(owners), np.concatenate(wrong)


def find(column: Column, among: pa.Array, to_words: ToWords) -> tuple[Places, Places, Places]:
    """Each row's place `among` some values, the rows for which that is wrong, and the only places
    that those may have."""
    table = _Table(len(among).bit_length() + 3, to_words(among[:1]).shape[1], len(among))
    each = [
        table.claim(words, table.slots(words)) + block.start
        for block, words in _blocks(among, to_words)
    ]
    owners, places, wrong = np.concatenate([[0], *each]), np.empty(len(column), np.intp), []
    for block, words in _blocks(column, to_words):
        numbers, rows = table.find(words, table.slots(words))
        owners.take(numbers, out=places[block], mode="clip")  # which needs no buffer
        wrong.append(rows + block.start)
    is_left = np.ones(len(among), bool)
    is_left[owners[1:]] = False
    return places, np.concatenate(wrong), np.flatnonzero(is_left)
