"""The hashing trick."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal, Unpack

from sqlglot import exp

from sqlenc import sql
from sqlenc.columns.keys import Key, KeyLike
from sqlenc.columns.names import Numbered, Suffix
from sqlenc.columns.reader import Reader
from sqlenc.encoders.base import Encoder
from sqlenc.encoders.shared_options import NameOption
from sqlenc.options import FLAG, TEXT, integer, one_of, option
from sqlenc.sql import Expr

MAX_BUCKET_COLUMNS = 2**24
_ODD_DIGITS = "13579bdf"


class Hashing(Encoder):
    """The first eight hex digits of the level's MD5, modulo `buckets`. Nothing is stored.

    `output="columns"` gives a column for each bucket, and `"index"` the bucket's number.
    NULL sets no bucket, and its number is -1. `signed` counts -1 where the ninth hex digit is
    even. A list, or text with a `separator`, has each word hashed and the words added up.
    `trim` takes up to seven spaces off each end of each word.
    `shared` puts all the keys in one space, by hashing `column=value`.

    `like="category_encoders"` gives the columns of that library's HashingEncoder instead: the
    whole MD5 counts, shared keys are not told apart, and NULL is the text `nan`.

    `columns` are the keys, and `options` those of NameOption.

    >>> rows = pd.DataFrame({"shop": ["a", "b"]})
    >>> model = se.Plan([se.Hashing("shop", buckets=16, output="index")]).fit(rows)
    >>> model.transform(rows, keep=[]).round(3).values.tolist()
    [[9], [14]]
    """

    tag = "hashing"
    family = "hashed"
    takes_words = True

    buckets: int = option(32, integer(1))
    output: str = option("columns", one_of("columns", "index"))
    signed: bool = option(False, FLAG)
    separator: str | None = option(None, TEXT)
    trim: bool = option(False, FLAG)
    shared: bool = option(False, FLAG)

    like: str | None = option(None, one_of("category_encoders"))

    if TYPE_CHECKING:

        def __init__(
            self,
            *columns: KeyLike | Sequence[KeyLike],
            buckets: int = 32,
            output: Literal["columns", "index"] = "columns",
            signed: bool = False,
            separator: str | None = None,
            trim: bool = False,
            shared: bool = False,
            like: Literal["category_encoders"] | None = None,
            **options: Unpack[NameOption],
        ) -> None: ...

    def faults(self) -> Iterator[str]:
        if self.like and (self.output != "columns" or self.signed or self.separator):
            yield "like= does not go with output=, signed= or separator=."
        if self.output == "index" and self.separator is not None:
            yield "words fall in several buckets, so separator= needs output='columns'."
        if self.output == "columns" and self.buckets > MAX_BUCKET_COLUMNS:
            yield f"buckets is at most {MAX_BUCKET_COLUMNS:,}, or more with output='index'."

    @property
    def hashes(self) -> bool:
        return True

    @property
    def hashes_python_text(self) -> bool:
        return self.like is not None

    @property
    def takes_lists(self) -> bool:
        return self.output == "columns"

    @property
    def key_groups(self) -> list[tuple[Key, ...]]:
        together = self.shared and self.output == "columns"
        return [self.columns] if together else super().key_groups

    def suffixes(self) -> Sequence[Suffix] | Numbered:
        if self.output == "columns":
            return Numbered("hash", self.buckets)
        return [Suffix("hash"), Suffix("hash_sign")] if self.signed else [Suffix("hash")]

    def whole_digest_bucket(self, digest: Expr) -> Expr:
        """All 128 bits modulo the buckets, 32 at a time, so that nothing outgrows 64."""
        bucket = None
        for start in range(0, 32, 8):
            digits = (
                exp.Substring(this=digest, start=sql.literal(start + at + 1), length=sql.literal(1))
                for at in range(8)
            )
            values = (
                exp.StrPosition(this=sql.literal("123456789abcdef"), substr=digit)
                for digit in digits
            )
            word = sql.added(
                sql.cast(value, "BIGINT") * 16 ** (7 - at) for at, value in enumerate(values)
            )
            bucket = (word if bucket is None else bucket * 2**32 + word) % self.buckets
        return sql.cast(bucket, "BIGINT")

    def bucket_and_sign(self, reader: Reader, key: Key, text: Expr) -> tuple[Expr, Expr]:
        """The bucket that a text falls in, and what it adds there."""
        if self.shared:
            text = sql.concat(f"{key.name}=", text)
        bucket = sql.cast(reader.hash(text) % self.buckets, "BIGINT")
        if not self.signed:
            return bucket, sql.literal(1)
        dialect = reader.source.dialect
        digest = dialect.apply(dialect.md5, text)
        ninth = exp.Substring(this=digest, start=sql.literal(9), length=sql.literal(1))
        return bucket, sql.case((sql.among(ninth, _ODD_DIGITS), 1), otherwise=-1)

    def features_of(self, key: Key, text: str) -> tuple[int, ...]:
        """The same in Python, as features, for one row that cannot wait for a query."""
        prefix = f"{key.name}=" if self.shared else ""
        digest = hashlib.md5((prefix + text).encode(), usedforsecurity=False).hexdigest()
        bucket = int(digest[:8], 16) % self.buckets
        sign = -1 if self.signed and digest[8] not in _ODD_DIGITS else 1
        if self.output == "index":
            return (bucket, sign) if self.signed else (bucket,)
        return (0,) * bucket + (sign,) + (0,) * (self.buckets - bucket - 1)
