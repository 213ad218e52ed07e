"""Sums of doubles that are whole numbers, against Python's integers."""

import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sqlenc.fitting.exact_sums import Addends, exact_pieces, fits_in_half, paired, rounded_once
from sqlenc.stats.measures import N, S


@given(st.lists(st.integers(-(2**53), 2**53), min_size=1), st.integers(0, 34))
def test_the_pieces_of_terms_add_up_exactly(numbers, shift):
    pieces = exact_pieces(np.array(numbers, float) * 2.0**shift)
    assert sum(int(piece.sum()) * int(unit) for piece, unit in pieces) == sum(numbers) << shift
    assert all(piece.sum() == math.fsum(piece) for piece, _ in pieces)


@pytest.mark.parametrize(("count", "bits"), [(2, 44), (3, 31), (4, 26), (5, 21)])
def test_a_sum_of_pieces_is_rounded_once(count, bits):
    """Sums next to a power of two make ties, and cancel."""
    rng = random.Random(count)

    def piece():
        near = 2 ** rng.randrange(52) + rng.choice([-1, 0, 0, 1]) * 2 ** rng.randrange(30)
        return rng.choice([-1, 1]) * rng.choice([0, 1, near, near, rng.getrandbits(52)])

    rows = [[piece() for _ in range(count)] for _ in range(30_000)]
    pieces = [(own, 8 * 2.0 ** (bits * at)) for at, own in enumerate(np.array(rows, float).T)]
    exact = [8 * sum(own << bits * at for at, own in enumerate(row)) for row in rows]
    assert rounded_once(pieces).tolist() == list(map(float, exact))


@given(
    st.lists(
        st.tuples(*[st.sampled_from([-1, 0, 1, 5, 2**25 - 1, 2**25, 2**26 - 1])] * 2), min_size=1
    )
)
def test_two_terms_share_a_sum_only_if_it_can_be_taken_apart(rows):
    terms, totals = np.array(rows, float).T, [sum(own) for own in zip(*rows, strict=True)]
    are_small = max(totals) < 2**26 and min(map(min, rows)) >= 0
    assert all(fits_in_half(term, len(rows)) for term in terms) == are_small
    if are_small:
        addends = Addends([both := paired(*terms)], 1, {N: [(0, 1)], S: [(1, 1)]})
        assert [own.item() for own in addends.sums([both.sum(keepdims=True)]).values()] == totals
