"""Evaluates expressions of a code's numbers, for each level and last for an unseen one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sqlenc import sql
from sqlenc.backends.memory import evaluate_rows
from sqlenc.columns.local_source import POSITION
from sqlenc.compiler.codes import code_features
from sqlenc.compiler.lookups import SEEN, Lookup
from sqlenc.sql import Expr
from sqlenc.sql.dialects import DUCKDB
from sqlenc.sql.query import Query
from sqlenc.state.fitted import Fitted
from sqlenc.state.layout import CodeGroup


def _seen(numbers: Lookup) -> NDArray[Any]:
    return np.append(np.ones(len(numbers.table), np.int32), np.int32(0))


def of_each_level(numbers: Lookup, items: Sequence[Expr]) -> pa.Table:
    """The columns f0, f1 and so on. `items` read the numbers by name, and SEEN."""
    given = {SEEN: _seen(numbers)}
    for name, unseen in numbers.unseen.items():
        own = numbers.table[name].to_numpy()
        given[name] = np.append(own, own.dtype.type(unseen))
    named = {f"f{at}": item for at, item in enumerate(items)}
    select = sql.select(named | sql.columns([POSITION]), "numbers")
    return evaluate_rows(Query(DUCKDB), select, {"numbers": pa.table(given)})


def code_table(fitted: Fitted, group: CodeGroup, numbers: Lookup) -> pa.Table:
    """The keys, SEEN and the features. An unseen level has NULL as its keys, and SEEN 0."""
    keys = numbers.table.select(range(len(numbers.parts)))
    keys = pa.concat_tables([keys, pa.Table.from_pylist([{}], keys.schema)])
    found = of_each_level(numbers, code_features(fitted, group, numbers))
    names = [*keys.column_names, SEEN, *found.column_names]
    return pa.table([*keys.columns, _seen(numbers), *found.columns], names=names)
