"""Texts as rows of 64-bit words, on which NumPy can work in bulk."""

import functools

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sqlenc.backends.chunks import VIEW, one_chunk, whole

type Words = NDArray[np.uint64]
type Sizes = NDArray[np.intp]

INLINE = 12
"""A view holds a text of up to so many bytes itself."""
TEXT_TYPES = (pa.string(), pa.large_string())


def _offsets(texts: pa.Array) -> NDArray[np.intp]:
    kind = np.int32 if texts.type == pa.string() else np.int64
    offsets = np.frombuffer(texts.buffers()[1], kind, texts.offset + len(texts) + 1)
    return offsets[texts.offset :].astype(np.intp, copy=False)


def views_of(texts: pa.Array) -> NDArray[np.int32]:
    """Each text's size and first bytes, and for a long one its buffer and its offset in that."""
    numbers = np.frombuffer(texts.buffers()[1], np.int32, 4 * len(texts), 16 * texts.offset)
    return numbers.reshape(-1, 4)


def byte_counts(texts: pa.Array) -> NDArray[np.intp]:
    """NULL has none."""
    counts = np.diff(_offsets(texts))
    return counts * np.asarray(texts.is_valid()) if texts.null_count else counts


def _read(buffer: pa.Buffer | None, starts: NDArray[np.intp], count: int) -> Words:
    data, size = np.frombuffer(buffer or b"", np.uint8), 8 * count
    if (lacking := starts.max(initial=0) + size - len(data)) > 0:
        first = starts.min(initial=len(data))
        data, starts = np.append(data[first:], np.zeros(lacking, np.uint8)), starts - first
    overlapping: NDArray[np.void] = np.ndarray(len(data) - size + 1, f"V{size}", data, strides=(1,))
    return overlapping[starts].view(np.uint64).reshape(-1, count)


def words_at(column: pa.Array | pa.ChunkedArray, count: int, skip: int = 0) -> tuple[Words, Sizes]:
    """What lies in memory from `skip` bytes into each text, also past its end, and their sizes."""
    texts = one_chunk(column)
    if texts.type == VIEW and len(texts) and not texts.null_count:
        sizes, _, buffers, starts = views_of(texts).T
        if sizes.min() > INLINE and buffers.min() == buffers.max():  # which saves a copy
            found = _read(
                texts.buffers()[2 + buffers[0]], np.add(starts, skip, dtype=np.intp), count
            )
            return found, sizes.astype(np.intp)
    texts = whole(texts)
    return _read(texts.buffers()[2], _offsets(texts)[:-1] + skip, count), byte_counts(texts)


@functools.cache
def past_end(count: int) -> Words:
    """Row n has the bits set of all bytes after the first n."""
    places = np.arange(8 * count + 1)
    return np.where(places[:-1] < places[:, None], 0, 255).astype(np.uint8).view(np.uint64)
