"""Looks for a few texts among many."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def places_among(texts: pa.Array, wanted: Sequence[str]) -> NDArray[np.int32]:
    """-1 for NULL, and for a text that is not wanted. One that is too long needs no hash."""
    places, longest = np.full(len(texts), -1, np.int32), max(len(own.encode()) for own in wanted)
    if len(short := np.flatnonzero(np.asarray(pc.binary_length(texts)) <= longest)):
        own = texts if len(short) == len(texts) else texts.take(short)
        places[short] = pc.index_in(own, pa.array(wanted, texts.type)).fill_null(-1)
    return places
