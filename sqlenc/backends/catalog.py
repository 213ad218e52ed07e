"""What a database's catalog says about one name, and about the tables beside it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import sqlglot
from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.database import Database
from sqlenc.errors import DatabaseError, PlanError, UnsupportedError, brief
from sqlenc.sql.dialects.deploying import Deploying
from sqlenc.sql.relations import name_parts, tables_read


class Listed(NamedTuple):
    schema: str
    name: str
    kind: str
    """VIEW or TABLE."""
    comment: str


class Attachment(NamedTuple):
    """A grant, an index or the like."""

    what: str
    column: str | None
    statement: str | None


@dataclass
class Place:
    """The name of a table or view, which need not exist."""

    database: Database
    text: str

    def __post_init__(self) -> None:
        dialect = self.database.dialect
        if dialect.deploying is None:
            raise UnsupportedError(
                f"sqlenc cannot make tables on {dialect.name}. Use export_lookups and sql."
            )
        self.deploying: Deploying = dialect.deploying
        self._parts = name_parts(self.text, dialect)
        if self.deploying.needs_schemas and len(self._parts) == 1:
            self._parts.insert(0, sql.quoted(self._current_schema()))
        *above, self.written = (part.sql(dialect.sqlglot_name) for part in self._parts)
        self.schema_dot = "".join(f"{part}." for part in above)
        self._database_dot = "".join(f"{part}." for part in above[:-1])
        self.table = self.schema_dot + self.written
        self.nothing = f"SELECT * FROM {self.table} {self.database.dialect.no_rows}"
        self.name = self._stored(self._parts[-1])
        if len(self.name.encode()) > (most := dialect.limits.table_name_bytes):
            raise PlanError(f"{brief(self.name)} is too long: {dialect.name} takes {most} bytes.")

    def beside(self, name: str) -> Place:
        return Place(self.database, self.schema_dot + name)

    def _stored(self, part: exp.Identifier) -> str:
        """A name in a form that is the same for all of its spellings."""
        own = sqlglot.Dialect.get_or_raise(self.database.dialect.sqlglot_name)
        return str(own.normalize_identifier(exp.Table(this=part.copy()).this).name)

    def spelled(self, name: str) -> str:
        """A stored name as SQL, in quotes only if it needs them."""
        plain = exp.Identifier(this=name, quoted=False)
        words = sqlglot.Dialect.get_or_raise(self.database.dialect.sqlglot_name).tokenize
        is_plain = re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and self._stored(plain) == name
        is_word = is_plain and words(name)[0].token_type is sqlglot.TokenType.VAR
        return name if is_word else sql.quoted(name).sql(self.database.dialect.sqlglot_name)

    def _current_schema(self) -> str:
        ((current,),) = self.database.rows(self.deploying.catalog.current_schema)
        if current is None:
            raise DatabaseError(
                f"The connection has no current schema. Put one before {brief(self.text)}."
            )
        return str(current)

    @cached_property
    def _schema(self) -> str:
        parts = self._parts
        return self._stored(parts[-2] if len(parts) > 1 else sql.quoted(self._current_schema()))

    def literal(self, text: str) -> str:
        return self.database.dialect.render(sql.literal(text))

    def _filled(self, query: str, **texts: str) -> str:
        texts = {"schema": self._schema, "table": self.table, **texts}
        texts["database"] = self._stored(self._parts[-3]) if len(self._parts) > 2 else ""
        literals = {name: self.literal(text) for name, text in texts.items()}
        return query.format(schema_dot=self.schema_dot, database_dot=self._database_dot, **literals)

    def _listing(self, start: str, *, everywhere: bool) -> Iterator[Listed]:
        query = self.deploying.catalog.tables
        if query is None:
            yield from self._shown(start, everywhere=everywhere)
            return
        tests = [f"LOWER(SUBSTR(table_name, 1, {len(start)})) = LOWER({self.literal(start)})"]
        tests += [f"LOWER(table_schema) = LOWER({self.literal(self._schema)})"] * (not everywhere)
        text = f"SELECT * FROM ({self._filled(query)}) AS listed WHERE {' AND '.join(tests)}"
        for schema, name, kind, comment in self.database.rows(text):
            yield Listed(schema, name, "VIEW" if kind.upper() == "VIEW" else "TABLE", comment or "")

    def _shown(self, start: str, *, everywhere: bool) -> Iterator[Listed]:
        database, schemas = self.database, [self._schema]
        if everywhere:
            schemas = [own.strip("`") for own, *_ in database.rows("SHOW SCHEMAS")]
        for schema in schemas:
            place = self._database_dot + database.dialect.render(sql.quoted(schema))
            for _, name, is_temporary, *_ in database.rows(f"SHOW TABLES IN {place}"):
                if name.lower().startswith(start.lower()) and not is_temporary:
                    table = f"{place}.{database.dialect.render(sql.quoted(name))}"
                    facts = dict(row[:2] for row in database.rows(f"DESCRIBE EXTENDED {table}"))
                    kind = "VIEW" if facts.get("Type") == "VIEW" else "TABLE"
                    yield Listed(schema, name, kind, facts.get("Comment", ""))

    def neighbours(self, start: str) -> list[Listed]:
        """The tables and views of its schema whose names start so, in any case."""
        found = list(self._listing(start, everywhere=False))
        here = {
            s for s in {own.schema for own in found} if self._stored(sql.quoted(s)) == self._schema
        }
        return [own for own in found if own.schema in here]

    def _is_called(self, name: str) -> bool:
        return name.lower() == self.name.lower() and self._stored(sql.quoted(name)) == self.name

    def among(self, listed: Iterable[Listed]) -> Listed | None:
        return next((own for own in listed if self._is_called(own.name)), None)

    def find(self) -> Listed | None:
        return self.among(self.neighbours(self.name))

    def namesakes(self) -> list[Place]:
        """The tables of this name in all schemas."""
        return [
            Place(self.database, self.written)
            if self._stored(sql.quoted(own.schema)) == self._schema
            else Place(self.database, f"{self.spelled(own.schema)}.{self.written}")
            for own in self._listing(self.name, everywhere=True)
            if own.schema and self._is_called(own.name)
        ]

    def shape(self) -> list[tuple[Any, ...]]:
        """Its columns and their types; none for a view that its source has broken."""
        try:
            return self.database.shape(self.nothing)
        except DatabaseError:
            if self.deploying.binds_views:  # where no view can break
                raise
            return []

    def _ask(self, query: str | None, own: Listed, **texts: str) -> list[tuple[Any, ...]]:
        if query is None:
            return []
        return self.database.rows(self._filled(query, schema=own.schema, name=own.name, **texts))

    def is_read_by(self, query: str) -> bool:
        if (tables := tables_read(query, self.database.dialect)) is None:
            return mentions(query, self.name)
        own = [(schema, self.name.lower()) for schema in ("", self._schema.lower())]
        return any((table.db.lower(), table.name.lower()) in own for table in tables)

    def in_full(self) -> Place:
        """The same name, with its schema."""
        start = self.schema_dot or f"{self.spelled(self._schema)}."
        return Place(self.database, start + self.written)

    def other_home(self) -> str | None:
        """The session's database, if this name is in another."""
        query = self.deploying.catalog.home
        found = self.database.rows(self._filled(query)) if query and self.schema_dot else []
        return next((self.spelled(name) for name, is_other in found if is_other), None)

    def can_be_bound(self) -> bool:
        """Whether an ordinary view can read it."""
        if (query := self.deploying.catalog.bound_columns) is None:
            return True
        qualifier = self._schema if self.schema_dot else ""
        ((count,),) = self.database.rows(self._filled(query, name=self.name, qualifier=qualifier))
        return bool(count)

    def dependents(self, own: Listed) -> dict[str, str]:
        """The name and text of each view that reads it."""
        query, mention = self.deploying.catalog.dependents, f"%{own.name.lower()}%"
        return {
            name: text or ""
            for name, text in self._ask(query, own, mention=mention)
            if text is None or (name != own.name and self.is_read_by(text))
        }

    def referrers(self, own: Listed) -> list[str]:
        return [name for (name,) in self._ask(self.deploying.catalog.referrers, own)]

    def attached(self, own: Listed, target: str) -> list[Attachment]:
        found = self._ask(self.deploying.catalog.attached, own, target=target)
        return [Attachment(*row) for row in found]


def mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE))
