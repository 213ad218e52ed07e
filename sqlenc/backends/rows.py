"""Rows to fit on, wherever they are."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

import pyarrow as pa

from sqlenc import sql
from sqlenc.backends.threads import side_by_side
from sqlenc.columns.canonical.spelling import Notation
from sqlenc.columns.source import Source
from sqlenc.columns.types import Field
from sqlenc.errors import DataError, brief, listing, nearest
from sqlenc.sql import Expr
from sqlenc.sql.query import Query

HEAD_ROWS = 100


@dataclass(frozen=True, kw_only=True)
class Rows:
    columns: list[str] = field(default_factory=list)
    fields: dict[str, Field] = field(default_factory=dict)
    """The columns asked for, under the names that they were asked for by."""
    format: str | None = None
    """csv, excel, parquet or json, for files."""
    notation: Notation = field(default_factory=Notation)
    empty_rows: int = 0
    """Rows of a CSV that had nothing but separators, once they have been counted."""

    checked: Collection[str] = ()
    """The columns whose values the row summary has checked, so that later scans need not."""

    def query(self) -> Query:
        raise NotImplementedError

    def source(self, query: Query, *, positions: bool = False) -> Source:
        raise NotImplementedError

    def fetch(self, query: Query, select: Expr) -> pa.Table:
        raise NotImplementedError

    def fetch_sorted(self, query: Query, select: Expr, keys: Sequence[str]) -> pa.Table:
        """In the order of the keys' bytes, with NULL last."""
        found = self.fetch(query, select)
        order = [(key, "ascending") for key in keys if not pa.types.is_null(found[key].type)]
        return found.sort_by(order) if order else found

    def head(self, name: str) -> list[str]:
        """A few values of a column as text, leaving out NULL."""
        raise NotImplementedError

    @property
    def is_empty(self) -> bool:
        raise NotImplementedError

    def ask(self, items: Callable[[Source], dict[str, Expr]], **clauses: Any) -> pa.Table:
        """One SELECT straight over the rows."""
        query = self.query()
        source = self.source(query)
        return self.fetch(query, sql.select(items(source), source.table, **clauses))

    def count(self) -> int:
        return int(self.ask(lambda _: {"n": sql.count()})[0][0].as_py())

    def where(self, test: Callable[[Source], Expr]) -> Self:
        """Those of the rows that pass a test."""
        raise NotImplementedError

    @property
    def is_at_hand(self) -> bool:
        """Whether they are a frame that need not go through a connection of the user's."""
        return False

    def values_of(self, name: str) -> Rows:
        """Rows that have each of a column's values at least once; fewer, if that is quicker."""
        return self

    def is_categorical(self, name: str) -> bool:
        """Whether a column's type says that it holds categories."""
        return self.fields[name].type.startswith("ENUM")

    def categories(self, name: str) -> pa.Table | None:
        """The categories of an ordered categorical or an enum, as a table of one column."""
        return None

    @contextmanager
    def parsed_once(self) -> Iterator[Self]:
        """The same rows, ready for work that scans them several times."""
        yield self


def folded(name: str) -> str:
    return name.strip().casefold()


def find_columns(
    wanted: Sequence[str], columns: Sequence[str], *, is_csv: bool = False
) -> dict[str, int]:
    """Each name's place: that of the same name, or else of one in another case or with spaces."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for at, column in enumerate(columns):
        exact.setdefault(column, []).append(at)
        loose.setdefault(folded(column), []).append(at)
    places, faults = {}, []
    for name in wanted:
        match exact.get(name) or loose.get(folded(name), []):
            case [only]:
                places[name] = only
            case []:
                faults.append(f"The data has no column {brief(name)}. {nearest(name, columns)}")
            case several:
                names = listing(columns[at] for at in several)
                faults.append(
                    f"The data has several columns like {brief(name)}: {names}. Rename all but one."
                )
    if faults and is_csv and not places:
        faults.append(
            "If those are not the header's names, a title stands above the header, or some row has "
            "another number of fields. Set skip= or separator= on File (--skip, --separator). "
            "If there is no header, give header=False and names= (--no-header, --names)."
        )
    if faults:
        raise DataError("\n".join(faults))
    return places


def run_all(rows: Rows, jobs: Sequence[Callable[[], Any]]) -> list[Any]:
    """Jobs on a frame overlap, since much of each runs on one thread."""
    return side_by_side(jobs, rows=rows.count() if rows.is_at_hand else 0)
