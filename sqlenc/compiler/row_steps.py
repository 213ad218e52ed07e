"""Names the values that a learner computes from a row's features."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.source import ALIAS
from sqlenc.compiler.context import Context
from sqlenc.compiler.joining import Joined
from sqlenc.compiler.prepared_rows import lateral, lateral_select
from sqlenc.errors import UnsupportedError
from sqlenc.sql import Expr


class RowSteps:
    """They go in lateral joins, or in CTEs where the result can leave them out of `src.*`.

    Otherwise they are written out wherever they are used.
    """

    def __init__(self, c: Context, rows: Joined) -> None:
        self._c, self.rows, dialect = c, rows, c.query.dialect
        self._can_hide = c.request.keep is not None or bool(dialect.star_except)
        self._is_lateral = bool(dialect.lateral) and not dialect.star_except
        self._fenced: exp.Select | None = None
        self._materializes = False
        self._require_keep(bool(rows.carried) and not self._can_hide, "keys")

    def _require_keep(self, must: bool, what: str) -> None:
        if must:
            raise UnsupportedError(
                f"With so many {what}, {self._c.query.dialect.name} needs the columns to keep. "
                "Name them with keep=."
            )

    def forbid_copies(self, what: str) -> None:
        """For steps that each read many values of the last, so that copies would multiply."""
        self._require_keep(not (self._can_hide or self._is_lateral), what)
        self._materializes = self._c.query.dialect.indexes_materialized

    def named(
        self, stem: str, comment: str, values: Mapping[str, Expr], *, are_reread: bool = True
    ) -> dict[str, Expr]:
        """Each step may read the values of those before it."""
        c, rows, items = self._c, self.rows, values
        if c.query.dialect.fences_by_offset and items:
            # Nested, since PostgreSQL fails where a lateral join reads its left 32,768 times.
            joins, inner = rows.joins, self._fenced
            if inner is not None:
                joins, items = joins[:-1], {**sql.columns(inner.named_selects), **items}
            self._fenced = sql.select(items, inner and sql.named(inner, "earlier__"))
            self._fenced.set("offset", exp.Offset(expression=sql.literal(0)))
            join = lateral_select(c.query.dialect, "learner__", self._fenced)
            self.rows = replace(rows, joins=[*joins, join])
        elif self._is_lateral and items:
            join = lateral(c.query.dialect, f"{stem}__", items)
            self.rows = replace(rows, joins=[*rows.joins, join])
        elif self._can_hide and items:
            select = c.rows.select(
                [sql.star(ALIAS), *sql.aliased(items)], rows.joins, table=rows.table
            )
            step = sql.aliased_table(
                c.query.add(
                    f"with_{stem}", select, comment, materialized=self._materializes or None
                ),
                ALIAS,
            )
            self.rows = Joined(step, [*rows.carried, *items], [], [])
            if fence := are_reread and c.query.dialect.fence_column:
                self._add_fence(stem, fence)
        else:
            return {name: sql.grouped(value) for name, value in values.items()}
        return sql.columns(values)

    def _add_fence(self, stem: str, value: str) -> None:
        name, rows = f"{stem}__fence", self.rows
        select = sql.select([sql.star(ALIAS), sql.alias(sql.verbatim(value), name)], rows.table)
        step = self._c.query.add(f"{stem}_once", select, "Keeps them from being computed again")
        self.rows = Joined(sql.aliased_table(step, ALIAS), [*rows.carried, name], [], [])

    def listed(
        self, stem: str, comment: str, values: Sequence[Expr], *, are_reread: bool = True
    ) -> list[Expr]:
        items = {f"{stem}__{at}": own for at, own in enumerate(values)}
        return list(self.named(stem, comment, items, are_reread=are_reread).values())
