"""SQL and text on their way through dbt's Jinja."""

from collections.abc import Callable, Sequence

from sqlenc import sql, templating
from sqlenc.sql import Expr
from sqlenc.sql.dialects import Dialect
from sqlenc.sql.dialects.base import Loading
from sqlenc.sql.relations import GivenSource, table_named

_MARK = "\0"  # no level or name in SQL can hold one
_ADAPTERS = {"mysql": ["mysql", "mariadb"], "tsql": ["sqlserver", "fabric", "synapse"]}


def adapters(dialect: Dialect) -> list[str]:
    """The values of `target.type` that speak a dialect."""
    return _ADAPTERS.get(dialect.name, [dialect.name])


def value(expression: str) -> Expr:
    """A place in SQL that dbt fills in."""
    return sql.verbatim(_MARK + expression + _MARK)


def relation(expression: str) -> Expr:
    return table_named(_MARK + expression + _MARK)


def source(expression: str) -> GivenSource:
    return GivenSource(relation(expression), frozenset())


def escaped(text: str) -> str:
    """Jinja acts on `{{`, `{%` and `{#`, and turns a carriage return into a line feed."""
    pieces = text.split(_MARK)
    pieces[::2] = [
        piece.replace("{", "{{ '{' }}").replace("\r", "{{ '\\r' }}") for piece in pieces[::2]
    ]
    pieces[1::2] = [f"{{{{ {expression} }}}}" for expression in pieces[1::2]]
    return "".join(pieces)


def dispatched(dialects: Sequence[Dialect], write: Callable[[Dialect], str]) -> str:
    """The SQL of whichever dialect dbt's target speaks."""
    branches = [(adapters(dialect), escaped(write(dialect))) for dialect in dialects]
    return templating.render("dbt/dispatch.sql", branches=branches).rstrip()


def data_type(kind: str, dialects: Sequence[Dialect], size: int | None = None) -> str:
    """For YAML: TEXT, DOUBLE, BIGINT or INT as dbt's target spells it. `size` is in bytes."""

    def spelled(loading: Loading) -> str:
        if size and loading.sized_text and not loading.index:
            return loading.sized_text.format(size=size)
        return loading.types.get(kind, kind).partition(" COLLATE")[0]

    by_adapter = {name: spelled(own.loading) for own in dialects for name in adapters(own)}
    first, *others = dict.fromkeys(by_adapter.values())
    return f"{{{{ {by_adapter!r}.get(target.type, {first!r}) }}}}" if others else first
