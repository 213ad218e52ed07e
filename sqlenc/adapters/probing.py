"""Tables from an encoder whose formula is not known here.

It is asked for the features of its own levels, of an unseen one and of a missing value.
"""

import datetime as dt
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy import sparse

from sqlenc.adapters.flow import Block, Coded, Flow, Raw, refusal
from sqlenc.encoders.fixed import Fixed
from sqlenc.errors import brief, listing
from sqlenc.options import LEVEL

_TYPES: dict[type, str] = {
    bool: "boolean",
    str: "text",
    int: "integer",
    float: "number",
    dt.date: "date",
}


@dataclass(frozen=True)
class Original:
    estimator: Any
    levels: dict[str, list[Any]]
    """Of each column that it encodes."""
    transform: Callable[[pd.DataFrame], Any]
    outputs: list[str]
    passed: Sequence[str] = ()
    is_supervised: bool = False

    def ask(self, column: str, values: Sequence[Any]) -> Any:
        """The outputs as a sparse matrix, with the other columns held at one level."""
        others = {name: [levels[0]] * len(values) for name, levels in self.levels.items()}
        given = {
            name: pd.Series(own, dtype=object).infer_objects()
            for name, own in (others | {column: values}).items()
        }
        given[column] = (
            given[column].astype(object)
            if given[column].isna().all() and isinstance(self.levels[column][0], str)
            else given[column]
        )
        with warnings.catch_warnings(action="ignore"):
            result = self.transform(pd.DataFrame(given | dict.fromkeys(self.passed, 0)))
        return sparse.csr_matrix(
            result
            if sparse.issparse(result)
            else np.asarray(result, float).reshape(len(values), -1)
        )

    def _ask_or_none(self, column: str, values: Sequence[Any]) -> Any:
        try:
            return self.ask(column, values)
        except ValueError, TypeError:
            return None

    def ask_all(
        self, column: str, levels: Sequence[Any], others: Mapping[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        """The outputs for some levels, and for each of the `others` None if it is refused."""
        is_text = all(isinstance(level, str) for level in levels)  # NaN would change other types
        whole = self._ask_or_none(column, [*levels, *others.values()]) if is_text else None
        if whole is not None:
            return whole[: len(levels)], {n: whole[at] for at, n in enumerate(others, len(levels))}
        each = {name: self._ask_or_none(column, [value]) for name, value in others.items()}
        return self.ask(column, levels), each

    def owner(self, output: str) -> str | None:
        starts = [
            name
            for name in (*self.levels, *self.passed)
            if output == name or output.startswith(f"{name}_")
        ]
        return max(starts, key=len, default=None)


def _plain(level: Any) -> Any:
    if isinstance(level, np.datetime64):
        return pd.Timestamp(level)
    return level.item() if isinstance(level, np.integer | np.bool_) else level


def type_of(estimator: Any, column: str, levels: Sequence[Any]) -> str:
    plain = [level.item() if isinstance(level, np.generic) else level for level in levels]
    if any(isinstance(level, int) and not -(2**63) <= level < 2**63 for level in plain):
        raise refusal(
            estimator,
            f"{brief(column)} has whole numbers beyond 64 bits, among {listing(levels, 4)}. Fit "
            "it on their text.",
        )
    types = {
        next((name for cls, name in _TYPES.items() if isinstance(level, cls)), "other")
        for level in plain
    }
    if types <= {"integer", "number"} and types:
        return "number" if "number" in types else "integer"
    if (
        len(types) != 1
        or "other" in types
        or any(isinstance(v, dt.datetime) and v.time() != dt.time() for v in plain)
    ):
        raise refusal(
            estimator,
            f"{brief(column)} has the levels {listing(levels, 4)}, which no one SQL type holds.",
        )
    return types.pop()


def _stranger(kind: str, levels: Sequence[Any]) -> Any:
    if kind == "boolean":
        return not levels[0] if len(levels) == 1 else None
    return max(levels) + {"text": "?", "date": dt.timedelta(1)}.get(
        kind, 1 if kind == "integer" else abs(max(levels)) + 1 if kind == "number" else 0
    )


def _rows(original: Original, matrix: Any) -> tuple[list[Any], bool]:
    """Each row's numbers, and whether they stand for indicators."""
    counts = np.diff(matrix.indptr)
    if matrix.shape[1] > 1 and counts.max() <= 1 and (matrix.data == 1).all():
        slots = np.full(matrix.shape[0], -1)
        slots[counts == 1] = matrix.indices
        return slots.tolist(), True
    dense = matrix.toarray()
    missing = np.isnan(dense)
    if (missing.any(axis=1) != missing.all(axis=1)).any() or np.isinf(dense).any():
        raise refusal(
            original.estimator, "some level's features are infinite, or only partly missing."
        )
    return [
        None if gap else row for gap, row in zip(missing.any(axis=1), dense.tolist(), strict=True)
    ], False


def _answers(original: Original, column: str, source: Flow) -> tuple[Block, Any]:
    """A table of levels without features, and those as a matrix with a last row for any other."""
    missing = [level for level in original.levels[column] if pd.isna(level)]
    if len({level is None for level in missing}) > 1:
        raise refusal(
            original.estimator,
            f"{brief(column)} has both None and NaN as levels, and SQL has one NULL.",
        )
    if isinstance(source, Coded):
        block, (table, default) = source.block, source.block.rows()
        levels, options = [level for level, _ in table], block.encoder.options()
        *given, stranger = (row and row[source.at] for row in (*(row for _, row in table), default))
        has_stranger = options["unseen"] != "error"
    else:
        assert isinstance(source, Raw)
        if source.is_scaled:
            raise refusal(original.estimator, f"the levels of {brief(source.column)} were scaled.")
        own = original.levels[column] if source.common is None else source.common
        given = [_plain(level) for level in own if not pd.isna(level)]
        kind = type_of(original.estimator, column, given)
        has_stranger = (stranger := _stranger(kind, given)) is not None
        given.append(None)
        levels = list(map(LEVEL.convert, given))
        empty = Fixed(source.column, table={None: None})
        block = Block(empty, 1, {source.column: (kind, levels[0])})

    def arriving(value: Any) -> Any:
        return next(iter(missing), np.nan) if (own := source.of(value)) is None else own

    named = [at for at, level in enumerate(levels) if level is not None]
    others = {"null": arriving(given[levels.index(None)])} if None in levels else {}
    others |= {"unseen": arriving(stranger)} if has_stranger else {}
    known, answers = original.ask_all(column, [arriving(given[at]) for at in named], others)
    of_null, of_unseen = answers.get("null"), answers.get("unseen")
    rows = [known] if of_null is None else [known, of_null]
    matrix = sparse.vstack([*rows, known[:1] if of_unseen is None else of_unseen], "csr")
    matrix.eliminate_zeros()
    encoder = block.encoder.replace(
        table=[
            (level, None)
            for level in [*(levels[at] for at in named), *[None] * (of_null is not None)]
        ],
        default=None,
        unseen="error" if of_unseen is None else "value",
        missing="error" if of_null is None and of_unseen is not None else "level",
        serving_only=original.is_supervised or block.encoder.serving_only,
    )
    return Block(encoder, 0, block.inputs), matrix


def probed(original: Original, sources: Mapping[str, Flow]) -> list[Flow]:
    """The original's outputs, given what flows into each of its columns."""
    found = {at: sources[n] for at, n in enumerate(original.outputs) if n in original.passed}
    for column in original.levels:
        block, matrix = _answers(original, column, sources[column])
        # A name such as a_b_c could come from a or from a_b, so what moves with the column decides.
        moves = set((matrix - matrix[[0] * matrix.shape[0]]).nonzero()[1].tolist())
        places = [
            at
            for at, name in enumerate(original.outputs)
            if at in moves or (at not in found and original.owner(name) == column)
        ]
        if not places:
            continue
        (*rows, default), indicators = _rows(original, matrix[:, places])
        levels = (level for level, _ in block.encoder.options()["table"])
        names = (original.outputs[at].removeprefix(column).removeprefix("_") for at in places)
        encoder = block.encoder.replace(
            table=list(zip(levels, rows, strict=True)),
            names=[name or "encoded" for name in names],
            default=default,
            indicators=indicators,
        )
        found |= zip(places, Block(encoder, len(places), block.inputs).columns, strict=True)
    if left := [name for at, name in enumerate(original.outputs) if at not in found]:
        raise refusal(original.estimator, f"its outputs {listing(left)} belong to no one column.")
    return [found[at] for at in range(len(found))]
