"""Encoders in which a text hits some columns: Hashing, and codes over words.

Where all rows will be read, each distinct text is split and hashed once, and then joined.
Otherwise each row works on its own text, so that asking for one row reads no other.
"""

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.keys import Key, Words
from sqlenc.compiler import row_words
from sqlenc.compiler.context import Context, Encoded, Entries
from sqlenc.compiler.words import PHRASE, WORD, split
from sqlenc.encoders.levels import INDEX
from sqlenc.sql import Expr
from sqlenc.sql.identifiers import ascii_slug
from sqlenc.state.layout import FeatureGroup, HashedGroup

SLOT, AMOUNT = "slot", "amount"


def _phrase(c: Context, group: FeatureGroup, key: Key) -> Expr:
    text = key.text(c.reader)
    text = sql.coalesce(text, "nan") if group.encoder.hashes_python_text else text
    return c.rows.let(f"{ascii_slug(key.name)}__text", c.reader.source.key(text))


def _hits(c: Context, group: FeatureGroup, key: Key) -> str:
    """A CTE with a row for each column that each distinct text hits."""
    query, dialect, stem = c.query, c.query.dialect, c.layout.labels[group]
    texts = c.rows.select({PHRASE: _phrase(c, group, key)}, distinct=True)
    table = query.add(f"{stem}_texts", texts, "Each distinct text")
    text = sql.column(PHRASE, table)
    if isinstance(key, Words):
        table = split(query, stem, table, key)
        text = sql.column(WORD, table)
    own, one, comment = (
        sql.columns([PHRASE], table),
        sql.cast(1, "INT"),
        "The columns that each text hits",
    )
    if not isinstance(group, HashedGroup):
        lookup = c.lookups.numbers[group]
        known = query.add_table(lookup.name, lookup.table, "The column of each fitted word")
        # On ClickHouse the cast makes the column nullable, or a row without a hit would read as 0.
        slot = sql.cast(sql.coalesce(sql.column(INDEX, known), lookup.unseen[INDEX]), "BIGINT")
        join = sql.left_join(
            known, [sql.equal(text, sql.column(lookup.table.column_names[0], known))]
        )
        return query.add(
            f"{stem}_hits",
            sql.select({**own, SLOT: slot, AMOUNT: one}, table, [join], distinct=True),
            comment,
        )
    plain = dialect.apply(dialect.key_text, text)
    if group.encoder.like:
        digests = sql.select({**own, "digest": dialect.apply(dialect.md5, plain)}, table)
        table = query.add(f"{stem}_digests", digests, "Its MD5", materialized=True)
        slot = group.encoder.whole_digest_bucket(sql.column("digest", table))
        hits = sql.select({**sql.columns([PHRASE], table), SLOT: slot, AMOUNT: one}, table)
    else:
        slot, sign = group.encoder.bucket_and_sign(c.reader, key, plain)
        hits = sql.select(
            {**own, SLOT: slot, AMOUNT: sql.cast(sign, "INT")}, table, where=sql.not_null(text)
        )
    return query.add(f"{stem}_hits", hits, comment, materialized=True)


def _join(c: Context, group: FeatureGroup, key: Key, table: str) -> exp.Join:
    same = sql.equal(_phrase(c, group, key), sql.column(PHRASE, table))
    return sql.left_join(table, [c.query.dialect.with_digest(same)])


def _entries(c: Context, group: FeatureGroup, key: Key) -> Entries:
    """Each hit of the row's text. A text that is not split has one, whose place may be NULL."""
    if c.request.reads_all_rows or isinstance(key, Words) or not isinstance(group, HashedGroup):
        hits = _hits(c, group, key)
        return Entries(
            [_join(c, group, key, hits)], sql.column(SLOT, hits), sql.column(AMOUNT, hits)
        )
    hashing, stem, dialect = group.encoder, ascii_slug(key.name)[:30], c.query.dialect
    text = dialect.apply(dialect.key_text, _phrase(c, group, key))
    joins: list[exp.Join] = []

    def once(name: str, value: Expr, kind: str) -> Expr:
        more, column = c.rows.once(f"{stem}__{name}", value, kind)
        joins.extend(more)
        return column

    if hashing.like:
        slot, sign = (
            hashing.whole_digest_bucket(
                once("digest", dialect.apply(dialect.md5, text), "CHAR(32)")
            ),
            sql.literal(1),
        )
    else:
        slot, sign = hashing.bucket_and_sign(c.reader, key, text)
    slot, sign = (
        once("bucket", slot, "BIGINT"),
        once("sign", sign, "INT") if hashing.signed else sign,
    )
    return Entries(joins, slot, sign)


def _columns(c: Context, group: FeatureGroup, key: Key) -> Encoded:
    width = len(c.fitted.names[group])
    if (
        isinstance(key, Words)
        and not c.request.reads_all_rows
        and (own := row_words.columns(c, group, key))
    ):
        return own
    if not isinstance(key, Words):
        hit = _entries(c, group, key)
        amount = hit.value if isinstance(group, HashedGroup) and group.encoder.signed else 1
        return Encoded(
            hit.joins,
            [sql.case((sql.equal(hit.place, at), amount), otherwise=0) for at in range(width)],
        )
    hits = _hits(c, group, key)
    text, slot, amount = sql.columns([PHRASE, SLOT, AMOUNT], hits).values()
    sums = {
        f"slot_{at}": sql.cast(
            sql.total(sql.case((sql.equal(slot, at), amount), otherwise=0)), "INT"
        )
        for at in range(width)
    }
    select = sql.select({PHRASE: text, **sums}, hits, group=[text])
    table = c.query.add(f"{c.layout.labels[group]}_sums", select, "The features of each text")
    return Encoded(
        [_join(c, group, key, table)], [sql.coalesce(sql.column(name, table), 0) for name in sums]
    )


def _gives_index(group: FeatureGroup) -> bool:
    return isinstance(group, HashedGroup) and group.encoder.output == "index"


def wide(c: Context, group: FeatureGroup) -> Encoded:
    if _gives_index(group):
        hit = _entries(c, group, group.key)
        sign = sql.case((sql.not_null(hit.place), hit.value), otherwise=0)
        return Encoded(hit.joins, [sql.coalesce(hit.place, -1), sign][: len(c.fitted.names[group])])
    each = [_columns(c, group, key) for key in group.keys]
    features = [sql.added(terms) for terms in zip(*(e.features for e in each), strict=True)]
    return Encoded([join for encoded in each for join in encoded.joins], features)


def long(c: Context, group: FeatureGroup) -> list[Entries] | None:
    return None if _gives_index(group) else [_entries(c, group, key) for key in group.keys]
