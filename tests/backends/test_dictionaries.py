"""Work on columns that are too large for the cache, against the plain way of doing it."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from sqlenc.backends import dictionaries, slots
from sqlenc.backends.chunks import taken
from sqlenc.backends.dictionaries import Coded, index_in
from sqlenc.backends.frames import as_frame
from sqlenc.backends.sorting import count_below, level_order, sorted_numbers

ROWS = 150_000
KINDS = {
    "text": (pa.string(), lambda number: f"é{number}" if number % 9000 else ""),
    "long text": (pa.large_string(), lambda number: f"https://example.org/{number}/index.html"),
    "views": (pa.string_view(), lambda number: f"{number}" * (number % 4 + 1)),
    "short views": (pa.string_view(), lambda n: f"{n}"[1:] + "\0" * (n % 3 if n % 90 else 9)),
    "full words": (pa.string(), lambda n: f"{n // 9:072}" + "\0" * (n % 9)),
    "a few long": (pa.string(), lambda n: f"{n:08}" if n % 100 > 0 else f"{n + 1:08}" * (n % 7)),
    "NUL at the end": (pa.string(), lambda number: str(number // 3) + "\0" * (number % 3)),
    "integers": (pa.int64(), lambda number: (number - 1000) * 2**40 if number % 9000 else -1),
}


def drawn(kind, seed, nulls):
    rng, (arrow_type, value) = np.random.default_rng(seed), KINDS[kind]
    values = [value(number) for number in rng.integers(0, 2 * ROWS, ROWS).tolist()]
    for at in rng.integers(0, ROWS, nulls):
        values[at] = None
    return values, pa.chunked_array([values[:70_001], [], values[70_001:]], arrow_type)


@pytest.fixture
def sizes(monkeypatch):
    """Of the columns that were given slots, so that a test knows that it took that route."""
    found, original = [], slots._blocks
    monkeypatch.setattr(dictionaries, "_ROWS_FOR_SLOTS", ROWS)
    monkeypatch.setattr(slots, "_blocks", lambda c, n: found.append(len(c)) or original(c, n))
    return found


@pytest.mark.parametrize("nulls", [0, 500])
@pytest.mark.parametrize("kind", KINDS)
def test_each_value_gets_one_code(kind, nulls, sizes):
    values, column = drawn(kind, 0, nulls)
    coded = Coded.of(column)
    assert sizes == [ROWS]
    assert coded.values.take(coded.codes).to_pylist() == values
    assert len(coded.values) == len(set(values))


@pytest.mark.parametrize("nulls", [0, 500])
@pytest.mark.parametrize("kind", KINDS)
def test_each_value_is_found_or_unseen(kind, nulls, sizes):
    values, column = drawn(kind, 1, 500)
    places = {value: at for at, value in enumerate(dict.fromkeys(drawn(kind, 2, nulls)[0]))}
    found = index_in(column, pa.array(list(places), column.type), -1)
    assert sizes == [len(places), ROWS]
    assert found.tolist() == [places.get(value, -1) for value in values]


@pytest.mark.parametrize("size", [1, 2, 5000])
@pytest.mark.parametrize("spread", [3, 10**9, 2**62])
def test_counting_below_rising_limits(size, spread):
    rng = np.random.default_rng(size)
    numbers, limits = np.sort(rng.integers(0, spread, (2, size)))
    for shift in (-spread, -1, 0, 1, spread):
        assert (count_below(numbers, limits + shift) == numbers.searchsorted(limits + shift)).all()


@pytest.mark.parametrize("texts", [["b", None, "é", "b"], [None, None], []], ids=str)
def test_a_polars_categorical_has_its_own_values_only(texts):
    """Polars numbers the categories of all columns together."""
    others = pl.Series(["z", "é", "y"], dtype=pl.Categorical)
    rows = pl.DataFrame({"k": pl.Series(texts, dtype=pl.Categorical)})
    column = as_frame(pl.concat([rows, rows], rechunk=False)).readable(0)
    assert column.to_pylist() == texts * 2
    assert set(column.dictionary.to_pylist()) == set(texts) - {None} != set(others)


@pytest.mark.parametrize(
    "values",
    [["a", "b", "c", "d"], ["b", "a", "b", None], [None, None, "a", "a"], [3, 3, 1, 2]],
    ids=str,
)
def test_a_dictionary_may_repeat_its_values_and_hold_null(values):
    column = pa.DictionaryArray.from_arrays(pa.array([0, 2, None, 1, 2], pa.int8()), values)
    coded, expected = Coded.of(column), column.to_pylist()
    assert coded.values.take(coded.codes).to_pylist() == expected
    assert len(coded.values) == len(set(expected))


@pytest.mark.parametrize("places", [[], [0], [4, 4, 5, 9], [9, 0, 3]], ids=str)
def test_taking_from_chunks(places):
    column = pa.chunked_array([[0, 1, 2, 3], [], [4], [5, 6, 7, 8, 9]])
    assert taken(column, np.array(places, np.intp)).to_pylist() == places


@pytest.mark.parametrize(
    "numbers", [[], [5], [8, -8, 0, 24], [2**63 - 1, 0, -(2**63), -1, 7]], ids=str
)
def test_integers_in_order(numbers):
    assert [numbers[at] for at in level_order(pa.array(numbers, pa.int64()))] == sorted(numbers)


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1), slice(70_000, None)])
def test_long_polars_texts_are_read_from_their_buffers(order):
    """Polars fills ever larger ones, so some blocks lie in one and some in several."""
    numbers = np.random.default_rng(0).integers(0, 60_000, 350_000)
    texts = [f"/items/{n}/".ljust(13 + n % 30, "é") for n in numbers][order]
    column = pa.chunked_array(
        pl.Series(texts[::-1])[::-1] if order.step else pl.Series(["", *texts])[1:]
    )
    coded, known = Coded.of(column), sorted(set(texts))[::2]
    assert coded.values.take(coded.codes).to_pylist() == texts
    assert len(coded.values) == len(set(texts))
    places = {text: at for at, text in enumerate(known)}
    assert index_in(column, pa.array(known), -1).tolist() == [places.get(t, -1) for t in texts]


def test_many_numbers_are_sorted_in_halves():
    numbers = np.random.default_rng(0).integers(0, 1000, 400_001)
    order, ordered = sorted_numbers(numbers)
    np.testing.assert_array_equal(order, np.argsort(numbers, kind="stable"))
    np.testing.assert_array_equal(ordered, np.sort(numbers))


@pytest.mark.parametrize("kind", ["int8", "int16", "int32", "int64"])
@pytest.mark.parametrize("rows", [1, 300, 70_000])
@pytest.mark.parametrize("levels", [1, 3, 50_000])
@pytest.mark.parametrize("end", ["min", "max"])
def test_integers_near_either_end_of_their_type(kind, rows, levels, end):
    rng, info = np.random.default_rng(rows), np.iinfo(kind)
    for span in (2, 2**20, 2**40, 2**64):
        edge = getattr(info, end)
        low, high = max(edge - span, info.min), min(edge + span, info.max)
        numbers = rng.choice(rng.integers(low, high, levels, kind, endpoint=True), rows)
        given = numbers.copy()
        coded, (values, counts) = Coded.of_integers(given), np.unique_counts(numbers)
        order, ordered = coded.in_order
        assert ordered.equals(pa.array(values))
        assert (coded.values.to_numpy()[coded.codes] == numbers).all()
        assert coded.counts is None or (coded.counts[order] == counts).all()
        assert (given == numbers).all()


@pytest.mark.parametrize("last", [1, 2])
def test_a_value_may_first_occur_in_the_last_row(last):
    coded = Coded.of_integers(np.array([0, 2] * 20_000 + [last]))
    assert coded.values.to_pylist() == sorted({0, last, 2})
    assert coded.values.take(coded.codes[-2:]).to_pylist() == [2, last]
