"""The smallest types that hold a model's features. They depend on the model, never on the rows."""

from __future__ import annotations

from collections.abc import Mapping

import pyarrow.compute as pc

from sqlenc.columns.keys import Words
from sqlenc.execution.runtime import Runtime
from sqlenc.state.layout import CodeGroup, FeatureGroup, HashedGroup

_INTEGERS = {"TINYINT": 2**7, "SMALLINT": 2**15, "INT": 2**31, "BIGINT": 2**63}


def _largest(runtime: Runtime, group: FeatureGroup, at: int) -> float | None:
    """The size that a feature can reach; None for a count, which depends on the rows."""
    if isinstance(group, HashedGroup):
        if any(isinstance(key, Words) for key in group.keys):
            return None
        is_bucket = group.encoder.output == "index" and at == 0
        return group.encoder.buckets - 1 if is_bucket else len(group.keys)
    if not isinstance(group, CodeGroup):
        return None
    if group.encoder.takes_words:
        return 1
    lookup, name = runtime.features(group), f"f{at}"
    ends = [*pc.min_max(lookup.table[name]).as_py().values(), lookup.unseen[name]]
    return max(abs(end or 0) for end in ends)


def compact_types(runtime: Runtime, usual: Mapping[str, str]) -> dict[str, str]:
    types = {}
    for group, names in runtime.fitted.names.items():
        for at, name in enumerate(names):
            if usual[name] == "DOUBLE":
                types[name] = "FLOAT"
            elif (size := _largest(runtime, group, at)) is not None:
                types[name] = next(kind for kind, limit in _INTEGERS.items() if size < limit)
    return types
