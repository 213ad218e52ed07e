"""Recognises rows again by a small sample of their ids, of which only hashes leave the engine.

Each id has a rank, which is a hash, and a batch keeps the ids of the lowest ranks: a bottom-k
sketch. So the same rows give the same sample in any order and on any engine. A batch also keeps
its last few ids, since the end of a large batch is what tends to be sent again.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.inputs import Input
from sqlenc.backends.rows import Rows, run_all
from sqlenc.columns.reader import PRIME, Reader
from sqlenc.columns.types import ColumnType
from sqlenc.sql import Expr
from sqlenc.sql.query import Query
from sqlenc.state.fitted import ID_SAMPLE_SCHEMA, RowSummary
from sqlenc.state.layout import Layout
from sqlenc.stats.horizon import MOMENT

SIZE = 128
LAST = 16
BATCHES = 16
"""The newest batches have a sample each, and all older ones share one."""
_DESCRIBED_KEYS = 8
_SPARE = 8

_Items = dict[str, Expr]
_Choose = Callable[[_Items], dict[str, Any]]
"""Gives the clauses of a SELECT over some columns."""


def described_keys(layout: Layout) -> dict[str, ColumnType]:
    keys = [(name, kind) for name, kind in layout.types.keys.items() if kind is not ColumnType.LIST]
    return dict(sorted(keys)[:_DESCRIBED_KEYS])


def _described(layout: Layout, reader: Reader) -> tuple[_Items, _Items]:
    """Texts and numbers that tell what a row holds."""
    source, texts, numbers = reader.source, _Items(), _Items()
    for at, (name, kind) in enumerate(described_keys(layout).items()):
        (texts if kind.is_text else numbers)[f"key_{at}"] = source.read(name, kind)
    if layout.label:
        numbers["y"] = sql.double(layout.label.value(source)) + sql.literal(layout.label.shift)
    return texts, numbers


def coarse_hash(number: Expr, digits: int = 6) -> Expr:
    """An integer for a double of any size, which engines agree on but for rare rounding."""
    shifted = sql.added([exp.Abs(this=sql.clamp(number, -1e300, 1e300)), 1])
    size = sql.cast(exp.Floor(this=sql.times(exp.Ln(this=shifted), 10**digits)), "BIGINT")
    return sql.case((number < 0, exp.Neg(this=size)), (number >= 0, size))


def _chosen(layout: Layout, query: Query, reader: Reader, choose: _Choose, more: _Items) -> str:
    """Add a CTE of the chosen rows, with their ids, ranks and times and some `more` columns."""
    column = next(iter(layout.plan.horizons), None)
    items = {
        "row_key": reader.identity(),
        "id_rank": reader.shuffled(reader.serial(), "id sample"),
        MOMENT: reader.moment(column) if column else sql.cast(0, "BIGINT"),
    }
    rows = query.add("ranked_rows", sql.select(items | more, reader.source.table))
    columns = sql.columns([*items, *more], rows)
    return query.add("chosen_rows", sql.select(columns, rows, **choose(columns)))


def _fetch(
    layout: Layout,
    data: Rows,
    choose: _Choose,
    *,
    content: bool = True,
) -> list[dict[str, int]]:
    """Hashes of the rows that some clauses choose. Only those rows are hashed in full."""
    data = replace(data, checked=layout.plan.summarised_columns)
    if content and isinstance(data, Input) and data.is_large:  # DuckDB would convert each key
        reader = layout.reader(data.source(query := data.query()))
        chosen = _chosen(layout, query, reader, choose, {"place": reader.source.position()})
        data = data.take(data.fetch(query, sql.select([sql.column("place")], chosen))[0])
    reader = layout.reader(data.source(query := data.query()))
    kind, dialect = layout.types.identities[str(layout.plan.row_id)], query.dialect
    texts, numbers = _described(layout, reader) if content else ({}, {})
    chosen = _chosen(layout, query, reader, choose, texts | numbers)
    own = sql.columns(["row_key", "id_rank", MOMENT, *texts, *numbers], chosen)
    id_text = dialect.apply(dialect.key_text if kind.is_text else dialect.text, own["row_key"])
    parts = [reader.hash(own[name]) for name in texts]
    parts += [coarse_hash(sql.double(own[name])) for name in numbers]
    hashes = {
        "id_rank": own["id_rank"],
        "id_hash": reader.hash(sql.concat("id:", id_text)),
        "content": sql.added(
            [0, *(sql.times(sql.coalesce(part, -1), at) for at, part in enumerate(parts, 1))]
        ),
        MOMENT: own[MOMENT],
    }
    found: list[dict[str, int]] = data.fetch(query, sql.select(hashes, chosen)).to_pylist()
    return found


def _table(rows: Sequence[dict[str, int]], below: int) -> pa.Table:
    """Sorted, and without repeats."""
    entries = {(r["id_rank"], r["id_hash"], r["content"], float(r[MOMENT]), below, 0) for r in rows}
    columns = zip(*sorted(entries), strict=True) if entries else [()] * len(ID_SAMPLE_SCHEMA)
    return pa.table([list(column) for column in columns], ID_SAMPLE_SCHEMA)


def _first(
    layout: Layout,
    data: Rows,
    clauses: _Choose,
    likely: Callable[[_Items], Expr] | None,
    count: int,
    *,
    content: bool = True,
) -> list[dict[str, int]]:
    """The first rows in some order. Sorting only the `likely` ones nearly always finds them."""
    for test in [likely, None] if likely else [None]:
        rows = _fetch(
            layout,
            data,
            lambda c, test=test: clauses(c) | {"limit": count, "where": test and test(c)},  # type: ignore[misc]
            content=content,
        )
        if len(rows) == count:
            break
    return rows


def lowest(layout: Layout, data: Rows, rows: int) -> pa.Table:
    bound = PRIME * _SPARE * SIZE // max(rows, 1)
    # A rank names its id twice, and in a filter DuckDB would hash a text id both times.
    is_text = layout.types.identities[str(layout.plan.row_id)].is_text
    likely = (lambda c: c["id_rank"] < bound) if bound < PRIME and not is_text else None
    found = _first(layout, data, lambda c: {"order": [c["id_rank"]]}, likely, SIZE + 1)
    # The limit may cut through the rows of the highest rank, so that rank is left out.
    below = max(row["id_rank"] for row in found) if len(found) > SIZE else PRIME
    return _table([row for row in found if row["id_rank"] < below], below)


def take(layout: Layout, data: Rows, summary: RowSummary) -> pa.Table | None:
    """The sample of one batch, if the plan has a row id."""
    plan, rows = layout.plan, summary.bounds.rows
    if plan.row_id is None:
        return None
    if rows <= SIZE:
        return lowest(layout, data, rows)
    order, likely = [MOMENT, "row_key"] if plan.horizons else ["row_key"], None
    if not (plan.horizons or layout.types.identities[plan.row_id].is_text):
        low, high = map(int, summary.ids)
        bound = max(high - (high - low) * _SPARE * SIZE // rows - LAST, low)
        likely = lambda c: c["row_key"] >= sql.literal(bound)  # noqa: E731

    def at_end(columns: _Items) -> dict[str, Any]:
        return {"order": [exp.Ordered(this=columns[name], desc=True) for name in order]}

    jobs = [
        lambda: lowest(layout, data, rows),
        lambda: _table(_first(layout, data, at_end, likely, LAST, content=False), 0),
    ]
    return pa.concat_tables(run_all(data, jobs))


def _ids(sample: pa.Table) -> np.ndarray[tuple[int], np.dtype[np.int64]]:
    return np.asarray(sample["id_rank"].to_numpy() * 2**32 + sample["id_hash"].to_numpy())


def found_in(sample: pa.Table, layout: Layout, data: Rows) -> pa.Table:
    """The rows of `data` that may be in a sample."""
    ranks = sorted(set(sample["id_rank"].to_pylist()))
    if not ranks:
        return sample

    def among(columns: _Items) -> dict[str, object]:
        return {"where": sql.among(columns["id_rank"], ranks), "limit": 50 * len(ranks)}

    return _table(_fetch(layout, data, among), PRIME)


def repeats(sample: pa.Table, found: pa.Table, rows: int) -> bool:
    """Whether a new batch repeats a material part of what was counted.

    That is a hundredth of its `rows`, by estimate, or the whole end of an earlier batch.
    """
    below, batch = sample["below"].to_numpy(), sample["batch"].to_numpy()
    is_found, is_last = np.isin(_ids(sample), _ids(found)), below == 0
    ends = np.bincount(batch[is_found & is_last])
    # An id is in two samples as often as it is in the thinner one.
    reach = min(filter(None, found["below"].to_pylist()), default=PRIME)
    estimate = np.sum(PRIME / np.minimum(below[is_found & ~is_last], reach))
    return bool(estimate >= max(rows / 100, 1) or (ends >= LAST).any())


def _uniform(sample: pa.Table) -> pa.Table:
    """The ids of low rank, from all batches at the same rate."""
    sample = sample.filter(pc.field("below") > 0)
    ranks = np.sort(sample["id_rank"].to_numpy())
    below = min([*sample["below"].to_pylist(), *ranks[SIZE : SIZE + 1], PRIME])
    sample = sample.filter(pc.field("id_rank") < below)
    return sample.set_column(
        ID_SAMPLE_SCHEMA.names.index("below"), "below", pa.repeat(int(below), len(sample))
    )


def _numbered(sample: pa.Table, batches: object) -> pa.Table:
    return sample.set_column(
        ID_SAMPLE_SCHEMA.names.index("batch"), "batch", pa.array(batches, pa.int64())
    )


def combined(older: pa.Table | None, newer: pa.Table | None) -> pa.Table | None:
    """One sample of bounded size, in which batch 0 is the newest."""
    if older is None or newer is None or not len(newer):
        return newer if older is None else older
    steps = int(newer["batch"].to_numpy().max(initial=0)) + 1
    older = _numbered(older, np.minimum(older["batch"].to_numpy() + steps, BATCHES))
    both, is_old = pa.concat_tables([newer, older]), pc.field("batch") == BATCHES
    return pa.concat_tables([both.filter(~is_old), _uniform(both.filter(is_old))]).combine_chunks()


def without(sample: pa.Table, first: float, last: float) -> pa.Table:
    return sample.filter((pc.field(MOMENT) < float(first)) | (pc.field(MOMENT) > float(last)))


def is_telling(sample: pa.Table) -> bool:
    """False if nearly all the rows have one rank, as they do with a constant id."""
    return bool(sample["below"].to_numpy().any())


def difference(fitted: pa.Table, given: pa.Table) -> str | None:
    """How the rows of a new sample differ from the fitted ones, if they are other rows.

    A few rows may hold other values, as corrections do. Training counts them as they are given.
    """
    below = min(filter(None, pa.concat_tables([fitted, given])["below"].to_pylist()), default=0)
    ours, theirs = (
        own.filter((pc.field("below") > 0) & (pc.field("id_rank") < below))
        for own in (fitted, given)
    )
    if set(_ids(ours)) != set(_ids(theirs)) or not len(given):
        return "they have other row ids than the fitted rows"
    old, new = (
        set(zip(_ids(own), own["content"].to_pylist(), strict=True)) for own in (ours, theirs)
    )
    if len(new - old) > len(new) / 2:
        return "under the same row ids, most of them hold other values than the fitted rows"
    return None
