"""Finds equal values in bulk, where there are too many for a hash table to stay in the cache.

Arrow then waits for memory three times a row. Here each value has one slot, by its hash, and each
step runs over all rows, so that the waits overlap. Values that lose their slot are left to Arrow.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sqlenc.backends.local import Local, in_batches

Places = NDArray[np.intp]
type Column = pa.Array | pa.ChunkedArray

_MANY_VALUES = 100_000
_MOST_BITS = 24


def can_have_slots(column: Column) -> bool:
    is_plain = column.type in (pa.string(), pa.large_string(), pa.int64())
    return is_plain and _MANY_VALUES <= len(column) < 2**31


def _slots(column: Column, bits: int) -> NDArray[np.int32]:
    """They come in the rows' order, since the query has no join and no IN list."""
    text = f"SELECT CAST(HASH(value) >> {64 - bits} AS INT) FROM sqlenc_values"
    found = Local().fetch(text, {"sqlenc_values": in_batches(pa.table({"value": column}))})
    return np.asarray(found[0])


def _differing(first: Column, second: Column) -> Places:
    """NULL differs from everything."""
    return np.flatnonzero(pc.not_equal(first, second).fill_null(True))


def encode(column: pa.ChunkedArray) -> tuple[Places, pa.Array, Places]:
    """Codes, their values, and the rows whose codes are wrong. None of those has such a value."""
    bits = min(len(column).bit_length(), _MOST_BITS)
    slots, table = _slots(column, bits), np.full(2**bits, -1, np.int32)
    table[slots] = np.arange(len(column), dtype=np.int32)
    owners = np.sort(table[table >= 0])
    if column.null_count:
        owners = owners[np.asarray(column.take(owners).is_valid())]
    table[:] = 0
    table[slots.take(owners)] = np.arange(len(owners))
    codes, values = table.take(slots).astype(np.intp), column.take(owners).combine_chunks()
    return codes, values, _differing(column, values.take(codes))


def find(column: Column, among: pa.Array) -> tuple[Places, Places, Places]:
    """Each row's place `among` some values, the rows for which that is wrong, and the only places
    that those may have."""
    bits = min(len(among).bit_length() + 2, _MOST_BITS)
    slots, table = _slots(among, bits), np.zeros(2**bits, np.int32)
    table[slots] = own = np.arange(len(among), dtype=np.int32)
    places = table.take(_slots(column, bits)).astype(np.intp)
    others = np.flatnonzero((table.take(slots) != own) | np.asarray(among.is_null()))
    return places, _differing(column, among.take(places)), others
