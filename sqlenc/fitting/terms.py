"""What each row of a frame gives to each stat, for working those out by code.

The terms are SQL, computed once for all keys. Those of sums are whole numbers, and add up exactly.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.dictionaries import Codes
from sqlenc.backends.inputs import Input
from sqlenc.backends.memory import evaluate_rows
from sqlenc.backends.vectors import Mask
from sqlenc.columns.local_source import POSITION
from sqlenc.compiler.counting import aggregator, amounts
from sqlenc.fitting.exact_sums import Addends, Array, Sums, Term, exact_pieces, fits_in_half, paired
from sqlenc.fitting.quantiles import Quantiles
from sqlenc.sql import Expr
from sqlenc.sql.dialects import DUCKDB
from sqlenc.sql.query import Query
from sqlenc.state.layout import Layout
from sqlenc.stats.bounds import Bounds
from sqlenc.stats.horizon import MOMENT
from sqlenc.stats.measures import AGE, Measure

_MOST_PAIRS = 4  # each is one more array as long as the rows, and a target may have 200 classes


def can_count(layout: Layout, measures: Iterable[Measure], *, in_time: bool = False) -> bool:
    """Whether these stats can be worked out by code; `in_time`, for each row's past."""
    quantiles = ["quantile"] if layout.weights is None else []
    others = ["min", "max", "age"] if in_time else quantiles
    return all(own.is_sum or own.kind in others for own in measures)


def _distinct_amounts(
    layout: Layout, rows: Input, of: str | None
) -> tuple[Callable[[Array], Array], Input]:
    """Without weights, all rows of a class add the same. Also a way to give each row its own."""
    label = layout.label_of(of)
    if rows.is_large and layout.weights is None and label and label.classes and not label.edges:
        codes, distinct = rows.distinct([label.column])
        return lambda column: column.take(codes, mode="clip"), distinct
    # `bincount` would copy an array that is read-only, each time.
    return functools.partial(np.require, requirements="W"), rows


class Terms:
    def __init__(
        self,
        layout: Layout,
        rows: Input,
        bounds: Bounds,
        measures: Sequence[Measure],
        of: str | None,
        time: str | None = None,
    ) -> None:
        """`time` names the column from which AGE counts."""
        query = rows.query()
        reader = layout.reader(rows.source(query))
        columns = {POSITION: reader.source.position(), **amounts(layout, reader, of)}
        columns |= {MOMENT: reader.moment(time)} if time and AGE in measures else {}
        given = query.add("amounts", sql.select(columns, reader.source.table))
        self.aggregator = replace(aggregator(query, layout, given, bounds, of), time=MOMENT)
        self._known, self._count = rows.computed.setdefault(("terms", of), {}), rows.count()
        self._addends: dict[tuple[Measure, ...], Addends] = {}
        self.of_limb = self._added(layout, rows, self.limbs(measures), of)
        self.compared = {own: self._compared(rows, own, time) for own in measures if not own.is_sum}
        """Each row's value for the measures that are no sums, with NaN for NULL."""

    def _added(
        self, layout: Layout, rows: Input, limbs: Iterable[Measure], of: str | None
    ) -> dict[Measure, Term]:
        adder, known = self.aggregator, self._known
        terms = {limb: adder.whole_term(limb) for limb in limbs}
        for limb, term in terms.items():
            if limb.limb is None and not term.find(exp.Column):
                known[term] = None
        if pending := [term for term in dict.fromkeys(terms.values()) if term not in known]:
            spread, distinct = _distinct_amounts(layout, rows, of)
            found = distinct.each_row(adder.query, pending, adder.rows)
            for term, column in zip(pending, map(np.asarray, found), strict=True):
                known[term] = None if (column == 1).all() else spread(column)
        return {limb: known[term] for limb, term in terms.items()}

    def _compared(self, rows: Input, measure: Measure, time: str | None) -> Array:
        adder, known = self.aggregator, self._known
        value = sql.double(adder.compared(measure))
        if (key := (value, time if measure == AGE else None)) not in known:
            known[key] = np.asarray(rows.each_row(adder.query, [value], adder.rows)[0])
        if measure.is_order_statistic:
            self._once(Quantiles, known[key])  # now, or each key's thread would sort them
        return np.asarray(known[key])

    def _once[T](self, job: Callable[..., T], *terms: Term) -> T:
        """A fit and the training features of its rows add up the same arrays."""
        if (key := (job.__name__, *map(id, terms))) not in self._known:
            self._known[key] = job(*terms)
        found: T = self._known[key]
        return found

    def _fits_in_half(self, term: Term) -> bool:
        return fits_in_half(term, self._count)

    def _pieces(self, term: Term) -> Sequence[tuple[Term, float]]:
        is_whole = term is None or self._once(self._fits_in_half, term)
        return [(term, 1)] if is_whole else self._once(exact_pieces, term)

    def limbs(self, measures: Iterable[Measure]) -> list[Measure]:
        return self.aggregator.limbs(*(own for own in dict.fromkeys(measures) if own.is_sum))

    def quantiles(
        self,
        measures: Iterable[Measure],
        codes: Codes,
        levels: int,
        seen: Iterable[Mask | None] = (None,),
    ) -> Sums:
        """Those among the measures, as in `Quantiles.by_code`."""
        if not (wanted := [own for own in measures if own.is_order_statistic]):
            return {}
        return self._once(Quantiles, self.compared[wanted[0]]).by_code(codes, levels, wanted, seen)

    def finished(self, measures: Sequence[Measure], sums: Mapping[Measure, Any]) -> list[Any]:
        """A column for each measure, from the `sums` of its limbs."""
        adder = self.aggregator

        def finished(limb: Measure) -> Expr:
            return adder.finish(limb, sql.column(limb.name))

        if adder.unit == 1 and all(limb.limb is None for limb in sums):
            return [sums[measure] for measure in measures]
        items = {measure.name: adder.joined(measure, finished) for measure in measures}
        select = sql.select(items | sql.columns([POSITION]), "sums")
        table = pa.table({limb.name: own for limb, own in sums.items()})
        return list(evaluate_rows(Query(DUCKDB), select, {"sums": table}).columns)

    def addends(self, measures: Iterable[Measure]) -> Addends:
        if (key := tuple(measures)) not in self._addends:
            self._addends[key] = self._in_pairs(self.limbs(key))
        return self._addends[key]

    def _in_pairs(self, limbs: Sequence[Measure]) -> Addends:
        pieces = {limb: self._pieces(self.of_limb[limb]) for limb in limbs}
        terms = {id(term): term for own in pieces.values() for term, _ in own}
        small = [term for term in terms.values() if self._once(self._fits_in_half, term)]
        small.sort(key=lambda term: term is not None)
        pairs = list(zip(small[::2], small[1::2], strict=False))[:_MOST_PAIRS]
        in_pairs = [id(term) for term in itertools.chain(*pairs)]
        places = {key: at for at, key in enumerate(dict.fromkeys([*in_pairs, *terms]))}
        return Addends(
            [
                *(self._once(paired, *pair) for pair in pairs),
                *(term for key, term in terms.items() if key not in in_pairs),
            ],
            len(pairs),
            {limb: [(places[id(t)], unit) for t, unit in own] for limb, own in pieces.items()},
        )
