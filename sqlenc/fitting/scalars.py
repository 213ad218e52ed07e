"""What is fitted before any row is counted, and kept from then on: edges, and Numeric's steps."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from sqlenc.backends.rows import Rows, run_all
from sqlenc.columns.reader import Reader
from sqlenc.encoders.numeric import Name
from sqlenc.encoders.statistic import Constants
from sqlenc.errors import DataError, brief
from sqlenc.fitting.distribution import LARGEST, Distribution
from sqlenc.fitting.edges import fit_edges
from sqlenc.sql import Expr
from sqlenc.state.fitted import Fitted, RowSummary
from sqlenc.state.layout import FeatureGroup, Layout, NumericGroup
from sqlenc.stats.bounds import Bounds

Steps = Mapping[FeatureGroup, Sequence[Constants]]


def with_edges(
    layout: Layout, data: Rows, summary: RowSummary, total: float, base: Fitted | None
) -> Layout:
    """`total` is the weight of all rows. Bins that `base` has too keep their edges."""
    plan, bounds = layout.plan, summary.bounds
    known = base.layout.types.edges if base else {}
    if base and plan.target not in (None, base.plan.target):
        known = {key: known[key] for key in base.plan.bins if not key.uses_target}
    unit = layout.weights.unit if layout.weights else 1
    labelled = total / unit * (1 - summary.unlabelled / bounds.rows)
    new = [key for key in plan.bins if key not in known]
    jobs = [functools.partial(fit_edges, layout, data, bounds, key, labelled) for key in new]
    edges = dict(known)
    edges.update(zip(new, run_all(data, jobs), strict=True))
    return replace(
        layout, types=replace(layout.types, edges={key: edges[key] for key in plan.bins})
    )


def _steps_of(group: NumericGroup) -> object:
    return group.key, *(getattr(group.encoder, name) for name in ("clip", "log", "impute", "scale"))


def kept_steps(layout: Layout, base: Fitted | None) -> Steps:
    earlier = (
        {_steps_of(group): base.constants[group] for group in base.layout.numerics} if base else {}
    )
    return {
        group: earlier[own] for group in layout.numerics if (own := _steps_of(group)) in earlier
    }


def _fit_steps(layout: Layout, data: Rows, bounds: Bounds, group: NumericGroup) -> list[Constants]:
    def sample(function: Callable[[Expr, Name], Expr]) -> Distribution:
        def number(reader: Reader) -> Expr:
            return function(group.key.number(reader), functools.partial(reader.named, group.name))

        return Distribution(layout, data, bounds, number)

    def checked(value: float) -> float:
        if abs(value) < LARGEST / 1e100:
            return value
        low, high = sample(lambda x, _: x).ends()
        name = brief(group.key.columns[0])
        if low != low:
            raise DataError(
                f"Column {name} is NULL in every row, so {group} has nothing to fit. Leave it "
                "out, or give impute= a number and no other step."
            )
        raise DataError(
            f"Column {name} holds {max(low, high, key=abs)}, which leaves {group} without a mean "
            "or a spread. Set it to NULL, or cut it off with clip=."
        )

    return [group.encoder.constants(sample, checked)]


def fit_steps(layout: Layout, data: Rows, bounds: Bounds, base: Fitted | None) -> Steps:
    kept = kept_steps(layout, base)
    new = [group for group in layout.numerics if group not in kept]
    jobs = [functools.partial(_fit_steps, layout, data, bounds, group) for group in new]
    return {**kept, **dict(zip(new, run_all(data, jobs), strict=True))}
