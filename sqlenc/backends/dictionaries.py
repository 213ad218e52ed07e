"""Dictionary encoding: each value is hashed once, and all later work is on small integers."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sqlenc.backends import slots
from sqlenc.backends.chunks import VIEW, taken, whole
from sqlenc.backends.sorting import can_carry_rows, is_rising, level_order, sorted_numbers
from sqlenc.backends.text_words import TEXT_TYPES
from sqlenc.backends.threads import MANY_ROWS
from sqlenc.backends.vectors import to_arrow

Codes = NDArray[np.intp]
_VARIED, _MANY_VALUES = 850, 10_000
"""Of the first thousand rows, and in all: from there on Arrow's table leaves the cache."""
_ROWS_FOR_SLOTS = 250_000
"""With fewer, too many rows are the first of their value."""
_VERY_VARIED = 940
"""From here on sorting integers is quicker than hashing them, and then sorting their values."""


def places_in(order: Codes) -> Codes:
    """Where each number stands in a permutation: `2, 0, 1` gives `1, 2, 0`."""
    places = np.empty(len(order), np.intp)
    places[order] = np.arange(len(order))
    return places


def _above(numbers: NDArray[Any], low: int) -> Codes:
    """`take` and `bincount` would copy numbers that are narrow or read-only, each time."""
    is_ready = numbers.dtype == np.intp and numbers.flags.writeable and not low
    return numbers if is_ready else np.subtract(numbers, low, dtype=np.intp)


def _occurring(offsets: Codes, size: int) -> NDArray[Any]:
    """Whether each number occurs, or else how often, where counting takes no longer."""
    is_few = size <= max(_MANY_VALUES, len(offsets) // 16)
    occurs = np.zeros(size, bool)
    occurs[offsets[: _MANY_VALUES if is_few else None]] = True
    if is_few and not occurs.all():  # which the first rows settle for flags and folds
        return np.bincount(offsets, minlength=size)
    return occurs


@dataclass(frozen=True)
class Coded:
    """The column `b, a, b` may get the codes `0, 1, 0` and the values `b, a`. NULL is a value."""

    codes: Codes
    values: pa.Array
    counts: NDArray[np.intp] | None = None
    """The rows of each value, if they were counted on the way."""

    @classmethod
    def of(cls, column: pa.Array | pa.ChunkedArray, has_distinct_categories: bool = False) -> Coded:
        column = pa.chunked_array([column]) if isinstance(column, pa.Array) else column
        if pa.types.is_dictionary(column.type):
            return cls._of_dictionary(whole(column), has_distinct_categories)
        if pa.types.is_signed_integer(column.type) and not column.null_count:
            return cls.of_integers(column.to_numpy())
        return cls._by_hash(column)

    @classmethod
    def _of_dictionary(cls, column: pa.DictionaryArray, are_distinct: bool) -> Coded:
        """Its values may include NULL, some that no row has, and some more than once."""
        places = column.indices
        places = places.cast(pa.int64()).fill_null(-1) if places.null_count else places
        own = cls.of_integers(places.to_numpy()) if len(places) else cls.of(places)
        occurring = own.values.to_numpy()
        values = column.dictionary.take(to_arrow(occurring, occurring < 0))
        if (
            are_distinct
            or is_rising(values)
            or len((merged := cls.of(values)).values) == len(values)
        ):
            return cls(own.codes, values, own.counts)
        return cls(merged.codes.take(own.codes), merged.values)

    @classmethod
    def of_integers(cls, numbers: NDArray[Any], *, in_order: bool = False) -> Coded:
        """Those that lie close together need no hash: each marks its place in their range.

        `in_order`, the values rise. The numbers must then not be negative.
        """
        low, high = int(numbers.min()), int(numbers.max())
        if (size := high - low + 1) > 4 * len(numbers):
            column = pa.chunked_array([numbers])
            is_sorted = in_order or (
                can_carry_rows(size, len(numbers))
                and (len(numbers) < MANY_ROWS or variety(column) > _VERY_VARIED)
            )
            return cls._sorted(numbers, low) if is_sorted else cls._by_hash(column)
        offsets = _above(numbers, low)
        occurs = _occurring(offsets, size)
        values = np.flatnonzero(occurs)
        if len(values) < size:
            codes = np.empty(size, np.intp)
            codes[values] = np.arange(len(values))
            offsets = codes.take(offsets, mode="clip")
        counts = None if occurs.dtype == bool else occurs.take(values)
        return cls(offsets, pa.array((values + low).astype(numbers.dtype)), counts)

    @classmethod
    def _sorted(cls, numbers: NDArray[Any], low: int) -> Coded:
        order, ordered = sorted_numbers(_above(numbers, low))
        starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
        values, counts = ordered.take(starts) + low, np.diff(starts, append=len(order))
        codes = ordered.astype(np.intp, copy=False)
        codes[order] = np.arange(len(starts)).repeat(counts)
        return cls(codes, pa.array(values.astype(numbers.dtype, copy=False)), counts)

    @classmethod
    def _by_hash(cls, column: pa.ChunkedArray) -> Coded:
        is_varied = len(column) >= _ROWS_FOR_SLOTS and variety(column) > _VARIED
        if not (to_words := is_varied and slots.words_for(column, column.type)):
            return cls._by_arrow(column)
        codes, owners, wrong = slots.encode(column, to_words)
        values = taken(column, owners)
        if not len(wrong):
            return cls(codes, values)
        rest = cls._by_arrow(pa.chunked_array([taken(column, wrong)]))
        codes[wrong] = rest.codes + len(values)
        return cls(codes, pa.concat_arrays([values, rest.values]))

    @classmethod
    def _by_arrow(cls, column: pa.ChunkedArray) -> Coded:
        if pa.types.is_floating(column.type):  # so that -0.0 is 0.0
            column = pc.add(column, pa.scalar(0, column.type))
        if column.type == VIEW and column.null_count:  # or its NULL would become an empty text
            column = column.cast(pa.large_string())
        try:
            chunks = pc.dictionary_encode(column, null_encoding="encode").chunks
        except pa.ArrowException:  # as for lists, each of which then has a code of its own
            return cls(np.arange(len(column)), column.combine_chunks())
        codes = np.concatenate([chunk.indices.to_numpy() for chunk in chunks], dtype=np.intp)
        return cls(codes, whole(chunks[-1].dictionary))

    @functools.cached_property
    def in_order(self) -> tuple[Codes, pa.Array]:
        """The codes and their values, in the order of those values' bytes and with NULL last."""
        order = level_order(self.values)
        return order, self.values.take(order)

    @functools.cached_property
    def ranked(self) -> Coded:
        """The same rows, with codes that follow that order."""
        order, values = self.in_order
        return Coded(places_in(order).take(self.codes), values)

    def places_among(self, keys: pa.Array) -> Codes | None:
        """Each value's, if the keys have just been counted from these rows. That saves a hash."""
        if "in_order" not in vars(self) or len(keys) != len(self.values):
            return None
        order, values = self.in_order
        are_texts = keys.type in TEXT_TYPES and values.type == pa.large_string()
        is_same = values.equals(keys.cast(values.type) if are_texts else keys)
        return places_in(order) if is_same else None


def variety(column: pa.ChunkedArray) -> int:
    """The distinct values among the first thousand."""
    return len(Coded.of(column[:1000]).values)


def crossed(columns: Sequence[Coded]) -> tuple[Codes, list[pa.Array]]:
    """A code for each combination that occurs, and each column's value in those combinations.

    The combinations follow the order of the columns' own codes.
    """
    if len(columns) == 1:
        return columns[0].codes, [columns[0].values]
    codes, places = combinations(columns)
    return codes, [own.values.take(at) for own, at in zip(columns, places, strict=True)]


def combinations(columns: Sequence[Coded]) -> tuple[Codes, list[Codes]]:
    """The same, with each column's code in place of its value."""
    codes = columns[0].codes
    places: list[Any] = [np.arange(len(columns[0].values))]
    for other in columns[1:]:
        pairs = Coded.of_integers(codes * len(other.values) + other.codes, in_order=True)
        earlier, own = np.divmod(pairs.values.to_numpy(), len(other.values))
        codes, places = pairs.codes, [*(at.take(earlier) for at in places), own]
    return codes, places


def index_in(values: pa.Array | pa.ChunkedArray, among: pa.Array, otherwise: int) -> Codes:
    """The place of each value `among` some others. NULL finds NULL."""
    if pa.types.is_floating(values.type) or pa.types.is_floating(among.type):
        values, among = (pc.add(own.cast(pa.float64()), 0.0) for own in (values, among))
    elif values.type == VIEW:
        values = whole(values) if len(values) < MANY_ROWS else values
        among = among.cast(pa.large_string())
    elif len(values) < len(among):
        values = values.cast(among.type)
    else:
        among = among.cast(values.type)
    is_large = len(values) >= MANY_ROWS and len(among) >= _MANY_VALUES
    to_words = is_large and slots.words_for(among, values.type)
    if not to_words and values.type == VIEW:
        coded = Coded.of(values)
        return index_in(coded.values, among, otherwise).take(coded.codes, mode="clip")
    if not to_words:
        return np.asarray(pc.index_in(values, among).fill_null(otherwise), np.intp)
    places, wrong, others = slots.find(values, among, to_words)
    found = pc.index_in(taken(values, wrong), among.take(others)).fill_null(len(others))
    places[wrong] = np.append(others, otherwise).take(found)
    return places


def matched(columns: Sequence[Coded], keys: Sequence[pa.Array]) -> tuple[Codes, Codes]:
    """A code for each combination that occurs, and the row of the `keys` that each code has.

    One that the keys lack gets the row after their last. Only the columns' values are hashed
    into a table, so that a few rows cost little, however many keys there are.
    """
    first, *others = columns
    if not others and (places := first.places_among(keys[0])) is not None:
        return first.codes, places
    codes, count, own = first.codes, len(first.values), index_in(keys[0], first.values, -1)
    for column, key in zip(others, keys[1:], strict=True):
        size, at = len(column.values), index_in(key, column.values, -1)
        pairs = Coded.of_integers(codes * size + column.codes)
        own = np.where(np.minimum(own, at) < 0, -1, own * size + at)
        codes, count, own = (
            pairs.codes,
            len(pairs.values),
            index_in(pa.array(own), pairs.values, -1),
        )
    rows = np.full(count + 1, len(own))  # the last takes the keys that do not occur
    rows[own] = np.arange(len(own))
    return codes, rows[:-1]
