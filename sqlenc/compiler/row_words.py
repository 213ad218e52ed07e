"""Features of a row's words, from its own text and without splitting that into rows."""

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.keys import Words
from sqlenc.compiler.context import Context, Encoded
from sqlenc.compiler.words import splitter
from sqlenc.encoders.levels import INDEX
from sqlenc.sql import Expr
from sqlenc.sql.identifiers import ascii_slug
from sqlenc.state.layout import FeatureGroup, HashedGroup


def columns(c: Context, group: FeatureGroup, key: Words) -> Encoded | None:
    """None if the engine has no way to go through a text's words."""
    splitter(c.query.dialect)  # so that serving works only where training does
    if not isinstance(group, HashedGroup):
        return _searched(c, group, key)
    return _hashed(c, group, key) if c.query.dialect.map_words else None


def _searched(c: Context, group: FeatureGroup, key: Words) -> Encoded:
    """Each word is put between two marks, and a fitted word is searched for with its marks."""
    size = len(key.separator)
    start, end, *_ = (char for char in map(chr, range(60, 63 + size)) if char not in key.separator)
    # Brackets keep a separator such as -- from overlapping itself.
    mark = start + key.separator + end if size > 1 else key.separator
    text = c.reader.source.exact(sql.coalesce(key.text(c.reader), ""))
    # The text gets a last character, since some engines' LENGTH ignores spaces at the end.
    doubled = sql.call("REPLACE", text, key.separator, mark * 2)
    marked = c.reader.source.exact(sql.concat(mark, doubled, mark + end))
    words = c.rows.let(f"{ascii_slug(key.name)}__words", marked)
    lookup = c.lookups.numbers[group]
    named = list(zip(lookup.table[0].to_pylist(), lookup.table[INDEX].to_pylist(), strict=True))
    tests: dict[float | None, list[Expr]] = {at: [] for at in range(len(c.fitted.names[group]))}
    for word, index in named:
        tests[index].append(exp.StrPosition(this=words, substr=sql.literal(mark + word + mark)) > 0)
    if (pool := lookup.unseen[INDEX]) in tests:
        # A text has another word if the fitted ones do not account for all of its letters.
        letters = exp.Length(this=sql.call("REPLACE", words, mark, ""))
        fitted = (sql.occurrences(words, mark + word + mark, mark * 2) for word, _ in named)
        tests[pool].append(letters > sql.added([sql.literal(1), *fitted]))
    return Encoded(
        [], [sql.indicator(sql.any_of(own)) if own else sql.literal(0) for own in tests.values()]
    )


def _hashed(c: Context, group: HashedGroup, key: Words) -> Encoded:
    """The words become one text of their buckets, such as <3><7><3>, in which each is counted."""
    dialect, signed = c.query.dialect, group.encoder.signed
    word = sql.verbatim(dialect.mapped_word)
    bucket, sign = group.encoder.bucket_and_sign(c.reader, key, word)
    start = sql.case((sign > 0, "<"), otherwise="<-") if signed else sql.literal("<")
    token = sql.case(
        (exp.Length(this=word) > 0, sql.concat(start, dialect.apply(dialect.text, bucket), ">")),
        otherwise="",
    )
    text = c.reader.source.exact(key.text(c.reader))
    mapped = str(dialect.map_words).format(
        text=dialect.one_line(text),
        separator=dialect.render(sql.literal(key.separator)),
        value=dialect.one_line(token),
    )
    joins, tokens = c.rows.once(
        f"{ascii_slug(key.name)[:30]}__buckets", sql.coalesce(sql.verbatim(mapped), ""), "TEXT"
    )

    def count(number: str) -> Expr:
        found = sql.occurrences(tokens, f"<{number}>", f"<{number}")
        return exp.Paren(this=found) if signed else found

    sums = (
        count(f"{at}") - count(f"-{at}") if signed else count(f"{at}")
        for at in range(group.encoder.buckets)
    )
    return Encoded(joins, [sql.cast(total, "INT") for total in sums])
