"""Training features of a frame, without a join.

SQL gives each row's position and what it adds to each sum, once for all keys. The sums are then
added up by code, and go through the same formulas as in any other query.
"""

import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sqlenc import sql
from sqlenc.backends import vectors
from sqlenc.backends.blocks import filled
from sqlenc.backends.chunks import whole
from sqlenc.backends.dictionaries import Coded, Codes
from sqlenc.backends.gather import as_columns, gathered
from sqlenc.backends.inputs import Input
from sqlenc.backends.memory import evaluate_rows
from sqlenc.backends.sorting import sort_order
from sqlenc.columns.local_source import POSITION
from sqlenc.compiler.bundles import Bundle, Members, wanted_measures
from sqlenc.compiler.context import Context, Request, Training
from sqlenc.compiler.formulas import Formulas, Scope
from sqlenc.compiler.lookups import Lookups
from sqlenc.compiler.pooling import POOLED
from sqlenc.execution.batches import batches, formula_of, split
from sqlenc.execution.bundle_sums import (
    NOW,
    FromPast,
    FromViews,
    Inputs,
    InputsOfBlock,
    input_name,
)
from sqlenc.execution.coded_keys import POOL, CodedKey, coded_keys, missing_rows
from sqlenc.execution.past_sums import InTime
from sqlenc.execution.visible_sums import AllOthers, ByPosition, InOrder, View
from sqlenc.fitting.formula_rows import SUMS, on_sums
from sqlenc.fitting.terms import Terms, can_count
from sqlenc.schemes.base import SERIAL, Scheme
from sqlenc.sql import Expr
from sqlenc.sql.dialects import DUCKDB
from sqlenc.sql.query import Query
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import Layout
from sqlenc.stats.bounds import Bounds
from sqlenc.stats.horizon import time_since
from sqlenc.stats.measures import AGE, WEIGHT, Measure

Formula = Callable[[pa.Table], pa.Table]
MOST_POSITIONS = 32
"""Each level has a cell for every position, whether or not a row is in it."""


def suits(layout: Layout, rows: Input, members: Members) -> bool:
    """A NULL that is an error is left to SQL, which has the message."""
    in_time = members[0].groupings[0].horizon is not None
    strict = (group for group in members if group.encoder.missing == "error")
    if any(missing_rows(layout, rows, group) is not None for group in strict):
        return False
    return can_count(layout, (*group.encoder.measures for group in members), in_time=in_time)


@functools.lru_cache(maxsize=64)
def _hidden(scheme: Scheme, positions: tuple[Any, ...]) -> list[tuple[int, int]]:
    count = len(positions)
    own, counted = map(pa.array(positions).take, np.divmod(np.arange(count**2), count))
    sees = sql.indicator(scheme.sees(sql.column("own"), sql.column("counted")))
    select = sql.select({"sees": sees, **sql.columns([POSITION])}, "pairs")
    pairs = pa.table({"own": own, "counted": counted})
    found = evaluate_rows(Query(DUCKDB), select, {"pairs": pairs})[0].to_pylist()
    return [divmod(at, count) for at, is_seen in enumerate(found) if not is_seen]


class CodedTraining:
    """The bundles of one scheme."""

    def __init__(
        self, fitted: Fitted, rows: Input, bounds: Bounds, scheme: Scheme, each: Sequence[Members]
    ) -> None:
        self._fitted, self._rows, self._scheme, query = fitted, rows, scheme, rows.query()
        request = Request(rows.source(query), Training(bounds, is_checked=True))
        c = Context(query, fitted, Lookups({}, {}), request)
        self._reader = replace(c.reader, let=None)
        views, time = (self._views(), self._in_time()) if each else ([], None)
        self.is_possible = bool(views or time)
        """If not, the scheme has to be left to SQL."""
        if not self.is_possible:
            return
        self._kinds = {tuple(members): self._kind(members) for members in each}
        # Bundles of one kind read the same sums by the same formulas, so one stands for all.
        examples = {kind: members for members, kind in self._kinds.items()}
        self._bundles = {
            kind: Bundle(c, scheme, members, Formulas(fitted, scheme))
            for kind, members in examples.items()
        }
        bundles = list(self._bundles.values())
        wanted = [*own for own in wanted_measures(bundles).values()]
        wanted += [WEIGHT] if any(members[0].encoder.pools for members in each) else []
        of, column = each[0][0].of, next(iter(scheme.times), None)
        self._terms = terms = Terms(fitted.layout, rows, bounds, wanted, of, column)
        self._sums = (
            FromPast(time, terms, scheme.views) if time else FromViews(views, terms, bundles)
        )

    def _kind(self, members: Members) -> Hashable:
        if self._fitted.plan.noise_for(members[0].encoder) != 0:  # which each key draws anew
            return members[0]
        return tuple(formula_of(self._fitted, group) for group in members)

    def batches(self) -> Iterator[list[Members]]:
        """Those with the most levels take longest, and come first."""

        def levels(members: Members) -> int:
            return len(self._fitted.sums[members[0].groupings[0]])

        count, each = self._rows.count(), sorted(self._kinds, key=levels, reverse=True)
        return batches((members, self._kinds[members], count) for members in each)

    @functools.cached_property
    def _serials(self) -> NDArray[np.int64]:
        return np.asarray(self._rows.read([self._reader.serial()])[0])

    def _in_time(self) -> InTime | None:
        pasts, reader = self._scheme.pasts, self._reader
        if not pasts or (horizon := pasts[0]).half_life or horizon.known_at:
            return None
        moment = reader.moment(horizon.column)
        now = horizon.now_sql(moment, reader.types.times[horizon.column])
        times = self._rows.read(list(dict.fromkeys([moment, now])))
        return InTime(pasts, *map(np.asarray, times))

    def _views(self) -> Sequence[View]:
        scheme, reader = self._scheme, self._reader
        if scheme.counts_all_others:
            return [AllOthers()]
        position = list(scheme.position(reader).values())
        if scheme.needs_unique_ids and (turns := scheme.turns(reader, reader.serial())):
            found = self._rows.read([*turns, *position])
            ties = found[len(turns) :]
            return [InOrder(sort_order(turn.to_numpy(), *ties)) for turn in found[: len(turns)]]
        omitting = scheme.omitting_view(reader)
        if omitting is None and not scheme.serves_order_statistics:
            return []
        if len((coded := Coded.of(self._rows.read(position)[0])).values) > MOST_POSITIONS:
            return []
        hidden = _hidden(scheme, tuple(coded.values.to_pylist()))
        view = ByPosition(coded.codes, len(coded.values), hidden)
        if omitting is None:
            return [view]
        numbers = np.asarray(self._rows.read([omitting])[0])
        return [replace(view, omitted=numbers == at) for at in range(scheme.views)]

    def _formula(self, bundle: Bundle, types: Mapping[str, str]) -> Formula:
        adder = self._terms.aggregator

        def read(scope: Scope, measure: Measure, view: int) -> Expr:
            def finished(limb: Measure) -> Expr:
                return adder.finish(limb, sql.column(input_name(scope, view, limb), SUMS))

            value = adder.joined(measure, finished)
            value = value if measure.is_sum else DUCKDB.apply(DUCKDB.number, value)  # NaN is NULL
            if measure != AGE:
                return value
            kind = self._reader.types.times[self._scheme.times[0]]
            return time_since(sql.column(NOW, SUMS), value, kind)

        inputs = bundle.inputs(read, sql.column(SERIAL, SUMS), sql.column(POOLED, SUMS))
        items = {n: sql.cast(f, types[n]) if n in types else f for n, f in bundle.features.items()}
        return on_sums(bundle.formulas, items, inputs)

    def _in_blocks(
        self, bundle: Bundle, formula: Formula, each: Sequence[InputsOfBlock], order: Codes | None
    ) -> Iterator[Sequence[Any]]:
        """The features of some bundles of one kind, whose rows' sums come in that `order`."""

        def features(block: slice) -> list[vectors.Vector]:
            rows = block if order is None else order[block]
            serials = {SERIAL: self._serials[rows]} if bundle.is_noisy else {}
            tables = _together(formula, [own(block) | serials for own in each])
            return [vectors.from_arrow(whole(own)) for table in tables for own in table]

        columns = filled(self._rows.count(), features, order)
        found = (pa.chunked_array([own]) for own in columns)
        return itertools.batched(found, len(bundle.features), strict=True)

    def _each(
        self, bundle: Bundle, formula: Formula, batch: Sequence[Members]
    ) -> Iterator[tuple[Members, Iterable[Any]]]:
        by_cell, by_row = dict[Members, tuple[Inputs, Codes]](), dict[Members, InputsOfBlock]()
        for members in map(tuple, batch):
            keys = coded_keys(self._fitted.layout, self._rows, members[0], self._terms)
            pooled = keys[0] if members[0].encoder.pools else None
            if isinstance(self._sums, FromPast):
                inputs, order = self._sums.of_rows(bundle, keys)
                inputs = _rows_flagged(inputs, pooled, order)
                yield members, next(self._in_blocks(bundle, formula, [inputs], order))
            elif in_cells := self._sums.of_cells(bundle, keys):
                by_cell[members] = _cells_flagged(in_cells[0], pooled), in_cells[1]
            else:
                inputs = self._sums.of_rows(bundle, keys)
                by_row[members] = _rows_flagged(inputs, pooled, self._sums.order)
        tables = _together(formula, [sums for sums, _ in by_cell.values()])
        for (own, (_, cells)), table in zip(by_cell.items(), tables, strict=True):
            yield own, gathered(as_columns(table), cells).values()
        if by_row and isinstance(self._sums, FromViews):
            each = self._in_blocks(bundle, formula, [*by_row.values()], self._sums.order)
            yield from zip(by_row, each, strict=True)

    def features(self, batch: Sequence[Members], types: Mapping[str, str]) -> dict[str, Any]:
        bundle, names = self._bundles[self._kinds[tuple(batch[0])]], self._fitted.names
        found = dict[str, Any]()
        for members, columns in self._each(bundle, self._formula(bundle, types), batch):
            found |= zip((*names[group] for group in members), columns, strict=True)
            for group in members:
                if (is_missing := missing_rows(self._fitted.layout, self._rows, group)) is not None:
                    found |= {name: _blanked(found[name], is_missing) for name in names[group]}
        return found


def _blanked(column: Any, rows: vectors.Mask) -> pa.ChunkedArray:
    return pa.chunked_array(pc.if_else(rows, None, column))


def _cells_flagged(inputs: Inputs, pooled: CodedKey | None) -> Inputs:
    """With POOLED, if there is a key that pools."""
    if pooled is None:
        return inputs
    codes = np.arange(len(next(iter(inputs.values())))) % pooled[1]
    return inputs | {POOLED: (codes == POOL).astype(np.int32)}


def _rows_flagged(
    inputs: InputsOfBlock, pooled: CodedKey | None, order: Codes | None
) -> InputsOfBlock:
    """The same, for rows that come in some `order`."""
    if pooled is None:
        return inputs
    flags = (pooled[0] == POOL).astype(np.int32)[slice(None) if order is None else order]
    return lambda block: inputs(block) | {POOLED: flags[block]}


def _together(formula: Formula, each: Sequence[Inputs]) -> Iterable[pa.Table]:
    """Several keys share one run of a formula."""
    if len(each) < 2:
        return [formula(pa.table(own)) for own in each]
    joined = {name: np.concatenate([own[name] for own in each]) for name in each[0]}
    return split(formula(pa.table(joined)), [len(next(iter(own.values()))) for own in each])
