"""Codes for levels that have an order. NULL has no rank: it gets zeros and an indicator."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import NDArray

from sqlenc import sql
from sqlenc.columns.keys import KeyLike
from sqlenc.columns.names import Suffix
from sqlenc.encoders.codes import Arrays, Code, Numbers
from sqlenc.encoders.levels import INDEX, Levels
from sqlenc.encoders.shared_options import CodeOptions
from sqlenc.errors import PlanError
from sqlenc.options import integer, option
from sqlenc.sql import Expr

MAX_DEGREE = 500
MAX_POLYNOMIAL_VALUES = 5_000_000


class _Ranked(Code):
    stem: str

    def _columns(self, ranks: int) -> range:
        raise NotImplementedError

    def _feature(self, numbers: Numbers, j: int, ranks: int) -> Expr:
        raise NotImplementedError

    def suffixes(self, levels: Levels) -> list[Suffix]:
        ranked = [Suffix(f"{self.stem}_{j}") for j in self._columns(levels.ranks)]
        return ranked if levels.null is None else [*ranked, Suffix(f"{self.stem}_null")]

    def features(self, numbers: Numbers, levels: Levels) -> list[Expr]:
        ranked = [self._feature(numbers, j, levels.ranks) for j in self._columns(levels.ranks)]
        if levels.null is None:
            return ranked
        return [*ranked, sql.indicator(sql.equal(numbers[INDEX], levels.null))]


class Helmert(_Ranked):
    """Column `j` compares level `j + 1` with those before it: -1, `j + 1` or 0. Unseen: zeros.

    `columns` are the keys, and `options` those of CodeOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "b", "c"]})
    >>> se.Plan([se.Helmert("shop")]).fit(rows).transform(rows, keep=[]).round(3).values.tolist()
    [[-1, -1], [1, -1], [0, 2]]
    """

    tag = "helmert"
    stem = "helmert"

    if TYPE_CHECKING:

        def __init__(
            self, *columns: KeyLike | Sequence[KeyLike], **options: Unpack[CodeOptions]
        ) -> None: ...

    def _columns(self, ranks: int) -> range:
        return range(ranks - 1)

    def _feature(self, numbers: Numbers, j: int, ranks: int) -> Expr:
        i = numbers[INDEX]
        return sql.case((sql.between(i, 0, j), -1), (sql.equal(i, j + 1), j + 1), otherwise=0)


class BackwardDifference(_Ranked):
    """Column `j` compares level `j` with the one before: `-(k-j)/k` below it, else `j/k`.

    `columns` are the keys, and `options` those of CodeOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "b", "c"]})
    >>> model = se.Plan([se.BackwardDifference("shop")]).fit(rows)
    >>> model.transform(rows, keep=[]).round(3).values.tolist()
    [[-0.667, -0.333], [0.333, -0.333], [0.333, 0.667]]
    """

    tag = "backward_difference"
    stem = "difference"

    if TYPE_CHECKING:

        def __init__(
            self, *columns: KeyLike | Sequence[KeyLike], **options: Unpack[CodeOptions]
        ) -> None: ...

    def _columns(self, ranks: int) -> range:
        return range(1, ranks)

    def _feature(self, numbers: Numbers, j: int, ranks: int) -> Expr:
        i = numbers[INDEX]
        below = sql.between(i, 0, j - 1), sql.double(-(ranks - j) / ranks)
        above = sql.between(i, j, ranks - 1), sql.double(j / ranks)
        return sql.case(below, above, otherwise=0)


class RankHot(_Ranked):
    """Column `j` is 1 for level `j` and every level after it. Unseen: zeros.

    `columns` are the keys, and `options` those of CodeOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "b", "c"]})
    >>> se.Plan([se.RankHot("shop")]).fit(rows).transform(rows, keep=[]).round(3).values.tolist()
    [[1, 0, 0], [1, 1, 0], [1, 1, 1]]
    """

    tag = "rank_hot"
    stem = "rank"

    if TYPE_CHECKING:

        def __init__(
            self, *columns: KeyLike | Sequence[KeyLike], **options: Unpack[CodeOptions]
        ) -> None: ...

    def _columns(self, ranks: int) -> range:
        return range(ranks)

    def _feature(self, numbers: Numbers, j: int, ranks: int) -> Expr:
        return sql.indicator(sql.between(numbers[INDEX], j, ranks - 1))


class Polynomial(_Ranked):
    """Orthonormal polynomials in the index, up to `degree` (default: all). Unseen: zeros.

    `columns` are the keys, and `options` those of CodeOptions.

    >>> rows = pd.DataFrame({"shop": ["a", "b"]})
    >>> model = se.Plan([se.Polynomial("shop")]).fit(rows)
    >>> model.transform(rows, keep=[]).round(3).values.tolist()
    [[-0.707], [0.707]]
    """

    tag = "polynomial"
    stem = "poly"

    degree: int | None = option(None, integer(1, MAX_DEGREE))

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            degree: int | None = None,
            **options: Unpack[CodeOptions],
        ) -> None: ...

    def _columns(self, ranks: int) -> range:
        degree = min(self.degree or ranks, ranks - 1)
        if degree > MAX_DEGREE or degree * ranks > MAX_POLYNOMIAL_VALUES:
            raise PlanError(
                f"degree {degree:,} over {ranks:,} levels is past the limit (degree {MAX_DEGREE}, "
                f"{MAX_POLYNOMIAL_VALUES:,} values). Give a lower degree=."
            )
        return range(1, degree + 1)

    def numbers(self, levels: Levels) -> Arrays:
        degrees = self._columns(levels.ranks)
        unranked = np.zeros(levels.count - levels.ranks + 1)
        basis = _orthonormal(levels.ranks, len(degrees)) if degrees else np.empty(0)
        polynomials = {f"degree_{j}": np.append(basis[j], unranked) for j in degrees}
        return super().numbers(levels) | polynomials

    def _feature(self, numbers: Numbers, j: int, ranks: int) -> Expr:
        return numbers[f"degree_{j}"]


def _orthonormal(points: int, degree: int) -> NDArray[np.float64]:
    """Multiply by x and orthogonalize twice; powers of x, or three terms alone, lose all digits."""
    x = np.linspace(-1, 1, points)
    basis = np.empty((degree + 1, points))
    basis[0] = 1 / np.sqrt(points)
    for j in range(1, degree + 1):
        row = x * basis[j - 1]
        for _ in range(2):  # einsum, because BLAS rounds differently with the thread count
            row -= np.einsum("ij,i->j", basis[:j], np.einsum("ij,j->i", basis[:j], row))
        row = (row + (-1) ** j * row[::-1]) / 2
        basis[j] = row / np.sqrt(np.sum(row * row))
    return basis
