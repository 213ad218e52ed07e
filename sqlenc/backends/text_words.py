"""Texts as rows of 64-bit words, on which NumPy can work in bulk."""

import functools

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

type Words = NDArray[np.uint64]

TEXT_TYPES = (pa.string(), pa.large_string())


def _offsets(texts: pa.Array) -> NDArray[np.intp]:
    kind = np.int32 if texts.type == pa.string() else np.int64
    offsets = np.frombuffer(texts.buffers()[1], kind, texts.offset + len(texts) + 1)
    return offsets[texts.offset :].astype(np.intp, copy=False)


def byte_counts(texts: pa.Array) -> NDArray[np.intp]:
    """NULL has none."""
    counts = np.diff(_offsets(texts))
    return counts * np.asarray(texts.is_valid()) if texts.null_count else counts


def words_at(texts: pa.Array, count: int, skip: int = 0) -> Words:
    """What lies in memory from `skip` bytes into each text, also past its end."""
    offsets, size = _offsets(texts), 8 * count
    first, end = int(offsets[0]), int(offsets[-1]) + skip + size
    data = np.frombuffer(texts.buffers()[2] or b"", np.uint8)[first:end]
    if len(data) < end - first:
        data = np.append(data, np.zeros(end - first - len(data), np.uint8))
    overlapping: NDArray[np.void] = np.ndarray(len(data) - size + 1, f"V{size}", data, strides=(1,))
    return overlapping[offsets[:-1] - (first - skip)].view(np.uint64).reshape(-1, count)


@functools.cache
def past_end(count: int) -> Words:
    """Row n has the bits set of all bytes after the first n."""
    places = np.arange(8 * count + 1)
    return np.where(places[:-1] < places[:, None], 0, 255).astype(np.uint8).view(np.uint64)
