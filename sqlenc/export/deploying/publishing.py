"""Puts a version in the place of the one before, and keeps what users have built on that."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlenc import sql
from sqlenc.backends.catalog import Attachment, Listed, Place, mentions
from sqlenc.errors import DatabaseError, brief, listing
from sqlenc.export.deploying.lookups import draft_beside, own_tables
from sqlenc.export.deploying.registry import MARK, Recipe, Registry, Version
from sqlenc.export.deploying.script import Script
from sqlenc.sql.statements import analyze_statements

_INDEX = "sqlenc_index_"


@dataclass
class Publication:
    script: Script
    registry: Registry
    old: Listed | None
    version: Version
    recipe: Recipe

    def __post_init__(self) -> None:
        self._place, self._database = self.script.place, self.script.database
        self._deploying, self._dialect = self._place.deploying, self._database.dialect
        self._old_shape = self._place.shape() if self.old else []
        self._old_columns = [name for name, *_ in self._old_shape]

    def run(self) -> None:
        """The new version goes live and is recorded, in one transaction where there are any."""
        self._check_dependents()
        draft = draft_beside(self._place) if self._needs_draft else None
        is_renamed = draft is not None and self._deploying.renames_together
        carried = self._carried((draft if draft and is_renamed else self._place).table)
        if draft:
            self._build(draft)
        with self.script.transaction():
            if self._place.find() != self.old:
                raise DatabaseError("Another deploy has just changed it.")
            if draft and is_renamed:
                self._finish(draft, carried)
                self._rename(draft)
            else:
                self._replace(draft)
                self._finish(self._place, carried)
            self.registry.add(self.script, self.version, self.recipe)

    def check_has_only(self, columns: Sequence[str]) -> None:
        """The columns that the old version was made with. Any other holds a user's data."""
        known = set(map(str.lower, columns))
        if added := [name for name in self._old_columns if name.lower() not in known]:
            raise DatabaseError(
                f"It has been given the column {listing(added)}, which would be lost. Move that "
                "elsewhere, or deploy with overwrite=True (--force)."
            )

    @cached_property
    def _in_place(self) -> bool:
        """Whether the old object can stay, or be replaced in one step."""
        kind = self.recipe.kind
        if self.old is None or self.old.kind != kind:
            return False
        if not self._deploying.binds_views:
            return kind in self._deploying.replaces
        if self.recipe.is_late or not self._place.can_be_bound():
            return False
        new: list[tuple[object, ...]]
        old, select = self._old_shape, self.recipe.select
        if self.script.is_dry and not own_tables(self._place).keys() >= set(self.recipe.lookups):
            old, new = [own[:1] for own in old], [(name,) for name in self.recipe.columns]
        else:
            no_rows = self._database.dialect.no_rows
            new = self._database.shape(f"SELECT * FROM ({select}) AS q {no_rows}")
        return old == (new[: len(old)] if kind == "VIEW" and self._deploying.views_grow else new)

    @property
    def _needs_draft(self) -> bool:
        if self._in_place:
            return False
        if self._dialect.loading.has_transactions:  # readers need not wait while it is computed
            return self._deploying.binds_views and self.recipe.kind == "TABLE"
        return self.old is not None

    def _is_kept(self, column: str) -> bool:
        return column.lower() in map(str.lower, self.recipe.columns)

    def _check_dependents(self) -> None:
        if self.old is None:
            return
        if referrers := self._place.referrers(self.old):
            raise DatabaseError(f"{listing(referrers)} has a foreign key to it. Drop that key.")
        lost = [name for name in self._old_columns if not self._is_kept(name)]
        is_dropped = self._deploying.binds_views and not self._in_place
        views = self._place.dependents(self.old) if lost or is_dropped else {}
        if broken := [
            name
            for name, text in views.items()
            if is_dropped or any(mentions(text, column) for column in lost)
        ]:
            raise DatabaseError(
                f"The view {listing(broken)} depends on it, and its kind or its columns would "
                "change. Keep them with keep= and by fitting with base=, or drop that view first."
            )

    def _carried(self, target: str) -> list[str]:
        """The statements that give the new object what the old one had."""
        attached: Sequence[Attachment] = self._place.attached(self.old, target) if self.old else []
        if self._in_place and self._deploying.binds_views:  # only a view's options are reset
            attached = [own for own in attached if own.what == "options"]
        statements = []
        for what, column, statement in attached:
            if statement is None:
                raise DatabaseError(
                    f"It has to be made anew, and would lose its {what}. Remove that first, and "
                    "add it again afterwards."
                )
            is_ours = _INDEX in statement or MARK.search(statement)
            if not is_ours and (column is None or self._is_kept(column)):
                statements.append(statement)
        return statements

    def _create(self, table: str, *, replacing: bool = False) -> str:
        deploying = self._deploying
        template = deploying.create_view if self.recipe.kind == "VIEW" else deploying.create_table
        if replacing:
            template = template.replace("CREATE", "CREATE OR REPLACE", 1)
            table += deploying.keeping_grants
        template += deploying.late_binding * self.recipe.is_late
        return template.format(table=table, select=self.recipe.select, mark=self.version.mark)

    def _build(self, draft: Place) -> None:
        with self.script.transaction():
            self.script.run(self._create(draft.table))
        if not self.script.is_dry and self._has_older_snapshots():
            with self.script.transaction():
                self._database.freeze(draft.table)

    def _has_older_snapshots(self) -> bool:
        """Most belong to short queries, which are given a moment to end."""
        if (query := self._deploying.catalog.snapshots) is None:
            return False
        older, deadline = set(self._database.rows(query)), time.monotonic() + 0.5
        while older and time.monotonic() < deadline:
            self._database.commit()
            time.sleep(0.02)
            older &= set(self._database.rows(query))
        return bool(older)

    def _rename(self, draft: Place) -> None:
        """The old object gets a draft's name, and is dropped with the unused lookups."""
        table, aside = self._place.table, draft_beside(self._place).table
        self.script.run(f"RENAME TABLE {table} TO {aside}, {draft.table} TO {table}")

    def _replace(self, draft: Place | None) -> None:
        run, table, kind = self.script.run, self._place.table, self.recipe.kind
        if self._in_place and kind in self._deploying.replaces:
            run(self._create(table, replacing=True))
        elif self._in_place:  # unlike TRUNCATE, this blocks no reader and empties no snapshot
            run(f"DELETE FROM {table}", f"INSERT INTO {table}\n{self.recipe.select}")
        else:
            run(*[f"DROP {self.old.kind} {table}"] if self.old else [])
            if draft is None or kind == "VIEW":  # not every engine can rename a view
                run(self._create(table))
            else:
                rename = self._dialect.loading.rename
                run(rename.format(table=draft.table, name=self._place.written, qualified=table))

    def _finish(self, place: Place, carried: Sequence[str]) -> None:
        is_view, mark = self.recipe.kind == "VIEW", str(self.version.mark)
        names = {"table": place.table, "name": place.written, "schema_dot": place.schema_dot}
        if template := self._deploying.mark_view if is_view else self._deploying.mark_table:
            added = MARK.sub("", self.old.comment).strip() if self.old else ""
            comment = place.literal(f"{added}\n{mark}".strip())
            self.script.run(template.format(mark=mark, comment=comment, **names))
        for statement in carried:
            try:
                self.script.run(statement)
            except DatabaseError as error:
                raise DatabaseError(
                    f"The new version cannot take {brief(statement)}: {error}. Drop that first."
                ) from None
        # SQLite looks at a view's text only now.
        shape = [] if self.script.is_dry else self._database.shape(place.nothing)
        for columns in self.recipe.indexes:
            digest = hashlib.sha256(repr([self._place.name, columns]).encode()).hexdigest()[:12]
            keys = ", ".join(self._index_key(name, shape) for name in columns)
            self.script.run(
                str(self._deploying.index).format(index=_INDEX + digest, keys=keys, **names)
            )
        self.script.run(*[] if is_view else analyze_statements(self._dialect, place.table))

    def _index_key(self, name: str, shape: Sequence[tuple[object, ...]]) -> str:
        code, prefix = self._deploying.index_prefix or (None, "")
        is_long = (name, code) in [column[:2] for column in shape]
        return self._dialect.render(sql.quoted(name)) + prefix * is_long
