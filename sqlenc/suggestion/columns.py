"""What each column holds."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sqlglot import exp

from sqlenc import sql
from sqlenc.backends.inputs import Input
from sqlenc.backends.rows import Rows
from sqlenc.columns.keys import Clean, Column, DatePart, Part
from sqlenc.columns.reader import ColumnTypes, Reader
from sqlenc.columns.source import Source
from sqlenc.columns.types import MISSING_TEXTS, NUMBER_PATTERN, ColumnType
from sqlenc.errors import DataError
from sqlenc.fitting.column_types import Profile
from sqlenc.sql import Expr
from sqlenc.sql.dialects import DUCKDB

Shape = Literal["category", "whole", "fraction", "time", "list", "tags", "prose", "other"]
_BY_FAMILY: dict[str, Shape] = {
    "integer": "whole",
    "float": "whole",
    "boolean": "category",
    "null": "category",
    "list": "list",
}
_CODE_WORDS = {
    "id",
    "key",
    "code",
    "zip",
    "zipcode",
    "postcode",
    "no",
    "nr",
    "type",
    "class",
    "category",
    "group",
    "sku",
    "uuid",
}
_NOTABLY = 0.02
_TIME = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?"


@dataclass(frozen=True)
class Facts:
    name: str
    shape: Shape
    rows: int
    levels: int
    """NULL counts as one."""
    nulls: int
    is_dense: bool = False
    """Whether its whole numbers leave few gaps, as a row number's do."""
    commonest: int = 0
    """The rows of its commonest level."""
    separator: str | None = None
    """Between its tags."""
    span: float | None = None
    """From its least number to its greatest."""
    clean_levels: int | None = None
    """Its levels once it is cleaned, if that makes them notably fewer."""
    date_parts: Sequence[str] = ()
    """Those in which its times differ."""

    @property
    def is_unique(self) -> bool:
        return self.levels == self.rows > 1 and not self.nulls

    @property
    def is_named_like_a_code(self) -> bool:
        words = re.findall("[A-Z]?[a-z]+|[A-Z]+", self.name)
        return bool(words) and words[-1].lower() in _CODE_WORDS

    def value(self, source: Source) -> Expr:
        if self.shape == "whole" and source.fields[self.name].family == "integer":
            return source.column(self.name)
        if self.shape in ("whole", "fraction"):
            return source.number(self.name)
        dialect = source.dialect
        return source.exact(dialect.apply(dialect.text, source.column(self.name)))


def _tag_separator(head: Sequence[str]) -> str | None:
    """Tags vary in number and recur in any place, which the parts of `Paris, France` do not."""
    for separator in ",|;":
        lists = [[tag.strip() for tag in text.split(separator)] for text in set(head)]
        first, later = {tags[0] for tags in lists}, {tag for tags in lists for tag in tags[1:]}
        are_short = all(tag.count(" ") < 3 for tag in first | later)
        recur = len(first & later) >= max(2, min(len(first), len(later)) / 3)
        is_numeric = all(re.fullmatch(r"-?\d+(,\d+)?", text.strip()) for text in head)
        if recur and are_short and len(set(map(len, lists))) > 1 and not is_numeric:
            return separator
    return None


def _text_shape(data: Input, name: str) -> Shape:
    head = [text for text in data.head(name) if text.strip().lower() not in MISSING_TEXTS]
    number = NUMBER_PATTERN.replace(r"\.", re.escape(data.notation.decimal or "."))
    if head and all(re.fullmatch(_TIME, text) for text in head):
        return "time"
    if head and all(re.fullmatch(number, text.strip()) for text in head):
        # Nobody pads a quantity with zeros.
        odd = (
            f"LOWER(TRIM(x)) NOT IN {MISSING_TEXTS} AND (NOT REGEXP_FULL_MATCH(TRIM(x), "
            f"'{number}') OR REGEXP_MATCHES(x, '^0\\d'))"
        )
        if not data.ask(
            lambda source: {"odd": DUCKDB.apply(f"BOOL_OR({odd})", source.column(name))}
        )[0][0].as_py():
            return "whole"
    if _tag_separator(head):
        return "tags"
    return "prose" if head and sum(text.count(" ") for text in head) > 4 * len(head) else "category"


def _distinct(sample: Input, name: str, kind: ColumnType, parts: Sequence[Part]) -> list[int]:
    """How many levels each of some keys of a column has."""

    def counts(source: Source) -> dict[str, Expr]:
        reader = Reader(source, ColumnTypes({name: kind}, {}, {}), None, 0)
        each = (exp.Distinct(expressions=[part.value(reader)]) for part in parts)
        return {f"n{at}": sql.count(own) for at, own in enumerate(each)}

    return list(sample.values_of(name).ask(counts).to_pylist()[0].values())


def _cleaned(sample: Input, name: str, levels: int) -> int | None:
    given, clean = _distinct(sample, name, ColumnType.TEXT, [Column(name), Clean(name)])
    return math.ceil(levels * clean / given) if clean < given * (1 - _NOTABLY) else None


def varying_parts(sample: Input, name: str) -> list[str]:
    """None of them if some value is no time."""
    parts = [DatePart(name, part) for part in ("hour", "weekday", "month", "year", "date")]
    try:
        counts = _distinct(sample, name, ColumnType.TIMESTAMP, parts)
    except DataError:
        return []
    return [part.part for part, count in zip(parts, counts, strict=True) if count > 1]


def facts(rows: Rows, sample: Input, name: str) -> Facts:
    """The shape comes from the sample, and the counts from all rows."""
    family = sample.fields[name].family
    shape = _text_shape(sample, name) if family == "text" else _BY_FAMILY.get(family, "other")
    shape = "time" if family in ("date", "timestamp", "zoned") else shape
    if shape == "whole" and Profile(sample, {}).example_fraction(name) is not None:
        shape = "fraction"

    data = sample if shape in ("list", "other") else rows  # not every engine can group by those
    query = data.query()
    source = data.source(query)
    value, size = sql.column("v"), sql.column("n")
    level = Facts(name, shape, 0, 0, 0).value(source)
    values = query.add("each_value", sql.select({"v": level}, source.table))
    each = sql.select({"v": value, "n": sql.count()}, values, group=[value])
    figures = {
        "row_count": sql.cast(sql.total(size), "BIGINT"),
        "levels": sql.count(),
        "nulls": sql.coalesce(exp.Max(this=sql.case((sql.is_null(value), size))), 0),
        "commonest": exp.Max(this=size),
        "span": sql.double(exp.Max(this=value)) - exp.Min(this=value)
        if shape in ("whole", "fraction")
        else exp.Null(),
    }
    found = data.fetch(query, sql.select(figures, query.add("each_level", each)))
    total, levels, nulls, commonest, span = found.to_pylist()[0].values()
    is_dense = shape == "whole" and span is not None and span < 2 * (levels - bool(nulls))
    separator = _tag_separator(sample.head(name)) if shape == "tags" else None
    is_text = shape == "category" and family == "text" and levels < total
    cleaned = _cleaned(sample, name, levels) if is_text else None
    parts = varying_parts(sample, name) if shape == "time" else ()
    return Facts(
        name, shape, total, levels, nulls, is_dense, commonest, separator, span, cleaned, parts
    )
