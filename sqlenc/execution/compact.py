"""The smallest types that hold a model's features. They depend on the model, never on the rows."""

import math
from collections.abc import Callable, Mapping

from sqlenc.columns.keys import Words
from sqlenc.execution.runtime import Runtime
from sqlenc.state.layout import CodeGroup, FeatureGroup, HashedGroup, NumericGroup

_INTEGERS = {"TINYINT": 2**7, "SMALLINT": 2**15, "INT": 2**31, "BIGINT": 2**63}
ARROW_TYPES = dict(
    zip([*_INTEGERS, "FLOAT"], ["int8", "int16", "int32", "int64", "float32"], strict=True)
)


def _largest(runtime: Runtime, group: FeatureGroup, at: int) -> float | None:
    """The size that a feature can reach, in its type; None where that depends on the rows."""
    if isinstance(group, HashedGroup):
        if any(isinstance(key, Words) for key in group.keys):
            return None
        is_bucket = group.encoder.output == "index" and at == 0
        return group.encoder.buckets - 1 if is_bucket else len(group.keys)
    if isinstance(group, NumericGroup):
        return 1 if at else math.inf
    if not isinstance(group, CodeGroup):
        return None
    if group.encoder.takes_words:
        return 1
    lookup, name = runtime.features(group), f"f{at}"
    column = lookup.table[name]
    sizes = abs((column.drop_null() if column.null_count else column).to_numpy())
    size = max(sizes.max(initial=0), abs(lookup.unseen[name] or 0))
    return float(size) if sizes.dtype.kind == "f" else int(size)


def compact_types(runtime: Runtime, usual: Callable[[], Mapping[str, str]]) -> dict[str, str]:
    """`usual` gives the features' own types, which takes a query that only statistics need."""
    types, layout = {}, runtime.fitted.layout
    runtime.each_features([group for group in layout.codes if not group.encoder.takes_words])
    doubles = {n for n, kind in usual().items() if kind == "DOUBLE"} if layout.statistics else ()
    for group, names in runtime.fitted.names.items():
        for at, name in enumerate(names):
            size = _largest(runtime, group, at)
            if name in doubles or isinstance(size, float):
                types[name] = "FLOAT"
            elif size is not None:
                types[name] = next(kind for kind, limit in _INTEGERS.items() if size < limit)
    return types
