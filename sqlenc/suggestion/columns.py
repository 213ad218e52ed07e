"""What each column holds."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from sqlenc import sql
from sqlenc.backends.inputs import Input
from sqlenc.columns.source import Source
from sqlenc.columns.types import MISSING_TEXTS, NUMBER_PATTERN, ColumnType
from sqlenc.fitting.column_types import Profile
from sqlenc.sql import Expr
from sqlenc.sql.dialects import DUCKDB

Shape = Literal["category", "whole", "fraction", "time", "list", "prose", "other"]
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

    @property
    def is_unique(self) -> bool:
        return self.levels == self.rows > 1 and not self.nulls

    @property
    def is_named_like_a_code(self) -> bool:
        words = re.findall("[A-Z]?[a-z]+|[A-Z]+", self.name)
        return bool(words) and words[-1].lower() in _CODE_WORDS

    def value(self, source: Source) -> Expr:
        if self.shape in ("whole", "fraction"):
            return source.number(self.name)
        return source.exact(sql.cast(source.column(self.name), "TEXT"))


def _text_shape(data: Input, name: str) -> Shape:
    head = [text for text in data.head(name) if text.strip().lower() not in MISSING_TEXTS]
    number = NUMBER_PATTERN.replace(r"\.", re.escape(data.notation.decimal or "."))
    if head and all(re.fullmatch(_TIME, text) for text in head):
        return "time"
    if data.format == "csv" and head and all(re.fullmatch(number, text.strip()) for text in head):
        # Nobody pads a quantity with zeros.
        odd = (
            f"LOWER(TRIM(x)) NOT IN {MISSING_TEXTS} AND (NOT REGEXP_FULL_MATCH(TRIM(x), "
            f"'{number}') OR REGEXP_MATCHES(x, '^0\\d'))"
        )
        if not data.ask(
            lambda source: {"odd": DUCKDB.apply(f"BOOL_OR({odd})", source.column(name))}
        )[0][0].as_py():
            return "whole"
    return "prose" if head and sum(text.count(" ") for text in head) > 4 * len(head) else "category"


def facts(data: Input, name: str) -> Facts:
    family = data.fields[name].family
    shape = _text_shape(data, name) if family == "text" else _BY_FAMILY.get(family, "other")
    shape = "time" if family in ("date", "timestamp", "zoned") else shape
    if shape == "whole" and Profile(data, {}).example_fraction(name) is not None:
        shape = "fraction"

    def counts(source: Source) -> dict[str, Expr]:
        value = (
            source.read(name, ColumnType.NUMBER)
            if shape == "whole"
            else Facts(name, shape, 0, 0, 0).value(source)
        )
        templates = {"n": "COUNT(*)", "known": "COUNT(x)", "levels": "COUNT(DISTINCT x)"}
        templates["span"] = "MAX(CAST(x AS DOUBLE)) - MIN(x)" if shape == "whole" else "NULL"
        return {key: DUCKDB.apply(template, value) for key, template in templates.items()}

    rows, known, levels, span = data.ask(counts).to_pylist()[0].values()
    return Facts(
        name,
        shape,
        rows,
        levels + (known < rows),
        rows - known,
        span is not None and span < 2 * levels,
    )
