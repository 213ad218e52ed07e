"""Training features of a frame, without a join.

DuckDB gives each row's position and what it adds to each sum, once for all keys. The sums are then
added up by code, and DuckDB applies the same formulas to them as in any other query.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from sqlenc import sql
from sqlenc.backends.dictionaries import Coded, Codes, crossed, gathered
from sqlenc.backends.inputs import Input, in_batches, in_position, positioned
from sqlenc.backends.local import evaluate
from sqlenc.columns.keys import Part
from sqlenc.columns.local_source import POSITION
from sqlenc.compiler.bundles import Bundle, Members, wanted_measures
from sqlenc.compiler.context import Context, Request, Training
from sqlenc.compiler.formulas import Formulas, Scope
from sqlenc.compiler.lookups import Lookups
from sqlenc.execution.visible_sums import ByPosition, InOrder
from sqlenc.fitting.level_codes import part_codes
from sqlenc.fitting.terms import Sums, Terms
from sqlenc.schemes.base import SERIAL, Scheme
from sqlenc.sql import Expr
from sqlenc.sql.dialects import DUCKDB
from sqlenc.sql.query import Query
from sqlenc.state.fitted import Fitted
from sqlenc.stats.bounds import Bounds
from sqlenc.stats.measures import Measure

MOST_POSITIONS = 32
"""Each level has a cell for every position, whether or not a row is in it."""


def suits(members: Members) -> bool:
    return members[0].encoder.adds_up and not members[0].encoder.pools


class CodedTraining:
    """The bundles of one scheme. It has no `views` if the scheme has to be left to SQL."""

    def __init__(
        self, fitted: Fitted, rows: Input, bounds: Bounds, scheme: Scheme, each: Sequence[Members]
    ) -> None:
        self._layout, self._rows, self._scheme, query = fitted.layout, rows, scheme, rows.query()
        request = Request(rows.source(query), Training(bounds, is_checked=True))
        c = Context(query, fitted, Lookups({}, {}), request)
        self._reader = replace(c.reader, let=None)
        self.views = self._views() if each else []
        if not self.views:
            return
        self.bundles = [Bundle(c, scheme, groups, Formulas(fitted, scheme)) for groups in each]
        wanted = (m for measures in wanted_measures(self.bundles).values() for m in measures)
        self._terms = Terms(fitted.layout, rows, bounds, wanted)
        self._overall = functools.cache(self._overall_sums)

    def _ask(self, value: Expr, order: Sequence[Expr] = ()) -> pa.ChunkedArray:
        select = sql.select({"v": value}, self._reader.source.table, order=order)
        return self._rows.fetch(self._rows.query(), select)["v"]

    @functools.cached_property
    def _serials(self) -> pa.ChunkedArray:
        return self._ask(self._reader.serial())

    def _views(self) -> Sequence[ByPosition | InOrder]:
        scheme, reader = self._scheme, self._reader
        position = list(scheme.position(reader).values())
        if scheme.needs_unique_ids and (turns := scheme.turns(reader, reader.serial())):
            orders = (self._ask(reader.source.position(), [turn, *position]) for turn in turns)
            return [InOrder.of(order.to_numpy()) for order in orders]
        if not scheme.serves_order_statistics:
            return []
        if len((coded := Coded.of(self._ask(position[0]))).values) > MOST_POSITIONS:
            return []
        query, count = Query(DUCKDB), len(coded.values)
        counted, own = map(coded.values.take, np.divmod(np.arange(count**2), count))
        pairs = query.add_table("pairs", pa.table({"own": own, "counted": counted}))
        sees = sql.indicator(scheme.sees(sql.column("own"), sql.column("counted")))
        found = evaluate(query, sql.select({"sees": sql.double(sees)}, pairs))["sees"]
        return [ByPosition(coded.codes, found.to_numpy().reshape(count, count))]

    def _codes(self, parts: Sequence[Part]) -> tuple[Codes, int]:
        if not parts:
            return np.zeros(len(self._rows.frame or ()), np.intp), 1
        codes, values = crossed([part_codes(self._layout, self._rows, part) for part in parts])
        return codes, len(values[0])

    def _sums(self, add: Any, codes: Codes, levels: int, measures: Sequence[Measure]) -> Sums:
        """`add` is a view's way to add up some terms."""
        return self._terms.added(measures, functools.partial(add, codes, levels))

    def _overall_sums(self, view: int, measures: tuple[Measure, ...], *, by_cell: bool) -> Sums:
        own = self.views[view]
        if isinstance(own, ByPosition) and by_cell:
            return self._sums(own.of_cells, own.positions, 1, measures)
        return self._sums(own.of_rows, *self._codes(()), measures)

    def _inputs(self, bundle: Bundle) -> tuple[dict[tuple[Scope, int], Sums], Codes | None]:
        """The sums of each scope and view: by cell if those are fewer, and else by row."""
        view, scopes = self.views[0], [scope for scope in bundle.tables if scope != "all"]
        coded = {scope: self._codes(bundle.tables[scope].parts) for scope in scopes}
        codes, levels = coded[0]
        found: dict[tuple[Scope, int], Sums] = {}
        is_plain = len(scopes) == 1 and not bundle.is_noisy
        if isinstance(view, ByPosition) and is_plain and levels * len(view.sees) <= len(codes):
            cells = view.cells(codes)
            found[0, 0] = self._sums(view.of_cells, cells, levels, bundle.measures(0))
            if "all" in bundle.tables:
                overall = self._overall(0, tuple(bundle.measures("all")), by_cell=True)
                found["all", 0] = {limb: np.tile(own, levels) for limb, own in overall.items()}
            return found, cells
        for at, view in enumerate(self.views):
            for scope in scopes:
                found[scope, at] = self._sums(view.of_rows, *coded[scope], bundle.measures(scope))
            if "all" in bundle.tables:
                found["all", at] = self._overall(at, tuple(bundle.measures("all")), by_cell=False)
        return found, None

    def features(self, bundle: Bundle, types: Mapping[str, str]) -> dict[str, Any]:
        (sums, cells), adder, query = self._inputs(bundle), self._terms.aggregator, Query(DUCKDB)
        arrays: dict[str, Any] = {SERIAL: self._serials} if bundle.is_noisy else {}
        for (scope, view), own in sums.items():
            arrays |= {f"of_{scope}_{view}_{limb.name}": values for limb, values in own.items()}

        def read(scope: Scope, measure: Measure, view: int) -> Expr:
            def finished(limb: Measure) -> Expr:
                return adder.finish(limb, sql.column(f"of_{scope}_{view}_{limb.name}", "sums"))

            return adder.joined(measure, finished)

        steps, inputs = (
            bundle.formulas.steps,
            bundle.inputs(read, sql.column(SERIAL, "sums"), sql.literal(0)),
        )
        may_reorder = bool(steps.stages(steps.columns_read(bundle.features.values())))
        table = positioned(arrays) if may_reorder else in_batches(pa.table(arrays))
        items = {n: sql.cast(f, types[n]) if n in types else f for n, f in bundle.features.items()}
        carried = sql.columns([POSITION] if may_reorder else [], query.add_table("sums", table))
        found = evaluate(
            query, bundle.formulas.select(query, "own", items, inputs, carried, "sums", [])
        )
        found = in_position(found) if may_reorder else found
        return (
            dict(zip(items, found.columns, strict=True))
            if cells is None
            else gathered(found, cells)
        )
