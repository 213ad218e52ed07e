"""The inputs of a bundle's formulas, from the sums that each training row may see."""

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from sqlenc.backends.dictionaries import Codes
from sqlenc.compiler.bundles import Bundle
from sqlenc.compiler.formulas import Scope
from sqlenc.execution.coded_keys import CodedKey
from sqlenc.execution.past_sums import InTime, PastOfKey
from sqlenc.execution.visible_sums import ByPosition, InOrder, View
from sqlenc.fitting.exact_sums import Sums
from sqlenc.fitting.terms import Terms
from sqlenc.stats.measures import AGE, Measure

type Inputs = dict[str, Any]
type InputsOfBlock = Callable[[slice], Inputs]
NOW = "now"
"""The input from which AGE counts back."""


def input_name(scope: Scope, view: int, limb: Measure) -> str:
    return f"of_{scope}_{view}_{limb.name}"


def _named(scope: Scope, view: int, sums: Sums) -> Inputs:
    return {input_name(scope, view, limb): own for limb, own in sums.items()}


class FromViews:
    """Under folds, under one order or more, or with each row left out."""

    def __init__(self, views: Sequence[View], terms: Terms, bundles: Iterable[Bundle]) -> None:
        self._views, self._terms, self._overall = views, terms, dict[Hashable, Inputs]()
        self._turn = views[0] if len(views) == 1 and isinstance(views[0], InOrder) else None
        self.order = self._turn.order if self._turn else None
        """The rows' sums stay in the only one, so that just the features have to be put back."""
        self._addends = {
            (bundle, scope): terms.addends(bundle.measures(scope))
            for bundle in bundles
            for scope in bundle.tables
        }

    def _of_view(
        self, bundle: Bundle, scope: Scope, view: int, codes: Codes, levels: int
    ) -> InputsOfBlock:
        add = self._turn.in_turn if self._turn else self._views[view].of_rows
        sums = add(codes, levels, (addends := self._addends[bundle, scope]).terms)
        return lambda block: _named(scope, view, addends.sums(sums(block)))

    def _in_cells(self, bundle: Bundle, scope: Scope, cells: Codes, levels: int) -> Inputs:
        addends = self._addends[bundle, scope]
        return {
            **_named(scope, at, addends.sums(view.of_cells(cells, levels, addends.terms)))
            for at, view in enumerate(self._views)
            if isinstance(view, ByPosition)
        }

    def _quantiles(
        self, bundle: Bundle, scope: Scope, view: ByPosition, codes: Codes, levels: int
    ) -> Inputs:
        """Of each cell. Only schemes that have just this view allow them."""
        found = self._terms.quantiles(bundle.measures(scope), codes, levels, view.counted_rows())
        return _named(scope, 0, found)

    def _of_all(self, bundle: Bundle, rows: int) -> Inputs:
        """The sums over all levels, which the keys share: by position, or else for each row."""
        if "all" not in bundle.tables:
            return {}
        if (key := tuple(bundle.measures("all"))) not in self._overall:
            codes = np.zeros(rows, np.intp)
            if isinstance(view := self._views[0], ByPosition):
                sums = self._in_cells(bundle, "all", view.positions, 1)
                self._overall[key] = sums | self._quantiles(bundle, "all", view, codes, 1)
            else:
                each = (
                    self._of_view(bundle, "all", at, codes, 1) for at in range(len(self._views))
                )
                self._overall[key] = {**own(slice(None)) for own in each}
        return self._overall[key]

    def of_cells(self, bundle: Bundle, keys: Sequence[CodedKey]) -> tuple[Inputs, Codes] | None:
        """Those of each cell and the cell of each row, if that is less work than each row's own."""
        view, ((codes, levels), *others) = self._views[0], keys
        if not isinstance(view, ByPosition) or others or bundle.is_noisy:
            return None
        if levels * view.count > len(codes):
            return None
        own = self._in_cells(bundle, 0, cells := view.cells(codes, levels), levels)
        own |= self._quantiles(bundle, 0, view, codes, levels)
        overall = self._of_all(bundle, len(codes))
        return own | {name: sums.repeat(levels) for name, sums in overall.items()}, cells

    def of_rows(self, bundle: Bundle, keys: Sequence[CodedKey]) -> InputsOfBlock:
        view, overall = self._views[0], self._of_all(bundle, len(keys[0][0]))
        each = [
            self._of_view(bundle, scope, at, *key)
            for scope, key in enumerate(keys)
            for at in range(len(self._views))
        ]
        quantiles = {
            name: own.take(view.cells(*key), mode="clip")
            for scope, key in enumerate(keys)
            if isinstance(view, ByPosition)
            for name, own in self._quantiles(bundle, scope, view, *key).items()
        }
        each.append(lambda block: {name: own[block] for name, own in quantiles.items()})

        def inputs(block: slice) -> Inputs:
            places = view.positions[block] if isinstance(view, ByPosition) else block
            return {**own(block) for own in each} | {n: own[places] for n, own in overall.items()}

        return inputs


class FromPast:
    """Under a scheme that goes by time. Each window is a view."""

    def __init__(self, time: InTime, terms: Terms, views: int) -> None:
        self._time, self._terms, self._views = time, terms, views

    @functools.cached_property
    def _of_all(self) -> PastOfKey:
        return PastOfKey(self._time, np.zeros(len(self._time.times), np.intp), 1)

    def of_rows(self, bundle: Bundle, keys: Sequence[CodedKey]) -> tuple[InputsOfBlock, Codes]:
        """With the order that they come in, which is that of the first key."""
        first, *parents = (PastOfKey(self._time, *key) for key in keys)
        others: dict[Scope, PastOfKey] = dict(enumerate(parents, 1))
        others |= {"all": self._of_all} if "all" in bundle.tables else {}

        def sums(scope: Scope, key: PastOfKey, rows: slice) -> Inputs:
            own, terms, found = key.stretches(rows), self._terms, dict[str, Any]()
            measures = bundle.measures(scope)
            for view in range(self._views):
                each = {limb: own.sum(view, terms.of_limb[limb]) for limb in terms.limbs(measures)}
                for measure in terms.compared.keys() & measures:
                    each[measure] = own.extreme(view, terms.compared[measure], measure.merge)
                found |= _named(scope, view, each)
            return found

        every = slice(0, len(first.order))
        whole_sums = [(key.places, sums(scope, key, every)) for scope, key in others.items()]

        def inputs(block: slice) -> Inputs:
            found = sums(0, first, block)
            if AGE in self._terms.compared:
                found[NOW] = self._time.now.take(first.order[block])
            for places, named in whole_sums:
                turned = places.take(first.order[block])
                found |= {name: own.take(turned) for name, own in named.items()}
            return found

        return inputs, first.order
