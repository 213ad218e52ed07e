"""Training features of a frame, without a join.

SQL gives each row's position and what it adds to each sum, once for all keys. The sums are then
added up by code, and go through the same formulas as in any other query.
"""

import functools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from sqlenc import sql
from sqlenc.backends import vectors
from sqlenc.backends.blocks import filled
from sqlenc.backends.chunks import whole
from sqlenc.backends.dictionaries import Coded, Codes, combinations
from sqlenc.backends.gather import as_columns, gathered
from sqlenc.backends.inputs import Input
from sqlenc.backends.memory import evaluate_rows
from sqlenc.backends.sorting import sort_order
from sqlenc.columns.keys import Part
from sqlenc.columns.local_source import POSITION
from sqlenc.compiler.bundles import Bundle, Members, wanted_measures
from sqlenc.compiler.context import Context, Request, Training
from sqlenc.compiler.formulas import Formulas, Scope
from sqlenc.compiler.lookups import Lookups
from sqlenc.execution.batches import batches, formula_of, split
from sqlenc.execution.past_sums import InTime, PastOfKey
from sqlenc.execution.visible_sums import ByPosition, InOrder
from sqlenc.fitting.formula_rows import SUMS, on_sums
from sqlenc.fitting.level_codes import part_codes
from sqlenc.fitting.terms import Array, Sums, Term, Terms
from sqlenc.schemes.base import SERIAL, Scheme
from sqlenc.sql import Expr
from sqlenc.sql.dialects import DUCKDB
from sqlenc.sql.query import Query
from sqlenc.state.fitted import Fitted
from sqlenc.stats.bounds import Bounds
from sqlenc.stats.measures import Measure

Formula = Callable[[pa.Table], pa.Table]
MOST_POSITIONS = 32
"""Each level has a cell for every position, whether or not a row is in it."""


def suits(members: Members) -> bool:
    return all(
        all(m.is_sum for m in e.measures) and not e.pools and e.missing == "level"
        for e in (group.encoder for group in members)
    )


@functools.lru_cache(maxsize=64)
def _sees(scheme: Scheme, positions: tuple[Any, ...]) -> Array:
    count = len(positions)
    counted, own = map(pa.array(positions).take, np.divmod(np.arange(count**2), count))
    sees = sql.indicator(scheme.sees(sql.column("own"), sql.column("counted")))
    select = sql.select({"sees": sql.double(sees), **sql.columns([POSITION])}, "pairs")
    pairs = pa.table({"own": own, "counted": counted})
    return np.asarray(evaluate_rows(Query(DUCKDB), select, {"pairs": pairs})[0]).reshape(count, -1)


class CodedTraining:
    """The bundles of one scheme."""

    def __init__(
        self, fitted: Fitted, rows: Input, bounds: Bounds, scheme: Scheme, each: Sequence[Members]
    ) -> None:
        self._fitted, self._rows, self._scheme, query = fitted, rows, scheme, rows.query()
        request = Request(rows.source(query), Training(bounds, is_checked=True))
        c = Context(query, fitted, Lookups({}, {}), request)
        self._reader = replace(c.reader, let=None)
        self.views = self._views() if each else []
        self._time = self._in_time() if each else None
        self.is_possible = bool(self.views or self._time)
        """If not, the scheme has to be left to SQL."""
        only = self.views[0] if len(self.views) == 1 else None
        self._only_order = only if isinstance(only, InOrder) else None
        """Sums can stay in it, so that only the features have to be put back."""
        if not self.is_possible:
            return
        self._kinds = {tuple(members): self._kind(members) for members in each}
        # Bundles of one kind read the same sums by the same formulas, so one stands for all.
        examples = {kind: members for members, kind in self._kinds.items()}
        self._bundles = {
            kind: Bundle(c, scheme, members, Formulas(fitted, scheme))
            for kind, members in examples.items()
        }
        wanted = wanted_measures(list(self._bundles.values())).values()
        self._terms = Terms(fitted.layout, rows, bounds, (*own for own in wanted), each[0][0].of)
        self._overall: dict[Hashable, Sums] = {}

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
    def _serials(self) -> pa.ChunkedArray:
        return self._rows.read([self._reader.serial()])[0]

    def _in_time(self) -> InTime | None:
        horizon, reader = self._scheme.horizon, self._reader
        if horizon is None or horizon.half_life or horizon.known_at:
            return None
        moment = reader.moment(horizon.column)
        now = horizon.now_sql(moment, reader.types.times[horizon.column])
        times = self._rows.read(list(dict.fromkeys([moment, now])))
        return InTime(self._scheme.horizons, *map(np.asarray, times))

    def _views(self) -> Sequence[ByPosition | InOrder]:
        scheme, reader = self._scheme, self._reader
        position = list(scheme.position(reader).values())
        if scheme.needs_unique_ids and (turns := scheme.turns(reader, reader.serial())):
            found = self._rows.read([*turns, *position])
            ties = found[len(turns) :]
            return [InOrder(sort_order(turn.to_numpy(), *ties)) for turn in found[: len(turns)]]
        if not scheme.serves_order_statistics:
            return []
        if len((coded := Coded.of(self._rows.read(position)[0])).values) > MOST_POSITIONS:
            return []
        return [ByPosition(coded.codes, _sees(scheme, tuple(coded.values.to_pylist())))]

    def _codes(self, parts: Sequence[Part]) -> tuple[Codes, int]:
        if not parts:
            return np.zeros(self._rows.count(), np.intp), 1
        codes, places = combinations(
            [part_codes(self._fitted.layout, self._rows, part) for part in parts]
        )
        return codes, len(places[0])

    def _sums(self, add: Any, codes: Codes, levels: int, measures: Sequence[Measure]) -> Sums:
        """`add` is a view's way to add up some terms."""
        return self._terms.added(measures, functools.partial(add, codes, levels))

    def _add_rows(self, view: int) -> Callable[[Codes, int, Sequence[Term]], list[Array]]:
        return self._only_order.in_turn if self._only_order else self.views[view].of_rows

    def _overall_sums(self, view: int, measures: tuple[Measure, ...], *, by_cell: bool) -> Sums:
        if (key := (view, measures, by_cell)) not in self._overall:
            own = self.views[view]
            self._overall[key] = (
                self._sums(own.of_cells, own.positions, 1, measures)
                if isinstance(own, ByPosition) and by_cell
                else self._sums(self._add_rows(view), *self._codes(()), measures)
            )
        return self._overall[key]

    def _inputs(self, bundle: Bundle, members: Members) -> tuple[pa.Table, Codes | None]:
        """The sums of each scope and view, and the row of those that each of the frame's has."""
        coded = [self._codes(grouping.parts) for grouping in members[0].groupings]
        view, (codes, levels), overall = self.views[0], coded[0], tuple(bundle.measures("all"))
        found: dict[tuple[Scope, int], Sums] = {}
        is_plain = len(coded) == 1 and not bundle.is_noisy
        if isinstance(view, ByPosition) and is_plain and levels * len(view.sees) <= len(codes):
            cells = view.cells(codes)
            found[0, 0] = self._sums(view.of_cells, cells, levels, bundle.measures(0))
            if "all" in bundle.tables:
                sums = self._overall_sums(0, overall, by_cell=True)
                found["all", 0] = {limb: np.tile(own, levels) for limb, own in sums.items()}
            return _table(found), cells
        for scope, own in enumerate(coded):
            for at in range(len(self.views)):
                found[scope, at] = self._sums(self._add_rows(at), *own, bundle.measures(scope))
        for at in range(len(self.views) if "all" in bundle.tables else 0):
            found["all", at] = self._overall_sums(at, overall, by_cell=False)
        table, turn = _table(found), self._only_order
        if bundle.is_noisy:
            serials = self._serials.take(turn.order) if turn else self._serials
            table = table.append_column(SERIAL, serials)
        return table, turn.places if turn else None

    @functools.cached_property
    def _past_of_all(self) -> PastOfKey:
        assert self._time is not None
        return PastOfKey(self._time, *self._codes(()))

    def _in_past(
        self, time: InTime, bundle: Bundle, members: Members, formula: Formula
    ) -> list[Any]:
        """The features under PointInTime, a block at a time in the order of the first key."""
        first, *keys = (PastOfKey(time, *self._codes(own.parts)) for own in members[0].groupings)
        others: dict[Scope, PastOfKey] = dict(enumerate(keys, 1))
        others |= {"all": self._past_of_all} if "all" in bundle.tables else {}

        def sums(scope: Scope, key: PastOfKey, rows: slice) -> dict[str, Any]:
            own, terms = key.stretches(rows), self._terms
            return {
                _name(scope, view, limb): own.sum(view, terms.of_limb[limb])
                for view in range(self._scheme.views)
                for limb in terms.limbs(bundle.measures(scope))
            }

        count = len(first.order)
        whole_sums = [
            (key.places, sums(scope, key, slice(0, count))) for scope, key in others.items()
        ]

        def features(block: slice) -> list[vectors.Vector]:
            rows, found = first.order[block], sums(0, first, block)
            for places, named in whole_sums:
                turned = places.take(rows)
                found |= {name: own.take(turned) for name, own in named.items()}
            if bundle.is_noisy:
                found[SERIAL] = self._serials.take(rows)
            return [vectors.from_arrow(whole(own)) for own in formula(pa.table(found))]

        return [pa.chunked_array([own]) for own in filled(count, features, first.order)]

    def _formula(self, bundle: Bundle, types: Mapping[str, str]) -> Formula:
        adder = self._terms.aggregator

        def read(scope: Scope, measure: Measure, view: int) -> Expr:
            def finished(limb: Measure) -> Expr:
                return adder.finish(limb, sql.column(_name(scope, view, limb), SUMS))

            return adder.joined(measure, finished)

        inputs = bundle.inputs(read, sql.column(SERIAL, SUMS), sql.literal(0))
        items = {n: sql.cast(f, types[n]) if n in types else f for n, f in bundle.features.items()}
        return on_sums(bundle.formulas, items, inputs)

    def _together(
        self, bundle: Bundle, batch: Sequence[Members], formula: Formula
    ) -> Iterator[Any]:
        tables, places = zip(*(self._inputs(bundle, members) for members in batch), strict=True)
        each = split(formula(pa.concat_tables(tables)), list(map(len, tables)))
        for table, codes in zip(each, places, strict=True):
            yield from (
                table.columns if codes is None else gathered(as_columns(table), codes).values()
            )

    def features(self, batch: Sequence[Members], types: Mapping[str, str]) -> dict[str, Any]:
        bundle = self._bundles[self._kinds[tuple(batch[0])]]
        formula, groups = self._formula(bundle, types), (*members for members in batch)
        columns = (
            (*self._in_past(self._time, bundle, members, formula) for members in batch)
            if self._time
            else self._together(bundle, batch, formula)
        )
        return dict(zip((*self._fitted.names[group] for group in groups), columns, strict=True))


def _name(scope: Scope, view: int, limb: Measure) -> str:
    return f"of_{scope}_{view}_{limb.name}"


def _table(sums: Mapping[tuple[Scope, int], Sums]) -> pa.Table:
    return pa.table({_name(*at, m): v for at, own in sums.items() for m, v in own.items()})
