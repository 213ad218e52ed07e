"""Splitting text into words."""

from sqlenc import sql
from sqlenc.columns.keys import Words
from sqlenc.sql.dialects import Dialect
from sqlenc.sql.query import Query

PHRASE, WORD = "phrase", "word"


def splitter(dialect: Dialect) -> str:
    return dialect.require(
        dialect.words, "cannot split text into rows. Give each word a row or a column first."
    )


def split(query: Query, stem: str, phrases: str, key: Words) -> str:
    """A CTE with a row for each word of each phrase, leaving out empty ones. Both are keys."""
    dialect = query.dialect
    text = dialect.render(dialect.apply(dialect.key_text, sql.column(PHRASE)))
    body = splitter(dialect).format(
        phrases=phrases, text=text, separator=dialect.render(sql.literal(key.separator))
    )
    pieces = query.add(f"{stem}_pieces", sql.verbatim(body), "Each text, split at its separator")
    word = dialect.key(sql.column(WORD, pieces))
    items = {**sql.columns([PHRASE], pieces), WORD: word}
    return query.add(
        f"{stem}_words",
        sql.select(items, pieces, where=word.neq(dialect.key_literal(""))),
        "Its words",
    )
