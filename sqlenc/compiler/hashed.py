"""Encoders in which each text hits some columns: Hashing, and codes over words."""

from __future__ import annotations

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.keys import Key, Words
from sqlenc.compiler.context import Context, Encoded, Entries
from sqlenc.compiler.words import PHRASE, WORD, split
from sqlenc.encoders.hashing import Hashing
from sqlenc.encoders.levels import INDEX
from sqlenc.sql import Expr
from sqlenc.sql.query import Query
from sqlenc.state.layout import FeatureGroup

SLOT, AMOUNT = "slot", "amount"


def _phrase(c: Context, group: FeatureGroup, key: Key) -> Expr:
    if isinstance(key, Words):
        return key.value(c.reader)
    text = key.text(c.reader)
    return c.reader.source.key(
        sql.coalesce(text, "nan") if group.encoder.options().get("like") else text
    )


def _whole_digest_hits(query: Query, stem: str, table: str, text: Expr, hashing: Hashing) -> str:
    dialect = query.dialect
    items = {
        **sql.columns([PHRASE], table),
        "digest": dialect.apply(dialect.md5, dialect.apply(dialect.key_text, text)),
    }
    digests = query.add(f"{stem}_digests", sql.select(items, table), materialized=True)
    slot = hashing.whole_digest_bucket(sql.column("digest", digests))
    hits = {**sql.columns([PHRASE], digests), SLOT: slot, AMOUNT: sql.cast(1, "INT")}
    return query.add(f"{stem}_hits", sql.select(hits, digests), materialized=True)


def _hits(c: Context, group: FeatureGroup, key: Key) -> str:
    """A CTE with a row for each column that each distinct text hits."""
    query, stem = c.query, c.label(group)
    texts = sql.select({PHRASE: _phrase(c, group, key)}, c.reader.source.table, distinct=True)
    table = query.add(f"{stem}_texts", texts)  # so that each is split or hashed once
    text = sql.column(PHRASE, table)
    if isinstance(key, Words):
        table = split(query, stem, table, key)
        text = sql.column(WORD, table)
    own = sql.columns([PHRASE], table)
    if isinstance(group.encoder, Hashing) and group.encoder.like:
        return _whole_digest_hits(query, stem, table, text, group.encoder)
    if isinstance(group.encoder, Hashing):
        slot, amount = group.encoder.hit(
            c.reader, key, query.dialect.apply(query.dialect.key_text, text)
        )
        hits = sql.select(
            {**own, SLOT: slot, AMOUNT: sql.cast(amount, "INT")}, table, where=sql.not_null(text)
        )
        return query.add(f"{stem}_hits", hits, materialized=True)
    lookup = c.numbers(group)
    known = query.add_table(f"{stem}_codes", lookup.table)
    # On ClickHouse the cast makes the column nullable, or a row without a hit would read as 0.
    slot = sql.cast(sql.coalesce(sql.column(INDEX, known), lookup.unseen[INDEX]), "BIGINT")
    join = sql.left_join(known, [sql.equal(text, sql.column(lookup.table.column_names[0], known))])
    return query.add(
        f"{stem}_hits",
        sql.select({**own, SLOT: slot, AMOUNT: sql.cast(1, "INT")}, table, [join], distinct=True),
    )


def _join(c: Context, group: FeatureGroup, key: Key, table: str) -> exp.Join:
    return sql.left_join(table, [sql.equal(_phrase(c, group, key), sql.column(PHRASE, table))])


def _columns(c: Context, group: FeatureGroup, key: Key) -> Encoded:
    hits = _hits(c, group, key)
    slot, amount = sql.column(SLOT, hits), sql.column(AMOUNT, hits)
    width = len(c.fitted.names[group])
    features = [sql.case((sql.equal(slot, at), amount), otherwise=0) for at in range(width)]
    if not isinstance(key, Words):
        return Encoded([_join(c, group, key, hits)], features)
    sums = {
        f"slot_{at}": sql.cast(sql.total(feature), "INT") for at, feature in enumerate(features)
    }
    text = sql.columns([PHRASE], hits)
    table = c.query.add(
        f"{c.label(group)}_sums", sql.select({**text, **sums}, hits, group=text.values())
    )
    return Encoded(
        [_join(c, group, key, table)], [sql.coalesce(sql.column(name, table), 0) for name in sums]
    )


def _index(c: Context, group: FeatureGroup, hashing: Hashing) -> Encoded:
    joins: list[exp.Join] = []
    if c.query.dialect.hashes_distinct_first:
        hits = _hits(c, group, group.key)
        joins.append(_join(c, group, group.key, hits))
        slot, sign = sql.column(SLOT, hits), sql.column(AMOUNT, hits)
    else:
        text = group.key.text(c.reader)
        slot, sign = hashing.hit(c.reader, group.key, text)
        sign = sql.case((sql.not_null(text), sign))
    features = [sql.coalesce(slot, -1), sql.coalesce(sign, 0)]
    return Encoded(joins, features[: 1 + hashing.signed])


def _gives_index(group: FeatureGroup) -> Hashing | None:
    encoder = group.encoder
    return encoder if isinstance(encoder, Hashing) and encoder.output == "index" else None


def wide(c: Context, group: FeatureGroup) -> Encoded:
    if hashing := _gives_index(group):
        return _index(c, group, hashing)
    each = [_columns(c, group, key) for key in group.keys]
    features: list[Expr] = [
        sql.added(terms) for terms in zip(*(e.features for e in each), strict=True)
    ]
    return Encoded([join for encoded in each for join in encoded.joins], features)


def long(c: Context, group: FeatureGroup) -> list[Entries] | None:
    if _gives_index(group):
        return None
    tables = ((key, _hits(c, group, key)) for key in group.keys)
    return [
        Entries([_join(c, group, key, hits)], sql.column(SLOT, hits), sql.column(AMOUNT, hits))
        for key, hits in tables
    ]
